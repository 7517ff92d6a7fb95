//! The IR's tools: text form, verifier, builder, interpreter and generator.

mod generate;
mod text;
