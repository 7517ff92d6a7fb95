use std::collections::BTreeSet;

use arcsat::generate::lean_runtime;
use arcsat::interp::{Datum, Difference, Exit, FaultKind, Options, Outcome, compare_runs, run};
use arcsat::ir::{Module, RcOp};
use arcsat::runtime::{Fused, Operation, Runtime};
use arcsat::text::parse;

const PRELUDE: &str = "
global @g
global @fixed constant
declare @alloc() -> owned effects()
declare @stir()
declare @use(ptr)
declare @lend(borrowed)
declare @take(ptr)
declare @give(ptr)
declare @get() -> ptr
declare @touch(ptr) effects(reads)
function @getter() -> ptr {
    %x = call @alloc()
    autorelease_rv %x
    return %x
}
function @thrower() {
    throw
}";

/// Instructions are separated by `|`, and the first is on line 1.
fn program(body: &str, runtime: &Runtime) -> Module {
    let prelude = if runtime.operation(RcOp::AutoreleaseRv).is_some() {
        PRELUDE.into()
    } else {
        PRELUDE.replace("autorelease_rv", "nop")
    };
    parse(&format!("function @main() {{ {}\nreturn\n}}{prelude}", body.replace('|', "\n")), runtime).unwrap()
}

fn outcome(body: &str, runtime: &Runtime, options: &Options) -> Outcome {
    let module = program(body, runtime);
    run(&module, runtime, module.function_named("main").unwrap(), options)
}

/// The faults over many seeds, without the numbers of objects.
fn faults(body: &str, runtime: &Runtime) -> String {
    let options = (0..40).map(|seed| Options { seed: Some(seed), step_limit: 1000, ..Options::default() });
    let found = options.filter_map(|options| outcome(body, runtime, &options).result.err());
    let found: BTreeSet<_> =
        found.map(|it| it.to_string().split(" of #").next().unwrap().to_owned()).collect();
    Vec::from_iter(found).join("; ")
}

#[test]
fn faults_are_found_and_located() {
    let cases = [
        ("%x = call @alloc()", "line 1: leak"),
        ("%x = call @alloc() | release %x | release %x", "line 3: over-release"),
        ("%x = call @alloc() | release %x | keep %x", "line 3: use after free"),
        ("%x = call @alloc() | release %x | retain %x", "line 3: use after free"),
        ("%x = call @alloc() | %p = offset %x, 8 | release %x | load %p", "line 4: use after free"),
        (
            "%x = call @alloc() | %y = call @alloc() | store %x, %y | release %x | keep %y",
            "line 5: use after free",
        ),
        (
            "%t = pool_push | %x = call @alloc() | autorelease %x | pool_pop %t | keep %x",
            "line 5: use after free",
        ),
        (
            "%a = pool_push | %b = pool_push | pool_pop %a | pool_pop %b",
            "line 4: pop of a pool that is not open",
        ),
        ("%x = load @g | call @stir() | call @touch(%x)", "line 3: use after free"),
        ("%x = load @g | %s = alloca | store atomic %s, 1 | keep %x", "line 4: use after free"),
        ("%x = load @g | call @lend(%x)", "line 2: use after free"),
        ("%x = load @g | call %x()", "line 2: use after free"),
        ("%x = load @g | %s = alloca | store %s, %x | call @use(%s)", "line 4: use after free"),
        ("%x = call @get() | call @stir() | keep %x", "line 3: use after free"),
        ("%x = call @getter() | claim_rv %x | keep %x", "line 3: use after free"),
        ("%x = call @alloc() | call @stir() to a, unwind b | b: pad | throw | a: release %x", "line 1: leak"),
        ("%x = call @alloc() | call @thrower() | release %x", "line 1: leak"),
        (
            "%s = alloca | call @use(%s) | call tail @stir() | load %s | call tail @use(%s)",
            "line 5: a call with a tail mark uses its caller's stack",
        ),
        ("load null", "line 1: memory access through null"),
        ("jump a | a: jump a | b:", "line 2: the step limit was reached"),
        ("unreachable | b:", "line 1: reached code that is marked unreachable"),
    ];
    for (body, expected) in cases {
        assert_eq!(faults(body, &Runtime::objc()), format!("in @main, {expected}"), "{body}");
    }
}

#[test]
fn sound_programs_run_clean() {
    let bodies = [
        "%x = load @g | retain %x | call @stir() | keep %x | release %x",
        "%x = load @g | call @use(%x)",
        "%x = load @g | call @stir() never(releases, syncs) | keep %x",
        "%x = load @fixed | call @stir() | keep %x",
        "%x = call @alloc() | %y = load immutable %x | call @stir() | keep %y | release %x",
        "%x = call @alloc() | call @give(%x) | call @take(%x) | store_strong @g, %x | release %x",
        "%x = call @get() | retain_rv %x | retain_autorelease %x | release %x | call @stir() | keep %x",
        "%s = alloca | %x = call @alloc() | store %s, %x | %b = retain_block %s | release %x | keep %x | release %b",
        "%x = call @alloc() | call @thrower() to a, unwind b | a: unreachable | b: pad | release %x",
        "%x = call @alloc() | init_weak @g, %x | call @stir() | %y = load_weak_retained @g | release %x | keep %x
         release %y | %z = load_weak @g | %gone = eq %z, null | branch %gone, b, a | a: unreachable | b:",
    ];
    for body in bodies {
        assert_eq!(faults(body, &Runtime::objc()), "", "{body}");
    }
}

#[test]
fn the_runtime_decides_what_is_safe() {
    let lean = lean_runtime();
    assert_eq!(faults("%x = load @g | call @use(%x)", &lean), "in @main, line 2: use after free");
    assert_eq!(faults("retain null", &lean), "in @main, line 1: this operation cannot count null");
    assert_eq!(
        faults(
            "%x = call @alloc() | %p = offset %x, 24 | %y = load %p | call @stir() | keep %y | release %x",
            &lean
        ),
        ""
    );
}

#[test]
fn the_handshake_skips_the_pool() {
    let counts = |between: &str, handshake| {
        let body = format!("%x = call @getter() | {between} | retain_rv %x | release %x | release null");
        let counts = outcome(&body, &Runtime::objc(), &Options { handshake, ..Options::default() }).counts;
        assert_eq!(counts.calls[&RcOp::Release], 2);
        (counts.increments, counts.decrements, counts.pooled)
    };
    assert_eq!(counts("nop", true), (0, 1, 0));
    assert_eq!(counts("nop", false), (1, 1, 1));
    assert_eq!(counts("call @touch(%x)", true), (1, 1, 1));
}

#[test]
fn a_fused_operation_runs_its_expansion() {
    let operation = Operation::named("retain_n");
    let fused =
        vec![Fused { name: "retain_n".into(), operation, expansion: vec![RcOp::Retain], repeats: true }];
    let runtime = Runtime { fused, ..Runtime::objc() };
    assert_eq!(
        faults("%x = call @alloc() | retain_n %x, 2 | release %x | release %x | release %x", &runtime),
        ""
    );
    assert_eq!(faults("retain_n @g, 9000000000", &runtime), "in @main, line 1: the step limit was reached");
}

#[test]
fn deep_recursion_and_long_lists_need_no_native_stack() {
    let source = "
        declare @alloc() -> owned
        function @list(%n: i64) -> owned {
            branch %n, more, done
        more:
            %m = sub %n, 1
            %rest = call @list(%m)
            %cell = call @alloc()
            store %cell, %rest
            return %cell
        done:
            return null
        }
        function @dangle() -> ptr {
            %slot = alloca
            return %slot
        }";
    let runtime = Runtime::objc();
    let module = parse(source, &runtime).unwrap();
    let options = Options { seed: None, arguments: vec![50_000], ..Options::default() };
    let call = |name| run(&module, &runtime, module.function_named(name).unwrap(), &options);
    let list = call("list");
    assert_eq!(
        (list.result, list.greatest_depth),
        (Ok(Exit::Returned(vec![Datum::Object(50_000, 0)])), 50_001)
    );
    assert_eq!(call("dangle").result.unwrap_err().kind, FaultKind::UseAfterFree(Datum::Address));
    assert_eq!(call("alloc").result.unwrap_err().kind, FaultKind::NoBody);
}

#[test]
fn a_comparison_allows_only_legal_changes() {
    let compare = |runtime: &Runtime, before: &str, after: &str| {
        let [before, after] =
            [before, after].map(|body| program(&format!("%x = call @alloc() | {body}"), runtime));
        (0..10).try_for_each(|seed| {
            compare_runs(&before, &after, runtime, before.function_named("main").unwrap(), seed)
        })
    };
    let objc = |before, after| compare(&Runtime::objc(), before, after);
    let (early, late) = ("release %x | call @stir()", "call @stir() | release %x");
    assert_eq!(objc(late, early), Ok(()));
    assert!(matches!(objc(early, late), Err(Difference::LateDeath { .. })));
    assert!(matches!(objc("call @stir() | release precise %x", early), Err(Difference::EarlyDeath { .. })));
    assert!(matches!(objc("call @stir() | keep %x | release %x", early), Err(Difference::EarlyDeath { .. })));
    assert!(matches!(objc(early, "release %x"), Err(Difference::Trace { index: 1, .. })));
    assert!(matches!(objc("release %x", "release %x | throw | a:"), Err(Difference::Exit { .. })));
    assert!(matches!(objc(early, "call @stir()"), Err(Difference::Fault(_))));
    assert!(matches!(objc("call @stir()", early), Err(Difference::BadOriginal(_))));
    for test in ["is_unique %x", "call @touch(%x) | call @lend(%x)"] {
        let (shared, unique) =
            (format!("retain %x | {test} | release %x | release %x"), format!("{test} | release %x"));
        assert!(matches!(compare(&lean_runtime(), &shared, &unique), Err(Difference::LooksUnique(_))));
    }
}
