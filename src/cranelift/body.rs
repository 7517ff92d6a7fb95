//! Lowers the blocks, values and edges of one Cranelift function. [`inst`](super::inst) has the instructions.

use cranelift_codegen::ir::{self as clif, InstructionData};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::pointers::{Pointers, constant};
use super::program::{Links, Program};
use crate::ir::{
    Args, Block, BlockData, Edge, EdgeKind, Effects, FuncId, Function, Inst, InstData, Op, Type, Value,
    ValueDef,
};

/// How many times as often as an edge to a cold block the others are taken.
const HOT: u32 = 1000;

pub struct Lowering<'a, 'p> {
    pub program: &'a mut Program<'p>,
    pub id: FuncId,
    pub source: &'a clif::Function,
    pub imports: &'a PrimaryMap<clif::FuncRef, FuncId>,
    pub pointers: Pointers,
    pub body: Function,
    pub links: Links,
    pub current: Block,
    /// The instruction that is being lowered.
    pub at: Option<clif::Inst>,
    values: SecondaryMap<clif::Value, PackedOption<Value>>,
    blocks: SecondaryMap<clif::Block, PackedOption<Block>>,
    /// The blocks that a `try_call` leads to. Their parameters are results of instructions here.
    landings: SecondaryMap<clif::Block, bool>,
    slots: hashbrown::HashMap<(bool, u32), Value>,
    allocas: Vec<Inst>,
}

/// Gives the function `id` its body.
pub fn lower(
    program: &mut Program,
    id: FuncId,
    source: &clif::Function,
    imports: &PrimaryMap<clif::FuncRef, FuncId>,
) -> Links {
    if source.layout.entry_block().is_none() {
        return Links::default();
    }
    let pointers = Pointers::new(program, &program.module.functions[id], source, imports);
    let mut lowering = Lowering {
        program,
        id,
        source,
        imports,
        pointers,
        body: Function::default(),
        links: Links::default(),
        current: Block::from_u32(0),
        at: None,
        values: SecondaryMap::with_capacity(source.dfg.num_values()),
        blocks: SecondaryMap::with_capacity(source.dfg.num_blocks()),
        landings: SecondaryMap::new(),
        slots: hashbrown::HashMap::new(),
        allocas: Vec::new(),
    };
    lowering.body.insts.reserve(source.dfg.num_insts() * 3 / 2);
    lowering.body.values.reserve(source.dfg.num_values() * 3 / 2);
    lowering.blocks();
    for block in source.layout.blocks() {
        lowering.current = lowering.block(block);
        source.layout.block_insts(block).for_each(|inst| lowering.inst(inst));
    }
    let Lowering { mut body, links, allocas, .. } = lowering;
    let entry = body.entry();
    body.blocks[entry].insts.splice(0..0, allocas);
    let function = &mut program.module.functions[id];
    (function.blocks, function.insts, function.values) = (body.blocks, body.insts, body.values);
    links
}

impl Lowering<'_, '_> {
    fn blocks(&mut self) {
        let (dfg, layout) = (&self.source.dfg, &self.source.layout);
        for table in layout.blocks().filter_map(|block| dfg.insts[layout.last_inst(block)?].exception_table())
        {
            for edge in dfg.exception_tables[table].all_branches() {
                self.landings[edge.block(&dfg.value_lists)] = true;
            }
        }
        for old in layout.blocks() {
            let block = self.body.blocks.push(BlockData::default());
            (self.blocks[old], self.links.blocks[block]) = (block.into(), old.into());
            for (index, &param) in dfg.block_params(old).iter().enumerate().filter(|_| !self.landings[old]) {
                let stated = self.program.module.functions[self.id].params.get(index);
                let ty = match stated.filter(|_| block == self.body.entry()) {
                    Some(stated) => stated.ty,
                    None => self.program.ty(dfg.value_type(param), self.pointers.has(param)),
                };
                let value = self.body.add_param(block, ty);
                (self.values[param], self.links.values[value]) = (value.into(), param.into());
            }
        }
    }

    pub fn block(&self, block: clif::Block) -> Block {
        self.blocks[block].expect("a verified function branches only to blocks in its layout")
    }

    pub fn ty(&self, value: Value) -> Type {
        self.body.values[value].ty
    }

    /// The value for one of Cranelift's. The layout may list a use before its definition.
    pub fn value(&mut self, old: clif::Value) -> Value {
        let dfg = &self.source.dfg;
        let old = dfg.resolve_aliases(old);
        if let Some(value) = self.values[old].expand() {
            return value;
        }
        let (def, ty) = match constant(dfg, old) {
            Some(number) => (ValueDef::Int(number), self.program.ty(dfg.value_type(old), false)),
            None => (ValueDef::Undef, self.program.ty(dfg.value_type(old), self.pointers.has(old))),
        };
        let value = self.body.add_value(def, ty);
        (self.values[old], self.links.values[value]) = (value.into(), old.into());
        value
    }

    /// Like [`value`](Self::value), converted to a type.
    pub fn value_as(&mut self, old: clif::Value, ty: Type) -> Value {
        let value = self.value(old);
        let def = match self.body.values[value].def {
            _ if self.ty(value) == ty => return value,
            ValueDef::Int(0) if ty == Type::Ptr => ValueDef::Null,
            ValueDef::Int(bits) if ty == Type::Ptr && bits as u64 & self.program.symbols.tag_bits != 0 => {
                ValueDef::Global(self.program.immediate(bits))
            }
            ValueDef::Int(_) => ValueDef::Constant(value.as_u32()),
            _ => return self.pure(&[value], ty),
        };
        let converted = self.body.add_value(def, ty);
        self.links.values[converted] = self.links.values[value];
        converted
    }

    pub fn values(&mut self, old: &[clif::Value]) -> Args {
        old.iter().map(|&value| self.value(value)).collect()
    }

    /// Appends an instruction that has no counterpart in Cranelift.
    pub fn helper(&mut self, data: InstData) -> Inst {
        let inst = self.body.insts.push(data);
        self.body.blocks[self.current].insts.push(inst);
        inst
    }

    /// Appends a helper with a result.
    pub fn compute(&mut self, data: InstData, ty: Type) -> Value {
        let inst = self.helper(data);
        self.new_result(inst, ty)
    }

    /// A value that depends on others in some unknown way. With one operand, it is the same bits.
    pub fn pure(&mut self, args: &[Value], ty: Type) -> Value {
        self.compute(opaque(args, Effects::empty()), ty)
    }

    /// Appends what stands for the current instruction.
    pub fn push(&mut self, data: InstData) -> Inst {
        let inst = self.helper(data);
        self.links.insts[inst] = self.at.into();
        inst
    }

    pub fn new_result(&mut self, inst: Inst, ty: Type) -> Value {
        let value = self.body.add_value(ValueDef::Result(inst), ty);
        self.body.insts[inst].result = Some(value);
        value
    }

    /// Makes one of Cranelift's values the result of `inst`, which has the type `ty` if that is given.
    pub fn define(&mut self, inst: Inst, old: clif::Value, ty: Option<Type>) {
        if let (Some(ty), None) = (ty, self.values[old].expand()) {
            let value = self.new_result(inst, ty);
            (self.values[old], self.links.values[value]) = (value.into(), old.into());
            return;
        }
        let value = self.value(old);
        let inst = match ty.filter(|&ty| ty != self.ty(value)) {
            Some(ty) => {
                let result = self.new_result(inst, ty);
                self.links.values[result] = old.into();
                self.helper(opaque(&[result], Effects::empty()))
            }
            None => inst,
        };
        (self.body.values[value].def, self.body.insts[inst].result) = (ValueDef::Result(inst), Some(value));
    }

    /// Like [`define`](Self::define), for any number of results. Several are taken out of a tuple.
    pub fn define_all(&mut self, inst: Inst, results: &[clif::Value], ty: Option<Type>) {
        match (results, ty) {
            ([], _) => {}
            (&[result], _) => self.define(inst, result, ty),
            _ => {
                let tuple = self.new_result(inst, ty.unwrap_or(Type::Mixed(super::program::TUPLE)));
                for &result in results {
                    // It is said to trap so that no pass moves it, since Cranelift has no tuple to move.
                    let part = self.helper(opaque(&[tuple], Effects::TRAPS));
                    self.define(part, result, None);
                }
            }
        }
    }

    /// The address of the stack slot that the current instruction names.
    pub fn slot(&mut self, inst: clif::Inst) -> Value {
        let key = match self.source.dfg.insts[inst] {
            InstructionData::DynamicStackAddr { dynamic_stack_slot, .. } => {
                (true, dynamic_stack_slot.as_u32())
            }
            ref data => (false, data.stack_slot().map_or(0, |slot| slot.as_u32())),
        };
        if let Some(&address) = self.slots.get(&key) {
            return address;
        }
        let alloca = self.body.insts.push(InstData::new(Op::Alloca, &[]));
        let address = self.new_result(alloca, Type::Ptr);
        self.allocas.push(alloca);
        self.links.slots.push((address, inst));
        *self.slots.entry(key).or_insert(address)
    }

    /// Ends the block with a jump, a branch or a switch.
    pub fn branch(&mut self, inst: clif::Inst, data: InstData) {
        let (dfg, layout) = (&self.source.dfg, &self.source.layout);
        let edges = dfg.insts[inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        let is_cold = |edge: &clif::BlockCall| layout.is_cold(edge.block(&dfg.value_lists));
        let weighted = edges.len() > 1 && edges.iter().any(is_cold);
        for old in edges {
            let mut edge = Edge::new(self.block(old.block(&dfg.value_lists)), &[]);
            for (index, arg) in old.args(&dfg.value_lists).filter_map(|arg| arg.as_value()).enumerate() {
                let ty = self.ty(self.body.blocks[edge.to].params[index]);
                edge.args.push(self.value_as(arg, ty));
            }
            edge.weight = weighted.then(|| if is_cold(old) { 1 } else { HOT });
            self.body.blocks[self.current].edges.push(edge);
        }
        self.push(data);
    }

    /// Gives a `try_call` its edges. The blocks that they lead to come later in the layout, and so are empty.
    pub fn handlers(&mut self, call: Inst, table: &clif::ExceptionTableData, result: Option<Type>) {
        let (dfg, from) = (&self.source.dfg, self.current);
        let mut targets = table.all_branches().iter().map(|edge| edge.block(&dfg.value_lists));
        let Some(normal) = targets.next_back() else { return };
        let mut handlers = smallvec::SmallVec::<[Edge; 2]>::new();
        for handler in targets {
            self.current = self.block(handler);
            let pad = self.helper(InstData::new(Op::Pad, &[]));
            self.define_all(pad, dfg.block_params(handler), None);
            handlers.push(Edge { kind: EdgeKind::Unwind, ..Edge::new(self.current, &[]) });
        }
        // A call has one edge for exceptions, so it takes a block to choose among none or several.
        if handlers.len() != 1 {
            self.current = self.body.blocks.push(BlockData::default());
            self.helper(InstData::new(Op::Pad, &[]));
            if handlers.is_empty() {
                self.helper(InstData::new(Op::Throw, &[]));
            }
            let choice = Edge { kind: EdgeKind::Unwind, ..Edge::new(self.current, &[]) };
            self.body.blocks[self.current].edges =
                std::mem::replace(&mut handlers, smallvec::smallvec![choice]);
        }
        self.current = self.block(normal);
        self.define_all(call, dfg.block_params(normal), result);
        handlers.insert(0, Edge::new(self.current, &[]));
        self.body.blocks[from].edges = handlers;
    }
}

pub fn opaque(args: &[Value], effects: Effects) -> InstData {
    InstData { effects, ..InstData::new(Op::Opaque, args) }
}
