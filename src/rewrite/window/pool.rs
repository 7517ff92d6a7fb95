//! Windows over a pool: its push with its pops, and an autorelease with the pop that follows.

use super::{MAX_GAP, Windows};
use crate::analysis::Pos;
use crate::egraph::shape::SiteFacts;
use crate::ir::{Effects, Op, RcOp};

impl Windows<'_, '_> {
    /// One member stands for all the pops, since they can only go together.
    pub(super) fn pool(&mut self, push: Pos) {
        let (facts, layout) = (self.facts, &self.facts.layout);
        let Some(token) = facts.inst(push).result else { return };
        let pops = facts.events.of(token);
        let is_pop = |pos: Pos| matches!(facts.inst(pos).op, Op::Rc(RcOp::PoolPop));
        if pops.is_empty() || !pops.iter().all(|event| is_pop(event.pos)) {
            return;
        }
        let mut inside = SiteFacts::POOLS_NOTHING;
        let (mut work, mut seen, mut end) = (vec![push + 1], hashbrown::HashSet::new(), push + 1);
        'walk: while let Some(start) = work.pop() {
            let block = layout.block_at(start);
            for pos in start..layout.span(block).end {
                end = end.max(pos + 1);
                if is_pop(pos) && facts.root(facts.inst(pos).args[0]) == token {
                    continue 'walk;
                }
                if facts.marks.effects[pos as usize].contains(Effects::AUTORELEASES)
                    || facts.marks.pools.has(pos)
                {
                    inside = SiteFacts::empty();
                    break 'walk;
                }
            }
            let onward = facts.function.blocks[block].edges.iter().filter(|edge| seen.insert(edge.to));
            work.extend(onward.map(|edge| layout.span(edge.to).start));
        }
        if facts.readers(token) as usize != pops.len() {
            return;
        }
        let (first, last) = (pops[0].pos, pops[pops.len() - 1].pos);
        self.start();
        self.member(push);
        self.site(push + 1..first, inside, false);
        self.member(first);
        self.problem.followers.extend(pops[1..].iter().map(|pop| (first, pop.pos)));
        let start = if layout.on_cycle(push) && !layout.same_spine(push, last) { 0 } else { push };
        self.progress.again |= self.finish(start..end.max(last + 1));
    }

    /// A window for each autorelease that always runs before the pop at `pop`, in the pool that it pops.
    pub(super) fn before_pop(&mut self, pop: Pos) {
        let facts = self.facts;
        let before = (pop.saturating_sub(MAX_GAP)..pop).rev().take_while(|&pos| !facts.marks.pools.has(pos));
        for pos in before.filter(|&pos| facts.layout.same_spine(pos, pop)) {
            let inst = facts.inst(pos);
            if matches!(inst.op, Op::Rc(RcOp::Autorelease | RcOp::RetainAutorelease))
                && !facts.is_inert(facts.root(inst.args[0]))
            {
                self.start();
                self.member(pos);
                self.site(pos + 1..pop, self.facts_of(pos + 1..pop), false);
                self.site(pop..pop + 1, SiteFacts::POPS, true);
                // The pop is a barrier already, so the code between is not affected.
                self.progress.again |= self.finish(pos..pos + 1);
            }
        }
    }
}
