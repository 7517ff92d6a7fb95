//! JSON and DOT, as the tools that read them see them.

use std::collections::HashSet;

use arcsat::explore::{Dump, Explorer};
use egraph_serialize::EGraph;
use insta::assert_snapshot;

use crate::{builder, diamonds, explore, input, written};

const INPUTS: [&str; 6] = ["calls.arc", "changed.arc", "exceptions.ll", "kept.arc", "loop.arc", "names.arc"];

fn dump(source: &str) -> Dump {
    explore(builder(), source, |explorer| explorer.dump().unwrap())
}

fn small() -> Dump {
    explore(builder(), &input("changed.arc"), |explorer| explorer.function("removed").dump().unwrap())
}

#[test]
fn json() {
    assert_snapshot!(written(|out| small().write_json(out)));
}

#[test]
fn dot() {
    assert_snapshot!(written(|out| small().write_dot(out)));
}

/// Loads a dump, and finds a finite term for every class as an extractor would.
fn assert_extractable(dump: &Dump) -> usize {
    let graph: EGraph = serde_json::from_str(&written(|out| dump.write_json(out))).unwrap();
    let mut done = HashSet::new();
    loop {
        let known = done.len();
        for node in graph.nodes.values() {
            if node.children.iter().all(|child| done.contains(graph.nid_to_cid(child))) {
                done.insert(&node.eclass);
            }
        }
        if done.len() == known {
            break;
        }
    }
    assert_eq!(done.len(), graph.classes().len());
    assert_eq!(done, graph.class_data.keys().collect());
    assert!(graph.root_eclasses.iter().all(|root| done.contains(root)));
    graph.root_eclasses.len()
}

#[test]
fn egraph_serialize_loads_the_json() {
    for name in INPUTS {
        assert!(assert_extractable(&dump(&input(name))) > 0, "{name}");
    }
    let optimizer = builder().build().unwrap();
    for seed in 0..20 {
        let module = arcsat::generate::module(seed, optimizer.runtime(), 30);
        assert_extractable(&Explorer::new(&optimizer, &module).dump().unwrap());
    }
}

#[test]
fn output_is_the_same_for_any_number_of_threads() {
    let page = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| written(|out| dump(&input("kept.arc")).write_html(out)))
    };
    assert_eq!(page(1), page(4));
}

#[test]
fn output_grows_with_the_input() {
    let sizes = |count| {
        let dump = dump(&diamonds(count));
        [
            written(|out| dump.write_html(out)),
            written(|out| dump.write_json(out)),
            written(|out| dump.write_dot(out)),
        ]
        .map(|text| text.len())
    };
    for (small, large) in sizes(100).into_iter().zip(sizes(1000)) {
        assert!(large < small * 12, "{small} bytes grew to {large}");
    }
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_the_dot() {
    for name in INPUTS {
        let file = tempfile::NamedTempFile::new().unwrap();
        dump(&input(name)).write_dot(&mut file.as_file()).unwrap();
        let drawn = std::process::Command::new("dot").arg("-Tsvg").arg(file.path()).output().unwrap();
        assert_eq!((drawn.status.code(), &*String::from_utf8_lossy(&drawn.stderr)), (Some(0), ""), "{name}");
        let picture = String::from_utf8(drawn.stdout).unwrap();
        assert!(picture.contains("class=\"cluster\"") && picture.contains("#cfe5fc"), "{name}");
        let hostile = r"retain %&quot;&lt;b&gt;\22&amp;amp;\5cN&lt;/b&gt;&quot;";
        assert_eq!(picture.contains(hostile), name == "names.arc");
    }
}
