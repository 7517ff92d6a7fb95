//! The top level of a module. Bodies, initializers and metadata are jumped over.

use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Seen;
use crate::ir::{FuncId, Global, GlobalData, Linkage};
use crate::llvm::attrs::Facts;
use crate::llvm::callee::Meaning;
use crate::llvm::lex::{Cursor, Kind, Parsed, Span, Token};
use crate::llvm::metadata::Metadata;
use crate::llvm::source::{BodyStart, Header, Slot, Symbol, Variable};
use crate::llvm::types::{Ty, shape_of};

/// All that a module, or a part of one, has outside its bodies.
#[derive(Default)]
pub struct Outline<'a> {
    /// In the order of the text.
    pub symbols: Vec<(Token, Symbol)>,
    pub globals: PrimaryMap<Global, GlobalData>,
    pub variables: PrimaryMap<Global, Variable>,
    pub variable_groups: Vec<(Global, u32)>,
    pub headers: PrimaryMap<FuncId, Header>,
    pub types: Vec<(Token, Option<Ty>)>,
    pub groups: HashMap<u32, Facts>,
    pub metadata: Metadata,
    pub data_layout: Option<&'a str>,
    pub triple: Option<&'a str>,
    pub seen: Seen,
    /// How far lines have been counted. After a scan, this is where the next entity starts.
    pub end: u32,
    /// The line ends from the start of the part to there.
    lines: u32,
}

fn starts_entity(word: &[u8]) -> bool {
    matches!(
        word,
        b"define"
            | b"declare"
            | b"attributes"
            | b"target"
            | b"source_filename"
            | b"module"
            | b"uselistorder"
            | b"uselistorder_bb"
            | [b'$', ..]
    )
}

/// The words before a function's convention or a variable's `global`.
#[derive(Default)]
struct Prefix {
    linkage: Linkage,
    dso_local: bool,
    external: bool,
    may_be_null: bool,
    initialized_elsewhere: bool,
}

impl Prefix {
    fn read(cursor: &mut Cursor) -> Parsed<Self> {
        let mut prefix = Self::default();
        loop {
            match cursor.word() {
                b"private" | b"internal" => prefix.linkage = Linkage::Internal,
                b"weak" | b"linkonce" | b"common" => prefix.linkage = Linkage::Replaceable,
                b"weak_odr" | b"linkonce_odr" | b"available_externally" => {
                    prefix.linkage = Linkage::Equivalent
                }
                b"extern_weak" => {
                    (prefix.linkage, prefix.external, prefix.may_be_null) = (Linkage::Replaceable, true, true)
                }
                b"external" => prefix.external = true,
                b"externally_initialized" => prefix.initialized_elsewhere = true,
                b"dso_local" | b"hidden" | b"protected" => prefix.dso_local = true,
                b"appending"
                | b"dso_preemptable"
                | b"default"
                | b"dllimport"
                | b"dllexport"
                | b"thread_local"
                | b"unnamed_addr"
                | b"local_unnamed_addr"
                | b"addrspace" => {}
                _ => return Ok(prefix),
            }
            cursor.bump();
            cursor.parentheses()?;
        }
    }
}

impl<'a> Outline<'a> {
    /// Scans the entities that start from `start` on and before `end`.
    pub fn scan(text: &'a str, start: u32, end: u32) -> Parsed<Self> {
        let (mut outline, mut cursor) = (Self { end: start, ..Self::default() }, Cursor::new(text, start));
        while cursor.here() < end {
            outline.entity(&mut cursor)?;
        }
        outline.count_lines(text, cursor.here());
        Ok(outline)
    }

    /// Adds the part that starts where this one ends.
    pub fn append(&mut self, next: Self) {
        let (globals, functions) = (self.globals.len(), self.headers.len());
        let moved = |global: Global| Global::new(globals + global.index());
        self.symbols.extend(next.symbols.into_iter().map(|(name, symbol)| match symbol {
            Symbol::Variable(global) => (name, Symbol::Variable(moved(global))),
            Symbol::Function(id) => (name, Symbol::Function(FuncId::new(functions + id.index()))),
            Symbol::Alias => (name, symbol),
        }));
        self.variable_groups.extend(next.variable_groups.iter().map(|&(it, group)| (moved(it), group)));
        for ((_, global), (_, variable)) in next.globals.into_iter().zip(next.variables) {
            self.globals.push(global);
            self.variables.push(variable);
        }
        for (_, mut header) in next.headers {
            header.body.iter_mut().for_each(|body| body.line += self.lines);
            self.headers.push(header);
        }
        self.types.extend(next.types);
        self.groups.extend(next.groups);
        self.metadata.append(next.metadata);
        self.data_layout = next.data_layout.or(self.data_layout);
        self.triple = next.triple.or(self.triple);
        self.seen.append(next.seen);
        (self.end, self.lines) = (next.end, self.lines + next.lines);
    }

    /// The line ends from the start of the part up to a position that is not behind the last one.
    fn count_lines(&mut self, text: &str, to: u32) -> u32 {
        let span = Span::new(std::mem::replace(&mut self.end, to), to);
        self.lines += memchr::memchr_iter(b'\n', span.bytes(text)).count() as u32;
        self.lines
    }

    fn entity(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let text = cursor.text;
        let string = |cursor: &mut Cursor| {
            Ok(cursor.expect_kind(Kind::String, "a string")?.span.of(text).trim_matches('"'))
        };
        match (cursor.token.kind, cursor.word()) {
            (Kind::Meta, _) => self.node(cursor)?,
            (Kind::Global, _) => self.variable(cursor)?,
            (_, b"define" | b"declare") => self.function(cursor)?,
            (Kind::Local, _) => {
                let name = cursor.bump();
                cursor.expect(b'=')?;
                cursor.expect_word("type")?;
                self.types.push((name, if cursor.eat_word("opaque") { None } else { Some(cursor.ty()?) }));
            }
            (_, b"attributes") => {
                cursor.bump();
                let number = cursor.expect_kind(Kind::Hash, "an attribute group")?.number(text);
                cursor.expect(b'=')?;
                cursor.expect(b'{')?;
                let facts = cursor.attributes(|_| false, |_| Facts::empty())?.facts;
                cursor.expect(b'}')?;
                self.groups.extend(number.map(|number| (number, facts)));
            }
            (_, b"target" | b"source_filename" | b"module") => {
                cursor.bump();
                let key = cursor.eat_kind(Kind::Word).map(|key| key.span.of(text));
                cursor.eat(b'=');
                match (key, string(cursor)?) {
                    (Some("datalayout"), value) => self.data_layout = Some(value),
                    (Some("triple"), value) => self.triple = Some(value),
                    _ => {}
                }
            }
            (_, b"uselistorder" | b"uselistorder_bb") => self.seen.use_orders.push(cursor.use_order()?),
            (_, [b'$', ..]) => {
                cursor.bump();
                cursor.eat_kind(Kind::String);
                cursor.expect(b'=')?;
                cursor.expect_word("comdat")?;
                cursor.expect_kind(Kind::Word, "a kind of comdat")?;
            }
            // An entry of a ThinLTO summary: `^0 = kind: value`.
            _ if cursor.eat(b'^') => {
                cursor.expect_kind(Kind::Number, "a number")?;
                cursor.expect(b'=')?;
                cursor.expect_kind(Kind::Label, "a kind of summary")?;
                if cursor.eat_kind(Kind::Number).is_none() {
                    cursor.group(drop)?;
                }
            }
            _ => return cursor.expected("LLVM IR, such as `define`, `declare` or a global"),
        }
        Ok(())
    }

    fn node(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (text, name) = (cursor.text, cursor.bump());
        cursor.expect(b'=')?;
        let node = cursor.node(|token| self.seen.note(text, token))?;
        match (name.number(text), name.bare().bytes(text)) {
            (Some(number), _) => self.metadata.nodes.push((number, node)),
            (_, b"llvm.module.flags") => self.metadata.flags = node,
            (_, b"llvm.ident") => self.metadata.ident = node,
            _ => {}
        }
        Ok(())
    }

    fn attachments(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let text = cursor.text;
        while cursor.token.kind == Kind::Meta && cursor.peek().mark != b'=' {
            cursor.bump();
            cursor.node(|token| self.seen.note(text, token))?;
        }
        Ok(())
    }

    fn variable(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (text, name) = (cursor.text, cursor.bump());
        cursor.expect(b'=')?;
        let prefix = Prefix::read(cursor)?;
        let kind = cursor.word();
        if !matches!(kind, b"global" | b"constant" | b"alias" | b"ifunc") {
            return cursor.expected("`global`, `constant`, `alias` or `ifunc`");
        }
        cursor.bump();
        let ty = cursor.ty()?;
        let is_alias = matches!(kind, b"alias" | b"ifunc");
        if is_alias {
            cursor.parentheses()?;
            cursor.expect(b',')?;
            if shape_of(cursor.word()).is_some() {
                cursor.ty()?;
            }
        }
        if is_alias || !prefix.external {
            cursor.constant(&mut self.seen)?;
        }
        let mut align = None;
        while cursor.eat(b',') {
            if cursor.token.kind == Kind::Meta {
                self.attachments(cursor)?;
                continue;
            }
            match cursor.expect_kind(Kind::Word, "a property of the global")?.span.bytes(text) {
                b"align" => align = cursor.expect_kind(Kind::Number, "a number")?.number(text),
                b"section" | b"partition" | b"code_model" => {
                    cursor.expect_kind(Kind::String, "a string")?;
                }
                _ => cursor.parentheses()?,
            }
        }
        if is_alias {
            self.symbols.push((name, Symbol::Alias));
            return Ok(());
        }
        let global = self.globals.next_key();
        let attrs = cursor.attributes(
            |_| true,
            |group| {
                self.variable_groups.push((global, group));
                Facts::empty()
            },
        )?;
        self.globals.push(GlobalData {
            name: name.name(text).plain(),
            constant: kind == b"constant" && !prefix.initialized_elsewhere,
            inert: attrs.facts.contains(Facts::INERT),
        });
        self.variables.push(Variable {
            name,
            ty: (!prefix.may_be_null).then_some(ty),
            align,
            extent: OnceLock::new(),
        });
        self.symbols.push((name, Symbol::Variable(global)));
        Ok(())
    }

    fn function(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (text, keyword) = (cursor.text, cursor.bump());
        self.attachments(cursor)?;
        let linkage_start = cursor.last;
        let prefix = Prefix::read(cursor)?;
        let linkage_span = cursor.since(linkage_start);
        let convention = cursor.convention()?;
        let attrs_start = cursor.last;
        let attrs = cursor.attributes(|word| shape_of(word).is_some(), |_| Facts::empty())?;
        let result = Slot { attrs_span: cursor.since(attrs_start), ty: cursor.ty()?, attrs, name: None };
        let name = cursor.expect_kind(Kind::Global, "the function's name")?;
        let (params, variadic) = parameters(cursor)?;
        let params_end = cursor.last;

        let (mut facts, mut groups) = (Facts::empty(), SmallVec::new());
        let takes_constant = |word: &[u8]| matches!(word, b"prefix" | b"prologue" | b"personality");
        loop {
            let group = |group| {
                groups.push(group);
                Facts::empty()
            };
            facts |= cursor.attributes(|word| takes_constant(word) || starts_entity(word), group)?.facts;
            if !takes_constant(cursor.word()) {
                break;
            }
            if cursor.bump().span.of(text) != "personality" {
                facts |= Facts::FIXED;
            }
            cursor.ty()?;
            cursor.constant(&mut self.seen)?;
        }
        let mut body = None;
        if keyword.span.of(text) == "define" {
            self.attachments(cursor)?;
            let open = cursor.token.span.end;
            cursor.body()?;
            let before = self.count_lines(text, open);
            let lines = self.count_lines(text, cursor.last) - before;
            body = Some(BodyStart { open, line: before + 1, lines });
        }
        let id = self.headers.push(Header {
            span: cursor.since(keyword.span.start),
            linkage_span,
            linkage: prefix.linkage,
            dso_local: prefix.dso_local,
            convention,
            result,
            name,
            params,
            variadic,
            params_end,
            facts,
            groups,
            body,
            meaning: Meaning::Unknown,
        });
        self.symbols.push((name, Symbol::Function(id)));
        Ok(())
    }
}

/// Takes the parameters, and tells whether more may follow them.
fn parameters(cursor: &mut Cursor) -> Parsed<(Box<[Slot]>, bool)> {
    let (mut params, mut variadic, mut first) = (SmallVec::<[Slot; 8]>::new(), false, true);
    cursor.expect(b'(')?;
    while cursor.more(&mut first, b')')? {
        variadic = cursor.eat_word("...");
        if !variadic {
            let ty = cursor.ty()?;
            let attrs = cursor.attributes(|_| false, |_| Facts::empty())?;
            params.push(Slot {
                ty,
                attrs,
                attrs_span: cursor.since(ty.span.end),
                name: cursor.eat_kind(Kind::Local),
            });
        }
    }
    Ok((params[..].into(), variadic))
}

impl Cursor<'_> {
    /// Takes a `uselistorder` directive, which ends with its list of indices.
    pub(super) fn use_order(&mut self) -> Parsed<Span> {
        let start = self.bump().span.start;
        while !(self.eat(b',') && self.at(b'{')) {
            match self.token.kind {
                Kind::End => return self.expected("a list of indices"),
                _ if self.at_group() => self.group(drop)?,
                _ => drop(self.bump()),
            }
        }
        self.group(drop)?;
        Ok(self.since(start))
    }
}
