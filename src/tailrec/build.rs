//! Writes the loop that a [`Plan`] describes.
//!
//! The entry block keeps its stack slots and the retains that move, and jumps to a new header with the rest. Besides
//! the parameters that change, the header carries what the frames on the stack used to remember.

use hashbrown::HashMap;

use super::accumulator::{Emit, Pending};
use super::owning::Hold;
use super::site::{Answer, Drop, Site};
use super::{Plan, is_inert, root};
use crate::analysis::Context;
use crate::ir::{
    Args, BinaryOp, Block, BlockData, Cfg, Comparison, Edge, Function, Inst, InstData, Op, RcOp, Type, Value,
    ValueDef,
};

const FLAG: Type = Type::Int(1);

/// What the loop carries besides the parameters.
#[derive(Clone)]
struct State {
    holders: Vec<Value>,
    pending: Pending,
    /// Whether the function's result is known already, and that result.
    known: Option<[Value; 2]>,
    /// Whether a round would have retained the result and offered it again.
    rewrapped: Option<Value>,
}

impl State {
    fn values(&self) -> impl Iterator<Item = Value> {
        self.holders
            .iter()
            .copied()
            .chain(self.pending.values())
            .chain(self.known.into_iter().flatten())
            .chain(self.rewrapped)
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    function: &'a mut Function,
    context: &'a Context<'a>,
    header: Block,
    /// The indices of the parameters that the header carries.
    changing: Vec<usize>,
    state: State,
    /// Where new instructions go, and what they stand for.
    block: Block,
    source: Inst,
}

/// Returns the holders, each with its parameter's index.
pub fn build(plan: &Plan, function: &mut Function, context: &Context) -> Vec<(usize, Value)> {
    let bare = Cfg::new(function).order().iter().any(|&block| returns_bare(function, context, block));
    let (entry, header) = (function.entry(), function.blocks.push(BlockData::default()));
    let params = function.blocks[entry].params.clone();
    let changes = |&index: &usize| {
        let differs = |site: &Site| site.arguments(function).nth(index) != Some(params[index]);
        !function.params[index].by_value && plan.sites.iter().any(differs)
    };
    let changing: Vec<_> = (0..params.len()).filter(changes).collect();
    let mut first: Args = changing.iter().map(|&index| params[index]).collect();
    let phis: Args = changing.iter().map(|&it| function.add_param(header, function.params[it].ty)).collect();
    let mut renamed: HashMap<_, _> = first.iter().copied().zip(phis).collect();
    let state = add_state(plan, function, header, bare, &mut first);

    let source = plan.sites[0].call;
    let mut builder = Builder { plan, function, context, header, changing, state, block: entry, source };
    plan.sites.iter().zip(&plan.owning.holds).for_each(|(site, holds)| builder.branch_back(site, holds));

    let Builder { function, .. } = &mut builder;
    let stays = |function: &Function, inst: Inst| {
        function.insts[inst].op == Op::Alloca || plan.owning.retains.iter().any(|retain| retain.1 == inst)
    };
    let (kept, moved) = function.blocks[entry].insts.iter().partition(|&&inst| stays(function, inst));
    function.blocks[header].insts = moved;
    function.blocks[header].edges = std::mem::take(&mut function.blocks[entry].edges);
    function.blocks[entry].insts = kept;
    builder.block = entry;
    builder.source = source;
    builder.end(Op::Jump, &[], [Edge::new(header, &first)]);
    clear_unreachable(builder.function);
    builder.function.blocks.keys().for_each(|block| builder.leave(block));

    let Builder { function, state, .. } = builder;
    for &(index, retain) in &plan.owning.retains {
        let now = renamed.get(&params[index]).copied().unwrap_or(params[index]);
        function.insts[retain].args[0] = params[index];
        renamed.extend(function.insts[retain].result.map(|result| (result, now)));
    }
    rename_in_loop(function, &renamed);
    plan.owning.holders.iter().copied().zip(state.holders).collect()
}

/// Adds the state to the header's parameters, and its first values to `first`. `bare` is whether some
/// return offers no reference.
fn add_state(plan: &Plan, function: &mut Function, header: Block, bare: bool, first: &mut Args) -> State {
    let result = function.result.map_or(FLAG, |result| result.ty);
    let mut carry = |def, ty| {
        first.push(function.add_value(def, ty));
        function.add_param(header, ty)
    };
    let any = |test: fn(Answer) -> bool| plan.sites.iter().any(|site| test(site.answer));
    State {
        holders: plan.owning.holders.iter().map(|_| carry(ValueDef::Null, Type::Ptr)).collect(),
        pending: Pending {
            scale: plan.accumulator.scale.map(|_| carry(ValueDef::Identity(BinaryOp::Mul), result)),
            shift: plan.accumulator.shift.map(|_| carry(ValueDef::Identity(BinaryOp::Add), result)),
            total: plan.accumulator.total.map(|(op, _)| carry(ValueDef::Identity(op), result)),
        },
        known: any(|answer| matches!(answer, Answer::Other { .. }))
            .then(|| [carry(ValueDef::Int(0), FLAG), carry(ValueDef::Undef, result)]),
        rewrapped: (bare && any(|answer| answer == Answer::Rewrapped)).then(|| carry(ValueDef::Int(0), FLAG)),
    }
}

/// The index of the `autorelease_rv` of the value that a block returns, if no code follows it.
pub fn offer(function: &Function, block: Block) -> Option<usize> {
    let (&exit, rest) = function.blocks[block].insts.split_last()?;
    let index = rest.iter().rposition(|&inst| !matches!(function.insts[inst].op, Op::Nop | Op::Copy))?;
    let (data, &returned) = (&function.insts[rest[index]], function.insts[exit].args.first()?);
    let offers =
        data.op == Op::Rc(RcOp::AutoreleaseRv) && root(function, data.args[0]) == root(function, returned);
    offers.then_some(index)
}

/// Whether a block returns an object without offering a reference to it.
fn returns_bare(function: &Function, context: &Context, block: Block) -> bool {
    let exit = &function.insts[function.terminator(block)];
    exit.op == Op::Return
        && exit.args.first().is_some_and(|&value| !is_inert(function, context, root(function, value)))
        && offer(function, block).is_none()
}

impl Emit for Builder<'_> {
    fn binary(&mut self, op: BinaryOp, args: [Value; 2], source: Inst) -> Value {
        self.source = source;
        self.compute(Op::Binary(op), &args, self.function.values[args[0]].ty)
    }

    fn constant(&mut self, def: ValueDef) -> Value {
        self.function.add_value(def, self.function.result.map_or(FLAG, |result| result.ty))
    }
}

impl Builder<'_> {
    fn push(&mut self, op: Op, args: &[Value], result: Option<Type>) -> Inst {
        let inst = self.function.derive_inst(InstData::new(op, args), result, self.source);
        self.function.blocks[self.block].insts.push(inst);
        inst
    }

    fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.push(op, args, Some(ty));
        self.function.insts[inst].result.expect("it was given a type")
    }

    fn end(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.push(op, args, None);
        self.function.blocks[self.block].edges = edges.into_iter().collect();
    }

    /// Goes on where `condition` holds, and returns the block for where it does not.
    fn fork(&mut self, condition: Value) -> Block {
        let [yes, no] = [(); 2].map(|()| self.function.blocks.push(BlockData::default()));
        self.end(Op::Branch, &[condition], [Edge::new(yes, &[]), Edge::new(no, &[])]);
        self.block = yes;
        no
    }

    /// Counts a value that may be null.
    fn count(&mut self, op: RcOp, object: Value) {
        if self.context.accepts_null {
            self.push(Op::Rc(op), &[object], None);
            return;
        }
        let null = self.function.add_value(ValueDef::Null, Type::Ptr);
        let exists = self.compute(Op::Compare(Comparison::Ne), &[object, null], FLAG);
        let next = self.fork(exists);
        self.push(Op::Rc(op), &[object], None);
        self.end(Op::Jump, &[], [Edge::new(next, &[])]);
        self.block = next;
    }

    fn release_holders(&mut self) {
        self.state.holders.clone().into_iter().for_each(|holder| self.count(RcOp::Release, holder));
    }

    /// Replaces a self call, and all that follows it, by a branch to the header.
    fn branch_back(&mut self, site: &Site, holds: &[Hold]) {
        (self.block, self.source) = (site.block, site.call);
        let args: Args = site.arguments(self.function).collect();
        let rest = self.function.blocks[site.block].insts.split_off(site.index);
        let slots = rest.iter().filter(|&&inst| self.function.insts[inst].op == Op::Alloca);
        self.function.blocks[site.block].insts.extend(slots);
        let copies = self.hoist(site, &rest);
        let mut next = self.defer(site, |value| copies.get(&value).copied().unwrap_or(value));
        self.source = site.call;
        self.copy_arguments(&args);
        next.holders = self.hand_over(site, holds, &args);
        let passed: Args = self.changing.iter().map(|&index| args[index]).chain(next.values()).collect();
        self.source = site.call;
        self.end(Op::Jump, &[], [Edge::new(self.header, &passed)]);
    }

    /// Moves the instructions that are among `own`, and copies those of shared blocks. Returns the new results.
    fn hoist(&mut self, site: &Site, own: &[Inst]) -> HashMap<Value, Value> {
        let (function, mut copies) = (&mut *self.function, HashMap::new());
        for (old, args) in &site.hoisted {
            let (mut inst, result) = (*old, function.insts[*old].result);
            if !own.contains(old) {
                let ty = result.map(|result| function.values[result].ty);
                inst = function.derive_inst(function.insts[inst].clone(), ty, inst);
                copies.extend(result.zip(function.insts[inst].result));
            }
            function.insts[inst].args = args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            function.blocks[self.block].insts.push(inst);
        }
        copies
    }

    /// The state once it stands for the site's work on the result too.
    fn defer(&mut self, site: &Site, name: impl Fn(Value) -> Value) -> State {
        let (mut next, accumulator) = (self.state.clone(), self.plan.accumulator);
        let ty = self.function.result.map_or(FLAG, |result| result.ty);
        let yes = self.function.add_value(ValueDef::Int(-1), FLAG);
        match (site.answer, next.known) {
            (Answer::Other { value, .. }, Some([known, outer])) => {
                let own = accumulator.apply(next.pending, name(value), self);
                next.known = Some([yes, self.compute(Op::Select, &[known, outer, own], ty)]);
            }
            (Answer::Rewrapped, _) => next.rewrapped = next.rewrapped.and(Some(yes)),
            _ if site.steps.is_empty() => {}
            _ => {
                let mut steps = site.steps.clone();
                steps.iter_mut().for_each(|step| step.operand = name(step.operand));
                next.pending = accumulator.defer(next.pending, &steps, self);
            }
        }
        next
    }

    /// Overwrites the by-value parameters. All are read first, since one may be the argument for another.
    fn copy_arguments(&mut self, args: &[Value]) {
        let params = self.function.blocks[self.function.entry()].params.clone();
        let mut copies = Vec::new();
        for ((param, slot), &arg) in self.function.params.clone().into_iter().zip(params).zip(args) {
            if let Some(ty) = param.copied_as.filter(|_| param.by_value && arg != slot) {
                copies.push([slot, self.compute(Op::Load { immutable: false }, &[arg], ty)]);
            }
        }
        for copy in copies {
            self.push(Op::Store, &copy, None);
        }
    }

    /// Takes the next round's references, and then gives up this round's. Returns the next holders.
    fn hand_over(&mut self, site: &Site, holds: &[Hold], args: &[Value]) -> Vec<Value> {
        for &(index, retain) in &self.plan.owning.retains {
            self.source = retain;
            self.push(Op::Rc(RcOp::Retain), &[args[index]], None);
        }
        let old = self.state.holders.iter().map(|&holder| (holder, site.call));
        let (mut releases, mut next): (Vec<_>, _) =
            (site.releases.iter().copied().chain(old).collect(), Vec::new());
        for &hold in holds {
            let object = match hold {
                Hold::Nothing => self.function.add_value(ValueDef::Null, Type::Ptr),
                Hold::Argument(object) => object,
                Hold::Holder(index) => self.state.holders[index],
            };
            match releases.iter().position(|release| release.0 == object) {
                Some(index) => drop(releases.remove(index)),
                None if matches!(hold, Hold::Nothing) => {}
                None => self.count(RcOp::Retain, object),
            }
            next.push(object);
        }
        for (object, source) in releases {
            self.source = source;
            if source == site.call {
                self.count(RcOp::Release, object);
            } else {
                self.push(Op::Rc(RcOp::Release), &[object], None);
            }
        }
        next
    }

    /// If the block returns, makes it do the work that the rounds before have left.
    fn leave(&mut self, block: Block) {
        let exit = self.function.terminator(block);
        if self.function.insts[exit].op != Op::Return {
            return;
        }
        let (bare, offer) = (returns_bare(self.function, self.context, block), offer(self.function, block));
        let value = self.function.insts[exit].args.first().map(|&value| root(self.function, value));
        let insts = &mut self.function.blocks[block].insts;
        let rest = insts.split_off(offer.unwrap_or(insts.len() - 1));
        (self.block, self.source) = (block, exit);
        if let Some(([known, result], value)) = self.state.known.zip(value) {
            let otherwise = self.fork(known);
            self.discard(value, offer.is_some());
            self.release_holders();
            self.end(Op::Return, &[result], []);
            self.block = otherwise;
        }
        if let Some((rewrapped, value)) = self.state.rewrapped.zip(value).filter(|_| bare) {
            let otherwise = self.fork(rewrapped);
            self.count(RcOp::Retain, value);
            self.release_holders();
            self.push(Op::Rc(RcOp::AutoreleaseRv), &[value], None);
            self.end(Op::Return, &[value], []);
            self.block = otherwise;
        }
        self.release_holders();
        if let Some(value) = value.filter(|_| self.state.pending.values().next().is_some()) {
            let (accumulator, pending) = (self.plan.accumulator, self.state.pending);
            self.function.insts[exit].args[0] = accumulator.apply(pending, value, self);
        }
        self.function.blocks[self.block].insts.extend(rest);
    }

    /// Does to the last round's result what the round before would have done.
    fn discard(&mut self, value: Value, offered: bool) {
        let drop = self.plan.sites.iter().find_map(|site| match site.answer {
            Answer::Other { drop, .. } => Some(drop),
            _ => None,
        });
        if offered && drop != Some(Drop::Claimed) {
            self.push(Op::Rc(RcOp::AutoreleaseRv), &[value], None);
        }
        if offered && drop == Some(Drop::Claimed) || drop == Some(Drop::Released) {
            // The input kept it up to its return.
            let release = self.push(Op::Rc(RcOp::Release), &[value], None);
            self.function.insts[release].precise = true;
        }
    }
}

/// Empties the blocks that only a self call led to, and makes what they defined undefined.
fn clear_unreachable(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut defined = cranelift_entity::EntitySet::new();
    for block in function.blocks.keys() {
        if cfg.rank(block).is_none() {
            let end = InstData::new(Op::Unreachable, &[]);
            let insts = vec![function.derive_inst(end, None, function.terminator(block))];
            function.blocks[block] = BlockData { insts, ..BlockData::default() };
        }
        let results = function.blocks[block].insts.iter().filter_map(|&inst| function.insts[inst].result);
        defined.extend(results.chain(function.blocks[block].params.iter().copied()));
    }
    for value in function.values.keys().filter(|&value| !defined.contains(value)) {
        if matches!(function.values[value].def, ValueDef::Param(_) | ValueDef::Result(_)) {
            function.values[value].def =
                ValueDef::Alias(function.add_value(ValueDef::Undef, function.values[value].ty));
        }
    }
}

/// Replaces operands everywhere but in the entry block.
fn rename_in_loop(function: &mut Function, renamed: &HashMap<Value, Value>) {
    let names: Vec<_> =
        function.values.keys().map(|it| *renamed.get(&function.resolve(it)).unwrap_or(&it)).collect();
    let rename = |arg: &mut Value| *arg = names[arg.as_u32() as usize];
    for block in function.blocks.values_mut().skip(1) {
        block.insts.iter().for_each(|&inst| function.insts[inst].args.iter_mut().for_each(rename));
        block.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(rename);
    }
}
