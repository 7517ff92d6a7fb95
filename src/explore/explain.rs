//! Follows each operation through a journal to its fate.

use std::fmt;

use cranelift_entity::EntityRef;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::Subject;
use super::record::{Change, Made, Reason};
use super::words::{Words, list, locate, symbol};
use crate::ir::{Cfg, FuncId, Function, Inst};

/// What became of each operation of a module, and why. It prints as a line for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The functions that have operations or notes, in the module's order. A copy follows its original.
    pub functions: Vec<FunctionExplanation>,
}

/// What became of the operations of one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionExplanation {
    /// Its id.
    pub id: FuncId,
    /// Its name.
    pub name: String,
    /// How many operations of the runtime the input has.
    pub before: usize,
    /// How many the output has.
    pub after: usize,
    /// The input's operations in order, and then those that the optimizer added.
    pub operations: Vec<Operation>,
    /// What concerns the whole function: a self call that stayed, a spent budget or a refused result.
    pub notes: Vec<String>,
}

/// What became of one operation of the runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operation {
    /// Its instruction.
    pub inst: Inst,
    /// The line that it was read from, or 0. An added one has the line of what it was added for.
    pub line: u32,
    /// Its place in the source program, given debug information.
    pub position: Option<String>,
    /// Its name and operands.
    pub text: String,
    /// What happened to it first.
    pub fate: Fate,
    /// All that happened, or why nothing did, in words.
    pub story: String,
    /// The rules that changed it, or what took its place.
    pub rules: Vec<String>,
    /// The instructions that keep it from going.
    pub blockers: Vec<Inst>,
    /// The guards that fail there.
    pub guards: Vec<FailedGuard>,
    /// The instructions of the output that stand for it, other than itself.
    pub successors: Vec<Inst>,
    /// The view of a dump that decided it.
    #[serde(skip)]
    pub(super) view: Option<usize>,
}

/// What can happen to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It is where it was.
    Kept,
    /// It is gone.
    Removed,
    /// It is in another place, or in several.
    Moved,
    /// It and others became one operation.
    Fused,
    /// It became another kind of operation.
    Replaced,
    /// The input does not have it.
    Added,
}

/// A guard that kept a rule from applying.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedGuard {
    /// The guard's name.
    pub guard: String,
    /// The rule's name.
    pub rule: String,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut functions = self.functions.iter().enumerate();
        functions
            .try_for_each(|(index, function)| write!(f, "{}{function}", if index > 0 { "\n" } else { "" }))
    }
}

impl fmt::Display for FunctionExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, before, after, .. } = self;
        let plural = if *before == 1 { "" } else { "s" };
        writeln!(f, "@{}: {before} operation{plural} before, {after} after", symbol(name))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  note: {}", note.replace('\n', "\n  ")))?;
        self.operations.iter().try_for_each(|operation| writeln!(f, "  {operation}"))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}: {}",
            locate(self.inst, self.line, self.position.as_deref()),
            self.text,
            self.story
        )?;
        let guards: Vec<_> = self.guards.iter().map(|it| format!("{} needs {}", it.rule, it.guard)).collect();
        if guards.is_empty() { Ok(()) } else { write!(f, " [{}]", guards.join("; ")) }
    }
}

fn operations(function: &Function) -> impl Iterator<Item = Inst> {
    function.placed().filter(|(_, data)| data.rc().is_some()).map(|(inst, _)| inst)
}

pub(super) fn explain(subject: &Subject) -> FunctionExplanation {
    let Subject { before, after, journal, report, .. } = subject;
    let refusal = report.and_then(|report| report.refusal.as_ref());
    let cfg = Cfg::new(after.function);
    let dead = after.function.blocks.iter().filter(|&(block, _)| cfg.rank(block).is_none());
    let output: HashSet<_> = after.function.placed().map(|(inst, _)| inst).collect();
    // A refusal may also concern only a loop that was tried last.
    let undone = journal.changes.keys().any(|inst| output.contains(inst))
        || journal.made.keys().any(|&inst| !after.function.insts.is_valid(inst));
    let unreachable = dead.flat_map(|(_, block)| block.insts.iter().copied()).collect();
    let teller = Teller { subject, undone, output, unreachable };
    let mut all: Vec<_> = operations(before.function).map(|inst| teller.of_input(inst)).collect();
    let count = all.len();
    // What no rule made, an earlier pass did. With no rules, the journal has not seen it.
    let known = before.function.insts.len();
    let stands_alone =
        |inst: &Inst| journal.made.get(inst).is_none_or(|it| it.place.is_empty() || it.rules.is_some());
    let mut added: Vec<Inst> = journal.made.keys().copied().filter(|_| !undone).collect();
    added.extend(operations(after.function).filter(|inst| inst.index() >= known));
    added.sort_unstable();
    added.dedup();
    all.extend(added.into_iter().filter(stands_alone).map(|inst| teller.of_added(inst)));

    let mut notes = Vec::new();
    if before.id != after.id {
        notes.push(format!(
            "the optimizer made it from @{}, with other conventions",
            symbol(&before.function.name)
        ));
    }
    for (inst, data) in before.function.placed() {
        if crate::tailrec::calls(before.id, data) && !teller.output.contains(&inst) {
            notes.push(format!("the self call on {} became a loop", before.line(inst)));
        }
    }
    notes.extend(refusal.map(|refusal| format!("the checker refused the result: {refusal}")));
    if report.is_some_and(|report| !report.exact) {
        notes.push("a budget ran out, so the result is not proven cheapest".into());
    }
    notes.extend(report.iter().flat_map(|report| report.notes.iter().cloned()));
    let name = after.function.name.clone();
    FunctionExplanation {
        id: after.id,
        name,
        before: count,
        after: operations(after.function).count(),
        operations: all,
        notes,
    }
}

struct Teller<'a> {
    subject: &'a Subject<'a>,
    /// The checker refused what the journal tells of.
    undone: bool,
    output: HashSet<Inst>,
    unreachable: HashSet<Inst>,
}

impl Teller<'_> {
    fn start(&self, words: &Words, inst: Inst, fate: Fate) -> Operation {
        let data = &words.function.insts[inst];
        Operation {
            inst,
            line: data.line,
            position: words.position(inst),
            text: words.operation(data),
            fate,
            story: String::new(),
            rules: Vec::new(),
            blockers: Vec::new(),
            guards: Vec::new(),
            successors: Vec::new(),
            view: None,
        }
    }

    fn of_input(&self, inst: Inst) -> Operation {
        let mut operation = self.start(&self.subject.before, inst, Fate::Kept);
        operation.fate = self.tell(&mut operation);
        operation
    }

    fn of_added(&self, inst: Inst) -> Operation {
        let (journal, mut operation) =
            (&self.subject.journal, self.start(&self.subject.after, inst, Fate::Added));
        let fate = self.tell(&mut operation);
        let how = match journal.made.get(&inst) {
            Some(made @ Made { rules: Some(rules), .. }) => {
                let names = self.names(rules);
                let at = if made.place.starts_with("before") { "" } else { "on " };
                let how = match names.is_empty() {
                    true => format!("{at}{}, since a phi now borrows", made.place),
                    false => format!("{at}{} by {}", made.place, names.join(", ")),
                };
                operation.rules.extend(names);
                if fate == Fate::Kept {
                    operation.story.clear();
                }
                how
            }
            Some(_) if journal.first_of_borrow.is_some_and(|first| inst.index() >= first) => {
                "by the borrow pass".into()
            }
            _ => "by the tail pass".into(),
        };
        operation.rules.sort_unstable();
        operation.rules.dedup();
        let then = if operation.story.is_empty() { "" } else { ", then " };
        operation.story = format!("added {how}{then}{}", operation.story);
        operation
    }

    /// Writes the story of an operation, and returns what happened first.
    fn tell(&self, operation: &mut Operation) -> Fate {
        match (self.subject.journal.changes.get(&operation.inst), self.output.contains(&operation.inst)) {
            (Some(change), false) => {
                self.follow(operation);
                return change.fate;
            }
            (None, false) => {
                operation.story = "removed by the tail pass".into();
                return Fate::Removed;
            }
            (Some(_), true) => {
                self.follow(operation);
                operation.story =
                    format!("kept: the checker refused the result, in which it was {}", operation.story);
                operation.successors.clear();
            }
            (None, true) => self.keep(operation),
        }
        Fate::Kept
    }

    fn names(&self, rules: &[u32]) -> Vec<String> {
        let rules = rules.iter().filter_map(|&rule| self.subject.optimizer.rules().nth(rule as usize));
        rules.map(|rule| rule.name.clone()).collect()
    }

    /// Tells what happened to an operation that was taken out, and then to what took its place.
    fn follow(&self, operation: &mut Operation) {
        let journal = &self.subject.journal;
        operation.view = journal.changes[&operation.inst].view;
        let (mut current, mut clauses) = (vec![operation.inst], Vec::new());
        while !current.is_empty() {
            let (changed, stay): (Vec<Inst>, _) =
                current.iter().partition(|inst| journal.changes.contains_key(*inst));
            let changes: Vec<&Change> = changed.iter().map(|inst| &journal.changes[inst]).collect();
            let mut said: Vec<_> = changes.iter().map(|change| self.clause(change)).collect();
            said.dedup();
            let part = if stay.is_empty() { "" } else { "in part " };
            clauses.extend((!said.is_empty()).then(|| format!("{part}{}", list(said.into_iter()))));
            operation.successors.extend(stay);
            operation.rules.extend(changes.iter().flat_map(|change| self.names(&change.rules)));
            current = changes.iter().flat_map(|change| change.successors.iter().copied()).collect();
            current.sort_unstable();
            current.dedup();
        }
        operation.rules.sort_unstable();
        operation.rules.dedup();
        if !self.undone && operation.successors.extract_if(.., |inst| !self.output.contains(inst)).count() > 0
        {
            clauses.push("removed by the tail pass".into());
        }
        operation.story = clauses.join(", then ");
    }

    fn clause(&self, change: &Change) -> String {
        let made = change.successors.iter().map(|inst| &self.subject.journal.made[inst]);
        let rules = self.names(&change.rules).join(", ");
        let texts = || list(made.clone().map(|it| format!("`{}`", it.text)));
        match change.fate {
            Fate::Moved => format!("moved to {} by {rules}", list(made.map(|it| it.place.clone()))),
            Fate::Fused => format!("fused into {} by {rules}", texts()),
            Fate::Replaced => format!("replaced with {} by {rules}", texts()),
            _ => format!("removed by {rules}"),
        }
    }

    /// Tells why an operation stays.
    fn keep(&self, operation: &mut Operation) {
        let Subject { journal, optimizer, .. } = self.subject;
        let inst = &operation.inst;
        let own = journal.blocked.get(inst).or(journal.lone.get(inst));
        let found = own.into_iter().chain(journal.misses.get(inst).map(|(_, reason)| reason));
        let passes = optimizer.passes();
        let plain = Reason::new(
            match () {
                () if !passes.place && !passes.fuse => "the place and fuse passes are off",
                () if self.unreachable.contains(inst) => "it is never reached",
                () if journal.dropped.contains(inst) => {
                    "the fuel or the rounds ran out before its change was made"
                }
                () => "no loaded rule removes or replaces it here",
            },
            [],
        );
        let mut reasons: Vec<&Reason> = found.filter(|_| !journal.dropped.contains(inst)).collect();
        reasons.extend(reasons.is_empty().then_some(&plain));

        let mut sentences = Vec::new();
        for reason in reasons {
            // A second reason that blames the same instructions adds only its guard.
            if reason.blockers.is_empty() || !reason.blockers.iter().all(|it| operation.blockers.contains(it))
            {
                sentences.push(&reason.text[..]);
                operation.blockers.extend(&reason.blockers);
            }
            operation.guards.extend(reason.guards.iter().cloned());
            operation.view = operation.view.or(reason.view);
        }
        let pinned = journal.pinned.contains(inst) && !self.undone;
        let pinned = if pinned { " and made precise, since a removal leans on it" } else { "" };
        operation.story = format!("kept{pinned}: {}", sentences.join("; also "));
    }
}
