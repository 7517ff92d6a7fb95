//! `explain` and `dump`.

mod browser;
mod chromium;
mod command;
mod explain;
mod formats;

use std::path::{Path, PathBuf};

use arcsat::explore::Explorer;
use arcsat::runtime::Runtime;
use arcsat::{Builder, Optimizer, llvm, text};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/explore/inputs").join(name)
}

fn input(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn builder() -> Builder {
    Optimizer::builder(Runtime::objc())
}

/// Asks a question about LLVM or `.arc` text.
fn explore<T>(builder: Builder, source: &str, ask: impl FnOnce(Explorer) -> T) -> T {
    let optimizer = builder.build().unwrap();
    if source.contains("\ndefine ") {
        let (module, source) = llvm::read(source, optimizer.runtime()).unwrap();
        ask(Explorer::new(&optimizer, &module).spelling(&source))
    } else {
        ask(Explorer::new(&optimizer, &text::parse(source, optimizer.runtime()).unwrap()))
    }
}

/// The text that a writer produces.
fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// A function of `count` diamonds under one pair, each with a pair of its own on one side.
fn diamonds(count: usize) -> String {
    let diamond = |at| {
        format!(
            "branch %c, a{at}, b{at}\na{at}:\nretain %x\ncall @read(%x)\nrelease %x\njump b{at}\nb{at}:\n"
        )
    };
    let body: String = (0..count).map(diamond).collect();
    format!(
        "declare @read(borrowed ptr) effects(reads)\n\
         function @diamonds(%x, %c: i1) {{\nretain %x\n{body}release %x\nreturn\n}}\n"
    )
}
