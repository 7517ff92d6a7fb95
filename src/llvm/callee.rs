//! What a callee's name says about it: functions of the runtime, and LLVM's intrinsics.

use hashbrown::HashMap;

use crate::ir::{BinaryOp, Effects, RcOp, Type};
use crate::runtime::Runtime;

/// What a call of a declared function stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Meaning {
    /// Only its attributes tell.
    #[default]
    Unknown,
    Rc(RcOp),
    Keep,
    /// One of the runtime's markers.
    Marker,
    Cast,
    /// No code and no operands, like a debug intrinsic.
    Nothing,
    Lifetime,
    Binary(BinaryOp),
    /// Copies or fills memory. The fourth argument makes it volatile.
    Transfer,
    /// An intrinsic with at most these effects.
    Intrinsic(Effects),
}

/// The names that a runtime gives a meaning.
pub struct Meanings<'r>(HashMap<&'r str, Meaning>);

impl<'r> Meanings<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        let operations =
            runtime.op_names().filter_map(|(op, _)| Some((&runtime.operation(op)?.names, Meaning::Rc(op))));
        let others = [
            (&runtime.keep_alive, Meaning::Keep),
            (&runtime.markers, Meaning::Marker),
            (&runtime.casts, Meaning::Cast),
        ];
        let lists = operations.chain(others);
        Self(
            lists
                .flat_map(|(names, meaning)| names.iter().map(move |name| (name.as_str(), meaning)))
                .collect(),
        )
    }

    pub fn of(&self, name: &str) -> Meaning {
        self.0.get(name).copied().or_else(|| name.strip_prefix("llvm.").map(intrinsic)).unwrap_or_default()
    }
}

/// The intrinsics that are [`BinaryOp`]s.
pub const EXTREMA: [(&str, BinaryOp); 4] =
    [("smin", BinaryOp::Smin), ("smax", BinaryOp::Smax), ("umin", BinaryOp::Umin), ("umax", BinaryOp::Umax)];

fn intrinsic(name: &str) -> Meaning {
    let (family, rest) = name.split_once('.').unwrap_or((name, ""));
    if let Some(&(_, op)) = EXTREMA.iter().find(|(name, _)| *name == family) {
        return Meaning::Binary(op);
    }
    let memory = Effects::READS | Effects::WRITES;
    Meaning::Intrinsic(match family {
        "dbg" | "donothing" | "pseudoprobe" => return Meaning::Nothing,
        "experimental" if rest.starts_with("noalias.scope.decl") => return Meaning::Nothing,
        "lifetime" => return Meaning::Lifetime,
        "memcpy" | "memmove" | "memset" if !rest.starts_with("element") => return Meaning::Transfer,
        "abs" | "bitreverse" | "bswap" | "ctlz" | "ctpop" | "cttz" | "fshl" | "fshr" | "sadd" | "uadd"
        | "ssub" | "usub" | "smul" | "umul" | "sshl" | "ushl" | "scmp" | "ucmp" | "sqrt" | "powi" | "pow"
        | "sin" | "cos" | "tan" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "fma" | "fmuladd"
        | "fabs" | "minnum" | "maxnum" | "minimum" | "maximum" | "copysign" | "floor" | "ceil" | "trunc"
        | "rint" | "nearbyint" | "round" | "roundeven" | "lround" | "llround" | "lrint" | "llrint"
        | "fptosi" | "fptoui" | "ldexp" | "expect" | "objectsize" | "is" | "ptrmask" | "vector"
        | "threadlocal" => Effects::empty(),
        "assume" => Effects::TRAPS,
        "trap" | "debugtrap" | "ubsantrap" => Effects::TRAPS | Effects::WRITES,
        "stacksave" | "prefetch" | "invariant" | "sideeffect" | "va_end" | "va_copy" => memory,
        "frameaddress" | "returnaddress" | "addressofreturnaddress" | "sponentry" | "localaddress" => {
            Effects::FRAME | Effects::READS
        }
        "stackrestore" | "localescape" | "localrecover" | "va_start" | "stackprotector" | "gcroot" => {
            Effects::FRAME | memory
        }
        "eh" if rest.starts_with("sjlj.setjmp") => Effects::UNKNOWN | Effects::FRAME | Effects::RETURNS_TWICE,
        "eh" if rest.starts_with("typeid") => Effects::empty(),
        "eh" | "seh" | "coro" | "call" | "read_register" | "write_register" | "icall" => {
            Effects::UNKNOWN | Effects::FRAME
        }
        _ => return Meaning::Unknown,
    })
}

/// Whether a function of this signature can be the runtime's `op`.
pub fn fits(runtime: &Runtime, op: RcOp, params: impl Iterator<Item = Type>, result: Option<Type>) -> bool {
    let wanted = parameters(runtime, op);
    let alike = |ty| if let Type::Int(_) = ty { COUNT } else { ty };
    params.map(alike).eq(wanted.iter().copied())
        && match result {
            None => !op.defines(),
            Some(Type::Int(_)) => op == RcOp::IsUnique,
            Some(ty) => result_of(runtime, op) == Some(ty),
        }
}

const COUNT: Type = Type::Int(32);

/// The parameters of `op` where no declaration states them.
pub fn parameters(runtime: &Runtime, op: RcOp) -> &'static [Type] {
    use RcOp::*;
    match op {
        PoolPush => &[],
        StoreStrong | InitWeak | StoreWeak | CopyWeak | MoveWeak => &[Type::Ptr; 2],
        Fused(index) if runtime.fused.get(usize::from(index)).is_some_and(|fused| fused.repeats) => {
            &[Type::Ptr, COUNT]
        }
        _ => &[Type::Ptr],
    }
}

/// The result of `op` where no declaration states it.
pub fn result_of(runtime: &Runtime, op: RcOp) -> Option<Type> {
    let returns = op.forwards() && runtime.operation(op).is_some_and(|operation| operation.returns_argument);
    if op == RcOp::IsUnique { Some(Type::Int(1)) } else { (op.defines() || returns).then_some(Type::Ptr) }
}
