//! Events that concern every root: barriers, visible effects and pools.

use super::Prover;
use crate::check::ahead::Ahead;
use crate::check::anchors::Anchor;
use crate::check::fault::{FaultKind, Flaw, Proof};
use crate::check::state::{Difference, Flags, State, mark};
use crate::check::summary::{BARRIER, Habits};
use crate::check::trace::{Happening, Side};
use crate::ir::{Effects, Op, Ownership, RcOp, Type, Value, ValueDef};

/// The changes that are made to many roots at once. The first two are taken by joins.
#[derive(Clone, Copy)]
enum Change {
    Effect = 2,
    Retain,
    InputBarrier,
    CaughtUp,
    Push,
    /// Eight, by whether it reorders, is early, and can reach an exit.
    Barrier,
}

impl Prover<'_, '_> {
    /// Changes the roots with one of the marks, given what is ahead of them after this event.
    fn update(&mut self, name: u8, marks: u16, change: impl FnMut(usize, &mut State, &Ahead)) {
        let ahead = (&self.outlook.tables, self.outlook.at[self.event + 1]);
        self.tables.update(&mut self.now.table, (name, marks), ahead, change);
    }

    pub(super) fn effect(&mut self, effects: Effects, happening: Happening) -> Proof {
        if happening.contains(Happening::CALL) && self.facts.trace.returns_twice {
            // The graph lacks the edge from here back to the call that returns again.
            self.forbid(mark::UNSETTLED, FaultKind::Liveness)?;
        }
        if effects.contains(Effects::UNWINDS) && happening.contains(Happening::UNGUARDED) {
            self.forbid(mark::HELD_BACK, FaultKind::Leak)?;
        }
        if effects.contains(Effects::AUTORELEASES) {
            self.autoreleases()?;
        }
        let is_early = std::mem::take(&mut self.gave_last) && happening.contains(Happening::NEW);
        if effects.intersects(BARRIER) {
            self.barrier(is_early, false);
            self.input_barrier(false);
        }
        if effects.intersects(BARRIER | Effects::READS | Effects::WRITES) {
            self.tell(true);
            if happening.contains(Happening::CALL) {
                self.require_exposed()?;
            }
        }
        Ok(())
    }

    /// Something happens that may tell an early death, and also a late one if it `is_visible`.
    pub(super) fn tell(&mut self, is_visible: bool) {
        let (name, marks) =
            if is_visible { (Change::Effect, mark::PENDING) } else { (Change::Retain, mark::UNNOTICED) };
        self.update(name as u8, marks, |_, state, _| {
            state.flags |= if state.has(Flags::DOOMED) { Flags::MISSED } else { Flags::empty() };
            state.flags |= if is_visible && state.has(Flags::OVERDUE) { Flags::LATE } else { Flags::empty() };
        });
    }

    /// A release of the result may run a destructor.
    pub(super) fn freed(&mut self, cell: usize, is_early: bool, in_input: bool) -> Proof {
        self.summary.effects |= Effects::READS | Effects::WRITES | Effects::RELEASES;
        if in_input || !self.now.pool.contains(Flags::DROPPED_POOL) {
            self.autoreleases()?;
        } else {
            // Whether the input has this release in the dropped pool too is asked when it comes.
            self.summary.effects |= Effects::AUTORELEASES;
        }
        self.barrier(is_early, self.get(cell).has_lack());
        // An object's own destructor does not tell that it came early.
        let mut state = self.get(cell);
        state.flags -= Flags::MISSED | Flags::ENDANGERED | Flags::OUTLIVED;
        self.tables.set(&mut self.now.table, cell, state);
        Ok(())
    }

    /// Any object that the result does not hold may die. `is_early`: it cannot die here in the input.
    /// `reorders`: this is a release that the input makes later, so what is dead is missed only if the input
    /// has it alive at that release.
    pub(super) fn barrier(&mut self, is_early: bool, reorders: bool) {
        if !is_early {
            self.summary.habits |= Habits::OLD_BARRIER;
        }
        let (facts, can_leave, cause) = (self.facts, self.can_leave, self.event as u32 + 1);
        let name =
            Change::Barrier as u8 + 4 * u8::from(reorders) + 2 * u8::from(is_early) + u8::from(can_leave);
        let marks = mark::STIRRED | mark::UNNOTICED | if is_early { 0 } else { mark::ENDANGERED };
        self.update(name, marks, |cell, state, ahead| {
            let anchor = facts.anchors.of(facts.trace.tracked[cell]);
            if !is_early {
                state.flags -= Flags::ENDANGERED;
            }
            if state.has(Flags::STIRRED) && !state.is_held(ahead, anchor, can_leave) {
                let mut danger = Flags::empty();
                danger.set(Flags::DOOMED, state.has_lack());
                danger.set(Flags::ENDANGERED, is_early && !state.has(Flags::SHAKY) && !state.has_lack());
                if !state.flags.contains(danger) {
                    state.cause = cause;
                }
                danger.set(Flags::SHORT, state.is_short(ahead, can_leave));
                state.flags |= danger | Flags::SHAKY;
            }
            if state.has(Flags::DOOMED) {
                state.flags |= if reorders { Flags::OUTLIVED } else { Flags::MISSED };
            }
            state.flags |= Flags::CROSSED;
            state.flags -= Flags::STIRRED | Flags::VOUCHES;
            state.spare = (state.held(ahead) + state.owned.least - 1).max(0);
        });
    }

    /// Any object that the input does not hold may die. `catches_up`: the result made this release sooner.
    pub(super) fn input_barrier(&mut self, catches_up: bool) {
        let facts = self.facts;
        let before = facts.aligned.pair.before;
        self.update(Change::InputBarrier as u8, mark::KEPT_LONGER, |cell, state, ahead| {
            let root = facts.trace.tracked[cell];
            let is_anchored = match before.values[root].def {
                ValueDef::Param(block) if block == before.entry() => {
                    before.params[facts.roots.position(root)].ownership == Ownership::Borrowed
                }
                _ => facts.anchors.of(root) == Anchor::Static,
            };
            let is_pooled = state.has(Flags::POOLED) && state.pooled.most <= 0 || state.pooled.most < 0;
            state.flags.set(Flags::OVERDUE, state.held(ahead) == 0 && !is_anchored && !is_pooled);
            state.flags -= Flags::STIRRED_BEFORE;
        });
        if catches_up {
            self.update(Change::CaughtUp as u8, mark::ENDANGERED, |_, state, _| {
                state.flags -= Flags::ENDANGERED;
                state.flags |= if state.has(Flags::OUTLIVED) { Flags::MISSED } else { Flags::empty() };
            });
        }
    }

    /// A write may hand over a slot's reference, which the result must not have released already.
    pub(super) fn overwrite(&self, ty: Type, pointer: Option<Value>) -> Proof {
        let facts = self.facts;
        let is_hit = |&cell: &usize| {
            let root = facts.trace.tracked[cell];
            let mut slots = facts.trace.homes_of(root).iter();
            let Some(written) = pointer.map(|pointer| facts.roots.address(pointer)) else { return true };
            // A phi is in the slots of its inputs.
            facts.roots.is_choice(facts.aligned, root) && !written.is_stack(facts.aligned.pair.before)
                || slots.any(|&(_, slot, is_loaded)| {
                    // A stored value is released as the slot's only where a load was seen to yield it.
                    (is_loaded || slot.base == written.base)
                        && written.may_hit(ty, slot, facts.aligned.pair.before)
                })
        };
        let mut overdrawn =
            std::iter::successors(self.find(mark::OVERDRAWN, 0), |cell| self.find(mark::OVERDRAWN, cell + 1));
        overdrawn.find(is_hit).map_or(Ok(()), |cell| Err(self.flaw(FaultKind::Ownership, cell)))
    }

    pub(super) fn pool_flaw(&self) -> Flaw {
        let (block, site) = self.facts.locate(self.event);
        Flaw::new(FaultKind::Pool, block, site)
    }

    /// The result may put something in the current pool.
    pub(super) fn autoreleases(&mut self) -> Proof {
        if self.now.pool.contains(Flags::OUTER_POOL) {
            self.summary.effects |= Effects::AUTORELEASES;
        }
        if self.now.pool.contains(Flags::DROPPED_POOL) { Err(self.pool_flaw()) } else { Ok(()) }
    }

    pub(super) fn push(&mut self, side: Side, token: Option<Value>) -> Proof {
        self.forbid(mark::POOL_EXCESS, FaultKind::Pool)?;
        self.update(Change::Push as u8, mark::POOL, |_, state, _| {
            state.depth = state.depth.saturating_add(u8::from(state.pooled != Difference::NONE));
        });
        if let Some(cell) = token.and_then(|token| self.facts.trace.cell(token)) {
            self.tables.set(&mut self.now.table, cell, State { flags: self.now.pool, ..State::default() });
        }
        self.now.pool = if side == Side::Both { Flags::KEPT_POOL } else { Flags::DROPPED_POOL };
        Ok(())
    }

    pub(super) fn pop(&mut self, side: Side, token: Option<Value>) -> Proof {
        self.forbid(mark::POOL_EXCESS, FaultKind::Pool)?;
        let before = self.facts.aligned.pair.before;
        let pushed = token
            .filter(|&token| before.producer(token).is_some_and(|data| data.op == Op::Rc(RcOp::PoolPush)));
        let around = pushed
            .and_then(|token| self.facts.trace.cell(token))
            .map(|cell| self.get(cell).flags & Flags::POOLS);
        if side == Side::Before && (self.now.pool != Flags::DROPPED_POOL || around.is_none()) {
            return Err(self.pool_flaw());
        }

        // A reference in the pool keeps its object alive up to here, as a precise release does.
        let mut next = 0;
        while let Some(cell) = self.find(mark::POOL, next) {
            next = cell + 1;
            let mut state = self.get(cell);
            if state.depth == 0 && state.pooled.least < 0 && !state.has(Flags::UNUSED) {
                self.require_precisely(cell)?;
            }
            match state.depth {
                0 => state.pooled = Difference::NONE,
                u8::MAX => {}
                _ => state.depth -= 1,
            }
            if side == Side::Both {
                state.flags -= Flags::POOLED | Flags::STAYS_POOLED;
            }
            self.put(cell, state);
        }

        let unknown = if self.facts.trace.drops_pool { Flags::POOLS } else { Flags::OUTER_POOL };
        self.now.pool = around.filter(|around| !around.is_empty()).unwrap_or(unknown);
        if side == Side::Both {
            self.summary.effects |= Effects::READS | Effects::WRITES | Effects::RELEASES;
            self.barrier(false, false);
        }
        self.input_barrier(true);
        Ok(())
    }
}
