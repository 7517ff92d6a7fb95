//! Why the retains and releases that a thread keeps could not go.
//!
//! A pair cancels if each site between the two can do with one reference fewer than the extracted program
//! has there. So the blocker of a retain is the first site ahead where both `spare` and `independent` fail,
//! and a release has the reason of the retain that it pairs with.

use std::cell::OnceCell;

use egg::ENodeOrVar;
use smallvec::SmallVec;

use super::thread::Thread;
use super::{Reason, lone};
use crate::Phase;
use crate::analysis::dependence::Dependence;
use crate::analysis::{Event, Pos, Use};
use crate::egraph::guards::Test;
use crate::egraph::language::{Action, Kind, Node};
use crate::egraph::rule_set::{Opening, RuleSet};
use crate::egraph::shape::SiteFacts;
use crate::explore::FailedGuard;
use crate::ir::{Effects, Inst};

/// How many events are read in search of the one to name.
const MAX_EVENTS: usize = 256;

/// What a reference meets on its way down the thread. The least is the one worth telling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Site(usize),
    /// The thread ends with this edge, and no release came.
    End(usize),
    Release,
    Unknown,
}

/// A retain or release of the extracted program. A new one has no position.
#[derive(Clone, Copy)]
struct Count {
    retains: bool,
    pos: Option<Pos>,
}

struct Search<'a> {
    thread: &'a Thread<'a>,
    name: String,
    /// By edge.
    ops: Vec<SmallVec<[Count; 2]>>,
    /// By site: what lies ahead, and the barrier that left no reference spare there.
    ahead: Vec<Stop>,
    dangers: Vec<Option<Pos>>,
    dependence: OnceCell<Dependence>,
}

/// The reason for each operation that stays in its place.
pub fn find(thread: &Thread, rules: &RuleSet) -> Vec<(Inst, Reason)> {
    let ops: Vec<_> = (0..thread.edges.len()).map(|edge| extracted(thread, edge)).collect();
    if ops.iter().flatten().all(|op| op.pos.is_none()) {
        return Vec::new();
    }
    let (name, sites) = (thread.scene.words.value(thread.root), thread.sites.len());
    let (ahead, dangers) = (vec![Stop::Unknown; sites], vec![None; sites]);
    let mut search = Search { thread, name, ops, ahead, dangers, dependence: OnceCell::new() };
    // The second pass carries the answers round loops.
    for _ in 0..2 {
        search.look_ahead(rules);
        search.look_behind();
    }

    // The open retains are a stack, of which the sites share parts: each entry names the one below it.
    let mut open: Vec<(Reason, Option<usize>)> = Vec::new();
    let mut tops: Vec<Option<usize>> = vec![None; sites];
    let (mut reasons, unpaired) = (Vec::new(), OnceCell::new());
    for index in thread.edges_in_order() {
        let (edge, ops) = (&thread.lowered.edges[index], &search.ops[index]);
        let mut top = edge.from.and_then(|site| tops[site as usize]);
        let last_release = ops.iter().rposition(|op| !op.retains);
        for (number, op) in ops.iter().enumerate() {
            let reason = if op.retains {
                let stop = if Some(number) < last_release { Stop::Release } else { search.after(index) };
                open.push((search.reason(index, op.pos, stop), top.replace(open.len())));
                &open[open.len() - 1].0
            } else if let Some(retain) = top {
                top = open[retain].1;
                &open[retain].0
            } else {
                unpaired.get_or_init(|| lone::unpaired(thread.scene, thread.root))
            };
            reasons.extend(op.pos.map(|pos| (thread.scene.at(pos), reason.clone())));
        }
        edge.to.into_iter().for_each(|site| tops[site as usize] = tops[site as usize].or(top));
    }
    reasons
}

fn extracted(thread: &Thread, edge: usize) -> SmallVec<[Count; 2]> {
    let (piece, local) = thread.edges[edge];
    let (solved, whole) = (&thread.pieces[piece], &thread.lowered.edges[edge]);
    let stays = |pos: Pos| solved.edges[local].removed.binary_search(&pos).is_err();
    let mut kept = whole.members.iter().filter(|member| member.real && stays(member.pos)).peekable();
    let plain = solved.actions[local].iter().filter(|&&it| it == Action::RETAIN || it == Action::RELEASE);
    let count = |retains| Count { retains, pos: kept.next_if(|it| it.retains == retains).map(|it| it.pos) };
    plain.map(|&action| action == Action::RETAIN).map(count).collect()
}

impl Search<'_> {
    /// How many references the extracted program already does without at a site.
    fn dropped(&self, site: usize) -> i32 {
        self.thread.sites[site].map_or(0, |(piece, local)| -self.thread.pieces[piece].choices[local].0)
    }

    fn after(&self, edge: usize) -> Stop {
        self.thread.lowered.edges[edge].to.map_or(Stop::End(edge), |site| self.ahead[site as usize])
    }

    fn look_ahead(&mut self, rules: &RuleSet) {
        for (index, stretch) in self.thread.lowered.sites.iter().enumerate().rev() {
            let onward = |&edge: &usize| match self.ops[edge].iter().any(|op| !op.retains) {
                true => Stop::Release,
                false => self.after(edge),
            };
            let blocks = rules.opens(stretch.site) == Opening::Never
                || !stretch.site.facts.contains(SiteFacts::MOVABLE)
                || self.dropped(index) >= stretch.site.spare.max(stretch.site.slack).into();
            let onward = self.thread.leaving[index].iter().map(onward).min().unwrap_or(Stop::Unknown);
            self.ahead[index] = if blocks { Stop::Site(index) } else { onward };
        }
    }

    fn look_behind(&mut self) {
        let lowered = self.thread.lowered;
        for index in self.thread.edges_in_order() {
            let Some(to) = lowered.edges[index].to.map(|site| site as usize) else { continue };
            let from = lowered.edges[index].from.filter(|_| self.ops[index].iter().all(|op| !op.retains));
            if self.dropped(to) >= lowered.sites[to].site.spare.into() {
                let own = self.thread.barriers(&lowered.sites[to].span).first().copied();
                self.dangers[to] =
                    self.dangers[to].or(from.and_then(|site| self.dangers[site as usize])).or(own);
            }
        }
    }

    /// The reason for a retain on an edge.
    fn reason(&self, edge: usize, retain: Option<Pos>, stop: Stop) -> Reason {
        let Thread { scene, lowered, .. } = self.thread;
        let end_of = |edge: usize| lowered.edges[edge].from.map(|site| lowered.sites[site as usize].span.end);
        let from = retain.or(end_of(edge)).unwrap_or(scene.facts.origin(self.thread.root));
        let later = self.thread.events(from..Pos::MAX);
        let unreleased = !scene.facts.layout.on_cycle(from.min(scene.facts.layout.len() - 1))
            && later.len() <= MAX_EVENTS
            && !later.iter().any(Event::is_release);
        let piece = &self.thread.pieces[self.thread.edges[edge].0];
        match stop {
            _ if unreleased => self.handed_on(later),
            Stop::Site(site) => self.blocked(site),
            Stop::Release if piece.skipped => Reason::new("no loaded rule can cancel it", []),
            _ if let Some(hazard) = &piece.hazard => hazard.clone(),
            Stop::End(last) => {
                let at = end_of(last).map_or(from, |end| end.saturating_sub(1));
                let text = format!("a path through {} never releases {}", scene.line(at), self.name);
                Reason::new(text + ", and no other placement is cheaper", [scene.at(at)])
            }
            _ => Reason::new("the rules offer no cheaper placement", []),
        }
    }

    fn handed_on(&self, later: &[Event]) -> Reason {
        let scene = self.thread.scene;
        let certain =
            later.iter().find(|event| event.delta < 0 || event.has(Use::STORED) || event.feeds_phi());
        let taker = certain.or(later.iter().rfind(|event| event.has(Use::MAY_TAKE)));
        let how = taker.map(|event| match event.feeds_phi() {
            true => format!(
                "; {} passes the reference to {}",
                scene.line(event.pos),
                scene.words.value(event.value)
            ),
            false => format!(
                "; {} {} the reference",
                scene.the(event.pos),
                if certain.is_some() { "takes" } else { "may take" }
            ),
        });
        let text = format!("no release of {} follows{}", self.name, how.unwrap_or_default());
        Reason::new(text, taker.map(|event| scene.at(event.pos)))
    }

    fn blocked(&self, index: usize) -> Reason {
        let (thread, name) = (self.thread, &self.name);
        let (scene, stretch) = (thread.scene, &thread.lowered.sites[index]);
        let (span, marks) = (stretch.span.clone(), &scene.facts.marks);
        let counted = [Test::Spare, Test::Independent];
        let (text, blockers, tests) = if !stretch.site.facts.contains(SiteFacts::MOVABLE) {
            let hazard = thread.events(span.clone()).iter().find(|event| event.has(Use::HAZARD));
            let twice = |&pos: &Pos| marks.effects[pos as usize].contains(Effects::RETURNS_TWICE);
            let (at, why) = match hazard {
                Some(event) => (event.pos, "needs"),
                None => (
                    thread.barriers(&(0..Pos::MAX)).iter().copied().find(twice).unwrap_or(span.start),
                    "returns twice, so it needs",
                ),
            };
            let text = format!("{} {why} the count of {name} as it is", scene.the(at));
            (text, vec![at], &[Test::Site(SiteFacts::MOVABLE)][..])
        } else if self.dropped(index) < stretch.site.spare.max(stretch.site.slack).into() {
            (
                format!("no loaded rule moves an operation past {}", scene.line(span.start)),
                vec![span.start],
                &[][..],
            )
        } else if let Some(barrier) = self.dangers[index] {
            let effects = marks.effects[barrier as usize];
            let verb = match () {
                () if effects.contains(Effects::RELEASES) => "may release",
                () if effects.contains(Effects::SYNCS) => "lets another thread release",
                () => "may test the count of",
            };
            let (need, how) = self.need(barrier, index).unzip();
            let text = format!("{} {verb} {name}{}", scene.the(barrier), how.unwrap_or_default());
            (text, [barrier].into_iter().chain(need.filter(|&need| need != barrier)).collect(), &counted[..])
        } else {
            let at = span.end.saturating_sub(1).max(span.start);
            (format!("{name} has no reference to spare at {}", scene.line(at)), vec![at], &counted[..])
        };
        let joins = thread.lowered.sites[index].span.is_empty() && self.is_join(index);
        let guards = tests.iter().filter_map(|&test| self.guard(test, joins)).collect();
        Reason { guards, ..Reason::new(text, blockers.into_iter().map(|pos| scene.at(pos))) }
    }

    /// Whether a site without instructions is where paths meet, and not where a precise release is.
    fn is_join(&self, site: usize) -> bool {
        let (layout, start) = (&self.thread.scene.facts.layout, self.thread.lowered.sites[site].span.start);
        self.release_at(start).is_none()
            && start < layout.len()
            && layout.cfg.preds(layout.block_at(start)).len() > 1
    }

    fn release_at(&self, pos: Pos) -> Option<&Event> {
        self.thread.events(pos..pos + 1).iter().find(|event| event.is_release())
    }

    /// What in a site needs the root after a barrier, and the end of a sentence that says so.
    fn need(&self, barrier: Pos, site: usize) -> Option<(Pos, String)> {
        let Thread { scene, counts, root, lowered, .. } = *self.thread;
        let (facts, span) = (scene.facts, &lowered.sites[site].span);
        let rest = if span.contains(&barrier) { barrier..span.end } else { span.clone() };
        let needs =
            |it: &&Event| it.has(if it.pos == barrier && !it.on_edge() { Use::LENT } else { Use::USED });
        if let Some(event) = self.thread.events(rest.clone()).iter().find(needs) {
            let how = match event.pos == barrier {
                _ if event.on_edge() => format!(", which {} passes on", scene.line(event.pos)),
                true => " while it uses it".into(),
                false => format!(", which {} uses", scene.line(event.pos)),
            };
            return Some((event.pos, how));
        }
        let later = self.thread.events(rest.start..Pos::MAX).iter().take(MAX_EVENTS);
        let release = later.filter(|event| event.is_release()).map(|event| event.pos).next();
        if let Some(pos) = release.filter(|&pos| facts.inst(pos).precise) {
            return Some((
                pos,
                format!(", which must live until the precise release on {}", scene.line(pos)),
            ));
        }
        if let Some(pos) = release.filter(|_| counts.roots[self.thread.index].held_over.is_some()) {
            return Some((pos, format!(", which keeps another object alive until {}", scene.line(pos))));
        }
        let dependence = self.dependence.get_or_init(|| Dependence::of(facts, Some(counts), root));
        if let Some(need) = dependence.last_in(facts, rest.clone()) {
            return Some((
                need.pos,
                format!(", and {} may use a pointer that depends on it", scene.line(need.pos)),
            ));
        }
        let mut later = self.thread.events(span.end..Pos::MAX).iter().take(MAX_EVENTS);
        if let Some(event) = later.find(|event| event.has(Use::USED) && !event.has(Use::COUNTED)) {
            return Some((event.pos, format!(", which {} uses", scene.line(event.pos))));
        }
        let is_fixed = |&pos: &Pos| {
            facts.marks.fences.has(pos) || facts.marks.writes.has(pos) && facts.may_be_loaded(root)
        };
        let fence = span.clone().take(super::miss::MAX_SEARCH).find(is_fixed)?;
        Some((fence, format!(", whose release cannot rise above {}", scene.the(fence))))
    }

    /// A guard by its name, with the first loaded rule that applies it to this kind of site.
    fn guard(&self, test: Test, joins: bool) -> Option<FailedGuard> {
        let optimizer = self.thread.scene.optimizer;
        let kind = if joins { Kind::Join } else { Kind::Step };
        let is_site = |part: &ENodeOrVar<Node>| matches!(part, ENodeOrVar::ENode(node) if node.kind == kind);
        let mut rules = optimizer.rules().filter(|rule| rule.phase == Phase::Place);
        let rule = rules.find(|rule| {
            rule.sides.conditions.iter().any(|it| it.test == test) && rule.sides.pattern.iter().any(is_site)
        })?;
        let guard = optimizer.guards().iter().find(|guard| guard.test == test)?;
        Some(FailedGuard { guard: guard.name.clone(), rule: rule.name.clone() })
    }
}
