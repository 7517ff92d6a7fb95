//! Types: their syntax, their numbers in the IR, and their layout in memory.

use std::sync::Arc;

use hashbrown::HashMap;

use super::lex::{Cursor, Kind, Name, Parsed, Span, Token, number, tokens, typed_pointer};
use crate::ir::Type;

/// Types nested deeper than this have no known layout, which only costs precision.
const MAX_DEPTH: u32 = 64;

/// What the first tokens tell about a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Void,
    /// A pointer in address space 0.
    Ptr,
    Int(u32),
    Metadata,
    Label,
    Vector,
    Other,
}

/// A type as written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ty {
    pub shape: Shape,
    pub span: Span,
}

/// The shape of the type that starts with this word, if one does.
#[inline]
pub fn shape_of(word: &[u8]) -> Option<Shape> {
    Some(match word {
        b"ptr" => Shape::Ptr,
        [b'i', bits @ ..] => Shape::Int(number(bits).filter(|bits| (1..=1 << 23).contains(bits))?),
        b"void" => Shape::Void,
        b"metadata" => Shape::Metadata,
        b"label" => Shape::Label,
        b"token" | b"target" | b"x86_mmx" | b"x86_amx" => Shape::Other,
        _ => float_bits(word).map(|_| Shape::Other)?,
    })
}

fn float_bits(word: &[u8]) -> Option<u32> {
    Some(match word {
        b"half" | b"bfloat" => 16,
        b"float" => 32,
        b"double" => 64,
        b"x86_fp80" => 80,
        b"fp128" | b"ppc_fp128" => 128,
        _ => return None,
    })
}

impl Cursor<'_> {
    /// Takes a type. The parameters of a function type are left to the caller.
    pub fn ty(&mut self) -> Parsed<Ty> {
        let start = self.here();
        let shape = if let Some(mut shape) = shape_of(self.word()) {
            let extension = shape == Shape::Other && self.word() == b"target";
            self.bump();
            if extension {
                self.group(drop)?;
            } else if shape == Shape::Ptr && self.eat_word("addrspace") {
                shape = if self.peek().number(self.text) == Some(0) { Shape::Ptr } else { Shape::Other };
                self.group(drop)?;
            }
            shape
        } else if self.eat_kind(Kind::Local).is_some() {
            Shape::Other
        } else if self.at_group() && !self.at(b'(') {
            let vector = self.at(b'<') && self.peek().mark != b'{';
            self.group(drop)?;
            if vector { Shape::Vector } else { Shape::Other }
        } else {
            return self.expected("a type");
        };
        if self.at(b'*') || self.word() == b"addrspace" {
            return typed_pointer(start);
        }
        Ok(Ty { shape, span: self.since(start) })
    }
}

/// For a vector type: its length, unless that is scalable, and its element. For any other: the type itself.
pub fn lanes(text: &str, span: Span) -> (Option<u32>, &str) {
    let parts: smallvec::SmallVec<[Token; 8]> = tokens(text, span).take(8).collect();
    match parts[..] {
        [open, length, .., element, _] if open.mark == b'<' => (length.number(text), element.span.of(text)),
        _ => (None, span.of(text)),
    }
}

/// Whether two spans differ only in spacing, comments and quoting.
pub fn same(text: &str, a: Span, b: Span) -> bool {
    let key = |token: Token| (token.kind, token.name(text));
    a.bytes(text) == b.bytes(text) || tokens(text, a).map(key).eq(tokens(text, b).map(key))
}

/// Numbers the types and constants of one function. The number is a hash of the tokens, so that functions
/// which are read at the same time, and different files, agree without sharing a table.
#[derive(Default)]
pub struct Numbers(pub HashMap<u32, Span>);

impl Numbers {
    pub fn number(&mut self, text: &str, span: Span) -> u32 {
        let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        let mut hash = tokens(text, span).fold(0x811c_9dc5, |hash, token| {
            token.span.bytes(text).iter().filter(|&&byte| byte != b'"').fold(mix(hash, &0), mix)
        });
        while !same(text, *self.0.entry(hash).or_insert(span), span) {
            hash = hash.wrapping_add(1);
        }
        hash
    }
}

/// Where the parts of a type lie.
#[derive(Clone)]
pub struct Layout {
    /// The distance between two in an array.
    pub size: u64,
    pub align: u64,
    depth: u32,
    parts: Parts,
}

#[derive(Clone)]
enum Parts {
    None,
    Array(Arc<Layout>),
    Struct(Arc<[(u64, Layout)]>),
}

impl Layout {
    fn new(size: u64, align: u64, depth: u32, parts: Parts) -> Option<Self> {
        (depth <= MAX_DEPTH).then_some(Self {
            size: size.checked_next_multiple_of(align)?,
            align,
            depth,
            parts,
        })
    }

    /// The distance that these indices of a `getelementptr` cover.
    pub fn offset(&self, indices: &[i64]) -> Option<i64> {
        let stride = |layout: &Self, index: i64| i64::try_from(layout.size).ok()?.checked_mul(index);
        let (mut layout, mut offset) = (self, stride(self, *indices.first()?)?);
        for &index in &indices[1..] {
            let step;
            (step, layout) = match &layout.parts {
                Parts::None => return None,
                Parts::Array(element) => (stride(element, index)?, &**element),
                Parts::Struct(fields) => {
                    let (at, field) = fields.get(usize::try_from(index).ok()?)?;
                    (i64::try_from(*at).ok()?, field)
                }
            };
            offset = offset.checked_add(step)?;
        }
        Some(offset)
    }
}

struct Named {
    definition: Option<Ty>,
    pointers: bool,
    layout: Option<Layout>,
}

/// The named types and the data layout of a module.
#[derive(Default)]
pub struct Types<'a> {
    text: &'a str,
    named: HashMap<Name<'a>, Named>,
    /// Kind (`i`, `f`, `v`, `a` or `p`), bits and alignment in bytes. A later entry overrides an earlier.
    alignments: Vec<(u8, u32, u64)>,
    /// Without a data layout the code generator chooses one, so only bytes have a known size.
    pub stated: bool,
}

impl<'a> Types<'a> {
    /// `definitions` are in the order of the text; an opaque type has none.
    pub fn new(text: &'a str, data_layout: &str, definitions: &[(Token, Option<Ty>)]) -> Self {
        let mut types = Self { text, stated: !data_layout.is_empty(), ..Self::default() };
        let defaults = "i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-p:64:64";
        types.alignments.extend(defaults.split('-').chain(data_layout.split('-')).filter_map(alignment));

        let mut waiting: HashMap<_, _> =
            definitions.iter().map(|(name, ty)| (name.name(text), *ty)).collect();
        let mut stack: Vec<_> = definitions.iter().rev().map(|(name, _)| (*name, None)).collect();
        while let Some((name, ready)) = stack.pop() {
            if let Some(definition) = ready {
                let pointers = Option::is_none_or(definition, |ty: Ty| types.holds_pointer(ty.span));
                let layout = definition.and_then(|ty| types.layout(ty));
                types.named.insert(name.name(text), Named { definition, pointers, layout });
            } else if let Some(definition) = waiting.remove(&name.name(text)) {
                stack.push((name, Some(definition)));
                let parts = definition.into_iter().flat_map(|ty| tokens(text, ty.span));
                stack.extend(parts.filter(|token| token.kind == Kind::Local).map(|token| (token, None)));
            }
        }
        types
    }

    fn holds_pointer(&self, span: Span) -> bool {
        tokens(self.text, span).any(|token| match token.kind {
            Kind::Local => self.named.get(&token.name(self.text)).is_none_or(|named| named.pointers),
            _ => matches!(token.span.bytes(self.text), b"ptr" | b"target"),
        })
    }

    /// The type in the IR.
    #[inline]
    pub fn lower(&self, ty: Ty, numbers: &mut Numbers) -> Type {
        match ty.shape {
            Shape::Ptr => Type::Ptr,
            Shape::Int(bits) => Type::Int(bits),
            _ => self.lower_other(ty, numbers),
        }
    }

    fn lower_other(&self, mut ty: Ty, numbers: &mut Numbers) -> Type {
        // A name for anything but a structure is a mere abbreviation.
        if ty.span.bytes(self.text).starts_with(b"%")
            && let Some(named) = self.named.get(&Cursor::new(self.text, ty.span.start).token.name(self.text))
            && let Some(definition) = named.definition
            && !definition.span.bytes(self.text).contains(&b'{')
        {
            ty = definition;
        }
        match ty.shape {
            Shape::Ptr | Shape::Int(_) => self.lower(ty, numbers),
            _ if self.holds_pointer(ty.span) => Type::Mixed(numbers.number(self.text, ty.span)),
            _ => Type::Data(numbers.number(self.text, ty.span)),
        }
    }

    /// The layout, if it is certain.
    pub fn layout(&self, ty: Ty) -> Option<Layout> {
        match ty.shape {
            Shape::Ptr => self.scalar(b'p', 0),
            Shape::Int(bits) => self.scalar(b'i', bits),
            _ => self.read_layout(&mut Cursor::new(self.text, ty.span.start), 0),
        }
    }

    fn scalar(&self, kind: u8, bits: u32) -> Option<Layout> {
        let fits = |entry: &&(u8, u32, u64)| entry.0 == kind && (entry.1 == bits || kind == b'p');
        let &(_, bits, align) = self.alignments.iter().rev().find(fits)?;
        let size = u64::from(bits.div_ceil(8));
        if !self.stated && (size > 4 || kind == b'p') {
            return None;
        }
        Layout::new(size, align, 0, Parts::None)
    }

    fn read_layout(&self, cursor: &mut Cursor<'a>, depth: u32) -> Option<Layout> {
        if depth > MAX_DEPTH {
            return None;
        }
        if let Some(name) = cursor.eat_kind(Kind::Local) {
            return self.named.get(&name.name(self.text))?.layout.clone();
        }
        if cursor.eat(b'[') {
            let length: u64 = cursor.bump().span.of(self.text).parse().ok()?;
            cursor.expect_word("x").ok()?;
            let element = self.read_layout(cursor, depth + 1)?;
            cursor.expect(b']').ok()?;
            let size = element.size.checked_mul(length)?;
            return Layout::new(size, element.align, element.depth + 1, Parts::Array(element.into()));
        }
        let packed = cursor.eat(b'<');
        if cursor.eat(b'{') {
            let layout = self.read_fields(cursor, packed, depth)?;
            return (!packed || cursor.eat(b'>')).then_some(layout);
        }
        let float = float_bits(cursor.word());
        match cursor.ty().ok().filter(|_| !packed)? {
            ty @ Ty { shape: Shape::Ptr | Shape::Int(_), .. } => self.layout(ty),
            _ => self.scalar(b'f', float?),
        }
    }

    fn read_fields(&self, cursor: &mut Cursor<'a>, packed: bool, depth: u32) -> Option<Layout> {
        let (mut fields, mut first, mut size, mut align, mut deepest) = (Vec::new(), true, 0u64, 1, 0);
        while cursor.more(&mut first, b'}').ok()? {
            let field = self.read_layout(cursor, depth + 1)?;
            let field_align = if packed { 1 } else { field.align };
            let at = size.checked_next_multiple_of(field_align)?;
            (size, align, deepest) =
                (at.checked_add(field.size)?, align.max(field_align), deepest.max(field.depth));
            fields.push((at, field));
        }
        if !packed && let Some(least) = self.alignments.iter().rev().find(|entry| entry.0 == b'a') {
            align = align.max(least.2);
        }
        Layout::new(size, align, deepest + 1, Parts::Struct(fields.into()))
    }
}

/// Reads one item of a data layout, such as `i64:64` or `p:32:32`.
fn alignment(item: &str) -> Option<(u8, u32, u64)> {
    let (head, rest) = item.split_once(':')?;
    let mut numbers = rest.split(':').map(|field| number(field.as_bytes()));
    let (kind, bits) = match head.as_bytes() {
        b"p" | b"p0" => (b'p', numbers.next()??),
        b"a" | b"a0" => (b'a', 0),
        [kind @ (b'i' | b'f'), bits @ ..] => (*kind, number(bits)?),
        _ => return None,
    };
    Some((kind, bits, u64::from(numbers.next()?? / 8).max(1)))
}
