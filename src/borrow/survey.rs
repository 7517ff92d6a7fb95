//! What one function does with its parameters and its result, and how it holds the arguments of its calls.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::anchor::{Anchor, MAX_OWNERS};
use crate::analysis::dependence::Dependence;
use crate::analysis::frequency::Frequencies;
use crate::analysis::{Counts, Event, Facts, Pos, Spot, Use};
use crate::edit::Target;
use crate::ir::{EdgeId, Effects, FuncId, Function, Inst, Op, Ownership, RcOp, Tail, Type, Value, ValueDef};
use crate::rewrite::Env;
use crate::runtime::Passing;

/// How many segments or instructions one question may look at.
const MAX_STEPS: usize = 256;

/// How a function treats a parameter.
#[derive(Clone, Default)]
pub struct Parameter {
    pub stated: Ownership,
    /// It would gain from being borrowed, and may be.
    pub borrows: bool,
    /// It may be borrowed even by a caller that would not have held it: its life gets no longer.
    pub held_to_end: bool,
    /// Where to give back the extra reference if it were owned; empty if it must not be.
    pub give_back: SmallVec<[Target; 1]>,
    /// How often, for one call, a reference to it ends up somewhere else.
    pub kept: f64,
    /// The calls that it is passed to: callee, parameter and frequency.
    pub passed: Vec<(FuncId, usize, f64)>,
}

/// How a caller holds an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// It needs no counting.
    Inert,
    /// It needs no reference unless the call makes it.
    Unowned,
    /// It has a reference only so that the call can consume it.
    Spare,
    /// It has a reference that it has no more use for.
    Dying,
    /// It stays alive past the call anyway.
    Held,
}

#[derive(Clone)]
pub struct Argument {
    pub hold: Hold,
    /// The caller's parameter that keeps it alive, if that is borrowed.
    pub anchor: Option<usize>,
    /// If it is that parameter itself: how it is held if that is owned.
    pub if_owned: Option<Hold>,
    /// The runtime can count it.
    pub countable: bool,
}

pub struct Site {
    pub inst: Inst,
    pub callee: FuncId,
    pub frequency: f64,
    pub in_loop: bool,
    /// Nothing but the handshake comes between it and the return.
    pub tail: bool,
    /// The caller's half of the handshake follows it.
    pub accepted: bool,
    /// Empty if the call must stay as it is.
    pub args: SmallVec<[Argument; 4]>,
    pub movable: bool,
    pub before: Target,
    /// Directly after the call returns.
    pub on_return: Option<Target>,
    /// After the handshake, on each way out of the call; empty if one has no place.
    pub afterwards: SmallVec<[Target; 2]>,
}

pub struct Survey {
    pub id: FuncId,
    /// Its instructions, and those of them that are the runtime's.
    pub size: usize,
    pub operations: usize,
    pub params: Vec<Parameter>,
    pub stated_result: Ownership,
    /// Every return offers its value, so the result could be owned.
    pub offers: bool,
    /// Every return gives up a spare reference, so the result could be borrowed.
    pub returns_spare: bool,
    pub returns: Vec<(Target, Inst)>,
    /// The calls of functions whose convention may change.
    pub sites: Vec<Site>,
}

struct Surveyor<'a> {
    facts: &'a Facts<'a>,
    counts: Counts,
    frequencies: Frequencies,
    returns: Vec<Pos>,
}

impl Survey {
    pub fn new(id: FuncId, function: &Function, env: Env, candidates: &SecondaryMap<FuncId, bool>) -> Self {
        let facts = Facts::new(function, env.context);
        let callee = |pos: Pos| facts.inst(pos).call()?.callee.filter(|&callee| candidates[callee]);
        let calls: Vec<_> = (0..facts.layout.len()).filter_map(|pos| Some((pos, callee(pos)?))).collect();
        let ends = facts.layout.order.iter().map(|&block| facts.layout.span(block).end - 1);
        let returns: Vec<_> = ends.filter(|&pos| facts.inst(pos).op == Op::Return).collect();
        let entry = &function.blocks[function.entry()].params;
        let is_object = |value: &Value| function.values[*value].ty == Type::Ptr;
        let operands = calls.iter().flat_map(|&(pos, _)| facts.inst(pos).arguments());
        let operands = operands.chain(entry).copied().filter(is_object).map(|value| facts.root(value));
        let counted = operands
            .filter(|&root| facts.events.of(root).iter().any(|event| event.delta != 0 || event.feeds_phi()));
        let counts = Counts::new(&facts, Counts::candidates(&facts).chain(counted), &[]);
        let this = Surveyor {
            facts: &facts,
            counts,
            frequencies: Frequencies::new(function, &facts.layout),
            returns,
        };

        let contract = &env.context.callees[id].contract;
        let plain =
            |index: usize| candidates[id] && is_object(&entry[index]) && !function.params[index].by_value;
        let parameter = |index: usize| match plain(index) {
            true => this.parameter(
                entry[index],
                function.params[index].ownership,
                contract.params[index],
                contract.effects,
            ),
            false => Parameter::default(),
        };
        let result = function
            .result
            .filter(|result| result.ty == Type::Ptr && candidates[id] && !this.returns.is_empty());
        let stated_result = result.map_or(Ownership::Borrowed, |result| result.ownership);
        let offers = stated_result == Ownership::Unknown
            && env.rules.cancel_handshakes()
            && this.returns.iter().all(|&pos| this.offers(pos));
        let mut survey = Self {
            id,
            size: facts.layout.len() as usize,
            operations: function.placed().filter(|(_, inst)| inst.rc().is_some()).count(),
            params: (0..entry.len()).map(parameter).collect(),
            stated_result,
            offers,
            returns_spare: (offers || stated_result == Ownership::Owned)
                && this.returns.iter().all(|&it| this.is_spare(it)),
            returns: this
                .returns
                .iter()
                .map(|&pos| (Spot::Before(pos).target(&facts), facts.layout.at(pos)))
                .collect(),
            sites: calls.iter().map(|&(pos, callee)| this.site(pos, callee)).collect(),
        };
        // A call in unreachable code still names its callee.
        let unreachable = function.blocks.iter().filter(|&(block, _)| facts.layout.cfg.rank(block).is_none());
        for (block, &inst) in
            unreachable.flat_map(|(block, data)| data.insts.iter().map(move |inst| (block, inst)))
        {
            let callee =
                function.insts[inst].call().and_then(|call| call.callee).filter(|&callee| candidates[callee]);
            survey.sites.extend(callee.map(|callee| Site::fixed(inst, callee, Target::Before(block, 0))));
        }
        survey
    }
}

impl Site {
    fn fixed(inst: Inst, callee: FuncId, before: Target) -> Self {
        let (args, afterwards) = (SmallVec::new(), SmallVec::new());
        let (frequency, in_loop, tail, accepted, movable, on_return) =
            (0.0, false, false, false, false, None);
        Self {
            inst,
            callee,
            frequency,
            in_loop,
            tail,
            accepted,
            args,
            movable,
            before,
            on_return,
            afterwards,
        }
    }
}

impl Surveyor<'_> {
    fn frequency(&self, event: &Event) -> f64 {
        let (layout, block) = (&self.facts.layout, self.facts.layout.block_at(event.pos));
        match event.on_edge() {
            true => self.frequencies.edge(layout, EdgeId { from: block, index: event.edge }),
            false => self.frequencies.block(layout, block),
        }
    }

    /// Whether the runtime can count a root at `pos`: it accepts null, or counts the root there anyway.
    fn is_countable(&self, root: Value, pos: Pos) -> bool {
        let layout = &self.facts.layout;
        let shows = |event: &Event| {
            event.has(Use::COUNTED) && (layout.dominates(event.pos, pos) || layout.same_spine(event.pos, pos))
        };
        self.facts.context.accepts_null || self.facts.events.of(root).iter().take(MAX_STEPS).any(shows)
    }

    fn parameter(&self, param: Value, stated: Ownership, passing: Passing, effects: Effects) -> Parameter {
        let facts = self.facts;
        let events = facts.events.of(param);
        let mut found = Parameter { stated, ..Parameter::default() };
        if self.counts.thread_of(param).is_none() || facts.marks.returns_twice {
            return found;
        }
        let mut walks = false;
        for event in events.iter().filter(|event| !event.has(Use::INTERIOR)) {
            let phi = self
                .counts
                .thread_of(event.value)
                .filter(|_| event.feeds_phi())
                .map(|phi| &self.counts.roots[phi]);
            // Owning the first node of a walk would mean counting every other.
            walks |= phi.is_some_and(|phi| phi.borrows)
                && facts.layout.on_cycle(facts.origin(event.value))
                && facts.may_be_loaded(event.value);
            let inst = facts.inst(event.pos);
            if let Some(callee) =
                inst.call().and_then(|call| call.callee).filter(|&it| facts.context.callees[it].seen)
            {
                let index =
                    inst.arguments().iter().position(|&arg| arg == event.value).filter(|_| !event.on_edge());
                found.passed.extend(index.map(|index| (callee, index, self.frequency(event))));
            } else if event.has(Use::STORED) && facts.stored_slot(event).is_none()
                || event.delta < 0 && !event.is_release()
                || phi.is_some_and(|phi| phi.carries > 0 && !(phi.borrows && walks))
            {
                found.kept += self.frequency(event);
            }
        }

        let retained = events.iter().any(Event::is_retain);
        let tested = events.iter().any(|event| event.has(Use::TESTED)) || effects.contains(Effects::OBSERVES);
        match stated {
            Ownership::Unknown if passing.contains(Passing::LENT) => {}
            Ownership::Unknown => {
                found.borrows = retained && effects.contains(Effects::RELEASES);
                let entry = facts.layout.span(facts.function.entry());
                let first = events.iter().find(|event| event.is_retain()).map(|event| event.pos);
                let at_once = first
                    .filter(|&pos| pos < entry.end && !facts.marks.calls.any(0..pos) && !walks && !tested);
                found.give_back.extend(at_once.map(|pos| Spot::Before(pos + 1).target(facts)));
            }
            // A callee that tests a reference may be able to reuse its object, if it owns it.
            Ownership::Owned => {
                found.borrows = self.is_countable(param, 0) && !tested;
                found.held_to_end = self.is_held_to_end(param, effects);
            }
            Ownership::Borrowed => {
                let result = facts.function.result.filter(|it| it.ty.holds_pointer()).map(|it| it.ownership);
                let ends_in_call =
                    (0..facts.layout.len()).any(|pos| facts.inst(pos).call().is_some() && self.is_tail(pos));
                if retained
                    && self.is_countable(param, 0)
                    && result.is_none_or(|result| result == Ownership::Owned)
                    && !(walks || ends_in_call || tested || effects.contains(Effects::UNWINDS))
                {
                    found.give_back.extend(self.returns.iter().map(|&pos| Spot::Before(pos).target(facts)));
                }
            }
        }
        found
    }

    /// Whether only counting comes between each release of an owned parameter and the return.
    fn is_held_to_end(&self, param: Value, effects: Effects) -> bool {
        let facts = self.facts;
        let gives_up = |index: &usize| {
            let event = &facts.events.all[*index];
            event.has(Use::PASSED) || event.delta < 0 && self.counts.events[*index].held_after == 0
        };
        let at_end = |index: usize| {
            let event = &facts.events.all[index];
            event.is_release()
                && self.leads_to_return(event.pos, |op| matches!(op, RcOp::Retain | RcOp::Release))
                || facts.inst(event.pos).op == Op::Return
        };
        !effects.contains(Effects::UNWINDS) && facts.events.range(param).filter(gives_up).all(at_end)
    }

    /// Whether only jumps, code without effect and the given operations come between `pos` and a return.
    fn leads_to_return(&self, mut pos: Pos, allowed: impl Fn(RcOp) -> bool) -> bool {
        let facts = self.facts;
        for _ in 0..MAX_STEPS {
            let block = facts.layout.block_at(pos);
            pos = match &facts.function.blocks[block].edges[..] {
                _ if pos + 1 < facts.layout.span(block).end => pos + 1,
                [only] => facts.layout.span(only.to).start,
                _ => return false,
            };
            match facts.inst(pos).op {
                Op::Return => return true,
                Op::Nop | Op::Copy | Op::Jump => {}
                Op::Rc(op) if allowed(op) => {}
                _ => return false,
            }
        }
        false
    }

    fn is_tail(&self, pos: Pos) -> bool {
        self.leads_to_return(pos, |op| matches!(op, RcOp::RetainRv | RcOp::AutoreleaseRv))
    }

    /// The root that a return returns, and the index of its event just before.
    fn returned(&self, pos: Pos) -> Option<(Value, Option<usize>)> {
        let facts = self.facts;
        let [value] = facts.inst(pos).args[..] else { return None };
        let root = facts.root(value);
        let is_last = |&index: &usize| {
            let at = facts.events.all[index].pos;
            facts.layout.same_spine(at, pos)
                && !facts.marks.calls.any(at + 1..pos)
                && !facts.marks.barriers.any(at + 1..pos)
        };
        Some((root, facts.events.range_within(root, 0..pos).next_back().filter(is_last)))
    }

    fn offers(&self, pos: Pos) -> bool {
        let facts = self.facts;
        let Some((root, last)) = self.returned(pos) else { return false };
        let op = last.and_then(|index| facts.inst(facts.events.all[index].pos).rc());
        let forwarded = || {
            facts.function.producer(root).is_some_and(|it| it.call().is_some())
                && self.is_tail(facts.origin(root))
        };
        facts.is_inert(root)
            || matches!(op, Some(RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv))
            || last.is_none() && forwarded()
    }

    /// Whether the reference that a return gives to the caller is spare.
    fn is_spare(&self, pos: Pos) -> bool {
        let facts = self.facts;
        let Some((root, last)) = self.returned(pos) else { return false };
        let owned = facts.function.result.is_some_and(|result| result.ownership == Ownership::Owned);
        let index = if owned { facts.events.range_within(root, pos..pos + 1).next() } else { last };
        // It must not be spare only because of another reference that the function has.
        let spare = |index: usize| {
            let (event, counts) = (&facts.events.all[index], &self.counts.events[index]);
            event.delta < 0 && counts.spare_before > 0 && counts.held_before <= 1
        };
        facts.context.accepts_null
            && (facts.is_inert(root) || self.counts.thread_of(root).and(index).is_some_and(spare))
    }

    fn site(&self, pos: Pos, callee: FuncId) -> Site {
        let (facts, layout, inst) = (self.facts, &self.facts.layout, self.facts.inst(pos));
        let block = layout.block_at(pos);
        let mut site = Site::fixed(layout.at(pos), callee, Spot::Before(pos).target(facts));
        let arity = facts.context.callees[callee].contract.params.len();
        let free = inst.call().is_some_and(|call| !call.fixed && call.tail != Tail::Must);
        if !free || inst.arguments().len() != arity || facts.marks.returns_twice {
            return site;
        }
        site.movable = true;
        site.frequency = self.frequencies.block(layout, block);
        site.in_loop = layout.on_cycle(pos);
        site.tail = self.is_tail(pos);
        site.args = inst.arguments().iter().map(|&arg| self.argument(pos, facts.root(arg))).collect();

        // A root with no events stands for "no root in particular".
        let any = inst.args.first().map_or(inst.result, |&arg| Some(facts.root(arg)));
        let edges =
            (0..facts.function.blocks[block].edges.len() as u32).map(|index| EdgeId { from: block, index });
        let is_last = pos + 1 == layout.span(block).end;
        let ways: Option<SmallVec<[Spot; 2]>> = match is_last {
            true => edges.map(|edge| Spot::on(facts, any?, edge)).collect(),
            false => any.and_then(|any| Spot::at(facts, any, pos + 1)).map(|spot| smallvec::smallvec![spot]),
        };
        site.afterwards = ways.iter().flatten().map(|spot| spot.target(facts)).collect();
        let accepts = |event: &&Event| {
            matches!(facts.inst(event.pos).rc(), Some(RcOp::RetainRv | RcOp::ClaimRv))
                && facts.follows_call(event)
        };
        let accept = inst.result.and_then(|result| facts.events.of(result).first().filter(accepts));
        site.accepted = accept.is_some();
        site.on_return = match accept {
            Some(accept) => Some(Spot::Before(accept.pos).target(facts)),
            None if is_last || inst.result.is_none() => None,
            None => Some(Spot::Before(pos + 1).target(facts)),
        };
        site
    }

    fn argument(&self, pos: Pos, root: Value) -> Argument {
        let facts = self.facts;
        let mut found = Argument {
            hold: Hold::Unowned,
            anchor: None,
            if_owned: None,
            countable: self.is_countable(root, pos),
        };
        if facts.function.values[root].ty != Type::Ptr
            || facts.roots.address(facts.function, root).base != root
        {
            return Argument { countable: false, ..found };
        }
        if facts.is_inert(root) {
            return Argument { hold: Hold::Inert, ..found };
        }
        let owners = std::iter::successors(Some(root), |&value| Anchor::of(facts, value).owner());
        let top = owners.take(MAX_OWNERS).last().unwrap_or(root);
        let entry = facts.function.entry();
        let observes = facts.marks.observers.has(pos);
        if facts.function.values[top].def == ValueDef::Param(entry) && !observes {
            found.anchor = facts.function.blocks[entry].params.iter().position(|&param| param == top);
        }
        if Anchor::of(facts, top) == Anchor::Forever && !observes {
            found.hold = Hold::Held;
        }
        let Some(thread) = self.counts.thread_of(root).filter(|_| found.hold != Hold::Held) else {
            return found;
        };

        let events =
            facts.events.range_within(root, pos..pos + 1).filter(|&index| !facts.events.all[index].on_edge());
        let (Some(first), Some(last)) = (events.clone().next(), events.clone().next_back()) else {
            return found;
        };
        let (before, after) = (&self.counts.events[first], &self.counts.events[last]);
        let takes = facts.events.all[first].delta < 0;
        let spent =
            if first == last && !self.is_needed_after(thread, pos) { Hold::Dying } else { Hold::Held };
        let held = after.held_after > 0;
        found.if_owned = (held && top == root).then_some(spent);
        found.hold = match (takes, held) {
            _ if self.counts.is_anchored(thread, &(pos..pos + 1)) && !observes => Hold::Held,
            (true, true) => spent,
            (true, false) if before.spare_before > 0 => Hold::Spare,
            (true, false) => Hold::Dying,
            (false, true) if before.held_before > before.spare_before => spent,
            (false, true) if spent == Hold::Held && self.counts.barriers.has(pos) => Hold::Held,
            (false, _) => Hold::Unowned,
        };
        found
    }

    /// Whether anything but an imprecise release may need a thread's root after the call at `pos`.
    fn is_needed_after(&self, thread: usize, pos: Pos) -> bool {
        let (facts, graph) = (self.facts, &self.counts.graph);
        let (root, segments) = (graph.threads[thread].root, graph.threads[thread].segments.clone());
        let start =
            segments.start + graph.segments[segments].partition_point(|segment| segment.span.end <= pos);
        let dependence = Dependence::of(facts, Some(&self.counts), root);
        let needs = |event: &Event| {
            !event.has(Use::NULL_ON_EDGE) && (!event.is_release() || facts.inst(event.pos).precise)
        };
        let mut reached: SmallVec<[usize; 8]> = smallvec::smallvec![start];
        let mut next = 0;
        while let Some(segment) = reached.get(next).and_then(|&index| graph.segments.get(index)) {
            let span = if next == 0 { pos + 1..segment.span.end } else { segment.span.clone() };
            let last_release =
                facts.events.within(root, span.clone()).iter().rfind(|event| event.is_release());
            let until = last_release.filter(|_| segment.links.is_empty()).map_or(span.end, |event| event.pos);
            if facts.events.within(root, span.clone()).iter().any(needs)
                || dependence.last_in(facts, span.start..until).is_some()
                || reached.len() > MAX_STEPS
            {
                return true;
            }
            // Cleanups after an exception are rare, and their releases have often lost their mark.
            let usual = |edge| facts.function[edge].kind != crate::ir::EdgeKind::Unwind;
            for link in
                graph.links[segment.links.clone()].iter().filter(|link| !link.null && usual(link.edge))
            {
                if facts.events.all[link.events.clone()].iter().any(|event| event.has(Use::PASSED)) {
                    return true;
                }
                reached.extend(link.to.filter(|to| !reached[1..].contains(to)));
            }
            next += 1;
        }
        false
    }
}
