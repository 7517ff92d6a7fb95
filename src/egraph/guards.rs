//! The guards that rules can name. Each reads facts that the analyses put into a shape.

use super::language::{Fact, Sort};
use super::shape::{SiteFacts, ValueFacts};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    Value(ValueFacts),
    Site(SiteFacts),
    /// The state is above the site's floor.
    Spare,
    /// The state is above what the site's dependences need.
    Independent,
    /// The state is at the input's count, and a retain certainly follows the site.
    RetainedNext,
    /// The second value is what the slot held.
    Replaces,
    Less,
}

impl Test {
    pub fn sorts(self) -> &'static [Sort] {
        match self {
            Self::Value(_) => &[Sort::Value],
            Self::Site(_) => &[Sort::Site],
            Self::Spare | Self::Independent | Self::RetainedNext => &[Sort::Site, Sort::State],
            Self::Replaces => &[Sort::Value, Sort::Value],
            Self::Less => &[Sort::Int, Sort::Int],
        }
    }

    /// The level of a state is compared as the matched class has it, so a rule stops at its own result.
    pub fn holds(self, args: &[Fact]) -> bool {
        match (self, args) {
            (Self::Value(wanted), &[Fact::Value(_, facts)]) => facts.contains(wanted),
            (Self::Site(wanted), &[Fact::Site(_, site, _)]) => site.facts.contains(wanted),
            (_, &[Fact::Site(_, site, input), Fact::State(level)]) => {
                let dropped = input.saturating_sub(level);
                match self {
                    Self::Spare => dropped < site.spare.into(),
                    Self::Independent => dropped < site.slack.into(),
                    _ => dropped == 0 && site.facts.contains(SiteFacts::RETAINED_NEXT),
                }
            }
            (Self::Replaces, &[_, Fact::Value(_, old)]) => old.contains(ValueFacts::REPLACED),
            (Self::Less, &[Fact::Int(a), Fact::Int(b)]) => a < b,
            _ => false,
        }
    }
}

/// A test that rules can name.
#[derive(Clone, Debug)]
pub struct Guard {
    /// Its name in rule files.
    pub name: String,
    /// Its arguments and meaning, for people.
    pub about: String,
    pub(crate) test: Test,
}

use Test::{Site, Value};

const BUILT_IN: &[(&str, Test, &str)] = &[
    ("spare", Test::Spare, "(?i, ?s): the object lives through ?i with one reference fewer than ?s has"),
    ("independent", Test::Independent, "(?i, ?s): nothing at ?i needs the reference that ?s would lose"),
    ("retained-next", Test::RetainedNext, "(?i, ?s): every path from ?i retains the object before any call"),
    (
        "movable",
        Site(SiteFacts::MOVABLE),
        "(?i): no handshake, fused operation or setjmp fixes the count at ?i",
    ),
    ("does-nothing", Site(SiteFacts::DOES_NOTHING), "(?i): ?i makes no call and touches no memory"),
    ("frees-nothing", Site(SiteFacts::FREES_NOTHING), "(?i): no object can die at ?i"),
    ("calls-nothing", Site(SiteFacts::CALLS_NOTHING), "(?i): ?i makes no call and frees nothing"),
    (
        "pools-nothing",
        Site(SiteFacts::POOLS_NOTHING),
        "(?i): nothing at ?i can autorelease, not even a destructor",
    ),
    ("same-pool", Site(SiteFacts::SAME_POOL), "(?i): ?i neither opens nor pops a pool"),
    ("never-unwinds", Site(SiteFacts::NEVER_UNWINDS), "(?i): no exception leaves the function from ?i"),
    (
        "unrelated",
        Site(SiteFacts::UNRELATED),
        "(?i): the release after ?i is imprecise, and ?i does not need it",
    ),
    (
        "produces",
        Site(SiteFacts::PRODUCES),
        "(?i): ?i is the call that returns the object, by no stated convention",
    ),
    ("returns", Site(SiteFacts::RETURNS), "(?i): ?i returns the object, by no stated convention"),
    ("pops", Site(SiteFacts::POPS), "(?i): ?i pops a pool"),
    (
        "partly-free",
        Site(SiteFacts::PARTLY_FREE),
        "(?i): ?i is the object's phi, and some input is null or was just retained",
    ),
    ("may-land", Site(SiteFacts::MAY_LAND), "(?i): a release at ?i endangers no other pointer"),
    ("null", Value(ValueFacts::NULL), "(?x): ?x is null"),
    ("inert", Value(ValueFacts::INERT), "(?x): counting ?x does nothing"),
    (
        "only-counted",
        Value(ValueFacts::ONLY_COUNTED),
        "(?x): the function only counts ?x, and it may die at once",
    ),
    ("never-spare", Value(ValueFacts::NEVER_SPARE), "(?x): no release of ?x was taken to free nothing"),
    ("discarded", Value(ValueFacts::DISCARDED), "(?x): nothing but its one release reads ?x"),
    ("known", Value(ValueFacts::KNOWN), "(?x): the weak load of ?x repeats an earlier value"),
    ("pooled", Value(ValueFacts::POOLED), "(?x): ?x is known, and already in the current pool"),
    ("unread", Value(ValueFacts::UNREAD), "(?p): ?p is a weak slot on the stack that nothing reads"),
    ("detached", Value(ValueFacts::DETACHED), "(?x): the retain_rv of ?x does not follow its call"),
    ("unreturned", Value(ValueFacts::UNRETURNED), "(?x): ?x reaches no return and no retain_rv"),
    ("replaces", Test::Replaces, "(?p, ?x): the store to ?p overwrites ?x"),
    ("less", Test::Less, "(?m, ?n): the number ?m is less than ?n"),
];

/// The guards that every rule file can use.
pub fn built_in() -> Vec<Guard> {
    BUILT_IN
        .iter()
        .map(|&(name, test, about)| Guard { name: name.into(), test, about: about.into() })
        .collect()
}
