//! Optimizes Cranelift functions in place.
//!
//! [`Symbols`] gives names to callees, which tells which are the runtime's, and states the conventions of
//! the host's own functions. Run it once, after building functions and before compiling them.
//!
//! ```
//! # #[cfg(feature = "jit")] {
//! use arcsat::cranelift::{self, Kind, Symbol, Symbols};
//! use arcsat::{Optimizer, Runtime};
//! use cranelift_codegen::ir::{UserFuncName, types};
//!
//! let mut functions = cranelift_reader::parse_functions(
//!     "function u0:2(i64) -> i64 {
//!         fn0 = u0:0(i64)
//!         fn1 = u0:1(i64)
//!     block0(v0: i64):
//!         call fn0(v0)
//!         v1 = load.i64 v0+8
//!         call fn1(v0)
//!         return v1
//!     }",
//! )?;
//! let mut symbols = Symbols::new(types::I64);
//! symbols.add(UserFuncName::user(0, 0), Symbol::new("rc_retain"));
//! symbols.add(UserFuncName::user(0, 1), Symbol::new("rc_release"));
//! symbols.add(UserFuncName::user(0, 2), Symbol::new("length").params([Kind::Borrowed]).result(Kind::Plain));
//!
//! let optimizer = Optimizer::new(Runtime::new("rc_retain", "rc_release"));
//! let report = cranelift::optimize(&optimizer, &symbols, &mut functions)?;
//! assert!(report.after.is_empty() && !functions[0].to_string().contains("call"));
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Pointers
//!
//! Cranelift has only integers. A value counts as a pointer if it may come from one (a load, an address, a
//! parameter or result that is not [`Kind::Plain`]) and may reach a place where one matters (an address, a
//! store, a call, a return). Adding a number to a pointer gives an address inside its object. Any other
//! arithmetic gives a pointer that depends on all its operands.
//!
//! `readonly` does not say that a field keeps its value alive; [`Runtime::immutable_fields`] does. Cranelift
//! may sink a `can_move` load, so no release of its object rises after one.
//!
//! [`Runtime::immutable_fields`]: crate::Runtime::immutable_fields

mod apply;
mod body;
mod emit;
mod handlers;
mod inst;
mod pointers;
mod program;
mod symbols;

use cranelift_codegen::ir as clif;
pub use symbols::{Kind, Symbol, Symbols};

use crate::ir::Module;
use crate::{Optimizer, Report, host};
use program::Program;

/// Why Cranelift functions could not be optimized. They are then as they were.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A function of the runtime has a signature that does not fit its operation, or a [`Symbol`] states
    /// a convention that does not fit its function.
    #[error("the signature of `{name}` does not fit: {reason}")]
    Signature {
        /// The function's name.
        name: String,
        /// What was expected.
        reason: String,
    },
    /// The result calls a function of the runtime that [`Symbols`] does not have.
    #[error("the result calls the runtime's `{0}`, but no symbol has that name")]
    MissingSymbol(String),
    /// The result has an instruction that cannot be written as Cranelift's.
    #[error("in `{function}`: cannot write the new instruction {inst} as Cranelift's")]
    Unsupported {
        /// The function's name.
        function: String,
        /// The instruction.
        inst: String,
    },
    /// The functions are malformed, or two have one name.
    #[error(transparent)]
    Optimizer(#[from] crate::Error),
}

/// Optimizes functions in place, one or many. Each keeps its convention.
///
/// They must pass Cranelift's verifier, and then the results do.
pub fn optimize(
    optimizer: &Optimizer,
    symbols: &Symbols,
    functions: &mut [clif::Function],
) -> Result<Report, Error> {
    let program = Program::new(optimizer.runtime(), symbols, functions, false)?;
    let changes = changes(optimizer, &program)?;
    apply::all(program, &changes, functions, Vec::new());
    Ok(changes.report)
}

/// Like [`optimize`], but the `borrow` pass may change the conventions of [internal](Symbol::internal)
/// functions, and add copies of functions to the end of `functions`. Signatures stay as they are.
///
/// `declare` is given a fresh name and the signature of each copy, and returns what the host calls it.
pub fn optimize_module(
    optimizer: &Optimizer,
    symbols: &Symbols,
    functions: &mut Vec<clif::Function>,
    mut declare: impl FnMut(&str, &clif::Signature) -> clif::UserFuncName,
) -> Result<Report, Error> {
    let program = Program::new(optimizer.runtime(), symbols, functions, true)?;
    let changes = changes(optimizer, &program)?;
    let copy = |edits: &host::FunctionEdits<_>| {
        let mut copy = program.source(edits.copy_of?, functions).clone();
        copy.name = declare(&changes.module.functions[edits.id].name, &copy.signature);
        Some(copy)
    };
    let copies = changes.functions.iter().filter_map(copy).collect();
    let copies = apply::all(program, &changes, functions, copies);
    functions.extend(copies);
    Ok(changes.report)
}

/// The module that arcsat makes of these functions: to [print](crate::text::print), or to save for a bug report.
pub fn to_module(
    optimizer: &Optimizer,
    symbols: &Symbols,
    functions: &[clif::Function],
) -> Result<Module, Error> {
    Ok(Program::new(optimizer.runtime(), symbols, functions, true)?.module)
}

fn changes(optimizer: &Optimizer, program: &Program) -> Result<host::Changes<clif::Inst>, Error> {
    let changes =
        host::optimize(optimizer, &program.module, |id, inst| program.links[id].insts[inst].expand())?;
    emit::check(program, &changes)?;
    Ok(changes)
}
