//! What the reader makes of valid text.

use arcsat::ir::{Module, Op, RcOp};
use arcsat::llvm::{self, Finish};
use arcsat::runtime::{Operation, Runtime};
use arcsat::{Spelling, text};

use crate::editor::Editor;
use crate::{INPUTS, from_windows, input, on_one_line};

fn without_lines(mut module: Module) -> Module {
    module
        .functions
        .values_mut()
        .flat_map(|function| function.insts.values_mut())
        .for_each(|inst| inst.line = 0);
    module
}

#[test]
fn text_becomes_ir() {
    for name in ["effects", "funclets", "grammar", "handshake"] {
        let module = without_lines(Editor::new(input(name)).module);
        insta::assert_snapshot!(name, text::print(&module, &Runtime::objc()));
    }
}

#[test]
fn layout_changes_nothing_and_comes_back() {
    for (_, text) in INPUTS {
        let expected = without_lines(Editor::new(text).module);
        let commented = on_one_line(text).replace(", i", " ; } \" \n , /* ; } */i").replace(" = ", "\n=\n");
        for variant in [text.into(), on_one_line(text), from_windows(text), commented] {
            let editor = Editor::new(&variant);
            assert_eq!(editor.write(Finish::default()), variant);
            assert_eq!(without_lines(editor.module), expected, "{variant}");
        }
    }
}

#[test]
fn entities_are_spelled_as_in_the_text() {
    let mut editor = Editor::new(input("debug"));
    let id = editor.open("sum");
    let (inst, function) = (editor.inst("%rest ="), &editor.module.functions[id]);
    assert_eq!(editor.source.inst(id, function, inst), "%rest = call i32 @sum(ptr %held, i32 %less)");
    assert_eq!(editor.source.position(id, function, inst).as_deref(), Some("sum.m:3:12"));
    assert_eq!(function.insts[inst].line, 13);
}

#[test]
fn a_runtime_gives_the_names_their_meaning() {
    let mut runtime = Runtime { early_death: true, ..Runtime::default() };
    runtime.operations.insert(RcOp::Retain, Operation::named("inc ref"));
    runtime.operations.insert(RcOp::Release, Operation::named("dec"));
    let text = "declare coldcc void @dec(ptr)\ndefine void @f(ptr %x) {\n  call coldcc void @dec(ptr %x)\n  ret void\n}";
    let (mut module, source) = llvm::read(text, &runtime).unwrap();
    let function = module.functions.values_mut().last().unwrap();
    let release = function.placed().next().unwrap().1.clone();
    assert_eq!((release.op, release.precise), (Op::Rc(RcOp::Release), false));

    for op in [RcOp::Release, RcOp::Retain] {
        let inst = function.add_inst(arcsat::ir::InstData::new(Op::Rc(op), &release.args), None);
        function.blocks.values_mut().next().unwrap().insts.insert(0, inst);
    }
    let mut output = Vec::new();
    source.write(&module, &runtime, Finish::default(), &mut output).unwrap();
    insta::assert_snapshot!(String::from_utf8(output).unwrap());
}

#[test]
fn depth_and_length_are_no_obstacle() {
    let count = 50_000;
    let chain: String = (0..count).map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1)).collect();
    let nested = format!("{}i8{}", "[1 x ".repeat(count), "]".repeat(count));
    let text = format!(
        "{chain}%t{count} = type {{ %t0 }}\ndefine void @f(ptr %p) {{ getelementptr %t0, ptr %p, i32 1
         getelementptr {nested}, ptr %p, i32 1  %4000000000 = load i8, ptr %p  ret void }}"
    );
    let mut editor = Editor::new(&text);
    let offsets = editor.function().placed().filter(|(_, data)| data.op == Op::Offset(None));
    assert_eq!(offsets.count(), 2);
}

#[test]
fn symbols_that_llvm_tells_apart_get_different_names() {
    let names = ["0", r#""0""#, r#""\\x30""#, r#""\FF""#, r#""\\xff""#];
    let text = names.map(|name| format!("@{name} = global ptr null\n")).concat();
    let (module, _) = llvm::read(&text, &Runtime::objc()).unwrap();
    assert_eq!(module.globals.len(), names.len());
    assert_eq!(arcsat::ir::verify(&module, &Runtime::objc()), Ok(()));
}
