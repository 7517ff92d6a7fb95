//! What the built-in rules and passes do to small functions, and what they leave alone.

mod case;
mod guards;

use std::collections::BTreeSet;

use arcsat::{DEFAULT_RULES, Optimizer, runtime::Runtime};
use case::files;

#[test]
fn snapshots() {
    insta::glob!("cases/*", |path| {
        let file = case::File::read(path);
        let optimizer = file.builder().check(false).build().unwrap();
        let shown: Vec<_> = file.cases.iter().map(|case| case.show(&optimizer)).collect();
        insta::with_settings!({ snapshot_suffix => "", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(file.name.clone(), shown.join("\n"));
        });
    });
}

/// Fails with the comment of every case that `fault` has something to say about.
fn each_case(
    settings: impl Fn(arcsat::Builder) -> arcsat::Builder,
    fault: impl Fn(&case::Case, &Optimizer) -> Option<String>,
) {
    let mut faults = String::new();
    for file in files() {
        let optimizer = settings(file.builder()).build().unwrap();
        for case in &file.cases {
            faults.extend(fault(case, &optimizer).map(|it| format!("{}{it}\n\n", case.comment)));
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

fn harm(case: &case::Case, outcome: &case::Outcome, optimizer: &Optimizer) -> Option<String> {
    let refusal = outcome.report.refusals().next().map(|(_, refusal)| refusal.to_string());
    refusal.or_else(|| Some(outcome.misbehaviour(optimizer.runtime()).filter(|_| !case.is_llvm)?.to_string()))
}

#[test]
fn every_result_is_proven_and_behaves_as_its_input() {
    each_case(|it| it, |case, optimizer| harm(case, &case.run(optimizer), optimizer));
}

#[test]
fn a_second_run_is_safe_too() {
    each_case(
        |it| it,
        |case, optimizer| {
            let first = case.run(optimizer);
            let second = case.run_on(&first.output, optimizer);
            // The interpreter can compare the two ends if text gave the functions the same ids again.
            let before = first.before;
            let same_ids = before.functions.iter().all(|(id, it)| second.after.functions[id].name == it.name);
            harm(case, &if same_ids { case::Outcome { before, ..second } } else { second }, optimizer)
        },
    );
}

#[test]
fn every_rule_fires() {
    let mut idle: BTreeSet<_> =
        Optimizer::new(Runtime::objc()).rules().map(|rule| rule.name.clone()).collect();
    for file in files() {
        let optimizer = file.builder().build().unwrap();
        for rule in file.cases.iter().flat_map(|case| case.run(&optimizer).report.rules.into_keys()) {
            idle.remove(&rule);
        }
    }
    assert!(idle.is_empty(), "no case makes these rules fire: {idle:?}");
}

#[test]
fn nothing_changes_without_rules() {
    each_case(
        |it| it.default_rules(false).passes("place,fuse,borrow".parse().unwrap()),
        |case, optimizer| Some(case.run(optimizer)).filter(|it| it.after != it.before).map(|it| it.output),
    );
}

#[test]
fn the_rule_files_in_any_order_are_the_default_rules() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("rules");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "rules"));
    paths.sort_by(|a, b| b.cmp(a));
    assert_eq!(paths.len(), DEFAULT_RULES.len());
    for file in files() {
        let load = |it: arcsat::Builder, path| it.rules("file", std::fs::read_to_string(path).unwrap());
        let loaded = paths.iter().fold(file.builder().default_rules(false), load).build().unwrap();
        let default = file.builder().build().unwrap();
        file.cases.iter().for_each(|case| assert_eq!(case.show(&loaded), case.show(&default)));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_every_result() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    each_case(
        |it| it,
        |case, optimizer| {
            std::fs::write(&path, case.is_llvm.then(|| case.run(optimizer).output)?).unwrap();
            let mut opt = std::process::Command::new("opt-22");
            let verdict = opt.args(["-passes=verify", "-disable-output"]).arg(&path).output().unwrap();
            (!verdict.status.success()).then(|| String::from_utf8_lossy(&verdict.stderr).into())
        },
    );
}
