//! Refuses descriptions that say nothing, contradict themselves, or could not be written in a rule.

use hashbrown::HashSet;
use toml::de::{DeTable, DeValue};

use super::{Fused, KnownFunction, Operation, Runtime};
use crate::ir::{Effects, RcOp};

/// The words of rule files that are no operation of a runtime.
const RESERVED: [&str; 7] =
    ["step", "join", "store", "same", "reuse", "release_inputs", "autorelease_inputs"];
/// [`RcOp::Fused`] numbers them with a byte.
const MAX_FUSED: usize = 256;

/// A mistake in a runtime description.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in the runtime description, at `{key}`: {message}")]
pub struct RuntimeError {
    /// Where, as TOML keys and indices with dots between them: `fused.0.expansion`.
    pub key: String,
    /// The cause, in plain words.
    pub message: String,
}

type Verdict = Result<(), RuntimeError>;

fn require(holds: bool, key: impl std::fmt::Display, message: impl std::fmt::Display) -> Verdict {
    if holds { Ok(()) } else { Err(RuntimeError { key: key.to_string(), message: message.to_string() }) }
}

impl RuntimeError {
    /// The offset of its key in the description's text, or of the nearest one around it.
    pub(super) fn offset(&self, text: &str) -> usize {
        let Ok(root) = DeTable::parse(text) else { return 0 };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut offset) = (&root, 0);
        for key in self.key.split('.') {
            let Some(inner) = key.parse::<usize>().map_or_else(|_| value.get(key), |index| value.get(index))
            else {
                break;
            };
            (value, offset) = (inner.get_ref(), inner.span().start);
        }
        offset
    }
}

impl Runtime {
    /// Checks a description that was built in code. [`from_toml`](Self::from_toml) and
    /// [`Builder::build`](crate::Builder::build) do it themselves.
    pub fn validate(&self) -> Result<(), RuntimeError> {
        let has = |op| self.operations.contains_key(&op);
        for op in [RcOp::Retain, RcOp::Release] {
            require(
                has(op),
                "operations",
                format_args!("a runtime needs `[operations.{}]`", self.op_name(op)),
            )?;
        }
        let paired = has(RcOp::PoolPush) == has(RcOp::PoolPop);
        let key = if has(RcOp::PoolPush) { "operations.pool_push" } else { "operations.pool_pop" };
        require(paired, key, "a runtime has both `pool_push` and `pool_pop`, or neither")?;
        require(self.fused.len() <= MAX_FUSED, "fused", format_args!("there may be at most {MAX_FUSED}"))?;

        let mut taken = Names::default();
        for (&op, operation) in &self.operations {
            require(!matches!(op, RcOp::Fused(_)), "operations", "a fused operation belongs under `fused`")?;
            let key = format!("operations.{}", self.op_name(op));
            let fits = !operation.returns_argument || op.forwards();
            require(
                fits,
                format_args!("{key}.returns_argument"),
                "this operation cannot return its argument",
            )?;
            taken.operation(&key, operation)?;
        }
        for (index, fused) in self.fused.iter().enumerate() {
            self.validate_fused(index, fused)?;
            taken.operation(&format!("fused.{index}.operation"), &fused.operation)?;
        }
        for (key, names) in
            [("keep_alive", &self.keep_alive), ("markers", &self.markers), ("casts", &self.casts)]
        {
            taken.add(key, names)?;
        }
        for (index, known) in self.functions.iter().enumerate() {
            validate_function(&format!("functions.{index}"), known, &mut taken)?;
        }
        require(self.imprecise_mark.as_ref().is_none_or(|it| !it.is_empty()), "imprecise_mark", "it is empty")
    }

    fn validate_fused(&self, index: usize, fused: &Fused) -> Verdict {
        let (name, key) = (&*fused.name, format!("fused.{index}.name"));
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        require(is_word, &key, "a name starts with a letter, and has only letters, digits and `_`")?;
        let mut earlier = self.op_names().take(RcOp::NAMED.len() + index).map(|it| it.1).chain(RESERVED);
        require(
            earlier.all(|other| other != name),
            &key,
            format_args!("`{name}` already has a meaning in rules"),
        )?;
        require(
            !fused.expansion.is_empty(),
            format_args!("fused.{index}.expansion"),
            "the expansion is empty",
        )?;
        for (step, op) in fused.expansion.iter().enumerate() {
            let key = format!("fused.{index}.expansion.{step}");
            let plain = matches!(op, RcOp::Retain | RcOp::Release | RcOp::Autorelease);
            require(plain, &key, "an expansion has only `retain`, `release` and `autorelease`")?;
            require(self.operations.contains_key(op), &key, "the runtime does not have this operation")?;
        }
        let ignores_null = fused.expansion.iter().all(|op| self.operations[op].accepts_null);
        require(
            fused.operation.accepts_null || !ignores_null,
            format_args!("fused.{index}.operation"),
            "its expansion accepts null, so it needs `accepts_null = true` too",
        )
    }
}

fn validate_function<'a>(key: &str, known: &'a KnownFunction, taken: &mut Names<'a>) -> Verdict {
    require(!known.names.is_empty(), format_args!("{key}.names"), "`names` must list at least one function")?;
    taken.add(&format!("{key}.names"), &known.names)?;
    let usual = known.effects.is_none_or(|effects| Effects::UNKNOWN.contains(effects));
    require(
        usual,
        format_args!("{key}.effects"),
        "`returns_twice` and `frame` belong on calls, not in a description",
    )
}

/// The functions that have a meaning so far.
#[derive(Default)]
struct Names<'a>(HashSet<&'a str>);

impl<'a> Names<'a> {
    fn operation(&mut self, key: &str, operation: &'a Operation) -> Verdict {
        let key = format!("{key}.names");
        require(!operation.names.is_empty(), &key, "`names` must list at least one function")?;
        self.add(&key, &operation.names)
    }

    fn add(&mut self, key: &str, names: &'a [String]) -> Verdict {
        names.iter().enumerate().try_for_each(|(index, name)| {
            let key = format!("{key}.{index}");
            require(!name.is_empty(), &key, "a function's name cannot be empty")?;
            require(self.0.insert(name), &key, format_args!("`{}` is described twice", name.escape_debug()))
        })
    }
}
