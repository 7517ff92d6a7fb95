//! The difference between two states of a function. It rests on ids alone, which no pass reuses, so it knows
//! nothing about the passes.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Edit, Place};
use crate::ir::{Block, Cfg, Edge, Function, Inst, InstData, Op, Value, ValueDef};

struct Diff<'a, H> {
    before: &'a Function,
    after: &'a Function,
    handle: &'a dyn Fn(Inst) -> Option<H>,
    /// Where each instruction was, if it is still there in some form that edits in place can reach.
    survivors: SecondaryMap<Inst, Option<(Block, u32)>>,
    /// The blocks that [`Edit::SplitEdge`] makes.
    splits: SecondaryMap<Block, bool>,
    /// The old values that the host's instructions go on naming.
    named: SecondaryMap<Value, bool>,
    edits: Vec<Edit<H>>,
}

pub fn diff<H: Clone>(
    before: &Function,
    after: &Function,
    handle: &dyn Fn(Inst) -> Option<H>,
) -> Vec<Edit<H>> {
    let (survivors, splits) = (SecondaryMap::with_capacity(after.insts.len()), SecondaryMap::new());
    let mut diff =
        Diff { before, after, handle, survivors, splits, named: SecondaryMap::new(), edits: Vec::new() };
    if (&before.params, before.result) != (&after.params, after.result) {
        diff.edits.push(Edit::SetConvention { params: after.params.clone(), result: after.result });
    }
    let cfg = Cfg::new(after);
    diff.removals();
    diff.blocks(&cfg);
    // Definitions come before their uses.
    let unreachable = after.blocks.keys().filter(|&block| cfg.rank(block).is_none());
    cfg.order().iter().copied().chain(unreachable).for_each(|block| diff.placements(block));
    after.blocks.keys().for_each(|block| diff.changes_in_place(block));
    diff.replacements();
    diff.edits
}

impl<'a, H: Clone> Diff<'a, H> {
    fn handle(&self, inst: Inst) -> Option<H> {
        self.before.insts.is_valid(inst).then(|| (self.handle)(inst)).flatten()
    }

    /// The handle and the old place of an instruction that survives.
    fn survivor(&self, inst: Inst) -> Option<(H, (Block, u32))> {
        self.survivors[inst].and_then(|place| Some((self.handle(inst)?, place)))
    }

    fn same_values(&self, old: &[Value], new: &[Value]) -> bool {
        let resolve = |&value: &Value| self.after.resolve(value);
        old.iter().map(resolve).eq(new.iter().map(resolve))
    }

    fn same_edge(&self, old: &Edge, new: &Edge) -> bool {
        old.to == new.to && self.same_values(&old.args, &new.args)
    }

    fn resolved(&self, edge: &Edge) -> Edge {
        Edge { args: edge.args.iter().map(|&arg| self.after.resolve(arg)).collect(), ..edge.clone() }
    }

    /// Each operand of an old instruction, with its substitute. One that is replaced everywhere is its own.
    fn operands(&self, inst: Inst) -> impl Iterator<Item = (Value, Value)> + use<'a, H> {
        let (before, after) = (self.before, self.after);
        before.insts[inst].args.iter().zip(&after.insts[inst].args).map(|(&old, &new)| {
            let (old, new) = (before.resolve(old), after.resolve(new));
            (old, if after.resolve(old) == new { old } else { new })
        })
    }

    /// Whether [`Edit::Substitute`] and its like can turn an instruction into its new form.
    fn changes_little(&self, inst: Inst) -> bool {
        let (old, new) = (&self.before.insts[inst], &self.after.insts[inst]);
        let uniform = |(from, to)| from == to || self.operands(inst).all(|it| it.0 != from || it.1 == to);
        (old.op == new.op || old.call().is_some() && new.call().is_some())
            && (old.result, old.args.len()) == (new.result, new.args.len())
            && (old.args == new.args || self.operands(inst).all(uniform))
    }

    fn removals(&mut self) {
        let mut edges = SecondaryMap::<Inst, Option<usize>>::with_capacity(self.after.insts.len());
        for data in self.after.blocks.values() {
            data.insts.iter().for_each(|&inst| edges[inst] = Some(0));
            data.insts.last().into_iter().for_each(|&last| edges[last] = Some(data.edges.len()));
        }
        for (block, data) in self.before.blocks.iter() {
            for (index, &inst) in (0..).zip(&data.insts) {
                let had = if index as usize + 1 == data.insts.len() { data.edges.len() } else { 0 };
                if edges[inst] == Some(had) && self.changes_little(inst) {
                    self.survivors[inst] = Some((block, index));
                } else {
                    self.edits.extend(self.handle(inst).map(Edit::Remove));
                }
            }
        }
    }

    fn blocks(&mut self, cfg: &Cfg) {
        let (before, after) = (self.before, self.after);
        for block in after.blocks.keys().skip(before.blocks.len()) {
            let split = self.split(cfg, block);
            self.splits[block] = split.is_some();
            self.edits.push(split.unwrap_or(Edit::AddBlock(block)));
        }
        for (block, data) in after.blocks.iter() {
            if data.params[..] != *before.blocks.get(block).map_or(&[][..], |old| &old.params) {
                self.edits.push(Edit::SetParams { block, params: data.params.clone() });
            }
        }
    }

    /// The edit that makes a new block, if the block only sits on an old edge.
    fn split(&self, cfg: &Cfg, block: Block) -> Option<Edit<H>> {
        let (data, jump) = (&self.after.blocks[block], self.after.terminator(block));
        let &[way] = cfg.preds(block) else { return None };
        let (terminator, (old, _)) = self.survivor(self.after.terminator(way.from))?;
        let index = way.index as usize;
        let sits = data.params.is_empty()
            && self.after.insts[jump].op == Op::Jump
            && !self.before.insts.is_valid(jump)
            && self.same_edge(&self.before.blocks[old].edges[index], &data.edges[0]);
        sits.then_some(Edit::SplitEdge { terminator, index, block })
    }

    fn placements(&mut self, block: Block) {
        let (after, first) = (self.after, self.edits.len());
        let data = &after.blocks[block];
        let mut at = if self.splits[block] { Place::Split(block) } else { Place::End(block) };
        let mut limit = u32::MAX;
        // Backward, so that the next instruction that stays put is known.
        for (back, &inst) in data.insts.iter().rev().enumerate().skip(self.splits[block].into()) {
            match self.survivor(inst) {
                Some((handle, (old, index))) if old == block && index < limit => {
                    (at, limit) = (Place::Before(handle), index);
                }
                Some((handle, _)) => self.edits.push(Edit::Move { inst: handle, to: at.clone() }),
                None if self.survivors[inst].is_some() => {}
                None => {
                    let new = &after.insts[inst];
                    let args = new.args.iter().map(|&arg| after.resolve(arg)).collect();
                    let edges = data.edges.iter().filter(|_| back == 0).map(|it| self.resolved(it)).collect();
                    let origin = self.handle(inst).or_else(|| self.handle(new.origin?));
                    let data = InstData { args, ..new.clone() };
                    self.edits.push(Edit::Insert { at: at.clone(), data, edges, origin });
                }
            }
        }
        self.edits[first..].reverse();
    }

    fn replacements(&mut self) {
        for old in self.before.values.keys().filter(|&old| self.named[old]) {
            if matches!(self.after.values[old].def, ValueDef::Alias(_)) {
                self.edits.push(Edit::Replace { old, new: self.after.resolve(old) });
            }
        }
    }

    fn changes_in_place(&mut self, block: Block) {
        let (before, after) = (self.before, self.after);
        let mut values = Vec::new();
        for &inst in &after.blocks[block].insts {
            let Some((home, _)) = self.survivors[inst] else { continue };
            let (old, new) = (&before.insts[inst], &after.insts[inst]);
            for (old, new) in self.operands(inst) {
                if old == new { self.named[old] = true } else { values.push((old, new)) }
            }
            let Some(handle) = self.handle(inst) else { continue };
            if !values.is_empty() {
                values.sort_unstable_by_key(|&(old, _): &(Value, Value)| old.index());
                values.dedup();
                self.edits
                    .push(Edit::Substitute { inst: handle.clone(), values: std::mem::take(&mut values) });
            }
            if let Some(&call) = new.call().filter(|_| old.op != new.op) {
                self.edits.push(Edit::SetCall { inst: handle.clone(), call });
            }
            if new.precise && !old.precise {
                self.edits.push(Edit::MakePrecise(handle.clone()));
            }
            if inst == after.terminator(block) {
                let pairs = before.blocks[home].edges.iter().zip(&after.blocks[block].edges);
                for (index, (old, new)) in pairs.enumerate() {
                    if self.splits[new.to] || self.same_edge(old, new) {
                        old.args.iter().for_each(|&arg| self.named[before.resolve(arg)] = true);
                    } else {
                        let edge = self.resolved(new);
                        self.edits.push(Edit::SetEdge { terminator: handle.clone(), index, edge });
                    }
                }
            }
        }
    }
}
