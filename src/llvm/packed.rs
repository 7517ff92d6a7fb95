//! The text of a body in a fraction of the space, for the time between reading and writing.
//!
//! The tables of a [`Body`] are larger than the function itself. Nearly all their numbers are small, or are
//! positions just past the one before, so they fit a byte each.

use std::sync::OnceLock;

use cranelift_entity::EntityRef;

use super::lex::Span;
use super::source::{Body, Label, Mention, Piece, Role, Traits};
use crate::ir::{Call, Op, Tail};

/// In place of a number: it follows in four bytes.
const WIDE: u8 = u8::MAX;

const TAILS: [Tail; 4] = [Tail::Unmarked, Tail::May, Tail::Must, Tail::Never];

#[derive(Default)]
pub struct PackedBody {
    /// The body without its instructions, phis, values and mentions.
    pub rest: Body,
    bytes: Box<[u8]>,
    /// The kinds of operation that occur, which are few.
    ops: Box<[Op]>,
    kept: OnceLock<Box<Body>>,
}

impl PackedBody {
    /// Gives each call the same [`Call`], since its text says all about it.
    pub fn new(body: &Body, packer: &mut Packer) -> Self {
        packer.bytes.clear();
        packer.ops.clear();
        packer.list(&body.insts, Packer::piece);
        packer.list(&body.phis, Packer::piece);
        packer.list(&body.values, Packer::label);
        packer.list(&body.mentions, Packer::mention);
        let (insts, phis, values, mentions) = Default::default();
        let (blocks, numbers) = (body.blocks.clone(), body.numbers.clone());
        Self {
            rest: Body { insts, phis, values, mentions, blocks, numbers, ..*body },
            bytes: packer.bytes[..].into(),
            ops: packer.ops[..].into(),
            kept: OnceLock::new(),
        }
    }

    pub fn unpack(&self) -> Body {
        let mut unpacker = Unpacker { bytes: &self.bytes, ops: &self.ops, last: Last::default() };
        Body {
            insts: unpacker.list(Unpacker::piece),
            phis: unpacker.list(Unpacker::piece),
            values: unpacker.list(Unpacker::label),
            mentions: unpacker.list(Unpacker::mention),
            ..self.rest.clone()
        }
    }

    /// The body for many small questions. It stays unpacked.
    pub fn get(&self) -> &Body {
        self.kept.get_or_init(|| Box::new(self.unpack()))
    }
}

/// What the next numbers of a list are relative to.
#[derive(Default)]
struct Last {
    position: u32,
    mention: u32,
}

/// Buffers that one thread reuses from body to body.
#[derive(Default)]
pub struct Packer {
    bytes: Vec<u8>,
    ops: Vec<Op>,
    last: Last,
}

impl Packer {
    #[inline]
    fn number(&mut self, number: u32) {
        if number < WIDE.into() {
            self.bytes.push(number as u8);
        } else {
            self.bytes.push(WIDE);
            self.bytes.extend_from_slice(&number.to_le_bytes());
        }
    }

    #[inline]
    fn entity(&mut self, entity: Option<impl EntityRef>) {
        self.number(entity.map_or(0, |entity| entity.index() as u32 + 1));
    }

    #[inline]
    fn position(&mut self, position: u32) {
        let last = std::mem::replace(&mut self.last.position, position);
        self.number(position.wrapping_sub(last));
    }

    fn list<T>(&mut self, items: &[T], pack: impl Fn(&mut Self, &T)) {
        self.last = Last::default();
        self.number(items.len() as u32);
        items.iter().for_each(|item| pack(self, item));
    }

    fn piece(&mut self, Piece { lead, span, core, mentions, result, op, tail, traits }: &Piece) {
        for position in [*lead, span.start, core.start, core.end, span.end] {
            self.position(position);
        }
        let last = std::mem::replace(&mut self.last.mention, mentions.end);
        self.number(mentions.start.wrapping_sub(last));
        self.number(mentions.end - mentions.start);
        self.entity(*result);
        self.bytes.push(TAILS.iter().take_while(|&other| other != tail).count() as u8);
        self.bytes.extend_from_slice(&traits.bits().to_le_bytes());
        self.op(*op);
    }

    fn op(&mut self, op: Op) {
        let kind = match op {
            Op::Call(_) => Op::Call(Call::default()),
            Op::Offset(Some(_)) => Op::Offset(Some(0)),
            _ => op,
        };
        let index = self.ops.iter().take_while(|&&other| other != kind).count();
        if index == self.ops.len() {
            self.ops.push(kind);
        }
        self.number(index as u32);
        if let Op::Offset(Some(offset)) = op {
            self.number(offset.cast_unsigned());
        }
    }

    fn label(&mut self, &Label { span, number }: &Label) {
        let placed = span != Span::default();
        self.bytes.push(u8::from(placed) | u8::from(number.is_some()) << 1);
        if placed {
            self.position(span.start);
            self.position(span.end);
        }
        number.into_iter().for_each(|number| self.number(number));
    }

    fn mention(&mut self, &Mention { span, role }: &Mention) {
        self.position(span.start);
        self.position(span.end);
        let (tag, index, entity) = match role {
            Role::Arg(index, value) => (0, index, value.as_u32()),
            Role::Edge(index, block) => (1, index, block.as_u32()),
            Role::Extra(value) => (2, 0, value.as_u32()),
            Role::Incoming(value) => (3, 0, value.as_u32()),
            Role::From(block) => (4, 0, block.as_u32()),
            Role::Callee(Some(callee)) => (5, 0, callee.as_u32()),
            Role::Callee(None) => (6, 0, 0),
            Role::Attributes => (7, 0, 0),
        };
        self.bytes.push(tag);
        self.number(index);
        self.number(entity);
    }
}

/// Undoes [`Packer`], method by method.
struct Unpacker<'p> {
    bytes: &'p [u8],
    ops: &'p [Op],
    last: Last,
}

impl Unpacker<'_> {
    #[inline]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (first, rest) = self.bytes.split_first_chunk().expect("as much is read as was written");
        self.bytes = rest;
        *first
    }

    #[inline]
    fn number(&mut self) -> u32 {
        match self.take() {
            [WIDE] => u32::from_le_bytes(self.take()),
            [small] => small.into(),
        }
    }

    #[inline]
    fn entity<E: EntityRef>(&mut self) -> Option<E> {
        (self.number() as usize).checked_sub(1).map(E::new)
    }

    #[inline]
    fn position(&mut self) -> u32 {
        self.last.position = self.last.position.wrapping_add(self.number());
        self.last.position
    }

    fn list<T>(&mut self, unpack: impl Fn(&mut Self) -> T) -> Vec<T> {
        self.last = Last::default();
        (0..self.number()).map(|_| unpack(self)).collect()
    }

    fn piece(&mut self) -> Piece {
        let (lead, start) = (self.position(), self.position());
        let core = Span::new(self.position(), self.position());
        let span = Span::new(start, self.position());
        let first = self.last.mention.wrapping_add(self.number());
        self.last.mention = first + self.number();
        let (result, [tail]) = (self.entity(), self.take());
        let (tail, traits) = (TAILS[usize::from(tail)], u16::from_le_bytes(self.take()));
        let (mentions, traits) = (first..self.last.mention, Traits::from_bits_retain(traits));
        Piece { lead, span, core, mentions, result, op: self.op(), tail, traits }
    }

    fn op(&mut self) -> Op {
        match self.ops[self.number() as usize] {
            Op::Offset(Some(_)) => Op::Offset(Some(self.number().cast_signed())),
            op => op,
        }
    }

    fn label(&mut self) -> Label {
        let [has] = self.take();
        let span = if has & 1 != 0 { Span::new(self.position(), self.position()) } else { Span::default() };
        Label { span, number: (has & 2 != 0).then(|| self.number()) }
    }

    fn mention(&mut self) -> Mention {
        let span = Span::new(self.position(), self.position());
        let ([tag], index, entity) = (self.take(), self.number(), self.number() as usize);
        let role = match tag {
            0 => Role::Arg(index, EntityRef::new(entity)),
            1 => Role::Edge(index, EntityRef::new(entity)),
            2 => Role::Extra(EntityRef::new(entity)),
            3 => Role::Incoming(EntityRef::new(entity)),
            4 => Role::From(EntityRef::new(entity)),
            5 => Role::Callee(Some(EntityRef::new(entity))),
            6 => Role::Callee(None),
            _ => Role::Attributes,
        };
        Mention { span, role }
    }
}
