//! How the IR looks to serde where that differs from its form in memory: plain enough for a host in another
//! language to write, and safe in what it leaves out.

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Args, Effects, Inst, InstData, Op, Value, is_default};

/// A table by id, as a list.
pub mod list {
    use super::*;

    pub fn serialize<K: EntityRef, V: Serialize, S: Serializer>(
        table: &PrimaryMap<K, V>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(table.values())
    }

    pub fn deserialize<'de, K: EntityRef, V: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<PrimaryMap<K, V>, D::Error> {
        Vec::deserialize(deserializer).map(PrimaryMap::from)
    }
}

/// A list of the words that `.arc` text has for them.
impl Serialize for Effects {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter_names().map(|(name, _)| name.to_lowercase()).collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Effects {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = || Self::all().iter_names().map(|(name, effect)| (name.to_lowercase(), effect));
        let effect = |word: &String| {
            words().find(|known| known.0 == *word).map(|known| known.1).ok_or_else(|| {
                let (word, known) = (word.escape_debug(), words().map(|known| known.0).collect::<Vec<_>>());
                D::Error::custom(format_args!(
                    "unknown effect `{word}`; the effects are {}",
                    known.join(", ")
                ))
            })
        };
        Vec::<String>::deserialize(deserializer)?.iter().map(effect).collect()
    }
}

/// An instruction whose effects may be left out, for the usual ones of its kind.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    op: Op,
    #[serde(default, skip_serializing_if = "is_default")]
    args: Args,
    #[serde(default, skip_serializing_if = "is_default")]
    result: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    effects: Option<Effects>,
    #[serde(default, skip_serializing_if = "is_default")]
    precise: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    line: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    origin: Option<Inst>,
}

impl From<InstData> for Instruction {
    fn from(InstData { op, args, result, effects, precise, line, origin }: InstData) -> Self {
        let effects = Some(effects).filter(|&effects| effects != InstData::new(op, &[]).effects);
        Self { op, args, result, effects, precise, line, origin }
    }
}

impl From<Instruction> for InstData {
    fn from(Instruction { op, args, result, effects, precise, line, origin }: Instruction) -> Self {
        let effects = effects.unwrap_or(Self::new(op, &[]).effects);
        Self { op, args, result, effects, precise, line, origin }
    }
}
