//! Builds the e-graph of a shape and applies rules until nothing changes.
//!
//! egg's searchers are driven directly: its `Runner` stops by the clock, which would tie output to load.

use std::ops::Range;
use std::sync::LazyLock;

use egg::{Id, SearchMatches};
use smallvec::SmallVec;

use super::language::{Action, Graph, Kind, Knowledge, Node};
use super::rule::{Needs, Rule};
use super::rule_set::{RuleId, RuleSet};
use super::shape::{Operand, Operation, Shape, Site};
use crate::runtime::Runtime;

/// The built-in rules need a round or two for each reference that a site can do without.
const MAX_ROUNDS: u32 = 40;
/// The nodes allowed for each node of the input, and in all. Only a runaway rule gets there.
const MAX_GROWTH: usize = 16;
const MIN_NODES: usize = 2000;

/// One application of a rule that changed the graph.
#[derive(Clone)]
pub struct Firing {
    pub rule: RuleId,
    /// The rule can remove or replace an operation.
    pub improves: bool,
    /// The actions that the rule matches, and those that it introduces.
    pub actions: (u64, u64),
    pub round: u32,
    /// The class that the pattern matched.
    pub class: Id,
    /// The ids of the nodes that it added.
    pub nodes: Range<usize>,
}

pub struct Saturated {
    pub graph: Graph,
    /// For each edge, the input's states from its start to its end.
    pub paths: Vec<SmallVec<[Id; 4]>>,
    /// For each site, the input's node.
    pub sites: Vec<Id>,
    pub firings: Vec<Firing>,
    /// No budget ran out.
    pub complete: bool,
}

impl Saturated {
    pub fn new(shape: &Shape, rules: &RuleSet, runtime: &Runtime) -> Self {
        Self::watched(shape, rules, runtime, |_| {})
    }

    /// Like [`new`](Self::new). `watch` sees the input's graph, and the graph after each rule and repair.
    pub fn watched(shape: &Shape, rules: &RuleSet, runtime: &Runtime, mut watch: impl FnMut(&Self)) -> Self {
        let mut this = Self::lower(shape, runtime);
        watch(&this);
        let limit = MIN_NODES + MAX_GROWTH * this.graph.nodes().len();
        let mut has = Needs {
            actions: actions_of(this.graph.nodes()),
            values: shape.values.iter().copied().collect(),
            sites: shape.sites.iter().map(Site::all_facts).collect(),
        };
        // All rules that make room search one graph, and then all that improve. A batch that has seen the
        // graph as it is need not look again.
        let mut seen = [usize::MAX; 2];
        for round in 1..=MAX_ROUNDS {
            let fired = this.firings.len();
            for (batch, seen) in rules.rules.chunk_by(|a, b| a.1.improves == b.1.improves).zip(&mut seen) {
                if std::mem::replace(seen, this.firings.len()) == this.firings.len() {
                    continue;
                }
                let possible = batch.iter().filter(|(_, rule)| rule.needs.are_met(&has));
                let found: SmallVec<[_; 8]> = possible
                    .map(|(id, rule)| (*id, rule, rule.rewrite.search_with_limit(&this.graph, limit)))
                    .collect();
                for (id, rule, mut matches) in found {
                    let (before, first) = (this.firings.len(), this.graph.nodes().len());
                    matches.sort_unstable_by_key(|found| found.eclass);
                    matches.iter().for_each(|found| this.apply(id, rule, round, found));
                    has.actions |= actions_of(&this.graph.nodes()[first..]);
                    if this.firings.len() > before {
                        watch(&this);
                    }
                }
                if !this.graph.clean {
                    rebuild(&mut this.graph);
                    watch(&this);
                }
                if this.graph.nodes().len() > limit {
                    return this;
                }
            }
            if this.firings.len() == fired {
                this.complete = true;
                break;
            }
        }
        this
    }

    fn apply(&mut self, id: RuleId, rule: &Rule, round: u32, found: &SearchMatches<Node>) {
        for subst in &found.substs {
            let (first, class) = (self.graph.nodes().len(), found.eclass);
            if !rule
                .rewrite
                .applier
                .apply_one(&mut self.graph, class, subst, None, rule.rewrite.name)
                .is_empty()
            {
                let nodes = first..self.graph.nodes().len();
                self.firings.push(Firing {
                    rule: id,
                    improves: rule.improves,
                    actions: (rule.needs.actions, rule.introduces),
                    round,
                    class,
                    nodes,
                });
            }
        }
    }

    fn lower(shape: &Shape, runtime: &Runtime) -> Self {
        let mut into: Vec<SmallVec<[usize; 2]>> = vec![SmallVec::new(); shape.sites.len() + 1];
        for (index, edge) in shape.edges.iter().enumerate() {
            into[edge.to.map_or(shape.sites.len(), |site| site as usize)].push(index);
        }
        let net =
            |edge: usize| shape.ops_of(&shape.edges[edge]).iter().map(|(op, _)| op.action.net(runtime)).sum();
        let nets = Action::all(runtime).map(|(action, _)| (action, action.net(runtime)));
        let mut graph = Graph::new(Knowledge {
            values: shape.values.clone(),
            sites: shape.sites.iter().zip(&into).map(|(&site, edges)| (site, net(edges[0]))).collect(),
            nets: nets.filter(|&(_, net)| shape.is_thread && net != 0).collect(),
            unbalanced: false,
        });
        graph.add(Node::new(Kind::Value(0), []));
        let paths = vec![SmallVec::new(); shape.edges.len()];
        let mut this = Self { graph, paths, sites: Vec::new(), firings: Vec::new(), complete: false };

        for (site, edges) in (0..).zip(&into) {
            let ends: SmallVec<[Id; 2]> =
                edges.iter().map(|&edge| this.add_edge(shape, edge, runtime)).collect();
            if (site as usize) < shape.sites.len() {
                let name = this.graph.add(Node::new(Kind::Site(site), []));
                let kind = if ends.len() == 1 { Kind::Step } else { Kind::Join };
                let node = this.graph.add(Node::new(kind, std::iter::once(name).chain(ends)));
                if let Some(promised) = this.graph.lookup(Node::new(Kind::After(site), [])) {
                    this.graph.union(node, promised);
                }
                this.sites.push(node);
            }
        }
        // These terms claim nothing. They let a release rise past every site in the same round.
        let release = Operation::new(Action::RELEASE, []);
        for (index, site) in shape.sites.iter().enumerate().filter(|(_, site)| site.slack > site.spare) {
            (0..site.slack).fold(this.sites[index], |state, _| this.add_operation(&release, state, runtime));
        }
        rebuild(&mut this.graph);
        this
    }

    fn add_edge(&mut self, shape: &Shape, index: usize, runtime: &Runtime) -> Id {
        let edge = &shape.edges[index];
        let mut state = match edge.from {
            Some(site) if (site as usize) < self.sites.len() => self.sites[site as usize],
            Some(site) => self.graph.add(Node::new(Kind::After(site), [])),
            None => self.graph.add(Node::new(Kind::Entry(index as u32), [])),
        };
        self.paths[index].push(state);
        for (op, _) in shape.ops_of(edge) {
            state = self.add_operation(op, state, runtime);
            self.paths[index].push(state);
        }
        state
    }

    fn add_operation(&mut self, op: &Operation, state: Id, runtime: &Runtime) -> Id {
        let leaf = |operand: &Operand| match *operand {
            Operand::Value(index) => self.graph.add(Node::new(Kind::Value(index), [])),
            Operand::Int(number) => self.graph.add(Node::new(Kind::Int(number), [])),
        };
        let operands = op.operands[..op.action.arity(runtime)].iter().map(leaf);
        let node = Node::new(Kind::Do(op.action), operands.chain([state]));
        self.graph.add(node)
    }
}

/// egg times each repair for its log. The first look at its real clock would calibrate it, by spinning for up
/// to 200 ms.
fn rebuild(graph: &mut Graph) {
    static STOPPED: LazyLock<quanta::Clock> = LazyLock::new(|| quanta::Clock::mock().0);
    quanta::with_clock(&STOPPED, || graph.rebuild());
}

fn actions_of(nodes: &[Node]) -> u64 {
    nodes.iter().fold(0, |set, node| if let Kind::Do(action) = node.kind { set | action.bit() } else { set })
}
