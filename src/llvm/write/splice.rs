//! Copying text while replacing parts of it.

use std::convert::Infallible;
use std::ops::Range;

use crate::llvm::lex::Span;
use crate::llvm::seek::in_word;

/// Replacements that hold wherever their part of the text is copied.
#[derive(Default)]
pub struct Patches(Vec<(Span, String)>);

impl Patches {
    pub fn new(mut patches: Vec<(Span, String)>) -> Self {
        patches.sort_unstable();
        Self(patches)
    }

    #[inline]
    pub fn copy<E>(
        &self,
        text: &str,
        mut span: Span,
        mut sink: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let first = self.0.partition_point(|patch| patch.0.start < span.start);
        for (old, new) in self.0[first..].iter().take_while(move |patch| patch.0.end <= span.end) {
            sink(Span::new(span.start, old.start).of(text))?;
            sink(new)?;
            span.start = old.end;
        }
        sink(span.of(text))
    }
}

/// Appends `part`, with a space if two words would run together, as in `(...) nounwind` + `ret`.
fn join(text: &mut String, part: &str) {
    if text.bytes().next_back().is_some_and(in_word) && part.bytes().next().is_some_and(in_word) {
        text.push(' ');
    }
    text.push_str(part);
}

/// The text of one function.
pub struct Output<'w> {
    pub text: String,
    source: &'w str,
    patches: &'w Patches,
    /// Replacements for the next copy, with their text in `replacements`.
    edits: Vec<(Span, Range<usize>)>,
    replacements: String,
    /// The end of the last copy.
    copied: u32,
}

impl<'w> Output<'w> {
    pub fn new(source: &'w str, patches: &'w Patches, function: Span) -> Self {
        let text = String::with_capacity((function.end - function.start) as usize + 256);
        Self { text, source, patches, edits: Vec::new(), replacements: String::new(), copied: function.start }
    }

    /// Has the next copy put what `write` appends in place of `span`.
    pub fn edit<T>(&mut self, span: Span, write: impl FnOnce(&mut String) -> T) -> T {
        let start = self.replacements.len();
        let result = write(&mut self.replacements);
        self.edits.push((span, start..self.replacements.len()));
        result
    }

    pub fn replace(&mut self, span: Span, new: &str) {
        self.edit(span, |text| text.push_str(new));
    }

    /// Copies a span with the edits since the last copy. Of edits that overlap, the first counts.
    pub fn copy(&mut self, span: Span) {
        let Self { text, source, patches, edits, replacements, copied } = self;
        if std::mem::replace(copied, span.end) != span.start && !text.ends_with(['\n', ' ']) {
            text.push(' ');
        }
        let plain = |text: &mut String, span| {
            let Ok(()) = patches.copy::<Infallible>(source, span, |part| {
                join(text, part);
                Ok(())
            });
        };
        let mut at = span.start;
        edits.sort_by_key(|edit| edit.0);
        for (old, new) in edits.drain(..) {
            if at <= old.start && old.end <= span.end {
                plain(text, Span::new(at, old.start));
                join(text, &replacements[new]);
                at = old.end;
            }
        }
        plain(text, Span::new(at, span.end));
        replacements.clear();
    }

    /// Starts a new line, unless one has just begun.
    pub fn start_line(&mut self, newline: &str) {
        if !self.text.ends_with('\n') {
            self.text += newline;
        }
    }
}
