//! The link from the IR back to the text that it was read from.

use crate::ir::{Block, FuncId, Function, Inst, Value};

/// Text that could not be read: where, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The cause, in plain words.
    pub message: String,
}

impl ParseError {
    /// An error at a byte offset into `text`.
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = text[..text.floor_char_boundary(offset)].trim_start_matches('\u{feff}');
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            message: message.into(),
        }
    }
}

/// How a host spells entities, so that messages use the user's own names.
///
/// `function` is the current state of the function `id`, and may hold entities that the host never saw.
pub trait Spelling: Sync {
    /// A value's name, such as `%x`.
    fn value(&self, id: FuncId, function: &Function, value: Value) -> String;
    /// A block's label.
    fn block(&self, id: FuncId, function: &Function, block: Block) -> String;
    /// An instruction on one line.
    fn inst(&self, id: FuncId, function: &Function, inst: Inst) -> String;
    /// An instruction's `file:line:column` in the source program, given debug information.
    fn position(&self, _id: FuncId, _function: &Function, _inst: Inst) -> Option<String> {
        None
    }
}
