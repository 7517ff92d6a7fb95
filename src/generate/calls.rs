//! Calls, with the counting that their conventions need.

use super::body::{Body, Entry};
use super::world::{Gives, Pass, Power, Shape};
use crate::ir::{BinaryOp, RcOp, Value};

impl<'a> Body<'a> {
    /// Whether this function may call a defined one here, fuel aside.
    fn may_call(&self, callee: &Shape) -> bool {
        let handled = !callee.throws || self.shape.throws || self.handler.is_some();
        handled && self.may(callee.power) && self.calls >= self.trips
    }

    /// A function that can be called without fuel.
    pub(super) fn callee(&mut self, wanted: fn(Gives) -> bool) -> Option<&'a Shape> {
        let world = self.world;
        let lower = world
            .functions
            .iter()
            .filter(|it| it.rank < self.shape.rank && wanted(it.gives) && self.may_call(it));
        // The entry has no size of its own, and so leaves the defined functions to its statements.
        let lower: Vec<_> = lower.filter(|_| self.shape.id != world.main.id).collect();
        if !lower.is_empty() && (!self.may(Power::CallsUnseen) || self.dice.one_in(2)) {
            self.calls -= self.trips;
            return Some(self.dice.pick(&lower));
        }
        let allowed = self.may(Power::CallsUnseen);
        self.dice.any(world.unseen.iter().filter(|it| allowed && wanted(it.gives)))
    }

    /// Calls any defined function, this one too, if there is fuel left.
    pub(super) fn call_on_fuel(&mut self) {
        let callee = &self.world.functions[self.dice.below(self.world.functions.len())];
        if self.may_call(callee) {
            self.calls -= self.trips;
            let left = self.has_fuel();
            self.when(left, true, |this| this.call_and_use(callee));
        }
    }

    pub(super) fn call_and_use(&mut self, callee: &Shape) {
        if callee.gives == Gives::Unowned && self.dice.one_in(3) {
            return self.scoped(|this| {
                let result = this.bare_call(callee).expect("it returns an object");
                if this.world.has(RcOp::ClaimRv) && this.dice.one_in(2) {
                    this.b.rc(RcOp::ClaimRv, &[result]);
                } else if this.dice.one_in(2) {
                    this.touch(result);
                }
            });
        }
        match (self.call(callee), callee.gives) {
            (Some(number), Gives::Number) if self.may(Power::CallsUnseen) => {
                _ = self.b.call(self.world.show, &[number])
            }
            (Some(number), Gives::Number) => self.add_to_sum(number),
            (Some(object), _) => {
                if self.dice.one_in(2) {
                    self.touch(object);
                }
                self.drop_temporary(object);
            }
            (None, _) => {}
        }
    }

    /// Calls a function. An object that it returns is owned.
    pub(super) fn call(&mut self, callee: &Shape) -> Option<Value> {
        self.scoped(|this| {
            let result = this.bare_call(callee)?;
            if callee.gives == Gives::Unowned {
                let claims = this.world.handshake && !this.dice.one_in(6);
                this.b.rc(if claims { RcOp::RetainRv } else { RcOp::Retain }, &[result]);
            }
            Some(result)
        })
    }

    /// Stops right after the call, and leaves its temporaries in scope.
    fn bare_call(&mut self, callee: &Shape) -> Option<Value> {
        let mut args = self.arguments(&callee.params);
        if callee.rank.is_some() {
            let one = self.int(1);
            args.push(self.b.binary(BinaryOp::Sub, self.fuel, one));
        }
        let handled = self.shape.throws || self.handler.is_some();
        if !(callee.throws || handled && callee.rank.is_none() && !self.dice.one_in(4)) {
            return self.b.call(callee.id, &args);
        }
        let pad = self.b.block();
        let result = self.b.invoke(callee.id, &args, pad);
        let next = self.b.current_block();
        self.b.switch_to(pad);
        self.b.pad();
        self.unwind();
        self.b.switch_to(next);
        result
    }

    /// Those that take barriers to make come first, so that the others are still alive at the call.
    fn arguments(&mut self, params: &[Pass]) -> Vec<Value> {
        let mut consumed = Vec::new();
        let mut early = |this: &mut Self, pass| {
            let is_slot = |entry: &Entry| matches!(entry, Entry::Slot(..) | Entry::CallersSlot(_));
            if pass == Pass::Slot {
                if let Some(Entry::Slot(slot, _) | Entry::CallersSlot(slot)) =
                    this.dice.any(this.scope.iter().copied().filter(is_slot))
                {
                    return Some(slot);
                }
                let object = this.owned();
                return Some(this.declare_slot(object));
            }
            let bare = this.shape.id == this.world.main.id;
            (pass == Pass::Consumed || this.dice.one_in(3) || bare && pass == Pass::Lent).then(|| {
                let object = this.owned();
                consumed.extend((pass == Pass::Consumed).then_some(this.scope.len()));
                this.scope.push(Entry::Temporary(object));
                object
            })
        };
        let made: Vec<_> = params.iter().map(|&pass| early(self, pass)).collect();
        consumed.into_iter().rev().for_each(|index| _ = self.scope.remove(index));
        let late = |(arg, &pass): (Option<Value>, &Pass)| match arg {
            Some(arg) => arg,
            None if pass == Pass::Protected => self.fleeting(),
            None if self.dice.one_in(3) => self.derived(),
            None => self.held(!params.contains(&Pass::Slot)),
        };
        made.into_iter().zip(params).map(late).collect()
    }

    /// Ends the block with a self call, the cleanups, and a return of its result, an accumulation or another value.
    pub(super) fn recurse(&mut self) {
        let (sum, result) = (self.b.get(self.sum), self.call(self.shape));
        let way = if self.shape.gives == Gives::Number { self.dice.below(5) } else { 0 };
        self.give_back(result, |this, result| match way {
            0 => result,
            1 => sum,
            _ => this.b.binary(
                this.dice.pick(&[BinaryOp::Add, BinaryOp::Mul, BinaryOp::Xor, BinaryOp::Smax]),
                result,
                sum,
            ),
        });
    }
}
