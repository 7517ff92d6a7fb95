//! Statements. Each leaves the counts balanced, but for the locals that it declares.

use super::body::{Body, Entry};
use super::objects::NESTING;
use super::world::{INT, Power};
use crate::ir::{Call, Effects, InstData, Op, RcOp, Type, Value};

/// A weight, whether it is possible here, and what makes it.
type Choice<'a> = (usize, bool, fn(&mut Body<'a>));

impl<'a> Body<'a> {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let (world, writes, unseen) = (self.world, self.may(Power::Writes), self.may(Power::CallsUnseen));
        let nests = self.nesting + 1 < NESTING && self.budget > 0;
        let choices: [Choice; _] = [
            (12, true, Self::new_local),
            (10, true, Self::assign_local),
            (8, writes, Self::assign_memory),
            (10, true, Self::use_object),
            (8, true, Self::barrier),
            (6, true, Self::use_across_barrier),
            (10, true, Self::plain_call),
            (2, true, Self::call_on_fuel),
            (2, true, Self::release_then_retain),
            (1, true, Self::keep),
            (3, true, Self::jump),
            (6, nests, Self::branch),
            (1, nests, Self::switch),
            (4, nests, Self::plain_loop),
            (3, nests, |this| this.scoped(Self::walk)),
            (3, nests, |this| this.scoped(Self::statements)),
            (2, nests && unseen, |this| this.catching(true, Self::statements)),
            (2, nests && writes && world.pools, Self::pool),
            (2, writes && world.pools, Self::autorelease),
            (3, writes && world.weak, Self::weak),
            (1, unseen && world.closure.is_some(), Self::closure),
            (1, unseen, Self::indirect_call),
            (6, world.has(RcOp::IsUnique), Self::test_uniqueness),
        ];
        let mut weighted = choices
            .iter()
            .filter(|choice| choice.1)
            .flat_map(|choice| std::iter::repeat_n(choice.2, choice.0));
        let chosen = self.dice.below(weighted.clone().count());
        weighted.nth(chosen).expect("the draw is in range")(self);
    }

    fn new_local(&mut self) {
        let object = self.owned();
        self.declare(object);
        if self.dice.one_in(3) {
            // The new local is now likely the only owner.
            self.barrier();
            self.touch(object);
        }
    }

    fn assign_local(&mut self) {
        let writes = self.may(Power::Writes);
        let is_local = |it: &Entry| {
            matches!(it, Entry::Local(..) | Entry::Slot(..)) || writes && matches!(it, Entry::CallersSlot(_))
        };
        match self.dice.any(self.scope.iter().copied().filter(is_local)) {
            Some(Entry::Local(variable, precise)) => {
                let (new, old) = (self.owned(), self.b.get(variable));
                self.b.set(variable, new);
                self.release(old, precise);
            }
            Some(Entry::Slot(slot, precise)) => self.assign(slot, precise),
            Some(Entry::CallersSlot(slot)) => self.assign(slot, true),
            _ => self.new_local(),
        }
    }

    fn assign_memory(&mut self) {
        let precise = self.precision() || self.dice.one_in(2);
        if self.dice.one_in(2) {
            let global = self.b.global(self.dice.pick(&self.world.globals));
            return self.assign(global, precise);
        }
        let object = self.held(false);
        self.unless_null(object, |this| {
            if this.dice.one_in(4) {
                let (field, sum) = (this.b.offset(object, this.world.tag), this.b.get(this.sum));
                return this.b.store(field, sum);
            }
            let field = this.b.offset(object, this.dice.pick(&this.world.fields));
            this.assign(field, precise);
        });
    }

    /// A strong assignment, in one of its several orders.
    fn assign(&mut self, address: Value, precise: bool) {
        let order = self.dice.below(6);
        let new = if order < 3 { self.owned() } else { self.fleeting() };
        if order == 3 && self.world.has(RcOp::StoreStrong) {
            self.b.rc(RcOp::StoreStrong, &[address, new]);
            return;
        }
        let old = self.b.load(address, Type::Ptr);
        if order == 4 && self.dice.one_in(2) {
            self.b.store(address, new);
            self.b.retain(new);
            return self.release(old, precise);
        }
        if order >= 3 {
            self.b.retain(new);
        }
        if self.dice.one_in(5) {
            self.release(old, precise);
            return self.b.store(address, new);
        }
        self.b.store(address, new);
        if self.dice.one_in(4) {
            self.scope.push(Entry::Temporary(old));
            self.barrier();
            self.scope.pop();
            if self.dice.one_in(2) {
                self.touch(old);
            }
        }
        self.release(old, precise);
    }

    fn use_object(&mut self) {
        let object = self.fleeting();
        if self.dice.one_in(3) {
            self.unless_null(object, |this| this.read_tag(object))
        } else {
            self.touch(object)
        }
    }

    /// Something that may free objects, but assigns to no local.
    fn barrier(&mut self) {
        match self.dice.below(8) {
            0 if self.may(Power::Writes) => {
                let (flag, sum) = (self.b.global(self.world.flag), self.b.get(self.sum));
                let store = InstData::new(Op::Store, &[flag, sum]);
                self.b.push(InstData { effects: store.effects | Effects::SYNCS, ..store }, None);
            }
            2.. if self.may(Power::CallsUnseen) => _ = self.call(&self.world.stir),
            _ if self.may(Power::Writes) => {
                let (new, global) = (self.fleeting(), self.b.global(self.dice.pick(&self.world.globals)));
                let old = self.b.load(global, Type::Ptr);
                self.b.retain(new);
                self.b.store(global, new);
                self.b.release(old);
            }
            _ => self.use_object(),
        }
    }

    /// Relies on a local through another name, or through an address inside its object.
    fn use_across_barrier(&mut self) {
        let object = self.derived();
        if self.dice.one_in(3) {
            return self.unless_null(object, |this| {
                let inside = this.b.offset(object, this.world.tag);
                this.barrier();
                let tag = this.b.load(inside, INT);
                this.add_to_sum(tag);
            });
        }
        self.barrier();
        self.touch(object);
    }

    fn plain_call(&mut self) {
        match self.callee(|_| true) {
            Some(callee) => self.call_and_use(callee),
            None => self.use_object(),
        }
    }

    fn indirect_call(&mut self) {
        let closure = self.held(true);
        self.b.push(InstData::new(Op::Call(Call::default()), &[closure, closure]), None);
    }

    /// For a moment the object has only its other owner: a local, or a global that it was just stored in.
    fn release_then_retain(&mut self) {
        let (object, precise) = (self.held(true), self.precision());
        self.b.retain(object);
        if self.may(Power::Writes) && self.dice.one_in(2) {
            let global = self.b.global(self.dice.pick(&self.world.globals));
            let old = self.b.load(global, Type::Ptr);
            self.b.store(global, object);
            self.release(old, true);
            self.release(object, precise);
            self.b.retain(object);
        } else {
            self.release(object, precise);
            if self.dice.one_in(2) {
                self.barrier();
            }
            self.b.retain(object);
            self.declare(object);
        }
    }

    fn keep(&mut self) {
        let object = self.held(true);
        self.b.push(InstData::new(Op::Keep, &[object]), None);
    }

    fn pool(&mut self) {
        self.scoped(|this| {
            let token = this.rc_value(RcOp::PoolPush, &[]);
            this.scope.push(Entry::Pool(token));
            if this.dice.one_in(2) {
                this.autorelease();
            }
            this.statements();
        });
    }

    fn autorelease(&mut self) {
        let fused = self.world.has(RcOp::RetainAutorelease) && self.dice.one_in(5);
        let object = if fused { self.fleeting() } else { self.owned() };
        self.b.rc(if fused { RcOp::RetainAutorelease } else { RcOp::Autorelease }, &[object]);
        if self.dice.one_in(2) {
            self.barrier();
            self.touch(object);
        }
    }

    /// An object may die early, so what a weak slot yields is only touched, unless it is sure to be alive.
    fn weak(&mut self) {
        let slots = self
            .scope
            .iter()
            .filter_map(|entry| if let Entry::Weak(slot) = entry { Some(*slot) } else { None });
        let slot = self.dice.any(slots).unwrap_or_else(|| {
            let (slot, object) = (self.alloca(), self.fleeting());
            self.b.rc(RcOp::InitWeak, &[slot, object]);
            self.scope.push(Entry::Weak(slot));
            slot
        });
        let sure = self.dice.one_in(3).then(|| self.held(true));
        if let Some(object) = sure {
            self.b.rc(RcOp::StoreWeak, &[slot, object]);
        }
        for _ in 0..self.dice.below(3) {
            if self.dice.one_in(2) {
                self.barrier();
            }
            self.scoped(|this| this.load_weak(slot, sure.is_some()));
        }
        if let Some(object) = sure {
            self.b.push(InstData::new(Op::Keep, &[object]), None);
        }
    }

    fn load_weak(&mut self, mut slot: Value, sure: bool) {
        let copy = if sure { RcOp::CopyWeak } else { self.dice.pick(&[RcOp::CopyWeak, RcOp::MoveWeak]) };
        if self.world.has(copy) && self.dice.one_in(4) {
            let (from, to) = (slot, self.alloca());
            self.b.rc(copy, &[to, from]);
            if copy == RcOp::MoveWeak {
                // A move need not clear its source, so nothing may depend on that.
                let null = self.b.null();
                self.b.rc(RcOp::StoreWeak, &[from, null]);
            }
            self.scope.push(Entry::Weak(to));
            slot = to;
        }
        let pooled = self.world.has(RcOp::LoadWeak) && self.dice.one_in(3);
        let object = self.rc_value(if pooled { RcOp::LoadWeak } else { RcOp::LoadWeakRetained }, &[slot]);
        self.scope.extend((!pooled).then_some(if sure {
            Entry::Temporary(object)
        } else {
            Entry::Unsure(object)
        }));
        if self.dice.one_in(3) {
            self.barrier();
        }
        if sure { self.unless_null(object, |this| this.read_tag(object)) } else { self.touch(object) }
    }

    /// A closure on the stack with one strong capture, which is passed on and perhaps copied.
    fn closure(&mut self) {
        let Some(class) = self.world.closure else { return };
        let (closure, class, captured) = (self.alloca(), self.b.global(class), self.owned());
        let (capture, precise) = (self.b.offset(closure, 32), self.precision());
        self.b.store(closure, class);
        self.b.store(capture, captured);
        let copy = (self.world.has(RcOp::RetainBlock) && self.dice.one_in(2))
            .then(|| self.rc_value(RcOp::RetainBlock, &[closure]));
        let called = copy.unwrap_or(closure);
        self.b.push(InstData::new(Op::Call(Call::default()), &[called, called]), None);
        copy.into_iter().for_each(|copy| self.drop_temporary(copy));
        let captured = self.b.load(capture, Type::Ptr);
        self.release(captured, precise);
    }

    /// Where no object may die early, a unique one is updated in place, even in a field that is else immutable.
    fn test_uniqueness(&mut self) {
        let is_local = |entry: &Entry| matches!(entry, Entry::Local(..));
        let Some(Entry::Local(variable, _)) = self.dice.any(self.scope.iter().copied().filter(is_local))
        else {
            return;
        };
        let new = self.owned();
        let object = self.b.get(variable);
        let exact = !self.world.imprecise && !self.world.pools;
        let field = self.world.runtime.immutable_fields.first().filter(|_| exact && self.may(Power::Writes));
        let unique = self.rc_value(RcOp::IsUnique, &[object]);
        let update = |this: &mut Self| match field {
            Some(&offset) => {
                let field = this.b.offset(object, offset);
                let old = this.b.load(field, Type::Ptr);
                this.b.store(field, new);
                this.b.release(old);
            }
            None => {
                this.touch(object);
                this.drop_temporary(new);
            }
        };
        self.either(unique, update, |this| this.drop_temporary(new));
    }
}
