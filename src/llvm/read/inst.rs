//! The grammar and the effects of every instruction but the calls.

use smallvec::SmallVec;

use super::body::{Reader, UNSTATED};
use crate::ir::{BinaryOp, Comparison, EdgeKind, Effects, Op, Type, Value, ValueDef};
use crate::llvm::attrs::Extent;
use crate::llvm::lex::{Kind, Parsed, fault};
use crate::llvm::source::{Role, Traits};
use crate::llvm::types::{Shape, lanes, shape_of};

/// Instructions, as far as their grammar or meaning differs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Call,
    Load,
    Store,
    Offset,
    Alloca,
    Phi,
    Select,
    Compare,
    Bitcast,
    Cast,
    Binary(BinaryOp),
    Divide {
        signed: bool,
    },
    OtherBinary,
    /// Its result has the type of its first operand.
    Update,
    /// The type of its result is not spelled out.
    Extract,
    Atomic,
    Fence,
    VaArg,
    Br,
    Switch,
    IndirectBr,
    Ret,
    Resume,
    Unreachable,
    LandingPad,
    CatchPad,
    CleanupPad,
    CatchSwitch,
    CatchRet,
    CleanupRet,
}

/// The instruction that starts with this word.
pub fn opcode(word: &[u8]) -> Option<Opcode> {
    use Opcode::*;
    Some(match word {
        b"call" | b"tail" | b"notail" | b"musttail" | b"invoke" | b"callbr" => Call,
        b"load" => Load,
        b"store" => Store,
        b"getelementptr" => Offset,
        b"alloca" => Alloca,
        b"phi" => Phi,
        b"select" => Select,
        b"icmp" | b"fcmp" => Compare,
        b"bitcast" => Bitcast,
        b"trunc" | b"zext" | b"sext" | b"fptrunc" | b"fpext" | b"fptoui" | b"fptosi" | b"uitofp"
        | b"sitofp" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"addrspacecast" => Cast,
        b"add" => Binary(BinaryOp::Add),
        b"sub" => Binary(BinaryOp::Sub),
        b"mul" => Binary(BinaryOp::Mul),
        b"and" => Binary(BinaryOp::And),
        b"or" => Binary(BinaryOp::Or),
        b"xor" => Binary(BinaryOp::Xor),
        b"shl" => Binary(BinaryOp::Shl),
        b"lshr" => Binary(BinaryOp::Lshr),
        b"ashr" => Binary(BinaryOp::Ashr),
        b"fadd" => Binary(BinaryOp::Fadd),
        b"fmul" => Binary(BinaryOp::Fmul),
        b"udiv" | b"urem" => Divide { signed: false },
        b"sdiv" | b"srem" => Divide { signed: true },
        b"fsub" | b"fdiv" | b"frem" => OtherBinary,
        b"fneg" | b"freeze" | b"insertvalue" | b"insertelement" => Update,
        b"extractvalue" | b"extractelement" | b"shufflevector" => Extract,
        b"cmpxchg" | b"atomicrmw" => Atomic,
        b"fence" => Fence,
        b"va_arg" => VaArg,
        b"br" => Br,
        b"switch" => Switch,
        b"indirectbr" => IndirectBr,
        b"ret" => Ret,
        b"resume" => Resume,
        b"unreachable" => Unreachable,
        b"landingpad" => LandingPad,
        b"catchpad" => CatchPad,
        b"cleanuppad" => CleanupPad,
        b"catchswitch" => CatchSwitch,
        b"catchret" => CatchRet,
        b"cleanupret" => CleanupRet,
        _ => return None,
    })
}

bitflags::bitflags! {
    /// The words between an opcode and its first type that matter here.
    #[derive(Clone, Copy)]
    struct Flags: u8 {
        const VOLATILE = 1;
        const REASSOCIATE = 1 << 1;
        const NO_SIGNED_ZEROS = 1 << 2;
        const IN_ARGUMENTS = 1 << 3;
    }
}

const MEMORY: Effects = Effects::READS.union(Effects::WRITES);

impl Reader<'_, '_> {
    /// Reads an instruction, from its opcode up to its metadata, into the draft.
    pub fn instruction(&mut self) -> Parsed<()> {
        let Some(opcode) = opcode(self.cursor.word()) else {
            let ends = self.cursor.at(b'}') || self.cursor.token.kind == Kind::Label;
            return self.cursor.expected(if ends {
                "a terminator to end the block"
            } else {
                "an instruction"
            });
        };
        if opcode == Opcode::Call {
            return self.call();
        }
        let word = self.cursor.bump().span.bytes(self.text);
        match opcode {
            Opcode::Load => self.load(),
            Opcode::Store => self.store(),
            Opcode::Offset => self.offset(),
            Opcode::Alloca => self.alloca(),
            Opcode::Phi => self.phi(),
            Opcode::Compare => self.compare(word == b"icmp"),
            Opcode::Bitcast | Opcode::Cast => self.cast(opcode),
            Opcode::Binary(_) | Opcode::Divide { .. } | Opcode::OtherBinary => self.binary(opcode),
            Opcode::Select | Opcode::Update | Opcode::Extract | Opcode::Atomic => self.operand_list(opcode),
            Opcode::Fence => {
                self.draft.effects = MEMORY | Effects::SYNCS;
                self.ordering().map(drop)
            }
            Opcode::VaArg => {
                self.typed_arg()?;
                self.cursor.expect(b',')?;
                (self.draft.result, self.draft.effects) = (Some(self.ty()?), MEMORY | Effects::TRAPS);
                Ok(())
            }
            Opcode::LandingPad => self.landing_pad(),
            Opcode::CatchPad | Opcode::CleanupPad => self.funclet_pad(opcode),
            _ => self.terminator(opcode),
        }
    }

    fn flags(&mut self) -> Parsed<Flags> {
        let mut flags = Flags::empty();
        while self.cursor.token.kind == Kind::Word && shape_of(self.cursor.bytes()).is_none() {
            flags |= match self.cursor.bump().span.bytes(self.text) {
                b"volatile" => Flags::VOLATILE,
                b"reassoc" => Flags::REASSOCIATE,
                b"nsz" => Flags::NO_SIGNED_ZEROS,
                b"fast" => Flags::REASSOCIATE | Flags::NO_SIGNED_ZEROS,
                b"inalloca" => Flags::IN_ARGUMENTS,
                _ => Flags::empty(),
            };
            self.cursor.parentheses()?;
        }
        Ok(flags)
    }

    /// Takes a comma, unless metadata follows it.
    fn comma(&mut self) -> bool {
        if !self.cursor.at(b',') {
            return false;
        }
        let before = self.cursor.clone();
        self.cursor.bump();
        let taken = self.cursor.token.kind != Kind::Meta;
        if !taken {
            self.cursor = before;
        }
        taken
    }

    /// Takes the scope and orderings of an atomic instruction, and tells whether they order other accesses.
    fn ordering(&mut self) -> Parsed<bool> {
        let mut orders = false;
        loop {
            match self.cursor.word() {
                b"acquire" | b"release" | b"acq_rel" | b"seq_cst" => orders = true,
                b"syncscope" | b"unordered" | b"monotonic" => {}
                _ => return Ok(orders),
            }
            self.cursor.bump();
            self.cursor.parentheses()?;
        }
    }

    fn alignment(&mut self) -> Parsed<Option<u32>> {
        self.cursor.expect_word("align")?;
        Ok(self.cursor.expect_kind(Kind::Number, "a number")?.number(self.text))
    }

    fn load(&mut self) -> Parsed<()> {
        let flags = self.flags()?;
        let ty = self.cursor.ty()?;
        self.cursor.expect(b',')?;
        let address = self.typed_arg()?;
        let syncs = self.ordering()? || flags.contains(Flags::VOLATILE);
        let align = if self.comma() { self.alignment()? } else { None };
        let there = self.extent(self.draft.args[0]);
        let safe = there.bytes > 0 && {
            let needed = self.extent_of(ty, align);
            (1..=there.bytes).contains(&needed.bytes) && needed.align <= there.align.max(1)
        };
        self.draft.op = if address == Type::Ptr { Op::Load { immutable: false } } else { Op::Opaque };
        self.draft.result = Some(self.lower(ty));
        self.draft.effects = Effects::READS;
        self.draft.effects.set(Effects::TRAPS, !safe);
        self.draft.effects.set(Effects::SYNCS, syncs);
        Ok(())
    }

    fn store(&mut self) -> Parsed<()> {
        let (flags, first) = (self.flags()?, self.body.mentions.len());
        self.typed_arg()?;
        self.cursor.expect(b',')?;
        let op = if self.typed_arg()? == Type::Ptr { Op::Store } else { Op::Opaque };
        self.rearrange(first, |index| Some(1 - index));
        let end = self.cursor.last;
        self.ordering()?;
        (self.draft.op, self.draft.effects) = (op, Effects::WRITES);
        self.draft.effects.set(Effects::SYNCS, self.cursor.last != end || flags.contains(Flags::VOLATILE));
        if self.comma() { self.alignment().map(drop) } else { Ok(()) }
    }

    fn integer(&self, value: Value) -> Option<i64> {
        if let ValueDef::Int(value) = self.function.values[value].def { Some(value) } else { None }
    }

    fn offset(&mut self) -> Parsed<()> {
        self.flags()?;
        let (element, first) = (self.cursor.ty()?, self.body.mentions.len());
        self.cursor.expect(b',')?;
        let base = self.typed_arg()?;
        let mut scalar = true;
        while self.comma() {
            scalar &= matches!(self.typed_arg()?, Type::Int(_));
        }
        self.draft.result = Some(if scalar { base } else { UNSTATED });
        if !scalar || base != Type::Ptr {
            return Ok(());
        }
        let indices: Option<SmallVec<[i64; 4]>> =
            self.draft.args[1..].iter().map(|&arg| self.integer(arg)).collect();
        let zero = indices.as_ref().is_some_and(|indices| indices.iter().all(|&index| index == 0));
        let distance =
            |indices: SmallVec<_>| i32::try_from(self.context.types.layout(element)?.offset(&indices)?).ok();
        let distance = if zero { Some(0) } else { indices.and_then(distance) };
        self.draft.op = if zero { Op::Copy } else { Op::Offset(distance) };
        if let Some(distance) = distance {
            self.rearrange(first, |index| (index == 0).then_some(0));
            if let Ok(distance) = u32::try_from(distance) {
                let Extent { bytes, align } = self.extent(self.draft.args[0]);
                let align = 1 << (align.max(1) | distance).trailing_zeros();
                self.draft.extent = Extent { bytes: bytes.saturating_sub(distance), align };
            }
        }
        Ok(())
    }

    fn alloca(&mut self) -> Parsed<()> {
        let (flags, first) = (self.flags()?, self.body.mentions.len());
        let (ty, mut align) = (self.cursor.ty()?, None);
        (self.draft.op, self.draft.result) = (Op::Alloca, Some(Type::Ptr));
        while self.comma() {
            if self.cursor.word() == b"align" {
                align = self.alignment()?;
            } else if self.cursor.eat_word("addrspace") {
                if self.cursor.peek().number(self.text) != Some(0) {
                    (self.draft.op, self.draft.result, self.draft.effects) =
                        (Op::Opaque, Some(UNSTATED), Effects::FRAME);
                }
                self.cursor.parentheses()?;
            } else {
                self.typed_arg()?;
            }
        }
        let count = self.draft.args.first().map_or(Some(1), |&count| self.integer(count));
        if flags.contains(Flags::IN_ARGUMENTS) {
            self.draft.effects = Effects::FRAME;
        } else if let Some(count) = count {
            self.rearrange(first, |_| None);
            let Extent { bytes, align } = self.extent_of(ty, align);
            let bytes = u32::try_from(count).ok().and_then(|count| bytes.checked_mul(count));
            self.draft.extent = Extent { bytes: bytes.unwrap_or(0), align };
        }
        Ok(())
    }

    fn phi(&mut self) -> Parsed<()> {
        self.flags()?;
        let ty = self.ty()?;
        (self.draft.is_phi, self.draft.result) = (true, Some(ty));
        let mut more = self.cursor.at(b'[');
        while more {
            self.cursor.expect(b'[')?;
            let (value, span) = self.value(ty)?;
            self.mention(span, Role::Incoming(value));
            self.cursor.expect(b',')?;
            let (block, span) = self.block_name()?;
            self.mention(span, Role::From(block));
            self.cursor.expect(b']')?;
            more = self.comma();
        }
        Ok(())
    }

    /// Takes `a, b`.
    fn pair(&mut self, ty: Type) -> Parsed<Value> {
        self.arg(ty)?;
        self.cursor.expect(b',')?;
        self.arg(ty)
    }

    fn compare(&mut self, exact: bool) -> Parsed<()> {
        self.cursor.eat_word("samesign");
        let comparison = match self.cursor.word() {
            b"eq" if exact => Comparison::Eq,
            b"ne" if exact => Comparison::Ne,
            b"slt" => Comparison::Lt,
            _ => Comparison::Other,
        };
        self.flags()?;
        let written = self.cursor.ty()?;
        let ty = self.lower(written);
        (self.draft.op, self.draft.result) = match written.shape {
            Shape::Vector => (Op::Opaque, Some(UNSTATED)),
            _ => (Op::Compare(comparison), Some(Type::Int(1))),
        };
        self.pair(ty).map(drop)
    }

    fn cast(&mut self, opcode: Opcode) -> Parsed<()> {
        self.flags()?;
        let from = self.typed_arg()?;
        self.cursor.expect_word("to")?;
        let to = self.ty()?;
        self.draft.result = Some(to);
        if opcode == Opcode::Bitcast && (from, to) == (Type::Ptr, Type::Ptr) {
            (self.draft.op, self.draft.extent) = (Op::Copy, self.extent(self.draft.args[0]));
        }
        Ok(())
    }

    fn binary(&mut self, opcode: Opcode) -> Parsed<()> {
        let flags = self.flags()?;
        let written = self.cursor.ty()?;
        let ty = self.lower(written);
        let right = self.pair(ty)?;
        self.draft.result = Some(ty);
        match opcode {
            _ if ty.holds_pointer() => return fault(written.span.start, "arithmetic needs numbers"),
            Opcode::Binary(op @ (BinaryOp::Fadd | BinaryOp::Fmul)) => {
                // The identities of wider formats have no decimal spelling.
                let narrow =
                    matches!(lanes(self.text, written.span).1, "half" | "bfloat" | "float" | "double");
                let free = flags.contains(Flags::REASSOCIATE | Flags::NO_SIGNED_ZEROS);
                self.draft.op = if narrow && free { Op::Binary(op) } else { Op::Opaque };
            }
            Opcode::Binary(op) => self.draft.op = Op::Binary(op),
            Opcode::Divide { signed } => {
                let safe =
                    self.integer(right).is_some_and(|divisor| divisor != 0 && !(signed && divisor == -1));
                self.draft.effects.set(Effects::TRAPS, !safe);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes typed operands, then any indices, orderings and alignment.
    fn operand_list(&mut self, opcode: Opcode) -> Parsed<()> {
        self.flags()?;
        let first = self.typed_arg()?;
        let mut last = first;
        while self.comma() {
            if self.cursor.word() == b"align" {
                self.alignment()?;
            } else if self.cursor.eat_kind(Kind::Number).is_none() {
                last = self.typed_arg()?;
                self.ordering()?;
            }
        }
        self.draft.result = Some(match (opcode, self.draft.args.len()) {
            (Opcode::Atomic, 2) => last,
            (Opcode::Select, 3) if self.function.values[self.draft.args[1]].ty == last => last,
            (Opcode::Select, _) => {
                return fault(self.cursor.last, "a select needs a condition and two values of one type");
            }
            (Opcode::Update, _) => first,
            _ => UNSTATED,
        });
        match opcode {
            Opcode::Select if first == Type::Int(1) => self.draft.op = Op::Select,
            Opcode::Atomic => self.draft.effects = MEMORY | Effects::SYNCS | Effects::TRAPS,
            _ => {}
        }
        Ok(())
    }

    fn landing_pad(&mut self) -> Parsed<()> {
        (self.draft.op, self.draft.result) = (Op::Pad, Some(self.ty()?));
        self.cursor.eat_word("cleanup");
        while self.cursor.eat_word("catch") || self.cursor.eat_word("filter") {
            self.cursor.ty()?;
            self.cursor.constant(&mut self.seen)?;
        }
        Ok(())
    }

    /// Takes a word and the pad that it introduces.
    fn pad_operand(&mut self, word: &str) -> Parsed<()> {
        self.cursor.expect_word(word)?;
        self.arg(UNSTATED).map(drop)
    }

    fn funclet_pad(&mut self, opcode: Opcode) -> Parsed<()> {
        (self.draft.op, self.draft.result, self.draft.traits) = (Op::Pad, Some(UNSTATED), Traits::FUNCLET);
        if opcode == Opcode::CatchPad {
            // The personality may run a copy constructor for the caught object.
            self.draft.effects = Effects::UNKNOWN - Effects::UNWINDS;
        }
        self.pad_operand("within")?;
        self.cursor.expect(b'[')?;
        let mut first = true;
        while self.cursor.more(&mut first, b']')? {
            if self.cursor.eat_word("metadata") {
                self.metadata_operand(false)?;
            } else {
                self.typed_arg()?;
            }
        }
        Ok(())
    }

    /// Takes `unwind ...`, and tells whether that leaves the function.
    fn unwind(&mut self) -> Parsed<bool> {
        self.cursor.expect_word("unwind")?;
        let leaves = self.cursor.eat_word("to");
        if leaves { self.cursor.expect_word("caller") } else { self.edge(EdgeKind::Unwind) }.map(|()| leaves)
    }

    fn terminator(&mut self, opcode: Opcode) -> Parsed<()> {
        self.draft.terminates = true;
        self.draft.op = match opcode {
            Opcode::Br if self.cursor.word() == b"label" => self.edge(EdgeKind::Normal).map(|()| Op::Jump)?,
            Opcode::Br => {
                self.cursor.expect_word("i1")?;
                self.arg(Type::Int(1))?;
                for _ in 0..2 {
                    self.cursor.expect(b',')?;
                    self.edge(EdgeKind::Normal)?;
                }
                Op::Branch
            }
            Opcode::Switch => self.switch().map(|()| Op::Switch)?,
            Opcode::IndirectBr => {
                self.typed_arg()?;
                self.cursor.expect(b',')?;
                self.fixed_edges()?;
                Op::Switch
            }
            Opcode::Ret => {
                let start = self.cursor.here();
                let ty = if self.cursor.eat_word("void") { None } else { Some(self.typed_arg()?) };
                if ty != self.context.signatures[self.id].result.map(|result| result.ty) {
                    return fault(start, "this is not the type that the function returns");
                }
                Op::Return
            }
            Opcode::Resume => self.typed_arg().map(|_| Op::Throw)?,
            Opcode::CatchSwitch => {
                self.pad_operand("within")?;
                self.fixed_edges()?;
                let leaves = self.unwind()?;
                self.draft.effects.set(Effects::UNWINDS, leaves);
                self.draft.result = Some(UNSTATED);
                Op::Pad
            }
            Opcode::CatchRet => {
                self.pad_operand("from")?;
                self.cursor.expect_word("to")?;
                self.edge(EdgeKind::Normal)?;
                // The personality destroys the exception.
                (self.draft.effects, self.draft.traits) =
                    (Effects::UNKNOWN - Effects::UNWINDS, Traits::CATCH_RETURN);
                Op::Opaque
            }
            Opcode::CleanupRet => {
                self.pad_operand("from")?;
                if self.unwind()? { Op::Throw } else { Op::Opaque }
            }
            _ => Op::Unreachable,
        };
        Ok(())
    }

    fn switch(&mut self) -> Parsed<()> {
        self.typed_arg()?;
        self.cursor.expect(b',')?;
        self.edge(EdgeKind::Normal)?;
        self.cursor.expect(b'[')?;
        while !self.cursor.eat(b']') {
            self.cursor.ty()?;
            self.cursor.constant(&mut self.seen)?;
            self.cursor.expect(b',')?;
            self.edge(EdgeKind::Normal)?;
        }
        Ok(())
    }
}
