//! The references that a function holds, and those that it can spare, along each thread.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::anchor::Anchor;
use super::held::Ahead;
use super::thread::Threads;
use super::{Facts, Pos, Positions, Use};
use crate::ir::{Value, ValueDef};

/// The counts around one event. "After" includes the time during the instruction.
#[derive(Clone, Copy, Default)]
pub struct AtEvent {
    pub ahead_before: Ahead,
    pub ahead_after: Ahead,
    /// The references that the function took itself and has not given up.
    pub taken_before: u16,
    pub taken_after: u16,
    pub held_before: u16,
    pub held_after: u16,
    pub spare_before: u16,
    pub spare_after: u16,
}

/// The counts at the ends of a segment.
#[derive(Clone, Copy, Default)]
pub struct AtSegment {
    pub ahead_start: Ahead,
    pub ahead_end: Ahead,
    pub taken_end: u16,
    pub held_end: u16,
    pub spare_end: u16,
}

#[derive(Clone, Default)]
pub struct OfRoot {
    pub anchor: Anchor,
    /// For a phi: the references that its later releases need to have come in through it.
    pub carries: u16,
    /// For a phi: how many of those its inputs are known to have taken.
    pub brought: u16,
    /// For a phi: every input has a spare reference to pass, so it may as well be borrowed.
    pub borrows: bool,
    /// Where it is held, if it is another root's anchor.
    pub held_over: Option<Vec<Range<Pos>>>,
}

pub struct Counts {
    pub graph: Threads,
    /// By thread.
    pub roots: Vec<OfRoot>,
    pub events: Vec<AtEvent>,
    pub segments: Vec<AtSegment>,
    /// The spare references on entry to each segment; `None` where the root is null.
    pub spare_in: Vec<Option<u16>>,
    /// The spare references at the end of each link.
    pub spare_across: Vec<u16>,
    /// The barriers, without the releases that free nothing.
    pub barriers: Positions,
    /// The budget ran out, so every release counts as a barrier.
    pub gave_up: bool,
    index: Vec<u32>,
}

impl Counts {
    /// Analyses the given roots and what their answers rest on. Threads of `whole` run to the exits.
    pub fn new(facts: &Facts, wanted: impl IntoIterator<Item = Value>, whole: &[Value]) -> Self {
        let mut index = vec![u32::MAX; facts.function.values.len()];
        let mut chosen = Vec::new();
        let mut work: Vec<Value> = wanted.into_iter().chain(whole.iter().copied()).collect();
        while let Some(root) = work.pop() {
            if std::mem::replace(&mut index[root.index()], 0) == 0 || !is_countable(facts, root) {
                continue;
            }
            let anchor = Anchor::of(facts, root);
            work.extend(anchor.owner());
            if matches!(facts.function.values[root].def, ValueDef::Param(_)) {
                work.extend(facts.roots.inputs(facts.function, &facts.layout, root));
            }
            // What a phi holds, it need not lean on its inputs for.
            let phis =
                facts.events.of(root).iter().filter(|event| event.feeds_phi()).map(|event| event.value);
            work.extend(
                phis.filter(|&phi| facts.events.of(phi).iter().any(|it| it.delta < 0 || it.feeds_phi())),
            );
            chosen.push((facts.origin(root), root, anchor));
        }
        chosen.sort_unstable_by_key(|&(origin, root, _)| (origin, root));

        index.fill(u32::MAX);
        let mut graph = Threads::with_capacity(chosen.len());
        for (number, &(_, root, _)) in (0..).zip(&chosen) {
            index[root.index()] = number;
            graph.add(facts, root, whole.contains(&root));
        }
        let mut counts = Self {
            roots: chosen.iter().map(|&(_, _, anchor)| OfRoot { anchor, ..OfRoot::default() }).collect(),
            events: vec![AtEvent::default(); facts.events.all.len()],
            segments: vec![AtSegment::default(); graph.segments.len()],
            spare_in: vec![None; graph.segments.len()],
            spare_across: vec![0; graph.links.len()],
            barriers: facts.marks.barriers.clone(),
            gave_up: false,
            graph,
            index,
        };
        counts.find_held(facts);
        counts.find_spare(facts);
        counts
    }

    /// The roots that may have a spare reference: those that are retained, and phis that are given up.
    pub fn candidates<'a>(facts: &'a Facts) -> impl Iterator<Item = Value> + 'a {
        let retained = |root: Value| facts.events.of(root).iter().any(|event| event.is_retain());
        let any_retained = facts.events.counted.iter().any(|&root| retained(root));
        facts
            .events
            .counted
            .iter()
            .copied()
            .filter(move |&root| any_retained && (facts.function.is_phi(root) || retained(root)))
    }

    /// The index of a root's thread.
    pub fn thread_of(&self, root: Value) -> Option<usize> {
        Some(self.index[root.index()]).filter(|&index| index != u32::MAX).map(|index| index as usize)
    }

    /// What a thread holds just before `pos`, and what it had spare after its last event, unless it is null.
    /// `None` if the thread does not pass there.
    pub fn before(&self, facts: &Facts, thread: usize, pos: Pos) -> Option<(u16, Option<u16>)> {
        let segments = self.graph.threads[thread].segments.clone();
        let all = &self.graph.segments[segments.clone()];
        let local = all.partition_point(|segment| segment.span.end <= pos);
        let (segment, index) =
            (all.get(local).filter(|segment| segment.span.start <= pos)?, segments.start + local);
        let next = segment.events.start
            + facts.events.all[segment.events.clone()].partition_point(|it| it.pos < pos);
        let held = if next < segment.events.end {
            self.events[next].held_before
        } else {
            self.segments[index].held_end
        };
        let spare = if next > segment.events.start {
            Some(self.events[next - 1].spare_after)
        } else {
            self.spare_in[index]
        };
        Some((held, spare))
    }

    /// Whether the phi behind a [`Use::PASSED`] event borrows.
    pub fn borrows(&self, phi: Value) -> bool {
        self.thread_of(phi).is_some_and(|thread| self.roots[thread].borrows)
    }
}

/// Whether all that happens to a root's count is known and matters.
fn is_countable(facts: &Facts, root: Value) -> bool {
    facts.roots.address(facts.function, root).base == root
        && !facts.is_inert(root)
        && !facts.events.of(root).iter().any(|event| event.has(Use::UNCOUNTABLE))
}
