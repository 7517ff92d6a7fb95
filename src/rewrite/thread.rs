//! Lowers the thread of one root to sites and edges.
//!
//! Plain retains and releases go on edges. Everything between two of them that matters to the root becomes one
//! site, however long, since all of it runs equally often. Forks and joins are sites of their own.

use std::ops::Range;

use smallvec::SmallVec;

use super::problem::{Runs, Spot};
use crate::analysis::dependence::Dependence;
use crate::analysis::thread::{Link, Segment};
use crate::analysis::{Counts, Event, Facts, Pos, Use};
use crate::egraph::shape::{Site, SiteFacts};
use crate::ir::Value;

/// A retain or release on an edge.
#[derive(Clone, Copy)]
pub struct Member {
    pub retains: bool,
    pub pos: Pos,
    /// If not, it is one half of the move of a spare reference through a phi, which the rules may cancel.
    pub real: bool,
}

#[derive(Clone)]
pub struct Edge {
    pub from: Option<u32>,
    pub to: Option<u32>,
    pub members: SmallVec<[Member; 2]>,
    pub runs: Runs,
    /// The last place for new operations and the first.
    pub spots: [Option<Spot>; 2],
    pub spare: u16,
    /// The retains behind it that no release has matched: more references than that are not worth dropping.
    pub(super) unmatched: u16,
}

pub struct Stretch {
    pub site: Site,
    pub span: Range<Pos>,
    /// Paths on which the root is null enter here, or leave, so it pays to move operations across.
    pub joins_null: bool,
    pub forks_null: bool,
    /// A fork or a join.
    branches: bool,
}

#[derive(Default)]
pub struct Lowered {
    pub sites: Vec<Stretch>,
    pub edges: Vec<Edge>,
    /// By segment: the edges that wait for it, and the sites that edges back to it lead to.
    waiting: Vec<SmallVec<[Edge; 1]>>,
    ports: Vec<Range<u32>>,
    arrivals: Vec<u32>,
}

/// What [`Lowered::lower`] is to offer.
#[derive(Clone, Copy)]
pub struct Offer {
    /// Move spare references through the phis that can borrow.
    pub through_phis: bool,
    /// Releases may land where there were none.
    pub landings: bool,
}

struct Lowering<'a> {
    facts: &'a Facts<'a>,
    counts: &'a Counts,
    out: &'a mut Lowered,
    root: Value,
    offer: Offer,
    first_segment: usize,
    /// The first site of the current segment.
    first_site: usize,
    dependence: Dependence,
    /// Another root leans on this one, so its releases are all precise.
    pinned: bool,
    loaded: bool,
    tested_for_null: bool,
    released: bool,
}

impl Edge {
    /// An edge between boundaries, with no operation yet.
    pub fn new(runs: Runs, spot: Option<Spot>, spare: u16) -> Self {
        Self { from: None, to: None, members: SmallVec::new(), runs, spots: [spot; 2], spare, unmatched: 0 }
    }
}

impl Stretch {
    pub fn new(site: Site, span: Range<Pos>) -> Self {
        Self { site, span, joins_null: false, forks_null: false, branches: false }
    }

    pub fn meets_null(&self) -> bool {
        self.joins_null || self.forks_null
    }
}

impl Lowered {
    pub fn lower(&mut self, facts: &Facts, counts: &Counts, thread: usize, offer: Offer) {
        let data = &counts.graph.threads[thread];
        let (root, first_segment) = (data.root, data.segments.start);
        self.sites.clear();
        self.edges.clear();
        self.waiting.resize(data.segments.len(), SmallVec::new());
        self.ports.resize(data.segments.len(), 0..0);
        self.arrivals.clear();
        self.arrivals.resize(data.segments.len(), 0);
        let links = &counts.graph.links[data.links.clone()];
        for link in links.iter().filter(|link| !link.null && counts.spare_in[link.from].is_some()) {
            link.to.into_iter().for_each(|to| self.arrivals[to - first_segment] += 1);
        }

        let pinned = counts.roots[thread].held_over.is_some();
        let events = facts.events.of(root);
        let may_rise = |event: &Event| event.is_release() && !facts.inst(event.pos).precise;
        let rises = !pinned && events.iter().any(may_rise);
        let mut lowering = Lowering {
            facts,
            counts,
            out: self,
            root,
            offer,
            first_segment,
            first_site: 0,
            dependence: if rises { Dependence::of(facts, Some(counts), root) } else { Dependence::total() },
            pinned,
            loaded: rises && facts.may_be_loaded(root),
            tested_for_null: offer.landings && links.iter().any(|link| link.null),
            released: data.cyclic,
        };
        for index in data.segments.clone() {
            if let Some(spare) = counts.spare_in[index] {
                let edge = lowering.enter(index, spare, offer.through_phis && counts.roots[thread].borrows);
                lowering.segment(index, edge);
            }
        }
    }
}

impl Lowering<'_> {
    /// The edge that starts a segment: the one that leads to it, or the one after its joins.
    fn enter(&mut self, index: usize, spare: u16, borrows: bool) -> Edge {
        let (local, layout) = (index - self.first_segment, &self.facts.layout);
        let span = &self.counts.graph.segments[index].span;
        let block = layout.block_at(span.start.min(span.end - 1));
        self.first_site = self.out.sites.len();
        let runs = Runs::With(block);
        let spot = if span.is_empty() { None } else { Spot::at(self.facts, self.root, span.start) };
        let mut edge = Edge::new(runs, spot, spare);
        if local == 0 {
            edge.members.extend(borrows.then_some(Member { retains: true, pos: span.start, real: false }));
            edge.unmatched = borrows.into();
            return edge;
        }
        let mut waiting = std::mem::take(&mut self.out.waiting[local]);
        let (preds, arrivals) = (layout.cfg.preds(block).len(), self.out.arrivals[local]);
        if let (1, Some(only)) = (preds, waiting.first_mut()) {
            return std::mem::replace(only, edge);
        }

        // A join has two sides, so more paths meet in a row of joins, with no place between them.
        edge.unmatched = waiting.iter().map(|edge| edge.unmatched).max().unwrap_or(0);
        let site =
            self.site(spare, u16::MAX, true, self.counts.segments[index].ahead_start.retain, edge.unmatched);
        let first = self.out.sites.len() as u32;
        for number in first..first + (arrivals - 1).max(1) {
            let joins_null = arrivals as usize != preds;
            self.out.sites.push(Stretch {
                joins_null,
                branches: true,
                ..Stretch::new(site, span.start..span.start)
            });
            if let Some(from) = edge.from.replace(number) {
                self.out.edges.push(Edge {
                    from: Some(from),
                    to: Some(number),
                    spots: [None; 2],
                    ..edge.clone()
                });
            }
        }
        self.out.ports[local] = first..first;
        waiting.into_iter().for_each(|arriving| self.arrive(local, arriving));
        edge
    }

    /// Ends an edge at the next free side of a segment's joins.
    fn arrive(&mut self, local: usize, edge: Edge) {
        let ports = &mut self.out.ports[local];
        self.out.edges.push(Edge { to: Some(ports.start.max(ports.end.saturating_sub(1))), ..edge });
        ports.end += 1;
    }

    fn segment(&mut self, index: usize, mut edge: Edge) {
        let (facts, counts) = (self.facts, self.counts);
        let Segment { span, events, links } = &counts.graph.segments[index];
        let end = counts.segments[index];
        let links = links.clone();
        let forks = links.len() > 1;
        // A fork is a site of its own, which starts at the terminator.
        let fork_at = if forks { span.end - 1 } else { Pos::MAX };
        let mut at = span.start;
        let mut fork = None;
        for index in events.clone() {
            let (event, around) = (&facts.events.all[index], &counts.events[index]);
            let retain_ahead = around.ahead_before.retain && !facts.marks.calls.any(at..event.pos);
            let passed =
                self.passage(&edge, at..event.pos, around.spare_before, around.taken_before, retain_ahead);
            self.add_if(&mut edge, passed, at..event.pos);
            edge.spare = edge.spare.max(around.spare_before);
            if event.has(Use::FLOATS) {
                self.operation(&mut edge, event, around.spare_before);
            } else {
                let site = self.event_site(&edge, index);
                if event.pos == fork_at {
                    fork = Some(fork.map_or(site, |other| merged(site, other)));
                } else {
                    self.add(&mut edge, site, event.pos..event.pos + 1, false);
                }
            }
            if event.pos != fork_at {
                edge.spare = around.spare_after;
            }
            at = event.pos + 1;
        }
        if links.is_empty() {
            return self.out.edges.push(edge);
        }

        let retain_ahead = end.ahead_end.retain && !facts.marks.calls.any(at..span.end);
        let tail = at.min(fork_at)..span.end.min(fork_at);
        let spare = self.spare_before_terminator(&edge, index, &tail);
        let passed = self.passage(&edge, tail.clone(), spare, end.taken_end, retain_ahead);
        self.add_if(&mut edge, passed, tail);
        edge.spare = spare;

        let all_links = &counts.graph.links[links.clone()];
        let passes = all_links
            .iter()
            .any(|link| facts.events.all[link.events.clone()].iter().any(|it| it.has(Use::PASSED)));
        let slack = if passes { end.spare_end } else { u16::MAX };
        let leaving = self.site(end.spare_end, slack, true, end.ahead_end.retain, edge.unmatched);
        let last = (span.end - 1).max(span.start)..span.end;
        if forks {
            let fork = fork
                .or_else(|| self.passage(&edge, last.clone(), end.spare_end, end.taken_end, retain_ahead));
            let site = fork.map_or(leaving, |site| merged(site, leaving));
            let site = if retain_ahead {
                site
            } else {
                Site { facts: site.facts - SiteFacts::RETAINED_NEXT, ..site }
            };
            self.add(&mut edge, site, last, true);
            self.out
                .sites
                .last_mut()
                .into_iter()
                .for_each(|it| it.forks_null |= all_links.iter().any(|link| link.null));
        } else if passes && !last.is_empty() {
            self.add(&mut edge, leaving, last, false);
        }
        for (index, link) in links.zip(all_links).filter(|(_, link)| !link.null) {
            self.link(index, link, edge.clone(), forks);
        }
    }

    /// The references that are spare after `tail`, the positions between a segment's last event and its fork.
    fn spare_before_terminator(&self, edge: &Edge, index: usize, tail: &Range<Pos>) -> u16 {
        let spare_end = self.counts.segments[index].spare_end;
        if self.counts.barriers.any(tail.clone()) { spare_end } else { spare_end.max(edge.spare) }
    }

    fn link(&mut self, index: usize, link: &Link, mut edge: Edge, forks: bool) {
        let spot = Spot::on(self.facts, self.root, link.edge);
        edge.spots = [spot, if forks { spot } else { edge.spots[1] }];
        if forks || self.counts.graph.segments[link.from].span.is_empty() {
            edge.runs = Runs::On(link.edge);
        }
        edge.spare = self.counts.spare_across[index];
        for event in &self.facts.events.all[link.events.clone()] {
            if self.offer.through_phis && event.feeds_phi() && self.counts.borrows(event.value) {
                edge.members.push(Member { retains: false, pos: event.pos, real: false });
                edge.unmatched = edge.unmatched.saturating_sub(1);
            }
        }
        match link.to {
            None => self.out.edges.push(edge),
            Some(to) if to <= link.from => self.arrive(to - self.first_segment, edge),
            Some(to) => self.out.waiting[to - self.first_segment].push(edge),
        }
    }

    fn operation(&mut self, edge: &mut Edge, event: &Event, spare: u16) {
        let retains = event.is_retain();
        if retains {
            // `release; retain` shows only that the object is alive there, so that release must not rise.
            if let Some(from) = edge.from.filter(|_| edge.members.iter().any(|member| !member.retains)) {
                let site = &mut self.out.sites[from as usize].site;
                site.slack = site.slack.min(site.spare);
            }
        } else if self.pinned || self.facts.inst(event.pos).precise {
            let keep_alive = self.site(spare, spare, true, false, edge.unmatched);
            self.add(edge, keep_alive, event.pos..event.pos, false);
        }
        self.released |= !retains;
        edge.unmatched = edge.unmatched.saturating_add_signed(event.delta);
        edge.members.push(Member { retains, pos: event.pos, real: true });
    }

    fn site(&self, spare: u16, slack: u16, movable: bool, retain_ahead: bool, unmatched: u16) -> Site {
        let useful = unmatched.max(self.tested_for_null.into());
        let mut facts = SiteFacts::empty();
        let movable = movable && !self.facts.marks.returns_twice;
        facts.set(SiteFacts::MOVABLE, movable);
        facts.set(SiteFacts::RETAINED_NEXT, retain_ahead && self.released && movable);
        Site { spare: spare.min(useful), slack: slack.max(spare).min(useful), facts }
    }

    /// How many references can go as far as the dependences in `range` are concerned, given what is spare
    /// before and after it. `None` if nothing in it depends on the root.
    fn slack(&self, range: Range<Pos>, before: u16, after: u16, taken: u16) -> Option<u16> {
        let (marks, least) = (&self.facts.marks, before.min(after));
        if marks.fences.any(range.clone()) {
            return Some(least);
        }
        let needed = self.dependence.last_in(self.facts, range.clone()).map(|need| {
            let endangered = self.counts.barriers.any(range.start..need.pos + Pos::from(need.throughout));
            if endangered { least } else { before }
        });
        // A write may be what hands us the reference that a later release gives up.
        let owned = (self.loaded && marks.writes.any(range)).then_some(taken.max(least));
        needed.into_iter().chain(owned).min()
    }

    /// The site for positions where the root has no event, unless they do not matter to it.
    fn passage(
        &self,
        edge: &Edge,
        range: Range<Pos>,
        after: u16,
        taken: u16,
        retain_ahead: bool,
    ) -> Option<Site> {
        let slack = self.slack(range.clone(), edge.spare, after, taken);
        let frees = self.counts.barriers.any(range);
        let spare = if frees { after.min(edge.spare) } else { edge.spare };
        // Where all that could go is spare and nothing frees, no instruction can tell.
        // A release that rises to a test for null takes one more reference with it than was retained.
        let could_go = edge.unmatched.saturating_add(self.tested_for_null.into());
        let matters = frees || slack.is_some() && (spare < could_go || spare == 0 && !retain_ahead);
        matters.then(|| self.site(spare, slack.unwrap_or(u16::MAX), true, retain_ahead, edge.unmatched))
    }

    fn event_site(&self, edge: &Edge, index: usize) -> Site {
        let (event, around) = (&self.facts.events.all[index], &self.counts.events[index]);
        let (before, spare) = (around.spare_before, around.spare_before.min(around.spare_after));
        let own = event.has(Use::USED).then_some(if event.has(Use::LENT) { spare } else { before });
        let others = self.slack(event.pos..event.pos + 1, before, spare, around.taken_after);
        let slack = own.into_iter().chain(others).min().unwrap_or(u16::MAX);
        self.site(
            spare,
            slack,
            !event.has(Use::HAZARD),
            around.ahead_after.retain && event.delta == 0,
            edge.unmatched,
        )
    }

    fn add_if(&mut self, edge: &mut Edge, site: Option<Site>, span: Range<Pos>) {
        if let Some(site) = site {
            self.add(edge, site, span, false);
        }
    }

    /// Ends `edge` at a site and starts the next, or makes the last site longer if that loses nothing.
    fn add(&mut self, edge: &mut Edge, site: Site, span: Range<Pos>, branches: bool) {
        let last = edge.from.filter(|&from| edge.members.is_empty() && from as usize >= self.first_site);
        let after =
            (!branches).then(|| Spot::at(self.facts, self.root, span.end.min(self.facts.layout.len() - 1)));
        let after = after
            .flatten()
            .filter(|_| self.facts.layout.same_spine(span.start, span.end.min(self.facts.layout.len() - 1)));
        if let Some(last) = last.map(|from| &mut self.out.sites[from as usize])
            && (last.site == site || !(last.branches || branches))
        {
            (last.site, last.span.end) = (merged(last.site, site), span.end);
            last.branches |= branches;
            edge.spots = [None, after];
            return;
        }
        let number = self.out.sites.len() as u32;
        let spots = [Spot::at(self.facts, self.root, span.start), edge.spots[1]];
        let members = std::mem::take(&mut edge.members);
        self.out.edges.push(Edge { to: Some(number), members, spots, ..edge.clone() });
        (edge.from, edge.spots) = (Some(number), [None, after]);
        edge.runs = Runs::With(self.facts.layout.block_at(span.start));
        self.out.sites.push(Stretch { branches, ..Stretch::new(site, span) });
    }
}

/// One site for two that run together.
pub fn merged(a: Site, b: Site) -> Site {
    Site { spare: a.spare.min(b.spare), slack: a.slack.min(b.slack), facts: a.facts & b.facts }
}
