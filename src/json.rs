//! The JSON form of modules, for hosts in other languages. `docs/embedding.md` describes it.
//!
//! Unlike `.arc` text it keeps every id, so a host finds its own instructions again in a result.
//!
//! ```
//! use arcsat::{Runtime, json, text};
//!
//! let module = text::parse("function @f(%x) {\n retain %x\n return\n}", &Runtime::objc())?;
//! assert_eq!(json::parse(&json::print(&module))?, module);
//! # Ok::<(), arcsat::ParseError>(())
//! ```

use serde::{Deserialize, Serialize};

use crate::ParseError;
use crate::ir::Module;

/// The version of the form. It changes only when an old file would mean something else.
pub const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version` and `module`")]
struct Document<M> {
    #[serde(deserialize_with = "known_version")]
    version: u64,
    module: M,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format_args!(
            "this is version {other}, but arcsat reads version {VERSION}"
        ))),
    }
}

/// Reads a module. It may still be malformed, which [`verify`](crate::ir::verify) and the optimizer report.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<Document<Module>>(text).map(|document| document.module).map_err(|error| {
        let above: usize =
            text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let (message, place) =
            (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
        ParseError::at(text, above + error.column().saturating_sub(1), message.trim_end_matches(&place))
    })
}

/// Writes a module, on one line.
pub fn print(module: &Module) -> String {
    serde_json::to_string(&Document { version: VERSION, module }).expect("all keys are numbers or text")
        + "\n"
}
