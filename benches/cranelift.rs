//! The time that the Cranelift entry takes, against Cranelift's own for compiling the same functions.
//!
//!     cargo bench --features jit --bench cranelift
//!
//! The functions are the example compiler's, on one thread. Cranelift runs at `opt_level=speed` with its
//! verifier off, on the naive functions: what a host pays without arcsat.

#![allow(dead_code, reason = "the example's modules can also run programs")]

#[path = "../examples/compiler/heap.rs"]
mod heap;
#[path = "../examples/compiler/jit.rs"]
mod jit;
#[path = "../examples/compiler/lower.rs"]
mod lower;
#[path = "../examples/compiler/programs.rs"]
mod programs;
#[path = "../examples/compiler/syntax.rs"]
mod syntax;

use std::time::Instant;

use arcsat::Optimizer;
use cranelift_codegen::Context;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use jit::{Result, Unit};

/// How often each measurement is made: `--rounds N`, or 30.
fn rounds() -> usize {
    std::env::args().skip_while(|arg| arg != "--rounds").nth(1).and_then(|it| it.parse().ok()).unwrap_or(30)
}

/// The milliseconds that `work` takes on all programs: for each, the least of several rounds.
fn measure(
    prepare: impl Fn(&mut Unit) -> Result<()>,
    mut work: impl FnMut(&mut Unit) -> Result<()>,
) -> Result<f64> {
    let mut total = 0.0;
    for (_, source) in programs::ALL {
        let mut least = f64::INFINITY;
        for _ in 0..rounds() {
            let mut unit = Unit::new(source)?;
            prepare(&mut unit)?;
            let start = Instant::now();
            work(&mut unit)?;
            least = least.min(start.elapsed().as_secs_f64() * 1e3);
        }
        total += least;
    }
    Ok(total)
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let flags = [("opt_level", "speed"), ("enable_verifier", "false")];
    let target = JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names())?);
    let mut context = Context::new();
    let mut compile = |unit: &mut Unit| {
        for function in unit.functions.drain(..) {
            context.clear();
            context.func = function;
            context.compile(target.isa(), &mut Default::default()).map_err(|error| error.inner)?;
        }
        Ok(())
    };
    let default = jit::optimizer()?;
    let baseline = measure(|_| Ok(()), &mut compile)?;
    let row = |what: &str, time: f64| println!("{what:<44}{time:>8.2} ms{:>7.2}", time / baseline);
    row("Cranelift, on the naive functions", baseline);
    row("Cranelift, on arcsat's results", measure(|unit| unit.optimize(&default).map(drop), &mut compile)?);

    let with = |passes: &str, check| -> Result<_> {
        Ok(Optimizer::builder(default.runtime().clone()).passes(passes.parse()?).check(check).build()?)
    };
    let all = "place,fuse,tail,borrow";
    for (what, passes, check) in [
        ("arcsat, with defaults", all, true),
        ("arcsat, without the checker", all, false),
        ("arcsat, `place` and `fuse`", "place,fuse", true),
        ("arcsat, `place` and `fuse`, no checker", "place,fuse", false),
        ("arcsat, no passes", "none", false),
    ] {
        let optimizer = with(passes, check)?;
        row(what, measure(|_| Ok(()), |unit| unit.optimize(&optimizer).map(drop))?);
    }
    row(
        "arcsat, a new optimizer for each program",
        measure(|_| Ok(()), |unit| unit.optimize(&with(all, true)?).map(drop))?,
    );
    Ok(())
}
