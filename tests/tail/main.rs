//! The `tail` pass: loops, the reasons why a self call stays, and tail marks.

use arcsat::ir::{FuncId, Module};
use arcsat::runtime::Runtime;
use arcsat::{Optimizer, Report, generate, interp, llvm, text};

fn optimize(module: &Module, runtime: &Runtime, passes: &str) -> (Module, Report) {
    let optimizer = Optimizer::builder(runtime.clone()).passes(passes.parse().unwrap()).build().unwrap();
    let mut module = module.clone();
    let report = optimizer.run(&mut module).unwrap();
    assert_eq!(report.refusals().next(), None);
    (module, report)
}

fn self_calls(module: &Module) -> usize {
    let of = |id: FuncId| {
        let calls = module.functions[id].placed().filter_map(|(_, inst)| inst.call());
        calls.filter(|call| call.callee == Some(id)).count()
    };
    module.functions.keys().map(of).sum()
}

/// Checks that all recursion becomes loops that behave as it did, and returns those.
fn loops(source: &str, runtime: &Runtime) -> String {
    let input = text::parse(source, runtime).unwrap();
    let main = input.function_named("main").unwrap();
    let [_, output] = ["tail", "tail,place,fuse"].map(|passes| {
        let (output, report) = optimize(&input, runtime, passes);
        assert_eq!(self_calls(&output), 0, "{report}");
        for seed in 0..50 {
            assert_eq!(interp::compare_runs(&input, &output, runtime, main, seed), Ok(()), "seed {seed}");
        }
        assert_eq!(interp::run(&output, runtime, main, &interp::Options::default()).greatest_depth, 2);
        output
    });
    let printed = text::print(&output, runtime);
    assert_eq!(text::print(&text::parse(&printed, runtime).unwrap(), runtime), printed);
    printed[printed.find("function").unwrap()..printed.find("function @main").unwrap()].into()
}

/// Checks that every self call stays, and returns the notes.
fn stays(source: &str, runtime: &Runtime) -> String {
    let input = text::parse(source, runtime).unwrap();
    let (output, report) = optimize(&input, runtime, "tail");
    assert_eq!(self_calls(&output), self_calls(&input), "{report}");
    let notes =
        report.functions.iter().flat_map(|it| it.notes.iter().map(|note| format!("@{}: {note}", it.name)));
    notes.collect::<Vec<_>>().join("\n")
}

#[test]
fn recursion_becomes_loops() {
    insta::glob!("loops/*.arc", |path| {
        insta::assert_snapshot!(loops(&std::fs::read_to_string(path).unwrap(), &Runtime::objc()));
    });
}

#[test]
fn a_call_that_stays_has_a_reason() {
    insta::glob!("stays/*.arc", |path| {
        insta::assert_snapshot!(stays(&std::fs::read_to_string(path).unwrap(), &Runtime::objc()));
    });
}

#[test]
fn a_runtime_without_null_gets_tests() {
    insta::assert_snapshot!(loops(include_str!("lean/borrowed.arc"), &generate::lean_runtime()));
}

#[test]
fn a_shared_object_stays_shared() {
    insta::assert_snapshot!(stays(include_str!("lean/unique.arc"), &generate::lean_runtime()));
}

#[test]
fn calls_that_cannot_reach_the_frame_are_marked() {
    let runtime = Runtime::objc();
    let input = text::parse(include_str!("marks.arc"), &runtime).unwrap();
    insta::assert_snapshot!(text::print(&optimize(&input, &runtime, "tail").0, &runtime));
}

fn llvm_forms() -> String {
    let runtime = Runtime::objc();
    let (input, source) = llvm::read(include_str!("forms.ll"), &runtime).unwrap();
    let (output, mut written) = (optimize(&input, &runtime, "tail").0, Vec::new());
    source.write(&output, &runtime, llvm::Finish::default(), &mut written).unwrap();
    String::from_utf8(written).unwrap()
}

#[test]
fn loops_are_written_as_llvm_text() {
    insta::assert_snapshot!(llvm_forms());
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_the_loops() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, llvm_forms()).unwrap();
    let verify = std::process::Command::new("opt-22").arg("-disable-output").arg(file.path()).status();
    assert!(verify.unwrap().success());
}

#[test]
fn without_fuel_nothing_changes() {
    let runtime = Runtime::objc();
    let input = text::parse(include_str!("loops/walk.arc"), &runtime).unwrap();
    let mut output = input.clone();
    Optimizer::builder(runtime).fuel(Some(0)).build().unwrap().run(&mut output).unwrap();
    assert_eq!(output, input);
}

#[test]
fn generated_programs_behave_as_before() {
    let seeds = std::env::var("ARCSAT_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for runtime in [Runtime::objc(), generate::lean_runtime()] {
        let mut removed = 0;
        for seed in 0..seeds {
            let input = generate::module(seed, &runtime, 2 + seed as usize % 24);
            let main = input.function_named("main").unwrap();
            println!("seed {seed}");
            let output = optimize(&input, &runtime, "tail").0;
            removed += self_calls(&input) - self_calls(&output);
            for run in 0..3 {
                assert_eq!(interp::compare_runs(&input, &output, &runtime, main, run), Ok(()));
            }
        }
        println!("{removed} self calls became branches");
        assert!(removed > 0);
    }
}
