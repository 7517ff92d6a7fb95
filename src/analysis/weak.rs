//! What a weak slot is known to hold.
//!
//! A weak slot changes when it is written and when its object dies, so what was read or written there stays
//! known only up to the next barrier. The value of a weak store is its *result*, which is null if the object
//! was already being freed.

use smallvec::SmallVec;

use super::{Facts, Pos, Use};
use crate::ir::{Effects, Op, RcOp, Value};

/// The instructions that one search may look at.
const MAX_STEPS: usize = 256;

/// An earlier value that a weak load must yield again.
#[derive(Clone, Copy, PartialEq)]
pub struct Referent {
    pub value: Value,
    /// The current pool already holds it.
    pub pooled: bool,
}

/// What the weak load at `pos` yields, if every path to it agrees.
pub fn referent(facts: &Facts, pos: Pos) -> Option<Referent> {
    let (function, layout) = (facts.function, &facts.layout);
    let mut work: SmallVec<[_; 4]> =
        smallvec::smallvec![(layout.block_at(pos), pos, facts.inst(pos).args[0])];
    let mut seen: SmallVec<[_; 8]> = SmallVec::new();
    let (mut source, mut same_pool, mut steps) = (None, true, 0);
    'paths: while let Some((block, end, mut slot)) = work.pop() {
        for at in (layout.span(block).start..end).rev() {
            let inst = facts.inst(at);
            steps += 1;
            // Above its definition, the slot's name means another address.
            if steps > MAX_STEPS || facts.marks.barriers.has(at) || inst.result == Some(base(facts, slot)) {
                return None;
            }
            let is_slot = |index: usize| facts.roots.same_address(function, inst.args[index], slot);
            let apart = |index: usize| are_apart(facts, inst.args[index], slot);
            match inst.op {
                Op::Rc(RcOp::LoadWeak | RcOp::LoadWeakRetained | RcOp::InitWeak | RcOp::StoreWeak)
                    if is_slot(0) =>
                {
                    if *source.get_or_insert(at) != at || !layout.dominates(at, pos) {
                        return None;
                    }
                    continue 'paths;
                }
                Op::Rc(RcOp::CopyWeak | RcOp::MoveWeak) if is_slot(0) => slot = inst.args[1],
                Op::Rc(RcOp::MoveWeak) if !apart(1) => return None,
                Op::Rc(
                    RcOp::InitWeak | RcOp::StoreWeak | RcOp::CopyWeak | RcOp::MoveWeak | RcOp::DestroyWeak,
                ) if !apart(0) => {
                    return None;
                }
                Op::Rc(RcOp::PoolPush) => same_pool = false,
                // Only the runtime writes a started weak slot.
                Op::Rc(_) | Op::Store => {}
                _ if facts.marks.effects[at as usize].contains(Effects::WRITES) => return None,
                _ => {}
            }
        }
        if block == function.entry() || function.blocks[block].params.contains(&base(facts, slot)) {
            return None;
        }
        for edge in layout.cfg.preds(block) {
            if !seen.contains(&(edge.from, slot)) {
                seen.push((edge.from, slot));
                work.push((edge.from, layout.span(edge.from).end, slot));
            }
        }
    }
    let source = facts.inst(source?);
    Some(Referent { value: source.result?, pooled: same_pool && matches!(source.op, Op::Rc(RcOp::LoadWeak)) })
}

fn base(facts: &Facts, address: Value) -> Value {
    facts.roots.address(facts.function, address).base
}

/// Whether two addresses certainly differ.
pub fn are_apart(facts: &Facts, a: Value, b: Value) -> bool {
    use crate::ir::ValueDef::{Global, Param};
    let (a, b) = (facts.roots.address(facts.function, a), facts.roots.address(facts.function, b));
    if a.base == b.base {
        return a.offset.is_some() && b.offset.is_some() && a.offset != b.offset;
    }
    let on_stack = |root| facts.roots.slots.get(root).is_some();
    let def = |root: Value| facts.function.values[root].def;
    let outside = |root| matches!(def(root), Global(_)) || def(root) == Param(facts.function.entry());
    on_stack(a.base) && (on_stack(b.base) || outside(b.base))
        || on_stack(b.base) && outside(a.base)
        || matches!((def(a.base), def(b.base)), (Global(_), Global(_)))
}

/// Whether a root is a weak slot on the stack that nothing reads, even through the result of a store.
pub fn is_unread(facts: &Facts, slot: Value) -> bool {
    let only_writes = |event: &super::Event| {
        let inst = facts.inst(event.pos);
        matches!(inst.op, Op::Rc(RcOp::InitWeak | RcOp::StoreWeak | RcOp::DestroyWeak))
            && !event.has(Use::DERIVES | Use::INTERIOR)
            && inst.result.is_none_or(|result| facts.is_discarded(result))
    };
    facts.roots.slots.get(slot).is_some() && facts.events.of(slot).iter().all(only_writes)
}
