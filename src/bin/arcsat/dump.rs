//! `arcsat dump`.

use std::path::PathBuf;

use clap::ValueEnum;

use crate::{Result, explain, files};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// What to write [default: as OUT's extension says, or else html]
    #[arg(long)]
    format: Option<Format>,
    /// Where to write it
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    subject: explain::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A page to open in a browser
    Html,
    /// A graph for Graphviz
    Dot,
    /// An e-graph for the tools that read egraph-serialize
    Json,
}

pub fn run(args: &Args) -> Result<()> {
    let dump = args.subject.explore(|explorer| explorer.dump())?;
    let implied = || Format::from_str(args.output.extension()?.to_str()?, true).ok();
    files::write(&args.output, |out| match args.format.or_else(implied).unwrap_or(Format::Html) {
        Format::Html => dump.write_html(out),
        Format::Dot => dump.write_dot(out),
        Format::Json => dump.write_json(out),
    })
}
