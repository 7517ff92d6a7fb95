//! Instructions and their effects.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::stored::Instruction;
use super::{FuncId, Inst, Value, is_default};

/// The operands of an instruction or an edge.
pub type Args = SmallVec<[Value; 4]>;

bitflags::bitflags! {
    /// What an instruction may do. Unknown means [`Effects::UNKNOWN`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u16 {
        /// May read memory.
        const READS = 1;
        /// May write memory, or do anything else that can be seen from outside.
        const WRITES = 1 << 1;
        /// May release any object, and so run any destructor.
        const RELEASES = 1 << 2;
        /// May put an object into the current pool.
        const AUTORELEASES = 1 << 3;
        /// May synchronize with another thread, which may then release any object.
        const SYNCS = 1 << 4;
        /// May throw.
        const UNWINDS = 1 << 5;
        /// May trap or never return.
        const TRAPS = 1 << 6;
        /// May test whether a reference is unique. Means nothing in a runtime without such a test.
        const OBSERVES = 1 << 7;
        /// Returns twice, as `setjmp` does.
        const RETURNS_TWICE = 1 << 8;
        /// Exposes or changes the stack frame, as `frameaddress` and `stackrestore` do.
        const FRAME = 1 << 9;

        /// What a call of unseen code may do.
        const UNKNOWN = (1 << 8) - 1;
    }
}

/// An operation of the counting runtime. `x` is an object or null; `p` and `q` are slot addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RcOp {
    /// `(x)`: adds a reference.
    Retain,
    /// `(x)`: drops a reference; the last one frees `x`. See [`InstData::precise`].
    Release,
    /// `(x)`: gives a reference to the innermost pool.
    Autorelease,
    /// `(x)`: the callee's half of the return handshake. Offers a reference, else autoreleases.
    AutoreleaseRv,
    /// `(x)`: the caller's half, directly after the call. Takes the offer, else retains.
    RetainRv,
    /// `(x)`: takes the offer and releases it, else does nothing.
    ClaimRv,
    /// `(x)`: retain, then autorelease.
    RetainAutorelease,
    /// `(x)`: retain, then autorelease_rv.
    RetainAutoreleaseRv,
    /// `(x) -> y`: copies a stack closure to the heap, else retains. `y` is owned and need not be `x`.
    RetainBlock,
    /// `(p, x)`: load the old value, retain `x`, store it, release the old value precisely.
    StoreStrong,
    /// `() -> token`: opens a pool.
    PoolPush,
    /// `(token)`: releases all in that pool and in those inside it.
    PoolPop,
    /// `(p, x) -> y`: starts a weak slot. `y` is `x`, or null if `x` is being freed.
    InitWeak,
    /// `(p, x) -> y`: the same on a started slot.
    StoreWeak,
    /// `(p) -> y`: the referent, owned, or null.
    LoadWeakRetained,
    /// `(p) -> y`: load_weak_retained, then autorelease.
    LoadWeak,
    /// `(q, p)`: starts `q` with the referent of `p`.
    CopyWeak,
    /// `(q, p)`: the same, and may clear `p`.
    MoveWeak,
    /// `(p)`: ends a weak slot.
    DestroyWeak,
    /// `(x) -> flag`: whether `x` has exactly one reference.
    IsUnique,
    /// `(x)` or `(x, n)`: the runtime's [`Fused`](crate::runtime::Fused) operation of this index.
    Fused(u8),
}

impl RcOp {
    /// Every operation but the runtime's own fused ones, with its name in `.arc` and rule files.
    pub const NAMED: [(Self, &str); 20] = [
        (Self::Retain, "retain"),
        (Self::Release, "release"),
        (Self::Autorelease, "autorelease"),
        (Self::AutoreleaseRv, "autorelease_rv"),
        (Self::RetainRv, "retain_rv"),
        (Self::ClaimRv, "claim_rv"),
        (Self::RetainAutorelease, "retain_autorelease"),
        (Self::RetainAutoreleaseRv, "retain_autorelease_rv"),
        (Self::RetainBlock, "retain_block"),
        (Self::StoreStrong, "store_strong"),
        (Self::PoolPush, "pool_push"),
        (Self::PoolPop, "pool_pop"),
        (Self::InitWeak, "init_weak"),
        (Self::StoreWeak, "store_weak"),
        (Self::LoadWeakRetained, "load_weak_retained"),
        (Self::LoadWeak, "load_weak"),
        (Self::CopyWeak, "copy_weak"),
        (Self::MoveWeak, "move_weak"),
        (Self::DestroyWeak, "destroy_weak"),
        (Self::IsUnique, "is_unique"),
    ];

    /// Its index in [`NAMED`](Self::NAMED); the fused operations come after.
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Fused(index) => Self::NAMED.len() + usize::from(index),
            _ => Self::NAMED.iter().take_while(|&&(op, _)| op != self).count(),
        }
    }

    /// Whether it only counts its first operand. Its result, if it has one, is then that operand.
    pub fn forwards(self) -> bool {
        use RcOp::*;
        matches!(
            self,
            Retain
                | Release
                | Autorelease
                | AutoreleaseRv
                | RetainRv
                | ClaimRv
                | RetainAutorelease
                | RetainAutoreleaseRv
                | Fused(_)
        )
    }

    /// How many pointers it takes.
    pub fn pointers(self) -> usize {
        use RcOp::*;
        match self {
            PoolPush => 0,
            StoreStrong | InitWeak | StoreWeak | CopyWeak | MoveWeak => 2,
            _ => 1,
        }
    }

    /// Whether it yields a value of its own.
    pub fn defines(self) -> bool {
        use RcOp::*;
        matches!(self, RetainBlock | PoolPush | InitWeak | StoreWeak | LoadWeakRetained | LoadWeak | IsUnique)
    }
}

/// Whether a call may reuse the caller's frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tail {
    /// Not known.
    #[default]
    Unmarked,
    /// It may: the callee does not touch the caller's stack.
    May,
    /// It must: nothing can be placed between the call and the return.
    Must,
    /// It must not.
    Never,
}

/// What is known about a call besides its [`Effects`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Call {
    /// The callee. For `None` the *last* operand is the address called.
    pub callee: Option<FuncId>,
    /// The tail mark.
    #[serde(skip_serializing_if = "is_default")]
    pub tail: Tail,
    /// The first argument is the address of the result, so a receiver comes second.
    #[serde(skip_serializing_if = "is_default")]
    pub sret: bool,
    /// How many operands after the arguments are no arguments (LLVM's operand bundles).
    #[serde(skip_serializing_if = "is_default")]
    pub extra: u16,
    /// Bit `i`: the callee keeps no copy of argument `i`.
    #[serde(skip_serializing_if = "is_default")]
    pub uncaptured: u16,
    /// Bit `i`: the callee gets a copy of the memory behind argument `i`.
    #[serde(skip_serializing_if = "is_default")]
    pub by_value: u16,
    /// The host attaches meaning to the call (a bundle, another convention): it gets no tail mark, does
    /// not become a loop and keeps its callee.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: bool,
}

/// Arithmetic that cannot trap. The floating-point kinds may be reassociated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names are the definitions")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Smin,
    Smax,
    Umin,
    Umax,
    Fadd,
    Fmul,
}

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Less, signed.
    Lt,
    /// Any other.
    Other,
}

/// What an instruction does. The comments give its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// An operation of the counting runtime.
    Rc(RcOp),
    /// `(x...)`: no code; the operands must be alive here.
    Keep,
    /// `(any...)`: no code and no use, such as a debug record or a lifetime marker.
    Nop,
    /// `(x)`: the same pointer under another name.
    Copy,
    /// `(base, index...)`: an address inside `base`, with its distance in bytes if that is constant.
    Offset(Option<i32>),
    /// `(size...)`: a stack slot. One with operands, or outside the entry block, is dynamic.
    Alloca,
    /// `(p)`: a read.
    Load {
        /// The slot never changes while its object lives, and keeps its value alive.
        immutable: bool,
    },
    /// `(p, x)`: a write. It counts nothing, but may hand a reference to the slot and take the old one.
    Store,
    /// `(condition, a, b)`.
    Select,
    /// `(a, b)`.
    Compare(Comparison),
    /// `(a, b)`.
    Binary(BinaryOp),
    /// `(argument...)`. As a terminator it has a normal edge and then an unwind edge; its result exists
    /// only on the first.
    Call(Call),
    /// `(any...)`: anything else, known by its effects. May be a terminator.
    Opaque,
    /// `(any...)`: the start of an exception handler. Always first in its block.
    Pad,
    /// `()`: takes its one edge.
    Jump,
    /// `(condition)`: takes the first edge if the condition is not zero, else the second.
    Branch,
    /// `(any...)`: takes one of its edges.
    Switch,
    /// `(value...)`: leaves the function.
    Return,
    /// `(any...)`: leaves the function by unwinding.
    Throw,
    /// `()`: never reached.
    Unreachable,
}

/// An instruction. Where it sits is in [`BlockData::insts`](super::BlockData::insts).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Instruction", into = "Instruction")]
pub struct InstData {
    /// What it does.
    pub op: Op,
    /// Its operands.
    pub args: Args,
    /// Its result.
    pub result: Option<Value>,
    /// What a skeleton instruction may do. A volatile or atomic access has [`Effects::SYNCS`]. For a call
    /// this is an upper bound, which knowledge of the callee narrows.
    pub effects: Effects,
    /// For a release: the object must live up to here, used or not.
    pub precise: bool,
    /// The line that it was read from, or 0.
    pub line: u32,
    /// For an instruction that arcsat made: the host's instruction that it stands for.
    pub origin: Option<Inst>,
}

impl InstData {
    /// An instruction with no result and the usual effects of `op`. A release is imprecise.
    pub fn new(op: Op, args: &[Value]) -> Self {
        let effects = match op {
            Op::Load { .. } => Effects::READS,
            Op::Store => Effects::WRITES,
            Op::Call(_) | Op::Opaque => Effects::UNKNOWN,
            _ => Effects::empty(),
        };
        Self { op, args: args.into(), result: None, effects, precise: false, line: 0, origin: None }
    }

    /// The runtime operation, if it is one.
    pub fn rc(&self) -> Option<RcOp> {
        if let Op::Rc(op) = self.op { Some(op) } else { None }
    }

    /// The call, if it is one.
    pub fn call(&self) -> Option<&Call> {
        if let Op::Call(call) = &self.op { Some(call) } else { None }
    }

    /// For a call, the operands that are arguments; otherwise all of them.
    pub fn arguments(&self) -> &[Value] {
        let others =
            self.call().map_or(0, |call| usize::from(call.extra) + usize::from(call.callee.is_none()));
        &self.args[..self.args.len().saturating_sub(others)]
    }
}
