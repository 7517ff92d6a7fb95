//! An interpreter with a real counted heap, for running `.arc` programs and for testing optimizers.
//!
//! Every pointer in a heap object or a global is a strong reference, released when its holder dies. A stack
//! slot owns nothing by itself. Declared functions are played by the interpreter: gently, or from a seed as
//! badly as their contracts allow. `docs/ir.md` has the details.
//!
//! ```
//! use arcsat::interp::{self, Datum, FaultKind, Options};
//! use arcsat::{runtime::Runtime, text};
//!
//! let runtime = Runtime::objc();
//! let module = text::parse(
//!     "declare @alloc() -> owned ptr effects()
//!      function @main() -> i64 {
//!          %box = call @alloc()
//!          store %box, 7
//!          release %box
//!          %n: i64 = load %box
//!          return %n
//!      }",
//!     &runtime,
//! )?;
//! let main = module.function_named("main").unwrap();
//! let fault = interp::run(&module, &runtime, main, &Options::default()).result.unwrap_err();
//! assert_eq!((fault.kind, fault.site.line), (FaultKind::UseAfterFree(Datum::Object(1, 0)), 6));
//! # Ok::<(), arcsat::ParseError>(())
//! ```

mod arithmetic;
mod compare;
mod counting;
mod heap;
mod machine;
mod outcome;
mod unseen;

pub use compare::{Difference, compare, compare_runs};
pub use outcome::{Counts, Datum, Event, Exit, Fault, FaultKind, Outcome, Site};

use crate::ir::{FuncId, Module};
use crate::runtime::Runtime;

/// How to run a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// With a seed, unseen code behaves as badly as it may. Without, it only consumes what it must and
    /// returns blank objects and zeros.
    pub seed: Option<u64>,
    /// The return handshake succeeds where it can. Otherwise it always fails.
    pub handshake: bool,
    /// The most instructions to execute.
    pub step_limit: u64,
    /// Values for the entry's integer parameters. Its pointer parameters get new objects.
    pub arguments: Vec<i64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: Some(0), handshake: true, step_limit: 10_000_000, arguments: Vec::new() }
    }
}

/// Runs the function `entry` of a [verified](crate::ir::verify) module, then releases all that globals,
/// pools and unseen code hold, and looks for leaks.
pub fn run(module: &Module, runtime: &Runtime, entry: FuncId, options: &Options) -> Outcome {
    machine::Machine::new(module, runtime, entry, options).run()
}
