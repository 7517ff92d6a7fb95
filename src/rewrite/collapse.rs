//! Merges sites of a lowered thread that an extraction has no reason to treat differently.
//!
//! Most of a long thread is control flow that it passes through untouched. An arm that allows as much as its
//! fork, a join of such arms and a loop of them all fold into one site, so the e-graph stays small and equal
//! shapes recur. Whatever could have been placed inside runs as often on an edge that remains.

use super::thread::{Lowered, Stretch};
use crate::analysis::loops::find;
use crate::egraph::shape::Site;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// The edges into it.
    ins: [u32; 2],
    outs: u32,
}

/// Buffers that are used again.
#[derive(Default)]
pub struct Collapser {
    nodes: Vec<Node>,
    forest: Vec<u32>,
    dropped: Vec<bool>,
}

/// Whether a site can do without every reference that `other` can.
fn allows(site: &Site, other: &Site) -> bool {
    site.spare >= other.spare && site.slack >= other.slack && site.facts.contains(other.facts)
}

impl Collapser {
    pub fn collapse(&mut self, lowered: &mut Lowered) {
        let count = lowered.sites.len();
        if count < 2 {
            return;
        }
        self.nodes.clear();
        self.nodes.resize(count, Node { ins: [NONE; 2], outs: 0 });
        self.forest.clear();
        self.forest.extend(0..count as u32);
        self.dropped.clear();
        self.dropped.resize(lowered.edges.len(), false);
        for (index, edge) in (0..).zip(&lowered.edges) {
            edge.from.into_iter().for_each(|from| self.nodes[from as usize].outs += 1);
            if let Some(to) = edge.to {
                let ins = &mut self.nodes[to as usize].ins;
                ins[usize::from(ins[0] != NONE)] = index;
            }
        }
        let mut merged = false;
        for mut site in 0..count as u32 {
            while let Some(into) = self.merge(lowered, site) {
                (site, merged) = (into, true);
            }
        }
        if merged {
            self.renumber(lowered);
        }
    }

    /// The site that an edge comes from, if the edge has no operation.
    fn idle_source(&mut self, lowered: &Lowered, edge: u32) -> Option<u32> {
        let edge = lowered.edges.get(edge as usize).filter(|edge| edge.members.is_empty())?;
        Some(find(&mut self.forest, edge.from?))
    }

    /// Merges a site into the one before it, if that loses nothing, and returns that one.
    fn merge(&mut self, lowered: &mut Lowered, site: u32) -> Option<u32> {
        for port in [1, 0] {
            let Node { ins, .. } = self.nodes[site as usize];
            if ins[1] != NONE && self.idle_source(lowered, ins[port]) == Some(site) {
                self.dropped[ins[port] as usize] = true;
                self.nodes[site as usize].ins = [ins[1 - port], NONE];
                self.nodes[site as usize].outs -= 1;
            }
        }
        let Node { ins, outs } = self.nodes[site as usize];
        let before = self.idle_source(lowered, ins[0]).filter(|&before| before < site)?;
        if ins[1] != NONE && self.idle_source(lowered, ins[1]) != Some(before) {
            return None;
        }
        let ties = 1 + u32::from(ins[1] != NONE);
        let (first, second) = (&lowered.sites[before as usize], &lowered.sites[site as usize]);
        let only_way = self.nodes[before as usize].outs == ties && !first.forks_null;
        let one_way_in = self.nodes[before as usize].ins[1] == NONE;
        let fits = outs == 1 && !second.forks_null && allows(&second.site, &first.site)
            || only_way
                && allows(&first.site, &second.site)
                && (one_way_in && !first.joins_null || first.site == second.site);
        if !fits || second.joins_null {
            return None;
        }
        let Stretch { site: facts, ref span, forks_null, .. } = lowered.sites[site as usize];
        let end = span.end;
        let first = &mut lowered.sites[before as usize];
        (first.site, first.span.end) = (super::thread::merged(first.site, facts), first.span.end.max(end));
        first.forks_null |= forks_null;
        ins.into_iter().filter(|&edge| edge != NONE).for_each(|edge| self.dropped[edge as usize] = true);
        self.nodes[before as usize].outs = self.nodes[before as usize].outs + outs - ties;
        self.forest[site as usize] = before;
        Some(before)
    }

    fn renumber(&mut self, lowered: &mut Lowered) {
        // A site is merged only into an earlier one, so its new number is known by then.
        let (mut index, mut kept) = (0, 0);
        lowered.sites.retain(|_| {
            let into = self.forest[index] as usize;
            self.forest[index] = if into == index { kept } else { self.forest[into] };
            let stays = into == index;
            (index, kept) = (index + 1, kept + u32::from(stays));
            stays
        });
        let mut dropped = self.dropped.iter();
        lowered.edges.retain_mut(|edge| {
            let renumber = |site: u32| self.forest[site as usize];
            (edge.from, edge.to) = (edge.from.map(renumber), edge.to.map(renumber));
            dropped.next() == Some(&false)
        });
    }
}
