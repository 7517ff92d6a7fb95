//! A view of rewriting as it happens, for `explain` and `dump`.

use super::problem::Problem;
use super::solve::Plan;
use super::thread::Lowered;
use crate::analysis::{Counts, Facts};
use crate::edit::Edit;
use crate::egraph::menu::Menu;
use crate::egraph::rule::Phase;
use crate::egraph::rule_set::RuleSet;
use crate::ir::{FuncId, Module};

/// Something that happened. Each comes with the facts of the function as it then was.
pub enum Step<'a> {
    /// A run of a phase starts.
    Phase(Phase),
    /// The problems just seen were the pieces of this thread, with references moved through phis or without.
    /// `parts` is sorted, and pairs each piece's first edge with each of its edges. Higher numbers are sites.
    Thread {
        rules: &'a RuleSet,
        counts: &'a Counts,
        thread: usize,
        lowered: &'a Lowered,
        parts: &'a [(u32, u32)],
        through_phis: bool,
    },
    /// A piece of a thread, or a window. It has no menu if no rule could improve it, and no plan if the menu
    /// offers only the input. `edits` is what the plan comes to.
    Problem {
        problem: &'a Problem,
        rules: &'a RuleSet,
        menu: Option<&'a Menu>,
        plan: Option<&'a Plan>,
        edits: &'a [Edit],
    },
    /// Of the problems since the last such step, those with this `through_phis` are adopted, or none are.
    Adopted(Option<bool>),
    /// These edits are about to be applied, and the facts will be made anew.
    Apply(&'a [Edit]),
}

/// Sees the steps of each function in order; different functions may come from different threads.
pub trait Observer: Sync {
    /// The passes that change counting start on this module. If they start again, the earlier steps are void.
    fn start(&self, _module: &Module) {}
    /// All copies of functions are made, and rewriting is next.
    fn copies(&self, _module: &Module) {}
    /// Whether to see the steps of this function.
    fn watches(&self, id: FuncId) -> bool;
    fn step(&self, id: FuncId, facts: &Facts, step: Step);
}
