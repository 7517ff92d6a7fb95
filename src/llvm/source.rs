//! What the reader remembers of the text: spans, in tables that the IR's ids index.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::{DefaultHashBuilder, HashMap};
use smallvec::SmallVec;

use super::attrs::{Attrs, Extent, Facts};
use super::callee::Meaning;
use super::lex::{Name, Span, Token};
use super::metadata::Metadata;
use super::packed::PackedBody;
use super::types::Ty;
use crate::ir::{Block, FuncId, Function, Global, Inst, Linkage, Op, Tail, Value};

/// The text that a module was read from, and where each of its entities stands in it.
///
/// It writes the module back with [`write`](Self::write), and names its entities as a
/// [`Spelling`](crate::Spelling).
pub struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) symbols: HashMap<Name<'a>, Symbol>,
    pub(super) variables: PrimaryMap<Global, Variable>,
    pub(super) headers: PrimaryMap<FuncId, Header>,
    pub(super) bodies: PrimaryMap<FuncId, PackedBody>,
    pub(super) metadata: Metadata,
    pub(super) triple: &'a str,
    /// The label in each `blockaddress`, without its sigil.
    pub(super) block_addresses: Vec<(Span, FuncId, Block)>,
    /// The `uselistorder` directives, which no longer hold once a use has changed.
    pub(super) use_orders: Vec<Span>,
    pub(super) hasher: DefaultHashBuilder,
}

impl Source<'_> {
    /// The function in the text that `id` is, or is a copy of.
    pub(super) fn original(&self, id: FuncId, function: &Function) -> Option<FuncId> {
        [Some(id), function.copy_of].into_iter().flatten().find(|&id| self.headers.is_valid(id))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Variable(Global),
    Function(FuncId),
    /// An alias or an ifunc.
    Alias,
}

pub struct Variable {
    pub name: Token,
    /// Its type, unless its address may be null.
    pub ty: Option<Ty>,
    pub align: Option<u32>,
    pub extent: OnceLock<Extent>,
}

/// A parameter or the result in a function's header.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub ty: Ty,
    pub attrs: Attrs,
    pub attrs_span: Span,
    pub name: Option<Token>,
}

/// A `define` or `declare`.
pub struct Header {
    /// All of it, with the body.
    pub span: Span,
    /// Linkage, preemption, visibility and DLL storage.
    pub linkage_span: Span,
    pub linkage: Linkage,
    pub dso_local: bool,
    pub convention: Span,
    pub result: Slot,
    pub name: Token,
    pub params: Box<[Slot]>,
    pub variadic: bool,
    /// The end of the parameters.
    pub params_end: u32,
    pub facts: Facts,
    pub groups: SmallVec<[u32; 2]>,
    pub body: Option<BodyStart>,
    pub meaning: Meaning,
}

impl Header {
    /// What lies between the parameters and the body.
    pub fn after_params(&self) -> Span {
        Span::new(self.params_end, self.body.map_or(self.span.end, |body| body.open))
    }
}

#[derive(Clone, Copy)]
pub struct BodyStart {
    /// The position after the `{`.
    pub open: u32,
    pub line: u32,
    /// How many line ends the body holds.
    pub lines: u32,
}

/// The name of a value or block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Label {
    /// Without sigil or colon. Empty if the text leaves the number out.
    pub span: Span,
    pub number: Option<u32>,
}

/// What a part of an instruction's text stands for.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// The operand at this index, which was this value.
    Arg(u32, Value),
    /// The target of the edge at this index, which was this block.
    Edge(u32, Block),
    /// A value that is no operand in the IR, such as one in a debug record.
    Extra(Value),
    /// A value in a phi. The next mention is its [`Role::From`].
    Incoming(Value),
    From(Block),
    Callee(Option<FuncId>),
    /// The place for a call's attributes.
    Attributes,
}

#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub span: Span,
    pub role: Role,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// The operation in the bundle of the call before. It has no text of its own.
        const ATTACHED = 1;
        /// A call with such a bundle.
        const BUNDLED = 1 << 1;
        const NO_UNWIND = 1 << 2;
        const IMPRECISE = 1 << 3;
        /// The inline assembly of the return handshake.
        const HANDSHAKE = 1 << 4;
        /// A call of one of the runtime's markers.
        const MARKER = 1 << 5;
        /// A call of one of the runtime's casts.
        const CAST = 1 << 6;
        /// A `catchpad` or `cleanuppad`.
        const FUNCLET = 1 << 7;
        const CATCH_RETURN = 1 << 8;
        /// The first instruction of its block.
        const FIRST = 1 << 9;
    }
}

/// The text of an instruction or a phi.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The end of what came before. Comments and debug records lie between here and `span`.
    pub lead: u32,
    pub span: Span,
    /// From the opcode, or the tail mark, up to the metadata attachments.
    pub core: Span,
    /// Its part of [`Body::mentions`], those in the lead first.
    pub mentions: Range<u32>,
    pub result: Option<Value>,
    pub op: Op,
    pub tail: Tail,
    pub traits: Traits,
}

impl Piece {
    pub fn attachments(&self) -> Span {
        Span::new(self.core.end, self.span.end)
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockText {
    /// The end of what came before.
    pub lead: u32,
    pub label: Label,
    /// Its part of [`Body::phis`].
    pub phis: Range<u32>,
    pub first: u32,
    pub had_preds: bool,
    pub address_taken: bool,
}

/// The text of a function's body. Entities that are missing from the end of a table have no text.
#[derive(Clone, Default)]
pub struct Body {
    pub insts: Vec<Piece>,
    pub phis: Vec<Piece>,
    pub blocks: Vec<BlockText>,
    pub values: Vec<Label>,
    pub mentions: Vec<Mention>,
    /// How the types and constants that the IR knows by number are written, sorted.
    pub numbers: Vec<(u32, Span)>,
    /// The end of the last instruction.
    pub end: u32,
    /// No name ends in `arc` and this number or a higher one.
    pub fresh: u64,
    /// It calls the runtime, so marks and markers may be due.
    pub counts: bool,
    pub has_debug: bool,
    pub fingerprint: u64,
}

impl Body {
    /// An empty body that has the space of this one's tables.
    pub fn emptied(self) -> Self {
        fn empty<T>(mut table: Vec<T>) -> Vec<T> {
            table.clear();
            table
        }
        Self {
            insts: empty(self.insts),
            phis: empty(self.phis),
            blocks: empty(self.blocks),
            values: empty(self.values),
            mentions: empty(self.mentions),
            numbers: empty(self.numbers),
            ..Self::default()
        }
    }

    pub fn piece(&self, inst: Inst) -> Option<&Piece> {
        self.insts.get(inst.index())
    }

    pub fn traits(&self, inst: Inst) -> Traits {
        self.piece(inst).map_or(Traits::empty(), |piece| piece.traits)
    }

    pub fn mentions(&self, piece: &Piece) -> &[Mention] {
        &self.mentions[piece.mentions.start as usize..piece.mentions.end as usize]
    }

    pub fn numbered(&self, number: u32) -> Option<Span> {
        self.numbers.binary_search_by_key(&number, |entry| entry.0).ok().map(|index| self.numbers[index].1)
    }
}

/// A hash of all that shows in the text of a body, by which an unchanged one is known without a copy.
pub fn fingerprint(function: &Function, hasher: &DefaultHashBuilder) -> u64 {
    let mut state = hasher.build_hasher();
    let values = |state: &mut _, values: &[Value]| {
        for &value in values {
            function.resolve(value).hash(state);
        }
        u32::MAX.hash(state);
    };
    for block in function.blocks.values() {
        values(&mut state, &block.params);
        for &inst in &block.insts {
            let data = &function.insts[inst];
            (inst, data.op, data.precise).hash(&mut state);
            values(&mut state, &data.args);
        }
        for edge in &block.edges {
            edge.to.hash(&mut state);
            values(&mut state, &edge.args);
        }
    }
    state.finish()
}
