//! Reading and writing, where `-` means a standard stream.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::Path;

use arcsat::ParseError;

use crate::{Failure, Result, progress};

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file's name in messages.
pub fn label(path: &Path) -> String {
    if is_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn located(path: &Path, error: &ParseError) -> Failure {
    Failure::Input(format!("{}:{}:{}: error: {}", label(path), error.line, error.column, error.message))
}

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match is_stream(path) {
        true => io::stdin().read_to_end(&mut bytes),
        false => File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| Failure::Input(format!("error: cannot read {}: {error}", label(path))))?;
    arcsat::llvm::refuse_bitcode(&bytes).map_err(|error| located(path, &error))?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
        located(path, &ParseError::at(&valid, valid.len(), "this is not UTF-8 text"))
    })
}

/// Replaces a file whole or not at all.
pub fn write(
    path: &Path,
    contents: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> io::Result<()>,
) -> Result<()> {
    let fill = |sink: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, sink);
        contents(&mut out).and_then(|()| out.flush())
    };
    match is_stream(path) && io::stdout().is_terminal() {
        true => progress::hide(),
        false => progress::show("writing"),
    }
    let existing = fs::metadata(path).ok();
    let written = if is_stream(path) {
        fill(&mut io::stdout().lock())
    } else if existing.as_ref().is_some_and(|it| !it.is_file()) {
        // A device or a pipe cannot be replaced.
        File::create(path).and_then(|mut file| fill(&mut file))
    } else {
        // A link stays a link.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let create = |path: &Path| File::create_new(path);
        tempfile::Builder::new().prefix(".arcsat").make_in(path.parent().unwrap_or(&path), create).and_then(
            |mut new| {
                existing.map_or(Ok(()), |old| new.as_file().set_permissions(old.permissions()))?;
                fill(new.as_file_mut())?;
                Ok(new.into_temp_path().persist(&path)?)
            },
        )
    };
    let name = if is_stream(path) { "the output".into() } else { label(path) };
    written.map_err(|error| Failure::Input(format!("error: cannot write {name}: {error}")))
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    write(Path::new("-"), |out| write!(out, "{text}"))
}

/// Writes to the error stream.
pub fn tell(text: impl std::fmt::Display) -> Result<()> {
    progress::hide();
    let failed = |error| Failure::Input(format!("error: cannot write a message: {error}"));
    io::stderr().write_all(text.to_string().as_bytes()).map_err(failed)
}
