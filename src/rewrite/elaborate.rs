//! Turns an extracted plan into edits. An operation that the plan keeps on its edge stays the same instruction.

use smallvec::SmallVec;

use super::Changes;
use super::problem::{Problem, Spot};
use super::solve::Plan;
use crate::analysis::{Facts, Pos};
use crate::edit::{Edit, Target};
use crate::egraph::language::Action;
use crate::egraph::menu::Menu;
use crate::egraph::shape::{Operand, Operation, SiteFacts};
use crate::ir::{Args, InstData, Op, RcOp};

/// Adds a plan's edits and rules to `changes`. Returns whether there were any.
pub fn elaborate(facts: &Facts, problem: &Problem, menu: &Menu, plan: &Plan, changes: &mut Changes) -> bool {
    let (first_edit, first_rule) = (changes.edits.len(), changes.rules.len());
    let mut out = Elaborator { facts, problem, changes };
    for edge in 0..problem.shape.edges.len() {
        let chain = plan.chain(problem, menu, edge);
        if !chain.same {
            out.edge(edge, &menu.ops_of(chain).iter().map(|&(op, _)| op).collect::<SmallVec<[_; 4]>>());
            out.changes.rules.extend(menu.rules_of(chain));
        }
    }
    if changes.edits.len() == first_edit {
        return false;
    }
    changes
        .rules
        .extend(menu.choices.iter().zip(&plan.choices).filter_map(|(all, &chosen)| all[chosen].rule));
    let mut used = changes.rules.split_off(first_rule);
    used.sort_unstable();
    used.dedup();
    changes.rules.append(&mut used);
    true
}

struct Elaborator<'a> {
    facts: &'a Facts<'a>,
    problem: &'a Problem,
    changes: &'a mut Changes,
}

impl Elaborator<'_> {
    fn edge(&mut self, edge: usize, mut chain: &[Operation]) {
        let shape = &self.problem.shape;
        let real = shape.edges[edge].op_indices().filter(|&index| shape.ops[index].1);
        let all: SmallVec<[(Operation, Pos); 4]> =
            real.map(|index| (shape.ops[index].0, self.problem.members[index])).collect();

        // Of equal operations the first retains and the last releases stay, so counts are as high as they can be.
        let mut members = &all[..];
        let mut spot = self.problem.places[edge].spot;
        while let ([kept, rest @ ..], [(op, pos), others @ ..]) = (chain, members)
            && kept == op
            && op.action != Action::RELEASE
        {
            (chain, members) = (rest, others);
            spot = spot.map(|spot| if shape.is_thread { spot } else { Spot::Before(pos + 1) });
        }
        let mut removed: SmallVec<[Pos; 4]> = SmallVec::new();
        for &(op, pos) in members.iter().rev() {
            match chain.split_last() {
                Some((&last, rest)) if last == op && (shape.is_thread || removed.is_empty()) => {
                    chain = rest;
                    spot = spot.map(|spot| if shape.is_thread { spot } else { Spot::Before(pos) });
                }
                _ => removed.push(pos),
            }
        }
        // What replaces members of a window goes where the last was, unless it must follow a call or
        // stands for a store, which is part of the skeleton.
        if let (false, Some(&last), Some(&first)) = (shape.is_thread, removed.first(), removed.last()) {
            let accepts =
                matches!(chain, [op, ..] if matches!(op.action, Action::Rc(RcOp::RetainRv | RcOp::ClaimRv)));
            let store = removed.iter().copied().find(|&pos| matches!(self.facts.inst(pos).op, Op::Store));
            spot = Some(Spot::Before(if accepts { first } else { store.unwrap_or(last) }));
        }

        let followers = self.problem.followers.iter().filter(|(member, _)| removed.contains(member));
        for pos in removed.iter().copied().chain(followers.map(|&(_, follower)| follower)) {
            if let Target::Before(block, index) = Spot::Before(pos).target(self.facts) {
                self.changes.edits.push(Edit::Remove(block, index));
            }
            if shape.is_thread && self.facts.inst(pos).precise {
                self.changes.pins.push((self.problem.values[0], pos));
            }
        }
        // A window's release may stand for a precise one on any of its edges, or for a pop.
        let pops = || shape.sites.iter().any(|site| site.facts.contains(SiteFacts::POPS));
        let precise = !shape.is_thread
            && (pops() || self.problem.members.iter().any(|&pos| self.facts.inst(pos).precise));
        for op in chain {
            self.add(op, spot.expect("extraction adds nothing where there is no place"), precise);
        }
    }

    fn add(&mut self, op: &Operation, spot: Spot, precise: bool) {
        let facts = self.facts;
        let value = |operand: &Operand| match *operand {
            Operand::Value(index) => Some(self.problem.values[usize::from(index)]),
            Operand::Int(_) => None,
        };
        let args: Args =
            op.operands[..op.action.arity(facts.context.runtime)].iter().filter_map(value).collect();
        match op.action {
            Action::Rc(rc) if rc.defines() => {
                let data = InstData { result: Some(args[0]), ..InstData::new(Op::Rc(rc), &args[1..]) };
                self.insert(op, spot, data, precise);
            }
            Action::Rc(rc) => self.insert(op, spot, InstData::new(Op::Rc(rc), &args), precise),
            Action::Store => self.insert(op, spot, InstData::new(Op::Store, &args), false),
            Action::Same => self.changes.edits.push(Edit::Alias(args[0], args[1])),
            Action::Reuse => {
                self.changes.edits.extend(self.problem.referent.map(|it| Edit::Alias(args[0], it)))
            }
            Action::OnInputs(rc) => {
                for (edge, input) in facts.phi_inputs(args[0]).filter(|&(_, input)| !facts.is_inert(input)) {
                    if let Some(spot) = Spot::on(facts, input, edge) {
                        self.insert(op, spot, InstData::new(Op::Rc(rc), &[input]), precise);
                    }
                }
            }
        }
    }

    fn insert(&mut self, op: &Operation, spot: Spot, mut data: InstData, precise: bool) {
        let (facts, shape) = (self.facts, &self.problem.shape);
        data.precise = precise && matches!(data.op, Op::Rc(RcOp::Release));
        // It takes its source line from the nearest member of its own kind.
        let at = spot.pos(facts);
        let members = shape.ops.iter().zip(&self.problem.members).filter(|((_, real), _)| *real).take(16);
        let source = members.min_by_key(|&((other, _), pos)| (other.action != op.action, pos.abs_diff(at)));
        let source = facts.layout.at(source.map_or(at, |(_, &pos)| pos));
        let early = shape.is_thread && op.action == Action::RETAIN;
        let times = if let Operand::Int(times) = op.operands[1] { Some(times) } else { None };
        self.changes.edits.push(Edit::Insert { target: spot.target(facts), early, data, times, source });
    }
}
