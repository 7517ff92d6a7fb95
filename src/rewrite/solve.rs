//! Weighs a menu by the function's frequencies, and extracts the cheapest program that may be placed.

use std::cell::OnceCell;

use super::problem::{Problem, Runs, Spot};
use crate::analysis::Facts;
use crate::analysis::frequency::Frequencies;
use crate::egraph::extract::Extractor;
use crate::egraph::menu::{self, Chain, Menu};
use crate::egraph::shape::Edge;

/// What an instruction costs by being there at all; a retain that runs once costs 10. It keeps code from
/// growing for a gain that is hardly ever taken.
const SIZE: f64 = 0.3;
/// What the jump of a split edge costs to run.
const JUMP: f64 = 1.0;
/// What any change costs, and any change for each time that it runs. Ties and rounding go to the input.
const CHANGE: f64 = 1e-4;
const CHANGE_PER_RUN: f64 = 1e-7;

/// The chosen alternative.
#[derive(Clone, Default)]
pub struct Plan {
    /// By site, an index among its choices.
    pub choices: Vec<usize>,
    /// The input's cost less this one's.
    pub gain: f64,
    pub exact: bool,
}

impl Plan {
    pub fn chain<'a>(&self, problem: &Problem, menu: &'a Menu, edge: usize) -> &'a Chain {
        let choice = |site: Option<u32>| site.map_or(0, |site| self.choices[site as usize]);
        let Edge { from, to, .. } = problem.shape.edges[edge];
        menu.chain(&problem.shape, edge, choice(from), choice(to))
            .expect("a finite plan has a chain on each edge")
    }
}

/// Solves the problems of one state of a function.
#[derive(Default)]
pub struct Solver {
    extractor: Extractor,
    pub frequencies: OnceCell<Frequencies>,
    /// If present, costs are random: correctness must not rest on them.
    pub chaos: Option<fastrand::Rng>,
    pub plan: Plan,
}

impl Solver {
    pub fn runs(frequencies: &OnceCell<Frequencies>, facts: &Facts, runs: Runs) -> f64 {
        let frequencies = || frequencies.get_or_init(|| Frequencies::new(facts.function, &facts.layout));
        match runs {
            Runs::Once => 1.0,
            Runs::With(block) => frequencies().block(&facts.layout, block),
            Runs::On(edge) => frequencies().edge(&facts.layout, edge),
        }
    }

    /// Fills [`plan`](Self::plan). Its gain is minus infinity if the operations offered at a phi have no place.
    pub fn solve(&mut self, facts: &Facts, problem: &Problem, menu: &Menu) {
        let shape = &problem.shape;
        self.extractor.start(menu.choices.iter().map(|choices| choices.len()));
        let mut input = 0.0;
        for (index, edge) in shape.edges.iter().enumerate() {
            let runs = Self::runs(&self.frequencies, facts, problem.places[index].runs);
            let real = shape.ops_of(edge).iter().filter(|&&(_, real)| real);
            input +=
                real.map(|(op, _)| runs * menu::cost(shape, op, facts.context.runtime) + SIZE).sum::<f64>();
            self.extractor.add(edge.from, edge.to, |from, to| {
                match (cost(problem, menu, index, from, to, runs), &mut self.chaos) {
                    (Some(_), Some(random)) => random.f64(),
                    (cost, _) => cost.unwrap_or(f64::INFINITY),
                }
            });
        }
        self.plan.gain = input - self.extractor.solve();
        self.plan.choices.clone_from(&self.extractor.choices);
        self.plan.exact = self.extractor.exact && menu.complete;
    }
}

/// The cost of an edge between two choices, if that is allowed.
pub fn cost(problem: &Problem, menu: &Menu, edge: usize, from: usize, to: usize, runs: f64) -> Option<f64> {
    let (chain, place) = (menu.chain(&problem.shape, edge, from, to)?, &problem.places[edge]);
    let level = problem.shape.edges[edge].to.map_or(0, |site| menu.choices[site as usize][to].level);
    if chain.releases && level < -i32::from(place.spare) && !place.may_free {
        return None;
    }
    let mut cost = runs * chain.cost + SIZE * menu.ops_of(chain).len() as f64;
    if chain.inserts && matches!(place.spot?, Spot::Split(_)) {
        cost += runs * JUMP + SIZE;
    }
    if !chain.same || to != 0 {
        cost += CHANGE + runs * CHANGE_PER_RUN;
    }
    Some(cost)
}
