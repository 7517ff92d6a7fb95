//! What each of Cranelift's instructions means to arcsat. One that has no case here is known by its effects.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::instructions::CallInfo;
use cranelift_codegen::ir::{self as clif, InstructionData, Opcode};

use super::body::{Lowering, opaque};
use super::pointers::{constant, tested};
use super::symbols::{Kind, key};
use crate::ir::{
    Args, BinaryOp, Call, Comparison, Effects, FuncId, InstData, Op, RcOp, Tail, Type, Value, ValueDef,
};

/// Integer arithmetic that can accumulate in a loop. Shifts are left out, since Cranelift's wrap their amount.
pub const ARITHMETIC: [(Opcode, BinaryOp); 10] = [
    (Opcode::Iadd, BinaryOp::Add),
    (Opcode::Isub, BinaryOp::Sub),
    (Opcode::Imul, BinaryOp::Mul),
    (Opcode::Band, BinaryOp::And),
    (Opcode::Bor, BinaryOp::Or),
    (Opcode::Bxor, BinaryOp::Xor),
    (Opcode::Smin, BinaryOp::Smin),
    (Opcode::Smax, BinaryOp::Smax),
    (Opcode::Umin, BinaryOp::Umin),
    (Opcode::Umax, BinaryOp::Umax),
];

pub const COMPARISONS: [(IntCC, Comparison); 3] = [
    (IntCC::Equal, Comparison::Eq),
    (IntCC::NotEqual, Comparison::Ne),
    (IntCC::SignedLessThan, Comparison::Lt),
];

fn effects(data: &InstructionData, dfg: &clif::DataFlowGraph) -> Effects {
    use Opcode::*;
    let opcode = data.opcode();
    let accesses = opcode.can_load() || opcode.can_store();
    let mut effects = match opcode {
        AtomicCas | AtomicLoad | AtomicRmw | AtomicStore | Fence => {
            Effects::SYNCS | Effects::READS | Effects::WRITES
        }
        GetFramePointer | GetStackPointer | GetReturnAddress | GetExceptionHandlerAddress => {
            Effects::FRAME | Effects::READS
        }
        GetPinnedReg => Effects::READS,
        StackSwitch => Effects::UNKNOWN | Effects::FRAME,
        _ if opcode.other_side_effects() => Effects::UNKNOWN,
        _ if opcode.can_load() => Effects::READS,
        _ if opcode.can_store() => Effects::WRITES,
        _ => Effects::empty(),
    };
    if opcode.can_trap() || accesses && data.memflags_trap_code(dfg).is_some() {
        effects |= Effects::TRAPS;
    }
    effects
}

impl Lowering<'_, '_> {
    pub fn inst(&mut self, inst: clif::Inst) {
        let dfg = &self.source.dfg;
        let (data, args, results) = (&dfg.insts[inst], dfg.inst_args(inst), dfg.inst_results(inst));
        self.at = Some(inst);
        let known = match *data {
            InstructionData::UnaryImm { .. } => return,
            InstructionData::Jump { .. } => return self.branch(inst, InstData::new(Op::Jump, &[])),
            InstructionData::Brif { arg, .. } => {
                let condition = self.condition(arg);
                return self.branch(inst, InstData::new(Op::Branch, &[condition]));
            }
            InstructionData::BranchTable { arg, .. } => {
                let index = self.value(arg);
                return self.branch(inst, InstData::new(Op::Switch, &[index]));
            }
            InstructionData::Trap { .. } => {
                self.helper(opaque(&[], Effects::TRAPS | Effects::WRITES));
                Some(InstData::new(Op::Unreachable, &[]))
            }
            InstructionData::MultiAry { opcode: Opcode::Return, .. } => Some(self.leave(args)),
            _ if data.opcode().is_call() && data.opcode() != Opcode::StackSwitch => return self.call(inst),
            InstructionData::Load { arg, offset, .. } => Some(self.load(inst, arg, offset.into())),
            InstructionData::Store { args: [value, base], offset, .. } => {
                let args = [self.address(base, offset.into()), self.value(value)];
                Some(InstData { effects: effects(data, dfg), ..InstData::new(Op::Store, &args) })
            }
            InstructionData::StackAddr { .. }
            | InstructionData::DynamicStackAddr { .. }
            | InstructionData::FuncAddr { .. }
            | InstructionData::UnaryGlobalValue { .. } => {
                let Some(address) = self.symbol(inst) else { return self.unknown(inst) };
                let inst = self.push(address);
                return self.define(inst, results[0], Some(Type::Ptr));
            }
            InstructionData::ExceptionHandlerAddress { .. } => {
                // It names a block by its terminator, which a loop would move.
                self.program.module.functions[self.id].no_tail_calls = true;
                None
            }
            InstructionData::Ternary { opcode: Opcode::Select, args: [condition, a, b] } => {
                let result = self.value(results[0]);
                let ty = self.ty(result);
                let args = [self.condition(condition), self.value_as(a, ty), self.value_as(b, ty)];
                Some(InstData::new(Op::Select, &args))
            }
            InstructionData::IntCompare { args, cond, .. } => Some(self.compare(inst, cond, args)),
            InstructionData::Binary { opcode, args } => self.arithmetic(inst, opcode, args),
            _ => None,
        };
        let Some(known) = known else { return self.unknown(inst) };
        let ty =
            matches!(known.op, Op::Compare(_)).then(|| self.program.ty(dfg.value_type(results[0]), false));
        let known = self.push(known);
        self.define_all(known, results, ty);
    }

    fn unknown(&mut self, inst: clif::Inst) {
        let dfg = &self.source.dfg;
        let args = self.values(dfg.inst_args(inst));
        let opaque = self.push(opaque(&args, effects(&dfg.insts[inst], dfg)));
        self.define_all(opaque, dfg.inst_results(inst), None);
    }

    fn null(&mut self) -> Value {
        self.body.add_value(ValueDef::Null, Type::Ptr)
    }

    /// A number that is zero if the value is.
    fn condition(&mut self, old: clif::Value) -> Value {
        let value = self.value(old);
        let ty = self.program.ty(self.source.dfg.value_type(old), false);
        if self.ty(value) != Type::Ptr {
            return self.value_as(old, ty);
        }
        let null = self.null();
        self.compute(InstData::new(Op::Compare(Comparison::Ne), &[value, null]), Type::Int(8))
    }

    fn compare(&mut self, inst: clif::Inst, cond: IntCC, args: [clif::Value; 2]) -> InstData {
        let dfg = &self.source.dfg;
        let how = COMPARISONS.iter().find(|it| it.0 == cond).map_or(Comparison::Other, |it| it.1);
        let is_zero = |&arg: &clif::Value| constant(dfg, arg) == Some(0);
        if let Some(test) = (!args.iter().any(is_zero)).then(|| self.test(inst)).flatten() {
            return test;
        }
        let types = args.map(|arg| self.value(arg)).map(|value| self.ty(value));
        let ty = if types[0].holds_pointer() { types[0] } else { types[1] };
        InstData::new(Op::Compare(how), &args.map(|arg| self.value_as(arg, ty)))
    }

    /// A test of a pointer's bits needs its object no more than a comparison with null does.
    fn test(&mut self, inst: clif::Inst) -> Option<InstData> {
        let pointer = self.value(tested(&self.source.dfg, inst)?);
        (self.ty(pointer) == Type::Ptr)
            .then(|| InstData::new(Op::Compare(Comparison::Other), &[pointer, self.null()]))
    }

    fn arithmetic(&mut self, inst: clif::Inst, opcode: Opcode, args: [clif::Value; 2]) -> Option<InstData> {
        if let Some(test) = self.test(inst) {
            return Some(test);
        }
        let (dfg, op) = (&self.source.dfg, ARITHMETIC.iter().find(|it| it.0 == opcode)?.1);
        let result = dfg.first_result(inst);
        let [a, b, sum] = [args[0], args[1], result].map(|value| self.value(value));
        let (base, index) = match (self.ty(a), self.ty(b), self.ty(sum), op) {
            (Type::Int(_), Type::Int(_), Type::Int(_), _) => {
                return Some(InstData::new(Op::Binary(op), &[a, b]));
            }
            // What has a count is an object of its own, as when a header is skipped.
            _ if self.pointers.is_counted(result) => return None,
            (Type::Ptr, Type::Int(_), Type::Ptr, BinaryOp::Add | BinaryOp::Sub) => (a, b),
            (Type::Int(_), Type::Ptr, Type::Ptr, BinaryOp::Add) => (b, a),
            _ => return None,
        };
        let bytes = match self.body.values[index].def {
            ValueDef::Int(bytes) if op == BinaryOp::Sub => bytes.checked_neg(),
            ValueDef::Int(bytes) => Some(bytes),
            _ => None,
        };
        Some(match bytes.and_then(|bytes| i32::try_from(bytes).ok()) {
            Some(bytes) => InstData::new(Op::Offset(Some(bytes)), &[base]),
            None => InstData::new(Op::Offset(None), &[base, index]),
        })
    }

    fn address(&mut self, base: clif::Value, bytes: i32) -> Value {
        let base = self.value_as(base, Type::Ptr);
        if bytes == 0 {
            base
        } else {
            self.compute(InstData::new(Op::Offset(Some(bytes)), &[base]), Type::Ptr)
        }
    }

    fn load(&mut self, inst: clif::Inst, base: clif::Value, bytes: i32) -> InstData {
        let (dfg, address) = (&self.source.dfg, self.address(base, bytes));
        if dfg.insts[inst].memflags_data(dfg).is_some_and(|flags| flags.can_move()) {
            // The load may run at any later time. An address that becomes a number is needed for ever after.
            self.pure(&[address], Type::Int(64));
        }
        let effects = effects(&dfg.insts[inst], dfg);
        InstData { effects, ..InstData::new(Op::Load { immutable: false }, &[address]) }
    }

    /// The address of a stack slot, a function or a data object.
    fn symbol(&mut self, inst: clif::Inst) -> Option<InstData> {
        let source = self.source;
        let (name, offset) = match source.dfg.insts[inst] {
            InstructionData::FuncAddr { func_ref, .. } => (Some(&source.dfg.ext_funcs[func_ref].name), 0),
            InstructionData::UnaryGlobalValue { global_value, .. } => match &source.global_values
                [global_value]
            {
                clif::GlobalValueData::Symbol { name, offset, tls: false, .. } => (Some(name), offset.bits()),
                _ => return None,
            },
            InstructionData::StackAddr { offset, .. } => (None, offset.into()),
            _ => (None, 0),
        };
        let base = match name.map(|name| key(source, name)) {
            None => self.slot(inst),
            Some(key) => {
                let function = self.program.expose(&key).map(ValueDef::Function);
                let def = function.unwrap_or_else(|| ValueDef::Global(self.program.data(&key)));
                let base = self.body.add_value(def, Type::Ptr);
                self.links.slots.push((base, inst));
                base
            }
        };
        Some(InstData::new(if offset == 0 { Op::Copy } else { Op::Offset(offset.try_into().ok()) }, &[base]))
    }

    fn leave(&mut self, results: &[clif::Value]) -> InstData {
        let result = match (self.program.module.functions[self.id].result, results) {
            (None, _) => None,
            (Some(stated), &[result]) => Some(self.value_as(result, stated.ty)),
            (Some(stated), _) => {
                let parts = self.values(results);
                Some(self.pure(&parts, stated.ty))
            }
        };
        InstData::new(Op::Return, result.as_slice())
    }

    fn call(&mut self, inst: clif::Inst) {
        let dfg = &self.source.dfg;
        let data = &dfg.insts[inst];
        let (import, args) = match data.analyze_call(&dfg.value_lists, &dfg.exception_tables) {
            CallInfo::Direct(import, args) | CallInfo::DirectWithSig(import, _, args) => (Some(import), args),
            CallInfo::Indirect(_, args) => (None, args),
            CallInfo::NotACall => return self.unknown(inst),
        };
        let Some(signature) = dfg.call_signature(inst).map(|it| &dfg.signatures[it]) else {
            return self.unknown(inst);
        };
        // A call that may be patched out, or that mistakes its callee's type, keeps no contract.
        let callee =
            import.filter(|&import| !dfg.ext_funcs[import].patchable).map(|import| self.imports[import]);
        let callee = callee.filter(|&callee| {
            let declared = &self.program.callees[callee].signature;
            (&declared.params, &declared.returns) == (&signature.params, &signature.returns)
        });
        let plain = dfg.user_stack_map_entries(inst).is_none() && !self.source.debug_tags.has(inst);
        if plain && data.opcode() == Opcode::Call && callee.is_some_and(|callee| self.count(inst, callee)) {
            return;
        }

        let tail = if data.opcode().is_return() { Tail::Must } else { Tail::Unmarked };
        let mut call = Call { callee, tail, fixed: !plain, ..Call::default() };
        let mut operands = Args::new();
        for (index, &arg) in args.iter().enumerate() {
            operands.push(match callee {
                Some(callee) => self.value_as(arg, self.program.module.functions[callee].params[index].ty),
                None => self.value(arg),
            });
        }
        let table = data.exception_table().map(|table| &dfg.exception_tables[table]);
        for item in table.iter().flat_map(|table| table.items()) {
            if let clif::ExceptionTableItem::Context(context) = item {
                operands.push(self.value(context));
                call.extra += 1;
            }
        }
        let result = match (callee, import) {
            (Some(callee), _) => self.program.module.functions[callee].result,
            (None, import) => {
                operands.push(match import {
                    Some(import) => {
                        let key = self.program.callees[self.imports[import]].key.clone();
                        self.program.expose(&key);
                        self.pure(&[], Type::Ptr)
                    }
                    None => self.value_as(dfg.inst_args(inst)[0], Type::Ptr),
                });
                self.program.result(signature, Kind::Unknown)
            }
        };
        let (call, result) = (self.push(InstData::new(Op::Call(call), &operands)), result.map(|it| it.ty));
        match table {
            Some(table) => self.handlers(call, table, result),
            None if tail == Tail::Must => {
                let own = self.program.module.functions[self.id].result;
                let result = own.map(|own| self.new_result(call, own.ty));
                // The two may state different kinds for one type, and nothing can come between to convert it.
                let stated = callee.and_then(|callee| self.program.module.functions[callee].result);
                if let Op::Call(call) = &mut self.body.insts[call].op {
                    call.fixed |= stated.map(|it| it.ty) != own.map(|it| it.ty);
                }
                self.helper(InstData::new(Op::Return, result.as_slice()));
            }
            None => self.define_all(call, dfg.inst_results(inst), result),
        }
    }

    /// Lowers a call as an operation of the runtime, if it is one.
    fn count(&mut self, inst: clif::Inst, callee: FuncId) -> bool {
        let dfg = &self.source.dfg;
        let Some(op) = self.program.callees[callee].op else { return false };
        let (pointers, count) = dfg.inst_args(inst).split_at(op.pointers());
        if count.iter().any(|&count| constant(dfg, count).is_none_or(|times| times < 0)) {
            return false;
        }
        let mut args: Args = pointers.iter().map(|&arg| self.value_as(arg, Type::Ptr)).collect();
        args.extend(self.values(count));
        let precise = op == RcOp::Release && !self.program.runtime.early_death;
        let new = self.push(InstData { precise, ..InstData::new(Op::Rc(op), &args) });
        for &result in dfg.inst_results(inst) {
            let ty = self.program.ty(dfg.value_type(result), op != RcOp::IsUnique);
            self.define(new, result, Some(ty));
        }
        true
    }
}
