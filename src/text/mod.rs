//! The `.arc` text form of the IR. `docs/ir.md` is its reference.
//!
//! ```
//! use arcsat::{runtime::Runtime, text};
//!
//! let source = "\
//! declare @use(borrowed ptr) effects(reads)
//!
//! function @twice(%x, %again: i1) {
//!     retain %x
//!     branch %again, more, done
//! more:
//!     call @use(%x)
//!     jump done
//! done:
//!     release precise %x
//!     return
//! }
//! ";
//! let runtime = Runtime::objc();
//! let module = text::parse(source, &runtime)?;
//! assert_eq!(text::print(&module, &runtime), source);
//! # Ok::<(), arcsat::ParseError>(())
//! ```

mod body;
mod infer;
mod lexer;
mod names;
mod parse;
mod print;
mod words;

pub use parse::parse;
pub use print::{ArcSpelling, print, print_function};
