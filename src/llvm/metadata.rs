//! Metadata: an index of the numbered nodes, which are looked into only on demand.

use super::lex::{Cursor, Kind, Parsed, Span, Token, tokens, unquote};

#[derive(Default)]
pub struct Metadata {
    /// The number of each node and its text after the `=`, sorted.
    pub nodes: Vec<(u32, Span)>,
    /// The list `!llvm.module.flags`.
    pub flags: Span,
    /// The list `!llvm.ident`.
    pub ident: Span,
}

impl Metadata {
    /// Adds what a later part of the text has.
    pub fn append(&mut self, next: Self) {
        self.nodes.extend(next.nodes);
        self.flags = self.flags.max(next.flags);
        self.ident = self.ident.max(next.ident);
    }

    pub fn node(&self, number: u32) -> Option<Span> {
        let dense = self.nodes.get(number as usize).filter(|node| node.0 == number);
        let sparse =
            || self.nodes.binary_search_by_key(&number, |node| node.0).ok().map(|at| &self.nodes[at]);
        dense.or_else(sparse).map(|node| node.1)
    }

    /// The first number that no node has or exceeds.
    pub fn next_number(&self) -> u64 {
        self.nodes.last().map_or(0, |node| u64::from(node.0) + 1)
    }

    /// The node that `span` names, or `span` itself if it is a node.
    pub fn resolve(&self, text: &str, span: Span) -> Span {
        let token = Cursor::new(text, span.start).token;
        token
            .number(text)
            .filter(|_| token.kind == Kind::Meta)
            .and_then(|number| self.node(number))
            .unwrap_or(span)
    }

    fn listed(&self, text: &str, list: Span) -> impl Iterator<Item = Span> {
        references(text, list).filter_map(|(_, number)| self.node(number))
    }

    /// The last token of a module flag's value.
    pub fn flag(&self, text: &str, name: &str) -> Option<Token> {
        self.listed(text, self.flags).find_map(|node| {
            let mut rest = tokens(text, node).skip_while(|token| token.kind != Kind::String);
            let named = *unquote(rest.next()?.span.bytes(text)) == *name.as_bytes();
            rest.filter(|token| named && token.kind != Kind::Mark).last()
        })
    }

    /// The string of the inline assembly that marks the return handshake.
    pub fn handshake_marker(&self, text: &str) -> Option<Span> {
        let value = self.flag(text, "clang.arc.retainAutoreleasedReturnValueMarker")?;
        (value.kind == Kind::String).then_some(value.span)
    }

    /// The major version of the clang that wrote the module.
    pub fn clang_version(&self, text: &str) -> Option<u32> {
        let version =
            |node: Span| node.of(text).split_once("clang version ")?.1.split('.').next()?.parse().ok();
        self.listed(text, self.ident).find_map(version)
    }

    /// `file:line:column` of a `DILocation`.
    pub fn position(&self, text: &str, location: Span) -> Option<String> {
        let location = self.resolve(text, location);
        let follow = |node, name| field(text, node, name).map(|value| self.resolve(text, value));
        let file = follow(follow(follow(location, "scope")?, "file")?, "filename")?;
        let file = String::from_utf8_lossy(&unquote(file.bytes(text))).into_owned();
        let line = field(text, location, "line")?.of(text);
        let column = field(text, location, "column").map(|column| format!(":{}", column.of(text)));
        (line != "0").then(|| format!("{file}:{line}{}", column.unwrap_or_default()))
    }
}

/// Each `!7` in a span, with its number.
pub fn references(text: &str, span: Span) -> impl Iterator<Item = (Span, u32)> {
    let nodes = tokens(text, span).filter(|token| token.kind == Kind::Meta);
    nodes.filter_map(|token| Some((token.span, token.number(text)?)))
}

/// The value of a field of a specialized node. Of a value that is no node, its first token.
pub fn field(text: &str, node: Span, name: &str) -> Option<Span> {
    let label =
        tokens(text, node).find(|token| token.kind == Kind::Label && token.bare().of(text) == name)?;
    let mut cursor = Cursor::new(text, label.span.end);
    let first = cursor.token.span;
    Some(cursor.node(drop).unwrap_or(first))
}

/// In a list of attachments, the one of this name: all of it from its comma on, and its node.
pub fn attachment(text: &str, list: Span, name: &str) -> Option<(Span, Span)> {
    let mut cursor = Cursor::new(&text[..list.end as usize], list.start);
    loop {
        let start = cursor.last;
        cursor.eat(b',');
        let key = cursor.eat_kind(Kind::Meta)?;
        let node = cursor.node(drop).ok()?;
        if key.bare().of(text) == name {
            return Some((cursor.since(start), node));
        }
    }
}

impl Cursor<'_> {
    /// Takes a node, a string or a reference. `found` sees the globals and metadata that it names.
    pub fn node(&mut self, mut found: impl FnMut(Token)) -> Parsed<Span> {
        let start = self.here();
        self.eat_word("distinct");
        if let Some(token) = self.eat_kind(Kind::Meta) {
            if token.bare().bytes(self.text)[0].is_ascii_digit() {
                found(token);
            } else {
                self.group(found)?;
            }
        } else if !self.eat(b'!') {
            return self.expected("metadata");
        } else if self.eat_kind(Kind::String).is_none() {
            self.group(found)?;
        }
        Ok(self.since(start))
    }
}
