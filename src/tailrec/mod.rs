//! Tail recursion: self calls become loops, and other calls get [tail marks](frame).
//!
//! ```text
//! function @sum(%list) {                      function @sum(%first) {
//!     retain %list                                retain %first
//!     ...                                         jump loop(%first, 0)
//!                                             loop(%list, %total):
//!                                                 ...
//!     %rest = call @sum(%next)                    %more = add %total, %value
//!     %sum = add %rest, %value                    retain %next
//!     release %list                               release %list
//!     return %sum                                 jump loop(%next, %more)
//! ```
//!
//! What follows the call must be work that can be done first, or once at the end:
//!
//! | Question | Answered by |
//! |---|---|
//! | Can the callee reach this frame? | [`frame`] |
//! | What lies between the call and the return? | [`site`] |
//! | How is arithmetic on the result gathered? | [`accumulator`] |
//! | What keeps the arguments alive once the releases have run? | [`owning`], [`flow`], [`ledger`] |
//!
//! [`build`] then writes the loop. It only adds what makes up for the call; rules remove what is spare.

mod accumulator;
mod build;
mod flow;
pub mod frame;
mod ledger;
mod obstacle;
mod owning;
mod site;

use accumulator::Accumulator;
pub use obstacle::Obstacle;
use owning::Owning;
use site::{Answer, Site};

use crate::analysis::Context;
use crate::ir::{Cfg, Effects, FuncId, Function, Inst, InstData, Op, RcOp, Tail, Value, ValueDef};

/// So many self calls of one function may become branches. Each may cost a search of the function.
const MAX_SITES: usize = 128;

/// What can be done about the self calls of a function.
pub struct Plan {
    sites: Vec<Site>,
    accumulator: Accumulator,
    owning: Owning,
    /// The calls that stay, and why.
    pub stays: Vec<(Inst, Obstacle)>,
}

/// Whether an instruction is a direct call of `id`.
pub fn calls(id: FuncId, inst: &InstData) -> bool {
    inst.call().is_some_and(|call| call.callee == Some(id))
}

impl Plan {
    /// Without `move_releases`, a release after a call is an obstacle.
    pub fn new(id: FuncId, function: &Function, context: &Context, move_releases: bool) -> Self {
        let (cfg, frame) = (Cfg::new(function), frame::Frame::new(function));
        let mut plan = Self {
            sites: Vec::new(),
            accumulator: Accumulator::default(),
            owning: Owning::default(),
            stays: Vec::new(),
        };
        let (everywhere, sealed) = (obstacle_to_all(function), sealed_exit(id, function));
        for &block in cfg.order() {
            let insts = function.blocks[block].insts.iter().enumerate();
            for (index, &call) in insts.filter(|&(_, &inst)| calls(id, &function.insts[inst])) {
                let found =
                    everywhere.map_or_else(|| Site::new(function, context, &frame, block, index), Err);
                let admitted = found.and_then(|site| match (site.releases.first(), sealed) {
                    (Some(&(_, release)), _) if !move_releases => Err(Obstacle::Follows(release)),
                    (_, Some(exit)) if !site.is_bare() => Err(Obstacle::Sealed(exit)),
                    _ => plan.admit(site),
                });
                plan.stays.extend(admitted.err().map(|obstacle| (call, obstacle)));
            }
        }
        plan.owning = owning::settle(id, function, context, &cfg, &mut plan.sites, &mut plan.stays);
        plan.accumulator = Accumulator::default();
        for site in &plan.sites {
            plan.accumulator = plan.accumulator.with(&site.steps).expect("fewer sites agree as well");
        }
        plan.stays.sort_by_key(|stay| stay.0);
        plan
    }

    /// Adds a site, if the loop's one way out can serve it and the earlier ones.
    fn admit(&mut self, site: Site) -> Result<(), Obstacle> {
        if self.sites.len() == MAX_SITES {
            return Err(Obstacle::TooLarge);
        }
        let clash = |a: &Site, b: &Site| match (a.answer, b.answer) {
            (Answer::Other { drop, .. }, Answer::Other { drop: other, .. }) if drop != other => true,
            // Nothing would keep the remembered pointer alive.
            (Answer::Other { lasting: false, .. }, answer) => {
                !b.releases.is_empty() || answer == Answer::Rewrapped
            }
            _ => false,
        };
        if let Some(other) = self.sites.iter().find(|other| clash(&site, other) || clash(other, &site)) {
            return Err(Obstacle::Disagrees(other.call));
        }
        self.accumulator = self.accumulator.with(&site.steps).map_err(Obstacle::Arithmetic)?;
        self.sites.push(site);
        Ok(())
    }

    /// Whether any call becomes a branch.
    pub fn makes_loop(&self) -> bool {
        !self.sites.is_empty()
    }

    /// Whether a release follows a call that becomes a branch.
    pub fn moves_releases(&self) -> bool {
        self.sites.iter().any(|site| !site.releases.is_empty())
    }

    /// The indices of the parameters that it takes to come with a reference.
    pub fn consumed(&self) -> Vec<usize> {
        self.owning.consumes.iter().enumerate().filter_map(|(index, &it)| it.then_some(index)).collect()
    }

    /// Writes the loop. Returns the values that hold a reference for a parameter, each with that one's index.
    pub fn apply(&self, function: &mut Function, context: &Context) -> Vec<(usize, Value)> {
        build::build(self, function, context)
    }
}

/// What keeps every self call of a function as it is.
fn obstacle_to_all(function: &Function) -> Option<Obstacle> {
    if function.no_tail_calls || function.variadic {
        return Some(if function.variadic { Obstacle::Variadic } else { Obstacle::Disabled });
    }
    function.blocks.iter().find_map(|(block, data)| {
        let needs_frame = |inst: &InstData| {
            inst.effects.intersects(Effects::FRAME | Effects::RETURNS_TWICE)
                || inst.op == Op::Alloca && (block != function.entry() || !inst.args.is_empty())
        };
        data.insts.iter().find(|&&inst| needs_frame(&function.insts[inst])).map(|&inst| Obstacle::Frame(inst))
    })
}

/// A call that may have to be followed directly by its return, so that the loop can do nothing on its way out.
fn sealed_exit(id: FuncId, function: &Function) -> Option<Inst> {
    function.blocks.values().find_map(|block| {
        let last = block.insts.iter().rev().map(|&inst| (inst, &function.insts[inst]));
        let mut last = last.filter(|(_, data)| !matches!(data.op, Op::Copy | Op::Nop));
        let ((_, exit), (inst, data)) = (last.next()?, last.next()?);
        let seals = data.call().is_some_and(|call| call.tail == Tail::Must && !calls(id, data) || call.fixed);
        (exit.op == Op::Return && seals).then_some(inst)
    })
}

/// The first name of a value: behind aliases, copies and count operations. It must be defined in reachable code.
fn root(function: &Function, value: Value) -> Value {
    let mut value = function.resolve(value);
    while let Some(inst) = function.producer(value).filter(|inst| renames(inst)) {
        value = function.resolve(inst.args[0]);
    }
    value
}

/// Whether an instruction's result is its first operand.
fn renames(inst: &InstData) -> bool {
    inst.op == Op::Copy || inst.rc().is_some_and(RcOp::forwards)
}

/// Whether counting a root does nothing.
fn is_inert(function: &Function, context: &Context, root: Value) -> bool {
    match function.values[root].def {
        ValueDef::Global(global) => context.globals[global].inert,
        def => matches!(def, ValueDef::Null | ValueDef::Undef),
    }
}
