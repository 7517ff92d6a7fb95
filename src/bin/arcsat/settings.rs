//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use arcsat::runtime::Runtime;
use arcsat::{Builder, Error, Optimizer, Passes};

use crate::{Failure, Result, files, progress};

#[derive(clap::Args)]
pub struct RuntimeArgs {
    /// A runtime description in TOML [default: Objective-C]
    #[arg(long, value_name = "FILE")]
    runtime: Option<PathBuf>,
}

impl RuntimeArgs {
    pub fn load(&self) -> Result<Runtime> {
        let Some(path) = &self.runtime else { return Ok(Runtime::objc()) };
        Runtime::from_toml(&files::read(path)?).map_err(|error| files::located(path, &error))
    }
}

#[derive(clap::Args)]
pub struct RuleArgs {
    #[command(flatten)]
    runtime: RuntimeArgs,
    /// Add the rules of a file; may be repeated
    #[arg(long = "rules", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Leave out the built-in rules
    #[arg(long)]
    no_default_rules: bool,
}

impl RuleArgs {
    pub fn build(&self, options: impl FnOnce(Builder) -> Builder) -> Result<Optimizer> {
        let mut builder = Optimizer::builder(self.runtime.load()?).default_rules(!self.no_default_rules);
        for path in &self.files {
            builder = builder.rules(files::label(path), files::read(path)?);
        }
        options(builder).build().map_err(|error| match error {
            Error::Rules { file, error } => files::located(file.as_ref(), &error),
            error => Failure::Input(format!("error: {error}")),
        })
    }
}

#[derive(clap::Args)]
pub struct Settings {
    /// The passes to run: place, fuse, tail, borrow or none, or LLVM's objc-arc, objc-arc-contract, tailcallelim
    #[arg(long, value_name = "LIST", default_value = "place,fuse,tail,borrow")]
    passes: Passes,
    #[command(flatten)]
    rules: RuleArgs,
    /// Do not have the checker prove each result
    #[arg(long)]
    no_check: bool,
    /// Stop after this many changes, to bisect a fault
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    /// Extract a random program and not the cheapest, to test rules
    #[arg(long, value_name = "SEED")]
    chaos: Option<u64>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Settings {
    /// Starts the threads and makes the optimizer, for modules that were verified as they were read.
    pub fn build(&self) -> Result<Optimizer> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs.map_or(cores, |jobs| cores.min(jobs.into())));
        let failed = |error| Failure::Input(format!("error: cannot start threads: {error}"));
        pool.use_current_thread().build_global().map_err(failed)?;
        self.rules.build(|builder| {
            let builder = if progress::is_seen() { builder.on_progress(progress::follow) } else { builder };
            builder.verify(false).passes(self.passes).check(!self.no_check).fuel(self.fuel).chaos(self.chaos)
        })
    }
}
