//! Cranelift functions in and out. In the `.clif` files, a comment `; symbol NAME [internal] KIND... -> KIND`
//! describes a function.

use arcsat::cranelift::{self, Error, Kind, Symbol, Symbols};
use arcsat::{Optimizer, Runtime};
use cranelift_codegen::ir::{Function, UserFuncName, types};
use cranelift_codegen::{settings, verify_function};
use cranelift_reader::parse_functions;

fn symbols(text: &str) -> Symbols {
    let kind = |word| match word {
        "plain" => Kind::Plain,
        "borrowed" => Kind::Borrowed,
        "owned" => Kind::Owned,
        _ => Kind::Unknown,
    };
    let mut symbols = Symbols::new(types::I64);
    for line in text.lines().filter_map(|line| line.strip_prefix("; symbol ")) {
        let (words, result) = line.split_once(" -> ").unwrap_or((line, ""));
        let (name, params) = words.split_once(' ').unwrap_or((words, ""));
        let kinds = params.split_whitespace().filter(|&word| word != "internal").map(kind);
        let symbol = Symbol::new(name).params(kinds).result(kind(result));
        symbols.add(
            UserFuncName::testcase(name),
            if params.contains("internal") { symbol.internal() } else { symbol },
        );
    }
    symbols.tag_bits(1);
    symbols
}

pub fn verify(function: &Function) {
    if let Err(errors) = verify_function(function, &settings::Flags::new(settings::builder())) {
        panic!("{errors}\n{function}");
    }
}

#[test]
fn results_are_as_expected_and_verify() {
    let mut runtime = Runtime { early_death: true, ..crate::runtime() };
    // With it, every unseen call would keep a release from rising, whatever is known about pointers.
    runtime.operations.remove(&arcsat::ir::RcOp::IsUnique);
    let optimizer = Optimizer::builder(runtime).rules("retain_n.rules", crate::RULES).build().unwrap();
    insta::glob!("clif/*.clif", |path| {
        let text = std::fs::read_to_string(path).unwrap();
        let input = parse_functions(&text).unwrap();
        input.iter().for_each(verify);
        let mut functions = input.clone();
        let declare = |name: &str, _: &_| UserFuncName::testcase(name.replace('.', "_"));
        let report =
            cranelift::optimize_module(&optimizer, &symbols(&text), &mut functions, declare).unwrap();
        assert_eq!(report.refusals().next(), None);
        functions.iter().for_each(verify);
        let show = |(index, function): (usize, &Function)| match input.get(index) == Some(function) {
            true => format!("; {} is unchanged\n\n", function.name),
            false => {
                let text = function.to_string();
                let is_code = |line: &&str| !line.is_empty() && !line.starts_with("    sig");
                text.lines().filter(is_code).flat_map(|line| [line, "\n"]).chain(["\n"]).collect()
            }
        };
        insta::assert_snapshot!(functions.iter().enumerate().map(show).collect::<String>());
    });
}

#[test]
fn optimize_keeps_every_convention() {
    let text = include_str!("clif/borrow.clif");
    let mut functions = parse_functions(text).unwrap();
    let report =
        cranelift::optimize(&Optimizer::new(crate::runtime()), &symbols(text), &mut functions).unwrap();
    assert_eq!(report.before, report.after);
}

#[test]
fn releases_are_precise_unless_death_is_unobservable() {
    let text = "function %f(i64) {
        fn0 = %inc(i64)
        fn1 = %dec(i64)
        fn2 = %anything()
    block0(v0: i64):
        call fn0(v0)
        call fn2()
        call fn1(v0)
        return
    }";
    let left = |early_death| {
        let optimizer = Optimizer::new(Runtime { early_death, ..Runtime::new("inc", "dec") });
        cranelift::optimize(&optimizer, &symbols(""), &mut parse_functions(text).unwrap())
            .unwrap()
            .after
            .len()
    };
    assert_eq!((left(false), left(true)), (2, 0));
}

#[test]
fn mistakes_leave_the_functions_alone() {
    let optimizer =
        Optimizer::builder(crate::runtime()).rules("retain_n.rules", crate::RULES).build().unwrap();
    let refusal = |callee: &str, symbol: Symbol| {
        let calls = if callee.contains("->") { "" } else { "call fn0(v0)\ncall fn0(v0)\n" };
        let text = format!("function u0:9(i64) {{\nfn0 = {callee}\nblock0(v0: i64):\n{calls}return\n}}");
        let (input, mut symbols) = (parse_functions(&text).unwrap(), Symbols::new(types::I64));
        let mut functions = input.clone();
        let error =
            cranelift::optimize(&optimizer, symbols.add(UserFuncName::user(0, 0), symbol), &mut functions);
        assert_eq!(functions, input);
        error.as_ref().map_err(Error::to_string).unwrap_err()
    };
    insta::assert_snapshot!(
        [
            refusal("u0:0(i64)", Symbol::new("my_retain")),
            refusal("u0:0(i64) -> i64", Symbol::new("my_retain")),
            refusal("u0:0(i64)", Symbol::new("f").params([Kind::Owned; 2])),
            refusal("u0:0(i64) -> i64, i64", Symbol::new("f").result(Kind::Owned)),
            refusal("u0:0(i64)", Symbol::new("u0:9")),
        ]
        .join("\n")
    );
}
