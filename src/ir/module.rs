//! Modules: functions and global variables.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use super::{FuncId, Function, Global, is_default};

/// The unit of optimization.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Global variables.
    #[serde(default)]
    pub globals: PrimaryMap<Global, GlobalData>,
    /// Definitions and declarations. Calls of the counting runtime are [`RcOp`](super::RcOp)s instead.
    pub functions: PrimaryMap<FuncId, Function>,
}

impl Module {
    /// The function of this name.
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }
}

/// A global variable. Its address, taken as an object, never dies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
