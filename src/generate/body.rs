//! One function in the making: its locals, and what must be undone on each way out.

use super::Dice;
use super::world::{Gives, INT, Pass, Power, Shape, World};
use crate::ir::{
    BinaryOp, Block, Comparison, FunctionBuilder, InstData, Module, Op, RcOp, Type, Value, Variable,
};

/// Something in scope. Most need undoing when the scope is left.
#[derive(Clone, Copy)]
pub enum Entry {
    /// A strong local in a register, and whether its releases are precise.
    Local(Variable, bool),
    /// A strong local in a stack slot.
    Slot(Value, bool),
    /// A strong local of the caller's.
    CallersSlot(Value),
    /// An object that the caller keeps alive.
    Lent(Value),
    /// An owned value.
    Temporary(Value),
    /// An owned value from a weak slot. In another run it may be null, so its release is never precise.
    Unsure(Value),
    Pool(Value),
    Weak(Value),
}

/// Where a jump leads, and how many entries are in scope there.
#[derive(Clone, Copy)]
pub struct Target {
    pub block: Block,
    pub depth: usize,
}

/// Only a method that says so ends the current block without opening another.
pub struct Body<'a> {
    pub b: FunctionBuilder<'a>,
    pub world: &'a World<'a>,
    pub shape: &'a Shape,
    pub dice: &'a mut Dice,
    pub scope: Vec<Entry>,
    /// Where `break` and `continue` may lead.
    pub targets: Vec<Target>,
    pub handler: Option<Target>,
    pub fuel: Value,
    /// A running sum, which feeds conditions and results.
    pub sum: Variable,
    /// Statements yet to make.
    pub budget: usize,
    /// How deeply statements and expressions are nested here.
    pub nesting: usize,
    /// How often the loops around may repeat this point.
    pub trips: usize,
    /// How many more calls of defined functions one activation may make.
    pub calls: usize,
    /// The entry block stays open for stack slots, and jumps here in the end.
    start: Block,
}

impl<'a> Body<'a> {
    pub fn new(module: &'a mut Module, world: &'a World, shape: &'a Shape, dice: &'a mut Dice) -> Self {
        let mut b = FunctionBuilder::new(module, shape.id);
        let fuel = if shape.id == world.main.id { b.int(INT, 4) } else { b.param(shape.params.len()) };
        let (sum, start) = (b.variable(INT), b.block());
        b.set(sum, fuel);
        b.switch_to(start);
        let (scope, targets) = (Vec::new(), Vec::new());
        Self {
            b,
            world,
            shape,
            dice,
            scope,
            targets,
            handler: None,
            fuel,
            sum,
            budget: 0,
            nesting: 0,
            trips: 1,
            calls: 4,
            start,
        }
    }

    pub fn function(mut self, size: usize) {
        self.budget = size;
        for (index, &pass) in self.shape.params.iter().enumerate() {
            let param = self.b.param(index);
            match pass {
                Pass::Slot => self.scope.push(Entry::CallersSlot(param)),
                Pass::Lent if self.dice.one_in(2) => self.scope.push(Entry::Lent(param)),
                Pass::Consumed => self.declare(param),
                Pass::Lent | Pass::Protected => {
                    self.b.retain(param);
                    self.declare(param);
                }
            }
        }
        let recursive = self.dice.one_in(3);
        if recursive {
            self.budget /= 2;
            let left = self.has_fuel();
            self.either(left, |_| {}, |this| this.leave_function());
        }
        while self.budget > 0 {
            self.statement();
        }
        if recursive {
            self.recurse()
        } else {
            self.leave_function()
        }
        self.finish();
    }

    /// Calls each function twice, with arguments that nothing else may hold.
    pub fn main(mut self) {
        for _ in 0..2 {
            for callee in &self.world.functions {
                self.catching(callee.throws, |this| this.call_and_use(callee));
            }
        }
        self.leave_function();
        self.finish();
    }

    fn finish(mut self) {
        let entry = self.b.body().entry();
        self.b.switch_to(entry);
        self.b.jump(self.start, &[]);
        self.b.finish();
    }

    pub fn may(&self, power: Power) -> bool {
        self.shape.power >= power
    }

    pub fn int(&mut self, number: usize) -> Value {
        self.b.int(INT, number as i64)
    }

    pub fn has_fuel(&mut self) -> Value {
        let zero = self.int(0);
        self.b.compare(Comparison::Lt, zero, self.fuel)
    }

    pub fn add_to_sum(&mut self, number: Value) {
        let sum = self.b.get(self.sum);
        let sum = self.b.binary(BinaryOp::Add, sum, number);
        self.b.set(self.sum, sum);
    }

    /// Appends an instruction that is sure to have a result.
    pub fn rc_value(&mut self, op: RcOp, args: &[Value]) -> Value {
        self.b.rc(op, args).expect("the operation defines a value")
    }

    pub fn alloca(&mut self) -> Value {
        let (here, entry) = (self.b.current_block(), self.b.body().entry());
        self.b.switch_to(entry);
        let slot = self.b.alloca();
        self.b.switch_to(here);
        slot
    }

    pub fn precision(&mut self) -> bool {
        !self.world.imprecise || self.dice.one_in(6)
    }

    /// Makes a strong local of an owned value.
    pub fn declare(&mut self, owned: Value) {
        if self.dice.one_in(8) {
            self.declare_slot(owned);
        } else {
            let (variable, precise) = (self.b.variable(Type::Ptr), self.precision());
            self.b.set(variable, owned);
            self.scope.push(Entry::Local(variable, precise));
        }
    }

    pub fn declare_slot(&mut self, owned: Value) -> Value {
        let (slot, precise) = (self.alloca(), self.precision());
        self.b.store(slot, owned);
        self.scope.push(Entry::Slot(slot, precise));
        slot
    }

    /// Releases, now and then behind a test for null.
    pub fn release(&mut self, object: Value, precise: bool) {
        let release =
            |this: &mut Self| if precise { this.b.release(object) } else { this.b.release_imprecise(object) };
        if self.dice.one_in(24) { self.unless_null(object, release) } else { release(self) }
    }

    pub fn drop_temporary(&mut self, object: Value) {
        self.release(object, !self.world.imprecise);
    }

    /// Emits what leaves the scope down to `depth`, for one way out. The entries stay for the others.
    pub fn clean_up(&mut self, depth: usize) {
        for index in (depth..self.scope.len()).rev() {
            match self.scope[index] {
                Entry::Local(variable, precise) => {
                    let object = self.b.get(variable);
                    self.release(object, precise);
                }
                Entry::Slot(slot, precise) => {
                    let object = self.b.load(slot, Type::Ptr);
                    self.release(object, precise);
                }
                Entry::Temporary(object) => self.drop_temporary(object),
                Entry::Unsure(object) => self.release(object, false),
                Entry::Pool(token) => _ = self.b.rc(RcOp::PoolPop, &[token]),
                Entry::Weak(slot) => _ = self.b.rc(RcOp::DestroyWeak, &[slot]),
                Entry::CallersSlot(_) | Entry::Lent(_) => {}
            }
        }
    }

    /// Runs `inner` in a scope of its own.
    pub fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        self.nesting += 1;
        let result = inner(self);
        self.nesting -= 1;
        if !self.is_closed() {
            self.clean_up(depth);
        }
        self.scope.truncate(depth);
        result
    }

    /// Whether the block has ended, as it may at the very end of a scope.
    pub fn is_closed(&mut self) -> bool {
        let block = self.b.current_block();
        let body = self.b.body();
        body.blocks[block]
            .insts
            .last()
            .is_some_and(|&last| matches!(body.insts[last].op, Op::Jump | Op::Return | Op::Throw))
    }

    /// Ends the block with a jump out of scopes.
    pub fn go_to(&mut self, target: Target) {
        self.clean_up(target.depth);
        self.b.jump(target.block, &[]);
    }

    /// Ends the block with an exception, which goes to the handler or out of the function.
    pub fn unwind(&mut self) {
        if let Some(handler) = self.handler {
            return self.go_to(handler);
        }
        self.clean_up(0);
        self.b.end(InstData::new(Op::Throw, &[]), []);
    }

    /// Ends the block with a return.
    pub fn leave_function(&mut self) {
        let result = match self.shape.gives {
            Gives::Nothing => None,
            Gives::Number => Some(self.b.get(self.sum)),
            Gives::Owned | Gives::Unowned => Some(self.owned()),
        };
        self.give_back(result, |_, result| result);
    }

    /// Ends the block by returning a number or an owned object, which `last` may change after the cleanups.
    pub fn give_back(&mut self, result: Option<Value>, last: impl FnOnce(&mut Self, Value) -> Value) {
        self.clean_up(0);
        let result = result.map(|result| last(self, result));
        if self.shape.gives == Gives::Unowned {
            let offers = self.world.handshake && !self.dice.one_in(6);
            self.b.rc(if offers { RcOp::AutoreleaseRv } else { RcOp::Autorelease }, result.as_slice());
        }
        self.b.ret(result.as_slice());
    }
}
