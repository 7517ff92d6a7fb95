//! For each root, in order of position, what the instructions do with it.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::marks::Marks;
use super::roots::Roots;
use super::{Context, Layout, Pos};
use crate::ir::{Block, Call, Comparison, Effects, Function, InstData, Op, Ownership, RcOp, Value, ValueDef};
use crate::runtime::Passing;

bitflags::bitflags! {
    /// What an instruction does with one operand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Use: u16 {
        /// Needs the object alive when it starts.
        const USED = 1;
        /// Needs it alive until it ends.
        const LENT = 1 << 1;
        /// It is not lent only by the assumption that an unseen callee protects it.
        const ASSUMED = 1 << 2;
        const MAY_TAKE = 1 << 3;
        const MAY_GIVE = 1 << 4;
        /// The instruction is an operation that only counts it.
        const COUNTED = 1 << 5;
        /// It is the value of a store.
        const STORED = 1 << 6;
        /// The result may point into it, or to something that it owns.
        const DERIVES = 1 << 7;
        /// It becomes an integer, where dependence cannot be followed.
        const HIDDEN = 1 << 8;
        /// The operand is an address inside it.
        const INTERIOR = 1 << 9;
        /// It is an argument of an edge.
        const PASSED = 1 << 10;
        /// It is null on an edge.
        const NULL_ON_EDGE = 1 << 11;
        /// Its count may be tested.
        const TESTED = 1 << 12;
        /// Its count must be the input's here.
        const HAZARD = 1 << 13;
        /// It is changed by an amount that is not known.
        const UNCOUNTABLE = 1 << 14;
        /// The instruction is a plain retain or release of it, which placement may move.
        const FLOATS = 1 << 15;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub pos: Pos,
    pub what: Use,
    /// The certain change in the references that the function holds.
    pub delta: i16,
    /// The operand; for [`Use::PASSED`], the root of the parameter.
    pub value: Value,
    /// The index of the edge, for an event on one.
    pub edge: u32,
}

impl Event {
    pub fn has(&self, any: Use) -> bool {
        self.what.intersects(any)
    }

    pub fn on_edge(&self) -> bool {
        self.has(Use::PASSED | Use::NULL_ON_EDGE)
    }

    pub fn is_retain(&self) -> bool {
        self.has(Use::FLOATS) && self.delta > 0
    }

    pub fn is_release(&self) -> bool {
        self.has(Use::FLOATS) && self.delta < 0
    }

    /// Whether it hands the object itself, not an address inside it, to a phi.
    pub fn feeds_phi(&self) -> bool {
        self.has(Use::PASSED) && !self.has(Use::INTERIOR)
    }
}

pub struct Events {
    pub all: Vec<Event>,
    starts: Vec<u32>,
    /// The roots that some operation counts, in order of id.
    pub counted: Vec<Value>,
}

impl Events {
    pub fn new(
        function: &Function,
        context: &Context,
        layout: &Layout,
        roots: &Roots,
        marks: &Marks,
    ) -> Self {
        let found = Vec::with_capacity(layout.len() as usize * 3 / 2);
        let mut scan = Scan { function, context, roots, found, results: Vec::new(), pos: 0 };
        for &block in &layout.order {
            for pos in layout.span(block) {
                scan.pos = pos;
                scan.inst(&function.insts[layout.at(pos)], marks.effects[pos as usize]);
            }
            scan.edges(block);
        }

        let mut starts = vec![0; function.values.len() + 1];
        let mut counted = Vec::with_capacity(scan.found.len() / 4);
        for (root, event) in &scan.found {
            starts[root.index()] += 1;
            if event.has(Use::COUNTED) && counted.last() != Some(root) {
                counted.push(*root);
            }
        }
        counted.sort_unstable();
        counted.dedup();
        let mut end = 0;
        for start in &mut starts {
            end += std::mem::replace(start, end);
        }
        let mut ends = starts.clone();
        let mut all: Vec<Event> = scan.found.iter().map(|&(_, event)| event).collect();
        for &(root, mut event) in &scan.found {
            let (first, next) = (starts[root.index()] as usize, &mut ends[root.index()]);
            let index = std::mem::replace(next, *next + 1) as usize;
            // What one operand needs throughout, an operand that is the same object cannot give away.
            if index > first && all[index - 1].pos == event.pos && !event.on_edge() {
                event.what |= all[index - 1].what & Use::LENT;
            }
            all[index] = event;
        }
        let mut events = Self { all, starts, counted };
        for &(result, pos) in &scan.results {
            if events.is_unused(result) {
                events.doubt_arguments(function, layout, roots, pos);
            }
        }
        events
    }

    /// Lets each argument of the call at `pos` come back.
    fn doubt_arguments(&mut self, function: &Function, layout: &Layout, roots: &Roots, pos: Pos) {
        for &arg in &function.insts[layout.at(pos)].args {
            for index in self.range_within(roots.root(function, arg), pos..pos + 1) {
                if self.may_come_back(function, layout, &self.all[index]) {
                    self.all[index].what |= Use::MAY_GIVE;
                }
            }
        }
    }

    /// Whether nothing is done with a result but to accept or retain it.
    fn is_unused(&self, result: Value) -> bool {
        self.of(result).iter().all(|event| event.has(Use::HAZARD) || event.is_retain())
    }

    /// Whether the event is an argument of a call whose result is unused. A compiler that knows a call to
    /// return its argument uses the argument in place of the result, whose reference then has that name.
    pub fn may_come_back(&self, function: &Function, layout: &Layout, event: &Event) -> bool {
        event.what.contains(Use::DERIVES | Use::USED) && !event.has(Use::INTERIOR) && {
            let inst = &function.insts[layout.at(event.pos)];
            inst.result.is_some_and(|result| inst.call().is_some() && self.is_unused(result))
        }
    }

    /// The indices of a root's events in [`all`](Self::all).
    pub fn range(&self, root: Value) -> Range<usize> {
        self.starts[root.index()] as usize..self.starts[root.index() + 1] as usize
    }

    pub fn of(&self, root: Value) -> &[Event] {
        &self.all[self.range(root)]
    }

    /// The indices of a root's events at the given positions.
    pub fn range_within(&self, root: Value, positions: Range<Pos>) -> Range<usize> {
        let index = |pos| self.range(root).start + self.of(root).partition_point(|event| event.pos < pos);
        index(positions.start)..index(positions.end.max(positions.start))
    }

    pub fn within(&self, root: Value, positions: Range<Pos>) -> &[Event] {
        &self.all[self.range_within(root, positions)]
    }
}

struct Scan<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    roots: &'a Roots,
    found: Vec<(Value, Event)>,
    /// The calls that return a pointer.
    results: Vec<(Value, Pos)>,
    pos: Pos,
}

impl Scan<'_> {
    fn add(&mut self, value: Value, what: Use, delta: i16) {
        self.push(value, Event { pos: self.pos, what, delta, value, edge: 0 });
    }

    fn push(&mut self, operand: Value, mut event: Event) {
        if !self.function.values[operand].ty.holds_pointer() {
            return;
        }
        let base = self.base(operand);
        if base != self.roots.root(self.function, operand) {
            // An interior pointer has no count of its own, and no callee can protect it.
            let counts = Use::COUNTED | Use::FLOATS | Use::ASSUMED | Use::HAZARD | Use::TESTED;
            if event.has(Use::COUNTED) {
                event.what |= Use::USED | Use::UNCOUNTABLE;
            }
            if event.has(Use::USED) && !event.on_edge() {
                event.what |= Use::LENT;
            }
            event.what = (event.what - counts - Use::MAY_TAKE - Use::MAY_GIVE) | Use::INTERIOR;
            event.delta = 0;
        }
        self.found.push((base, event));
    }

    fn inst(&mut self, inst: &InstData, effects: Effects) {
        let args = &inst.args[..];
        let yields = inst.result.map(|result| self.function.values[result].ty.holds_pointer());
        let derives = if yields == Some(true) { Use::DERIVES } else { Use::empty() };
        let unknown = Use::USED | Use::LENT | Use::MAY_TAKE | Use::MAY_GIVE;
        match inst.op {
            Op::Nop | Op::Alloca | Op::Jump | Op::Unreachable => {}
            Op::Copy | Op::Offset(_) if inst.result.is_none_or(|it| self.base(it) == self.base(args[0])) => {}
            Op::Rc(op) => self.operation(op, inst),
            Op::Keep => args.iter().for_each(|&arg| self.add(arg, Use::USED, 0)),
            Op::Load { .. } => self.add(args[0], Use::USED | Use::LENT | derives, 0),
            Op::Store => {
                self.add(args[0], Use::USED | Use::LENT, 0);
                let shared =
                    if effects.contains(Effects::SYNCS) { Use::USED | Use::LENT } else { Use::empty() };
                self.add(args[1], Use::STORED | Use::MAY_TAKE | shared, 0);
            }
            Op::Select => args[1..].iter().for_each(|&arg| self.add(arg, Use::DERIVES | Use::MAY_TAKE, 0)),
            Op::Compare(_) if args.iter().any(|&arg| self.is_null(arg)) => {}
            // Past an equality, a compiler may count either pointer in place of the other.
            Op::Compare(_) => args.iter().for_each(|&arg| self.add(arg, unknown - Use::LENT, 0)),
            Op::Call(call) => self.call(&call, inst, effects, derives),
            Op::Return => {
                let owned = self.function.result.is_some_and(|result| result.ownership == Ownership::Owned);
                let what = if owned { Use::USED } else { Use::USED | Use::MAY_TAKE };
                args.iter().for_each(|&arg| self.add(arg, what, -i16::from(owned)));
            }
            _ => {
                let hidden = if yields == Some(false) { Use::HIDDEN } else { derives };
                args.iter().for_each(|&arg| self.add(arg, unknown | hidden, 0));
            }
        }
    }

    fn base(&self, value: Value) -> Value {
        self.roots.address(self.function, value).base
    }

    fn is_null(&self, value: Value) -> bool {
        self.function.values[self.roots.root(self.function, value)].def == ValueDef::Null
    }

    fn operation(&mut self, op: RcOp, inst: &InstData) {
        let args = &inst.args[..];
        let net = self.context.runtime.net(op);
        let counted = Use::COUNTED | Use::USED;
        match op {
            RcOp::Retain | RcOp::Release => self.add(args[0], counted | Use::FLOATS, net as i16),
            RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv | RcOp::RetainRv | RcOp::ClaimRv => {
                self.add(args[0], counted | Use::HAZARD, net as i16);
            }
            RcOp::Fused(_) => {
                let times = args.get(1).map_or(ValueDef::Int(1), |&times| self.function.values[times].def);
                let total =
                    if let ValueDef::Int(times) = times { times.checked_mul(net.into()) } else { None };
                match total.and_then(|total| i16::try_from(total).ok()) {
                    Some(delta) => self.add(args[0], counted | Use::LENT | Use::HAZARD, delta),
                    None => self.add(args[0], counted | Use::LENT | Use::UNCOUNTABLE, 0),
                }
            }
            _ if op.forwards() => self.add(args[0], counted, net as i16),
            RcOp::IsUnique => self.add(args[0], Use::USED | Use::LENT | Use::TESTED, 0),
            RcOp::StoreStrong => {
                self.add(args[0], Use::USED | Use::LENT, 0);
                self.add(args[1], Use::USED, 0);
            }
            // The result of a weak store is the object, with no reference of its own.
            RcOp::InitWeak | RcOp::StoreWeak => {
                self.add(args[0], Use::USED | Use::LENT, 0);
                self.add(args[1], Use::USED | Use::DERIVES, 0);
            }
            _ => args.iter().for_each(|&arg| self.add(arg, Use::USED | Use::LENT, 0)),
        }
    }

    fn call(&mut self, call: &Call, inst: &InstData, effects: Effects, derives: Use) {
        let callee = self.context.callee(call);
        let arguments = inst.arguments().len();
        self.results.extend(inst.result.filter(|_| !derives.is_empty()).map(|result| (result, self.pos)));
        for (index, &arg) in inst.args.iter().enumerate() {
            let passing = match index < arguments {
                true => callee.contract.passing(index, call.sret),
                false => Passing::USED | Passing::LENT,
            };
            let takes = passing.contains(Passing::TAKES);
            let mut what = Use::USED | derives;
            what.set(Use::LENT, passing.contains(Passing::LENT));
            what.set(Use::ASSUMED, !callee.seen && !takes);
            what.set(Use::MAY_TAKE, passing.contains(Passing::MAY_TAKE));
            what.set(Use::MAY_GIVE, passing.contains(Passing::MAY_GIVE));
            what.set(Use::TESTED, effects.contains(Effects::OBSERVES) && !takes);
            self.add(arg, what, -i16::from(takes));
        }
    }

    fn edges(&mut self, block: Block) {
        let null = self.null_test(block);
        for (index, edge) in (0..).zip(&self.function.blocks[block].edges) {
            let pos = self.pos;
            let event = |what, value| Event { pos, what, delta: 0, value, edge: index };
            if let Some((root, _)) = null.filter(|&(_, side)| side == index) {
                self.found.push((root, event(Use::NULL_ON_EDGE, root)));
            }
            for (&arg, &param) in edge.args.iter().zip(&self.function.blocks[edge.to].params) {
                // A phi with another root is only a name for that root.
                if self.roots.root(self.function, param) == param {
                    self.push(arg, event(Use::PASSED | Use::USED, param));
                }
            }
        }
    }

    /// The root that the block's branch tests for null, and the edge on which it is null.
    fn null_test(&self, block: Block) -> Option<(Value, u32)> {
        let branch = &self.function.insts[self.function.terminator(block)];
        let test = self.function.producer(self.function.resolve(*branch.args.first()?))?;
        let side = match (branch.op, test.op) {
            (Op::Branch, Op::Compare(Comparison::Eq)) => 0,
            (Op::Branch, Op::Compare(Comparison::Ne)) => 1,
            _ => return None,
        };
        let null = test.args.iter().position(|&arg| self.is_null(arg))?;
        Some((self.roots.root(self.function, test.args[1 - null]), side))
    }
}
