//! `arcsat opt`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use arcsat::Report;

use crate::settings::Settings;
use crate::{Failure, Result, files, program};

#[derive(clap::Args)]
pub struct Args {
    /// A .ll, .arc or .json file, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result, in the same format
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Exit with 1, and write no result, if the checker refuses one
    #[arg(long, conflicts_with = "no_check")]
    strict: bool,
    /// Show operations before and after, and the uses of each rule
    #[arg(long)]
    stats: bool,
    /// Write the same as JSON, with the time taken
    #[arg(long, value_name = "FILE")]
    stats_json: Option<PathBuf>,
}

#[derive(serde::Serialize)]
struct Stats<'a> {
    optimize_seconds: f64,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn run(args: &Args) -> Result<()> {
    let optimizer = args.settings.build()?;
    let text = files::read(&args.input)?;
    let (mut module, format) = program::parse(&args.input, &text, optimizer.runtime())?;
    let start = Instant::now();
    let report = optimizer.run_spelled(&mut module, format.spelling());
    let report = report.map_err(|error| Failure::Input(format!("error: {error}")))?;
    let optimize_seconds = start.elapsed().as_secs_f64();

    if args.stats {
        files::tell(&report)?;
    }
    if let Some(path) = &args.stats_json {
        let stats = Stats { optimize_seconds, report: &report };
        files::write(path, |out| serde_json::to_writer_pretty(&mut *out, &stats).map(|()| writeln!(out))?)?;
    }
    let level = if args.strict { "error" } else { "warning" };
    for (function, refusal) in report.refusals() {
        let (file, name) = (files::label(&args.input), function.name.escape_debug());
        files::tell(format_args!(
            "{file}: {level}: the checker refused the result for @{name}, which stays as it was: {refusal}\n"
        ))?;
    }
    if args.strict && report.refusals().next().is_some() {
        return Err(Failure::Check("error: nothing was written, because of --strict".into()));
    }
    files::write(&args.output, |out| format.write(&module, optimizer.runtime(), optimizer.passes(), out))?;
    // The process is about to end, and freeing a large module piece by piece takes a while.
    std::mem::forget((module, format, optimizer, report));
    Ok(())
}
