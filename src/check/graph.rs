//! Orders in which to visit graphs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Positions that wait for a visit. They come in rising sweeps, so a loop's header is visited once for all
/// of its back edges. The first sweep has every position.
pub struct Sweeps {
    first: std::ops::Range<usize>,
    /// By sweep, then position.
    later: BinaryHeap<Reverse<(usize, usize)>>,
    waiting: Vec<bool>,
    current: (usize, usize),
}

impl Sweeps {
    pub fn new(len: usize) -> Self {
        Self { first: 0..len, later: BinaryHeap::new(), waiting: vec![true; len], current: (0, 0) }
    }

    pub fn revisit(&mut self, position: usize) {
        if !std::mem::replace(&mut self.waiting[position], true) {
            self.later.push(Reverse((self.current.0 + usize::from(position <= self.current.1), position)));
        }
    }

    pub fn next(&mut self) -> Option<usize> {
        self.current =
            self.first.next().map(|position| (0, position)).or_else(|| Some(self.later.pop()?.0))?;
        self.waiting[self.current.1] = false;
        Some(self.current.1)
    }
}

/// Gives `found` each strongly connected component that `starts` reach, after all that it leads to.
pub fn components<I: Iterator<Item = usize>>(
    len: usize,
    starts: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
    mut found: impl FnMut(&[usize]),
) {
    const DONE: usize = usize::MAX;
    // A node's low link is a depth in `open`, from 1.
    let mut low = vec![0; len];
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for start in starts {
        let mut enter = (low[start] == 0).then_some(start);
        loop {
            if let Some(node) = enter.take() {
                open.push(node);
                low[node] = open.len();
                path.push((node, open.len(), successors(node)));
            }
            let Some((node, depth, rest)) = path.last_mut() else { break };
            let (node, depth) = (*node, *depth);
            match rest.next() {
                Some(next) if low[next] == 0 => enter = Some(next),
                Some(next) => low[node] = low[node].min(low[next]),
                None => {
                    path.pop();
                    if low[node] == depth {
                        found(&open[depth - 1..]);
                        open.drain(depth - 1..).for_each(|member| low[member] = DONE);
                    } else if let Some((parent, ..)) = path.last() {
                        low[*parent] = low[*parent].min(low[node]);
                    }
                }
            }
        }
    }
}
