//! One module through arcsat and through LLVM.

use std::fs;
use std::path::Path;
use std::process::Command;

use arcsat::ir::Module;
use arcsat::runtime::Runtime;
use arcsat::{Optimizer, llvm};
use nix::sys::resource::UsageWho;

use crate::measure::{self, Times};
use crate::{ARCSAT, Result, support};

const LLVM_PASSES: &str = "-passes=objc-arc,tailcallelim,objc-arc-contract";

fn command(program: &str, args: &[&str], input: &Path, output: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(args).arg(input).arg("-o").arg(output);
    command
}

pub fn print(file: &Path, rounds: u32, scratch: &Path) -> Result<()> {
    let text = fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let (module, _) = llvm::read(&text, &Runtime::objc())?;
    let parts = support::one_by_one(&module);

    let [one, two, other, stats] = ["1.ll", "2.ll", "other.ll", "stats.json"].map(|name| scratch.join(name));
    let mut unchecked = command(ARCSAT, &["opt", "--jobs=1", "--no-check"], file, &other);
    unchecked.arg("--stats-json").arg(&stats);
    let mut commands = [
        // The less else these two do, the less noise is in their difference.
        command("opt-22", &["-disable-output", "-disable-verify", "-passes=no-op-module"], file, &other),
        command("opt-22", &["-disable-output", "-disable-verify", LLVM_PASSES], file, &other),
        command("opt-22", &["-S", LLVM_PASSES], file, &other),
        command(ARCSAT, &["opt", "--jobs=1"], file, &one),
        command(ARCSAT, &["opt", "--jobs=2"], file, &two),
    ];
    let (mut best, mut added, mut optimize) = ([Times::NEVER; 5], Vec::new(), Vec::new());
    // In turns, so that a slow spell of the machine hits all alike.
    for _ in 0..rounds {
        let mut times = [Times::NEVER; 5];
        for ((command, time), best) in commands.iter_mut().zip(&mut times).zip(&mut best) {
            *time = measure::run(command)?.0;
            best.keep_least(*time);
        }
        added.push(times[1].cpu - times[0].cpu);
        measure::run(&mut unchecked)?;
        let stats: serde_json::Value = serde_json::from_slice(&fs::read(&stats)?)?;
        optimize.push(stats["optimize_seconds"].as_f64().ok_or("no `optimize_seconds`")?);
    }
    if fs::read(&one)? != fs::read(&two)? {
        return Err("the outputs of --jobs 1 and --jobs 2 differ".into());
    }
    let [_, _, opt, one_job, two_jobs] = best;
    // The least of some differences is mostly noise.
    let (passes, optimize) = (median(added), median(optimize));
    let peak = |index: usize| measure::with_peak(&commands[index]).map(|(_, peak)| peak);
    let each = |seconds: f64| seconds * 1e6 / parts.len() as f64;

    println!(
        "{}: {} functions, {} instructions, {:.1} MB; best of {rounds}\n",
        file.file_name().unwrap_or_default().display(),
        parts.len(),
        support::instructions(&module),
        text.len() as f64 / 1e6,
    );
    println!("{:<40}{:>10}{:>10}{:>8}", "", "arcsat", "LLVM", "ratio");
    row("optimizing, no checker (median ms)", optimize * 1e3, passes * 1e3);
    row("whole command (CPU ms)", one_job.cpu * 1e3, opt.cpu * 1e3);
    row("peak memory (MiB)", peak(3)?, peak(2)?);
    row("one function, warm, no checker (CPU us)", each(warm(&parts, false, rounds)?), each(passes));
    row("one function, warm (CPU us)", each(warm(&parts, true, rounds)?), each(passes));
    println!("\n{:<40}{:>10}{:>10}{:>8}", "", "--jobs 1", "--jobs 2", "ratio");
    row("whole command, same output (wall ms)", one_job.wall * 1e3, two_jobs.wall * 1e3);
    println!();
    Ok(())
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_unstable_by(f64::total_cmp);
    times.get(times.len() / 2).copied().unwrap_or(f64::NAN)
}

fn row(what: &str, ours: f64, theirs: f64) {
    // On a small module, noise can swallow the time of LLVM's passes.
    let ratio = if theirs > 0.0 { format!("{:.2}", ours / theirs) } else { "-".into() };
    println!("{what:<40}{ours:>10.1}{theirs:>10.1}{ratio:>8}");
}

/// The CPU seconds for all the parts, one after another, through an optimizer that has seen them before.
fn warm(parts: &[Module], check: bool, rounds: u32) -> Result<f64> {
    let optimizer = Optimizer::builder(Runtime::objc()).check(check).build()?;
    let mut best = Times::NEVER;
    for _ in 0..=rounds {
        let mut parts = parts.to_vec();
        let all = || Ok(parts.iter_mut().try_for_each(|part| optimizer.run(part).map(drop))?);
        best.keep_least(measure::timed(UsageWho::RUSAGE_SELF, all)?.0);
    }
    Ok(best.cpu)
}
