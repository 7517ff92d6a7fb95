//! Whether an optimized program behaved as its original allows.

use super::{Datum, Event, Exit, Fault, Options, Outcome, Site, run};
use crate::ir::{FuncId, Module};
use crate::runtime::Runtime;

/// How an optimized program went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the definitions")]
pub enum Difference {
    #[error("the original is at fault {0}")]
    BadOriginal(Fault),
    #[error("{0}")]
    Fault(Fault),
    #[error("{0}: a shared object looks unique")]
    LooksUnique(Site),
    #[error("event {index} was {}, but is {}", shown(.original), shown(.optimized))]
    Trace { index: usize, original: Option<Box<Event>>, optimized: Option<Box<Event>> },
    #[error("the original {original}, but the optimized program {optimized}")]
    Exit { original: Exit, optimized: Exit },
    #[error("{object} dies {optimized}, after an effect that it preceded by dying {original}")]
    LateDeath { object: Datum, original: Site, optimized: Site },
    #[error("{object} dies {optimized}, though the original keeps it alive {original}")]
    EarlyDeath { object: Datum, original: Site, optimized: Site },
}

fn shown(event: &Option<Box<Event>>) -> String {
    event.as_ref().map_or("missing".into(), |event| format!("{event} {}", event.site))
}

/// Compares two runs with one seed. The original must have run with the handshake off, which gives each
/// object its longest legal life.
pub fn compare(original: &Outcome, optimized: &Outcome) -> Result<(), Difference> {
    let expected = original.result.clone().map_err(Difference::BadOriginal)?;
    let found = optimized.result.clone().map_err(Difference::Fault)?;
    for (before, after) in original.tests.iter().zip(&optimized.tests) {
        // An object that dies early, as it may, takes the references in its fields along.
        let excused = before.elsewhere.saturating_sub(after.elsewhere);
        if after.count == 1 && before.count > 1 + excused {
            return Err(Difference::LooksUnique(after.site.clone()));
        }
    }
    let same = |(a, b): &(&Event, &Event)| a.what == b.what && a.operands == b.operands;
    let index = original.trace.iter().zip(&optimized.trace).take_while(same).count();
    if index < original.trace.len().max(optimized.trace.len()) {
        let event = |outcome: &Outcome| outcome.trace.get(index).cloned().map(Box::new);
        return Err(Difference::Trace { index, original: event(original), optimized: event(optimized) });
    }
    if expected != found {
        return Err(Difference::Exit { original: expected, optimized: found });
    }
    for (&number, before) in &original.lives {
        let Some((died, site)) = optimized.lives.get(&number).and_then(|life| life.died.as_ref()) else {
            continue;
        };
        let object = Datum::Object(number, 0);
        if let Some((_, original)) =
            before.died.as_ref().filter(|(latest, _)| died.div_ceil(2) > latest.div_ceil(2))
        {
            return Err(Difference::LateDeath {
                object,
                original: original.clone(),
                optimized: site.clone(),
            });
        }
        if let Some((_, original)) = before.needed.as_ref().filter(|(earliest, _)| died < earliest) {
            return Err(Difference::EarlyDeath {
                object,
                original: original.clone(),
                optimized: site.clone(),
            });
        }
    }
    Ok(())
}

/// Runs `entry` in both modules with one seed, and [compares](compare) them with the handshake on and off.
pub fn compare_runs(
    original: &Module,
    optimized: &Module,
    runtime: &Runtime,
    entry: FuncId,
    seed: u64,
) -> Result<(), Difference> {
    let options = |handshake| Options { seed: Some(seed), handshake, ..Options::default() };
    let reference = run(original, runtime, entry, &options(false));
    [false, true]
        .into_iter()
        .try_for_each(|on| compare(&reference, &run(optimized, runtime, entry, &options(on))))
}
