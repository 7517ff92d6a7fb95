//! A function's body: its blocks, and the names of its values.

use std::iter::Peekable;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::{Context, Seen, defined_twice};
use crate::ir::{
    Args, Block, BlockData, Effects, FuncId, Function, Inst, InstData, Op, RcOp, Tail, Type, Value,
    ValueData, ValueDef,
};
use crate::llvm::attrs::Extent;
use crate::llvm::lex::{Cursor, Kind, Name, Parsed, Span, Token, fault};
use crate::llvm::packed::{PackedBody, Packer};
use crate::llvm::source::{BlockText, Body, BodyStart, Label, Piece, Traits, fingerprint};
use crate::llvm::types::Numbers;

/// The type of a result that its instruction does not spell out. Each use does, so the first one settles it.
pub const UNSTATED: Type = Type::Mixed(0);

/// A name in a function: of a value or a block, defined yet or not.
#[derive(Clone, Copy)]
pub struct Local {
    /// Where it first appears.
    pub token: Token,
    pub value: Option<Value>,
    pub block: Option<Block>,
    pub defined: bool,
}

/// Tables that one thread reuses from function to function.
#[derive(Default)]
pub struct Scratch<'a> {
    pub locals: Vec<Local>,
    /// Indices into `locals`, plus one.
    by_number: Vec<u32>,
    by_name: HashMap<Name<'a>, u32>,
    pub constants: HashMap<ValueData, Value>,
    pub numbers: Numbers,
    /// By value, as far as one has an extent.
    pub extents: Vec<Extent>,
    /// The last body, for the space in its tables.
    spent: Body,
    packer: Packer,
}

/// The instruction that is being read.
pub struct Draft {
    pub op: Op,
    pub args: Args,
    pub effects: Effects,
    pub result: Option<Type>,
    pub extent: Extent,
    pub tail: Tail,
    pub traits: Traits,
    pub is_phi: bool,
    pub terminates: bool,
    pub attached: Option<RcOp>,
}

pub struct Reader<'a, 'c> {
    pub context: &'c Context<'a, 'c>,
    pub id: FuncId,
    pub text: &'a str,
    pub cursor: Cursor<'a>,
    pub scratch: &'c mut Scratch<'a>,
    pub function: Function,
    pub body: Body,
    pub seen: Seen,
    pub draft: Draft,
    /// The current block. It holds the last `placed` instructions.
    pub block: BlockData,
    placed: usize,
    /// The operations attached to invokes, which get their place once the edges are known.
    pub attached: Vec<(Block, Inst)>,
    next_number: u32,
    /// Where the body starts.
    open: u32,
    /// The end of the current line, and the ends of those after it.
    line_ends: Peekable<memchr::Memchr<'a>>,
    line: u32,
}

impl Draft {
    fn new() -> Self {
        Self {
            op: Op::Opaque,
            args: Args::new(),
            effects: Effects::empty(),
            result: None,
            extent: Extent::default(),
            tail: Tail::Unmarked,
            traits: Traits::empty(),
            is_phi: false,
            terminates: false,
            attached: None,
        }
    }
}

/// Clearing a table takes time by its capacity, so one that a large function has grown is not kept.
fn reset<K, V>(table: &mut HashMap<K, V>) {
    if table.capacity() > 1024 {
        *table = HashMap::new();
    }
    table.clear();
}

impl<'a, 'c> Reader<'a, 'c> {
    /// Reads the body of a function, if it has one.
    pub fn read(
        context: &'c Context<'a, 'c>,
        id: FuncId,
        scratch: &'c mut Scratch<'a>,
    ) -> Parsed<Option<Box<(Function, PackedBody, Seen)>>> {
        let (text, header) = (context.source.text, &context.source.headers[id]);
        let Some(BodyStart { open, line, lines }) = header.body else { return Ok(None) };
        scratch.locals.clear();
        scratch.by_number.clear();
        scratch.extents.clear();
        reset(&mut scratch.by_name);
        reset(&mut scratch.constants);
        reset(&mut scratch.numbers.0);
        let body = std::mem::take(&mut scratch.spent).emptied();
        let mut reader = Self {
            context,
            id,
            text,
            cursor: Cursor::new(&text[..header.span.end as usize], open),
            scratch,
            function: Function::default(),
            body,
            seen: Seen::default(),
            draft: Draft::new(),
            block: BlockData::default(),
            placed: 0,
            attached: Vec::new(),
            next_number: 0,
            line_ends: memchr::memchr_iter(b'\n', Span::new(open, header.span.end).bytes(text)).peekable(),
            line,
            open,
        };
        reader.reserve(lines.min((header.span.end - open) / 16) as usize);
        for slot in &header.params {
            let ty = reader.lower(slot.ty);
            let value = reader.define_value(slot.name, ValueDef::Param(Block::new(0)), ty)?;
            let mut extent = slot.attrs.extent;
            if let Some(copied) = super::by_value_type(text, slot) {
                // The writer may have to spell this type.
                reader.lower(copied);
                extent.bytes = extent.bytes.max(reader.extent_of(copied, None).bytes);
            }
            reader.set_extent(value, extent);
            reader.block.params.push(value);
        }
        reader.blocks()?;
        reader.link()?;

        let Self { mut function, mut body, seen, scratch, .. } = reader;
        body.numbers.extend(scratch.numbers.0.iter().map(|(&number, &span)| (number, span)));
        body.numbers.sort_unstable();
        body.fingerprint = fingerprint(&function, &context.source.hasher);
        function.blocks.shrink_to_fit();
        function.insts.shrink_to_fit();
        function.values.shrink_to_fit();
        let packed = PackedBody::new(&body, &mut scratch.packer);
        scratch.spent = body;
        Ok(Some(Box::new((function, packed, seen))))
    }

    fn reserve(&mut self, lines: usize) {
        self.function.insts.reserve_exact(lines);
        self.function.values.reserve_exact(lines + 4);
    }

    fn blocks(&mut self) -> Parsed<()> {
        loop {
            let (lead, token) = (self.cursor.last, self.cursor.eat_kind(Kind::Label));
            let (local, label) = self.define(token)?;
            self.scratch.locals[local].block = Some(self.function.blocks.next_key());
            let (first_phi, first) = (self.body.phis.len() as u32, self.body.insts.len() as u32);
            while !self.statement()? {}
            let phis = first_phi..self.body.phis.len() as u32;
            self.body.blocks.push(BlockText { lead, label, phis, first, ..BlockText::default() });
            self.body.insts[first as usize].traits |= Traits::FIRST;
            let insts = (first..first + self.placed as u32).map(Inst::from_u32).collect();
            self.function.blocks.push(BlockData { insts, ..std::mem::take(&mut self.block) });
            self.placed = 0;
            self.body.end = self.cursor.last;
            while self.cursor.word() == b"uselistorder" {
                self.seen.use_orders.push(self.cursor.use_order()?);
            }
            if self.cursor.eat(b'}') {
                return Ok(());
            }
        }
    }

    /// Reads an instruction and the debug records before it. Tells whether it ends the block.
    fn statement(&mut self) -> Parsed<bool> {
        let (lead, first_mention) = (self.cursor.last, self.body.mentions.len() as u32);
        while self.cursor.eat_kind(Kind::Hash).is_some() {
            self.metadata_operands(false)?;
        }
        let start = self.cursor.here();
        let name = self.cursor.eat_kind(Kind::Local);
        if name.is_some() {
            self.cursor.expect(b'=')?;
        }
        let core_start = self.cursor.here();
        self.draft = Draft::new();
        self.instruction()?;
        let core = self.cursor.since(core_start);
        self.attachments()?;

        let Draft { op, tail, traits, effects, is_phi, terminates, .. } = self.draft;
        let def = match is_phi {
            true => ValueDef::Param(self.function.blocks.next_key()),
            false => ValueDef::Result(self.function.insts.next_key()),
        };
        let result = match self.draft.result {
            Some(ty) => Some(self.define_value(name, def, ty)?),
            None if name.is_some() => return fault(start, "this instruction has no result to name"),
            None => None,
        };
        let mentions = first_mention..self.body.mentions.len() as u32;
        let piece = Piece { lead, span: self.cursor.since(start), core, mentions, result, op, tail, traits };
        if (is_phi || op == Op::Pad) && (self.placed > 0 || self.function.blocks.is_empty()) {
            return fault(start, "a phi or an exception pad must come first in a block other than the entry");
        }
        if is_phi {
            self.block.params.extend(result);
            self.body.phis.push(piece);
            return Ok(false);
        }
        if let Some(result) = result {
            self.set_extent(result, self.draft.extent);
        }
        let line = self.line_of(start);
        let precise = op == Op::Rc(RcOp::Release)
            && !traits.contains(Traits::IMPRECISE)
            && !self.context.runtime.early_death;
        let args = std::mem::take(&mut self.draft.args);
        self.note_handshake(op);
        let data = InstData { op, args, result, effects, precise, line, origin: None };
        let inst = self.function.insts.push(data);
        self.placed += 1;
        self.body.insts.push(piece);
        if let (Some(op), Some(result)) = (self.draft.attached, result) {
            self.attach(inst, op, result);
        }
        Ok(terminates)
    }

    fn line_of(&mut self, position: u32) -> u32 {
        while self.line_ends.next_if(|&end| end < (position - self.open) as usize).is_some() {
            self.line += 1;
        }
        self.line
    }

    /// Adds the operation in a call's bundle as an instruction of its own.
    fn attach(&mut self, call: Inst, op: RcOp, result: Value) {
        let inst = self.add_textless(InstData::new(Op::Rc(op), &[result]), call);
        if self.draft.terminates {
            self.attached.push((self.function.blocks.next_key(), inst));
        } else {
            self.placed += 1;
        }
    }

    /// Adds an instruction that is implied by the text of `call`.
    pub fn add_textless(&mut self, data: InstData, call: Inst) -> Inst {
        let (op, call_text) = (data.op, self.body.insts[call.index()].clone());
        let traits = Traits::ATTACHED;
        self.body.insts.push(Piece {
            mentions: 0..0,
            result: None,
            op,
            tail: Tail::Unmarked,
            traits,
            ..call_text
        });
        self.function.insts.push(InstData { line: self.function.insts[call].line, ..data })
    }

    /// Marker assembly means nothing but before the caller's half of the handshake, where it is no code.
    fn note_handshake(&mut self, op: Op) {
        if let Op::Rc(RcOp::RetainRv | RcOp::ClaimRv) = op
            && let before = self.body.insts.iter().enumerate().rev().take(self.placed)
            && let Some(last) = { before }.find(|(_, piece)| !matches!(piece.op, Op::Nop | Op::Copy))
            && let last = Inst::new(last.0)
            && self.body.traits(last).contains(Traits::HANDSHAKE)
        {
            let line = self.function.insts[last].line;
            self.function.insts[last] = InstData { line, ..InstData::new(Op::Nop, &[]) };
            self.body.insts[last.index()].op = Op::Nop;
        }
    }

    fn set_extent(&mut self, value: Value, extent: Extent) {
        if extent.bytes > 0 {
            let extents = &mut self.scratch.extents;
            extents.resize(extents.len().max(value.index() + 1), Extent::default());
            extents[value.index()] = extent;
        }
    }

    /// The index of a name in [`Scratch::locals`].
    #[inline]
    pub fn local(&mut self, token: Token) -> usize {
        self.local_named(token.name(self.text), token)
    }

    fn local_named(&mut self, name: Name<'a>, token: Token) -> usize {
        let Scratch { locals, by_number, by_name, .. } = &mut *self.scratch;
        let span = self.context.source.headers[self.id].span;
        let slot = match name {
            // Numbers may have gaps, so only those that the size of the text bounds get a dense table.
            Name::Number(number) if number < span.end - span.start => {
                if by_number.len() <= number as usize {
                    by_number.resize(number as usize + 32, 0);
                }
                &mut by_number[number as usize]
            }
            _ => by_name.entry(name).or_insert(0),
        };
        if *slot == 0 {
            locals.push(Local { token, value: None, block: None, defined: false });
            *slot = locals.len() as u32;
        }
        *slot as usize - 1
    }

    /// Defines a name, or the next number.
    fn define(&mut self, token: Option<Token>) -> Parsed<(usize, Label)> {
        let name = token.map(|token| token.name(self.text)).filter(|name| *name != Name::of(""));
        let span = token.map_or(Span::default(), Token::bare);
        let (name, token) =
            (name.unwrap_or(Name::Number(self.next_number)), token.unwrap_or(self.cursor.token));
        let number = match &name {
            Name::Number(number) => Some(*number),
            Name::Text(bytes) => {
                let digits = bytes.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
                let (stem, digits) = bytes.split_at(bytes.len() - digits);
                if stem.ends_with(b"arc")
                    && let Some(taken) =
                        str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i64>().ok())
                {
                    self.body.fresh = self.body.fresh.max(taken as u64 + 1);
                }
                None
            }
        };
        let local = self.local_named(name, token);
        if std::mem::replace(&mut self.scratch.locals[local].defined, true) {
            return defined_twice(self.text, token);
        }
        if let Some(number) = number {
            if number < self.next_number {
                return fault(
                    token.span.start,
                    format!("expected the number {} or a higher one", self.next_number),
                );
            }
            self.next_number = number.saturating_add(1);
        }
        Ok((local, Label { span, number }))
    }

    fn define_value(&mut self, token: Option<Token>, def: ValueDef, ty: Type) -> Parsed<Value> {
        let (local, label) = self.define(token)?;
        let value = self.value_of(local, ty)?;
        self.function.values[value].def = def;
        self.body.values[value.index()] = label;
        Ok(value)
    }

    /// The value of a name, which has this type wherever it appears.
    #[inline]
    pub fn value_of(&mut self, local: usize, ty: Type) -> Parsed<Value> {
        let Some(value) = self.scratch.locals[local].value else {
            let value = self.add_value(ValueData { def: ValueDef::Undef, ty });
            self.scratch.locals[local].value = Some(value);
            return Ok(value);
        };
        let known = &mut self.function.values[value].ty;
        if *known == UNSTATED {
            *known = ty;
        } else if *known != ty && ty != UNSTATED {
            let name = self.scratch.locals[local].token.span.of(self.text);
            return fault(self.cursor.last - 1, format!("`{name}` has another type elsewhere"));
        }
        Ok(value)
    }

    pub fn add_value(&mut self, data: ValueData) -> Value {
        self.body.values.push(Label::default());
        self.function.values.push(data)
    }
}
