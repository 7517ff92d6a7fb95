//! Control: frames, instructions and edges.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::arithmetic::{apply, identity, wrap};
use super::counting::Pools;
use super::heap::{Heap, Kind, Moment, Result, Word};
use super::outcome::{Life, UniquenessTest};
use super::unseen::{Callee, Unseen};
use super::{Counts, Event, Exit, Fault, FaultKind, Options, Outcome, Site};
use crate::ir::{
    Block, Call, Comparison, Edge, EdgeKind, Effects, FuncId, Function, InstData, Module, Op, Tail, Type,
    Value, ValueDef,
};
use crate::runtime::Runtime;

/// The most that all frames together may take: enough for a million calls of a small function.
const STACK_BYTES: usize = 512 << 20;

pub type Words = SmallVec<[Word; 4]>;

struct Frame<'a> {
    id: FuncId,
    function: &'a Function,
    block: Block,
    /// The instruction being executed.
    index: usize,
    /// Where its values start in [`Machine::values`].
    values: usize,
    /// Where its stack slots start in [`Machine::slots`].
    slots: usize,
}

pub struct Machine<'a> {
    pub module: &'a Module,
    pub runtime: &'a Runtime,
    pub options: &'a Options,
    pub heap: Heap,
    pub pools: Pools,
    pub unseen: Unseen,
    pub counts: Counts,
    pub tests: Vec<UniquenessTest>,
    names: PrimaryMap<FuncId, Arc<str>>,
    trace: Vec<Event>,
    frames: Vec<Frame<'a>>,
    values: Vec<Word>,
    slots: Vec<Word>,
    steps: u64,
    greatest_depth: usize,
}

/// How a call ended: with its results, or with `None` by an exception.
pub type Completion = Option<Words>;

impl<'a> Machine<'a> {
    pub fn new(module: &'a Module, runtime: &'a Runtime, entry: FuncId, options: &'a Options) -> Self {
        Self {
            module,
            runtime,
            options,
            heap: Heap::new(module, runtime, options.seed, Moment { time: 0, function: entry, inst: None }),
            pools: Pools::default(),
            unseen: Unseen::default(),
            counts: Counts::default(),
            tests: Vec::new(),
            names: module.functions.values().map(|function| function.name.as_str().into()).collect(),
            trace: Vec::new(),
            frames: Vec::new(),
            values: Vec::new(),
            slots: Vec::new(),
            steps: 0,
            greatest_depth: 0,
        }
    }

    pub fn run(mut self) -> Outcome {
        let result = self.run_entry().map_err(|kind| Fault { kind, site: self.site(self.heap.now) });
        let located = |moment: Option<Moment>| moment.map(|moment| (moment.time, self.site(moment)));
        let objects = self.heap.objects.values().filter(|object| object.kind == Kind::Heap);
        let lives = objects
            .map(|it| (it.number, Life { died: located(it.died), needed: located(it.needed) }))
            .collect();
        let Self { trace, counts, steps, greatest_depth, tests, .. } = self;
        Outcome { result, trace, counts, steps, greatest_depth, lives, tests }
    }

    fn run_entry(&mut self) -> Result<Exit> {
        let entry = self.heap.now.function;
        if !self.module.functions[entry].is_defined() {
            return Err(FaultKind::NoBody);
        }
        let args = self.entry_arguments(entry);
        self.enter(entry, &args)?;
        let completion = loop {
            if let Some(completion) = self.step()? {
                break completion;
            }
        };
        let returned =
            |words: &Words| Exit::Returned(words.iter().map(|&word| self.heap.datum(word)).collect());
        let exit = completion.as_ref().map_or(Exit::Unwound, returned);
        self.end_program(entry, &completion.unwrap_or_default())?;
        Ok(exit)
    }

    pub fn site(&self, moment: Moment) -> Site {
        let line = moment.inst.map_or(0, |inst| self.module.functions[moment.function].insts[inst].line);
        Site { function: self.names[moment.function].clone(), inst: moment.inst, line }
    }

    pub fn record(&mut self, what: &str, operands: &[Word]) {
        let operands = operands.iter().map(|&word| self.heap.datum(word)).collect();
        self.trace.push(Event { what: what.into(), operands, site: self.site(self.heap.now) });
    }

    pub fn take_step(&mut self) -> Result {
        if self.steps >= self.options.step_limit {
            return Err(FaultKind::StepLimit);
        }
        self.steps += 1;
        Ok(())
    }

    fn frame(&self) -> &Frame<'a> {
        self.frames.last().expect("instructions run in a frame")
    }

    fn frame_mut(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("instructions run in a frame")
    }

    fn get(&self, value: Value) -> Word {
        let frame = self.frame();
        let value = frame.function.resolve(value);
        let data = frame.function.values[value];
        match data.def {
            ValueDef::Param(_) | ValueDef::Result(_) | ValueDef::Alias(_) => {
                self.values[frame.values + value.index()]
            }
            ValueDef::Null => Word::Null,
            ValueDef::Undef => Word::zero(data.ty),
            ValueDef::Int(number) => Word::Int(wrap(number, data.ty)),
            ValueDef::Identity(op) => Word::Int(identity(op, data.ty)),
            ValueDef::Global(global) => Heap::global(global),
            ValueDef::Function(id) => Word::Function(id),
            ValueDef::Constant(number) => Word::Constant(number),
        }
    }

    fn set(&mut self, value: Value, word: Word) {
        let index = self.frame().values + value.index();
        self.values[index] = word;
    }

    /// The current instruction, and the type of its result.
    fn current(&mut self) -> (&'a InstData, Option<Type>) {
        let &Frame { id, function, block, index, .. } = self.frame();
        let inst = function.blocks[block].insts[index];
        (self.heap.now.function, self.heap.now.inst) = (id, Some(inst));
        (&function.insts[inst], function.insts[inst].result.map(|result| function.values[result].ty))
    }

    /// Executes one instruction. Returns how the entry ended, if it did.
    fn step(&mut self) -> Result<Option<Completion>> {
        let (inst, ty) = self.current();
        self.take_step()?;
        let args: Words = inst.args.iter().map(|&arg| self.get(arg)).collect();
        if !matches!(inst.op, Op::Rc(_) | Op::Nop | Op::Copy | Op::Keep | Op::Jump | Op::Return) {
            self.withdraw_offer();
        }
        match inst.op {
            Op::Return => return Ok(self.leave(Some(args))),
            Op::Throw => return Ok(self.leave(None)),
            Op::Unreachable => return Err(FaultKind::Unreachable),
            Op::Branch => self.follow(usize::from(args[0].int() == 0)),
            Op::Switch => {
                let choice = args.first().map_or(0, |word| word.int());
                self.follow(
                    choice.checked_rem_euclid(self.edges().len() as i64).ok_or(FaultKind::Unreachable)?
                        as usize,
                );
            }
            Op::Call(call) => return self.call(call, inst, &args, ty),
            Op::Opaque => {
                let completion = self.play(Callee::Opaque, inst, &args, ty)?;
                return Ok(self.resume(completion));
            }
            _ => {
                let word = self.compute(inst, &args, ty.unwrap_or(Type::Int(64)))?;
                self.advance(inst, word);
            }
        }
        Ok(None)
    }

    /// Executes an instruction that makes no choice of where to go on.
    fn compute(&mut self, inst: &InstData, args: &[Word], ty: Type) -> Result<Word> {
        let word = match inst.op {
            Op::Rc(op) => self.count(op, args, inst.precise)?,
            Op::Keep => {
                args.iter().try_for_each(|&word| self.heap.touch(word).map(|()| self.heap.need(word)))?;
                Word::Null
            }
            Op::Copy => args[0],
            Op::Offset(bytes) => {
                let indexed = || {
                    args[1..]
                        .iter()
                        .fold(0, |sum: i32, index| sum.wrapping_add(index.int() as i32))
                        .wrapping_mul(8)
                };
                let Word::Ptr(id, offset) = args[0] else { return Ok(args[0]) };
                Word::Ptr(id, offset.wrapping_add(bytes.unwrap_or_else(indexed)))
            }
            Op::Alloca => self.stack_slot(),
            Op::Load { .. } => self.heap.read(args[0], ty)?,
            Op::Store => self.store(args[0], args[1]).map(|()| Word::Null)?,
            Op::Select => args[if args[0].int() != 0 { 1 } else { 2 }],
            Op::Compare(how) => Word::Int(i64::from(match how {
                Comparison::Eq => args[0] == args[1],
                Comparison::Ne => args[0] != args[1],
                Comparison::Lt => (self.heap.hash(args[0]) as i64) < self.heap.hash(args[1]) as i64,
                Comparison::Other => self.heap.hash(args[0]) < self.heap.hash(args[1]),
            })),
            Op::Binary(op) => Word::Int(apply(op, args[0].int(), args[1].int(), ty)),
            _ => Word::zero(ty),
        };
        if inst.effects.contains(Effects::SYNCS) {
            self.let_other_threads_run()?;
        }
        Ok(word)
    }

    /// A null is left out of the trace, since it also starts a weak slot.
    pub fn store(&mut self, address: Word, word: Word) -> Result {
        self.heap.write(address, word)?;
        if self.heap.kind(address) != Some(Kind::Stack) && word != Word::Null {
            self.record("store", &[address, word]);
        }
        Ok(())
    }

    fn stack_slot(&mut self) -> Word {
        let slot = self.heap.stack_slot();
        self.slots.push(slot);
        slot
    }

    /// The edges of the current instruction.
    fn edges(&self) -> &'a [Edge] {
        let frame = self.frame();
        let block = &frame.function.blocks[frame.block];
        if frame.index + 1 == block.insts.len() { &block.edges } else { &[] }
    }

    /// The edge by which the current instruction unwinds.
    pub fn handler(&self) -> Option<usize> {
        self.edges().iter().position(|edge| edge.kind == EdgeKind::Unwind)
    }

    /// Sets the result and goes on, by the first edge if there are any.
    fn advance(&mut self, inst: &InstData, word: Word) {
        if let Some(result) = inst.result {
            self.set(result, word);
        }
        if self.edges().is_empty() { self.frame_mut().index += 1 } else { self.follow(0) }
    }

    fn follow(&mut self, edge: usize) {
        let edge = &self.edges()[edge];
        let args: Words = edge.args.iter().map(|&arg| self.get(arg)).collect();
        let frame = self.frame_mut();
        (frame.block, frame.index) = (edge.to, 0);
        let function = frame.function;
        function.blocks[edge.to].params.iter().zip(args).for_each(|(&param, word)| self.set(param, word));
    }

    fn call(
        &mut self,
        call: Call,
        inst: &InstData,
        operands: &[Word],
        ty: Option<Type>,
    ) -> Result<Option<Completion>> {
        let args = &operands[..inst.arguments().len()];
        let callee = match (call.callee, operands.last()) {
            (Some(id), _) | (None, Some(&Word::Function(id))) => Callee::Function(id),
            (None, address) => Callee::Address(address.copied().unwrap_or(Word::Null)),
        };
        // A copy by value is made from the caller's frame, which must still be there.
        self.set_in_tail_call(matches!(call.tail, Tail::May | Tail::Must) && call.by_value == 0);
        if let Callee::Function(id) = callee
            && self.module.functions[id].is_defined()
        {
            return self.enter(id, args).map(|()| None);
        }
        let completion = self.play(callee, inst, args, ty)?;
        Ok(self.resume(completion))
    }

    fn set_in_tail_call(&mut self, inside: bool) {
        self.heap.in_tail_call[self.frames.len() - 1] = inside;
    }

    fn enter(&mut self, id: FuncId, args: &[Word]) -> Result {
        let function = &self.module.functions[id];
        let (block, values) = (function.entry(), self.values.len());
        if values * size_of::<Word>() + self.frames.len() * size_of::<Frame>() > STACK_BYTES {
            return Err(FaultKind::StackOverflow);
        }
        self.values.resize(values + function.values.len(), Word::Null);
        self.frames.push(Frame { id, function, block, index: 0, values, slots: self.slots.len() });
        self.heap.in_tail_call.push(false);
        self.greatest_depth = self.greatest_depth.max(self.frames.len());
        for ((&value, param), &arg) in function.blocks[block].params.iter().zip(&function.params).zip(args) {
            let word = if param.by_value { self.stack_slot() } else { arg };
            if param.by_value {
                self.heap.copy(arg, word)?;
            }
            self.set(value, word);
        }
        Ok(())
    }

    fn leave(&mut self, completion: Completion) -> Option<Completion> {
        self.pop_frame();
        self.resume(completion)
    }

    fn pop_frame(&mut self) {
        let &Frame { values, slots, .. } = self.frame();
        self.frames.pop();
        self.heap.in_tail_call.pop();
        self.values.truncate(values);
        for slot in self.slots.drain(slots..) {
            if let Word::Ptr(id, _) = slot {
                self.heap.objects[id].died = Some(self.heap.now);
            }
        }
    }

    /// Goes on after a call. Hands `completion` back if no frame is left for it.
    fn resume(&mut self, completion: Completion) -> Option<Completion> {
        while !self.frames.is_empty() {
            self.set_in_tail_call(false);
            match (&completion, self.handler()) {
                (Some(results), _) => {
                    let (inst, ty) = self.current();
                    self.advance(inst, results.first().copied().unwrap_or(ty.map_or(Word::Null, Word::zero)));
                    return None;
                }
                (None, Some(edge)) => {
                    self.follow(edge);
                    return None;
                }
                (None, None) => self.pop_frame(),
            }
        }
        Some(completion)
    }
}
