//! Operands: values, constants, labels and metadata.

use cranelift_entity::EntityRef;

use super::body::{Reader, UNSTATED};
use super::{Seen, undefined};
use crate::ir::{Block, Edge, EdgeKind, Op, Type, Value, ValueData, ValueDef};
use crate::llvm::attrs::Extent;
use crate::llvm::lex::{Cursor, Kind, Parsed, Span, Token, tokens};
use crate::llvm::source::{Mention, Role, Symbol, Traits};
use crate::llvm::types::Ty;

/// Whether a constant can start with this word.
pub fn starts_constant(word: &[u8]) -> bool {
    is_literal(word)
        || is_expression(word)
        || matches!(word, b"c" | b"asm" | b"dso_local_equivalent" | b"no_cfi")
}

fn is_literal(word: &[u8]) -> bool {
    matches!(
        word,
        b"null"
            | b"true"
            | b"false"
            | b"undef"
            | b"poison"
            | b"zeroinitializer"
            | b"none"
            | [b'u' | b's', b'0', b'x', ..]
    )
}

fn is_expression(word: &[u8]) -> bool {
    matches!(word, b"blockaddress" | b"splat" | b"ptrauth") || super::inst::opcode(word).is_some()
}

impl Cursor<'_> {
    /// Takes a constant, or inline assembly.
    pub(super) fn constant(&mut self, seen: &mut Seen) -> Parsed<()> {
        let (text, word) = (self.text, self.word());
        if self.token.kind == Kind::Number || is_literal(word) {
            self.bump();
        } else if self.at_group() {
            self.group(|token| seen.note(text, token))?;
        } else if self.eat_word("c") {
            self.expect_kind(Kind::String, "a string")?;
        } else if self.eat_word("asm") {
            while self.eat_kind(Kind::Word).is_some() {}
            self.expect_kind(Kind::String, "the assembly")?;
            self.expect(b',')?;
            self.expect_kind(Kind::String, "the constraints")?;
        } else if is_expression(word) {
            while let Some(word) = self.eat_kind(Kind::Word) {
                if word.span.of(text) == "inrange" {
                    self.parentheses()?;
                }
            }
            self.group(|token| seen.note(text, token))?;
        } else {
            let _ = self.eat_word("dso_local_equivalent") || self.eat_word("no_cfi");
            seen.note(text, self.expect_kind(Kind::Global, "a value")?);
        }
        Ok(())
    }
}

/// The global in a constant expression that is only its address: casts and all-zero offsets.
fn plain_address(text: &str, span: Span) -> Option<Token> {
    let mut cursor = Cursor::new(text, span.start);
    let mut depth = 0;
    while cursor.token.kind != Kind::Global {
        let offsets = cursor.eat_word("getelementptr");
        if !offsets && !cursor.eat_word("bitcast") {
            return None;
        }
        while cursor.eat_kind(Kind::Word).is_some() {}
        cursor.expect(b'(').ok()?;
        if offsets {
            cursor.ty().ok()?;
            cursor.expect(b',').ok()?;
        }
        cursor.expect_word("ptr").ok()?;
        depth += 1;
    }
    let adds_nothing = |token: Token| {
        matches!(token.span.bytes(text), b"," | b")" | b"0" | b"to" | b"ptr" | b"i32" | b"i64")
    };
    (depth > 0 && tokens(text, Span::new(cursor.token.span.end, span.end)).all(adds_nothing))
        .then_some(cursor.token)
}

fn integer(text: &str, bits: u32) -> Option<i64> {
    let value: i128 = text.parse().ok()?;
    let unused = 128u32.saturating_sub(bits);
    i64::try_from(value << unused >> unused).ok()
}

impl Reader<'_, '_> {
    #[inline]
    pub fn lower(&mut self, ty: Ty) -> Type {
        self.context.types.lower(ty, &mut self.scratch.numbers)
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.cursor.ty().map(|ty| self.lower(ty))
    }

    pub fn mention(&mut self, span: Span, role: Role) {
        self.body.mentions.push(Mention { span, role });
    }

    /// Takes a value whose type is known.
    pub fn value(&mut self, ty: Type) -> Parsed<(Value, Span)> {
        let token = self.cursor.token;
        if token.kind == Kind::Local {
            self.cursor.bump();
            let local = self.local(token);
            return Ok((self.value_of(local, ty)?, token.span));
        }
        let simple = match (token.kind, self.cursor.word(), ty) {
            (Kind::Number, _, Type::Int(bits)) => integer(token.span.of(self.text), bits).map(ValueDef::Int),
            (Kind::Global, _, Type::Ptr) => self.address(token)?,
            (_, b"null" | b"zeroinitializer", Type::Ptr) => Some(ValueDef::Null),
            (_, b"false" | b"zeroinitializer", Type::Int(_)) => Some(ValueDef::Int(0)),
            (_, b"true", Type::Int(1)) => Some(ValueDef::Int(-1)),
            (_, b"undef" | b"poison", _) => Some(ValueDef::Undef),
            _ => None,
        };
        let def = match simple {
            Some(def) => {
                self.cursor.bump();
                def
            }
            None => self.other_constant(ty)?,
        };
        Ok((self.constant(def, ty), self.cursor.since(token.span.start)))
    }

    fn other_constant(&mut self, ty: Type) -> Parsed<ValueDef> {
        let start = self.cursor.here();
        self.cursor.constant(&mut self.seen)?;
        let span = self.cursor.since(start);
        let address = match plain_address(self.text, span) {
            Some(global) if ty == Type::Ptr => self.address(global)?,
            _ => None,
        };
        Ok(address.unwrap_or_else(|| self.numbered_constant(span)))
    }

    pub fn numbered_constant(&mut self, span: Span) -> ValueDef {
        ValueDef::Constant(self.scratch.numbers.number(self.text, span))
    }

    fn address(&self, global: Token) -> Parsed<Option<ValueDef>> {
        match self.context.source.symbols.get(&global.name(self.text)) {
            Some(&Symbol::Variable(global)) => Ok(Some(ValueDef::Global(global))),
            Some(&Symbol::Function(function)) => Ok(Some(ValueDef::Function(function))),
            Some(Symbol::Alias) => Ok(None),
            None => undefined(self.text, global),
        }
    }

    pub fn constant(&mut self, def: ValueDef, ty: Type) -> Value {
        let data = ValueData { def, ty };
        let next = self.function.values.next_key();
        let value = *self.scratch.constants.entry(data).or_insert(next);
        if value == next { self.add_value(data) } else { value }
    }

    pub fn push_arg(&mut self, (value, span): (Value, Span)) -> Value {
        self.mention(span, Role::Arg(self.draft.args.len() as u32, value));
        self.draft.args.push(value);
        value
    }

    /// Takes the next operand, whose type is known.
    pub fn arg(&mut self, ty: Type) -> Parsed<Value> {
        self.value(ty).map(|value| self.push_arg(value))
    }

    /// Takes the next operand and its type.
    pub fn typed_arg(&mut self) -> Parsed<Type> {
        let ty = self.ty()?;
        self.arg(ty).map(|_| ty)
    }

    /// Keeps as operands only those that `keep` maps to an index. `first` is the instruction's first mention.
    pub fn rearrange(&mut self, first: usize, keep: impl Fn(u32) -> Option<u32>) {
        let mut count = 0;
        for mention in &mut self.body.mentions[first..] {
            if let Role::Arg(index, value) = mention.role {
                mention.role = keep(index).map_or(Role::Extra(value), |index| {
                    self.draft.args[index as usize] = value;
                    count += 1;
                    Role::Arg(index, value)
                });
            }
        }
        self.draft.args.truncate(count);
    }

    /// Takes a block's name. Until [`link`](Self::link), a block's id is the index of its name.
    pub fn block_name(&mut self) -> Parsed<(Block, Span)> {
        let token = self.cursor.expect_kind(Kind::Local, "a label")?;
        Ok((Block::new(self.local(token)), token.span))
    }

    /// Takes `label %name`.
    pub fn edge(&mut self, kind: EdgeKind) -> Parsed<()> {
        self.cursor.expect_word("label")?;
        let (to, span) = self.block_name()?;
        self.mention(span, Role::Edge(self.block.edges.len() as u32, to));
        self.block.edges.push(Edge { kind, ..Edge::new(to, &[]) });
        Ok(())
    }

    /// Takes `[label %a, label %b]`.
    pub fn fixed_edges(&mut self) -> Parsed<()> {
        let mut first = true;
        self.cursor.expect(b'[')?;
        while self.cursor.more(&mut first, b']')? {
            self.edge(EdgeKind::Fixed)?;
        }
        Ok(())
    }

    /// Takes the parenthesized operands of a debug record or, `nested` in one, of a `DIArgList`.
    pub fn metadata_operands(&mut self, nested: bool) -> Parsed<()> {
        let mut first = true;
        self.cursor.expect(b'(')?;
        while self.cursor.more(&mut first, b')')? {
            self.metadata_operand(nested)?;
        }
        Ok(())
    }

    /// Takes a node, or a value that is wrapped as one.
    pub fn metadata_operand(&mut self, nested: bool) -> Parsed<()> {
        let text = self.text;
        if !nested && self.cursor.bytes() == b"!DIArgList" {
            self.cursor.bump();
            return self.metadata_operands(true);
        }
        if self.cursor.token.kind == Kind::Meta || self.cursor.at(b'!') {
            return self.cursor.node(|token| self.seen.note(text, token)).map(drop);
        }
        self.cursor.ty()?;
        if self.cursor.token.kind != Kind::Local {
            return self.cursor.constant(&mut self.seen);
        }
        let (value, span) = self.value(UNSTATED)?;
        self.mention(span, Role::Extra(value));
        Ok(())
    }

    /// Takes the metadata after an instruction.
    pub fn attachments(&mut self) -> Parsed<()> {
        let text = self.text;
        while self.cursor.eat(b',') {
            let key = self.cursor.expect_kind(Kind::Meta, "metadata")?.bare().bytes(text);
            let node = self.cursor.node(|token| self.seen.note(text, token))?;
            match (key, &mut self.draft.op) {
                (b"dbg", _) => self.body.has_debug = true,
                (b"invariant.load", Op::Load { immutable }) => *immutable = true,
                (b"prof", _) => self.weigh_edges(node),
                _ if self
                    .context
                    .runtime
                    .imprecise_mark
                    .as_ref()
                    .is_some_and(|mark| mark.as_bytes() == key) =>
                {
                    self.draft.traits |= Traits::IMPRECISE;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn weigh_edges(&mut self, node: Span) {
        let text = self.text;
        let node = self.context.source.metadata.resolve(text, node);
        let rest = || tokens(text, node).skip_while(|token| token.span.of(text) != "\"branch_weights\"");
        let weights = || rest().filter(|token| token.kind == Kind::Number);
        if !self.block.edges.is_empty() && weights().count() == self.block.edges.len() {
            for (edge, weight) in self.block.edges.iter_mut().zip(weights()) {
                // Weights are unsigned, but printed as `i32`.
                edge.weight = integer(weight.span.of(text), 32).map(|weight| weight as u32);
            }
        }
    }

    /// What can be read at an address.
    pub fn extent(&self, address: Value) -> Extent {
        let ValueDef::Global(global) = self.function.values[address].def else {
            return self.scratch.extents.get(address.index()).copied().unwrap_or_default();
        };
        let variable = &self.context.source.variables[global];
        *variable
            .extent
            .get_or_init(|| variable.ty.map_or(Extent::default(), |ty| self.extent_of(ty, variable.align)))
    }

    /// The extent of a variable of this type.
    pub fn extent_of(&self, ty: Ty, align: Option<u32>) -> Extent {
        self.context.types.layout(ty).map_or(Extent::default(), |layout| Extent {
            bytes: u32::try_from(layout.size).unwrap_or(0),
            align: align.unwrap_or(layout.align as u32),
        })
    }
}
