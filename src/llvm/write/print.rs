//! Prints a changed function from its old text.

use std::io;

use cranelift_entity::EntityRef;

use super::callees::{Callee, never_unwinds, tail_mark};
use super::header::with_space;
use super::names::Names;
use super::plan::Plan;
use super::splice::Output;
use super::{Needs, Writer, unwritable};
use crate::ir::{Block, EdgeId, Inst, Op, RcOp, Tail, Value, ValueDef};
use crate::llvm::lex::{Cursor, Kind, Span, Token, line_end, line_start, tokens, unquote};
use crate::llvm::metadata::attachment;
use crate::llvm::source::{BlockText, Header, Mention, Piece, Role, Traits};
use crate::llvm::types::shape_of;

/// Spells the values of one function.
pub struct Speller<'w> {
    pub writer: &'w Writer<'w>,
    pub plan: &'w Plan<'w>,
    pub names: Names<'w>,
}

impl Speller<'_> {
    /// Appends a value. One whose definition is gone is named only by debug records and dead code.
    pub fn value(&self, out: &mut String, value: Value) -> io::Result<()> {
        let value = self.plan.function.resolve(value);
        let data = self.plan.function.values[value];
        match data.def {
            ValueDef::Param(_) | ValueDef::Result(_) if self.names.has(value) => {
                out.push('%');
                self.names.push_name(out, value);
            }
            ValueDef::Param(_) | ValueDef::Result(_) => *out += "poison",
            ValueDef::Function(id) => *out += self.writer.function_name(id),
            ValueDef::Constant(number)
                if let Some(span) = self.writer.source.numbered(self.plan.body, number) =>
            {
                return self.writer.patches.copy(self.writer.source.text, span, |part| {
                    *out += part;
                    Ok(())
                });
            }
            _ => match self.writer.source.constant_text(self.plan.body, data) {
                Some(text) => *out += &text,
                None => return unwritable(format!("the constant {:?}", data.def)),
            },
        }
        Ok(())
    }

    pub fn block(&self, out: &mut String, block: Block) {
        out.push('%');
        self.names.push_label(out, block);
    }

    /// Whether text that named `old` also names `new`.
    fn still_names(&self, old: Value, new: Value) -> bool {
        let function = &self.plan.function;
        let is_local = || matches!(function.values[old].def, ValueDef::Param(_) | ValueDef::Result(_));
        old == function.resolve(new) && !(self.names.renames(old) && is_local())
    }
}

pub struct Printer<'w> {
    pub writer: &'w Writer<'w>,
    pub plan: &'w Plan<'w>,
    pub text: &'w str,
    pub spell: Speller<'w>,
    pub output: Output<'w>,
    pub needs: Needs,
    /// Nothing that a callee could reach lives in the frame.
    pub frameless: bool,
    /// The edges into blocks with phis, sorted.
    incoming: Vec<(Block, EdgeId)>,
    /// By instruction: it is printed from its text.
    printed: Vec<bool>,
    /// The old numbers of the unnamed blocks, if any block has a new one.
    old_numbers: Vec<(u32, Block)>,
}

impl<'w> Printer<'w> {
    /// `output` holds the edits to the header.
    pub fn print(
        writer: &'w Writer,
        header: &Header,
        plan: &'w Plan,
        output: Output<'w>,
    ) -> io::Result<(String, Needs)> {
        let (text, function, body) = (writer.source.text, &plan.function, plan.body);
        let names = Names::new(text, plan);
        let (mut incoming, mut printed, mut old_numbers) =
            (Vec::new(), vec![false; body.insts.len()], Vec::new());
        for &from in &plan.order {
            let joins = (0..).zip(&function.blocks[from].edges).filter(|(_, edge)| !edge.args.is_empty());
            incoming.extend(joins.map(|(index, edge)| (edge.to, EdgeId { from, index })));
            for &inst in function.blocks[from].insts.iter().filter(|&&inst| plan.has_text(inst)) {
                printed[inst.index()] = true;
            }
        }
        incoming.sort_unstable();
        let numbered = || {
            function.blocks.keys().zip(&body.blocks).filter_map(|(block, it)| Some((it.label.number?, block)))
        };
        if numbered().any(|(_, block)| names.renames_block(block)) {
            old_numbers.extend(numbered());
        }
        let spell = Speller { writer, plan, names };
        let (needs, frameless) = (Needs::default(), super::fresh::is_frameless(function));
        let mut printer =
            Self { writer, plan, text, spell, output, needs, frameless, incoming, printed, old_numbers };

        for (slot, &param) in header.params.iter().zip(&function.blocks[function.entry()].params) {
            if let Some(name) = slot.name.filter(|_| printer.spell.names.renames(param)) {
                printer.output.edit(name.span, |out| printer.spell.value(out, param))?;
            }
        }
        printer.output.copy(Span::new(header.span.start, line_end(text, body.blocks[0].lead)));
        plan.order.iter().try_for_each(|&block| printer.block(block))?;
        printer.output.copy(Span::new(line_end(text, body.end), header.span.end));
        Ok((printer.output.text, printer.needs))
    }

    fn block(&mut self, block: Block) -> io::Result<()> {
        let (plan, data) = (self.plan, &self.plan.function.blocks[block]);
        let old = plan.body.blocks.get(block.index());
        match old {
            Some(old) => self.label(block, old),
            None => self.new_label(block),
        }
        if block != plan.function.entry() && !data.params.is_empty() {
            self.phis(block, old)?;
        }
        if let Some(old) = old
            .filter(|_| !matches!(plan.function.insts[plan.function.terminator(block)].op, Op::Unreachable))
        {
            self.trailing_leads(old.first as usize, true)?;
        }
        let mut neighbour = data.insts.iter().copied().find(|&inst| plan.has_text(inst));
        for &inst in &data.insts {
            if self.printed.get(inst.index()) == Some(&true) {
                neighbour = Some(inst);
                self.old_inst(block, inst)?;
            } else {
                self.new_inst(block, inst, neighbour)?;
            }
        }
        Ok(())
    }

    fn label(&mut self, block: Block, old: &BlockText) {
        let (text, label, spell) = (self.text, old.label.span, &self.spell);
        if label.is_empty() {
            return;
        }
        if spell.names.renames_block(block) {
            self.output.edit(label, |out| spell.names.push_label(out, block));
        }
        let end = line_end(text, label.end + 1);
        if !self.old_numbers.is_empty()
            && let Some(list) = Span::new(label.end + 1, end).of(text).trim_start().strip_prefix("; preds =")
        {
            for token in tokens(text, Span::new(end - list.len() as u32, end)) {
                if let Some(number) = token.number(text).filter(|_| token.kind == Kind::Local)
                    && let Ok(index) = self.old_numbers.binary_search_by_key(&number, |entry| entry.0)
                    && let pred = self.old_numbers[index].1
                    && spell.names.has_block(pred)
                {
                    self.output.edit(token.span, |out| spell.block(out, pred));
                }
            }
        }
        self.output.copy(Span::new(line_end(text, old.lead), end));
    }

    fn phis(&mut self, block: Block, old: Option<&BlockText>) -> io::Result<()> {
        let (function, body) = (&self.plan.function, self.plan.body);
        let all = std::mem::take(&mut self.incoming);
        let incoming =
            &all[all.partition_point(|edge| edge.0 < block)..all.partition_point(|edge| edge.0 <= block)];
        let pieces = old.map_or(&[][..], |old| &body.phis[old.phis.start as usize..old.phis.end as usize]);
        let preds = |piece| {
            body.mentions(piece)
                .iter()
                .filter_map(|it| if let Role::From(from) = it.role { Some(from) } else { None })
        };
        let mut old_preds: smallvec::SmallVec<[Block; 8]> =
            pieces.first().into_iter().flat_map(preds).collect();
        old_preds.sort_unstable();
        let same_preds = old_preds.iter().eq(incoming.iter().map(|(_, edge)| &edge.from));

        for (index, &phi) in function.blocks[block].params.iter().enumerate() {
            let spell = &self.spell;
            let entries = |out: &mut String| {
                incoming.iter().enumerate().try_for_each(|(position, &(_, edge))| {
                    *out += if position == 0 { " [ " } else { ", [ " };
                    spell.value(out, function[edge].args[index])?;
                    *out += ", ";
                    spell.block(out, edge.from);
                    *out += " ]";
                    io::Result::Ok(())
                })
            };
            let Some(piece) =
                pieces.get(index).into_iter().chain(pieces).find(|piece| piece.result == Some(phi))
            else {
                let mut list = String::new();
                entries(&mut list)?;
                self.new_phi(phi, &list)?;
                continue;
            };
            if same_preds {
                for pair in body.mentions(piece).windows(2) {
                    if let (Role::Incoming(old), Role::From(from)) = (pair[0].role, pair[1].role) {
                        let edge = incoming[incoming.partition_point(|(_, edge)| edge.from < from)].1;
                        self.rename(pair[0].span, old, function[edge].args[index])?;
                        self.relabel(pair[1].span, from, from);
                    }
                }
            } else {
                let mut cursor = Cursor::new(self.text, piece.core.start);
                while cursor.token.kind == Kind::Word && shape_of(cursor.word()).is_none() {
                    cursor.bump();
                }
                let start = cursor.ty().map_or(piece.core.end, |ty| ty.span.end);
                self.output.edit(Span::new(start, piece.core.end), entries)?;
            }
            self.piece(piece)?;
        }
        self.incoming = all;
        Ok(())
    }

    fn rename(&mut self, span: Span, old: Value, new: Value) -> io::Result<()> {
        if self.spell.still_names(old, new) {
            Ok(())
        } else {
            self.output.edit(span, |out| self.spell.value(out, new))
        }
    }

    fn relabel(&mut self, span: Span, old: Block, new: Block) {
        if old != new || self.spell.names.renames_block(old) {
            self.output.edit(span, |out| self.spell.block(out, new));
        }
    }

    fn rename_extras(&mut self, piece: &Piece, before: u32) -> io::Result<()> {
        for mention in self.plan.body.mentions(piece).iter().filter(|mention| mention.span.start < before) {
            if let Role::Extra(value) = mention.role {
                self.rename(mention.span, value, value)?;
            }
        }
        Ok(())
    }

    /// Copies an instruction or a phi, with what leads up to it and the rest of its line.
    fn piece(&mut self, piece: &Piece) -> io::Result<()> {
        self.rename_extras(piece, piece.span.end)?;
        if let Some(result) = piece.result.filter(|&result| self.spell.names.renames(result))
            && piece.span.start != piece.core.start
        {
            let name = self.plan.body.values[result.index()].span;
            self.output.edit(name, |out| self.spell.names.push_name(out, result));
        }
        self.output.copy(Span::new(line_end(self.text, piece.lead), line_end(self.text, piece.span.end)));
        Ok(())
    }

    /// Copies the comments and debug records in front of instructions that are gone.
    fn leads(&mut self, pieces: &[Piece]) -> io::Result<()> {
        for piece in pieces.iter().filter(|piece| !piece.traits.contains(Traits::ATTACHED)) {
            let lead = Span::new(line_end(self.text, piece.lead), line_start(self.text, piece.span.start));
            if !lead.of(self.text).trim().is_empty() {
                self.rename_extras(piece, piece.span.start)?;
                self.output.copy(lead);
            }
        }
        Ok(())
    }

    /// The same from the instruction `start` on, if all the rest of its block is gone.
    fn trailing_leads(&mut self, start: usize, at_label: bool) -> io::Result<()> {
        let pieces = &self.plan.body.insts;
        let in_block = |index: usize| {
            at_label && index == start
                || pieces.get(index).is_some_and(|it| !it.traits.contains(Traits::FIRST))
        };
        let mut end = start;
        while in_block(end) {
            if self.printed[end] {
                return Ok(());
            }
            end += 1;
        }
        self.leads(&pieces[start..end])
    }

    fn old_inst(&mut self, block: Block, inst: Inst) -> io::Result<()> {
        let (pieces, index) = (&self.plan.body.insts, inst.index());
        let mut first = index;
        while !pieces[first].traits.contains(Traits::FIRST) && !self.printed[first - 1] {
            first -= 1;
        }
        self.leads(&pieces[first..index])?;
        self.edit_inst(block, inst, &pieces[index])?;
        self.piece(&pieces[index])?;
        self.trailing_leads(index + 1, false)
    }

    /// Prepares the edits that make `piece` the text of `inst`.
    pub fn edit_inst(&mut self, block: Block, inst: Inst, piece: &Piece) -> io::Result<()> {
        let (function, finish) = (&self.plan.function, self.writer.finish);
        let (data, bundle) = (&function.insts[inst], self.plan.bundles.get(&inst).copied());
        for &Mention { span, role } in self.plan.body.mentions(piece) {
            match (role, data.op) {
                // An empty span stands in for metadata.
                (Role::Arg(index, old), _) if !span.is_empty() => {
                    self.rename(span, old, data.args.get(index as usize).copied().unwrap_or(old))?;
                }
                (Role::Edge(index, old), _) => match function.blocks[block].edges.get(index as usize) {
                    Some(edge) => self.relabel(span, old, edge.to),
                    None => return unwritable("a terminator that has lost an edge"),
                },
                (Role::Callee(old), Op::Call(call)) if call.callee != old => match call.callee {
                    Some(callee) => self.output.replace(span, self.writer.function_name(callee)),
                    None => return unwritable("a call that has become indirect"),
                },
                (Role::Attributes, Op::Rc(op))
                    if finish.marks && never_unwinds(op) && !piece.traits.contains(Traits::NO_UNWIND) =>
                {
                    self.output.replace(span, " nounwind");
                }
                (Role::Attributes, _) if piece.traits.contains(Traits::BUNDLED) => {
                    self.edit_bundle(span.end, inst, piece, bundle)?
                }
                _ => {}
            }
        }
        let tail = match data.op {
            Op::Call(_) if finish.contract && bundle.is_some() && piece.tail != Tail::Must => Tail::Never,
            Op::Call(call) => call.tail,
            Op::Rc(op) if finish.marks && !self.takes_slot(inst, piece.tail) => tail_mark(op, piece.tail),
            _ => piece.tail,
        };
        if tail != piece.tail
            && let Some(call) =
                tokens(self.text, piece.core).take(2).find(|token| token.span.of(self.text) == "call")
        {
            self.output.replace(Span::new(piece.core.start, call.span.start), tail_keyword(tail));
        }
        if matches!(data.op, Op::Rc(RcOp::Release)) {
            self.edit_precision(piece, data.precise);
        }
        Ok(())
    }

    /// Whether a call without a tail mark is given a stack block, which the mark would say it does not read.
    pub fn takes_slot(&self, inst: Inst, tail: Tail) -> bool {
        let function = &self.plan.function;
        let is_slot = |&arg: &Value| {
            function.producer(self.plan.strip_copies(arg)).is_some_and(|it| matches!(it.op, Op::Alloca))
        };
        tail == Tail::Unmarked && !self.frameless && function.insts[inst].args.iter().any(is_slot)
    }

    fn edit_precision(&mut self, piece: &Piece, precise: bool) {
        match (piece.traits.contains(Traits::IMPRECISE), precise, &self.writer.runtime.imprecise_mark) {
            (true, true, Some(mark)) => {
                if let Some((span, _)) = attachment(self.text, piece.attachments(), mark) {
                    self.output.replace(span, "");
                }
            }
            (false, false, _) => {
                let mark = self.imprecise_mark();
                self.output.replace(Span::at(piece.span.end), &mark);
            }
            _ => {}
        }
    }

    /// The attachment that makes a release imprecise, if it needs one.
    pub fn imprecise_mark(&mut self) -> String {
        let runtime = self.writer.runtime;
        let Some(mark) = runtime.imprecise_mark.as_ref().filter(|_| !runtime.early_death) else {
            return String::new();
        };
        self.needs.empty_node = true;
        format!(", !{mark} !{}", self.writer.empty_node)
    }

    /// The function for `op`, which gets declared if need be.
    pub fn callee(&mut self, op: RcOp) -> io::Result<&'w Callee> {
        let Some(callee) = self.writer.callees.of(op) else {
            return unwritable(format!("`{}`, which the runtime lacks,", self.writer.runtime.op_name(op)));
        };
        Ok(self.declare(callee))
    }

    fn declare(&mut self, callee: &'w Callee) -> &'w Callee {
        if let Some(missing) =
            callee.missing.as_ref().filter(|&missing| !self.needs.declarations.contains(missing))
        {
            self.needs.declarations.insert(missing.clone());
        }
        callee
    }

    /// Changes or removes the `attachedcall` bundle, which comes after `start`.
    fn edit_bundle(&mut self, start: u32, call: Inst, piece: &Piece, op: Option<RcOp>) -> io::Result<()> {
        let text = self.text;
        let claim = self.writer.callees.claim.as_ref();
        let claim = claim.filter(|_| self.writer.finish.contract && op == Some(RcOp::RetainRv));
        // The reader has put the bundle's operation right after its call.
        let attached = self.plan.body.piece(Inst::new(call.index() + 1));
        if claim.is_none() && op.is_some() && attached.map(|piece| piece.op) == op.map(Op::Rc) {
            return Ok(());
        }
        let all: Vec<_> = tokens(text, Span::new(start, piece.core.end)).collect();
        let is_bundle = |part: &&[Token]| *unquote(part[1].span.bytes(text)) == *b"clang.arc.attachedcall";
        let Some(&[before, tag, _, _, name, close, after]) = all.windows(7).find(is_bundle) else {
            return Ok(());
        };
        let callee = match (op, claim) {
            (_, Some(claim)) => self.declare(claim),
            (Some(op), _) => self.callee(op)?,
            (None, _) => {
                let span = match (before.mark, after.mark) {
                    (b',', _) => Span::new(before.span.start, close.span.end),
                    (_, b',') => with_space(text, Span::new(tag.span.start, after.span.end)),
                    _ => with_space(text, Span::new(before.span.start, after.span.end)),
                };
                self.output.replace(span, "");
                return Ok(());
            }
        };
        self.output.replace(name.span, &callee.name);
        Ok(())
    }
}

pub fn tail_keyword(tail: Tail) -> &'static str {
    match tail {
        Tail::Unmarked => "",
        Tail::May => "tail ",
        Tail::Must => "musttail ",
        Tail::Never => "notail ",
    }
}
