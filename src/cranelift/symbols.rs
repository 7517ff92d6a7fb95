//! What the host says about the names in its Cranelift functions.

use cranelift_codegen::ir as clif;
use hashbrown::HashMap;

/// What a parameter or result is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// As the runtime description says. Failing that, anything if it is as wide as a pointer, and else plain.
    #[default]
    Unknown,
    /// Never a pointer.
    Plain,
    /// An object or null, and no reference passes. The caller keeps an argument alive for the whole call.
    Borrowed,
    /// An object or null, and one reference passes.
    Owned,
}

/// A function or data object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Symbol {
    pub(super) name: String,
    pub(super) params: Vec<Kind>,
    pub(super) result: Kind,
    pub(super) internal: bool,
}

impl Symbol {
    /// A symbol with the name that the runtime description and reports use.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), params: Vec::new(), result: Kind::Unknown, internal: false }
    }

    /// States what its first parameters are.
    pub fn params(self, params: impl IntoIterator<Item = Kind>) -> Self {
        Self { params: params.into_iter().collect(), ..self }
    }

    /// States what its result is. If it has several, only [`Kind::Plain`] can be stated, and holds for all.
    pub fn result(self, result: Kind) -> Self {
        Self { result, ..self }
    }

    /// Promises that only the functions optimized with it call it, so that its convention may change.
    pub fn internal(self) -> Self {
        Self { internal: true, ..self }
    }
}

/// The symbols of a program. One that is left out takes the safe reading, under the name that Cranelift
/// prints for it, less the `%`.
#[derive(Clone, Debug)]
pub struct Symbols {
    pub(super) pointer: clif::Type,
    pub(super) tag_bits: u64,
    all: Vec<(clif::UserFuncName, Symbol)>,
    by_key: HashMap<clif::UserFuncName, usize>,
    by_name: HashMap<String, usize>,
}

impl Symbols {
    /// No symbols, on a target with this type of pointer.
    pub fn new(pointer: clif::Type) -> Self {
        Self { pointer, tag_bits: 0, all: Vec::new(), by_key: HashMap::new(), by_name: HashMap::new() }
    }

    /// Adds a symbol. With `cranelift-module`, the key of a function is `UserFuncName::user(0, id.as_u32())`,
    /// and that of data has the namespace 1.
    pub fn add(&mut self, key: clif::UserFuncName, symbol: Symbol) -> &mut Self {
        self.by_key.insert(key.clone(), self.all.len());
        self.by_name.insert(symbol.name.clone(), self.all.len());
        self.all.push((key, symbol));
        self
    }

    /// Promises that a word with any of these bits set is an immediate, which counting ignores.
    pub fn tag_bits(&mut self, bits: u64) -> &mut Self {
        self.tag_bits = bits;
        self
    }

    pub(super) fn get(&self, key: &clif::UserFuncName) -> Option<&Symbol> {
        self.by_key.get(key).map(|&index| &self.all[index].1)
    }

    pub(super) fn key_of(&self, name: &str) -> Option<&clif::UserFuncName> {
        self.by_name.get(name).map(|&index| &self.all[index].0)
    }
}

/// A name that means the same in every function.
pub(super) fn key(function: &clif::Function, name: &clif::ExternalName) -> clif::UserFuncName {
    match name {
        clif::ExternalName::User(name) => {
            clif::UserFuncName::User(function.params.user_named_funcs()[*name].clone())
        }
        clif::ExternalName::TestCase(name) => clif::UserFuncName::Testcase(name.clone()),
        clif::ExternalName::LibCall(call) => clif::UserFuncName::testcase(call.to_string()),
        clif::ExternalName::KnownSymbol(symbol) => clif::UserFuncName::testcase(symbol.to_string()),
    }
}
