//! Setting up an optimizer: its runtime, rules and options.

use std::sync::Arc;

use super::{Error, OnProgress, Optimizer, Options, Passes, Progress};
use crate::egraph::guards::{self, Guard, Test};
use crate::egraph::loader;
use crate::egraph::shape::{FIRST_HOST_BIT, ValueFacts};
use crate::ir::{Function, Value};
use crate::rewrite::{HostGuard, Rules};
use crate::runtime::Runtime;

/// The built-in rule files, each with its name.
pub const DEFAULT_RULES: [(&str, &str); 6] = [
    ("fuse.rules", include_str!("../../rules/fuse.rules")),
    ("handshake.rules", include_str!("../../rules/handshake.rules")),
    ("null.rules", include_str!("../../rules/null.rules")),
    ("place.rules", include_str!("../../rules/place.rules")),
    ("pool.rules", include_str!("../../rules/pool.rules")),
    ("weak.rules", include_str!("../../rules/weak.rules")),
];

/// The settings of an [`Optimizer`] that is not built yet.
#[must_use]
pub struct Builder {
    runtime: Runtime,
    options: Options,
    default_rules: bool,
    files: Vec<(String, String)>,
    guards: Vec<(String, HostGuard)>,
    on_progress: OnProgress,
}

impl Builder {
    pub(super) fn new(runtime: Runtime) -> Self {
        let options =
            Options { passes: Passes::default(), check: true, verify: true, fuel: None, chaos: None };
        Self {
            runtime,
            options,
            default_rules: true,
            files: Vec::new(),
            guards: Vec::new(),
            on_progress: Box::new(drop),
        }
    }

    /// Chooses the passes.
    pub fn passes(mut self, passes: Passes) -> Self {
        self.options.passes = passes;
        self
    }

    /// Whether the checker proves each changed function safe. It does by default.
    pub fn check(mut self, check: bool) -> Self {
        self.options.check = check;
        self
    }

    /// Whether each run first [verifies](crate::ir::verify) its module. It does by default; without that, a
    /// malformed module may cause a panic.
    pub fn verify(mut self, verify: bool) -> Self {
        self.options.verify = verify;
        self
    }

    /// Whether the built-in rules are loaded. They are by default.
    pub fn default_rules(mut self, load: bool) -> Self {
        self.default_rules = load;
        self
    }

    /// Adds the text of a rule file. `name` is for messages.
    pub fn rules(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.push((name.into(), text.into()));
        self
    }

    /// Adds a guard that rules can apply to a value, as `name(?x)`. `test` is given the value's root, and must
    /// give the same answer each time.
    pub fn guard(
        mut self,
        name: impl Into<String>,
        test: impl Fn(&Function, Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.guards.push((name.into(), Arc::new(test)));
        self
    }

    /// Stops each run after this many changes, to bisect a fault. Functions then go one at a time.
    pub fn fuel(mut self, changes: Option<u64>) -> Self {
        self.options.fuel = changes;
        self
    }

    /// Extracts a random program and not the cheapest, to test that rules are sound whatever the costs.
    pub fn chaos(mut self, seed: Option<u64>) -> Self {
        self.options.chaos = seed;
        self
    }

    /// Has each run tell how far it has come. The calls come from any of its threads.
    pub fn on_progress(mut self, tell: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Box::new(tell);
        self
    }

    /// Checks the runtime description and loads the rules.
    pub fn build(self) -> Result<Optimizer, Error> {
        let Self { runtime, options, default_rules, files, guards: host, on_progress } = self;
        runtime.validate()?;
        let mut guards = guards::built_in();
        for (bit, (name, _)) in (FIRST_HOST_BIT as u32..).zip(&host) {
            let bit = 1_u32.checked_shl(bit).filter(|_| guards.iter().all(|guard| guard.name != *name));
            let test =
                Test::Value(ValueFacts::from_bits_retain(bit.ok_or_else(|| Error::Guard(name.clone()))?));
            guards.push(Guard { name: name.clone(), about: "(?x): a guard of the host's".into(), test });
        }
        let mut all = Vec::new();
        let own = files.iter().map(|(name, text)| (&**name, &**text));
        for (file, text) in DEFAULT_RULES.into_iter().filter(|_| default_rules).chain(own) {
            loader::load(text, &runtime, &guards, &mut all)
                .map_err(|error| Error::Rules { file: file.into(), error })?;
        }
        // The order of files must not reach the output.
        all.sort_by(|a, b| a.name.cmp(&b.name));
        let host = host.into_iter().map(|(_, test)| test).collect();
        let rules = Rules::new(&all, host, &runtime, options.passes.place, options.passes.fuse);
        Ok(Optimizer { runtime, options, all, guards, rules, on_progress })
    }
}
