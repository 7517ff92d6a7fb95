//! Attributes, and the effects that they rule out.

use super::lex::{Cursor, Kind, Parsed, Span, unquote};
use super::types::shape_of;
use crate::ir::{Effects, Ownership};

bitflags::bitflags! {
    /// What attributes state. Facts from a callee and from its call add up.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Facts: u32 {
        const NO_READ = 1;
        const NO_WRITE = 1 << 1;
        /// Touches no memory that the module can reach.
        const HIDDEN_MEMORY = 1 << 2;
        const NO_UNWIND = 1 << 3;
        const WILL_RETURN = 1 << 4;
        const SPECULATABLE = 1 << 5;
        const NO_SYNC = 1 << 6;
        const NO_FREE = 1 << 7;
        const NO_CALLBACK = 1 << 8;
        const ALLOCATOR = 1 << 9;
        const MALLOC_FAMILY = 1 << 10;
        const RETURNS_TWICE = 1 << 11;
        /// The function cannot be copied, or its arguments live in the caller's frame.
        const FIXED = 1 << 12;
        const NO_TAIL_CALLS = 1 << 13;
        const INERT = 1 << 14;
        const BY_VALUE = 1 << 15;
        const SRET = 1 << 16;
        const UNCAPTURED = 1 << 17;
        const BORROWED = 1 << 18;
        const OWNED = 1 << 19;
        const COMDAT = 1 << 20;
    }
}

/// The string attribute that records a convention.
pub fn ownership_attribute(ownership: Ownership) -> Option<&'static str> {
    match ownership {
        Ownership::Unknown => None,
        Ownership::Borrowed => Some("\"arcsat-borrowed\""),
        Ownership::Owned => Some("\"arcsat-owned\""),
    }
}

impl Facts {
    pub fn ownership(self) -> Ownership {
        match (self.contains(Self::BORROWED), self.contains(Self::OWNED)) {
            (true, false) => Ownership::Borrowed,
            (false, true) => Ownership::Owned,
            _ => Ownership::Unknown,
        }
    }

    /// All that a call with these facts may do.
    pub fn effects(self) -> Effects {
        let destructors = Effects::RELEASES | Effects::AUTORELEASES;
        let read_only = self.contains(Self::NO_WRITE);
        let allocator = self.contains(Self::ALLOCATOR)
            && (self.contains(Self::MALLOC_FAMILY) || self.contains(Self::HIDDEN_MEMORY | Self::NO_FREE));
        // `willreturn` allows undefined behaviour, such as a division by zero. That matters for the calls
        // that could be moved, which are the read-only ones.
        let returns = self.contains(Self::WILL_RETURN) && !read_only || self.contains(Self::SPECULATABLE);
        let ruled_out = [
            (self.contains(Self::NO_READ), Effects::READS | Effects::OBSERVES),
            (read_only, destructors | Effects::WRITES | Effects::SYNCS | Effects::UNWINDS),
            (self.contains(Self::NO_UNWIND), Effects::UNWINDS),
            (self.contains(Self::NO_SYNC), Effects::SYNCS),
            (returns, Effects::TRAPS),
            (
                self.contains(Self::NO_FREE) && self.intersects(Self::NO_CALLBACK | Self::HIDDEN_MEMORY),
                destructors,
            ),
            (allocator, destructors | Effects::SYNCS | Effects::OBSERVES),
        ];
        let mut effects =
            ruled_out.iter().filter(|rule| rule.0).fold(Effects::UNKNOWN, |rest, rule| rest - rule.1);
        effects.set(Effects::RETURNS_TWICE, self.contains(Self::RETURNS_TWICE));
        effects
    }
}

/// How many bytes can be read at an address without a trap, and how it is aligned.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub bytes: u32,
    pub align: u32,
}

/// A list of attributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attrs {
    pub facts: Facts,
    pub extent: Extent,
}

impl Cursor<'_> {
    /// Takes attributes up to the first word that `ends` the list. `group` gives the facts of `#7`.
    #[inline]
    pub fn attributes(
        &mut self,
        ends: impl Fn(&[u8]) -> bool,
        mut group: impl FnMut(u32) -> Facts,
    ) -> Parsed<Attrs> {
        let mut attrs = Attrs::default();
        loop {
            attrs.facts |= match self.token.kind {
                Kind::Word if !ends(self.bytes()) => self.keyword_attribute(&mut attrs.extent)?,
                Kind::String => self.string_attribute()?,
                Kind::Hash => {
                    let Some(number) = self.token.number(self.text) else { return Ok(attrs) };
                    self.bump();
                    group(number)
                }
                _ => return Ok(attrs),
            };
        }
    }

    fn keyword_attribute(&mut self, extent: &mut Extent) -> Parsed<Facts> {
        let word = self.bump().span.bytes(self.text);
        if word == b"align" && !self.at(b'(') || self.at(b'=') {
            self.eat(b'=');
            extent.align = self.expect_kind(Kind::Number, "a number")?.number(self.text).unwrap_or(0);
            return Ok(Facts::empty());
        }
        let mut inside = self.clone();
        if self.at(b'(') {
            self.group(drop)?;
            if matches!(word, b"memory" | b"captures" | b"dereferenceable") {
                inside.bump();
            }
        }
        Ok(match word {
            b"nounwind" => Facts::NO_UNWIND,
            b"memory" => inside.memory(),
            b"readnone" => Facts::NO_READ | Facts::NO_WRITE,
            b"readonly" => Facts::NO_WRITE,
            b"writeonly" => Facts::NO_READ,
            b"inaccessiblememonly" => Facts::HIDDEN_MEMORY,
            b"willreturn" => Facts::WILL_RETURN,
            b"speculatable" => Facts::SPECULATABLE,
            b"nosync" => Facts::NO_SYNC,
            b"nofree" => Facts::NO_FREE,
            b"nocallback" => Facts::NO_CALLBACK,
            b"allockind" => Facts::ALLOCATOR,
            // C++ `new` and `delete` expressions, which the compiler may replace with its own allocator.
            b"builtin" => Facts::ALLOCATOR | Facts::MALLOC_FAMILY,
            b"returns_twice" => Facts::RETURNS_TWICE,
            b"naked" | b"optnone" | b"presplitcoroutine" | b"noduplicate" | b"inalloca" | b"preallocated" => {
                Facts::FIXED
            }
            b"byval" => Facts::BY_VALUE,
            b"sret" => Facts::SRET,
            b"comdat" => Facts::COMDAT,
            b"nocapture" => Facts::UNCAPTURED,
            b"captures" if inside.eat_word("none") && inside.at(b')') => Facts::UNCAPTURED,
            b"dereferenceable" => {
                extent.bytes = inside.token.number(self.text).unwrap_or(0);
                Facts::empty()
            }
            _ => Facts::empty(),
        })
    }

    fn string_attribute(&mut self) -> Parsed<Facts> {
        let key = unquote(self.bump().span.bytes(self.text));
        let value =
            if self.eat(b'=') { self.expect_kind(Kind::String, "a string")?.span } else { Span::default() };
        Ok(match (&*key, value.of(self.text)) {
            (b"disable-tail-calls", "\"true\"") => Facts::NO_TAIL_CALLS,
            (b"alloc-family", "\"malloc\"") => Facts::MALLOC_FAMILY,
            (b"coroutine.presplit", _) => Facts::FIXED,
            (b"objc_arc_inert", _) => Facts::INERT,
            (b"arcsat-borrowed", _) => Facts::BORROWED,
            (b"arcsat-owned", _) => Facts::OWNED,
            _ => Facts::empty(),
        })
    }

    /// Reads the inside of `memory(...)`.
    fn memory(&mut self) -> Facts {
        let mut facts = Facts::NO_READ | Facts::NO_WRITE | Facts::HIDDEN_MEMORY;
        let mut hidden = false;
        while !self.at(b')') && self.token.kind != Kind::End {
            let token = self.bump();
            let lost = match token.bare().bytes(self.text) {
                b"read" => Facts::NO_READ,
                b"write" => Facts::NO_WRITE,
                b"readwrite" => Facts::NO_READ | Facts::NO_WRITE,
                b":" => continue,
                other => {
                    hidden = matches!(other, b"inaccessiblemem" | b"errnomem");
                    continue;
                }
            };
            facts -= if hidden { lost } else { lost | Facts::HIDDEN_MEMORY };
        }
        facts
    }

    /// Takes a calling convention. The span is empty for the usual one.
    pub fn convention(&mut self) -> Parsed<Span> {
        let (word, start) = (self.word(), self.here());
        let named = word.ends_with(b"cc") || word.contains(&b'_') && !word.starts_with(b"deref");
        if !(named || word.starts_with(b"cc")) || shape_of(word).is_some() {
            return Ok(Span::default());
        }
        self.bump();
        self.eat_kind(Kind::Number);
        self.parentheses()?;
        Ok(if word == b"ccc" { Span::default() } else { self.since(start) })
    }
}
