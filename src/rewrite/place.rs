//! Placement: solves each thread, piece by piece.
//!
//! A thread falls apart at the sites for which no rule has an alternative, and a piece that no rule could
//! improve is skipped. Threads are independent, except those that a borrowing phi ties together: they are
//! solved with the reference moved through the phi and without, and the better result is kept.

use std::ops::Range;

use smallvec::SmallVec;

use super::observe::Step;
use super::problem::{Place, Problem, Spot};
use super::thread::{Edge, Lowered, Offer};
use super::{Changes, Session, layers};
use crate::analysis::loops::find;
use crate::analysis::{Counts, Event, Facts, Pos, Use, landing};
use crate::edit::Edit;
use crate::egraph::language::Action;
use crate::egraph::rule::Needs;
use crate::egraph::rule_set::{Opening, RuleSet};
use crate::egraph::shape::{self, Operation, Site, SiteFacts, ValueFacts};
use crate::ir::{Op, RcOp, Value};

/// The most references that a site is offered without, in one round. Each adds a row and a column to tables.
const MAX_DEPTH: u16 = 8;
/// A thread with more sites first loses the pairs that are simply spare.
const MAX_SITES: usize = 400;
/// How many instructions before a barrier are searched for another.
const MAX_SHADOW: usize = 32;

/// Places the retains and releases of a function. Returns whether another round may find more.
pub fn place(session: &mut Session, facts: &Facts, changes: &mut Changes) -> bool {
    let rules = &session.env.rules.place;
    let has = |actions| Needs { actions, values: ValueFacts::HOST, sites: SiteFacts::all() };
    let pair = Action::RETAIN.bit() | Action::RELEASE.bit();
    if !rules.may_improve(&has(pair)) {
        return false;
    }
    let lone_releases = rules.may_improve(&has(Action::RELEASE.bit()));
    let worthwhile = |&root: &Value| {
        let events = facts.events.of(root);
        events.iter().any(Event::is_release)
            && (lone_releases || session.fresh && events.iter().any(|event| event.has(Use::NULL_ON_EDGE)))
    };
    let others = facts.events.counted.iter().copied().filter(worthwhile);
    let mut roots = Counts::candidates(facts).chain(others).peekable();
    if roots.peek().is_none() {
        return false;
    }
    let counts = Counts::new(facts, roots, &[]);
    session.outcome.inexact |= counts.gave_up;

    let mut placer = Placer { session, facts, counts: &counts, truncated: false, layered: false };
    let mut layered = false;
    let first_edit = changes.edits.len();
    for web in webs(facts, &counts).chunk_by(|a, b| a.0 == b.0) {
        let threads = web.iter().map(|&(_, thread)| thread as usize);
        placer.layered = false;
        let plain = placer.solve(threads.clone(), false);
        layered |= placer.layered;
        let borrows = !placer.layered && threads.clone().any(|thread| counts.roots[thread].borrows);
        match borrows.then(|| placer.solve(threads, true)).filter(|moved| moved.gain > plain.gain) {
            Some(moved) => placer.session.commit(facts, moved, true, changes),
            None => placer.session.commit(facts, plain, false, changes),
        };
    }
    let truncated = placer.truncated || layered;
    session.truncated = truncated;
    pin(facts, changes);

    // Each release that may free and is now gone was a barrier to other roots.
    let was_barrier = |edit: &Edit| match *edit {
        Edit::Remove(block, index) => {
            let start = facts.layout.span(block).start;
            counts.barriers.has(start + index) && !is_shadowed(facts, start..start + index)
        }
        _ => false,
    };
    let edits = &changes.edits[first_edit..];
    truncated && !edits.is_empty() || edits.iter().any(was_barrier) && retains_remain(facts, edits)
}

/// Whether code ends in a call that is a barrier, with no retain after it: then one more barrier changes little.
fn is_shadowed(facts: &Facts, code: Range<Pos>) -> bool {
    let unretained = |&pos: &Pos| !matches!(facts.inst(pos).op, Op::Rc(RcOp::Retain));
    let frees = |pos: Pos| facts.marks.calls.has(pos) && facts.marks.barriers.has(pos);
    code.rev().take(MAX_SHADOW).take_while(unretained).any(frees)
}

fn retains_remain(facts: &Facts, edits: &[Edit]) -> bool {
    let added = edits.iter().map(|edit| match edit {
        Edit::Remove(block, index) => {
            -isize::from(facts.inst(facts.layout.span(*block).start + index).op == Op::Rc(RcOp::Retain))
        }
        Edit::Insert { data, .. } => isize::from(matches!(data.op, Op::Rc(RcOp::Retain))),
        _ => 0,
    });
    let retains = facts.events.counted.iter().filter(|&&root| !facts.is_inert(root));
    let retains = retains.flat_map(|&root| facts.events.of(root)).filter(|event| event.is_retain());
    retains.count() as isize + added.sum::<isize>() > 0
}

/// Each thread with the first of those that borrowing phis tie it to, sorted.
fn webs(facts: &Facts, counts: &Counts) -> Vec<(u32, u32)> {
    let mut forest: Vec<u32> = (0..counts.roots.len() as u32).collect();
    for (index, thread) in (0..).zip(&counts.graph.threads) {
        let feeds =
            facts.events.of(thread.root).iter().filter(|it| it.feeds_phi() && counts.borrows(it.value));
        for phi in feeds.filter_map(|event| counts.thread_of(event.value)) {
            let (a, b) = (find(&mut forest, index), find(&mut forest, phi as u32));
            forest[a.max(b) as usize] = a.min(b);
        }
    }
    let mut webs: Vec<_> =
        (0..forest.len() as u32).map(|thread| (find(&mut forest, thread), thread)).collect();
    webs.sort_unstable();
    webs
}

fn action(retains: bool) -> Action {
    if retains { Action::RETAIN } else { Action::RELEASE }
}

/// By site, when it may get an alternative in this thread.
fn openings(rules: &RuleSet, lowered: &Lowered) -> SmallVec<[Opening; 32]> {
    let mut openings: SmallVec<_> = lowered.sites.iter().map(|it| rules.opens(it.site)).collect();
    // But for cycles, the edges out of a site come after those into it.
    for edge in lowered.edges.iter().rev().filter(|edge| edge.members.is_empty()) {
        if let Some(from) = edge.from.filter(|&from| openings[from as usize] == Opening::FromAfter)
            && edge.to.is_none_or(|to| openings[to as usize] == Opening::Never)
        {
            openings[from as usize] = Opening::Never;
        }
    }
    openings
}

/// Makes precise the releases that removals leaned on, so that no later round or tool raises them.
fn pin(facts: &Facts, changes: &mut Changes) {
    let mut pinned = hashbrown::HashMap::new();
    while let Some((root, from)) = changes.pins.pop() {
        let from = if facts.layout.on_cycle(from) { 0 } else { from };
        if pinned.get(&root).is_none_or(|&earlier| from < earlier) {
            pinned.insert(root, from);
            for event in facts.events.within(root, from..facts.layout.len()) {
                if event.is_release() && !facts.inst(event.pos).precise {
                    changes.edits.push(Edit::MakePrecise(facts.layout.at(event.pos)));
                } else if event.feeds_phi() {
                    changes.pins.push((event.value, 0));
                }
            }
        }
    }
    for edit in changes.edits.iter_mut().filter(|_| !pinned.is_empty()) {
        if let Edit::Insert { data, .. } = edit {
            data.precise |= matches!(data.op, Op::Rc(RcOp::Release)) && pinned.contains_key(&data.args[0]);
        }
    }
}

struct Placer<'a, 'env> {
    session: &'a mut Session<'env>,
    facts: &'a Facts<'a>,
    counts: &'a Counts,
    /// A site had more to offer than [`MAX_DEPTH`].
    truncated: bool,
    /// A thread of the current web was taken apart into its pairs.
    layered: bool,
}

impl Placer<'_, '_> {
    fn solve(&mut self, threads: impl Iterator<Item = usize>, through_phis: bool) -> Changes {
        let mut changes = Changes::default();
        let mut lowered = std::mem::take(&mut self.session.lowered);
        for thread in threads {
            if !through_phis && !self.may_improve(thread) && self.session.env.observer.is_none() {
                continue;
            }
            let first_edit = changes.edits.len();
            lowered.lower(
                self.facts,
                self.counts,
                thread,
                Offer { through_phis, landings: self.session.fresh },
            );
            self.session.collapser.collapse(&mut lowered);
            if !through_phis
                && (lowered.sites.len() > MAX_SITES
                    || lowered.sites.iter().any(|it| it.site.spare > MAX_DEPTH))
            {
                let mut pairs = Lowered::default();
                if layers::lower(self.facts, self.counts, thread, &mut pairs) {
                    (lowered, self.layered) = (pairs, true);
                }
            }
            self.pieces(&lowered, self.counts.graph.threads[thread].root, &mut changes);
            let (counts, parts) = (self.counts, &self.session.parts[..]);
            let rules = &self.session.env.rules.place;
            let step = || Step::Thread { rules, counts, thread, lowered: &lowered, parts, through_phis };
            self.session.observe(self.facts, step);
            if changes.edits.len() > first_edit {
                self.pin_owners(thread, &mut changes);
            }
        }
        self.session.lowered = lowered;
        changes
    }

    /// Whether some piece of a thread could be worth solving, if no reference moves through a phi.
    fn may_improve(&self, thread: usize) -> bool {
        let graph = &self.counts.graph;
        let data = &graph.threads[thread];
        let floating = self.facts.events.of(data.root).iter().filter(|event| event.has(Use::FLOATS));
        let actions = floating.fold(0, |set, event| set | action(event.is_retain()).bit());
        let has = Needs { actions, values: ValueFacts::HOST, sites: SiteFacts::all() };
        self.session.env.rules.place.may_improve(&has)
            || actions != 0 && graph.links[data.links.clone()].iter().any(|link| link.null)
    }

    /// A root that has lost references may now live only through the objects that it came from.
    fn pin_owners(&self, thread: usize, changes: &mut Changes) {
        let (facts, counts) = (self.facts, self.counts);
        let owner_of = |thread: usize| counts.roots[thread].anchor.owner();
        let owners = std::iter::successors(owner_of(thread), |&owner| owner_of(counts.thread_of(owner)?));
        let load = facts
            .function
            .producer(counts.graph.threads[thread].root)
            .filter(|it| matches!(it.op, Op::Load { .. }));
        let container = load.map(|load| facts.roots.address(facts.function, load.args[0]).base);
        changes.pins.extend(
            owners.take(crate::analysis::anchor::MAX_OWNERS).chain(container).map(|owner| (owner, 0)),
        );
    }

    fn pieces(&mut self, lowered: &Lowered, root: Value, changes: &mut Changes) {
        let rules = &self.session.env.rules.place;
        let openings = openings(rules, lowered);
        let open = |site: Option<u32>| site.filter(|&site| openings[site as usize] != Opening::Never);
        // The edges come first in the forest, so a piece is named by its first edge.
        let edges = lowered.edges.len() as u32;
        let mut forest = std::mem::take(&mut self.session.forest);
        forest.clear();
        forest.extend(0..edges + lowered.sites.len() as u32);
        for (index, edge) in (0..).zip(&lowered.edges) {
            for site in open(edge.from).into_iter().chain(open(edge.to)) {
                let (a, b) = (find(&mut forest, index), find(&mut forest, edges + site));
                forest[a.max(b) as usize] = a.min(b);
            }
        }
        let mut parts = std::mem::take(&mut self.session.parts);
        parts.clear();
        parts.extend((0..forest.len() as u32).map(|item| (find(&mut forest, item), item)));
        parts.sort_unstable();

        let host = self.session.host_facts(self.facts, root);
        for piece in parts.chunk_by(|a, b| a.0 == b.0).filter(|piece| piece[0].0 < edges) {
            let (piece_edges, piece_sites) = piece.split_at(piece.partition_point(|&(_, item)| item < edges));
            let piece_edges = piece_edges.iter().map(|&(_, item)| &lowered.edges[item as usize]);
            let piece_sites = piece_sites.iter().map(|&(_, item)| item - edges);
            let members = || piece_edges.clone().flat_map(|edge| &edge.members);
            let mut actions = members().fold(0, |set, member| set | action(member.retains).bit());
            // Moving an operation off the paths where its object is null is a cancellation too.
            if actions != 0 && piece_sites.clone().any(|site| lowered.sites[site as usize].meets_null()) {
                actions = Action::RETAIN.bit() | Action::RELEASE.bit();
            }
            let promising = rules.may_improve(&Needs { actions, values: host, sites: SiteFacts::all() })
                || members().any(|member| !member.real);
            if !promising && self.session.env.observer.is_none() {
                continue;
            }

            let retains = members().filter(|member| member.retains).count().clamp(1, u16::MAX.into()) as u16;
            let mut problem = std::mem::take(&mut self.session.problem);
            problem.reset(true);
            problem.values.push(root);
            problem.shape.values.push(host);
            for (number, index) in (0..).zip(piece_sites) {
                let (Site { spare, slack, facts }, span) =
                    (lowered.sites[index as usize].site, &lowered.sites[index as usize].span);
                self.truncated |= promising && slack.min(retains) > MAX_DEPTH;
                let depth = retains.min(MAX_DEPTH);
                problem.shape.sites.push(Site { spare: spare.min(depth), slack: slack.min(depth), facts });
                problem.spans.push(span.clone());
                forest[index as usize] = number;
            }
            for edge in piece_edges {
                let local = |site| open(site).map(|site| forest[site as usize]);
                let first = problem.shape.ops.len() as u32;
                problem
                    .shape
                    .ops
                    .extend(edge.members.iter().map(|it| (Operation::new(action(it.retains), []), it.real)));
                problem.members.extend(edge.members.iter().map(|member| member.pos));
                let ops = first..problem.shape.ops.len() as u32;
                problem.shape.edges.push(shape::Edge { from: local(edge.from), to: local(edge.to), ops });
            }
            self.solve_piece(
                &mut problem,
                promising,
                piece.iter().map(|&(_, item)| &lowered.edges[item as usize]),
                changes,
            );
            self.session.problem = problem;
        }
        (self.session.forest, self.session.parts) = (forest, parts);
    }

    fn solve_piece<'e>(
        &mut self,
        problem: &mut Problem,
        promising: bool,
        edges: impl Iterator<Item = &'e Edge>,
        changes: &mut Changes,
    ) {
        let env = self.session.env;
        let menu = promising.then(|| env.rules.place.menu(&problem.shape, env.context.runtime));
        let menu = menu.as_deref();
        if menu.is_some_and(|menu| !menu.trivial) || env.observer.is_some() {
            for (data, edge) in problem.shape.edges.iter().zip(edges) {
                let choices = data.to.zip(menu).map_or(&[][..], |(site, menu)| &menu.choices[site as usize]);
                let may_go_below = choices.iter().any(|choice| choice.level < -i32::from(edge.spare));
                problem.places.push(self.place_of(problem.values[0], edge, may_go_below));
            }
        }
        self.session.solve(self.facts, problem, &env.rules.place, menu, changes);
    }

    fn place_of(&self, root: Value, edge: &Edge, may_go_below: bool) -> Place {
        let real = edge.members.iter().filter(|member| member.real);
        let release = real.clone().rfind(|member| !member.retains);
        let spots =
            release.or(real.clone().next()).map_or(edge.spots, |it| [Some(Spot::Before(it.pos)), None]);
        let mut spots = spots.into_iter().flatten().filter(|&spot| self.is_not_null(root, spot));
        let mut place =
            Place { runs: edge.runs, spot: spots.clone().next(), spare: edge.spare, may_free: false };
        if release.is_some_and(|release| self.counts.barriers.has(release.pos)) {
            place.may_free = true;
        } else if may_go_below
            && self.session.fresh
            && let Some(spot) = spots.find(|&spot| may_land(self.facts, Some(self.counts), root, spot))
        {
            (place.spot, place.may_free) = (Some(spot), true);
        }
        place
    }

    /// Whether the runtime can count the root at a spot. Some cannot count null, and a thread omits the paths
    /// on which its root is null.
    fn is_not_null(&self, root: Value, spot: Spot) -> bool {
        let facts = self.facts;
        let at = spot.pos(facts);
        let shows = |event: &Event| match facts.null_edge(event) {
            Some(edge) => facts.edge_dominates(crate::ir::EdgeId { index: 1 - edge.index, ..edge }, at),
            None => event.has(Use::COUNTED) && (event.pos == at || facts.layout.dominates(event.pos, at)),
        };
        facts.context.accepts_null
            || facts.events.within(root, 0..at + 1).iter().rev().take(32).any(shows)
            || facts.is_never_null(root)
    }
}

/// Whether a release of `root` that may free can go to a spot where the input had none.
pub fn may_land(facts: &Facts, counts: Option<&Counts>, root: Value, spot: Spot) -> bool {
    let at = spot.pos(facts);
    let after_call = matches!(spot, Spot::Split(_)) && !matches!(facts.inst(at).op, Op::Branch | Op::Switch);
    let edge = if let Spot::Split(edge) = spot { Some(edge) } else { None };
    !after_call && landing::is_safe(facts, counts, root, at, edge)
}
