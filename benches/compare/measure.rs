//! What one run of a program costs.

use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::Result;

/// In seconds.
#[derive(Clone, Copy)]
pub struct Times {
    /// User and system time, on all threads.
    pub cpu: f64,
    pub wall: f64,
}

impl Times {
    pub const NEVER: Self = Self { cpu: f64::INFINITY, wall: f64::INFINITY };

    /// Other work on the machine only ever adds time, so the least is the best estimate.
    pub fn keep_least(&mut self, other: Self) {
        *self = Self { cpu: self.cpu.min(other.cpu), wall: self.wall.min(other.wall) };
    }
}

/// The times that `work` takes in this process, or in the children that it waits for.
pub fn timed<T>(who: UsageWho, work: impl FnOnce() -> Result<T>) -> Result<(Times, T)> {
    let cpu = || getrusage(who).map(|it| (it.user_time() + it.system_time()).num_microseconds() as f64 / 1e6);
    let (before, start) = (cpu()?, Instant::now());
    let result = work()?;
    Ok((Times { wall: start.elapsed().as_secs_f64(), cpu: cpu()? - before }, result))
}

/// Runs a command that must succeed. Gives its times and its error stream.
pub fn run(command: &mut Command) -> Result<(Times, String)> {
    timed(UsageWho::RUSAGE_CHILDREN, || {
        let output = command.stdout(Stdio::null()).output().map_err(|it| format!("{command:?}: {it}"))?;
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.success() {
            true => Ok(messages),
            false => Err(format!("{}: {command:?}\n{messages}", output.status).into()),
        }
    })
}

/// A command's times and peak memory in MiB. A child inherits its parent's peak, so a small one must start it.
pub fn with_peak(command: &Command) -> Result<(Times, f64)> {
    let mut time = Command::new("time");
    let (times, messages) = run(time.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args()))?;
    Ok((times, messages.lines().last().unwrap_or_default().parse::<f64>()? / 1024.0))
}
