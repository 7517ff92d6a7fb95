//! Why an operation stays when no thread and no window has anything to say about it.

use super::{Journal, Reason, Scene};
use crate::Phase;
use crate::analysis::{Event, Use};
use crate::ir::{Op, RcOp, Value, ValueDef};

/// Gives each counted root the reason why placement would skip it, and its operations theirs.
pub fn survey(scene: Scene, journal: &mut Journal) {
    let Scene { facts, words, optimizer } = scene;
    let places = optimizer.rules().any(|rule| rule.phase == Phase::Place && rule.improves);
    for &root in &facts.events.counted {
        let (events, name) = (facts.events.of(root), words.value(root));
        let uncountable = events.iter().find(|event| event.has(Use::UNCOUNTABLE));
        let retained = events.iter().any(Event::is_retain);
        let skipped = match uncountable {
            _ if !optimizer.passes().place => Reason::new("the place pass is off", []),
            _ if facts.is_inert(root) => Reason::new(format!("counting {name} does nothing"), []),
            Some(event) => {
                let text = format!(
                    "{} changes the count of {name} in a way that cannot be followed",
                    scene.the(event.pos)
                );
                Reason::new(text, [scene.at(event.pos)])
            }
            None if retained && places => {
                Reason::new("the rounds of placement ran out before they came to it", [])
            }
            None if retained => Reason::new("no loaded rule cancels a retain with a release", []),
            None => Reason::new(format!("{name} has no plain retain for a release to pair with"), []),
        };
        let lone_release =
            (!retained && uncountable.is_none() && optimizer.passes().place && !facts.is_inert(root))
                .then(|| unpaired(scene, root));
        for event in events.iter().filter(|event| event.has(Use::COUNTED | Use::UNCOUNTABLE)) {
            let reason = match facts.inst(event.pos).rc() {
                Some(RcOp::Retain | RcOp::Release) => lone_release.as_ref().unwrap_or(&skipped).clone(),
                Some(RcOp::RetainRv | RcOp::ClaimRv) if facts.follows_call(event) => {
                    let call = facts.origin(root);
                    let used = events
                        .iter()
                        .rfind(|it| it.has(Use::USED | Use::STORED) && !it.has(Use::COUNTED))
                        .map(|it| it.pos);
                    let until =
                        used.map(|pos| format!(", which {} uses", scene.line(pos))).unwrap_or_default();
                    let text = format!("it accepts the result of {}{until}", scene.the(call));
                    Reason::new(text, [call].into_iter().chain(used).map(|pos| scene.at(pos)))
                }
                Some(RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv) => {
                    Reason::new(format!("it offers {name} to the caller"), [])
                }
                _ => continue,
            };
            journal.lone.insert(scene.at(event.pos), reason);
        }
        journal.objects.insert(root, (name, skipped.text));
    }
}

/// The reason for a release that no retain comes before.
pub fn unpaired(scene: Scene, root: Value) -> Reason {
    let Scene { facts, words, .. } = scene;
    let taken = facts.events.of(root).iter().find(|event| event.delta > 0 && !event.is_retain());
    let origin = facts.origin(root);
    let (source, at) = match (taken, facts.function.values[root].def) {
        (Some(event), _) => (format!("the reference from {}", scene.the(event.pos)), Some(event.pos)),
        (_, ValueDef::Result(_)) if matches!(facts.inst(origin).op, Op::Load { .. }) => {
            (format!("the reference of the slot that {} reads", scene.line(origin)), Some(origin))
        }
        (_, ValueDef::Result(_)) => (format!("a reference from {}", scene.the(origin)), Some(origin)),
        (_, ValueDef::Param(block)) if block != facts.function.entry() => {
            (format!("a reference that comes in through the phi {}", words.value(root)), None)
        }
        _ => ("a reference that the function was given".into(), None),
    };
    Reason::new(format!("no retain pairs with it; it gives up {source}"), at.map(|pos| scene.at(pos)))
}
