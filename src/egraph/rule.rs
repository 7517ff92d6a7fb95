//! One rule: an egg rewrite, and what can be told about it without running it.

use std::collections::BTreeMap;

use egg::{Applier, ENodeOrVar, Id, Language, Pattern, PatternAst, Rewrite, Subst, Var};
use smallvec::SmallVec;
use symbol_table::GlobalSymbol;

use super::guards::Test;
use super::language::{Action, Fact, Graph, Kind, Knowledge, Node, Sort};
use super::shape::{Site, SiteFacts, ValueFacts};
use crate::ir::RcOp;
use crate::runtime::Runtime;

/// When a rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// On short windows, before and after placement, as part of the `place` pass.
    Tidy,
    /// On the thread of one root, across the whole function.
    Place,
    /// On short windows, last, as the `fuse` pass.
    Fuse,
}

impl Phase {
    pub(crate) const ALL: [Self; 3] = [Self::Tidy, Self::Place, Self::Fuse];

    /// Its name in rule files.
    pub fn name(self) -> &'static str {
        ["tidy", "place", "fuse"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Argument {
    Var(Var),
    Int(i32),
}

#[derive(Clone)]
pub struct Condition {
    pub test: Test,
    pub args: Vec<Argument>,
}

/// A rule as written. Variables are numbered.
#[derive(Clone)]
pub struct Sides {
    pub pattern: PatternAst<Node>,
    pub result: PatternAst<Node>,
    pub conditions: Vec<Condition>,
}

/// What a shape has, or what it must have for a rule to match.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Needs {
    /// A set of [`Action::bit`]s.
    pub actions: u64,
    pub values: ValueFacts,
    pub sites: SiteFacts,
}

impl Needs {
    /// Some actions, and no facts.
    pub fn actions(actions: &[Action]) -> Self {
        Self { actions: actions.iter().fold(0, |set, action| set | action.bit()), ..Self::default() }
    }

    pub fn are_met(&self, by: &Self) -> bool {
        self.actions & !by.actions == 0 && by.values.contains(self.values) && by.sites.contains(self.sites)
    }
}

/// A loaded rule.
pub struct Rule {
    /// Its name in statistics, explanations and dumps.
    pub name: String,
    /// When it runs.
    pub phase: Phase,
    /// The comment above it: why it is sound.
    pub reason: String,
    /// Its pattern, result and guards, on one line.
    pub text: String,
    pub(crate) sides: Sides,
    pub(crate) rewrite: Rewrite<Node, Knowledge>,
    pub(crate) needs: Needs,
    /// It can remove or replace an operation. Other rules only make room for those that can.
    pub(crate) improves: bool,
    /// The actions that only its result has.
    pub(crate) introduces: u64,
    /// The runtime has all the operations that it names.
    pub(crate) available: bool,
}

impl Rule {
    pub(crate) fn new(
        name: &str,
        phase: Phase,
        reason: String,
        text: String,
        sides: Sides,
        runtime: &Runtime,
    ) -> Self {
        let mut needs =
            Needs { actions: actions(&sides.pattern).fold(0, |set, it| set | it.bit()), ..Needs::default() };
        for condition in &sides.conditions {
            match condition.test {
                Test::Value(facts) => needs.values |= facts,
                Test::Replaces => needs.values |= ValueFacts::REPLACED,
                Test::Site(facts) => needs.sites |= facts,
                Test::Spare => needs.sites |= SiteFacts::HAS_SPARE,
                Test::Independent => needs.sites |= SiteFacts::HAS_SLACK,
                Test::RetainedNext => needs.sites |= SiteFacts::RETAINED_NEXT,
                Test::Less => {}
            }
        }
        let count = |side, action| actions(side).filter(|&other| other == action).count();
        let improves = actions(&sides.pattern).any(|it| count(&sides.result, it) < count(&sides.pattern, it));
        let introduces = actions(&sides.result).fold(0, |set, it| set | it.bit()) & !needs.actions;
        let named = actions(&sides.pattern).chain(actions(&sides.result));
        let available = named.filter_map(Action::op).all(|op| runtime.operation(op).is_some());
        let (pattern, result) = (Pattern::new(sides.pattern.clone()), Pattern::new(sides.result.clone()));
        let applier = Guarded { result, conditions: sides.conditions.clone() };
        // Interned names are never freed, so users' names stay out of them.
        let rewrite = Rewrite::new(GlobalSymbol::from(phase.name()), pattern, applier)
            .expect("the applier asks for no variable");
        Self {
            name: name.into(),
            phase,
            reason,
            text,
            sides,
            rewrite,
            needs,
            improves,
            introduces,
            available,
        }
    }

    /// Whether the runtime has all the operations that it names. If not, it never fires.
    pub fn is_available(&self) -> bool {
        self.available
    }

    /// Whether the last thing that its pattern does is an operation, and not a site.
    pub(crate) fn ends_in_operation(&self) -> bool {
        matches!(self.sides.pattern.last(), Some(ENodeOrVar::ENode(Node { kind: Kind::Do(_), .. })))
    }

    /// Whether it may give a site another node, while that site has only the input's.
    pub(crate) fn opens(&self, site: Site, runtime: &Runtime) -> bool {
        let pattern = &self.sides.pattern;
        nodes(pattern).filter(|node| matches!(node.kind, Kind::Step | Kind::Join)).any(|node| {
            let (level, state) = level_of_variable(pattern, node.children()[1], runtime);
            self.sides.conditions.iter().all(|condition| {
                let fact = |arg: &Argument| match *arg {
                    Argument::Var(var) if ENodeOrVar::Var(var) == pattern[node.children()[0]] => {
                        Some(Fact::Site(0, site, 0))
                    }
                    Argument::Var(var) if Some(var) == state => Some(Fact::State(level)),
                    _ => None,
                };
                let facts: Option<SmallVec<[Fact; 2]>> = condition.args.iter().map(fact).collect();
                facts.is_none_or(|facts| condition.test.holds(&facts))
            })
        })
    }
}

fn nodes(side: &PatternAst<Node>) -> impl Iterator<Item = &Node> {
    side.iter().filter_map(|it| if let ENodeOrVar::ENode(node) = it { Some(node) } else { None })
}

fn actions(side: &PatternAst<Node>) -> impl Iterator<Item = Action> {
    nodes(side).filter_map(|node| if let Kind::Do(action) = node.kind { Some(action) } else { None })
}

/// The variable below a chain of plain operations, and its level if the chain's is 0.
fn level_of_variable(side: &PatternAst<Node>, mut at: Id, runtime: &Runtime) -> (i32, Option<Var>) {
    let mut level = 0;
    loop {
        match &side[at] {
            ENodeOrVar::Var(var) => return (level, Some(*var)),
            ENodeOrVar::ENode(node) => match (node.kind, node.children()) {
                (Kind::Do(action), &[_, state]) => (level, at) = (level - action.net(runtime), state),
                _ => return (0, None),
            },
        }
    }
}

/// For the path to each state variable: the sites on it, and what it adds to each value's count.
type Paths = BTreeMap<u32, (Vec<(u32, usize)>, BTreeMap<u32, i64>)>;

impl Sides {
    /// Refuses a rule whose sides cannot be equal, whatever its guards mean.
    pub fn validate(
        &self,
        phase: Phase,
        runtime: &Runtime,
        variables: &[(&str, Sort)],
    ) -> Result<(), String> {
        if nodes(&self.pattern).next().is_none() {
            return Err("the pattern must have an operation or a site".into());
        }
        let only_counts = |action| matches!(action, Action::Rc(op) if op.forwards());
        if phase == Phase::Place && !actions(&self.pattern).chain(actions(&self.result)).all(only_counts) {
            return Err("the `place` phase has only operations that count one object".into());
        }
        let (before, after) = (self.paths(&self.pattern, runtime)?, self.paths(&self.result, runtime)?);
        let skeleton =
            |paths: &Paths| paths.iter().map(|(&state, path)| (state, path.0.clone())).collect::<Vec<_>>();
        if skeleton(&before) != skeleton(&after) {
            return Err("both sides must pass the same sites, in the same order, from the same states".into());
        }
        for ((_, before), (_, after)) in before.values().zip(after.values()) {
            for &value in before.keys().chain(after.keys()).filter(|&&value| !self.is_inert(value)) {
                let (before, after) = (before.get(&value).unwrap_or(&0), after.get(&value).unwrap_or(&0));
                if before != after {
                    return Err(format!(
                        "the sides differ in the count of `{}`",
                        variables[value as usize].0
                    ));
                }
            }
        }
        Ok(())
    }

    /// The arguments of the guards that `wanted` picks.
    fn guarded(&self, wanted: impl Fn(Test) -> bool) -> impl Iterator<Item = Vec<u32>> {
        let number = |arg: &Argument| if let Argument::Var(var) = arg { var.as_u32() } else { None };
        let picked = self.conditions.iter().filter(move |it| wanted(it.test));
        picked.map(move |it| it.args.iter().filter_map(number).collect())
    }

    fn is_inert(&self, value: u32) -> bool {
        let inert = |test| test == Test::Value(ValueFacts::INERT) || test == Test::Value(ValueFacts::NULL);
        let operand = |node: &Node, index: usize| variable(&self.result, node.children()[index]);
        let alias =
            nodes(&self.result).find(|node| node.kind == Kind::Do(Action::Same) && operand(node, 0) == value);
        let value = alias.map_or(value, |node| operand(node, 1));
        self.guarded(inert).any(|args| args == [value])
    }

    fn paths(&self, side: &PatternAst<Node>, runtime: &Runtime) -> Result<Paths, String> {
        let mut paths = Paths::new();
        let mut work = vec![(side.root(), Vec::new(), BTreeMap::new())];
        while let Some((at, sites, mut counts)) = work.pop() {
            let ENodeOrVar::ENode(node) = &side[at] else {
                if paths.insert(variable(side, at), (sites, counts)).is_some() {
                    return Err("a state may appear only once on each side".into());
                }
                continue;
            };
            let (first, rest) = (variable(side, node.children()[0]), &node.children()[1..]);
            let Kind::Do(action) = node.kind else {
                for (port, &state) in rest.iter().enumerate() {
                    work.push((state, [&sites[..], &[(first, port + rest.len())]].concat(), counts.clone()));
                }
                continue;
            };
            let mut add = |value, amount: i64| *counts.entry(value).or_default() += amount;
            if action == Action::Rc(RcOp::StoreStrong) {
                add(variable(side, rest[0]), 1);
                self.guarded(|test| test == Test::Replaces)
                    .filter(|it| it[0] == first)
                    .for_each(|it| add(it[1], -1));
            }
            let repeats = action.sorts(runtime).last() == Some(&Sort::Int);
            add(first, i64::from(action.net(runtime)) * if repeats { sample(side, rest[0]) } else { 1 });
            work.push((rest[rest.len() - 1], sites, counts));
        }
        Ok(paths)
    }
}

/// The number of a term that the loader has found to be a variable.
fn variable(side: &PatternAst<Node>, at: Id) -> u32 {
    if let ENodeOrVar::Var(var) = side[at] { var.as_u32().unwrap_or(0) } else { 0 }
}

/// A number's value when each variable has a large one of its own, so that equal sums are equal terms.
fn sample(side: &PatternAst<Node>, at: Id) -> i64 {
    match &side[at] {
        ENodeOrVar::ENode(Node { kind: Kind::Int(number), .. }) => i64::from(*number),
        ENodeOrVar::ENode(sum) => sum.children().iter().map(|&part| sample(side, part)).sum(),
        ENodeOrVar::Var(_) => (i64::from(variable(side, at) % 64) + 11).pow(5),
    }
}

/// Builds a rule's result where its guards hold.
struct Guarded {
    result: Pattern<Node>,
    conditions: Vec<Condition>,
}

impl Applier<Node, Knowledge> for Guarded {
    fn apply_one(
        &self,
        graph: &mut Graph,
        class: Id,
        subst: &Subst,
        _: Option<&PatternAst<Node>>,
        name: GlobalSymbol,
    ) -> Vec<Id> {
        // The first node of every graph is its first value: for a thread, the root `?x`.
        let (root, first) = (Var::from_u32(0), Id::from(0));
        let fact = |arg: &Argument| match *arg {
            Argument::Var(var) => graph[subst.get(var).copied().unwrap_or(first)].data,
            Argument::Int(number) => Fact::Int(number),
        };
        let holds =
            |it: &Condition| it.test.holds(&it.args.iter().map(fact).collect::<SmallVec<[Fact; 2]>>());
        if !self.conditions.iter().all(holds) {
            return Vec::new();
        }
        let mut subst = subst.clone();
        if subst.get(root).is_none() {
            subst.insert(root, first);
        }
        self.result.apply_one(graph, class, &subst, None, name)
    }
}
