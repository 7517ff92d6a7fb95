//! Windows over an assignment: a store, the retain of its new value and the release of its old one.

use smallvec::SmallVec;

use super::Windows;
use crate::analysis::{Event, Pos, Use, weak::are_apart};
use crate::egraph::shape::{SiteFacts, ValueFacts};
use crate::ir::{Effects, InstData, Op, Type, Value};

/// How far the store may be from the load of the old value, in uses of its object and in instructions.
const MAX_USES: usize = 8;
const MAX_DISTANCE: Pos = 64;

impl Windows<'_, '_> {
    pub(super) fn assignment(&mut self, old: Value) {
        let facts = self.facts;
        let Some(load @ InstData { op: Op::Load { .. }, .. }) = facts.function.producer(old) else { return };
        let (loaded, address) = (facts.origin(old), load.args[0]);
        if load.effects.contains(Effects::SYNCS)
            || !self.may_improve(u64::MAX, ValueFacts::REPLACED, SiteFacts::all())
        {
            return;
        }
        let overwrites = |event: &&Event| {
            let inst = facts.inst(event.pos);
            matches!(inst.op, Op::Store)
                && !event.has(Use::STORED)
                && facts.roots.same_address(facts.function, inst.args[0], address)
        };
        let base = facts.roots.address(facts.function, address).base;
        let uses = facts.events.within(base, loaded + 1..loaded.saturating_add(MAX_DISTANCE));
        let Some(stored) = uses.iter().take(MAX_USES).find(overwrites).map(|event| event.pos) else { return };
        // With several releases of the old value, the one nearest after the store is the slot's.
        let mut releases =
            facts.events.of(old).iter().filter(|event| event.is_release()).map(|event| event.pos);
        let Some(released) = releases.clone().find(|&pos| pos > stored).or(releases.next_back()) else {
            return;
        };
        let new = facts.root(facts.inst(stored).args[1]);
        let keeps_slot = |pos: Pos| {
            let inst = facts.inst(pos);
            pos == released
                || !facts.marks.barriers.has(pos)
                    && (!facts.marks.writes.has(pos)
                        || matches!(inst.op, Op::Store) && are_apart(facts, inst.args[0], address))
        };
        if facts.marks.barriers.has(stored)
            || facts.function.values[new].ty != Type::Ptr
            || !facts.layout.same_spine(stored, released)
            || !facts.layout.same_spine(loaded, stored)
            || !(loaded + 1..stored).all(keeps_slot)
        {
            return;
        }

        let mut members: SmallVec<[Pos; 3]> = smallvec::smallvec![stored, released];
        let retains = facts.events.within(new, 0..stored.max(released)).iter().rev().take(MAX_USES);
        let mut retains = retains.filter(|it| it.is_retain() && facts.layout.same_spine(it.pos, stored));
        members.extend(retains.next().map(|event| event.pos).filter(|_| !facts.is_inert(new)));
        members.sort_unstable();
        self.start();
        self.value(old, ValueFacts::REPLACED);
        let mut at = members[0];
        for &pos in &members {
            self.gap(at..pos, SiteFacts::empty());
            self.member(pos);
            at = pos + 1;
        }
        if facts.function.resolve(facts.inst(released).args[0]) == old && facts.readers(old) == 1 {
            self.problem.followers.push((released, loaded));
        }
        self.finish(members[0].min(loaded)..at);
    }
}
