//! The count operations between two instructions that both sides have, put in one order.
//!
//! The proof is sound for any order that keeps each side's own. This one pairs what it can.

use cranelift_entity::EntityRef;

use super::trace::{Act, Count, Event, Manner, Side};
use crate::ir::Value;

/// Events that only one side is known to have.
#[derive(Default)]
pub struct Gap {
    pub before: Vec<Event>,
    pub after: Vec<Event>,
    surplus: Surplus,
}

fn key(event: &Event) -> Option<(Count, Option<Value>)> {
    if let Act::Count(count, ..) = event.act { Some((count, event.root)) } else { None }
}

/// Whether the input offers a reference, takes it back and offers it again, and the result offers it once.
fn is_taken_back(olds: &[Event], news: &[Event]) -> bool {
    let [first, second, third, ..] = olds else { return false };
    matches!(key(first), Some((Count::Autorelease, _)))
        && key(second) == Some((Count::Retain, first.root))
        && key(third) == key(first)
        && matches!(second.act, Act::Count(_, _, manner) if manner.contains(Manner::OLD_HANDSHAKE))
        && news.get(1).and_then(key) != key(second)
}

impl Gap {
    pub fn drain_into(&mut self, events: &mut Vec<Event>) {
        let Self { before, after, surplus } = self;
        let (mut olds, mut news) = (&before[..], &after[..]);
        if !olds.is_empty() && !news.is_empty() {
            olds.iter().for_each(|old| surplus.add(old, 1));
            news.iter().for_each(|new| surplus.add(new, -1));
            while let ([old, later_olds @ ..], [new, later_news @ ..]) = (olds, news) {
                // The first retains and the last releases are the ones that are paired.
                if let (Act::Count(count, _, a), Act::Count(_, _, b)) = (old.act, new.act)
                    && key(old) == key(new)
                    && (count != Count::Release || surplus.of(old) <= Some(0))
                    && !is_taken_back(olds, news)
                {
                    events.push(Event { act: Act::Count(count, Side::Both, a | b), ..*new });
                    (olds, news) = (later_olds, later_news);
                } else if goes_first(old, new, surplus) {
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
            old.root == new.root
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
