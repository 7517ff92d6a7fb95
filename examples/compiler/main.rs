//! A compiler for a small reference-counted language: naive counting, through arcsat, to native code.
//!
//!     cargo run --release --features jit --example compiler [-- [--show] FILE...]
//!
//! It runs each program with the optimizer off and on. Without files it runs those in `programs/`.
//! `--show` prints each program as arcsat sees it, before and after.

mod heap;
mod jit;
mod lower;
mod programs;
mod syntax;

use std::process::ExitCode;

use arcsat::{Optimizer, cranelift, text};
use jit::{Result, Run, Unit};

/// Runs a program with the optimizer off and on.
fn compare(optimizer: &Optimizer, source: &str) -> Result<[Run; 2]> {
    let mut optimized = Unit::new(source)?;
    if let Some((function, refusal)) = optimized.optimize(optimizer)?.refusals().next() {
        return Err(format!("the checker refused {}: {refusal}", function.name).into());
    }
    Ok([Unit::new(source)?.run()?, optimized.run()?])
}

fn show(optimizer: &Optimizer, source: &str) -> Result<()> {
    let unit = Unit::new(source)?;
    let mut module = cranelift::to_module(optimizer, &unit.symbols, &unit.functions)?;
    println!("; before\n{}", text::print(&module, optimizer.runtime()));
    let report = optimizer.run(&mut module)?;
    println!("; after\n{}\n{report}", text::print(&module, optimizer.runtime()));
    Ok(())
}

/// The geometric mean of the share of operations that is left.
fn share_left(runs: &[[Run; 2]]) -> f64 {
    let share = |[off, on]: &[Run; 2]| on.usage.operations.max(1) as f64 / off.usage.operations.max(1) as f64;
    (runs.iter().map(|pair| share(pair).ln()).sum::<f64>() / runs.len() as f64).exp()
}

fn is_right([off, on]: &[Run; 2]) -> bool {
    off.result == on.result && [off, on].iter().all(|run| run.usage.live == 0 && run.usage.faults == 0)
}

fn run() -> Result<()> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg == "--show");
    let read = |path: String| {
        std::fs::read_to_string(&path).map_err(|it| format!("{path}: {it}")).map(|it| (path, it))
    };
    let mut programs = paths.into_iter().map(read).collect::<std::result::Result<Vec<_>, _>>()?;
    if programs.is_empty() {
        programs.extend(programs::ALL.map(|(name, source)| (name.into(), source.into())));
    }
    let optimizer = jit::optimizer()?;
    if !flags.is_empty() {
        return programs.iter().try_for_each(|(_, source)| show(&optimizer, source));
    }
    println!("{:<12}{:<8}{:>14}{:>13}{:>7}{:>9}", "program", "arcsat", "result", "operations", "leaks", "ms");
    let mut runs = Vec::new();
    for (name, source) in &programs {
        let pair = compare(&optimizer, source).map_err(|error| format!("{name}: {error}"))?;
        for (label, mode, Run { result, usage, time }) in [(&**name, "off", &pair[0]), ("", "on", &pair[1])] {
            let time = time.as_secs_f64() * 1e3;
            println!("{label:<11} {mode:<8}{result:>14}{:>13}{:>7}{time:>9.1}", usage.operations, usage.live);
        }
        if !is_right(&pair) {
            return Err(format!(
                "{name}: the results differ, or an object leaked or was used after its death"
            )
            .into());
        }
        runs.push(pair);
    }
    println!("\noperations left: {:.3} of naive counting (geometric mean)", share_left(&runs));
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests;
