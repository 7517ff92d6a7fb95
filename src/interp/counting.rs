//! The operations of the counting runtime.

use super::FaultKind;
use super::heap::{Kind, Result, Word};
use super::machine::Machine;
use super::outcome::UniquenessTest;
use crate::ir::{RcOp, Type};

/// The autorelease pools and the return handshake.
#[derive(Default)]
pub struct Pools {
    /// The references of all pools, the outermost first. One pool is open from the start.
    pub references: Vec<Word>,
    /// The token of each pool that the program opened, and where its references start.
    open: Vec<(u64, usize)>,
    opened: u64,
    /// A reference on its way to a caller, and whether the program itself offered it.
    offer: Option<(Word, bool)>,
}

impl Machine<'_> {
    /// Executes an operation of the program's, and returns its result.
    pub(super) fn count(&mut self, op: RcOp, args: &[Word], precise: bool) -> Result<Word> {
        *self.counts.calls.entry(op).or_default() += 1;
        let first = args.first().copied().unwrap_or(Word::Null);
        if op.forwards() || op == RcOp::RetainBlock {
            let refuses_null = self.runtime.operation(op).is_some_and(|it| !it.accepts_null);
            let inside = self.heap.kind(first) == Some(Kind::Heap) && self.heap.counted(first).is_none();
            if inside || first == Word::Null && refuses_null {
                return Err(FaultKind::NotAnObject(self.heap.datum(first)));
            }
        }
        let RcOp::Fused(index) = op else { return self.perform(op, first, args.get(1).copied(), precise) };
        let fused = &self.runtime.fused[usize::from(index)];
        for _ in 0..args.get(1).map_or(1, |times| times.int()) {
            self.take_step()?;
            fused
                .expansion
                .iter()
                .try_for_each(|&part| self.perform(part, first, None, precise).map(drop))?;
        }
        Ok(first)
    }

    fn perform(&mut self, op: RcOp, first: Word, second: Option<Word>, precise: bool) -> Result<Word> {
        use RcOp::*;
        let second = second.unwrap_or(Word::Null);
        let taken =
            self.pools.offer.take_if(|offer| offer.0 == first && matches!(op, RetainRv | ClaimRv)).is_some();
        self.withdraw_offer();
        match op {
            RetainRv if taken => {}
            ClaimRv if taken => self.decrement(first, false)?,
            ClaimRv | Fused(_) => {}
            Retain | RetainRv => self.increment(first)?,
            Release => self.decrement(first, precise)?,
            Autorelease | AutoreleaseRv => self.autorelease(first, op == AutoreleaseRv, true)?,
            RetainAutorelease | RetainAutoreleaseRv => {
                self.increment(first)?;
                self.autorelease(first, op == RetainAutoreleaseRv, true)?;
            }
            RetainBlock => return self.retain_block(first),
            StoreStrong => {
                let old = self.heap.read(first, Type::Ptr)?;
                self.increment(second)?;
                self.store(first, second)?;
                self.decrement(old, true)?;
            }
            PoolPush => {
                self.pools.opened += 1;
                self.pools.open.push((self.pools.opened, self.pools.references.len()));
                return Ok(Word::Pool(self.pools.opened));
            }
            PoolPop => self.pop_pool(first)?,
            InitWeak | StoreWeak => return self.store_weak(first, second).map(|()| second),
            LoadWeakRetained | LoadWeak => {
                let referent = self.heap.stored(first)?.unwrap_or(Word::Null);
                self.increment(referent)?;
                if op == LoadWeak {
                    self.autorelease(referent, false, true)?;
                }
                return Ok(referent);
            }
            CopyWeak | MoveWeak => {
                self.store_weak(first, self.heap.stored(second)?.unwrap_or(Word::Null))?;
                if op == MoveWeak {
                    self.store_weak(second, Word::Null)?;
                }
            }
            DestroyWeak => self.store_weak(first, Word::Null)?,
            IsUnique => return self.is_unique(first).map(|unique| Word::Int(unique.into())),
        }
        Ok(first)
    }

    fn increment(&mut self, object: Word) -> Result {
        self.counts.increments += u64::from(self.heap.counted(object).is_some());
        self.heap.retain(object)
    }

    fn decrement(&mut self, object: Word, precise: bool) -> Result {
        self.counts.decrements += u64::from(self.heap.counted(object).is_some());
        if precise {
            self.heap.need(object);
        }
        self.heap.release(object)
    }

    /// `own` says that the program does it, and not unseen code.
    pub(super) fn autorelease(&mut self, object: Word, to_caller: bool, own: bool) -> Result {
        if self.heap.counted(object).is_some() {
            self.heap.touch(object)?;
            self.pools.offer = Some((object, own));
            if !(to_caller && self.options.handshake) {
                self.withdraw_offer();
            }
        }
        Ok(())
    }

    /// Puts an offered reference that nobody took into the pool.
    pub(super) fn withdraw_offer(&mut self) {
        if let Some((object, own)) = self.pools.offer.take() {
            self.counts.pooled += u64::from(own);
            self.pools.references.push(object);
        }
    }

    fn pop_pool(&mut self, token: Word) -> Result {
        let open = &mut self.pools.open;
        let index = open.iter().rposition(|pool| Word::Pool(pool.0) == token).ok_or(FaultKind::BadPool)?;
        let start = open[index].1;
        open.truncate(index);
        self.pools.references.drain(start..).rev().try_for_each(|object| self.heap.release(object))
    }

    fn retain_block(&mut self, block: Word) -> Result<Word> {
        if self.heap.kind(block) != Some(Kind::Stack) {
            return self.increment(block).map(|()| block);
        }
        let copy = self.heap.allocate();
        self.heap.copy(block, copy)?;
        let captures = self.heap.cells_from(copy)?.to_vec();
        captures.into_iter().try_for_each(|cell| self.heap.retain(cell.1))?;
        Ok(copy)
    }

    fn store_weak(&mut self, slot: Word, referent: Word) -> Result {
        self.heap.touch(referent)?;
        self.heap.write(slot, Word::Weak(if let Word::Ptr(id, _) = referent { Some(id) } else { None }))
    }

    /// Only a heap object is ever unique.
    pub(super) fn is_unique(&mut self, object: Word) -> Result<bool> {
        let Some(id) = self.heap.counted(object) else { return Ok(false) };
        self.heap.touch(object)?;
        let (count, site) = (self.heap.objects[id].count, self.site(self.heap.now));
        // Gentle code never releases its stash, which is then the same in every run and may be long.
        let stash = if self.options.seed.is_some() { &self.unseen.stash[..] } else { &[] };
        let parked = stash.iter().chain(&self.pools.references).filter(|&&other| other == object).count();
        self.tests.push(UniquenessTest {
            count,
            elsewhere: self.heap.objects[id].in_fields + parked as u64,
            site,
        });
        Ok(count == 1)
    }
}
