//! Liveness: whatever an instruction depends on must be alive.

use cranelift_entity::EntityRef;
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::Prover;
use crate::check::anchors::Anchor;
use crate::check::depend::Lead;
use crate::check::fault::{FaultKind, Proof};
use crate::check::state::{Flags, State, mark};
use crate::check::trace::{Access, Role};
use crate::ir::Value;
use crate::runtime::Passing;

/// How many roots are followed by a search that may give up. For the summary's sake, every parameter that may
/// be dead is then taken to be needed.
const REACH: usize = 256;

impl Prover<'_, '_> {
    /// Whether the result holds a root, by itself or through an owner, just before an event.
    pub(super) fn is_held(&self, cell: usize, state: &State, event: usize) -> bool {
        self.holds(cell, state, event)
            || self.is_owned(cell, state, event, false) && !self.is_short(cell, state, event)
    }

    /// Whether a release would leave a root alive.
    pub(super) fn is_alive(&self, cell: usize, state: &State, event: usize) -> bool {
        self.holds(cell, state, event)
            || self.is_owned(cell, state, event, true) && !self.is_short(cell, state, event)
    }

    /// Whether a root has come through every barrier so far.
    pub(super) fn has_survived(&self, cell: usize, state: &State) -> bool {
        self.holds(cell, state, self.event) || self.is_owned(cell, state, self.event, true)
    }

    fn is_short(&self, cell: usize, state: &State, event: usize) -> bool {
        state.is_short(self.outlook.get(event, cell), self.can_leave)
    }

    fn holds(&self, cell: usize, state: &State, event: usize) -> bool {
        let anchor = if state.has(Flags::SHORT) { Anchor::None } else { self.anchor(cell) };
        state.is_held(self.outlook.get(event, cell), anchor, self.can_leave)
    }

    /// Whether an owner is held, or if `or_unshaken`, has met no barrier without being held.
    pub(super) fn is_owned(&self, cell: usize, state: &State, event: usize, or_unshaken: bool) -> bool {
        let owners = self.facts.anchors.owners(self.facts.trace.tracked[cell]);
        let mut owners =
            owners.filter_map(|owner| self.facts.trace.cell(owner)).map(|cell| (cell, self.get(cell)));
        !state.has(Flags::SHORT)
            && owners.any(|(cell, owner)| {
                or_unshaken && !owner.has(Flags::SHAKY) || self.holds(cell, &owner, event)
            })
    }

    /// How many stack slots a root is stored in.
    fn slots_of(&self, cell: usize) -> i32 {
        let before = self.facts.aligned.pair.before;
        let homes = self.facts.trace.homes_of(self.facts.trace.tracked[cell]);
        homes.iter().filter(|&&(_, slot, is_loaded)| !is_loaded && slot.is_stack(before)).count() as i32
    }

    /// Proves that a root is alive, leaving its parents aside. Tells whether it needs them.
    /// `in_slot`: it is needed only as the contents of a slot.
    pub(super) fn require(&mut self, cell: usize, in_slot: bool) -> Proof<bool> {
        let mut state = self.get(cell);
        let fills_its_slots = || state.plain + state.owned.least >= self.slots_of(cell).max(1);
        if self.is_held(cell, &state, self.event) || in_slot && fills_its_slots() {
            return Ok(false);
        }
        // A parameter that was retained for a variable on the stack asks nothing more of the caller.
        if state.has(Flags::PARAM | Flags::SHAKY)
            && !(state.plain + state.owned.least > 0 && self.slots_of(cell) > 0)
        {
            self.note(self.facts.trace.tracked[cell], |handling| handling.passing |= Passing::LENT);
            state.flags -= Flags::PARAM;
            self.tables.set(&mut self.now.table, cell, state);
        }
        if self.may_be_dead(cell, &state) {
            return Err(self.flaw(FaultKind::Liveness, cell));
        }
        Ok(self.leans(cell, &state))
    }

    fn may_be_dead(&self, cell: usize, state: &State) -> bool {
        state.flags.intersects(Flags::DOOMED | Flags::ENDANGERED) && !self.has_survived(cell, state)
    }

    /// Whether a root is alive only if its parents are.
    fn leans(&self, cell: usize, state: &State) -> bool {
        !state.has_own()
            && !state.has(Flags::SELF_RELIANT)
            && self.outlook.get(self.event, cell).plain + state.owned.least <= 0
    }

    /// Which of [`Flags::VOUCHES`] a phi of this root has, as far as a short search shows.
    pub(super) fn vouch_for(&mut self, root: Value) -> Flags {
        self.vouch(root, true)
    }

    /// Whether all that a root would depend on, had it no reference of its own, is alive.
    pub(super) fn parents_live(&mut self, root: Value) -> bool {
        self.vouch(root, false).contains(Flags::VOUCHED)
    }

    fn vouch(&mut self, root: Value, itself: bool) -> Flags {
        let mut vouches = Flags::VOUCHES;
        if !self.has_any(mark::AT_RISK) {
            return vouches;
        }
        let facts = self.facts;
        self.walk.start(facts, Lead::new(root, Access::Object));
        for _ in 0..REACH {
            let Some(lead) = self.walk.next(facts, |_| true) else { return vouches };
            let cell = facts.trace.cell(lead.root).filter(|_| itself || lead.root != root);
            let Some((cell, state)) = cell.map(|cell| (cell, self.get(cell))) else {
                self.walk.climb(facts, lead);
                continue;
            };
            if self.is_held(cell, &state, self.event) {
                continue;
            }
            if self.may_be_dead(cell, &state) {
                break;
            }
            let leans = self.leans(cell, &state);
            if state.has(Flags::PARAM | Flags::SHAKY) || leans && state.has(Flags::VOUCHED) {
                vouches -= Flags::SELF_RELIANT;
            }
            if leans && !state.has(Flags::VOUCHED) {
                self.walk.climb(facts, lead);
            }
        }
        Flags::empty()
    }

    /// Proves that a root is alive, and all that it depends on.
    pub(super) fn require_all(&mut self, root: Value, access: Access) -> Proof {
        let mut vouched = SmallVec::<[Lead; 2]>::new();
        self.follow(Lead::new(root, access), |this, cell, lead| {
            let leans = this.require(cell, lead.if_parked)?;
            let is_vouched = leans && this.get(cell).has(Flags::VOUCHED);
            vouched.extend(is_vouched.then_some(lead));
            Ok(leans && !is_vouched)
        })?;
        // What is behind these was alive, but the callers must learn which parameters that rests on.
        vouched.into_iter().try_for_each(|lead| {
            self.follow(lead, |this, cell, lead| Ok(this.require(cell, lead.if_parked).unwrap_or(true)))
        })
    }

    /// Visits a root, and the parents of each root for which `visit` asks, while any is at risk.
    fn follow(&mut self, first: Lead, mut visit: impl FnMut(&mut Self, usize, Lead) -> Proof<bool>) -> Proof {
        if !self.has_any(mark::AT_RISK) {
            return Ok(());
        }
        let facts = self.facts;
        self.walk.start(facts, first);
        for steps in 0.. {
            let (tables, table) = (&self.tables, self.now.table);
            let is_parked =
                |root| facts.trace.cell(root).is_none_or(|cell| tables.get(table, cell).has(Flags::PARKED));
            let Some(lead) = self.walk.next(facts, is_parked) else { break };
            if facts.trace.cell(lead.root).map_or(Ok(true), |cell| visit(self, cell, lead))? {
                self.walk.climb(facts, lead);
            }
            if steps == REACH {
                let params = facts.aligned.params(facts.aligned.pair.after.entry());
                for cell in params.iter().filter_map(|&param| facts.trace.cell(param)) {
                    if !self.get(cell).flags.intersects(Flags::DOOMED | Flags::ENDANGERED) {
                        self.require(cell, false)?;
                    }
                }
            }
            if !self.has_any(mark::AT_RISK) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn used(&mut self, root: Value, access: Access) -> Proof {
        self.require_all(root, access)?;
        // The input is valid, so what it uses was alive in it too.
        for root in [root, self.facts.roots.address(root).base] {
            let Some(cell) = self.facts.trace.cell(root) else { continue };
            let mut state = self.get(cell);
            if state.flags.intersects(Flags::EXCESS) {
                state.flags -= Flags::EXCESS;
                self.put(cell, state);
            }
        }
        Ok(())
    }

    pub(super) fn lent(&mut self, root: Value, always: bool, taken: bool) -> Proof {
        if !self.has_any(mark::AT_RISK)
            || !always && self.facts.trace.roles[root.index()].contains(Role::COUNTED)
        {
            return Ok(());
        }
        // If the callee consumed the last reference, the object's life was the callee's to end.
        let had_one = |cell: usize| {
            let state = self.get(cell);
            state.owned.least < 0 && state.strict + state.owned.least >= 0
        };
        if taken && self.facts.trace.cell(root).is_some_and(had_one) {
            return Ok(());
        }
        self.require_all(root, Access::Pass)
    }

    pub(super) fn pinned(&mut self, cell: usize, outlived: bool) -> Proof {
        let mut state = self.get(cell);
        // The event before, or the one before other operands, is the call. Without a barrier nothing died.
        if !state.has(Flags::STIRRED) && !self.is_held(cell, &state, self.event) {
            return Err(self.flaw(FaultKind::Convention, cell));
        }
        if outlived {
            state.flags -= Flags::LATE;
            self.tables.set(&mut self.now.table, cell, state);
        }
        Ok(())
    }

    /// A root was stored where any call may find it.
    pub(super) fn expose(&mut self, root: Value) {
        let facts = self.facts;
        self.walk.start(facts, Lead::new(root, Access::Object));
        while let Some(lead) = self.walk.next(facts, |_| false) {
            let state = facts.trace.cell(lead.root).map(|cell| (cell, self.get(cell)));
            if let Some((cell, state)) = state.filter(|(_, state)| !state.has(Flags::NULL)) {
                self.tables.set(
                    &mut self.now.table,
                    cell,
                    State { flags: state.flags | Flags::EXPOSED, ..state },
                );
            }
            if state.is_none_or(|(cell, state)| !state.has_own() && !self.is_held(cell, &state, self.event)) {
                self.walk.climb(facts, lead);
            }
        }
    }

    /// A call depends on every exposed root.
    pub(super) fn require_exposed(&mut self) -> Proof {
        let mut next = 0;
        while let Some(cell) = self.find(mark::EXPOSED, next) {
            self.require(cell, true)?;
            next = cell + 1;
        }
        Ok(())
    }

    /// Where the result has fewer references to a tested object, it must still have two.
    pub(super) fn tested(&mut self, root: Value) -> Proof {
        let (mut work, mut seen) = (vec![root], HashSet::new());
        while let Some(root) = work.pop() {
            let mut held = 0;
            if let Some(cell) = self.facts.trace.cell(root) {
                let state = self.get(cell);
                held = state.held(self.outlook.get(self.event, cell)) + state.owned.least;
                let one_less = State { owned: state.owned.less_one(), ..state };
                let is_shared =
                    self.anchor(cell) != Anchor::Static && self.is_held(cell, &one_less, self.event);
                if state.has_lack() && !is_shared {
                    return Err(self.flaw(FaultKind::Uniqueness, cell));
                }
            }
            if held < 1 {
                work.extend(
                    self.facts.roots.choices(self.facts.aligned, root).filter(|&choice| seen.insert(choice)),
                );
            }
        }
        Ok(())
    }
}
