//! The command, for a host that is not written in Rust or that emits LLVM text.

use std::io::Write;
use std::process::{Command, Stdio};

/// Runs the command in `examples/runtime`. Returns its exit code, and its output or else its messages.
fn arcsat(args: &str, input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arcsat"));
    command.args(args.split(' ')).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/runtime"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = if output.status.success() { output.stdout } else { output.stderr };
    (output.status.code().unwrap(), String::from_utf8(text).unwrap())
}

fn succeed(args: &str, input: &str) -> String {
    let (code, text) = arcsat(args, input);
    assert_eq!(code, 0, "{text}");
    text
}

const OPT: &str = "opt double.ll --strict --runtime runtime.toml --rules retain_n.rules";

#[test]
fn llvm_text_is_optimized_for_any_runtime() {
    insta::assert_snapshot!(succeed(OPT, ""));
}

#[test]
fn the_listing_of_rules_is_a_rule_file() {
    let listing = succeed("rules --runtime runtime.toml --rules retain_n.rules", "");
    assert!(
        listing.contains("; By definition.\nrule retain-twice:\n") && listing.contains(";   inert(?x): ")
    );
    assert_eq!(succeed("rules --runtime runtime.toml --no-default-rules --rules -", &listing), listing);
    let again = succeed("opt double.ll --runtime runtime.toml --no-default-rules --rules -", &listing);
    assert_eq!(again, succeed(OPT, ""));
}

#[test]
fn json_goes_in_and_comes_out() {
    let saved = succeed("save double.ll --function double --json --runtime runtime.toml", "");
    let optimized = succeed("opt - --strict --runtime runtime.toml", &saved);
    let as_text = |json| succeed("save - --runtime runtime.toml", json);
    assert_ne!(as_text(&optimized), as_text(&saved));
    assert_eq!(as_text(&optimized), succeed("opt - --runtime runtime.toml", &as_text(&saved)));
}

#[test]
fn the_manual_s_json_is_optimized() {
    let manual = include_str!("../../docs/embedding.md");
    let module = manual.split("```json").nth(1).unwrap().split("```").next().unwrap();
    let optimized = arcsat::json::parse(&succeed("opt - --runtime runtime.toml", module)).unwrap();
    let placed = optimized.functions.values().flat_map(|it| it.placed()).map(|it| it.0.as_u32());
    assert_eq!(placed.collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn mistakes_name_their_file() {
    let bad = r#"{"version": 1, "module": {"functions": [{"name": "f", "blocks": [{"insts": [4]}]}]}}"#;
    let messages = [
        arcsat("opt -", bad),
        arcsat("opt -", "{\n  \"version\": }"),
        arcsat("opt double.ll --runtime -", "\n[operations.retain]\nnames = [\"inc\"]"),
        arcsat("opt double.ll --rules retain_n.rules", ""),
        arcsat("save double.ll --function triple", ""),
    ];
    assert!(messages.iter().all(|(code, _)| *code == 2));
    insta::assert_snapshot!(messages.map(|(_, message)| message).concat());
}
