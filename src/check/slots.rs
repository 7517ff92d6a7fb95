//! Proofs that a slot holds a certain value: for a fused store, and for a weak load that is gone.
//!
//! These look for writes between two points. Whether a release between them may free is not known yet, so
//! the trace asks for that with [`Act::Uncrossed`](super::trace::Act::Uncrossed).

use hashbrown::HashSet;

use super::align::{Aligned, Row};
use super::memory::{Address, is_store};
use super::roots::Roots;
use super::summary::{Callee, Habits, Summaries};
use crate::ir::{Block, Effects, InstData, Op, RcOp, Type, Value};

/// What a row means for a search backwards.
enum Step {
    Found(Value),
    Lost,
    /// Before this row, the value is to be sought at this address.
    Seek(Address),
}

/// A place in the aligned functions.
#[derive(Clone, Copy)]
pub struct Search<'s, 'a> {
    pub aligned: &'s Aligned<'a>,
    pub roots: &'s Roots,
    pub summaries: Summaries<'a>,
    pub block: Block,
    pub row: usize,
}

impl Search<'_, '_> {
    /// The root that the input loaded from `pointer`, if no write since can have changed the slot.
    pub fn loaded(self, pointer: Value) -> Option<Value> {
        let (function, roots) = (self.aligned.pair.before, self.roots);
        let is_hidden = roots.slot(self.aligned, pointer).is_some_and(|slot| !slot.escapes);
        self.backwards(roots.exact_address(pointer), |row, data, at| match (data.op, data.result) {
            (Op::Load { .. }, Some(result))
                if roots.exact_address(data.args[0]) == at && function.values[result].ty == Type::Ptr =>
            {
                Step::Found(roots.of(result))
            }
            (op, _) if is_store(op) && !data.effects.contains(Effects::SYNCS) => {
                let (written, ty) = (roots.address(data.args[0]), function.values[data.args[1]].ty);
                let is_apart = written.base != roots.address(pointer).base
                    && (is_hidden
                        || roots.slot(self.aligned, data.args[0]).is_some_and(|slot| !slot.escapes));
                if is_apart || !written.may_hit(ty, roots.address(pointer), function) {
                    Step::Seek(at)
                } else {
                    Step::Lost
                }
            }
            _ if is_hidden && !data.args.iter().any(|&arg| roots.address(arg).base == at.base) => {
                Step::Seek(at)
            }
            _ if self.callee(row).map_or(data.effects, |it| it.effects).contains(Effects::WRITES) => {
                Step::Lost
            }
            _ => Step::Seek(at),
        })
    }

    /// `wanted`, if the weak slot at `pointer` last yielded that and no weak write since can have changed it.
    pub fn referent(self, pointer: Value, wanted: Value) -> Option<Value> {
        use RcOp::*;
        let (function, roots) = (self.aligned.pair.before, self.roots);
        self.backwards(roots.exact_address(pointer), |row, data, at| {
            let slot = |index: usize| roots.exact_address(data.args[index]);
            let may_hit = |index: usize| {
                roots.address(data.args[index]).may_hit(
                    Type::Ptr,
                    roots.address(at.base).plus(at.offset),
                    function,
                )
            };
            let result = data.result.map(|result| roots.of(result));
            match data.rc() {
                Some(LoadWeak | LoadWeakRetained | InitWeak | StoreWeak)
                    if slot(0) == at && result == Some(wanted) =>
                {
                    Step::Found(wanted)
                }

                Some(CopyWeak | MoveWeak) if slot(0) == at => Step::Seek(slot(1)),
                // A slot that starts here is not one that was started before.
                Some(CopyWeak | InitWeak) if slot(0) != at => Step::Seek(at),
                Some(MoveWeak) if may_hit(1) => Step::Lost,
                Some(InitWeak | StoreWeak | DestroyWeak) if may_hit(0) => Step::Lost,
                None if data.op == Op::Store && slot(0) == at => Step::Lost,
                None if self.callee(row).is_some_and(|it| it.habits().contains(Habits::WRITES_WEAK)) => {
                    Step::Lost
                }
                _ => Step::Seek(at),
            }
        })
    }

    fn callee(&self, row: Row) -> Option<Callee<'_>> {
        let pair = &self.aligned.pair;
        Callee::of(pair, self.summaries, &pair.before.insts[row.before?], &pair.after.insts[row.after?])
    }

    /// The one value that every path backwards finds.
    fn backwards(self, start: Address, step: impl Fn(Row, &InstData, Address) -> Step) -> Option<Value> {
        let (mut found, mut seen) = (None, HashSet::new());
        let mut work = vec![(self.block, self.row, start)];
        'paths: while let Some((block, end, mut at)) = work.pop() {
            for &row in self.aligned.rows(block)[..end].iter().rev() {
                match row.before.map(|inst| step(row, &self.aligned.pair.before.insts[inst], at)) {
                    Some(Step::Found(value)) if *found.get_or_insert(value) == value => continue 'paths,
                    Some(Step::Found(_) | Step::Lost) => return None,
                    Some(Step::Seek(other)) => at = other,
                    None => {}
                }
            }
            let preds = Some(self.aligned.cfg.preds(block)).filter(|preds| !preds.is_empty())?;
            let unseen = preds.iter().filter(|pred| seen.insert((pred.from, at)));
            work.extend(unseen.map(|pred| (pred.from, self.aligned.rows(pred.from).len(), at)));
        }
        found
    }
}
