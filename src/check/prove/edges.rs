//! Edges, where references change their names and tests tell that a root is null.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::Prover;
use crate::check::ahead::Ahead;
use crate::check::anchors::Anchor;
use crate::check::fault::Proof;
use crate::check::state::{Difference, Flags, State};
use crate::check::trace::Role;
use crate::ir::{Block, EdgeId, Value, ValueDef};

/// What a phi has in common with its input.
const SHARED: Flags = Flags::NOT_NULL
    .union(Flags::POOLED)
    .union(Flags::STAYS_POOLED)
    .union(Flags::CALLED)
    .union(Flags::CROSSED)
    .union(Flags::SHAKY)
    .union(Flags::ENDANGERED)
    .union(Flags::IN_SLOT);

/// What a barrier does to a root that is not held.
const DANGER: Flags = Flags::DOOMED.union(Flags::MISSED).union(Flags::ENDANGERED);

impl Prover<'_, '_> {
    /// `rank` is that of `to`.
    pub(super) fn cross(&mut self, edge: EdgeId, to: Block, rank: usize) -> Proof {
        let facts = self.facts;
        if let Some(absent) = facts.absent(edge) {
            // If it is known not to be null, this edge is never taken.
            let state = State::null(
                self.get(absent).has(Flags::NOT_NULL)
                    && facts.present(EdgeId { index: edge.index ^ 1, ..edge }).is_some(),
            );
            self.tables.set(&mut self.now.table, absent, state);
        }
        if let Some(present) = facts.present(edge) {
            let state = self.get(present);
            self.tables.set(
                &mut self.now.table,
                present,
                State { flags: state.flags | Flags::NOT_NULL, ..state },
            );
        }
        let mut passed: SmallVec<[(Value, usize); 8]> =
            facts.passed(edge, to).map(|(phi, arg)| (arg, phi)).collect();
        passed.sort_unstable();
        let mut phis: SmallVec<[(usize, State); 4]> = SmallVec::new();
        let vouched: SmallVec<[Flags; 8]> = passed.iter().map(|&(root, _)| self.vouch_for(root)).collect();
        // What an owner has kept alive is in no danger, though the phi may have no owner.
        for cell in passed.iter().filter_map(|&(root, _)| facts.trace.cell(root)) {
            let state = self.get(cell);
            if state.flags.intersects(DANGER) && self.is_owned(cell, &state, self.event, true) {
                self.tables.set(
                    &mut self.now.table,
                    cell,
                    State { flags: (state.flags - DANGER) | Flags::STIRRED, ..state },
                );
            }
        }
        for run in passed.chunk_by(|a, b| a.0 == b.0) {
            let root = run[0].0;
            match facts.trace.cell(root).filter(|&cell| !self.get(cell).has(Flags::NULL)) {
                Some(cell) => self.hand_over(cell, run, (to, facts.trace.starts[rank]), &mut phis),
                None => phis.extend(run.iter().map(|&(_, phi)| (phi, self.untracked(root, phi)))),
            }
        }
        for ((phi, mut state), vouched) in phis.into_iter().zip(vouched) {
            self.close(phi)?;
            state.flags -= Flags::VOUCHES;
            state.flags |= if state.has(Flags::NULL) { Flags::empty() } else { vouched };
            state.settle();
            self.tables.set(&mut self.now.table, phi, state);
        }
        Ok(())
    }

    /// The state of a phi that gets null, or a root of which nothing is known.
    fn untracked(&self, root: Value, phi: usize) -> State {
        match self.facts.trace.cell(root) {
            Some(cell) => self.get(cell),
            None if self.facts.anchors.of(root) == Anchor::Inert => State::null(matches!(
                self.facts.aligned.pair.before.values[root].def,
                ValueDef::Global(_) | ValueDef::Undef
            )),
            None => State { flags: self.fresh(phi).flags | Flags::SHAKY | Flags::MERGED, ..State::default() },
        }
    }

    /// Shares out the references under one name among the phis that get it. `start` is their block's first event.
    fn hand_over(
        &mut self,
        cell: usize,
        run: &[(Value, usize)],
        (to, start): (Block, usize),
        phis: &mut SmallVec<[(usize, State); 4]>,
    ) {
        let (root, mut source) = (run[0].0, self.get(cell));
        let lives_on = self.facts.roots.precedes(self.facts.aligned, root, to);
        let own = if lives_on { *self.outlook.get(start, cell) } else { Ahead::default() };
        let (first, whole) = (phis.len(), source);
        for &(_, phi) in run {
            let ahead = self.outlook.get(start, phi);
            let mut state = State { cause: whole.cause, depth: whole.depth, ..self.fresh(phi) };
            state.flags |= whole.flags & SHARED;
            state.flags |= if run.len() > 1 { Flags::MERGED } else { whole.merged(&own) };
            move_difference(&mut source.owned, &mut state.owned, ahead.debt);
            let pooled = ahead.pool_debt.clamp(source.pooled.most.min(0), source.pooled.least.max(0));
            move_difference(&mut source.pooled, &mut state.pooled, pooled);

            let wanted = ahead.plain.max(ahead.debt.saturating_neg());
            for (from, to) in [(&mut source.plain, &mut state.plain), (&mut source.loose, &mut state.loose)] {
                *to = wanted.min(*from);
                *from = (*from - *to).max(own.plain.min(*from));
            }
            state.spare = match self.facts.tactic.keeps_spare {
                true => (source.spare - i32::from(own.releases)).clamp(0, ahead.releases.into()),
                false => {
                    ahead.plain.saturating_add(ahead.debt).clamp(0, source.spare.min(ahead.releases.into()))
                }
            };
            source.spare -= state.spare;
            if self.may_inherit(self.facts.trace.tracked[phi], start) {
                self.note_taken(root, &source, wanted.max(1));
                source.strict = (source.strict - wanted.max(1)).max(0);
            }
            source.kept = (source.kept - wanted.max(1)).max(0);
            phis.push((phi, state));
        }

        // What is left under a name that ends here goes to the phi that is most like an owner.
        let heir = phis[first..].iter_mut().max_by_key(|(phi, state)| (state.loose, std::cmp::Reverse(*phi)));
        if let Some((_, heir)) = heir.filter(|_| !lives_on) {
            heir.strict = if run.len() == 1 { whole.strict } else { 0 };
            heir.plain += source.plain;
            heir.spare += source.spare;
            heir.pooled.least += source.pooled.least;
            heir.pooled.most += source.pooled.most;
            source = State {
                owned: source.owned,
                cause: source.cause,
                flags: source.flags & (Flags::LACK | Flags::EXCESS),
                ..State::default()
            };
            // No later event can release them under the old name, so every phi can lean on them.
            phis[first..].iter_mut().for_each(|(_, state)| {
                let leans = whole.has_own() && state.loose == 0 && state.owned == Difference::NONE;
                state.loose = if run.len() == 1 { whole.loose } else { state.loose + i32::from(leans) };
            });
        }
        for (phi, state) in &mut phis[first..] {
            if state.has_lack() {
                state.flags |= whole.flags & (Flags::LACK | Flags::EXPOSED | Flags::PARKED);
                // Another input's slot has no reference to this one.
                let is_stored =
                    self.facts.trace.roles[self.facts.trace.tracked[*phi].index()].contains(Role::STORED);
                if whole.has(Flags::IN_SLOT) || is_stored {
                    state.flags |= whole.flags & Flags::OVERDRAWN;
                }
            }
            state.flags |= whole.flags & (Flags::EXCESS | Flags::OFFERED);
            state.flags |= if lives_on { Flags::empty() } else { whole.flags & Flags::EXPOSED };
        }
        source.settle();
        source.flags |= if lives_on { Flags::STIR } else { Flags::empty() };
        self.tables.set(&mut self.now.table, cell, source);
    }
}

fn move_difference(from: &mut Difference, to: &mut Difference, amount: i32) {
    from.add(amount.saturating_neg());
    to.add(amount);
}
