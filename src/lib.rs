//! An e-graph optimizer for reference counting: describe a runtime, give it functions with naive counting,
//! and get back the cheapest counting that a separate checker can prove safe.
//!
//! ```
//! use arcsat::{Optimizer, Runtime, text};
//!
//! let optimizer = Optimizer::new(Runtime::new("rc_retain", "rc_release"));
//! let mut module = text::parse("
//!     declare @print(borrowed ptr)
//!
//!     function @twice(%x: borrowed ptr) {
//!         retain %x
//!         call @print(%x)
//!         call @print(%x)
//!         release precise %x
//!         return
//!     }", optimizer.runtime())?;
//!
//! let report = optimizer.run(&mut module)?;
//! assert_eq!(report.before["retain"], 1);
//! assert!(report.after.is_empty());
//! # Ok::<(), arcsat::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | describe a runtime | [`Runtime`] |
//! | choose passes, and add rules and guards | [`Optimizer::builder`] |
//! | build a module | [`ir::FunctionBuilder`] |
//! | read and write one | [`text`], [`llvm`], [`json`] |
//! | get edits against your own IR | [`host`] |
//! | optimize Cranelift functions | `cranelift`, with the feature of that name |
//! | test your rules | [`testing`] |
//! | prove or run a result | [`check`], [`interp`] |
//!
//! The library prints nothing, and its results do not depend on time or threads. The default feature `cli` is
//! only the command; a library's user can turn it off. `docs/embedding.md` and `docs/rules.md` are the guides.

#![forbid(unsafe_code)]

pub mod check;
#[cfg(feature = "cranelift")]
pub mod cranelift;
pub mod explore;
#[doc(hidden)]
pub mod generate;
pub mod host;
pub mod interp;
pub mod ir;
pub mod json;
pub mod llvm;
pub mod runtime;
pub mod testing;
pub mod text;

mod analysis;
mod borrow;
mod edit;
mod egraph;
mod optimizer;
mod report;
mod rewrite;
mod source;
mod tailrec;

pub use egraph::guards::Guard;
pub use egraph::rule::{Phase, Rule};
pub use optimizer::{Builder, DEFAULT_RULES, Error, Optimizer, Passes, Progress, UnknownPass};
pub use report::{FunctionReport, Refusal, Report, Tally};
pub use runtime::Runtime;
pub use source::{ParseError, Spelling};

/// Compiles and runs the code in the guides.
#[cfg(doctest)]
mod guides {
    #[cfg(feature = "cranelift")]
    #[doc = include_str!("../docs/embedding.md")]
    mod embedding {}
    #[doc = include_str!("../docs/rules.md")]
    mod rules {}
}
