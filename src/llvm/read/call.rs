//! `call`, `invoke` and `callbr`.

use super::body::{Reader, UNSTATED};
use super::inst::opcode;
use super::operand::starts_constant;
use super::undefined;
use crate::ir::{Call, EdgeKind, Effects, FuncId, Op, RcOp, Tail, Type, Value, ValueDef};
use crate::llvm::attrs::Facts;
use crate::llvm::callee::{Meaning, fits};
use crate::llvm::lex::{Kind, Parsed, Span, Token, fault, tokens, unquote};
use crate::llvm::source::{Role, Symbol, Traits};
use crate::llvm::types::{Shape, same, shape_of};

/// All that a call of such a callee may do.
pub fn effects(meaning: Meaning, facts: Facts) -> Effects {
    match meaning {
        Meaning::Intrinsic(effects) => effects,
        Meaning::Transfer => Effects::READS | Effects::WRITES | Effects::TRAPS | Effects::SYNCS,
        Meaning::Binary(_) => Effects::empty(),
        _ => facts.effects(),
    }
}

/// What is called.
#[derive(Default)]
struct Target {
    function: Option<FuncId>,
    /// The address, if the call is indirect, and the index of its mention.
    address: Option<(Value, usize)>,
    meaning: Meaning,
    facts: Facts,
}

impl Reader<'_, '_> {
    pub fn call(&mut self) -> Parsed<()> {
        let tail = match self.cursor.word() {
            b"tail" => Tail::May,
            b"musttail" => Tail::Must,
            b"notail" => Tail::Never,
            _ => Tail::Unmarked,
        };
        let keyword = self.cursor.bump().span.bytes(self.text);
        if tail != Tail::Unmarked {
            self.cursor.expect_word("call")?;
        }
        while let b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn" | b"reassoc" =
            self.cursor.word()
        {
            self.cursor.bump();
        }
        let convention = self.cursor.convention()?;
        self.cursor.attributes(|word| shape_of(word).is_some(), |_| Facts::empty())?;
        let result = self.cursor.ty()?;
        self.draft.result = (result.shape != Shape::Void).then(|| self.lower(result));
        let type_start = self.cursor.here();
        self.cursor.parentheses()?;
        let variadic = self.cursor.since(type_start).of(self.text).contains("...");

        let (first, callee) = (self.body.mentions.len(), self.cursor.token);
        let mut target = self.target()?;
        let mut call = Call { callee: target.function, tail, ..Call::default() };
        self.arguments(&mut call)?;
        let count = self.draft.args.len();
        self.mention(Span::at(self.cursor.last), Role::Attributes);
        let groups = &self.context.groups;
        let ends = |word: &[u8]| word == b"to" || opcode(word).is_some() || shape_of(word).is_some();
        let stated =
            self.cursor.attributes(ends, |group| groups.get(&group).copied().unwrap_or_default())?.facts;
        self.draft.traits.set(Traits::NO_UNWIND, stated.contains(Facts::NO_UNWIND));
        let only_funclet = self.bundles(&mut call)?;
        self.draft.tail = tail;
        self.successors(keyword)?;

        let plain = only_funclet && !self.draft.terminates && tail != Tail::Must;
        if plain && self.special(target.meaning, first, count) {
            return Ok(());
        }
        if let Some(id) = target.function {
            call.fixed |= !self.matches_signature(id, count, variadic)
                || !same(self.text, convention, self.context.source.headers[id].convention);
        }
        if let Some((address, mention)) = target.address {
            self.body.mentions[mention].role = Role::Arg(self.draft.args.len() as u32, address);
            self.draft.args.push(address);
        }
        target.facts |= if let Meaning::Rc(_) = target.meaning { stated & Facts::NO_UNWIND } else { stated };
        self.draft.effects = self.call_effects(&target);
        if callee.span.of(self.text) == "asm" {
            self.assembly(callee, count);
        }
        self.function.fixed |= tail == Tail::Must;
        self.draft.op = if keyword == b"callbr" { Op::Opaque } else { Op::Call(call) };
        Ok(())
    }

    fn target(&mut self) -> Parsed<Target> {
        let (token, source) = (self.cursor.token, self.context.source);
        let mut target = Target::default();
        let name = (token.kind == Kind::Global).then(|| token.name(self.text));
        let address = match name.map(|name| (source.symbols.get(&name), name)) {
            Some((Some(&Symbol::Function(id)), _)) => {
                let header = &source.headers[id];
                self.cursor.bump();
                self.mention(token.span, Role::Callee(Some(id)));
                return Ok(Target {
                    function: Some(id),
                    address: None,
                    meaning: header.meaning,
                    facts: header.facts,
                });
            }
            // Intrinsics need no declaration.
            Some((None, name)) => {
                let name = name.plain();
                if !name.starts_with("llvm.") {
                    return undefined(self.text, token);
                }
                self.cursor.bump();
                target.meaning = self.context.meanings.of(&name);
                let def = self.numbered_constant(token.span);
                self.constant(def, Type::Ptr)
            }
            // A local may be in any address space.
            _ if token.kind == Kind::Local => self.value(UNSTATED)?.0,
            _ => self.value(Type::Ptr)?.0,
        };
        target.address = Some((address, self.body.mentions.len()));
        self.mention(self.cursor.since(token.span.start), Role::Callee(None));
        Ok(target)
    }

    fn arguments(&mut self, call: &mut Call) -> Parsed<()> {
        let declared = call.callee.map_or(&[][..], |id| &self.context.source.headers[id].params);
        let mut first = true;
        self.cursor.expect(b'(')?;
        while self.cursor.more(&mut first, b')')? {
            if self.cursor.eat_word("...") {
                continue;
            }
            let (index, written) = (self.draft.args.len(), self.cursor.ty()?);
            let mut facts = self
                .cursor
                .attributes(|word| starts_constant(word) || shape_of(word).is_some(), |_| Facts::empty())?
                .facts;
            facts |= declared.get(index).map_or(Facts::empty(), |slot| slot.attrs.facts);
            let ty = self.lower(written);
            match written.shape {
                Shape::Metadata => {
                    self.metadata_operand(false)?;
                    let placeholder = self.constant(ValueDef::Undef, ty);
                    self.push_arg((placeholder, Span::at(self.cursor.last)));
                }
                _ => drop(self.arg(ty)?),
            }
            let bit = 1u16.checked_shl(index as u32).unwrap_or(0);
            call.sret |= index == 0 && facts.contains(Facts::SRET);
            call.uncaptured |= if facts.contains(Facts::UNCAPTURED) { bit } else { 0 };
            call.by_value |= if facts.contains(Facts::BY_VALUE) { bit } else { 0 };
            call.fixed |= facts.contains(Facts::FIXED);
        }
        Ok(())
    }

    /// Takes the operand bundles, and tells whether there is none but `funclet`.
    fn bundles(&mut self, call: &mut Call) -> Parsed<bool> {
        if !self.cursor.eat(b'[') {
            return Ok(true);
        }
        let (mut first, mut only_funclet, count) = (true, true, self.draft.args.len());
        while self.cursor.more(&mut first, b']')? {
            let tag = unquote(self.cursor.expect_kind(Kind::String, "a bundle")?.span.bytes(self.text));
            only_funclet &= &*tag == b"funclet";
            if &*tag == b"clang.arc.attachedcall" && self.attached_call()? {
                continue;
            }
            call.fixed |= !matches!(&*tag, b"funclet" | b"ptrauth" | b"kcfi");
            let mut first = true;
            self.cursor.expect(b'(')?;
            while self.cursor.more(&mut first, b')')? {
                if self.cursor.eat_word("metadata") {
                    self.metadata_operand(false)?;
                } else {
                    self.typed_arg()?;
                }
            }
        }
        match u16::try_from(self.draft.args.len() - count) {
            Ok(extra) => call.extra = extra,
            Err(_) => {
                return fault(self.cursor.last, "bundles may hold at most 65535 operands");
            }
        }
        Ok(only_funclet)
    }

    /// Takes the operand of an `attachedcall` bundle, unless its meaning is unknown.
    fn attached_call(&mut self) -> Parsed<bool> {
        let mut ahead = self.cursor.clone();
        if !(ahead.eat(b'(') && ahead.eat_word("ptr") && ahead.token.kind == Kind::Global) {
            return Ok(false);
        }
        let name = ahead.bump();
        let Some(&Symbol::Function(id)) = self.context.source.symbols.get(&name.name(self.text)) else {
            return Ok(false);
        };
        let Meaning::Rc(op @ (RcOp::RetainRv | RcOp::ClaimRv)) = self.context.source.headers[id].meaning
        else {
            return Ok(false);
        };
        ahead.expect(b')')?;
        self.cursor = ahead;
        if self.draft.result == Some(Type::Ptr) {
            self.draft.attached = Some(op);
            self.draft.traits |= Traits::BUNDLED;
            self.body.counts = true;
        }
        Ok(true)
    }

    fn successors(&mut self, keyword: &[u8]) -> Parsed<()> {
        self.draft.terminates = matches!(keyword, b"invoke" | b"callbr");
        if !self.draft.terminates {
            return Ok(());
        }
        self.cursor.expect_word("to")?;
        if keyword == b"callbr" {
            self.edge(EdgeKind::Fixed)?;
            return self.fixed_edges();
        }
        self.edge(EdgeKind::Normal)?;
        self.cursor.expect_word("unwind")?;
        self.edge(EdgeKind::Unwind)
    }

    fn arg_types(&self, count: usize) -> impl Iterator<Item = Type> {
        self.draft.args[..count].iter().map(|&arg| self.function.values[arg].ty)
    }

    /// Makes the draft what the callee's name stands for, if its `count` arguments and its result fit that.
    fn special(&mut self, meaning: Meaning, first: usize, count: usize) -> bool {
        let result = self.draft.result;
        let takes = |types: &[Type]| self.arg_types(count).eq(types.iter().copied());
        let is_count = |&arg: &Value| matches!(self.function.values[arg].def, ValueDef::Int(0..));
        let (op, kept) = match (meaning, result) {
            (Meaning::Rc(RcOp::Fused(_)), _) if !self.draft.args[..count].iter().skip(1).all(is_count) => {
                return false;
            }
            (Meaning::Rc(op), _) if fits(self.context.runtime, op, self.arg_types(count), result) => {
                (Op::Rc(op), 0..count)
            }
            (Meaning::Keep, None) => (Op::Keep, 0..count),
            (Meaning::Marker | Meaning::Nothing, None) => (Op::Nop, 0..0),
            (Meaning::Lifetime, None) => (Op::Nop, count.saturating_sub(1)..count),
            (Meaning::Cast, Some(Type::Ptr)) if takes(&[Type::Ptr]) => (Op::Copy, 0..1),
            (Meaning::Binary(op), Some(ty)) if takes(&[ty, ty]) && !ty.holds_pointer() => {
                (Op::Binary(op), 0..2)
            }
            _ => return false,
        };
        if kept.len() != self.draft.args.len() {
            self.rearrange(first, |index| {
                kept.contains(&(index as usize)).then(|| index - kept.start as u32)
            });
        }
        self.draft.op = op;
        self.draft.traits.set(Traits::MARKER, meaning == Meaning::Marker);
        self.draft.traits.set(Traits::CAST, meaning == Meaning::Cast);
        self.body.counts |=
            matches!(meaning, Meaning::Rc(_) | Meaning::Keep | Meaning::Marker | Meaning::Cast);
        true
    }

    fn matches_signature(&self, callee: FuncId, count: usize, variadic: bool) -> bool {
        let declared = self.context.source.headers[callee].body.is_none();
        let callee = &self.context.signatures[callee];
        let fixed = if callee.variadic { count.min(callee.params.len()) } else { count };
        // It is common to call a variadic declaration, such as `objc_msgSend`, through a plain type,
        // or to ignore its result.
        (variadic == callee.variadic || declared && !variadic)
            && (self.draft.result == callee.result.map(|result| result.ty)
                || declared && self.draft.result.is_none())
            && self.arg_types(fixed).eq(callee.params.iter().map(|param| param.ty))
    }

    fn call_effects(&mut self, target: &Target) -> Effects {
        let mut effects = effects(target.meaning, target.facts);
        let is_false = |&arg: &Value| self.function.values[arg].def == ValueDef::Int(0);
        if target.meaning == Meaning::Transfer && self.draft.args.get(3).is_some_and(is_false) {
            effects -= Effects::SYNCS;
        }
        // A recursive call is never moved, so all that matters is whether it comes back.
        if target.function == Some(self.id) && target.facts.contains(Facts::WILL_RETURN) {
            effects -= Effects::TRAPS;
        }
        // Other functions find such a frame by the name of its function.
        self.function.fixed |= effects.contains(Effects::FRAME)
            && target.function.is_none_or(|id| {
                let name = &self.context.signatures[id].name;
                name.starts_with("llvm.local") || name.starts_with("llvm.coro")
            });
        effects
    }

    /// Inline assembly may do anything, and may define symbols, so it cannot be copied.
    fn assembly(&mut self, keyword: Token, count: usize) {
        let text = self.text;
        let rest = tokens(text, Span::new(keyword.span.start, self.cursor.last));
        let mut strings = rest.filter(|token| token.kind == Kind::String).map(|token| token.span);
        let (code, constraints) = (strings.next().unwrap_or_default(), strings.next().unwrap_or_default());
        let is_marker = self.context.marker.is_some_and(|marker| same(text, marker, code))
            || code.of(text).contains("marker for objc_retainAutorelease");
        let bare = count == 0 && self.draft.result.is_none() && constraints.of(text) == "\"\"";
        self.draft.traits.set(Traits::HANDSHAKE, is_marker && bare);
        self.draft.effects |= Effects::UNKNOWN;
        self.function.fixed |= !is_marker && code.of(text).contains(':');
    }
}
