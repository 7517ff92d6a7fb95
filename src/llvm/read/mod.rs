//! Reading: a quick pass over the top level, then the bodies. Both are parallel.

mod body;
mod call;
mod inst;
mod link;
mod operand;
mod parts;
mod scan;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::{DefaultHashBuilder, HashMap};
use rayon::prelude::*;

use self::body::{Reader, Scratch};
use self::scan::Outline;
use super::attrs::Facts;
use super::callee::{Meaning, Meanings};
use super::lex::{Cursor, Fault, Kind, Name, Parsed, Span, Token, fault, tokens, unquote};
use super::packed::PackedBody;
use super::source::{Header, Slot, Source, Symbol};
use super::types::{Numbers, Shape, Ty, Types};
use crate::ParseError;
use crate::ir::{Block, Effects, FuncId, Function, Linkage, Module, Param, SHARE, Type};
use crate::runtime::Runtime;

/// Reads a module. Calls of `runtime`'s functions become its operations.
///
/// The result is well formed. What arcsat does not look into, such as the inside of a constant, is left
/// for LLVM to judge.
pub fn read<'a>(text: &'a str, runtime: &Runtime) -> Result<(Module, Source<'a>), ParseError> {
    refuse_bitcode(text.as_bytes())?;
    read_module(text, runtime).map_err(|Fault(fault)| ParseError::at(text, fault.0 as usize, fault.1))
}

/// Fails, with the command that converts it, if a file is LLVM bitcode.
pub fn refuse_bitcode(bytes: &[u8]) -> Result<(), ParseError> {
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            Err(ParseError::at("", 0, "this is LLVM bitcode; convert it to text with `opt -S IN -o OUT.ll`"))
        }
        _ => Ok(()),
    }
}

/// What is named outside the operands of instructions, to be checked once all is read.
#[derive(Default)]
struct Seen {
    globals: Vec<Token>,
    /// The highest metadata number. A file that is cut off has lost that node, if it has lost any.
    last_node: Option<(u32, Token)>,
    use_orders: Vec<Span>,
}

impl Seen {
    /// Adds what was seen in a later part of the text.
    fn append(&mut self, next: Self) {
        self.globals.extend(next.globals);
        self.use_orders.extend(next.use_orders);
        next.last_node.into_iter().for_each(|(number, token)| self.note_node(number, token));
    }

    fn note_node(&mut self, number: u32, token: Token) {
        if self.last_node.is_none_or(|last| last.0 < number) {
            self.last_node = Some((number, token));
        }
    }

    fn note(&mut self, text: &str, token: Token) {
        if token.kind == Kind::Global {
            self.globals.push(token);
        } else if let Some(number) = token.number(text) {
            self.note_node(number, token);
        }
    }
}

/// The most bytes that one load and store may copy.
const MAX_COPY: u64 = 4096;

/// What the readers of bodies share.
struct Context<'a, 'c> {
    source: &'c Source<'a>,
    runtime: &'c Runtime,
    meanings: Meanings<'c>,
    types: Types<'a>,
    groups: HashMap<u32, Facts>,
    /// Every function, without its body.
    signatures: PrimaryMap<FuncId, Function>,
    marker: Option<Span>,
}

fn read_module<'a>(text: &'a str, runtime: &Runtime) -> Parsed<(Module, Source<'a>)> {
    if u32::try_from(text.len()).is_err() {
        return fault(0, "the file is larger than 4 GiB");
    }
    let (mut outline, symbols) = parts::scan(text)?;
    let meanings = Meanings::new(runtime);
    let types = Types::new(text, outline.data_layout.unwrap_or_default(), &outline.types);
    let interposition = outline.metadata.flag(text, "SemanticInterposition");
    let interposition = interposition.is_some_and(|value| value.number(text) != Some(0));
    let mut numbers = Numbers::default();
    let mut signatures = PrimaryMap::with_capacity(outline.headers.len());
    for header in outline.headers.values_mut() {
        header.facts.extend(header.groups.iter().filter_map(|group| outline.groups.get(group).copied()));
        if interposition && !header.dso_local && header.linkage == Linkage::Exported {
            header.linkage = Linkage::Replaceable;
        }
        signatures.push(signature(text, header, &meanings, &types, &mut numbers));
    }
    for &(global, group) in &outline.variable_groups {
        outline.globals[global].inert |=
            outline.groups.get(&group).is_some_and(|facts| facts.contains(Facts::INERT));
    }
    for global in outline.globals.values_mut() {
        global.inert |= runtime.immortal.contains(&global.name);
    }

    let Outline { variables, headers, metadata, triple, groups, globals, seen, .. } = outline;
    let mut source = Source {
        text,
        symbols,
        variables,
        bodies: PrimaryMap::with_capacity(headers.len()),
        headers,
        metadata,
        triple: triple.unwrap_or_default(),
        block_addresses: Vec::new(),
        use_orders: Vec::new(),
        hasher: DefaultHashBuilder::default(),
    };
    let marker = source.metadata.handshake_marker(text);
    let context = Context { source: &source, runtime, meanings, types, groups, signatures, marker };
    let results: Vec<_> = (0..source.headers.len())
        .into_par_iter()
        .with_max_len(4 * SHARE)
        .map_init(Scratch::default, |scratch, index| Reader::read(&context, FuncId::new(index), scratch))
        .collect();

    let mut module = Module { globals, functions: { context }.signatures };
    let mut all_seen = vec![seen];
    for (function, result) in module.functions.values_mut().zip(results) {
        let Some(read) = result? else {
            source.bodies.push(PackedBody::default());
            continue;
        };
        let (Function { blocks, insts, values, fixed, .. }, body, seen) = *read;
        (function.blocks, function.insts, function.values) = (blocks, insts, values);
        function.fixed |= fixed;
        source.bodies.push(body);
        all_seen.push(seen);
    }
    for seen in all_seen {
        settle(seen, &mut module, &mut source)?;
    }
    Ok((module, source))
}

/// The type in a parameter's `byval` attribute.
fn by_value_type(text: &str, slot: &Slot) -> Option<Ty> {
    let span = slot.attrs.facts.contains(Facts::BY_VALUE).then_some(slot.attrs_span)?;
    let attribute = tokens(text, span).find(|token| token.span.of(text) == "byval")?;
    let mut cursor = Cursor::new(text, attribute.span.end);
    cursor.expect(b'(').ok()?;
    cursor.ty().ok()
}

/// What a `byval` parameter is copied as. A union keeps data in padding, so an integer covers all its bytes.
/// A module without a data layout has no sizes, and so no such unions.
fn copy_type(text: &str, slot: &Slot, types: &Types, numbers: &mut Numbers) -> Option<Type> {
    let ty = by_value_type(text, slot)?;
    match types.layout(ty) {
        Some(layout) => (1..=MAX_COPY).contains(&layout.size).then(|| Type::Int(8 * layout.size as u32)),
        None => (!types.stated).then(|| types.lower(ty, numbers)),
    }
}

/// A function without its body. Also settles what a call of it means.
fn signature(
    text: &str,
    header: &mut Header,
    meanings: &Meanings,
    types: &Types,
    numbers: &mut Numbers,
) -> Function {
    let name = header.name.name(text);
    let numbered = matches!(name, Name::Number(_));
    let name = name.plain();
    if header.body.is_none() {
        header.meaning = meanings.of(&name);
    }
    if let Meaning::Rc(_) = header.meaning {
        // What holds of a runtime function for LLVM says nothing of the destructors that it runs.
        header.facts &= Facts::NO_UNWIND;
    }
    numbers.0.clear();
    let mut param = |slot: &Slot| Param {
        ty: types.lower(slot.ty, numbers),
        ownership: slot.attrs.facts.ownership(),
        by_value: slot.attrs.facts.contains(Facts::BY_VALUE),
        copied_as: copy_type(text, slot, types, numbers),
    };
    // Leaving out a numbered function would renumber the others, and a comdat may need its member.
    let stays = numbered || header.facts.contains(Facts::COMDAT);
    Function {
        name,
        linkage: if stays && header.linkage == Linkage::Internal {
            Linkage::Exported
        } else {
            header.linkage
        },
        params: header.params.iter().map(&mut param).collect(),
        result: (header.result.ty.shape != Shape::Void).then(|| param(&header.result)),
        variadic: header.variadic,
        never: Effects::UNKNOWN - call::effects(header.meaning, header.facts),
        no_tail_calls: header.facts.contains(Facts::NO_TAIL_CALLS),
        fixed: header
            .params
            .iter()
            .fold(header.facts, |all, slot| all | slot.attrs.facts)
            .contains(Facts::FIXED),
        ..Function::default()
    }
}

/// Checks that all that was seen exists. A function among it has its address taken.
fn settle(seen: Seen, module: &mut Module, source: &mut Source) -> Parsed<()> {
    let text = source.text;
    if let Some((number, token)) = seen.last_node
        && source.metadata.node(number).is_none()
    {
        return undefined(text, token);
    }
    source.use_orders.extend(seen.use_orders);
    let mut labels: HashMap<FuncId, HashMap<Name, Block>> = HashMap::new();
    let is_variable =
        |token: &Token| matches!(source.symbols.get(&token.name(text)), Some(Symbol::Variable(_)));
    let others = match seen.globals.len() {
        ..1024 => seen.globals,
        _ => seen.globals.into_par_iter().filter(|token| !is_variable(token)).collect(),
    };
    for token in others {
        let Some(&symbol) = source.symbols.get(&token.name(text)) else { return undefined(text, token) };
        let Symbol::Function(id) = symbol else { continue };
        let function = &mut module.functions[id];
        if function.linkage == Linkage::Internal {
            function.linkage = Linkage::Exported;
        }
        // Only in a `blockaddress` is a function followed by `, %name)`.
        let mut cursor = Cursor::new(text, token.span.end);
        if cursor.eat(b',')
            && let Some(label) = cursor.eat_kind(Kind::Local)
            && cursor.at(b')')
        {
            let blocks = &mut source.bodies[id].rest.blocks;
            let by_name = labels.entry(id).or_insert_with(|| {
                let named = |span: Span| Name::Text(unquote(span.bytes(text)));
                let names = blocks
                    .iter()
                    .map(|block| block.label.number.map_or_else(|| named(block.label.span), Name::Number));
                names.zip((0..).map(Block::new)).collect()
            });
            let Some(&block) = by_name.get(&label.name(text)) else { return undefined(text, label) };
            blocks[block.index()].address_taken = true;
            function.fixed = true;
            source.block_addresses.push((label.bare(), id, block));
        }
    }
    Ok(())
}

fn undefined<T>(text: &str, token: Token) -> Parsed<T> {
    fault(token.span.start, format!("`{}` is not defined", token.span.of(text)))
}

fn defined_twice<T>(text: &str, token: Token) -> Parsed<T> {
    let name = token.span.of(text).trim_end_matches(':');
    fault(token.span.start, format!("`{name}` is defined twice"))
}
