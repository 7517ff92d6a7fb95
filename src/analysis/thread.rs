//! The part of the control-flow graph that matters to one root.
//!
//! A thread runs from the root's definition to its last count operation. It is a graph of *segments*:
//! contiguous positions that run from start to end, with every region that has no event inside them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Event, Facts, Pos};
use crate::analysis::Use;
use crate::ir::{Block, EdgeId, Value, ValueDef};

pub struct Segment {
    pub span: Range<Pos>,
    /// Indices of events, without those on the last block's edges.
    pub events: Range<usize>,
    /// Indices of the links that leave it. With none, the thread ends here.
    pub links: Range<usize>,
}

pub struct Link {
    pub edge: EdgeId,
    pub from: usize,
    /// The segment that it leads to; `None` if it leaves the thread.
    pub to: Option<usize>,
    /// Indices of the events on it.
    pub events: Range<usize>,
    /// The root is null here, so counting it does nothing and the thread does not go this way.
    pub null: bool,
}

pub struct Thread {
    pub root: Value,
    /// Indices of its segments, in order of position. The first starts at the definition.
    pub segments: Range<usize>,
    pub links: Range<usize>,
    pub cyclic: bool,
}

/// The threads of a function, in shared storage.
#[derive(Default)]
pub struct Threads {
    pub threads: Vec<Thread>,
    pub segments: Vec<Segment>,
    pub links: Vec<Link>,
    pending: BinaryHeap<Reverse<(Pos, usize)>>,
}

impl Threads {
    /// With room for this many threads of the usual length.
    pub fn with_capacity(threads: usize) -> Self {
        let (segments, links) = (Vec::with_capacity(4 * threads), Vec::with_capacity(4 * threads));
        Self { threads: Vec::with_capacity(threads), segments, links, pending: BinaryHeap::new() }
    }

    /// Adds the thread of `root`. It reaches the end of the function if `whole`.
    pub fn add(&mut self, facts: &Facts, root: Value, whole: bool) {
        let layout = &facts.layout;
        let counts = |event: &&Event| event.delta != 0 || event.feeds_phi();
        let origin = facts.origin(root);
        let last = facts.events.of(root).iter().rfind(counts).map_or(origin, |event| event.pos);
        let mut walk = Walk {
            facts,
            root,
            home: layout.block_at(origin),
            end: if whole { layout.len() } else { last + 1 },
            next_event: facts.events.range(root).start,
        };
        let (first_segment, first_link) = (self.segments.len(), self.links.len());
        let is_result = matches!(facts.function.values[root].def, ValueDef::Result(_));
        self.add_segment(&mut walk, origin + Pos::from(is_result), origin);

        let mut cyclic = false;
        while let Some(Reverse((start, link))) = self.pending.pop() {
            let known = &self.segments[first_segment..];
            if let Ok(index) = known[1..].binary_search_by_key(&start, |segment| segment.span.start) {
                self.links[link].to = Some(first_segment + 1 + index);
                cyclic |= first_segment + 1 + index <= self.links[link].from;
            } else if start < walk.end {
                // Every way back to a segment must be in the thread too.
                walk.end = walk.end.max(layout.cycle_end(layout.block_at(start)));
                self.links[link].to = Some(self.segments.len());
                self.add_segment(&mut walk, start, start);
            }
        }
        let (segments, links) = (first_segment..self.segments.len(), first_link..self.links.len());
        self.threads.push(Thread { root, segments, links, cyclic });
    }

    /// Adds the segment that starts at `start`, in the block of the position `within`.
    fn add_segment(&mut self, walk: &mut Walk, start: Pos, within: Pos) {
        let (layout, all) = (&walk.facts.layout, &walk.facts.events.all);
        let events_end = walk.facts.events.range(walk.root).end;
        let first_event = walk.next_event;
        let mut block = layout.block_at(within);
        // The result of a terminator exists on its first edge only.
        let defined_on_edge = start == layout.span(block).end;
        let (end, goes_on) = loop {
            let block_end = layout.span(block).end;
            let inside = |event: &&Event| event.pos < block_end && !event.on_edge();
            walk.next_event += all[walk.next_event..events_end].iter().take_while(inside).count();
            let next = all[walk.next_event..events_end].first().map_or(Pos::MAX, |event| event.pos);
            if next < block_end || defined_on_edge {
                break (block_end, true);
            }
            let further = layout.along_spine(block, next.min(walk.end - 1));
            if further == block {
                // A cycle that ends with this block still needs its edge back.
                let turns_back = |edge: &crate::ir::Edge| layout.span(edge.to).start < block_end;
                let edges = &walk.facts.function.blocks[block].edges;
                break (block_end, walk.end > block_end || edges.iter().any(turns_back));
            }
            block = further;
        };

        let events = first_event..walk.next_event;
        let (from, first_link) = (self.segments.len(), self.links.len());
        let edges = &walk.facts.function.blocks[block].edges;
        let count = if defined_on_edge { 1 } else { edges.len() * usize::from(goes_on) };
        for (index, edge) in (0..).zip(&edges[..count]) {
            let first = walk.next_event;
            let on_it = |event: &&Event| event.pos < end && event.edge == index;
            walk.next_event += all[first..events_end].iter().take_while(on_it).count();
            let null = all[first..walk.next_event].iter().any(|event| event.has(Use::NULL_ON_EDGE));
            let defined = match defined_on_edge {
                true => layout
                    .cfg
                    .preds(edge.to)
                    .iter()
                    .all(|it| it.from == block || layout.cfg.dominates(edge.to, it.from)),
                false => true,
            };
            if defined && edge.to != walk.home && layout.cfg.dominates(walk.home, edge.to) {
                self.pending.push(Reverse((layout.span(edge.to).start, self.links.len())));
            }
            let edge = EdgeId { from: block, index };
            self.links.push(Link { edge, from, to: None, events: first..walk.next_event, null });
        }
        self.segments.push(Segment { span: start..end, events, links: first_link..self.links.len() });
    }

    /// Solves a forward problem to its greatest fixed point. `states` holds each segment's state on entry;
    /// `None` means that the root is null there. `through` and `across` are the transfer functions of
    /// segments and links, and their last call for each sees the final state.
    pub fn solve<S: Meet>(
        &self,
        thread: &Thread,
        states: &mut [Option<S>],
        start: S,
        flow: &mut impl Flow<S>,
    ) {
        states[thread.segments.clone()].fill(None);
        states[thread.segments.start] = Some(start);
        for pass in 0.. {
            let mut again = false;
            for index in thread.segments.clone() {
                let Some(state) = states[index] else { continue };
                let state = flow.through(index, state);
                for link in self.segments[index].links.clone().filter(|&link| !self.links[link].null) {
                    let arriving = flow.across(link, state);
                    let Some(to) = self.links[link].to else { continue };
                    let met = states[to]
                        .map_or(arriving, |old| old.meet(arriving, to <= index && pass >= PATIENCE));
                    again |= states[to].replace(met) != Some(met) && to <= index;
                }
            }
            if !again {
                break;
            }
        }
    }
}

/// A count that still falls round a loop after this many passes is taken to fall to nothing.
pub const PATIENCE: usize = 3;

/// A lattice of lower bounds.
pub trait Meet: Copy + PartialEq {
    /// The lesser of two. If `widen`, whatever `other` would lower goes to the bottom.
    fn meet(self, other: Self, widen: bool) -> Self;
}

impl Meet for u16 {
    fn meet(self, other: Self, widen: bool) -> Self {
        if widen && other < self { 0 } else { self.min(other) }
    }
}

/// The transfer functions of a forward problem.
pub trait Flow<S> {
    fn through(&mut self, segment: usize, state: S) -> S;
    fn across(&mut self, link: usize, state: S) -> S;
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    root: Value,
    /// The block of the definition.
    home: Block,
    /// No block that starts here or later is in the thread.
    end: Pos,
    next_event: usize,
}
