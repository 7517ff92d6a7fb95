//! Events that change the references to one root.

use super::Prover;
use crate::check::anchors::{Anchor, Anchors};
use crate::check::fault::{FaultKind, Proof};
use crate::check::state::{Flags, State, mark};
use crate::check::summary::Habits;
use crate::check::trace::{Access, Act, Count, Facts, Manner, Side};
use crate::ir::Value;
use crate::runtime::Passing;

impl Prover<'_, '_> {
    pub(super) fn count(&mut self, cell: usize, count: Count, side: Side, manner: Manner) -> Proof {
        let root = self.facts.trace.tracked[cell];
        let is_object = self.get(cell).has(Flags::NOT_NULL) || self.outlook.get(self.event, cell).is_object;
        if manner.contains(Manner::NEW_STRICT) && !is_object {
            return Err(self.flaw(FaultKind::Null, cell));
        }
        if self.get(cell).has(Flags::NULL) {
            return Ok(());
        }
        match (count, side) {
            // The callee has kept its result alive for the handshake, whatever became of its arguments.
            (Count::Retain, _) if manner.contains(Manner::NEW_HANDSHAKE) => {
                self.require(cell, false)?;
            }
            (_, Side::After | Side::Both) => self.require_all(root, Access::Object)?,
            (Count::Release, _) if manner.contains(Manner::PRECISE) => self.require_precisely(cell)?,
            _ => {}
        }

        // An object that is not held may lean on a precise one, whose early death this retain would then tell.
        if count == Count::Retain
            && self.has_any(mark::UNNOTICED)
            && !self.is_held(cell, &self.get(cell), self.event)
        {
            self.tell(false);
        }
        let mut state = self.get(cell);
        let was_overdue = state.has(Flags::OVERDUE);
        // The input shows that the object lives without the result's further references.
        let further = state.owned.least + state.pooled.least.min(0);
        if (count, side) == (Count::Retain, Side::Before) && further > state.spare && self.parents_live(root)
        {
            state.spare = further;
        }
        if side.in_input() {
            state.flags -= Flags::EXCESS;
            state.flags |= if manner.contains(Manner::OLD_STRICT) { Flags::NOT_NULL } else { Flags::empty() };
            if count != Count::Retain {
                self.note_taken(root, &state, 1);
            }
            state.gain(if count == Count::Retain { 1 } else { -1 });
            if count == Count::Release && state.loose == 0 && !state.has_lack() {
                // The variable that the slot stood for has ended.
                state.flags -= Flags::EXPOSED;
            }
        }
        if side.in_result() {
            state.flags -= Flags::LACK | Flags::ENDANGERED;
        }
        match count {
            Count::Retain => self.retain(&mut state, side, manner),
            Count::Release => self.shift(cell, &mut state, -side.excess())?,
            Count::Autorelease => self.autorelease(cell, &mut state, side, manner)?,
        }
        if count != Count::Release {
            self.put(cell, state);
            return Ok(());
        }
        if side == Side::Before {
            let old = self.get(cell);
            let had_come_early = old.has_lack();
            // A destructor that may run here in the input must not run outside this pool in the result.
            if self.now.pool.contains(Flags::DROPPED_POOL) {
                if old.has(Flags::DOOMED) && !self.has_survived(cell, &old) {
                    return Err(self.flaw(FaultKind::Pool, cell));
                }
                state.flags |= Flags::LEFT_POOL;
            }
            self.put(cell, state);
            if old.has(Flags::DOOMED) && !old.has(Flags::MISSED) && manner.contains(Manner::PRECISE) {
                // It was precise, so any object may have leant on it up to here.
                self.barrier(false, true);
            }
            self.input_barrier(had_come_early);
            return Ok(());
        }
        self.release(cell, state, side == Side::Both, was_overdue)
    }

    /// A precise lifetime ends. Dying sooner is no fault if nothing can tell.
    pub(super) fn require_precisely(&mut self, cell: usize) -> Proof {
        let state = self.get(cell);
        if state.has(Flags::DOOMED | Flags::MISSED) && !self.has_survived(cell, &state) {
            return Err(self.flaw(FaultKind::Precision, cell));
        }
        Ok(())
    }

    fn retain(&mut self, state: &mut State, side: Side, manner: Manner) {
        if side.in_input() && state.has(Flags::OFFERED) {
            take_offer(state);
        }
        self.differ(state, side.excess());
        if side == Side::Before && state.has(Flags::ENDANGERED) {
            state.flags |= Flags::DOOMED | Flags::MISSED;
        } else if manner.contains(Manner::NEW_HANDSHAKE) {
            // This may be the only reference, so its release may free.
            state.flags -= Flags::SHAKY;
            state.flags -= if state.has(Flags::STAYS_POOLED) { Flags::empty() } else { Flags::POOLED };
        } else if side.in_result() {
            state.flags -= Flags::SHAKY;
            state.spare += 1;
        }
    }

    /// The result releases a reference. `state` has the new counts.
    fn release(&mut self, cell: usize, mut state: State, in_input: bool, was_overdue: bool) -> Proof {
        if state.plain + state.owned.least < 0 {
            state.flags |= Flags::OVERDRAWN;
        }
        let frees = state.spare == 0 && !self.is_alive(cell, &state, self.event + 1);
        if frees && state.has(Flags::LEFT_POOL) {
            return Err(self.flaw(FaultKind::Pool, cell));
        }
        let is_early = state.has_lack() || !in_input && !was_overdue;
        state.spare = (state.spare - 1).max(0);
        self.put(cell, state);
        if frees {
            self.freed(cell, is_early, in_input)?;
        }
        if in_input {
            self.input_barrier(false);
        }
        Ok(())
    }

    fn autorelease(&mut self, cell: usize, state: &mut State, side: Side, manner: Manner) -> Proof {
        let stays = !manner.contains(Manner::NEW_HANDSHAKE);
        if side == Side::Before {
            self.differ(state, 1);
            if state.pooled.most > 0 || !state.has(Flags::STAYS_POOLED) {
                state.pooled.add(-1);
                state.flags.set(Flags::OFFERED, manner.contains(Manner::OLD_HANDSHAKE));
            }
        } else {
            self.autoreleases()?;
            self.shift(cell, state, -side.excess())?;
            if side == Side::After && state.depth > 0 {
                return Err(self.flaw(FaultKind::Pool, cell));
            }
            state.pooled.add(side.excess());
            state.flags |= if stays { Flags::POOLED | Flags::STAYS_POOLED } else { Flags::POOLED };
        }
        // One reference in a pool keeps an object alive for as long as several do.
        if state.has(Flags::STAYS_POOLED) && state.depth == 0 {
            state.pooled.forgive();
        }
        Ok(())
    }

    fn differ(&self, state: &mut State, amount: i32) {
        state.owned.add(amount);
        if amount != 0 && !state.has(Flags::DOOMED) {
            state.cause = self.event as u32 + 1;
        }
    }

    /// Changes the difference. The result must not give up a reference that it has kept too long.
    pub(super) fn shift(&self, cell: usize, state: &mut State, amount: i32) -> Proof {
        if amount < 0
            && state.has(Flags::LATE)
            && state.has_excess()
            && !self.outlook.get(self.event, cell).is_used
            && !self.is_anchored_in_input(cell)
        {
            return Err(self.flaw(FaultKind::Extension, cell));
        }
        self.differ(state, amount);
        Ok(())
    }

    /// Whether something else has kept a root alive in the input up to here.
    fn is_anchored_in_input(&self, cell: usize) -> bool {
        let Facts { aligned, roots, trace, .. } = self.facts;
        let anchors =
            self.input_anchors.get_or_init(|| Anchors::new(aligned, roots, &aligned.pair.before.params));
        let is_held = |owner: usize| {
            let ahead = self.outlook.get(self.event, owner);
            self.get(owner).held(ahead) > 0
        };
        let root = trace.tracked[cell];
        anchors.of(root) == Anchor::Lasting
            || anchors.owners(root).filter_map(|it| trace.cell(it)).any(is_held)
    }

    /// The input may consume some references. Those that it has not taken itself are the caller's.
    pub(super) fn note_taken(&mut self, root: Value, state: &State, amount: i32) {
        if state.strict < amount {
            self.note(root, |handling| handling.passing |= Passing::MAY_TAKE);
        }
    }

    /// Both sides give a reference away, or may.
    pub(super) fn part_with(&mut self, root: Value, state: &mut State, act: Act) {
        self.note_taken(root, state, 1);
        state.flags -= Flags::OFFERED & if act == Act::Escape { Flags::empty() } else { Flags::all() };
        if act == Act::Take {
            state.gain(-1);
            // Where the callee now borrows, the next event undoes this for the result, which gave nothing away.
            let kept = match self.facts.trace.events.get(self.event + 1).map(|next| (next.act, next.root)) {
                Some((Act::Shift(shift), Some(other))) if other == root => -i32::from(shift.min(0)),
                _ => 0,
            };
            if state.plain + state.owned.least + kept < 0 {
                state.flags |= Flags::OVERDRAWN;
            }
        } else {
            state.escape();
        }
        if let Act::Store { stack, parked, .. } = act {
            state.plain = (state.plain - i32::from(!stack)).max(0);
            state.flags |= Flags::IN_SLOT;
            state.flags |= if parked { Flags::PARKED } else { Flags::empty() };
        }
    }

    pub(super) fn returned(&mut self, cell: usize, state: &mut State, shift: i32, converted: bool) -> Proof {
        if converted && state.has(Flags::OFFERED) {
            take_offer(state);
            self.summary.habits |= Habits::OFFERED;
        } else if state.has(Flags::CALLED) && shift == 0 {
            state.pooled.forgive();
        }
        self.shift(cell, state, -shift)
    }
}

/// The input's handshake succeeds, so the reference that it offered never reaches the pool.
fn take_offer(state: &mut State) {
    state.pooled.least += i32::from(state.pooled.least < 0);
    state.pooled.most += i32::from(state.pooled.most < 0);
    state.flags -= Flags::OFFERED;
}
