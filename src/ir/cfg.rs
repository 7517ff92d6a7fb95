//! The control-flow graph of a function: predecessors, an order and dominators.

use cranelift_entity::EntityRef;

use super::{Block, Function};

const NONE: u32 = u32::MAX;

/// An edge, named by its source and its index among that block's edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId {
    /// The source.
    pub from: Block,
    /// The index in [`BlockData::edges`](super::BlockData::edges).
    pub index: u32,
}

impl std::ops::Index<EdgeId> for Function {
    type Output = super::Edge;

    fn index(&self, edge: EdgeId) -> &Self::Output {
        &self.blocks[edge.from].edges[edge.index as usize]
    }
}

#[derive(Clone, Copy)]
struct Node {
    rank: u32,
    first_pred: u32,
    idom: u32,
    /// The dominator subtree is `tree_start..tree_start + tree_size` in a preorder of that tree.
    tree_start: u32,
    tree_size: u32,
}

/// The shape of a defined function. Unreachable blocks are left out of all but [`Cfg::has_one_pred`].
#[derive(Clone)]
pub struct Cfg {
    order: Vec<Block>,
    nodes: Vec<Node>,
    preds: Vec<EdgeId>,
    in_degree: Vec<u32>,
}

impl Cfg {
    /// Analyses a function, in time near linear in its edges.
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let blank = Node { rank: NONE, first_pred: 0, idom: NONE, tree_start: 0, tree_size: 1 };
        let mut cfg = Self {
            order: Vec::new(),
            nodes: vec![blank; count + 1],
            preds: Vec::new(),
            in_degree: vec![0; count],
        };
        if count == 1 {
            cfg.order.push(function.entry());
            cfg.nodes[0].rank = 0;
            return cfg;
        }
        let mut tree = Vec::with_capacity(count);
        cfg.order = depth_first(function, |block, parent| tree.push((block, parent)));
        for (rank, block) in (0..).zip(&cfg.order) {
            cfg.nodes[block.index()].rank = rank;
        }
        cfg.link_preds(function);
        cfg.find_dominators(&tree);
        cfg
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A block's index in [`order`](Self::order), if it is reachable.
    pub fn rank(&self, block: Block) -> Option<usize> {
        Some(self.nodes[block.index()].rank).filter(|&rank| rank != NONE).map(|rank| rank as usize)
    }

    /// The edges into a block.
    pub fn preds(&self, block: Block) -> &[EdgeId] {
        &self.preds
            [self.nodes[block.index()].first_pred as usize..self.nodes[block.index() + 1].first_pred as usize]
    }

    /// Whether exactly one edge, reachable or not, leads to a block.
    pub fn has_one_pred(&self, block: Block) -> bool {
        self.in_degree[block.index()] == 1
    }

    /// The immediate dominator of a reachable block other than the entry.
    pub fn idom(&self, block: Block) -> Option<Block> {
        Some(self.nodes[block.index()].idom).filter(|&idom| idom != NONE).map(Block::from_u32)
    }

    /// Whether every path to `b` passes `a`. False if either is unreachable.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (&self.nodes[a.index()], &self.nodes[b.index()]);
        a.rank != NONE && b.rank != NONE && b.tree_start.wrapping_sub(a.tree_start) < a.tree_size
    }

    fn link_preds(&mut self, function: &Function) {
        for (block, data) in function.blocks.iter() {
            let reachable = u32::from(self.rank(block).is_some());
            for edge in &data.edges {
                self.in_degree[edge.to.index()] += 1;
                self.nodes[edge.to.index()].first_pred += reachable;
            }
        }
        let mut end = 0;
        for node in &mut self.nodes {
            end += node.first_pred;
            node.first_pred = end;
        }
        self.preds = vec![EdgeId { from: function.entry(), index: 0 }; end as usize];
        for &from in self.order.iter().rev() {
            for (index, edge) in function.blocks[from].edges.iter().enumerate().rev() {
                let first = &mut self.nodes[edge.to.index()].first_pred;
                *first -= 1;
                self.preds[*first as usize] = EdgeId { from, index: index as u32 };
            }
        }
    }

    /// The semi-NCA algorithm, on the preorder numbers of the depth-first `tree`.
    fn find_dominators(&mut self, tree: &[(Block, u32)]) {
        #[derive(Clone, Copy)]
        struct Link {
            ancestor: u32,
            label: u32,
            semi: u32,
            idom: u32,
        }
        let mut links = Vec::with_capacity(tree.len());
        for (number, &(block, parent)) in (0..).zip(tree) {
            // `tree_start` holds the preorder number until the dominator tree is known.
            self.nodes[block.index()].tree_start = number;
            links.push(Link { ancestor: parent, label: number, semi: number, idom: parent });
        }
        let mut path = Vec::new();
        for number in (1..tree.len()).rev() {
            let mut semi = tree[number].1;
            for pred in self.preds(tree[number].0) {
                let start = self.nodes[pred.from.index()].tree_start as usize;
                let mut at = start;
                while at > number && links[at].ancestor as usize > number {
                    path.push(at);
                    at = links[at].ancestor as usize;
                }
                while let Some(below) = path.pop() {
                    links[below].label = links[below].label.min(links[at].label);
                    links[below].ancestor = links[at].ancestor;
                    at = below;
                }
                semi = semi.min(links[start].label);
            }
            links[number].semi = semi;
            links[number].label = semi;
        }
        for number in 1..tree.len() {
            let mut idom = links[number].idom;
            while idom > links[number].semi {
                idom = links[idom as usize].idom;
            }
            links[number].idom = idom;
            self.nodes[tree[number].0.index()].idom = tree[idom as usize].0.as_u32();
        }
        for &(block, _) in tree[1..].iter().rev() {
            let node = self.nodes[block.index()];
            self.nodes[node.idom as usize].tree_size += node.tree_size;
        }
        // `label` now serves as the next free number in each block's subtree.
        links[0].label = 1;
        for number in 1..tree.len() {
            let node = &mut self.nodes[tree[number].0.index()];
            let idom = links[number].idom as usize;
            node.tree_start = links[idom].label;
            links[idom].label += node.tree_size;
            links[number].label = node.tree_start + 1;
        }
    }
}

/// Returns the reverse postorder. `found` sees each block in preorder, with the preorder number of its parent.
fn depth_first(function: &Function, mut found: impl FnMut(Block, u32)) -> Vec<Block> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut stack = Vec::with_capacity(seen.len());
    stack.push((function.entry(), 0, 0));
    let mut next = 1;
    seen[0] = true;
    found(function.entry(), 0);
    while let Some((block, number, visited)) = stack.last_mut() {
        let edges = &function.blocks[*block].edges;
        if *visited == edges.len() {
            order.push(*block);
            stack.pop();
            continue;
        }
        let to = edges[edges.len() - 1 - *visited].to;
        *visited += 1;
        if !std::mem::replace(&mut seen[to.index()], true) {
            found(to, *number);
            stack.push((to, next, 0));
            next += 1;
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{BlockData, Edge};

    fn reaches_without(function: &Function, target: Block, avoid: Option<Block>) -> bool {
        let (mut seen, mut work) = (vec![false; function.blocks.len()], vec![function.entry()]);
        while let Some(block) = work.pop() {
            if Some(block) != avoid && !std::mem::replace(&mut seen[block.index()], true) {
                work.extend(function.blocks[block].edges.iter().map(|edge| edge.to));
            }
        }
        seen[target.index()]
    }

    #[test]
    fn dominators_match_their_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut function = Function::default();
            let count = random.usize(2..12);
            for _ in 0..count {
                let edges =
                    (0..random.usize(..4)).map(|_| Edge::new(Block::new(random.usize(1..count)), &[]));
                function.blocks.push(BlockData { edges: edges.collect(), ..BlockData::default() });
            }
            let cfg = Cfg::new(&function);
            for (a, b) in function.blocks.keys().flat_map(|a| function.blocks.keys().map(move |b| (a, b))) {
                let expected = reaches_without(&function, b, None) && !reaches_without(&function, b, Some(a));
                assert_eq!(cfg.dominates(a, b), expected, "{a} over {b} in {function:?}");
            }
        }
    }
}
