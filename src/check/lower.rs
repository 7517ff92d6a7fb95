//! Turns the aligned instructions into events.

mod runtime;

use cranelift_entity::EntityRef;
use hashbrown::{HashMap, HashSet};

use super::align::{Aligned, Row, is_constant, is_copy};
use super::anchors::{Anchor, Anchors};
use super::fault::{FaultKind, Flaw, Proof, Site};
use super::gap::Gap;
use super::link::shift;
use super::memory::Address;
use super::roots::Roots;
use super::slots::Search;
use super::summary::{BARRIER, Callee, Habits, Summaries, Summary};
use super::tactic::Tactic;
use super::trace::{Access, Act, Event, Happening, Origin, Role, Side, Trace};
use crate::ir::{Block, Effects, Function, Inst, InstData, Op, Ownership, Param, Type, Value, ValueDef};
use crate::runtime::Passing;

/// The effects that can be seen from outside, and that the end of a life must therefore not pass.
const VISIBLE: Effects = BARRIER.union(Effects::READS).union(Effects::WRITES);

fn read_values(function: &Function) -> Vec<bool> {
    let mut read = vec![false; function.values.len()];
    let accepts = |inst: &InstData| inst.rc() == Some(crate::ir::RcOp::RetainRv);
    let readers = function.placed().filter(|(_, inst)| inst.op != Op::Nop && !accepts(inst));
    readers
        .flat_map(|(_, inst)| &inst.args)
        .chain(function.passed())
        .for_each(|&arg| read[function.resolve(arg).index()] = true);
    for (_, inst) in function.placed().filter(|(_, inst)| accepts(inst)) {
        let passes_on = inst.result.is_some_and(|result| read[result.index()]);
        read[function.resolve(inst.args[0]).index()] |= passes_on;
    }
    read
}

struct Lowering<'s, 'a> {
    aligned: &'s Aligned<'a>,
    roots: &'s Roots,
    anchors: &'s Anchors,
    summaries: Summaries<'a>,
    trace: Trace,
    gap: Gap,
    /// The value that was last loaded from each slot.
    loads: HashMap<Address, Value>,
    /// The slots whose value the input has released without a retain, so that they have a reference of their own.
    owning: HashSet<Address>,
    /// For each stack slot, what the result does with it. Found when first needed.
    mentions: Vec<runtime::Mention>,
    /// For each value of the input, whether anything but the handshake reads it.
    read: Vec<bool>,
    block: Block,
    row: usize,
    site: Site,
    /// `Before` while events go to the input's side of the gap.
    side: Side,
}

/// `summarize`: callers will want to know what the body does with its parameters.
pub fn lower<'a>(
    aligned: &Aligned<'a>,
    (roots, anchors): (&Roots, &Anchors),
    summaries: Summaries<'a>,
    summarize: bool,
    tactic: Tactic,
) -> Proof<Trace> {
    let (before, after) = (aligned.pair.before, aligned.pair.after);
    let trace = Trace {
        events: Vec::with_capacity(3 * before.insts.len()),
        starts: Vec::with_capacity(after.blocks.len() + 1),
        roles: roots.names.clone(),
        parked: Vec::new(),
        homes: Vec::new(),
        summary: Summary::least(after),
        returns_twice: false,
        drops_pool: false,
        tracked: Vec::new(),
        cells: Vec::new(),
    };
    let mut lowering = Lowering {
        aligned,
        roots,
        anchors,
        summaries,
        trace,
        gap: Gap::new(tactic.input_first),
        loads: HashMap::new(),
        owning: HashSet::new(),
        mentions: Vec::new(),
        read: read_values(before),
        block: after.entry(),
        row: 0,
        site: Site::After(after.blocks[after.entry()].insts[0]),
        side: Side::Both,
    };
    lowering.trace.starts.push(0);

    lowering.params(summarize);
    for &block in aligned.cfg.order() {
        for (index, &row) in aligned.rows(block).iter().enumerate() {
            (lowering.block, lowering.row) = (block, index);
            lowering.row(row)?;
        }
        lowering.flush();
        lowering.site = Site::After(after.terminator(block));
        lowering.emit(Act::End, None);
        lowering.trace.starts.push(lowering.trace.events.len());
    }
    let mut trace = lowering.trace;
    trace.parked.sort_unstable();
    trace.parked.dedup();
    trace.homes.sort_unstable();
    trace.homes.dedup();
    trace.track(aligned, roots, anchors);
    Ok(trace)
}

impl<'s, 'a> Lowering<'s, 'a> {
    fn emit(&mut self, act: Act, root: Option<Value>) {
        let events = match self.side {
            Side::Before => &mut self.gap.before,
            Side::After => &mut self.gap.after,
            Side::Both => &mut self.trace.events,
        };
        events.push(Event { act, root, site: self.site });
    }

    fn flush(&mut self) {
        if !(self.gap.before.is_empty() && self.gap.after.is_empty()) {
            self.gap.drain_into(&mut self.trace.events);
        }
        self.side = Side::Both;
    }

    /// Emits an act on an operand, unless nothing can happen to that.
    fn act(&mut self, act: Act, value: Value, role: Role) {
        let root = self.roots.of(value);
        if self.aligned.pair.before.values[root].ty.holds_pointer() && self.anchors.of(root) != Anchor::Inert
        {
            self.trace.roles[root.index()] |= role;
            self.emit(act, Some(root));
        }
    }

    fn uses(&mut self, value: Value, access: Access) {
        self.act(Act::Use(access), value, Role::USED);
    }

    fn take(&mut self, value: Value, role: Role) {
        self.act(Act::Take, value, role);
        self.trace.roles[self.aligned.plain[0][value.index()].index()] |= Role::RELEASED;
    }

    fn define(&mut self, value: Option<Value>, origin: Origin, shift: i32) {
        if let Some(value) = value.filter(|&value| self.roots.of(value) == value) {
            let mut role = Role::empty();
            role.set(Role::COUNTED, shift != 0 || origin.intersects(Origin::OFFERED | Origin::BORROWED));
            role.set(Role::WATCHED, origin.contains(Origin::PARAM));
            role.set(Role::LOADED, origin.contains(Origin::HEAP) && self.anchors.of(value) == Anchor::None);
            self.act(Act::Define(origin, shift as i8), value, role);
        }
    }

    fn effect(&mut self, effects: Effects, happening: Happening) {
        self.trace.summary.effects |= effects - Effects::AUTORELEASES;
        if effects.intersects(VISIBLE | Effects::AUTORELEASES | Effects::UNWINDS) {
            self.emit(Act::Effect(effects, happening), None);
        }
    }

    fn flaw(&self, kind: FaultKind) -> Flaw {
        Flaw::new(kind, self.block, self.site)
    }

    fn search(&self) -> Search<'s, 'a> {
        let Self { aligned, roots, summaries, block, row, .. } = *self;
        Search { aligned, roots, summaries, block, row }
    }

    fn params(&mut self, summarize: bool) {
        let (before, after) = (self.aligned.pair.before, self.aligned.pair.after);
        let conventions = before.params.iter().zip(&after.params);
        for (index, (&value, (old, new))) in
            self.aligned.params(before.entry()).iter().zip(conventions).enumerate()
        {
            let mut origin = Origin::empty();
            origin.set(Origin::OWNED, old.ownership == Ownership::Owned);
            origin.set(Origin::PARAM, summarize && new.ownership != Ownership::Borrowed);
            origin.set(
                Origin::BORROWED,
                new.ownership == Ownership::Borrowed && old.ownership != new.ownership,
            );
            self.define(Some(value), origin, shift(old, new));
            if new.ownership == Ownership::Borrowed {
                self.trace.summary.params[index].passing |= Passing::LENT;
            }
        }
    }

    fn row(&mut self, row: Row) -> Proof {
        let (before, after) = (self.aligned.pair.before, self.aligned.pair.after);
        match (row.before, row.after) {
            (Some(old), Some(new)) => {
                self.site = Site::After(new);
                self.both(old, &before.insts[old], &after.insts[new])
            }
            (Some(old), None) => {
                (self.site, self.side) = (Site::Before(old), Side::Before);
                self.removed(&before.insts[old])
            }
            (None, Some(new)) => {
                (self.site, self.side) = (Site::After(new), Side::After);
                self.counts(&after.insts[new])
            }
            (None, None) => Ok(()),
        }
    }

    /// An instruction that the result lacks, or may have elsewhere.
    fn removed(&mut self, data: &InstData) -> Proof {
        match data.op {
            op if is_copy(op) => return self.counts(data),
            Op::Rc(op) => return self.removed_operation(op, data),
            Op::Keep => data.args.iter().for_each(|&arg| self.uses(arg, Access::Object)),
            Op::Load { .. } => {
                self.act(Act::Touch, self.roots.address(data.args[0]).base, Role::empty());
                self.loaded(data);
            }
            _ => self.define(data.result, Origin::empty(), 0),
        }
        Ok(())
    }

    fn both(&mut self, inst: Inst, old: &InstData, new: &InstData) -> Proof {
        if old.rc().is_some() || new.rc().is_some() {
            return self.operation(inst, old, new);
        }
        self.flush();
        let function = self.aligned.pair.before;
        match old.op {
            Op::Load { .. } => {
                let is_known = self.roots.contents.contains_key(&inst);
                let is_pointer = old.result.is_some_and(|result| function.values[result].ty.holds_pointer());
                self.uses(old.args[0], if is_pointer && !is_known { Access::Read } else { Access::Object });
                self.accessed(old.args[0], old.effects);
                self.loaded(old);
                return Ok(());
            }
            Op::Store => {
                self.store(old, false);
                self.accessed(old.args[0], old.effects);
            }
            Op::Call(_) => {
                let callee = Callee::of(&self.aligned.pair, self.summaries, old, new);
                self.call(old, &callee.ok_or(self.flaw(FaultKind::Mismatch))?);
                return Ok(());
            }
            Op::Offset(_) => self.trace.roles[self.roots.of(old.args[0]).index()] |= Role::USED,
            Op::Select => {
                self.define(old.result, Origin::empty(), 0);
                if let Some(select) = old.result.filter(|&select| self.roots.of(select) == select) {
                    old.args.iter().for_each(|&arg| self.act(Act::Choose(select), arg, Role::USED));
                }
                return Ok(());
            }
            Op::Compare(_)
                if !old.args.iter().any(|&arg| is_constant(function.values[self.roots.of(arg)].def)) =>
            {
                for (&arg, &other) in old.args.iter().zip(old.args.iter().rev()) {
                    self.uses(arg, Access::Object);
                    self.act(Act::Compare(self.roots.of(other)), arg, Role::USED);
                }
            }
            Op::Opaque | Op::Pad | Op::Throw | Op::Binary(_) => {
                old.args.iter().for_each(|&arg| self.uses(arg, Access::Pass));
                old.args.iter().for_each(|&arg| self.act(Act::Escape, arg, Role::USED));
                if old.effects.contains(Effects::WRITES) {
                    self.emit(Act::Overwrite(Type::Ptr), None);
                }
                self.effect(old.effects, Happening::empty());
                old.args.iter().for_each(|&arg| self.lend(arg, old.effects, true, false));
            }
            Op::Keep => old.args.iter().for_each(|&arg| self.uses(arg, Access::Object)),
            Op::Return => old.args.iter().for_each(|&arg| self.returned(arg)),
            _ => {}
        }
        self.define(old.result, Origin::empty(), 0);
        if let Op::Return | Op::Throw = old.op {
            self.trace.summary.effects |=
                if old.op == Op::Throw { Effects::UNWINDS } else { Effects::empty() };
            self.emit(Act::Exit { returns: old.op == Op::Return }, None);
        }
        Ok(())
    }

    /// The effect of a load or store. Nothing sees an access to a slot that has not escaped, and no caller
    /// sees one to the stack.
    fn accessed(&mut self, pointer: Value, effects: Effects) {
        match self.roots.slot(self.aligned, pointer).filter(|_| !effects.intersects(BARRIER)) {
            Some(slot) if !slot.escapes => {}
            Some(_) => self.emit(Act::Effect(effects, Happening::empty()), None),
            None => self.effect(effects, Happening::empty()),
        }
    }

    fn loaded(&mut self, data: &InstData) {
        let function = self.aligned.pair.before;
        let Some(result) = data.result.filter(|&result| function.values[result].ty == Type::Ptr) else {
            return;
        };
        self.loads.insert(self.roots.exact_address(data.args[0]), result);
        let address = self.roots.address(data.args[0]);
        self.trace.homes.push((self.roots.of(result), address, true));
        self.define(Some(result), if address.is_stack(function) { Origin::STACK } else { Origin::HEAP }, 0);
    }

    /// Whether a value is a load whose slot's contents were not known.
    fn is_unknown(&self, load: Value) -> bool {
        !matches!(self.aligned.pair.before.values[load].def, ValueDef::Result(inst) if self.roots.contents.contains_key(&inst))
    }

    /// All of a store but its effect. `strong`: the slot is known to have a reference of its own.
    fn store(&mut self, data: &InstData, strong: bool) {
        let (function, pointer, value) = (self.aligned.pair.before, data.args[0], data.args[1]);
        let (slot, stored) = (self.roots.slot(self.aligned, pointer), function.values[self.roots.of(value)]);
        let stack = slot.is_some();
        self.uses(pointer, Access::Object);
        if stored.ty.holds_pointer() || matches!(stored.def, ValueDef::Int(0) | ValueDef::Constant(_)) {
            self.emit(Act::Overwrite(stored.ty), Some(self.roots.of(pointer)));
        }
        if !stored.ty.holds_pointer() {
            return;
        }
        let replaced = self.loads.get(&self.roots.exact_address(pointer)).copied();
        let replaced = replaced.filter(|&old| self.aligned.cfg.dominates(self.roots.home(old), self.block));
        if let Some(old) = replaced.filter(|&old| !stack || self.is_unknown(old)) {
            self.act(Act::Replace(old), old, Role::empty());
        }
        if replaced.is_some_and(|old| self.roots.names[old.index()].is_inherited()) {
            self.owning.insert(self.roots.exact_address(pointer));
        }
        if strong || replaced.is_some() {
            let is_certain = strong || !stack && self.owning.contains(&self.roots.exact_address(pointer));
            self.act(Act::Assign(replaced.filter(|_| !is_certain)), value, Role::empty());
        }
        let parked = !strong && (stack || replaced.is_none()) && !is_constant(stored.def);
        if parked {
            let address = if stack { self.roots.address(pointer) } else { self.roots.exact_address(pointer) };
            self.trace.parked.push((address, self.roots.of(value)));
        }
        let exposed = parked && slot.is_some_and(|slot| slot.escapes);
        self.act(Act::Store { stack, parked, exposed }, value, Role::USED | Role::STORED);
        self.trace.homes.push((self.roots.of(value), self.roots.address(pointer), false));
    }

    fn returned(&mut self, value: Value) {
        let results = self.aligned.pair.before.result.zip(self.aligned.pair.after.result);
        let Some((old, new)) = results else { return };
        self.uses(value, Access::Object);
        let converted = old.ownership == Ownership::Unknown && new.ownership != Ownership::Unknown;
        let role = if old.ownership == new.ownership { Role::empty() } else { Role::COUNTED };
        match old.ownership {
            Ownership::Owned => self.take(value, role),
            _ => self.act(Act::Escape, value, role),
        }
        self.act(Act::Return { shift: shift(&old, &new) as i8, converted }, value, role);
    }

    fn lend(&mut self, value: Value, effects: Effects, always: bool, taken: bool) {
        if effects.intersects(BARRIER) {
            let always = always || self.roots.address(value).is_stack(self.aligned.pair.before);
            self.act(Act::Lend { always, taken }, value, Role::USED);
        }
    }

    fn gives(&mut self, arguments: &[Value], may_give: impl Fn(usize) -> bool) {
        for (_, &arg) in arguments.iter().enumerate().filter(|&(index, _)| may_give(index)) {
            self.act(Act::Give, arg, Role::USED);
        }
    }

    fn call(&mut self, data: &InstData, callee: &Callee) {
        let (arguments, habits) = (data.arguments(), callee.habits());
        let change = |index: usize| {
            let (old, new) = callee.versions?;
            old.params
                .get(index)
                .zip(new.params.get(index))
                .filter(|(old, new)| old.ownership != new.ownership)
        };
        // A result that nothing reads may be an argument, which then gets the result's reference.
        let types = &self.aligned.pair.before.values;
        let unread = data
            .result
            .is_some_and(|it| self.read.get(it.index()) == Some(&false) && types[it].ty == Type::Ptr);
        let returned = if unread { Passing::MAY_GIVE } else { Passing::empty() };
        let passing = |index: usize| {
            if index < arguments.len() { callee.passing(index) | returned } else { Passing::USED }
        };
        let mut happening = Happening::CALL;
        happening.set(Happening::UNGUARDED, self.row + 1 < self.aligned.rows(self.block).len());

        data.args.iter().for_each(|&arg| self.uses(arg, Access::Pass));
        for (index, &arg) in arguments.iter().enumerate() {
            if passing(index).contains(Passing::TAKES) {
                self.take(arg, Role::COUNTED);
            } else if passing(index).contains(Passing::MAY_TAKE) {
                self.act(Act::Escape, arg, Role::USED);
            }
            if let Some((old, new)) = change(index) {
                self.act(Act::Shift(shift(old, new) as i8), arg, Role::COUNTED);
                happening.set(Happening::NEW, !habits.contains(Habits::OLD_BARRIER));
            }
        }
        if callee.effects & (Effects::WRITES | Effects::RELEASES) == Effects::WRITES {
            self.emit(Act::Overwrite(Type::Ptr), None);
        }
        // A callee that protects an argument and hands back a reference to it keeps it alive throughout.
        self.gives(arguments, |index| {
            passing(index) & (Passing::MAY_GIVE | Passing::LENT) == Passing::MAY_GIVE
        });
        let is_send = callee.contract.method && callee.summary.is_none();
        arguments
            .iter()
            .filter(|_| unread && !is_send)
            .for_each(|&arg| self.act(Act::ComeBack, arg, Role::USED));
        self.trace.summary.habits |= habits & Habits::WRITES_WEAK;
        self.trace.returns_twice |= data.effects.contains(Effects::RETURNS_TWICE);
        self.effect(callee.effects, happening);
        for (index, &arg) in arguments.iter().enumerate() {
            let passing = passing(index);
            if change(index).is_some_and(|(_, new)| new.ownership == Ownership::Borrowed) {
                let outlived = callee.handling(index).is_some_and(|handling| !handling.dies_early);
                if callee.effects.intersects(BARRIER) || outlived {
                    self.act(Act::Pin { outlived }, arg, Role::COUNTED);
                }
            } else if passing.contains(Passing::LENT)
                || callee.summary.is_none() && !passing.contains(Passing::TAKES)
            {
                self.lend(
                    arg,
                    callee.effects,
                    passing.contains(Passing::LENT),
                    passing.contains(Passing::MAY_TAKE),
                );
            }
        }
        self.gives(arguments, |index| passing(index).contains(Passing::MAY_GIVE | Passing::LENT));

        let old = Param::new(Type::Ptr, callee.contract.result);
        let results = callee.versions.and_then(|(old, new)| old.result.zip(new.result));
        let new = results.filter(|(old, new)| old.ownership != new.ownership).map_or(old, |(_, new)| new);
        let mut origin = Origin::empty();
        origin.set(Origin::OWNED, old.ownership == Ownership::Owned);
        origin.set(Origin::CALLED, old.ownership == Ownership::Unknown && new == old);
        origin.set(Origin::OFFERED, new != old && habits.contains(Habits::OFFERED));
        self.define(data.result, origin, shift(&old, &new));
        if let Some(result) = data.result.filter(|_| new.ownership == Ownership::Owned) {
            self.trace.roles[result.index()] |= Role::OWNED;
        }
    }
}
