//! Typed ids. Facts about them live in side tables.

use serde::{Deserialize, Serialize};

macro_rules! entity {
    ($(#[$doc:meta] $name:ident $prefix:literal)*) => {$(
        #[$doc]
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

entity! {
    /// A function of a module, defined or declared.
    FuncId "fn"
    /// A global variable of a module.
    Global "global"
    /// A basic block of a function.
    Block "block"
    /// An instruction of a function.
    Inst "inst"
    /// A parameter, result or constant of a function.
    Value "v"
}
