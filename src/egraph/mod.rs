//! The e-graph: its language, saturation under a set of rules, and extraction.
//!
//! Nothing here sees a function. The input is a [`Shape`](shape::Shape): sites with their facts, and edges
//! with their operations. [`saturate`] grows an e-graph from it, [`menu`] reads off every alternative, and
//! [`extract`] picks the cheapest consistent ones. Equal shapes share one menu.

pub mod extract;
pub mod guards;
pub mod language;
pub mod loader;
pub mod menu;
pub mod rule;
pub mod rule_set;
pub mod saturate;
pub mod shape;
