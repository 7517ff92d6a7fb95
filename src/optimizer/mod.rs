//! The driver: runs the passes over a module, and has each result checked.

mod builder;
mod passes;
mod peel;
mod run;
mod tail;

use std::sync::Arc;

pub use builder::{Builder, DEFAULT_RULES};
pub use passes::{Passes, UnknownPass};

use crate::egraph::guards::Guard;
use crate::egraph::rule::Rule;
use crate::ir::{self, Module, VerifyError};
use crate::rewrite::Rules;
use crate::rewrite::observe::Observer;
use crate::runtime::{Runtime, RuntimeError};
use crate::{ParseError, Report, Spelling};

/// Why an optimizer could not be built or run.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule file is malformed.
    #[error("{file}:{error}")]
    Rules {
        /// The name that the file was given.
        file: String,
        /// Where and why.
        error: ParseError,
    },
    /// The runtime description has a mistake.
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    /// Text could not be read.
    #[error(transparent)]
    Text(#[from] ParseError),
    /// A guard of the host's could not be added.
    #[error("cannot add the guard `{0}`: its name is taken, or there are more than 16")]
    Guard(String),
    /// The module is malformed. It was not changed.
    #[error(transparent)]
    Module(#[from] VerifyError),
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The work on the whole module starts: loops, summaries and conventions.
    Analyzing,
    /// A function has been rewritten.
    Rewriting {
        /// How many have been.
        done: usize,
        /// How many there are, declarations included.
        total: usize,
    },
    /// The checker starts.
    Checking,
}

type OnProgress = Box<dyn Fn(Progress) + Send + Sync>;

#[derive(Clone, Copy)]
struct Options {
    passes: Passes,
    check: bool,
    verify: bool,
    fuel: Option<u64>,
    chaos: Option<u64>,
}

/// A runtime, rules and options, ready to optimize any number of modules.
///
/// Make one and share it between threads: it remembers the e-graphs that it has saturated. The functions of
/// a module run in parallel, in [rayon]'s current pool.
pub struct Optimizer {
    runtime: Runtime,
    options: Options,
    all: Vec<Arc<Rule>>,
    guards: Vec<Guard>,
    rules: Rules,
    on_progress: OnProgress,
}

impl Optimizer {
    /// An optimizer with the built-in rules, all passes and the checker.
    ///
    /// # Panics
    ///
    /// If the runtime is not [valid](Runtime::validate), which one read from TOML always is.
    /// [`Builder::build`] returns that as an error.
    pub fn new(runtime: Runtime) -> Self {
        Self::builder(runtime).build().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Starts from the same settings as [`new`](Self::new).
    pub fn builder(runtime: Runtime) -> Builder {
        Builder::new(runtime)
    }

    /// Its runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Its passes.
    pub fn passes(&self) -> Passes {
        self.options.passes
    }

    /// Its rules, by name.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().map(|rule| &**rule)
    }

    /// The guards that its rules can name.
    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// Optimizes a module in place.
    pub fn run(&self, module: &mut Module) -> Result<Report, Error> {
        self.run_spelled(module, None)
    }

    /// Like [`run`](Self::run), with messages in the host's own spelling if one is given.
    pub fn run_spelled(&self, module: &mut Module, spelling: Option<&dyn Spelling>) -> Result<Report, Error> {
        self.run_observed(module, spelling, None)
    }

    pub(crate) fn run_observed(
        &self,
        module: &mut Module,
        spelling: Option<&dyn Spelling>,
        observer: Option<&dyn Observer>,
    ) -> Result<Report, Error> {
        if self.options.verify {
            ir::verify(module, &self.runtime)?;
        }
        Ok(run::run(self, module, spelling, observer))
    }
}
