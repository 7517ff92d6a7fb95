//! Modules: functions and global variables.

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::{FuncId, Function, Global, Linkage, is_default};

/// The unit of optimization.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    /// Global variables.
    #[serde(default, with = "super::stored::list")]
    pub globals: PrimaryMap<Global, GlobalData>,
    /// Definitions and declarations. Calls of the counting runtime are [`RcOp`](super::RcOp)s instead.
    #[serde(with = "super::stored::list")]
    pub functions: PrimaryMap<FuncId, Function>,
}

impl Module {
    /// The names of its symbols that a copy could be given.
    pub(crate) fn names(&self) -> HashSet<String> {
        let globals = self.globals.values().map(|global| &global.name);
        let all = globals.chain(self.functions.values().map(|function| &function.name));
        let ends_like_a_copy = |name: &&String| {
            name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('.').ends_with(".arcsat")
        };
        all.filter(ends_like_a_copy).cloned().collect()
    }

    /// Adds `body` as an internal copy of the function `of`, under a name that is not among `names`.
    pub(crate) fn add_copy(&mut self, of: FuncId, body: Function, names: &mut HashSet<String>) -> FuncId {
        let original = &self.functions[of];
        let stem = &original.copy_of.map_or(original, |first| &self.functions[first]).name;
        let mut name = format!("{stem}.arcsat");
        for number in 1.. {
            if names.insert(name.clone()) {
                break;
            }
            name = format!("{stem}.arcsat.{number}");
        }
        self.functions.push(Function { name, linkage: Linkage::Internal, copy_of: Some(of), ..body })
    }

    /// The one among the first `known` functions that `id` is, or is a copy of, however indirectly.
    pub(crate) fn original(&self, id: FuncId, known: usize) -> Option<FuncId> {
        let sources = std::iter::successors(Some(id), |&id| self.functions[id].copy_of);
        sources.take(self.functions.len()).find(|id| id.index() < known)
    }

    /// The function of this name.
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }
}

/// A global variable. Its address, taken as an object, never dies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GlobalData {
    /// The name, without sigil or quotes.
    pub name: String,
    /// The contents never change, and keep alive the objects that they point to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constant: bool,
    /// Counting its address does nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inert: bool,
}
