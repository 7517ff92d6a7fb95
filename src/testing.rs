//! Tests for a rule set or a runtime description, in your own crate.
//!
//! ```
//! use arcsat::{Optimizer, Runtime, testing};
//!
//! let optimizer = Optimizer::new(Runtime::new("inc", "dec"));
//! let text = testing::snapshot(&optimizer, "function @f(%x) {\n retain %x\n release %x\n return\n}")?;
//! insta::assert_snapshot!(text, @r"
//! ; before
//! function @f(%x) {
//!     retain %x
//!     release %x
//!     return
//! }
//!
//! ; after
//! function @f(%x) {
//!     return
//! }
//!
//! ; rules used: cancel-pair
//! ");
//! # Ok::<(), arcsat::Error>(())
//! ```

use std::ops::Range;

use crate::ir::{Call, Module, Op, Tail};
use crate::{Error, Optimizer, Tally, generate, interp, text};

/// The statements in each program of [`fuzz`].
const PROGRAM_SIZE: usize = 30;

/// Optimizes `.arc` text, and returns its functions before and after, the rules used, and any refusal or
/// spent budget. The text depends on nothing but the input and the result. It leaves out `tail` marks,
/// which no rule makes.
pub fn snapshot(optimizer: &Optimizer, source: &str) -> Result<String, Error> {
    snapshot_module(optimizer, &text::parse(source, optimizer.runtime())?)
}

/// Like [`snapshot`], for a module.
pub fn snapshot_module(optimizer: &Optimizer, module: &Module) -> Result<String, Error> {
    let mut optimized = module.clone();
    let report = optimizer.run(&mut optimized)?;
    let print = |module: &Module| {
        let mut module = module.clone();
        for inst in module.functions.values_mut().flat_map(|function| function.insts.values_mut()) {
            if let Op::Call(Call { tail: tail @ Tail::May, .. }) = &mut inst.op {
                *tail = Tail::Unmarked;
            }
        }
        let defined = module.functions.values().filter(|function| function.is_defined());
        defined
            .map(|it| text::print_function(&module, it, optimizer.runtime()))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let (before, after) = (print(module), print(&optimized));
    let after = if after == before { "; unchanged\n".into() } else { format!("; after\n{after}") };
    let rules = report.rules.into_keys().reduce(|list, rule| list + ", " + &rule).unwrap_or("none".into());
    let mut shown = format!("; before\n{before}\n{after}\n; rules used: {rules}\n");
    for function in report.functions {
        let refusal = function.refusal.map(|refusal| format!("refused: {refusal}"));
        let budget = (!function.exact).then(|| "a budget ran out".into());
        for note in refusal.into_iter().chain(budget).chain(function.notes) {
            shown += &format!("; @{}: {}\n", function.name.escape_debug(), note.replace('\n', "\n; "));
        }
    }
    Ok(shown)
}

/// A program that [`fuzz`] found to go wrong.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("seed {seed}: {reason}\n\n{program}")]
pub struct Counterexample {
    /// The seed that makes it.
    pub seed: u64,
    /// What went wrong, and the rules involved.
    pub reason: String,
    /// The input, as `.arc` text.
    pub program: String,
}

/// As it prints, since that is what a failed test shows.
impl std::fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Optimizes one random program for each seed. The checker must accept each result, and the interpreter must
/// find it to behave as its input does. Returns the uses of each rule, so that a test can tell that its own fired.
///
/// An optimizer with [`chaos`](crate::Builder::chaos) also tries the rewrites that cost would never choose.
///
/// ```
/// let optimizer = arcsat::Optimizer::new(arcsat::Runtime::new("inc", "dec"));
/// assert!(arcsat::testing::fuzz(&optimizer, 0..5)?.contains_key("cancel-pair"));
/// # Ok::<(), arcsat::testing::Counterexample>(())
/// ```
pub fn fuzz(optimizer: &Optimizer, seeds: Range<u64>) -> Result<Tally, Counterexample> {
    let (runtime, mut uses) = (optimizer.runtime(), Tally::new());
    for seed in seeds {
        let input = generate::module(seed, runtime, PROGRAM_SIZE);
        let failed = |reason| Counterexample { seed, reason, program: text::print(&input, runtime) };
        let mut output = input.clone();
        let report = optimizer.run(&mut output).map_err(|error| failed(error.to_string()))?;
        if let Some((function, refusal)) = report.refusals().next() {
            return Err(failed(format!("the checker refused @{}: {refusal}", function.name)));
        }
        let main = input.function_named("main").expect("a generated program has an entry");
        interp::compare_runs(&input, &output, runtime, main, seed).map_err(|difference| {
            let rules: Vec<_> = report.rules.keys().map(String::as_str).collect();
            failed(format!("{difference} (rules involved: {})", rules.join(", ")))
        })?;
        report.rules.into_iter().for_each(|(rule, more)| *uses.entry(rule).or_default() += more);
    }
    Ok(uses)
}
