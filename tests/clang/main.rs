//! What `docs/llvm.md` and `examples/objc` say, tried with LLVM's own tools.
#![cfg(all(unix, feature = "cli"))]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const PAGE: &str = include_str!("../../docs/llvm.md");

/// Runs a script in the project's root, with `arcsat` on the path. Gives its output.
fn shell(script: &str) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Path::new(env!("CARGO_BIN_EXE_arcsat")).parent().unwrap();
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", script])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()))
        .env("TMPDIR", scratch.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The text between two marks.
fn between<'t>(text: &'t str, open: &str, close: &str) -> Option<&'t str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_build_on_the_page_works() {
    let output = shell(between(PAGE, "```sh\n", "```").unwrap());
    assert_eq!(output.trim_end(), between(PAGE, "This prints `", "`").unwrap());
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_example_is_what_clang_makes() {
    let kept = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/objc/tree.ll")).unwrap();
    assert_eq!(shell("examples/objc/regenerate"), kept);
}

/// Checks the calls that `command` leaves in each function against the comment with this label.
fn check_table(label: &str, command: &str) {
    let output = shell(&format!("{command} tests/clang/table.ll"));
    let rows: Vec<_> = include_str!("table.ll").split("\n\n").filter(|it| it.contains("\ndefine ")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let name = between(row, "@", "(");
        let function = output.split("\ndefine ").skip(1).find(|it| between(it, "@", "(") == name).unwrap();
        let lines = between(function, "\n", "\n}").unwrap().lines();
        let calls: Vec<_> = lines.filter_map(|line| between(line, "@", "(")).collect();
        let calls =
            if calls.is_empty() { "nothing".into() } else { calls.join(" ").replace("llvm.objc.", "") };
        assert_eq!(calls, between(row, label, "\n").unwrap(), "{function}");
    }
}

#[test]
fn arcsat_does_what_the_table_says() {
    check_table("; arcsat: ", "arcsat opt --strict");
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_does_what_the_table_says() {
    check_table("; LLVM: ", "opt-22 -S -passes=objc-arc,tailcallelim,objc-arc-contract");
}
