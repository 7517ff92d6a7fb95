//! What the call could have done to memory: to its caller's frame, and to what is now read before it.

use hashbrown::{HashMap, HashSet};

use super::{Fork, Pair, Proof, demand, origin};
use crate::ir::{Effects, Function, InstData, Op, RcOp, Tail, Value};

/// The value that an address is an offset from.
pub fn container(function: &Function, address: Value) -> Value {
    let outer = |&it: &Value| {
        function
            .producer(it)
            .filter(|it| matches!(it.op, Op::Offset(_)))
            .map(|it| origin(function, it.args[0]))
    };
    std::iter::successors(Some(origin(function, address)), outer).last().unwrap_or(address)
}

impl Pair<'_> {
    /// Whether a value is the start of a piece of the frame.
    fn is_slot(&self, value: Value) -> bool {
        self.before.producer(value).is_some_and(|inst| inst.op == Op::Alloca)
            || self.params().iter().zip(&self.before.params).any(|(&it, param)| it == value && param.by_value)
    }

    /// Grows a set of values by what `flows` says that an instruction computes from it, and by phis.
    pub(super) fn spread(
        &self,
        set: &mut HashSet<Value>,
        flows: impl Fn(&InstData, &HashSet<Value>) -> Option<Value>,
    ) {
        let (function, mut size) = (self.before, 0);
        while std::mem::replace(&mut size, set.len()) < set.len() {
            for block in self.cfg.order().iter().map(|&block| &function.blocks[block]) {
                for &inst in &block.insts {
                    set.extend(flows(&function.insts[inst], set));
                }
                for (&arg, &phi) in
                    block.edges.iter().flat_map(|it| it.args.iter().zip(&function.blocks[it.to].params))
                {
                    set.extend(set.contains(&origin(function, arg)).then_some(phi));
                }
            }
        }
    }
}

/// Checks that the next round may reuse the frame.
pub fn check_frame(pair: &Pair, fork: &Fork) -> Proof {
    let (function, at) = (pair.before, fork.rests[0][0]);
    let call = function.insts[at].call().expect("a site starts with a call");
    demand(!function.variadic && !call.fixed && call.tail != Tail::Never, "the call must stay one", at)?;
    for (inst, data) in function.placed() {
        let fixed = || data.args.is_empty() && pair.after.blocks[function.entry()].insts.contains(&inst);
        let grows = data.op == Op::Alloca && !fixed();
        demand(
            !grows && !data.effects.intersects(Effects::FRAME | Effects::RETURNS_TWICE),
            "the frame cannot be reused",
            inst,
        )?;
    }
    // The mark is the host's promise.
    if call.tail != Tail::Unmarked {
        return Ok(());
    }
    let takes = |inst: &InstData, set: &HashSet<Value>, except: u16| {
        let counts = |&(index, _): &(usize, _)| index >= 16 || except & 1 << index == 0;
        inst.args.iter().enumerate().filter(counts).any(|(_, &arg)| set.contains(&origin(function, arg)))
    };
    let keeps = |inst: &InstData, set: &HashSet<Value>| match inst.op {
        Op::Load { .. } | Op::Compare(_) | Op::Nop | Op::Keep => false,
        Op::Call(call) => takes(inst, set, call.uncaptured | call.by_value),
        op => takes(inst, set, u16::from(op == Op::Store)),
    };
    let mut inside: HashSet<_> = function.values.keys().filter(|&value| pair.is_slot(value)).collect();
    pair.spread(&mut inside, |inst, set| inst.result.filter(|_| keeps(inst, set)));
    demand(!takes(&function.insts[at], &inside, call.by_value), "the callee is given a stack slot", at)?;
    let (mut work, mut seen) = (vec![(fork.blocks[0], Some(at))], HashSet::new());
    while let Some((block, end)) = work.pop().filter(|_| !inside.is_empty()) {
        for &inst in function.blocks[block].insts.iter().take_while(|&&inst| Some(inst) != end) {
            let data = &function.insts[inst];
            let writes = data.rc().is_some() || data.effects.contains(Effects::WRITES);
            demand(!(writes && keeps(data, &inside)), "a stack slot escapes before the call", inst)?;
        }
        work.extend(
            pair.cfg.preds(block).iter().filter(|edge| seen.insert(edge.from)).map(|edge| (edge.from, None)),
        );
    }
    Ok(())
}

/// Checks that each effect after the call commutes with it. The path must be known to reach a return.
pub fn check_hoisting(pair: &Pair, fork: &Fork) -> Proof {
    let (function, at) = (pair.before, fork.rests[0][0]);
    let call = pair.effects(&function.insts[at]);
    let changes = Effects::WRITES | Effects::RELEASES | Effects::SYNCS;
    let read = |load: &InstData, address: Value| (address, load.result.map(|it| function.values[it].ty));
    // What can be read without a trap when the call returns.
    let mut readable = HashSet::new();
    for &inst in function.blocks[fork.blocks[0]].insts.iter().take_while(|&&inst| inst != at).chain([&at]) {
        let data = &function.insts[inst];
        if pair.effects(data).intersects(changes) || data.op == Op::Rc(RcOp::Release) {
            readable.clear();
        } else if let Op::Load { .. } = data.op {
            readable.insert(read(data, origin(function, data.args[0])));
        }
    }
    let (mut block, mut rest, mut passed) = (fork.blocks[0], &fork.rests[0][1..], HashMap::new());
    loop {
        let name = |value| *passed.get(&origin(function, value)).unwrap_or(&origin(function, value));
        for (inst, data) in rest.iter().map(|&inst| (inst, &function.insts[inst])) {
            let mut allowed = Effects::empty();
            allowed.set(Effects::READS, !call.intersects(changes));
            allowed.set(Effects::TRAPS, !call.intersects(changes | Effects::TRAPS | Effects::UNWINDS));
            if let (Op::Load { immutable }, Some(address)) = (data.op, data.args.first().map(|&it| name(it)))
            {
                let private = immutable || pair.is_slot(container(function, address));
                allowed |= if private { Effects::READS } else { Effects::empty() };
                allowed |=
                    if readable.contains(&read(data, address)) { Effects::TRAPS } else { Effects::empty() };
            }
            demand(allowed.contains(pair.effects(data)), "the instruction cannot run before the call", inst)?;
        }
        let Some(edge) = function.blocks[block].edges.first() else { return Ok(()) };
        let args: Vec<_> = edge.args.iter().map(|&arg| name(arg)).collect();
        passed.extend(function.blocks[edge.to].params.iter().copied().zip(args));
        (block, rest) = (edge.to, &function.blocks[edge.to].insts);
    }
}
