//! Windows over one operation on a slot or a closure, and over the whole life of a weak slot.

use super::Windows;
use crate::analysis::{Pos, weak};
use crate::egraph::shape::{SiteFacts, ValueFacts};
use crate::ir::{Op, RcOp};

impl Windows<'_, '_> {
    pub(super) fn slot_operation(&mut self, pos: Pos) {
        let (facts, inst) = (self.facts, self.facts.inst(pos));
        let Some(op) = inst.rc().filter(|op| op.defines() == inst.result.is_some()) else { return };
        let slot = facts.root(inst.args[0]);
        let mut covers = pos..pos + 1;
        self.start();
        self.member(pos);
        match (op, inst.result) {
            (RcOp::LoadWeak | RcOp::LoadWeakRetained, Some(result)) => {
                let mut known = ValueFacts::empty();
                known.set(
                    ValueFacts::DISCARDED,
                    facts.events.of(result).is_empty() && facts.is_discarded(result),
                );
                if let Some(referent) = weak::referent(facts, pos) {
                    known |= ValueFacts::KNOWN;
                    known.set(ValueFacts::POOLED, referent.pooled);
                    self.problem.referent = Some(referent.value);
                    covers = self.between(facts.origin(referent.value), pos);
                }
                self.value(result, known);
            }
            (RcOp::StoreWeak | RcOp::InitWeak, _) if weak::is_unread(facts, slot) => {
                self.value(slot, ValueFacts::UNREAD);
                if op == RcOp::InitWeak {
                    covers = self.rest_of_life(slot, pos).unwrap_or(covers);
                }
            }
            _ => {}
        }
        self.progress.again |= self.finish(covers);
    }

    /// Adds the ends of a slot that is started at `init` and never stored to. One member stands for them all.
    fn rest_of_life(&mut self, slot: crate::ir::Value, init: Pos) -> Option<std::ops::Range<Pos>> {
        let facts = self.facts;
        let (start, ends) = facts.events.of(slot).split_first()?;
        let (first, last) = (ends.first()?.pos, ends.last()?.pos);
        if start.pos != init
            || !ends.iter().all(|event| matches!(facts.inst(event.pos).op, Op::Rc(RcOp::DestroyWeak)))
        {
            return None;
        }
        self.site(init + 1..first, SiteFacts::empty(), false);
        self.member(first);
        self.problem.followers.extend(ends[1..].iter().map(|end| (first, end.pos)));
        Some(init..last + 1)
    }
}
