//! Stack slots: which ones escape, and which loads from them can only see one value.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::roots::{Address, Roots};
use super::{Context, Layout, Pos};
use crate::ir::{Effects, Function, Op, RcOp, Type, Value, ValueDef};

/// No target has a wider pointer. On a narrower one, neighbouring fields merely look as if they overlap.
pub(super) const POINTER_BYTES: i64 = 8;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// Its address is used for more than loads and stores.
    pub escapes: bool,
    /// Code that the function does not show may write it.
    pub shared: bool,
    /// It is a closure, which callees only read.
    pub closure: bool,
}

/// A write of the bytes `start..end` of a slot.
struct Write {
    base: Value,
    start: i64,
    end: i64,
    pos: Pos,
    value: Option<Value>,
}

#[derive(Default)]
pub struct Slots(Vec<Option<Slot>>);

impl Slots {
    /// Also adds to `known` each load that yields what the only store to its place put there.
    pub fn new(
        function: &Function,
        context: &Context,
        layout: &Layout,
        roots: &Roots,
        known: &mut HashMap<Value, Value>,
    ) -> Self {
        let (mut writes, mut loads) = (Vec::new(), Vec::new());
        let allocas = function
            .insts
            .values()
            .filter(|inst| matches!(inst.op, Op::Alloca))
            .filter_map(|inst| inst.result);
        let mut slots: Vec<Option<Slot>> = Vec::new();
        for slot in allocas {
            slots.resize(function.values.len(), None);
            slots[slot.index()] = Some(Slot::default());
        }
        if slots.is_empty() {
            return Self(slots);
        }
        for pos in 0..layout.len() {
            let inst = &function.insts[layout.at(pos)];
            if matches!(inst.op, Op::Nop | Op::Copy | Op::Offset(_)) {
                continue;
            }
            let block = layout.block_at(pos);
            let edges =
                if pos + 1 == layout.span(block).end { &function.blocks[block].edges[..] } else { &[] };
            for &arg in edges.iter().flat_map(|edge| &edge.args) {
                if let Some(slot) = &mut slots[roots.address(function, arg).base.index()] {
                    (slot.escapes, slot.shared) = (true, true);
                }
            }
            for (index, &arg) in inst.args.iter().enumerate() {
                let Address { base, offset } = roots.address(function, arg);
                let Some(slot) = &mut slots[base.index()] else { continue };
                let write = |bytes: Option<i64>, value| {
                    let start = offset.map_or(i64::MIN, i64::from);
                    Write {
                        base,
                        start,
                        end: offset.and(bytes).map_or(i64::MAX, |it| start + it),
                        pos,
                        value,
                    }
                };
                match (inst.op, index) {
                    (Op::Load { .. }, 0) if !inst.effects.contains(Effects::SYNCS) => loads.push(pos),
                    (Op::Store, 0) => {
                        let stored = function.values[roots.root(function, inst.args[1])];
                        slot.closure |= offset == Some(0)
                            && matches!(stored.def, ValueDef::Global(it) if context.globals[it].closure);
                        writes.push(match stored.ty {
                            Type::Ptr => write(Some(POINTER_BYTES), Some(inst.args[1])),
                            Type::Int(bits) => write(Some(i64::from(bits.div_ceil(8))), None),
                            // A closure's header may be stored as one vector; it never covers a capture.
                            Type::Data(_) if slot.closure => write(Some(1), None),
                            _ => write(None, None),
                        });
                    }
                    (Op::Rc(op), _) if !op.forwards() && op != RcOp::RetainBlock => {
                        (slot.escapes, slot.shared) = (true, true);
                        writes.push(write(Some(POINTER_BYTES), None));
                    }
                    (Op::Call(call), _)
                        if !call.fixed
                            && index < inst.arguments().len().min(16)
                            && context.callee(&call).only_loads >> index & 1 == 1 =>
                    {
                        slot.escapes = true;
                    }
                    _ => (slot.escapes, slot.shared) = (true, true),
                }
            }
        }

        writes.sort_unstable_by_key(|write| (write.base, write.start, write.pos));
        let mut reach = (None, i64::MIN);
        let mut sole = HashMap::with_capacity(if loads.is_empty() { 0 } else { writes.len() });
        for (index, write) in writes.iter().enumerate().filter(|_| !loads.is_empty()) {
            let before = if reach.0 == Some(write.base) { reach.1 } else { i64::MIN };
            let clear =
                writes.get(index + 1).is_none_or(|next| next.base != write.base || next.start >= write.end);
            let slot = slots[write.base.index()].unwrap_or_default();
            if before <= write.start && clear && write.end != i64::MAX && (slot.closure || !slot.shared) {
                sole.insert((write.base, write.start), write);
            }
            reach = (Some(write.base), before.max(write.end));
        }
        for pos in loads {
            let load = &function.insts[layout.at(pos)];
            let Address { base, offset } = roots.address(function, load.args[0]);
            if let Some(write) = offset.and_then(|offset| sole.get(&(base, i64::from(offset))))
                && let (Some(result), Some(value)) = (load.result, write.value)
                && function.values[result].ty == Type::Ptr
                && layout.dominates(write.pos, pos)
            {
                known.insert(result, value);
            }
        }
        Self(slots)
    }

    /// The facts about a root that is a stack slot.
    pub fn get(&self, root: Value) -> Option<Slot> {
        self.0.get(root.index()).copied().flatten()
    }
}
