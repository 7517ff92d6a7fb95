//! Lowers a thread that is very deep or very long to many small problems.
//!
//! A site inside `n` nested pairs has `n` alternatives, so the e-graph of deep nesting is quadratic. But any
//! subset of spare references can go. So each retain and release that always run together become a thread of
//! their own, with one site for all that lies between, innermost first. The next round sees what is left.

use smallvec::smallvec;

use super::problem::Runs;
use super::thread::{Edge, Lowered, Member, Stretch};
use crate::analysis::{Counts, Facts, Pos, Use};
use crate::egraph::shape::{Site, SiteFacts};

/// A retain that no release has matched yet, and the fewest references spare since, less those offered inside.
struct Open {
    pos: Pos,
    least: u16,
}

/// Returns whether some pair is spare.
pub fn lower(facts: &Facts, counts: &Counts, thread: usize, out: &mut Lowered) -> bool {
    let layout = &facts.layout;
    let mut open: Vec<Open> = Vec::new();
    let note = |open: &mut Vec<Open>, spare: u16| {
        open.last_mut().into_iter().for_each(|it| it.least = it.least.min(spare))
    };
    for index in counts.graph.threads[thread].segments.clone().filter(|_| !facts.marks.returns_twice) {
        let Some(spare) = counts.spare_in[index] else { continue };
        note(&mut open, spare);
        for at in counts.graph.segments[index].events.clone() {
            let (event, around) = (&facts.events.all[at], &counts.events[at]);
            note(&mut open, if event.has(Use::HAZARD) { 0 } else { around.spare_before });
            if event.is_retain() {
                open.push(Open { pos: event.pos, least: u16::MAX });
            } else if event.is_release() {
                while let Some(ended) = open.pop_if(|it| !layout.dominates(it.pos, event.pos)) {
                    note(&mut open, ended.least);
                }
                if let Some(Open { pos, least }) = open.pop_if(|it| layout.same_spine(it.pos, event.pos)) {
                    note(&mut open, least.saturating_sub(1));
                    if least > 0 {
                        add_pair(facts, pos, event.pos, out);
                    }
                }
            }
            note(&mut open, around.spare_after);
        }
        note(&mut open, counts.segments[index].spare_end);
    }
    !out.sites.is_empty()
}

fn add_pair(facts: &Facts, retain: Pos, release: Pos, out: &mut Lowered) {
    let number = Some(out.sites.len() as u32);
    out.sites.push(Stretch::new(Site { spare: 1, slack: 1, facts: SiteFacts::MOVABLE }, retain + 1..release));
    for (from, to, retains, pos) in [(None, number, true, retain), (number, None, false, release)] {
        let members = smallvec![Member { retains, pos, real: true }];
        out.edges.push(Edge {
            from,
            to,
            members,
            ..Edge::new(Runs::With(facts.layout.block_at(retain)), None, 1)
        });
    }
}
