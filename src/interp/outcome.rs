//! What a run reports.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::ir::{Inst, RcOp};

/// All that a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How it ended, or its first fault.
    pub result: Result<Exit, Fault>,
    /// What could be seen from outside, in order.
    pub trace: Vec<Event>,
    /// The program's own counting work.
    pub counts: Counts,
    /// The instructions executed.
    pub steps: u64,
    /// The most calls that were active at once.
    pub greatest_depth: usize,
    pub(super) lives: BTreeMap<u64, Life>,
    pub(super) tests: Vec<UniquenessTest>,
}

/// How the entry function ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It returned these values.
    Returned(Vec<Datum>),
    /// An exception left it.
    Unwound,
}

/// A value, in terms that are the same in every run with one seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum {
    /// An integer.
    Int(i64),
    /// The null pointer.
    Null,
    /// A heap object's number, and an offset into it.
    Object(u64, i32),
    /// The address of a global, a stack slot, a function or a pool.
    Address,
}

/// A place in the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The function's name.
    pub function: Arc<str>,
    /// The instruction; none before the entry starts and after it ends.
    pub inst: Option<Inst>,
    /// The line that it was read from, or 0.
    pub line: u32,
}

/// A call of unseen code that has effects, or a store outside the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The callee as `@name`, or the kind of instruction.
    pub what: Arc<str>,
    /// Its operands.
    pub operands: Vec<Datum>,
    /// Where it happened.
    pub site: Site,
}

/// Counting work. That of destructors and unseen code is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// How often each operation was called, on null too.
    pub calls: BTreeMap<RcOp, u64>,
    /// References added to heap objects.
    pub increments: u64,
    /// References dropped, other than by a pool.
    pub decrements: u64,
    /// References put into a pool.
    pub pooled: u64,
}

impl Counts {
    /// Increments, decrements and pooled references together.
    pub fn operations(&self) -> u64 {
        self.increments + self.decrements + self.pooled
    }
}

/// Why a run went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{site}: {kind}")]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// Where; for a leak, where the object first appeared.
    pub site: Site,
}

/// What can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the definitions")]
pub enum FaultKind {
    #[error("use after free of {0}")]
    UseAfterFree(Datum),
    #[error("over-release of {0}")]
    OverRelease(Datum),
    #[error("leak of {first}, which appeared here; {objects} object(s) leaked in all")]
    Leak { first: Datum, objects: usize },
    #[error("memory access through {0}")]
    BadAddress(Datum),
    #[error("this operation cannot count {0}")]
    NotAnObject(Datum),
    #[error("pop of a pool that is not open")]
    BadPool,
    #[error("a call with a tail mark uses its caller's stack")]
    TailCallUsesStack,
    #[error("reached code that is marked unreachable")]
    Unreachable,
    #[error("the entry function has no body")]
    NoBody,
    #[error("the step limit was reached")]
    StepLimit,
    #[error("the call stack is full")]
    StackOverflow,
}

/// Times are odd during a call of unseen code, and even between two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Life {
    pub died: Option<(u64, Site)>,
    /// The last precise release or `keep`.
    pub needed: Option<(u64, Site)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct UniquenessTest {
    pub count: u64,
    /// How many of the references were held by other objects, pools or unseen code.
    pub elsewhere: u64,
    pub site: Site,
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Int(number) => number.fmt(out),
            Self::Null => out.write_str("null"),
            Self::Address => out.write_str("an address outside the heap"),
            Self::Object(number, offset) => {
                // Objects found in fields are numbered by a hash, of which a few digits will do.
                if number >> 63 == 0 {
                    write!(out, "#{number}")?
                } else {
                    write!(out, "#x{:06x}", number & 0xff_ffff)?
                }
                if offset == 0 { Ok(()) } else { write!(out, "{offset:+}") }
            }
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.inst {
            Some(_) if self.line > 0 => write!(out, "in @{}, line {}", self.function, self.line),
            Some(inst) => write!(out, "in @{}, {inst}", self.function),
            None => write!(out, "outside @{}", self.function),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}({})", self.what, listed(&self.operands))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Returned(values) if values.is_empty() => out.write_str("returned"),
            Self::Returned(values) => write!(out, "returned {}", listed(values)),
            Self::Unwound => out.write_str("unwound"),
        }
    }
}

fn listed(values: &[Datum]) -> String {
    values.iter().map(Datum::to_string).collect::<Vec<_>>().join(", ")
}
