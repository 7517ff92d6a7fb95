//! What needs an object alive without naming it.
//!
//! ```text
//! y = load x.child; f(); use y; release x       x's destructor frees y
//! store x, slot; f(); g(slot); release x        g reads x from the slot
//! ```
//!
//! A pointer that came from `x` stops depending on it while it has a reference of its own. That reference
//! may be spare and go, but then the next barrier has it back, and `x` can die only at a barrier or where
//! [`landing`](super::landing) allows.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Counts, Event, Facts, Pos, Use};
use crate::ir::{Op, RcOp, Value};

/// The events that one search may read. Past that, everything depends on the root.
const MAX_EVENTS: usize = 2048;
/// How many loads back a dependent may find a pointer that has a reference of its own.
const MAX_PARENTS: usize = 4;

/// An instruction that needs the root: when it starts, or `throughout`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub pos: Pos,
    pub throughout: bool,
}

pub struct Dependence {
    /// In order.
    needs: Vec<Need>,
    /// Everything from here on needs the root.
    all_from: Pos,
}

impl Dependence {
    /// For a root that is needed everywhere.
    pub fn total() -> Self {
        Self { needs: Vec::new(), all_from: 0 }
    }

    pub fn of(facts: &Facts, counts: Option<&Counts>, root: Value) -> Self {
        let found = Self { needs: Vec::new(), all_from: Pos::MAX };
        let mut search =
            Search { facts, found, seen: smallvec::smallvec![(root, None)], from: 0, budget: MAX_EVENTS };
        // A phi may hold the only reference to any of its inputs, so their dependents are its own.
        let mut next = 0;
        while let Some(&(value, _)) = search.seen.get(next).filter(|_| search.found.all_from > 0) {
            for input in facts.roots.inputs(facts.function, &facts.layout, value) {
                if search.spend(1) && search.seen.iter().all(|it| it.0 != input) && !facts.is_inert(input) {
                    search.seen.push((input, None));
                }
            }
            next += 1;
        }
        while let Some(&(value, _)) = search.seen.get(search.from).filter(|_| search.found.all_from > 0) {
            let events = facts.events.of(value);
            if search.from == 0 || search.spend(events.len()) {
                events.iter().for_each(|event| search.follow(event));
            }
            search.from += 1;
        }
        for index in (1..search.seen.len()).take_while(|_| search.budget > 0) {
            let found = needs_of(facts, counts, &search.seen, index);
            search.found.needs.extend(found);
        }
        search.found.needs.sort_unstable();
        search.found
    }

    /// The last need in `range`. One in a loop that lies within the range lasts as long as the loop.
    pub fn last_in(&self, facts: &Facts, range: Range<Pos>) -> Option<Need> {
        if range.is_empty() || self.all_from < range.end {
            return (!range.is_empty()).then(|| Need { pos: range.end - 1, throughout: true });
        }
        let before_end = &self.needs[..self.needs.partition_point(|need| need.pos < range.end)];
        let mut need = *before_end.last().filter(|need| need.pos >= range.start)?;
        let cycles = &facts.layout.cycles;
        for cycle in &cycles[cycles.partition_point(|cycle| cycle.start < range.start)..] {
            if cycle.start > need.pos {
                break;
            }
            if need.pos < cycle.end && cycle.end <= range.end {
                need = Need { pos: cycle.end - 1, throughout: true };
            }
        }
        Some(need)
    }
}

/// A dependent of the root, with the index of the only other one that it came from, if there is just one.
type Dependent = (Value, Option<usize>);

/// The uses of a dependent at which neither it nor any that it came through has a reference of its own.
fn needs_of<'a>(
    facts: &'a Facts,
    counts: Option<&'a Counts>,
    seen: &'a [Dependent],
    index: usize,
) -> impl Iterator<Item = Need> {
    let value = seen[index].0;
    let counted = facts.events.counted.binary_search(&value).is_ok();
    let held = move |value: Value, pos: Pos| {
        // A phi that borrows is about to lean on its inputs' references.
        counts
            .filter(|counts| !counts.borrows(value))
            .and_then(|counts| counts.before(facts, counts.thread_of(value)?, pos))
            .is_some_and(|(held, _)| held > 0)
    };
    let parents =
        std::iter::successors(seen[index].1, |&parent| seen[parent].1).take(MAX_PARENTS).filter(|&it| it > 0);
    let mut offered = None;
    facts.events.of(value).iter().filter_map(move |event| {
        let (pos, inst) = (event.pos, facts.inst(event.pos));
        // What a function offers is alive until its caller has it.
        let returns = offered.is_some_and(|at| match inst.op {
            Op::Return => facts.layout.dominates(at, pos),
            Op::Rc(RcOp::RetainRv) => at + 1 == pos,
            _ => false,
        });
        offered = matches!(inst.rc(), Some(RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv)).then_some(pos);
        // So is what a callee returns, until the handshake is over.
        let accepts = matches!(inst.rc(), Some(RcOp::RetainRv | RcOp::ClaimRv)) && facts.follows_call(event);
        // A parent must outlast the instruction, and so take no part in it.
        let shields =
            |parent: Value| held(parent, pos) && facts.events.within(parent, pos..pos + 1).is_empty();
        let needed = event.has(Use::USED)
            && !returns
            && !accepts
            && !held(value, pos)
            && !parents.clone().any(|it| shields(seen[it].0));
        needed
            .then_some(Need { pos, throughout: event.has(Use::LENT) || event.has(Use::ASSUMED) && !counted })
    })
}

struct Search<'a> {
    facts: &'a Facts<'a>,
    found: Dependence,
    seen: SmallVec<[Dependent; 16]>,
    /// The index of the one whose events are being followed.
    from: usize,
    budget: usize,
}

impl Search<'_> {
    fn spend(&mut self, events: usize) -> bool {
        self.budget = self.budget.saturating_sub(events + self.seen.len() / 16);
        if self.budget == 0 {
            self.found.all_from = 0;
        }
        self.budget > 0
    }

    /// `direct` says that the value is read from, or returned by a call on, the one being followed.
    fn reach(&mut self, value: Option<Value>, direct: bool) {
        let Some(value) = value.map(|value| self.facts.roots.address(self.facts.function, value).base) else {
            return;
        };
        let parent = direct.then_some(self.from);
        if !self.spend(1) || self.has_its_own(value) {
            return;
        }
        match self.seen.iter_mut().find(|it| it.0 == value) {
            Some((_, other)) => *other = parent.filter(|_| *other == parent),
            None => self.seen.push((value, parent)),
        }
    }

    /// Whether a value has a reference from its definition on, for as long as it is used.
    fn has_its_own(&self, value: Value) -> bool {
        let facts = self.facts;
        let given_up = || {
            let mut taken = 0;
            facts.events.of(value).iter().take(MAX_EVENTS).any(|event| {
                let is_bare = taken <= 0 && event.has(Use::USED) && !event.has(Use::COUNTED);
                // What is released on another path is still there on this one.
                let is_last = |_: &i16| facts.layout.same_spine(facts.origin(value), event.pos);
                taken += Some(event.delta)
                    .filter(|delta| *delta > 0 || event.is_release() && is_last(delta))
                    .unwrap_or(0);
                is_bare
            })
        };
        facts.is_born_owned(value) || facts.is_owned_at_once(value) && !given_up()
    }

    fn lose_track(&mut self, pos: Pos) {
        self.found.all_from = self.found.all_from.min(if self.facts.layout.on_cycle(pos) { 0 } else { pos });
    }

    fn follow(&mut self, event: &Event) {
        let inst = self.facts.inst(event.pos);
        if event.has(Use::PASSED) {
            self.reach(Some(event.value), false);
        } else if event.has(Use::DERIVES) {
            self.reach(inst.result, matches!(inst.op, Op::Load { .. } | Op::Call(_)));
        } else if event.has(Use::HIDDEN) {
            self.lose_track(event.pos);
        } else if event.has(Use::STORED) {
            match self.facts.stored_slot(event) {
                Some(slot) if slot.escapes => self.lose_track(event.pos),
                Some(_) => self.reach(Some(inst.args[0]), false),
                None => self.follow_store(event.pos, inst.args[0]),
            }
        }
    }

    /// A slot may hold an object without a reference of its own, and a later write may take one back.
    fn follow_store(&mut self, pos: Pos, address: Value) {
        let facts = self.facts;
        let events = facts.events.of(facts.roots.address(facts.function, address).base);
        if !self.spend(events.len()) {
            return;
        }
        let is_it = |event: &&Event| {
            event.pos != pos
                && facts.roots.same_address(facts.function, event.value, address)
                && !event.on_edge()
        };
        let strong = facts.is_assignment(pos);
        for event in events.iter().filter(is_it).filter(|it| it.pos > pos || facts.layout.on_cycle(pos)) {
            let inst = facts.inst(event.pos);
            if !strong || matches!(inst.op, Op::Store | Op::Rc(RcOp::StoreStrong)) {
                self.found.needs.push(Need { pos: event.pos, throughout: true });
                self.reach(inst.result.filter(|_| event.has(Use::DERIVES)), false);
            }
        }
    }
}
