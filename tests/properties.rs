//! Generated modules go through the optimizer, the verifier, the checker and the interpreter.
//!
//! The seeds are fixed. For a longer search, set `PROPTEST_CASES`, and `PROPTEST_RNG_SEED` for other modules.

use arcsat::ir::{self, Module};
use arcsat::runtime::Runtime;
use arcsat::{Builder, Optimizer, Passes, generate, interp, text};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A generated module. It shrinks to fewer statements.
#[derive(Clone, Copy, Debug)]
struct Input {
    runtime: usize,
    size: usize,
    seed: u64,
}

fn inputs() -> impl Strategy<Value = Input> {
    (0..3_usize, 1..40_usize, any::<u64>().no_shrink()).prop_map(|(runtime, size, seed)| Input {
        runtime,
        size,
        seed,
    })
}

fn config() -> Config {
    let (given, mut config) = (|name| std::env::var_os(name).is_some(), Config::default());
    config.failure_persistence = None;
    if !given("PROPTEST_CASES") {
        config.cases = 24;
    }
    if !given("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

impl Input {
    fn runtime(self) -> Runtime {
        match self.runtime {
            0 => Runtime::objc(),
            1 => generate::lean_runtime(),
            _ => Runtime { early_death: true, ..generate::lean_runtime() },
        }
    }

    fn module(self) -> Module {
        generate::module(self.seed, &self.runtime(), self.size)
    }

    fn builder(self) -> Builder {
        Optimizer::builder(self.runtime())
    }

    /// Optimizes `module`, which is this input or was made from it. The result must be well formed and
    /// proven, and behave as this input does.
    fn optimize(self, builder: Builder, mut module: Module) -> Result<Module, TestCaseError> {
        let (optimizer, original) = (builder.build()?, self.module());
        let runtime = optimizer.runtime();
        let failed =
            |why: String| TestCaseError::fail(format!("{why}\n\n{}", text::print(&original, runtime)));
        let report = optimizer.run(&mut module)?;
        ir::verify(&module, runtime).map_err(|error| failed(error.to_string()))?;
        let main = original.function_named("main").unwrap();
        for seed in 0..2 {
            interp::compare_runs(&original, &module, runtime, main, seed)
                .map_err(|it| failed(it.to_string()))?;
        }
        match report.refusals().next() {
            Some((_, refusal)) => Err(failed(refusal.to_string())),
            None => Ok(module),
        }
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn results_are_safe(input in inputs()) {
        input.optimize(input.builder(), input.module())?;
    }

    #[test]
    fn any_choice_of_passes_is_safe(input in inputs(), [place, fuse, tail, borrow] in any::<[bool; 4]>()) {
        input.optimize(input.builder().passes(Passes { place, fuse, tail, borrow }), input.module())?;
    }

    #[test]
    fn safety_does_not_rest_on_costs(input in inputs(), chaos in any::<u64>().no_shrink()) {
        input.optimize(input.builder().chaos(Some(chaos)), input.module())?;
    }

    #[test]
    fn stopping_after_any_change_is_safe(input in inputs(), fuel in 1..40_u64) {
        input.optimize(input.builder().fuel(Some(fuel)), input.module())?;
    }

    #[test]
    fn no_fuel_changes_nothing_and_enough_is_no_limit(input in inputs()) {
        let with = |fuel| input.optimize(input.builder().fuel(fuel), input.module());
        prop_assert!(with(Some(0))? == input.module());
        prop_assert!(with(Some(u64::MAX))? == with(None)?);
    }

    #[test]
    fn a_second_run_is_safe(input in inputs()) {
        let once = input.optimize(input.builder(), input.module())?;
        input.optimize(input.builder(), once)?;
    }

    #[test]
    fn threads_do_not_reach_the_output(input in inputs()) {
        let on = |threads| {
            let (optimizer, mut module) = (input.builder().build().unwrap(), input.module());
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let report = pool.install(|| optimizer.run(&mut module)).unwrap();
            (text::print(&module, optimizer.runtime()), report)
        };
        prop_assert_eq!(on(1), on(2));
    }
}
