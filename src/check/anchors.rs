//! Which values stay alive without a reference of their own, and thanks to what.

use cranelift_entity::EntityRef;

use super::align::{Aligned, is_constant};
use super::roots::Roots;
use crate::ir::{Op, Ownership, Param, Value, ValueDef};

/// How many owners of owners are followed before the outermost is taken.
const DEPTH: usize = 16;

/// What keeps a value alive. Each kind promises less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// It is null or inert, so counting it does nothing.
    Inert,
    /// It never dies.
    Static,
    /// Something that outlives this call holds one reference.
    Lasting,
    /// It lives as long as `owner` does, and so as long as `outermost` does.
    By {
        owner: Value,
        outermost: Value,
    },
    None,
}

/// The anchor of each root.
pub struct Anchors(Vec<Anchor>);

impl Anchors {
    /// `params` has the conventions of one side.
    pub fn new(aligned: &Aligned, roots: &Roots, params: &[Param]) -> Self {
        let (function, link) = (aligned.pair.before, aligned.pair.link);
        let first = |def: ValueDef| match def {
            ValueDef::Null | ValueDef::Undef => Anchor::Inert,
            ValueDef::Global(global) => {
                let global = &link.before.globals[global];
                if global.inert || link.runtime.immortal.contains(&global.name) {
                    Anchor::Inert
                } else {
                    Anchor::Static
                }
            }
            ValueDef::Result(inst) if function.insts[inst].op == Op::Alloca => Anchor::Static,
            _ if is_constant(def) => Anchor::Static,
            _ => Anchor::None,
        };
        let mut anchors = Self(function.values.values().map(|data| first(data.def)).collect());
        for (value, param) in aligned.params(function.entry()).iter().zip(params) {
            if param.by_value {
                anchors.0[value.index()] = Anchor::Static;
            } else if param.ownership == Ownership::Borrowed {
                anchors.0[value.index()] = Anchor::Lasting;
            }
        }

        // A greatest fixed point, so that a walk down immutable fields stays anchored around its loop.
        let is_derived = |&value: &Value| {
            roots.is_choice(aligned, value)
                || function
                    .producer(value)
                    .is_some_and(|data| matches!(data.op, Op::Load { .. } | Op::Offset(_)))
        };
        let mut derived = Vec::with_capacity(function.values.len());
        derived.extend(roots.pointers().filter(is_derived));
        derived.iter().for_each(|value| anchors.0[value.index()] = Anchor::Inert);
        loop {
            let mut changed = false;
            for &value in &derived {
                let anchor = anchors.derive(aligned, roots, value);
                changed |= std::mem::replace(&mut anchors.0[value.index()], anchor) != anchor;
            }
            if !changed || !roots.has_cycles {
                return anchors;
            }
        }
    }

    pub fn of(&self, root: Value) -> Anchor {
        self.0[root.index()]
    }

    /// Objects that each keep `root` alive, nearest first.
    pub fn owners(&self, root: Value) -> impl Iterator<Item = Value> {
        let next = |&(depth, value): &(usize, Value)| match self.of(value) {
            Anchor::By { owner, outermost } if depth <= DEPTH => {
                Some((depth + 1, if depth < DEPTH { owner } else { outermost }))
            }
            _ => None,
        };
        std::iter::successors(Some((0, root)), next).skip(1).map(|(_, owner)| owner)
    }

    fn by(&self, owner: Value) -> Anchor {
        match self.of(owner) {
            Anchor::By { outermost, .. } => Anchor::By { owner, outermost },
            Anchor::None => Anchor::By { owner, outermost: owner },
            anchor => anchor,
        }
    }

    fn derive(&self, aligned: &Aligned, roots: &Roots, value: Value) -> Anchor {
        let (function, link) = (aligned.pair.before, aligned.pair.link);
        match function.producer(value).map(|data| (data.op, roots.address(data.args[0]))) {
            Some((Op::Offset(_), address)) if is_constant(function.values[address.base].def) => {
                Anchor::Static
            }
            Some((Op::Offset(_), _)) => Anchor::None,
            Some((Op::Load { immutable }, address)) => {
                let is_fixed = |offset: i32| link.runtime.immutable_fields.contains(&offset);
                match function.values[address.base].def {
                    ValueDef::Global(global) if immutable || link.before.globals[global].constant => {
                        Anchor::Static
                    }
                    ValueDef::Global(_) => Anchor::None,
                    _ if address.is_stack(function) => Anchor::None,
                    _ if !immutable && !address.offset.is_some_and(is_fixed) => Anchor::None,
                    _ if matches!(self.of(address.base), Anchor::Inert | Anchor::Static) => Anchor::Lasting,
                    _ => self.by(address.base),
                }
            }
            select => {
                // An owner must be the same object for as long as the phi is.
                let lasts =
                    |owner: Value| select.is_some() || roots.precedes(aligned, owner, roots.home(value));
                let offer = |choice: Value| {
                    let mut chain = std::iter::once(choice).chain(self.owners(choice));
                    match (self.by(choice), chain.find(|&owner| owner == value || lasts(owner))) {
                        (Anchor::By { .. }, Some(owner)) if owner == value => Anchor::Inert,
                        (Anchor::By { .. }, owner) => owner.map_or(Anchor::None, |owner| self.by(owner)),
                        (anchor, _) => anchor,
                    }
                };
                roots.choices(aligned, value).map(offer).fold(self.of(value), |a, b| self.meet(a, b))
            }
        }
    }

    fn meet(&self, a: Anchor, b: Anchor) -> Anchor {
        let strength = |anchor: &Anchor| match anchor {
            Anchor::None => 0,
            Anchor::By { .. } => 1,
            Anchor::Lasting => 2,
            Anchor::Static => 3,
            Anchor::Inert => 4,
        };
        let (Anchor::By { owner: a, .. }, Anchor::By { owner: b, .. }) = (a, b) else {
            return std::cmp::min_by_key(a, b, strength);
        };
        let chain = |owner: Value| std::iter::once(owner).chain(self.owners(owner));
        chain(a)
            .find(|&common| chain(b).any(|other| other == common))
            .map_or(Anchor::None, |common| self.by(common))
    }
}
