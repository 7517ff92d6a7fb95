//! Large shapes, each with an edit that is safe and one that is not. A proof that is far from linear hangs here.

use std::fmt::Write;

use arcsat::check::FaultKind;
use arcsat::runtime::Runtime;

use crate::check_texts;

const SIZE: usize = 4000;

fn repeat(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        writeln!(text, "{}", line(index, index + 1)).unwrap();
        text
    })
}

/// Lines that start with `-` are removed, and `BARRIER` is tried with and without a call.
fn prove(module: &str) {
    let without =
        |text: &str| text.lines().filter(|line| !line.starts_with('-')).collect::<Vec<_>>().join("\n");
    for (barrier, expected) in [("nop", vec![]), ("call @f()", vec![FaultKind::Liveness])] {
        let text = format!("declare @f()\n{}", module.replace("BARRIER", barrier));
        let faults = check_texts(&text.replace("\n-", "\n"), &without(&text), &Runtime::objc());
        assert_eq!(faults.iter().map(|fault| fault.0.kind).collect::<Vec<_>>(), expected);
    }
}

/// A function with one pair around `body`, which starts in the entry block and ends in an open one.
fn prove_around(body: &str) {
    prove(&format!("function @t(%x, %c: i1) {{\n-retain %x\n{body}\n%v = load %x\n-release %x\nreturn\n}}"));
}

#[test]
fn diamonds() {
    let diamonds =
        repeat(SIZE, |i, _| format!("branch %c, a{i}, j{i}\na{i}:\n%v{i} = load %x\njump j{i}\nj{i}:"));
    prove_around(&format!("{diamonds}BARRIER"));
}

#[test]
fn objects_that_live_across_many_blocks() {
    let retains = repeat(SIZE, |i, _| format!("%a{i} = offset %x, {i}\n%o{i} = load %a{i}\n-retain %o{i}"));
    let blocks = repeat(SIZE, |i, _| {
        format!("branch %c, a{i}, j{i}\na{i}:\n%t{i}: i64 = load %o{i}\njump j{i}\nj{i}:")
    });
    let releases = repeat(SIZE, |i, _| format!("-release %o{i}"));
    prove_around(&format!("{retains}jump l\nl:\n{blocks}branch %c, l, e\ne:\n{releases}BARRIER"));
}

#[test]
fn nested_retains() {
    prove_around(&format!("{}BARRIER\n{}", "-retain %x\n".repeat(SIZE), "-release %x\n".repeat(SIZE)));
}

#[test]
fn nested_loops() {
    let depth = SIZE / 10;
    let heads = repeat(depth, |i, next| format!("h{i}(%p{i}):\nbranch %c, h{next}(%p{i}), e{i}"));
    let tails = repeat(depth - 1, |i, next| format!("e{next}:\njump h{i}(%p{next})"));
    let innermost = format!("h{depth}(%q):\nBARRIER\njump h{}(%q)", depth - 1);
    prove_around(&format!("jump h0(%x)\n{heads}{innermost}\n{tails}e0:"));
}

#[test]
fn a_switch_in_a_loop() {
    let labels = (0..SIZE).map(|i| format!("a{i}")).collect::<Vec<_>>().join(", ");
    let arms = repeat(SIZE, |i, _| {
        format!("a{i}:\n%o{i} = load %x\n-retain %o{i}\n%t{i}: i64 = load %o{i}\n-release %o{i}\njump l")
    });
    prove_around(&format!("jump l\nl:\nswitch %c, e, {labels}\n{arms}e:\nBARRIER"));
}

#[test]
fn a_cycle_of_calls() {
    let cycle = repeat(SIZE, |i, next| {
        let barrier = if i == SIZE / 2 { "BARRIER" } else { "nop" };
        format!("function @c{i}() {{\n{barrier}\ncall @c{}()\nreturn\n}}", next % SIZE)
    });
    prove(&format!(
        "{cycle}function @t(%x) {{\n-retain %x\ncall @c0()\n%v = load %x\n-release %x\nreturn\n}}"
    ));
}

#[test]
fn handlers_that_jump_to_one_another() {
    let labels = (0..SIZE).map(|i| format!("a{i}")).collect::<Vec<_>>().join(", ");
    let handlers = repeat(SIZE, |i, next| {
        let (near, far) = (next % SIZE, (i * 7 + 3) % SIZE);
        let body = format!("%o{i} = load %x\n-retain %o{i}\n%t{i}: i64 = load %o{i}\n-release %o{i}");
        format!("a{i}:\n{body}\nswitch %c, e, a{near}, a{far}")
    });
    prove_around(&format!("switch %c, e, {labels}\n{handlers}e:\nBARRIER"));
}
