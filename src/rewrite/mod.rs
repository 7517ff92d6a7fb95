//! One function's way through the e-graph: analyse, lower, saturate, extract, elaborate.
//!
//! Three phases take that way. *Tidy* and *fuse* lower [windows](window); *place* lowers [threads](thread).
//! Every change comes from a menu, so with no rules nothing changes.

mod collapse;
mod elaborate;
#[cfg(test)]
mod exactness;
mod layers;
pub mod observe;
mod place;
pub mod problem;
pub mod solve;
pub mod thread;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use observe::{Observer, Step};
use problem::Problem;
use solve::Solver;

use crate::analysis::{Context, Facts, Pos};
use crate::edit::{self, Edit};
use crate::egraph::language::Action;
use crate::egraph::menu::Menu;
use crate::egraph::rule::{Needs, Phase, Rule};
use crate::egraph::rule_set::{RuleId, RuleSet};
use crate::egraph::shape::{FIRST_HOST_BIT, ValueFacts};
use crate::ir::{Effects, FuncId, Function, RcOp, Value};
use crate::runtime::Runtime;

/// How often a phase is repeated while one change makes room for the next.
const MAX_ROUNDS: usize = 4;

/// A guard of the host's.
pub type HostGuard = Arc<dyn Fn(&Function, Value) -> bool + Send + Sync>;

/// The rules of each phase.
pub struct Rules {
    tidy: RuleSet,
    place: RuleSet,
    /// Placement leaves more to tidy, so the last windows get those rules too.
    last: RuleSet,
    host_guards: Vec<HostGuard>,
}

impl Rules {
    pub fn new(
        all: &[Arc<Rule>],
        host_guards: Vec<HostGuard>,
        runtime: &Runtime,
        place: bool,
        fuse: bool,
    ) -> Self {
        let of = |phases: &[Phase]| {
            let enabled = |phase| if phase == Phase::Fuse { fuse } else { place };
            RuleSet::new(all, runtime, |rule| phases.contains(&rule.phase) && enabled(rule.phase))
        };
        Self {
            tidy: of(&[Phase::Tidy]),
            place: of(&[Phase::Place]),
            last: of(&[Phase::Tidy, Phase::Fuse]),
            host_guards,
        }
    }

    /// Whether placement can cancel a retain with a release.
    pub fn cancel_pairs(&self) -> bool {
        self.place.may_improve(&Needs::actions(&[Action::RETAIN, Action::RELEASE]))
    }

    /// Whether tidying can cancel the two halves of the return handshake.
    pub fn cancel_handshakes(&self) -> bool {
        self.tidy.may_improve(&Needs::actions(&[Action::Rc(RcOp::AutoreleaseRv), Action::Rc(RcOp::RetainRv)]))
    }
}

/// What all functions of a run share.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub context: &'a Context<'a>,
    pub rules: &'a Rules,
    /// How many more changes may be made.
    pub fuel: Option<&'a AtomicU64>,
    /// A seed for random extraction.
    pub chaos: Option<u64>,
    pub observer: Option<&'a dyn Observer>,
}

impl Env<'_> {
    /// Whether one more change may be made.
    pub fn take_fuel(&self) -> bool {
        take_fuel(self.fuel)
    }
}

/// Whether one more change may be made, out of `fuel` if that is limited.
pub fn take_fuel(fuel: Option<&AtomicU64>) -> bool {
    let take = |fuel: &AtomicU64| {
        fuel.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
    };
    fuel.is_none_or(|fuel| take(fuel).is_ok())
}

/// What happened to one function.
#[derive(Clone, Default)]
pub struct Outcome {
    /// A rule for each change that it took part in.
    pub rules: Vec<RuleId>,
    pub changed: bool,
    /// A budget ran out, so the result may not be the cheapest.
    pub inexact: bool,
}

impl Outcome {
    /// Adds what a later stage did.
    pub fn absorb(&mut self, later: Self) {
        self.rules.extend(later.rules);
        self.changed |= later.changed;
        self.inexact |= later.inexact;
    }
}

/// Edits that are not applied yet, with what goes with them.
#[derive(Default)]
struct Changes {
    edits: Vec<Edit>,
    rules: Vec<RuleId>,
    /// Roots whose releases from a position on must become precise.
    pins: Vec<(Value, Pos)>,
    gain: f64,
}

/// The state of one function's rewriting.
struct Session<'env> {
    id: FuncId,
    env: Env<'env>,
    outcome: Outcome,
    /// Placement has removed nothing yet. Once it has, pointers rest on facts that no longer show, so no
    /// release may land in a new place.
    fresh: bool,
    /// Callers already take the function to release.
    may_release: bool,
    /// The last round of placement left nesting that was too deep for it.
    truncated: bool,
    /// Tidying has seen the current facts.
    tidied: bool,
    solver: Solver,
    // Buffers that are used again.
    problem: Problem,
    lowered: thread::Lowered,
    collapser: collapse::Collapser,
    forest: Vec<u32>,
    parts: Vec<(u32, u32)>,
}

/// Rewrites a function by all phases.
pub fn rewrite(id: FuncId, function: &mut Function, env: Env) -> Outcome {
    let rules = env.rules;
    if rules.last.rules.is_empty() && rules.place.rules.is_empty()
        || function.placed().all(|it| it.1.rc().is_none())
    {
        return Outcome::default();
    }
    let callee = &env.context.callees[id];
    let mut session = Session {
        id,
        env: Env { observer: env.observer.filter(|observer| observer.watches(id)), ..env },
        outcome: Outcome::default(),
        fresh: true,
        may_release: callee.contract.effects.contains(Effects::RELEASES),
        truncated: false,
        solver: Solver::default(),
        problem: Problem::default(),
        lowered: thread::Lowered::default(),
        collapser: collapse::Collapser::default(),
        tidied: false,
        forest: Vec::new(),
        parts: Vec::new(),
    };
    session.solver.chaos =
        env.chaos.map(|seed| fastrand::Rng::with_seed(seed ^ u64::from(id.as_u32()) << 32));

    let (mut phase, mut round) = (Some(Phase::Tidy), 0);
    while phase.is_some() {
        let facts = Facts::new(function, env.context);
        session.solver.frequencies.take();
        session.tidied = false;
        let mut changes = Changes::default();
        // Phases share one analysis for as long as it stays true.
        let mut stale = false;
        while let Some(current) = phase.filter(|_| !stale) {
            let again;
            (stale, again) = session.run(current, &facts, &mut changes);
            round = if again && round + 1 < MAX_ROUNDS { round + 1 } else { 0 };
            if round == 0 {
                phase = Phase::ALL.get(current as usize + 1).copied();
            }
        }
        session.observe(&facts, || Step::Apply(&changes.edits));
        session.outcome.changed |= !changes.edits.is_empty();
        session.outcome.rules.append(&mut changes.rules);
        edit::apply(function, changes.edits);
    }
    session.outcome.inexact |= session.truncated;
    session.outcome
}

impl Session<'_> {
    /// Runs a phase once. Returns whether `facts` are then stale, and whether the phase should run again.
    fn run(&mut self, phase: Phase, facts: &Facts, changes: &mut Changes) -> (bool, bool) {
        let rules = self.env.rules;
        self.observe(facts, || Step::Phase(phase));
        match phase {
            Phase::Tidy => {
                let progress = window::run(self, facts, &rules.tidy, changes);
                self.tidied = !rules.tidy.rules.is_empty();
                (progress.stale, progress.stale)
            }
            Phase::Place => {
                let before = changes.edits.len();
                let again = place::place(self, facts, changes);
                self.fresh &= changes.edits.len() == before;
                (changes.edits.len() > before, again)
            }
            Phase::Fuse => {
                let progress = window::run(self, facts, &rules.last, changes);
                (true, progress.again && progress.stale)
            }
        }
    }

    fn observe<'a>(&self, facts: &Facts, step: impl FnOnce() -> Step<'a>) {
        if let Some(observer) = self.env.observer {
            observer.step(self.id, facts, step());
        }
    }

    /// Extracts the best program from a menu, and adds its edits to `changes`. Without a menu there is nothing
    /// to do, but for an observer.
    fn solve(
        &mut self,
        facts: &Facts,
        problem: &Problem,
        rules: &RuleSet,
        menu: Option<&Menu>,
        changes: &mut Changes,
    ) {
        self.outcome.inexact |= menu.is_some_and(|menu| !menu.complete);
        let first = changes.edits.len();
        let plan = menu.filter(|menu| !menu.trivial).map(|menu| {
            self.solver.solve(facts, problem, menu);
            let plan = &self.solver.plan;
            self.outcome.inexact |= !plan.exact;
            if !plan.gain.is_finite() || elaborate::elaborate(facts, problem, menu, plan, changes) {
                changes.gain += plan.gain;
            }
        });
        let plan = plan.map(|()| &self.solver.plan);
        self.observe(facts, || Step::Problem { problem, rules, menu, plan, edits: &changes.edits[first..] });
    }

    /// Adopts one change, if there is fuel for it.
    fn commit(
        &mut self,
        facts: &Facts,
        mut found: Changes,
        through_phis: bool,
        changes: &mut Changes,
    ) -> bool {
        let adopted = !found.edits.is_empty() && self.env.take_fuel();
        self.observe(facts, || Step::Adopted(adopted.then_some(through_phis)));
        if adopted {
            changes.edits.append(&mut found.edits);
            changes.rules.append(&mut found.rules);
            changes.pins.append(&mut found.pins);
        }
        adopted
    }

    /// What the host's guards say about a root.
    fn host_facts(&self, facts: &Facts, root: Value) -> ValueFacts {
        let guards = (FIRST_HOST_BIT..).zip(&self.env.rules.host_guards);
        guards
            .map(|(bit, guard)| ValueFacts::from_bits_retain(u32::from(guard(facts.function, root)) << bit))
            .collect()
    }
}
