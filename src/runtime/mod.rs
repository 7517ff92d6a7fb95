//! Runtime descriptions: the names, costs and conventions of a counting runtime, as data.
//!
//! Whatever a description leaves out takes the safe reading. `docs/embedding.md` has every key.
//!
//! ```
//! use arcsat::ir::{Effects, Ownership, RcOp};
//! use arcsat::runtime::{KnownFunction, Operation, Runtime};
//!
//! let read = Runtime::from_toml(r#"
//!     operations.retain.names = ["inc"]
//!     operations.release.names = ["dec"]
//!     operations.is_unique.names = ["is_exclusive"]
//!     functions = [{ names = ["alloc"], effects = [], result = "owned" }]
//! "#)?;
//!
//! let mut built = Runtime::new("inc", "dec");
//! built.operations.insert(RcOp::IsUnique, Operation::named("is_exclusive"));
//! built.functions.push(KnownFunction::named("alloc").effects(Effects::empty()).result(Ownership::Owned));
//! assert_eq!(read, built);
//! # Ok::<(), arcsat::ParseError>(())
//! ```

mod contract;
mod validate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use contract::{Contract, Passing};
pub use validate::RuntimeError;

use crate::ParseError;
use crate::ir::{Effects, Ownership, RcOp};

/// A counting runtime.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runtime {
    /// The operations that it has. Rules form no others.
    pub operations: BTreeMap<RcOp, Operation>,
    /// Operations of its own, each defined by an expansion.
    pub fused: Vec<Fused>,
    /// Functions whose effects or conventions are known. The first match counts.
    pub functions: Vec<KnownFunction>,
    /// An unseen function, called directly, retains each argument that it needs after a release.
    pub callees_protect_arguments: bool,
    /// An object may die once nothing depends on it, so releases without a mark are imprecise.
    pub early_death: bool,
    /// Metadata that makes a release in LLVM text imprecise.
    pub imprecise_mark: Option<String>,
    /// Globals on whose address counting does nothing.
    pub immortal: Vec<String>,
    /// Byte offsets of the fields that no object changes once it is shared.
    pub immutable_fields: Vec<i32>,
    /// Globals whose address, stored first in a stack slot, makes the slot a closure that callees only read.
    pub stack_closures: Vec<String>,
    /// Functions that emit no code and need their arguments alive.
    pub keep_alive: Vec<String>,
    /// Functions that emit no code and need nothing.
    pub markers: Vec<String>,
    /// Functions that only return their argument.
    pub casts: Vec<String>,
}

/// How a runtime provides an operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// The functions that perform it. New calls use the one that matches the module's own spelling.
    pub names: Vec<String>,
    /// Its cost, where a plain retain is 10.
    #[serde(default = "default_cost")]
    pub cost: u32,
    /// It does nothing when given null.
    #[serde(default)]
    pub accepts_null: bool,
    /// It returns its first argument.
    #[serde(default)]
    pub returns_argument: bool,
}

fn default_cost() -> u32 {
    10
}

impl Operation {
    /// An operation of the usual cost that neither accepts null nor returns its argument.
    pub fn named(name: &str) -> Self {
        Self { names: vec![name.into()], cost: default_cost(), accepts_null: false, returns_argument: false }
    }
}

/// An operation that does the work of several on one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fused {
    /// Its name in `.arc` and rule files.
    pub name: String,
    /// How the runtime provides it.
    pub operation: Operation,
    /// What it does to its first argument: retains, releases and autoreleases.
    pub expansion: Vec<RcOp>,
    /// A second, constant argument says how often the expansion runs.
    #[serde(default)]
    pub repeats: bool,
}

/// What a runtime guarantees about some functions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownFunction {
    /// Their names. A final `*` matches any rest.
    pub names: Vec<String>,
    /// All that they may do; anything, if left out.
    pub effects: Option<Effects>,
    /// The conventions of their first parameters.
    pub params: Vec<Ownership>,
    /// The convention of their result.
    pub result: Ownership,
    /// They are methods: the receiver must outlive the call, and they hand back no reference to an argument.
    pub method: bool,
}

impl KnownFunction {
    /// A function of which nothing is known yet.
    pub fn named(name: &str) -> Self {
        Self { names: vec![name.into()], ..Self::default() }
    }

    /// States all that it may do.
    #[must_use]
    pub fn effects(self, effects: Effects) -> Self {
        Self { effects: Some(effects), ..self }
    }

    /// States the conventions of its first parameters.
    #[must_use]
    pub fn params(self, params: impl IntoIterator<Item = Ownership>) -> Self {
        Self { params: params.into_iter().collect(), ..self }
    }

    /// States the convention of its result.
    #[must_use]
    pub fn result(self, result: Ownership) -> Self {
        Self { result, ..self }
    }
}

impl Runtime {
    /// A runtime that has only these two functions. Its fields can say more.
    pub fn new(retain: &str, release: &str) -> Self {
        let operations =
            [(RcOp::Retain, Operation::named(retain)), (RcOp::Release, Operation::named(release))];
        Self { operations: operations.into(), ..Self::default() }
    }

    /// The Objective-C runtime.
    pub fn objc() -> Self {
        Self::from_toml(include_str!("objc.toml")).expect("the built-in description is valid")
    }

    /// Reads a description, and [checks](Self::validate) it.
    pub fn from_toml(text: &str) -> Result<Self, ParseError> {
        let text = text.trim_start_matches('\u{feff}');
        let runtime: Self = toml::from_str(text).map_err(|error| {
            ParseError::at(text, error.span().map_or(0, |span| span.start), error.message())
        })?;
        runtime.validate().map_err(|error| ParseError::at(text, error.offset(text), error.message))?;
        Ok(runtime)
    }

    /// How the runtime provides `op`, if it does.
    pub fn operation(&self, op: RcOp) -> Option<&Operation> {
        match op {
            RcOp::Fused(index) => self.fused.get(usize::from(index)).map(|fused| &fused.operation),
            _ => self.operations.get(&op),
        }
    }

    /// How one run of `op` changes the number of references that a function holds to its first operand.
    pub(crate) fn net(&self, op: RcOp) -> i32 {
        let plain = |op: &RcOp| match op {
            RcOp::Retain | RcOp::RetainRv => 1,
            RcOp::Release | RcOp::Autorelease | RcOp::AutoreleaseRv => -1,
            _ => 0,
        };
        match op {
            RcOp::Fused(index) => self.fused[usize::from(index)].expansion.iter().map(plain).sum(),
            _ => plain(&op),
        }
    }

    /// Every operation that has a name in `.arc` and rule files, provided or not.
    pub fn op_names(&self) -> impl Iterator<Item = (RcOp, &str)> {
        let own = (0..=u8::MAX).zip(&self.fused).map(|(index, fused)| (RcOp::Fused(index), &*fused.name));
        RcOp::NAMED.into_iter().chain(own)
    }

    /// The name of `op` in `.arc` and rule files.
    pub fn op_name(&self, op: RcOp) -> &str {
        self.op_names().find(|&(other, _)| other == op).map_or("fused", |(_, name)| name)
    }

    /// The operation that the function of this name performs.
    pub fn op_of_function(&self, name: &str) -> Option<RcOp> {
        let performs = |op| self.operation(op).is_some_and(|it| it.names.iter().any(|other| other == name));
        self.op_names().map(|(op, _)| op).find(|&op| performs(op))
    }
}
