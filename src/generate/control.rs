//! Control flow: branches, loops, jumps and handlers.

use super::body::{Body, Entry, Target};
use super::world::{INT, Power};
use crate::ir::{BinaryOp, Block, Comparison, Edge, InstData, Op, Type, Value, Variable};

/// No loop makes more trips.
const TRIPS: usize = 3;

impl Body<'_> {
    /// A small number that is hard to foresee. No barrier.
    pub(super) fn number(&mut self) -> Value {
        if self.may(Power::CallsUnseen) && !self.dice.one_in(4) {
            return self.b.call(self.world.roll, &[]).expect("it returns a number");
        }
        let step = self.dice.pick(&[1, 3, 5]);
        let step = self.int(step);
        self.add_to_sum(step);
        self.b.get(self.sum)
    }

    /// No barrier.
    pub(super) fn condition(&mut self) -> Value {
        if self.dice.one_in(5) {
            let (a, b) = (self.held(true), self.held(true));
            let b = if self.world.nulls && self.dice.one_in(2) { self.b.null() } else { b };
            return self.b.compare(self.dice.pick(&[Comparison::Eq, Comparison::Ne]), a, b);
        }
        let bit = self.dice.pick(&[1, 2]);
        let (number, bit, zero) = (self.number(), self.int(bit), self.int(0));
        let masked = self.b.binary(BinaryOp::And, number, bit);
        self.b.compare(Comparison::Ne, masked, zero)
    }

    /// Fills a block in a scope of its own, and goes on to `next` unless it has jumped elsewhere.
    fn arm(&mut self, block: Block, next: Block, fill: impl FnOnce(&mut Self)) {
        self.b.switch_to(block);
        self.scoped(fill);
        if !self.is_closed() {
            self.b.jump(next, &[]);
        }
    }

    /// At most one arm may end its block.
    pub(super) fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (first, second, join) = (self.b.block(), self.b.block(), self.b.block());
        self.b.branch(condition, first, second);
        self.arm(first, join, then);
        self.arm(second, join, otherwise);
        self.b.switch_to(join);
    }

    /// Skips `then` by a critical edge.
    pub(super) fn when(&mut self, condition: Value, holds: bool, then: impl FnOnce(&mut Self)) {
        let (first, join) = (self.b.block(), self.b.block());
        if holds {
            self.b.branch(condition, first, join)
        } else {
            self.b.branch(condition, join, first)
        }
        self.arm(first, join, then);
        self.b.switch_to(join);
    }

    pub(super) fn unless_null(&mut self, object: Value, then: impl FnOnce(&mut Self)) {
        if !self.world.nulls {
            return self.scoped(then);
        }
        let (null, unequal) = (self.b.null(), self.dice.one_in(2));
        let test = self.b.compare(if unequal { Comparison::Ne } else { Comparison::Eq }, object, null);
        self.when(test, unequal, then);
    }

    /// The value of one of two expressions.
    pub(super) fn phi(&mut self, expression: fn(&mut Self) -> Value) -> Value {
        let (result, condition) = (self.b.variable(Type::Ptr), self.condition());
        let arm = |this: &mut Self| {
            let value = expression(this);
            this.b.set(result, value);
        };
        self.either(condition, arm, arm);
        self.b.get(result)
    }

    pub(super) fn statements(&mut self) {
        for _ in 0..(1 + self.dice.below(3)).min(self.budget) {
            self.statement();
        }
    }

    pub(super) fn branch(&mut self) {
        let condition = self.condition();
        if self.dice.one_in(2) {
            self.either(condition, Self::statements, Self::statements);
        } else {
            self.when(condition, true, Self::statements);
        }
    }

    /// Arms may fall through, and two cases share the edge to the end.
    pub(super) fn switch(&mut self) {
        let (number, blocks) = (self.number(), [(); 3].map(|()| self.b.block()));
        let edges = [0, 1, 2, 2].map(|index| Edge::new(blocks[index], &[]));
        self.b.end(InstData::new(Op::Switch, &[number]), edges);
        let next = self.dice.pick(&blocks[1..]);
        self.arm(blocks[0], next, Self::statements);
        self.arm(blocks[1], blocks[2], Self::statements);
        self.b.switch_to(blocks[2]);
    }

    /// A `break`, `continue`, `return` or `throw`, under a condition.
    pub(super) fn jump(&mut self) {
        let (condition, target) = (self.condition(), self.dice.any(self.targets.iter().copied()));
        let throws = (self.handler.is_some() || self.shape.throws) && self.dice.one_in(3);
        self.when(condition, true, |this| match target {
            _ if throws => this.unwind(),
            Some(target) if !this.dice.one_in(4) => this.go_to(target),
            _ => this.leave_function(),
        });
    }

    /// Ends the block by counting a trip: on to `again`, or to `done` after the last.
    fn count_trip(&mut self, counter: Variable, limit: usize, again: Block, done: Block) {
        let (trips, one, limit) = (self.b.get(counter), self.int(1), self.int(limit));
        let next = self.b.binary(BinaryOp::Add, trips, one);
        self.b.set(counter, next);
        let more = self.b.compare(Comparison::Lt, trips, limit);
        self.b.branch(more, again, done);
    }

    /// A loop that is entered at its test, at its body, or (irreducibly) at either.
    fn repeat(&mut self, fill: impl FnOnce(&mut Self, Target)) {
        let (counter, zero) = (self.b.variable(INT), self.int(0));
        self.b.set(counter, zero);
        let (test, body, done) = (self.b.block(), self.b.block(), self.b.block());
        match self.dice.below(5) {
            0 | 1 => self.b.jump(test, &[]),
            2 | 3 => self.b.jump(body, &[]),
            _ => {
                let condition = self.condition();
                self.b.branch(condition, test, body);
            }
        }
        self.trips *= TRIPS;
        self.b.switch_to(test);
        if self.dice.one_in(4) {
            self.scoped(Self::statements);
        }
        self.count_trip(counter, TRIPS - 1, body, done);
        let [next, out] = [test, done].map(|block| Target { block, depth: self.scope.len() });
        self.targets.extend([next, out]);
        self.arm(body, test, |this| fill(this, out));
        self.targets.truncate(self.targets.len() - 2);
        self.trips /= TRIPS;
        self.b.switch_to(done);
    }

    pub(super) fn plain_loop(&mut self) {
        self.repeat(|this, _| this.statements());
    }

    /// `for (node = ...; node != null; node = node.next)`, with a strong `node`.
    pub(super) fn walk(&mut self) {
        let (first, node, precise) = (self.owned(), self.b.variable(Type::Ptr), self.precision());
        self.b.set(node, first);
        self.scope.push(Entry::Local(node, precise));
        self.repeat(|this, out| {
            if this.dice.one_in(2) {
                this.scoped(Self::statements);
            }
            let current = this.b.get(node);
            if this.world.nulls {
                let null = this.b.null();
                let ended = this.b.compare(Comparison::Eq, current, null);
                this.when(ended, true, |this| this.go_to(out));
            }
            this.read_tag(current);
            let next = this.load_field(current);
            this.b.retain(next);
            this.release(current, precise);
            this.b.set(node, next);
        });
    }

    /// Runs `inner`, under a handler of its own if `catches`.
    pub(super) fn catching(&mut self, catches: bool, inner: impl FnOnce(&mut Self)) {
        if !catches {
            return self.scoped(inner);
        }
        let (catch, join) = (self.b.block(), self.b.block());
        let outer = self.handler.replace(Target { block: catch, depth: self.scope.len() });
        self.arm(self.b.current_block(), join, inner);
        self.handler = outer;
        self.arm(catch, join, Self::statements);
        self.b.switch_to(join);
    }
}
