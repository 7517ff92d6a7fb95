//! The cases in `*.pairs`.
//!
//! A case starts with `== VERDICT: title`, where the verdict is `proven` or a kind of fault. Its text is a
//! module or, if it defines no function, the body of `@t(%x, %y, %c: i1)`. A line that starts with `-` is only
//! in the input, and one with `+` only in the result. `|` separates lines.

use std::fmt::Write;

use arcsat::runtime::Runtime;

use crate::check_texts;

const PRELUDE: &str = "\
global @G
global @H
global @K constant
global @inert inert
global @_NSConcreteStackBlock
declare @f()
declare @g(ptr)
declare @get() -> ptr
declare @child(ptr) -> ptr
declare @new() -> owned ptr
declare @consume(owned ptr)
declare @lend(borrowed ptr)
declare @peek() effects(reads)
declare @objc_msgSend(ptr, ...) -> ptr
";

const OWN_RUNTIME: &str = r#"
[operations.retain]
names = ["inc"]
[operations.release]
names = ["dec"]
[operations.is_unique]
names = ["unique"]
[[fused]]
name = "retain_n"
expansion = ["retain"]
repeats = true
operation = { names = ["inc_n"] }
"#;

/// One side of a case, without the lines of the other.
fn side(case: &str, other: char) -> String {
    let lines = case.lines().filter(|line| !line.starts_with(other));
    let lines: Vec<_> = lines.flat_map(|line| line.trim_start_matches(['+', '-']).split('|')).collect();
    let text = lines.join("\n");
    match (text.contains("function "), text.contains("return")) {
        (true, _) => format!("{PRELUDE}{text}"),
        (false, true) => format!("{PRELUDE}function @t(%x, %y, %c: i1) {{\n{text}\n}}"),
        (false, false) => format!("{PRELUDE}function @t(%x, %y, %c: i1) {{\n{text}\nreturn\n}}"),
    }
}

fn run(cases: &str, runtime: &Runtime) {
    let mut wrong = String::new();
    for case in cases.split("== ").skip(1) {
        let (title, case) = case.split_once('\n').unwrap();
        let (before, after) = (side(case, '+'), side(case, '-'));
        assert_ne!(before, after, "{title}");
        assert_eq!(check_texts(&before, &before, runtime), [], "{title}");
        let faults = check_texts(&before, &after, runtime);
        let verdict = faults.first().map_or("proven".into(), |fault| format!("{:?}", fault.0.kind));
        if title.split(':').next() != Some(&verdict) {
            writeln!(wrong, "{title}\n  is {verdict} {}", faults.first().map_or("", |fault| &fault.1))
                .unwrap();
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn placement() {
    run(include_str!("placement.pairs"), &Runtime::objc());
}

#[test]
fn phis() {
    run(include_str!("phis.pairs"), &Runtime::objc());
}

#[test]
fn peepholes() {
    run(include_str!("peepholes.pairs"), &Runtime::objc());
}

#[test]
fn modules() {
    run(include_str!("modules.pairs"), &Runtime::objc());
}

#[test]
fn a_runtime_of_the_users() {
    run(include_str!("own_runtime.pairs"), &Runtime::from_toml(OWN_RUNTIME).unwrap());
}

#[test]
fn a_message_gives_the_names_the_lines_and_the_path() {
    let case = "- retain %x\n branch %c, stir, join\nstir:\n call @f()\n jump join\njoin:\n %v = load %x\n- release %x";
    let faults = check_texts(&side(case, '+'), &side(case, '-'), &Runtime::objc());
    let expected = "\
@t: %x may be dead where it is needed
  at line 21 of the result: %v = load %x
  may die at line 18 of the result: call @f()
  path: entry -> stir -> join";
    assert_eq!((faults.len(), faults[0].0.line, &*faults[0].1), (1, 21, expected));
}
