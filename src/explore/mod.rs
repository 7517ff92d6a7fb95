//! What the optimizer did and why: a line for each operation, and the e-graphs behind them.
//!
//! An [`Explorer`] optimizes a copy of a module and records the run. `docs/exploring.md` describes the output.
//!
//! ```
//! use arcsat::explore::{Explorer, Fate};
//! use arcsat::{Optimizer, runtime::Runtime, text};
//!
//! let optimizer = Optimizer::new(Runtime::objc());
//! let source = "function @f(%x) {\n retain %x\n release %x\n return\n}";
//! let module = text::parse(source, optimizer.runtime())?;
//! let explorer = Explorer::new(&optimizer, &module).function("f");
//!
//! let explanation = explorer.explain()?;
//! let retain = &explanation.functions[0].operations[0];
//! assert_eq!((retain.fate, &retain.rules[0][..]), (Fate::Removed, "cancel-pair"));
//!
//! let mut page = Vec::new();
//! explorer.dump()?.write_html(&mut page)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod classes;
mod dot;
mod dump;
mod explain;
mod graph;
mod html;
mod json;
mod listing;
mod record;
mod view;
mod words;

use rayon::prelude::*;

pub use dump::Dump;
pub use explain::{Explanation, FailedGuard, Fate, FunctionExplanation, Operation};

use crate::ir::{FuncId, Module};
use crate::text::ArcSpelling;
use crate::{FunctionReport, Optimizer, Spelling};
use record::{Journal, Recorder};
use words::Words;

/// How many near matches an unknown name gets.
const MAX_NEAR: usize = 8;

/// Why a module could not be explored.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No function of the chosen name has a body.
    #[error("no function @{} is defined{}", words::symbol(name), suggest(near))]
    UnknownFunction {
        /// The name that was asked for.
        name: String,
        /// The names most like it, best first.
        near: Vec<String>,
    },
    /// The optimizer could not run.
    #[error(transparent)]
    Optimizer(#[from] crate::Error),
}

fn suggest(near: &[String]) -> String {
    let names: String = near.iter().map(|name| format!("\n  @{}", words::symbol(name))).collect();
    if near.is_empty() { names } else { format!("; the nearest names are:{names}") }
}

/// Runs an optimizer on a copy of a module, and tells what it did.
#[derive(Clone, Copy)]
#[must_use]
pub struct Explorer<'a> {
    optimizer: &'a Optimizer,
    module: &'a Module,
    spelling: Option<&'a dyn Spelling>,
    function: Option<&'a str>,
}

/// One function of a finished run.
struct Subject<'a> {
    /// For a copy, this is the function that it was made from.
    before: Words<'a>,
    after: Words<'a>,
    input: &'a Module,
    output: &'a Module,
    /// The spelling is the host's, and not that of the `.arc` form.
    hosted: bool,
    report: Option<&'a FunctionReport>,
    optimizer: &'a Optimizer,
    journal: Journal,
}

impl<'a> Explorer<'a> {
    /// Looks at every function, and spells them as the `.arc` form does.
    pub fn new(optimizer: &'a Optimizer, module: &'a Module) -> Self {
        Self { optimizer, module, spelling: None, function: None }
    }

    /// Uses the host's own names and source positions.
    pub fn spelling(self, spelling: &'a dyn Spelling) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    /// Looks only at the function of this name, and at the copies that the optimizer makes of it. The others
    /// are still optimized, so the result is the same.
    pub fn function(self, name: &'a str) -> Self {
        Self { function: Some(name), ..self }
    }

    /// The fate of each operation.
    pub fn explain(&self) -> Result<Explanation, Error> {
        let mut functions = self.run(false, |subject| explain::explain(&subject))?;
        functions.retain(|it| self.function.is_some() || !it.operations.is_empty() || !it.notes.is_empty());
        Ok(Explanation { functions })
    }

    /// The same with the program before and after, and every e-graph.
    pub fn dump(&self) -> Result<Dump, Error> {
        Ok(Dump::new(self.optimizer, self.run(true, dump::Entry::new)?))
    }

    fn run<T: Send>(&self, graphs: bool, finish: impl Fn(Subject) -> T + Sync) -> Result<Vec<T>, Error> {
        let Self { optimizer, module: input, .. } = *self;
        let chosen = self.function.map(|name| find(input, name)).transpose()?;
        let arc = ArcSpelling::new(input, optimizer.runtime());
        let spelling = self.spelling.unwrap_or(&arc);
        let recorder = Recorder::new(optimizer, input, spelling, chosen, graphs);
        let mut output = input.clone();
        let report = optimizer.run_observed(&mut output, self.spelling, Some(&recorder))?;

        let reports: hashbrown::HashMap<_, _> = report.functions.iter().map(|it| (it.id, it)).collect();
        let mut shown = Vec::new();
        for id in output.functions.keys().filter(|&id| output.functions[id].is_defined()) {
            let original = original(input, &output, id);
            if chosen.is_none_or(|chosen| chosen == original) {
                shown.push((original, id));
            }
        }
        shown.sort_unstable();
        let words = |id, function| Words { id, function, spelling, runtime: optimizer.runtime() };
        let subject = |&(original, id): &(FuncId, FuncId)| Subject {
            before: words(original, &input.functions[original]),
            after: words(id, &output.functions[id]),
            input,
            output: &output,
            hosted: self.spelling.is_some(),
            report: reports.get(&id).copied(),
            optimizer,
            journal: recorder.take(id, original),
        };
        Ok(shown.par_iter().map(|ids| finish(subject(ids))).collect())
    }
}

/// The function of the input that a function of the output began as.
fn original(input: &Module, output: &Module, id: FuncId) -> FuncId {
    output.original(id, input.functions.len()).expect("a new function is a copy")
}

/// The defined function of a name, which may come with its sigil and quotes.
fn find(module: &Module, name: &str) -> Result<FuncId, Error> {
    let defined = || module.functions.iter().filter(|(_, function)| function.is_defined());
    let bare = name.strip_prefix('@').unwrap_or(name).trim_matches('"');
    let exact = defined().find(|(_, function)| function.name == name);
    if let Some((id, _)) = exact.or_else(|| defined().find(|(_, it)| words::bare(&it.name) == bare)) {
        return Ok(id);
    }
    // A copy does not exist yet, and is shown with its original.
    if let Some((stem, _)) = bare.rsplit_once(".arcsat")
        && let Some((id, _)) = defined().find(|(_, it)| words::bare(&it.name) == stem)
    {
        return Ok(id);
    }
    let wanted = bare.to_lowercase();
    let score = |other: &str| {
        let other = other.to_lowercase();
        f64::from(u8::from(other.contains(&wanted))) + strsim::normalized_damerau_levenshtein(&wanted, &other)
    };
    let mut near: Vec<_> = defined().map(|(_, function)| (score(&function.name), &function.name)).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = near.first().map_or(0.0, |best| best.0 / 2.0);
    let near = near.iter().take(MAX_NEAR).filter(|it| it.0 >= least).map(|it| it.1.clone()).collect();
    Err(Error::UnknownFunction { name: bare.into(), near })
}
