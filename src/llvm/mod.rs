//! LLVM text in and out, for IR with opaque pointers (LLVM 15 to 22).
//!
//! [`read`] understands only what the effects of an instruction need, and remembers where everything
//! stands in the text. [`Source::write`] copies what has not changed, so attributes, metadata and comments
//! survive, known or not.
//!
//! ```
//! use arcsat::llvm::{self, Finish};
//! use arcsat::runtime::Runtime;
//!
//! let text = "define ptr @id(ptr %x) { ret ptr %x } ; as it came";
//! let runtime = Runtime::objc();
//! let (module, source) = llvm::read(text, &runtime)?;
//! let mut output = Vec::new();
//! source.write(&module, &runtime, Finish::default(), &mut output)?;
//! assert_eq!(output, text.as_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attrs;
mod callee;
mod lex;
mod metadata;
mod packed;
mod read;
mod seek;
mod source;
mod spelling;
mod types;
mod write;

pub use read::{read, refuse_bitcode};
pub use source::Source;
pub use write::Finish;
