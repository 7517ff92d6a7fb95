//! `arcsat run`.

use std::fmt::Write;
use std::path::PathBuf;

use arcsat::interp;

use crate::settings::RuntimeArgs;
use crate::{Failure, Result, files, program, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A .arc file, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// Values for the entry's integer parameters
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<i64>,
    /// The function to call [default: main, or the only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Decides how badly unseen code behaves
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Let unseen code do no more than it must
    #[arg(long, conflicts_with = "seed")]
    gentle: bool,
    /// Let every return handshake fail
    #[arg(long)]
    no_handshake: bool,
    /// The most instructions to execute
    #[arg(long, value_name = "N", default_value_t = interp::Options::default().step_limit)]
    steps: u64,
    /// Show each call of unseen code and each store outside the stack
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let runtime = args.runtime.load()?;
    let (text, file) = (files::read(&args.input)?, files::label(&args.input));
    let (module, _) = program::parse(&args.input, &text, &runtime)?;
    let defined: Vec<_> = module.functions.keys().filter(|&id| module.functions[id].is_defined()).collect();
    let name = args.entry.as_deref().unwrap_or("main");
    let entry = match (module.function_named(name).filter(|id| defined.contains(id)), &defined[..]) {
        (Some(entry), _) => entry,
        (None, &[only]) if args.entry.is_none() => only,
        _ => {
            return Err(Failure::Input(format!(
                "{file}: error: no function @{name} is defined; name one with --entry"
            )));
        }
    };

    let options = interp::Options {
        seed: Some(args.seed).filter(|_| !args.gentle),
        handshake: !args.no_handshake,
        step_limit: args.steps,
        arguments: args.arguments.clone(),
    };
    progress::show("running");
    let outcome = interp::run(&module, &runtime, entry, &options);
    let mut shown = String::new();
    let mut line = |text: std::fmt::Arguments| writeln!(shown, "{text}").unwrap_or_default();
    outcome.trace.iter().filter(|_| args.trace).for_each(|event| line(format_args!("{event}")));
    outcome.result.iter().for_each(|exit| line(format_args!("{exit}")));
    let counts = &outcome.counts;
    counts.calls.iter().for_each(|(&op, calls)| line(format_args!("{:<24}{calls:>10}", runtime.op_name(op))));
    let (increments, decrements, pooled) = (counts.increments, counts.decrements, counts.pooled);
    line(format_args!(
        "{} operations: {increments} increments, {decrements} decrements, {pooled} pooled",
        counts.operations()
    ));
    files::print(shown)?;
    outcome.result.map(drop).map_err(|fault| Failure::Check(format!("{file}: error: {fault}")))
}
