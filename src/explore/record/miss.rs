//! For each operation of a window, the rule that came nearest to applying, and the guard that stopped it.

use std::ops::Range;

use hashbrown::HashMap;

use super::{Reason, Scene};
use crate::analysis::{Pos, Use};
use crate::egraph::guards::Test;
use crate::egraph::language::Fact;
use crate::egraph::shape::{SiteFacts, ValueFacts};
use crate::explore::FailedGuard;
use crate::explore::graph::{Graph, Miss};
use crate::ir::{Effects, Inst, RcOp};
use crate::rewrite::problem::Problem;

/// How many instructions are read in search of the one to name.
pub const MAX_SEARCH: usize = 1024;

/// The guards that ask what a site does. The others ask what it is, so failing them is no near miss.
const ON_EFFECTS: SiteFacts = SiteFacts::FREES_NOTHING
    .union(SiteFacts::CALLS_NOTHING)
    .union(SiteFacts::POOLS_NOTHING)
    .union(SiteFacts::SAME_POOL)
    .union(SiteFacts::NEVER_UNWINDS)
    .union(SiteFacts::UNRELATED)
    .union(SiteFacts::MAY_LAND);

/// How near a rule came; more is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    near: bool,
    improves: bool,
    members: usize,
    size: usize,
}

pub fn note(
    scene: Scene,
    problem: &Problem,
    graph: &Graph,
    view: Option<usize>,
    best: &mut HashMap<Inst, (Rank, Reason)>,
) {
    // Hardly any object is inert, so that is never news.
    let asks_inert =
        |test| matches!(test, Test::Value(facts) if facts.intersects(ValueFacts::INERT | ValueFacts::NULL));
    for miss in graph.misses.iter().filter(|miss| !miss.failed.iter().any(|(test, _)| asks_inert(*test))) {
        let near = miss
            .failed
            .iter()
            .all(|(test, _)| !matches!(test, Test::Site(facts) if !ON_EFFECTS.contains(*facts)));
        let rank = Rank { near, improves: miss.improves, members: miss.members.len(), size: miss.size };
        for pos in miss.members.iter().map(|&member| problem.members[member]) {
            // These have a reason of their own, to which only a near miss adds anything.
            let explained = matches!(
                scene.facts.inst(pos).rc(),
                Some(RcOp::Retain | RcOp::Release | RcOp::RetainRv | RcOp::AutoreleaseRv)
            );
            let news = !explained || near && miss.improves && !is_demotion(miss);
            if news && best.get(&scene.at(pos)).is_none_or(|(other, _)| rank > *other) {
                best.insert(scene.at(pos), (rank, Reason { view, ..describe(scene, problem, miss) }));
            }
        }
    }
}

/// Whether the rule is for a half of the handshake that has lost its other half.
fn is_demotion(miss: &Miss) -> bool {
    matches!(miss.failed[0].0, Test::Value(facts) if facts.intersects(ValueFacts::DETACHED | ValueFacts::UNRETURNED))
}

fn describe(scene: Scene, problem: &Problem, miss: &Miss) -> Reason {
    let Scene { optimizer, facts, words } = scene;
    let (test, args) = &miss.failed[0];
    let guard =
        optimizer.guards().iter().find(|guard| guard.test == *test).expect("a rule's guards are loaded");
    let rule = optimizer.rules().nth(miss.rule as usize).expect("a rule's id is its index");
    let guards = vec![FailedGuard { guard: guard.name.clone(), rule: rule.name.clone() }];
    let uses = |value, span| {
        let events = facts.events.within(value, span);
        let event = events.iter().rfind(|event| !event.has(Use::COUNTED | Use::NULL_ON_EDGE))?;
        Some((event.pos, format!("uses {}", words.value(value))))
    };
    let culprit = match (*test, &args[..]) {
        (Test::Site(SiteFacts::UNRELATED), &[Fact::Site(site, ..)]) => {
            uses(problem.values[0], problem.spans[site as usize].clone())
        }
        (Test::Site(wanted), &[Fact::Site(site, ..)]) => {
            offender(scene, wanted, problem.spans[site as usize].clone())
        }
        (Test::Value(wanted), &[Fact::Value(index, _)])
            if wanted.intersects(ValueFacts::ONLY_COUNTED | ValueFacts::DISCARDED) =>
        {
            uses(problem.values[usize::from(index)], 0..Pos::MAX)
        }
        _ => None,
    };
    if let Some((pos, verb)) = culprit {
        return Reason { guards, ..Reason::new(format!("{} {verb}", scene.the(pos)), [scene.at(pos)]) };
    }

    // The guard's own description starts with its variables: `(?p, ?x): the store to ?p overwrites ?x`.
    let (variables, about) = guard.about.split_once(": ").unwrap_or(("", &guard.about));
    let variables: Vec<_> = variables.trim_matches(['(', ')']).split(", ").collect();
    let mut blockers = Vec::new();
    let mut spell = |fact: Fact| match fact {
        Fact::Value(index, _) => words.value(problem.values[usize::from(index)]),
        Fact::Site(site, ..) => {
            let span = &problem.spans[site as usize];
            blockers.push(scene.at(span.start));
            format!("{}{}", if span.len() > 1 { "the code from " } else { "" }, scene.line(span.start))
        }
        Fact::Int(number) | Fact::State(number) => number.to_string(),
    };
    let names: Vec<_> = args.iter().map(|&fact| spell(fact)).collect();
    let fill =
        |word: &str| match variables.iter().zip(&names).find(|(variable, _)| word.starts_with(*variable)) {
            Some((variable, name)) => format!("{name}{}", &word[variable.len()..]),
            None => word.into(),
        };
    let text = match about.contains('?') {
        true => {
            format!("it is not certain that {}", about.split(' ').map(fill).collect::<Vec<_>>().join(" "))
        }
        false => format!("`{}` does not hold of {}", guard.name, names.join(", ")),
    };
    Reason { guards, ..Reason::new(text, blockers) }
}

/// The first instruction of a site that makes a guard fail, and what it does.
fn offender(scene: Scene, wanted: SiteFacts, span: Range<Pos>) -> Option<(Pos, String)> {
    let marks = &scene.facts.marks;
    span.take(MAX_SEARCH).find_map(|pos| {
        let may = |effect| marks.effects[pos as usize].contains(effect);
        let faults = [
            (SiteFacts::SAME_POOL, marks.pools.has(pos), "changes the pool"),
            (SiteFacts::POOLS_NOTHING, may(Effects::AUTORELEASES), "may autorelease"),
            (SiteFacts::POOLS_NOTHING, marks.pools.has(pos), "changes the pool"),
            (SiteFacts::NEVER_UNWINDS, may(Effects::UNWINDS), "may unwind"),
            (
                SiteFacts::FREES_NOTHING | SiteFacts::CALLS_NOTHING,
                marks.barriers.has(pos),
                "may free an object",
            ),
            (SiteFacts::CALLS_NOTHING, marks.calls.has(pos), "comes between"),
        ];
        faults.iter().find(|fault| fault.1 && fault.0.contains(wanted)).map(|fault| (pos, fault.2.into()))
    })
}
