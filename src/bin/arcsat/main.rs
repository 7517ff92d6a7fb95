//! The `arcsat` command.

fn main() {}
