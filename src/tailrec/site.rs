//! What lies between a self call and the return: a straight path, through any number of jumps.

use hashbrown::HashMap;

use super::accumulator::Step;
use super::frame::Frame;
use super::{Obstacle, is_inert, root};
use crate::analysis::Context;
use crate::ir::{Args, Block, EdgeKind, Effects, Function, Inst, InstData, Linkage, Op, RcOp, Tail, Value};

/// The most instructions between a call and its return. It also ends the walk along a cycle of jumps.
const MAX_PATH: usize = 512;

/// C functions that a code generator may expand inline, also with `f` or `l` after the name. A library can
/// define one by a call of itself.
const BUILTINS: [&str; 25] = [
    "abs", "acos", "asin", "atan", "atan2", "ceil", "copysign", "cos", "cosh", "exp10", "exp2", "fabs",
    "ffs", "floor", "fmax", "fmin", "labs", "llabs", "pow", "round", "sin", "sinh", "sqrt", "tan", "tanh",
];

/// What becomes of a result that is not returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drop {
    Ignored,
    /// It is released if it is offered.
    Claimed,
    Released,
}

/// What the path returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// The call's result, after the site's [steps](Site::steps).
    Result,
    /// The call's result, retained and offered again.
    Rewrapped,
    /// A value that is known before the call. It is `lasting` if no release can end its life.
    Other { value: Value, drop: Drop, lasting: bool },
}

/// A self call that only its arguments' lives may keep from becoming a branch.
pub struct Site {
    pub block: Block,
    pub index: usize,
    pub call: Inst,
    /// Instructions that can run before the call, with their operands on this path.
    pub hoisted: Vec<(Inst, Args)>,
    /// The roots that are released after the call, each with its release.
    pub releases: Vec<(Value, Inst)>,
    /// The arithmetic on the result, in order.
    pub steps: Vec<Step>,
    pub answer: Answer,
}

impl Site {
    pub fn new(
        function: &Function,
        context: &Context,
        frame: &Frame,
        block: Block,
        index: usize,
    ) -> Result<Self, Obstacle> {
        let call = function.blocks[block].insts[index];
        let site = Self {
            block,
            index,
            call,
            hoisted: Vec::new(),
            releases: Vec::new(),
            steps: Vec::new(),
            answer: Answer::Result,
        };
        site.check_call(function, frame)?;
        let result = function.insts[call].result;
        let walk = Walk {
            function,
            context,
            site,
            names: HashMap::new(),
            result,
            latest: result,
            derived: result.into_iter().collect(),
            retains: Vec::new(),
            on_result: Vec::new(),
        };
        walk.run()
    }

    fn check_call(&self, function: &Function, frame: &Frame) -> Result<(), Obstacle> {
        let (data, params) = (&function.insts[self.call], &function.blocks[function.entry()].params);
        let call = data.call().expect("a site is a call");
        let passed = || self.arguments(function).zip(params.iter().copied());
        let is_builtin = || {
            let name = &*function.name;
            let names = [Some(name), name.strip_suffix(['f', 'l'])];
            function.linkage != Linkage::Internal
                && (self.block, self.index) == (function.entry(), 0)
                && passed().all(|(arg, param)| arg == param)
                && names.into_iter().flatten().any(|name| BUILTINS.contains(&name))
        };
        let uncopied = passed()
            .zip(&function.params)
            .find(|((arg, value), param)| param.by_value && arg != value && param.copied_as.is_none());
        Err(match call.tail {
            _ if self.call == function.terminator(self.block) => Obstacle::Handler,
            Tail::Never => Obstacle::Forbidden,
            _ if call.fixed || call.extra > 0 => Obstacle::Fixed,
            Tail::Unmarked if !frame.is_hidden_from(function, self.block, self.index) => {
                Obstacle::ReachesFrame
            }
            _ if is_builtin() => Obstacle::Builtin,
            _ => return uncopied.map_or(Ok(()), |((arg, _), _)| Err(Obstacle::ByValue(arg))),
        })
    }

    /// Whether it leaves the loop nothing to do on its way out.
    pub fn is_bare(&self) -> bool {
        self.releases.is_empty() && self.steps.is_empty() && self.answer == Answer::Result
    }

    /// The roots of its arguments.
    pub fn arguments<'f>(&self, function: &'f Function) -> impl Iterator<Item = Value> + use<'f> {
        function.insts[self.call].arguments().iter().map(|&arg| root(function, arg))
    }
}

struct Walk<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    site: Site,
    /// What the phis and copies on the path stand for.
    names: HashMap<Value, Value>,
    result: Option<Value>,
    /// The result, after the steps so far.
    latest: Option<Value>,
    /// The result, and all that was computed from it.
    derived: Vec<Value>,
    /// The retains of other roots that no release has met yet.
    retains: Vec<(Value, Inst)>,
    /// The count operations on the result.
    on_result: Vec<(RcOp, Inst)>,
}

impl Walk<'_> {
    fn name(&self, value: Value) -> Value {
        let value = self.function.resolve(value);
        self.names.get(&value).copied().unwrap_or(value)
    }

    fn run(mut self) -> Result<Site, Obstacle> {
        let (function, mut block, mut index) = (self.function, self.site.block, self.site.index);
        for _ in 0..MAX_PATH {
            index += 1;
            let inst = function.blocks[block].insts[index - usize::from(block != self.site.block)];
            let data = &function.insts[inst];
            let args: Args = data.args.iter().map(|&arg| self.name(arg)).collect();
            if super::renames(data) {
                self.names.extend(data.result.map(|result| (result, args[0])));
            }
            match (data.op, &function.blocks[block].edges[..]) {
                (Op::Return, _) => return self.finish(args.first().copied()),
                (Op::Jump, [edge]) if edge.kind == EdgeKind::Normal && edge.to != self.site.block => {
                    let passed: Args = edge.args.iter().map(|&arg| self.name(arg)).collect();
                    self.names.extend(function.blocks[edge.to].params.iter().copied().zip(passed));
                    (block, index) = (edge.to, 0);
                }
                _ if inst == function.terminator(block) => return Err(Obstacle::Follows(inst)),
                (Op::Nop | Op::Copy | Op::Alloca, _) => {}
                (Op::Rc(op), _) if op.forwards() => self.count(op, inst, root(function, args[0]))?,
                _ if args.iter().any(|arg| self.derived.contains(arg)) => self.step(inst, &args)?,
                _ if self.can_hoist(data, &args) => self.site.hoisted.push((inst, args)),
                _ => return Err(Obstacle::Follows(inst)),
            }
        }
        Err(Obstacle::TooLarge)
    }

    fn count(&mut self, op: RcOp, inst: Inst, object: Value) -> Result<(), Obstacle> {
        let is_early = |&(hoisted, _): &(Inst, _)| self.function.insts[hoisted].result == Some(object);
        match op {
            _ if is_inert(self.function, self.context, object) => {}
            _ if Some(object) == self.result => self.on_result.push((op, inst)),
            RcOp::Release if self.function.insts[inst].precise => return Err(Obstacle::Precise(inst)),
            // The analyses know an object only by a name that it has at the call.
            _ if self.site.hoisted.iter().any(is_early) => return Err(Obstacle::Follows(inst)),
            RcOp::Retain => self.retains.push((object, inst)),
            RcOp::Release => match self.retains.iter().position(|retain| retain.0 == object) {
                Some(index) => drop(self.retains.remove(index)),
                None => self.site.releases.push((object, inst)),
            },
            _ => return Err(Obstacle::OtherObject(object)),
        }
        Ok(())
    }

    fn step(&mut self, inst: Inst, args: &[Value]) -> Result<(), Obstacle> {
        let data = &self.function.insts[inst];
        let (Op::Binary(op), &[left, right]) = (data.op, args) else {
            return Err(Obstacle::UsesResult(inst));
        };
        let (reversed, operand) = if Some(left) == self.latest { (false, right) } else { (true, left) };
        if self.derived.contains(&operand) || reversed && Some(right) != self.latest {
            return Err(Obstacle::UsesResult(inst));
        }
        self.site.steps.push(Step { inst, op, operand, reversed, ty: self.function.values[left].ty });
        self.latest = data.result;
        self.derived.extend(data.result);
        Ok(())
    }

    /// A trap must not come before a call that would have ended the program, nor a read before a write.
    fn can_hoist(&self, data: &InstData, args: &[Value]) -> bool {
        let (function, mut effects) = (self.function, self.context.effects(data));
        let call = self.context.effects(&function.insts[self.site.call]);
        let writes = call.intersects(Effects::WRITES | Effects::RELEASES | Effects::SYNCS);
        if !writes && self.repeats_load(data, args) {
            effects -= Effects::TRAPS;
        }
        let is_private = || {
            let address = super::flow::base(function, args[0]);
            let params = function.blocks[function.entry()].params.iter().zip(&function.params);
            function.producer(address).is_some_and(|it| it.op == Op::Alloca)
                || params.into_iter().any(|(&value, param)| param.by_value && value == address)
        };
        let unchanged = match data.op {
            Op::Rc(_) | Op::Keep | Op::Pad => return false,
            Op::Load { immutable } if immutable || is_private() => true,
            _ => !writes,
        };
        let destroys = !self.site.releases.is_empty() || !self.on_result.is_empty();
        (effects.is_empty() || !destroys && (Effects::READS | Effects::TRAPS).contains(effects))
            && (unchanged || !effects.contains(Effects::READS))
            && !(effects.contains(Effects::TRAPS)
                && (writes || call.intersects(Effects::TRAPS | Effects::UNWINDS)))
    }

    /// Whether an instruction is a load that the call's block has made already, with only reads since.
    fn repeats_load(&self, data: &InstData, args: &[Value]) -> bool {
        let function = self.function;
        let ty = |inst: &InstData| inst.result.map(|result| function.values[result].ty);
        let earlier = function.blocks[self.site.block].insts[..self.site.index].iter().rev().take(MAX_PATH);
        let reads = |inst: &&InstData| (Effects::READS | Effects::TRAPS).contains(self.context.effects(inst));
        let same =
            |it: &InstData| (it.op, ty(it)) == (data.op, ty(data)) && function.resolve(it.args[0]) == args[0];
        matches!(data.op, Op::Load { .. })
            && earlier.map(|&inst| &function.insts[inst]).take_while(reads).any(same)
    }

    fn finish(mut self, returned: Option<Value>) -> Result<Site, Obstacle> {
        use RcOp::*;
        if let Some(&(_, retain)) = self.retains.first() {
            return Err(Obstacle::Unbalanced(retain));
        }
        let count = |ops: &[RcOp]| self.on_result.iter().filter(|it| ops.contains(&it.0)).count();
        let retains = count(&[Retain, RetainRv, RetainAutoreleaseRv]);
        let (releases, offers) = (count(&[Release]), count(&[AutoreleaseRv, RetainAutoreleaseRv]));
        let (claims, last) = (count(&[ClaimRv]), self.on_result.last().map_or(self.site.call, |it| it.1));
        let known = count(&[Retain, RetainRv, RetainAutoreleaseRv, AutoreleaseRv, Release, ClaimRv]);
        let unbalanced = Err(Obstacle::Unbalanced(last));
        self.site.answer = match returned {
            _ if known < self.on_result.len() => return unbalanced,
            _ if returned == self.latest => match offers {
                0 if retains == releases && claims == 0 => Answer::Result,
                1 if retains == releases + 1 && claims == 0 => Answer::Rewrapped,
                _ => return unbalanced,
            },
            Some(value) if !self.derived.contains(&value) => {
                let drop = match (releases.checked_sub(retains), offers) {
                    (Some(0), 0) if claims + count(&[RetainRv]) > 0 => Drop::Claimed,
                    (Some(0), 0) => Drop::Ignored,
                    (Some(1), 0) => Drop::Released,
                    _ => return unbalanced,
                };
                let data = self.function.values[value];
                let lasting = !data.ty.holds_pointer()
                    || is_inert(self.function, self.context, root(self.function, value));
                if !lasting && (drop != Drop::Ignored || !self.site.releases.is_empty()) {
                    return Err(Obstacle::OtherObject(value));
                }
                self.site.steps.clear();
                Answer::Other { value, drop, lasting }
            }
            _ => return Err(Obstacle::UsesResult(self.site.steps.last().map_or(last, |step| step.inst))),
        };
        Ok(self.site)
    }
}
