//! The observer that writes a run down: a journal for each function.
//!
//! Facts last only until the next edit, so whatever rests on them is put into words at once. A problem's
//! findings wait as an [`Attempt`] until the optimizer adopts or drops it.

mod blocker;
mod lone;
mod miss;
mod solved;
mod thread;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cranelift_entity::EntityRef;
use hashbrown::{HashMap, HashSet};

pub use solved::Change;

use super::graph::Graph;
use super::view::View;
use super::words::Words;
use super::{FailedGuard, original};
use crate::analysis::frequency::Frequencies;
use crate::analysis::{Facts, Pos};
use crate::edit::Edit;
use crate::egraph::rule_set::RuleSet;
use crate::egraph::shape::Shape;
use crate::ir::{FuncId, Inst, Module, Value};
use crate::rewrite::observe::{Observer, Step};
use crate::rewrite::problem::Problem;
use crate::{Optimizer, Phase, Spelling};
use solved::Solved;

/// Why an operation stays.
#[derive(Clone, Default)]
pub struct Reason {
    pub text: String,
    pub blockers: Vec<Inst>,
    pub guards: Vec<FailedGuard>,
    /// The view that shows it.
    pub view: Option<usize>,
}

impl Reason {
    pub fn new(text: impl Into<String>, blockers: impl IntoIterator<Item = Inst>) -> Self {
        Self { text: text.into(), blockers: blockers.into_iter().collect(), ..Self::default() }
    }
}

/// An operation that the input does not have.
#[derive(Clone)]
pub struct Made {
    pub text: String,
    pub line: u32,
    /// Where a rule put it; empty if an earlier pass did.
    pub place: String,
    /// The rules, if it stands for no operation that they removed.
    pub rules: Option<Vec<u32>>,
}

#[derive(Default)]
pub struct Journal {
    /// For each state of the function that was analysed, the instruction at each position.
    pub orders: Vec<Vec<Inst>>,
    pub views: Vec<View>,
    /// Each value that names a counted root, with that root.
    pub roots: BTreeMap<Value, Value>,
    /// By root: its name, and why it would have no thread.
    pub objects: BTreeMap<Value, (String, String)>,
    pub changes: HashMap<Inst, Change>,
    pub made: BTreeMap<Inst, Made>,
    /// The `tail` pass added the instructions before this one, and `borrow` any later one that no rule did.
    pub first_of_borrow: Option<usize>,
    pub pinned: HashSet<Inst>,
    /// What threads found, what holds without one, and the nearest that a window's rule came.
    pub blocked: HashMap<Inst, Reason>,
    pub lone: HashMap<Inst, Reason>,
    pub misses: HashMap<Inst, (miss::Rank, Reason)>,
    /// The operations whose change was found, but not adopted.
    pub dropped: HashSet<Inst>,
}

/// A window, or a thread, that is solved but not adopted yet.
#[derive(Default)]
struct Attempt {
    through_phis: bool,
    view: Option<usize>,
    pieces: Vec<Solved>,
    reasons: Vec<(Inst, Reason)>,
}

/// What is needed only while the facts hold.
#[derive(Default)]
struct Moment {
    frequencies: OnceCell<Frequencies>,
    /// The barriers of the current run of placement.
    barriers: Option<Vec<Pos>>,
    /// How many instructions the adopted edits add.
    inserts: usize,
    pieces: Vec<Solved>,
    attempts: Vec<Attempt>,
}

#[derive(Default)]
struct State {
    journal: Journal,
    moment: Option<Moment>,
    phase: Option<Phase>,
    runs: [u32; 3],
    /// The windows that changed nothing. Later runs meet most of them again.
    idle: HashMap<(usize, Vec<Inst>), Option<usize>>,
}

pub struct Recorder<'a> {
    optimizer: &'a Optimizer,
    input: &'a Module,
    spelling: &'a dyn Spelling,
    chosen: Option<FuncId>,
    /// Keep views, and not only reasons.
    views: bool,
    states: Mutex<HashMap<FuncId, Arc<Mutex<State>>>>,
    /// By function, how many instructions it had after the `tail` pass.
    looped: Mutex<Vec<usize>>,
    /// For each function, the one of the input that it began as.
    originals: Mutex<Vec<FuncId>>,
    /// By the address of the rule set.
    graphs: Mutex<HashMap<usize, HashMap<Shape, Arc<Graph>>>>,
}

/// The function as it is at one step.
#[derive(Clone, Copy)]
struct Scene<'a> {
    optimizer: &'a Optimizer,
    facts: &'a Facts<'a>,
    words: Words<'a>,
}

impl Scene<'_> {
    fn at(&self, pos: Pos) -> Inst {
        self.facts.layout.at(pos.min(self.facts.layout.len() - 1))
    }

    fn line(&self, pos: Pos) -> String {
        self.words.line(self.at(pos))
    }

    fn the(&self, pos: Pos) -> String {
        self.words.the(self.at(pos))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Recorder<'a> {
    pub fn new(
        optimizer: &'a Optimizer,
        input: &'a Module,
        spelling: &'a dyn Spelling,
        chosen: Option<FuncId>,
        views: bool,
    ) -> Self {
        Self {
            optimizer,
            input,
            spelling,
            chosen,
            views,
            states: Mutex::default(),
            looped: Mutex::default(),
            originals: Mutex::default(),
            graphs: Mutex::default(),
        }
    }

    /// The journal of a function that began as `original`.
    pub fn take(&self, id: FuncId, original: FuncId) -> Journal {
        let state = lock(&self.states).remove(&id);
        let journal = state.map(|state| std::mem::take(&mut lock(&state).journal)).unwrap_or_default();
        Journal { first_of_borrow: lock(&self.looped).get(original.index()).copied(), ..journal }
    }

    fn original(&self, id: FuncId) -> FuncId {
        lock(&self.originals)[id.index()]
    }

    fn graph(&self, shape: &Shape, rules: &RuleSet) -> Arc<Graph> {
        let address = std::ptr::from_ref(rules).addr();
        if let Some(graph) = lock(&self.graphs).get(&address).and_then(|graphs| graphs.get(shape)) {
            return graph.clone();
        }
        let graph = Arc::new(Graph::new(shape, rules, self.optimizer.runtime()));
        lock(&self.graphs).entry(address).or_default().entry(shape.clone()).or_insert(graph).clone()
    }

    /// Notes what holds of a state of the function before any problem is solved.
    fn survey(&self, scene: Scene, journal: &mut Journal) {
        let Scene { facts, words, .. } = scene;
        let known = self.input.functions[self.original(words.id)].insts.len();
        for (inst, data) in
            facts.function.placed().filter(|(inst, data)| inst.index() >= known && data.rc().is_some())
        {
            let made =
                || Made { text: words.operation(data), line: data.line, place: String::new(), rules: None };
            journal.made.entry(inst).or_insert_with(made);
        }
        lone::survey(scene, journal);
        if self.views {
            journal.orders.push((0..facts.layout.len()).map(|pos| facts.layout.at(pos)).collect());
            for value in facts.function.values.keys() {
                if journal.objects.contains_key(&facts.root(value)) {
                    journal.roots.entry(value).or_insert(facts.root(value));
                }
            }
        }
    }
}

impl Observer for Recorder<'_> {
    fn start(&self, module: &Module) {
        lock(&self.states).clear();
        *lock(&self.looped) = module.functions.values().map(|function| function.insts.len()).collect();
    }

    fn copies(&self, module: &Module) {
        *lock(&self.originals) = module.functions.keys().map(|id| original(self.input, module, id)).collect();
    }

    fn watches(&self, id: FuncId) -> bool {
        self.chosen.is_none_or(|chosen| chosen == self.original(id))
    }

    fn step(&self, id: FuncId, facts: &Facts, step: Step) {
        let state = lock(&self.states).entry(id).or_default().clone();
        let state = &mut *lock(&state);
        let words =
            Words { id, function: facts.function, spelling: self.spelling, runtime: facts.context.runtime };
        let scene = Scene { optimizer: self.optimizer, facts, words };
        let mut moment = state.moment.take().unwrap_or_else(|| {
            self.survey(scene, &mut state.journal);
            Moment::default()
        });
        match step {
            Step::Phase(phase) => {
                (state.phase, moment.barriers) = (Some(phase), None);
                state.runs[phase as usize] += 1;
            }
            Step::Problem { problem, rules, menu, plan, edits } => {
                let graph = (self.views || !problem.shape.is_thread || !edits.is_empty())
                    .then(|| self.graph(&problem.shape, rules));
                let fuses = state.phase == Some(Phase::Fuse);
                let solved =
                    Solved::new(scene, problem, graph, menu.map(|menu| (menu, plan)), &moment.frequencies)
                        .with_edits(scene, problem, edits, fuses);
                match problem.shape.is_thread {
                    true => moment.pieces.push(solved),
                    false => moment.attempts.push(state.window(scene, problem, solved, self.views)),
                }
            }
            Step::Thread { rules, counts, thread, lowered, parts, through_phis } => {
                let barriers = moment.barriers.get_or_insert_with(|| {
                    (0..facts.layout.len()).filter(|&pos| counts.barriers.has(pos)).collect()
                });
                let pieces = std::mem::take(&mut moment.pieces);
                let thread = thread::Thread::new(scene, counts, thread, lowered, parts, &pieces, barriers);
                let view = self.views.then(|| state.add(thread.view(through_phis)));
                let reasons = blocker::find(&thread, rules);
                moment.attempts.push(Attempt { through_phis, view, pieces, reasons });
            }
            Step::Adopted(which) => {
                for attempt in std::mem::take(&mut moment.attempts) {
                    let first = facts.function.insts.len() + moment.inserts;
                    moment.inserts += state.journal.settle(attempt, which, first);
                }
            }
            Step::Apply(edits) => {
                let pinned =
                    |edit: &Edit| if let Edit::MakePrecise(inst) = edit { Some(*inst) } else { None };
                return state.journal.pinned.extend(edits.iter().filter_map(pinned));
            }
        }
        state.moment = Some(moment);
    }
}

impl State {
    /// Adds a view of the current run.
    fn add(&mut self, view: View) -> usize {
        let phase = self.phase.expect("a phase starts before its problems");
        let (run, order) = (self.runs[phase as usize], self.journal.orders.len() - 1);
        self.journal.views.push(View { phase, run, order, ..view });
        self.journal.views.len() - 1
    }

    fn window(&mut self, scene: Scene, problem: &Problem, solved: Solved, views: bool) -> Attempt {
        let graph = solved.graph.as_ref().expect("a window always gets its graph");
        let key = (Arc::as_ptr(graph).addr(), problem.members.iter().map(|&pos| scene.at(pos)).collect());
        let known = self.idle.get(&key).copied().filter(|_| solved.changes.is_empty());
        let view = known.unwrap_or_else(|| views.then(|| self.add(solved.window(scene, problem))));
        if solved.changes.is_empty() {
            self.idle.insert(key, view);
        }
        miss::note(scene, problem, graph, view, &mut self.journal.misses);
        Attempt { view, pieces: vec![solved], ..Attempt::default() }
    }
}

impl Journal {
    /// Takes in an attempt, whose new instructions get the ids from `first` on. Returns how many there are.
    fn settle(&mut self, attempt: Attempt, adopted: Option<bool>, first: usize) -> usize {
        let Attempt { through_phis, view, pieces, reasons } = attempt;
        // With nothing adopted, the plain attempt tells why.
        if through_phis != adopted.unwrap_or(false) {
            return 0;
        }
        self.blocked.extend(reasons.into_iter().map(|(inst, reason)| (inst, Reason { view, ..reason })));
        if adopted.is_none() {
            self.dropped.extend(pieces.iter().flat_map(|piece| &piece.changes).map(|&(inst, _)| inst));
            return 0;
        }
        view.into_iter().for_each(|view| self.views[view].adopted = true);
        let mut next = first;
        for Solved { changes, inserts, .. } in pieces {
            for (inst, mut change) in changes {
                change.successors.iter_mut().for_each(|it| *it = Inst::new(next + it.index()));
                self.changes.insert(inst, Change { view, ..change });
            }
            for made in inserts {
                self.made.insert(Inst::new(next), made);
                next += 1;
            }
        }
        next - first
    }
}
