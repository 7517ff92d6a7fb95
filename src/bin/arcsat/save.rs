//! `arcsat save`.

use std::path::PathBuf;

use arcsat::Passes;

use crate::program::Format;
use crate::settings::RuntimeArgs;
use crate::{Failure, Result, files, program};

#[derive(clap::Args)]
pub struct Args {
    /// A .ll, .arc or .json file, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Save only this function, and what it needs
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Where to write it: as JSON if the name ends in .json, else as .arc text
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Write JSON, whatever OUT is called
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let runtime = args.runtime.load()?;
    let text = files::read(&args.input)?;
    let (mut module, _) = program::parse(&args.input, &text, &runtime)?;
    if let Some(name) = args.function.as_deref().map(|name| name.trim_start_matches('@')) {
        let missing =
            || Failure::Input(format!("{}: error: there is no function @{name}", files::label(&args.input)));
        module = module.extract(module.function_named(name).ok_or_else(missing)?);
    }
    let json = args.json || args.output.extension().is_some_and(|extension| extension == "json");
    let format = if json { Format::Json } else { Format::Arc };
    files::write(&args.output, |out| format.write(&module, &runtime, Passes::NONE, out))
}
