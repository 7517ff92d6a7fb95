//! What a run of the optimizer did.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::ir::{FuncId, Function, RcOp};
use crate::runtime::Runtime;

/// Fewer functions are not worth another thread.
const MIN_SHARE: usize = 64;

/// Numbers by name.
pub type Tally = BTreeMap<String, u64>;

/// What a run did to a module. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The runtime's operations in the input, by kind.
    pub before: Tally,
    /// The same in the output.
    pub after: Tally,
    /// By rule: the changes that it took part in.
    pub rules: Tally,
    /// The functions that changed or have something to say, in the module's order.
    pub functions: Vec<FunctionReport>,
}

/// What a run did to one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionReport {
    /// Its id.
    pub id: FuncId,
    /// Its name.
    pub name: String,
    /// Whether it differs from the input.
    pub changed: bool,
    /// Whether the result is proven the cheapest that the rules offer. If not, a budget ran out.
    pub exact: bool,
    /// What a user may want to know, such as why a self call did not become a loop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why the checker refused the result. The function is then as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// A result that the checker could not prove safe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What goes wrong, and where.
    pub reason: String,
    /// The rules that made the refused result.
    pub rules: Vec<String>,
}

impl Report {
    /// The functions whose result was refused.
    pub fn refusals(&self) -> impl Iterator<Item = (&FunctionReport, &Refusal)> {
        self.functions.iter().filter_map(|function| Some((function, function.refusal.as_ref()?)))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (rules involved: {})", self.reason, self.rules.join(", "))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<34}{:>8}{:>8}", "operation", "before", "after")?;
        let kinds: std::collections::BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        for kind in kinds {
            let count = |tally: &Tally| tally.get(kind).copied().unwrap_or(0);
            writeln!(f, "{kind:<34}{:>8}{:>8}", count(&self.before), count(&self.after))?;
        }
        let total = |tally: &Tally| tally.values().sum::<u64>();
        writeln!(f, "{:<34}{:>8}{:>8}", "total", total(&self.before), total(&self.after))?;
        if !self.rules.is_empty() {
            writeln!(f, "\n{:<34}{:>8}", "rule", "uses")?;
            self.rules.iter().try_for_each(|(rule, uses)| writeln!(f, "{rule:<34}{uses:>8}"))?;
        }
        for function in &self.functions {
            let name = function.name.escape_debug();
            if !function.exact {
                writeln!(f, "note: @{name}: a budget ran out, so the result is not proven cheapest")?;
            }
            function.notes.iter().try_for_each(|note| writeln!(f, "note: @{name}: {note}"))?;
        }
        Ok(())
    }
}

/// Counts the runtime's operations in some functions.
pub(crate) fn count_operations(functions: &[Function], runtime: &Runtime) -> Tally {
    let none = || vec![0; RcOp::NAMED.len() + runtime.fused.len()];
    let count = |mut counts: Vec<u64>, function: &Function| {
        function.placed().filter_map(|(_, inst)| inst.rc()).for_each(|op| counts[op.index()] += 1);
        counts
    };
    let add = |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let counts = functions.par_iter().with_min_len(MIN_SHARE).fold(none, count).reduce_with(add);
    let named = runtime.op_names().zip(counts.unwrap_or_default()).filter(|&(_, count)| count > 0);
    named.map(|((_, name), count)| (name.into(), count)).collect()
}
