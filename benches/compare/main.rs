//! arcsat's time and memory beside LLVM's, and how they grow. Needs Linux, LLVM 22 and GNU time.

mod growth;
mod measure;
mod speed;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use support::shapes::{SHAPES, Shape};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ARCSAT: &str = env!("CARGO_BIN_EXE_arcsat");

/// Prints arcsat's time and memory beside those of LLVM's three passes.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench compare --")]
struct Args {
    /// .ll files [default: the judge's workloads, linked together]
    files: Vec<PathBuf>,
    /// Instead, print time and memory for these shapes at a tenth and at full size [default: all]
    #[arg(long, value_name = "SHAPE", num_args = 0.., value_parser = shape, conflicts_with = "files")]
    growth: Option<Vec<&'static Shape>>,
    /// Instead, print this shape as LLVM text
    #[arg(long, value_name = "SHAPE", value_parser = shape, conflicts_with_all = ["files", "growth"])]
    print: Option<&'static Shape>,
    /// The size to print [default: full]
    #[arg(long, requires = "print")]
    size: Option<usize>,
    /// Keep the best of so many runs [default: 15, or 3 for growth]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn shape(name: &str) -> std::result::Result<&'static Shape, String> {
    let names = || SHAPES.iter().map(|shape| shape.name).collect::<Vec<_>>().join(", ");
    Shape::named(name).ok_or_else(|| format!("the shapes are {}", names()))
}

fn run(Args { mut files, growth, print, size, rounds, .. }: Args) -> Result<()> {
    if let Some(shape) = print {
        print!("{}", shape.text(size.unwrap_or(shape.full)));
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    if let Some(shapes) = growth {
        let shapes = if shapes.is_empty() { SHAPES.iter().collect() } else { shapes };
        return growth::print(&shapes, rounds.unwrap_or(3), scratch.path());
    }
    if files.is_empty() {
        files.push(scratch.path().join("workloads.ll"));
        let link = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judge/link.py");
        measure::run(Command::new(link).args(&files))?;
    }
    support::use_one_thread();
    files.iter().try_for_each(|file| speed::print(file, rounds.unwrap_or(15), scratch.path()))
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
