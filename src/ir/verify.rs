//! The verifier: is a module well formed? Counts are not its concern; unbalanced code is valid.
//!
//! Everything else may rely on these invariants:
//!
//! 1. Symbols have distinct names. Every id is in range, also in removed instructions, and no alias leads
//!    back to itself or changes its type.
//! 2. An instruction is placed at most once. Parameters and results point back at their block or instruction.
//! 3. The entry's parameters match the signature, and no edge leads to it.
//! 4. A block ends in its only terminator, which has the edges that its kind needs. A `pad` comes first in
//!    its block, and every unwind edge leads to one.
//! 5. Operands, results and edge arguments have the number and types that their place needs. A call matches
//!    its callee's signature unless it is `fixed`.
//! 6. The runtime provides each counting operation.
//! 7. Each operand has a placed definition. In reachable code that definition dominates the use, except in
//!    a `nop`. The result of a call with edges exists only on the first.

use cranelift_entity::EntityRef;
use rayon::prelude::*;

use super::{
    Block, Call, Cfg, EdgeId, EdgeKind, Function, Inst, InstData, Module, Op, RcOp, Type, Value, ValueDef,
};
use crate::runtime::Runtime;

/// Where and how a module is ill formed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in @{function}{}: {problem}", self.place())]
pub struct VerifyError {
    /// The name of the function, or of the symbol that is defined twice.
    pub function: String,
    /// The guilty instruction, if there is one.
    pub inst: Option<Inst>,
    /// The line that it was read from, or 0.
    pub line: u32,
    /// What is wrong.
    pub problem: Problem,
}

impl VerifyError {
    fn place(&self) -> String {
        match self.inst {
            Some(_) if self.line > 0 => format!(", line {}", self.line),
            Some(inst) => format!(", {inst}"),
            None => String::new(),
        }
    }
}

/// A broken invariant. Values and blocks go by their names if they have any.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the definitions")]
pub enum Problem {
    #[error("another symbol has the same name")]
    DuplicateSymbol,
    #[error("{0} does not exist")]
    OutOfRange(String),
    #[error("%{0} is an alias of itself, or of a value of another type")]
    BadAlias(String),
    #[error("the instruction is placed twice")]
    PlacedTwice,
    #[error("%{0} is not defined where it says, or is defined twice")]
    WrongDefinition(String),
    #[error("the parameters of the entry block differ from the function's")]
    EntryParams,
    #[error("no edge may lead to the entry block")]
    EdgeToEntry,
    #[error("the block {0} does not end in a terminator")]
    NoTerminator(String),
    #[error("a terminator must be last in its block")]
    EarlyTerminator,
    #[error("this terminator needs {0}")]
    Edges(&'static str),
    #[error("a pad must be first in its block")]
    LatePad,
    #[error("an exception leads to {0}, which does not start with a pad")]
    NoPad(String),
    #[error("expected {expected} {what}, found {found}")]
    Count { what: &'static str, expected: usize, found: usize },
    #[error("expected a value of type {expected}, found one of type {found}")]
    Type { expected: Type, found: Type },
    #[error("expected an integer, found a value of type {0}")]
    NotInteger(Type),
    #[error("this instruction has no result")]
    NoResult,
    #[error("the runtime has no operation `{0}`")]
    NotProvided(String),
    #[error("the number of repeats must be a constant that is not negative")]
    Repeats,
    #[error("%{0} is used, but its definition was removed")]
    Removed(String),
    #[error("%{0} is not defined on every path to here")]
    NotDominated(String),
}

/// Checks that a module is well formed, in time near linear in its size.
pub fn verify(module: &Module, runtime: &Runtime) -> Result<(), VerifyError> {
    let mut seen = hashbrown::HashSet::with_capacity(module.globals.len() + module.functions.len());
    let mut names =
        module.globals.values().map(|it| &it.name).chain(module.functions.values().map(|it| &it.name));
    if let Some(name) = names.find(|&name| !seen.insert(name)) {
        return Err(VerifyError {
            function: name.clone(),
            inst: None,
            line: 0,
            problem: Problem::DuplicateSymbol,
        });
    }
    let functions = module.functions.values().as_slice().par_iter();
    functions.find_map_first(|function| verify_function(module, function, runtime).err()).map_or(Ok(()), Err)
}

/// Checks one function. `module` gives the symbols; `function` may be an edited copy.
pub fn verify_function(module: &Module, function: &Function, runtime: &Runtime) -> Result<(), VerifyError> {
    let mut verifier = Verifier { module, function, runtime, at: None, roots: Vec::new(), homes: Vec::new() };
    verifier.run().map_err(|problem| VerifyError {
        function: function.name.clone(),
        inst: verifier.at,
        line: verifier.at.map_or(0, |inst| function.insts[inst].line),
        problem: *problem,
    })
}

/// Boxed, so that success stays as cheap as a flag.
type Verdict = Result<(), Box<Problem>>;

fn require(holds: bool, problem: impl FnOnce() -> Problem) -> Verdict {
    #[cold]
    #[inline(never)]
    fn fail(problem: impl FnOnce() -> Problem) -> Box<Problem> {
        Box::new(problem())
    }
    if holds { Ok(()) } else { Err(fail(problem)) }
}

fn in_range<K: EntityRef + ToString>(id: K, len: usize) -> Verdict {
    require(id.index() < len, move || Problem::OutOfRange(id.to_string()))
}

fn count(what: &'static str, expected: usize, found: usize) -> Verdict {
    require(expected == found, move || Problem::Count { what, expected, found })
}

/// Where a value is defined: parameters are at 0, and a block's instructions count from 1.
#[derive(Clone, Copy)]
struct Home {
    block: Block,
    position: u32,
    /// It is the result of a call with edges.
    on_edge: bool,
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    runtime: &'a Runtime,
    /// The instruction to blame.
    at: Option<Inst>,
    /// For each value, the one behind its aliases.
    roots: Vec<Value>,
    homes: Vec<Option<Home>>,
}

impl Verifier<'_> {
    fn run(&mut self) -> Verdict {
        self.ids()?;
        self.aliases()?;
        let function = self.function;
        if !function.is_defined() {
            return Ok(());
        }
        self.definitions()?;
        let entry = function.blocks[function.entry()].params.iter().map(|&param| self.ty(param));
        require(entry.eq(function.params.iter().map(|param| param.ty)), || Problem::EntryParams)?;
        function.blocks.keys().try_for_each(|block| self.block(block))?;
        self.uses()
    }

    fn ids(&mut self) -> Verdict {
        let (module, function) = (self.module, self.function);
        let values =
            |values: &[Value]| values.iter().try_for_each(|&value| in_range(value, function.values.len()));
        function.copy_of.map_or(Ok(()), |original| in_range(original, module.functions.len()))?;
        for value in function.values.values() {
            match value.def {
                ValueDef::Param(block) => in_range(block, function.blocks.len())?,
                ValueDef::Result(inst) => in_range(inst, function.insts.len())?,
                ValueDef::Alias(other) => values(&[other])?,
                ValueDef::Global(global) => in_range(global, module.globals.len())?,
                ValueDef::Function(id) => in_range(id, module.functions.len())?,
                _ => {}
            }
        }
        for block in function.blocks.values() {
            values(&block.params)?;
            block.insts.iter().try_for_each(|&inst| in_range(inst, function.insts.len()))?;
            for edge in &block.edges {
                in_range(edge.to, function.blocks.len())?;
                values(&edge.args)?;
            }
        }
        for (inst, data) in function.insts.iter() {
            self.at = Some(inst);
            values(&data.args)?;
            values(data.result.as_slice())?;
            data.origin.map_or(Ok(()), |origin| in_range(origin, function.insts.len()))?;
            data.call()
                .and_then(|call| call.callee)
                .map_or(Ok(()), |id| in_range(id, module.functions.len()))?;
        }
        self.at = None;
        Ok(())
    }

    fn aliases(&mut self) -> Verdict {
        let values = &self.function.values;
        self.roots = values.keys().collect();
        let mut chain = Vec::new();
        for start in values.keys() {
            let mut value = start;
            while let ValueDef::Alias(other) = values[value].def {
                chain.push(value);
                let sound = chain.len() <= values.len() && values[other].ty == values[value].ty;
                require(sound, || Problem::BadAlias(self.name(value)))?;
                value = self.roots[other.index()];
            }
            chain.drain(..).for_each(|alias| self.roots[alias.index()] = value);
        }
        Ok(())
    }

    fn definitions(&mut self) -> Verdict {
        let function = self.function;
        self.homes = vec![None; function.values.len()];
        let mut placed = vec![false; function.insts.len()];
        for (block, data) in function.blocks.iter() {
            self.at = None;
            for &param in &data.params {
                self.define(param, ValueDef::Param(block), Home { block, position: 0, on_edge: false })?;
            }
            for (position, &inst) in (1..).zip(&data.insts) {
                self.at = Some(inst);
                require(!std::mem::replace(&mut placed[inst.index()], true), || Problem::PlacedTwice)?;
                if let Some(result) = function.insts[inst].result {
                    let on_edge =
                        position as usize == data.insts.len() && function.insts[inst].call().is_some();
                    self.define(result, ValueDef::Result(inst), Home { block, position, on_edge })?;
                }
            }
        }
        self.at = None;
        Ok(())
    }

    fn define(&mut self, value: Value, def: ValueDef, home: Home) -> Verdict {
        let first = self.homes[value.index()].replace(home).is_none();
        require(first && self.function.values[value].def == def, || {
            Problem::WrongDefinition(self.name(value))
        })
    }

    fn block(&mut self, block: Block) -> Verdict {
        let function = self.function;
        let data = &function.blocks[block];
        self.at = None;
        for (index, &inst) in data.insts.iter().enumerate() {
            self.at = Some(inst);
            let inst = &function.insts[inst];
            let ends = matches!(
                inst.op,
                Op::Jump | Op::Branch | Op::Switch | Op::Return | Op::Throw | Op::Unreachable
            );
            require(!ends || index + 1 == data.insts.len(), || Problem::EarlyTerminator)?;
            require(index == 0 || !matches!(inst.op, Op::Pad), || Problem::LatePad)?;
            self.inst(inst)?;
        }
        let edges = &data.edges[..];
        let (fits, needs) = match self.at.map(|last| function.insts[last].op) {
            Some(Op::Jump) => (edges.len() == 1, "one edge"),
            Some(Op::Branch) => (edges.len() == 2, "two edges"),
            Some(Op::Switch) => (true, ""),
            Some(Op::Return | Op::Throw | Op::Unreachable) => (edges.is_empty(), "no edges"),
            Some(Op::Call(_)) if !edges.is_empty() => (
                matches!(edges, [normal, unwind] if normal.kind != EdgeKind::Unwind && unwind.kind == EdgeKind::Unwind),
                "a normal edge and then an unwind edge",
            ),
            Some(Op::Opaque | Op::Pad) if !edges.is_empty() => (true, ""),
            _ => return Err(Problem::NoTerminator(self.label(block)).into()),
        };
        require(fits, || Problem::Edges(needs))?;
        for edge in edges {
            let target = &function.blocks[edge.to];
            require(edge.to != function.entry(), || Problem::EdgeToEntry)?;
            let has_pad = || target.insts.first().is_some_and(|&first| function.insts[first].op == Op::Pad);
            require(edge.kind != EdgeKind::Unwind || has_pad(), || Problem::NoPad(self.label(edge.to)))?;
            count("block argument(s)", target.params.len(), edge.args.len())?;
            edge.args
                .iter()
                .zip(&target.params)
                .try_for_each(|(&arg, &param)| self.is(arg, self.ty(param)))?;
        }
        Ok(())
    }

    fn inst(&self, inst: &InstData) -> Verdict {
        let (args, result) = (&inst.args[..], inst.result);
        let operands = |expected| count("operand(s)", expected, args.len());
        let yields = |ty| result.map_or(Ok(()), |result| self.is(result, ty));
        let no_result = || require(result.is_none(), || Problem::NoResult);
        let alike = |a, b| self.is(b, self.ty(a));
        match inst.op {
            Op::Rc(op) => self.counting(op, inst),
            Op::Call(call) => self.call(call, inst),
            Op::Copy => operands(1).and_then(|()| self.is(args[0], Type::Ptr)).and(yields(Type::Ptr)),
            Op::Offset(_) => {
                operands(args.len().max(1)).and_then(|()| self.is(args[0], Type::Ptr)).and(yields(Type::Ptr))
            }
            Op::Alloca => yields(Type::Ptr),
            Op::Load { .. } => operands(1).and_then(|()| self.is(args[0], Type::Ptr)),
            Op::Store => operands(2).and_then(|()| self.is(args[0], Type::Ptr)).and(no_result()),
            Op::Select => {
                operands(3)?;
                self.is_number(args[0]).and(alike(args[1], args[2])).and(yields(self.ty(args[1])))
            }
            Op::Compare(_) => {
                operands(2)?;
                alike(args[0], args[1]).and(result.map_or(Ok(()), |result| self.is_number(result)))
            }
            Op::Binary(_) => {
                operands(2)?;
                self.is_number(args[0]).and(alike(args[0], args[1])).and(yields(self.ty(args[0])))
            }
            Op::Branch => operands(1).and_then(|()| self.is_number(args[0])).and(no_result()),
            Op::Jump | Op::Unreachable => operands(0).and(no_result()),
            Op::Return => match self.function.result {
                // A host with several results states the first.
                Some(first) => operands(args.len().max(1)).and_then(|()| self.is(args[0], first.ty)),
                None => operands(0),
            }
            .and(no_result()),
            Op::Keep | Op::Switch | Op::Throw => no_result(),
            Op::Nop | Op::Opaque | Op::Pad => Ok(()),
        }
    }

    fn counting(&self, op: RcOp, inst: &InstData) -> Verdict {
        use RcOp::*;
        require(self.runtime.operation(op).is_some(), || {
            Problem::NotProvided(self.runtime.op_name(op).into())
        })?;
        let repeats = matches!(op, Fused(index) if self.runtime.fused[usize::from(index)].repeats);
        let pointers = op.pointers();
        count("operand(s)", pointers + usize::from(repeats), inst.args.len())?;
        inst.args[..pointers].iter().try_for_each(|&arg| self.is(arg, Type::Ptr))?;
        let times = || self.function.values[self.roots[inst.args[1].index()]].def;
        require(!repeats || matches!(times(), ValueDef::Int(0..)), || Problem::Repeats)?;
        match inst.result {
            Some(result) if op == IsUnique => self.is_number(result),
            Some(result) => {
                require(op.defines() || op.forwards(), || Problem::NoResult).and(self.is(result, Type::Ptr))
            }
            None => Ok(()),
        }
    }

    fn call(&self, call: Call, inst: &InstData) -> Verdict {
        let others = usize::from(call.extra) + usize::from(call.callee.is_none());
        count("operand(s)", inst.args.len().max(others), inst.args.len())?;
        let Some(callee) = call.callee.filter(|_| !call.fixed).map(|id| &self.module.functions[id]) else {
            return Ok(());
        };
        let arguments = inst.arguments();
        if !callee.variadic || arguments.len() < callee.params.len() {
            count("argument(s)", callee.params.len(), arguments.len())?;
        }
        arguments.iter().zip(&callee.params).try_for_each(|(&arg, param)| self.is(arg, param.ty))?;
        match (inst.result, callee.result) {
            (Some(result), Some(stated)) => self.is(result, stated.ty),
            (result, _) => require(result.is_none(), || Problem::NoResult),
        }
    }

    fn uses(&mut self) -> Verdict {
        let function = self.function;
        let cfg = Cfg::new(function);
        // For each block, whether its first edge is the only way into its target from outside.
        let mut sole_way = vec![None; function.blocks.len()];
        for (block, data) in function.blocks.iter() {
            let reachable = cfg.rank(block).is_some();
            let mut sees = |home: Home, position: u32, first_edge: bool| {
                if home.on_edge && !(first_edge && home.block == block) {
                    let way = EdgeId { from: home.block, index: 0 };
                    let target = function[way].to;
                    let is_sole = || {
                        cfg.preds(target).iter().all(|&pred| pred == way || cfg.dominates(target, pred.from))
                    };
                    *sole_way[home.block.index()].get_or_insert_with(is_sole) && cfg.dominates(target, block)
                } else if home.block == block {
                    home.position < position
                } else {
                    cfg.dominates(home.block, block)
                }
            };
            for (position, &inst) in (1..).zip(&data.insts) {
                self.at = Some(inst);
                let inst = &function.insts[inst];
                let exempt = !reachable || matches!(inst.op, Op::Nop);
                self.available(&inst.args, |home| exempt || sees(home, position, false))?;
            }
            for (index, edge) in data.edges.iter().enumerate() {
                self.available(&edge.args, |home| !reachable || sees(home, u32::MAX, index == 0))?;
            }
        }
        Ok(())
    }

    fn available(&self, values: &[Value], mut sees: impl FnMut(Home) -> bool) -> Verdict {
        values.iter().map(|value| self.roots[value.index()]).try_for_each(|value| {
            match self.homes[value.index()] {
                Some(home) => require(sees(home), || Problem::NotDominated(self.name(value))),
                None => {
                    let constant =
                        !matches!(self.function.values[value].def, ValueDef::Param(_) | ValueDef::Result(_));
                    require(constant, || Problem::Removed(self.name(value)))
                }
            }
        })
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values[value].ty
    }

    fn is(&self, value: Value, expected: Type) -> Verdict {
        require(self.ty(value) == expected, move || Problem::Type { expected, found: self.ty(value) })
    }

    /// The host's own data counts, since it may be a float or a vector.
    fn is_number(&self, value: Value) -> Verdict {
        require(!self.ty(value).holds_pointer(), || Problem::NotInteger(self.ty(value)))
    }

    fn name(&self, value: Value) -> String {
        self.function.names.values.get(&value).map_or_else(|| value.to_string(), String::clone)
    }

    fn label(&self, block: Block) -> String {
        let unnamed = || if block == self.function.entry() { "entry".into() } else { block.to_string() };
        self.function.names.blocks.get(&block).map_or_else(unnamed, String::clone)
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Ptr => out.write_str("ptr"),
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Data(number) => write!(out, "data({number})"),
            Self::Mixed(number) => write!(out, "mixed({number})"),
        }
    }
}
