//! Expressions that yield an object or null, in three strengths:
//!
//! - *owned*: with a reference of its own, which the user must get rid of;
//! - *held*: alive until a local is assigned or leaves its scope;
//! - *fleeting*: alive until the next barrier.
//!
//! No expression assigns to a local in a register, and only owned ones contain barriers.

use super::body::{Body, Entry};
use super::world::{Gives, INT, Power};
use crate::ir::{InstData, Op, RcOp, Type, Value};

/// Past this depth of statements and expressions, nothing more is nested.
pub const NESTING: usize = 5;

impl Body<'_> {
    /// `slots` allows the value of a local in a stack slot, which a callee that has the address may assign.
    pub(super) fn held(&mut self, slots: bool) -> Value {
        let usable = |entry: &Entry| match entry {
            Entry::Local(..) | Entry::Lent(_) => true,
            Entry::Slot(..) | Entry::CallersSlot(_) => slots,
            _ => false,
        };
        match self.dice.any(self.scope.iter().copied().filter(usable).rev().take(4)) {
            Some(Entry::Local(variable, _)) => self.b.get(variable),
            Some(Entry::Lent(object)) => object,
            Some(Entry::Slot(slot, _) | Entry::CallersSlot(slot)) => self.b.load(slot, Type::Ptr),
            _ => self.static_object(),
        }
    }

    fn static_object(&mut self) -> Value {
        if self.dice.one_in(2) {
            return self.b.global(self.world.inert);
        }
        let constant = self.b.global(self.world.constant);
        self.b.load(constant, Type::Ptr)
    }

    /// Held, but under another name or through an immutable field.
    pub(super) fn derived(&mut self) -> Value {
        let object = self.held(false);
        match (self.dice.below(6), self.world.immutable) {
            (0, _) => self.b.value(InstData::new(Op::Copy, &[object]), Type::Ptr),
            (1, _) => {
                let (condition, other) = (self.condition(), self.held(false));
                self.b.select(condition, object, other)
            }
            (2, _) => self.phi(|this| {
                if this.world.nulls && this.dice.one_in(4) { this.b.null() } else { this.held(false) }
            }),
            (3 | 4, Some(offset)) => {
                self.unless_null_value(object, |this| this.load_immutable(object, offset))
            }
            _ => object,
        }
    }

    pub(super) fn fleeting(&mut self) -> Value {
        self.nesting += 1;
        let object = match if self.nesting > NESTING { self.dice.below(5) } else { self.dice.below(14) } {
            0..=2 => self.held(true),
            3 | 4 => {
                let global = self.b.global(self.dice.pick(&self.world.globals));
                self.b.load(global, Type::Ptr)
            }
            5..=7 => {
                let parent = self.fleeting();
                self.unless_null_value(parent, |this| this.load_field(parent))
            }
            8 => self.phi(Self::fleeting),
            9 => {
                let (condition, a, b) = (self.condition(), self.fleeting(), self.fleeting());
                self.b.select(condition, a, b)
            }
            10 if self.may(Power::CallsUnseen) => {
                let parent = self.fleeting();
                self.b.call(self.world.peek, &[parent]).expect("it returns an object")
            }
            11 if self.world.nulls && self.dice.one_in(2) => self.b.null(),
            11 => self.static_object(),
            _ => self.derived(),
        };
        self.nesting -= 1;
        object
    }

    pub(super) fn owned(&mut self) -> Value {
        self.nesting += 1;
        let object = match if self.nesting > NESTING { self.dice.below(2) } else { self.dice.below(16) } {
            1 | 2 if self.may(Power::CallsUnseen) => {
                self.b.call(self.world.alloc, &[]).expect("it returns an object")
            }
            3..=6
                if let Some(callee) = self.callee(|gives| matches!(gives, Gives::Owned | Gives::Unowned)) =>
            {
                self.call(callee).expect("it returns an object")
            }
            7 => self.phi(Self::owned),
            8 if self.dice.one_in(2) => self.select_owned(),
            9 if self.world.handshake => {
                let object = self.owned();
                self.b.rc(RcOp::AutoreleaseRv, &[object]);
                self.b.rc(RcOp::RetainRv, &[object]);
                object
            }
            10 if self.may(Power::Writes) => {
                let (new, global) = (self.owned(), self.b.global(self.dice.pick(&self.world.globals)));
                let old = self.b.load(global, Type::Ptr);
                self.b.store(global, new);
                old
            }
            11 if let Some(give) = self.world.give.filter(|_| self.may(Power::CallsUnseen)) => {
                // Under a new name, of which no reference has gone to a phi or select: that would be a round trip.
                let global = self.b.global(self.dice.pick(&self.world.globals));
                let object = self.b.load(global, Type::Ptr);
                self.b.retain(object);
                if self.dice.one_in(2) {
                    self.b.call(self.world.stir.id, &[]);
                }
                self.b.call(give, &[object]);
                self.drop_temporary(object);
                object
            }
            _ => self.retained(),
        };
        self.nesting -= 1;
        object
    }

    fn retained(&mut self) -> Value {
        let object = self.fleeting();
        let returns =
            self.world.runtime.operation(RcOp::Retain).is_some_and(|retain| retain.returns_argument);
        match self.dice.below(16) {
            0 if returns => return self.b.value(InstData::new(Op::Rc(RcOp::Retain), &[object]), Type::Ptr),
            1 => self.unless_null(object, |this| this.b.retain(object)),
            _ => self.b.retain(object),
        }
        object
    }

    /// Keeps one of two owned objects and releases the other, by selects alone.
    fn select_owned(&mut self) -> Value {
        let a = self.owned();
        self.scope.push(Entry::Temporary(a));
        let b = self.owned();
        self.scope.pop();
        let condition = self.condition();
        let (kept, other) = (self.b.select(condition, a, b), self.b.select(condition, b, a));
        self.drop_temporary(other);
        kept
    }

    /// Null for a null `object`, else the value of `then`.
    fn unless_null_value(&mut self, object: Value, then: impl FnOnce(&mut Self) -> Value) -> Value {
        let (result, null) = (self.b.variable(Type::Ptr), self.b.null());
        self.b.set(result, if self.dice.one_in(4) { object } else { null });
        self.unless_null(object, |this| {
            let value = then(this);
            this.b.set(result, value);
        });
        self.b.get(result)
    }

    fn load_immutable(&mut self, object: Value, offset: i32) -> Value {
        let immutable = !self.world.runtime.immutable_fields.contains(&offset);
        let field = self.b.offset(object, offset);
        self.b.value(InstData::new(Op::Load { immutable }, &[field]), Type::Ptr)
    }

    /// Any field of an object that is not null.
    pub(super) fn load_field(&mut self, object: Value) -> Value {
        if let Some(offset) = self.world.immutable.filter(|_| self.dice.one_in(3)) {
            return self.load_immutable(object, offset);
        }
        let field = self.b.offset(object, self.dice.pick(&self.world.fields));
        self.b.load(field, Type::Ptr)
    }

    /// Adds the number in an object that is not null to the sum.
    pub(super) fn read_tag(&mut self, object: Value) {
        let field = self.b.offset(object, self.world.tag);
        let tag = self.b.load(field, INT);
        self.add_to_sum(tag);
    }

    /// Needs an object alive, but changes nothing that can be seen.
    pub(super) fn touch(&mut self, object: Value) {
        if self.may(Power::CallsUnseen) && self.dice.one_in(2) {
            self.b.call(self.world.touch, &[object]);
        } else {
            self.unless_null(object, |this| {
                let field = this.b.offset(object, this.world.tag);
                this.b.load(field, INT);
            });
        }
    }
}
