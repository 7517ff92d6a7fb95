use arcsat::ir::{Block, FuncId, Inst, Module, Type, Value, ValueDef};
use arcsat::runtime::{Fused, Operation, Runtime};
use arcsat::text::{ArcSpelling, parse, print, print_function};
use arcsat::{Spelling, interp, ir};

pub const EVERYTHING: &str = include_str!("everything.arc");

fn read(source: &str) -> Module {
    parse(source, &Runtime::objc()).unwrap()
}

fn reprint(source: &str) -> String {
    print(&read(source), &Runtime::objc())
}

#[test]
fn every_construct_prints_as_it_was_read() {
    assert_eq!(reprint(EVERYTHING), EVERYTHING);
}

#[test]
fn line_ends_tabs_and_comments_change_nothing() {
    let noisy =
        format!("\u{feff}{}", EVERYTHING.trim_end().replace("    ", "\t").replace('\n', " ; \"}\r\n"));
    assert_eq!(read(&noisy), read(EVERYTHING));
}

#[test]
fn short_forms_are_filled_in() {
    let short = "function @f(%x: owned, %n: i8) -> i8 { %m = add 1, %n
        %k = select 1, %m, 2
        call @g(%x,
                3)
        return %k }
        declare @g(%x: borrowed, i16)";
    let full = "function @f(%x: owned ptr, %n: i8) -> i8 {
    %m: i8 = add 1, %n
    %k: i8 = select 1, %m, 2
    call @g(%x, 3)
    return %k
}

declare @g(borrowed ptr, i16)
";
    assert_eq!(reprint(short), full);
    let lines: Vec<_> =
        read(short).functions[FuncId::from_u32(0)].placed().map(|(_, inst)| inst.line).collect();
    assert_eq!(lines, [1, 2, 3, 5]);
}

#[test]
fn the_manuals_example_runs() {
    let example = include_str!("../../docs/ir.md").split("```").nth(1).unwrap().trim_start_matches("arc");
    let module = read(example);
    let outcome =
        interp::run(&module, &Runtime::objc(), module.function_named("main").unwrap(), &Default::default());
    assert_eq!(outcome.result, Ok(interp::Exit::Returned(vec![])));
    assert_eq!(outcome.trace.iter().filter(|event| event.to_string() == "@print(42)").count(), 3);
}

#[test]
fn a_fused_operation_may_have_the_name_of_an_instruction() {
    let fused = |name: &str| Fused {
        name: name.into(),
        operation: Operation::named(name),
        expansion: vec![ir::RcOp::Retain],
        repeats: true,
    };
    let runtime = Runtime { fused: vec![fused("retain_n"), fused("add")], ..Runtime::default() };
    let source = "function @f(%x) {\n    retain_n %x, 2\n    \"add\" %x, 3\n    return\n}\n";
    assert_eq!(print(&parse(source, &runtime).unwrap(), &runtime), source);
}

#[test]
fn an_edited_function_prints_with_distinct_names() {
    let (runtime, id) = (Runtime::objc(), FuncId::from_u32(0));
    let module =
        read("function @f(%v4, %b, %c) {\n%d = retain %v4\nkeep %d, %b, %c\njump block2\nblock2:\nreturn\n}");
    let mut function = module.functions[id].clone();
    let [a, b, c, d] = [0, 1, 2, 3].map(Value::from_u32);
    function.blocks[Block::from_u32(0)].insts.remove(0);
    function.values[d].def = ValueDef::Alias(a);
    function.names.values.insert(c, function.names.values[&b].clone());
    let middle = function.split_edge(function.entry(), 0);
    let unnamed = function.add_param(middle, Type::Ptr);
    function.blocks[Block::from_u32(0)].edges[0].args.push(d);
    let expected = "function @f(%v4, %b, %b.2) {
    keep %v4, %b, %b.2
    jump block2.2(%v4)
block2:
    return
block2.2(%v4.4):
    jump block2
}
";
    assert_eq!(print_function(&module, &function, &runtime), expected);
    assert_eq!(reprint(expected), expected);

    let spelling = ArcSpelling::new(&module, &runtime);
    assert_eq!(spelling.value(id, &function, d), "%v4");
    assert_eq!(spelling.value(id, &function, unnamed), "%v4.4");
    assert_eq!(spelling.block(id, &function, function.entry()), "entry");
    assert_eq!(spelling.inst(id, &function, function.terminator(function.entry())), "jump block2.2(%v4)");
    assert_eq!(spelling.inst(id, &module.functions[id], Inst::from_u32(0)), "%d = retain %v4");
}

#[test]
fn mistakes_are_located() {
    let in_body = |body: &str| format!("declare @g(ptr) -> ptr\nfunction @f(%x, %n: i32) {{\n{body}\n}}");
    let files = [
        "define void @f()",
        "global @a\nglobal @a",
        "function @f() {\nreturn",
        "global @\"a",
        "global @\"\\ff\"",
        "declare @f(int)",
        "declare @f() effects(frees)",
        "declare @f(..., ptr)",
        "BC\u{1}",
    ];
    let bodies = [
        "",
        "  retian %x",
        "retain %y\nreturn",
        "retain %x %x",
        "retain %x,",
        "retain @h",
        "%x = alloca",
        "jump gone",
        "jump a\na:\nreturn\na:\nreturn",
        "jump a\nreturn\na:\nreturn",
        "start(%y):\nreturn",
        "keep 99999999999999999999",
        "retain %x",
        "  retain %n\nreturn",
        "retain\nreturn",
        "%u = is_unique %x\nreturn",
        "%y = store %x, %x\nreturn",
        "%y = add %x, %x\nreturn",
        "call @g()\nreturn",
        "return %x",
        "return\nreturn",
        "start:\njump start",
        "branch %n, a\na:\nreturn",
        "jump a\na(%y):\nreturn",
        "retain %x\npad\nreturn",
        "call @g(%x) to a, unwind a\na:\nreturn",
        "retain %y\n%y = alloca\nreturn",
        "branch %n, a, b\na:\n%y = alloca\njump b\nb:\nretain %y\nreturn",
        "%y = call @g(%x) to a, unwind b\na:\nreturn\nb:\npad\nretain %y\nreturn",
        "%y = call @g(%x) to a, unwind b\na:\nretain %y\nreturn\nb:\npad\njump a",
        "%y = call @g(%x) to a(%y), unwind b(%y)\na(%p):\nreturn\nb(%q):\npad\nreturn",
    ];
    let line = |shown: &str, source: &str| {
        format!("{shown:?}\n    {}\n", parse(source, &Runtime::objc()).unwrap_err())
    };
    let report: String =
        files.map(|it| line(it, it)).into_iter().chain(bodies.map(|it| line(it, &in_body(it)))).collect();
    insta::assert_snapshot!(report);
}

#[test]
fn damaged_text_is_refused_or_runs() {
    let runtime = Runtime::objc();
    let words: Vec<_> = EVERYTHING.split_inclusive([' ', '\n', '(', ')', ',', ':']).collect();
    let cut = (0..words.len()).map(|end| words[..end].concat());
    let mut random = fastrand::Rng::with_seed(1);
    let changed = (0..4000).map(|_| {
        let mut copy = words.clone();
        copy[random.usize(..words.len())] =
            if random.bool() { "" } else { words[random.usize(..words.len())] };
        copy.concat()
    });
    let accepted =
        cut.chain(changed).filter_map(|source| parse(&source, &runtime).ok()).map(|it| exercise(&it)).count();
    assert!(accepted > 100, "{accepted}");
}

/// Whatever verifies can be printed, read back and run.
pub fn exercise(module: &Module) {
    let runtime = Runtime::objc();
    let printed = print(module, &runtime);
    assert_eq!(reprint(&printed), printed);
    for id in module.functions.keys() {
        assert!(
            interp::run(module, &runtime, id, &interp::Options { step_limit: 200, ..Default::default() })
                .steps
                <= 200
        );
    }
}
