//! The backward pass: what is still to happen to each root.
//!
//! The counts are lower bounds, which the proof relies on. The debts are only a guess at how much of a
//! difference passes to each block parameter: the forward pass adds the differences up again.

use super::graph::Sweeps;
use super::table::{Cell, Table, Tables};
use super::trace::{Act, Count, Facts, Manner};
use crate::ir::{Block, EdgeId, Op};

/// After this many visits of a block, a count that still changes there is given up.
pub const PATIENCE: u8 = 8;

/// No more releases than this are looked for, so that a loop of them settles.
const MAX_RELEASES: i8 = 4;

/// What is ahead of one root, on every path.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ahead {
    /// The input's releases and consuming uses, less its retains.
    pub plain: i32,
    /// The same, less what it may yet be given.
    pub strict: i32,
    /// How many more references the result must have here to end level.
    pub debt: i32,
    /// The same for references in the pool.
    pub pool_debt: i32,
    /// The result's releases less its retains, on the path with the most. A guess, like the debts.
    pub releases: i8,
    /// On some path a reference may be taken under this name.
    pub gains: bool,
    /// On some path one may be given up under it.
    pub loses: bool,
    /// The input counts it with an operation that does not accept null.
    pub is_object: bool,
    /// The input uses it on some path, so it is alive in the input here.
    pub is_used: bool,
    /// No path is known on which it is not null. The numbers are then zero.
    pub is_open: bool,
}

impl Cell for Ahead {}

impl Ahead {
    fn join(&self, other: &Self, widen: bool) -> Self {
        let least = |a: i32, b: i32| if widen && b < a { 0 } else { a.min(b) };
        let joined = match (self.is_open, other.is_open) {
            (true, _) => *other,
            (_, true) => *self,
            _ => Self {
                plain: least(self.plain, other.plain),
                strict: least(self.strict, other.strict),
                ..*self
            },
        };
        Self {
            is_object: self.is_object && other.is_object,
            is_used: self.is_used || other.is_used,
            gains: self.gains || other.gains,
            loses: self.loses || other.loses,
            releases: self.releases.max(other.releases),
            ..joined
        }
    }

    fn plus(self, other: Self) -> Self {
        let (is_object, is_used) = (self.is_object || other.is_object, self.is_used || other.is_used);
        let (gains, loses) = (self.gains || other.gains, self.loses || other.loses);
        if self.is_open || other.is_open {
            return Self { is_open: true, is_object, is_used, gains, loses, ..Self::default() };
        }
        Self {
            plain: self.plain.saturating_add(other.plain).max(0),
            strict: self.strict.saturating_add(other.strict).max(0),
            debt: self.debt.wrapping_add(other.debt),
            pool_debt: self.pool_debt.wrapping_add(other.pool_debt),
            releases: (self.releases + other.releases).clamp(0, MAX_RELEASES),
            is_object,
            is_used,
            gains,
            loses,
            is_open: false,
        }
    }

    /// What is ahead just before an act on this root, unless the act changes nothing.
    fn before(self, act: Act) -> Option<Self> {
        let zero = Self::default();
        let (gains, loses) = (Self { gains: true, ..zero }, Self { loses: true, ..zero });
        Some(self.plus(match act {
            Act::Define(..) => return Some(zero),
            Act::Count(count, side, manner) => {
                let sign = if count == Count::Retain { -1 } else { 1 };
                let consumed = sign * i32::from(side.in_input());
                Self {
                    plain: consumed,
                    strict: consumed,
                    debt: sign * side.excess(),
                    pool_debt: if count == Count::Autorelease { -side.excess() } else { 0 },
                    releases: sign as i8 * i8::from(side.in_result() && count != Count::Autorelease),
                    is_object: manner.contains(Manner::OLD_STRICT),
                    is_used: side.in_input(),
                    ..if count == Count::Retain { gains } else { loses }
                }
            }
            Act::Use(_) | Act::Touch if !self.is_used => Self { is_used: true, ..zero },
            Act::Take | Act::Assign(_) => Self { plain: 1, strict: 1, ..loses },
            Act::Choose(_) => return Some(Self { strict: 0, loses: true, ..self }),
            Act::ComeBack => Self { plain: -1, ..gains },
            Act::Give => Self { strict: -1, ..gains },
            Act::Compare(_) => Self { strict: -1, loses: true, ..gains },
            Act::Shift(shift) | Act::Return { shift, .. } => Self { debt: shift.into(), ..zero },
            Act::Escape | Act::Store { .. } if !self.loses => loses,
            Act::Replace(_) if !self.gains => gains,
            _ => return None,
        }))
    }
}

/// What is ahead at every event.
pub struct Outlook {
    pub tables: Tables<Ahead>,
    /// Just before each event.
    pub at: Vec<Table>,
    /// By rank: whether a return or a throw can be reached.
    pub can_leave: Vec<bool>,
}

impl Outlook {
    pub fn new(facts: Facts) -> Self {
        let (cfg, trace) = (&facts.aligned.cfg, facts.trace);
        let mut tables = Tables::new(trace.tracked.len());
        let nothing = tables.filled(Ahead::default());
        let unvisited = tables.filled(Ahead { is_open: true, is_object: true, ..Ahead::default() });
        let mut outlook = Self { tables, at: vec![nothing; trace.events.len()], can_leave: can_leave(facts) };
        let count = cfg.order().len();
        for rank in (0..count).filter(|&rank| outlook.can_leave[rank]) {
            outlook.at[trace.starts[rank]] = unvisited;
        }

        let (mut sweeps, mut visits, mut outgoing) = (Sweeps::new(count), vec![0u8; count], Vec::new());
        while let Some(rank) = sweeps.next().map(|position| count - 1 - position) {
            let (block, events) = (cfg.order()[rank], trace.range(rank));
            for (index, edge) in (0..).zip(&facts.aligned.pair.after.blocks[block].edges) {
                // What is owned here does not depend on the way taken, so a way that leads nowhere is ignored.
                let onward = cfg.rank(edge.to).filter(|&to| outlook.can_leave[to] == outlook.can_leave[rank]);
                outgoing.extend(
                    onward.map(|to| outlook.cross(facts, EdgeId { from: block, index }, edge.to, to)),
                );
            }
            let mut table =
                outlook.tables.merge_all(&mut outgoing, 0, &|a, b| a.join(b, false)).unwrap_or(nothing);
            if visits[rank] > 0 {
                let (old, widen) = (outlook.at[events.end - 1], visits[rank] > PATIENCE);
                table = outlook.tables.merge(old, table, widen.into(), &|a, b| a.join(b, widen));
                if table == old {
                    continue;
                }
            }
            visits[rank] = visits[rank].saturating_add(1);
            for index in events.rev() {
                let event = &trace.events[index];
                let object =
                    |root| if let Act::Use(_) = event.act { facts.roots.address(root).base } else { root };
                if let Some(cell) = event.root.and_then(|root| trace.cell(object(root)))
                    && let Some(ahead) = outlook.tables.get(table, cell).before(event.act)
                {
                    outlook.tables.set(&mut table, cell, ahead);
                    outlook.tables.freeze();
                }
                outlook.at[index] = table;
            }
            for from in cfg.preds(block).iter().filter_map(|pred| cfg.rank(pred.from)) {
                sweeps.revisit(count - 1 - from);
            }
        }
        outlook
    }

    /// What is ahead of a cell just before an event.
    pub fn get(&self, event: usize, cell: usize) -> &Ahead {
        self.tables.get(self.at[event], cell)
    }

    fn cross(&mut self, facts: Facts, edge: EdgeId, to: Block, rank: usize) -> Table {
        let start = self.at[facts.trace.starts[rank]];
        let mut table = start;
        for (param, _) in facts.passed(edge, to) {
            self.tables.set(&mut table, param, Ahead::default());
        }
        for (param, arg) in facts.passed(edge, to) {
            if let Some(arg) = facts.trace.cell(arg) {
                let (own, phi) = (*self.tables.get(table, arg), *self.tables.get(start, param));
                // While the input has a name too, the phi's references may yet be taken under that one.
                let strict = if own.gains || own.loses { 0 } else { phi.strict };
                self.tables.set(&mut table, arg, Ahead { strict, loses: true, ..own.plus(phi) });
            }
        }
        if let Some(absent) = facts.absent(edge) {
            self.tables.set(&mut table, absent, Ahead { is_open: true, ..Ahead::default() });
        }
        self.tables.freeze();
        table
    }
}

fn can_leave(facts: Facts) -> Vec<bool> {
    let (cfg, function) = (&facts.aligned.cfg, facts.aligned.pair.after);
    let leaves = |block: Block| {
        function.blocks[block].edges.is_empty()
            && function.insts[function.terminator(block)].op != Op::Unreachable
    };
    let mut can_leave = vec![false; cfg.order().len()];
    let mut work: Vec<Block> = cfg.order().iter().copied().filter(|&block| leaves(block)).collect();
    while let Some(block) = work.pop() {
        if cfg.rank(block).is_some_and(|rank| !std::mem::replace(&mut can_leave[rank], true)) {
            work.extend(cfg.preds(block).iter().map(|pred| pred.from));
        }
    }
    can_leave
}
