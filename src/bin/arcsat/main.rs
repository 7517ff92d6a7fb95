//! The `arcsat` command.

#![forbid(unsafe_code)]

mod check;
mod dump;
mod explain;
mod files;
mod opt;
mod program;
mod progress;
mod rules;
mod run;
mod save;
mod settings;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// An e-graph optimizer for reference counting.
///
/// Exits with 0 on success, 1 if a check fails, and 2 for bad input or usage.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize a module
    Opt(opt::Args),
    /// Prove that one module is a safe optimization of another, whoever made it
    Check(check::Args),
    /// Tell what became of each count operation, and why
    Explain(explain::Args),
    /// Write the e-graphs of a run as a page to explore, or for other tools
    Dump(dump::Args),
    /// Interpret a program on a counted heap, and report faults, leaks and operations
    Run(run::Args),
    /// List the rules and the guards
    Rules(rules::Args),
    /// Save a module or one function as .arc text or JSON, as for a bug report
    Save(save::Args),
}

/// Why a command did not succeed.
enum Failure {
    /// Bad input, or a file that could not be read or written.
    Input(String),
    /// A check failed.
    Check(String),
}

type Result<T> = std::result::Result<T, Failure>;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    progress::start();
    let result = match command {
        Command::Opt(args) => opt::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Dump(args) => dump::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Save(args) => save::run(&args),
    };
    progress::hide();
    let (message, code) = match result {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Check(message)) => (message, 1),
        Err(Failure::Input(message)) => (message, 2),
    };
    // With the error stream gone too, the exit code is all that is left.
    let _ = writeln!(std::io::stderr(), "{message}");
    ExitCode::from(code)
}
