//! The `tail` pass: loops before the passes that change counting, and tail marks after them.

use rayon::prelude::*;

use super::peel;
use super::run::Run;
use crate::analysis::Context;
use crate::analysis::calls::CallGraph;
use crate::check::loops::{self, Doubt, Hints};
use crate::ir::{self, FuncId, Function, Inst, Module};
use crate::report::Refusal;
use crate::tailrec::{self, Plan, frame};
use crate::text::ArcSpelling;

/// The name under which a refusal lists this pass.
const NAME: &str = "tail";

/// For each function, the self calls that stay, each with its note.
pub type Stays = Vec<(FuncId, Vec<(Inst, String)>)>;

/// What became of one function's self calls.
struct Attempt {
    /// The loop, and whether releases followed its calls.
    looped: Option<Result<(Function, bool), Refusal>>,
    stays: Vec<(Inst, String)>,
}

impl Run<'_> {
    /// Turns self calls into loops, and moves the releases that are in the way.
    pub fn form_loops(&mut self, module: &mut Module, calls: &CallGraph) -> Stays {
        let recursive = module.functions.keys().filter(|&id| calls.callers[id].contains(&id)).collect();
        self.attempt_all(module, recursive, true)
    }

    /// Turns the self calls into loops that the other passes have freed, and marks tail calls.
    pub fn finish_tails(&mut self, module: &mut Module, mut stays: Stays) {
        stays.retain(|(id, _)| module.functions[*id].is_defined());
        let may_differ =
            |id: &FuncId| self.records[*id].outcome.changed && self.records[*id].refusal.is_none();
        // Pointers now rest on facts that no longer show, so no release may move.
        self.attempt_all(module, stays.iter().map(|it| it.0).filter(may_differ).collect(), false);
        for (id, notes) in stays {
            let placed: hashbrown::HashSet<_> = module.functions[id].placed().map(|it| it.0).collect();
            self.records[id]
                .notes
                .extend(notes.into_iter().filter(|it| placed.contains(&it.0)).map(|it| it.1));
        }

        let functions = module.functions.values_mut().into_slice();
        let mark =
            |function: &mut Function| function.is_defined() && frame::mark(function, || self.take_fuel());
        let marked: Vec<_> = match self.fuel {
            Some(_) => functions.iter_mut().map(mark).collect(),
            None => functions.par_iter_mut().with_max_len(ir::SHARE).map(mark).collect(),
        };
        module
            .functions
            .keys()
            .zip(marked)
            .for_each(|(id, marked)| self.records[id].outcome.changed |= marked);
    }

    fn take_fuel(&self) -> bool {
        crate::rewrite::take_fuel(self.fuel.as_ref())
    }

    fn attempt_all(&mut self, module: &mut Module, ids: Vec<FuncId>, move_releases: bool) -> Stays {
        if ids.is_empty() {
            return Vec::new();
        }
        let context = Context::new(module, &self.optimizer.runtime);
        let attempt = |&id: &FuncId| self.attempt(module, id, &context, move_releases);
        let attempts: Vec<_> = match self.fuel {
            Some(_) => ids.iter().map(attempt).collect(),
            None => ids.par_iter().map(attempt).collect(),
        };
        let mut all = Vec::new();
        for (id, Attempt { looped, stays }) in ids.into_iter().zip(attempts) {
            match looped {
                Some(Ok((function, true)))
                    if self.optimizer.options.passes.borrow
                        && self.optimizer.rules.cancel_pairs()
                        && peel::pays(id, &function) =>
                {
                    let copy = peel::peel(module, id, function);
                    (self.records[id].outcome.changed, self.records[copy].outcome.changed) = (true, true);
                }
                Some(Ok((function, _))) => {
                    (module.functions[id], self.records[id].outcome.changed) = (function, true)
                }
                Some(Err(refusal)) => self.records[id].refusal = Some(refusal),
                None => {}
            }
            all.extend((!stays.is_empty()).then_some((id, stays)));
        }
        all
    }

    fn attempt(&self, module: &Module, id: FuncId, context: &Context, move_releases: bool) -> Attempt {
        let (function, runtime) = (&module.functions[id], context.runtime);
        let own = ArcSpelling::new(module, runtime);
        let spelling = self.spelling.unwrap_or(&own);
        let plan = Plan::new(id, function, context, move_releases);
        let explain = |&(call, obstacle): &(Inst, tailrec::Obstacle)| {
            (call, obstacle.explain(call, id, function, spelling))
        };
        let looped = (plan.makes_loop() && self.take_fuel()).then(|| {
            let mut looped = function.clone();
            let hints = Hints { holders: plan.apply(&mut looped, context), consumed: plan.consumed() };
            if self.optimizer.options.check {
                let refusal = |reason| Refusal { reason, rules: vec![NAME.into()] };
                ir::verify_function(module, &looped, runtime).map_err(|error| refusal(error.to_string()))?;
                loops::check(module, id, &looped, runtime, &hints).map_err(|Doubt(what, inst)| {
                    let (line, text) = (function.insts[inst].line, spelling.inst(id, function, inst));
                    refusal(format!("as a loop, {what}: `{text}` on line {line}"))
                })?;
            }
            Ok((looped, plan.moves_releases()))
        });
        Attempt { looped, stays: plan.stays.iter().map(explain).collect() }
    }
}
