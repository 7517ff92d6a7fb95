//! The two functions as one sequence of small events per block, which is all that the dataflow reads.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::align::Aligned;
use super::anchors::{Anchor, Anchors};
use super::fault::Site;
use super::memory::Address;
use super::roots::Roots;
use super::summary::Summary;
use super::tactic::Tactic;
use crate::ir::{Block, Comparison, EdgeId, Effects, Op, Type, Value, ValueDef};

/// Which of the two functions does something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
    Both,
}

impl Side {
    pub fn in_input(self) -> bool {
        self != Self::After
    }

    pub fn in_result(self) -> bool {
        self != Self::Before
    }

    /// How much more often the result does it than the input.
    pub fn excess(self) -> i32 {
        i32::from(self.in_result()) - i32::from(self.in_input())
    }
}

/// The operations that every other one expands to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Retain,
    Release,
    Autorelease,
}

bitflags::bitflags! {
    /// Details of a count operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Manner: u8 {
        /// The input's release is precise.
        const PRECISE = 1;
        /// In the input it is a half of the return handshake.
        const OLD_HANDSHAKE = 1 << 1;
        /// In the result it is.
        const NEW_HANDSHAKE = 1 << 2;
        /// In the input it does not accept null.
        const OLD_STRICT = 1 << 3;
        /// In the result it does not.
        const NEW_STRICT = 1 << 4;
    }

    /// Where a value comes from.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Origin: u8 {
        /// The input has a reference from the start.
        const OWNED = 1;
        /// A call of unknown convention returned it.
        const CALLED = 1 << 1;
        /// The input's callee offered a reference, and the result's does not.
        const OFFERED = 1 << 2;
        const HEAP = 1 << 3;
        const STACK = 1 << 4;
        /// A parameter whose handling callers want to know.
        const PARAM = 1 << 5;
        /// A parameter that only the result borrows.
        const BORROWED = 1 << 6;
    }

    /// Details of an effect.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Happening: u8 {
        /// A call, which may read any stack slot that has escaped.
        const CALL = 1;
        /// If it throws, it leaves the function at once.
        const UNGUARDED = 1 << 1;
        /// It may be a barrier in the result alone.
        const NEW = 1 << 2;
    }

    /// How the input treats a root, anywhere.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Role: u16 {
        /// It is counted, or a phi or select joins it to a value that is.
        const COUNTED = 1;
        /// The proof needs its state for another reason.
        const WATCHED = 1 << 1;
        /// Something other than a count operation or a test for null names it.
        const USED = 1 << 2;
        const LOADED = 1 << 3;
        /// It is retained under this very name, and not only under its root's.
        const RETAINED = 1 << 4;
        /// It is released or consumed under this very name.
        const RELEASED = 1 << 5;
        const STORED = 1 << 6;
        /// The result takes a reference to it as soon as a call returns it.
        const RECEIVED = 1 << 7;
        /// The result releases it.
        const LET_GO = 1 << 8;
        /// It is released precisely under this very name.
        const ENDED = 1 << 9;
        /// The result's callee hands it over with a reference.
        const OWNED = 1 << 10;
    }
}

impl Role {
    /// Whether a name is released but never retained, so that its reference came from its source.
    pub fn is_inherited(self) -> bool {
        self & (Self::RETAINED | Self::RELEASED) == Self::RELEASED
    }
}

/// How far behind a pointer an instruction looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// At the object alone.
    Object,
    /// At the pointer that is stored where it points.
    Read,
    /// At anything that is stored there.
    Pass,
}

/// What happens. All but the last group happen to the event's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// It is defined. The result starts with this many more references.
    Define(Origin, i8),
    Count(Count, Side, Manner),
    /// It must be alive, and so must all that it depends on.
    Use(Access),
    /// The input uses it, and the result does not.
    Touch,
    /// It was needed throughout the call just made. `always`: even if the function counts it. `taken`: the
    /// reference that keeps it alive may be one that the callee consumed.
    Lend {
        always: bool,
        taken: bool,
    },
    /// Only the result's callee borrows it. `outlived`: the input's callee kept it alive to its end anyway.
    Pin {
        outlived: bool,
    },
    /// A reference may be given away.
    Escape,
    /// It is compared with this root. Where the two are equal, either name may stand for the other.
    Compare(Value),
    /// It is an arm of this select.
    Choose(Value),
    /// A reference is given away.
    Take,
    /// A reference may be received.
    Give,
    /// That is likely, for the call's result is unused and may have got this name.
    ComeBack,
    /// The result gives away this many more references.
    Shift(i8),
    /// It is stored in a slot that takes a reference: for certain, or if what was loaded from there under
    /// this name is released.
    Assign(Option<Value>),
    /// It is stored. `parked`: the slot may have no reference of its own. `exposed`: any call may read it.
    Store {
        stack: bool,
        parked: bool,
        exposed: bool,
    },
    /// The slot that it was loaded from, under this name, is overwritten.
    Replace(Value),
    /// No barrier of the result has come since its definition.
    Uncrossed,
    TestUnique,
    /// It is returned, with this many more references. `converted`: the handshake has given way to a convention.
    Return {
        shift: i8,
        converted: bool,
    },
    /// It is the token of a pool.
    Push(Side),
    Pop(Side),

    Effect(Effects, Happening),
    /// A write of this type that may take a pointer out of a slot: the one that the root points to, or any.
    Overwrite(Type),
    /// A return, or a throw.
    Exit {
        returns: bool,
    },
    /// The last event of every block.
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub act: Act,
    pub root: Option<Value>,
    pub site: Site,
}

/// The events of a function, and which roots the dataflow follows.
pub struct Trace {
    pub events: Vec<Event>,
    /// Where each block's events start, by rank, and then where the last ends.
    pub starts: Vec<usize>,
    pub roles: Vec<Role>,
    /// Each root that was stored in a slot that may have no reference of its own, in order of address.
    pub parked: Vec<(Address, Value)>,
    /// Each root with the slots that it is loaded from (`true`) or stored in, in order.
    pub homes: Vec<(Value, Address, bool)>,
    /// What the body does, as far as is known without the dataflow.
    pub summary: Summary,
    /// Whether some call may return twice.
    pub returns_twice: bool,
    /// Whether the result lacks a pool.
    pub drops_pool: bool,
    /// The roots that have a cell in the dataflow's tables.
    pub tracked: Vec<Value>,
    pub cells: Vec<u32>,
}

impl Trace {
    pub fn range(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    pub fn cell(&self, root: Value) -> Option<usize> {
        Some(self.cells[root.index()]).filter(|&cell| cell != u32::MAX).map(|cell| cell as usize)
    }

    pub fn homes_of(&self, root: Value) -> &[(Value, Address, bool)] {
        &self.homes[self.homes.partition_point(|home| home.0 < root)
            ..self.homes.partition_point(|home| home.0 <= root)]
    }

    /// Gives cells to the roots whose state matters.
    pub fn track(&mut self, aligned: &Aligned, roots: &Roots, anchors: &Anchors) {
        self.spread_counted(aligned, roots);
        for event in &mut self.events {
            let is_void = match event.act {
                // No reference changes its name for one under which none is taken or given away.
                Act::Compare(other) => {
                    event.root == Some(other)
                        || !self.roles[other.index()].intersects(Role::COUNTED | Role::STORED)
                }
                Act::Assign(Some(old)) => {
                    !self.roles[old.index()].is_inherited()
                        && !self.roles[roots.of(old).index()].contains(Role::ENDED)
                        && !self.roles[old.index()].contains(Role::ENDED)
                }
                _ => false,
            };
            event.root = event.root.filter(|_| !is_void);
        }
        // A release that comes early may free a loaded pointer that nobody counts.
        let may_be_early =
            |event: &Event| matches!(event.act, Act::Count(Count::Release, Side::Before | Side::After, _));
        let mut wanted = Role::COUNTED | Role::WATCHED;
        wanted.set(Role::LOADED, self.events.iter().any(may_be_early));
        self.cells = vec![u32::MAX; self.roles.len()];
        for root in
            aligned.pair.before.values.keys().filter(|root| self.roles[root.index()].intersects(wanted))
        {
            for value in std::iter::once(root).chain(anchors.owners(root)) {
                if self.cells[value.index()] == u32::MAX && anchors.of(value) != Anchor::Inert {
                    self.cells[value.index()] = self.tracked.len() as u32;
                    self.tracked.push(value);
                }
            }
        }
    }

    fn spread_counted(&mut self, aligned: &Aligned, roots: &Roots) {
        let is_null =
            |value: Value| matches!(aligned.pair.before.values[value].def, ValueDef::Null | ValueDef::Undef);
        let mut links = Vec::new();
        for value in roots.pointers() {
            for choice in roots.choices(aligned, value).filter(|&choice| !is_null(choice)) {
                self.roles[choice.index()] |= Role::USED;
                links.extend([(value, choice), (choice, value)]);
            }
        }
        for &(value, choice) in links.iter().step_by(2).rev() {
            if self.roles[value.index()].is_inherited() {
                self.roles[choice.index()] |= Role::RELEASED;
            }
        }
        links.sort_unstable();
        let counted = |value: &Value| self.roles[value.index()].contains(Role::COUNTED);
        let mut work: Vec<Value> =
            links.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0).filter(counted).collect();
        while let Some(value) = work.pop() {
            let run = links[links.partition_point(|link| link.0 < value)..]
                .iter()
                .take_while(|link| link.0 == value);
            for &(_, other) in run {
                if !self.roles[other.index()].contains(Role::COUNTED) {
                    self.roles[other.index()] |= Role::COUNTED;
                    work.push(other);
                }
            }
        }
    }
}

/// What every step of the dataflow reads.
#[derive(Clone, Copy)]
pub struct Facts<'f, 'a> {
    pub aligned: &'f Aligned<'a>,
    pub roots: &'f Roots,
    pub anchors: &'f Anchors,
    pub trace: &'f Trace,
    pub tactic: Tactic,
}

impl<'f> Facts<'f, '_> {
    /// The cell of a root that is null on an edge, or does not exist there.
    pub fn absent(&self, edge: EdgeId) -> Option<usize> {
        let function = self.aligned.pair.before;
        let terminator = &function.insts[function.terminator(self.aligned.original(edge.from)?)];
        let is_null = |value: Value| function.values[self.roots.of(value)].def == ValueDef::Null;
        let value = match terminator.op {
            Op::Call(_) => terminator.result.filter(|_| edge.index > 0)?,
            Op::Branch => {
                let condition = self.roots.of(terminator.args[0]);
                match function.producer(condition).map(|data| (data.op, &data.args[..])) {
                    Some((Op::Compare(comparison), &[a, b])) => {
                        let tested = if is_null(a) { b } else { Some(a).filter(|_| is_null(b))? };
                        let on_this_edge = [Comparison::Eq, Comparison::Ne][edge.index as usize];
                        Some(tested).filter(|_| comparison == on_this_edge)?
                    }
                    _ => Some(condition).filter(|_| edge.index == 1)?,
                }
            }
            _ => return None,
        };
        self.trace.cell(self.roots.of(value))
    }

    /// The cell of a root that a test has shown not to be null on an edge.
    pub fn present(&self, edge: EdgeId) -> Option<usize> {
        let after = self.aligned.pair.after;
        let tests = after.insts[after.terminator(edge.from)].op == Op::Branch;
        tests.then(|| self.absent(EdgeId { index: 1 - edge.index, ..edge }))?
    }

    /// The cell of each tracked parameter of `to`, with the root that an edge passes to it.
    pub fn passed(self, edge: EdgeId, to: Block) -> impl Iterator<Item = (usize, Value)> {
        let pairs = self.aligned.params(to).iter().zip(&self.aligned.edge(edge).args);
        pairs.filter_map(move |(&param, &arg)| Some((self.trace.cell(param)?, self.roots.of(arg))))
    }

    /// The block and site of an event.
    pub fn locate(&self, event: usize) -> (Block, Site) {
        let rank = self.trace.starts.partition_point(|&start| start <= event) - 1;
        (self.aligned.cfg.order()[rank], self.trace.events[event].site)
    }
}
