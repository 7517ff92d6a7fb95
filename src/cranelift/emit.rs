//! Writes new instructions and constants as Cranelift's.

use cranelift_codegen::ir::{self as clif, InstructionData, Opcode};

use super::Error;
use super::apply::Editor;
use super::inst::{ARITHMETIC, COMPARISONS};
use super::program::Program;
use crate::host::{Changes, Edit, Place};
use crate::ir::{BinaryOp, Edge, Function, InstData, Op, RcOp, Value, ValueDef};

/// Refuses a result that cannot be written, before anything is.
pub fn check(program: &Program, changes: &Changes<clif::Inst>) -> Result<(), Error> {
    let mut provided = hashbrown::HashSet::new();
    for edits in &changes.functions {
        let function = &changes.module.functions[edits.id];
        for edit in &edits.edits {
            let Edit::Insert { data, .. } = edit else { continue };
            if let Some(op) = data.rc().filter(|&op| provided.insert(op) && program.provider(op).is_none()) {
                let names = program.runtime.operation(op).map(|operation| operation.names.join("` or `"));
                return Err(Error::MissingSymbol(names.unwrap_or_default()));
            }
            if !can_write(program, function, data) {
                return Err(Error::Unsupported {
                    function: function.name.clone(),
                    inst: format!("{:?}", data.op),
                });
            }
        }
    }
    Ok(())
}

/// Whether an instruction can be written from nothing but its description.
fn is_plain(data: &InstData) -> bool {
    match data.op {
        Op::Rc(_) | Op::Keep | Op::Nop | Op::Copy | Op::Select | Op::Store => true,
        Op::Jump | Op::Branch | Op::Return | Op::Unreachable => true,
        Op::Binary(op) => ARITHMETIC.iter().any(|it| it.1 == op),
        Op::Compare(how) => COMPARISONS.iter().any(|it| it.1 == how),
        _ => false,
    }
}

fn can_write(program: &Program, function: &Function, data: &InstData) -> bool {
    let has_type = |&value: &Value| program.clif_type(function.values[value].ty).is_some();
    let is_copy = data.origin.is_some_and(|origin| function.insts[origin].op == data.op);
    data.args.iter().chain(&data.result).all(has_type) && (is_plain(data) || is_copy)
}

/// The value of this width that leaves the other operand of `op` as it is.
fn identity(op: BinaryOp, bits: u32) -> i64 {
    match op {
        BinaryOp::Mul => 1,
        BinaryOp::And | BinaryOp::Umin => -1,
        BinaryOp::Smin => i64::MAX >> (64 - bits),
        BinaryOp::Smax => i64::MIN >> (64 - bits),
        _ => 0,
    }
}

impl Editor<'_> {
    pub fn ty(&self, value: Value) -> clif::Type {
        self.program.clif_type(self.after.values[value].ty).expect("no pass moves a tuple")
    }

    /// What Cranelift's instructions called a value before any edit.
    pub fn old_value(&mut self, mut value: Value) -> clif::Value {
        while let Some(operand) = self.converted(self.before, value) {
            value = operand;
        }
        self.value(value)
    }

    /// The operand of a helper that only gives a value another type.
    fn converted(&self, function: &Function, value: Value) -> Option<Value> {
        let helper = function.values.get(value).and_then(|_| function.producer(value))?;
        helper.args.first().copied().filter(|_| self.links.values[value].is_none())
    }

    pub fn value(&mut self, mut value: Value) -> clif::Value {
        while let Some(operand) = self.converted(self.after, value) {
            value = self.after.resolve(operand);
        }
        let (def, linked) = (self.after.values[value].def, self.links.values[value].expand());
        self.loose_constants |= linked.is_none() || !matches!(def, ValueDef::Param(_) | ValueDef::Result(_));
        linked.unwrap_or_else(|| self.constant(value))
    }

    /// A constant, or the address of a symbol or a stack slot. It is placed at its uses later.
    fn constant(&mut self, value: Value) -> clif::Value {
        let (data, ty) = (self.after.values[value], self.ty(value));
        let twin = |other: &Value| *other == value || self.after.values[*other] == data;
        if let Some(&(_, inst)) = self.links.slots.iter().find(|it| twin(&it.0)) {
            let mut address = self.function.dfg.insts[inst];
            match &mut address {
                InstructionData::StackAddr { offset, .. } => *offset = 0.into(),
                InstructionData::UnaryGlobalValue { global_value, .. } => {
                    let mut symbol = self.function.global_values[*global_value].clone();
                    if let clif::GlobalValueData::Symbol { offset, .. } = &mut symbol {
                        *offset = 0.into();
                    }
                    *global_value = self.function.create_global_value(symbol);
                }
                _ => {}
            }
            return self.unplaced(address, ty);
        }
        let number = match data.def {
            ValueDef::Int(number) => number,
            ValueDef::Identity(op) => identity(op, ty.bits()),
            ValueDef::Null | ValueDef::Undef => 0,
            _ => {
                let old =
                    self.before.values.keys().filter(twin).find_map(|it| self.links.values[it].expand());
                return old.expect("a pass makes no constant of the host's");
            }
        };
        self.number(number, ty)
    }

    /// A constant of any type. Only integers of a word or less can be other than zero.
    fn number(&mut self, number: i64, ty: clif::Type) -> clif::Value {
        use clif::types::{F16, F32, F64, F128, I64, I128};
        self.loose_constants = true;
        let data = match ty {
            F16 => InstructionData::UnaryIeee16 {
                opcode: Opcode::F16const,
                imm: clif::immediates::Ieee16::with_bits(0),
            },
            F32 => InstructionData::UnaryIeee32 { opcode: Opcode::F32const, imm: 0.0.into() },
            F64 => InstructionData::UnaryIeee64 { opcode: Opcode::F64const, imm: 0.0.into() },
            I128 => {
                let zero = InstructionData::Unary { opcode: Opcode::Uextend, arg: self.number(0, I64) };
                // It is placed now, so that its operand is too.
                let (zero, layout) = (self.make(zero, ty), &mut self.function.layout);
                let first = layout.entry_block().and_then(|entry| layout.first_inst(entry));
                match (first, layout.entry_block()) {
                    (Some(first), _) => layout.insert_inst(zero, first),
                    (None, entry) => entry.into_iter().for_each(|entry| layout.append_inst(zero, entry)),
                }
                return self.function.dfg.first_result(zero);
            }
            _ if ty.is_int() => {
                let imm = (number as u64 & u64::MAX >> (64 - ty.bits())) as i64;
                InstructionData::UnaryImm { opcode: Opcode::Iconst, imm: imm.into() }
            }
            _ => InstructionData::UnaryConst {
                opcode: if ty == F128 { Opcode::F128const } else { Opcode::Vconst },
                constant_handle: self.function.dfg.constants.insert(vec![0; ty.bytes() as usize].into()),
            },
        };
        self.unplaced(data, ty)
    }

    fn make(&mut self, data: InstructionData, ty: clif::Type) -> clif::Inst {
        let inst = self.function.dfg.make_inst(data);
        self.function.dfg.make_inst_results(inst, ty);
        inst
    }

    fn unplaced(&mut self, data: InstructionData, ty: clif::Type) -> clif::Value {
        let inst = self.make(data, ty);
        self.function.dfg.first_result(inst)
    }

    fn operation(&mut self, op: RcOp) -> clif::FuncRef {
        if let Some(&import) = self.operations.get(&op) {
            return import;
        }
        let (key, signature) = self.program.provider(op).expect("`check` found it");
        let import = self.import(&key, &signature, false);
        *self.operations.entry(op).or_insert(import)
    }

    fn list(&mut self, values: &[clif::Value]) -> clif::ValueList {
        clif::ValueList::from_slice(values, &mut self.function.dfg.value_lists)
    }

    pub fn insert(
        &mut self,
        at: Place<clif::Inst>,
        data: &InstData,
        edges: &[Edge],
        origin: Option<clif::Inst>,
    ) {
        if matches!(data.op, Op::Keep | Op::Nop) {
            return;
        }
        if !is_plain(data) {
            // The copy of a helper needs no code.
            return origin.into_iter().for_each(|origin| self.copy(origin, data, at));
        }
        let mut args: Vec<_> = data.args.iter().map(|&arg| self.value(arg)).collect();
        let new = match data.op {
            Op::Copy => return data.result.into_iter().for_each(|result| self.define(result, args[0])),
            Op::Rc(op) => {
                let func_ref = self.operation(op);
                if let Some(&ValueDef::Int(times)) =
                    data.args.get(op.pointers()).map(|&it| &self.after.values[it].def)
                {
                    let dfg = &self.function.dfg;
                    args[1] = self.number(
                        times,
                        dfg.signatures[dfg.ext_funcs[func_ref].signature].params[1].value_type,
                    );
                }
                InstructionData::Call { opcode: Opcode::Call, args: self.list(&args), func_ref }
            }
            Op::Store => InstructionData::Store {
                opcode: Opcode::Store,
                args: [args[1], args[0]],
                flags: self.function.dfg.mem_flags.insert_unchecked(clif::MemFlagsData::new()),
                offset: 0.into(),
            },
            Op::Select => {
                InstructionData::Ternary { opcode: Opcode::Select, args: [args[0], args[1], args[2]] }
            }
            Op::Binary(op) => {
                let opcode = ARITHMETIC.iter().find(|it| it.1 == op).expect("`check` found it").0;
                InstructionData::Binary { opcode, args: [args[0], args[1]] }
            }
            Op::Compare(how) => {
                let cond = COMPARISONS.iter().find(|it| it.1 == how).expect("`check` found it").0;
                InstructionData::IntCompare { opcode: Opcode::Icmp, args: [args[0], args[1]], cond }
            }
            Op::Jump => InstructionData::Jump { opcode: Opcode::Jump, destination: self.edge(&edges[0]) },
            Op::Branch => {
                let blocks = [self.edge(&edges[0]), self.edge(&edges[1])];
                InstructionData::Brif { opcode: Opcode::Brif, arg: args[0], blocks }
            }
            Op::Return => InstructionData::MultiAry { opcode: Opcode::Return, args: self.list(&args) },
            _ => InstructionData::Trap { opcode: Opcode::Trap, code: clif::TrapCode::unwrap_user(1) },
        };
        let ty =
            new.typevar_operand(&self.function.dfg.value_lists).map(|it| self.function.dfg.value_type(it));
        let inst = self.make(new, ty.unwrap_or(clif::types::INVALID));
        self.finish(inst, at, origin);
        if let Some(result) = data.result {
            // An operation that forwards its operand need not return it.
            self.define(
                result,
                self.function.dfg.inst_results(inst).first().map_or_else(|| args[0], |&it| it),
            );
        }
    }

    /// Adds a copy of `origin`, which may be removed already, with the operands of `data`.
    fn copy(&mut self, origin: clif::Inst, data: &InstData, at: Place<clif::Inst>) {
        let dfg = &mut self.function.dfg;
        let new = dfg.insts[origin].deep_clone(&mut dfg.value_lists);
        let operand = new.typevar_operand(&dfg.value_lists).map(|operand| dfg.value_type(operand));
        let operand = operand.filter(|_| new.opcode().constraints().requires_typevar_operand());
        let inst =
            self.make(new, operand.or(data.result.map(|it| self.ty(it))).unwrap_or(clif::types::INVALID));
        let old = data.origin.iter().flat_map(|&origin| &self.before.insts[origin].args);
        self.substitute(inst, &Vec::from_iter(old.copied().zip(data.args.iter().copied())));
        self.finish(inst, at, Some(origin));
        self.loose_constants = true;
        data.result.into_iter().for_each(|result| self.define(result, self.function.dfg.first_result(inst)));
    }

    fn finish(&mut self, inst: clif::Inst, at: Place<clif::Inst>, origin: Option<clif::Inst>) {
        self.place(inst, at);
        if let Some(position) =
            origin.map(|origin| self.function.srcloc(origin)).filter(|it| !it.is_default())
        {
            self.function.set_srcloc(inst, position);
        }
    }
}
