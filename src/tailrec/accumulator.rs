//! Arithmetic on the result of a self call, gathered on the way down.
//!
//! The loop carries the function that the pending steps would apply to the last result `v`. It is
//! `scale * v + total` for sums, differences, products and left shifts in any mixture, `(v >> shift) & total` for right
//! shifts and masks, and `op(total, v)` for one other associative and commutative operation. The new instructions
//! wrap, whatever the old ones promised.
//!
//! The carried shift is arithmetic, so any amount past the top bit does the same. A logical one is that and a mask.

use crate::ir::{BinaryOp, Inst, Type, Value, ValueDef};

/// One operation on the result.
#[derive(Clone, Copy)]
pub struct Step {
    pub inst: Inst,
    pub op: BinaryOp,
    pub operand: Value,
    /// The result is the right operand.
    pub reversed: bool,
    pub ty: Type,
}

/// What the loop must carry.
#[derive(Clone, Copy, Default)]
pub struct Accumulator {
    /// A step that scales the result.
    pub scale: Option<Inst>,
    /// A step that shifts it right, with the index of its top bit.
    pub shift: Option<(Inst, u32)>,
    /// How the total joins the result, with a step that asks for it.
    pub total: Option<(BinaryOp, Inst)>,
}

/// The carried values at one point.
#[derive(Clone, Copy)]
pub struct Pending {
    pub scale: Option<Value>,
    pub shift: Option<Value>,
    pub total: Option<Value>,
}

impl Pending {
    pub fn values(self) -> impl Iterator<Item = Value> {
        [self.scale, self.shift, self.total].into_iter().flatten()
    }
}

/// Where the arithmetic is written.
pub trait Emit {
    /// Adds `op(a, b)`, which stands for an instruction.
    fn binary(&mut self, op: BinaryOp, args: [Value; 2], source: Inst) -> Value;
    /// A constant of the result's type.
    fn constant(&mut self, def: ValueDef) -> Value;
}

impl Accumulator {
    /// One that also serves `steps`, or else the first that does not fit.
    pub fn with(mut self, steps: &[Step]) -> Result<Self, Inst> {
        use BinaryOp::*;
        for step in steps {
            let (scales, joins) = match (step.op, step.reversed) {
                (Mul, _) | (Shl, false) => (true, None),
                (Sub, reversed) => (reversed, Some(Add)),
                (Lshr | Ashr, false) if let Type::Int(bits @ 2..) = step.ty => {
                    self.shift = self.shift.or(Some((step.inst, bits - 1)));
                    (false, (step.op == Lshr).then_some(And))
                }
                (Shl | Lshr | Ashr, _) => return Err(step.inst),
                (op, _) => (false, Some(op)),
            };
            self.scale = self.scale.or(scales.then_some(step.inst));
            self.total = self.total.or(joins.map(|op| (op, step.inst)));
            let joined = self.total.map(|total| total.0);
            if joins.is_some() && joins != joined
                || self.scale.is_some() && joined.is_some_and(|op| op != Add)
                || self.shift.is_some() && (self.scale.is_some() || joined.is_some_and(|op| op != And))
            {
                return Err(step.inst);
            }
        }
        Ok(self)
    }

    /// What is pending once `steps` are too.
    pub fn defer(self, mut pending: Pending, steps: &[Step], out: &mut impl Emit) -> Pending {
        use BinaryOp::*;
        // The last step is the outermost.
        for &Step { inst, op, operand, reversed, .. } in steps.iter().rev() {
            let Pending { scale, shift, total } = &mut pending;
            if matches!(op, Mul | Shl) {
                *scale = scale.map(|scale| out.binary(op, [scale, operand], inst));
                continue;
            }
            if let Some(so_far) = shift.map(|shift| self.clamp(shift, out)) {
                let ones = out.constant(ValueDef::Identity(And));
                let mask = if op == Lshr { out.binary(Lshr, [ones, operand], inst) } else { operand };
                if op != Ashr {
                    let mask = out.binary(Ashr, [mask, so_far], inst);
                    *total = total.map(|total| out.binary(And, [total, mask], inst));
                }
                if op != And {
                    let more = self.clamp(operand, out);
                    *shift = Some(out.binary(Add, [so_far, more], inst));
                }
                continue;
            }
            let negates = op == Sub && reversed;
            let term = scale.map_or(operand, |scale| out.binary(Mul, [scale, operand], inst));
            *total = total.map(|total| out.binary(if negates { Add } else { op }, [total, term], inst));
            if negates {
                let zero = out.constant(ValueDef::Identity(Add));
                *scale = scale.map(|scale| out.binary(Sub, [zero, scale], inst));
            }
        }
        pending
    }

    /// Applies what is pending to a value.
    pub fn apply(self, pending: Pending, mut value: Value, out: &mut impl Emit) -> Value {
        if let Some((inst, scale)) = self.scale.zip(pending.scale) {
            value = out.binary(BinaryOp::Mul, [scale, value], inst);
        }
        if let Some(((inst, _), shift)) = self.shift.zip(pending.shift) {
            let shift = self.clamp(shift, out);
            value = out.binary(BinaryOp::Ashr, [value, shift], inst);
        }
        if let Some(((op, inst), total)) = self.total.zip(pending.total) {
            value = out.binary(op, [total, value], inst);
        }
        value
    }

    /// An amount that shifts as far, and whose sum with another cannot wrap.
    fn clamp(self, amount: Value, out: &mut impl Emit) -> Value {
        let Some((inst, top)) = self.shift else { return amount };
        let top = out.constant(ValueDef::Int(top.into()));
        out.binary(BinaryOp::Umin, [amount, top], inst)
    }
}
