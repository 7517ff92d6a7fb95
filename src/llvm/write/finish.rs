//! What [`Finish`](super::Finish) asks for, as far as it changes instructions and not only their marks.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::Writer;
use super::callees::needs_no_marker;
use super::plan::{Plan, is_no_code};
use crate::ir::{Block, Cfg, Effects, Function, Inst, InstData, Op, RcOp, Type, Value, ValueDef};
use crate::llvm::source::{Role, Traits};

impl Plan<'_> {
    pub fn finish(&mut self, writer: &Writer) {
        let (body, finish) = (self.body, writer.finish);
        let unwanted = |&(inst, data): &(Inst, &InstData)| match data.op {
            Op::Copy => finish.marks && body.traits(inst).contains(Traits::CAST),
            Op::Keep => finish.contract,
            Op::Nop => finish.contract && body.traits(inst).contains(Traits::MARKER),
            _ => false,
        };
        let mut removed: Vec<_> = self.function.placed().filter(unwanted).map(|(inst, _)| inst).collect();
        if !removed.is_empty() {
            removed.iter().for_each(|&inst| self.forward(inst));
            removed.sort_unstable();
            self.remove_where(|inst| removed.binary_search(&inst).is_ok());
        }
        if finish.contract {
            self.split_after_bundles();
            if writer.marker.is_some() {
                self.insert_markers(writer);
            }
            self.reuse_results(writer);
        }
    }

    /// The code generator puts an invoke's attached call first in the normal block, which must be its own.
    fn split_after_bundles(&mut self) {
        if self.bundles.is_empty() {
            return;
        }
        let degrees = self.in_degrees();
        for block in self.function.blocks.keys() {
            if let Some(normal) = self.function.blocks[block].edges.first()
                && degrees[normal.to.index()] > 1
                && self.bundles.contains_key(&self.function.terminator(block))
            {
                self.function.split_edge(block, 0);
            }
        }
    }

    fn insert_markers(&mut self, writer: &Writer) {
        let (body, degrees, mut due) = (self.body, self.in_degrees(), Vec::new());
        for (block, data) in self.function.blocks.iter() {
            for (position, &call) in data.insts.iter().enumerate() {
                let data = &self.function.insts[call];
                if (data.call().is_some() || data.rc().is_some_and(RcOp::defines))
                    && !self.bundles.contains_key(&call)
                    && let Some((home, at)) = self.receiver(block, position, &degrees)
                {
                    let (before, rest) = self.function.blocks[home].insts.split_at(at);
                    let mut between =
                        before.iter().rev().take_while(|&&inst| is_no_code(self.function.insts[inst].op));
                    let marked = between.any(|&inst| body.traits(inst).contains(Traits::HANDSHAKE));
                    let mentions = body.piece(rest[0]).map_or(&[][..], |piece| body.mentions(piece));
                    let mut callees =
                        mentions.iter().filter(|mention| matches!(mention.role, Role::Callee(_)));
                    if !marked && !callees.any(|callee| needs_no_marker(callee.span.of(writer.source.text))) {
                        due.push(rest[0]);
                    }
                }
            }
        }
        due.sort_unstable();
        for block in self.function.blocks.keys().filter(|_| !due.is_empty()) {
            for inst in std::mem::take(&mut self.function.blocks[block].insts) {
                if due.binary_search(&inst).is_ok() {
                    let marker = self.function.derive_inst(InstData::new(Op::Nop, &[]), None, inst);
                    self.markers.insert(marker);
                    self.function.blocks[block].insts.push(marker);
                }
                self.function.blocks[block].insts.push(inst);
            }
        }
    }

    /// Makes each use of an object use the latest runtime call that returned it. That frees a register, makes
    /// `autorelease_rv; ret` a tail call, and follows a stack block that a retain has moved to the heap.
    ///
    /// It adds no instruction, so nothing comes between the halves of a handshake. The outcome depends only
    /// on which object a value is, so a second run changes nothing.
    fn reuse_results(&mut self, writer: &Writer) {
        let mut any = false;
        for block in self.function.blocks.keys() {
            for position in 0..self.function.blocks[block].insts.len() {
                let inst = self.function.blocks[block].insts[position];
                let data = &self.function.insts[inst];
                let Some(op) = data.rc().filter(|op| op.forwards()) else { continue };
                any = true;
                let returns = || writer.callees.of(op).is_some_and(|callee| callee.result.is_some());
                if data.result.is_none() && !self.has_text(inst) && returns() {
                    self.function.insts[inst].result =
                        Some(self.function.add_value(ValueDef::Result(inst), Type::Ptr));
                }
            }
        }
        if any {
            Reuse::run(&mut self.function);
        }
    }
}

struct Reuse {
    /// By value: the first name of its object.
    roots: Vec<Value>,
    /// By root: the latest result that dominates the point in hand.
    latest: Vec<Option<Value>>,
    /// What `latest` was before each change, and the block that made it.
    undo: Vec<(Block, Value, Option<Value>)>,
}

impl Reuse {
    fn run(function: &mut Function) {
        let cfg = Cfg::new(function);
        let roots = function.values.keys().map(|value| function.resolve(value)).collect();
        let mut reuse = Self { roots, latest: vec![None; function.values.len()], undo: Vec::new() };
        for &block in cfg.order() {
            reuse.find_roots(function, &cfg, block);
        }
        // A preorder of the dominator tree, from lists of children.
        let (mut first_child, mut sibling) =
            (vec![None; function.blocks.len()], vec![None; function.blocks.len()]);
        for &block in cfg.order() {
            if let Some(parent) = cfg.idom(block) {
                sibling[block.index()] = first_child[parent.index()].replace(block);
            }
        }
        let mut stack = vec![function.entry()];
        while let Some(block) = stack.pop() {
            stack.extend(sibling[block.index()].into_iter().chain(first_child[block.index()]));
            while let Some((_, root, before)) = reuse.undo.pop_if(|change| !cfg.dominates(change.0, block)) {
                reuse.latest[root.index()] = before;
            }
            reuse.rewrite(function, block);
        }
    }

    fn root(&self, function: &Function, value: Value) -> Value {
        self.roots[function.resolve(value).index()]
    }

    fn find_roots(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        let params = &function.blocks[block].params;
        let pointers =
            || params.iter().enumerate().filter(|(_, param)| function.values[**param].ty == Type::Ptr);
        let forward = || cfg.preds(block).iter().all(|edge| cfg.rank(edge.from) < cfg.rank(block));
        if block != function.entry() && pointers().nth(1).is_some() && forward() {
            let mut phis = HashMap::new();
            for (index, &param) in pointers() {
                let incoming =
                    cfg.preds(block).iter().map(|&edge| self.root(function, function[edge].args[index]));
                self.roots[param.index()] = *phis.entry(incoming.collect::<Vec<_>>()).or_insert(param);
            }
        }
        for data in function.blocks[block].insts.iter().map(|&inst| &function.insts[inst]) {
            if let Some(result) = data.result
                && (matches!(data.op, Op::Copy) || data.rc().is_some_and(|op| op.forwards()))
            {
                self.roots[result.index()] = self.root(function, data.args[0]);
            }
        }
    }

    fn rewrite(&mut self, function: &mut Function, block: Block) {
        for position in 0..function.blocks[block].insts.len() {
            let inst = function.blocks[block].insts[position];
            for index in 0..function.insts[inst].args.len() {
                let data = &function.insts[inst];
                let root = self.root(function, data.args[index]);
                let Some(latest) = self.latest[root.index()] else { continue };
                // The memory of a stack block stays where it is, whatever becomes of the object.
                let as_object = match data.op {
                    Op::Rc(_) | Op::Select | Op::Return => true,
                    Op::Call(_) => data.effects.contains(Effects::RELEASES),
                    Op::Store => index == 1,
                    _ => false,
                };
                let is_slot = || function.producer(root).is_some_and(|data| matches!(data.op, Op::Alloca));
                if !matches!(data.op, Op::Nop) && (as_object || !is_slot()) {
                    function.insts[inst].args[index] = latest;
                }
            }
            let data = &function.insts[inst];
            if let Some(result) = data.result.filter(|_| data.rc().is_some_and(|op| op.forwards()))
                && let root = self.roots[result.index()]
                && matches!(function.values[root].def, ValueDef::Param(_) | ValueDef::Result(_))
            {
                self.undo.push((block, root, self.latest[root.index()].replace(result)));
            }
        }
        let mut edges = std::mem::take(&mut function.blocks[block].edges);
        for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = self.latest[self.root(function, *arg).index()].unwrap_or(*arg);
        }
        function.blocks[block].edges = edges;
    }
}
