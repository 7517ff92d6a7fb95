//! One run over a module: the passes in their order, and the checker after them.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;

use super::{Optimizer, Progress};
use crate::analysis::Context;
use crate::analysis::calls::CallGraph;
use crate::analysis::summary::{revise, summarize};
use crate::borrow::localize;
use crate::check::{self, Fault, Program};
use crate::ir::{self, FuncId, Function, Linkage, Module};
use crate::report::{FunctionReport, Refusal, Report, count_operations};
use crate::rewrite::observe::Observer;
use crate::rewrite::{self, Env, Outcome};
use crate::text::ArcSpelling;
use crate::{Spelling, borrow};

/// What has happened to one function so far.
#[derive(Clone, Default)]
pub struct Record {
    pub outcome: Outcome,
    pub notes: Vec<String>,
    pub refusal: Option<Refusal>,
}

pub struct Run<'a> {
    pub optimizer: &'a Optimizer,
    pub spelling: Option<&'a dyn Spelling>,
    pub observer: Option<&'a dyn Observer>,
    pub fuel: Option<AtomicU64>,
    pub records: SecondaryMap<FuncId, Record>,
}

pub fn run(
    optimizer: &Optimizer,
    module: &mut Module,
    spelling: Option<&dyn Spelling>,
    observer: Option<&dyn Observer>,
) -> Report {
    let Optimizer { runtime, options, .. } = optimizer;
    (optimizer.on_progress)(Progress::Analyzing);
    let before = count_operations(module.functions.values().as_slice(), runtime);
    let fuel = options.fuel.map(AtomicU64::new);
    let mut run = Run { optimizer, spelling, observer, fuel, records: SecondaryMap::new() };
    let calls = CallGraph::new(module);
    let stays = options.passes.tail.then(|| run.form_loops(module, &calls));
    if options.passes.place || options.passes.fuse {
        let looped: Vec<_> = module.functions.keys().filter(|&id| run.records[id].outcome.changed).collect();
        run.count(module, calls.updated(module, &looped), options.passes.borrow);
    }
    if let Some(stays) = stays {
        run.finish_tails(module, stays);
    }
    Report {
        before,
        after: count_operations(module.functions.values().as_slice(), runtime),
        ..run.report(module)
    }
}

/// Runs a step on every function: in parallel, unless fuel makes the order matter.
pub fn each_function<T: Send>(
    module: &mut Module,
    env: Env,
    step: impl Fn(FuncId, &mut Function) -> T + Sync,
) -> Vec<T> {
    let functions = module.functions.values_mut().into_slice();
    let step = |(index, function)| step(FuncId::new(index), function);
    match env.fuel {
        Some(_) => functions.iter_mut().enumerate().map(step).collect(),
        None => functions.par_iter_mut().with_max_len(ir::SHARE).enumerate().map(step).collect(),
    }
}

/// The function of `input` that one of `output` is, or is a copy of.
fn original(input: &Module, output: &Module, id: FuncId) -> FuncId {
    output.original(id, input.functions.len()).expect("a new function is a copy")
}

impl<'a> Run<'a> {
    pub fn env<'e>(&'e self, context: &'e Context) -> Env<'e> {
        let Optimizer { rules, options, .. } = self.optimizer;
        Env { context, rules, fuel: self.fuel.as_ref(), chaos: options.chaos, observer: self.observer }
    }

    /// The passes that change counting: `borrow`, `place` and `fuse`.
    fn count(&mut self, module: &mut Module, mut calls: CallGraph, borrows: bool) {
        self.observer.inspect(|observer| observer.start(module));
        let copy = || module.functions.values().as_slice().par_iter().cloned().collect::<Vec<_>>().into();
        let input = self
            .optimizer
            .options
            .check
            .then(|| Module { globals: module.globals.clone(), functions: copy() });
        let mut context = Context::new(module, &self.optimizer.runtime);
        summarize(module, &calls, &mut context);
        let mut redone = Vec::new();
        if borrows && self.optimizer.rules.cancel_pairs() {
            let trusted = |linkage: Linkage| !linkage.is_replaceable();
            let chosen = localize::choose(module, &calls, &context);
            if !chosen.is_empty() && self.env(&context).take_fuel() {
                redone = localize::apply(module, &chosen);
                calls = calls.updated(module, &redone);
                revise(module, &calls, &mut context, &redone, trusted);
            }
            let converted = borrow::borrow(module, &calls, self.env(&context));
            if !converted.is_empty() {
                revise(module, &calls.updated(module, &converted), &mut context, &converted, trusted);
            }
            redone.extend(converted);
        }
        self.observer.inspect(|observer| observer.copies(module));
        let env = self.env(&context);
        let (tell, done, total) = (&self.optimizer.on_progress, AtomicUsize::new(0), module.functions.len());
        let mut outcomes = each_function(module, env, |id, function| {
            let outcome = rewrite::rewrite(id, function, env);
            tell(Progress::Rewriting { done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            outcome
        });
        redone.iter().for_each(|id| outcomes[id.index()].changed = true);

        if let Some(input) = input {
            tell(Progress::Checking);
            let refused = self.refusals(&input, module, &outcomes);
            let tied = refused.iter().any(|(id, _)| redone.contains(id));
            let refused: Vec<_> =
                refused.into_iter().map(|(id, refusal)| (original(&input, module, id), refusal)).collect();
            for (id, refusal) in refused {
                module.functions[id] = input.functions[id].clone();
                outcomes[id.index()] = Outcome::default();
                self.records[id].refusal = Some(refusal);
            }
            // One side of a new convention cannot be put back alone.
            if tied {
                *module = input;
                return self.count(module, CallGraph::new(module), false);
            }
        }
        for (id, outcome) in module.functions.keys().zip(outcomes) {
            self.records[id].outcome.absorb(outcome);
        }
    }

    /// The changed functions that are malformed or not proven safe, and those that were refused before.
    fn refusals(&self, input: &Module, output: &Module, outcomes: &[Outcome]) -> Vec<(FuncId, Refusal)> {
        let runtime = &self.optimizer.runtime;
        let changed: Vec<_> = output.functions.keys().filter(|id| outcomes[id.index()].changed).collect();
        let refusal = |id: FuncId, reason: String| {
            let mut rules = outcomes[id.index()].rules.clone();
            rules.sort_unstable();
            rules.dedup();
            (
                id,
                Refusal {
                    reason,
                    rules: rules.iter().map(|&it| self.optimizer.all[it as usize].name.clone()).collect(),
                },
            )
        };
        let verify = |&id: &FuncId| match &self.records[id].refusal {
            Some(earlier) => Some((id, earlier.clone())),
            None => ir::verify_function(output, &output.functions[id], runtime)
                .err()
                .map(|it| refusal(id, it.to_string())),
        };
        let mut refused: Vec<_> = changed.par_iter().with_max_len(ir::SHARE).filter_map(verify).collect();
        // The checker takes only well-formed functions.
        let mended = (!refused.is_empty()).then(|| {
            let mut mended = output.clone();
            for &(id, _) in &refused {
                let original = &input.functions[original(input, output, id)];
                let function = &mut mended.functions[id];
                *function =
                    Function { name: function.name.clone(), copy_of: function.copy_of, ..original.clone() };
            }
            mended
        });
        let output = mended.as_ref().unwrap_or(output);
        let faults = check::check(input, output, runtime, &changed);
        if !faults.is_empty() {
            let own = [input, output].map(|module| ArcSpelling::new(module, runtime));
            let before = Program { module: input, spelling: self.spelling.unwrap_or(&own[0]) };
            let after = Program { module: output, spelling: self.spelling.unwrap_or(&own[1]) };
            let is_new = |fault: &&Fault| refused.iter().all(|&(id, _)| id != fault.function);
            let more: Vec<_> = faults
                .iter()
                .filter(is_new)
                .map(|it| refusal(it.function, it.message(before, after)))
                .collect();
            refused.extend(more);
        }
        refused
    }

    fn report(mut self, module: &Module) -> Report {
        let mut report = Report::default();
        let mut uses = vec![0; self.optimizer.all.len()];
        for (id, function) in module.functions.iter() {
            let Record { outcome, notes, refusal } = std::mem::take(&mut self.records[id]);
            outcome.rules.iter().for_each(|&rule| uses[rule as usize] += 1);
            if outcome.changed || outcome.inexact || refusal.is_some() || !notes.is_empty() {
                let (name, changed, exact) = (function.name.clone(), outcome.changed, !outcome.inexact);
                report.functions.push(FunctionReport { id, name, changed, exact, notes, refusal });
            }
        }
        let used = self.optimizer.all.iter().zip(uses).filter(|&(_, uses)| uses > 0);
        report.rules = used.map(|(rule, uses)| (rule.name.clone(), uses)).collect();
        report
    }
}
