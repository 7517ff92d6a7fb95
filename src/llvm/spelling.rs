//! How LLVM text spells types and constants, and the entities of a function in messages.

use std::borrow::Cow;

use cranelift_entity::EntityRef;

use super::lex::{Span, tokens};
use super::metadata::attachment;
use super::source::{Body, Label, Piece, Source, Traits};
use super::types::{Shape, lanes, shape_of};
use crate::Spelling;
use crate::ir::{BinaryOp, Block, FuncId, Function, Inst, Op, RcOp, Type, Value, ValueData, ValueDef};

impl<'a> Source<'a> {
    /// The text of what the IR knows by number. A function may have got it from another.
    pub(super) fn numbered(&self, body: &Body, number: u32) -> Option<Span> {
        body.numbered(number).or_else(|| self.bodies.values().find_map(|body| body.rest.numbered(number)))
    }

    pub(super) fn type_text(&self, body: &Body, ty: Type) -> Option<Cow<'a, str>> {
        Some(match ty {
            Type::Ptr => "ptr".into(),
            Type::Int(bits) => format!("i{bits}").into(),
            Type::Data(number) | Type::Mixed(number) => self.numbered(body, number)?.of(self.text).into(),
        })
    }

    /// The text of a constant, unless it is the address of a new function.
    pub(super) fn constant_text(
        &self,
        body: &Body,
        ValueData { def, ty }: ValueData,
    ) -> Option<Cow<'a, str>> {
        let splat = |element: &dyn Fn(&str) -> Option<String>| {
            let (Type::Data(number) | Type::Mixed(number)) = ty else {
                return element(&self.type_text(body, ty)?);
            };
            let span = self.numbered(body, number)?;
            let (length, lane) = lanes(self.text, span);
            let value = element(lane)?;
            Some(match length {
                Some(length) => format!("<{}>", vec![format!("{lane} {value}"); length as usize].join(", ")),
                None if lane == span.of(self.text) => value,
                None => format!("splat ({lane} {value})"),
            })
        };
        Some(match def {
            ValueDef::Null => "null".into(),
            ValueDef::Undef => "undef".into(),
            ValueDef::Int(value) if ty == Type::Int(1) => (value != 0).to_string().into(),
            ValueDef::Int(value) => splat(&|_| Some(value.to_string()))?.into(),
            ValueDef::Identity(op) => splat(&|lane| identity(op, lane))?.into(),
            ValueDef::Global(global) => self.variables.get(global)?.name.span.of(self.text).into(),
            ValueDef::Function(id) => self.headers.get(id)?.name.span.of(self.text).into(),
            ValueDef::Constant(number) => self.numbered(body, number)?.of(self.text).into(),
            ValueDef::Param(_) | ValueDef::Result(_) | ValueDef::Alias(_) => return None,
        })
    }

    /// The `!dbg` node of an instruction.
    pub(super) fn location(&self, piece: &Piece) -> Option<Span> {
        attachment(self.text, piece.attachments(), "dbg").map(|(_, node)| node)
    }

    fn body(&self, id: FuncId, function: &Function) -> Option<&Body> {
        self.original(id, function).map(|id| self.bodies[id].get())
    }

    fn label(&self, label: Label) -> Option<String> {
        let named = || (!label.span.is_empty()).then(|| label.span.of(self.text).into());
        label.number.map(|number| number.to_string()).or_else(named)
    }
}

/// The value of a scalar type that leaves the other operand of `op` as it is.
fn identity(op: BinaryOp, ty: &str) -> Option<String> {
    use BinaryOp::*;
    Some(match (op, shape_of(ty.as_bytes())?) {
        (Add | Sub | Or | Xor | Shl | Lshr | Ashr | Umax, _) => "0".into(),
        (Mul, _) => "1".into(),
        (And | Umin, _) => "-1".into(),
        (Fadd, _) => "-0.0".into(),
        (Fmul, _) => "1.0".into(),
        (Smin, Shape::Int(bits @ ..=128)) => (i128::MAX >> (128 - bits)).to_string(),
        (Smax, Shape::Int(bits @ ..=128)) => (i128::MIN >> (128 - bits)).to_string(),
        (Smin | Smax, Shape::Int(bits)) => {
            let (top, rest) = (1 << ((bits - 1) % 4), ((bits - 1) / 4) as usize);
            let (top, digit) = if op == Smin { (top - 1, "F") } else { (top, "0") };
            format!("u0x{top:X}{}", digit.repeat(rest))
        }
        _ => return None,
    })
}

impl Spelling for Source<'_> {
    fn value(&self, id: FuncId, function: &Function, value: Value) -> String {
        let known = self.body(id, function).and_then(|body| {
            let local = body.values.get(value.index()).and_then(|&label| self.label(label));
            let constant = || self.constant_text(body, function.values[value]).map(Cow::into_owned);
            local.map(|name| format!("%{name}")).or_else(constant)
        });
        known.unwrap_or_else(|| format!("%{value}"))
    }

    fn block(&self, id: FuncId, function: &Function, block: Block) -> String {
        let text = self.body(id, function).and_then(|body| body.blocks.get(block.index()));
        text.and_then(|text| self.label(text.label)).unwrap_or_else(|| block.to_string())
    }

    fn inst(&self, id: FuncId, function: &Function, inst: Inst) -> String {
        let data = &function.insts[inst];
        let piece = self.body(id, function).and_then(|body| body.piece(inst));
        if let Some(piece) = piece.filter(|piece| !piece.traits.contains(Traits::ATTACHED)) {
            let (mut line, mut end) = (String::new(), piece.span.start);
            for token in tokens(self.text, Span::new(piece.span.start, piece.core.end)) {
                line += if std::mem::replace(&mut end, token.span.end) < token.span.start { " " } else { "" };
                line += &token.span.of(self.text).replace(['\r', '\n'], " ");
            }
            return line;
        }
        let name = match data.op {
            Op::Rc(op) => {
                RcOp::NAMED.iter().find(|named| named.0 == op).map_or("fused", |named| named.1).into()
            }
            Op::Binary(op) => format!("{op:?}").to_lowercase(),
            op => format!("{op:?}")
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect::<String>()
                .to_lowercase(),
        };
        let spell = |&value: &Value| self.value(id, function, function.resolve(value));
        let result = data.result.map(|result| format!("{} = ", spell(&result))).unwrap_or_default();
        let args: Vec<_> = data.args.iter().map(spell).collect();
        format!("{result}{name} {}", args.join(", ")).trim_end().into()
    }

    fn position(&self, id: FuncId, function: &Function, inst: Inst) -> Option<String> {
        let body = self.body(id, function)?;
        let piece = body.piece(inst).or_else(|| body.piece(function.insts[inst].origin?))?;
        self.metadata.position(self.text, self.location(piece)?)
    }
}
