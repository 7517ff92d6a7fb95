//! Why a self call stays.

use crate::Spelling;
use crate::ir::{FuncId, Function, Inst, Value};

/// What keeps a self call from becoming a branch. [`explain`](Self::explain) gives the meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Disabled,
    Variadic,
    Frame(Inst),
    Forbidden,
    Fixed,
    Handler,
    ReachesFrame,
    Builtin,
    ByValue(Value),
    Follows(Inst),
    Precise(Inst),
    UsesResult(Inst),
    Arithmetic(Inst),
    Unbalanced(Inst),
    OtherObject(Value),
    Disagrees(Inst),
    Sealed(Inst),
    Unprotected(Value),
    Stored(Inst),
    Observed(Inst),
    TooLarge,
}

impl Obstacle {
    /// A note about `call`, in the host's words.
    pub fn explain(self, call: Inst, id: FuncId, function: &Function, spelling: &dyn Spelling) -> String {
        let place = |inst: Inst| match (spelling.position(id, function, inst), function.insts[inst].line) {
            (Some(position), _) => format!(" at {position}"),
            (None, 0) => String::new(),
            (None, line) => format!(" on line {line}"),
        };
        let inst = |inst| format!("`{}`{}", spelling.inst(id, function, inst), place(inst));
        let value = |value| spelling.value(id, function, value);
        let reason = match self {
            Self::Disabled => "tail calls are turned off in this function".into(),
            Self::Variadic => "the function is variadic".into(),
            Self::Frame(it) => format!("{} needs a new stack frame for each call", inst(it)),
            Self::Forbidden => "it is marked `notail`".into(),
            Self::Fixed => "it has a bundle or a convention of its own".into(),
            Self::Handler => "it has an exception handler".into(),
            Self::ReachesFrame => "the callee may use a stack slot of its caller".into(),
            Self::Builtin => "code generators expand this name inline".into(),
            Self::ByValue(it) => format!("the copy of {} is too large, or of unknown size", value(it)),
            Self::Follows(it) => format!("{} must run after it", inst(it)),
            Self::Precise(it) => format!("a precise release follows it: {}", inst(it)),
            Self::UsesResult(it) => format!("{} needs its result", inst(it)),
            Self::Arithmetic(it) => format!("{} does not fit the loop's accumulator", inst(it)),
            Self::Unbalanced(it) => format!("{} leaves a reference that a loop cannot account for", inst(it)),
            Self::OtherObject(it) => format!("{} must outlive it, to be returned", value(it)),
            Self::Disagrees(it) => format!("the self call{} treats the result differently", place(it)),
            Self::Sealed(it) => format!("no code can be put between {} and its return", inst(it)),
            Self::Unprotected(it) => {
                format!("a release after it may free {}, and the loop cannot own that argument", value(it))
            }
            Self::Stored(it) => {
                format!("a release after it may free what {} stores without a reference", inst(it))
            }
            Self::Observed(it) => {
                format!("an earlier release could make an object look unique to {}", inst(it))
            }
            Self::TooLarge => {
                "the function has too many self calls or parameters, or too much follows it".into()
            }
        };
        format!("the self call{} is not a loop: {reason}", place(call))
    }
}
