//! The two commands.
#![cfg(feature = "cli")]

use std::process::{Command, Output};

use crate::path;

fn arcsat(command: &str, input: &str, options: &[&str]) -> (Option<i32>, String, String) {
    let mut process = Command::new(env!("CARGO_BIN_EXE_arcsat"));
    let Output { status, stdout, stderr } =
        process.arg(command).arg(path(input)).args(options).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn explain_takes_a_method_by_its_name_and_the_options_of_opt() {
    let (code, told, _) =
        arcsat("explain", "exceptions.ll", &["--function", "-[Store commit:]", "--passes", "none"]);
    assert_eq!(code, Some(0));
    assert!(told.starts_with("@-[Store commit:]: 6 operations before, 6 after\n"), "{told}");
}

#[test]
fn an_unknown_function_is_bad_input_and_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.html");
    let (code, _, message) = arcsat("dump", "loop.arc", &["--function", "totl", "-o", out.to_str().unwrap()]);
    assert_eq!(code, Some(2));
    assert!(
        message.ends_with("no function @totl is defined; the nearest names are:\n  @total\n"),
        "{message}"
    );
    assert!(!out.exists());
}

#[test]
fn dump_writes_the_format_that_is_named_or_implied() {
    let folder = tempfile::tempdir().unwrap();
    for (format, start) in [("html", "<!doctype html>"), ("dot", "digraph"), ("json", "{")] {
        let (code, text, _) = arcsat("dump", "loop.arc", &["--format", format]);
        assert!(code == Some(0) && text.starts_with(start), "{format}");
        let out = folder.path().join("out").with_extension(format);
        arcsat("dump", "loop.arc", &["-o", out.to_str().unwrap()]);
        assert_eq!(std::fs::read_to_string(out).unwrap(), text);
    }
}
