//! Bad input gets a located message.

use arcsat::llvm::{self, Finish};
use arcsat::runtime::Runtime;

use crate::{INPUTS, input};

#[test]
fn messages_name_the_place_and_the_cause() {
    let modules = [
        "#include <stdio.h>",
        "define void @f() {\n  ret void\n",
        "@s = constant [2 x i8] c\"a",
        "@g = global ptr @missing",
        "@g = global i8 0\ndeclare void @\"g\"()",
        "%t = type {}\n%t = type {}",
        "!0 = !{!1}",
        "!0 = !{}\n!0 = !{}",
        "declare i8* @f()",
        "declare void @f(void (i32)*)",
        "%t = type { i8* }",
        "@g = global ptr blockaddress(@f, %no)\ndefine void @f() { ret void }",
    ];
    let bodies = [
        "br label %missing",
        "store i8 0, ptr %missing ret void",
        "call void @missing() ret void",
        "ret void, !dbg !7",
        "frobnicate",
        "%a = load i8, ptr %x",
        "%x = load i8, ptr null ret void",
        "%2 = load i8, ptr %x %1 = load i8, ptr %x ret void",
        "%a = store i8 0, ptr %x ret void",
        "%a = add i8 %x, 1 ret void",
        "ret ptr %x",
        "br label %x",
        "start: br label %start",
        "%a = getelementptr i8, ptr %a, i8 0 ret void",
        "br i1 true, label %a, label %b a: %v = load i8, ptr %x br label %b b: store i8 %v, ptr %x ret void",
        "br label %a a: %p = phi i8 [ 0, %a ] ret void",
        "br i1 true, label %a, label %a a: %p = phi i8 [ 0, %0 ], [ 1, %0 ] ret void",
        "br label %a a: fence acquire %p = phi i8 [ 0, %0 ] ret void",
        "invoke void %x() to label %a unwind label %a a: ret void",
    ];
    let functions = bodies.map(|body| format!("define void @f(ptr %x) {{\n{body}\n}}"));
    let refusal =
        |text: &str| llvm::read(text, &Runtime::objc()).err().unwrap_or_else(|| panic!("accepted: {text}"));
    let modules = modules.map(|text| format!("{}\n  {}\n", text.escape_debug(), refusal(text)));
    let bodies = bodies.iter().zip(&functions).map(|(body, text)| format!("{body}\n  {}\n", refusal(text)));
    insta::assert_snapshot!(modules.into_iter().chain(bodies).collect::<String>());
}

#[test]
fn bitcode_is_told_how_to_become_text() {
    for magic in [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"] {
        assert!(llvm::refuse_bitcode(magic).unwrap_err().message.contains("opt -S"));
    }
    assert_eq!(llvm::refuse_bitcode(b"BC"), Ok(()));
}

#[test]
fn a_cut_anywhere_after_the_first_use_of_metadata_is_noticed() {
    let (text, runtime) = (input("debug").trim_end(), Runtime::objc());
    for end in text.find("define").unwrap() + 1..text.len() {
        assert!(llvm::read(&text[..end], &runtime).is_err(), "{}", &text[..end]);
    }
}

#[test]
fn damaged_text_is_refused_or_well_formed() {
    let (mut random, runtime, mut accepted) = (fastrand::Rng::with_seed(1), Runtime::objc(), 0);
    for _ in 0..3000 {
        let mut parts: Vec<_> =
            random.choice(INPUTS).unwrap().1.split_inclusive([' ', ',', '(', ')', '\n']).collect();
        for _ in 0..random.usize(1..3) {
            let (at, other) = (random.usize(..parts.len()), parts[random.usize(..parts.len())]);
            let alike = parts.iter().filter(|part| part.get(..1) == parts[at].get(..1)).collect::<Vec<_>>();
            parts[at] = random.choice(["", "é", other, random.clone().choice(alike).unwrap()]).unwrap();
        }
        let text = parts.concat();
        if let Ok((module, source)) = llvm::read(&text, &runtime) {
            accepted += 1;
            arcsat::ir::verify(&module, &runtime).unwrap_or_else(|error| panic!("{error}\n{text}"));
            source.write(&module, &runtime, Finish { marks: true, contract: true }, &mut Vec::new()).unwrap();
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_full_disk_is_an_error() {
    let runtime = Runtime::objc();
    let (module, source) = llvm::read(input("finish"), &runtime).unwrap();
    assert!(source.write(&module, &runtime, Finish::default(), &mut &mut [0; 100][..]).is_err());
}
