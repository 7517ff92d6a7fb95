//! Names as they are printed: distinct, stable under edits, and quoted where they must be.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use cranelift_entity::EntityRef;
use hashbrown::{HashMap, HashSet};

use super::words::{is_name_byte, is_reserved, starts_word};

/// A name after its sigil, or a label if the sigil is empty.
pub struct Name<'a>(pub &'static str, pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self(sigil, name) = *self;
        let starts_well = |first| !sigil.is_empty() || starts_word(first) && !is_reserved(name);
        out.write_str(sigil)?;
        if name.bytes().next().is_some_and(starts_well) && name.bytes().all(is_name_byte) {
            out.write_str(name)
        } else {
            Quoted(name).fmt(out)
        }
    }
}

pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for character in self.0.chars() {
            if character.is_ascii_control() || matches!(character, '"' | '\\') {
                write!(out, "\\{:02x}", u32::from(character))?;
            } else {
                out.write_char(character)?;
            }
        }
        out.write_char('"')
    }
}

/// The names of a function's values, or of its blocks. An entity without one goes by its id.
pub struct Namer<'a, K> {
    sigil: &'static str,
    given: &'a BTreeMap<K, String>,
    /// Entities whose name another has too, with one that is free.
    renamed: HashMap<usize, String>,
}

impl<'a, K: EntityRef + Ord + Display> Namer<'a, K> {
    /// Settles clashes among `entities`: given names come first, then lower ids.
    pub fn new(
        sigil: &'static str,
        given: &'a BTreeMap<K, String>,
        entities: impl Iterator<Item = K>,
    ) -> Self {
        let mut renamed = HashMap::new();
        let mut unnamed = entities.filter(|entity| !given.contains_key(entity)).peekable();
        if !given.is_empty() {
            let mut taken = HashSet::with_capacity(given.len());
            let mut clashes: Vec<_> = given
                .iter()
                .filter(|(_, name)| !taken.insert(name.as_str()))
                .map(|(&id, name)| (id, name.clone()))
                .collect();
            if unnamed.peek().is_some() {
                clashes.extend(
                    unnamed.map(|id| (id, id.to_string())).filter(|(_, name)| taken.contains(name.as_str())),
                );
            }
            for (id, mut name) in clashes {
                // The id at the end sets it apart from every other new name.
                while taken.contains(name.as_str()) {
                    name = format!("{name}.{}", id.index());
                }
                renamed.insert(id.index(), name);
            }
        }
        Self { sigil, given, renamed }
    }

    /// Like [`new`](Self::new) for a few entities, in constant time if all have names. Equal given names stay.
    pub fn for_few(
        sigil: &'static str,
        given: &'a BTreeMap<K, String>,
        few: impl Iterator<Item = K> + Clone,
    ) -> Self {
        if few.clone().all(|entity| given.contains_key(&entity)) {
            Self { sigil, given, renamed: HashMap::new() }
        } else {
            Self::new(sigil, given, few)
        }
    }

    pub fn of(&self, entity: K) -> impl Display {
        fmt::from_fn(move |out| match self.renamed.get(&entity.index()).or_else(|| self.given.get(&entity)) {
            Some(name) => Name(self.sigil, name).fmt(out),
            None => write!(out, "{}{entity}", self.sigil),
        })
    }
}
