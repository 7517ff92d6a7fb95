//! Functions: their signature, blocks and values.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Args, BinaryOp, Block, Effects, FuncId, Global, Inst, InstData, Op, Value, is_default};

/// As much of a value's type as arcsat needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// An object, or any other address.
    Ptr,
    /// An integer of this many bits.
    Int(u32),
    /// A type of the host's, by its own number, that holds no pointer.
    Data(u32),
    /// A type of the host's that may hold pointers.
    Mixed(u32),
}

impl Type {
    /// Whether a value of this type may hold a pointer.
    pub fn holds_pointer(self) -> bool {
        matches!(self, Self::Ptr | Self::Mixed(_))
    }
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueDef {
    /// A parameter of a block. Those of the entry block are the function's.
    Param(Block),
    /// The result of an instruction.
    Result(Inst),
    /// The result of a removed instruction, now another name for this value.
    Alias(Value),
    /// The null pointer.
    Null,
    /// An undefined value.
    Undef,
    /// An integer, sign-extended.
    Int(i64),
    /// The value that leaves the other operand of this operation as it is.
    Identity(BinaryOp),
    /// The address of a global variable.
    Global(Global),
    /// The address of a function.
    Function(FuncId),
    /// Any other constant, by the host's own number.
    Constant(u32),
}

/// A value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValueData {
    /// Where it comes from.
    pub def: ValueDef,
    /// Its type.
    pub ty: Type,
}

/// Whether code can be placed on an edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    /// It can be split.
    #[default]
    Normal,
    /// Taken by an exception: cold, and cannot be split.
    Unwind,
    /// Cannot be split, as for an indirect branch.
    Fixed,
}

/// A way out of a block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    /// The successor.
    pub to: Block,
    /// Values for its parameters.
    #[serde(default, skip_serializing_if = "SmallVec::is_empty")]
    pub args: Args,
    /// Whether it can be split.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: EdgeKind,
    /// How often it is taken, relative to the block's other edges.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<u32>,
}

impl Edge {
    /// A normal edge of unknown weight.
    pub fn new(to: Block, args: &[Value]) -> Self {
        Self { to, args: args.into(), kind: EdgeKind::Normal, weight: None }
    }
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockData {
    /// Its parameters, which stand for phis.
    #[serde(default, skip_serializing_if = "SmallVec::is_empty")]
    pub params: Args,
    /// Its instructions. The last is the terminator. A block whose terminator is an [`Op::Pad`] can hold
    /// nothing else.
    pub insts: Vec<Inst>,
    /// The terminator's edges.
    #[serde(default, skip_serializing_if = "SmallVec::is_empty")]
    pub edges: SmallVec<[Edge; 2]>,
}

/// Who holds the reference to an argument or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ownership {
    /// Not stated: a reference may or may not pass.
    #[default]
    Unknown,
    /// No reference passes. The caller keeps a borrowed argument alive for the whole call.
    Borrowed,
    /// One reference passes: the callee consumes an owned argument, and the caller owns an owned result.
    Owned,
}

/// A parameter or the result of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// Its convention.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ownership: Ownership,
    /// It points to the callee's own copy of the argument's memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_value: bool,
    /// A type that one load and one store can copy that memory as, if the host has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copied_as: Option<Type>,
}

impl Param {
    /// A parameter with this type and convention.
    pub fn new(ty: Type, ownership: Ownership) -> Self {
        Self { ty, ownership, by_value: false, copied_as: None }
    }
}

/// Who else can call or replace a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Linkage {
    /// Unseen code may call it: it is exported, or its address is taken outside the functions' operands.
    #[default]
    Exported,
    /// Only this module's instructions name it.
    Internal,
    /// The linker may put another body in its place.
    Replaceable,
    /// The linker may put another body in its place, made from the same source. A copy of it can be relied on.
    Equivalent,
}

impl Linkage {
    /// Whether calls may reach another body than this one.
    pub fn is_replaceable(self) -> bool {
        matches!(self, Self::Replaceable | Self::Equivalent)
    }
}

/// Names for people. They carry no meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    /// Names of values, without the sigil.
    pub values: BTreeMap<Value, String>,
    /// Labels of blocks.
    pub blocks: BTreeMap<Block, String>,
}

/// A function. One without blocks is a declaration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Function {
    /// The name, without sigil or quotes.
    pub name: String,
    /// Who else can call or replace it.
    pub linkage: Linkage,
    /// Its parameters.
    pub params: Vec<Param>,
    /// Its result.
    pub result: Option<Param>,
    /// It takes further arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub variadic: bool,
    /// The effects that the host promises it does not have.
    #[serde(skip_serializing_if = "is_default")]
    pub never: Effects,
    /// Its calls get no tail marks and its recursion stays.
    #[serde(skip_serializing_if = "is_default")]
    pub no_tail_calls: bool,
    /// The host cannot make a copy of it or change its convention.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: bool,
    /// For a function that arcsat made: the one that it began as a copy of, ids and all.
    #[serde(skip_serializing_if = "is_default")]
    pub copy_of: Option<FuncId>,
    /// Its blocks. The first is the entry, and no edge leads to it.
    #[serde(with = "super::stored::list")]
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Its instructions, including removed ones, which no block lists.
    #[serde(with = "super::stored::list")]
    pub insts: PrimaryMap<Inst, InstData>,
    /// Its values. Equal constants may or may not share one.
    #[serde(with = "super::stored::list")]
    pub values: PrimaryMap<Value, ValueData>,
    /// Names for people.
    #[serde(skip_serializing_if = "is_default")]
    pub names: Names,
}

impl Function {
    /// Whether it has a body.
    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// The entry block.
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    /// The last instruction of a block.
    pub fn terminator(&self, block: Block) -> Inst {
        *self.blocks[block].insts.last().expect("a verified block has a terminator")
    }

    /// Every instruction that is in a block, in order of blocks.
    pub fn placed(&self) -> impl Iterator<Item = (Inst, &InstData)> {
        self.blocks.values().flat_map(|block| &block.insts).map(|&inst| (inst, &self.insts[inst]))
    }

    /// The arguments of all edges.
    pub(crate) fn passed(&self) -> impl Iterator<Item = &Value> {
        self.blocks.values().flat_map(|block| &block.edges).flat_map(|edge| &edge.args)
    }

    /// The value behind any aliases.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let ValueDef::Alias(other) = self.values[value].def {
            value = other;
        }
        value
    }

    /// Whether a value is a parameter of a block other than the entry.
    pub(crate) fn is_phi(&self, value: Value) -> bool {
        matches!(self.values[value].def, ValueDef::Param(block) if block != self.entry())
    }

    /// The instruction whose result this is.
    pub fn producer(&self, value: Value) -> Option<&InstData> {
        if let ValueDef::Result(inst) = self.values[value].def { Some(&self.insts[inst]) } else { None }
    }

    /// Adds a value.
    pub fn add_value(&mut self, def: ValueDef, ty: Type) -> Value {
        self.values.push(ValueData { def, ty })
    }

    /// Adds a parameter to a block. The edges into it are the caller's to extend.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_value(ValueDef::Param(block), ty);
        self.blocks[block].params.push(value);
        value
    }

    /// Adds an instruction, with a result of the given type, but puts it in no block.
    pub fn add_inst(&mut self, mut data: InstData, result: Option<Type>) -> Inst {
        let inst = self.insts.next_key();
        data.result = result.map(|ty| self.add_value(ValueDef::Result(inst), ty));
        self.insts.push(data)
    }

    /// Like [`add_inst`](Self::add_inst), for an instruction that stands for `source`.
    pub fn derive_inst(&mut self, mut data: InstData, result: Option<Type>, source: Inst) -> Inst {
        data.line = self.insts[source].line;
        data.origin = self.insts[source].origin.or(Some(source));
        self.add_inst(data, result)
    }

    /// Puts a new block, holding only a jump, on a normal edge.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let jump = self.derive_inst(InstData::new(Op::Jump, &[]), None, self.terminator(from));
        let middle = self.blocks.next_key();
        let edge = &mut self.blocks[from].edges[index];
        let onward = Edge::new(std::mem::replace(&mut edge.to, middle), &std::mem::take(&mut edge.args));
        self.blocks.push(BlockData {
            params: Args::new(),
            insts: vec![jump],
            edges: [onward].into_iter().collect(),
        })
    }
}
