//! arcsat as another compiler uses it: runtime descriptions, edits, JSON, rules of one's own, and Cranelift.

#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "jit")]
mod cranelift;
#[cfg(feature = "jit")]
mod cranelift_random;
mod host;
mod json;
mod runtime;
mod user_rules;

/// The runtime and the rules that the manual uses.
const RUNTIME: &str = include_str!("../../examples/runtime/runtime.toml");
const RULES: &str = include_str!("../../examples/runtime/retain_n.rules");

fn runtime() -> arcsat::Runtime {
    arcsat::Runtime::from_toml(RUNTIME).unwrap()
}
