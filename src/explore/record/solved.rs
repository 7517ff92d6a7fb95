//! What came of one problem: the extracted program on each edge, and the fate of each removed operation.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Made, Reason, Scene};
use crate::Phase;
use crate::analysis::Pos;
use crate::analysis::frequency::Frequencies;
use crate::edit::{Edit, Target};
use crate::egraph::language::Action;
use crate::egraph::menu::{self, Menu};
use crate::egraph::rule_set::RuleId;
use crate::explore::Fate;
use crate::explore::graph::Graph;
use crate::explore::view::{Edge, Piece, Site, Status, View};
use crate::ir::{Inst, InstData, Op, RcOp};
use crate::rewrite::problem::Problem;
use crate::rewrite::solve::{self, Plan, Solver};

/// What became of an instruction that was taken out.
pub struct Change {
    pub fate: Fate,
    pub rules: Vec<RuleId>,
    /// The new instructions that stand for it. Until adoption they are numbered from 0.
    pub successors: Vec<Inst>,
    pub view: Option<usize>,
}

#[derive(Default)]
pub struct Solved {
    pub graph: Option<Arc<Graph>>,
    pub skipped: bool,
    exact: bool,
    pub edges: Vec<Edge>,
    /// By edge, the extracted operations.
    pub actions: Vec<SmallVec<[Action; 2]>>,
    /// The rules behind the plan. They work together, so each change gets them all.
    rules: Vec<RuleId>,
    /// By site: the extracted level, and its node.
    pub choices: Vec<(i32, Option<u32>)>,
    /// Why an alternative in the e-graph could not be extracted.
    pub hazard: Option<Reason>,
    pub changes: Vec<(Inst, Change)>,
    pub inserts: Vec<Made>,
}

impl Solved {
    pub fn new(
        scene: Scene,
        problem: &Problem,
        graph: Option<Arc<Graph>>,
        menu: Option<(&Menu, Option<&Plan>)>,
        frequencies: &OnceCell<Frequencies>,
    ) -> Self {
        let (shape, runtime) = (&problem.shape, scene.words.runtime);
        let exact = menu.is_none_or(|(menu, plan)| plan.map_or(menu.complete, |plan| plan.exact));
        let mut this = Self { graph: graph.clone(), skipped: menu.is_none(), exact, ..Self::default() };
        let plan = menu.and_then(|(menu, plan)| Some((menu, plan.filter(|plan| plan.gain.is_finite())?)));
        let choice = |site: usize| plan.map(|(menu, plan)| &menu.choices[site][plan.choices[site]]);
        let node = |id| graph.as_ref().map(|graph| graph.node(id));
        let choices = (0..shape.sites.len()).map(choice);
        this.choices = choices.map(|it| it.map_or((0, None), |it| (it.level, node(it.node)))).collect();

        for (index, data) in shape.edges.iter().enumerate() {
            let real = data.op_indices().filter(|&op| shape.ops[op].1);
            let runs = Solver::runs(frequencies, scene.facts, problem.places[index].runs);
            let cost =
                real.clone().fold(0.0, |sum, op| sum + runs * menu::cost(shape, &shape.ops[op].0, runtime));
            let members = real.clone().map(|op| problem.members[op]).collect();
            let mut edge =
                Edge { from: data.from, to: data.to, members, runs, costs: [cost; 2], ..Edge::default() };
            if let Some((menu, plan)) = plan {
                let chain = plan.chain(problem, menu, index);
                this.actions.push(menu.ops_of(chain).iter().map(|(op, _)| op.action).collect());
                edge.extracted = menu.ops_of(chain).iter().filter_map(|&(_, id)| node(id)).collect();
                edge.costs[1] = runs * chain.cost;
                this.rules.extend(menu.rules_of(chain));
                this.hazard = this.hazard.take().or_else(|| hazard(scene, problem, menu, index));
            } else {
                this.actions.push(real.map(|op| shape.ops[op].0.action).collect());
                edge.extracted = graph.as_ref().map_or(Vec::new(), |graph| graph.paths[index][1..].into());
            }
            this.edges.push(edge);
        }
        this.rules.extend((0..shape.sites.len()).filter_map(|site| choice(site)?.rule));
        // A pair can also cancel by congruence alone. Then it rests on the unions that other rules made.
        if let Some(graph) =
            graph.filter(|_| this.rules.is_empty() && this.edges.iter().any(|it| it.costs[1] < it.costs[0]))
        {
            let unions =
                graph.nodes.iter().filter_map(|node| node.merged).filter(|(stage, _)| stage.round > 0);
            this.rules.extend(unions.map(|(stage, _)| stage.rule));
        }
        this.rules.sort_unstable();
        this.rules.dedup();
        this
    }

    /// Adds what the edits do.
    pub fn with_edits(mut self, scene: Scene, problem: &Problem, edits: &[Edit], fuses: bool) -> Self {
        let removed = |edit: &Edit| match *edit {
            Edit::Remove(block, index) => Some(scene.facts.layout.span(block).start + index),
            _ => None,
        };
        let change =
            || Change { fate: Fate::Removed, rules: self.rules.clone(), successors: Vec::new(), view: None };
        let mut changes: BTreeMap<Pos, Change> =
            edits.iter().filter_map(removed).map(|pos| (pos, change())).collect();
        for (edge, actions) in self.edges.iter_mut().zip(&self.actions) {
            let kept: Vec<Pos>;
            (edge.removed, kept) = edge.members.iter().partition(|pos| changes.contains_key(pos));
            let mut kept = kept
                .iter()
                .map(|&pos| scene.facts.inst(pos).rc().map_or(Action::Store, Action::Rc))
                .peekable();
            let new =
                edge.extracted.iter().zip(actions).filter(|(_, action)| kept.next_if_eq(*action).is_none());
            edge.added = new.map(|(&node, _)| node).collect();
        }

        let novel = self.add_inserts(scene, edits, &mut changes);
        let unmatched = changes.iter().filter(|(_, it)| it.fate == Fate::Removed);
        let gone: Vec<Pos> = unmatched.map(|it| *it.0).collect();
        let fate = if fuses && gone.len() > 1 && novel.len() == 1 { Fate::Fused } else { Fate::Replaced };
        for (new, op, source) in novel {
            let stands_for = match op {
                _ if !problem.shape.is_thread => &gone[..],
                // In a thread, this only mends one path.
                Op::Rc(RcOp::Retain | RcOp::Release) => &[],
                _ => gone.binary_search(&source).map_or(&[][..], |at| &gone[at..=at]),
            };
            if stands_for.is_empty() {
                self.inserts[new.index()].rules = Some(self.rules.clone());
            }
            for pos in stands_for {
                let change = changes.get_mut(pos).expect("it is one of the keys");
                change.fate = fate;
                change.successors.push(new);
            }
        }
        self.changes = changes.into_iter().map(|(pos, change)| (scene.at(pos), change)).collect();
        self
    }

    /// Takes each new instruction for a move of the nearest equal one that goes. Returns those that have
    /// none, each with the position of its source.
    fn add_inserts(
        &mut self,
        scene: Scene,
        edits: &[Edit],
        changes: &mut BTreeMap<Pos, Change>,
    ) -> Vec<(Inst, Op, Pos)> {
        let Scene { facts, words, .. } = scene;
        let kind = |data: &InstData| (data.rc(), data.args.first().map(|&arg| facts.root(arg)));
        let inserts = edits.iter().filter_map(|edit| match edit {
            Edit::Insert { target: Target::Before(block, index), .. } => {
                Some(facts.layout.span(*block).start + index)
            }
            Edit::Insert { target: Target::Split(edge), .. } => Some(facts.layout.span(edge.from).end),
            _ => None,
        });
        let places: Vec<Pos> = inserts.collect();
        let movable = unpaired(scene, changes.keys().copied(), places.clone());
        let mut removed: Vec<_> = movable.into_iter().map(|pos| (kind(facts.inst(pos)), pos)).collect();
        removed.sort_unstable();
        let mut novel = Vec::new();
        for (edit, at) in edits.iter().filter(|edit| matches!(edit, Edit::Insert { .. })).zip(places) {
            let Edit::Insert { target, data, source, times, .. } = edit else { continue };
            let place = match *target {
                Target::Before(..) => format!("before {}", scene.line(at)),
                Target::Split(edge) => {
                    format!(
                        "the edge from {} to {}",
                        words.block(edge.from),
                        words.block(facts.function[edge].to)
                    )
                }
            };
            let new = Inst::new(self.inserts.len());
            let text = words.operation(data) + &times.map(|times| format!(", {times}")).unwrap_or_default();
            self.inserts.push(Made { text, line: facts.function.insts[*source].line, place, rules: None });
            // Releases rise and retains sink, so the one that moved is usually on that side.
            let next = removed.partition_point(|it| *it < (kind(data), at));
            let mut sides = [next.wrapping_sub(1), next];
            sides.rotate_left(usize::from(data.op == Op::Rc(RcOp::Release)));
            let twin = sides.iter().filter_map(|&side| removed.get(side)).find(|it| it.0 == kind(data));
            match twin.and_then(|(_, pos)| changes.get_mut(pos)) {
                Some(change) => {
                    change.fate = Fate::Moved;
                    change.successors.push(new);
                }
                None => novel.push((new, data.op, facts.layout.pos(*source))),
            }
        }
        novel
    }

    /// It as a piece of a view, which has these numbers for its sites and edges.
    pub fn piece(&self, sites: Vec<u32>, edges: Vec<u32>) -> Piece {
        let status = match self.changes.is_empty() && self.inserts.is_empty() {
            _ if self.skipped => Status::Skipped,
            true => Status::Unchanged,
            false => Status::Changed,
        };
        Piece {
            graph: self.graph.clone().expect("views come with graphs"),
            status,
            exact: self.exact,
            sites,
            edges,
        }
    }

    /// It as a view of its own.
    pub fn window(&self, scene: Scene, problem: &Problem) -> View {
        let shape = &problem.shape;
        let site = |index: usize| {
            let span = problem.spans[index].clone();
            let matters =
                |pos: &Pos| scene.facts.marks.calls.has(*pos) || scene.facts.marks.barriers.has(*pos);
            let notable = span.clone().take(super::miss::MAX_SEARCH).filter(matters).take(2).collect();
            let chosen = self.choices[index].1;
            Site {
                span,
                known: shape.sites[index],
                notable,
                counts: [0; 2],
                skips_null: false,
                piece: Some(0),
                chosen,
            }
        };
        let values = problem.values.iter().zip(&shape.values);
        View {
            phase: Phase::Tidy,
            run: 0,
            order: 0,
            is_thread: false,
            through_phis: false,
            adopted: false,
            values: values.map(|(&value, &facts)| (value, scene.words.value(value), facts)).collect(),
            start: (0, 0),
            sites: (0..shape.sites.len()).map(site).collect(),
            edges: self.edges.clone(),
            pieces: vec![
                self.piece((0..shape.sites.len() as u32).collect(), (0..shape.edges.len() as u32).collect()),
            ],
        }
    }
}

/// The removed operations, without the pairs that simply cancelled: they run together, with nothing new between.
fn unpaired(scene: Scene, removed: impl Iterator<Item = Pos>, mut inserts: Vec<Pos>) -> Vec<Pos> {
    inserts.sort_unstable();
    let new_before = |pos: Pos| inserts.partition_point(|&at| at <= pos);
    let counts = |pos: Pos, op| {
        Some(scene.facts.inst(pos)).filter(|it| it.op == Op::Rc(op)).map(|it| scene.facts.root(it.args[0]))
    };
    let mut open: Vec<Pos> = Vec::new();
    for pos in removed {
        let released = counts(pos, RcOp::Release);
        let cancels = |retain: &mut Pos| {
            released.is_some()
                && scene.facts.layout.same_spine(*retain, pos)
                && counts(*retain, RcOp::Retain) == released
                && new_before(*retain) == new_before(pos)
        };
        if open.pop_if(cancels).is_none() {
            open.push(pos);
        }
    }
    open
}

/// Why a chain that the e-graph offers for an edge cannot go there.
fn hazard(scene: Scene, problem: &Problem, menu: &Menu, index: usize) -> Option<Reason> {
    let edge = &problem.shape.edges[index];
    let mut pairs =
        (0..menu.width(edge.from)).flat_map(|from| (0..menu.width(edge.to)).map(move |to| (from, to)));
    pairs.find(|&(from, to)| {
        menu.chain(&problem.shape, index, from, to).is_some()
            && solve::cost(problem, menu, index, from, to, 1.0).is_none()
    })?;
    let (text, at) = match (problem.places[index].spot, edge.from, edge.to) {
        (Some(spot), ..) => ("a release that may free cannot go before", spot.pos(scene.facts)),
        (_, Some(from), _) => {
            ("no code can go on a path out of", problem.spans[from as usize].end.saturating_sub(1))
        }
        (_, _, to) => ("no code can go on a path into", problem.spans[to? as usize].start),
    };
    Some(Reason::new(format!("{text} {}", scene.line(at)), [scene.at(at)]))
}
