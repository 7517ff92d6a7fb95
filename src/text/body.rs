//! Reading the blocks and instructions of one function.

use std::borrow::Cow;

use cranelift_entity::EntitySet;
use hashbrown::HashMap;

use super::infer;
use super::lexer::{Kind, Lexer, Result, Token};
use super::parse::{Scope, effects, ty};
use super::words::{self, CONSTANTS, EDGE_KINDS, OPS, TAILS};
use crate::ir::{Args, Block, BlockData, Call, Edge, Effects, Function, InstData, Op, Type, Value, ValueDef};

/// A function while it is read. Values and labels may be used before their definitions.
pub struct Body<'s, 'a> {
    scope: &'s Scope<'a>,
    function: Function,
    block: Block,
    values: HashMap<Cow<'a, str>, Value>,
    /// Values that were used before any definition. They are `Undef` until they get one.
    early: Vec<(Value, Token<'a>)>,
    labels: HashMap<Cow<'a, str>, Block>,
    /// The label of each edge, in order.
    targets: Vec<Token<'a>>,
    /// Constants whose type comes from their surroundings.
    untyped: EntitySet<Value>,
}

impl<'s, 'a> Body<'s, 'a> {
    /// Reads from after `{` up to `}`.
    pub fn read(
        scope: &'s Scope<'a>,
        mut function: Function,
        params: &[Token<'a>],
        lexer: &mut Lexer<'a>,
    ) -> Result<Function> {
        let mut body = Self {
            scope,
            block: function.blocks.push(BlockData::default()),
            function,
            values: HashMap::new(),
            early: Vec::new(),
            labels: HashMap::new(),
            targets: Vec::new(),
            untyped: EntitySet::new(),
        };
        for (index, &name) in params.iter().enumerate() {
            body.param(lexer, name, body.function.params[index].ty)?;
        }
        lexer.skip_blank_lines()?;
        while lexer.token.text != "}" {
            if at_label(*lexer) {
                body.label(lexer)?
            } else {
                body.instruction(lexer)?
            }
            lexer.skip_blank_lines()?;
        }
        body.expect_instructions(lexer)?;
        body.link(lexer)?;
        body.type_constants();
        Ok(body.function)
    }

    fn expect_instructions(&self, lexer: &Lexer) -> Result<()> {
        if self.function.blocks[self.block].insts.is_empty() {
            Err(lexer.expected("an instruction"))
        } else {
            Ok(())
        }
    }

    fn label(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        let is_entry = self.function.insts.is_empty() && self.labels.is_empty();
        if !is_entry {
            self.expect_instructions(lexer)?;
            self.block = self.function.blocks.push(BlockData::default());
        }
        let token = lexer.take()?;
        let name = lexer.name(token)?;
        self.function.names.blocks.insert(self.block, name.to_string());
        if self.labels.insert(name, self.block).is_some() {
            return Err(lexer.error_at(token.offset, format!("the label {} is defined twice", token.text)));
        }
        if lexer.token.text == "(" {
            if is_entry {
                return Err(
                    lexer.error_at(lexer.token.offset, "the entry block has the function's parameters")
                );
            }
            lexer.list(|lexer| {
                let name = lexer.expect_kind(Kind::Local, "a parameter such as `%x`")?;
                let ty = annotation(lexer)?.unwrap_or(Type::Ptr);
                self.param(lexer, name, ty)
            })?;
        }
        lexer.expect(":")
    }

    fn param(&mut self, lexer: &Lexer<'a>, name: Token<'a>, ty: Type) -> Result<()> {
        let value = self.define(lexer, name, ValueDef::Param(self.block), ty)?;
        self.function.blocks[self.block].params.push(value);
        Ok(())
    }

    /// The value of a name, and whether this is its first mention.
    fn mention(&mut self, lexer: &Lexer<'a>, token: Token<'a>) -> Result<(Value, bool)> {
        let fresh = self.function.values.next_key();
        let value = *self.values.entry(lexer.name(token)?).or_insert(fresh);
        if value == fresh {
            self.function.add_value(ValueDef::Undef, Type::Ptr);
        }
        Ok((value, value == fresh))
    }

    fn define(&mut self, lexer: &Lexer<'a>, token: Token<'a>, def: ValueDef, ty: Type) -> Result<Value> {
        let (value, _) = self.mention(lexer, token)?;
        let data = &mut self.function.values[value];
        if data.def != ValueDef::Undef {
            return Err(lexer.error_at(token.offset, format!("{} is defined twice", token.text)));
        }
        (data.def, data.ty) = (def, ty);
        Ok(value)
    }

    fn instruction(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        if !self.function.blocks[self.block].edges.is_empty() {
            return Err(lexer.expected("a label, as the block has ended"));
        }
        let line = lexer.line;
        let mut result = None;
        if lexer.token.kind == Kind::Local {
            result = Some((lexer.take()?, annotation(lexer)?));
            lexer.expect("=")?;
        }
        let mut inst = InstData { line, ..InstData::new(self.mnemonic(lexer)?, &[]) };
        modifiers(lexer, &mut inst)?;
        match inst.op {
            Op::Call(call) => inst.op = Op::Call(self.call(lexer, call, &mut inst.args)?),
            _ => self.operands(lexer, &mut inst)?,
        }
        if lexer.eat("effects")? {
            inst.effects = effects(lexer)?;
        }
        if lexer.eat("never")? {
            inst.effects -= effects(lexer)?;
        }
        if lexer.eat("to")? {
            self.edges(lexer)?;
        }
        if let Some((name, ty)) = result {
            let ty = ty.unwrap_or_else(|| self.result_type(&inst));
            inst.result =
                Some(self.define(lexer, name, ValueDef::Result(self.function.insts.next_key()), ty)?);
        }
        self.function.blocks[self.block].insts.push(self.function.insts.push(inst));
        lexer.expect_line_end()
    }

    /// Arithmetic and `select` have the type of their first operand whose type is known by now.
    fn result_type(&self, inst: &InstData) -> Type {
        let alike = match inst.op {
            Op::Binary(_) => &inst.args[..],
            Op::Select => inst.args.get(1..).unwrap_or_default(),
            _ => &[],
        };
        let mut alike = alike.iter().map(|&arg| (arg, self.function.values[arg]));
        let named = alike.clone().find(|&(arg, _)| !infer::is_constant(&self.function, arg));
        named
            .or_else(|| alike.find(|(_, data)| matches!(data.def, ValueDef::Int(_))))
            .map_or_else(|| infer::result_type(&self.scope.module, inst.op), |(_, data)| data.ty)
    }

    fn mnemonic(&self, lexer: &mut Lexer<'a>) -> Result<Op> {
        if !matches!(lexer.token.kind, Kind::Word | Kind::Quoted) {
            return Err(lexer.expected("an instruction"));
        }
        let token = lexer.take()?;
        let name = lexer.name(token)?;
        let counted =
            || self.scope.runtime.op_names().find(|entry| entry.1 == name).map(|entry| Op::Rc(entry.0));
        let unknown = || lexer.error_at(token.offset, format!("unknown instruction `{}`", token.text));
        words::meaning(OPS, token.text).or_else(counted).ok_or_else(unknown)
    }

    fn operands(&mut self, lexer: &mut Lexer<'a>, inst: &mut InstData) -> Result<()> {
        let mut more = at_operand(lexer);
        while more && (at_operand(lexer) || !words::lists_edges(inst.op)) {
            inst.args.push(self.operand(lexer)?);
            more = lexer.eat(",")?;
        }
        if words::lists_edges(inst.op) && (more || inst.args.is_empty() && at_edge(lexer)) {
            self.edges(lexer)?;
        }
        if let Op::Offset(distance) = &mut inst.op {
            if lexer.eat("bytes")? {
                *distance = Some(lexer.enclosed(Lexer::number)?);
            } else if let [_, index] = inst.args[..]
                && let ValueDef::Int(bytes) = self.function.values[index].def
                && let Ok(bytes) = bytes.try_into()
                && self.untyped.contains(index)
            {
                *distance = Some(bytes);
                inst.args.pop();
            }
        }
        Ok(())
    }

    fn call(&mut self, lexer: &mut Lexer<'a>, mut call: Call, args: &mut Args) -> Result<Call> {
        if !lexer.eat("indirect")?
            && lexer.token.kind == Kind::Symbol
            && let ValueDef::Function(callee) = self.scope.symbol(lexer, lexer.token)?
        {
            lexer.take()?;
            call.callee = Some(callee);
        }
        let address = call.callee.is_none().then(|| self.operand(lexer)).transpose()?;
        lexer.list(|lexer| {
            for (word, mask) in [("uncaptured", &mut call.uncaptured), ("by_value", &mut call.by_value)] {
                if lexer.eat(word)? {
                    let late =
                        || lexer.error_at(lexer.token.offset, format!("only 16 arguments can be `{word}`"));
                    *mask |= 1u16.checked_shl(args.len() as u32).ok_or_else(late)?;
                }
            }
            self.operand(lexer).map(|arg| args.push(arg))
        })?;
        if lexer.eat("with")? {
            let (arguments, offset) = (args.len(), lexer.token.offset);
            lexer.list(|lexer| self.operand(lexer).map(|arg| args.push(arg)))?;
            call.extra = (args.len() - arguments)
                .try_into()
                .map_err(|_| lexer.error_at(offset, "too many operands"))?;
        }
        args.extend(address);
        Ok(call)
    }

    fn operand(&mut self, lexer: &mut Lexer<'a>) -> Result<Value> {
        let token = lexer.token;
        let def = match token.kind {
            Kind::Local => {
                let (value, first) = self.mention(lexer, token)?;
                if first {
                    self.early.push((value, token));
                }
                return lexer.take().map(|_| value);
            }
            Kind::Number => ValueDef::Int(lexer.number()?),
            Kind::Symbol => lexer.take().and_then(|token| self.scope.symbol(lexer, token))?,
            _ if lexer.eat("null")? => ValueDef::Null,
            _ if lexer.eat("undef")? => ValueDef::Undef,
            _ if lexer.eat("constant")? => ValueDef::Constant(lexer.enclosed(Lexer::number)?),
            _ if lexer.eat("identity")? => {
                lexer.enclosed(|lexer| match words::meaning(OPS, lexer.token.text) {
                    Some(Op::Binary(op)) => lexer.take().map(|_| ValueDef::Identity(op)),
                    _ => Err(lexer.expected("an operation such as `add`")),
                })?
            }
            _ => return Err(lexer.expected("a value")),
        };
        let ty = annotation(lexer)?;
        let value = self.function.add_value(def, ty.unwrap_or(infer::constant_type(def, None)));
        if ty.is_none() {
            self.untyped.insert(value);
        }
        Ok(value)
    }

    fn edges(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        loop {
            let kind = lexer.eat_one_of(EDGE_KINDS)?.unwrap_or_default();
            if !matches!(lexer.token.kind, Kind::Word | Kind::Quoted) {
                return Err(lexer.expected("a label"));
            }
            self.targets.push(lexer.take()?);
            let mut edge = Edge { kind, ..Edge::new(self.block, &[]) };
            if lexer.token.text == "(" {
                lexer.list(|lexer| self.operand(lexer).map(|arg| edge.args.push(arg)))?;
            }
            edge.weight = lexer.eat("weight")?.then(|| lexer.enclosed(Lexer::number)).transpose()?;
            self.function.blocks[self.block].edges.push(edge);
            if !lexer.eat(",")? {
                return Ok(());
            }
        }
    }

    /// Ties uses of names to their definitions.
    fn link(&mut self, lexer: &Lexer<'a>) -> Result<()> {
        let function = &mut self.function;
        if let Some((_, token)) =
            self.early.iter().find(|early| function.values[early.0].def == ValueDef::Undef)
        {
            return Err(lexer.error_at(token.offset, format!("{} is not defined", token.text)));
        }
        for (edge, &token) in
            function.blocks.values_mut().flat_map(|block| &mut block.edges).zip(&self.targets)
        {
            let missing = || lexer.error_at(token.offset, format!("there is no label {}", token.text));
            edge.to = *self.labels.get(&lexer.name(token)?).ok_or_else(missing)?;
        }
        function.names.values = self.values.drain().map(|(name, value)| (value, name.into_owned())).collect();
        Ok(())
    }

    fn type_constants(&mut self) {
        let function = &self.function;
        let mut contexts = Vec::new();
        for inst in function.insts.values() {
            for (index, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| self.untyped.contains(**arg))
            {
                contexts.push((arg, infer::operand_context(&self.scope.module, function, inst, index)));
            }
        }
        for edge in function.blocks.values().flat_map(|block| &block.edges) {
            let pairs = edge.args.iter().zip(&function.blocks[edge.to].params);
            let pairs = pairs.filter(|(arg, _)| self.untyped.contains(**arg));
            contexts.extend(pairs.map(|(&arg, &param)| (arg, Some(function.values[param].ty))));
        }
        for (value, context) in contexts {
            let data = &mut self.function.values[value];
            data.ty = infer::constant_type(data.def, context);
        }
    }
}

/// The words between a mnemonic and the operands.
fn modifiers(lexer: &mut Lexer, inst: &mut InstData) -> Result<()> {
    loop {
        match (lexer.token.text, &mut inst.op) {
            ("precise", _) => inst.precise = true,
            ("immutable", Op::Load { immutable }) => *immutable = true,
            ("atomic", Op::Load { .. } | Op::Store) => inst.effects |= Effects::SYNCS,
            ("fixed", Op::Call(call)) => call.fixed = true,
            ("sret", Op::Call(call)) => call.sret = true,
            (word, Op::Call(call)) if let Some(tail) = words::meaning(TAILS, word) => call.tail = tail,
            _ => return Ok(()),
        }
        lexer.take()?;
    }
}

/// `[: type]`
fn annotation(lexer: &mut Lexer) -> Result<Option<Type>> {
    lexer.eat(":")?.then(|| ty(lexer)).transpose()
}

fn at_label(mut lexer: Lexer) -> bool {
    matches!(lexer.token.kind, Kind::Word | Kind::Quoted)
        && lexer.take().is_ok()
        && matches!(lexer.token.text, ":" | "(")
}

fn at_operand(lexer: &Lexer) -> bool {
    matches!(lexer.token.kind, Kind::Local | Kind::Symbol | Kind::Number)
        || CONSTANTS.contains(&lexer.token.text)
}

fn at_edge(lexer: &Lexer) -> bool {
    matches!(lexer.token.kind, Kind::Word | Kind::Quoted) && !matches!(lexer.token.text, "effects" | "never")
}
