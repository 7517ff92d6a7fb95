//! The choice of passes.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Which passes run. They always run in the order `tail`, `borrow`, `place`, `fuse`. The default is all.
///
/// ```
/// let passes: arcsat::Passes = "objc-arc,fuse".parse()?;
/// assert!(passes.place && passes.fuse && !passes.tail);
/// # Ok::<(), arcsat::UnknownPass>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passes {
    /// Removes and moves count operations.
    pub place: bool,
    /// Forms fused operations.
    pub fuse: bool,
    /// Turns self calls into loops, and marks tail calls.
    pub tail: bool,
    /// Chooses conventions for calls within the module.
    pub borrow: bool,
}

impl Passes {
    /// No pass.
    pub const NONE: Self = Self { place: false, fuse: false, tail: false, borrow: false };
}

impl Default for Passes {
    fn default() -> Self {
        Self { place: true, fuse: true, tail: true, borrow: true }
    }
}

/// A name in a list of passes that is no pass.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown pass `{0}`; the passes are place, fuse, tail, borrow and none")]
pub struct UnknownPass(pub String);

impl FromStr for Passes {
    type Err = UnknownPass;

    /// Reads names with commas between them. LLVM's names for the same work are accepted too.
    fn from_str(list: &str) -> Result<Self, UnknownPass> {
        let mut passes = Self::NONE;
        for name in list.split(',').map(str::trim) {
            match name {
                "place" | "objc-arc" => passes.place = true,
                "fuse" | "objc-arc-contract" => passes.fuse = true,
                "tail" | "tailcallelim" => passes.tail = true,
                "borrow" => passes.borrow = true,
                "none" => {}
                _ => return Err(UnknownPass(name.into())),
            }
        }
        Ok(passes)
    }
}
