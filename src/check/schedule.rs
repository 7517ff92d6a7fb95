//! Proves functions in the order of the call graph, in parallel where none waits for another.

use std::collections::VecDeque;
use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::ahead::Outlook;
use super::align::Aligned;
use super::anchors::Anchors;
use super::fault::{Fault, Flaw, Proof, Site};
use super::graph::components;
use super::link::{Link, Pair};
use super::lower::lower;
use super::prove::prove;
use super::roots::Roots;
use super::summary::{Summaries, Summary};
use super::tactic::Tactic;
use super::trace::Facts;
use crate::ir::{Block, FuncId, Function, SHARE};

struct Schedule<'a> {
    link: &'a Link<'a>,
    /// For each function of the result that is proven, the visible functions that it calls.
    callees: Vec<Vec<usize>>,
    is_called: Vec<bool>,
    summaries: Vec<OnceLock<Summary>>,
}

/// Checks the `wanted` functions of the result, and those whose summaries they need.
pub fn check_all(link: &Link, mut wanted: Vec<bool>) -> Vec<Fault> {
    let mut faults = link.check_signatures(&mut wanted);
    let count = wanted.len();
    let mut is_sound = vec![true; count];
    let in_result = faults.iter().filter(|fault| fault.kind != super::FaultKind::Missing);
    in_result.for_each(|fault| is_sound[fault.function.index()] = false);
    let callees_of = |index: usize| {
        let calls =
            link.after.functions[FuncId::new(index)].placed().filter_map(|(_, data)| data.call()?.callee);
        let mut callees: Vec<_> =
            calls.filter(|&id| is_sound[id.index()] && link.is_visible(id)).map(FuncId::index).collect();
        callees.sort_unstable();
        callees.dedup();
        callees
    };
    let mut schedule = Schedule {
        link,
        callees: vec![Vec::new(); count],
        is_called: vec![false; count],
        summaries: vec![OnceLock::new(); count],
    };
    let mut work: Vec<usize> = (0..count).filter(|&index| wanted[index]).collect();
    while let Some(index) = work.pop() {
        schedule.callees[index] = callees_of(index);
        for &callee in &schedule.callees[index] {
            schedule.is_called[callee] = true;
            work.extend(Some(callee).filter(|_| !std::mem::replace(&mut wanted[callee], true)));
        }
    }

    let (mut levels, mut heights): (Vec<Vec<Vec<usize>>>, _) = (Vec::new(), vec![0; count]);
    let starts = (0..count).filter(|&index| wanted[index]);
    components(
        count,
        starts,
        |index| schedule.callees[index].iter().copied(),
        |members| {
            let level = members
                .iter()
                .flat_map(|&member| &schedule.callees[member])
                .map(|&callee| heights[callee])
                .max();
            let level = level.unwrap_or(0);
            members.iter().for_each(|&member| heights[member] = level + 1);
            levels.resize_with(levels.len().max(level + 1), Vec::new);
            levels[level].push(members.to_vec());
        },
    );
    for level in &levels {
        match &level[..] {
            [members] => faults.extend(schedule.component(members)),
            _ => faults.par_extend(
                level.par_iter().with_max_len(SHARE).flat_map_iter(|members| schedule.component(members)),
            ),
        }
    }
    faults.sort_by_key(|fault| fault.function);
    faults.dedup();
    faults
}

impl Schedule<'_> {
    /// What callers may rely on. A body that the linker may replace is proven, but tells them nothing.
    fn summary(&self, id: FuncId) -> Option<&Summary> {
        self.summaries[id.index()].get().filter(|_| self.link.is_visible(id))
    }

    /// Proves functions that call each other. Their summaries start empty, and grow until they hold.
    fn component(&self, members: &[usize]) -> Vec<Fault> {
        if let &[only] = members
            && !self.callees[only].contains(&only)
        {
            let (summary, fault) = self.function(only, &|id| self.summary(id));
            self.summaries[only].get_or_init(|| summary);
            return Vec::from_iter(fault);
        }
        let position: HashMap<usize, usize> = members.iter().copied().zip(0..).collect();
        let mut callers = vec![Vec::new(); members.len()];
        for (caller, &member) in members.iter().enumerate() {
            self.callees[member]
                .iter()
                .filter_map(|callee| position.get(callee))
                .for_each(|&at| callers[at].push(caller));
        }
        let least = |&member: &usize| Summary::least(&self.link.after.functions[FuncId::new(member)]);
        let mut summaries: Vec<_> = members.iter().map(least).collect();
        let mut faults = vec![None; members.len()];
        let (mut work, mut is_waiting): (VecDeque<_>, _) =
            ((0..members.len()).rev().collect(), vec![true; members.len()]);
        while let Some(at) = work.pop_front() {
            is_waiting[at] = false;
            let known = |id: FuncId| position.get(&id.index()).map(|&at| &summaries[at]).or(self.summary(id));
            let (summary, fault) = self.function(members[at], &known);
            faults[at] = fault;
            if summaries[at].include(&summary) {
                work.extend(
                    callers[at].iter().filter(|&&caller| !std::mem::replace(&mut is_waiting[caller], true)),
                );
            }
        }
        for (&member, summary) in members.iter().zip(summaries) {
            self.summaries[member].get_or_init(|| summary);
        }
        faults.into_iter().flatten().collect()
    }

    fn function<'s>(&'s self, index: usize, summaries: Summaries<'s>) -> (Summary, Option<Fault>) {
        let (link, id) = (self.link, FuncId::new(index));
        let Some(original) = link.original(id) else { return (Summary::worst(), None) };
        let (before, after) = (&link.before.functions[original], &link.after.functions[id]);
        let pair = Pair { link, ids: [original, id], before, after, itself: false };
        let flaw = match examine(pair, summaries, self.is_called[index]) {
            Ok(summary) => return (summary, None),
            Err(flaw) => flaw,
        };
        // The function will be put back as it was, so that is what its callers must be able to rely on.
        let as_it_was = Pair { ids: [original; 2], after: before, itself: true, ..pair };
        let summary = self.is_called[index].then(|| examine(as_it_was, summaries, true).ok()).flatten();
        (summary.unwrap_or_else(Summary::worst), Some(report(pair, flaw)))
    }
}

fn examine<'a>(pair: Pair<'a>, summaries: Summaries<'a>, summarize: bool) -> Proof<Summary> {
    let aligned = &Aligned::new(pair)?;
    let attempt = |tactic: Tactic| {
        let roots = &Roots::new(aligned, summaries, tactic)?;
        let anchors = &Anchors::new(aligned, roots, &pair.after.params);
        let trace = &lower(aligned, (roots, anchors), summaries, summarize, tactic)?;
        let facts = Facts { aligned, roots, anchors, trace, tactic };
        prove(facts, &Outlook::new(facts))
    };
    attempt(Tactic::FIRST).or_else(|flaw| Tactic::others().find_map(|it| attempt(it).ok()).ok_or(flaw))
}

fn report(pair: Pair, flaw: Flaw) -> Fault {
    let (block, site) = flaw.at;
    let line = match site {
        Site::Before(inst) => pair.before.insts[inst].line,
        Site::After(inst) => pair.after.insts[inst].line,
    };
    let entry = pair.after.entry();
    let via = flaw.cause.map_or(entry, |cause| cause.0);
    let in_two = shortest_path(pair.after, entry, via).zip(shortest_path(pair.after, via, block));
    let path = in_two.map(|(first, second)| [&first, &second[1..]].concat());
    Fault {
        value: flaw.value,
        at: Some(site),
        line,
        cause: flaw.cause.map(|cause| cause.1),
        path: path.or_else(|| shortest_path(pair.after, entry, block)).unwrap_or_default(),
        ..Fault::of(pair.ids[1], Some(pair.ids[0]), flaw.kind)
    }
}

fn shortest_path(function: &Function, from: Block, to: Block) -> Option<Vec<Block>> {
    let mut previous = vec![None; function.blocks.len()];
    let mut work = VecDeque::from([from]);
    loop {
        let block = work.pop_front()?;
        if block == to {
            let mut path: Vec<_> = std::iter::successors(Some(to), |block| previous[block.index()]).collect();
            path.reverse();
            return Some(path);
        }
        for edge in function.blocks[block].edges.iter().filter(|edge| edge.to != from) {
            if previous[edge.to.index()].is_none() {
                previous[edge.to.index()] = Some(block);
                work.push_back(edge.to);
            }
        }
    }
}
