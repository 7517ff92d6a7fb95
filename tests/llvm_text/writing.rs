//! What the writer makes of a changed module.

use std::io::Write;
use std::process::{Command, Stdio};

use arcsat::ir::{BinaryOp, Edge, Linkage, Op, Ownership, RcOp, Tail, Type, ValueDef};
use arcsat::llvm::Finish;

use crate::editor::Editor;
use crate::{INPUTS, from_windows, input, on_one_line};

const NONE: Finish = Finish { marks: false, contract: false };
const ALL: Finish = Finish { marks: true, contract: true };

/// A name, an input, what is done to it, and how it is finished.
type Case = (&'static str, &'static str, fn(&mut Editor), Finish);

const CASES: [Case; 10] = [
    ("renumbered", "numbers", remove_and_flip, NONE),
    ("split_edges", "numbers", split_edges, ALL),
    ("loop", "debug", make_loop, NONE),
    ("copies", "debug", make_copies, NONE),
    ("bundles", "handshake", change_bundles, NONE),
    ("contracted_handshake", "handshake", |_| {}, ALL),
    ("marks", "finish", |_| {}, Finish { marks: true, contract: false }),
    ("contracted", "finish", |_| {}, ALL),
    ("funclets", "funclets", release_everywhere, NONE),
    ("accumulators", "grammar", accumulate, NONE),
];

fn remove_and_flip(editor: &mut Editor) {
    editor.open("f");
    editor.remove("%3 = call");
    for part in ["release(ptr %3)", "release(ptr %8)"] {
        let inst = editor.inst(part);
        editor.function().insts[inst].precise ^= true;
    }
}

/// One edge gets code, one stays empty, and one of two with the same ends gets another value.
fn split_edges(editor: &mut Editor) {
    editor.open("f");
    let (entry, side, x) = (editor.block("2"), editor.block("4"), editor.value("%0"));
    editor.function().split_edge(entry, 0);
    let middle = editor.function().split_edge(side, 0);
    let loaded = editor.value("%5");
    editor.insert((middle, 0), Op::Rc(RcOp::StoreStrong), &[x, loaded], None);
    editor.insert((middle, 1), Op::Rc(RcOp::RetainAutorelease), &[loaded], None);
    let null = editor.function().add_value(ValueDef::Null, Type::Ptr);
    editor.function().blocks[entry].edges[2].args[0] = null;
}

fn make_loop(editor: &mut Editor) {
    editor.open("sum");
    let (entry, step, exit) = (editor.block("entry"), editor.block("step"), editor.block("exit"));
    let (list, n, less) = (editor.value("%list"), editor.value("%n"), editor.value("%less"));
    for part in ["@llvm.objc.retain", "%rest =", "%total =", "ret i32 %total", "ret i32 0"] {
        editor.remove(part);
    }
    let function = editor.function();
    let old = std::mem::take(&mut function.blocks[entry]);
    let header = function.blocks.push(old);
    let zero = function.add_value(ValueDef::Identity(BinaryOp::Add), Type::Int(32));
    let first = [function.add_param(entry, Type::Ptr), function.add_param(entry, Type::Int(32)), zero];
    for param in [list, n] {
        function.values[param].def = ValueDef::Param(header);
    }
    let total = function.add_param(header, Type::Int(32));
    function.blocks[entry].edges.push(Edge::new(header, &first));
    editor.insert((entry, 0), Op::Jump, &[], None);
    let more = editor.insert((step, 1), Op::Binary(BinaryOp::Add), &[total, n], Some(n)).unwrap();
    editor.insert((step, 2), Op::Jump, &[], None);
    editor.function().blocks[step].edges.push(Edge::new(header, &[list, less, more]));
    editor.insert((exit, 0), Op::Return, &[total], None);
}

fn make_copies(editor: &mut Editor) {
    for (name, caller, call) in [("sum", "helper", "@sum"), ("helper", "caller", "@helper")] {
        let original = editor.open(name);
        let mut copy = editor.function().clone();
        (copy.name, copy.linkage, copy.copy_of) =
            (format!("{name} borrowed"), Linkage::Internal, Some(original));
        copy.params[0].ownership = Ownership::Borrowed;
        let copy = editor.module.functions.push(copy);
        editor.open(caller);
        let inst = editor.inst(call);
        let Op::Call(call) = &mut editor.function().insts[inst].op else { panic!("a call") };
        (call.callee, call.tail) = (Some(copy), Tail::May);
    }
    editor.open("helper");
    let helper = editor.function();
    helper.blocks.clear();
    helper.insts.clear();
    helper.values.clear();
}

fn change_bundles(editor: &mut Editor) {
    editor.open("bundled");
    editor.remove("retain_rv %a");
    for (name, op) in [("%b", RcOp::ClaimRv), ("%c", RcOp::Retain)] {
        let (at, value) = (editor.remove(&format!("retain_rv {name}")), editor.value(name));
        editor.insert(at, Op::Rc(op), &[value], None);
    }
    editor.open("invoked");
    let (at, value) = (editor.remove("retain_rv %a"), editor.value("%a"));
    editor.insert(at, Op::Rc(RcOp::ClaimRv), &[value], None);
    editor.open("plain");
    editor.remove("%b1 =");
}

fn release_everywhere(editor: &mut Editor) {
    editor.open("g");
    let (x, catch, leave) = (editor.value("%x"), editor.block("catch"), editor.block("leave"));
    let after_catch = editor.function().split_edge(catch, 0);
    for at in [(editor.block("entry"), 0), (catch, 1), (after_catch, 0)] {
        editor.insert(at, Op::Rc(RcOp::Release), &[x], None);
    }
    let moved = editor.inst("@llvm.objc.release");
    editor.take(moved);
    editor.function().blocks[leave].insts.insert(0, moved);
}

fn accumulate(editor: &mut Editor) {
    editor.open("shared");
    let (ret, less) = (editor.inst("ret "), editor.value("%less"));
    let origin = editor.inst("%sum =");
    let (block, mut position) = editor.take(ret);
    for (op, name) in
        [(BinaryOp::Smin, "%v"), (BinaryOp::Smax, "%one"), (BinaryOp::And, "%less"), (BinaryOp::Fadd, "%d")]
    {
        let value = editor.value(name);
        let ty = editor.function().values[value].ty;
        let identity = editor.function().add_value(ValueDef::Identity(op), ty);
        let result =
            editor.insert((block, position), Op::Binary(op), &[value, identity], Some(value)).unwrap();
        editor.function().insts.values_mut().last().unwrap().origin = Some(origin);
        editor.insert((block, position + 1), Op::Select, &[less, result, value], Some(value));
        position += 2;
    }
    editor.function().blocks[block].insts.push(ret);
}

fn run(&(_, _, edit, finish): &Case, text: &str) -> String {
    let mut editor = Editor::new(text);
    edit(&mut editor);
    editor.write(finish)
}

/// The paragraphs of the output that the input does not have.
fn changed_parts(before: &str, after: &str) -> String {
    let mut parts = Vec::new();
    for part in after.split_inclusive("\n}\n") {
        let (outside, function) = part.split_at(part.find("define ").unwrap_or(part.len()));
        parts.extend(outside.split_inclusive('\n').chain([function]).filter(|part| !before.contains(part)));
    }
    parts.concat()
}

#[test]
fn changes_are_written() {
    for case in &CASES {
        insta::assert_snapshot!(case.0, changed_parts(input(case.1), &run(case, input(case.1))));
    }
}

#[test]
fn a_function_without_its_body_is_left_out() {
    let output = run(&CASES[3], input("debug"));
    assert!(!output.contains("@helper(") && !output.contains("Function Attrs"), "{output}");
}

#[test]
fn layout_changes_no_token() {
    let words = |text: &str| {
        on_one_line(text.trim_start_matches('\u{feff}')).split_whitespace().collect::<Vec<_>>().join(" ")
    };
    for case in &CASES {
        let (text, expected) = (input(case.1), words(&run(case, input(case.1))));
        let windows = run(case, &from_windows(text));
        assert!(!windows.replace("\r\n", "").contains('\n'), "{windows}");
        assert_eq!(words(&windows), expected);
        assert_eq!(words(&run(case, &on_one_line(text))), expected);
    }
}

#[test]
fn words_do_not_run_together() {
    let text = "declare ptr@objc_retain(ptr)declare void@objc_release(ptr)define void@f(){\
            %x=call ptr@objc_retain(ptr null)call void@objc_release(ptr%x)ret void}";
    let mut editor = Editor::new(text);
    editor.open("f");
    editor.remove("%x=");
    let release = editor.inst("release");
    editor.function().insts[release].precise = false;
    let output = editor.write(ALL);
    assert!(output.contains("release(ptr null) nounwind, !clang.imprecise_release !0 ret void}"), "{output}");
}

#[test]
fn finishing_twice_is_finishing_once() {
    for case in &CASES {
        let once = run(&(case.0, case.1, case.2, ALL), input(case.1));
        assert_eq!(Editor::new(&once).write(ALL), once);
    }
}

fn accepts(command: &[&str], text: &str) {
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    // Broken debug information is only a warning.
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{complaint}\n{text}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_every_input_and_output() {
    let verify = ["opt-22", "-passes=verify", "-disable-output"];
    INPUTS.iter().for_each(|(_, text)| accepts(&verify, text));
    for case in &CASES {
        accepts(&verify, &run(case, input(case.1)));
        accepts(&verify, &run(case, &on_one_line(input(case.1))));
        if case.3.contract {
            accepts(&["llc-22", "-filetype=null"], &run(case, input(case.1)));
        }
    }
}
