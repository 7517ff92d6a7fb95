//! Which of Cranelift's integers may be pointers.
//!
//! A value is one if it *may come* from a pointer and *may matter* as one. Both spread along the same flows:
//! operand to result, and argument to block parameter. A loaded number that is only added up and returned as
//! plain is thus no pointer, but one that is stored or passed to unknown code may be.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::instructions::CallInfo;
use cranelift_codegen::ir::{self as clif, InstructionData, Opcode};
use cranelift_entity::{EntityRef, PrimaryMap};
use fixedbitset::FixedBitSet;

use super::program::Program;
use super::symbols::Kind;
use crate::ir::{FuncId, Function, Param, RcOp};

/// Objects are aligned, so these bits of a word can be tested without needing the object.
const LOW_BITS: i64 = 7;

pub struct Pointers {
    may_come: FixedBitSet,
    may_matter: FixedBitSet,
    /// The operands of counting operations.
    counted: FixedBitSet,
}

impl Pointers {
    pub fn new(
        program: &Program,
        own: &Function,
        function: &clif::Function,
        imports: &PrimaryMap<clif::FuncRef, FuncId>,
    ) -> Self {
        let none = FixedBitSet::with_capacity(function.dfg.num_values());
        let found = Self { may_come: none.clone(), may_matter: none.clone(), counted: none };
        let mut scan =
            Scan { program, own, function, imports, found, flows: Vec::new(), equalities: Vec::new() };
        let params = function.layout.entry_block().map_or(&[][..], |entry| function.dfg.block_params(entry));
        params.iter().zip(&own.params).filter(|it| it.1.ty.holds_pointer()).for_each(|it| scan.comes(*it.0));
        for block in function.layout.blocks() {
            function.layout.block_insts(block).for_each(|inst| scan.inst(inst));
        }

        let Scan { mut found, flows, equalities, .. } = scan;
        spread(&mut found.may_come, flows.iter().copied());
        // The address of a dead object may equal that of a new one.
        for pair in equalities.iter().filter(|pair| pair.iter().all(|&it| found.may_come[it])) {
            found.may_matter.extend(*pair);
        }
        spread(&mut found.may_matter, flows.iter().map(|&(from, to)| (to, from)));
        found
    }

    pub fn has(&self, value: clif::Value) -> bool {
        self.may_come[value.index()] && self.may_matter[value.index()]
    }

    pub fn is_counted(&self, value: clif::Value) -> bool {
        self.counted[value.index()]
    }
}

/// The value of an `iconst`, sign-extended.
pub fn constant(dfg: &clif::DataFlowGraph, value: clif::Value) -> Option<i64> {
    let InstructionData::UnaryImm { imm, .. } = dfg.insts[dfg.value_def(value).inst()?] else { return None };
    let unused = 64 - dfg.value_type(value).bits();
    Some(imm.bits() << unused >> unused)
}

/// The operand of an instruction that only tests it against a constant, and so needs no object.
pub fn tested(dfg: &clif::DataFlowGraph, inst: clif::Inst) -> Option<clif::Value> {
    let (args, most) = match dfg.insts[inst] {
        InstructionData::Binary { opcode: Opcode::Band, args } => (args, LOW_BITS as u64),
        InstructionData::IntCompare { args, .. } => (args, u64::MAX),
        _ => return None,
    };
    let fits = |value| constant(dfg, value).is_some_and(|it| it as u64 <= most);
    (0..2).find(|&side| fits(args[1 - side])).map(|side| args[side])
}

/// Adds to a set all that its members flow to.
fn spread(set: &mut FixedBitSet, flows: impl ExactSizeIterator<Item = (usize, usize)>) {
    const END: u32 = u32::MAX;
    let (mut first, mut lists) = (vec![END; set.len()], Vec::with_capacity(flows.len()));
    for (index, (from, to)) in (0..).zip(flows) {
        lists.push((to, std::mem::replace(&mut first[from], index)));
    }
    let mut work: Vec<_> = set.ones().collect();
    while let Some(from) = work.pop() {
        let mut at = first[from];
        while let Some(&(to, next)) = lists.get(at as usize) {
            work.extend((!set.put(to)).then_some(to));
            at = next;
        }
    }
}

struct Scan<'a> {
    program: &'a Program<'a>,
    own: &'a Function,
    function: &'a clif::Function,
    imports: &'a PrimaryMap<clif::FuncRef, FuncId>,
    found: Pointers,
    flows: Vec<(usize, usize)>,
    equalities: Vec<[usize; 2]>,
}

impl Scan<'_> {
    fn index(&self, value: clif::Value) -> usize {
        self.function.dfg.resolve_aliases(value).index()
    }

    fn comes(&mut self, value: clif::Value) {
        self.found.may_come.insert(self.index(value));
    }

    fn matters(&mut self, value: clif::Value) {
        self.found.may_matter.insert(self.index(value));
    }

    /// Whether a value may be a pointer where it crosses a call as `stated`.
    fn crosses(&self, value: clif::Value, stated: Option<&Param>) -> bool {
        stated.is_none_or(|param| param.ty.holds_pointer())
            && self.program.may_point(self.function.dfg.value_type(value), Kind::Unknown)
    }

    fn inst(&mut self, inst: clif::Inst) {
        let dfg = &self.function.dfg;
        let (data, args, results) = (&dfg.insts[inst], dfg.inst_args(inst), dfg.inst_results(inst));
        let opcode = data.opcode();
        for edge in data.branch_destination(&dfg.jump_tables, &dfg.exception_tables) {
            for (arg, &param) in
                edge.args(&dfg.value_lists).zip(dfg.block_params(edge.block(&dfg.value_lists)))
            {
                match arg.as_value() {
                    Some(arg) => self.flows.push((self.index(arg), param.index())),
                    None => self.comes(param),
                }
            }
        }
        match *data {
            _ if opcode.is_call() && opcode != Opcode::StackSwitch => self.call(inst),
            _ if opcode.is_return() => {
                let leaving = args.iter().filter(|&&arg| self.crosses(arg, self.own.result.as_ref()));
                leaving
                    .collect::<smallvec::SmallVec<[_; 2]>>()
                    .into_iter()
                    .for_each(|&arg| self.matters(arg));
            }
            InstructionData::IntCompare { cond: IntCC::Equal | IntCC::NotEqual, args, .. } => {
                self.equalities.push(args.map(|arg| self.index(arg)));
            }
            InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. } => {}
            InstructionData::UnaryImm { .. } => {}
            _ if tested(dfg, inst).is_some() => {}
            _ if opcode.can_load() || opcode.can_store() || opcode.other_side_effects() => {
                args.iter().for_each(|&arg| self.matters(arg));
                results.iter().for_each(|&result| self.comes(result));
            }
            _ if args.is_empty() => {
                let is_address =
                    |result: &&clif::Value| dfg.value_type(**result) == self.program.symbols.pointer;
                results.iter().find(is_address).into_iter().for_each(|&result| self.comes(result));
            }
            _ => {
                for &arg in &args[usize::from(opcode == Opcode::Select)..] {
                    let from = self.index(arg);
                    self.flows.extend(results.iter().map(|result| (from, result.index())));
                }
            }
        }
    }

    fn call(&mut self, inst: clif::Inst) {
        let (dfg, program) = (&self.function.dfg, self.program);
        let (callee, args) = match dfg.insts[inst].analyze_call(&dfg.value_lists, &dfg.exception_tables) {
            CallInfo::Direct(callee, args) | CallInfo::DirectWithSig(callee, _, args) => {
                (Some(self.imports[callee]), args)
            }
            _ => (None, dfg.inst_args(inst)),
        };
        let op = callee.and_then(|callee| program.callees[callee].op);
        let callee = callee.map(|callee| &program.module.functions[callee]);
        for (index, &arg) in args.iter().enumerate() {
            if self.crosses(arg, callee.and_then(|callee| callee.params.get(index))) {
                self.matters(arg);
            }
        }
        if let (Some(_), Some(&object)) = (op, args.first()) {
            self.comes(object);
            self.found.counted.insert(self.index(object));
        }
        for &result in dfg.inst_results(inst).iter().filter(|_| op != Some(RcOp::IsUnique)) {
            if self.crosses(result, callee.and_then(|callee| callee.result.as_ref())) {
                self.comes(result);
            }
        }
    }
}
