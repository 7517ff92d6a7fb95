//! What a call does, from its contract and from what the proof learnt of the callee's body.

use smallvec::SmallVec;

use super::link::Pair;
use crate::ir::{Call, Effects, FuncId, Function, InstData};
use crate::runtime::{Contract, Passing};

/// The effects that let an object die.
pub const BARRIER: Effects = Effects::RELEASES.union(Effects::SYNCS).union(Effects::OBSERVES);

bitflags::bitflags! {
    /// What callers need to know of a body besides its effects.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Habits: u8 {
        /// It may change a weak slot.
        const WRITES_WEAK = 1;
        /// It has a barrier that the input has too.
        const OLD_BARRIER = 1 << 1;
        /// The input offered a reference to its result, and the new convention does not.
        const OFFERED = 1 << 2;
    }
}

/// What a body does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handling {
    pub passing: Passing,
    /// In the input it may die before one of the body's effects.
    pub dies_early: bool,
}

/// What the result's body does. The default claims the least, and a proof only adds to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub effects: Effects,
    pub habits: Habits,
    pub params: SmallVec<[Handling; 8]>,
}

impl Summary {
    /// The summary of a body that does nothing.
    pub fn least(function: &Function) -> Self {
        let params = SmallVec::from_elem(
            Handling { passing: Passing::USED, dies_early: false },
            function.params.len(),
        );
        Self { params, ..Self::default() }
    }

    /// The summary of a body that may do anything.
    pub fn worst() -> Self {
        Self {
            effects: Effects::all(),
            habits: Habits::WRITES_WEAK | Habits::OLD_BARRIER,
            params: SmallVec::new(),
        }
    }

    /// Adds what `other` does, and tells whether that was news.
    pub fn include(&mut self, other: &Self) -> bool {
        let old = self.clone();
        self.effects |= other.effects;
        self.habits |= other.habits;
        self.params.truncate(other.params.len());
        for (mine, theirs) in self.params.iter_mut().zip(&other.params) {
            mine.passing |= theirs.passing;
            mine.dies_early |= theirs.dies_early;
        }
        *self != old
    }
}

/// The summary of a visible function of the result.
pub type Summaries<'a> = &'a dyn Fn(FuncId) -> Option<&'a Summary>;

/// The target of one call.
pub struct Callee<'a> {
    pub call: Call,
    pub effects: Effects,
    /// In the input.
    pub contract: &'a Contract,
    pub summary: Option<&'a Summary>,
    /// The callee in the input and in the result, if it is visible.
    pub versions: Option<(&'a Function, &'a Function)>,
}

impl<'a> Callee<'a> {
    /// For a call as the input and the result have it.
    pub fn of(pair: &Pair<'a>, summaries: Summaries<'a>, old: &InstData, new: &InstData) -> Option<Self> {
        let (link, call, target) = (pair.link, *old.call()?, new.call()?.callee);
        let target = if pair.itself { target.and_then(|id| link.namesake(id)) } else { target };
        let (contract, summary) = (link.contract(call.callee), target.and_then(summaries));
        let versions = call.callee.zip(target).filter(|_| summary.is_some() && !pair.itself);
        Some(Self {
            call,
            effects: old.effects
                & contract.effects
                & summary.map_or(Effects::all(), |summary| summary.effects),
            contract,
            summary,
            versions: versions.map(|(old, new)| (&link.before.functions[old], &link.after.functions[new])),
        })
    }

    pub fn habits(&self) -> Habits {
        let unseen =
            if self.effects.contains(Effects::WRITES) { Habits::WRITES_WEAK } else { Habits::empty() };
        self.summary.map_or(unseen | Habits::OLD_BARRIER, |summary| summary.habits)
    }

    /// What the body does with an argument, if the call's arguments are its parameters.
    pub fn handling(&self, index: usize) -> Option<Handling> {
        self.summary.filter(|_| !self.call.fixed)?.params.get(index).copied()
    }

    /// What passes with an argument in the input, and how long the result needs it.
    pub fn passing(&self, index: usize) -> Passing {
        let stated = self.contract.passing(index, self.call.sret);
        match self.handling(index) {
            // The callee needs no reference but the one that it is given.
            _ if stated.contains(Passing::TAKES) => stated,
            Some(handling) => {
                let passed = (stated - Passing::LENT) & handling.passing;
                passed | (handling.passing & Passing::LENT)
            }
            None if self.summary.is_some() => stated | Passing::LENT,
            None => stated,
        }
    }
}
