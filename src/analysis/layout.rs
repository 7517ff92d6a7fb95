//! Numbers the reachable instructions so that a question about a region is a question about a range.
//!
//! A *spine* is a list of blocks that always run together, in order. What lies between two of them has one
//! way in and one way out, and its positions are contiguous. A thread steps over such a region at once.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::loops::{Loop, order_by_loops};
use crate::ir::{Block, Cfg, Function, Inst};

/// The index of an instruction in the layout.
pub type Pos = u32;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Placed {
    start: Pos,
    spine: u32,
    /// The end of the last block that jumps back to this one, or 0.
    cycle_end: Pos,
    on_cycle: bool,
}

pub struct Layout {
    pub cfg: Cfg,
    pub order: Vec<Block>,
    pub loops: Vec<Loop>,
    /// The positions from each target of a backward edge to the end of its last source, by start.
    pub cycles: Vec<Range<Pos>>,
    ranks: Vec<u32>,
    /// By rank, with one more entry for the end.
    placed: Vec<Placed>,
    /// Pairs of spine and rank, sorted.
    spines: Vec<(u32, u32)>,
    insts: Vec<(Inst, u32)>,
    positions: Vec<Pos>,
}

impl Layout {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let (order, loops) = order_by_loops(&cfg, function.blocks.len());
        let mut ranks = vec![NONE; function.blocks.len()];
        let mut positions = vec![NONE; function.insts.len()];
        let mut insts = Vec::with_capacity(function.insts.len());
        let mut placed = Vec::with_capacity(order.len() + 1);
        for (rank, &block) in (0..).zip(&order) {
            ranks[block.index()] = rank;
            placed.push(Placed { start: insts.len() as Pos, ..Placed::default() });
            for &inst in &function.blocks[block].insts {
                positions[inst.index()] = insts.len() as Pos;
                insts.push((inst, rank));
            }
        }
        placed.push(Placed { start: insts.len() as Pos, ..Placed::default() });
        let (cycles, spines) = (Vec::new(), Vec::with_capacity(order.len()));
        let mut layout = Self { cfg, order, loops, cycles, ranks, placed, spines, insts, positions };
        layout.find_spines(function);
        layout
    }

    /// The number of positions.
    pub fn len(&self) -> Pos {
        self.insts.len() as Pos
    }

    pub fn at(&self, pos: Pos) -> Inst {
        self.insts[pos as usize].0
    }

    /// The position of a reachable instruction.
    pub fn pos(&self, inst: Inst) -> Pos {
        self.positions[inst.index()]
    }

    pub fn block_at(&self, pos: Pos) -> Block {
        self.order[self.insts[pos as usize].1 as usize]
    }

    /// The index of a reachable block in [`order`](Self::order).
    pub fn rank(&self, block: Block) -> usize {
        self.ranks[block.index()] as usize
    }

    /// The positions of a reachable block.
    pub fn span(&self, block: Block) -> Range<Pos> {
        let rank = self.rank(block);
        self.placed[rank].start..self.placed[rank + 1].start
    }

    /// The end of the last block that jumps back to this one, or 0.
    pub fn cycle_end(&self, block: Block) -> Pos {
        self.placed[self.rank(block)].cycle_end
    }

    /// Whether the instruction may run more than once in a call.
    pub fn on_cycle(&self, pos: Pos) -> bool {
        self.placed[self.insts[pos as usize].1 as usize].on_cycle
    }

    /// Whether the two always run together.
    pub fn same_spine(&self, a: Pos, b: Pos) -> bool {
        let spine = |pos: Pos| self.placed[self.insts[pos as usize].1 as usize].spine;
        spine(a) == spine(b)
    }

    /// The last block on the spine of `block` that starts at or before `pos`.
    pub fn along_spine(&self, block: Block, pos: Pos) -> Block {
        let rank = self.insts[pos.min(self.len() - 1) as usize].1.max(self.rank(block) as u32);
        let key = (self.placed[self.rank(block)].spine, rank);
        self.order[self.spines[self.spines.partition_point(|&entry| entry <= key) - 1].1 as usize]
    }

    /// Whether every path to `b` passes `a` first.
    pub fn dominates(&self, a: Pos, b: Pos) -> bool {
        a < b && self.cfg.dominates(self.block_at(a), self.block_at(b))
    }

    /// Two blocks are on one spine when the same edges pass over both. A sweep names that set by its size
    /// and its newest member, which is exact: a newer set of equal size would have a newer member.
    fn find_spines(&mut self, function: &Function) {
        let count = self.order.len() as u32;
        if count == 1 {
            return self.spines.push((0, 0));
        }
        let mut covers: Vec<Range<u32>> = Vec::with_capacity(2 * count as usize);
        for (rank, &block) in (0..).zip(&self.order) {
            let edges = &function.blocks[block].edges;
            if edges.is_empty() {
                covers.push(rank + 1..count);
            }
            for to in edges.iter().map(|edge| self.ranks[edge.to.index()]) {
                covers.push(if to > rank { rank + 1..to } else { to..rank + 1 });
                if to <= rank {
                    self.placed[to as usize].cycle_end = self.placed[rank as usize + 1].start;
                }
            }
        }
        covers.retain(|cover| !cover.is_empty());
        covers.sort_unstable_by_key(|cover| (cover.start, std::cmp::Reverse(cover.end)));
        let mut ending = vec![0; count as usize + 1];
        // The open covers, each with the size and the spine that it was last the newest member for.
        let mut open: Vec<(u32, u32, u32)> = Vec::with_capacity(covers.len() + 1);
        open.push((NONE, 0, 0));
        let (mut covers, mut size, mut cycle_end) = (covers.into_iter().peekable(), 0, 0);
        for rank in 0..count {
            size -= ending[rank as usize];
            while let Some(cover) = covers.next_if(|cover| cover.start == rank) {
                ending[cover.end as usize] += 1;
                size += 1;
                open.push((cover.end, NONE, 0));
            }
            while open.pop_if(|&mut (end, ..)| end <= rank).is_some() {}
            let (_, last_size, spine) = open.last_mut().expect("the first entry never ends");
            if std::mem::replace(last_size, size) != size {
                *spine = rank;
            }
            let placed = &mut self.placed[rank as usize];
            if placed.cycle_end > 0 {
                self.cycles.push(placed.start..placed.cycle_end);
            }
            cycle_end = cycle_end.max(placed.cycle_end);
            (placed.spine, placed.on_cycle) = (*spine, placed.start < cycle_end);
            self.spines.push((*spine, rank));
        }
        self.spines.sort_unstable();
    }
}
