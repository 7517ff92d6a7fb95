//! Graphviz's language: a cluster for each view, and in it one for each class.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use super::Dump;
use super::classes::{Node, classes};
use super::json::rounded;
use super::words::symbol;

const INPUT: &str = "#c2610a";
const EXTRACTED: &str = "#0b6bcb";

/// Graphviz refuses a string of more than 16 KiB, so a longer one is written as a sum of short ones.
const MAX_STRING: usize = 2048;

impl Dump {
    /// Writes all the e-graphs as one graph for Graphviz. Arrows follow the program: from a class to the
    /// nodes that take it.
    pub fn write_dot(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "digraph arcsat {{")?;
        writeln!(out, "  graph [compound=true, fontname=monospace, fontsize=10, labelloc=t, labeljust=l]")?;
        writeln!(out, "  label=\"blue fill: extracted; orange border: input; dashed box: e-class\"")?;
        writeln!(
            out,
            "  node [shape=box, style=\"rounded,filled\", fillcolor=white, color=gray50, fontname=monospace, fontsize=10]"
        )?;
        writeln!(out, "  edge [color=gray50, arrowsize=0.6]")?;
        for (name, entry, view) in self.views() {
            let title = format!("@{}: {}", symbol(&entry.explanation.name), view.title());
            writeln!(out, "  subgraph cluster_{name} {{\n    label={}", quoted(&title))?;
            let classes = classes(self, entry, view);
            for (number, class) in &classes {
                let label =
                    class.facts.get("count").map(|count| format!("count {count}")).unwrap_or_default();
                writeln!(out, "    subgraph cluster_{name}_{number} {{")?;
                writeln!(out, "      label={}; style=\"dashed,rounded\"; color=gray50", quoted(&label))?;
                for node in &class.nodes {
                    writeln!(out, "      {name}_{} [{}]", node.number, attributes(node))?;
                }
                writeln!(out, "    }}")?;
            }
            for (number, node) in
                classes.iter().flat_map(|(number, class)| class.nodes.iter().map(move |it| (number, it)))
            {
                let color = if node.extracted {
                    format!("color=\"{EXTRACTED}\", penwidth=2")
                } else {
                    "penwidth=1".into()
                };
                for input in node.inputs.iter().chain(&node.follows) {
                    let tail = if input == number {
                        String::new()
                    } else {
                        format!(", ltail=cluster_{name}_{input}")
                    };
                    // A class comes after its first node's inputs. Its other nodes would pull the ranks apart.
                    let free = if input >= number && node.follows.is_none() && !node.extracted {
                        ", constraint=false"
                    } else {
                        ""
                    };
                    writeln!(out, "    {name}_{input} -> {name}_{} [{color}{tail}{free}]", node.number)?;
                }
            }
            writeln!(out, "  }}")?;
        }
        writeln!(out, "}}")
    }
}

fn attributes(node: &Node) -> String {
    let cost = (node.cost > 0.0).then(|| format!("cost {}", rounded(node.cost)));
    let lines: Vec<_> = [Some(node.op.clone()), cost, node.origin.clone()].into_iter().flatten().collect();
    let border = if node.in_input { format!(", color=\"{INPUT}\", penwidth=2") } else { String::new() };
    let fill = if node.extracted { ", fillcolor=\"#cfe5fc\"" } else { "" };
    format!("label={}{border}{fill}", quoted(&lines.join("\n")))
}

/// A string in which Graphviz finds no escape and no entity of the user's.
fn quoted(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for (index, character) in text.chars().enumerate() {
            out.write_str(if index % MAX_STRING == MAX_STRING - 1 { "\" + \"" } else { "" })?;
            match character {
                '"' | '\\' => write!(out, "\\{character}"),
                '&' => out.write_str("&amp;"),
                '\n' => out.write_str("\\n"),
                _ if character.is_control() => write!(out, "\\{}", character.escape_debug()),
                _ => out.write_char(character),
            }?;
        }
        out.write_char('"')
    })
}
