//! The checker: a proof, for all paths, that an optimized module counts as safely as its input.
//!
//! It shares no reasoning with the optimizer. `docs/safety.md` states what it proves and what it assumes.
//!
//! ```
//! use arcsat::check::{self, FaultKind};
//! use arcsat::{runtime::Runtime, text};
//!
//! let runtime = Runtime::objc();
//! let parse = |body: &str| text::parse(&format!("declare @f()\nfunction @g(%x) {{\n{body}\n}}"), &runtime);
//! let before = parse("retain %x\n call @f()\n %y = load %x\n release %x\n return")?;
//! let after = parse("call @f()\n %y = load %x\n return")?;
//!
//! let spellings = [&before, &after].map(|module| text::ArcSpelling::new(module, &runtime));
//! let before = check::Program { module: &before, spelling: &spellings[0] };
//! let after = check::Program { module: &after, spelling: &spellings[1] };
//! let faults = check::check_foreign(before, after, &runtime);
//! assert_eq!(faults[0].kind, FaultKind::Liveness);
//! assert!(faults[0].message(before, after).starts_with("@g: %x may be dead"));
//! # Ok::<(), arcsat::ParseError>(())
//! ```
//!
//! For each function, `align` lays the two sides beside each other, `roots` and `anchors` tell which values
//! are one object and which cannot die, and `lower` turns both sides into one trace of events. `ahead` runs
//! backwards over that and `prove` forwards. Callees are proven first, and leave a summary.

mod ahead;
mod align;
mod anchors;
mod depend;
mod fault;
mod gap;
mod graph;
mod likeness;
mod link;
pub(crate) mod loops;
mod lower;
mod memory;
mod prove;
mod roots;
mod schedule;
mod slots;
mod state;
mod summary;
mod table;
mod tactic;
mod trace;

use cranelift_entity::EntityRef;
pub use fault::{Fault, FaultKind, Program, Site};
use link::Link;

use crate::ir::{FuncId, Module};
use crate::runtime::Runtime;

/// Checks a result that kept the ids of its input, and returns one fault for each function that it refuses.
///
/// `changed` lists the functions of `after` whose bodies may differ. Copies, functions with a new convention
/// and their callers are always checked. If a refused function is put back as it was, the others stay
/// proven, unless a convention changed. Both modules must be well formed.
pub fn check(before: &Module, after: &Module, runtime: &Runtime, changed: &[FuncId]) -> Vec<Fault> {
    let mut wanted = vec![false; after.functions.len()];
    changed.iter().for_each(|id| wanted[id.index()] = true);
    schedule::check_all(&Link::new(before, after, runtime, None), wanted)
}

/// Checks two modules that were read separately. Functions are paired by name.
///
/// Besides its counting, `after` may differ in names, copies of pointers, dead code, marks and split edges.
pub fn check_foreign(before: Program, after: Program, runtime: &Runtime) -> Vec<Fault> {
    let link = Link::new(before.module, after.module, runtime, Some([before.spelling, after.spelling]));
    schedule::check_all(&link, vec![true; after.module.functions.len()])
}
