//! Tests of the tests: without any one guard of any rule, a case goes wrong.
//!
//! That case names the two in its comment, as `rule/guard`.

use arcsat::{DEFAULT_RULES, Optimizer, runtime::Runtime};

use crate::case::{File, files};

/// Without one of these a result gets slower, or differs in what the assumptions leave open, but stays safe.
const NOT_FOR_SAFETY: &[&str] = &[
    "demote-autorelease/unreturned",
    "demote-retain/detached",
    "inert-claim-rv/inert",
    "promote-retain/produces",
    "raise-release/movable",
    "spare-step/movable",
    "split-release/may-land",
];

/// Guards that lowering or another guard implies today. They state what the rule relies on, but leaving one
/// out changes nothing.
const IMPLIED: &[&str] = &[
    "dead-weak-slot/unread",
    "raise-release-join/independent",
    "release-at-pop/same-pool",
    "sink-retain/never-unwinds",
    "split-late-release/partly-free",
    "split-release/partly-free",
];

/// Each `rule/guard`, with the text of all the rules without that guard.
fn weakened_rules() -> Vec<(String, String)> {
    let optimizer = Optimizer::new(Runtime::objc());
    let written = |rule: &arcsat::Rule, text: &str| {
        format!("phase {}\n; Reason.\nrule {}: {text}\n", rule.phase.name(), rule.name)
    };
    let mut all = Vec::new();
    for rule in optimizer.rules() {
        let Some((sides, guards)) = rule.text.split_once(" if ") else { continue };
        let guards: Vec<_> =
            guards.split_inclusive(')').map(|it| it.trim_start_matches([',', ' '])).collect();
        for guard in &guards {
            let others: Vec<_> = guards.iter().copied().filter(|other| other != guard).collect();
            let text = format!("{sides}{}{}", if others.is_empty() { "" } else { " if " }, others.join(", "));
            let rules =
                optimizer.rules().map(|it| written(it, if it.name == rule.name { &text } else { &it.text }));
            all.push((format!("{}/{}", rule.name, guard.split('(').next().unwrap()), rules.collect()));
        }
    }
    all
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    NoCase,
    None,
    Change,
    /// The checker refuses the result, or the loader the rule.
    Harm,
}

fn effect(files: &[File], label: &str, rules: &str) -> Effect {
    let mut worst = Effect::NoCase;
    for file in files {
        for case in
            file.cases.iter().filter(|it| it.comment.split([' ', ',', ':', '\n']).any(|it| it == label))
        {
            let weak = |check| file.builder().default_rules(false).rules(label, rules).check(check).build();
            let (unchecked, checked) = match (weak(false), weak(true)) {
                (Ok(unchecked), Ok(checked)) => (unchecked, checked),
                (Err(error), _) | (_, Err(error)) => {
                    assert!(error.to_string().contains("the sides differ"), "{error}");
                    return Effect::Harm;
                }
            };
            let outcome = case.run(&unchecked);
            let effect = if outcome.output == case.run(&file.builder().build().unwrap()).output {
                Effect::None
            } else if case.run(&checked).report.refusals().next().is_some() {
                Effect::Harm
            } else {
                let missed = outcome.misbehaviour(unchecked.runtime());
                assert_eq!(missed, None, "without {label}, the checker accepts a result that fails");
                Effect::Change
            };
            worst = worst.max(effect);
        }
    }
    worst
}

#[test]
fn removing_any_guard_is_caught() {
    let (files, weakened) = (files(), weakened_rules());
    let with_guards =
        DEFAULT_RULES.iter().flat_map(|file| file.1.lines()).filter(|it| it.starts_with("  if "));
    assert_eq!(weakened.len(), with_guards.map(|line| line.matches('(').count()).sum::<usize>());
    let mut faults = String::new();
    for (label, rules) in &weakened {
        let expected = match &**label {
            label if IMPLIED.contains(&label) => Effect::None,
            label if NOT_FOR_SAFETY.contains(&label) => Effect::Change,
            _ => Effect::Harm,
        };
        let found = effect(&files, label, rules);
        if found != expected {
            faults += &format!("without {label}: expected {expected:?}, found {found:?}\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}
