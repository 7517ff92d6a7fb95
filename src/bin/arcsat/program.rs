//! A module in the format that it was read from.

use std::io::{self, Write};
use std::path::Path;

use arcsat::ir::{self, Module, VerifyError};
use arcsat::runtime::Runtime;
use arcsat::{ParseError, Passes, Spelling, json, llvm, text};

use crate::{Failure, Result, files, progress};

pub enum Format<'a> {
    Llvm(Box<llvm::Source<'a>>),
    Arc,
    Json,
}

/// Reads a module that is well formed. Without a telling extension, the first word decides the format.
pub fn parse<'a>(path: &Path, text: &'a str, runtime: &Runtime) -> Result<(Module, Format<'a>)> {
    progress::show("reading");
    let llvm = || llvm::read(text, runtime).map(|(module, source)| (module, Format::Llvm(Box::new(source))));
    let arc = || text::parse(text, runtime).map(|module| (module, Format::Arc));
    let json = || json::parse(text).map(|module| (module, Format::Json));
    let parsed = match path.extension().and_then(|extension| extension.to_str()) {
        Some("ll") => llvm(),
        Some("arc") => arc(),
        Some("json") => json(),
        _ if looks_like_json(text) => json(),
        _ if looks_like_arc(text) => arc(),
        _ => llvm(),
    };
    let (module, format) = parsed.map_err(|error| files::located(path, &error))?;
    ir::verify(&module, runtime).map_err(|error| malformed(path, text, &error))?;
    Ok((module, format))
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with('{')
}

fn looks_like_arc(text: &str) -> bool {
    let code = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split(';').next());
    let mut words = code.flat_map(str::split_whitespace);
    match words.next() {
        // LLVM has a type before the name.
        Some("declare") => words.next().is_some_and(|word| word.starts_with('@')),
        word => matches!(word, Some("function" | "global")),
    }
}

/// A fault in a module's form, at the start of its line's code.
fn malformed(path: &Path, text: &str, error: &VerifyError) -> Failure {
    // The lines in JSON are those of the host's source.
    if looks_like_json(text) {
        return Failure::Input(format!("{}: error: {error}", files::label(path)));
    }
    let line = text.lines().nth((error.line as usize).saturating_sub(1)).unwrap_or_default();
    let column = 1 + line.chars().take_while(|c| c.is_whitespace()).count();
    files::located(path, &ParseError { line: error.line.max(1) as usize, column, message: error.to_string() })
}

impl Format<'_> {
    pub fn spelling(&self) -> Option<&dyn Spelling> {
        if let Self::Llvm(source) = self { Some(&**source) } else { None }
    }

    pub fn write(
        &self,
        module: &Module,
        runtime: &Runtime,
        passes: Passes,
        out: &mut impl Write,
    ) -> io::Result<()> {
        match self {
            Self::Llvm(source) => source.write(
                module,
                runtime,
                llvm::Finish { marks: passes.place, contract: passes.fuse },
                out,
            ),
            Self::Json => out.write_all(json::print(module).as_bytes()),
            Self::Arc => out.write_all(text::print(module, runtime).as_bytes()),
        }
    }
}
