//! Chooses a version of the callee for each call.
//!
//! Callers go first, since how a function holds an argument depends on its own conventions. Costs count
//! operations for one call. A function gets the one signature that suits its calls best if it can change in
//! place. Further versions are copies, and only calls in loops and recursion are worth one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::Signature;
use super::survey::{Argument, Hold, Parameter, Site, Survey};
use crate::analysis::calls::CallGraph;
use crate::ir::{FuncId, Ownership};

/// The most copies of one function, and the largest function that is copied, in instructions.
const MAX_COPIES: usize = 4;
const MAX_COPIED_SIZE: usize = 3000;
/// The operations that a copy must save for each run of its caller.
const MIN_GAIN: f64 = 0.1;
/// The operations that a copy may duplicate for each one that it saves a call, unless it calls itself.
const MAX_GROWTH: f64 = 4.0;
/// The share of a retained parameter's paths that are taken to need its reference.
const NEEDED: f64 = 0.7;
/// Keeps a convention as it is when another is only as good.
const CHANGE: f64 = 0.01;

const CONVENTIONS: [Option<Ownership>; 3] = [None, Some(Ownership::Borrowed), Some(Ownership::Owned)];

pub struct Version {
    pub signature: Signature,
    /// By site: the index of the callee's version.
    pub targets: Vec<usize>,
    /// Something calls it. The first version of a function is the input's, and may not be.
    pub live: bool,
}

pub struct Plan {
    pub surveys: Vec<Survey>,
    pub versions: SecondaryMap<FuncId, Option<usize>>,
    /// By survey.
    pub all: Vec<Vec<Version>>,
}

/// A call that has no target yet: a site of one version of one surveyed function.
#[derive(Clone, Copy)]
struct Pending {
    caller: usize,
    version: usize,
    site: usize,
    hot: bool,
}

struct Planner<'a> {
    plan: Plan,
    calls: &'a CallGraph,
    pending: BTreeMap<(Reverse<u32>, FuncId), Vec<Pending>>,
}

impl Plan {
    pub fn new(calls: &CallGraph, mut surveys: Vec<Survey>, is_private: impl Fn(FuncId) -> bool) -> Self {
        let mut versions = SecondaryMap::new();
        surveys.iter().enumerate().for_each(|(index, survey)| versions[survey.id] = Some(index));
        let mut order: Vec<usize> = (0..surveys.len()).collect();
        order.sort_by_key(|&index| calls.height[surveys[index].id]);
        add_what_callees_keep(&mut surveys, &versions, &order);
        let original = |survey: &Survey| {
            let signature =
                Signature { params: smallvec::smallvec![None; survey.params.len()], result: None };
            vec![Version { signature, targets: vec![0; survey.sites.len()], live: false }]
        };
        let all = surveys.iter().map(original).collect();
        let mut planner = Planner { plan: Self { surveys, versions, all }, calls, pending: BTreeMap::new() };

        for &index in &order {
            if !is_private(planner.plan.surveys[index].id) {
                planner.activate(index, 0, false);
            }
        }
        // What only dead code calls keeps its convention.
        for &index in order.iter().rev() {
            while let Some(((_, callee), sites)) = planner.pending.pop_first() {
                planner.decide(callee, sites, is_private(callee));
            }
            if planner.plan.all[index].iter().all(|version| !version.live) {
                planner.activate(index, 0, false);
            }
        }
        while let Some(((_, callee), sites)) = planner.pending.pop_first() {
            planner.decide(callee, sites, false);
        }
        planner.plan
    }

    pub fn changes_nothing(&self) -> bool {
        self.all.iter().flat_map(|versions| &versions[1..]).all(|version| !version.live)
    }

    /// The index of a function that was surveyed.
    pub fn index(&self, id: FuncId) -> usize {
        self.versions[id].expect("every callee of a site is surveyed")
    }
}

/// A parameter that is passed to a function that keeps it is kept too.
fn add_what_callees_keep(
    surveys: &mut [Survey],
    index: &SecondaryMap<FuncId, Option<usize>>,
    order: &[usize],
) {
    let own: Vec<Vec<f64>> =
        surveys.iter().map(|survey| survey.params.iter().map(|param| param.kept).collect()).collect();
    // The second pass sees what the first found in recursive calls.
    for &survey in order.iter().chain(order) {
        for (param, own) in own[survey].iter().enumerate() {
            let through = |&(callee, param, frequency): &(FuncId, usize, f64)| {
                let other = index[callee].and_then(|callee| surveys[callee].params.get(param));
                let can_own =
                    |other: &&Parameter| other.stated == Ownership::Owned || !other.give_back.is_empty();
                other.filter(can_own).map_or(0.0, |other| other.kept.min(1.0) * frequency)
            };
            let kept = own + surveys[survey].params[param].passed.iter().map(through).sum::<f64>();
            surveys[survey].params[param].kept = kept.min(1.0);
        }
    }
}

impl Planner<'_> {
    fn activate(&mut self, index: usize, version: usize, hot: bool) {
        if std::mem::replace(&mut self.plan.all[index][version].live, true) {
            return;
        }
        let survey = &self.plan.surveys[index];
        let height = &self.calls.height;
        let recursive = self.calls.recurses[survey.id];
        for (number, site) in survey.sites.iter().enumerate() {
            let call =
                Pending { caller: index, version, site: number, hot: hot || recursive || site.in_loop };
            self.pending.entry((Reverse(height[site.callee]), site.callee)).or_default().push(call);
        }
    }

    fn site(&self, call: Pending) -> (&Site, &Signature) {
        (
            &self.plan.surveys[call.caller].sites[call.site],
            &self.plan.all[call.caller][call.version].signature,
        )
    }

    fn decide(&mut self, callee: FuncId, mut calls: Vec<Pending>, private: bool) {
        let index = self.plan.index(callee);
        calls.sort_by(|&a, &b| {
            b.hot.cmp(&a.hot).then(self.site(b).0.frequency.total_cmp(&self.site(a).0.frequency))
        });
        if private && self.plan.all[index].len() == 1 && !self.plan.all[index][0].live {
            let shared = self.best_signature(index, &calls);
            if calls.iter().all(|&call| self.cost(index, call, &shared).is_finite()) {
                self.add_version(index, shared);
            }
        }
        for call in calls {
            let cheapest = |this: &Self| {
                let costs =
                    this.plan.all[index].iter().map(|version| this.cost(index, call, &version.signature));
                // To call an original that nothing else needs is to make a copy.
                let costs = costs.enumerate().map(|(version, cost)| match version {
                    0 if private && !this.plan.all[index][0].live && (!call.hot || cost > 0.0) => {
                        (0, cost + 1e3)
                    }
                    _ => (version, cost),
                });
                costs.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
            };
            let (mut version, cost) = cheapest(self);
            let (site, wish) = (self.site(call).0, self.best_signature(index, &[call]));
            let versions = &self.plan.all[index];
            let saved = cost.min(self.cost(index, call, &versions[version].signature))
                - self.cost(index, call, &wish);
            let (gain, survey) = (saved * site.frequency.min(1.0), &self.plan.surveys[index]);
            let small = survey.operations as f64 <= saved * MAX_GROWTH
                || self.calls.callers[callee].contains(&callee);
            let affordable = small && versions.len() <= MAX_COPIES && survey.size <= MAX_COPIED_SIZE;
            // A tail call stays one only if both functions return alike.
            let needed = site.tail && wish.result != versions[version].signature.result && versions.len() > 1;
            if call.hot && gain > MIN_GAIN && affordable {
                version = self.add_version(index, wish);
            } else if call.hot && needed {
                version = self
                    .add_version(index, Signature { result: wish.result, ..versions[0].signature.clone() });
            }
            self.plan.all[call.caller][call.version].targets[call.site] = version;
            self.activate(index, version, call.hot);
        }
    }

    fn add_version(&mut self, index: usize, signature: Signature) -> usize {
        let versions = &mut self.plan.all[index];
        versions.iter().position(|version| version.signature == signature).unwrap_or_else(|| {
            versions.push(Version { signature, targets: vec![0; versions[0].targets.len()], live: false });
            versions.len() - 1
        })
    }

    /// The signature that costs least over some calls.
    fn best_signature(&self, index: usize, calls: &[Pending]) -> Signature {
        let best = |cost: &dyn Fn(Pending, Option<Ownership>) -> f64| {
            let weight = |call: Pending| self.site(call).0.frequency.clamp(1e-3, 1e3);
            let total =
                |convention| calls.iter().map(|&call| weight(call) * cost(call, convention)).sum::<f64>();
            CONVENTIONS.into_iter().min_by(|&a, &b| total(a).total_cmp(&total(b))).flatten()
        };
        let count = self.plan.surveys[index].params.len();
        let params: smallvec::SmallVec<_> = (0..count)
            .map(|param| best(&|call, convention| self.param_cost(index, call, param, convention)))
            .collect();
        let owns = params.contains(&Some(Ownership::Owned));
        Signature {
            params,
            result: best(&|call, convention| self.result_cost(index, call, convention, owns)),
        }
    }

    fn cost(&self, index: usize, call: Pending, signature: &Signature) -> f64 {
        let params =
            signature.params.iter().enumerate().map(|(param, &it)| self.param_cost(index, call, param, it));
        let owns = signature.params.contains(&Some(Ownership::Owned));
        params.sum::<f64>() + self.result_cost(index, call, signature.result, owns)
    }

    fn param_cost(&self, index: usize, call: Pending, param: usize, convention: Option<Ownership>) -> f64 {
        let ((site, caller), param, arg) =
            (self.site(call), &self.plan.surveys[index].params[param], self.site(call).0.args.get(param));
        let Some(arg) = arg.filter(|_| site.movable && convention != Some(param.stated)) else {
            return if convention.is_none() { 0.0 } else { f64::INFINITY };
        };
        let hold = hold(arg, caller);
        let consumed = param.stated == Ownership::Owned;
        let legal = match convention {
            Some(Ownership::Borrowed) if consumed => {
                let extends_nothing = matches!(hold, Hold::Held | Hold::Inert) || param.held_to_end;
                // After a tail call, the added release must be certain to cancel.
                let keeps_tail = !site.tail || matches!(hold, Hold::Held | Hold::Inert);
                param.borrows && arg.countable && !site.afterwards.is_empty() && extends_nothing && keeps_tail
            }
            Some(Ownership::Borrowed) => param.borrows && !matches!(hold, Hold::Unowned | Hold::Spare),
            Some(_) => !param.give_back.is_empty() && arg.countable,
            None => true,
        };
        let cost = match (convention.unwrap_or(param.stated), hold) {
            (Ownership::Unknown, _) => {
                let pair = if param.borrows { 2.0 * NEEDED * (1.0 - param.kept) } else { 0.0 };
                param.kept + pair + f64::from(hold == Hold::Dying)
            }
            (Ownership::Borrowed, Hold::Dying) => param.kept + 1.0,
            // The pair around the call goes if the callee then frees nothing.
            (Ownership::Borrowed, Hold::Spare) => param.kept + 1.0,
            (Ownership::Borrowed, _) => param.kept,
            (Ownership::Owned, _) => 1.0 - param.kept + f64::from(!matches!(hold, Hold::Dying | Hold::Inert)),
        };
        if legal { cost + CHANGE * f64::from(convention.is_some()) } else { f64::INFINITY }
    }

    /// `owns` says whether a parameter becomes owned, whose release may then free a borrowed result.
    fn result_cost(&self, index: usize, call: Pending, convention: Option<Ownership>, owns: bool) -> f64 {
        let ((site, caller), callee) = (self.site(call), &self.plan.surveys[index]);
        let handshake = callee.stated_result == Ownership::Unknown;
        // A tail call passes the offer on for nothing, unless the caller has given up the handshake itself.
        let takes = match site.tail && handshake {
            true => caller.result.is_some(),
            false => site.accepted || callee.stated_result == Ownership::Owned && !site.tail,
        };
        match convention {
            None if takes && callee.offers => 2.0,
            None => 0.0,
            Some(_) if !takes || site.on_return.is_none() => f64::INFINITY,
            Some(Ownership::Owned) if callee.offers => CHANGE,
            Some(Ownership::Borrowed) if callee.returns_spare && !owns && !site.tail => -0.5,
            Some(_) => f64::INFINITY,
        }
    }
}

/// How an argument is held in one version of its caller.
fn hold(arg: &Argument, caller: &Signature) -> Hold {
    match arg.anchor.and_then(|param| caller.params[param]) {
        Some(Ownership::Borrowed) => Hold::Held,
        Some(_) => arg.if_owned.unwrap_or(arg.hold),
        None => arg.hold,
    }
}
