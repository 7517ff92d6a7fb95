//! One run over a module.

use std::sync::atomic::AtomicU64;

use cranelift_entity::EntityRef;
use rayon::prelude::*;

use super::Optimizer;
use crate::Spelling;
use crate::analysis::Context;
use crate::analysis::summary::{CallGraph, summarize};
use crate::ir::{FuncId, Function, Module};
use crate::report::{FunctionReport, Report, count_operations};
use crate::rewrite::observe::Observer;
use crate::rewrite::{self, Env};

pub fn run(
    optimizer: &Optimizer,
    module: &mut Module,
    _spelling: Option<&dyn Spelling>,
    observer: Option<&dyn Observer>,
) -> Report {
    let Optimizer { runtime, options, rules, .. } = optimizer;
    let mut report =
        Report { before: count_operations(module.functions.values(), runtime), ..Report::default() };
    let mut context = Context::new(module, runtime);
    summarize(module, &CallGraph::new(module), &mut context);
    let fuel = options.fuel.map(AtomicU64::new);
    let env = Env { context: &context, rules, fuel: fuel.as_ref(), chaos: options.chaos, observer };
    let outcomes = each_function(module, env, |id, function| rewrite::rewrite(id, function, env));

    let mut uses = vec![0; optimizer.all.len()];
    for ((id, function), outcome) in module.functions.iter().zip(outcomes) {
        outcome.rules.iter().for_each(|&rule| uses[rule as usize] += 1);
        if outcome.changed || outcome.inexact {
            let (name, changed, exact) = (function.name.clone(), outcome.changed, !outcome.inexact);
            report.functions.push(FunctionReport {
                id,
                name,
                changed,
                exact,
                notes: Vec::new(),
                refusal: None,
            });
        }
    }
    let used = optimizer.all.iter().zip(uses).filter(|&(_, uses)| uses > 0);
    report.rules = used.map(|(rule, uses)| (rule.name.clone(), uses)).collect();
    report.after = count_operations(module.functions.values(), runtime);
    report
}

/// Runs a step on every function: in parallel, unless fuel makes the order matter.
fn each_function<T: Send>(
    module: &mut Module,
    env: Env,
    step: impl Fn(FuncId, &mut Function) -> T + Sync,
) -> Vec<T> {
    let functions = module.functions.values_mut().into_slice();
    let step = |(index, function)| step(FuncId::new(index), function);
    match env.fuel {
        Some(_) => functions.iter_mut().enumerate().map(step).collect(),
        None => functions.par_iter_mut().enumerate().map(step).collect(),
    }
}
