//! Writing the `.arc` form.

use std::fmt::{self, Display, Formatter, from_fn};

use super::infer;
use super::names::{Name, Namer, Quoted};
use super::words::{self, EDGE_KINDS, EFFECTS, LINKAGES, OPS, OWNERSHIPS, TAILS};
use crate::Spelling;
use crate::ir::{
    Block, Call, Edge, Effects, FuncId, Function, Inst, InstData, Module, Op, Ownership, Param, Type, Value,
    ValueDef,
};
use crate::runtime::Runtime;

/// A verified module in the `.arc` form. Aliases are resolved, and removed instructions left out.
pub fn print(module: &Module, runtime: &Runtime) -> String {
    let text = from_fn(|out| {
        for global in module.globals.values() {
            let (constant, inert) = (flag(global.constant, "constant"), flag(global.inert, "inert"));
            writeln!(out, "global {}{constant}{inert}", Name("@", &global.name))?;
        }
        let (mut first, mut after_declaration) = (module.globals.is_empty(), false);
        for function in module.functions.values() {
            if !first && (function.is_defined() || !after_declaration) {
                writeln!(out)?;
            }
            Printer::new(module, function, runtime).function(out)?;
            (first, after_declaration) = (false, !function.is_defined());
        }
        Ok(())
    });
    text.to_string()
}

/// One function in the `.arc` form. `module` gives the symbols; `function` may be an edited copy.
pub fn print_function(module: &Module, function: &Function, runtime: &Runtime) -> String {
    from_fn(|out| Printer::new(module, function, runtime).function(out)).to_string()
}

/// Spells entities as the `.arc` form does.
#[derive(Clone, Copy)]
pub struct ArcSpelling<'a> {
    module: &'a Module,
    runtime: &'a Runtime,
}

impl<'a> ArcSpelling<'a> {
    /// The spelling for functions whose symbols are all in `module`.
    pub fn new(module: &'a Module, runtime: &'a Runtime) -> Self {
        Self { module, runtime }
    }

    fn printer(&self, function: &'a Function, values: &[Value], blocks: &[Block]) -> Printer<'a> {
        let values = values.iter().map(|&value| function.resolve(value));
        let values = values.filter(|&value| !infer::is_constant(function, value));
        Printer {
            module: self.module,
            runtime: self.runtime,
            function,
            values: Namer::for_few("%", &function.names.values, values),
            blocks: Namer::for_few("", &function.names.blocks, blocks.iter().copied()),
        }
    }
}

impl Spelling for ArcSpelling<'_> {
    fn value(&self, _: FuncId, function: &Function, value: Value) -> String {
        self.printer(function, &[value], &[]).operand(value, Some(function.values[value].ty)).to_string()
    }

    fn block(&self, _: FuncId, function: &Function, block: Block) -> String {
        if block == function.entry() && !function.names.blocks.contains_key(&block) {
            return "entry".into();
        }
        self.printer(function, &[], &[block]).blocks.of(block).to_string()
    }

    fn inst(&self, _: FuncId, function: &Function, inst: Inst) -> String {
        let data = &function.insts[inst];
        let may_have_edges =
            words::lists_edges(data.op) || matches!(data.op, Op::Call(_) | Op::Opaque | Op::Pad);
        let home =
            may_have_edges.then(|| function.blocks.values().find(|block| block.insts.last() == Some(&inst)));
        let edges = home.flatten().map_or(&[][..], |block| &block.edges);
        let passed = edges.iter().flat_map(|edge| &edge.args);
        let values: Vec<_> = data.args.iter().chain(&data.result).chain(passed).copied().collect();
        let blocks: Vec<_> = edges.iter().map(|edge| edge.to).collect();
        from_fn(|out| self.printer(function, &values, &blocks).inst(out, data, edges)).to_string()
    }
}

struct Printer<'a> {
    module: &'a Module,
    runtime: &'a Runtime,
    function: &'a Function,
    values: Namer<'a, Value>,
    blocks: Namer<'a, Block>,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, function: &'a Function, runtime: &'a Runtime) -> Self {
        let values = Namer::new("%", &function.names.values, function.values.keys());
        let blocks = Namer::new("", &function.names.blocks, function.blocks.keys());
        Self { module, runtime, function, values, blocks }
    }

    fn function(&self, out: &mut Formatter) -> fmt::Result {
        let function = self.function;
        self.header(out)?;
        if !function.is_defined() {
            return writeln!(out);
        }
        writeln!(out, " {{")?;
        for (block, data) in function.blocks.iter() {
            if block != function.entry() && !data.params.is_empty() {
                let params = data.params.iter().map(|&param| self.definition(param, Type::Ptr));
                writeln!(out, "{}({}):", self.blocks.of(block), commas(params))?;
            } else if block != function.entry() || function.names.blocks.contains_key(&block) {
                writeln!(out, "{}:", self.blocks.of(block))?;
            }
            for (index, &inst) in data.insts.iter().enumerate() {
                out.write_str("    ")?;
                self.inst(
                    out,
                    &function.insts[inst],
                    if index + 1 == data.insts.len() { &data.edges } else { &[] },
                )?;
                writeln!(out)?;
            }
        }
        writeln!(out, "}}")
    }

    fn header(&self, out: &mut Formatter) -> fmt::Result {
        let function = self.function;
        let entry = function.blocks.get(function.entry());
        let params = function.params.iter().enumerate().map(|(index, &it)| {
            from_fn(move |out| match entry.and_then(|entry| entry.params.get(index)) {
                Some(&value) if it == Param::new(Type::Ptr, Ownership::Unknown) => {
                    self.values.of(value).fmt(out)
                }
                Some(&value) => write!(out, "{}: {}", self.values.of(value), param(it)),
                None => param(it).fmt(out),
            })
        });
        let keyword = if entry.is_some() { "function" } else { "declare" };
        write!(out, "{keyword} {}({}", Name("@", &function.name), commas(params))?;
        if function.variadic {
            out.write_str(if function.params.is_empty() { "..." } else { ", ..." })?;
        }
        out.write_str(")")?;
        if let Some(result) = function.result {
            write!(out, " -> {}", param(result))?;
        }
        spaced(words::word(LINKAGES, function.linkage)).fmt(out)?;
        write!(out, "{}{}", flag(function.fixed, "fixed"), flag(function.no_tail_calls, "no_tail_calls"))?;
        let (mut never, may) = (function.never, Effects::UNKNOWN - function.never);
        if may.bits().count_ones() <= (never & Effects::UNKNOWN).bits().count_ones() {
            effects(out, "effects", may)?;
            never -= Effects::UNKNOWN;
        }
        if never.intersects(Effects::all()) {
            effects(out, "never", never)?;
        }
        function.copy_of.map_or(Ok(()), |original| write!(out, " copy_of({})", self.symbol(original)))
    }

    fn inst(&self, out: &mut Formatter, inst: &InstData, edges: &[Edge]) -> fmt::Result {
        if let Some(result) = inst.result {
            write!(out, "{} = ", self.definition(result, infer::result_type(self.module, inst.op)))?;
        }
        self.mnemonic(out, inst.op)?;
        let mut usual = InstData::new(inst.op, &[]).effects;
        let atomic = matches!(inst.op, Op::Load { .. } | Op::Store) && inst.effects == usual | Effects::SYNCS;
        usual.set(Effects::SYNCS, atomic || usual.contains(Effects::SYNCS));
        let immutable = flag(inst.op == Op::Load { immutable: true }, "immutable");
        write!(out, "{}{immutable}{}", flag(inst.precise, "precise"), flag(atomic, "atomic"))?;
        match inst.op {
            Op::Call(call) => self.call(out, inst, call)?,
            Op::Offset(distance) => self.offset(out, inst, distance)?,
            _ if inst.args.is_empty() => {}
            _ => write!(out, " {}", self.operands(inst, 0..inst.args.len()))?,
        }
        let edges_come_first = words::lists_edges(inst.op);
        let listed = commas(edges.iter().map(|edge| self.edge(edge)));
        if edges_come_first && !edges.is_empty() {
            write!(out, "{} {listed}", if inst.args.is_empty() { "" } else { "," })?;
        }
        let missing = usual - inst.effects;
        if inst.effects != usual {
            if usual.contains(inst.effects) && missing.bits().count_ones() < inst.effects.bits().count_ones()
            {
                effects(out, "never", missing)?;
            } else {
                effects(out, "effects", inst.effects)?;
            }
        }
        if edges_come_first || edges.is_empty() { Ok(()) } else { write!(out, " to {listed}") }
    }

    fn mnemonic(&self, out: &mut Formatter, op: Op) -> fmt::Result {
        let Op::Rc(op) = op else { return out.write_str(words::mnemonic(op).unwrap_or_default()) };
        let name = self.runtime.op_name(op);
        if words::meaning(OPS, name).is_some() { Quoted(name).fmt(out) } else { Name("", name).fmt(out) }
    }

    fn offset(&self, out: &mut Formatter, inst: &InstData, distance: Option<i32>) -> fmt::Result {
        write!(out, " {}", self.operands(inst, 0..inst.args.len()))?;
        let value = |value| self.function.values[self.function.resolve(value)];
        match (distance, &inst.args[..]) {
            (Some(bytes), [_]) => write!(out, ", {bytes}"),
            (Some(bytes), _) => write!(out, " bytes({bytes})"),
            // Bare, this index would be read as the distance.
            (None, &[_, index])
                if matches!(value(index).def, ValueDef::Int(_)) && value(index).ty == Type::Int(64) =>
            {
                out.write_str(":i64")
            }
            _ => Ok(()),
        }
    }

    fn call(&self, out: &mut Formatter, inst: &InstData, call: Call) -> fmt::Result {
        let tail = spaced(words::word(TAILS, call.tail));
        write!(out, "{tail}{}{}", flag(call.fixed, "fixed"), flag(call.sret, "sret"))?;
        if let Some(callee) = call.callee {
            write!(out, " {}", self.symbol(callee))?;
        } else if let Some(&address) = inst.args.last() {
            let looks_direct =
                matches!(self.function.values[self.function.resolve(address)].def, ValueDef::Function(_));
            write!(out, "{} {}", flag(looks_direct, "indirect"), self.operand(address, None))?;
        }
        let count = inst.arguments().len();
        let arguments = (0..count).map(|index| {
            let marked = move |mask: u16, word| if index < 16 && mask >> index & 1 == 1 { word } else { "" };
            let (uncaptured, by_value) =
                (marked(call.uncaptured, "uncaptured "), marked(call.by_value, "by_value "));
            from_fn(move |out| write!(out, "{uncaptured}{by_value}{}", self.operands(inst, index..index + 1)))
        });
        write!(out, "({})", commas(arguments))?;
        if call.extra > 0 {
            write!(out, " with({})", self.operands(inst, count..count + usize::from(call.extra)))?;
        }
        Ok(())
    }

    fn edge(&self, edge: &Edge) -> impl Display {
        from_fn(move |out| {
            if let Some(kind) = words::word(EDGE_KINDS, edge.kind) {
                write!(out, "{kind} ")?;
            }
            self.blocks.of(edge.to).fmt(out)?;
            if !edge.args.is_empty() {
                let params = &self.function.blocks[edge.to].params;
                let context =
                    |index| params.get(index).map(|&param| self.function.values[param]).map(|it| it.ty);
                let args =
                    edge.args.iter().enumerate().map(|(index, &arg)| self.operand(arg, context(index)));
                write!(out, "({})", commas(args))?;
            }
            edge.weight.map_or(Ok(()), |weight| write!(out, " weight({weight})"))
        })
    }

    fn operands(&self, inst: &InstData, range: std::ops::Range<usize>) -> impl Display {
        let context = |index| infer::operand_context(self.module, self.function, inst, index);
        commas(range.map(move |index| self.operand(inst.args[index], context(index))))
    }

    fn operand(&self, value: Value, context: Option<Type>) -> impl Display {
        let value = self.function.resolve(value);
        let data = self.function.values[value];
        from_fn(move |out| {
            match data.def {
                ValueDef::Param(_) | ValueDef::Result(_) | ValueDef::Alias(_) => {
                    return self.values.of(value).fmt(out);
                }
                ValueDef::Null => out.write_str("null"),
                ValueDef::Undef => out.write_str("undef"),
                ValueDef::Int(number) => number.fmt(out),
                ValueDef::Identity(op) => {
                    write!(out, "identity({})", words::mnemonic(Op::Binary(op)).unwrap_or_default())
                }
                ValueDef::Global(global) => Name("@", &self.module.globals[global].name).fmt(out),
                ValueDef::Function(function) => self.symbol(function).fmt(out),
                ValueDef::Constant(number) => write!(out, "constant({number})"),
            }?;
            if data.ty == infer::constant_type(data.def, context) {
                Ok(())
            } else {
                write!(out, ":{}", data.ty)
            }
        })
    }

    /// A value's name, with its type unless that is `usual`.
    fn definition(&self, value: Value, usual: Type) -> impl Display {
        let (name, ty) = (self.values.of(value), self.function.values[value].ty);
        from_fn(move |out| if ty == usual { name.fmt(out) } else { write!(out, "{name}: {ty}") })
    }

    /// A function that is newer than the module goes by its id.
    fn symbol(&self, id: FuncId) -> impl Display {
        from_fn(move |out| match self.module.functions.get(id) {
            Some(function) => Name("@", &function.name).fmt(out),
            None => write!(out, "@{id}"),
        })
    }
}

fn param(param: Param) -> impl Display {
    from_fn(move |out| {
        let words =
            words::word(OWNERSHIPS, param.ownership).into_iter().chain(param.by_value.then_some("by_value"));
        words.into_iter().try_for_each(|word| write!(out, "{word} "))?;
        param.ty.fmt(out)
    })
}

fn effects(out: &mut Formatter, keyword: &str, effects: Effects) -> fmt::Result {
    let words = EFFECTS.iter().filter(|entry| effects.contains(entry.0)).map(|entry| entry.1);
    write!(out, " {keyword}({})", commas(words))
}

fn flag(present: bool, word: &'static str) -> impl Display {
    spaced(present.then_some(word))
}

fn spaced(word: Option<&'static str>) -> impl Display {
    from_fn(move |out| word.map_or(Ok(()), |word| write!(out, " {word}")))
}

fn commas(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    from_fn(move |out| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(out, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}
