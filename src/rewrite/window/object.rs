//! Windows over the count operations of one root that always run together.

use smallvec::SmallVec;

use super::Windows;
use crate::analysis::dependence::Dependence;
use crate::analysis::{Event, Pos, Use, landing};
use crate::egraph::language::Action;
use crate::egraph::shape::{SiteFacts, ValueFacts};
use crate::ir::{EdgeId, Op, Ownership, RcOp, Value, ValueDef};
use crate::rewrite::place::may_land;
use crate::rewrite::problem::Spot;

/// The most members of one window. A longer run is cut into several.
const MAX_MEMBERS: usize = 8;

impl Windows<'_, '_> {
    pub(super) fn object(&mut self, root: Value) {
        let facts = self.facts;
        let events = facts.events.of(root);
        let inert = facts.is_inert(root);
        if inert && self.session.tidied {
            return;
        }
        let null_edges: SmallVec<[EdgeId; 2]> =
            events.iter().filter_map(|it| facts.null_edge(it)).take(8).collect();
        let mut run: SmallVec<[Event; MAX_MEMBERS]> = SmallVec::new();
        for event in events.iter().filter(|event| event.has(Use::COUNTED) && !event.has(Use::UNCOUNTABLE)) {
            if inert || null_edges.iter().any(|&edge| facts.edge_dominates(edge, event.pos)) {
                self.start();
                self.value(root, ValueFacts::INERT);
                self.member(event.pos);
                // No analysis looks at an inert root, so the others' facts hold without its operations.
                self.finish(if inert { 0..0 } else { event.pos..event.pos + 1 });
                continue;
            }
            let continues = |last: &Event| self.run_together(&null_edges, last.pos, event.pos);
            if run.len() == MAX_MEMBERS || run.last().is_some_and(|last| !continues(last)) {
                self.progress.again |= self.run_of(root, &run) && run.len() == MAX_MEMBERS;
                run.clear();
            }
            run.push(*event);
        }
        if !run.is_empty() {
            self.run_of(root, &run);
        }
    }

    /// Whether `b` runs once for each run of `a`, as far as a root that is not null can tell.
    fn run_together(&self, null_edges: &[EdgeId], a: Pos, b: Pos) -> bool {
        let (facts, layout) = (self.facts, &self.facts.layout);
        let past_test = |null: &EdgeId| {
            let (test, to) = (
                layout.span(null.from).end - 1,
                facts.function[EdgeId { index: 1 - null.index, ..*null }].to,
            );
            a < test
                && layout.same_spine(a, test)
                && layout.cfg.has_one_pred(to)
                && layout.same_spine(layout.span(to).start, b)
        };
        layout.same_spine(a, b) || facts.context.accepts_null && null_edges.iter().any(past_test)
    }

    fn run_of(&mut self, root: Value, run: &[Event]) -> bool {
        let facts = self.facts;
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let origin = facts.origin(root);
        let weak_load =
            facts.function.producer(root).filter(|inst| matches!(inst.op, Op::Rc(RcOp::LoadWeakRetained)));
        let weak_load = weak_load.is_some() && facts.layout.same_spine(origin, first.pos);
        let bit = |pos| facts.inst(pos).rc().map_or(0, |op| Action::Rc(op).bit());
        let actions =
            run.iter().fold(if weak_load { bit(origin) } else { 0 }, |set, event| set | bit(event.pos));
        let is_first = facts
            .events
            .of(root)
            .iter()
            .find(|it| it.has(Use::COUNTED))
            .is_some_and(|it| it.pos == first.pos);
        let after_call = is_first && facts.follows_call(first);
        let after_phi = is_first && first.delta != 0 && self.is_partly_free(root, first);

        let mut known = self.cheap_facts(root, run, actions);
        let mut possible = !(SiteFacts::POPS | SiteFacts::PRODUCES | SiteFacts::PARTLY_FREE);
        possible.set(SiteFacts::PRODUCES, after_call);
        possible.set(SiteFacts::PARTLY_FREE, after_phi);
        let costly = ValueFacts::ONLY_COUNTED | ValueFacts::NEVER_SPARE | ValueFacts::DISCARDED;
        if !self.may_improve(actions, known | costly, possible) {
            return false;
        }
        known.set(ValueFacts::ONLY_COUNTED, self.is_only_counted(root));
        known.set(
            ValueFacts::NEVER_SPARE,
            after_call && first.is_retain() && self.is_never_spare(root, first.pos),
        );
        known.set(ValueFacts::DISCARDED, weak_load && facts.readers(root) == 1);

        self.start();
        self.value(root, known);
        let mut covers = first.pos..last.pos + 1;
        let mut at = first.pos;
        if weak_load {
            self.member(origin);
            (covers.start, at) = (origin, origin + 1);
        } else if after_call {
            self.site(origin..origin + 1, self.call_facts(origin), false);
        } else if after_phi {
            let mut edges = facts.phi_inputs(root).filter(|&(_, input)| !facts.is_inert(input));
            let lands = |(edge, input)| {
                Spot::on(facts, input, edge).is_some_and(|it| may_land(facts, None, input, it))
            };
            let mut phi = SiteFacts::PARTLY_FREE;
            phi.set(SiteFacts::MAY_LAND, self.session.fresh && first.is_release() && edges.all(lands));
            self.site(origin..origin, phi, true);
            let ends = facts.phi_inputs(root).map(|(edge, _)| facts.layout.span(edge.from).end);
            covers =
                ends.clone().fold(origin, |start, end| start.min(end - 1))..ends.fold(covers.end, Pos::max);
            at = origin;
        }
        for event in run {
            let unrelated = at == origin + Pos::from(!after_phi) || at == first.pos + 1 && after_call;
            let mut more = SiteFacts::empty();
            more.set(SiteFacts::UNRELATED, unrelated && self.is_unrelated(root, at, event, after_phi));
            self.gap(at..event.pos, more);
            self.member(event.pos);
            at = event.pos + 1;
        }
        if let Some(exit) = self.return_after(root, last.pos) {
            self.site(at..exit + 1, SiteFacts::RETURNS, false);
        }
        self.finish(covers)
    }

    fn cheap_facts(&self, root: Value, run: &[Event], actions: u64) -> ValueFacts {
        let facts = self.facts;
        let is = |event: &Event, op| facts.inst(event.pos).op == Op::Rc(op);
        let mut known = ValueFacts::empty();
        if actions & Action::Rc(RcOp::RetainRv).bit() != 0
            && !run.iter().any(|event| is(event, RcOp::RetainRv) && facts.follows_call(event))
        {
            // Past a phi of calls there may still be an offer to take.
            let no_call = |value| facts.function.producer(value).is_none_or(|inst| inst.call().is_none());
            let is_phi = matches!(facts.function.values[root].def, ValueDef::Param(_));
            known.set(
                ValueFacts::DETACHED,
                !is_phi || facts.roots.all_sources(facts.function, &facts.layout, root, no_call),
            );
        }
        if actions & Action::Rc(RcOp::AutoreleaseRv).bit() != 0 {
            let may_leave = |event: &Event| {
                let op = facts.inst(event.pos).op;
                event.has(Use::PASSED | Use::STORED)
                    || matches!(
                        op,
                        Op::Return | Op::Select | Op::Opaque | Op::Rc(RcOp::RetainRv | RcOp::ClaimRv)
                    )
            };
            // An accept of another name may still be one of the same object.
            let accepted = |event: &Event| {
                let next = (event.pos + 1..facts.layout.len())
                    .find(|&pos| !matches!(facts.inst(pos).op, Op::Nop | Op::Copy));
                next.is_some_and(|pos| matches!(facts.inst(pos).rc(), Some(RcOp::RetainRv | RcOp::ClaimRv)))
            };
            known.set(
                ValueFacts::UNRETURNED,
                !facts.events.of(root).iter().rev().any(may_leave) && !run.iter().any(accepted),
            );
        }
        known
    }

    /// Whether a root is a phi on whose edges `event` could go instead, and would be free on one of them.
    fn is_partly_free(&self, root: Value, event: &Event) -> bool {
        let facts = self.facts;
        let just_retained = |edge: EdgeId, input: Value| {
            let end = facts.layout.span(edge.from).end;
            let last =
                facts.events.within(input, 0..end).iter().rev().take(MAX_MEMBERS).find(|it| it.delta != 0);
            last.is_some_and(|last| {
                last.is_retain()
                    && facts.layout.dominates(last.pos, end - 1)
                    && !facts.marks.barriers.any(last.pos..end)
            })
        };
        let free = |(edge, input)| {
            facts.is_inert(input) || event.is_release() && self.session.fresh && just_retained(edge, input)
        };
        // An edge is split only for an operation that will then cancel.
        let placeable = |(edge, input)| match Spot::on(facts, input, edge) {
            Some(Spot::Before(_)) => true,
            spot => facts.is_inert(input) || spot.is_some() && free((edge, input)),
        };
        let paying = || facts.phi_inputs(root).filter(|&input| !free(input)).count();
        facts.phi_inputs(root).any(free)
            && (event.delta < 0 || paying() == 1)
            && facts.context.accepts_null
            && facts.layout.same_spine(facts.origin(root), event.pos)
            && facts.phi_inputs(root).all(placeable)
            && !self.leads_precise_releases(event.pos)
    }

    /// Whether `pos` is a precise release with another after it in its block. Any object may lean on the first
    /// up to there, so the checker finds no proof for the second once the first has moved.
    fn leads_precise_releases(&self, pos: Pos) -> bool {
        let facts = self.facts;
        let is_precise = |pos| facts.inst(pos).rc() == Some(RcOp::Release) && facts.inst(pos).precise;
        let end = facts.layout.span(facts.layout.block_at(pos)).end;
        is_precise(pos) && (pos + 1..end).take(super::MAX_GAP as usize).any(is_precise)
    }

    fn call_facts(&self, pos: Pos) -> SiteFacts {
        let callee = self.facts.inst(pos).call().map(|call| self.facts.context.callee(call));
        let mut facts = SiteFacts::empty();
        facts.set(
            SiteFacts::PRODUCES,
            callee.is_some_and(|callee| callee.contract.result == Ownership::Unknown),
        );
        // Whatever lives past a call that may release has a protector.
        facts.set(
            SiteFacts::MAY_LAND,
            self.facts.marks.effects[pos as usize].contains(crate::ir::Effects::RELEASES),
        );
        facts
    }

    /// Whether `release` could as well come at `from`, just after the root's definition.
    fn is_unrelated(&self, root: Value, from: Pos, release: &Event, is_phi: bool) -> bool {
        let facts = self.facts;
        let mut later =
            facts.events.within(root, from..Pos::MAX).iter().filter(|it| !it.has(Use::NULL_ON_EDGE));
        release.is_release()
            && !facts.inst(release.pos).precise
            && later.all(|event| event.pos == release.pos)
            && !facts.marks.fences.any(from..release.pos)
            && !facts.marks.pools.any(from..release.pos)
            && (!is_phi
                || Dependence::of(facts, None, root).last_in(facts, from..release.pos).is_none()
                    && (!facts.marks.writes.any(from..release.pos) || self.brings_its_reference(root)))
    }

    /// Whether no input of a phi has its reference still in a slot, to be handed over by a later write.
    fn brings_its_reference(&self, phi: Value) -> bool {
        let facts = self.facts;
        facts.phi_inputs(phi).all(|(edge, input)| {
            let end = facts.layout.span(edge.from).end;
            let mut before = facts.events.within(input, 0..end).iter().rev().take(MAX_MEMBERS);
            match before.find(|it| it.delta != 0 || it.has(Use::STORED)) {
                Some(last) if last.is_retain() && facts.layout.dominates(last.pos, end - 1) => true,
                Some(last) if last.has(Use::STORED) => false,
                _ => !facts.may_be_loaded(input),
            }
        })
    }

    /// The return of `root` that follows `pos` with no call between.
    fn return_after(&self, root: Value, pos: Pos) -> Option<Pos> {
        let facts = self.facts;
        let exit = facts.events.within(root, pos + 1..Pos::MAX).first()?.pos;
        let plain = facts.function.result.is_some_and(|result| result.ownership == Ownership::Unknown);
        let quiet = facts.layout.same_spine(pos, exit)
            && self.facts_of(pos + 1..exit).contains(SiteFacts::CALLS_NOTHING);
        (plain && matches!(facts.inst(exit).op, Op::Return) && quiet).then_some(exit)
    }

    /// Whether a root has one autorelease, after which nothing needs it, and may die there.
    fn is_only_counted(&self, root: Value) -> bool {
        let facts = self.facts;
        let events = facts.events.of(root);
        let pools = |event: &&Event| event.delta < 0 && !event.is_release();
        let Some(index) = events.iter().position(|event| pools(&event)) else { return false };
        let at = events[index].pos;
        let named = facts
            .function
            .producer(root)
            .map_or(facts.convention(root).is_some(), |inst| inst.call().is_some());
        // A function that freed nothing must not start to, since its callers may lean on that.
        self.session.fresh
            && self.session.may_release
            && named
            && events.iter().all(|event| event.has(Use::COUNTED | Use::NULL_ON_EDGE))
            && events[index + 1..].iter().all(|event| event.is_release() || event.has(Use::NULL_ON_EDGE))
            && (!facts.layout.on_cycle(at) || facts.layout.same_spine(facts.origin(root), at))
            && landing::is_safe(facts, None, root, at, None)
    }

    /// Whether a barrier certainly comes between the retain at `pos` and each release of its reference.
    fn is_never_spare(&self, root: Value, pos: Pos) -> bool {
        let facts = self.facts;
        let block_end = facts.layout.span(facts.layout.block_at(pos)).end;
        let gives_up = facts.events.of(root).iter().find(|event| event.is_release() || event.feeds_phi());
        let frees = |pos: Pos| facts.marks.barriers.has(pos) && facts.marks.calls.has(pos);
        gives_up.is_none_or(|event| (pos..event.pos.min(block_end)).take(super::MAX_GAP as usize).any(frees))
    }
}
