//! The analyses behind the guards. They read a function and change nothing.
//!
//! | Question | Answered by |
//! |---|---|
//! | Where is an instruction, and which regions can be skipped? | [`layout`], [`frequency`] |
//! | Which values are one object? | [`roots`], [`slots`] |
//! | What does each instruction do, and to which root? | [`marks`], [`events`], [`calls`], [`summary`] |
//! | How many references are held, and how many are spare? | [`thread`], [`held`], [`anchor`], [`spare`] |
//! | What needs an object alive, and where may one die? | [`dependence`], [`landing`] |
//! | What does a weak slot hold? | [`weak`] |

pub mod anchor;
pub mod calls;
pub mod context;
pub mod counts;
pub mod dependence;
pub mod events;
pub mod frequency;
pub mod held;
pub mod landing;
pub mod layout;
pub mod loops;
pub mod marks;
mod positions;
pub mod roots;
pub mod slots;
pub mod spare;
mod spot;
pub mod summary;
pub mod thread;
pub mod weak;

pub use context::Context;
pub use counts::Counts;
pub use events::{Event, Events, Use};
pub use layout::{Layout, Pos};
pub use positions::Positions;
pub use spot::Spot;

use crate::ir::{EdgeId, Function, InstData, Op, Ownership, Value, ValueDef};

/// What every step needs to know about a function. Valid until the function changes.
pub struct Facts<'a> {
    pub function: &'a Function,
    pub context: &'a Context<'a>,
    pub layout: Layout,
    pub roots: roots::Roots,
    pub marks: marks::Marks,
    pub events: Events,
    readers: std::cell::OnceCell<Vec<u32>>,
}

impl<'a> Facts<'a> {
    pub fn new(function: &'a Function, context: &'a Context<'a>) -> Self {
        let layout = Layout::new(function);
        let roots = roots::Roots::new(function, context, &layout);
        let marks = marks::Marks::new(function, context, &layout, &roots);
        let events = Events::new(function, context, &layout, &roots, &marks);
        Self { function, context, layout, roots, marks, events, readers: std::cell::OnceCell::new() }
    }

    /// The instruction at a position.
    pub fn inst(&self, pos: Pos) -> &'a InstData {
        &self.function.insts[self.layout.at(pos)]
    }

    /// Where a value's instruction is, or where its block starts. Constants exist from the entry.
    pub fn origin(&self, value: Value) -> Pos {
        match self.function.values[value].def {
            ValueDef::Result(inst) => self.layout.pos(inst),
            ValueDef::Param(block) => self.layout.span(block).start,
            _ => 0,
        }
    }

    pub fn root(&self, value: Value) -> Value {
        self.roots.root(self.function, value)
    }

    /// Whether counting a root does nothing.
    pub fn is_inert(&self, root: Value) -> bool {
        self.roots.is_inert(self.function, self.context, &self.layout, root)
    }

    /// Whether nothing in the function suggests that a root may be null.
    pub fn is_never_null(&self, root: Value) -> bool {
        let never_tested = |value: Value| {
            !matches!(self.function.values[value].def, ValueDef::Null | ValueDef::Undef)
                && !self.events.of(value).iter().any(|event| event.has(Use::NULL_ON_EDGE))
        };
        never_tested(root) && self.roots.all_sources(self.function, &self.layout, root, never_tested)
    }

    /// The convention of a root that is a parameter of the function.
    pub fn convention(&self, root: Value) -> Option<Ownership> {
        let entry = self.function.entry();
        if self.function.values[root].def != ValueDef::Param(entry) {
            return None;
        }
        let index = self.function.blocks[entry].params.iter().position(|&param| param == root)?;
        Some(self.function.params[index].ownership)
    }

    /// For a phi, each edge with the root that comes in along it.
    pub fn phi_inputs(&self, root: Value) -> impl Iterator<Item = (EdgeId, Value)> + Clone {
        let (index, preds) = match self.function.values[root].def {
            ValueDef::Param(block) => {
                let index = self.function.blocks[block].params.iter().position(|&param| param == root);
                (index.unwrap_or(0), self.layout.cfg.preds(block))
            }
            _ => (0, &[][..]),
        };
        preds.iter().map(move |&edge| (edge, self.root(self.function[edge].args[index])))
    }

    /// The edge of a [`Use::NULL_ON_EDGE`] event.
    pub fn null_edge(&self, event: &Event) -> Option<EdgeId> {
        event
            .has(Use::NULL_ON_EDGE)
            .then(|| EdgeId { from: self.layout.block_at(event.pos), index: event.edge })
    }

    /// Whether every path to `pos` takes an edge, as far as that is easy to see.
    pub fn edge_dominates(&self, edge: EdgeId, pos: Pos) -> bool {
        let to = self.function[edge].to;
        self.layout.cfg.preds(to).len() == 1 && self.layout.cfg.dominates(to, self.layout.block_at(pos))
    }

    /// The stack slot that a [`Use::STORED`] event writes, if it writes one.
    pub fn stored_slot(&self, event: &Event) -> Option<slots::Slot> {
        self.roots.slots.get(self.roots.address(self.function, self.inst(event.pos).args[0]).base)
    }

    /// Whether no code runs between an event and the call that returned its root.
    pub fn follows_call(&self, event: &Event) -> bool {
        let root = self.root(event.value);
        if self.function.producer(root).is_none_or(|inst| inst.call().is_none()) {
            return false;
        }
        let (call, block) = (self.origin(root), self.layout.block_at(event.pos));
        let home = self.layout.block_at(call);
        let start = match self.layout.cfg.preds(block) {
            _ if home == block => call + 1,
            [edge] if edge.from == home && call + 1 == self.layout.span(home).end => {
                self.layout.span(block).start
            }
            _ => return false,
        };
        (start..event.pos).all(|pos| matches!(self.inst(pos).op, Op::Nop | Op::Copy))
    }

    /// Whether nothing at all reads a value. Unlike events, this counts comparisons and offsets too.
    pub fn is_discarded(&self, value: Value) -> bool {
        self.readers(value) == 0
    }

    /// How many operands name a value or an alias of it, in reachable code or not.
    pub fn readers(&self, value: Value) -> u32 {
        use cranelift_entity::EntityRef;
        let count = || {
            let mut readers = vec![0; self.function.values.len()];
            let operands = self
                .function
                .placed()
                .filter(|(_, inst)| !matches!(inst.op, Op::Nop))
                .flat_map(|it| &it.1.args);
            operands
                .chain(self.function.passed())
                .for_each(|&arg| readers[self.function.resolve(arg).index()] += 1);
            readers
        };
        self.readers.get_or_init(count)[value.index()]
    }
}
