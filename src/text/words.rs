//! The vocabulary that the parser and the printer share. Stored files depend on it: add, but never change.

use crate::ir::{BinaryOp, Call, Comparison, EdgeKind, Effects, Linkage, Op, Ownership, Tail};

const CALL: Call = Call {
    callee: None,
    tail: Tail::Unmarked,
    sret: false,
    extra: 0,
    uncaptured: 0,
    by_value: 0,
    fixed: false,
};

/// Every instruction but those of the runtime, without its details.
pub const OPS: &[(Op, &str)] = &[
    (Op::Call(CALL), "call"),
    (Op::Load { immutable: false }, "load"),
    (Op::Store, "store"),
    (Op::Offset(None), "offset"),
    (Op::Jump, "jump"),
    (Op::Branch, "branch"),
    (Op::Return, "return"),
    (Op::Opaque, "opaque"),
    (Op::Keep, "keep"),
    (Op::Nop, "nop"),
    (Op::Copy, "copy"),
    (Op::Alloca, "alloca"),
    (Op::Select, "select"),
    (Op::Pad, "pad"),
    (Op::Switch, "switch"),
    (Op::Throw, "throw"),
    (Op::Unreachable, "unreachable"),
    (Op::Compare(Comparison::Eq), "eq"),
    (Op::Compare(Comparison::Ne), "ne"),
    (Op::Compare(Comparison::Lt), "lt"),
    (Op::Compare(Comparison::Other), "compare"),
    (Op::Binary(BinaryOp::Add), "add"),
    (Op::Binary(BinaryOp::Sub), "sub"),
    (Op::Binary(BinaryOp::Mul), "mul"),
    (Op::Binary(BinaryOp::And), "and"),
    (Op::Binary(BinaryOp::Or), "or"),
    (Op::Binary(BinaryOp::Xor), "xor"),
    (Op::Binary(BinaryOp::Shl), "shl"),
    (Op::Binary(BinaryOp::Lshr), "lshr"),
    (Op::Binary(BinaryOp::Ashr), "ashr"),
    (Op::Binary(BinaryOp::Smin), "smin"),
    (Op::Binary(BinaryOp::Smax), "smax"),
    (Op::Binary(BinaryOp::Umin), "umin"),
    (Op::Binary(BinaryOp::Umax), "umax"),
    (Op::Binary(BinaryOp::Fadd), "fadd"),
    (Op::Binary(BinaryOp::Fmul), "fmul"),
];

pub const EFFECTS: &[(Effects, &str)] = &[
    (Effects::READS, "reads"),
    (Effects::WRITES, "writes"),
    (Effects::RELEASES, "releases"),
    (Effects::AUTORELEASES, "autoreleases"),
    (Effects::SYNCS, "syncs"),
    (Effects::UNWINDS, "unwinds"),
    (Effects::TRAPS, "traps"),
    (Effects::OBSERVES, "observes"),
    (Effects::RETURNS_TWICE, "returns_twice"),
    (Effects::FRAME, "frame"),
];

pub const TAILS: &[(Tail, &str)] = &[(Tail::May, "tail"), (Tail::Must, "musttail"), (Tail::Never, "notail")];
pub const OWNERSHIPS: &[(Ownership, &str)] =
    &[(Ownership::Borrowed, "borrowed"), (Ownership::Owned, "owned")];
pub const LINKAGES: &[(Linkage, &str)] = &[
    (Linkage::Internal, "internal"),
    (Linkage::Replaceable, "replaceable"),
    (Linkage::Equivalent, "equivalent"),
];
pub const EDGE_KINDS: &[(EdgeKind, &str)] = &[(EdgeKind::Unwind, "unwind"), (EdgeKind::Fixed, "fixed")];

/// The words that start a constant.
pub const CONSTANTS: &[&str] = &["null", "undef", "identity", "constant"];

pub fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|entry| entry.1 == word).map(|entry| entry.0)
}

pub fn word<T: PartialEq>(table: &[(T, &'static str)], meaning: T) -> Option<&'static str> {
    table.iter().find(|entry| entry.0 == meaning).map(|entry| entry.1)
}

/// The name of an instruction that is not the runtime's.
pub fn mnemonic(op: Op) -> Option<&'static str> {
    let plain = match op {
        Op::Call(_) => Op::Call(CALL),
        Op::Load { .. } => Op::Load { immutable: false },
        Op::Offset(_) => Op::Offset(None),
        _ => op,
    };
    word(OPS, plain)
}

/// Whether the edges of `op` follow its operands directly, without `to`.
pub fn lists_edges(op: Op) -> bool {
    matches!(op, Op::Jump | Op::Branch | Op::Switch)
}

/// Whether a label would be read as something else unless it is quoted.
pub fn is_reserved(label: &str) -> bool {
    CONSTANTS.contains(&label)
        || meaning(EDGE_KINDS, label).is_some()
        || matches!(label, "precise" | "effects" | "never")
}

/// Whether a byte may be part of a name without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Whether a byte may start a keyword, or a label without quotes.
pub fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}
