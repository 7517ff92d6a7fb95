//! A problem for the e-graph, with everything named by position so that equal problems compare equal.

use std::ops::Range;

use super::language::Action;

bitflags::bitflags! {
    /// What is known about a value. The guard of the same name tests each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ValueFacts: u32 {
        const NULL = 1;
        const INERT = 1 << 1;
        const ONLY_COUNTED = 1 << 2;
        const DISCARDED = 1 << 3;
        const KNOWN = 1 << 4;
        const POOLED = 1 << 5;
        const UNREAD = 1 << 6;
        const DETACHED = 1 << 7;
        const UNRETURNED = 1 << 8;
        const REPLACED = 1 << 9;
        const NEVER_SPARE = 1 << 10;
        /// One bit for each guard of the host's.
        const HOST = u32::MAX << FIRST_HOST_BIT;
    }
}

/// The bits of [`ValueFacts`] from this one on belong to the host's guards.
pub const FIRST_HOST_BIT: usize = 16;

bitflags::bitflags! {
    /// What is known about all the instructions of a site. The guard of the same name tests each.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SiteFacts: u16 {
        const MOVABLE = 1;
        const RETAINED_NEXT = 1 << 1;
        const FREES_NOTHING = 1 << 2;
        const CALLS_NOTHING = 1 << 3;
        const POOLS_NOTHING = 1 << 4;
        const SAME_POOL = 1 << 5;
        const NEVER_UNWINDS = 1 << 6;
        const UNRELATED = 1 << 7;
        const PRODUCES = 1 << 8;
        const RETURNS = 1 << 9;
        const POPS = 1 << 10;
        const PARTLY_FREE = 1 << 11;
        const MAY_LAND = 1 << 12;
        const DOES_NOTHING = 1 << 13;
        /// Not stored: they stand for a site's numbers being above 0.
        const HAS_SPARE = 1 << 14;
        const HAS_SLACK = 1 << 15;
    }
}

/// A part of the skeleton. One edge leads to a step, and two to a join.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    /// The references that are spare all through it.
    pub spare: u16,
    /// The references that can go as far as its own dependences are concerned.
    pub slack: u16,
    pub facts: SiteFacts,
}

impl Site {
    /// Its facts, with those that stand for its numbers.
    pub fn all_facts(&self) -> SiteFacts {
        let mut facts = self.facts;
        facts.set(SiteFacts::HAS_SPARE, self.spare > 0);
        facts.set(SiteFacts::HAS_SLACK, self.slack > 0);
        facts
    }
}

/// An operand: a value by its index in the shape, or a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(u8),
    Int(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub action: Action,
    /// The first [`Action::arity`] count.
    pub operands: [Operand; 3],
}

impl Operation {
    pub fn new(action: Action, given: impl IntoIterator<Item = Operand>) -> Self {
        let mut operands = [Operand::Value(0); 3];
        operands.iter_mut().zip(given).for_each(|(slot, operand)| *slot = operand);
        Self { action, operands }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// `None` is a boundary, where the count is the input's.
    pub from: Option<u32>,
    pub to: Option<u32>,
    /// Indices of its operations.
    pub ops: Range<u32>,
}

impl Edge {
    pub fn op_indices(&self) -> Range<usize> {
        self.ops.start as usize..self.ops.end as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub values: Vec<ValueFacts>,
    pub sites: Vec<Site>,
    pub edges: Vec<Edge>,
    /// Each with whether it is really in the input, and not just offered at a phi.
    pub ops: Vec<(Operation, bool)>,
    /// It is part of a thread, whose root is the first value; else it is a window.
    pub is_thread: bool,
}

impl Shape {
    pub fn ops_of(&self, edge: &Edge) -> &[(Operation, bool)] {
        &self.ops[edge.op_indices()]
    }
}
