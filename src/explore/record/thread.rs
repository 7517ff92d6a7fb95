//! A thread put together again from its solved pieces.

use std::ops::Range;

use smallvec::SmallVec;

use super::Scene;
use super::solved::Solved;
use crate::Phase;
use crate::analysis::{Counts, Event, Pos, Use};
use crate::egraph::shape::ValueFacts;
use crate::explore::view::{Edge, Site, View};
use crate::ir::{EdgeId, EdgeKind, Value};
use crate::rewrite::problem::Runs;
use crate::rewrite::thread::Lowered;

/// How many instructions a site shows.
const MAX_NOTABLE: usize = 3;

pub struct Thread<'a> {
    pub scene: Scene<'a>,
    pub counts: &'a Counts,
    pub index: usize,
    pub root: Value,
    pub lowered: &'a Lowered,
    pub pieces: &'a [Solved],
    /// By edge and by site: its piece and its number there.
    pub edges: Vec<(usize, usize)>,
    pub sites: Vec<Option<(usize, usize)>>,
    /// By site, the edges that leave it. The last entry has those that start the thread.
    pub leaving: Vec<SmallVec<[usize; 2]>>,
    barriers: &'a [Pos],
}

impl<'a> Thread<'a> {
    pub fn new(
        scene: Scene<'a>,
        counts: &'a Counts,
        index: usize,
        lowered: &'a Lowered,
        parts: &[(u32, u32)],
        pieces: &'a [Solved],
        barriers: &'a [Pos],
    ) -> Self {
        let (mut edges, mut sites) = (vec![(0, 0); lowered.edges.len()], vec![None; lowered.sites.len()]);
        for (piece, (items, solved)) in parts.chunk_by(|a, b| a.0 == b.0).zip(pieces).enumerate() {
            for (local, (&(_, item), edge)) in items.iter().zip(&solved.edges).enumerate() {
                let whole = &lowered.edges[item as usize];
                edges[item as usize] = (piece, local);
                for (site, local) in whole.from.zip(edge.from).into_iter().chain(whole.to.zip(edge.to)) {
                    sites[site as usize] = Some((piece, local as usize));
                }
            }
        }
        let mut leaving = vec![SmallVec::new(); sites.len() + 1];
        for (index, edge) in lowered.edges.iter().enumerate() {
            leaving[edge.from.map_or(sites.len(), |site| site as usize)].push(index);
        }
        let root = counts.graph.threads[index].root;
        Self { scene, counts, index, root, lowered, pieces, edges, sites, leaving, barriers }
    }

    /// The edges in program order, each after some edge into its start.
    pub fn edges_in_order(&self) -> impl Iterator<Item = usize> {
        let (sites, start) = self.leaving.split_at(self.sites.len());
        start.iter().chain(sites).flatten().copied()
    }

    pub fn barriers(&self, span: &Range<Pos>) -> &'a [Pos] {
        let index = |pos| self.barriers.partition_point(|&barrier| barrier < pos);
        &self.barriers[index(span.start)..index(span.end.max(span.start))]
    }

    pub fn events(&self, span: Range<Pos>) -> &'a [Event] {
        self.scene.facts.events.within(self.root, span)
    }

    pub fn view(&self, through_phis: bool) -> View {
        let Scene { facts, words, .. } = self.scene;
        let mut numbers: Vec<_> = self
            .pieces
            .iter()
            .map(|it| (vec![0; it.choices.len()], Vec::with_capacity(it.edges.len())))
            .collect();
        let mut edges = Vec::with_capacity(self.edges.len());
        for ((number, &(piece, local)), whole) in (0..).zip(&self.edges).zip(&self.lowered.edges) {
            numbers[piece].1.push(number);
            let edge = self.pieces[piece].edges[local].clone();
            let label = if let Runs::On(way) = whole.runs { Some(self.label(way)) } else { None };
            edges.push(Edge { from: whole.from, to: whole.to, label, ..edge });
        }
        let (start, counts) = self.input_counts();
        let mut sites = Vec::with_capacity(self.sites.len());
        for (((number, &home), whole), counts) in (0..).zip(&self.sites).zip(&self.lowered.sites).zip(counts)
        {
            home.into_iter().for_each(|(piece, local)| numbers[piece].0[local] = number);
            let uses = self.events(whole.span.clone()).iter().map(|event| event.pos);
            let barrier = self.barriers(&whole.span).first().copied();
            let mut notable: Vec<Pos> = uses.rev().take(MAX_NOTABLE - 1).chain(barrier).collect();
            notable.sort_unstable();
            notable.dedup();
            let chosen = home.and_then(|(piece, local)| self.pieces[piece].choices[local].1);
            let piece = home.map(|(piece, _)| piece as u32);
            sites.push(Site {
                span: whole.span.clone(),
                known: whole.site,
                notable,
                counts,
                skips_null: whole.meets_null(),
                piece,
                chosen,
            });
        }
        View {
            phase: Phase::Place,
            run: 0,
            order: 0,
            is_thread: true,
            through_phis,
            adopted: false,
            values: vec![(self.root, words.value(self.root), ValueFacts::empty())],
            start: (facts.origin(self.root), start),
            sites,
            edges,
            pieces: self
                .pieces
                .iter()
                .zip(numbers)
                .map(|(it, (sites, edges))| it.piece(sites, edges))
                .collect(),
        }
    }

    fn label(&self, way: EdgeId) -> String {
        let (words, edge) = (self.scene.words, &self.scene.facts.function[way]);
        let verb = if edge.kind == EdgeKind::Unwind { "unwinds" } else { "goes" };
        format!("block {} {verb} to {}", words.block(way.from), words.block(edge.to))
    }

    /// The input's count at the start and around each site. References can come and go unseen, so the least
    /// count is taken to be 0.
    fn input_counts(&self) -> (i32, Vec<[i32; 2]>) {
        let mut counts: Vec<Option<[i32; 2]>> = vec![None; self.sites.len()];
        let mut least = 0;
        let (events, mut sums) = (self.events(0..Pos::MAX), vec![0]);
        for (index, event) in events.iter().enumerate() {
            sums.push(sums[index] + if event.has(Use::FLOATS) { 0 } else { i32::from(event.delta) });
        }
        let fixed_before = |pos| sums[events.partition_point(|event| event.pos < pos)];
        for edge in self.edges_in_order().map(|edge| &self.lowered.edges[edge]) {
            let mut count = edge.from.and_then(|site| counts[site as usize]).map_or(0, |counts| counts[1]);
            for member in &edge.members {
                count += if member.retains { 1 } else { -1 };
                least = least.min(count);
            }
            if let Some(site) = edge.to.map(|site| site as usize).filter(|&site| counts[site].is_none()) {
                let span = &self.lowered.sites[site].span;
                let after = count + fixed_before(span.end) - fixed_before(span.start);
                (counts[site], least) = (Some([count, after]), least.min(after));
            }
        }
        (
            -least,
            counts.into_iter().map(|counts| counts.unwrap_or_default().map(|count| count - least)).collect(),
        )
    }
}
