//! Spare references: those without which the object provably lives. *All* of them could go together.
//!
//! A retain adds one. A release that gives a spare one back frees nothing, so it is no barrier to other roots.
//! A barrier ends all but those that have a certain owner:
//!
//! ```text
//! retain x; release y; use x; release x       y's destructor may drop x's other owners
//! ```
//!
//! A phi whose inputs all have a spare reference takes one over, so a walk over a list needs none.
//! The analysis starts from "no release frees, every phi borrows", and retreats until that is consistent.

use std::ops::Range;

use super::thread::{Flow, Threads};
use super::{Counts, Facts, Pos, Use};

/// Each round can turn more releases into barriers. Past this many, all of them are.
const MAX_ROUNDS: usize = 12;

impl Counts {
    pub(super) fn find_spare(&mut self, facts: &Facts) {
        self.map_owners(facts);
        let graph = std::mem::take(&mut self.graph);
        let mut states = std::mem::take(&mut self.spare_in);
        for segment in &graph.segments {
            let releases = facts.events.all[segment.events.clone()].iter().filter(|event| event.is_release());
            releases.for_each(|release| self.barriers.remove(release.pos));
        }
        for round in 0.. {
            if round == MAX_ROUNDS {
                self.gave_up = true;
                self.barriers = facts.marks.barriers.clone();
                self.roots.iter_mut().for_each(|root| root.borrows = false);
            }
            let mut flow = Spare { facts, graph: &graph, counts: self, thread: 0, retreated: false };
            for (index, thread) in graph.threads.iter().enumerate() {
                flow.thread = index;
                graph.solve(thread, &mut states, flow.counts.roots[index].borrows.into(), &mut flow);
            }
            if !flow.retreated {
                break;
            }
        }
        (self.graph, self.spare_in) = (graph, states);
    }

    /// The references that stay spare over the barriers in `range`, out of `held`.
    fn spare_of_held(&self, facts: &Facts, thread: usize, held: u16, range: Range<Pos>) -> u16 {
        // A uniqueness test may reach the object under any name, so two references must stay.
        if held == 0 || facts.marks.observers.any(range.clone()) {
            return held.saturating_sub(2);
        }
        held - u16::from(!self.is_anchored(thread, &range))
    }
}

struct Spare<'a> {
    facts: &'a Facts<'a>,
    graph: &'a Threads,
    counts: &'a mut Counts,
    thread: usize,
    retreated: bool,
}

impl Spare<'_> {
    /// What is spare after `range`, where the root has no event.
    fn over(&self, spare: u16, held: u16, range: Range<Pos>) -> u16 {
        let kept = if spare == 0 || self.counts.barriers.any(range.clone()) { 0 } else { spare };
        // An empty range stands for the start of the next instruction.
        let range = range.start..range.end.max(range.start + 1);
        kept.max(self.counts.spare_of_held(self.facts, self.thread, held, range))
    }
}

impl Flow<u16> for Spare<'_> {
    fn through(&mut self, index: usize, mut spare: u16) -> u16 {
        let segment = &self.graph.segments[index];
        let (mut at, mut before) = (segment.span.start, spare);
        for index in segment.events.clone() {
            let (event, counts) = (&self.facts.events.all[index], self.counts.events[index]);
            // All the operands of one instruction start from the same count.
            if at <= event.pos {
                spare = self.over(spare, counts.held_before, at..event.pos);
                before = spare;
            }
            if event.is_release() && spare == 0 && !self.counts.barriers.has(event.pos) {
                self.counts.barriers.insert(event.pos);
                self.retreated = true;
            }
            if self.counts.barriers.has(event.pos) {
                spare = self.counts.spare_of_held(
                    self.facts,
                    self.thread,
                    counts.held_after,
                    event.pos..event.pos + 1,
                );
            } else if event.has(Use::FLOATS) {
                spare = spare.saturating_add_signed(event.delta);
            }
            let counts = &mut self.counts.events[index];
            (counts.spare_before, counts.spare_after) = (before, spare);
            at = event.pos + 1;
        }
        if at < segment.span.end {
            spare = self.over(spare, self.counts.segments[index].held_end, at..segment.span.end);
        }
        self.counts.segments[index].spare_end = spare;
        spare
    }

    fn across(&mut self, link: usize, mut spare: u16) -> u16 {
        for event in
            self.facts.events.all[self.graph.links[link].events.clone()].iter().filter(|it| it.feeds_phi())
        {
            let phi = self.counts.thread_of(event.value).map(|phi| &mut self.counts.roots[phi]);
            match phi.filter(|phi| phi.borrows) {
                Some(_) if spare > 0 => spare -= 1,
                Some(phi) => (phi.borrows, self.retreated) = (false, true),
                None => {}
            }
        }
        self.counts.spare_across[link] = spare;
        spare
    }
}
