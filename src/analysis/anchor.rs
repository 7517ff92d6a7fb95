//! Values that something else certainly keeps alive.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Counts, Facts, Pos, Use};
use crate::ir::{InstData, Op, Ownership, Value, ValueDef};

/// How many phis, selects and loads the search for an owner may visit.
const MAX_VISITS: usize = 48;
/// How many owners of owners are asked.
pub const MAX_OWNERS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Anchor {
    #[default]
    None,
    /// Alive for the whole call: a constant, a stack object, a borrowed parameter or a fixed part of one.
    Forever,
    /// Alive as long as this root is.
    Owner(Value),
}

impl Anchor {
    pub fn of(facts: &Facts, root: Value) -> Self {
        let Some(mut work) = parts(facts, root) else {
            return if lives_forever(facts, root) { Self::Forever } else { Self::None };
        };
        let home = facts.origin(root);
        let (mut owner, mut next) = (None, 0);
        while let Some(&value) = work.get(next) {
            next += 1;
            if value == root || lives_forever(facts, value) || work[..next - 1].contains(&value) {
                continue;
            }
            // An owner must be the same object for as long as the root is, so it must come first.
            let comes_first = match facts.function.values[value].def {
                ValueDef::Param(_) if facts.function.producer(root).is_some() => {
                    facts.origin(value) == home || facts.layout.dominates(facts.origin(value), home)
                }
                _ => facts.layout.dominates(facts.origin(value), home),
            };
            if comes_first {
                if owner.replace(value).is_some() {
                    return Self::None;
                }
            } else {
                match parts(facts, value) {
                    Some(more) if work.len() + more.len() <= MAX_VISITS => work.extend(more),
                    _ => return Self::None,
                }
            }
        }
        owner.map_or(Self::Forever, Self::Owner)
    }

    pub fn owner(self) -> Option<Value> {
        if let Self::Owner(owner) = self { Some(owner) } else { None }
    }
}

fn lives_forever(facts: &Facts, root: Value) -> bool {
    match facts.function.values[root].def {
        ValueDef::Result(inst) => matches!(facts.function.insts[inst].op, Op::Alloca),
        ValueDef::Param(_) => facts.convention(root) == Some(Ownership::Borrowed),
        // The host's own constants can be any expression, such as an address made from an integer.
        ValueDef::Constant(_) => false,
        _ => true,
    }
}

/// The roots whose lives together cover that of `root`.
fn parts(facts: &Facts, root: Value) -> Option<SmallVec<[Value; 4]>> {
    match facts.function.producer(root) {
        Some(load @ InstData { op: Op::Load { .. }, .. }) => {
            Some(smallvec::smallvec![container(facts, load)?])
        }
        _ => {
            Some(facts.roots.inputs(facts.function, &facts.layout, root)).filter(|inputs| !inputs.is_empty())
        }
    }
}

/// The object that a load reads a fixed field of.
fn container(facts: &Facts, load: &InstData) -> Option<Value> {
    let address = facts.roots.address(facts.function, load.args[0]);
    let fixed = match facts.function.values[address.base].def {
        _ if facts.roots.slots.get(address.base).is_some() => false,
        _ if load.op == (Op::Load { immutable: true }) => true,
        ValueDef::Global(global) => facts.context.globals[global].constant,
        // A function may still change an object that it made, or that it found to be unique.
        _ => {
            let changes = |event: &super::Event| {
                let inst = facts.inst(event.pos);
                event.has(Use::TESTED)
                    || matches!(inst.op, Op::Store | Op::Rc(crate::ir::RcOp::StoreStrong))
                        && facts.roots.address(facts.function, inst.args[0]).base == address.base
                        && !facts
                            .layout
                            .dominates(event.pos, facts.origin(load.result.unwrap_or(address.base)))
            };
            address.offset.is_some_and(|offset| facts.context.runtime.immutable_fields.contains(&offset))
                && !facts.events.of(address.base).iter().any(changes)
        }
    };
    fixed.then_some(address.base)
}

impl Counts {
    /// Records where each owner is held.
    pub(super) fn map_owners(&mut self, facts: &Facts) {
        for thread in 0..self.roots.len() {
            let owner = self.roots[thread].anchor.owner().and_then(|owner| self.thread_of(owner));
            if let Some(owner) = owner.filter(|&owner| self.roots[owner].held_over.is_none()) {
                self.roots[owner].held_over = Some(self.held_over(facts, owner));
            }
        }
    }

    fn held_over(&self, facts: &Facts, thread: usize) -> Vec<Range<Pos>> {
        let mut ranges: Vec<Range<Pos>> = Vec::new();
        let mut add = |range: Range<Pos>, held: u16| match ranges.last_mut() {
            Some(last) if held == 0 => last.end = last.end.min(range.start.max(last.start)),
            Some(last) if last.end == range.start => last.end = range.end,
            _ if held == 0 || range.is_empty() => {}
            _ => ranges.push(range),
        };
        for index in self.graph.threads[thread].segments.clone() {
            let segment = &self.graph.segments[index];
            let mut at = segment.span.start;
            for event in segment.events.clone() {
                let pos = facts.events.all[event].pos;
                if at < pos {
                    add(at..pos, self.events[event].held_before);
                }
                // Several events at one position must all agree.
                add(at.max(pos)..pos + 1, self.events[event].held_after);
                if self.events[event].held_after == 0 {
                    add(pos..pos + 1, 0);
                }
                at = pos + 1;
            }
            if at < segment.span.end {
                add(at..segment.span.end, self.segments[index].held_end);
            }
        }
        ranges
    }

    /// Whether something else keeps a thread's root alive over all of `range`.
    pub fn is_anchored(&self, thread: usize, range: &Range<Pos>) -> bool {
        let mut anchor = self.roots[thread].anchor;
        for _ in 0..MAX_OWNERS {
            let Some(owner) = anchor.owner().and_then(|owner| self.thread_of(owner)) else { break };
            let held = self.roots[owner].held_over.as_deref().unwrap_or_default();
            let around = held.get(held.partition_point(|it| it.end < range.end));
            if around.is_some_and(|it| it.start <= range.start) {
                return true;
            }
            anchor = self.roots[owner].anchor;
        }
        anchor == Anchor::Forever
    }
}
