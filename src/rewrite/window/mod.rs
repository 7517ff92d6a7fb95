//! Windows: short runs of related operations, for the rules that look at several roots or at the runtime's
//! other operations. Whatever code lies between two members is one site.
//!
//! The modules below only choose the members and say what is known. The rules decide what changes.

mod assignment;
mod object;
mod pool;
mod weak;

use std::ops::Range;

use super::problem::{Place, Problem, Runs, Spot};
use super::{Changes, Session};
use crate::analysis::{Facts, Pos, Positions};
use crate::egraph::language::Action;
use crate::egraph::rule::Needs;
use crate::egraph::rule_set::RuleSet;
use crate::egraph::shape::{Edge, Operand, Operation, Site, SiteFacts, ValueFacts};
use crate::ir::{Effects, Op, RcOp, Value, ValueDef};

/// How many instructions are read to learn what a gap does. A longer one may do anything.
const MAX_GAP: Pos = 1024;

/// What a run over the windows of a function did.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The analyses no longer describe the function.
    pub stale: bool,
    /// Another run may find more.
    pub again: bool,
}

/// Solves every window that `rules` could improve.
pub fn run(session: &mut Session, facts: &Facts, rules: &RuleSet, changes: &mut Changes) -> Progress {
    let problem = std::mem::take(&mut session.problem);
    let busy = Positions::new(facts.layout.len());
    let mut windows =
        Windows { session, facts, rules, changes, problem, busy, progress: Progress::default() };
    for &root in &facts.events.counted {
        windows.assignment(root);
    }
    for &root in &facts.events.counted {
        windows.object(root);
    }
    for &pos in &facts.marks.others {
        match facts.inst(pos).rc() {
            Some(RcOp::PoolPush) => windows.pool(pos),
            Some(RcOp::PoolPop) => windows.before_pop(pos),
            _ => windows.slot_operation(pos),
        }
    }
    windows.session.problem = windows.problem;
    windows.progress
}

struct Windows<'a, 'env> {
    session: &'a mut Session<'env>,
    facts: &'a Facts<'a>,
    rules: &'a RuleSet,
    changes: &'a mut Changes,
    problem: Problem,
    /// What changed windows cover. One window's facts may not hold once another has changed.
    busy: Positions,
    progress: Progress,
}

impl Windows<'_, '_> {
    /// Whether some rule could improve a window that has at most these things.
    fn may_improve(&self, actions: u64, values: ValueFacts, sites: SiteFacts) -> bool {
        self.rules.may_improve(&Needs { actions, values: values | ValueFacts::HOST, sites })
    }

    fn start(&mut self) {
        self.problem.reset(false);
    }

    /// Adds facts about a root, and returns its name in the window.
    fn value(&mut self, root: Value, facts: ValueFacts) -> Operand {
        let index = self.problem.values.iter().position(|&other| other == root).unwrap_or_else(|| {
            let mut known = self.session.host_facts(self.facts, root);
            known.set(ValueFacts::INERT, self.facts.is_inert(root));
            known.set(ValueFacts::NULL, self.facts.function.values[root].def == ValueDef::Null);
            self.problem.values.push(root);
            self.problem.shape.values.push(known);
            self.problem.values.len() - 1
        });
        self.problem.shape.values[index] |= facts;
        Operand::Value(index as u8)
    }

    /// Adds the runtime operation or the store at `pos`.
    fn member(&mut self, pos: Pos) {
        let (facts, inst) = (self.facts, self.facts.inst(pos));
        let result = inst.result.filter(|_| inst.rc().is_some_and(RcOp::defines));
        let operands = result.iter().chain(&inst.args).map(|&value| match facts.function.values[value].def {
            ValueDef::Int(number) if matches!(inst.op, Op::Rc(RcOp::Fused(_))) => Operand::Int(number as i32),
            _ => self.value(facts.root(value), ValueFacts::empty()),
        });
        let operation = Operation::new(inst.rc().map_or(Action::Store, Action::Rc), operands);
        self.problem.shape.ops.push((operation, true));
        self.problem.members.push(pos);
    }

    /// Ends the current edge at a site. `entered` says whether code can go just before that site.
    fn site(&mut self, span: Range<Pos>, facts: SiteFacts, entered: bool) {
        let number = self.problem.shape.sites.len() as u32;
        self.end_edge(Some(number), entered.then_some(Spot::Before(span.start)));
        self.problem.shape.sites.push(Site { facts, ..Site::default() });
        self.problem.spans.push(span);
    }

    /// Adds the code between two members as a site, unless it does nothing at all.
    fn gap(&mut self, span: Range<Pos>, more: SiteFacts) {
        if !self.is_idle(span.clone()) {
            self.site(span.clone(), self.facts_of(span) | more, false);
        }
    }

    fn end_edge(&mut self, to: Option<u32>, otherwise: Option<Spot>) {
        let shape = &mut self.problem.shape;
        let ops = shape.edges.last().map_or(0, |edge| edge.ops.end)..shape.ops.len() as u32;
        let spot =
            self.problem.members[ops.start as usize..].last().map(|&pos| Spot::Before(pos)).or(otherwise);
        shape.edges.push(Edge { from: (shape.sites.len() as u32).checked_sub(1), to, ops });
        self.problem.places.push(Place { runs: Runs::Once, spot, spare: 0, may_free: true });
    }

    /// Whether code neither has an effect nor needs any object alive.
    fn is_idle(&self, span: Range<Pos>) -> bool {
        let facts = self.facts;
        span.len() <= 16
            && span.into_iter().all(|pos| {
                let inst = facts.inst(pos);
                let is_inert = |&arg: &Value| facts.is_inert(facts.root(arg));
                let plain = |arg: &Value| !facts.function.values[*arg].ty.holds_pointer();
                facts.marks.effects[pos as usize].is_empty()
                    && match inst.op {
                        Op::Nop | Op::Copy | Op::Offset(_) | Op::Jump => true,
                        Op::Rc(op) => op.forwards() && is_inert(&inst.args[0]),
                        Op::Compare(_) if inst.args.iter().any(is_inert) => true,
                        Op::Compare(_) | Op::Binary(_) | Op::Opaque | Op::Select => {
                            inst.args.iter().all(plain)
                        }
                        _ => false,
                    }
            })
    }

    /// What is known about the code at `span`, whatever the window is about.
    fn facts_of(&self, span: Range<Pos>) -> SiteFacts {
        let marks = &self.facts.marks;
        let mut facts = SiteFacts::empty();
        if !marks.barriers.any(span.clone()) {
            facts = SiteFacts::FREES_NOTHING | SiteFacts::POOLS_NOTHING | SiteFacts::CALLS_NOTHING;
        }
        if !marks.calls.any(span.clone()) {
            let mut effects = marks.effects[span.start as usize..span.end as usize].iter();
            facts.set(
                SiteFacts::DOES_NOTHING,
                span.len() <= MAX_GAP as usize && effects.all(Effects::is_empty),
            );
            return facts | SiteFacts::SAME_POOL | SiteFacts::NEVER_UNWINDS;
        }
        facts &= SiteFacts::FREES_NOTHING;
        if span.len() <= MAX_GAP as usize {
            let effects: Effects =
                marks.effects[span.start as usize..span.end as usize].iter().copied().collect();
            facts.set(SiteFacts::POOLS_NOTHING, !effects.contains(Effects::AUTORELEASES));
            facts.set(SiteFacts::NEVER_UNWINDS, !effects.contains(Effects::UNWINDS));
            facts.set(SiteFacts::SAME_POOL, !marks.pools.any(span));
        }
        facts
    }

    /// Solves the window, whose facts rest on the code at `covers`. Returns whether it changed.
    fn finish(&mut self, covers: Range<Pos>) -> bool {
        self.end_edge(None, None);
        let shape = &self.problem.shape;
        let has = Needs {
            actions: shape.ops.iter().fold(0, |set, (op, _)| set | op.action.bit()),
            values: shape.values.iter().copied().collect(),
            sites: shape.sites.iter().map(|site| site.facts).collect(),
        };
        let menu = self.rules.may_improve(&has).then(|| self.rules.menu(shape, self.facts.context.runtime));
        let mut found = Changes::default();
        self.session.solve(self.facts, &self.problem, self.rules, menu.as_deref(), &mut found);
        if !found.edits.is_empty() && self.busy.any(covers.clone()) {
            self.progress.again = true;
            found = Changes::default();
        }
        let changed = self.session.commit(self.facts, found, false, self.changes);
        if changed {
            self.progress.stale |= !covers.is_empty();
            self.busy.insert_all(covers);
        }
        changed
    }

    /// The positions on all paths from `from` to `to`, which `from` dominates.
    fn between(&self, from: Pos, to: Pos) -> Range<Pos> {
        let layout = &self.facts.layout;
        if layout.on_cycle(to) && !layout.same_spine(from, to) { from..layout.len() } else { from..to + 1 }
    }
}
