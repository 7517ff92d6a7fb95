use arcsat::interp;
use arcsat::ir::{self, Effects, Function, Inst, Module, RcOp};
use arcsat::runtime::Runtime;
use arcsat::{generate, text};

fn runtimes() -> [Runtime; 3] {
    [Runtime::objc(), generate::lean_runtime(), Runtime { early_death: true, ..generate::lean_runtime() }]
}

/// Modules for each runtime, with a line that says how to make each again.
fn modules(seeds: u64) -> impl Iterator<Item = (Module, Runtime, String)> {
    runtimes().into_iter().enumerate().flat_map(move |(index, runtime)| {
        (0..seeds).map(move |seed| {
            let size = [3, 10, 30, 60][seed as usize % 4];
            (
                generate::module(seed, &runtime, size),
                runtime.clone(),
                format!("runtime {index}, seed {seed}, size {size}"),
            )
        })
    })
}

#[test]
fn modules_verify_round_trip_and_run_clean() {
    for (module, runtime, recipe) in modules(100) {
        assert_eq!(ir::verify(&module, &runtime), Ok(()), "{recipe}");
        let printed = text::print(&module, &runtime);
        let read = text::parse(&printed, &runtime).unwrap();
        assert_eq!(text::print(&read, &runtime), printed, "{recipe}");
        let main = module.function_named("main").unwrap();
        for seed in 0..2 {
            assert_eq!(interp::compare_runs(&module, &read, &runtime, main, seed), Ok(()), "{recipe}");
        }
    }
}

#[test]
fn a_seed_decides_the_module() {
    let make = |seed| generate::module(seed, &Runtime::objc(), 30);
    assert_eq!(make(1), make(1));
    assert_ne!(make(1), make(2));
}

/// Each retain with the next release of its operand in its block, if a call that may release lies between.
fn pairs(module: &Module, function: &Function) -> impl Iterator<Item = [Inst; 2]> {
    function.blocks.values().flat_map(|block| (0..block.insts.len()).map(|at| &block.insts[at..])).filter_map(
        |insts| {
            let retain = Some(&function.insts[insts[0]])
                .filter(|it| it.rc() == Some(RcOp::Retain) && it.result.is_none())?;
            let is_release = |&inst: &Inst| {
                function.insts[inst].rc() == Some(RcOp::Release) && function.insts[inst].args == retain.args
            };
            let end = insts.iter().position(is_release)?;
            insts[..end]
                .iter()
                .any(|&inst| {
                    function.insts[inst].call().is_some_and(|call| {
                        call.callee.is_none_or(|id| !module.functions[id].never.contains(Effects::RELEASES))
                    })
                })
                .then(|| [insts[0], insts[end]])
        },
    )
}

#[test]
fn deleting_a_pair_around_a_call_is_often_caught() {
    let (mut tried, mut caught) = (0, 0);
    for (module, runtime, _) in modules(40) {
        let main = module.function_named("main").unwrap();
        for (id, pair) in module
            .functions
            .iter()
            .flat_map(|(id, it)| pairs(&module, it).take(2).map(move |pair| (id, pair)))
        {
            let mut mutant = module.clone();
            mutant.functions[id]
                .blocks
                .values_mut()
                .for_each(|block| block.insts.retain(|inst| !pair.contains(inst)));
            tried += 1;
            caught += usize::from(
                (0..3).any(|seed| interp::compare_runs(&module, &mutant, &runtime, main, seed).is_err()),
            );
        }
    }
    // Many such pairs are not needed: they are nested, or their object is not used again.
    println!("{caught} of {tried}");
    assert!(tried > 100 && caught * 4 > tried && caught < tried, "{caught} of {tried}");
}
