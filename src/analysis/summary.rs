//! What visible functions do, read off their bodies once, callees first.
//!
//! Recursion starts from "does nothing" and adds what it finds. A release of a spare reference frees nothing,
//! so a whole family of functions that only read is no barrier. A body that the linker may replace can only
//! make its contract worse.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use rayon::prelude::*;

use super::calls::CallGraph;
use super::context::Callee;
use super::dependence::Dependence;
use super::thread::{Flow, Meet};
use super::{Context, Counts, Facts, Pos, Use};
use crate::ir::{Effects, FuncId, Function, InstData, Linkage, Module, Op, Ownership, SHARE, Type, Value};
use crate::runtime::Passing;

/// The effects that a body tells. Whether it ends is not looked into.
const INFERRED: Effects = Effects::UNKNOWN.difference(Effects::TRAPS);
/// What a body tells about a parameter of unknown convention.
const DECIDED: Passing = Passing::LENT.union(Passing::MAY_GIVE);

/// Replaces the contracts of functions that are called directly by what their bodies show.
pub fn summarize(module: &Module, calls: &CallGraph, context: &mut Context) {
    read_bodies(module, calls, context, module.functions.keys(), |linkage| !linkage.is_replaceable());
}

/// Brings a context up to date after some functions have changed or been added.
/// `trusted` says for which linkages the body is the one that runs.
pub fn revise(
    module: &Module,
    calls: &CallGraph,
    context: &mut Context,
    changed: &[FuncId],
    trusted: impl Fn(Linkage) -> bool,
) {
    let unseen = |id| Callee::unseen(context.runtime, Some(&module.functions[id]));
    let uncalled = |id: &FuncId| context.callees[*id].seen && calls.callers[*id].is_empty();
    let mut work: Vec<_> = context.callees.keys().filter(uncalled).chain(changed.iter().copied()).collect();
    let mut stale = BTreeSet::new();
    while let Some(id) = work.pop() {
        if stale.insert(id) {
            work.extend(&calls.callers[id]);
        }
    }
    for &id in &stale {
        match context.callees.get_mut(id) {
            Some(callee) => *callee = unseen(id),
            None => assert_eq!(context.callees.push(unseen(id)), id, "every new function has changed"),
        }
    }
    read_bodies(module, calls, context, stale.into_iter(), trusted);
}

/// Reads some functions, which include all their callers and so far have the contracts of declarations.
fn read_bodies(
    module: &Module,
    calls: &CallGraph,
    context: &mut Context,
    functions: impl Iterator<Item = FuncId>,
    trusted: impl Fn(Linkage) -> bool,
) {
    let called = functions.filter(|&id| !calls.callers[id].is_empty());
    let mut work: BTreeSet<_> = called.map(|id| (calls.height[id], id)).collect();
    let mut declared = SecondaryMap::new();
    for &(_, id) in &work {
        let callee = &mut context.callees[id];
        declared[id] = callee.contract.effects;
        if trusted(module.functions[id].linkage) {
            callee.seen = true;
            callee.only_loads = only_loads(&module.functions[id]);
            callee.contract.effects -= INFERRED;
            callee.contract.method = false;
            let unknown = callee.contract.params.iter_mut().filter(|it| it.contains(Passing::MAY_TAKE));
            unknown.for_each(|passing| *passing -= DECIDED);
            // A parameter may have had no stated convention once, and hidden transfers with it.
            let stated = Passing::LENT | Passing::TAKES;
            let stated = callee.contract.params.iter_mut().filter(|it| it.intersects(stated));
            stated.for_each(|passing| *passing |= Passing::MAY_TAKE | Passing::MAY_GIVE);
        }
    }
    while let Some(&(height, _)) = work.first() {
        let rest = work.split_off(&(height + 1, FuncId::new(0)));
        let batch: Vec<_> = std::mem::replace(&mut work, rest).into_iter().map(|(_, id)| id).collect();
        let read =
            |&id: &FuncId| worsen(&module.functions[id], context, context.callees[id].clone(), declared[id]);
        let found: Vec<_> = batch.par_iter().with_max_len(SHARE).map(read).collect();
        for (id, callee) in batch.into_iter().zip(found) {
            if std::mem::replace(&mut context.callees[id], callee) != context.callees[id] {
                let callers = calls.callers[id].iter().filter(|&&caller| !calls.callers[caller].is_empty());
                work.extend(callers.map(|&caller| (calls.height[caller], caller)));
            }
        }
    }
}

/// The parameters, as bits, that are only addresses of loads, directly or at one offset.
fn only_loads(function: &Function) -> u16 {
    let params = &function.blocks[function.entry()].params;
    let bit = |value: Value| {
        params.iter().take(16).position(|&it| it == function.resolve(value)).map_or(0, |it| 1 << it)
    };
    let inside = |value: Value| match function.producer(function.resolve(value)) {
        Some(inst) if matches!(inst.op, Op::Offset(_)) => bit(inst.args[0]),
        _ => 0,
    };
    let of_inst = |inst: &InstData| match inst.op {
        Op::Load { .. } | Op::Nop => 0,
        Op::Offset(_) => inside(inst.args[0]),
        _ => inst.args.iter().fold(0, |bits, &arg| bits | bit(arg) | inside(arg)),
    };
    let otherwise = function
        .placed()
        .map(|(_, inst)| of_inst(inst))
        .chain(function.passed().map(|&arg| bit(arg) | inside(arg)));
    params.iter().fold(0, |bits, &param| bits | bit(param)) & !otherwise.fold(0, |a, b| a | b)
}

/// Adds to a contract what the body does, given what is so far known of the functions that it calls.
fn worsen(function: &Function, context: &Context, mut callee: Callee, declared: Effects) -> Callee {
    let facts = Facts::new(function, context);
    let params = &function.blocks[function.entry()].params;
    let open = |index: usize| {
        let passing = callee.contract.params[index];
        function.params[index].ty == Type::Ptr
            && passing.contains(Passing::MAY_TAKE)
            && !passing.contains(Passing::TAKES)
            && !passing.contains(DECIDED)
    };
    let open: Vec<usize> = (0..params.len()).filter(|&index| open(index)).collect();
    let whole: Vec<Value> = open.iter().map(|&index| params[index]).collect();
    let mut counts = Counts::new(&facts, Counts::candidates(&facts), &whole);
    // A phi gives up its reference only where its object lives anyway, which asks nothing more of a caller.
    counts.roots.iter_mut().for_each(|root| root.borrows = false);

    let effects_at = |pos: Pos| match facts.inst(pos).op {
        Op::Rc(crate::ir::RcOp::Release) if !counts.barriers.has(pos) => Effects::empty(),
        Op::Throw => Effects::UNWINDS,
        _ if facts.marks.effects[pos as usize].contains(Effects::RETURNS_TWICE) => Effects::UNKNOWN,
        _ => facts.marks.effects[pos as usize],
    };
    callee.contract.effects |=
        (0..facts.layout.len()).map(effects_at).collect::<Effects>() & INFERRED & declared;
    for (&index, &param) in open.iter().zip(&whole) {
        let passing = &mut callee.contract.params[index];
        if !passing.contains(Passing::LENT) && leans_on_caller(&facts, &counts, param) {
            *passing |= Passing::LENT;
        }
        if gives(&facts, param) {
            *passing |= Passing::MAY_GIVE;
        }
    }
    // A pointer inside an aggregate is not followed.
    for (passing, param) in callee.contract.params.iter_mut().zip(&function.params) {
        if matches!(param.ty, Type::Mixed(_)) && param.ownership == Ownership::Unknown {
            *passing |= DECIDED;
        }
    }
    callee
}

fn gives(facts: &Facts, param: Value) -> bool {
    let events = facts.events.of(param);
    let passes_on = |event: &super::Event| event.has(Use::MAY_GIVE) && facts.inst(event.pos).call().is_some();
    let gives_up = |event: &super::Event| event.delta < 0 || event.has(Use::MAY_TAKE | Use::PASSED);
    events.iter().any(passes_on) || events.iter().any(|event| event.delta > 0) && !events.iter().any(gives_up)
}

/// Whether the function needs a parameter after a barrier at which it had no reference of its own.
fn leans_on_caller(facts: &Facts, counts: &Counts, param: Value) -> bool {
    let Some(thread) = counts.thread_of(param) else { return true };
    let dependence = Dependence::of(facts, Some(counts), param);
    // Only a function that counts a pointer can assume that its callees protect it.
    let counted = facts.events.counted.binary_search(&param).is_ok();
    let throughout = if counted { Use::LENT } else { Use::LENT | Use::ASSUMED };
    let mut flow = Leaning { facts, counts, dependence, throughout, leans: false };
    let mut states = vec![None; counts.segments.len()];
    counts.graph.solve(&counts.graph.threads[thread], &mut states, Valid(true), &mut flow);
    flow.leans
}

/// Whether the parameter is certainly still alive.
#[derive(Clone, Copy, PartialEq)]
struct Valid(bool);

impl Meet for Valid {
    fn meet(self, other: Self, _: bool) -> Self {
        Self(self.0 && other.0)
    }
}

struct Leaning<'a> {
    facts: &'a Facts<'a>,
    counts: &'a Counts,
    dependence: Dependence,
    /// The uses that need the parameter until they end.
    throughout: Use,
    leans: bool,
}

impl Leaning<'_> {
    fn over(&mut self, valid: bool, held: u16, range: std::ops::Range<Pos>) -> bool {
        let survives = |end: Pos| valid && (held > 0 || !self.counts.barriers.any(range.start..end));
        let need = self.dependence.last_in(self.facts, range.clone());
        self.leans |= need.is_some_and(|need| !survives(need.pos + Pos::from(need.throughout)));
        survives(range.end)
    }
}

impl Flow<Valid> for Leaning<'_> {
    fn through(&mut self, index: usize, Valid(mut valid): Valid) -> Valid {
        let segment = &self.counts.graph.segments[index];
        let mut at = segment.span.start;
        for index in segment.events.clone() {
            let (event, counts) = (&self.facts.events.all[index], &self.counts.events[index]);
            let before = self.over(valid, counts.held_before, at..event.pos);
            valid = self.over(before, counts.held_after, event.pos..event.pos + 1);
            let precise = self.facts.inst(event.pos).precise;
            self.leans |= (event.has(Use::USED | Use::STORED) || precise) && !before
                || event.has(self.throughout) && !valid
                || event.delta < 0 && counts.taken_before == 0
                || event.has(Use::TESTED);
            at = event.pos + 1;
        }
        Valid(self.over(valid, self.counts.segments[index].held_end, at..segment.span.end))
    }

    fn across(&mut self, link: usize, valid: Valid) -> Valid {
        self.leans |= !valid.0 && !self.counts.graph.links[link].events.is_empty();
        valid
    }
}
