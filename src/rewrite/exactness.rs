//! Extraction against two brute-force searches, on seeded random functions.
//!
//! The first tries every combination of choices in each menu, so it tests the extractor. The second knows
//! nothing of threads, guards or menus: it tries every count at every instruction, and asks the checker.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;

use super::observe::{Observer, Step};
use super::solve::{self, Solver};
use crate::analysis::Facts;
use crate::ir::{FuncId, Module};
use crate::runtime::Runtime;
use crate::{Optimizer, check, generate, text};

/// Every way to pick one number below each of `widths`.
fn combinations(widths: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..widths.iter().product()).map(|mut number: usize| {
        let digit = |width: usize| {
            let digit = number % width;
            number /= width;
            digit
        };
        widths.iter().copied().map(digit).collect()
    })
}

/// Compares each plan with every other, and counts the problems in which several sites had a choice.
#[derive(Default)]
struct Enumerator(AtomicUsize);

impl Observer for Enumerator {
    fn watches(&self, _: FuncId) -> bool {
        true
    }

    fn step(&self, _: FuncId, facts: &Facts, step: Step) {
        let Step::Problem { problem, menu: Some(menu), plan: Some(plan), .. } = step else { return };
        let widths: Vec<_> = menu.choices.iter().map(|choices| choices.len()).collect();
        if !plan.exact || widths.iter().map(|&width| width as f64).product::<f64>() > 4096.0 {
            return;
        }
        let frequencies = OnceCell::new();
        let cost = |choices: &[usize]| -> f64 {
            let choice = |site: Option<u32>| site.map_or(0, |site| choices[site as usize]);
            let edges = problem.shape.edges.iter().enumerate().map(|(index, edge)| {
                let runs = Solver::runs(&frequencies, facts, problem.places[index].runs);
                solve::cost(problem, menu, index, choice(edge.from), choice(edge.to), runs)
            });
            edges.sum::<Option<f64>>().unwrap_or(f64::INFINITY)
        };
        let least = combinations(&widths).map(|choices| cost(&choices)).fold(f64::INFINITY, f64::min);
        let found = cost(&plan.choices);
        assert!(found <= least * (1.0 + 1e-12), "{found} is not the least, {least}: {:?}", problem.shape);
        self.0
            .fetch_add(usize::from(widths.iter().filter(|&&width| width > 1).count() > 1), Ordering::Relaxed);
    }
}

#[test]
fn no_combination_in_a_menu_is_cheaper() {
    for runtime in [Runtime::objc(), generate::lean_runtime()] {
        let optimizer = Optimizer::builder(runtime.clone()).check(false).build().unwrap();
        let enumerator = Enumerator::default();
        for seed in 0..40 {
            optimizer
                .run_observed(&mut generate::module(seed, &runtime, 16), None, Some(&enumerator))
                .unwrap();
        }
        let compared = enumerator.0.into_inner();
        assert!(compared > 30, "only {compared} problems were large enough to tell anything");
    }
}

/// A function of one object, `%x`, which it holds from start to end: blocks of one instruction, with
/// forward branches. Every edge has a block of its own, so operations can go anywhere.
struct Sketch {
    /// Each block's instruction and successors. The last one returns.
    blocks: Vec<(&'static str, Vec<usize>)>,
    held: usize,
}

impl Sketch {
    fn new(random: &mut Rng) -> Self {
        const HARMLESS: [&str; 2] = ["call @look(%x)", "call @print()"];
        const FREEING: [&str; 3] = ["call @free()", "call @lend(%x)", "call @pass(%x)"];
        let count = random.usize(3..=5);
        let block = |index: usize| {
            let mut next = Vec::from_iter((index + 1 < count).then_some(index + 1));
            next.extend((index + 2 < count && random.u8(..4) > 0).then(|| random.usize(index + 2..count)));
            let code = if index > 0 && random.u8(..4) < if index + 1 < count { 3 } else { 1 } {
                &FREEING[..]
            } else {
                &HARMLESS
            };
            (code[random.usize(..code.len())], next)
        };
        Self { blocks: (0..count).map(block).collect(), held: random.usize(1..=2) }
    }

    /// The function that holds `counts[block]` references at each block's instruction, and `counts[n + block]`
    /// at its branch.
    fn module(&self, counts: &[usize]) -> Module {
        let between = |from: usize, to: usize| match to > from {
            true => "retain %x\n".repeat(to - from),
            false => "release %x\n".repeat(from - to),
        };
        let mut source = format!(
            "declare @free()\ndeclare @look(ptr) effects(reads)\ndeclare @lend(borrowed ptr)\n\
             declare @pass(ptr)\ndeclare @print() effects(writes)\n\
             function @f(%x, %c: i1) {{\n{}jump b0\n",
            between(0, counts[0])
        );
        for (index, (code, next)) in self.blocks.iter().enumerate() {
            let leaving = self.leaving(counts, index);
            source += &format!("b{index}:\n{code}\n{}", between(counts[index], leaving));
            source += &match next[..] {
                [] => format!("{}return\n", between(leaving, 0)),
                [to] => format!("jump e{index}_{to}\n"),
                [a, b, ..] => format!("branch %c, e{index}_{a} weight(1), e{index}_{b} weight(3)\n"),
            };
            for &to in next {
                source += &format!("e{index}_{to}:\n{}jump b{to}\n", between(leaving, counts[to]));
            }
        }
        text::parse(&(source + "}"), &Runtime::objc()).unwrap()
    }

    /// Only a fork has a count of its own.
    fn leaving(&self, counts: &[usize], block: usize) -> usize {
        counts[if self.blocks[block].1.len() > 1 { self.blocks.len() + block } else { block }]
    }
}

/// The operations that one call executes on average, in a function without loops.
fn executed(module: &Module, block: crate::ir::Block) -> f64 {
    let function = module.functions.values().last().unwrap();
    let data = &function.blocks[block];
    let weight = |edge: &crate::ir::Edge| f64::from(edge.weight.unwrap_or(1));
    let onward: f64 = data.edges.iter().map(|edge| weight(edge) * executed(module, edge.to)).sum();
    let own = data.insts.iter().filter(|&&inst| function.insts[inst].rc().is_some()).count();
    own as f64 + onward / data.edges.iter().map(weight).sum::<f64>().max(1.0)
}

#[test]
fn placement_is_the_cheapest_that_the_checker_accepts() {
    let runtime = Runtime::objc();
    let optimizer = Optimizer::builder(runtime.clone()).passes("place".parse().unwrap()).build().unwrap();
    let cost = |module: &Module| executed(module, module.functions.values().last().unwrap().entry());
    let (mut partial, mut gone) = (0, 0);
    for seed in 0..80 {
        let sketch = Sketch::new(&mut Rng::with_seed(seed));
        let input = sketch.module(&vec![sketch.held; 2 * sketch.blocks.len()]);
        let mut output = input.clone();
        assert_eq!(optimizer.run(&mut output).unwrap().refusals().count(), 0, "seed {seed}");

        let forks = sketch.blocks.iter().map(|(_, next)| if next.len() > 1 { 2 } else { 1 });
        let widths: Vec<_> = sketch.blocks.iter().map(|_| 2).chain(forks).collect();
        let mut others: Vec<_> = combinations(&widths).map(|counts| sketch.module(&counts)).collect();
        others.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        let is_proven = |other: &&Module| {
            let spellings = [&input, other].map(|module| text::ArcSpelling::new(module, &runtime));
            let before = check::Program { module: &input, spelling: &spellings[0] };
            let after = check::Program { module: other, spelling: &spellings[1] };
            check::check_foreign(before, after, &runtime).is_empty()
        };
        let best = others.iter().find(is_proven).expect("one reference throughout is safe");
        // Extraction also counts size: it does not add instructions to save next to nothing.
        let [found, least] = [&output, best].map(|module| text::print(module, &runtime));
        assert!(
            (cost(&output) - cost(best)).abs() < 0.06,
            "seed {seed}: the result\n{found}\nis not\n{least}"
        );
        partial += usize::from(cost(&output).fract() > 0.0);
        gone += usize::from(cost(&output) == 0.0);
    }
    assert!(partial > 5 && gone > 5, "{partial} partial and {gone} whole removals tell too little");
}
