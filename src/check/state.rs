//! What the forward pass knows of one root.
//!
//! References are counted in the input, which is valid and so never owns fewer than none. The result owns
//! that many plus the difference between the two.

use super::ahead::Ahead;
use super::anchors::Anchor;
use super::table::Cell;

/// Stands for a difference that grows around a loop.
const UNBOUNDED: i32 = 1 << 29;

bitflags::bitflags! {
    /// Those in [`Flags::MUST`] hold on every path here, and the others on some.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// It is null or inert, so all else is moot.
        const NULL = 1;
        const NOT_NULL = 1 << 1;
        /// The result has put a reference in the pool, or offered one.
        const POOLED = 1 << 2;
        /// That reference stays there until the pool is popped.
        const STAYS_POOLED = 1 << 3;
        /// It came straight from a call.
        const CALLED = 1 << 4;
        /// A phi whose input, and all that this depends on, was alive, and no barrier has come since.
        const VOUCHED = 1 << 19;
        /// And none of that was a parameter which only the caller may have kept alive.
        const SELF_RELIANT = 1 << 28;
        const VOUCHES = Self::VOUCHED.bits() | Self::SELF_RELIANT.bits();
        const MUST = ((1 << 5) - 1) | Self::VOUCHES.bits();

        /// Something happened to it since the result's last barrier.
        const STIRRED = 1 << 5;
        /// The same, since the input's.
        const STIRRED_BEFORE = 1 << 6;
        /// A barrier has come since its definition.
        const CROSSED = 1 << 7;
        /// A barrier came while the result was not known to hold it.
        const SHAKY = 1 << 8;
        /// The same, while the input had more references. It may be dead in the result alone.
        const DOOMED = 1 << 9;
        /// A visible effect has come since then.
        const MISSED = 1 << 10;
        /// The result had even given away a reference that it did not have, so an anchor is not enough.
        const SHORT = 1 << 11;
        /// It was not held at a release that the input has yet to make, nor at any barrier before.
        const ENDANGERED = 1 << 12;
        /// The result released a reference that the input is not known to have received yet.
        const OVERDRAWN = 1 << 13;
        /// It may be dead in the input alone.
        const OVERDUE = 1 << 14;
        /// A visible effect has come since then.
        const LATE = 1 << 15;
        /// The reference that only the input has in the pool may still be taken by a handshake.
        const OFFERED = 1 << 16;
        /// Nothing minds if it goes without a reference in the pool.
        const UNUSED = 1 << 17;
        /// It was loaded or stored, so a slot may hold a reference that a write hands over.
        const IN_SLOT = 1 << 18;
        /// It is in a slot that may have no reference of its own.
        const PARKED = 1 << 20;
        /// Any call may depend on it.
        const EXPOSED = 1 << 21;
        /// A parameter that is not yet known to be needed throughout.
        const PARAM = 1 << 22;
        /// A parameter that only the result borrows.
        const BORROWED = 1 << 23;
        /// The current pool may be the caller's. For a token: the one around its pool may be.
        const OUTER_POOL = 1 << 24;
        /// Likewise, one that both sides pushed.
        const KEPT_POOL = 1 << 25;
        /// Likewise, one that only the input pushed.
        const DROPPED_POOL = 1 << 26;
        const POOLS = 7 << 24;
        /// A phi or a select, whose references may yet be taken under the name of an input.
        const INPUT_GAINS = 1 << 27;
        /// One whose references may be given up under such a name.
        const INPUT_LOSES = 1 << 31;
        const MERGED = Self::INPUT_GAINS.bits() | Self::INPUT_LOSES.bits();

        /// Since it was doomed, a destructor has run that the input has yet to run.
        const OUTLIVED = 1 << 29;

        /// The input released it in a pool that the result lacks, and the result has not.
        const LEFT_POOL = 1 << 30;

        /// What follows from a lack of references in the result.
        const LACK = Self::DOOMED.bits() | Self::MISSED.bits() | Self::SHORT.bits() | Self::OUTLIVED.bits();
        /// What follows from an excess.
        const EXCESS = Self::OVERDUE.bits() | Self::LATE.bits() | Self::LEFT_POOL.bits();
        const STIR = Self::STIRRED.bits() | Self::STIRRED_BEFORE.bits();
    }
}

/// Classes of roots that an event concerns all at once.
pub mod mark {
    /// A barrier of the result may change it.
    pub const STIRRED: u16 = 1;
    /// A barrier of the input may.
    pub const KEPT_LONGER: u16 = 1 << 1;
    /// A visible effect does.
    pub const PENDING: u16 = 1 << 2;
    /// It may be dead, and nothing has happened since that could tell.
    pub const UNNOTICED: u16 = 1 << 13;
    /// It matters when the input catches up with an early release.
    pub const ENDANGERED: u16 = 1 << 3;
    /// Whatever depends on it needs a closer look.
    pub const AT_RISK: u16 = 1 << 4;
    /// So does any call.
    pub const EXPOSED: u16 = 1 << 5;
    /// The function must not end like this.
    pub const UNSETTLED: u16 = 1 << 6;
    /// Pushes and pops concern it.
    pub const POOL: u16 = 1 << 7;
    /// The result has more references in the pool.
    pub const POOL_EXCESS: u16 = 1 << 8;
    /// The result holds a reference that the input has in the pool, and an exception would leak it.
    pub const HELD_BACK: u16 = 1 << 9;
    /// The result may have released the reference that a slot holds.
    pub const OVERDRAWN: u16 = 1 << 10;
    /// The result has kept it past an effect.
    pub const LATE: u16 = 1 << 12;
}

/// How many more references the result has than the input, at least and at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub least: i32,
    pub most: i32,
}

impl Difference {
    pub const NONE: Self = Self { least: 0, most: 0 };

    pub fn add(&mut self, amount: i32) {
        self.least = self.least.saturating_add(amount).clamp(-UNBOUNDED, UNBOUNDED);
        self.most = self.most.saturating_add(amount).clamp(-UNBOUNDED, UNBOUNDED);
    }

    pub fn less_one(mut self) -> Self {
        self.add(-1);
        self
    }

    /// Forgets that the result may have fewer.
    pub fn forgive(&mut self) {
        *self = Self { least: self.least.max(0), most: self.most.max(0) };
    }

    fn join(self, other: Self, widen: bool) -> Self {
        Self {
            least: if widen && other.least < self.least { -UNBOUNDED } else { self.least.min(other.least) },
            most: if widen && other.most > self.most { UNBOUNDED } else { self.most.max(other.most) },
        }
    }
}

/// One root at one point.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State {
    pub flags: Flags,
    /// In references that the function owns.
    pub owned: Difference,
    /// In references that wait in a pool.
    pub pooled: Difference,
    /// The references that the input took, less all that it released or may have given away.
    pub strict: i32,
    /// The same, with nothing off for calls and stack slots, and one more for each slot that it was taken out of.
    pub plain: i32,
    /// The same, with nothing off for any store.
    pub loose: i32,
    /// Like `strict`, but on the path with the most.
    pub kept: i32,
    /// The references that the result can release, up to its next barrier, and free nothing.
    pub spare: i32,
    /// How many pools were pushed on top of the one that `pooled` is about.
    pub depth: u8,
    /// The event that doomed it, or else the last that only one side has.
    pub cause: u32,
}

impl Cell for State {
    fn marks(&self) -> u16 {
        use Flags as F;
        let has = |flags: F| self.flags.contains(flags);
        let is_level = self.owned == Difference::NONE && self.pooled == Difference::NONE;
        let notable =
            F::DOOMED | F::ENDANGERED | F::OUTLIVED | F::OVERDUE | F::BORROWED | F::PARAM | F::POOLED;
        if is_level && !self.flags.intersects(notable) {
            return if has(F::STIRRED) { mark::STIRRED } else { 0 };
        }
        let only = |flag: F, but: F| self.flags & (flag | but) == flag;
        let at_risk = self.flags.intersects(F::DOOMED | F::ENDANGERED) || has(F::SHAKY | F::PARAM);
        let mut marks = 0;
        let mut put = |mark: u16, holds: bool| marks |= if holds { mark } else { 0 };
        put(mark::STIRRED, has(F::STIRRED));
        put(
            mark::KEPT_LONGER,
            only(F::STIRRED_BEFORE, F::OVERDUE) && (self.has_excess() || has(F::BORROWED)),
        );
        put(mark::PENDING, only(F::DOOMED, F::MISSED) || only(F::OVERDUE, F::LATE));
        put(mark::UNNOTICED, only(F::DOOMED, F::MISSED));
        put(mark::ENDANGERED, has(F::ENDANGERED) || only(F::OUTLIVED, F::MISSED));
        put(mark::AT_RISK, at_risk);
        put(mark::EXPOSED, at_risk && has(F::EXPOSED));
        put(mark::POOL, has(F::POOLED));
        if !is_level {
            put(mark::UNSETTLED, !self.is_settled());
            put(mark::POOL, self.pooled != Difference::NONE);
            put(mark::POOL_EXCESS, self.pooled.most > 0);
            put(mark::HELD_BACK, self.owned.most > 0 && self.pooled.least < 0);
            put(mark::OVERDRAWN, has(F::OVERDRAWN | F::IN_SLOT));
            put(mark::LATE, has(F::LATE) && self.has_excess());
        }
        marks
    }
}

impl State {
    pub fn null(is_inert: bool) -> Self {
        Self { flags: if is_inert { Flags::NULL | Flags::NOT_NULL } else { Flags::NULL }, ..Self::default() }
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    pub fn is_settled(&self) -> bool {
        self.owned == Difference::NONE
            && self.pooled.most <= 0
            && (self.pooled.least >= 0 || self.has(Flags::UNUSED))
    }

    pub fn has_lack(&self) -> bool {
        self.owned.least + self.pooled.least < 0
    }

    pub fn has_excess(&self) -> bool {
        self.owned.most + self.pooled.most > 0
    }

    /// How many references the input holds for certain: the greatest of the three bounds.
    pub fn held(&self, ahead: &Ahead) -> i32 {
        let unless = |flag: Flags, count: i32| if self.has(flag) { 0 } else { count };
        let strict = unless(Flags::INPUT_LOSES, self.strict).max(unless(Flags::INPUT_GAINS, ahead.strict));
        strict.max(self.plain.min(ahead.plain)).min(UNBOUNDED)
    }

    /// The doubts about a phi or select of this root, given what is still to happen under this name.
    pub fn merged(&self, later: &Ahead) -> Flags {
        let mut flags = Flags::empty();
        flags.set(Flags::INPUT_GAINS, later.gains);
        flags.set(Flags::INPUT_LOSES, later.loses);
        flags | self.flags & Flags::MERGED
    }

    /// How many more references the result may have given away than it had.
    /// On a way that leads nowhere, no release ahead can show that it has not.
    fn shortfall(&self, ahead: &Ahead, can_leave: bool) -> i32 {
        let returning = if can_leave { self.loose.min(ahead.plain) } else { self.loose };
        -(self.held(ahead).max(returning) + self.owned.least)
    }

    /// Whether the result may have given away an anchor's reference. One in the pool is not gone yet.
    pub fn is_short(&self, ahead: &Ahead, can_leave: bool) -> bool {
        self.shortfall(ahead, can_leave) > i32::from(self.has(Flags::STAYS_POOLED))
    }

    /// Whether the result has a reference that outlasts any barrier here, its own or an anchor's.
    pub fn is_held(&self, ahead: &Ahead, anchor: Anchor, can_leave: bool) -> bool {
        self.has(Flags::NULL)
            || anchor == Anchor::Static
            || self.held(ahead) + self.owned.least > 0
            || anchor == Anchor::Lasting && !self.is_short(ahead, can_leave)
            || self.has(Flags::POOLED) && self.shortfall(ahead, can_leave) <= 0
    }

    /// Whether the result took a reference that it has not released, so that it no longer leans on a parent.
    pub fn has_own(&self) -> bool {
        self.loose + self.owned.least > 0 || self.has(Flags::POOLED)
    }

    /// Changes what the input is known to have taken.
    pub fn gain(&mut self, amount: i32) {
        for count in [&mut self.strict, &mut self.plain, &mut self.loose, &mut self.kept] {
            *count = (*count + amount).clamp(0, UNBOUNDED);
        }
    }

    /// The input may have given a reference away.
    pub fn escape(&mut self) {
        self.strict = (self.strict - 1).max(0);
        self.kept = (self.kept - 1).max(0);
    }

    /// Where the counts are level again, an object is dead on both sides or on neither.
    pub fn settle(&mut self) {
        if !self.has_lack() {
            self.flags -= Flags::LACK;
        }
        if self.owned.least >= 0 {
            self.flags -= Flags::OVERDRAWN;
        }
        if !self.has_excess() && !self.has(Flags::BORROWED) {
            self.flags -= Flags::EXCESS;
        }
        if self.pooled == Difference::NONE {
            self.flags -= Flags::OFFERED;
            self.depth = 0;
        }
        if self.owned == Difference::NONE && self.pooled == Difference::NONE && !self.has(Flags::ENDANGERED) {
            self.cause = 0;
        }
    }

    pub fn join(&self, other: &Self, widen: bool) -> Self {
        if self == other {
            return *self;
        }
        let not_null = self.flags & other.flags & Flags::NOT_NULL;
        if self.has(Flags::NULL) || other.has(Flags::NULL) {
            let real = if other.has(Flags::NULL) { self } else { other };
            return Self { flags: (real.flags - Flags::NOT_NULL) | not_null, ..*real };
        }
        let least = |a: i32, b: i32| if widen && b < a { 0 } else { a.min(b) };
        let is_worse = |flags: Flags| other.has(flags) && !self.has(flags);
        Self {
            flags: (self.flags & other.flags) | ((self.flags | other.flags) - Flags::MUST),
            owned: self.owned.join(other.owned, widen),
            pooled: self.pooled.join(other.pooled, widen),
            strict: least(self.strict, other.strict),
            plain: least(self.plain, other.plain),
            loose: least(self.loose, other.loose),
            kept: if widen && other.kept > self.kept { UNBOUNDED } else { self.kept.max(other.kept) },
            spare: least(self.spare, other.spare),
            depth: if widen && other.depth > self.depth { u8::MAX } else { self.depth.max(other.depth) },
            cause: if self.cause == 0 || is_worse(Flags::DOOMED) { other.cause } else { self.cause },
        }
    }
}
