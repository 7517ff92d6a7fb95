//! Where a release that may free can be placed without harm to other roots.
//!
//! Deleting a pair adds no point of death, but moving a release does:
//!
//! ```text
//! y = load G; retain y; <here>; use y; release y       y's pair is spare only while nothing frees
//! ```
//!
//! A pointer that is in use across a barrier has a protector. One that turned up since the last barrier may
//! have none, so no release lands while such a pointer is still to be used.

use smallvec::SmallVec;

use super::anchor::Anchor;
use super::{Counts, Facts, Pos, Use};
use crate::ir::{EdgeId, Op, Value, ValueDef};

/// The instructions and blocks that one question may look at.
const MAX_STEPS: usize = 192;

/// Whether `root` may die just before the instruction at `pos`, or on `edge` out of it.
pub fn is_safe(facts: &Facts, counts: Option<&Counts>, root: Value, pos: Pos, edge: Option<EdgeId>) -> bool {
    let (function, layout) = (facts.function, &facts.layout);
    let barriers = counts.map_or(&facts.marks.barriers, |counts| &counts.barriers);
    let endangers = |value: Value, seen: Pos| {
        let value = facts.roots.address(function, value).base;
        let is_null = |null: EdgeId| Some(null) == edge || facts.edge_dominates(null, pos);
        value != root
            && is_used_after(facts, value, pos)
            && !is_protected(facts, counts, value, pos)
            && !facts
                .events
                .within(value, seen..pos + 1)
                .iter()
                .filter_map(|event| facts.null_edge(event))
                .any(is_null)
    };
    // A phi that borrows the root takes its reference only after the edge.
    let lends = |event: &super::Event| event.feeds_phi() && counts.is_some_and(|it| it.borrows(event.value));
    if facts.events.within(root, pos..pos + 1).iter().any(lends) {
        return false;
    }
    let mut work: SmallVec<[(crate::ir::Block, Pos); 4]> = smallvec::smallvec![(layout.block_at(pos), pos)];
    let (mut seen, mut steps) = (SmallVec::<[_; 8]>::new(), 0);
    'paths: while let Some((block, end)) = work.pop() {
        let span = layout.span(block);
        for at in (span.start..end).rev() {
            let inst = facts.inst(at);
            let operands = if barriers.has(at) || matches!(inst.op, Op::Nop) { &[][..] } else { &inst.args };
            steps += 1;
            if steps > MAX_STEPS || operands.iter().chain(&inst.result).any(|&value| endangers(value, at)) {
                return false;
            }
            if barriers.has(at) {
                continue 'paths;
            }
        }
        if function.blocks[block].params.iter().any(|&param| endangers(param, span.start)) {
            return false;
        }
        for edge in layout.cfg.preds(block) {
            steps += 1;
            if steps > MAX_STEPS {
                return false;
            }
            if !seen.contains(&edge.from) {
                seen.push(edge.from);
                work.push((edge.from, layout.span(edge.from).end));
            }
        }
    }
    true
}

fn is_used_after(facts: &Facts, value: Value, pos: Pos) -> bool {
    let comes_round = facts.layout.on_cycle(pos)
        && facts.layout.block_at(facts.origin(value)) != facts.layout.block_at(pos);
    let last = facts.events.of(value).iter().rfind(|event| !event.has(Use::NULL_ON_EDGE));
    last.is_some_and(|event| event.pos >= pos || comes_round)
}

/// Whether a value certainly has an owner at `pos`, whatever placement removes.
fn is_protected(facts: &Facts, counts: Option<&Counts>, value: Value, pos: Pos) -> bool {
    if !matches!(facts.function.values[value].def, ValueDef::Param(_) | ValueDef::Result(_))
        || facts.roots.slots.get(value).is_some()
        || Anchor::of(facts, value) == Anchor::Forever
    {
        return true;
    }
    if let Some((counts, thread)) = counts.and_then(|counts| Some((counts, counts.thread_of(value)?))) {
        let is_firm = |(held, spare): (u16, Option<u16>)| spare.is_none_or(|spare| held > spare);
        return counts.roots[thread].anchor == Anchor::None
            && counts.before(facts, thread, pos).is_some_and(is_firm);
    }
    // Without a thread, no reference of it goes in this round.
    let counts = |event: &&super::Event| event.delta != 0 || event.has(Use::STORED) || event.has(Use::PASSED);
    match facts.events.within(value, 0..pos).iter().rev().take(MAX_STEPS).find(counts) {
        Some(last) => {
            last.delta > 0 && facts.layout.dominates(last.pos, pos) && is_given_up(facts, value, pos)
        }
        None => {
            let next = facts.events.of(value).iter().find(counts);
            let carries =
                facts.phi_inputs(value).next().is_some() && next.is_some_and(|event| event.is_release());
            carries || facts.is_born_owned(value) && is_given_up(facts, value, pos)
        }
    }
}

fn is_given_up(facts: &Facts, value: Value, from: Pos) -> bool {
    facts.events.within(value, from..Pos::MAX).iter().any(|event| event.delta < 0 || event.feeds_phi())
}
