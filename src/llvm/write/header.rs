//! The header of a function: conventions, its profile, and what makes a copy its own function.

use super::Writer;
use super::splice::Output;
use crate::analysis::Layout;
use crate::analysis::frequency::Frequencies;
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
        function
            .placed()
            .any(|(_, inst)| matches!(inst.op, Op::Store) && inst.origin.is_some() && is_it(inst))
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
    if let Some((node, count)) = entry_count(writer, header, &writer.module.functions[id]) {
        output.replace(node, &count);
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

/// For a function that has a profile and is now a loop: its node, and one without the calls that are gone.
fn entry_count(writer: &Writer, header: &Header, function: &Function) -> Option<(Span, String)> {
    let (text, entry) = (writer.source.text, function.blocks.get(function.entry())?);
    let jump = &function.insts[*entry.insts.last()?];
    function.insts[jump.origin.filter(|_| matches!(jump.op, Op::Jump))?].call()?;
    let key = tokens(text, header.after_params()).find(|token| token.span.of(text) == "!prof")?;
    let name = Cursor::new(text, key.span.end).node(drop).ok()?;
    let node = writer.source.metadata.resolve(text, name);
    let mut fields = tokens(text, node).skip_while(|it| !it.span.of(text).contains("function_entry_count"));
    let (count, calls) =
        fields.find_map(|token| Some((token.span, token.span.of(text).parse::<u64>().ok()?)))?;
    let layout = Layout::new(function);
    let trips = Frequencies::new(function, &layout).block(&layout, entry.edges[0].to);
    let left = ((calls as f64 / trips).round() as u64).clamp(calls.min(1), calls);
    // The node may be shared, so the new one is written in place of its name.
    let [before, after] =
        [Span::new(node.start, count.start), Span::new(count.end, node.end)].map(|it| it.of(text));
    Some((name, format!("{}{left}{after}", before.trim_start_matches("distinct "))))
}

/// A span with the space before it, if there is one.
pub fn with_space(text: &str, span: Span) -> Span {
    let spaced = text[..span.start as usize].ends_with(' ');
    Span::new(span.start - u32::from(spaced), span.end)
}
