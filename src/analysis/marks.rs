//! What each position does, whatever root is asked about. Sets of positions answer for a range at once.

use super::roots::Roots;
use super::{Context, Layout, Pos, Positions};
use crate::ir::{Effects, Function, Op, RcOp, Tail};

/// The effects at which an object may die, or be seen to have one reference.
pub const BARRIER: Effects =
    Effects::RELEASES.union(Effects::SYNCS).union(Effects::OBSERVES).union(Effects::RETURNS_TWICE);

pub struct Marks {
    /// By position.
    pub effects: Vec<Effects>,
    /// The barriers, taking every release to be one.
    pub barriers: Positions,
    /// Calls, other than plain retains and releases and those that only touch memory and return.
    pub calls: Positions,
    pub writes: Positions,
    /// Pushes and pops of pools.
    pub pools: Positions,
    pub pops: Positions,
    pub observers: Positions,
    /// No death may move above these: a count would look different, or a destructor would meet another pool.
    pub fences: Positions,
    /// Nothing can be placed before these.
    pub glued: Positions,
    /// The operations of the runtime that do more than count one object, in order.
    pub others: Vec<Pos>,
    /// A call in the function returns twice, so its graph lacks some edges.
    pub returns_twice: bool,
}

impl Marks {
    pub fn new(function: &Function, context: &Context, layout: &Layout, roots: &Roots) -> Self {
        let none = Positions::new(layout.len());
        let mut marks = Self {
            effects: Vec::with_capacity(layout.len() as usize),
            barriers: none.clone(),
            calls: none.clone(),
            writes: none.clone(),
            pools: none.clone(),
            pops: none.clone(),
            observers: none.clone(),
            fences: none.clone(),
            glued: none,
            others: Vec::new(),
            returns_twice: false,
        };
        let op = |pos: Pos| function.insts[layout.at(pos)].op;
        for pos in 0..layout.len() {
            let inst = &function.insts[layout.at(pos)];
            // Most instructions at most read or write.
            if !matches!(inst.op, Op::Rc(_) | Op::Call(_) | Op::Pad)
                && (Effects::READS | Effects::WRITES | Effects::TRAPS).contains(inst.effects)
            {
                marks.effects.push(inst.effects);
                if inst.effects.contains(Effects::WRITES) {
                    marks.writes.insert(pos);
                }
                continue;
            }
            marks.others.extend(inst.rc().filter(|op| !op.forwards()).map(|_| pos));
            let idle = inst.rc().is_some_and(RcOp::forwards)
                && roots.is_inert(function, context, layout, roots.root(function, inst.args[0]));
            let effects = if idle { Effects::empty() } else { context.effects(inst) };
            marks.effects.push(effects);
            marks.returns_twice |= effects.contains(Effects::RETURNS_TWICE);
            let calls = match inst.op {
                Op::Rc(op) => !idle && !matches!(op, RcOp::Retain | RcOp::Release),
                Op::Call(_) => !(Effects::READS | Effects::WRITES | Effects::FRAME).contains(effects),
                _ => effects.intersects(BARRIER),
            };
            // An exception that leaves the function has no edge on which counts could be put right.
            let escapes =
                effects.contains(Effects::UNWINDS) && pos + 1 < layout.span(layout.block_at(pos)).end;
            for (set, member) in [
                (&mut marks.barriers, effects.intersects(BARRIER) || escapes),
                (&mut marks.calls, calls),
                (&mut marks.pops, inst.rc() == Some(RcOp::PoolPop)),
                (&mut marks.pools, matches!(inst.op, Op::Rc(RcOp::PoolPush | RcOp::PoolPop))),
                (&mut marks.writes, effects.contains(Effects::WRITES)),
                (&mut marks.observers, effects.contains(Effects::OBSERVES)),
                (&mut marks.fences, effects.contains(Effects::OBSERVES) || inst.rc() == Some(RcOp::PoolPush)),
            ] {
                if member {
                    set.insert(pos);
                }
            }

            let block = || layout.span(layout.block_at(pos));
            let no_code = |&pos: &Pos| matches!(op(pos), Op::Nop | Op::Copy | Op::Keep);
            let glued = match inst.op {
                Op::Pad => pos..pos + 1,
                Op::Rc(RcOp::RetainRv | RcOp::ClaimRv) => {
                    pos - (block().start..pos).rev().take_while(no_code).count() as Pos..pos + 1
                }
                Op::Rc(RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv) => {
                    pos + 1..pos + 2 + (pos + 1..block().end - 1).take_while(no_code).count() as Pos
                }
                Op::Call(call) if call.tail == Tail::Must => pos + 1..block().end,
                _ => continue,
            };
            glued.for_each(|pos| marks.glued.insert(pos));
        }
        marks
    }
}
