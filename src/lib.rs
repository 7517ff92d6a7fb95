//! An e-graph optimizer for reference counting.

pub mod check;
pub mod explore;
#[doc(hidden)]
pub mod generate;
pub mod interp;
pub mod ir;
pub mod llvm;
pub mod runtime;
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
pub use optimizer::{Builder, DEFAULT_RULES, Error, Optimizer, Passes, UnknownPass};
pub use report::{FunctionReport, Refusal, Report, Tally};
pub use source::{ParseError, Spelling};
