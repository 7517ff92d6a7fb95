//! The events of the runtime's operations. Fused ones are expanded.

use cranelift_entity::EntityRef;

use super::Lowering;
use crate::check::anchors::Anchor;
use crate::check::fault::{FaultKind, Proof, Site};
use crate::check::summary::Habits;
use crate::check::trace::{Access, Act, Count, Happening, Manner, Origin, Role, Side};
use crate::ir::{Effects, Inst, InstData, Op, RcOp, Value, ValueDef};

/// The most repeats of a fused operation that are expanded.
const REPEATS: i64 = 1 << 20;

/// What a destructor, or the copy of a closure, may do.
const USER_CODE: Effects =
    Effects::READS.union(Effects::WRITES).union(Effects::RELEASES).union(Effects::AUTORELEASES);

/// The most that the result does with a weak slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mention {
    None,
    /// It is started, overwritten or ended, so one store more or less makes no difference.
    Written,
    Read,
}

impl Lowering<'_, '_> {
    /// The operations of one side that only count their operand.
    pub(super) fn counts(&mut self, data: &InstData) -> Proof {
        let Some(op) = data.rc() else { return Ok(()) };
        let (pair, is_old) = (self.aligned.pair, self.side == Side::Before);
        let (function, plain) =
            (if is_old { pair.before } else { pair.after }, &self.aligned.plain[usize::from(!is_old)]);
        let def = |index: usize| data.args.get(index).map(|arg| function.values[plain[arg.index()]].def);
        let is_strict = pair.link.runtime.operation(op).is_some_and(|operation| !operation.accepts_null);
        let root = if is_old {
            Some(self.roots.of(data.args[0]))
        } else {
            self.roots.of_result(self.aligned, data.args[0])
        };
        let Some(root) = root else {
            let is_harmless = matches!(def(0), Some(ValueDef::Null | ValueDef::Undef)) && !is_strict;
            return if is_harmless { Ok(()) } else { Err(self.flaw(FaultKind::Mismatch)) };
        };

        let (mut expansion, mut repeats) = (std::slice::from_ref(&op), 1);
        if let RcOp::Fused(index) = op {
            let fused = &pair.link.runtime.fused[usize::from(index)];
            expansion = &fused.expansion;
            repeats = match def(1) {
                _ if !fused.repeats => 1,
                Some(ValueDef::Int(repeats @ 0..=REPEATS)) => repeats,
                _ => return Err(self.flaw(FaultKind::Mismatch)),
            };
        }
        let mut manner = Manner::empty();
        manner.set(Manner::PRECISE, is_old && data.precise);
        manner.set(if is_old { Manner::OLD_STRICT } else { Manner::NEW_STRICT }, is_strict);
        (0..repeats).try_for_each(|_| expansion.iter().try_for_each(|&op| self.expand(op, root, manner)))
    }

    fn expand(&mut self, op: RcOp, root: Value, manner: Manner) -> Proof {
        use Count::*;
        let half =
            manner | if self.side == Side::Before { Manner::OLD_HANDSHAKE } else { Manner::NEW_HANDSHAKE };
        let parts: &[_] = match op {
            RcOp::Retain => &[(Retain, manner)],
            RcOp::Release => &[(Release, manner)],
            RcOp::Autorelease => &[(Autorelease, manner)],
            RcOp::AutoreleaseRv => &[(Autorelease, half)],
            RcOp::RetainRv => &[(Retain, half)],
            RcOp::ClaimRv => &[(Retain, half), (Release, manner)],
            RcOp::RetainAutorelease => &[(Retain, manner), (Autorelease, manner)],
            RcOp::RetainAutoreleaseRv => &[(Retain, manner), (Autorelease, half)],
            _ => return Err(self.flaw(FaultKind::Mismatch)),
        };
        parts.iter().for_each(|&(count, manner)| self.count(count, root, manner));
        Ok(())
    }

    fn count(&mut self, count: Count, value: Value, manner: Manner) {
        let mut role = Role::COUNTED;
        role.set(Role::RECEIVED, count == Count::Retain && manner.contains(Manner::NEW_HANDSHAKE));
        role.set(Role::LET_GO, count == Count::Release && self.side.in_result());
        self.act(Act::Count(count, self.side, manner), value, role);
    }

    /// A count operation inside `store_strong`, for each side that has that.
    fn count_within(&mut self, sides: [bool; 2], count: Count, value: Value, inst: Inst) {
        let site = self.site;
        if sides[0] {
            (self.site, self.side) = (Site::Before(inst), Side::Before);
            self.count(count, value, Manner::PRECISE);
        }
        (self.site, self.side) = (site, Side::After);
        if sides[1] {
            self.count(count, value, Manner::empty());
        }
    }

    /// A pair of instructions of which at least one is the runtime's.
    pub(super) fn operation(&mut self, inst: Inst, old: &InstData, new: &InstData) -> Proof {
        use RcOp::*;
        let op = old.rc().unwrap_or(StoreStrong);
        if op == StoreStrong {
            return self.store_strong(inst, old, [old.rc().is_some(), new.rc().is_some()]);
        }
        self.flush();
        if op != PoolPop {
            old.args.iter().for_each(|&arg| {
                self.uses(arg, if op == RetainBlock { Access::Pass } else { Access::Object })
            });
        }
        match op {
            PoolPush | PoolPop => self.pool(op, old),
            RetainBlock => {
                self.effect(USER_CODE, Happening::empty());
                self.define(old.result, Origin::OWNED, 0);
            }
            IsUnique => {
                self.act(Act::TestUnique, old.args[0], Role::WATCHED);
                self.effect(Effects::OBSERVES, Happening::empty());
                self.lend(old.args[0], Effects::OBSERVES, true, false);
            }
            LoadWeak | LoadWeakRetained => {
                self.effect(Effects::READS, Happening::empty());
                self.define(old.result, Origin::OWNED, 0);
                match old.result {
                    Some(result) if op == LoadWeak => self.count(Count::Autorelease, result, Manner::empty()),
                    None if op == LoadWeak => self.effect(Effects::AUTORELEASES, Happening::empty()),
                    _ => {}
                }
            }
            _ => {
                self.trace.summary.habits |= Habits::WRITES_WEAK;
                self.effect(Effects::WRITES, Happening::empty());
                self.define(old.result, Origin::empty(), 0);
            }
        }
        Ok(())
    }

    fn pool(&mut self, op: RcOp, data: &InstData) {
        let token = data.result.or(data.args.first().copied()).map(|token| self.roots.of(token));
        if op == RcOp::PoolPop {
            self.emit(Act::Pop(self.side), token);
        } else {
            self.trace.drops_pool |= self.side == Side::Before;
            token.iter().for_each(|token| self.trace.roles[token.index()] |= Role::WATCHED);
            self.emit(Act::Push(self.side), token);
        }
    }

    /// `sides` tells which of the two have `store_strong`. The other has a plain store.
    fn store_strong(&mut self, inst: Inst, data: &InstData, sides: [bool; 2]) -> Proof {
        let (pointer, value) = (data.args[0], data.args[1]);
        self.count_within(sides, Count::Retain, value, inst);
        self.flush();
        let mut old = self.roots.contents.get(&inst).copied();
        if old.is_none() && sides != [true; 2] {
            let loaded = self.search().loaded(pointer).ok_or(self.flaw(FaultKind::Slot))?;
            if self.roots.slot(self.aligned, pointer).is_none_or(|slot| slot.escapes) {
                self.act(Act::Uncrossed, loaded, Role::WATCHED);
            }
            old = Some(loaded);
        }
        self.store(data, sides[0]);
        // The write is no effect of its own: the old value may be released before it or after.
        self.trace.summary.effects |= Effects::READS | Effects::WRITES;
        match old {
            Some(old) => self.count_within(sides, Count::Release, old, inst),
            None => {
                self.effect(USER_CODE, Happening::empty());
            }
        }
        Ok(())
    }

    /// An operation that does more than count, and that the result lacks.
    pub(super) fn removed_operation(&mut self, op: RcOp, data: &InstData) -> Proof {
        use RcOp::*;
        let replacement =
            data.result.map(|result| self.roots.of(result)).filter(|&root| Some(root) != data.result);
        match op {
            PoolPush | PoolPop => self.pool(op, data),
            RetainBlock if self.anchors.of(self.roots.of(data.args[0])) == Anchor::Inert => {}
            LoadWeak | LoadWeakRetained => {
                let Some(result) = data.result else {
                    return if op == LoadWeak { Ok(()) } else { Err(self.flaw(FaultKind::OverRelease)) };
                };
                if let Some(root) = replacement {
                    self.search().referent(data.args[0], root).ok_or(self.flaw(FaultKind::Slot))?;
                    self.act(Act::Uncrossed, root, Role::WATCHED);
                }
                self.define(Some(result), Origin::empty(), 0);
                self.count(Count::Retain, result, Manner::empty());
                if op == LoadWeak {
                    self.count(Count::Autorelease, result, Manner::empty());
                }
            }
            InitWeak | StoreWeak | CopyWeak | MoveWeak | DestroyWeak => {
                let yields_operand = |root: Value| {
                    root == self.roots.of(data.args[1]) && self.roots.is_not_dying(self.aligned, root)
                };
                if !replacement.is_none_or(yields_operand)
                    || self.mention(data.args[0])
                        > if op == StoreWeak { Mention::Written } else { Mention::None }
                {
                    return Err(self.flaw(FaultKind::Slot));
                }
                if let InitWeak | StoreWeak = op {
                    self.act(Act::Touch, data.args[1], Role::empty());
                }
                self.define(data.result, Origin::empty(), 0);
            }
            _ => return Err(self.flaw(FaultKind::Mismatch)),
        }
        Ok(())
    }

    /// What the result does with the slot that a pointer is into. Anything may happen to one off the stack.
    fn mention(&mut self, pointer: Value) -> Mention {
        let (before, after) = (self.aligned.pair.before, self.aligned.pair.after);
        if self.mentions.is_empty() {
            self.mentions = vec![Mention::None; before.values.len()];
            let mut note = |arg: Value, mention: Mention| {
                if let Some(root) = self.roots.of_result(self.aligned, arg) {
                    let known = &mut self.mentions[self.roots.address(root).base.index()];
                    *known = mention.max(*known);
                }
            };
            for block in self.aligned.cfg.order().iter().map(|&block| &after.blocks[block]) {
                for data in block.insts.iter().map(|&inst| &after.insts[inst]) {
                    for (index, &arg) in data.args.iter().enumerate() {
                        match (data.op, index) {
                            (Op::Nop | Op::Copy | Op::Offset(_), _) => {}
                            (Op::Store | Op::Rc(RcOp::InitWeak | RcOp::StoreWeak | RcOp::DestroyWeak), 0) => {
                                note(arg, Mention::Written)
                            }
                            _ => note(arg, Mention::Read),
                        }
                    }
                }
                block.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| note(arg, Mention::Read));
            }
        }
        let address = self.roots.address(pointer);
        if address.is_stack(before) { self.mentions[address.base.index()] } else { Mention::Read }
    }
}
