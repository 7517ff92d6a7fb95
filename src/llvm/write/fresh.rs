//! Prints the labels, phis and instructions that have no old text.

use std::io;

use cranelift_entity::EntityRef;

use super::callees::{never_unwinds, tail_mark};
use super::print::{Printer, tail_keyword};
use super::unwritable;
use crate::ir::{
    BinaryOp, Block, Comparison, Effects, Function, Inst, Op, RcOp, Tail, Type, Value, ValueDef,
};
use crate::llvm::callee::EXTREMA;
use crate::llvm::lex::{Kind, Name, Span, tokens};
use crate::llvm::source::{Piece, Role, Traits};
use crate::llvm::types::{lanes, shape_of};

/// Whether a function has nothing in its frame that a callee could reach.
pub fn is_frameless(function: &Function) -> bool {
    let exposes = Effects::FRAME | Effects::RETURNS_TWICE;
    !(function.variadic
        || function.no_tail_calls
        || function.fixed
        || function.params.iter().any(|param| param.by_value)
        || function
            .insts
            .values()
            .any(|data| matches!(data.op, Op::Alloca) || data.effects.intersects(exposes)))
}

impl Printer<'_> {
    fn push(&mut self, text: &str) {
        self.output.text += text;
    }

    fn value(&mut self, value: Value) -> io::Result<()> {
        self.spell.value(&mut self.output.text, value)
    }

    fn type_text(&self, ty: Type) -> io::Result<std::borrow::Cow<'_, str>> {
        self.writer
            .source
            .type_text(self.plan.body, ty)
            .map_or_else(|| unwritable(format!("the type {ty}")), Ok)
    }

    fn ty(&mut self, ty: Type) -> io::Result<()> {
        if ty == Type::Ptr {
            self.push("ptr");
        } else {
            let text = self.type_text(ty)?.into_owned();
            self.push(&text);
        }
        Ok(())
    }

    /// Prints values with their types, and commas between them.
    fn operands(&mut self, values: impl IntoIterator<Item = (Type, Value)>) -> io::Result<()> {
        for (index, (ty, value)) in values.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            self.ty(ty)?;
            self.push(" ");
            self.value(value)?;
        }
        Ok(())
    }

    fn typed(&mut self, opcode: &str, values: &[Value]) -> io::Result<()> {
        let function = &self.plan.function;
        self.push(opcode);
        self.operands(values.iter().map(|&value| (function.values[value].ty, value)))
    }

    /// Starts a line.
    fn start(&mut self, result: Option<Value>) -> io::Result<()> {
        self.output.start_line(self.writer.newline);
        self.push("  ");
        if let Some(result) = result {
            self.value(result)?;
            self.push(" = ");
        }
        Ok(())
    }

    pub fn new_label(&mut self, block: Block) {
        self.output.start_line(self.writer.newline);
        self.push(self.writer.newline);
        self.spell.names.push_label(&mut self.output.text, block);
        self.push(":");
        self.push(self.writer.newline);
    }

    pub fn new_phi(&mut self, phi: Value, entries: &str) -> io::Result<()> {
        self.start(Some(phi))?;
        self.push("phi ");
        self.ty(self.plan.function.values[phi].ty)?;
        self.push(entries);
        self.push(self.writer.newline);
        Ok(())
    }

    /// `neighbour` lends its debug location if the instruction's origin has none.
    pub fn new_inst(&mut self, block: Block, inst: Inst, neighbour: Option<Inst>) -> io::Result<()> {
        let (plan, function) = (self.plan, &self.plan.function);
        let data = &function.insts[inst];
        let marker = self.writer.marker.filter(|_| plan.markers.contains(&inst));
        if matches!(data.op, Op::Nop | Op::Keep) && marker.is_none() {
            return Ok(());
        }
        let origin = plan.body.piece(inst).or_else(|| plan.body.piece(data.origin?));
        self.start(data.result)?;
        match (data.op, &data.args[..], marker) {
            (_, _, Some(marker)) => {
                self.push(&format!("call void asm sideeffect {}, \"\"()", marker.of(self.text)));
                self.funclet(block)?;
            }
            (Op::Rc(op), ..) => self.runtime_call(block, inst, op, origin)?,
            (Op::Store, &[address, value], _) => {
                self.typed("store ", &[value, address])?;
                self.alignment(value);
            }
            (Op::Load { .. }, ..) if origin.is_some_and(|piece| matches!(piece.op, Op::Load { .. })) => {
                self.repeat(block, inst, origin)?;
            }
            (Op::Load { .. }, address, _) => {
                self.push("load ");
                self.ty(data.result.map_or(Type::Ptr, |result| function.values[result].ty))?;
                self.typed(", ", address)?;
                data.result.into_iter().for_each(|result| self.alignment(result));
            }
            (Op::Copy, args, _) => self.typed("getelementptr i8, ", args)?,
            (Op::Compare(Comparison::Ne), &[a, b], _) if function.values[b].def == ValueDef::Null => {
                self.typed("icmp ne ", &[a])?;
                self.push(", null");
            }
            (Op::Select, args, _) => self.typed("select ", args)?,
            (Op::Binary(op), &[a, b], _) => self.binary(block, op, [a, b], origin)?,
            (Op::Return, [], _) => self.push("ret void"),
            (Op::Return, args, _) => self.typed("ret ", args)?,
            (Op::Unreachable, ..) => self.push("unreachable"),
            (Op::Jump | Op::Branch, condition, _) => {
                self.typed("br ", condition)?;
                for edge in &function.blocks[block].edges {
                    self.push(if condition.is_empty() { "label " } else { ", label " });
                    self.spell.block(&mut self.output.text, edge.to);
                }
            }
            _ => self.repeat(block, inst, origin)?,
        }
        let pieces = origin.into_iter().chain(neighbour.and_then(|inst| plan.body.piece(inst)));
        if let Some(location) =
            pieces.filter(|_| plan.body.has_debug).find_map(|piece| self.writer.source.location(piece))
        {
            self.push(", !dbg ");
            self.push(location.of(self.text));
        }
        if matches!(data.op, Op::Rc(RcOp::Release)) && !data.precise {
            let mark = self.imprecise_mark();
            self.push(&mark);
        }
        self.push(self.writer.newline);
        Ok(())
    }

    /// A new access of anything but a pointer copies plain bytes, which may lie anywhere.
    fn alignment(&mut self, accessed: Value) {
        if self.plan.function.values[accessed].ty != Type::Ptr {
            self.push(", align 1");
        }
    }

    /// Prints a copy of an instruction that only its text describes.
    fn repeat(&mut self, block: Block, inst: Inst, origin: Option<&Piece>) -> io::Result<()> {
        let op = self.plan.function.insts[inst].op;
        let alike = |piece: &&Piece| {
            std::mem::discriminant(&piece.op) == std::mem::discriminant(&op)
                && !piece.traits.contains(Traits::ATTACHED)
        };
        let Some(piece) = origin.filter(alike) else {
            return unwritable(format!("a new instruction {op:?}"));
        };
        self.edit_inst(block, inst, piece)?;
        for mention in self.plan.body.mentions(piece) {
            if let Role::Extra(value) = mention.role {
                self.output.edit(mention.span, |out| self.spell.value(out, value))?;
            }
        }
        self.output.copy(piece.core);
        Ok(())
    }

    fn funclet(&mut self, block: Block) -> io::Result<()> {
        if let Some(&Some(pad)) = self.plan.funclets.get(block.index()) {
            self.push(" [ \"funclet\"(token ");
            self.value(pad)?;
            self.push(") ]");
        }
        Ok(())
    }

    fn runtime_call(&mut self, block: Block, inst: Inst, op: RcOp, origin: Option<&Piece>) -> io::Result<()> {
        let (data, callee) = (&self.plan.function.insts[inst], self.callee(op)?);
        match (data.result, callee.result) {
            (None, Some(_)) => {
                self.push("%");
                self.spell.names.push_unused(&mut self.output.text);
                self.push(" = ");
            }
            // The function returns nothing, but the IR has a second name for the operand.
            (Some(_), None) => {
                self.typed("getelementptr i8, ", &data.args[..1])?;
                self.start(None)?;
            }
            _ => {}
        }
        let forbidden =
            origin.is_some_and(|piece| piece.tail == Tail::Never && matches!(piece.op, Op::Rc(_)));
        let tail = match op {
            RcOp::RetainRv | RcOp::ClaimRv if forbidden => Tail::Never,
            RcOp::Release | RcOp::StoreStrong if self.frameless => Tail::May,
            _ if self.takes_slot(inst, Tail::Unmarked) => Tail::Unmarked,
            RcOp::RetainAutoreleaseRv => Tail::May,
            _ => tail_mark(op, Tail::Unmarked),
        };
        self.push(tail_keyword(tail));
        self.push("call ");
        self.push(&callee.convention);
        match callee.result {
            Some(ty) => self.ty(ty)?,
            None => self.push("void"),
        }
        self.push(" ");
        self.push(&callee.name);
        self.push("(");
        self.operands(callee.params.iter().copied().zip(data.args.iter().copied()))?;
        let fused = matches!(op, RcOp::StoreStrong | RcOp::RetainAutorelease | RcOp::RetainAutoreleaseRv);
        self.push(if never_unwinds(op) || fused { ") nounwind" } else { ")" });
        self.funclet(block)
    }

    fn binary(
        &mut self,
        block: Block,
        op: BinaryOp,
        args: [Value; 2],
        origin: Option<&Piece>,
    ) -> io::Result<()> {
        let ty = self.plan.function.values[args[0]].ty;
        if let Some((name, _)) = EXTREMA.iter().find(|extremum| extremum.1 == op) {
            let (name, ty) =
                (format!("llvm.{name}.{}", self.overload(ty)?), self.type_text(ty)?.into_owned());
            if !self.writer.source.symbols.contains_key(&Name::of(&name)) {
                self.needs.declarations.insert(format!("declare {ty} @{name}({ty}, {ty})"));
            }
            self.typed(&format!("call {ty} @{name}("), &args)?;
            self.push(")");
            return self.funclet(block);
        }
        self.push(&format!("{op:?} ").to_lowercase());
        let text = self.text;
        let core = origin
            .filter(|piece| piece.op == Op::Binary(op) && matches!(op, BinaryOp::Fadd | BinaryOp::Fmul));
        let words = tokens(text, core.map_or(Span::default(), |piece| piece.core)).skip(1);
        for flag in
            words.take_while(|token| token.kind == Kind::Word && shape_of(token.span.bytes(text)).is_none())
        {
            self.push(flag.span.of(text));
            self.push(" ");
        }
        self.typed("", &args[..1])?;
        self.push(", ");
        self.value(args[1])
    }

    /// How a type appears in the name of an intrinsic.
    fn overload(&self, ty: Type) -> io::Result<String> {
        let Type::Data(number) = ty else { return self.type_text(ty).map(String::from) };
        let span = self.writer.source.numbered(self.plan.body, number).unwrap_or_default();
        let length = tokens(self.text, span).find_map(|token| token.number(self.text)).unwrap_or(0);
        let (fixed, lane) = lanes(self.text, span);
        Ok(format!("{}v{length}{lane}", if fixed.is_some() { "" } else { "nx" }))
    }
}
