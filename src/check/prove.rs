//! The forward pass, which is the proof.
//!
//! It follows each tracked root through the events, as a [`State`], until nothing changes. States only get
//! worse, so a fault that shows on the way is one of the fixed point too.

mod counts;
mod edges;
mod effects;
mod scope;
mod uses;

use std::cell::OnceCell;

use cranelift_entity::EntityRef;

use super::ahead::{Outlook, PATIENCE};
use super::align::is_constant;
use super::anchors::{Anchor, Anchors};
use super::depend::Walk;
use super::fault::{FaultKind, Flaw, Proof};
use super::graph::Sweeps;
use super::state::{Difference, Flags, State, mark};
use super::summary::{Handling, Summary};
use super::table::{Table, Tables};
use super::trace::{Act, Facts, Origin, Role};
use crate::ir::{EdgeId, Value, ValueDef};
use crate::runtime::Passing;

/// The state of all roots, and which pool may be current.
#[derive(Clone, Copy, PartialEq)]
struct Point {
    table: Table,
    pool: Flags,
}

struct Prover<'f, 'a> {
    facts: Facts<'f, 'a>,
    outlook: &'f Outlook,
    tables: Tables<State>,
    now: Point,
    /// The event in hand.
    event: usize,
    /// Whether an exit can be reached from it.
    can_leave: bool,
    /// The result has just given a callee what may be an object's last reference.
    gave_last: bool,
    walk: Walk,
    /// With the conventions of the input. Found when first needed.
    input_anchors: OnceCell<Anchors>,
    summary: Summary,
}

/// Proves the function, and tells what its callers may rely on.
pub fn prove(facts: Facts, outlook: &Outlook) -> Proof<Summary> {
    let (cfg, function) = (&facts.aligned.cfg, facts.aligned.pair.after);
    let mut prover = Prover::new(facts, outlook);
    let (count, locals) = (cfg.order().len(), scope::locals(facts));
    let mut first_edges = vec![0; count + 1];
    for (rank, &block) in cfg.order().iter().enumerate() {
        first_edges[rank + 1] = first_edges[rank] + function.blocks[block].edges.len();
    }
    let mut edges: Vec<Option<Point>> = vec![None; first_edges[count]];
    let mut starts: Vec<Option<(Point, u8)>> = vec![None; count];
    let (mut sweeps, mut incoming) = (Sweeps::new(count), Vec::new());
    while let Some(rank) = sweeps.next() {
        let block = cfg.order()[rank];
        let arrivals = cfg.preds(block).iter();
        let arrivals =
            arrivals.filter_map(|pred| edges[first_edges[cfg.rank(pred.from)?] + pred.index as usize]);
        if rank > 0 {
            prover.now.pool = Flags::empty();
            for point in arrivals {
                incoming.push(point.table);
                prover.now.pool |= point.pool;
            }
            let merged = prover.tables.merge_all(&mut incoming, 0, &|a, b| a.join(b, false));
            prover.now.table = merged.expect("a block comes after one of its predecessors");
        }
        let mut visits = 0;
        if let Some((old, earlier)) = starts[rank] {
            let widen = earlier > PATIENCE && facts.aligned.is_header(block);
            let table =
                prover.tables.merge(old.table, prover.now.table, widen.into(), &|a, b| a.join(b, widen));
            prover.now = Point { table, pool: prover.now.pool | old.pool };
            if prover.now == old {
                continue;
            }
            visits = earlier.saturating_add(1);
        }
        starts[rank] = Some((prover.now, visits));
        prover.run(rank)?;
        let end = prover.now;
        for (index, edge) in function.blocks[block].edges.iter().enumerate() {
            let to = cfg.rank(edge.to).expect("a successor is reachable");
            prover.now = end;
            prover.cross(EdgeId { from: block, index: index as u32 }, edge.to, to)?;
            prover.forget(&locals, block, edge.to);
            prover.tables.freeze();
            edges[first_edges[rank] + index] = Some(prover.now);
            sweeps.revisit(to);
        }
    }
    Ok(prover.summary)
}

impl<'f, 'a> Prover<'f, 'a> {
    fn new(facts: Facts<'f, 'a>, outlook: &'f Outlook) -> Self {
        let mut tables = Tables::new(facts.trace.tracked.len());
        let mut table = tables.filled(State::default());
        for (cell, &root) in facts.trace.tracked.iter().enumerate() {
            if is_constant(facts.aligned.pair.before.values[root].def) {
                tables.set(
                    &mut table,
                    cell,
                    State { flags: Flags::NOT_NULL | Flags::UNUSED, ..State::default() },
                );
            }
        }
        tables.freeze();
        let (now, summary) = (Point { table, pool: Flags::OUTER_POOL }, facts.trace.summary.clone());
        Self {
            facts,
            outlook,
            tables,
            now,
            event: 0,
            can_leave: true,
            gave_last: false,
            walk: Walk::default(),
            input_anchors: OnceCell::new(),
            summary,
        }
    }

    fn run(&mut self, rank: usize) -> Proof {
        self.can_leave = self.outlook.can_leave[rank];
        for index in self.facts.trace.range(rank) {
            self.event = index;
            let event = self.facts.trace.events[index];
            match (event.act, event.root) {
                (Act::Effect(effects, happening), _) => self.effect(effects, happening)?,
                (Act::Overwrite(ty), pointer) => self.overwrite(ty, pointer)?,
                (Act::Push(side), token) => self.push(side, token)?,
                (Act::Pop(side), token) => self.pop(side, token)?,
                (Act::Exit { returns }, _) => self.exit(returns)?,
                (act, Some(root)) => self.act(act, root)?,
                (_, None) => {}
            }
        }
        let edges = &self.facts.aligned.pair.after.blocks[self.facts.aligned.cfg.order()[rank]].edges;
        let goes_on = edges.iter().any(|edge| self.facts.aligned.cfg.rank(edge.to) > Some(rank));
        if !self.can_leave && !goes_on {
            self.note_params();
            self.forbid(mark::LATE, FaultKind::Extension)?;
        } else if edges.is_empty() {
            // Any terminator may leave the function, such as the end of a cleanup.
            self.exit(false)?;
        }
        self.tables.freeze();
        Ok(())
    }

    fn act(&mut self, act: Act, root: Value) -> Proof {
        match act {
            Act::Use(access) => return self.used(root, access),
            Act::Lend { always, taken } => return self.lent(root, always, taken),
            Act::Store { exposed: true, .. } => self.expose(root),
            _ => {}
        }
        let Some(cell) = self.facts.trace.cell(root) else { return Ok(()) };
        let mut state = self.get(cell);
        match act {
            Act::Define(origin, shift) => return self.define(cell, origin, shift.into()),
            Act::Count(count, side, manner) => return self.count(cell, count, side, manner),
            _ if state.has(Flags::NULL) => return Ok(()),
            Act::Pin { outlived } => return self.pinned(cell, outlived),
            Act::TestUnique => return self.tested(root),
            Act::Uncrossed if state.has(Flags::CROSSED) => return Err(self.flaw(FaultKind::Slot, cell)),
            Act::Give if self.anchor(cell) != Anchor::Lasting => {
                self.note(root, |handling| handling.passing |= Passing::MAY_GIVE);
                return Ok(());
            }
            Act::Touch => state.flags -= Flags::EXCESS,
            Act::Choose(select) => {
                if let Some(select) = self.facts.trace.cell(select) {
                    let (chosen, doubts) =
                        (self.get(select), state.merged(self.outlook.get(self.event + 1, cell)));
                    self.put(select, State { flags: chosen.flags | doubts, ..chosen });
                }
                if !self.may_inherit(select, self.event) {
                    return Ok(());
                }
                self.part_with(root, &mut state, Act::Escape)
            }
            Act::Compare(_) => self.part_with(root, &mut state, Act::Escape),
            Act::Escape | Act::Take | Act::Store { .. } => self.part_with(root, &mut state, act),
            // What is released but never retained under the name of a load is the slot's own reference.
            Act::Replace(name) if self.facts.trace.roles[name.index()].is_inherited() => state.gain(1),
            Act::Replace(_) => (state.plain, state.loose) = (state.plain + 1, state.loose + 1),
            Act::Shift(shift) => {
                self.shift(cell, &mut state, -i32::from(shift))?;
                self.gave_last |= shift > 0 && state.spare == 0 && !self.is_alive(cell, &state, self.event);
            }
            Act::Return { shift, converted } => self.returned(cell, &mut state, shift.into(), converted)?,
            _ => return Ok(()),
        }
        self.put(cell, state);
        Ok(())
    }

    /// Whether a phi or select may take over a reference. One that takes its own, and releases no more, does not.
    fn may_inherit(&self, choice: Value, event: usize) -> bool {
        let is_retained = self.facts.trace.roles[choice.index()].contains(Role::RETAINED);
        !is_retained
            || self.facts.trace.cell(choice).is_none_or(|cell| self.outlook.get(event, cell).plain > 0)
    }

    fn get(&self, cell: usize) -> State {
        *self.tables.get(self.now.table, cell)
    }

    /// Stores a state that an event has changed.
    fn put(&mut self, cell: usize, mut state: State) {
        state.settle();
        state.flags |= Flags::STIR;
        self.tables.set(&mut self.now.table, cell, state);
    }

    fn has_any(&self, marks: u16) -> bool {
        self.tables.marks(self.now.table) & marks != 0
    }

    fn find(&self, marks: u16, start: usize) -> Option<usize> {
        self.tables.find(self.now.table, marks, start)
    }

    fn anchor(&self, cell: usize) -> Anchor {
        self.facts.anchors.of(self.facts.trace.tracked[cell])
    }

    fn flaw(&self, kind: FaultKind, cell: usize) -> Flaw {
        let cause = Some(self.get(cell).cause as usize).filter(|&cause| cause > 0);
        Flaw {
            kind,
            at: self.facts.locate(self.event),
            value: Some(self.facts.trace.tracked[cell]),
            cause: cause.map(|cause| self.facts.locate(cause - 1)),
        }
    }

    fn forbid(&self, marks: u16, kind: FaultKind) -> Proof {
        self.find(marks, 0).map_or(Ok(()), |cell| Err(self.flaw(kind, cell)))
    }

    /// A name goes out of use, so the two sides must be level under it.
    fn close(&self, cell: usize) -> Proof {
        let state = self.get(cell);
        let kind = match state.owned {
            _ if state.is_settled() => return Ok(()),
            Difference { least: ..0, .. } => FaultKind::OverRelease,
            Difference { most: 1.., .. } => FaultKind::Leak,
            _ => FaultKind::Pool,
        };
        Err(self.flaw(kind, cell))
    }

    /// The state of a root that nothing has happened to.
    fn fresh(&self, cell: usize) -> State {
        let is_unused = !self.facts.trace.roles[self.facts.trace.tracked[cell].index()].contains(Role::USED);
        let mut flags = Flags::STIR;
        flags.set(Flags::UNUSED, is_unused || self.anchor(cell) == Anchor::Static);
        State { flags, ..State::default() }
    }

    fn define(&mut self, cell: usize, origin: Origin, shift: i32) -> Proof {
        self.close(cell)?;
        let mut state = State { cause: self.event as u32 + 1, ..self.fresh(cell) };
        for (origin_flag, flag) in [
            (Origin::CALLED, Flags::CALLED),
            (Origin::OFFERED, Flags::OFFERED),
            (Origin::HEAP | Origin::STACK, Flags::IN_SLOT),
            (Origin::PARAM, Flags::PARAM),
            (Origin::BORROWED, Flags::BORROWED),
        ] {
            state.flags.set(flag, origin.intersects(origin_flag));
        }
        state.gain(origin.contains(Origin::OWNED).into());
        state.kept = 0;
        state.owned.add(shift);
        state.pooled.add(-i32::from(origin.contains(Origin::OFFERED)));
        self.put(cell, state);
        Ok(())
    }

    /// Adds to the summary, if the root is a parameter.
    fn note(&mut self, root: Value, change: impl FnOnce(&mut Handling)) {
        let function = self.facts.aligned.pair.before;
        if function.values[root].def == ValueDef::Param(function.entry()) {
            change(&mut self.summary.params[self.facts.roots.position(root)]);
        }
    }

    /// What becomes of the parameters on a path that ends here.
    fn note_params(&mut self) {
        for &param in self.facts.aligned.params(self.facts.aligned.pair.after.entry()) {
            let Some(state) = self.facts.trace.cell(param).map(|cell| self.get(cell)) else { continue };
            let gives = self.can_leave && state.kept > 0;
            self.note(param, |handling| {
                handling.dies_early |= state.has(Flags::LATE);
                handling.passing |= if gives { Passing::MAY_GIVE } else { Passing::empty() };
            });
        }
    }

    fn exit(&mut self, returns: bool) -> Proof {
        if returns && self.now.pool.contains(Flags::DROPPED_POOL) {
            return Err(self.pool_flaw());
        }
        self.note_params();
        self.find(mark::UNSETTLED, 0).map_or(Ok(()), |cell| self.close(cell))
    }
}
