//! The places where code can be added.

use super::{Facts, Pos};
use crate::edit::Target;
use crate::ir::{EdgeId, EdgeKind, Op, Value};

/// A place for new operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Before(Pos),
    Split(EdgeId),
}

impl Spot {
    /// The first place from `pos` on that allows code, if `root` can tell no difference.
    pub fn at(facts: &Facts, root: Value, pos: Pos) -> Option<Self> {
        if !facts.marks.glued.has(pos) {
            return Some(Self::Before(pos));
        }
        let free = (pos..facts.layout.span(facts.layout.block_at(pos)).end)
            .find(|&it| !facts.marks.glued.has(it))?;
        (!facts.marks.barriers.any(pos..free) && facts.events.within(root, pos..free).is_empty())
            .then_some(Self::Before(free))
    }

    /// A place that runs exactly when an edge is taken.
    pub fn on(facts: &Facts, root: Value, edge: EdgeId) -> Option<Self> {
        let (last, to) = (facts.layout.span(edge.from).end - 1, facts.function[edge].to);
        if matches!(facts.inst(last).op, Op::Jump) {
            Self::at(facts, root, last)
        } else if facts.layout.cfg.has_one_pred(to) {
            Self::at(facts, root, facts.layout.span(to).start)
        } else {
            let accepts_result = facts.marks.glued.has(facts.layout.span(to).start);
            (facts.function[edge].kind == EdgeKind::Normal && !accepts_result).then_some(Self::Split(edge))
        }
    }

    pub fn target(self, facts: &Facts) -> Target {
        match self {
            Self::Before(pos) => {
                let block = facts.layout.block_at(pos);
                Target::Before(block, pos - facts.layout.span(block).start)
            }
            Self::Split(edge) => Target::Split(edge),
        }
    }

    /// The position of the instruction that comes next, or of the branch.
    pub fn pos(self, facts: &Facts) -> Pos {
        match self {
            Self::Before(pos) => pos,
            Self::Split(edge) => facts.layout.span(edge.from).end - 1,
        }
    }
}
