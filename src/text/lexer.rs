//! Tokens, read one at a time.

use std::borrow::Cow;

use super::words::{self, is_name_byte, starts_word};
use crate::ParseError;

pub type Result<T> = std::result::Result<T, ParseError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Quoted,
    /// `%name`
    Local,
    /// `@name`
    Symbol,
    Number,
    /// Punctuation.
    Mark,
    Newline,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As written, with sigil and quotes.
    pub text: &'a str,
    pub offset: usize,
}

/// A position in the text. A copy serves to look ahead or to come back.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    source: &'a str,
    /// The token that is yet to be taken.
    pub token: Token<'a>,
    /// The line of that token.
    pub line: u32,
    /// Inside parentheses a line break is a space.
    depth: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        let offset = source.len() - source.trim_start_matches('\u{feff}').len();
        let mut lexer =
            Self { source, token: Token { kind: Kind::Mark, text: "", offset }, line: 1, depth: 0 };
        lexer.take()?;
        Ok(lexer)
    }

    /// Returns the current token and reads the next.
    pub fn take(&mut self) -> Result<Token<'a>> {
        let taken = self.token;
        let bytes = self.source.as_bytes();
        let mut start = taken.offset + taken.text.len();
        self.line = self.line.saturating_add(u32::from(taken.kind == Kind::Newline));
        loop {
            match bytes.get(start) {
                Some(b' ' | b'\t' | b'\r') => start += 1,
                Some(b';') => start += memchr::memchr(b'\n', &bytes[start..]).unwrap_or(bytes.len() - start),
                Some(b'\n') if self.depth > 0 => {
                    (start, self.line) = (start + 1, self.line.saturating_add(1))
                }
                _ => break,
            }
        }
        let (kind, end) = self.scan(start)?;
        self.token = Token { kind, text: &self.source[start..end], offset: start };
        Ok(taken)
    }

    fn scan(&mut self, start: usize) -> Result<(Kind, usize)> {
        let rest = &self.source.as_bytes()[start..];
        let name_end =
            |skip: usize| start + skip + rest[skip..].iter().take_while(|&&it| is_name_byte(it)).count();
        let sigil = |byte| if byte == b'%' { Kind::Local } else { Kind::Symbol };
        Ok(match *rest {
            [] => (Kind::End, start),
            [b'\n', ..] => (Kind::Newline, start + 1),
            [first, ..] if starts_word(first) => (Kind::Word, name_end(1)),
            [first @ (b'%' | b'@'), second, ..] if is_name_byte(second) => (sigil(first), name_end(1)),
            [first @ (b'%' | b'@'), b'"', ..] => (sigil(first), self.string_end(start + 1)?),
            [b'%' | b'@', ..] => return Err(self.error_at(start + 1, "expected a name")),
            [b'"', ..] => (Kind::Quoted, self.string_end(start)?),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => (Kind::Number, name_end(1)),
            [b'-', b'>', ..] => (Kind::Mark, start + 2),
            [b'.', b'.', b'.', ..] => (Kind::Mark, start + 3),
            [first @ (b'(' | b')' | b'{' | b'}' | b',' | b':' | b'='), ..] => {
                self.depth =
                    (self.depth + usize::from(first == b'(')).saturating_sub(usize::from(first == b')'));
                (Kind::Mark, start + 1)
            }
            _ => {
                let character = self.source[start..].chars().next().unwrap_or_default();
                return Err(self.error_at(start, format!("unexpected character {character:?}")));
            }
        })
    }

    fn string_end(&self, quote: usize) -> Result<usize> {
        let rest = &self.source.as_bytes()[quote + 1..];
        match memchr::memchr2(b'"', b'\n', rest) {
            Some(length) if rest[length] == b'"' => Ok(quote + length + 2),
            _ => Err(self.error_at(quote, "this quote is not closed on its line")),
        }
    }

    /// The name that a token spells, without sigil, quotes and escapes.
    pub fn name(&self, token: Token<'a>) -> Result<Cow<'a, str>> {
        let text = token.text.strip_prefix(['%', '@']).unwrap_or(token.text);
        let Some(inner) = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) else {
            return Ok(text.into());
        };
        let mut pieces = inner.split('\\');
        let mut name = Cow::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let digits = piece.get(..2).filter(|digits| !digits.starts_with('+'));
            let Some(code) =
                digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(u8::is_ascii)
            else {
                return Err(self.error_at(token.offset, "a backslash needs two hex digits, from 00 to 7f"));
            };
            name.to_mut().push(code.into());
            name.to_mut().push_str(&piece[2..]);
        }
        Ok(name)
    }

    /// Takes the token if it is this word or mark.
    pub fn eat(&mut self, text: &str) -> Result<bool> {
        let found = self.token.text == text;
        if found {
            self.take()?;
        }
        Ok(found)
    }

    /// Takes the token if it is one of a table's words.
    pub fn eat_one_of<T: Copy>(&mut self, table: &[(T, &str)]) -> Result<Option<T>> {
        words::meaning(table, self.token.text).map(|meaning| self.take().map(|_| meaning)).transpose()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { self.take() } else { Err(self.expected(what)) }
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let token = self.expect_kind(Kind::Number, "a number")?;
        let message = || format!("`{}` is not a decimal integer that fits here", token.text);
        token.text.parse().map_err(|_| self.error_at(token.offset, message()))
    }

    /// `(item)`
    pub fn enclosed<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let value = item(self)?;
        self.expect(")")?;
        Ok(value)
    }

    /// `(item, item...)`
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect("(")?;
        while !self.eat(")")? {
            item(self)?;
            if self.token.text != ")" && !self.eat(",")? {
                return Err(self.expected("`,` or `)`"));
            }
        }
        Ok(())
    }

    pub fn skip_blank_lines(&mut self) -> Result<()> {
        while self.eat("\n")? {}
        Ok(())
    }

    pub fn expect_line_end(&self) -> Result<()> {
        if matches!(self.token.text, "\n" | "" | "}") {
            Ok(())
        } else {
            Err(self.expected("the end of the line"))
        }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let found = match self.token.kind {
            Kind::Newline => "the end of the line".into(),
            Kind::End => "the end of the file".into(),
            _ => format!("`{}`", &self.token.text[..self.token.text.floor_char_boundary(60)]),
        };
        self.error_at(self.token.offset, format!("expected {what}, found {found}"))
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ParseError {
        ParseError::at(self.source, offset, message)
    }
}
