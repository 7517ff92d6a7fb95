//! What loads are known to read: the contents of private stack slots, and what another load read.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::align::{Aligned, Row, is_copy};
use super::graph::Sweeps;
use super::summary::{BARRIER, Callee, Summaries};
use super::table::{Cell, Table, Tables};
use super::tactic::Tactic;
use crate::ir::{Effects, Function, Inst, InstData, Op, RcOp, Type, Value, ValueDef};

/// The widest pointer, in bytes.
const POINTER: i64 = 8;
/// How many loads are followed past stores.
const MAX_INTACT: usize = 16;

/// An address, as a base and a distance from it if that is constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub base: Value,
    pub offset: Option<i32>,
}

impl Address {
    pub fn of(base: Value) -> Self {
        Self { base, offset: Some(0) }
    }

    pub fn plus(self, distance: Option<i32>) -> Self {
        Self { offset: self.offset.zip(distance).and_then(|(a, b)| a.checked_add(b)), ..self }
    }

    pub fn is_stack(self, function: &Function) -> bool {
        function.producer(self.base).is_some_and(|data| data.op == Op::Alloca)
    }

    /// Whether a write of this type here may change the pointer at `other`.
    pub fn may_hit(self, written: Type, other: Self, function: &Function) -> bool {
        if self.base != other.base {
            let is_global = |at: Self| matches!(function.values[at.base].def, ValueDef::Global(_));
            let is_given = |at: Self| function.values[at.base].def == ValueDef::Param(function.entry());
            let apart = |a: Self, b: Self| {
                a.is_stack(function) && (b.is_stack(function) || is_global(b) || is_given(b))
                    || is_global(a) && is_global(b)
            };
            return !apart(self, other) && !apart(other, self);
        }
        let Some((start, target)) = self.offset.zip(other.offset) else { return true };
        let distance = i64::from(target) - i64::from(start);
        match written {
            Type::Ptr => distance == 0,
            Type::Int(bits) => -POINTER < distance && distance < i64::from(bits.div_ceil(8)),
            _ => -POINTER < distance,
        }
    }
}

/// How far a stack slot's address gets.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slot {
    /// Code that the function does not show may come to know it.
    pub escapes: bool,
    /// It is a closure, whose captures only this function writes.
    pub closure: bool,
}

pub fn is_store(op: Op) -> bool {
    matches!(op, Op::Store | Op::Rc(RcOp::StoreStrong))
}

/// The slots of the input, by value. `addresses` need only see through copies.
pub fn slots(aligned: &Aligned, addresses: &[Address]) -> Vec<Slot> {
    let (function, link) = (aligned.pair.before, aligned.pair.link);
    let mut slots = vec![Slot::default(); function.values.len()];
    for &row in aligned.cfg.order().iter().flat_map(|&block| aligned.rows(block)) {
        let Some(data) = row.before.map(|inst| &function.insts[inst]) else { continue };
        for (index, &arg) in data.args.iter().enumerate() {
            let stays = match data.op {
                Op::Load { .. } | Op::Nop | Op::Keep | Op::Offset(_) | Op::Compare(_) => true,
                Op::Call(call) => {
                    index < 16 && (call.uncaptured | call.by_value) >> index & 1 == 1
                        || addresses[arg.index()].is_stack(function) && only_loads(aligned, row, index)
                }
                op => index == 0 && (is_store(op) || is_copy(op)),
            };
            slots[addresses[arg.index()].base.index()].escapes |= !stays;
        }
        if let (Op::Store, &[address, value]) = (data.op, &data.args[..])
            && let ValueDef::Global(global) = function.values[aligned.plain[0][value.index()]].def
            && addresses[address.index()].offset == Some(0)
        {
            let is_closure = link.runtime.stack_closures.contains(&link.before.globals[global].name);
            slots[addresses[address.index()].base.index()].closure |= is_closure;
        }
    }
    for arg in function.passed() {
        slots[addresses[arg.index()].base.index()].escapes = true;
    }
    slots
}

/// Whether a row is a call that only loads through an argument.
fn only_loads(aligned: &Aligned, row: Row, index: usize) -> bool {
    let pair = aligned.pair;
    !pair.itself && row.after.is_some_and(|inst| pair.link.only_loads(&pair.after.insts[inst], index))
}

impl Cell for Option<Value> {}

/// For each load or store of a slot that only this function writes, the value that the slot is known to hold just before.
pub fn contents(
    aligned: &Aligned,
    addresses: &[Address],
    slots: &[Slot],
    tactic: Tactic,
) -> HashMap<Inst, Value> {
    let (function, cfg) = (aligned.pair.before, &aligned.cfg);
    let is_followed = |slot: Slot| !slot.escapes || slot.closure;
    let address = |data: &InstData| addresses[data.args[0].index()];
    let reads = |data: &InstData| match data.op {
        Op::Load { .. } => data.result.is_some_and(|result| function.values[result].ty == Type::Ptr),
        op => op == Op::Rc(RcOp::StoreStrong),
    };
    let read = function.placed().filter(|(_, data)| reads(data)).map(|(_, data)| address(data));
    let mut cells: Vec<_> = read
        .filter(|at| at.offset.is_some() && at.is_stack(function) && is_followed(slots[at.base.index()]))
        .collect();
    if tactic.forgets_variables {
        let mut stores = HashMap::<Address, u32>::new();
        let writes = function.placed().filter(|(_, data)| is_store(data.op));
        writes.for_each(|(_, data)| *stores.entry(address(data)).or_default() += 1);
        cells.retain(|at| stores.get(at) == Some(&1));
    }
    let mut known = HashMap::new();
    if cells.is_empty() {
        return known;
    }
    cells.sort_unstable();
    cells.dedup();
    let within =
        |base: Value| cells.partition_point(|at| at.base < base)..cells.partition_point(|at| at.base <= base);

    let mut tables = Tables::new(cells.len());
    let unknown = tables.filled(None);
    let meet = |a: &Option<Value>, b: &Option<Value>| a.filter(|_| a == b);
    let mut states: Vec<Option<(Table, Table)>> = vec![None; aligned.pair.after.blocks.len()];
    let (mut sweeps, mut incoming) = (Sweeps::new(cfg.order().len()), Vec::new());
    while let Some(block) = sweeps.next().map(|rank| cfg.order()[rank]) {
        let old = states[block.index()].map(|state| state.0);
        incoming.extend(cfg.preds(block).iter().filter_map(|pred| Some(states[pred.from.index()]?.1)));
        let merged = tables.merge_all(&mut incoming, 0, &meet).unwrap_or(unknown);
        let start = old.map_or(merged, |old| tables.merge(old, merged, 0, &meet));
        if old == Some(start) {
            continue;
        }
        let mut table = start;
        for &row in aligned.rows(block) {
            let Some(inst) = row.before else { continue };
            let data = &function.insts[inst];
            let is_access = reads(data) || is_store(data.op);
            let cell = if is_access { cells.binary_search(&address(data)).ok() } else { None };
            match cell.and_then(|cell| *tables.get(table, cell)) {
                Some(value) => drop(known.insert(inst, value)),
                None if cell.is_some() => drop(known.remove(&inst)),
                None => {}
            }
            if is_store(data.op) {
                let (at, value) = (address(data), aligned.plain[0][data.args[1].index()]);
                let ty = function.values[value].ty;
                // The parts of a closure do not overlap, whatever their types.
                let is_exact = at.offset.is_some() && (ty == Type::Ptr || slots[at.base.index()].closure);
                for hit in
                    within(at.base).filter(|_| !is_exact).filter(|&hit| at.may_hit(ty, cells[hit], function))
                {
                    tables.set(&mut table, hit, None);
                }
                if let Some(cell) = cell {
                    tables.set(&mut table, cell, Some(value).filter(|_| ty == Type::Ptr));
                }
            } else if data.effects.contains(Effects::WRITES) || data.op == Op::Alloca {
                let may_write = |&(index, arg): &(usize, &Value)| {
                    addresses[arg.index()].is_stack(function) && !only_loads(aligned, row, index)
                };
                let written = data.args.iter().enumerate().filter(may_write).map(|(_, arg)| arg);
                let bases = written.chain(&data.result).map(|arg| addresses[arg.index()].base);
                for hit in bases
                    .filter(|base| !slots[base.index()].closure || data.op == Op::Alloca)
                    .flat_map(within)
                {
                    tables.set(&mut table, hit, None);
                }
            }
        }
        tables.freeze();
        states[block.index()] = Some((start, table));
        for rank in aligned.pair.after.blocks[block].edges.iter().filter_map(|edge| cfg.rank(edge.to)) {
            sweeps.revisit(rank);
        }
    }
    known
}

/// The result's effects at a row, taking every release to free.
pub fn effects<'a>(aligned: &Aligned<'a>, summaries: Summaries<'a>, row: Row) -> Effects {
    use RcOp::*;
    let Some(new) = row.after.map(|inst| &aligned.pair.after.insts[inst]) else { return Effects::empty() };
    let old = row.before.map_or(new, |inst| &aligned.pair.before.insts[inst]);
    match new.op {
        Op::Rc(Release | ClaimRv | RetainBlock | StoreStrong | PoolPop | IsUnique) => Effects::RELEASES,
        Op::Rc(Fused(index))
            if aligned.pair.link.runtime.fused[usize::from(index)].expansion.contains(&Release) =>
        {
            Effects::RELEASES
        }
        Op::Rc(InitWeak | StoreWeak | CopyWeak | MoveWeak | DestroyWeak) => Effects::WRITES,
        Op::Rc(_) => Effects::empty(),
        _ => Callee::of(&aligned.pair, summaries, old, new).map_or(old.effects, |callee| callee.effects),
    }
}

/// For each pointer that is loaded, a number that two loads share if nothing can write between them.
pub fn epochs<'a>(
    aligned: &Aligned<'a>,
    summaries: Summaries<'a>,
    addresses: &[Address],
    is_private: impl Fn(Value) -> bool,
) -> Vec<u32> {
    let function = aligned.pair.before;
    let mut epochs = vec![0; function.values.len()];
    // One number for memory that others can reach, and one for private slots.
    let mut ends = vec![[0; 2]; aligned.pair.after.blocks.len()];
    let (mut last, mut removed): (_, Vec<usize>) = (0, Vec::new());
    let mut fresh = || {
        last += 1;
        last
    };
    for &block in aligned.cfg.order() {
        let mut now = [0, 1].map(|class| {
            let mut incoming = aligned.cfg.preds(block).iter().map(|pred| ends[pred.from.index()][class]);
            let first = incoming.next().filter(|&first| first != 0 && incoming.all(|other| other == first));
            first.unwrap_or_else(&mut fresh)
        });
        // The block's loads that only stores to other fields have come after, each with its number.
        let mut intact: SmallVec<[(Address, u32); MAX_INTACT]> = SmallVec::new();
        for &row in aligned.rows(block) {
            let old = row.before.map(|inst| &function.insts[inst]);
            if row.before.is_some() && row.after.is_some() {
                // A load that the result lacks may lie on either side of a release beside it.
                for load in removed.drain(..) {
                    let holds = now.contains(&epochs[load]) || intact.iter().any(|it| it.1 == epochs[load]);
                    epochs[load] = if holds { epochs[load] } else { 0 };
                }
            }
            let effects = effects(aligned, summaries, row);
            if effects.intersects(BARRIER | Effects::WRITES) {
                let is_local = |data: &InstData| data.op == Op::Store && is_private(data.args[0]);
                if effects.intersects(BARRIER) || !old.is_some_and(is_local) {
                    now[0] = fresh();
                }
                now[1] = fresh();
                let store = old.filter(|data| data.op == Op::Store && !effects.intersects(BARRIER));
                intact.retain(|(at, _)| {
                    store.is_some_and(|store| {
                        let (written, ty) =
                            (addresses[store.args[0].index()], function.values[store.args[1]].ty);
                        !written.may_hit(ty, *at, function)
                    })
                });
            } else if let Some(InstData { op: Op::Load { .. }, result: Some(result), args, .. }) = old
                && function.values[*result].ty == Type::Ptr
            {
                let at = addresses[args[0].index()];
                let earlier = intact.iter().find(|it| it.0 == at).map(|it| it.1);
                epochs[result.index()] = earlier.unwrap_or(now[usize::from(is_private(args[0]))]);
                if earlier.is_none() && at.offset.is_some() && intact.len() < MAX_INTACT {
                    intact.push((at, epochs[result.index()]));
                }
                removed.extend(row.after.is_none().then_some(result.index()));
            }
        }
        ends[block.index()] = now;
    }
    epochs
}
