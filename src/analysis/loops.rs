//! Natural loops, and an order of blocks in which each of them is contiguous.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::ir::{Block, Cfg};

const NONE: u32 = u32::MAX;

/// A natural loop: its blocks are `ranks` in the order, header first.
#[derive(Clone)]
pub struct Loop {
    pub ranks: Range<u32>,
    pub depth: u32,
}

/// Returns the reachable blocks in a topological order (but for edges that close a cycle), and the loops,
/// each after those inside it.
pub fn order_by_loops(cfg: &Cfg, blocks: usize) -> (Vec<Block>, Vec<Loop>) {
    let closes_loop = |from, header| cfg.dominates(header, from);
    let is_header = |block: Block| cfg.preds(block).iter().any(|edge| closes_loop(edge.from, block));
    if !cfg.order().iter().any(|&block| is_header(block)) {
        return (cfg.order().to_vec(), Vec::new());
    }

    // `parent` is the header of the innermost other loop around a block; `outermost` is a union-find
    // that lets the search for an outer loop step over the inner ones.
    let mut parent = vec![NONE; blocks];
    let mut outermost: Vec<u32> = (0..blocks as u32).collect();
    let mut work = Vec::new();
    for &header in cfg.order().iter().rev() {
        work.extend(cfg.preds(header).iter().map(|edge| edge.from).filter(|&from| closes_loop(from, header)));
        while let Some(block) = work.pop() {
            let top = find(&mut outermost, block.as_u32());
            if top != header.as_u32() {
                parent[top as usize] = header.as_u32();
                outermost[top as usize] = header.as_u32();
                work.extend(cfg.preds(Block::from_u32(top)).iter().map(|edge| edge.from));
            }
        }
    }

    let mut size = vec![1; blocks];
    for block in cfg.order().iter().rev().map(|block| block.index()).filter(|&block| parent[block] != NONE) {
        size[parent[block] as usize] += size[block];
    }
    let mut order = cfg.order().to_vec();
    let (mut free, mut depth, mut top_free) = (vec![0; blocks], vec![1; blocks], 0);
    let mut loops = Vec::new();
    for &block in cfg.order() {
        let (index, around) = (block.index(), parent[block.index()] as usize);
        let next = free.get_mut(around).unwrap_or(&mut top_free);
        let rank = std::mem::replace(next, *next + size[index]);
        order[rank as usize] = block;
        free[index] = rank + 1;
        depth[index] += depth.get(around).copied().unwrap_or(0);
        if is_header(block) {
            loops.push(Loop { ranks: rank..rank + size[index], depth: depth[index] });
        }
    }
    loops.sort_unstable_by_key(|it| std::cmp::Reverse(it.ranks.start));
    (order, loops)
}

/// The representative of `item` in a union-find forest.
pub fn find(forest: &mut [u32], mut item: u32) -> u32 {
    while forest[item as usize] != item {
        forest[item as usize] = forest[forest[item as usize] as usize];
        item = forest[item as usize];
    }
    item
}
