//! Integers are kept sign-extended from their width, but a flag is 0 or 1. Floats are the bits of an `f64`.

use crate::ir::{BinaryOp, Type};

/// How many of the 64 bits a type leaves unused.
fn unused(ty: Type) -> u32 {
    if let Type::Int(bits @ 1..64) = ty { 64 - bits } else { 0 }
}

pub fn wrap(number: i64, ty: Type) -> i64 {
    if ty == Type::Int(1) { number & 1 } else { number << unused(ty) >> unused(ty) }
}

pub fn apply(op: BinaryOp, a: i64, b: i64, ty: Type) -> i64 {
    let unsigned = |number: i64| (number as u64) << unused(ty) >> unused(ty);
    let float = |bits: i64| f64::from_bits(bits as u64);
    let shift = unsigned(b).min(64) as u32;
    let result = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a.unbounded_shl(shift),
        BinaryOp::Lshr => unsigned(a).unbounded_shr(shift) as i64,
        BinaryOp::Ashr => a.unbounded_shr(shift),
        BinaryOp::Smin => a.min(b),
        BinaryOp::Smax => a.max(b),
        BinaryOp::Umin => unsigned(a).min(unsigned(b)) as i64,
        BinaryOp::Umax => unsigned(a).max(unsigned(b)) as i64,
        BinaryOp::Fadd => (float(a) + float(b)).to_bits() as i64,
        BinaryOp::Fmul => (float(a) * float(b)).to_bits() as i64,
    };
    wrap(result, ty)
}

pub fn identity(op: BinaryOp, ty: Type) -> i64 {
    use BinaryOp::*;
    let identity = match op {
        Add | Sub | Or | Xor | Shl | Lshr | Ashr | Umax => 0,
        Mul => 1,
        And | Umin => -1,
        Smin if ty == Type::Int(1) => 1,
        Smax if ty == Type::Int(1) => 0,
        Smin => i64::MAX >> unused(ty),
        Smax => i64::MIN >> unused(ty),
        Fadd => (-0.0f64).to_bits() as i64,
        Fmul => 1.0f64.to_bits() as i64,
    };
    wrap(identity, ty)
}

/// A hash that is the same on every machine: the finalizer of SplitMix64.
pub fn mix(state: u64, word: u64) -> u64 {
    let x = (state.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_leaves_its_operand() {
        use BinaryOp::*;
        for op in [Add, Sub, Mul, And, Or, Xor, Shl, Lshr, Ashr, Smin, Smax, Umin, Umax] {
            for ty in [1, 8, 32, 64, 128].map(Type::Int) {
                for number in [0, 1, -1, 127, -128, i64::MAX, i64::MIN].map(|number| wrap(number, ty)) {
                    assert_eq!(apply(op, number, identity(op, ty), ty), number, "{op:?} {ty} {number}");
                }
            }
        }
    }
}
