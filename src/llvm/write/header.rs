//! The header of a function: conventions, and what makes a copy its own function.

use super::Writer;
use super::splice::Output;
use crate::ir::{FuncId, Function, InstData, Op, Ownership};
use crate::llvm::attrs::ownership_attribute;
use crate::llvm::lex::{Cursor, Span, tokens, unquote};
use crate::llvm::source::{Header, Slot};

/// The parameters and the result whose convention is no longer the one in the text.
fn restated<'h>(header: &'h Header, function: &'h Function) -> impl Iterator<Item = (&'h Slot, Ownership)> {
    let slots =
        header.params.iter().zip(&function.params).chain([&header.result].into_iter().zip(&function.result));
    slots
        .map(|(slot, param)| (slot, param.ownership))
        .filter(|(slot, now)| slot.attrs.facts.ownership() != *now)
}

/// The by-value parameters that a new store overwrites.
fn overwritten<'h>(header: &'h Header, function: &'h Function) -> impl Iterator<Item = &'h Slot> {
    let is_overwritten = |index: usize| {
        let is_it = |inst: &InstData| inst.args[0] == function.blocks[function.entry()].params[index];
        function.placed().any(|(_, inst)| inst.op == Op::Store && inst.origin.is_some() && is_it(inst))
    };
    let params = header.params.iter().zip(&function.params).enumerate();
    params
        .filter(move |(index, (_, param))| param.by_value && is_overwritten(*index))
        .map(|(_, (slot, _))| slot)
}

pub fn changes(header: &Header, function: &Function) -> bool {
    restated(header, function).next().is_some()
}

/// Prepares the edits that make `header` that of the function `id`.
pub fn edit(writer: &Writer, header: &Header, id: FuncId, output: &mut Output) {
    let text = writer.source.text;
    if !writer.source.headers.is_valid(id) {
        output.replace(header.linkage_span, " internal");
        output.replace(header.name.span, writer.function_name(id));
        let rest = header.after_params();
        if let Some(comdat) = tokens(text, rest).find(|token| token.span.of(text) == "comdat") {
            let mut cursor = Cursor::new(text, comdat.span.end);
            if cursor.parentheses().is_ok() {
                output.replace(with_space(text, cursor.since(comdat.span.start)), "");
            }
        }
    }
    for slot in overwritten(header, &writer.module.functions[id]) {
        for token in tokens(text, slot.attrs_span) {
            if matches!(token.span.of(text), "readonly" | "readnone") {
                output.replace(with_space(text, token.span), "");
            }
        }
    }
    for (slot, ownership) in restated(header, &writer.module.functions[id]) {
        for token in tokens(text, slot.attrs_span) {
            if matches!(&*unquote(token.span.bytes(text)), b"arcsat-borrowed" | b"arcsat-owned") {
                output.replace(with_space(text, token.span), "");
            }
        }
        if let Some(attribute) = ownership_attribute(ownership) {
            output.replace(Span::at(slot.attrs_span.end), &format!(" {attribute}"));
        }
    }
}

/// A span with the space before it, if there is one.
pub fn with_space(text: &str, span: Span) -> Span {
    let spaced = text[..span.start as usize].ends_with(' ');
    Span::new(span.start - u32::from(spaced), span.end)
}
