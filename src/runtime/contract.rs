//! What a call may do, judged from declarations and the runtime description, never from a body.

use smallvec::SmallVec;

use super::Runtime;
use crate::ir::{Effects, Function, Ownership, RcOp};

bitflags::bitflags! {
    /// What a callee may do with an argument.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Passing: u8 {
        /// It must be alive when the call starts.
        const USED = 1;
        /// It must stay alive until the call returns.
        const LENT = 1 << 1;
        /// The callee may consume one reference.
        const MAY_TAKE = 1 << 2;
        /// The callee consumes one reference.
        const TAKES = 1 << 3;
        /// The callee may leave the caller with one more reference.
        const MAY_GIVE = 1 << 4;

        /// The worst case.
        const UNKNOWN = Self::USED.bits() | Self::LENT.bits() | Self::MAY_TAKE.bits() | Self::MAY_GIVE.bits();
    }
}

impl Passing {
    /// What a stated convention means, or `unknown` if none is stated.
    pub fn of(ownership: Ownership, unknown: Self) -> Self {
        match ownership {
            Ownership::Unknown => unknown,
            Ownership::Borrowed => Self::USED | Self::LENT,
            Ownership::Owned => Self::USED | Self::TAKES,
        }
    }
}

/// What callers may rely on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    /// All that the callee may do.
    pub effects: Effects,
    /// How it treats its first arguments.
    pub params: SmallVec<[Passing; 8]>,
    /// How it treats the others.
    pub rest: Passing,
    /// The convention of its result.
    pub result: Ownership,
    /// Its receiver (the first argument, or the second after a result address) must outlive the call.
    pub method: bool,
}

impl Contract {
    /// How the argument at `index` is treated. `sret` is [`Call::sret`](crate::ir::Call::sret).
    pub fn passing(&self, index: usize, sret: bool) -> Passing {
        let passing = self.params.get(index).copied().unwrap_or(self.rest);
        if self.method && index <= usize::from(sret) { passing | Passing::LENT } else { passing }
    }
}

impl Runtime {
    /// The contract of a direct call of `callee`, or of an indirect call for `None`.
    pub fn contract(&self, callee: Option<&Function>) -> Contract {
        let mut rest = Passing::UNKNOWN;
        rest.set(Passing::LENT, !self.callees_protect_arguments);
        let mut effects = Effects::UNKNOWN;
        effects.set(Effects::OBSERVES, self.operations.contains_key(&RcOp::IsUnique));
        let Some(callee) = callee else {
            return Contract {
                effects,
                params: SmallVec::new(),
                rest,
                result: Ownership::Unknown,
                method: true,
            };
        };

        let matches = |name: &String| {
            name.strip_suffix('*').map_or(*name == callee.name, |prefix| callee.name.starts_with(prefix))
        };
        let known = self.functions.iter().find(|known| known.names.iter().any(matches));
        let method = known.is_some_and(|known| known.method);
        rest.set(Passing::MAY_GIVE, !method);
        let stated = |own: Option<Ownership>, described: Option<Ownership>| {
            own.filter(|&own| own != Ownership::Unknown).or(described).unwrap_or_default()
        };
        let described = known.map_or(&[][..], |known| &known.params);
        let param = |index: usize| {
            let own = callee.params.get(index).map(|param| param.ownership);
            Passing::of(stated(own, described.get(index).copied()), rest)
        };
        Contract {
            effects: effects & known.and_then(|known| known.effects).unwrap_or(effects) & !callee.never,
            params: (0..callee.params.len().max(described.len())).map(param).collect(),
            rest,
            result: stated(callee.result.map(|result| result.ownership), known.map(|known| known.result)),
            method,
        }
    }
}
