//! The format of the `egraph-serialize` crate, with a line for each node and class.

use std::io::{self, Write};

use serde::Serialize;

use super::Dump;
use super::classes::classes;
use super::words::bare;

#[derive(Serialize)]
struct Node<'a> {
    op: &'a str,
    /// A node of each class that it takes.
    children: Vec<String>,
    eclass: String,
    cost: f64,
}

impl Dump {
    /// Writes all the e-graphs as one, in the JSON format of
    /// [egraph-serialize](https://github.com/egraphs-good/egraph-serialize).
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut roots, mut data) = (Vec::new(), Vec::new());
        let (mut first_node, mut first_class) = (true, true);
        out.write_all(b"{\"nodes\": {")?;
        for (name, entry, view) in self.views() {
            let (id, title) = (|number: usize| format!("{name}_{number}"), view.title());
            for (number, class) in classes(self, entry, view) {
                for node in &class.nodes {
                    let children = node.inputs.iter().map(|&class| id(class)).collect();
                    let fields =
                        Node { op: &node.op, children, eclass: id(number), cost: rounded(node.cost) };
                    member(out, &mut first_node, &id(node.number), &fields)?;
                }
                let mut fields = class.facts;
                fields.extend([
                    ("type", "State".into()),
                    ("function", bare(&entry.explanation.name).into()),
                    ("view", title.clone()),
                ]);
                let nodes = class.nodes.iter();
                let listed: [(_, Vec<_>); 3] = [
                    ("input", nodes.clone().filter(|it| it.in_input).map(|it| id(it.number)).collect()),
                    ("extracted", nodes.clone().filter(|it| it.extracted).map(|it| id(it.number)).collect()),
                    (
                        "made",
                        nodes
                            .filter_map(|it| Some(format!("{} by {}", id(it.number), it.origin.as_ref()?)))
                            .collect(),
                    ),
                ];
                for (key, list) in listed.into_iter().filter(|(_, list)| !list.is_empty()) {
                    fields.insert(key, list.join("; "));
                }
                member(&mut data, &mut first_class, &id(number), &fields)?;
                roots.extend(class.root.then(|| id(number)));
            }
        }
        write!(out, "\n}},\n\"root_eclasses\": {},\n\"class_data\": {{", serde_json::to_string(&roots)?)?;
        out.write_all(&data)?;
        out.write_all(b"\n}}\n")
    }
}

fn member(out: &mut impl Write, first: &mut bool, key: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, "{}\n  \"{key}\": ", if std::mem::take(first) { "" } else { "," })?;
    Ok(serde_json::to_writer(out, value)?)
}

/// A cost or a frequency to four digits. They are estimates, and more would be noise.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}
