//! An e-graph optimizer for reference counting.

#[doc(hidden)]
pub mod generate;
pub mod interp;
pub mod ir;
pub mod llvm;
pub mod runtime;
pub mod text;

mod source;

pub use source::{ParseError, Spelling};
