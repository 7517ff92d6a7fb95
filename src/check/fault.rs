//! What the checker says when it refuses.

use std::fmt::Write;

use crate::Spelling;
use crate::ir::{Block, FuncId, Inst, Module, Value};

/// How many blocks of a path a message shows, half from each end.
const PATH_SHOWN: usize = 16;

/// A module, with the names that its author knows.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    /// The module.
    pub module: &'a Module,
    /// Its host's spelling.
    pub spelling: &'a dyn Spelling,
}

/// What could not be proven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    /// The result lacks a function that is exported or still named.
    Missing,
    /// Something other than counting has changed.
    Mismatch,
    /// A convention changed where not every caller can follow, or a caller does not keep to it.
    Convention,
    /// An object ends with more references than it did.
    Leak,
    /// An object ends with fewer references than it did.
    OverRelease,
    /// Something depends on an object that may be dead.
    Liveness,
    /// A reference is released before the function has it.
    Ownership,
    /// A precise lifetime is cut short.
    Precision,
    /// A life is extended past a visible effect.
    Extension,
    /// A shared object may look unique.
    Uniqueness,
    /// An object may go to another pool than it did, or to none.
    Pool,
    /// A removed or fused access to a slot may have seen or left something else.
    Slot,
    /// An operation that does not accept null may be given null.
    Null,
}

/// An instruction of one of the two functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// In the input.
    Before(Inst),
    /// In the result.
    After(Inst),
}

/// The reason why a function is refused: the first that the checker met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The function in the result. For [`FaultKind::Missing`], the one in the input.
    pub function: FuncId,
    /// The function in the input that it was compared with, if there is one.
    pub original: Option<FuncId>,
    /// What could not be proven.
    pub kind: FaultKind,
    /// The object, as a value of the input.
    pub value: Option<Value>,
    /// Where it goes wrong.
    pub at: Option<Site>,
    /// The line of `at` in its file, or 0.
    pub line: u32,
    /// Where the object may have died, or where its counts last parted.
    pub cause: Option<Site>,
    /// Blocks of the result that lead from the entry, past the cause, to where it goes wrong.
    pub path: Vec<Block>,
}

impl Fault {
    /// A fault of a function as a whole.
    pub(super) fn of(function: FuncId, original: Option<FuncId>, kind: FaultKind) -> Self {
        Self { function, original, kind, value: None, at: None, line: 0, cause: None, path: Vec::new() }
    }

    /// A few lines for people: the function and the problem, the instructions, and the path.
    pub fn message(&self, before: Program, after: Program) -> String {
        let home = if self.kind == FaultKind::Missing { before } else { after };
        let function = &home.module.functions[self.function];
        let value = self.original.zip(self.value);
        let value = value.map(|(id, value)| before.spelling.value(id, &before.module.functions[id], value));
        let mut text =
            format!("@{}: {}", function.name, self.problem(value.as_deref().unwrap_or("an object")));

        let cause = match self.kind {
            FaultKind::Liveness | FaultKind::Precision => "may die at",
            _ => "since",
        };
        for (label, site) in [("at", self.at), (cause, self.cause.filter(|_| self.cause != self.at))] {
            let (side, program, id, inst) = match (site, self.original) {
                (Some(Site::Before(inst)), Some(id)) => ("input", before, id, inst),
                (Some(Site::After(inst)), _) => ("result", after, self.function, inst),
                _ => continue,
            };
            let function = &program.module.functions[id];
            let _ = match function.insts[inst].line {
                0 => write!(text, "\n  {label} (in the {side}): "),
                line => write!(text, "\n  {label} line {line} of the {side}: "),
            };
            text += program.spelling.inst(id, function, inst).trim();
            if let Some(position) = program.spelling.position(id, function, inst) {
                let _ = write!(text, " ({position})");
            }
        }

        let hidden = PATH_SHOWN / 2..self.path.len().saturating_sub(PATH_SHOWN / 2);
        for (index, &block) in self.path.iter().enumerate() {
            if !hidden.contains(&index) {
                text += if index == 0 { "\n  path: " } else { " -> " };
                text += &after.spelling.block(self.function, function, block);
            } else if index == hidden.start {
                let _ = write!(text, " -> ({} more)", hidden.len());
            }
        }
        text
    }

    fn problem(&self, x: &str) -> String {
        match self.kind {
            FaultKind::Missing => "the result lacks this function".into(),
            FaultKind::Mismatch if self.original.is_none() => "the input has no such function".into(),
            FaultKind::Mismatch if self.at.is_none() => "the signature differs from the input's".into(),
            FaultKind::Mismatch => "the result differs from the input in more than counting".into(),
            FaultKind::Convention if self.value.is_some() => {
                format!("{x} is now borrowed by the callee, but may die during the call")
            }
            FaultKind::Convention => "the convention changed, but not every caller can follow it".into(),
            FaultKind::Leak => format!("{x} may be left with more references than in the input"),
            FaultKind::OverRelease => format!("{x} may be left with fewer references than in the input"),
            FaultKind::Liveness => format!("{x} may be dead where it is needed"),
            FaultKind::Ownership => format!("{x} is released before this write may hand over its reference"),
            FaultKind::Precision => format!("{x} may die before the end of its precise lifetime"),
            FaultKind::Extension => {
                format!("{x} is kept alive past an effect that it may not have lived to see")
            }
            FaultKind::Uniqueness => format!("{x} may look unique while it is shared"),
            FaultKind::Pool => format!("{x} may not go to the pool that it went to in the input"),
            FaultKind::Slot => "the slot may not hold what the result takes it to hold".into(),
            FaultKind::Null => format!("{x} may be null, which this operation does not accept"),
        }
    }
}

/// A fault as a step of the proof finds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flaw {
    pub kind: FaultKind,
    pub at: (Block, Site),
    pub value: Option<Value>,
    pub cause: Option<(Block, Site)>,
}

impl Flaw {
    pub fn new(kind: FaultKind, block: Block, site: Site) -> Self {
        Self { kind, at: (block, site), value: None, cause: None }
    }
}

pub(super) type Proof<T = ()> = Result<T, Flaw>;
