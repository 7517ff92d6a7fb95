//! A view as one plain e-graph of labelled states, for the formats that other tools read.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::Dump;
use super::dump::Entry;
use super::graph::{Home, Term};
use super::view::{Piece, Site, Status, View};

/// A class has the number of its first node.
pub struct Class {
    /// Something outside the e-graph reads this state, so extraction needs it.
    pub root: bool,
    pub facts: BTreeMap<&'static str, String>,
    pub nodes: Vec<Node>,
}

#[derive(Default)]
pub struct Node {
    pub number: usize,
    pub op: String,
    /// Classes.
    pub inputs: SmallVec<[usize; 2]>,
    /// For the state after a site that no rule opens: the class of that site.
    pub follows: Option<usize>,
    pub cost: f64,
    pub in_input: bool,
    pub extracted: bool,
    /// The rule that made it, and the round.
    pub origin: Option<String>,
}

struct Builder<'a> {
    dump: &'a Dump,
    entry: &'a Entry,
    view: &'a View,
    /// By piece, the number of its first node. The sites between pieces come after the last.
    firsts: Vec<usize>,
    /// By site, how often it runs.
    runs: Vec<f64>,
    classes: BTreeMap<usize, Class>,
}

pub fn classes(dump: &Dump, entry: &Entry, view: &View) -> BTreeMap<usize, Class> {
    let mut firsts = vec![0];
    view.pieces.iter().for_each(|piece| firsts.push(firsts[firsts.len() - 1] + piece.graph.nodes.len()));
    let mut runs = vec![0.0; view.sites.len()];
    for edge in &view.edges {
        edge.to.into_iter().for_each(|site| runs[site as usize] += edge.runs);
    }
    let mut builder = Builder { dump, entry, view, firsts, runs, classes: BTreeMap::new() };
    view.pieces.iter().enumerate().for_each(|(index, piece)| builder.piece(index, piece));
    builder.boundaries();
    builder.classes
}

impl Builder<'_> {
    fn closed_site(&self, site: u32) -> usize {
        self.firsts[self.view.pieces.len()] + site as usize
    }

    fn site_op(&self, site: &Site, inputs: usize) -> String {
        format!("{} {}", if inputs > 1 { "join" } else { "step" }, self.entry.site(self.view, site))
    }

    fn facts(&self, site: Option<&Site>, level: i32) -> BTreeMap<&'static str, String> {
        let at = site.map_or("start".into(), |site| self.entry.site(self.view, site));
        let mut facts = BTreeMap::from([("at", at)]);
        if self.view.is_thread {
            facts
                .insert("count", (site.map_or(self.view.start.1, |site| site.counts[1]) + level).to_string());
            facts.extend(site.map(|site| ("spare", site.known.spare.to_string())));
            facts.extend(site.map(|site| ("independent", site.known.slack.to_string())));
        }
        let bits = site.map_or(0, |site| u32::from(site.known.facts.bits()));
        let guards: Vec<_> =
            self.dump.site_facts.iter().filter(|it| it.0 & bits != 0).map(|it| &it.1[..]).collect();
        facts.extend((!guards.is_empty()).then(|| ("guards", guards.join(", "))));
        facts
    }

    fn piece(&mut self, index: usize, piece: &Piece) {
        let (view, graph, first) = (self.view, &piece.graph, self.firsts[index]);
        let mut input: HashSet<u32> = graph.sites.iter().copied().collect();
        let chosen = piece
            .sites
            .iter()
            .zip(&graph.sites)
            .map(|(&site, &node)| view.sites[site as usize].chosen.unwrap_or(node));
        let mut extracted: HashSet<u32> = chosen.collect();
        // The arms of a fork share their nodes. One that an arm uses runs as often as that arm does.
        let mut uses = HashMap::new();
        for (&edge, path) in piece.edges.iter().zip(&graph.paths) {
            let edge = &view.edges[edge as usize];
            input.extend(&path[1..]);
            extracted.extend(&edge.extracted);
            let nodes: HashSet<_> = path[1..].iter().chain(&edge.extracted).collect();
            nodes.into_iter().for_each(|&node| *uses.entry(node).or_insert(0.0) += edge.runs);
        }

        // Unions make some nodes equal, and those are shown once.
        let mut known = HashMap::new();
        for (id, node) in (0..).zip(&graph.nodes) {
            let (site, runs) = match node.home {
                Home::After(site) => {
                    (Some(piece.sites[site as usize]), self.runs[piece.sites[site as usize] as usize])
                }
                Home::StartOf(edge) => {
                    let edge = &view.edges[piece.edges[edge as usize] as usize];
                    (edge.from, edge.runs)
                }
            };
            let data = site.map(|site| &view.sites[site as usize]);
            let starts = matches!((&node.term, node.home), (Term::Leaf, Home::StartOf(_)));
            let (op, cost) = match (&node.term, data) {
                (Term::Do { name, operands, cost }, _) => {
                    (view.operation(name, operands), cost * uses.get(&id).unwrap_or(&runs))
                }
                (Term::Site, Some(site)) => (self.site_op(site, node.inputs.len()), 0.0),
                (_, Some(site)) => (format!("after {}", self.entry.site(view, site)), 0.0),
                (_, None) => ("start".into(), 0.0),
            };
            let inputs: SmallVec<_> =
                node.inputs.iter().map(|&input| first + graph.class(input) as usize).collect();
            let number = first + graph.class(id) as usize;
            if !self.classes.contains_key(&number) {
                let mut facts = self.facts(data, node.level);
                facts.extend(
                    (piece.status == Status::Skipped).then(|| ("skipped", "no rule could improve it".into())),
                );
                self.classes.insert(number, Class { root: false, facts, nodes: Vec::new() });
            }
            let follows = site.filter(|_| starts).map(|site| self.closed_site(site));
            let nodes = &mut self.classes.get_mut(&number).expect("it was just added").nodes;
            let at = *known.entry((number, op.clone(), inputs.clone())).or_insert(nodes.len());
            if at == nodes.len() {
                let rule = self.dump.rules.get(node.made.rule as usize).filter(|_| node.made.round > 0);
                let origin = rule.map(|rule| format!("{}, round {}", rule.name, node.made.round));
                nodes.push(Node {
                    number: first + id as usize,
                    op,
                    inputs,
                    follows,
                    cost,
                    origin,
                    ..Node::default()
                });
            }
            nodes[at].in_input |= starts || input.contains(&id);
            nodes[at].extracted |= starts || extracted.contains(&id);
        }
    }

    /// Marks the ends of the pieces, and adds the sites between them.
    fn boundaries(&mut self) {
        let view = self.view;
        let mut inputs = BTreeMap::<u32, SmallVec<[usize; 2]>>::new();
        for (piece, first) in view.pieces.iter().zip(&self.firsts) {
            for (&edge, path) in piece.edges.iter().zip(&piece.graph.paths) {
                let end = first + piece.graph.class(path[path.len() - 1]) as usize;
                match view.edges[edge as usize].to {
                    Some(site) if view.sites[site as usize].piece.is_some() => {}
                    Some(site) => inputs.entry(site).or_default().push(end),
                    None => self.classes.get_mut(&end).into_iter().for_each(|class| class.root = true),
                }
            }
        }
        for (index, inputs) in inputs {
            let (site, number) = (&view.sites[index as usize], self.closed_site(index));
            let op = self.site_op(site, inputs.len());
            let node = Node { number, op, inputs, in_input: true, extracted: true, ..Node::default() };
            let mut facts = self.facts(Some(site), 0);
            facts.insert("closed", "no rule opens this site to any use".into());
            self.classes.insert(number, Class { root: true, facts, nodes: vec![node] });
        }
    }
}
