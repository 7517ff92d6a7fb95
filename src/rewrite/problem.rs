//! A shape, and its ties to the function that it was lowered from.

use std::ops::Range;

use crate::analysis::Pos;
pub use crate::analysis::Spot;
use crate::egraph::shape::Shape;
use crate::ir::{Block, EdgeId, Value};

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
