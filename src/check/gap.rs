//! The count operations between two instructions that both sides have, put in one order.
//!
//! The proof is sound for any order that keeps each side's own. This one pairs what it can.

use hashbrown::HashMap;

use super::trace::{Act, Count, Event, Side};
use crate::ir::Value;

/// Events that only one side is known to have.
#[derive(Default)]
pub struct Gap {
    pub before: Vec<Event>,
    pub after: Vec<Event>,
    /// For each operation, how many more the input has left than the result.
    surplus: HashMap<(Count, Option<Value>), i32>,
}

fn key(event: &Event) -> Option<(Count, Option<Value>)> {
    if let Act::Count(count, ..) = event.act { Some((count, event.root)) } else { None }
}

impl Gap {
    pub fn drain_into(&mut self, events: &mut Vec<Event>) {
        let (mut olds, mut news) = (&self.before[..], &self.after[..]);
        let mut is_tallied = false;
        while let ([old, later_olds @ ..], [new, later_news @ ..]) = (olds, news) {
            if let (Act::Count(count, _, a), Act::Count(_, _, b)) = (old.act, new.act)
                && key(old) == key(new)
            {
                events.push(Event { act: Act::Count(count, Side::Both, a | b), ..*new });
                (olds, news) = (later_olds, later_news);
                continue;
            }
            if !std::mem::replace(&mut is_tallied, true) {
                self.surplus = HashMap::new();
                olds.iter().filter_map(key).for_each(|key| *self.surplus.entry(key).or_default() += 1);
                news.iter().filter_map(key).for_each(|key| *self.surplus.entry(key).or_default() -= 1);
            }
            let old_is_alone = key(old).is_none_or(|key| self.surplus[&key] > 0);
            let new_is_alone = key(new).is_none_or(|key| self.surplus[&key] < 0);
            let old_goes_first = match (old.act, new.act) {
                _ if old_is_alone != new_is_alone => old_is_alone,
                // What the result does in place of an emptied pool belongs inside it.
                (Act::Pop(_), _) => false,
                (Act::Count(Count::Release, ..) | Act::Uncrossed | Act::Define(..), _) => true,
                (_, new) => !matches!(new, Act::Count(Count::Retain, ..)),
            };
            let (event, taken) = if old_goes_first { (old, 1) } else { (new, -1) };
            events.push(*event);
            if let Some(surplus) = key(event).and_then(|key| self.surplus.get_mut(&key)) {
                *surplus -= taken;
            }
            (olds, news) = if old_goes_first { (later_olds, news) } else { (olds, later_news) };
        }
        events.extend(olds.iter().chain(news));
        self.before.clear();
        self.after.clear();
    }
}
