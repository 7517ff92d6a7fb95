//! Sets of positions that answer for a range at once.
//!
//! Each analysis of a function makes about ten, and asks mostly about a few neighbours. So small sets stay off
//! the heap, and a short range is one mask.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Pos;

#[derive(Clone)]
pub struct Positions(SmallVec<[u64; 4]>);

impl Positions {
    /// An empty set with room for the positions up to and including `len`.
    pub fn new(len: Pos) -> Self {
        Self(smallvec![0; word(len) + 1])
    }

    pub fn insert(&mut self, pos: Pos) {
        self.0[word(pos)] |= 1 << (pos % 64);
    }

    pub fn insert_all(&mut self, range: Range<Pos>) {
        masks(range).for_each(|(index, mask)| self.0[index] |= mask);
    }

    pub fn remove(&mut self, pos: Pos) {
        self.0[word(pos)] &= !(1 << (pos % 64));
    }

    pub fn has(&self, pos: Pos) -> bool {
        self.0.get(word(pos)).is_some_and(|bits| bits >> (pos % 64) & 1 == 1)
    }

    pub fn any(&self, range: Range<Pos>) -> bool {
        if range.is_empty() {
            return false;
        }
        let (low, high) = ends(&range);
        match self.0[word(range.start)..=word(range.end - 1)] {
            [only] => only & low & high != 0,
            [first, ref middle @ .., last] => {
                first & low != 0 || last & high != 0 || middle.iter().any(|&bits| bits != 0)
            }
            [] => false,
        }
    }
}

fn word(pos: Pos) -> usize {
    pos as usize / 64
}

/// The bits of a range that is not empty in its first word and in its last, each without regard to the other.
fn ends(range: &Range<Pos>) -> (u64, u64) {
    (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64))
}

/// The index of each word that a range touches, with its bits there.
fn masks(range: Range<Pos>) -> impl Iterator<Item = (usize, u64)> {
    let words = if range.is_empty() { 0..0 } else { word(range.start)..word(range.end - 1) + 1 };
    words.clone().map(move |index| {
        let (low, high) = ends(&range);
        let unless = |inner: bool, mask| if inner { u64::MAX } else { mask };
        (index, unless(index > words.start, low) & unless(index + 1 < words.end, high))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_agree_with_their_members() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let [a, b, c, d] = [(); 4].map(|()| random.u32(..=300));
            let mut set = Positions::new(300);
            set.insert_all(a..b);
            assert!((0..=300).all(|pos| set.has(pos) == (a..b).contains(&pos)), "{a}..{b}");
            assert_eq!(set.any(c..d), (c..d).any(|pos| set.has(pos)), "{c}..{d} of {a}..{b}");
        }
    }
}
