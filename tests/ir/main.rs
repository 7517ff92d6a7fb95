//! The IR's tools: text form, verifier, builder, interpreter and generator.

mod builder;
mod generate;
mod interp;
mod text;
mod verify;
