//! The count operations between two instructions that both sides have, put in one order.
//!
//! The proof is sound for any order that keeps each side's own. This one pairs what it can.

use cranelift_entity::EntityRef;

use super::trace::{Act, Count, Event, Manner, Side};
use crate::ir::Value;

/// How many of the input's events one decision looks at.
const LOOK_AHEAD: usize = 8;

/// Events that only one side is known to have.
#[derive(Default)]
pub struct Gap {
    pub before: Vec<Event>,
    pub after: Vec<Event>,
    surplus: Surplus,
    input_first: bool,
}

fn key(event: &Event) -> Option<(Count, Option<Value>)> {
    if let Act::Count(count, ..) = event.act { Some((count, event.root)) } else { None }
}

/// Whether the input offers a reference and takes it back, and the result makes only a later offer.
fn is_taken_back(olds: &[Event], news: &[Event], surplus: &Surplus) -> bool {
    let [first, second, ..] = olds else { return false };
    matches!(key(first), Some((Count::Autorelease, _)))
        && key(second) == Some((Count::Retain, first.root))
        && surplus.of(first) > Some(0)
        && matches!(second.act, Act::Count(_, _, manner) if manner.contains(Manner::OLD_HANDSHAKE))
        && news.get(1).and_then(key) != key(second)
}

/// Whether one of the next events is a precise release that the result has nothing to pair with.
fn ends_a_life(olds: &[Event], surplus: &Surplus) -> bool {
    let pairs_a_retain =
        |old: &Event| matches!(key(old), Some((Count::Retain, _))) && surplus.of(old) <= Some(0);
    olds.iter().take(LOOK_AHEAD).take_while(|old| !pairs_a_retain(old)).any(|old| {
        matches!(old.act, Act::Count(Count::Release, _, manner) if manner.contains(Manner::PRECISE))
            && surplus.of(old) > Some(0)
    })
}

impl Gap {
    pub fn new(input_first: bool) -> Self {
        Self { input_first, ..Self::default() }
    }

    pub fn drain_into(&mut self, events: &mut Vec<Event>) {
        let Self { before, after, surplus, input_first } = self;
        let (mut olds, mut news) = (&before[..], &after[..]);
        if !olds.is_empty() && !news.is_empty() {
            olds.iter().for_each(|old| surplus.add(old, 1));
            news.iter().for_each(|new| surplus.add(new, -1));
            while let ([old, later_olds @ ..], [new, later_news @ ..]) = (olds, news) {
                // A precise lifetime that only the input ends here should end before the result frees anything.
                let waits = key(new).is_some_and(|key| key.0 == Count::Release)
                    && (*input_first && !later_olds.is_empty() || ends_a_life(later_olds, surplus));
                // The first retains and the last releases are the ones that are paired.
                if let (Act::Count(count, _, a), Act::Count(_, _, b)) = (old.act, new.act)
                    && key(old) == key(new)
                    && (count != Count::Release || surplus.of(old) <= Some(0) && !waits)
                    && !is_taken_back(olds, news, surplus)
                {
                    events.push(Event { act: Act::Count(count, Side::Both, a | b), ..*new });
                    (olds, news) = (later_olds, later_news);
                } else if waits || goes_first(old, new, surplus) {
                    events.push(*old);
                    surplus.add(old, -1);
                    olds = later_olds;
                } else {
                    events.push(*new);
                    surplus.add(new, 1);
                    news = later_news;
                }
            }
            olds.iter().for_each(|old| surplus.add(old, -1));
            news.iter().for_each(|new| surplus.add(new, 1));
        }
        events.extend(olds.iter().chain(news));
        before.clear();
        after.clear();
    }
}

/// Whether the input's next event comes before the result's.
fn goes_first(old: &Event, new: &Event, surplus: &Surplus) -> bool {
    let old_is_alone = surplus.of(old).is_none_or(|surplus| surplus > 0);
    let new_is_alone = surplus.of(new).is_none_or(|surplus| surplus < 0);
    match (old.act, new.act) {
        _ if old_is_alone != new_is_alone => old_is_alone,
        // The result lacks this, so nothing ties a release to the place after it.
        (Act::Push(_) | Act::Pop(_) | Act::Touch, Act::Count(Count::Release, ..)) | (Act::Pop(_), _) => false,
        (Act::Define(..) | Act::Count(Count::Retain, ..), Act::Count(Count::Release, ..)) => {
            // A whole pair that the result lacks needs its object only before the release.
            let release = Event { act: Act::Count(Count::Release, Side::Before, Manner::empty()), ..*old };
            old.root == new.root || key(old).is_some() && surplus.of(&release) > Some(0)
        }
        (Act::Count(Count::Release, ..) | Act::Uncrossed | Act::Define(..), _) => true,
        (_, new) => !matches!(new, Act::Count(Count::Retain, ..)),
    }
}

/// For each root and operation, how many more the input has left in the gap than the result.
#[derive(Default)]
struct Surplus(Vec<[i32; 3]>);

impl Surplus {
    fn of(&self, event: &Event) -> Option<i32> {
        key(event).and_then(|(count, root)| Some(self.0[root?.index()][count as usize]))
    }

    fn add(&mut self, event: &Event, amount: i32) {
        if let Some((count, Some(root))) = key(event) {
            if self.0.len() <= root.index() {
                self.0.resize(2 * root.index() + 16, [0; 3]);
            }
            self.0[root.index()][count as usize] += amount;
        }
    }
}
