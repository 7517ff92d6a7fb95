//! A proof that a loop does what the recursion did that it replaces.
//!
//! The two functions must be the same up to each self call that is gone and up to each return. What differs is
//! run on [symbols](terms). Say that the loop's state `S` *stands for* the frames on the stack if leaving with `S`
//! does what those frames would have done. That holds by induction on the number of rounds:
//!
//! - Leaving with the first state does what the input's return did.
//! - Leaving with the state after a round does what the code after the call did, and then leaves with the state before.
//!
//! References balance in each round, and [`lives`] shows that releasing them early frees nothing that is needed.

mod lives;
mod memory;
mod rounds;
mod terms;
#[cfg(test)]
mod tests;

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Cfg, Effects, FuncId, Function, Inst, InstData, Module, Op, RcOp, Value, ValueDef};
use crate::runtime::Runtime;

/// What the optimizer says about a loop. It guides the proof, and is not believed.
#[derive(Clone, Default)]
pub struct Hints {
    /// The loop's values that hold a reference for a parameter, each with that one's index.
    pub holders: Vec<(usize, Value)>,
    /// The indices of the parameters that come with a reference.
    pub consumed: Vec<usize>,
}

/// What could not be proven, at an instruction of the input.
pub struct Doubt(pub &'static str, pub Inst);

type Proof<T = ()> = Result<T, Doubt>;

fn demand(holds: bool, otherwise: &'static str, at: Inst) -> Proof {
    if holds { Ok(()) } else { Err(Doubt(otherwise, at)) }
}

/// Where the two sides part: the rest of a block on each.
#[derive(Clone)]
struct Fork {
    blocks: [Block; 2],
    rests: [Vec<Inst>; 2],
}

/// A recursive function and its loop.
struct Pair<'a> {
    module: &'a Module,
    runtime: &'a Runtime,
    hints: &'a Hints,
    id: FuncId,
    before: &'a Function,
    after: &'a Function,
    cfg: Cfg,
    header: Block,
    /// The function's parameter for each one of the header's that stands for one.
    stands_for: HashMap<Value, Value>,
    /// The indices of the parameters that are retained on the edges into the loop.
    retained: Vec<usize>,
}

/// Checks that `after` is a sound loop for the function `id` of `module`. Both must be well formed.
pub fn check(module: &Module, id: FuncId, after: &Function, runtime: &Runtime, hints: &Hints) -> Proof {
    let before = &module.functions[id];
    let (entry, start) = (&after.blocks[after.entry()], before.blocks[before.entry()].insts[0]);
    let [edge] = &entry.edges[..] else { return Err(Doubt("the entry does not lead to a loop", start)) };
    let same_signature = (&before.params, before.result) == (&after.params, after.result);
    demand(
        same_signature && entry.params == before.blocks[before.entry()].params,
        "the signature differs",
        start,
    )?;
    let firsts =
        after.blocks[edge.to].params.iter().copied().zip(edge.args.iter().map(|&it| origin(after, it)));
    let stands_for = firsts.filter(|(_, first)| entry.params.contains(first)).collect();
    let (cfg, header) = (Cfg::new(before), edge.to);
    let mut pair =
        Pair { module, runtime, hints, id, before, after, cfg, header, stands_for, retained: Vec::new() };
    pair.retained = pair.moved_retains()?;
    let (sites, exits) = pair.align()?;
    rounds::prove(&pair, &sites, &exits)
}

/// A value behind every other name for it.
fn origin(function: &Function, mut value: Value) -> Value {
    loop {
        value = function.resolve(value);
        match function.producer(value) {
            Some(inst) if inst.op == Op::Copy || inst.rc().is_some_and(RcOp::forwards) => {
                value = inst.args[0]
            }
            _ => return value,
        }
    }
}

impl Pair<'_> {
    fn params(&self) -> &[Value] {
        &self.before.blocks[self.before.entry()].params
    }

    fn is_self_call(&self, inst: &InstData) -> bool {
        inst.call().is_some_and(|call| call.callee == Some(self.id))
    }

    /// What an instruction outside the runtime may do.
    fn effects(&self, inst: &InstData) -> Effects {
        let callee = inst.call().and_then(|call| call.callee).map(|id| &self.module.functions[id]);
        inst.effects & (self.runtime.contract(callee).effects | !Effects::UNKNOWN)
    }

    fn is_inert(&self, def: ValueDef) -> bool {
        let ValueDef::Global(global) = def else { return matches!(def, ValueDef::Null | ValueDef::Undef) };
        let global = &self.module.globals[global];
        global.inert || self.runtime.immortal.contains(&global.name)
    }

    /// The input's name for a value of the loop.
    fn old_name(&self, value: Value) -> Value {
        let value = origin(self.after, value);
        self.stands_for.get(&value).copied().unwrap_or(value)
    }

    /// Checks what stays in front of the loop, and returns the parameters that it retains.
    fn moved_retains(&self) -> Proof<Vec<usize>> {
        use RcOp::*;
        let [old, new] = [self.before, self.after].map(|function| &function.blocks[function.entry()].insts);
        let is_quiet = |inst: &InstData| match inst.op {
            Op::Rc(op) => !matches!(op, Release | ClaimRv | RetainBlock | StoreStrong | PoolPop | IsUnique),
            _ => !self.effects(inst).intersects(Effects::RELEASES | Effects::SYNCS | Effects::OBSERVES),
        };
        let quiet = old.iter().take_while(|&&inst| is_quiet(&self.before.insts[inst])).count();
        let places: HashMap<_, _> = old.iter().enumerate().map(|(index, &inst)| (inst, index)).collect();
        let mut retained = Vec::new();
        for &inst in &new[..new.len() - 1] {
            let moved = "the instruction cannot move in front of the loop";
            let place = *places.get(&inst).ok_or(Doubt(moved, old[0]))?;
            let data = &self.before.insts[inst];
            demand(self.is_same(inst, inst), moved, inst)?;
            if data.op != Op::Alloca {
                demand(data.op == Op::Rc(Retain) && place < quiet, moved, inst)?;
                let param =
                    self.params().iter().position(|&param| param == origin(self.before, data.args[0]));
                retained.push(param.ok_or(Doubt(moved, inst))?);
            }
        }
        Ok(retained)
    }

    fn same_values(&self, old: &[Value], new: &[Value]) -> bool {
        let same = |(&old, &new): (&Value, &Value)| origin(self.before, old) == self.old_name(new);
        old.len() == new.len() && old.iter().zip(new).all(same)
    }

    fn is_same(&self, old: Inst, new: Inst) -> bool {
        let (a, b) = (&self.before.insts[old], &self.after.insts[new]);
        old == new
            && (a.op, a.result, a.effects, a.precise) == (b.op, b.result, b.effects, b.precise)
            && (a.op == Op::Nop || self.same_values(&a.args, &b.args))
    }

    /// Walks both functions, and returns where they part: at self calls, and before returns.
    fn align(&self) -> Proof<(Vec<Fork>, Vec<Fork>)> {
        let (mut sites, mut exits, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let in_front: HashSet<_> = self.after.blocks[self.after.entry()].insts.iter().collect();
        let mut work = vec![[self.before.entry(), self.header]];
        while let Some(blocks) = work.pop() {
            let (a, b) = (&self.before.blocks[blocks[0]], &self.after.blocks[blocks[1]]);
            let old: Vec<_> = a.insts.iter().copied().filter(|inst| !in_front.contains(inst)).collect();
            let common = old.iter().zip(&b.insts).take_while(|&(&old, &new)| self.is_same(old, new)).count();
            let fork = |at: usize| Fork { blocks, rests: [old[at..].to_vec(), b.insts[at..].to_vec()] };
            let (last, op) = (old.len() - 1, |index: usize| self.before.insts[old[index]].op);
            if common <= last && self.is_self_call(&self.before.insts[old[common]]) {
                sites.push(fork(common));
            } else if op(last) == Op::Return {
                let code = (0..last).rfind(|&index| !matches!(op(index), Op::Nop | Op::Copy));
                let offer = code.filter(|&index| op(index) == Op::Rc(RcOp::AutoreleaseRv));
                let returned = self.before.insts[old[last]].args.first().map(|&it| origin(self.before, it));
                let offers =
                    |&at: &usize| returned == Some(origin(self.before, self.before.insts[old[at]].args[0]));
                exits.push(fork(common.min(offer.filter(offers).unwrap_or(last))));
            } else {
                demand(
                    common == old.len() && a.edges.len() == b.edges.len(),
                    "the code differs",
                    old[common.min(last)],
                )?;
                for (a, b) in a.edges.iter().zip(&b.edges) {
                    let same = (a.to, a.kind) == (b.to, b.kind)
                        && self.before.blocks[a.to].params == self.after.blocks[b.to].params
                        && self.same_values(&a.args, &b.args);
                    demand(same, "an edge differs", old[last])?;
                    work.extend(seen.insert(a.to).then_some([a.to; 2]));
                }
            }
        }
        Ok((sites, exits))
    }
}
