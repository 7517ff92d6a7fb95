//! Whether what a round releases early is still needed by the next.
//!
//! An argument that may lean on a released object needs a reference: a holder's, or one that the function has for
//! every use of that parameter. The second is shown by following the parameter along every path.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::memory::container;
use super::{Doubt, Pair, Proof, demand, origin};
use crate::ir::{Block, Edge, Effects, Function, Inst, InstData, Op, Ownership, RcOp, Value, ValueDef};
use crate::runtime::Passing;

/// How often a block may be visited, on average, while one parameter is followed.
const MAX_VISITS: usize = 256;

/// What a holder gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Nothing,
    Argument,
    /// The reference that was held for the parameter that is the argument, if there was one.
    PassedOn,
}

/// A self call that has become a branch.
#[derive(PartialEq)]
pub struct Round {
    pub call: Inst,
    /// Whether anything is released after the call, and what of that is no constant.
    pub frees: bool,
    pub released: Vec<Value>,
    /// By holder.
    pub holds: Vec<Hold>,
    pub retains_result: bool,
    /// It returns a pointer that is known before the call.
    pub remembers_pointer: bool,
}

pub fn check(pair: &Pair, rounds: &[Round]) -> Proof {
    let (function, params, holders) = (pair.before, pair.params(), &pair.hints.holders);
    let retains_result = rounds.iter().any(|round| round.retains_result);
    let freeing = rounds.iter().find(|round| round.frees);
    if let Some(round) = rounds.iter().find(|round| round.remembers_pointer) {
        demand(freeing.is_none() && !retains_result, "the value to be returned may die", round.call)?;
    }
    if freeing.is_none() && holders.is_empty() {
        return Ok(());
    }
    for (inst, data) in function.placed().filter(|(_, data)| !pair.is_self_call(data)) {
        let observes = data.op == Op::Rc(RcOp::IsUnique) || pair.effects(data).contains(Effects::OBSERVES);
        demand(!observes, "a shared object may look unique", inst)?;
    }
    let arg = |round: &Round, index: usize| origin(function, function.insts[round.call].args[index]);
    // An object that every round passes on and holds lives to the end.
    let lasts = |at: usize, index: usize| {
        rounds.iter().all(|it| arg(it, index) == params[index] && it.holds[at] != Hold::Nothing)
    };
    let lasting: Vec<_> =
        holders.iter().enumerate().filter(|(at, it)| lasts(*at, it.0)).map(|(_, it)| params[it.0]).collect();
    let mut kept = HashSet::new();
    for round in rounds {
        let leaning = |objects: Vec<Value>| {
            leaning(pair, objects.into_iter().filter(|it| !lasting.contains(it)).collect())
        };
        let on_released = leaning(round.released.clone());
        let on_any =
            leaning(round.released.iter().copied().chain(holders.iter().map(|it| params[it.0])).collect());
        for inst in pair.cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
            check_store(function, *inst, |value| on_any.contains(&value))?;
        }
        for index in (0..params.len()).filter(|&index| on_any.contains(&arg(round, index))) {
            let held = match holders.iter().position(|it| it.0 == index).map(|at| round.holds[at]) {
                Some(Hold::Argument) => true,
                Some(Hold::PassedOn) => !on_released.contains(&arg(round, index)),
                _ => false,
            };
            if !held && kept.insert(index) {
                let owned = pair.retained.contains(&index) || pair.consumes(index);
                demand(owned, "an argument may die before the next round", round.call)?;
                Follower { pair, retains_result, live: HashMap::new() }.follow(index)?;
            }
        }
    }
    Ok(())
}

impl Pair<'_> {
    fn consumes(&self, index: usize) -> bool {
        self.before.params.get(index).is_some_and(|param| match param.ownership {
            Ownership::Unknown => self.hints.consumed.contains(&index),
            stated => stated == Ownership::Owned,
        })
    }
}

/// What an instruction makes lean on some of its operands: its result, or the stack slot that it fills.
fn derivation<'a>(function: &Function, inst: &'a InstData) -> Option<(Value, &'a [Value])> {
    if inst.op == Op::Store {
        let slot = container(function, inst.args[0]);
        return function.producer(slot).filter(|it| it.op == Op::Alloca).map(|_| (slot, &inst.args[1..]));
    }
    let result = inst.result?;
    match inst.op {
        Op::Offset(_) => Some((result, &inst.args[..1])),
        Op::Select => Some((result, &inst.args[1..])),
        Op::Opaque | Op::Binary(_) => Some((result, &inst.args)),
        Op::Load { .. } | Op::Call(_) if function.values[result].ty.holds_pointer() => {
            Some((result, &inst.args))
        }
        _ => None,
    }
}

/// All that may lean on some objects, or on what they were merged from.
fn leaning(pair: &Pair, mut work: Vec<Value>) -> HashSet<Value> {
    let (function, mut set) = (pair.before, HashSet::new());
    while let Some(value) = work.pop().map(|value| origin(function, value)) {
        match function.values[value].def {
            ValueDef::Param(block) if set.insert(value) => {
                let index = function.blocks[block].params.iter().position(|&param| param == value);
                work.extend(pair.cfg.preds(block).iter().filter_map(|&edge| function[edge].args.get(index?)));
            }
            ValueDef::Result(inst) if set.insert(value) && function.insts[inst].op == Op::Select => {
                work.extend(&function.insts[inst].args[1..]);
            }
            _ => {}
        }
    }
    pair.spread(&mut set, |inst, set| {
        let (value, sources) = derivation(function, inst)?;
        sources.iter().any(|&source| set.contains(&origin(function, source))).then_some(value)
    });
    set
}

/// An address as a value and a distance from it.
fn location(function: &Function, address: Value) -> (ValueDef, i32) {
    let (mut address, mut distance) = (origin(function, address), 0_i32);
    while let Some(&InstData { op: Op::Offset(Some(bytes)), ref args, .. }) = function.producer(address) {
        (address, distance) = (origin(function, args[0]), distance.wrapping_add(bytes));
    }
    let def = function.values[address].def;
    (if let ValueDef::Param(_) = def { ValueDef::Alias(address) } else { def }, distance)
}

/// Checks that a pointer in danger is stored outside the frame only over a value that the function takes out.
fn check_store(function: &Function, inst: Inst, in_danger: impl Fn(Value) -> bool) -> Proof {
    let data = &function.insts[inst];
    let (Op::Store, &[address, value]) = (data.op, &data.args[..]) else { return Ok(()) };
    let takes_out = |(_, load): (Inst, &InstData)| {
        matches!(load.op, Op::Load { .. }) && location(function, load.args[0]) == location(function, address)
    };
    let harmless = !function.values[value].ty.holds_pointer()
        || !in_danger(origin(function, value))
        || derivation(function, data).is_some();
    demand(
        harmless || function.placed().any(takes_out),
        "the next round may find a dead object in memory",
        inst,
    )
}

/// What is known about one object on a path.
#[derive(Clone)]
struct Track {
    references: i32,
    /// The values that are the object.
    names: BTreeSet<Value>,
    /// The values that came from it and have no reference of their own.
    loose: BTreeSet<Value>,
}

struct Follower<'a> {
    pair: &'a Pair<'a>,
    retains_result: bool,
    /// By phi: the blocks at whose start it is still of use.
    live: HashMap<Value, HashSet<Block>>,
}

impl Follower<'_> {
    /// Checks that a parameter, with one reference at the start, is needed only while it has one.
    fn follow(&mut self, index: usize) -> Proof {
        let function = self.pair.before;
        let in_front: HashSet<_> = self.pair.after.blocks[function.entry()].insts.iter().collect();
        let start =
            Track { references: 1, names: [self.pair.params()[index]].into(), loose: BTreeSet::new() };
        let (mut work, mut budget) = (vec![(function.entry(), start)], MAX_VISITS * function.blocks.len());
        let mut seen: HashMap<_, BTreeSet<Value>> = HashMap::new();
        while let Some((block, mut track)) = work.pop() {
            budget =
                budget.checked_sub(1).ok_or(Doubt("there are too many paths", function.terminator(block)))?;
            let mut offered = None;
            for &inst in function.blocks[block].insts.iter().filter(|inst| !in_front.contains(inst)) {
                self.step(inst, &mut track, &mut offered)?;
            }
            for edge in &function.blocks[block].edges {
                let mut next = self.cross(edge, &track);
                let key = (edge.to, next.references, next.names.clone());
                if !seen.get(&key).is_some_and(|known| known.is_superset(&next.loose)) {
                    next.loose.extend(seen.get(&key).into_iter().flatten());
                    seen.insert(key, next.loose.clone());
                    work.push((edge.to, next));
                }
            }
        }
        Ok(())
    }

    /// Whether a value needs the object.
    fn needs(&self, track: &Track, value: Value) -> bool {
        let function = self.pair.before;
        let (mut work, mut seen) = (vec![value], HashSet::new());
        while let Some(value) = work.pop().map(|value| origin(function, value)) {
            match function.producer(value).and_then(|inst| derivation(function, inst)) {
                _ if track.names.contains(&value) => return true,
                _ if !track.loose.contains(&value) || !seen.insert(value) => {}
                Some((_, sources)) => work.extend(sources),
                None => return true,
            }
        }
        false
    }

    fn step(&self, inst: Inst, track: &mut Track, offered: &mut Option<Value>) -> Proof {
        let (pair, function) = (self.pair, self.pair.before);
        let data = &function.insts[inst];
        let contract =
            data.call().map(|call| pair.runtime.contract(call.callee.map(|id| &pair.module.functions[id])));
        let derived = derivation(function, data);
        let change = |index: usize| match (data.op, &contract) {
            (Op::Rc(op), _) if index == 0 => pair.runtime.net(op),
            (Op::Store, _) => -i32::from(index == 1 && derived.is_none()),
            _ if pair.is_self_call(data) => -i32::from(pair.consumes(index)),
            (Op::Call(call), Some(contract)) => {
                -i32::from(contract.passing(index, call.sret).contains(Passing::TAKES))
            }
            _ => 0,
        };
        let args = || data.args.iter().map(|&arg| origin(function, arg)).enumerate();
        let own = || args().filter(|(_, arg)| track.names.contains(arg)).map(|(index, _)| change(index));
        let (least, net): (i32, i32) = (own().filter(|&change| change < 0).sum(), own().sum());
        let touches = match data.op {
            Op::Nop | Op::Copy | Op::Offset(_) | Op::Select | Op::Compare(_) | Op::Binary(_) => false,
            Op::Return => self.retains_result && *offered != args().next().map(|it| it.1),
            _ => true,
        };
        let exposed = touches && track.references + least <= 0;
        let needed = || args().any(|(index, arg)| change(index) >= 0 && self.needs(track, arg));
        demand(!(exposed && needed()), "a parameter is needed after its last release", inst)?;
        check_store(function, inst, |value| self.needs(track, value))?;
        if data.op == Op::Return {
            let given = args().filter(|(_, arg)| track.names.contains(arg)).count() as i32;
            demand(
                (0..=given).contains(&track.references),
                "the count of a parameter does not add up",
                inst,
            )?;
        }

        track.references = (track.references + net).clamp(-1, 64);
        if data.rc().is_some() && !data.args.is_empty() && change(0) > 0 {
            track.loose.remove(&origin(function, data.args[0]));
        }
        if let Some((value, sources)) = derived {
            let owned = contract.as_ref().is_some_and(|contract| contract.result == Ownership::Owned);
            if !owned && sources.iter().any(|&source| self.needs(track, source)) {
                track.loose.insert(value);
            } else if data.op != Op::Store {
                track.loose.remove(&value);
            }
        }
        if !matches!(data.op, Op::Nop | Op::Copy) {
            *offered = args().next().map(|it| it.1).filter(|_| data.op == Op::Rc(RcOp::AutoreleaseRv));
        }
        Ok(())
    }

    fn cross(&mut self, edge: &Edge, track: &Track) -> Track {
        let (function, mut next) = (self.pair.before, track.clone());
        for (&phi, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
            next.names.remove(&phi);
            next.loose.remove(&phi);
            if track.names.contains(&origin(function, arg)) {
                next.names.insert(phi);
            } else if self.needs(track, arg) {
                next.loose.insert(phi);
            }
        }
        // Names that are of no further use would only multiply the cases.
        let unused: Vec<_> = next.names.extract_if(.., |&name| !self.is_live(name, edge.to)).collect();
        next.loose.extend(unused);
        next
    }

    fn is_live(&mut self, name: Value, block: Block) -> bool {
        let (function, cfg) = (self.pair.before, &self.pair.cfg);
        let find = || {
            let names = |&arg: &Value| origin(function, arg) == name;
            let uses = |&block: &Block| {
                let data = &function.blocks[block];
                let operands =
                    data.insts.iter().map(|&inst| &function.insts[inst]).filter(|it| it.op != Op::Nop);
                operands
                    .flat_map(|it| &it.args)
                    .chain(data.edges.iter().flat_map(|edge| &edge.args))
                    .any(names)
            };
            let (mut work, mut live): (Vec<_>, _) =
                (cfg.order().iter().copied().filter(uses).collect(), HashSet::new());
            while let Some(block) = work.pop() {
                if live.insert(block) && function.values[name].def != ValueDef::Param(block) {
                    work.extend(cfg.preds(block).iter().map(|edge| edge.from));
                }
            }
            live
        };
        self.live.entry(name).or_insert_with(find).contains(&block)
    }
}
