//! One thread or window as the optimizer saw it: sites and edges, tied to the e-graphs of its pieces.
//!
//! Positions are those of the function as it then was; [`View::order`] names the table that resolves them.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::graph::Graph;
use crate::Phase;
use crate::analysis::Pos;
use crate::egraph::shape::{self, Operand, ValueFacts};
use crate::ir::Value;

pub struct View {
    pub phase: Phase,
    /// How often that phase had started.
    pub run: u32,
    pub order: usize,
    pub is_thread: bool,
    pub through_phis: bool,
    /// What was extracted went into the program.
    pub adopted: bool,
    /// The roots, with their names. A thread has one.
    pub values: Vec<(Value, String, ValueFacts)>,
    /// For a thread: where its root is defined, and the count there.
    pub start: (Pos, i32),
    pub sites: Vec<Site>,
    pub edges: Vec<Edge>,
    pub pieces: Vec<Piece>,
}

pub struct Site {
    pub span: Range<Pos>,
    pub known: shape::Site,
    /// The first few instructions in it that matter to the root.
    pub notable: Vec<Pos>,
    /// The input's count on arrival and on leaving.
    pub counts: [i32; 2],
    /// Paths on which the root is null start or end here, and the thread leaves them out.
    pub skips_null: bool,
    /// Its piece. No rule opens a site that has none.
    pub piece: Option<u32>,
    /// The extracted node, if a plan was made.
    pub chosen: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Edge {
    pub from: Option<u32>,
    pub to: Option<u32>,
    /// The way that it takes out of a branch.
    pub label: Option<String>,
    /// The input's operations, and those of them that the plan removes.
    pub members: Vec<Pos>,
    pub removed: Vec<Pos>,
    /// The nodes of the extracted operations, and those of them that are new.
    pub extracted: Vec<u32>,
    pub added: Vec<u32>,
    pub runs: f64,
    /// What the input's operations and the extracted ones cost in one call of the function.
    pub costs: [f64; 2],
}

pub struct Piece {
    pub graph: Arc<Graph>,
    pub status: Status,
    /// No budget ran out.
    pub exact: bool,
    /// The view's numbers for the graph's sites and edges.
    pub sites: Vec<u32>,
    pub edges: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It lacks what any improving rule needs, so the optimizer did not build its e-graph.
    Skipped,
    /// The e-graph holds nothing cheaper than the input.
    Unchanged,
    Changed,
}

impl View {
    /// `retain %x`.
    pub fn operation(&self, name: &str, operands: &[Operand]) -> String {
        let spell = |operand: &Operand| match *operand {
            Operand::Value(index) => self.values[usize::from(index)].1.clone(),
            Operand::Int(number) => number.to_string(),
        };
        format!("{name} {}", operands.iter().map(spell).collect::<Vec<_>>().join(", "))
    }

    /// `thread of %x, place run 1`.
    pub fn title(&self) -> String {
        let names: Vec<_> = self.values.iter().map(|value| &value.1[..]).collect();
        let kind = if self.is_thread { "thread" } else { "window" };
        let phis = match self.edges.iter().filter(|edge| edge.from.is_none()).count() {
            _ if self.through_phis => ", through phis",
            2.. => ", pair by pair",
            _ => "",
        };
        let changes = self.pieces.iter().any(|piece| piece.status == Status::Changed);
        let dropped = if changes && !self.adopted { ", not adopted" } else { "" };
        format!("{kind} of {}, {} run {}{phis}{dropped}", names.join(", "), self.phase.name(), self.run)
    }
}
