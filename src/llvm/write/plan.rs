//! A changed function, brought into the shape in which it is printed.

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use hashbrown::{HashMap, HashSet};

use super::Writer;
use crate::ir::{Block, EdgeKind, Function, Inst, Op, RcOp, Value, ValueDef};
use crate::llvm::source::{Body, Role, Traits};

pub struct Plan<'w> {
    pub body: &'w Body,
    /// A copy to work on.
    pub function: Function,
    /// The blocks to print, in order.
    pub order: Vec<Block>,
    /// The calls that keep a bundle, and its operation now.
    pub bundles: HashMap<Inst, RcOp>,
    /// The new instructions that are markers of the handshake.
    pub markers: HashSet<Inst>,
    /// By block, the pad of its funclet. Empty if there are no funclets.
    pub funclets: Vec<Option<Value>>,
}

impl<'w> Plan<'w> {
    pub fn new(writer: &Writer, function: &Function, body: &'w Body) -> Self {
        let mut plan = Self {
            body,
            function: function.clone(),
            order: Vec::with_capacity(function.blocks.len()),
            bundles: HashMap::new(),
            markers: HashSet::new(),
            funclets: Vec::new(),
        };
        plan.bypass_empty_blocks();
        let traits = body.insts.iter().fold(Traits::empty(), |all, piece| all | piece.traits);
        if traits.contains(Traits::BUNDLED) {
            plan.fold_bundles();
            plan.bypass_empty_blocks();
        }
        if traits.contains(Traits::HANDSHAKE) {
            plan.tie_markers();
        }
        plan.finish(writer);
        plan.part_double_edges();
        plan.order_blocks();
        plan.drop_empty_phis();
        if traits.contains(Traits::FUNCLET) {
            plan.find_funclets();
            plan.renew_moved_calls();
        }
        plan
    }

    fn is_new(&self, block: Block) -> bool {
        block.index() >= self.body.blocks.len()
    }

    /// Whether an instruction is printed from its own text.
    pub fn has_text(&self, inst: Inst) -> bool {
        self.body.piece(inst).is_some_and(|piece| {
            let same = match (piece.op, self.function.insts[inst].op) {
                (Op::Call(_), Op::Call(_)) | (Op::Load { .. }, Op::Load { .. }) => true,
                (before, now) => before == now,
            };
            same && !piece.traits.contains(Traits::ATTACHED)
        })
    }

    pub fn in_degrees(&self) -> Vec<u32> {
        let mut degrees = vec![0; self.function.blocks.len()];
        self.function
            .blocks
            .values()
            .flat_map(|block| &block.edges)
            .for_each(|edge| degrees[edge.to.index()] += 1);
        degrees
    }

    /// Leads the edges past the new blocks that hold only a jump.
    fn bypass_empty_blocks(&mut self) {
        if self.function.blocks.len() == self.body.blocks.len() {
            return;
        }
        let degrees = self.in_degrees();
        for from in self.function.blocks.keys() {
            for index in 0..self.function.blocks[from].edges.len() {
                while let Some(edge) = self.function.blocks[from].edges.get(index)
                    && let (middle, data) = (edge.to, &self.function.blocks[edge.to])
                    && self.is_new(middle)
                    && middle != from
                    && degrees[middle.index()] == 1
                    && data.params.is_empty()
                    && matches!(data.insts[..], [only] if matches!(self.function.insts[only].op, Op::Jump))
                    && let Some(onward) = self.function.blocks[middle].edges.pop()
                {
                    let edge = &mut self.function.blocks[from].edges[index];
                    (edge.to, edge.args) = (onward.to, onward.args);
                }
            }
        }
    }

    /// The value behind aliases and copies.
    pub fn strip_copies(&self, value: Value) -> Value {
        let mut value = self.function.resolve(value);
        while let Some(copy) = self.function.producer(value).filter(|data| matches!(data.op, Op::Copy)) {
            value = self.function.resolve(copy.args[0]);
        }
        value
    }

    /// Where the caller's half of the handshake stands, if it directly follows the call at this position.
    pub fn receiver(&self, block: Block, position: usize, degrees: &[u32]) -> Option<(Block, usize)> {
        let (function, data) = (&self.function, &self.function.blocks[block]);
        let result = function.insts[data.insts[position]].result?;
        let (block, start) = match data.edges.first() {
            Some(normal) if position + 1 == data.insts.len() => (normal.to, 0),
            _ => (block, position + 1),
        };
        let rest = &function.blocks[block].insts[start..];
        let distance = rest.iter().position(|&inst| !is_no_code(function.insts[inst].op))?;
        let next = &function.insts[rest[distance]];
        (receives(next.op)
            && (start > 0 || degrees[block.index()] == 1)
            && self.strip_copies(next.args[0]) == result)
            .then_some((block, start + distance))
    }

    /// Removes an instruction's result in favour of its first operand.
    pub fn forward(&mut self, inst: Inst) {
        let data = &self.function.insts[inst];
        if let Some(result) = data.result {
            self.function.values[result].def = ValueDef::Alias(data.args[0]);
        }
    }

    pub fn remove_where(&mut self, unwanted: impl Fn(Inst) -> bool) {
        self.function.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| !unwanted(inst)));
    }

    /// Turns the operation after a call that had a bundle back into one. A call that loses its bundle also
    /// loses the marker that kept its result used.
    fn fold_bundles(&mut self) {
        let (body, degrees) = (self.body, self.in_degrees());
        let mut folded = FixedBitSet::with_capacity(self.function.insts.len());
        let mut kept = FixedBitSet::with_capacity(self.function.values.len());
        for block in self.function.blocks.keys() {
            for position in 0..self.function.blocks[block].insts.len() {
                let call = self.function.blocks[block].insts[position];
                if body.traits(call).contains(Traits::BUNDLED)
                    && let Some((home, at)) = self.receiver(block, position, &degrees)
                    && let inst = self.function.blocks[home].insts[at]
                    && let Some(op) = self.function.insts[inst].rc().filter(|_| !self.has_text(inst))
                {
                    self.bundles.insert(call, op);
                    self.forward(inst);
                    folded.insert(inst.index());
                    kept.extend(self.function.insts[call].result.map(Value::index));
                }
            }
        }
        let bundled = body.insts.iter().filter(|piece| piece.traits.contains(Traits::BUNDLED));
        let lost: HashSet<_> = bundled
            .filter_map(|piece| piece.result)
            .filter(|result| !kept.contains(result.index()))
            .collect();
        let is_idle = |inst| {
            let names_lost = |role| matches!(role, Role::Extra(value) if lost.contains(&value));
            body.piece(inst).is_some_and(|piece| {
                piece.traits.contains(Traits::MARKER)
                    && body
                        .mentions(piece)
                        .iter()
                        .any(|it| it.span.start > piece.span.start && names_lost(it.role))
            })
        };
        self.remove_where(|inst| folded.contains(inst.index()) || !lost.is_empty() && is_idle(inst));
    }

    /// Keeps each marker of the handshake in front of its operation, and drops one that has lost it.
    fn tie_markers(&mut self) {
        let (body, insts) = (self.body, &self.function.insts);
        let is_marker =
            |inst: Inst| matches!(insts[inst].op, Op::Nop) && body.traits(inst).contains(Traits::HANDSHAKE);
        for block in self.function.blocks.values_mut() {
            let old = std::mem::take(&mut block.insts);
            for (position, &inst) in old.iter().enumerate() {
                let next = || {
                    old[position + 1..].iter().find(|&&next| is_marker(next) || !is_no_code(insts[next].op))
                };
                if !is_marker(inst) || next().is_some_and(|&next| receives(insts[next].op)) {
                    block.insts.push(inst);
                } else if let [before @ .., last] = &block.insts[..]
                    && receives(insts[*last].op)
                    && !before.last().is_some_and(|&other| is_marker(other))
                {
                    block.insts.insert(block.insts.len() - 1, inst);
                }
            }
        }
    }

    /// A phi has one value for each predecessor, so edges that share both ends must agree.
    fn part_double_edges(&mut self) {
        let mut first_edge = Vec::new();
        for from in self.function.blocks.keys() {
            for index in 0..self.function.blocks[from].edges.len() {
                let (function, edges) = (&self.function, &self.function.blocks[from].edges);
                if edges.len() == 1 || edges[index].args.is_empty() {
                    continue;
                }
                first_edge.resize(function.blocks.len(), None);
                let seen = &mut first_edge[edges[index].to.index()];
                let (_, first) =
                    *seen.insert(seen.filter(|&(block, _)| block == from).unwrap_or((from, index)));
                let value = |&arg: &Value| function.values[function.resolve(arg)];
                let same = |(a, b): (&Value, &Value)| match value(a).def {
                    ValueDef::Param(_) => function.resolve(*a) == function.resolve(*b),
                    _ => value(a) == value(b),
                };
                if edges[index].kind == EdgeKind::Normal
                    && !edges[first].args.iter().zip(&edges[index].args).all(same)
                {
                    self.function.split_edge(from, index);
                }
            }
        }
    }

    /// The old blocks in their order, each followed by the new ones that it leads to.
    fn order_blocks(&mut self) {
        let (function, degrees) = (&self.function, self.in_degrees());
        let (mut listed, mut stack) = (vec![false; function.blocks.len()], Vec::new());
        for (block, text) in function.blocks.keys().zip(&self.body.blocks) {
            let emptied = || function.blocks[block].insts.iter().all(|&inst| !self.has_text(inst));
            if block.index() > 0
                && degrees[block.index()] == 0
                && !text.address_taken
                && (text.had_preds || emptied())
            {
                continue;
            }
            stack.push(block);
            while let Some(block) = stack.pop() {
                self.order.push(block);
                for edge in function.blocks[block].edges.iter().rev() {
                    if self.is_new(edge.to) && !std::mem::replace(&mut listed[edge.to.index()], true) {
                        stack.push(edge.to);
                    }
                }
            }
        }
    }

    /// Older versions of LLVM have no phi without values.
    fn drop_empty_phis(&mut self) {
        let mut entered = vec![false; self.function.blocks.len()];
        for edge in self.order.iter().flat_map(|&block| &self.function.blocks[block].edges) {
            entered[edge.to.index()] = true;
        }
        for (block, text) in self.function.blocks.keys().zip(&self.body.blocks) {
            if text.had_preds && !entered[block.index()] {
                self.function.blocks[block].params.clear();
            }
        }
    }

    /// A runtime call that has left its block may have left its funclet, so its text no longer holds.
    fn renew_moved_calls(&mut self) {
        for block in self.function.blocks.keys() {
            for position in 0..self.function.blocks[block].insts.len() {
                let inst = self.function.blocks[block].insts[position];
                let home = || self.body.blocks.partition_point(|text| text.first <= inst.as_u32()) - 1;
                if self.function.insts[inst].rc().is_some()
                    && self.has_text(inst)
                    && self.funclets[home()] != self.funclets[block.index()]
                {
                    let data = self.function.insts[inst].clone();
                    let (result, new) = (data.result, self.function.derive_inst(data, None, inst));
                    self.function.insts[new].result = result;
                    self.function.blocks[block].insts[position] = new;
                }
            }
        }
    }

    fn find_funclets(&mut self) {
        let function = &self.function;
        self.funclets = vec![None; function.blocks.len()];
        let (mut seen, mut stack) = (vec![false; function.blocks.len()], vec![(function.entry(), None)]);
        let parent = |pad: Value| function.producer(pad)?.args.first().copied();
        while let Some((block, mut pad)) = stack.pop() {
            if std::mem::replace(&mut seen[block.index()], true) {
                continue;
            }
            let (first, last) = (function.blocks[block].insts[0], function.terminator(block));
            if self.body.traits(first).contains(Traits::FUNCLET) {
                pad = function.insts[first].result;
            }
            self.funclets[block.index()] = pad;
            if self.body.traits(last).contains(Traits::CATCH_RETURN) {
                // Past the `catchpad` and its `catchswitch`.
                pad = pad.and_then(parent).and_then(parent).filter(|&pad| function.producer(pad).is_some());
            }
            stack.extend(function.blocks[block].edges.iter().map(|edge| (edge.to, pad)));
        }
    }
}

pub fn is_no_code(op: Op) -> bool {
    matches!(op, Op::Nop | Op::Copy)
}

/// Whether this is the caller's half of the return handshake.
pub fn receives(op: Op) -> bool {
    matches!(op, Op::Rc(RcOp::RetainRv | RcOp::ClaimRv))
}
