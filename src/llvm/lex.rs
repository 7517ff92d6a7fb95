//! Tokens of LLVM text, and a cursor that can also jump over bracketed text without making tokens of it.

use std::borrow::Cow;

use super::seek::{in_word, next_in_body, next_in_group, word_end};

/// A range of bytes of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    /// The empty span at a position.
    pub fn at(position: u32) -> Self {
        Self::new(position, position)
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    pub fn bytes(self, text: &str) -> &[u8] {
        &text.as_bytes()[self.start as usize..self.end as usize]
    }
}

/// What is wrong and at which byte. Boxed, so that results stay small.
#[derive(Debug)]
pub struct Fault(pub Box<(u32, String)>);

pub type Parsed<T> = Result<T, Fault>;

#[cold]
pub fn fault<T>(at: u32, message: impl Into<String>) -> Parsed<T> {
    Err(Fault(Box::new((at, message.into()))))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a type, a comdat or `...`.
    Word,
    Number,
    String,
    /// `name:`, with the colon.
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `!name` or `!7`
    Meta,
    /// `#7` or `#dbg_value`
    Hash,
    /// Any other character. An unclosed string or comment is its first character.
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    /// The character of a [`Kind::Mark`], else 0.
    pub mark: u8,
    pub span: Span,
}

impl Token {
    /// The span of a name without its sigil, or of a label without its colon.
    pub fn bare(self) -> Span {
        match self.kind {
            Kind::Label => Span::new(self.span.start, self.span.end - 1),
            Kind::Local | Kind::Global | Kind::Meta | Kind::Hash => {
                Span::new(self.span.start + 1, self.span.end)
            }
            _ => self.span,
        }
    }

    /// The number in `%7`, `!7`, `#7`, `7:` or `7`.
    pub fn number(self, text: &str) -> Option<u32> {
        number(self.bare().bytes(text))
    }

    #[inline]
    pub fn name(self, text: &str) -> Name<'_> {
        let bytes = self.bare().bytes(text);
        number(bytes).map_or_else(|| Name::Text(unquote(bytes)), Name::Number)
    }
}

/// The identity of a symbol: `%a` is `%"a"`, but `%1` is not `%"1"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl<'a> Name<'a> {
    pub fn of(name: &'a str) -> Self {
        Self::Text(name.as_bytes().into())
    }

    /// As text. Different names give different text: only one that is escaped has a backslash.
    pub fn plain(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) if number(bytes).is_some() => format!("\\x{:02x}{}", bytes[0], &text[1..]),
                Ok(text) if !text.contains('\\') => text.into(),
                _ => bytes.escape_ascii().to_string(),
            },
        }
    }
}

#[inline]
pub fn number(digits: &[u8]) -> Option<u32> {
    digits.first()?;
    digits.iter().try_fold(0u32, |sum, digit| {
        digit.is_ascii_digit().then(|| sum.checked_mul(10)?.checked_add(u32::from(digit - b'0')))?
    })
}

/// The bytes that a name or a string stands for.
#[inline]
pub fn unquote(bytes: &[u8]) -> Cow<'_, [u8]> {
    if let [b'"', inner @ .., b'"'] = bytes { unescape(inner) } else { bytes.into() }
}

fn unescape(inner: &[u8]) -> Cow<'_, [u8]> {
    if !inner.contains(&b'\\') {
        return inner.into();
    }
    let (mut plain, mut rest) = (Vec::with_capacity(inner.len()), inner);
    let hex = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, length) = match rest {
            [] => return plain.into(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => (hex(a) * 16 + hex(b), 3),
            [byte, ..] => (*byte, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
}

/// A name as it must be written after its sigil.
pub fn quote(name: &str) -> Cow<'_, str> {
    if name.bytes().all(in_word) && name.starts_with(|first: char| !first.is_ascii_digit()) {
        return name.into();
    }
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>()).into()
}

fn string_end(bytes: &[u8], open: usize) -> Option<usize> {
    memchr::memchr(b'"', &bytes[open + 1..]).map(|length| open + length + 2)
}

/// The end of the comment that starts at `at`, if one does.
fn comment_end(bytes: &[u8], at: usize) -> Option<usize> {
    match &bytes[at..] {
        [b';', rest @ ..] => Some(at + 1 + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|length| at + length + 4),
        _ => None,
    }
}

/// The start of the next line if nothing but a comment follows `position` on its own; else `position`.
pub fn line_end(text: &str, position: u32) -> u32 {
    let (bytes, mut at) = (text.as_bytes(), position as usize);
    loop {
        at = match bytes.get(at) {
            Some(b'\n') => return at as u32 + 1,
            Some(b' ' | b'\t' | b'\r') => at + 1,
            Some(b';') => comment_end(bytes, at).unwrap_or(bytes.len()),
            _ => return position,
        };
    }
}

/// The start of the line if only indentation precedes `position`; else `position`.
pub fn line_start(text: &str, position: u32) -> u32 {
    let before = text[..position as usize].trim_end_matches([' ', '\t']);
    if before.ends_with('\n') { before.len() as u32 } else { position }
}

#[inline(always)]
fn lex(bytes: &[u8], mut start: usize) -> Token {
    let token = |kind, mark, start: usize, end: usize| Token {
        kind,
        mark,
        span: Span::new(start as u32, end as u32),
    };
    let first = loop {
        match bytes.get(start) {
            None => return token(Kind::End, 0, bytes.len(), bytes.len()),
            Some(b' ' | b'\t' | b'\r' | b'\n') => start += 1,
            Some(&byte @ (b';' | b'/')) => match comment_end(bytes, start) {
                Some(end) => start = end,
                None => break byte,
            },
            Some(&byte) => break byte,
        }
    };
    let labelled = |kind, end: usize| match bytes.get(end) {
        Some(b':') => token(Kind::Label, 0, start, end + 1),
        _ => token(kind, 0, start, end),
    };
    if in_word(first) || first == b'+' {
        let mut end = word_end(bytes, start + 1);
        if !matches!(first, b'0'..=b'9' | b'-' | b'+') {
            return labelled(Kind::Word, end);
        }
        if bytes.get(end) == Some(&b'+') {
            end = word_end(bytes, end + 1);
        }
        return labelled(Kind::Number, end);
    }
    let kind = match first {
        b'%' => Kind::Local,
        b'@' => Kind::Global,
        b'!' => Kind::Meta,
        b'#' => Kind::Hash,
        b'"' => match string_end(bytes, start) {
            Some(end) => return labelled(Kind::String, end),
            None => return token(Kind::Mark, first, start, bytes.len()),
        },
        // A whole character, so that spans stay on boundaries.
        _ => return token(Kind::Mark, first, start, start + (first.leading_ones() as usize).max(1)),
    };
    let mut end = word_end(bytes, start + 1);
    match bytes.get(end) {
        Some(b'"') if end == start + 1 && matches!(first, b'%' | b'@') => {
            end = string_end(bytes, end).unwrap_or(end)
        }
        Some(b'\\') if first == b'!' => {
            while bytes.get(end) == Some(&b'\\') {
                end = word_end(bytes, end + 1);
            }
        }
        _ => {}
    }
    if end == start + 1 { token(Kind::Mark, first, start, end) } else { token(kind, 0, start, end) }
}

/// The tokens that start in a span.
pub fn tokens(text: &str, span: Span) -> impl Iterator<Item = Token> {
    let mut cursor = Cursor::new(&text[..span.end as usize], span.start);
    std::iter::from_fn(move || (cursor.token.kind != Kind::End).then(|| cursor.bump()))
}

/// A position in the text, with one token of lookahead.
#[derive(Clone)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub token: Token,
    /// The end of the token before.
    pub last: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: u32) -> Self {
        Self { text, token: lex(text.as_bytes(), at as usize), last: at }
    }

    /// Takes the current token.
    #[inline]
    pub fn bump(&mut self) -> Token {
        let token = self.token;
        self.jump(token.span.end);
        token
    }

    #[inline(never)]
    fn jump(&mut self, to: u32) {
        self.last = to;
        self.token = lex(self.text.as_bytes(), to as usize);
    }

    /// The token after the current one.
    pub fn peek(&self) -> Token {
        Self::new(self.text, self.token.span.end).token
    }

    /// Where the current token starts.
    pub fn here(&self) -> u32 {
        self.token.span.start
    }

    /// All that was taken from `start` on.
    pub fn since(&self, start: u32) -> Span {
        Span::new(start.min(self.last), self.last)
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.token.span.bytes(self.text)
    }

    /// The current token if it is a word, else nothing.
    pub fn word(&self) -> &'a [u8] {
        if self.token.kind == Kind::Word { self.bytes() } else { &[] }
    }

    pub fn at(&self, mark: u8) -> bool {
        self.token.mark == mark
    }

    pub fn at_group(&self) -> bool {
        matches!(self.token.mark, b'(' | b'[' | b'{' | b'<')
    }

    fn take_if(&mut self, wanted: bool) -> bool {
        if wanted {
            self.bump();
        }
        wanted
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        self.take_if(self.at(mark))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.take_if(self.word() == word.as_bytes())
    }

    pub fn eat_kind(&mut self, kind: Kind) -> Option<Token> {
        (self.token.kind == kind).then(|| self.bump())
    }

    #[inline]
    pub fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{}`", char::from(mark))) }
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[inline]
    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Parsed<Token> {
        self.eat_kind(kind).map_or_else(|| self.expected(what), Ok)
    }

    /// Whether another item of a list follows; if not, takes the closing mark. `first` is true at the start.
    #[inline]
    pub fn more(&mut self, first: &mut bool, close: u8) -> Parsed<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if !std::mem::take(first) && !self.eat(b',') {
            return self.expected(&format!("`,` or `{}`", char::from(close)));
        }
        Ok(true)
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        match (self.token.kind, self.token.mark) {
            (Kind::End, _) => fault(self.last, format!("expected {what}, but the file ends here")),
            (_, b'"') => fault(self.here(), "this string is never closed"),
            (_, b'*') => typed_pointer(self.here()),
            (_, b'(') if self.at_typed_pointer() => typed_pointer(self.here()),
            _ => {
                let found: String = self.token.span.of(self.text).chars().take(40).collect();
                let shown = found.replace(char::is_control, "\u{fffd}");
                fault(self.here(), format!("expected {what}, found `{shown}`"))
            }
        }
    }

    /// Whether these parentheses end the type of a pointer to a function.
    fn at_typed_pointer(&self) -> bool {
        let rest = &self.text[self.here() as usize..];
        rest.split_once(')').is_some_and(|(inside, after)| inside.contains('*') || after.starts_with('*'))
    }

    /// Jumps over the bracket that opens here. `found` sees the globals and metadata named inside.
    pub fn group(&mut self, found: impl FnMut(Token)) -> Parsed<()> {
        if !self.at_group() {
            return self.expected("an opening bracket");
        }
        self.skip(next_in_group, found)
    }

    /// Jumps over `(...)`, if that comes next.
    pub fn parentheses(&mut self) -> Parsed<()> {
        if self.at(b'(') { self.group(drop) } else { Ok(()) }
    }

    /// Jumps over the body that opens here.
    pub fn body(&mut self) -> Parsed<()> {
        if self.at(b'{') { self.skip(next_in_body, drop) } else { self.expected("`{`") }
    }

    fn skip(&mut self, seek: impl Fn(&[u8], usize) -> usize, mut found: impl FnMut(Token)) -> Parsed<()> {
        let (bytes, mut at, mut depth) = (self.text.as_bytes(), self.token.span.end as usize, 1u32);
        while depth > 0 {
            let next = seek(bytes, at);
            let Some(&byte) = bytes.get(next) else {
                let open = char::from(self.token.mark);
                return fault(self.here(), format!("the file ends before this `{open}` is closed"));
            };
            at = next + 1;
            match byte {
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' => depth -= 1,
                b';' | b'/' => match comment_end(bytes, next) {
                    Some(end) => at = end,
                    None => {
                        return fault(next as u32, "this `/` starts no comment, or one that is never closed");
                    }
                },
                b'*' => return typed_pointer(next as u32),
                b'"' => match string_end(bytes, next) {
                    Some(end) => at = end,
                    None => return fault(next as u32, "this string is never closed"),
                },
                _ => {
                    let token = lex(bytes, next);
                    at = token.span.end as usize;
                    found(token);
                }
            }
        }
        self.jump(at as u32);
        Ok(())
    }
}

pub fn typed_pointer<T>(at: u32) -> Parsed<T> {
    fault(
        at,
        "typed pointers are not supported; convert the file with `opt -S IN -o OUT.ll` (LLVM 17 or later)",
    )
}
