//! Arithmetic on the result of a self call, gathered on the way down.
//!
//! The loop carries the function that the pending steps would apply to the last result `v`. It is
//! `scale * v + total` for sums, differences, products and left shifts in any mixture, and `op(total, v)` for one
//! other associative and commutative operation. The new instructions wrap, whatever the old ones promised.

use crate::ir::{BinaryOp, Inst, Value};

/// One operation on the result.
#[derive(Clone, Copy)]
pub struct Step {
    pub inst: Inst,
    pub op: BinaryOp,
    pub operand: Value,
    /// The result is the right operand.
    pub reversed: bool,
}

/// What the loop must carry.
#[derive(Clone, Copy, Default)]
pub struct Accumulator {
    /// A step that scales the result.
    pub scale: Option<Inst>,
    /// How the total joins the result, with a step that asks for it.
    pub total: Option<(BinaryOp, Inst)>,
}

/// The carried values at one point.
#[derive(Clone, Copy)]
pub struct Pending {
    pub scale: Option<Value>,
    pub total: Option<Value>,
}

/// Adds `op(a, b)`, which stands for an instruction, to a block.
pub type Emit<'a> = &'a mut dyn FnMut(BinaryOp, [Value; 2], Inst) -> Value;

impl Accumulator {
    /// One that also serves `steps`, or else the first that does not fit.
    pub fn with(mut self, steps: &[Step]) -> Result<Self, Inst> {
        use BinaryOp::*;
        for step in steps {
            let (scales, joins) = match (step.op, step.reversed) {
                (Mul, _) | (Shl, false) => (true, None),
                (Sub, reversed) => (reversed, Some(Add)),
                (Shl | Lshr | Ashr, _) => return Err(step.inst),
                (op, _) => (false, Some(op)),
            };
            self.scale = self.scale.or(scales.then_some(step.inst));
            self.total = self.total.or(joins.map(|op| (op, step.inst)));
            let joined = self.total.map(|total| total.0);
            if joins.is_some() && joins != joined
                || self.scale.is_some() && joined.is_some_and(|op| op != Add)
            {
                return Err(step.inst);
            }
        }
        Ok(self)
    }

    /// What is pending once `steps` are too. `zero` is that number in the result's type.
    pub fn defer(self, mut pending: Pending, steps: &[Step], zero: Value, emit: Emit) -> Pending {
        use BinaryOp::*;
        // The last step is the outermost.
        for &Step { inst, op, operand, reversed } in steps.iter().rev() {
            let Pending { scale, total } = &mut pending;
            if matches!(op, Mul | Shl) {
                *scale = scale.map(|scale| emit(op, [scale, operand], inst));
                continue;
            }
            let negates = op == Sub && reversed;
            let term = scale.map_or(operand, |scale| emit(Mul, [scale, operand], inst));
            *total = total.map(|total| emit(if negates { Add } else { op }, [total, term], inst));
            if negates {
                *scale = scale.map(|scale| emit(Sub, [zero, scale], inst));
            }
        }
        pending
    }

    /// Applies what is pending to a value.
    pub fn apply(self, pending: Pending, mut value: Value, emit: Emit) -> Value {
        if let Some((inst, scale)) = self.scale.zip(pending.scale) {
            value = emit(BinaryOp::Mul, [scale, value], inst);
        }
        if let Some(((op, inst), total)) = self.total.zip(pending.total) {
            value = emit(op, [total, value], inst);
        }
        value
    }
}
