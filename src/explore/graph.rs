//! The saturated e-graph of a shape, with the stage at which each node and union came.
//!
//! Saturation is deterministic, so running it again gives the graph behind a cached menu, ids and all. Only
//! states are kept: values, numbers and sites become part of their parent's term.

use egg::{ENodeOrVar, Id, Language, Subst};
use smallvec::SmallVec;

use crate::egraph::guards::Test;
use crate::egraph::language::{self, Fact, Kind};
use crate::egraph::menu;
use crate::egraph::rule::{Argument, Rule};
use crate::egraph::rule_set::{RuleId, RuleSet};
use crate::egraph::saturate::{Firing, Saturated};
use crate::egraph::shape::{Operand, Operation, Shape};
use crate::runtime::Runtime;

/// One rule's turn in one round. The input comes in round 0.
#[derive(Clone, Copy, Default)]
pub struct Stage {
    pub round: u32,
    /// The rule's place in its set, which is the order within a round.
    pub turn: u32,
    pub rule: RuleId,
}

pub enum Term {
    Do {
        name: String,
        operands: SmallVec<[Operand; 3]>,
        cost: f64,
    },
    /// A step or a join.
    Site,
    /// The start of an edge at a boundary, or the state after a site as a loop first names it.
    Leaf,
}

/// The point in the program that a state belongs to.
#[derive(Clone, Copy)]
pub enum Home {
    After(u32),
    StartOf(u32),
}

pub struct Node {
    pub term: Term,
    pub inputs: SmallVec<[u32; 2]>,
    pub home: Home,
    pub level: i32,
    pub made: Stage,
    /// When it stopped being the first node of its class, and the node that was first then.
    pub merged: Option<(Stage, u32)>,
}

/// A match of a rule that a guard stopped.
pub struct Miss {
    pub rule: RuleId,
    pub improves: bool,
    /// The size of the pattern.
    pub size: usize,
    /// The guards that failed, with their arguments.
    pub failed: Vec<(Test, SmallVec<[Fact; 2]>)>,
    /// The operations of the shape that the pattern covers.
    pub members: SmallVec<[usize; 4]>,
}

pub struct Graph {
    /// A node's inputs come before it.
    pub nodes: Vec<Node>,
    /// By edge, the input's states from its start to its end.
    pub paths: Vec<Vec<u32>>,
    /// By site, the input's node.
    pub sites: Vec<u32>,
    /// Found for windows only.
    pub misses: Vec<Miss>,
    /// A rule equated states of different counts, so the optimizer ignored the graph.
    pub unbalanced: bool,
    /// By egg's id.
    index: Vec<u32>,
}

impl Graph {
    pub fn new(shape: &Shape, rules: &RuleSet, runtime: &Runtime) -> Self {
        let mut history: Vec<(Stage, Option<(Stage, usize)>)> = Vec::new();
        let saturated = Saturated::watched(shape, rules, runtime, |now| {
            let stage = now.firings.last().map_or(Stage::default(), |&Firing { round, rule, .. }| {
                let turn = rules.rules.iter().take_while(|(other, _)| *other != rule).count() as u32;
                Stage { round, turn, rule }
            });
            history.resize(now.graph.nodes().len(), (stage, None));
            let mut firsts = vec![None; history.len()];
            for (id, (_, merged)) in history.iter_mut().enumerate().filter(|(_, it)| it.1.is_none()) {
                let first = *firsts[usize::from(now.graph.find(id.into()))].get_or_insert(id);
                *merged = (first != id).then_some((stage, first));
            }
        });

        let graph = &saturated.graph;
        let (mut nodes, mut index) = (Vec::<Node>::new(), Vec::new());
        for (id, (node, (made, merged))) in graph.nodes().iter().zip(history).enumerate() {
            index.push(nodes.len() as u32);
            let Fact::State(level) = graph[Id::from(id)].data else { continue };
            let is_state = |child: &&Id| matches!(graph[**child].data, Fact::State(_));
            let inputs: SmallVec<[u32; 2]> =
                node.children().iter().filter(is_state).map(|&child| index[usize::from(child)]).collect();
            let operands = node.children().iter().filter(|child| !is_state(child));
            let operands: SmallVec<[Operand; 3]> =
                operands.map(|&it| menu::operand(graph[it].data)).collect();
            let (term, home) = match (node.kind, node.children().first().map(|&first| graph[first].data)) {
                (Kind::Do(action), _) => {
                    let name = language::Action::all(runtime).find(|it| it.0 == action).map_or("", |it| it.1);
                    let cost = menu::cost(shape, &Operation::new(action, operands.clone()), runtime);
                    (Term::Do { name: name.into(), operands, cost }, nodes[inputs[0] as usize].home)
                }
                (Kind::Entry(edge), _) => (Term::Leaf, Home::StartOf(edge)),
                (Kind::After(site), _) => (Term::Leaf, Home::After(site)),
                (_, Some(Fact::Site(site, ..))) => (Term::Site, Home::After(site)),
                _ => unreachable!("a state is an operation, a site or a leaf"),
            };
            let merged = merged.map(|(stage, first)| (stage, index[first]));
            nodes.push(Node { term, inputs, home, level, made, merged });
        }
        let numbers = |ids: &[Id]| ids.iter().map(|&id| index[usize::from(id)]).collect();
        let misses = rules.rules.iter().filter(|_| !shape.is_thread);
        Self {
            nodes,
            paths: saturated.paths.iter().map(|path| numbers(path)).collect(),
            sites: numbers(&saturated.sites),
            misses: misses.flat_map(|(id, rule)| find_misses(shape, &saturated, *id, rule)).collect(),
            unbalanced: graph.analysis.unbalanced,
            index,
        }
    }

    /// The node that a menu means by an id.
    pub fn node(&self, id: Id) -> u32 {
        self.index[usize::from(id)]
    }

    /// The first node of a node's class in the end.
    pub fn class(&self, mut node: u32) -> u32 {
        while let Some((_, first)) = self.nodes[node as usize].merged {
            node = first;
        }
        node
    }
}

fn find_misses(shape: &Shape, saturated: &Saturated, id: RuleId, rule: &Rule) -> Vec<Miss> {
    let graph = &saturated.graph;
    let mut matches = rule.rewrite.search_with_limit(graph, graph.nodes().len());
    matches.sort_unstable_by_key(|found| found.eclass);
    let miss = |subst: &Subst| {
        let fact = |arg: &Argument| match *arg {
            Argument::Var(var) => graph[subst[var]].data,
            Argument::Int(number) => Fact::Int(number),
        };
        let guards = rule.sides.conditions.iter().map(|it| (it.test, it.args.iter().map(fact).collect()));
        let failed: Vec<(Test, SmallVec<_>)> =
            guards.filter(|(test, args): &(Test, SmallVec<_>)| !test.holds(args)).collect();
        let members = covered(shape, saturated, rule, subst).filter(|_| !failed.is_empty())?;
        Some(Miss { rule: id, improves: rule.improves, size: rule.sides.pattern.len(), failed, members })
    };
    matches.iter().flat_map(|found| &found.substs).filter_map(miss).collect()
}

/// The operations of a shape that a match has an equal of.
fn covered(shape: &Shape, saturated: &Saturated, rule: &Rule, subst: &Subst) -> Option<SmallVec<[usize; 4]>> {
    let graph = &saturated.graph;
    let (mut classes, mut members) = (Vec::<Id>::new(), SmallVec::new());
    for part in rule.sides.pattern.iter() {
        let node = match part {
            ENodeOrVar::ENode(node) => node,
            ENodeOrVar::Var(var) => {
                classes.push(subst[*var]);
                continue;
            }
        };
        let class = graph.lookup(node.map_children(|child| classes[usize::from(child)]))?;
        classes.push(class);
        for (edge, path) in shape.edges.iter().zip(&saturated.paths) {
            let is_it = |&(op, state): &(usize, &Id)| {
                node.kind == Kind::Do(shape.ops[op].0.action) && graph.find(*state) == class
            };
            members.extend(edge.op_indices().zip(&path[1..]).filter(is_it).map(|(op, _)| op));
        }
    }
    Some(members)
}
