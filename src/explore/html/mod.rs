//! One page that needs no server: the viewer, and the data as lines of JSON.
//!
//! The first line is an index. One for each function follows, and then one for each distinct e-graph. The
//! viewer parses a line when it first needs it. Records that come in numbers are arrays; `data.js` names
//! their fields.

use std::io::{self, Write};
use std::sync::Arc;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Dump;
use super::dump::Entry;
use super::graph::{Graph, Home, Node, Stage, Term};
use super::json::rounded;
use super::listing::Row;
use super::view::{Edge, Site, View};
use super::words::symbol;
use crate::egraph::shape::Operand;
use crate::ir::Inst;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 7] = [
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("program.js"),
    include_str!("thread.js"),
    include_str!("window.js"),
    include_str!("details.js"),
    include_str!("main.js"),
];

impl Dump {
    /// Writes a page on which to explore the run. It is one file, and makes no request.
    pub fn write_html(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{PAGE}<style>\n{STYLE}</style>\n<script id=\"data\" type=\"text/plain\">")?;
        let mut graphs = Graphs::default();
        self.views().flat_map(|(_, _, view)| &view.pieces).for_each(|piece| graphs.add(&piece.graph));
        let functions: Vec<_> = self
            .functions
            .iter()
            .map(|it| &it.explanation)
            .map(|it| (symbol(&it.name), it.before, it.after))
            .collect();
        let index = json!({
            "functions": functions, "rules": self.rules, "siteFacts": self.site_facts, "valueFacts": self.value_facts,
        });
        line(out, &index)?;
        self.functions.iter().try_for_each(|entry| line(out, &function(entry, &graphs)))?;
        for graph in graphs.all {
            line(out, &(Each(graph.nodes.iter().map(node)), &graph.paths, &graph.sites, graph.unbalanced))?;
        }
        write!(out, "</script>\n<script>\n\"use strict\";\n{}</script>\n", SCRIPTS.join("\n"))
    }
}

/// The distinct graphs, numbered as they first appear.
#[derive(Default)]
struct Graphs<'a> {
    all: Vec<&'a Graph>,
    numbers: HashMap<*const Graph, usize>,
}

impl<'a> Graphs<'a> {
    fn add(&mut self, graph: &'a Arc<Graph>) {
        if *self.numbers.entry(Arc::as_ptr(graph)).or_insert(self.all.len()) == self.all.len() {
            self.all.push(graph);
        }
    }
}

/// Writes a line of JSON without any `<`, so that no name can end the element or start a comment.
fn line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// An array that is made as it is written.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn function(entry: &Entry, graphs: &Graphs) -> impl Serialize {
    let operations = entry.explanation.operations.iter();
    (
        Each(entry.rows.iter().map(row)),
        &entry.passing,
        Each(operations.map(|it| {
            (
                it.inst,
                &it.text,
                &it.position,
                it.fate,
                &it.story,
                &it.rules,
                &it.blockers,
                Each(it.guards.iter().map(|it| (&it.guard, &it.rule))),
                &it.successors,
                it.view,
            )
        })),
        &entry.explanation.notes,
        Each(entry.objects.iter().map(|(root, object)| (root, &object.names, &object.skipped))),
        Each(entry.orders.iter().map(|order| runs(order))),
        Each(entry.views.iter().map(|it| view(it, graphs))),
    )
}

/// The text after is left out if it is the same.
fn row(row: &Row) -> impl Serialize {
    let same = row.before == row.after;
    (row.inst, row.line, u8::from(same), &row.before, row.after.as_ref().filter(|_| !same))
}

/// The first id and the length of each run of consecutive instructions.
fn runs(order: &[Inst]) -> Vec<(usize, usize)> {
    order.chunk_by(|a, b| a.index() + 1 == b.index()).map(|run| (run[0].index(), run.len())).collect()
}

fn view(view: &View, graphs: &Graphs) -> impl Serialize {
    let pieces = view.pieces.iter();
    (
        view.title(),
        view.is_thread,
        view.adopted,
        view.order,
        Each(view.values.iter().map(|(value, name, facts)| (value, name, facts.bits()))),
        view.start,
        Each(view.sites.iter().map(site)),
        Each(view.edges.iter().map(edge)),
        Each(pieces.map(|it| {
            (graphs.numbers[&Arc::as_ptr(&it.graph)], it.status, u8::from(it.exact), &it.sites, &it.edges)
        })),
    )
}

fn site(site: &Site) -> impl Serialize {
    let Site { span, known, notable, counts: [before, after], chosen, .. } = site;
    let (facts, skips_null) = (known.facts.bits(), u8::from(site.skips_null));
    (span.start, span.end, known.spare, known.slack, facts, notable, before, after, chosen, skips_null)
}

fn edge(edge: &Edge) -> impl Serialize {
    let Edge { from, to, label, members, removed, extracted, added, runs, costs } = edge;
    let [runs, before, after] = [*runs, costs[0], costs[1]].map(rounded);
    (from, to, label, members, removed, extracted, added, runs, before, after)
}

fn node(node: &Node) -> impl Serialize {
    // Stages then sort as numbers.
    let stage =
        |Stage { round, turn, rule }| u64::from(round) << 40 | u64::from(turn) << 20 | u64::from(rule);
    let operation = match &node.term {
        Term::Do { name, operands, cost } => {
            // A number is text, and a value is its index.
            let operand = |operand: &Operand| match *operand {
                Operand::Value(index) => json!(index),
                Operand::Int(number) => json!(number.to_string()),
            };
            Some((name, Each(operands.iter().map(operand)), rounded(*cost)))
        }
        Term::Site | Term::Leaf => None,
    };
    let home = match node.home {
        Home::After(site) => i64::from(site),
        Home::StartOf(edge) => -1 - i64::from(edge),
    };
    (
        operation,
        &node.inputs,
        home,
        node.level,
        stage(node.made),
        node.merged.map(|(at, into)| (stage(at), into)),
    )
}
