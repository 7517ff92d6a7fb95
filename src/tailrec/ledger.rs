//! How many references the function holds under each name, where its own operations account for all of them.
//!
//! The count at a point is what is still given up on the way to a return. It is believed only if every path agrees,
//! and if it comes out right at the definition: then no call or store has passed a reference unseen.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::flow::{base, sources};
use super::{calls, is_inert, root};
use crate::analysis::Context;
use crate::ir::{Block, Cfg, Edge, FuncId, Function, InstData, Op, Ownership, RcOp, Value, ValueDef};
use crate::runtime::Passing;

/// The most roots that are followed at once. Further ones are not believed.
const MAX_ROOTS: usize = 64;
/// How many instructions the search for an owner may visit.
const MAX_VISITS: usize = 32;

/// The roots whose count is not zero.
#[derive(Clone, Default)]
struct Counts(SmallVec<[(Value, i32); 6]>);

impl Counts {
    fn get(&self, root: Value) -> i32 {
        self.0.iter().find(|entry| entry.0 == root).map_or(0, |entry| entry.1)
    }

    fn take(&mut self, root: Value) -> i32 {
        self.0.iter().position(|entry| entry.0 == root).map_or(0, |index| self.0.swap_remove(index).1)
    }

    fn add(&mut self, root: Value, delta: i32) {
        let count = self.take(root) + delta;
        self.0.extend((count != 0).then_some((root, count)));
    }
}

/// The conventions that the counts are to bear out.
pub struct Conventions {
    /// By parameter: it comes with a reference.
    pub consumes: Vec<bool>,
    /// The result comes with a reference.
    pub gives: bool,
    /// A caller retains the result, so it must be alive when it is returned.
    pub retains_result: bool,
}

pub struct Ledger<'a> {
    id: FuncId,
    function: &'a Function,
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    conventions: &'a Conventions,
    /// By block that can return: the counts at its end, and at its start.
    blocks: Vec<Option<[Counts; 2]>>,
    /// The roots whose counts do not add up, or that reach a phi of that kind.
    unbalanced: FixedBitSet,
    /// The roots that start with a reference of unknown origin.
    unproven: FixedBitSet,
}

impl<'a> Ledger<'a> {
    pub fn new(
        id: FuncId,
        function: &'a Function,
        context: &'a Context,
        cfg: &'a Cfg,
        conventions: &'a Conventions,
    ) -> Self {
        let (blocks, none) =
            (vec![None; function.blocks.len()], FixedBitSet::with_capacity(function.values.len()));
        let mut ledger = Self {
            id,
            function,
            context,
            cfg,
            conventions,
            blocks,
            unbalanced: none.clone(),
            unproven: none,
        };
        let returns = |&&block: &&Block| function.insts[function.terminator(block)].op == Op::Return;
        let mut work: Vec<_> =
            cfg.order().iter().filter(returns).map(|&block| (block, Counts::default())).collect();
        while let Some((block, end)) = work.pop() {
            if let Some([known, _]) = &ledger.blocks[block.index()] {
                let differ =
                    known.0.iter().chain(&end.0).filter(|entry| known.get(entry.0) != end.get(entry.0));
                differ.for_each(|entry| ledger.unbalanced.insert(entry.0.index()));
                continue;
            }
            let start = ledger.count_block(block, end.clone());
            work.extend(
                cfg.preds(block).iter().map(|&edge| (edge.from, ledger.before_edge(&function[edge], &start))),
            );
            ledger.blocks[block.index()] = Some([end, start]);
        }
        let start = ledger.blocks[0].clone().unwrap_or_default()[1].clone();
        for (&param, &consumed) in function.blocks[function.entry()].params.iter().zip(&conventions.consumes)
        {
            if start.get(param) != i32::from(consumed) {
                ledger.unbalanced.insert(param.index());
            }
        }
        ledger.spread_doubt();
        ledger
    }

    /// Takes the counts from the end of a block to its start.
    fn count_block(&mut self, block: Block, mut counts: Counts) -> Counts {
        for inst in self.function.blocks[block].insts.iter().rev().map(|&inst| &self.function.insts[inst]) {
            if let Some((result, born)) = inst.result.map(|result| (result, counts.take(result))) {
                let owned = match &inst.op {
                    Op::Call(call) => self.context.callee(call).contract.result == Ownership::Owned,
                    op => matches!(op, Op::Rc(RcOp::RetainBlock | RcOp::LoadWeakRetained)),
                };
                if born != i32::from(owned) {
                    let unseen = born == 1 && inst.call().is_some();
                    if unseen { &mut self.unproven } else { &mut self.unbalanced }.insert(result.index());
                }
            }
            self.undo(inst, &mut counts);
            while counts.0.len() > MAX_ROOTS {
                self.unbalanced.extend(counts.0.pop().map(|entry| entry.0.index()));
            }
        }
        counts
    }

    /// Takes the counts from after an instruction to before it.
    fn undo(&self, inst: &InstData, counts: &mut Counts) {
        for (index, &arg) in inst.args.iter().enumerate() {
            let (given, object) = (self.gives_up(inst, index), root(self.function, arg));
            if given != 0 && !is_inert(self.function, self.context, object) {
                counts.add(object, given);
            }
        }
    }

    /// How many references to one of its operands an instruction takes from the function.
    fn gives_up(&self, inst: &InstData, index: usize) -> i32 {
        let function = self.function;
        let on_stack =
            || function.producer(base(function, inst.args[0])).is_some_and(|it| it.op == Op::Alloca);
        i32::from(match &inst.op {
            Op::Rc(op) if index == 0 => return -self.context.runtime.net(*op),
            Op::Store => index == 1 && function.values[inst.args[1]].ty.holds_pointer() && !on_stack(),
            Op::Call(_) if calls(self.id, inst) => self.conventions.consumes.get(index) == Some(&true),
            Op::Call(call) => {
                self.context.callee(call).contract.passing(index, call.sret).contains(Passing::TAKES)
            }
            Op::Return => self.conventions.gives,
            _ => false,
        })
    }

    /// The counts at the start of an edge: each phi's go back to its input.
    fn before_edge(&self, edge: &Edge, after: &Counts) -> Counts {
        let mut counts = after.clone();
        let carried: Vec<_> =
            self.function.blocks[edge.to].params.iter().map(|&phi| counts.take(phi)).collect();
        for (input, count) in edge.args.iter().map(|&arg| root(self.function, arg)).zip(carried) {
            if !is_inert(self.function, self.context, input) {
                counts.add(input, count);
            }
        }
        counts
    }

    /// A phi that does not add up taints its inputs, and a doubtful input leaves the phi's reference unproven.
    fn spread_doubt(&mut self) {
        let mut links = Vec::new();
        for &block in self.cfg.order() {
            let Some([_, start]) = &self.blocks[block.index()] else { continue };
            for &edge in self.cfg.preds(block) {
                for (&phi, &arg) in self.function.blocks[block].params.iter().zip(&self.function[edge].args) {
                    if start.get(phi) < 0 {
                        self.unbalanced.insert(phi.index());
                    }
                    let input = root(self.function, arg);
                    if start.get(phi) > 0 && start.get(input) < 0 {
                        self.unproven.insert(phi.index());
                    }
                    if !is_inert(self.function, self.context, input) {
                        links.push((phi.index(), input.index(), start.get(phi) > 0));
                    }
                }
            }
        }
        for round in 0.. {
            let mut changed = false;
            for &(phi, input, carries) in &links {
                let spent = round >= MAX_VISITS;
                changed |= (spent || self.unbalanced.contains(phi)) && !self.unbalanced.put(input);
                changed |= carries && !self.is_proven(Value::new(input)) && !self.unproven.put(phi);
            }
            if !changed || round > MAX_VISITS {
                break;
            }
        }
    }

    pub fn is_balanced(&self, root: Value) -> bool {
        !self.unbalanced.contains(root.index())
    }

    fn is_proven(&self, root: Value) -> bool {
        self.is_balanced(root) && !self.unproven.contains(root.index())
    }

    /// Whether the function's own references cover every use of a parameter and of its `dependents`, from the
    /// instruction of index `from` in the entry block on.
    pub fn protects(&self, param: Value, dependents: &FixedBitSet, from: usize) -> bool {
        let (function, mut exposed) = (self.function, Vec::new());
        let cover = Cover { ledger: self, param, dependents };
        for &block in self.cfg.order() {
            let data = &function.blocks[block];
            let insts = data.insts.iter().map(|&inst| &function.insts[inst]);
            let Some([end, _]) = &self.blocks[block.index()] else {
                // No counts are known where no return lies ahead, so any loss of a reference may be the last.
                let loses =
                    |inst: &InstData| cover.operands(inst).any(|(index, _)| self.gives_up(inst, index) > 0);
                exposed.extend(insts.clone().position(loses).map(|index| (block, index + 1)));
                continue;
            };
            let ends = data
                .edges
                .iter()
                .filter(|edge| self.blocks[edge.to.index()].is_none() && end.get(param) <= 0);
            exposed.extend(ends.map(|edge| (edge.to, 0)));
            let mut counts = end.clone();
            for inst in insts.skip(if block == function.entry() { from } else { 0 }).rev() {
                inst.result.map(|result| counts.take(result));
                // A callee needs throughout what it does not consume.
                let lent = inst.call().is_none_or(|_| cover.covers(inst, &counts));
                self.undo(inst, &mut counts);
                if !lent || inst.call().is_none() && !cover.covers(inst, &counts) {
                    return false;
                }
            }
            let exit = &function.insts[function.terminator(block)];
            let bare = exit.op == Op::Return && super::build::offer(function, block).is_none();
            if bare && self.conventions.retains_result && cover.operands(exit).next().is_some() {
                return false;
            }
        }
        let mut seen = FixedBitSet::with_capacity(function.blocks.len());
        while let Some((block, from)) = exposed.pop() {
            if from > 0 || !seen.put(block.index()) {
                let data = &function.blocks[block];
                if data.insts[from..].iter().any(|&inst| cover.uses(&function.insts[inst]).next().is_some()) {
                    return false;
                }
                exposed.extend(data.edges.iter().map(|edge| (edge.to, 0)));
            }
        }
        self.is_balanced(param) && self.blocks[0].is_some()
    }
}

/// The question whether what leans on one parameter has an owner in the function.
struct Cover<'a> {
    ledger: &'a Ledger<'a>,
    param: Value,
    dependents: &'a FixedBitSet,
}

impl Cover<'_> {
    /// The operands that lean on the parameter, with their indices.
    fn operands(&self, inst: &InstData) -> impl Iterator<Item = (usize, Value)> {
        let roots = inst.args.iter().map(|&arg| root(self.ledger.function, arg)).enumerate();
        roots.filter(|(_, root)| self.dependents.contains(root.index()))
    }

    /// Those that must be alive. One whose reference is given up is alive by that reference.
    fn uses(&self, inst: &InstData) -> impl Iterator<Item = Value> {
        let touches = !matches!(
            inst.op,
            Op::Nop | Op::Copy | Op::Offset(_) | Op::Select | Op::Compare(_) | Op::Binary(_) | Op::Return
        );
        self.operands(inst).filter(move |it| touches && self.ledger.gives_up(inst, it.0) <= 0).map(|it| it.1)
    }

    fn covers(&self, inst: &InstData, counts: &Counts) -> bool {
        counts.get(self.param) > 0 || self.uses(inst).all(|value| self.has_owner(value, counts))
    }

    fn has_owner(&self, value: Value, counts: &Counts) -> bool {
        let function = self.ledger.function;
        let mut work: SmallVec<[Value; 8]> = smallvec::smallvec![value];
        for _ in 0..MAX_VISITS {
            let Some(value) = work.pop() else { return true };
            match function.values[value].def {
                _ if !self.dependents.contains(value.index()) => {}
                _ if counts.get(value) > 0 && self.ledger.is_proven(value) => {}
                ValueDef::Result(inst) if function.insts[inst].op != Op::Alloca => {
                    work.extend(
                        sources(function, &function.insts[inst]).iter().map(|&arg| root(function, arg)),
                    );
                }
                _ => return false,
            }
        }
        false
    }
}
