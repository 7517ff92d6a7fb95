//! Ten times the input should take about ten times the time and memory.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::measure::{self, Times};
use crate::support::shapes::Shape;
use crate::{ARCSAT, Result};

const TIME_LIMIT: &str = "120s";
/// A run of more seconds than this has little noise, and is not repeated.
const LONG: f64 = 3.0;

pub fn print(shapes: &[&Shape], rounds: u32, scratch: &Path) -> Result<()> {
    println!("One thread, checker on. Each command at a tenth of the size, then at the full size.\n");
    println!("{:<10}{:>20}{:>8}{:>20}{:>8}", "", "CPU seconds", "ratio", "peak MiB", "ratio");
    let (tenth, full, mut failures) = (scratch.join("tenth.ll"), scratch.join("full.ll"), 0);
    for shape in shapes {
        println!("{}: {} {}", shape.name, shape.full, shape.unit);
        fs::write(&tenth, shape.text(shape.full / 10))?;
        fs::write(&full, shape.text(shape.full))?;
        for verb in ["opt", "explain", "dump"] {
            match cost(verb, &tenth, rounds).and_then(|small| Ok((small, cost(verb, &full, rounds)?))) {
                Ok(((time, peak), (full_time, full_peak))) => println!(
                    "  {verb:<8}{time:>10.3}{full_time:>10.3}{:>8.1}{peak:>10.1}{full_peak:>10.1}{:>8.1}",
                    full_time / time,
                    full_peak / peak,
                ),
                Err(error) => {
                    failures += 1;
                    println!("  {verb:<8}{}", error.to_string().lines().next().unwrap_or_default());
                }
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} failed or took over {TIME_LIMIT}").into()) }
}

/// CPU seconds and peak MiB.
fn cost(verb: &str, input: &Path, rounds: u32) -> Result<(f64, f64)> {
    let mut command = Command::new("timeout");
    command.args([TIME_LIMIT, ARCSAT, verb, "--jobs=1"]).arg(input);
    let (mut best, mut peak) = (Times::NEVER, 0.0);
    for _ in 0..rounds {
        let times;
        (times, peak) = measure::with_peak(&command)?;
        best.keep_least(times);
        if times.cpu > LONG {
            break;
        }
    }
    Ok((best.cpu, peak))
}
