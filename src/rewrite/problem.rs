//! A shape, and its ties to the function that it was lowered from.

use std::ops::Range;

use crate::analysis::{Facts, Pos};
use crate::edit::Target;
use crate::egraph::shape::Shape;
use crate::ir::{Block, EdgeId, EdgeKind, Op, Value};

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
        if facts.inst(last).op == Op::Jump {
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

/// What tells how often an edge of a shape runs.
#[derive(Clone, Copy, Debug)]
pub enum Runs {
    Once,
    With(Block),
    On(EdgeId),
}

/// What extraction needs to know about an edge of a shape.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub runs: Runs,
    /// `None` if nothing can be added.
    pub spot: Option<Spot>,
    /// The references that are spare at its end. A release that goes below them may free.
    pub spare: u16,
    /// A release that may free can be here.
    pub may_free: bool,
}

#[derive(Clone, Default)]
pub struct Problem {
    pub shape: Shape,
    /// By value of the shape.
    pub values: Vec<Value>,
    /// By site.
    pub spans: Vec<Range<Pos>>,
    /// By edge.
    pub places: Vec<Place>,
    /// By operation.
    pub members: Vec<Pos>,
    /// Instructions that go when the member at the first position does.
    pub followers: Vec<(Pos, Pos)>,
    /// The earlier value that the guard `known` found.
    pub referent: Option<Value>,
}

impl Problem {
    pub fn reset(&mut self, is_thread: bool) {
        let Self { shape, values, spans, places, members, followers, referent } = self;
        shape.values.clear();
        shape.sites.clear();
        shape.edges.clear();
        shape.ops.clear();
        shape.is_thread = is_thread;
        values.clear();
        spans.clear();
        places.clear();
        members.clear();
        followers.clear();
        *referent = None;
    }
}
