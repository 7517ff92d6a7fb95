//! Every alternative in a saturated e-graph, in the form that extraction needs.
//!
//! Each site has a few *choices*: its e-nodes. For each pair of choices at the ends of an edge, the menu has
//! the cheapest *chain* of operations from the one's class to the other's argument, if the graph has any.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use egg::{Id, Language};
use smallvec::{SmallVec, smallvec};

use super::language::{Action, Fact, Kind, Node};
use super::rule_set::RuleId;
use super::saturate::{Firing, Saturated};
use super::shape::{Operand, Operation, Shape};
use crate::runtime::Runtime;

/// The most choices kept for one site. The built-in rules make fewer.
const MAX_CHOICES: usize = 16;

#[derive(Clone)]
pub struct Choice {
    /// The id of its e-node.
    pub node: Id,
    /// Its count less the input's.
    pub level: i32,
    /// The rule that made it; none for the input's.
    pub rule: Option<RuleId>,
}

#[derive(Clone)]
pub struct Chain {
    pub cost: f64,
    ops: Range<u32>,
    rules: Range<u32>,
    /// It is what the input has.
    pub same: bool,
    /// It has an operation that the input lacks on this edge.
    pub inserts: bool,
    pub releases: bool,
}

#[derive(Default)]
pub struct Menu {
    /// By site. The first choice is the input's.
    pub choices: Vec<SmallVec<[Choice; 3]>>,
    /// By edge, the index of its first chain. Its table has a row for each choice at its start.
    tables: Vec<usize>,
    chains: Vec<Option<Chain>>,
    ops: Vec<(Operation, Id)>,
    rules: Vec<RuleId>,
    /// The input is all that there is.
    pub trivial: bool,
    /// Every alternative is here.
    pub complete: bool,
}

impl Menu {
    pub fn new(shape: &Shape, saturated: &Saturated, runtime: &Runtime) -> Self {
        let mut builder = Builder::new(shape, saturated, runtime);
        let mut port = vec![0; shape.sites.len()];
        for (index, edge) in shape.edges.iter().enumerate() {
            let (graph, path) = (&saturated.graph, &saturated.paths[index]);
            let choices = |site: u32| builder.menu.choices[site as usize].iter().map(|choice| choice.node);
            let starts: SmallVec<[Id; 4]> =
                edge.from.map_or(path[..1].into(), |site| choices(site).collect());
            let ends: SmallVec<[Id; 4]> = edge.to.map_or(path[path.len() - 1..].into(), |site| {
                port[site as usize] += 1;
                choices(site).map(|node| graph.id_to_node(node).children()[port[site as usize]]).collect()
            });
            let first = builder.menu.chains.len();
            builder.menu.tables.push(first);
            builder.menu.chains.resize(first + starts.len() * ends.len(), None);
            for (column, &end) in ends.iter().enumerate() {
                builder.search(graph.find(end));
                for (row, &start) in starts.iter().enumerate() {
                    let chain = builder.chain(index, graph.find(start), row + column == 0);
                    builder.menu.chains[first + row * ends.len() + column] = chain;
                }
            }
        }
        let mut menu = builder.menu;
        menu.trivial = menu.chains.iter().flatten().all(|chain| chain.same);
        menu
    }

    /// How many choices there are at the end of an edge.
    pub fn width(&self, site: Option<u32>) -> usize {
        site.map_or(1, |site| self.choices[site as usize].len())
    }

    pub fn chain(&self, shape: &Shape, edge: usize, from: usize, to: usize) -> Option<&Chain> {
        self.chains[self.tables[edge] + from * self.width(shape.edges[edge].to) + to].as_ref()
    }

    /// A chain's operations, each with the id of its e-node.
    pub fn ops_of(&self, chain: &Chain) -> &[(Operation, Id)] {
        &self.ops[chain.ops.start as usize..chain.ops.end as usize]
    }

    /// The rules that removed or replaced something to make a chain.
    pub fn rules_of(&self, chain: &Chain) -> &[RuleId] {
        &self.rules[chain.rules.start as usize..chain.rules.end as usize]
    }
}

/// An e-node that is an operation, from the class `before` to the class `after`.
struct Arc {
    after: Id,
    before: Id,
    node: Id,
    op: Operation,
    cost: f64,
}

struct Builder<'a> {
    shape: &'a Shape,
    saturated: &'a Saturated,
    runtime: &'a Runtime,
    menu: Menu,
    /// Sorted by `after`.
    arcs: Vec<Arc>,
    /// By node id: the rule that made it.
    makers: Vec<Option<RuleId>>,
    /// By class: a firing of each rule that removed or replaced something there.
    reducers: Vec<SmallVec<[&'a Firing; 2]>>,
    /// By class: the cost and length of its best chain to the current end, and that chain's first arc.
    best: Vec<Option<(f64, u32, usize)>>,
    reached: Vec<Id>,
}

impl<'a> Builder<'a> {
    fn new(shape: &'a Shape, saturated: &'a Saturated, runtime: &'a Runtime) -> Self {
        let graph = &saturated.graph;
        let sound = !graph.analysis.unbalanced;
        let mut menu = Menu { complete: saturated.complete && sound, ..Menu::default() };
        menu.choices =
            saturated.sites.iter().map(|&node| smallvec![Choice { node, level: 0, rule: None }]).collect();
        let mut makers = vec![None; graph.nodes().len()];
        let mut reducers = vec![SmallVec::new(); graph.nodes().len()];
        for firing in &saturated.firings {
            makers[firing.nodes.clone()].fill(Some(firing.rule));
            let known: &mut SmallVec<[&Firing; 2]> = &mut reducers[usize::from(graph.find(firing.class))];
            if firing.improves && known.iter().all(|other| other.rule != firing.rule) {
                known.push(firing);
            }
        }

        let canonical = |node: &Node| node.map_children(|child| graph.find(child));
        let mut arcs = Vec::new();
        for (index, node) in graph.nodes().iter().enumerate().filter(|_| sound) {
            let id = Id::from(index);
            let fact = |child: usize| graph[node.children()[child]].data;
            match (node.kind, graph[id].data) {
                (Kind::Do(action), _) => {
                    let (&before, operands) = node.children().split_last().expect("an operation has a state");
                    let op = Operation::new(action, (0..operands.len()).map(|child| operand(fact(child))));
                    let (after, before) = (graph.find(id), graph.find(before));
                    arcs.push(Arc { after, before, node: id, op, cost: cost(shape, &op, runtime) });
                }
                (Kind::Step | Kind::Join, Fact::State(level)) => {
                    let Fact::Site(site, ..) = fact(0) else { continue };
                    let choices = &mut menu.choices[site as usize];
                    if choices
                        .iter()
                        .any(|choice| canonical(graph.id_to_node(choice.node)) == canonical(node))
                    {
                    } else if choices.len() < MAX_CHOICES {
                        choices.push(Choice { node: id, level, rule: makers[index] });
                    } else {
                        menu.complete = false;
                    }
                }
                _ => {}
            }
        }
        arcs.sort_unstable_by_key(|arc| (arc.after, arc.node));
        let best = vec![None; graph.nodes().len()];
        Self { shape, saturated, runtime, menu, arcs, makers, reducers, best, reached: Vec::new() }
    }

    /// Dijkstra's algorithm, backward from `end`.
    fn search(&mut self, end: Id) {
        self.reached.drain(..).for_each(|class| self.best[usize::from(class)] = None);
        self.best[usize::from(end)] = Some((0.0, 0, usize::MAX));
        self.reached.push(end);
        // The bits of a non-negative float sort as it does.
        let mut queue = BinaryHeap::from([Reverse((0_u64, 0, end))]);
        while let Some(Reverse((cost, length, class))) = queue.pop() {
            let first = self.arcs.partition_point(|arc| arc.after < class);
            for (index, arc) in (first..).zip(&self.arcs[first..]).take_while(|(_, arc)| arc.after == class) {
                let (cost, length) = (f64::from_bits(cost) + arc.cost, length + 1);
                let best = &mut self.best[usize::from(arc.before)];
                if best.is_none_or(|(least, shortest, _)| (cost, length) < (least, shortest)) {
                    self.reached.extend(best.replace((cost, length, index)).is_none().then_some(arc.before));
                    queue.push(Reverse((cost.to_bits(), length, arc.before)));
                }
            }
        }
    }

    /// The cheapest chain from `start` to the current end. Between the input's choices, a tie goes to the input.
    fn chain(&mut self, edge: usize, start: Id, between_inputs: bool) -> Option<Chain> {
        let input = self.shape.ops_of(&self.shape.edges[edge]);
        let path = &self.saturated.paths[edge];
        let input_cost: f64 = input.iter().map(|(op, _)| cost(self.shape, op, self.runtime)).sum();
        let found = self.best[usize::from(start)].map(|(cost, length, _)| (cost, length as usize));
        let first = self.menu.ops.len();
        let cost = if between_inputs && found.is_none_or(|found| found >= (input_cost, input.len())) {
            self.menu.ops.extend(input.iter().map(|&(op, _)| op).zip(path[1..].iter().copied()));
            input_cost
        } else {
            let mut at = start;
            while let Some(arc) = self.arcs.get(self.best[usize::from(at)]?.2) {
                self.menu.ops.push((arc.op, arc.node));
                at = arc.after;
            }
            found?.0
        };

        let chain = &self.menu.ops[first..];
        let ops = chain.iter().map(|(op, _)| op);
        let mut real = input.iter().filter(|&&(_, real)| real).map(|(op, _)| op);
        let same = ops.clone().eq(real.clone());
        let inserts = !ops.clone().all(|op| real.any(|other| other == op));
        let releases = ops.clone().any(|op| op.action == Action::RELEASE);
        let first_rule = self.menu.rules.len();
        if !same {
            let graph = &self.saturated.graph;
            let states = path.iter().chain([&start]).chain(chain.iter().map(|(_, node)| node));
            let reducers = states.flat_map(|&state| &self.reducers[usize::from(graph.find(state))]);
            // A rule that only made something which the chain does without played no part.
            let kept = ops.clone().fold(0, |set, op| set | op.action.bit());
            let matched = reducers.clone().fold(kept, |set, firing| set | firing.actions.0);
            let helpful = reducers.filter(|it| it.actions.1 & !matched == 0);
            let makers = chain.iter().filter_map(|&(_, node)| self.makers[usize::from(node)]);
            for rule in helpful.map(|firing| firing.rule).chain(makers) {
                if !self.menu.rules[first_rule..].contains(&rule) {
                    self.menu.rules.push(rule);
                }
            }
        }
        let (ops, rules) =
            (first as u32..self.menu.ops.len() as u32, first_rule as u32..self.menu.rules.len() as u32);
        Some(Chain { cost, ops, rules, same, inserts, releases })
    }
}

/// The operand that a class of values or numbers stands for.
pub fn operand(fact: Fact) -> Operand {
    match fact {
        Fact::Value(index, _) => Operand::Value(index),
        Fact::Int(number) | Fact::State(number) | Fact::Site(_, _, number) => Operand::Int(number),
    }
}

/// What one run of an operation costs in a shape.
pub fn cost(shape: &Shape, op: &Operation, runtime: &Runtime) -> f64 {
    let Operand::Value(first) = op.operands[0] else { return 0.0 };
    op.action.cost(runtime, shape.values[usize::from(first)])
}
