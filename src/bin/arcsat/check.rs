//! `arcsat check`.

use std::path::PathBuf;

use arcsat::check::{self, Program};
use arcsat::text::ArcSpelling;

use crate::settings::RuntimeArgs;
use crate::{Failure, Result, files, program, progress};

#[derive(clap::Args)]
pub struct Args {
    /// The module before any optimizer: a .ll or .arc file
    before: PathBuf,
    /// The same module afterwards
    after: PathBuf,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let runtime = args.runtime.load()?;
    let texts = [files::read(&args.before)?, files::read(&args.after)?];
    let sides = [
        program::parse(&args.before, &texts[0], &runtime)?,
        program::parse(&args.after, &texts[1], &runtime)?,
    ];
    let own = sides.each_ref().map(|(module, _)| ArcSpelling::new(module, &runtime));
    let [before, after] = [0, 1].map(|side| Program {
        module: &sides[side].0,
        spelling: sides[side].1.spelling().unwrap_or(&own[side]),
    });

    progress::show("checking");
    let faults = check::check_foreign(before, after, &runtime);
    let messages: Vec<_> =
        faults.iter().map(|fault| format!("error: {}", fault.message(before, after))).collect();
    if messages.is_empty() { files::print("proven\n") } else { Err(Failure::Check(messages.join("\n"))) }
}
