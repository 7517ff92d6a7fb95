//! The intermediate representation: SSA with block parameters and typed ids.
//!
//! Operations of the counting runtime ([`RcOp`]) are first class. Every other instruction belongs to the
//! *skeleton*: it stays where it is, and the optimizer knows only its operands and its [`Effects`].
//!
//! Ids are never reused or renumbered, so a host can keep side tables by id and use them after a run.

mod builder;
mod cfg;
mod entities;
mod extract;
mod function;
mod inst;
mod module;
mod stored;
mod verify;

pub use builder::{FunctionBuilder, Variable};
pub use cfg::{Cfg, EdgeId};
pub use entities::{Block, FuncId, Global, Inst, Value};
pub use function::{
    BlockData, Edge, EdgeKind, Function, Linkage, Names, Ownership, Param, Type, ValueData, ValueDef,
};
pub use inst::{Args, BinaryOp, Call, Comparison, Effects, InstData, Op, RcOp, Tail};
pub use module::{GlobalData, Module};
pub use verify::{Problem, VerifyError, verify, verify_function};

/// For serde: whether a field can be left out.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The most functions that a thread takes on at once. Their sizes differ so much that rayon's own larger shares
/// leave one thread with the last of the work.
pub(crate) const SHARE: usize = 8;
