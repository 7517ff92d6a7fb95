//! Lays the result beside the input, block by block and instruction by instruction.
//!
//! The proof runs on the result's graph, which is the input's with some edges split. Instructions that must
//! be in both are paired in order. Whether their operands agree is settled later, when roots are known.

use std::ops::Range;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::fault::{FaultKind, Flaw, Proof, Site};
use super::likeness::{self, Constant};
use super::link::Pair;
use crate::ir::{Block, Cfg, Edge, EdgeId, Effects, Function, Inst, InstData, Op, RcOp, Value, ValueDef};

/// An instruction of one side, or of both. Between two of both, the input's come first.
#[derive(Clone, Copy)]
pub struct Row {
    pub before: Option<Inst>,
    pub after: Option<Inst>,
}

/// What a block of the result stands for.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Unreached,
    Block(Block),
    Edge(EdgeId),
}

/// The two functions as one.
pub struct Aligned<'a> {
    pub pair: Pair<'a>,
    /// The graph of the result.
    pub cfg: Cfg,
    rows: Vec<Row>,
    blocks: Vec<(Place, Range<usize>)>,
    /// For each value of the input, and of the result, the value that it is a copy of.
    pub plain: [Vec<Value>; 2],
    /// For each plain value of the result, the same value in the input.
    twins: Vec<Option<Value>>,
    constants: HashMap<Constant, Value>,
}

/// Whether the result is the first operand under another name.
pub fn is_copy(op: Op) -> bool {
    matches!(op, Op::Copy | Op::Offset(Some(0))) || matches!(op, Op::Rc(op) if op.forwards())
}

/// Whether either side may have it without the other.
fn floats(data: &InstData) -> bool {
    is_copy(data.op) || matches!(data.op, Op::Keep | Op::Nop)
}

/// Whether the result may lack it. The proof still looks into a missing operation of the runtime.
fn is_removable(data: &InstData) -> bool {
    match data.op {
        Op::Rc(op) => !matches!(op, RcOp::StoreStrong | RcOp::IsUnique),
        Op::Pad | Op::Store => false,
        Op::Call(_) => Effects::READS.contains(data.effects),
        _ => (Effects::READS | Effects::TRAPS).contains(data.effects),
    }
}

pub fn is_constant(def: ValueDef) -> bool {
    !matches!(def, ValueDef::Param(_) | ValueDef::Result(_) | ValueDef::Alias(_))
}

fn plain_values(function: &Function) -> Vec<Value> {
    let source = |value: Value| match function.values[value].def {
        ValueDef::Alias(other) => Some(other),
        ValueDef::Result(inst) if is_copy(function.insts[inst].op) => {
            function.insts[inst].args.first().copied()
        }
        _ => None,
    };
    let mut plain: Vec<Value> = function.values.keys().collect();
    let (mut seen, mut chain) = (vec![false; plain.len()], Vec::new());
    for mut value in function.values.keys() {
        // Copies can form a cycle in unreachable code.
        while let Some(next) = source(value).filter(|_| !std::mem::replace(&mut seen[value.index()], true)) {
            chain.push(std::mem::replace(&mut value, next));
        }
        let end = plain[value.index()];
        chain.drain(..).for_each(|copy| plain[copy.index()] = end);
    }
    plain
}

/// For each block, how many blocks in a row from it have one way in and a jump out.
fn corridors(function: &Function, cfg: &Cfg) -> Vec<u32> {
    let mut lengths = vec![0; function.blocks.len()];
    for &block in cfg.order().iter().rev() {
        if cfg.preds(block).len() == 1 && function.insts[function.terminator(block)].op == Op::Jump {
            lengths[block.index()] = 1 + lengths[function.blocks[block].edges[0].to.index()];
        }
    }
    lengths
}

impl<'a> Aligned<'a> {
    pub fn new(pair: Pair<'a>) -> Proof<Self> {
        let mut aligned = Self {
            pair,
            cfg: Cfg::new(pair.after),
            rows: Vec::with_capacity(pair.before.insts.len() + pair.after.insts.len()),
            blocks: vec![(Place::Unreached, 0..0); pair.after.blocks.len()],
            plain: [plain_values(pair.before), plain_values(pair.after)],
            twins: vec![None; pair.after.values.len()],
            constants: HashMap::with_capacity(pair.before.values.len() / 2),
        };
        aligned.pair_constants();
        aligned.pair_blocks()?;
        for rank in 0..aligned.cfg.order().len() {
            let (block, start) = (aligned.cfg.order()[rank], aligned.rows.len());
            aligned.pair_params(block)?;
            aligned.pair_insts(block)?;
            aligned.blocks[block.index()].1 = start..aligned.rows.len();
        }
        Ok(aligned)
    }

    /// Whether an edge leads back to a block.
    pub fn is_header(&self, block: Block) -> bool {
        self.cfg.preds(block).iter().any(|pred| self.cfg.rank(pred.from) >= self.cfg.rank(block))
    }

    pub fn rows(&self, block: Block) -> &[Row] {
        &self.rows[self.blocks[block.index()].1.clone()]
    }

    /// The block of the input, unless this one only splits an edge.
    pub fn original(&self, block: Block) -> Option<Block> {
        if let Place::Block(old) = self.blocks[block.index()].0 { Some(old) } else { None }
    }

    /// The input's parameters for a block.
    pub fn params(&self, block: Block) -> &'a [Value] {
        self.original(block).map_or(&[], |old| &self.pair.before.blocks[old].params)
    }

    /// The input's edge that an edge of the result is, or is a part of.
    pub fn edge(&self, edge: EdgeId) -> &'a Edge {
        &self.pair.before[self.edge_id(edge)]
    }

    /// The value of the input that a value of the result is.
    pub fn twin(&self, value: Value) -> Option<Value> {
        self.twins[self.plain[1][value.index()].index()]
    }

    /// Every operand that both sides have, as the input and the result name it.
    pub fn operands(&self, mut each: impl FnMut(Value, Value, Block, Inst) -> Proof) -> Proof {
        let Pair { before, after, .. } = self.pair;
        let mut position = vec![0; before.values.len()];
        for &block in self.cfg.order() {
            for (old, new) in self.rows(block).iter().filter_map(|row| row.before.zip(row.after)) {
                let mut args = before.insts[old].args.iter().zip(&after.insts[new].args);
                args.try_for_each(|(&a, &b)| each(a, b, block, new))?;
            }
            self.params(block).iter().enumerate().for_each(|(index, param)| position[param.index()] = index);
            for &pred in self.cfg.preds(block) {
                for (param, &arg) in after.blocks[block].params.iter().zip(&after[pred].args) {
                    if let Some(twin) = self.twins[param.index()] {
                        let old = self.edge(pred).args[position[twin.index()]];
                        each(old, arg, pred.from, after.terminator(pred.from))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn edge_id(&self, edge: EdgeId) -> EdgeId {
        match self.blocks[edge.from.index()].0 {
            Place::Edge(old) => old,
            Place::Block(from) => EdgeId { from, ..edge },
            Place::Unreached => unreachable!("a block is placed before its edges are followed"),
        }
    }

    /// Equal constants get one plain value.
    fn pair_constants(&mut self) {
        let Pair { before, after, .. } = self.pair;
        let mut first = Vec::from_iter(before.values.keys());
        for (value, _) in before.values.iter().filter(|(_, data)| is_constant(data.def)) {
            first[value.index()] = *self.constants.entry(Constant::of(&self.pair, 0, value)).or_insert(value);
        }
        self.plain[0].iter_mut().for_each(|plain| *plain = first[plain.index()]);
        for (value, data) in after.values.iter().filter(|(_, data)| is_constant(data.def)) {
            self.twins[value.index()] = match before.values.get(value) {
                Some(old) if old == data && self.pair.foreign().is_none() => Some(first[value.index()]),
                _ => self.constants.get(&Constant::of(&self.pair, 1, value)).copied(),
            };
        }
    }

    fn pair_blocks(&mut self) -> Proof {
        let Pair { before, after, .. } = self.pair;
        let lengths =
            self.pair.foreign().map(|_| [corridors(before, &Cfg::new(before)), corridors(after, &self.cfg)]);
        let is_split = |old: Block, new: Block| match &lengths {
            None => new.index() >= before.blocks.len(),
            Some([olds, news]) => {
                let (_, body) = after.blocks[new].insts.split_last().expect("a block has a terminator");
                news[new.index()] > olds[old.index()] && body.iter().all(|&inst| floats(&after.insts[inst]))
            }
        };
        let mut taken = vec![false; before.blocks.len()];
        self.blocks[0].0 = Place::Block(before.entry());
        for &from in self.cfg.order() {
            let mismatch = Flaw::new(FaultKind::Mismatch, from, Site::After(after.terminator(from)));
            let edges = &after.blocks[from].edges;
            if edges.len() != self.original(from).map_or(1, |old| before.blocks[old].edges.len()) {
                return Err(mismatch);
            }
            for (index, edge) in (0..).zip(edges) {
                let id = self.edge_id(EdgeId { from, index });
                let old = &before[id];
                let place = if is_split(old.to, edge.to) { Place::Edge(id) } else { Place::Block(old.to) };
                let is_first = self.blocks[edge.to.index()].0 == Place::Unreached;
                let fits = match place {
                    _ if self.original(from).is_some() && old.kind != edge.kind => false,
                    Place::Block(old) if is_first => !std::mem::replace(&mut taken[old.index()], true),
                    Place::Block(_) => self.blocks[edge.to.index()].0 == place,
                    _ => is_first,
                };
                if !fits {
                    return Err(mismatch);
                }
                self.blocks[edge.to.index()].0 = place;
            }
        }
        Ok(())
    }

    /// Whether two operands can be told apart already.
    fn differ(&self, old: Value, new: Value) -> bool {
        let old = self.plain[0][old.index()];
        let may_be_replaced = self
            .pair
            .before
            .producer(old)
            .is_some_and(|data| data.rc().is_some_and(|op| op != RcOp::PoolPush));
        self.twin(new).is_some_and(|twin| twin != old && !may_be_replaced)
    }

    /// The result may lack dead parameters. One that it adds has no twin, so nothing can use it.
    fn pair_params(&mut self, block: Block) -> Proof {
        let (olds, news) = (self.params(block), &self.pair.after.blocks[block].params);
        let mut rest = 0..olds.len();
        for (index, new) in news.iter().enumerate() {
            let fits = |&old: &usize| {
                let differs = |&pred: &EdgeId| {
                    self.differ(self.edge(pred).args[old], self.pair.after[pred].args[index])
                };
                olds.len() - old <= news.len() - index || !self.cfg.preds(block).iter().any(differs)
            };
            self.twins[new.index()] = rest.find(fits).map(|old| olds[old]);
        }
        if block == self.pair.after.entry() && olds.len() != news.len() {
            return Err(Flaw::new(
                FaultKind::Mismatch,
                block,
                Site::After(self.pair.after.terminator(block)),
            ));
        }
        Ok(())
    }

    fn pair_insts(&mut self, block: Block) -> Proof {
        let Pair { before, after, .. } = self.pair;
        let news = &after.blocks[block].insts[..];
        let olds = self.original(block).map(|old| &before.blocks[old].insts[..]);
        let (mut old_start, mut new_start) = (0, 0);
        for (new_end, &new) in news.iter().enumerate() {
            let (data, is_last) = (&after.insts[new], new_end + 1 == news.len());
            // Where ids are shared, a `keep` that is still there tells the order of what is around it.
            let is_kept = data.op == Op::Keep
                && self.pair.foreign().is_none()
                && olds.is_some_and(|olds| olds[old_start..].contains(&new));
            if floats(data) && !is_kept {
                continue;
            }
            let mismatch = Flaw::new(FaultKind::Mismatch, block, Site::After(new));
            let Some(olds) = olds else {
                if data.op != Op::Jump {
                    return Err(mismatch);
                }
                self.rows.extend(news.iter().map(|&inst| Row { before: None, after: Some(inst) }));
                break;
            };
            let mut old_end = old_start;
            let old = loop {
                let (old, is_old_last) = (olds[old_end], old_end + 1 == olds.len());
                let may_skip =
                    !is_old_last && (floats(&before.insts[old]) || is_removable(&before.insts[old]));
                if is_old_last == is_last && self.matches(old, new, may_skip.then(|| &olds[old_end + 1..])) {
                    break old;
                }
                if !may_skip {
                    return Err(Flaw { cause: Some((block, Site::Before(old))), ..mismatch });
                }
                old_end += 1;
            };
            self.rows
                .extend(olds[old_start..old_end].iter().map(|&inst| Row { before: Some(inst), after: None }));
            self.rows
                .extend(news[new_start..new_end].iter().map(|&inst| Row { before: None, after: Some(inst) }));
            self.rows.push(Row { before: Some(old), after: Some(new) });
            if let Some(result) = data.result {
                self.twins[result.index()] = before.insts[old].result;
            }
            (old_start, new_start) = (old_end + 1, new_end + 1);
        }
        Ok(())
    }

    /// `later` is what follows `old` in its block, if `old` may have been removed instead.
    fn matches(&self, old: Inst, new: Inst, later: Option<&[Inst]>) -> bool {
        let Pair { before, after, .. } = self.pair;
        let (a, b) = (&before.insts[old], &after.insts[new]);
        let agrees =
            |old: Inst| !before.insts[old].args.iter().zip(&b.args).any(|(&a, &b)| self.differ(a, b));
        match (a.op, b.op) {
            (Op::Store, Op::Rc(RcOp::StoreStrong)) | (Op::Rc(RcOp::StoreStrong), Op::Store) => {
                !(a.effects | b.effects).contains(Effects::SYNCS)
            }
            (Op::Rc(RcOp::InitWeak), Op::Store) => {
                after.values[self.plain[1][b.args[1].index()]].def == ValueDef::Null
                    && !self.differ(a.args[0], b.args[0])
            }
            _ if !likeness::same(&self.pair, old, new) => false,
            _ if self.pair.foreign().is_none()
                && before.insts.get(new).is_some_and(|kept| kept.op == a.op) =>
            {
                old == new
            }
            _ if self.pair.foreign().is_none() && a.rc().is_none() => old == new,
            // Operands may differ in name alone, so they only choose among candidates.
            _ => {
                let mut run =
                    later.unwrap_or_default().iter().take_while(|&&inst| is_removable(&before.insts[inst]));
                agrees(old) || !run.any(|&other| agrees(other) && likeness::same(&self.pair, other, new))
            }
        }
    }
}
