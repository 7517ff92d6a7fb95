//! A lower bound on the references that a function holds under each name.
//!
//! The IR need not say which stores and calls pass a reference. So a retain behind is not ownership:
//!
//! ```text
//! retain x; store x, G; retain x; f(); use x; release x     the first reference is G's, and f may drop it
//! ```
//!
//! and nor is a release ahead:
//!
//! ```text
//! retain x; f(); keep_for_me(x); release x; release x       the last reference comes from the call
//! ```
//!
//! Each direction therefore keeps a *sure* count, which takes every hidden transfer to happen, and a
//! *likely* one. A likely count is believed as far as the other direction agrees with it.

use super::counts::AtSegment;
use super::thread::{Flow, Meet, PATIENCE, Thread, Threads};
use super::{Counts, Event, Facts, Pos, Use};
use crate::ir::{Op, Ownership, RcOp, Value};

/// The most references that one phi is taken to carry.
const MAX_CARRIED: u16 = 2;
/// What phis carry is a greatest fixed point. If it takes more rounds than this, they carry nothing.
const MAX_PHI_ROUNDS: usize = 16;
/// How many earlier uses of an object are searched for the load that goes with a store.
const MAX_LOOK_BACK: usize = 12;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bound {
    sure: u16,
    likely: u16,
}

impl Meet for Bound {
    fn meet(self, other: Self, widen: bool) -> Self {
        Self { sure: self.sure.meet(other.sure, widen), likely: self.likely.meet(other.likely, widen) }
    }
}

/// What lies behind on every path. The counts can be negative: in `store x, G; retain x` the retain pays
/// for the store.
#[derive(Clone, Copy, PartialEq)]
struct Behind {
    sure: i16,
    likely: i16,
    /// An autorelease, and no pop since: so the pool is one more certain owner.
    pooled: bool,
}

impl Meet for Behind {
    fn meet(self, other: Self, widen: bool) -> Self {
        let meet = |old: i16, new: i16| if widen && new < old { i16::MIN } else { old.min(new) };
        Self {
            sure: meet(self.sure, other.sure),
            likely: meet(self.likely, other.likely),
            pooled: self.pooled && other.pooled,
        }
    }
}

impl Behind {
    /// `i16::MIN` stands for a debt without bound.
    fn change(&mut self, sure: i16, likely: i16) {
        let add = |count: i16, delta| if count == i16::MIN { count } else { count.saturating_add(delta) };
        (self.sure, self.likely) = (add(self.sure, sure), add(self.likely, likely));
    }

    fn taken(self) -> u16 {
        self.likely.max(0).unsigned_abs()
    }

    fn held(self, ahead: Ahead) -> u16 {
        let agreed = self.taken().min(ahead.count.likely);
        agreed.max(self.sure.max(0).unsigned_abs()).max(ahead.count.sure).saturating_add(self.pooled.into())
    }
}

impl Bound {
    fn plus(self, delta: i16) -> Self {
        Self {
            sure: self.sure.saturating_add_signed(delta),
            likely: self.likely.saturating_add_signed(delta),
        }
    }

    fn doubt(self, doubtful: bool) -> Self {
        Self { sure: self.sure.saturating_sub(doubtful.into()), ..self }
    }
}

/// What lies ahead on every path.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ahead {
    count: Bound,
    /// A retain, before any call: so the object is certainly alive.
    pub retain: bool,
}

impl Meet for Ahead {
    fn meet(self, other: Self, widen: bool) -> Self {
        Self { count: self.count.meet(other.count, widen), retain: self.retain && other.retain }
    }
}

impl Counts {
    pub(super) fn find_held(&mut self, facts: &Facts) {
        let count = self.roots.len();
        let phis: Vec<usize> =
            (0..count).filter(|&index| facts.function.is_phi(self.graph.threads[index].root)).collect();
        let feeds_phi = |thread: &Thread| facts.events.of(thread.root).iter().any(Event::feeds_phi);
        let feeders: Vec<usize> = match phis.is_empty() {
            true => Vec::new(),
            false => (0..count).filter(|&index| feeds_phi(&self.graph.threads[index])).collect(),
        };

        let exits = reaches_exit(facts);
        let mut states = vec![None; self.segments.len()];
        phis.iter().for_each(|&phi| self.roots[phi].carries = MAX_CARRIED);
        for round in 0.. {
            let mut changed = false;
            for &phi in phis.iter().rev() {
                let ahead = self.look_ahead(facts, phi, &exits, &mut states).count.likely;
                let carries = if round < MAX_PHI_ROUNDS { ahead.min(self.roots[phi].carries) } else { 0 };
                changed |= std::mem::replace(&mut self.roots[phi].carries, carries) != carries;
            }
            if !changed {
                break;
            }
        }
        for thread in (0..count).filter(|thread| phis.binary_search(thread).is_err()) {
            self.look_ahead(facts, thread, &exits, &mut states);
        }

        for &phi in &phis {
            let inputs = facts.roots.inputs(facts.function, &facts.layout, self.graph.threads[phi].root);
            let followed =
                inputs.iter().all(|&input| self.thread_of(input).is_some() || facts.is_inert(input));
            let root = &mut self.roots[phi];
            root.brought = if followed { root.carries } else { 0 };
            root.borrows = root.brought > 0;
        }
        let mut states = vec![None; self.segments.len()];
        for round in 0.. {
            if round == MAX_PHI_ROUNDS {
                phis.iter().for_each(|&phi| self.roots[phi].brought = 0);
            }
            if !feeders.iter().fold(false, |changed, &it| changed | self.look_behind(facts, it, &mut states))
            {
                break;
            }
        }
        for thread in (0..count).filter(|thread| feeders.binary_search(thread).is_err()) {
            self.look_behind(facts, thread, &mut states);
        }
    }

    fn carried_by(&self, event: &Event) -> u16 {
        self.thread_of(event.value).filter(|_| event.feeds_phi()).map_or(0, |phi| self.roots[phi].carries)
    }

    /// Solves a thread backward, and returns what lies ahead of the definition.
    fn look_ahead(
        &mut self,
        facts: &Facts,
        thread: usize,
        exits: &[bool],
        states: &mut [Option<Ahead>],
    ) -> Ahead {
        let Thread { root, ref segments, cyclic, .. } = self.graph.threads[thread];
        let segments = segments.clone();
        // A write can hand over the reference that a slot held.
        let doubted = facts.may_be_loaded(root)
            || is_merge(facts, root)
            || facts.events.of(root).iter().any(|it| is_shared_store(facts, it) || is_merged(facts, it));
        states[segments.clone()].fill(None);
        for pass in 0.. {
            let mut changed = false;
            for index in segments.clone().rev() {
                let segment = &self.graph.segments[index];
                let last = facts.layout.block_at(segment.span.end - 1);
                let ends = segment.links.is_empty() || exits.get(facts.layout.rank(last)) == Some(&false);
                let links = self.graph.links[segment.links.clone()].iter().filter(|link| !link.null);
                let onward = links.filter_map(|link| {
                    let mut ahead = link.to.map_or(Some(Ahead::default()), |to| states[to])?;
                    let carried = facts.events.all[link.events.clone()].iter().map(|it| self.carried_by(it));
                    ahead.count.likely = carried.fold(ahead.count.likely, u16::saturating_add);
                    Some(ahead)
                });
                let end = if ends { Some(Ahead::default()) } else { onward.reduce(|a, b| a.meet(b, false)) };
                let Some(mut ahead) = end else { continue };
                self.segments[index].ahead_end = ahead;
                let mut to = segment.span.end;
                for at in segment.events.clone().rev() {
                    let event = &facts.events.all[at];
                    ahead.retain = ahead.retain && !facts.marks.calls.any(event.pos..to);
                    ahead.count = ahead.count.doubt(event.has(Use::MAY_GIVE));
                    if probably_gives(facts, event) {
                        ahead.count.likely = ahead.count.likely.saturating_sub(1);
                    }
                    self.events[at].ahead_after = ahead;
                    ahead.count = ahead.count.plus(-event.delta);
                    if event.has(Use::STORED)
                        && probably_takes(facts, event)
                        && facts.is_assignment(event.pos)
                    {
                        ahead.count.likely = ahead.count.likely.saturating_add(1);
                    }
                    ahead.count.sure *= u16::from(!doubted);
                    ahead.retain = event.is_retain() || ahead.retain && event.delta == 0;
                    self.events[at].ahead_before = ahead;
                    to = event.pos;
                }
                ahead.retain = ahead.retain && !facts.marks.calls.any(segment.span.start..to);
                let met = states[index].map_or(ahead, |old| old.meet(ahead, pass >= PATIENCE));
                changed |= states[index].replace(met) != Some(met);
                self.segments[index].ahead_start = met;
            }
            if !(changed && cyclic) {
                break;
            }
        }
        states[segments.start].unwrap_or_default()
    }

    /// Solves a thread forward. Returns whether a phi turned out to be brought fewer references.
    fn look_behind(&mut self, facts: &Facts, thread: usize, states: &mut [Option<Behind>]) -> bool {
        let graph = std::mem::take(&mut self.graph);
        let owned = i16::from(facts.is_born_owned(graph.threads[thread].root));
        let sure = if is_merge(facts, graph.threads[thread].root) { i16::MIN } else { owned };
        let start = Behind { sure, likely: owned.max(self.roots[thread].brought as i16), pooled: false };
        let mut flow = Forward { facts, graph: &graph, counts: self, lowered: false };
        graph.solve(&graph.threads[thread], states, start, &mut flow);
        let lowered = flow.lowered;
        self.graph = graph;
        lowered
    }
}

struct Forward<'a> {
    facts: &'a Facts<'a>,
    graph: &'a Threads,
    counts: &'a mut Counts,
    lowered: bool,
}

impl Flow<Behind> for Forward<'_> {
    fn through(&mut self, index: usize, mut behind: Behind) -> Behind {
        let (facts, segment) = (self.facts, &self.graph.segments[index]);
        let mut from = segment.span.start;
        for at in segment.events.clone() {
            let event = &facts.events.all[at];
            behind.pooled = behind.pooled && !facts.marks.pops.any(from..event.pos + 1);
            let before = behind;
            let (possible, probable) = (event.has(Use::MAY_TAKE), probably_takes(facts, event));
            behind.change(event.delta - i16::from(possible), event.delta - i16::from(probable));
            behind.pooled |= event.has(Use::COUNTED)
                && matches!(facts.inst(event.pos).rc(), Some(RcOp::Autorelease | RcOp::RetainAutorelease));
            let counts = &mut self.counts.events[at];
            (counts.taken_before, counts.taken_after) = (before.taken(), behind.taken());
            counts.held_before = before.held(counts.ahead_before);
            counts.held_after = behind.held(counts.ahead_after);
            from = event.pos + 1;
        }
        behind.pooled = behind.pooled && !facts.marks.pops.any(from..segment.span.end);
        let AtSegment { ahead_end, taken_end, held_end, .. } = &mut self.counts.segments[index];
        (*taken_end, *held_end) = (behind.taken(), behind.held(*ahead_end));
        behind
    }

    fn across(&mut self, link: usize, mut behind: Behind) -> Behind {
        let events = &self.facts.events.all[self.graph.links[link].events.clone()];
        for event in events.iter().filter(|event| event.feeds_phi()) {
            if let Some(phi) = self.counts.thread_of(event.value).map(|phi| &mut self.counts.roots[phi]) {
                self.lowered |= behind.taken() < phi.brought;
                phi.brought = phi.brought.min(behind.taken());
                behind.change(0, -(phi.carries as i16));
            }
            behind.change(-1, 0);
        }
        behind
    }
}

/// Whether an event is a store outside the stack, or a select whose result is given up without a retain.
fn probably_takes(facts: &Facts, event: &Event) -> bool {
    let inst = facts.inst(event.pos);
    let is_select = |event: &Event| matches!(facts.inst(event.pos).op, Op::Select);
    let counts =
        |event: &&Event| event.delta != 0 || event.has(Use::STORED | Use::PASSED) || is_select(event);
    event.has(Use::MAY_TAKE)
        && match (inst.op, inst.result) {
            (Op::Store, _) => facts.stored_slot(event).is_none(),
            (Op::Select, Some(result)) => {
                facts.events.of(result).iter().find(counts).is_some_and(|it| it.delta <= 0)
            }
            _ => false,
        }
}

/// Whether an event is an argument that comes back as an unused result. No compiler knows that of a send.
fn probably_gives(facts: &Facts, event: &Event) -> bool {
    facts.events.may_come_back(facts.function, &facts.layout, event)
        && facts.inst(event.pos).call().is_some_and(|call| {
            let callee = facts.context.callee(call);
            callee.seen || !callee.contract.method
        })
}

/// Whether a root is a phi or a select. Where a compiler knows which input that is, it uses the input's
/// name, so a reference may be taken under one name and given up under the other.
fn is_merge(facts: &Facts, root: Value) -> bool {
    facts.function.is_phi(root)
        || facts.function.producer(root).is_some_and(|inst| matches!(inst.op, Op::Select))
}

/// Whether the event makes its root an input of a phi or a select.
fn is_merged(facts: &Facts, event: &Event) -> bool {
    event.has(Use::PASSED) || matches!(facts.inst(event.pos).op, Op::Select)
}

/// Whether the event stores its root where other code can replace it.
fn is_shared_store(facts: &Facts, event: &Event) -> bool {
    event.has(Use::STORED) && !facts.stored_slot(event).is_some_and(|slot| slot.closure)
}

/// By rank, whether a block can leave the function; empty if all can. Nothing lies ahead of an endless loop.
fn reaches_exit(facts: &Facts) -> Vec<bool> {
    let layout = &facts.layout;
    if layout.cycles.is_empty() {
        return Vec::new();
    }
    let mut reaches = vec![false; layout.order.len()];
    let mut work = layout.order.clone();
    work.retain(|&block| facts.function.blocks[block].edges.is_empty());
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut reaches[layout.rank(block)], true) {
            work.extend(layout.cfg.preds(block).iter().map(|edge| edge.from));
        }
    }
    reaches
}

impl Facts<'_> {
    /// Whether a root's definition gives the function a reference.
    pub fn is_born_owned(&self, root: Value) -> bool {
        match self.function.producer(root).map(|inst| &inst.op) {
            Some(Op::Call(call)) => self.context.callee(call).contract.result == Ownership::Owned,
            Some(Op::Rc(op)) => matches!(op, RcOp::RetainBlock | RcOp::LoadWeakRetained),
            Some(_) => false,
            None => self.convention(root) == Some(Ownership::Owned),
        }
    }

    /// Whether a root is owned from its definition on, counting the handshake.
    pub fn is_owned_at_once(&self, root: Value) -> bool {
        let accepts = |event: &Event| {
            matches!(self.inst(event.pos).op, Op::Rc(RcOp::RetainRv)) && self.follows_call(event)
        };
        self.is_born_owned(root) || self.events.of(root).first().is_some_and(accepts)
    }

    /// Whether the store at `pos` replaces a value that the function loaded from there and releases. Such a
    /// slot has a reference of its own.
    pub fn is_assignment(&self, pos: Pos) -> bool {
        let address = self.inst(pos).args[0];
        let reads_old = |event: &Event| {
            let inst = self.inst(event.pos);
            let given_up =
                |old| self.events.of(self.root(old)).iter().any(|it| it.is_release() || it.feeds_phi());
            matches!(inst.op, Op::Load { .. })
                && self.roots.same_address(self.function, inst.args[0], address)
                && self.layout.dominates(event.pos, pos)
                && inst.result.is_some_and(given_up)
        };
        let base = self.roots.address(self.function, address).base;
        self.events.within(base, 0..pos).iter().rev().take(MAX_LOOK_BACK).any(reads_old)
    }

    /// Whether a root may have been read from a slot, which then owns a reference to it.
    pub fn may_be_loaded(&self, root: Value) -> bool {
        let named = |value| {
            self.function.producer(value).is_none_or(|inst| matches!(inst.op, Op::Call(_) | Op::Rc(_)))
        };
        !self.roots.all_sources(self.function, &self.layout, root, named)
    }
}
