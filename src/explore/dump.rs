//! A recorded run, ready to be written in any format.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use serde::Serialize;

use super::listing::{self, Row};
use super::view::{Site, View};
use super::words::locate;
use super::{FunctionExplanation, Subject, explain};
use crate::Optimizer;
use crate::analysis::Pos;
use crate::egraph::guards::Test;
use crate::ir::{Inst, Value};

/// The program before and after a run, with the e-graph of every thread and window.
pub struct Dump {
    pub(super) rules: Vec<RuleText>,
    /// The bits of what can be known about a site and about a value, each with the guard that tests it.
    pub(super) site_facts: Vec<(u32, String)>,
    pub(super) value_facts: Vec<(u32, String)>,
    pub(super) functions: Vec<Entry>,
}

#[derive(Serialize)]
pub(super) struct RuleText {
    pub name: String,
    text: String,
    reason: String,
}

pub(super) struct Entry {
    pub explanation: FunctionExplanation,
    pub rows: Vec<Row>,
    /// The operations that came and went during the run, and so are in no row.
    pub passing: Vec<(Inst, u32, String)>,
    pub objects: BTreeMap<Value, Object>,
    pub views: Vec<View>,
    pub orders: Vec<Vec<Inst>>,
    /// By instruction.
    lines: Vec<u32>,
}

/// A root that some operation counts.
pub(super) struct Object {
    /// The first is its own.
    pub names: Vec<String>,
    /// Why it has no thread, if it has none.
    pub skipped: String,
}

impl Dump {
    pub(super) fn new(optimizer: &Optimizer, functions: Vec<Entry>) -> Self {
        let text = |rule: &crate::Rule| RuleText {
            name: rule.name.clone(),
            text: rule.text.clone(),
            reason: rule.reason.clone(),
        };
        let (mut site_facts, mut value_facts) = (Vec::new(), Vec::new());
        for guard in optimizer.guards() {
            match guard.test {
                Test::Site(facts) => site_facts.push((facts.bits().into(), guard.name.clone())),
                Test::Value(facts) => value_facts.push((facts.bits(), guard.name.clone())),
                _ => {}
            }
        }
        Self { rules: optimizer.rules().map(text).collect(), site_facts, value_facts, functions }
    }

    /// Every view, with its function and a name that no other has.
    pub(super) fn views(&self) -> impl Iterator<Item = (String, &Entry, &View)> {
        self.functions.iter().flat_map(|entry| {
            let name = |index| format!("f{}_{index}", entry.explanation.id.index());
            entry.views.iter().enumerate().map(move |(index, view)| (name(index), entry, view))
        })
    }
}

impl Entry {
    pub fn new(subject: Subject) -> Self {
        let (explanation, rows) = (explain::explain(&subject), listing::rows(&subject));
        let Subject { after, mut journal, .. } = subject;
        let mut lines: Vec<u32> = after.function.insts.values().map(|inst| inst.line).collect();
        for (inst, made) in &journal.made {
            lines.resize(lines.len().max(inst.index() + 1), 0);
            lines[inst.index()] = made.line;
        }
        for (inst, _) in after.function.placed() {
            journal.made.remove(&inst);
        }
        let object = |(root, (name, skipped))| (root, Object { names: vec![name], skipped });
        let mut objects: BTreeMap<_, _> = journal.objects.into_iter().map(object).collect();
        for (value, root) in journal.roots.into_iter().filter(|(value, root)| value != root) {
            if let Some(object) =
                objects.get_mut(&root).filter(|_| subject.before.function.values.is_valid(value))
            {
                object.names.push(subject.before.value(value));
            }
        }
        let passing = journal.made.into_iter().map(|(inst, made)| (inst, made.line, made.text)).collect();
        Self { explanation, rows, passing, objects, views: journal.views, orders: journal.orders, lines }
    }

    /// `line 14`.
    pub fn line(&self, view: &View, pos: Pos) -> String {
        let order = &self.orders[view.order];
        let inst = order[(pos as usize).min(order.len() - 1)];
        locate(inst, self.lines.get(inst.index()).copied().unwrap_or(0), None)
    }

    /// `line 14 to line 17`.
    pub fn site(&self, view: &View, site: &Site) -> String {
        let first = self.line(view, site.span.start);
        match site.span.len() {
            0 => format!("before {first}"),
            1 => first,
            _ => format!("{first} to {}", self.line(view, site.span.end - 1).trim_start_matches("line ")),
        }
    }
}
