//! `arcsat explain`, and the options that it shares with `dump`.

use std::path::PathBuf;

use arcsat::explore::{Error, Explorer};

use crate::settings::Settings;
use crate::{Failure, Result, files, program};

#[derive(clap::Args)]
pub struct Args {
    /// A .ll or .arc file, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Show only this function
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    function: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

impl Args {
    /// Reads the input, and asks an explorer of it one question.
    pub fn explore<T>(&self, ask: impl FnOnce(&Explorer) -> std::result::Result<T, Error>) -> Result<T> {
        let optimizer = self.settings.build()?;
        let text = files::read(&self.input)?;
        let (module, format) = program::parse(&self.input, &text, optimizer.runtime())?;
        let explorer = Explorer::new(&optimizer, &module);
        let explorer = format.spelling().map_or(explorer, |spelling| explorer.spelling(spelling));
        let explorer = self.function.as_ref().map_or(explorer, |name| explorer.function(name));
        ask(&explorer)
            .map_err(|error| Failure::Input(format!("{}: error: {error}", files::label(&self.input))))
    }
}

pub fn run(args: &Args) -> Result<()> {
    let explanation = args.explore(|explorer| explorer.explain())?;
    match explanation.functions.is_empty() {
        true => files::print("no function has a count operation\n"),
        false => files::print(explanation),
    }
}
