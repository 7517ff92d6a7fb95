//! What keeps the next arguments alive, once the releases after a call run before it.
//!
//! ```text
//! %next = load %list.next; call @self(%next); release %list       the release may free %next
//! ```
//!
//! Retaining the argument is not always right: it may be no object, and it may have died during the call. So a
//! parameter is served in one of three ways, none of which extends a life:
//!
//! - The function **consumes** it, and needs nothing of it after giving that reference up.
//! - The function **retains** it on entry, and needs nothing of it after its last release. That retain moves ahead
//!   of the releases.
//! - A **holder** carries a reference through the next round. It starts as null, and takes only what the input kept
//!   alive for the whole call: an object that is released after it, or a borrowed argument.

use cranelift_entity::EntityRef;

use super::flow::{Flow, base};
use super::ledger::{Conventions, Ledger};
use super::site::{Answer, Drop, Site};
use super::{Obstacle, calls, is_inert, root};
use crate::analysis::Context;
use crate::ir::{Cfg, Effects, FuncId, Function, Inst, Op, Ownership, RcOp, Type, Value};

/// The most parameters of a function whose releases move. Each may cost a search of the function.
const MAX_PARAMS: usize = 32;

/// How the loop owns its parameters.
#[derive(Default)]
pub struct Owning {
    /// The retains that move from the entry to the edges into the loop, each with its parameter's index.
    pub retains: Vec<(usize, Inst)>,
    /// By parameter: it comes with a reference.
    pub consumes: Vec<bool>,
    /// The indices of the parameters that have a holder.
    pub holders: Vec<usize>,
    /// By site and holder: what it gets.
    pub holds: Vec<Vec<Hold>>,
}

/// What a holder gets for the next round.
#[derive(Clone, Copy)]
pub enum Hold {
    Nothing,
    Argument(Value),
    /// What the holder of this index has.
    Holder(usize),
}

/// Moves the sites whose releases cannot run early to `stays`, and plans for the others.
pub fn settle(
    id: FuncId,
    function: &Function,
    context: &Context,
    cfg: &Cfg,
    sites: &mut Vec<Site>,
    stays: &mut Vec<(Inst, Obstacle)>,
) -> Owning {
    let observes =
        |(_, inst): &(Inst, &_)| !calls(id, inst) && context.effects(inst).contains(Effects::OBSERVES);
    let observer = function.placed().find(observes).map(|(inst, _)| Obstacle::Observed(inst));
    if let Some(obstacle) = observer.or((function.params.len() > MAX_PARAMS).then_some(Obstacle::TooLarge)) {
        stays
            .extend(sites.extract_if(.., |site| !site.releases.is_empty()).map(|site| (site.call, obstacle)));
    }
    let releases = |sites: &[Site]| sites.iter().any(|site| !site.releases.is_empty());
    if releases(sites) {
        let flow = Flow::new(function, cfg);
        let (safe, owning) = find_safe(id, function, context, cfg, &flow, sites);
        let params = &function.blocks[function.entry()].params[..];
        let counted = params.iter().map(|&param| flow.is_counted(param)).collect();
        let solver = Solver { function, flow: &flow, params, safe, counted };
        while releases(sites) {
            let retry = |failure| solver.solve(sites, solver.constants(sites)).map_err(|_| failure);
            match solver.solve(sites, Vec::new()).or_else(retry) {
                Ok((holders, holds)) => return Owning { holders, holds, ..owning },
                Err((index, obstacle)) => stays.push((sites.remove(index).call, obstacle)),
            }
        }
    }
    Owning { holds: vec![Vec::new(); sites.len()], ..Owning::default() }
}

/// By parameter, whether the function looks after it; and how it does, holders aside.
fn find_safe(
    id: FuncId,
    function: &Function,
    context: &Context,
    cfg: &Cfg,
    flow: &Flow,
    sites: &[Site],
) -> (Vec<bool>, Owning) {
    let entry = &function.blocks[function.entry()];
    let calm = |&&inst: &&Inst| {
        let data = &function.insts[inst];
        data.call().is_none()
            && (Effects::READS | Effects::WRITES | Effects::TRAPS).contains(context.effects(data))
    };
    let does = |op, param, inst: Inst| {
        function.insts[inst].op == Op::Rc(op) && root(function, function.insts[inst].args[0]) == param
    };
    let retain_of =
        |param| entry.insts.iter().take_while(calm).position(|&inst| does(RcOp::Retain, param, inst));
    let insts = || cfg.order().iter().flat_map(|&block| &function.blocks[block].insts);
    let consumes = entry.params.iter().zip(&function.params).map(|(&value, param)| match param.ownership {
        Ownership::Unknown => retain_of(value).is_none() && insts().any(|&it| does(RcOp::Release, value, it)),
        stated => stated == Ownership::Owned,
    });
    let retains_result = sites.iter().any(|site| site.answer == Answer::Rewrapped);
    let claims = sites.iter().any(|site| matches!(site.answer, Answer::Other { drop: Drop::Claimed, .. }));
    let gives = function.result.is_some_and(|it| it.ty == Type::Ptr && it.ownership != Ownership::Borrowed);
    let mut conventions = Conventions {
        consumes: consumes.collect(),
        gives: gives && !retains_result && !claims,
        retains_result,
    };
    loop {
        let ledger = Ledger::new(id, function, context, cfg, &conventions);
        // A convention that is only guessed must add up on both sides of the call.
        let refuted = (0..entry.params.len()).find(|&index| {
            let args = sites.iter().filter_map(|site| site.arguments(function).nth(index));
            let mut roots = args.chain([entry.params[index]]).filter(|&it| !is_inert(function, context, it));
            conventions.consumes[index]
                && function.params[index].ownership == Ownership::Unknown
                && !roots.all(|root| ledger.is_balanced(root))
        });
        if let Some(index) = refuted {
            conventions.consumes[index] = false;
            continue;
        }
        let (mut safe, mut retains) = (Vec::new(), Vec::new());
        for (index, &param) in entry.params.iter().enumerate() {
            let retain = retain_of(param).filter(|_| !conventions.consumes[index]);
            let protected = || {
                let dependents = flow.dependents([param]);
                flow.loose_store(&dependents).is_none()
                    && ledger.protects(param, &dependents, retain.map_or(0, |at| at + 1))
            };
            let candidate =
                (retain.is_some() || conventions.consumes[index]) && !function.params[index].by_value;
            safe.push(candidate && protected());
            retains.extend(retain.filter(|_| safe[index]).map(|at| (index, entry.insts[at])));
        }
        return (safe, Owning { retains, consumes: conventions.consumes, ..Owning::default() });
    }
}

/// The parameters with a holder, and by site what each holder gets.
type Solution = (Vec<usize>, Vec<Vec<Hold>>);

struct Solver<'a> {
    function: &'a Function,
    flow: &'a Flow,
    params: &'a [Value],
    /// By parameter: the function looks after it.
    safe: Vec<bool>,
    /// By parameter: it leads to objects.
    counted: Vec<bool>,
}

impl Solver<'_> {
    /// The parameters that every site passes on unchanged, and that some site releases.
    fn constants(&self, sites: &[Site]) -> Vec<usize> {
        let is_constant = |&index: &usize| {
            let param = self.params[index];
            sites.iter().all(|site| site.arguments(self.function).nth(index) == Some(param))
                && sites.iter().flat_map(|site| &site.releases).any(|release| release.0 == param)
        };
        (0..self.params.len()).filter(is_constant).collect()
    }

    /// Finds the holders. Those of `constants` keep their object up to the end, so anything may lean on it.
    fn solve(&self, sites: &[Site], constants: Vec<usize>) -> Result<Solution, (usize, Obstacle)> {
        let (lasting, mut holders) = (constants.len(), constants);
        loop {
            let (known, mut holds) = (holders.len(), Vec::new());
            for (index, site) in sites.iter().enumerate() {
                holds.push(self.serve(site, &mut holders, lasting).map_err(|obstacle| (index, obstacle))?);
            }
            if holders.len() == known {
                return Ok((holders, holds));
            }
        }
    }

    /// What each holder gets at a site. Adds the holders that it lacks.
    fn serve(&self, site: &Site, holders: &mut Vec<usize>, lasting: usize) -> Result<Vec<Hold>, Obstacle> {
        let function = self.function;
        let lasts = |object: &Value| holders[..lasting].iter().any(|&index| self.params[index] == *object);
        let released: Vec<_> =
            site.releases.iter().map(|release| release.0).filter(|it| !lasts(it)).collect();
        let held = holders[lasting..].iter().map(|&index| self.params[index]);
        let frees = !released.is_empty() || holders.len() > lasting;
        let by_release = self.flow.dependents(released.iter().copied());
        let doomed = self.flow.dependents(released.iter().copied().chain(held));
        if let Some(store) = self.flow.loose_store(&doomed) {
            return Err(Obstacle::Stored(store));
        }
        let mut holds = vec![Hold::Nothing; holders.len()];
        for (index, arg) in site.arguments(function).enumerate() {
            let own = holders.iter().position(|&other| other == index);
            let borrowed = function.params[index].ownership == Ownership::Borrowed;
            // A destructor may clear the slot that an unrelated object was loaded from.
            let fetched = function.values[arg].ty.holds_pointer()
                && function.producer(base(function, arg)).is_some_and(|it| it.op != Op::Alloca);
            let endangered =
                doomed.contains(arg.index()) || frees && fetched && (self.counted[index] || borrowed);
            if own.is_none() && (self.safe[index] || !endangered) {
                continue;
            }
            let holder = holders.iter().position(|&other| self.params[other] == arg);
            let is_constant = holder.is_some_and(|holder| holder < lasting);
            let hold = match holder {
                _ if site.releases.iter().any(|release| release.0 == arg) => Hold::Argument(arg),
                Some(holder) if !by_release.contains(arg.index()) => Hold::Holder(holder),
                _ if !endangered && !is_constant => Hold::Nothing,
                _ if borrowed && base(function, arg) == arg && function.values[arg].ty == Type::Ptr => {
                    Hold::Argument(arg)
                }
                _ => return Err(Obstacle::Unprotected(arg)),
            };
            match own {
                Some(own) => holds[own] = hold,
                None => {
                    holders.push(index);
                    holds.push(hold);
                }
            }
        }
        Ok(holds)
    }
}
