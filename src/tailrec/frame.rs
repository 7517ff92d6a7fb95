//! Which calls cannot reach their caller's stack frame, and so may reuse it.
//!
//! A call reaches the frame if it is given an address in it, or if one has escaped on some path to the call:
//!
//! ```text
//! %slot = alloca; store @global, %slot; call @f()       f may read the slot
//! ```

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;

use crate::ir::{Block, Effects, Function, InstData, Op, Tail, Value};

/// What is known about the frame of one function.
#[derive(Default)]
pub struct Frame {
    /// No call may reuse it.
    pinned: bool,
    /// By value: it may be an address in the frame. Empty if there is none.
    inside: FixedBitSet,
    /// By block: the index from which on an address has escaped.
    escaped_from: Vec<usize>,
}

impl Frame {
    pub fn new(function: &Function) -> Self {
        let params = function.params.iter().zip(&function.blocks[function.entry()].params);
        let mut work: Vec<Value> =
            params.filter(|(param, _)| param.by_value).map(|(_, &value)| value).collect();
        let mut frame = Self { pinned: function.no_tail_calls, ..Self::default() };
        for (_, inst) in function.placed() {
            frame.pinned |= inst.effects.contains(Effects::RETURNS_TWICE);
            if matches!(inst.op, Op::Alloca) || inst.effects.contains(Effects::FRAME) {
                work.extend(inst.result);
            }
        }
        if !frame.pinned && !work.is_empty() {
            frame.find_addresses(function, work);
            frame.find_escapes(function);
        }
        frame
    }

    fn find_addresses(&mut self, function: &Function, mut work: Vec<Value>) {
        // Lists of the values that each value flows into, threaded through `links`.
        let (mut first, mut links) = (vec![u32::MAX; function.values.len()], Vec::new());
        let mut link = |from: Value, to: Value| {
            let next = std::mem::replace(&mut first[function.resolve(from).index()], links.len() as u32);
            links.push((to, next));
        };
        for block in function.blocks.values() {
            for inst in block.insts.iter().map(|&inst| &function.insts[inst]) {
                if let Some(result) = inst.result {
                    retained_operands(inst).for_each(|arg| link(arg, result));
                }
            }
            for edge in &block.edges {
                edge.args
                    .iter()
                    .zip(&function.blocks[edge.to].params)
                    .for_each(|(&arg, &phi)| link(arg, phi));
            }
        }
        self.inside.grow(function.values.len());
        while let Some(value) = work.pop() {
            let mut at = if self.inside.put(value.index()) { u32::MAX } else { first[value.index()] };
            while let Some(&(to, next)) = links.get(at as usize) {
                work.push(to);
                at = next;
            }
        }
    }

    fn find_escapes(&mut self, function: &Function) {
        let escapes = |inst: &InstData| {
            let publishes = match inst.op {
                Op::Copy | Op::Offset(_) | Op::Select => false,
                Op::Call(_) => inst.effects.contains(Effects::WRITES),
                _ => true,
            };
            publishes && retained_operands(inst).any(|arg| self.is_inside(function, arg))
        };
        let (mut escaped_from, mut work) = (Vec::with_capacity(function.blocks.len()), Vec::new());
        for block in function.blocks.values() {
            let first = block.insts.iter().position(|&inst| escapes(&function.insts[inst]));
            escaped_from.push(first.map_or(usize::MAX, |index| index + 1));
            work.extend(block.edges.iter().filter(|_| first.is_some()).map(|edge| edge.to));
        }
        while let Some(block) = work.pop() {
            if std::mem::take(&mut escaped_from[block.index()]) == usize::MAX {
                work.extend(function.blocks[block].edges.iter().map(|edge| edge.to));
            }
        }
        self.escaped_from = escaped_from;
    }

    fn is_inside(&self, function: &Function, value: Value) -> bool {
        self.inside.contains(function.resolve(value).index())
    }

    /// Whether the instruction at this place cannot reach the frame.
    pub fn is_hidden_from(&self, function: &Function, block: Block, index: usize) -> bool {
        let inst = &function.insts[function.blocks[block].insts[index]];
        if self.pinned || inst.effects.contains(Effects::FRAME | Effects::WRITES) {
            return false;
        }
        let Some(&escaped_from) = self.escaped_from.get(block.index()) else { return true };
        let copied = inst.call().map_or(0, |call| call.by_value);
        let blind = inst.rc().is_none() && !inst.effects.intersects(Effects::READS | Effects::WRITES);
        (index < escaped_from || blind) && !except(inst, copied).any(|arg| self.is_inside(function, arg))
    }
}

/// The operands whose bit is not set in `mask`.
fn except(inst: &InstData, mask: u16) -> impl Iterator<Item = Value> {
    let kept = move |&(index, _): &(usize, _)| index >= 16 || mask >> index & 1 == 0;
    inst.args.iter().copied().enumerate().filter(kept).map(|(_, arg)| arg)
}

/// The operands that may live on in an instruction's result, or in memory.
fn retained_operands(inst: &InstData) -> impl Iterator<Item = Value> {
    let forgotten = match inst.op {
        Op::Load { .. } | Op::Compare(_) | Op::Nop | Op::Keep => u16::MAX,
        Op::Store => 1,
        Op::Call(call) => call.uncaptured | call.by_value,
        _ => 0,
    };
    except(inst, forgotten)
}

/// Whether a call names the handler that it is in, which runs on the function's frame.
fn is_in_funclet(function: &Function, call: &InstData) -> bool {
    let others = &call.args[call.arguments().len()..];
    others.iter().any(|&other| function.producer(other).is_some_and(|it| matches!(it.op, Op::Pad)))
}

/// Gives a tail mark to each call that can have one. Returns whether there was any.
/// `allowed` is asked before each.
pub fn mark(function: &mut Function, allowed: impl Fn() -> bool) -> bool {
    let (mut frame, mut changed) = (None, false);
    for block in function.blocks.keys() {
        // A call that ends its block has a handler, which needs the frame.
        for index in 0..function.blocks[block].insts.len() - 1 {
            let inst = function.blocks[block].insts[index];
            if let Op::Call(mut call) = function.insts[inst].op
                && call.tail == Tail::Unmarked
                && !call.fixed
                && !is_in_funclet(function, &function.insts[inst])
                && frame.get_or_insert_with(|| Frame::new(function)).is_hidden_from(function, block, index)
                && allowed()
            {
                call.tail = Tail::May;
                function.insts[inst].op = Op::Call(call);
                changed = true;
            }
        }
    }
    changed
}
