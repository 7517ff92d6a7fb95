//! What can be done only once a whole body is read: labels, phis, and the check of dominance.

use cranelift_entity::EntityRef;

use super::body::Reader;
use super::undefined;
use crate::ir::{
    Args, Block, BlockData, Cfg, Edge, EdgeId, EdgeKind, Effects, Inst, InstData, Op, Value, ValueDef,
};
use crate::llvm::lex::{Parsed, Span, fault};
use crate::llvm::source::{Mention, Role};

impl Reader<'_, '_> {
    pub fn link(&mut self) -> Parsed<()> {
        self.resolve_labels()?;
        self.pass_phi_arguments()?;
        self.check_dominance()?;
        self.place_attached();
        Ok(())
    }

    fn resolve_labels(&mut self) -> Parsed<()> {
        let (text, locals) = (self.text, &self.scratch.locals);
        for local in locals {
            if !local.defined {
                return undefined(text, local.token);
            }
            if local.value.is_some() && local.block.is_some() {
                return fault(local.token.span.start, "this name is a label, but is used as a value");
            }
        }
        for Mention { span, role } in &mut self.body.mentions {
            if let Role::Edge(_, block) | Role::From(block) = role {
                let Some(found) = locals[block.index()].block else {
                    return fault(span.start, format!("`{}` is not a label", span.of(text)));
                };
                *block = found;
            }
            if let Role::Edge(_, block) = *role {
                if block.index() == 0 {
                    return fault(span.start, "no branch may lead to the entry block");
                }
                self.body.blocks[block.index()].had_preds = true;
            }
        }
        for block in self.function.blocks.keys() {
            for index in 0..self.function.blocks[block].edges.len() {
                let edge = &mut self.function.blocks[block].edges[index];
                edge.to = locals[edge.to.index()].block.unwrap_or(block);
                let (to, kind) = (edge.to, edge.kind);
                let is_pad = self.function.insts[self.function.blocks[to].insts[0]].op == Op::Pad;
                if kind != EdgeKind::Fixed && is_pad != (kind == EdgeKind::Unwind) {
                    let at = self.body.insts[self.function.terminator(block).index()].span.start;
                    return fault(at, "unwinding, and nothing else, must lead to an exception pad");
                }
            }
        }
        Ok(())
    }

    /// Moves the values in phis to the edges that they come by.
    fn pass_phi_arguments(&mut self) -> Parsed<()> {
        if self.body.phis.is_empty() {
            return Ok(());
        }
        let mut edges = Vec::new();
        for (from, block) in self.function.blocks.iter() {
            let joins =
                (0..).zip(&block.edges).filter(|(_, edge)| !self.function.blocks[edge.to].params.is_empty());
            edges.extend(joins.map(|(index, edge)| (edge.to, EdgeId { from, index })));
        }
        edges.sort_unstable();
        let (mut rest, mut entries) = (&edges[..], Vec::new());
        for (block, text) in self.body.blocks.iter().enumerate() {
            let incoming;
            (incoming, rest) = rest.split_at(rest.iter().take_while(|(to, _)| to.index() == block).count());
            for phi in &self.body.phis[text.phis.start as usize..text.phis.end as usize] {
                entries.clear();
                entries.extend(self.body.mentions(phi).windows(2).filter_map(|pair| {
                    match (pair[0].role, pair[1].role) {
                        (Role::Incoming(value), Role::From(from)) => Some((from, value)),
                        _ => None,
                    }
                }));
                entries.sort_unstable();
                if !entries.iter().map(|entry| entry.0).eq(incoming.iter().map(|(_, edge)| edge.from)) {
                    return fault(
                        phi.span.start,
                        "this phi does not have one value for each edge into its block",
                    );
                }
                if entries.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
                    return fault(phi.span.start, "this phi has different values for one predecessor");
                }
                for (&(_, value), (_, edge)) in entries.iter().zip(incoming) {
                    self.function.blocks[edge.from].edges[edge.index as usize].args.push(value);
                }
            }
        }
        Ok(())
    }

    /// In reachable code every use must follow its definition. Elsewhere an instruction may even use itself;
    /// it is made opaque then, so that no chain of copies or offsets is a cycle.
    fn check_dominance(&mut self) -> Parsed<()> {
        let (function, body) = (&self.function, &self.body);
        let cfg = Cfg::new(function);
        let mut homes = vec![function.entry(); function.insts.len()];
        for (block, data) in function.blocks.iter().skip(1) {
            data.insts.iter().for_each(|inst| homes[inst.index()] = block);
        }
        // The result of an invoke exists only past its normal edge. `user` is `None` for the edge to `to`.
        let available = |value: Value, block: Block, user: Option<Inst>, to: Option<Block>| match function
            .values[value]
            .def
        {
            ValueDef::Param(home) => cfg.dominates(home, block),
            ValueDef::Result(inst) => {
                let home = homes[inst.index()];
                match &function.blocks[home].edges[..] {
                    [normal, Edge { kind: EdgeKind::Unwind, .. }]
                        if function.terminator(home) == inst && function.insts[inst].call().is_some() =>
                    {
                        let mut others = cfg.preds(normal.to).iter().filter(|edge| edge.from != home);
                        home == block && to == Some(normal.to)
                            || cfg.dominates(normal.to, block)
                                && others.all(|edge| cfg.dominates(normal.to, edge.from))
                    }
                    _ if home == block => user.is_none_or(|user| inst < user),
                    _ => cfg.dominates(home, block),
                }
            }
            _ => true,
        };
        let early = |span: Span| {
            fault(span.start, format!("`{}` is not defined on every path to this use", span.of(self.text)))
        };
        let mut cyclic = Vec::new();
        for (block, data) in function.blocks.iter() {
            for &inst in &data.insts {
                let args = &function.insts[inst].args;
                if cfg.rank(block).is_none() {
                    let ahead = |&arg: &Value| matches!(function.values[arg].def, ValueDef::Result(def) if def >= inst);
                    cyclic.extend(args.iter().any(ahead).then_some(inst));
                } else if let Some(&value) =
                    args.iter().find(|&&arg| !available(arg, block, Some(inst), None))
                {
                    let piece = &body.insts[inst.index()];
                    let names =
                        |mention: &&Mention| matches!(mention.role, Role::Arg(_, arg) if arg == value);
                    return early(
                        body.mentions(piece).iter().find(names).map_or(piece.span, |mention| mention.span),
                    );
                }
            }
            for edge in data.edges.iter().filter(|_| cfg.rank(block).is_some()) {
                if let Some(index) =
                    edge.args.iter().position(|&arg| !available(arg, block, None, Some(edge.to)))
                {
                    let phi = &body.phis[body.blocks[edge.to.index()].phis.start as usize + index];
                    let names = |mention: &&Mention| matches!(mention.role, Role::Incoming(arg) if arg == edge.args[index]);
                    return early(
                        body.mentions(phi).iter().find(names).map_or(phi.span, |mention| mention.span),
                    );
                }
            }
        }
        for inst in cyclic {
            let data = &mut self.function.insts[inst];
            if data.result.is_some() && !matches!(data.op, Op::Call(_) | Op::Pad) {
                (data.op, data.effects) = (Op::Opaque, Effects::UNKNOWN);
                self.body.insts[inst.index()].op = Op::Opaque;
            }
        }
        Ok(())
    }

    /// Puts the operation attached to an invoke first in the normal block, or in a block of its own.
    fn place_attached(&mut self) {
        if self.attached.is_empty() {
            return;
        }
        let cfg = Cfg::new(&self.function);
        for (from, inst) in std::mem::take(&mut self.attached) {
            let to = self.function.blocks[from].edges[0].to;
            if cfg.has_one_pred(to) && self.function.blocks[to].params.is_empty() {
                self.function.blocks[to].insts.insert(0, inst);
                continue;
            }
            let jump = self.add_textless(InstData::new(Op::Jump, &[]), inst);
            let middle = self.function.blocks.next_key();
            let edge = &mut self.function.blocks[from].edges[0];
            edge.to = middle;
            let edges = [Edge::new(to, &std::mem::take(&mut edge.args))].into_iter().collect();
            self.function.blocks.push(BlockData { params: Args::new(), insts: vec![inst, jump], edges });
        }
    }
}
