//! Forgets the roots whose names go out of scope on an edge.
//!
//! Nothing can name such a root again before it is redefined. But what was last known of it would travel round
//! every cycle, and in a large irreducible loop each block would then differ from its neighbours in most cells.

use cranelift_entity::EntityRef;

use super::Prover;
use crate::check::state::{Difference, State, mark};
use crate::check::table::Cell;
use crate::check::trace::{Facts, Role};
use crate::ir::Block;

/// How many blocks, and how many roots, one edge looks at. To forget is only to save time.
const MAX_STEPS: usize = 16;

/// The cells that may be forgotten, each after its block, sorted. A root that was stored can still be reached.
pub fn locals(facts: Facts) -> Vec<(Block, usize)> {
    if !facts.aligned.cfg.order().iter().any(|&block| facts.aligned.is_header(block)) {
        return Vec::new();
    }
    let tracked = facts.trace.tracked.iter().zip(0..);
    let unstored = tracked.filter(|(root, _)| !facts.trace.roles[root.index()].contains(Role::STORED));
    let mut locals: Vec<_> = unstored.map(|(&root, cell)| (facts.roots.home(root), cell)).collect();
    locals.sort_unstable();
    locals
}

impl Prover<'_, '_> {
    pub(super) fn forget(&mut self, locals: &[(Block, usize)], from: Block, to: Block) {
        let cfg = &self.facts.aligned.cfg;
        let above = std::iter::successors(Some(from), |&block| cfg.idom(block));
        let left = above.take_while(|&block| !cfg.dominates(block, to)).take(MAX_STEPS.min(locals.len()));
        let of = |block: Block| {
            let first = locals.partition_point(|local| local.0 < block);
            locals[first..].iter().take_while(move |local| local.0 == block)
        };
        for &(_, cell) in left.flat_map(of).take(MAX_STEPS) {
            let state = self.get(cell);
            // Only a root on which the two sides agree, and with nothing pending.
            if [state.owned, state.pooled] == [Difference::NONE; 2] && state.marks() & !mark::STIRRED == 0 {
                self.tables.set(&mut self.now.table, cell, State::default());
            }
        }
    }
}
