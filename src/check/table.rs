//! Persistent tables, so that a dataflow state costs what it changes and not what it holds.
//!
//! A table is a handle to a trie. Copying the handle copies the table, once [`Tables::freeze`] was called.
//! Every node knows the union of its cells' marks, so an update skips the cells that do not concern it.

use hashbrown::HashMap;

const LEAF: usize = 4;
const FAN: usize = 8;
/// Operations on nodes at least this high are remembered. Lower ones are cheaper to repeat.
const REMEMBERED: u32 = 2;

/// What a table holds.
pub trait Cell: Copy + PartialEq {
    /// The classes that it belongs to, as bits.
    fn marks(&self) -> u16 {
        0
    }
}

/// A table in some [`Tables`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Table(u32);

/// The nodes of many tables of one length.
pub struct Tables<T> {
    leaves: Vec<([T; LEAF], u16)>,
    inner: Vec<([u32; FAN], u16)>,
    height: u32,
    /// Leaves and inner nodes below these indices may be shared. Others are changed in place.
    frozen: (usize, usize),
    /// By operation, height, first index and operands.
    memo: HashMap<(u8, u8, u32, u32, u32), u32>,
}

/// How many cells lie under one child of a node of this height.
fn stride(height: u32) -> usize {
    LEAF << (FAN.ilog2() * (height - 1))
}

impl<T: Cell> Tables<T> {
    pub fn new(len: usize) -> Self {
        let height = (0..).find(|&height| stride(height + 1) >= len).unwrap_or(0);
        let (leaves, inner) = (Vec::with_capacity(1 + len.min(64) * 4), Vec::with_capacity(len.min(64) * 4));
        Self { leaves, inner, height, frozen: (0, 0), memo: HashMap::new() }
    }

    /// Call this before keeping a handle that will also be changed.
    pub fn freeze(&mut self) {
        self.frozen = (self.leaves.len(), self.inner.len());
    }

    pub fn filled(&mut self, cell: T) -> Table {
        let mut node = self.put_leaf(None, [cell; LEAF]);
        for height in 1..=self.height {
            node = self.put_inner(None, height, [node; FAN]);
        }
        self.freeze();
        Table(node)
    }

    pub fn get(&self, table: Table, index: usize) -> &T {
        let mut node = table.0;
        for height in (1..=self.height).rev() {
            node = self.inner[node as usize].0[index / stride(height) % FAN];
        }
        &self.leaves[node as usize].0[index % LEAF]
    }

    pub fn set(&mut self, table: &mut Table, index: usize, cell: T) {
        if *self.get(*table, index) != cell {
            table.0 = self.set_under(table.0, self.height, index, cell);
        }
    }

    /// The union of the cells' marks.
    pub fn marks(&self, table: Table) -> u16 {
        self.marks_of(table.0, self.height)
    }

    /// The first cell with one of the marks, from `start` on.
    pub fn find(&self, table: Table, mask: u16, start: usize) -> Option<usize> {
        self.find_under(table.0, self.height, 0, (mask, start))
    }

    fn find_under(&self, node: u32, height: u32, first: usize, (mask, start): (u16, usize)) -> Option<usize> {
        if self.marks_of(node, height) & mask == 0 || first + stride(height + 1) <= start {
            None
        } else if height == 0 {
            let mut cells = (first..).zip(&self.leaves[node as usize].0);
            cells.find(|&(index, cell)| index >= start && cell.marks() & mask != 0).map(|(index, _)| index)
        } else {
            let mut children = (first..).step_by(stride(height)).zip(self.inner[node as usize].0);
            children.find_map(|(first, child)| self.find_under(child, height - 1, first, (mask, start)))
        }
    }

    /// Combines frozen tables cell by cell. `join` is idempotent, and `name` stands for it.
    /// If the result equals `a`, it is `a`.
    pub fn merge(&mut self, a: Table, b: Table, name: u8, join: &impl Fn(&T, &T) -> T) -> Table {
        let merged = self.merge_under(a.0, b.0, self.height, name, join);
        self.freeze();
        Table(merged)
    }

    /// Merges all the tables, neighbours first, since those tend to differ least.
    pub fn merge_all(
        &mut self,
        all: &mut Vec<Table>,
        name: u8,
        join: &impl Fn(&T, &T) -> T,
    ) -> Option<Table> {
        while all.len() > 1 {
            for index in 0..all.len().div_ceil(2) {
                let (a, b) = (all[2 * index], all[(2 * index + 1).min(all.len() - 1)]);
                all[index] = self.merge(a, b, name, join);
            }
            all.truncate(all.len().div_ceil(2));
        }
        all.pop()
    }

    /// Changes the cells that have one of the marks, given the same cell of a frozen table beside this one.
    /// `name` stands for the change and the mask. A change that was made before may be skipped.
    pub fn update<U: Cell>(
        &mut self,
        table: &mut Table,
        (name, mask): (u8, u16),
        (others, other): (&Tables<U>, Table),
        change: impl FnMut(usize, &mut T, &U),
    ) {
        if self.marks(*table) & mask != 0 {
            let mut update = Update { name, mask, others, change };
            table.0 = self.update_under((table.0, other.0), self.height, 0, &mut update);
        }
    }

    fn marks_of(&self, node: u32, height: u32) -> u16 {
        if height == 0 { self.leaves[node as usize].1 } else { self.inner[node as usize].1 }
    }

    fn put_leaf(&mut self, old: Option<u32>, cells: [T; LEAF]) -> u32 {
        let marks = cells.iter().fold(0, |marks, cell| marks | cell.marks());
        put(&mut self.leaves, old.filter(|&old| old as usize >= self.frozen.0), (cells, marks))
    }

    fn put_inner(&mut self, old: Option<u32>, height: u32, children: [u32; FAN]) -> u32 {
        let marks = children.iter().fold(0, |marks, &child| marks | self.marks_of(child, height - 1));
        put(&mut self.inner, old.filter(|&old| old as usize >= self.frozen.1), (children, marks))
    }

    fn set_under(&mut self, node: u32, height: u32, index: usize, cell: T) -> u32 {
        if height == 0 {
            let mut cells = self.leaves[node as usize].0;
            cells[index % LEAF] = cell;
            return self.put_leaf(Some(node), cells);
        }
        let mut children = self.inner[node as usize].0;
        let child = &mut children[index / stride(height) % FAN];
        *child = self.set_under(*child, height - 1, index, cell);
        self.put_inner(Some(node), height, children)
    }

    fn merge_under(&mut self, a: u32, b: u32, height: u32, name: u8, join: &impl Fn(&T, &T) -> T) -> u32 {
        if a == b {
            return a;
        }
        if height == 0 {
            let (left, right) = (&self.leaves[a as usize].0, &self.leaves[b as usize].0);
            let cells = std::array::from_fn(|index| join(&left[index], &right[index]));
            let same = [(a, left), (b, right)].into_iter().find(|old| *old.1 == cells).map(|old| old.0);
            return same.unwrap_or_else(|| self.put_leaf(None, cells));
        }
        let key = (height >= REMEMBERED).then_some((name, height as u8, u32::MAX, a, b));
        if let Some(&known) = key.and_then(|key| self.memo.get(&key)) {
            return known;
        }
        let (left, right) = (self.inner[a as usize].0, self.inner[b as usize].0);
        let children =
            std::array::from_fn(|at| self.merge_under(left[at], right[at], height - 1, name, join));
        let same = [(a, left), (b, right)].into_iter().find(|old| old.1 == children).map(|old| old.0);
        let node = same.unwrap_or_else(|| self.put_inner(None, height, children));
        self.memo.extend(key.map(|key| (key, node)));
        node
    }

    fn update_under<U: Cell>(
        &mut self,
        (node, other): (u32, u32),
        height: u32,
        first: usize,
        update: &mut Update<U, impl FnMut(usize, &mut T, &U)>,
    ) -> u32 {
        if self.marks_of(node, height) & update.mask == 0 {
            return node;
        }
        if height == 0 {
            let mut cells = self.leaves[node as usize].0;
            for (index, cell) in cells.iter_mut().enumerate().filter(|cell| cell.1.marks() & update.mask != 0)
            {
                (update.change)(first + index, cell, &update.others.leaves[other as usize].0[index]);
            }
            return self.put_leaf(Some(node), cells);
        }
        let shared = height >= REMEMBERED && (node as usize) < self.frozen.1;
        let key = shared.then_some((update.name, height as u8, first as u32, node, other));
        if let Some(&known) = key.and_then(|key| self.memo.get(&key)) {
            return known;
        }
        let (old, beside) = (self.inner[node as usize].0, update.others.inner[other as usize].0);
        let children = std::array::from_fn(|at| {
            self.update_under((old[at], beside[at]), height - 1, first + at * stride(height), update)
        });
        let node = self.put_inner(Some(node), height, children);
        if let Some(key) = key {
            self.freeze();
            self.memo.insert(key, node);
        }
        node
    }
}

struct Update<'a, U, F> {
    name: u8,
    mask: u16,
    others: &'a Tables<U>,
    change: F,
}

fn put<N>(nodes: &mut Vec<N>, at: Option<u32>, node: N) -> u32 {
    match at {
        Some(at) => nodes[at as usize] = node,
        None => nodes.push(node),
    }
    at.unwrap_or(nodes.len() as u32 - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Cell for u8 {
        fn marks(&self) -> u16 {
            u16::from(self % 2)
        }
    }

    #[test]
    fn tables_behave_like_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [1, 4, 5, 33, 700, 3000] {
            let (mut tables, mut others) = (Tables::<u8>::new(len), Tables::<u8>::new(len));
            let ones = others.filled(1);
            let mut kept = vec![(tables.filled(0), vec![0u8; len])];
            for _ in 0..300 {
                let (mut table, mut model) = kept[random.usize(..kept.len())].clone();
                for _ in 0..random.usize(..4) {
                    if random.u8(..4) == 0 {
                        tables.update(&mut table, (1, 1), (&others, ones), |_, cell, one| *cell += one);
                        model.iter_mut().for_each(|cell| *cell += *cell % 2);
                    } else {
                        let (index, cell) = (random.usize(..len), random.u8(..100));
                        tables.set(&mut table, index, cell);
                        model[index] = cell;
                    }
                }
                tables.freeze();
                let (other, other_model) = &kept[random.usize(..kept.len())];
                let merged = tables.merge(table, *other, 0, &|a, b| *a.max(b));
                let merged_model = model.iter().zip(other_model).map(|(a, b)| *a.max(b)).collect();
                kept.extend([(table, model), (merged, merged_model)]);
            }
            for (table, model) in &kept {
                assert!((0..len).all(|index| *tables.get(*table, index) == model[index]));
                assert_eq!(tables.find(*table, 1, 0), model.iter().position(|cell| cell % 2 == 1));
            }
        }
    }
}
