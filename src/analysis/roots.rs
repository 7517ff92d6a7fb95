//! RC identity: which values are one object, and which addresses lie inside which.
//!
//! A value's *root* is the earliest value known to be the same pointer. It dominates the value.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::slots::{POINTER_BYTES, Slots};
use super::{Context, Layout};
use crate::ir::{Block, Effects, Function, InstData, Op, RcOp, Type, Value, ValueDef};

/// Each pass can see through one more level of loop phis and stack slots.
const MAX_PASSES: usize = 4;
/// Finding equal phis or loads compares pairs, so only this many are kept in view.
const IN_VIEW: usize = 16;
/// How many phis and selects a question about a value's sources may visit.
const MAX_SOURCES: usize = 48;

/// A root and a distance from it in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub base: Value,
    pub offset: Option<i32>,
}

#[derive(Clone, Copy)]
struct Identity {
    root: Value,
    address: Address,
}

impl Identity {
    fn of(value: Value) -> Self {
        Self { root: value, address: Address { base: value, offset: Some(0) } }
    }
}

pub struct Roots {
    values: Vec<Identity>,
    pub slots: Slots,
    counted_offsets: Vec<Value>,
}

impl Roots {
    pub fn new(function: &Function, context: &Context, layout: &Layout) -> Self {
        let values = function.values.keys().map(Identity::of).collect();
        let mut roots = Self { values, slots: Slots::default(), counted_offsets: Vec::new() };
        let mut constants = HashMap::with_capacity(function.values.len() / 2);
        for (value, data) in function.values.iter().filter(|(_, data)| data.ty == Type::Ptr) {
            if !matches!(data.def, ValueDef::Param(_) | ValueDef::Result(_) | ValueDef::Alias(_)) {
                roots.values[value.index()] = Identity::of(*constants.entry(data.def).or_insert(value));
            }
        }
        // Equalities that a forward pass cannot see, because they rest on what comes later.
        let mut found = HashMap::new();
        let mut slots_may_differ = true;
        for _ in 0..MAX_PASSES {
            roots.forward(function, context, layout, &found);
            let known = found.len();
            if slots_may_differ {
                roots.slots = Slots::new(function, context, layout, &roots, &mut found);
            }
            for header in layout.cycles.iter().map(|cycle| layout.block_at(cycle.start)) {
                for (index, &param) in function.blocks[header].params.iter().enumerate() {
                    if roots.root(function, param) == param {
                        let twin = roots.phi_twin(function, layout, header, index);
                        let twin = twin.or_else(|| roots.sole_source(function, layout, param));
                        found.extend(twin.map(|twin| (param, twin)));
                    }
                }
            }
            // An offset that is counted is an object in its own right.
            for arg in roots.counted_offsets.drain(..) {
                found.insert(arg, arg);
            }
            if found.len() == known {
                break;
            }
            // What is known about slots changes only if one has got a new name.
            let is_slot = |&twin: &Value| roots.slots.get(roots.address(function, twin).base).is_some();
            slots_may_differ = found.values().any(is_slot);
        }
        roots
    }

    fn identity(&self, function: &Function, value: Value) -> Identity {
        self.values[function.resolve(value).index()]
    }

    pub fn root(&self, function: &Function, value: Value) -> Value {
        self.identity(function, value).root
    }

    /// The root that a pointer is offset from.
    pub fn address(&self, function: &Function, value: Value) -> Address {
        self.identity(function, value).address
    }

    pub fn same_address(&self, function: &Function, a: Value, b: Value) -> bool {
        let (a, b) = (self.identity(function, a), self.identity(function, b));
        a.root == b.root || a.address == b.address && a.address.offset.is_some()
    }

    /// The roots that a phi or select chooses from; none for any other value.
    pub fn inputs(&self, function: &Function, layout: &Layout, value: Value) -> SmallVec<[Value; 4]> {
        match function.values[value].def {
            ValueDef::Param(block) if block != function.entry() => {
                let index = function.blocks[block].params.iter().position(|&param| param == value);
                let input = |&edge| index.map(|index| self.root(function, function[edge].args[index]));
                layout.cfg.preds(block).iter().filter_map(input).collect()
            }
            ValueDef::Result(inst) if matches!(function.insts[inst].op, Op::Select) => {
                function.insts[inst].args[1..].iter().map(|&arg| self.root(function, arg)).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Whether `accept` holds for all that `root` may be, looking through phis and selects.
    pub fn all_sources(
        &self,
        function: &Function,
        layout: &Layout,
        root: Value,
        accept: impl Fn(Value) -> bool,
    ) -> bool {
        let mut seen: SmallVec<[Value; 8]> = smallvec::smallvec![root];
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let inputs = self.inputs(function, layout, value);
            if inputs.is_empty() && !accept(value) || seen.len() + inputs.len() > MAX_SOURCES {
                return false;
            }
            for input in inputs {
                if !seen.contains(&input) {
                    seen.push(input);
                }
            }
        }
        true
    }

    /// The one root that enters a cycle of phis.
    fn sole_source(&self, function: &Function, layout: &Layout, phi: Value) -> Option<Value> {
        let first = std::cell::OnceCell::new();
        let is_sole = |source| *first.get_or_init(|| source) == source;
        (function.values[phi].ty == Type::Ptr && self.all_sources(function, layout, phi, is_sole))
            .then(|| first.into_inner())?
    }

    /// Whether counting a root does nothing.
    pub fn is_inert(&self, function: &Function, context: &Context, layout: &Layout, root: Value) -> bool {
        let inert = |value: Value| match function.values[value].def {
            ValueDef::Null | ValueDef::Undef => true,
            ValueDef::Global(global) => context.globals[global].inert,
            _ => false,
        };
        match function.values[root].def {
            ValueDef::Result(inst) if !matches!(function.insts[inst].op, Op::Select) => false,
            ValueDef::Param(block) if block == function.entry() => false,
            _ => self.all_sources(function, layout, root, inert),
        }
    }

    fn forward(
        &mut self,
        function: &Function,
        context: &Context,
        layout: &Layout,
        found: &HashMap<Value, Value>,
    ) {
        let mut loads: SmallVec<[(Value, Value); IN_VIEW]> = SmallVec::new();
        // The roots retained since the last barrier. A release of one runs no destructor.
        let mut retained: SmallVec<[Value; IN_VIEW]> = SmallVec::new();
        for &block in &layout.order {
            let data = &function.blocks[block];
            for (index, &param) in data.params.iter().enumerate() {
                let twin = match layout.cycle_end(block) {
                    0 => self.phi_twin(function, layout, block, index),
                    _ => found.get(&param).copied(),
                };
                self.values[param.index()] =
                    twin.map_or(Identity::of(param), |it| self.identity(function, it));
            }
            loads.clear();
            retained.clear();
            for inst in data.insts.iter().map(|&inst| &function.insts[inst]) {
                let operand_root = || self.root(function, inst.args[0]);
                match inst.op {
                    Op::Rc(RcOp::Retain) if retained.len() < IN_VIEW => retained.push(operand_root()),
                    _ if loads.is_empty() && retained.is_empty() => {}
                    Op::Rc(RcOp::Release)
                        if let Some(index) = retained.iter().position(|&it| it == operand_root()) =>
                    {
                        retained.swap_remove(index);
                    }
                    Op::Store if !inst.effects.contains(Effects::SYNCS) => {
                        loads.retain(|load| is_other_field(function, inst, load.0));
                    }
                    _ => {
                        let effects = context.effects(inst);
                        if effects.intersects(Effects::WRITES | Effects::RELEASES | Effects::SYNCS) {
                            loads.clear();
                            retained.clear();
                        }
                    }
                }
                if inst.rc().is_some_and(RcOp::forwards) {
                    let Identity { root, address } = self.identity(function, inst.args[0]);
                    self.counted_offsets.extend((root != address.base).then_some(root));
                }
                let Some(result) = inst.result.filter(|&it| function.values[it].ty == Type::Ptr) else {
                    continue;
                };
                let operand = |index: usize| self.identity(function, inst.args[index]);
                self.values[result.index()] = match inst.op {
                    Op::Copy => operand(0),
                    Op::Rc(op) if RcOp::forwards(op) => operand(0),
                    Op::Select if operand(1).root == operand(2).root => operand(1),
                    Op::Offset(bytes) if found.get(&result).is_none() => {
                        let Address { base, offset } = operand(0).address;
                        let offset = offset.zip(bytes).and_then(|(a, b)| a.checked_add(b));
                        Identity { root: result, address: Address { base, offset } }
                    }
                    Op::Load { .. } if !inst.effects.contains(Effects::SYNCS) => {
                        let earlier =
                            loads.iter().find(|load| self.same_address(function, load.0, inst.args[0]));
                        let twin = found.get(&result).or(earlier.map(|load| &load.1)).copied();
                        if twin.is_none() && loads.len() < IN_VIEW {
                            loads.push((inst.args[0], result));
                        }
                        twin.map_or(Identity::of(result), |twin| self.identity(function, twin))
                    }
                    _ => Identity::of(result),
                };
            }
        }
    }

    /// The one root that a phi can be, or an earlier phi of its block with the same inputs.
    fn phi_twin(&self, function: &Function, layout: &Layout, block: Block, index: usize) -> Option<Value> {
        let (params, preds) = (&function.blocks[block].params, layout.cfg.preds(block));
        if function.values[params[index]].ty != Type::Ptr {
            return None;
        }
        let inputs =
            |index: usize| preds.iter().map(move |&edge| self.root(function, function[edge].args[index]));
        let mut others = inputs(index).filter(|&input| input != params[index]);
        let first = others.next()?;
        if others.all(|input| input == first) {
            return Some(first);
        }
        (index.saturating_sub(IN_VIEW)..index)
            .find(|&other| inputs(other).eq(inputs(index)))
            .map(|it| params[it])
    }
}

/// Whether a store of a pointer is to another field than `address`, of what is plainly the same object.
fn is_other_field(function: &Function, store: &InstData, address: Value) -> bool {
    let field = |address: Value| match function.producer(function.resolve(address)) {
        Some(InstData { op: Op::Offset(Some(bytes)), args, .. }) => (function.resolve(args[0]), *bytes),
        _ => (function.resolve(address), 0),
    };
    let (written, read) = (field(store.args[0]), field(address));
    function.values[store.args[1]].ty == Type::Ptr
        && written.0 == read.0
        && i64::from(written.1.abs_diff(read.1)) >= POINTER_BYTES
}
