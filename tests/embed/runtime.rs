//! Runtime descriptions: their mistakes, and what each statement allows.

use arcsat::ir::RcOp;
use arcsat::{Error, Optimizer, Runtime, testing};

const BASE: &str = "operations.retain.names = [\"inc\"]\noperations.release.names = [\"dec\"]\n";

#[test]
fn mistakes_are_located() {
    let fused = |name: &str, expansion: &str, function: &str| {
        format!(
            "{BASE}[[fused]]\nname = \"{name}\"\nexpansion = [{expansion}]\noperation.names = [\"{function}\"]"
        )
    };
    let descriptions = [
        String::new(),
        "[operations.retain]\nnames = [\"inc\"]".into(),
        format!("{BASE}operations.autorelease.names = []"),
        format!("{BASE}operations.autorelease.names = [\"\"]"),
        format!("{BASE}operations.autorelease.names = [\"later\", \"dec\"]"),
        format!("{BASE}operations.pool_push.names = [\"push\"]"),
        format!("{BASE}operations.free.names = [\"free\"]"),
        format!("{BASE}operations.retain.cost = -1"),
        format!("{BASE}operations.is_unique = {{ names = [\"unique\"], returns_argument = true }}"),
        format!("{BASE}early_deth = true"),
        format!("{BASE}keep_alive = [\"inc\"]"),
        format!("{BASE}[[functions]]\neffects = []"),
        format!("{BASE}[[functions]]\nnames = [\"f\"]\neffects = [\"reads\", \"frees\"]"),
        format!("{BASE}[[functions]]\nnames = [\"f\"]\neffects = [\"returns_twice\"]"),
        format!("{BASE}[[functions]]\nnames = [\"f\"]\nparams = [\"consumed\"]"),
        fused("retain n", "\"retain\"", "f"),
        fused("step", "\"retain\"", "f"),
        fused("nothing", "", "f"),
        fused("test", "\"retain\", \"is_unique\"", "f"),
        fused("pooled", "\"retain\", \"autorelease\"", "f"),
        fused("twice", "\"retain\", \"retain\"", "inc"),
        fused("twice", "\"retain\"", "f").replacen('\n', "\noperations.retain.accepts_null = true\n", 1),
        "[operations".into(),
    ];
    let message = |text: &String| {
        let error = Runtime::from_toml(text).unwrap_err();
        let dressed = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Runtime::from_toml(&dressed).unwrap_err(), error);
        format!("{}\n    {error}\n", text.lines().nth(error.line - 1).unwrap_or_default())
    };
    insta::assert_snapshot!(descriptions.iter().map(message).collect::<String>());
}

#[test]
fn a_description_in_code_is_checked_too() {
    let mut runtime = Runtime::new("inc", "dec");
    assert_eq!(Runtime::from_toml(&format!("\u{feff}{BASE}")), Ok(runtime.clone()));
    runtime.operations.get_mut(&RcOp::Release).unwrap().names.push("inc".into());
    let Err(Error::Runtime(error)) = Optimizer::builder(runtime).build() else { panic!("it was accepted") };
    assert_eq!(error.key, "operations.release.names.1");
}

/// How many operations are left of a function's, under a description with this addition.
fn left(addition: &str, source: &str) -> u64 {
    let optimizer = Optimizer::new(Runtime::from_toml(&format!("{BASE}{addition}")).unwrap());
    let report = optimizer.run(&mut arcsat::text::parse(source, optimizer.runtime()).unwrap()).unwrap();
    assert_eq!(report.refusals().count(), 0);
    report.after.values().sum()
}

#[test]
fn what_is_unstated_is_safe_and_each_statement_pays() {
    let around_call = "declare @f(ptr)\nfunction @g(%x) {\nretain %x\ncall @f(%x)\nrelease %x\nreturn\n}";
    let field = "declare @f()\nfunction @g(%x: borrowed) {\n%p = offset %x, 8\n%y = load %p\n\
        retain %y\ncall @f()\nrelease precise %y\nreturn\n}";
    let global = "global @nil\nfunction @g() {\nretain @nil\nreturn\n}";
    for (addition, source, operations) in [
        ("functions = [{ names = [\"f\"], effects = [\"reads\", \"writes\"] }]", around_call, 2),
        ("callees_protect_arguments = true", around_call, 2),
        ("immutable_fields = [8]", field, 2),
        ("immortal = [\"nil\"]", global, 1),
    ] {
        assert_eq!((left("", source), left(addition, source)), (operations, 0), "{addition}");
    }
}

#[test]
fn no_removal_makes_a_shared_object_look_unique() {
    let source = "
        declare @update(owned ptr) -> owned ptr
        declare @my_length(ptr) -> i64

        function @tested(%x: borrowed) -> i1 {
            retain %x
            %unique = is_unique %x
            release %x
            return %unique
        }

        function @tested_by_callee(%x: owned) -> owned ptr {
            retain %x
            retain %x
            %y = call @update(%x)
            %n = call @my_length(%x)
            release %x
            release %x
            return %y
        }

        function @not_tested(%x: borrowed) -> i64 {
            retain %x
            %n = call @my_length(%x)
            release %x
            return %n
        }";
    insta::assert_snapshot!(testing::snapshot(&Optimizer::new(crate::runtime()), source).unwrap());
}
