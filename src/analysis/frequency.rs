//! How often each block and edge runs for one call: branch weights where given, else loops are hot and
//! unwinding and dead ends are cold. What flows into a block flows out, so a mere move never looks like a gain.

use std::ops::Range;

use super::Layout;
use crate::ir::{Block, Comparison, EdgeId, EdgeKind, Function, Op, ValueDef};

/// The weight of an edge that stays in its loop, against 1 for one that leaves.
const TRIPS: f64 = 31.0;
const COLD: f64 = 1e-6;
/// The odds that a value equals null or zero, or that two pointers are equal.
const EQUAL: f64 = 0.6;
/// Each level of nesting costs a pass over its blocks. Deeper loops count as running once.
const MAX_DEPTH: u32 = 12;
/// Passes that spread the flow round cycles with several entries.
const IRREDUCIBLE_PASSES: usize = 40;

pub struct Frequencies {
    /// By rank.
    blocks: Vec<f64>,
    first_edge: Vec<usize>,
    odds: Vec<f64>,
}

impl Frequencies {
    pub fn new(function: &Function, layout: &Layout) -> Self {
        let count = layout.order.len();
        let mut this =
            Self { blocks: vec![0.0; count], first_edge: Vec::with_capacity(count), odds: Vec::new() };
        this.weigh_edges(function, layout);
        let mut trips = vec![1.0; count];
        for inner in layout.loops.iter().filter(|it| it.depth <= MAX_DEPTH) {
            let ranks = inner.ranks.start as usize..inner.ranks.end as usize;
            this.spread(layout, ranks.clone(), &trips, false);
            let header = layout.order[ranks.start];
            let back = layout.cfg.preds(header).iter().filter(|edge| ranks.contains(&layout.rank(edge.from)));
            trips[ranks.start] =
                1.0 / (1.0 - back.map(|&edge| this.edge(layout, edge)).sum::<f64>()).max(1e-4);
        }
        this.spread(layout, 0..count, &trips, false);
        if layout.cycles.len() > layout.loops.len() {
            (0..IRREDUCIBLE_PASSES).for_each(|_| this.spread(layout, 0..count, &trips, true));
        }
        this
    }

    pub fn block(&self, layout: &Layout, block: Block) -> f64 {
        self.blocks[layout.rank(block)]
    }

    pub fn edge(&self, layout: &Layout, edge: EdgeId) -> f64 {
        let rank = layout.rank(edge.from);
        self.blocks[rank] * self.odds[self.first_edge[rank] + edge.index as usize]
    }

    /// Lets one unit flow from the first of `ranks` through the others.
    fn spread(&mut self, layout: &Layout, ranks: Range<usize>, trips: &[f64], irreducible: bool) {
        self.blocks[ranks.start] = 1.0;
        for (rank, &block) in ranks.clone().zip(&layout.order[ranks]).skip(1) {
            let counts = |from| layout.rank(from) < rank || irreducible && !layout.cfg.dominates(block, from);
            let edges = layout.cfg.preds(block).iter().filter(|edge| counts(edge.from));
            self.blocks[rank] = trips[rank] * edges.map(|&edge| self.edge(layout, edge)).sum::<f64>();
        }
    }

    fn weigh_edges(&mut self, function: &Function, layout: &Layout) {
        let count = layout.order.len();
        let mut dead_end = vec![false; count];
        for (rank, &block) in layout.order.iter().enumerate().rev() {
            let mut edges = function.blocks[block].edges.iter().filter(|edge| edge.kind != EdgeKind::Unwind);
            dead_end[rank] = match function.insts[function.terminator(block)].op {
                Op::Return | Op::Throw => false,
                _ => edges.all(|edge| dead_end[layout.rank(edge.to)]),
            };
        }
        let mut loops = layout.loops.iter().rev().peekable();
        let mut around: Vec<&Range<u32>> = Vec::new();
        for (rank, &block) in (0..).zip(&layout.order) {
            while around.pop_if(|ranks| ranks.end <= rank).is_some() {}
            around.extend(loops.next_if(|it| it.ranks.start == rank).map(|it| &it.ranks));
            let edges = &function.blocks[block].edges;
            let first = self.odds.len();
            self.first_edge.push(first);
            let given = edges.iter().all(|edge| edge.weight.is_some());
            self.odds.extend(edges.iter().map(|edge| {
                let to = layout.rank(edge.to);
                match edge.weight {
                    Some(weight) if given => f64::from(weight).max(COLD),
                    _ if edge.kind == EdgeKind::Unwind || dead_end[to] => COLD,
                    _ if around.last().is_some_and(|ranks| ranks.contains(&(to as u32))) => TRIPS,
                    _ => 1.0,
                }
            }));
            let odds = &mut self.odds[first..];
            if let [taken, other] = odds
                && !given
                && taken == other
            {
                *taken *= guess(function, block);
            }
            let total: f64 = odds.iter().sum();
            odds.iter_mut().for_each(|odds| *odds /= total);
        }
    }
}

/// The odds of a branch's first edge, from its condition.
fn guess(function: &Function, block: Block) -> f64 {
    let branch = &function.insts[function.terminator(block)];
    let test = branch.args.first().and_then(|&condition| function.producer(condition));
    let (Op::Branch, Some(test)) = (branch.op, test) else { return 1.0 };
    let (Op::Compare(comparison), [_, right]) = (test.op, &test.args[..]) else { return 1.0 };
    let right = function.values[*right];
    match comparison {
        _ if !right.ty.holds_pointer() && !matches!(right.def, ValueDef::Int(0 | -1)) => 1.0,
        Comparison::Eq | Comparison::Lt => EQUAL,
        Comparison::Ne => 1.0 / EQUAL,
        Comparison::Other => 1.0,
    }
}
