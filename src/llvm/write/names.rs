//! The names of a changed function's values and blocks.
//!
//! Unnamed ones are numbered afresh, without gaps, as LLVM up to version 18 demands. New ones get names, so
//! that they renumber nothing.

use cranelift_entity::EntityRef;

use super::plan::Plan;
use crate::ir::{Block, Value};
use crate::llvm::lex::Span;
use crate::llvm::source::Label;

#[derive(Clone, Copy, Default)]
enum Name {
    /// It is not printed, or it is a constant.
    #[default]
    Missing,
    Text(Span),
    Number(u32),
    /// `stem.arc7`, or `arc7`.
    Fresh(Span, u64),
}

#[derive(Clone, Copy, Default)]
struct Entry {
    name: Name,
    /// The old text has this name for it.
    unchanged: bool,
}

pub struct Names<'w> {
    text: &'w str,
    values: Vec<Entry>,
    blocks: Vec<Entry>,
    next_number: u32,
    next_fresh: u64,
}

impl<'w> Names<'w> {
    pub fn new(text: &'w str, plan: &Plan) -> Self {
        let (function, body) = (&plan.function, plan.body);
        let mut names = Self {
            text,
            values: vec![Entry::default(); function.values.len()],
            blocks: vec![Entry::default(); function.blocks.len()],
            next_number: 0,
            next_fresh: body.fresh,
        };
        let label = |value: Value| body.values.get(value.index()).copied();
        // The reader makes the parameters first. Where new ones stand for them, those take over their names.
        let params = &function.blocks[function.entry()].params;
        for (&param, &old) in params.iter().zip(&body.values) {
            let name = names.next(Some(old), None).name;
            let unchanged =
                label(param).is_some() && !matches!(name, Name::Number(now) if Some(now) != old.number);
            names.values[param.index()] = Entry { name, unchanged };
        }
        for &block in &plan.order {
            let data = &function.blocks[block];
            names.blocks[block.index()] =
                names.next(body.blocks.get(block.index()).map(|text| text.label), None);
            for &phi in data.params.iter().filter(|_| block != function.entry()) {
                let own = label(phi).filter(|_| phi.index() >= params.len());
                names.values[phi.index()] = names.next(own, label(phi));
            }
            for &inst in &data.insts {
                let data = &function.insts[inst];
                let written = body.piece(inst).filter(|_| plan.has_text(inst));
                if let Some(result) = written.map_or(data.result, |piece| piece.result) {
                    let stem = data.args.first().filter(|_| data.rc().is_some()).and_then(|&arg| label(arg));
                    names.values[result.index()] = names.next(label(result), stem);
                }
            }
        }
        names
    }

    /// Names what had the label `own`, or else something new that is akin to `stem`.
    fn next(&mut self, own: Option<Label>, stem: Option<Label>) -> Entry {
        match own {
            Some(Label { number: None, span }) => Entry { name: Name::Text(span), unchanged: true },
            Some(Label { number: Some(old), .. }) => {
                self.next_number += 1;
                Entry { name: Name::Number(self.next_number - 1), unchanged: old == self.next_number - 1 }
            }
            None => Entry { name: self.fresh_name(stem), unchanged: false },
        }
    }

    fn fresh_name(&mut self, stem: Option<Label>) -> Name {
        let plain =
            |stem: &Label| stem.span.of(self.text).starts_with(|first: char| first.is_ascii_alphabetic());
        let stem = stem.filter(plain).map_or(Span::default(), |stem| stem.span);
        self.next_fresh += 1;
        Name::Fresh(stem, self.next_fresh - 1)
    }

    /// Appends a name for a result that the IR does not have.
    pub fn push_unused(&mut self, out: &mut String) {
        let name = self.fresh_name(None);
        self.push(out, name);
    }

    pub fn has(&self, value: Value) -> bool {
        !matches!(self.values[value.index()].name, Name::Missing)
    }

    pub fn renames(&self, value: Value) -> bool {
        !self.values[value.index()].unchanged
    }

    pub fn has_block(&self, block: Block) -> bool {
        !matches!(self.blocks[block.index()].name, Name::Missing)
    }

    pub fn renames_block(&self, block: Block) -> bool {
        !self.blocks[block.index()].unchanged
    }

    /// Appends a value's name, without the sigil.
    pub fn push_name(&self, out: &mut String, value: Value) {
        self.push(out, self.values[value.index()].name);
    }

    pub fn push_label(&self, out: &mut String, block: Block) {
        self.push(out, self.blocks[block.index()].name);
    }

    fn push(&self, out: &mut String, name: Name) {
        match name {
            Name::Missing => {}
            Name::Text(span) => *out += span.of(self.text),
            Name::Number(number) => push_number(out, number.into()),
            Name::Fresh(stem, number) => {
                *out += stem.of(self.text);
                *out += if stem.is_empty() { "arc" } else { ".arc" };
                push_number(out, number);
            }
        }
    }
}

/// Several times quicker than formatting, which shows when a function is renumbered.
fn push_number(out: &mut String, number: u64) {
    if number >= 10 {
        push_number(out, number / 10);
    }
    out.push(char::from(b'0' + (number % 10) as u8));
}
