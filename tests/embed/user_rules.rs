//! Rules and guards of a user's own.

use arcsat::ir::{Function, Value};
use arcsat::{Builder, DEFAULT_RULES, Optimizer, Runtime, generate, testing};

use crate::{RULES, runtime};

fn with(rules: &str) -> Builder {
    Optimizer::builder(runtime()).rules("my.rules", rules)
}

#[test]
fn a_fused_operation_needs_no_rust() {
    let source = "
        declare @keep(owned ptr, owned ptr, owned ptr)
        declare @anything()

        function @thrice(%x: borrowed) {
            retain %x
            retain %x
            retain %x
            call @keep(%x, %x, %x)
            return
        }

        function @two_objects(%x: borrowed, %y: borrowed) {
            retain %x
            retain %y
            retain %x
            call @keep(%x, %y, %x)
            return
        }

        function @again(%x: borrowed) {
            retain_n %x, 2
            retain %x
            call @keep(%x, %x, %x)
            return
        }

        function @apart(%x) {
            retain %x
            call @anything()
            retain %x
            return
        }";
    insta::assert_snapshot!(testing::snapshot(&with(RULES).build().unwrap(), source).unwrap());
}

#[test]
fn the_fusion_holds_on_random_programs() {
    for builder in [with(RULES), with(RULES).chaos(Some(1))] {
        let uses = testing::fuzz(&builder.build().unwrap(), 0..30).unwrap();
        assert!(uses.contains_key("retain-twice"));
    }
}

#[test]
fn the_built_in_files_give_the_default_result_in_any_order() {
    let own = Optimizer::builder(Runtime::objc()).default_rules(false);
    let own = DEFAULT_RULES.into_iter().rev().fold(own, |own, (name, text)| own.rules(name, text));
    let (own, default) = (own.build().unwrap(), Optimizer::new(Runtime::objc()));
    for seed in 0..10 {
        let module = generate::module(seed, default.runtime(), 30);
        let [own, default] = [&own, &default].map(|it| testing::snapshot_module(it, &module).unwrap());
        assert_eq!(own, default);
    }
}

#[test]
fn a_host_adds_a_guard() {
    let rules = "phase fuse
        rule shared-twice: (retain ?x (retain ?x ?s)) => (retain_n ?x 2 ?s) if shared(?x)";
    assert!(with(rules).build().is_err());
    let is_shared = |function: &Function, value: Value| function.names.values[&value] == "shared";
    let optimizer = with(rules).guard("shared", is_shared).build().unwrap();
    let source = "function @f(%shared, %local) {\nretain %shared\nretain %shared\nretain %local\nretain %local\nreturn\n}";
    insta::assert_snapshot!(testing::snapshot(&optimizer, source).unwrap());
    assert!(matches!(with("").guard("inert", is_shared).build(), Err(arcsat::Error::Guard(_))));
}

#[test]
fn a_malformed_rule_is_refused_with_its_line() {
    let rules = [
        "(retain ?x ?s) => ?s if immortal(?x)",
        "(keep ?x ?s) => ?s",
        "(retain ?x ?s) => (retain ?y ?s)",
        "(retain ?x ?s) => ?s",
        "(retain ?x (retain ?x ?s)) => (retain_n ?x 3 ?s)",
        "(retain ?x (retain_n ?x ?n ?s)) => (retain_n ?x (+ ?n ?n) ?s)",
        "(retain ?x (retain ?x ?s)) => (retain_n ?x ?s)",
        "(retain ?x ?s) => (retain ?x ?s) if inert(?s)",
        "(step ?i ?s) => ?s",
        "?s => (release ?x (retain ?x ?s))",
        "(retain ?x ?s",
    ];
    let message = |rule| {
        let error = with(&format!("phase fuse\n\nrule mine:\n  {rule}")).build().err().unwrap();
        format!("{rule}\n    {error}\n")
    };
    insta::assert_snapshot!(rules.map(message).concat());
}

#[test]
fn a_runaway_rule_stops_at_a_budget() {
    let source =
        "declare @f()\nfunction @g(%x) {\nretain %x\nretain %x\ncall @f()\nrelease %x\nrelease %x\nreturn\n}";
    for rule in [
        "phase place rule grow: (step ?i ?s) => (release ?x (step ?i (retain ?x ?s)))",
        "phase fuse rule grow: (retain_n ?x ?n ?s) => (release ?x (retain_n ?x (+ ?n 1) ?s))
         rule start: (retain ?x (retain ?x ?s)) => (retain_n ?x 2 ?s)",
    ] {
        let source = if rule.contains("fuse") { &source.replace("release %x\n", "") } else { source };
        let optimizer = with(rule).build().unwrap();
        let report = optimizer.run(&mut arcsat::text::parse(source, optimizer.runtime()).unwrap()).unwrap();
        assert!(report.functions.iter().any(|function| !function.exact), "{rule}");
        assert_eq!(report.refusals().count(), 0);
    }
}

const UNSOUND: &str =
    "phase place rule reckless: (step ?i ?s) => (retain ?x (step ?i (release ?x ?s))) if movable(?i)";

#[test]
fn an_unsound_rule_is_caught_and_named() {
    let rule = "phase place rule hasty: (release ?x (step ?i ?s)) => (step ?i (release ?x ?s))";
    let source = "declare @f(borrowed ptr)\nfunction @g(%x) {\nretain %x\ncall @f(%x)\nrelease %x\nreturn\n}";
    insta::assert_snapshot!(testing::snapshot(&with(rule).build().unwrap(), source).unwrap());
    let found = testing::fuzz(&with(UNSOUND).build().unwrap(), 0..20).unwrap_err();
    assert!(found.reason.contains("reckless"), "{}", found.reason);
}

#[test]
fn the_manual_s_rules_and_descriptions_load() {
    let blocks = |manual: &'static str, language: &'static str| {
        manual.split("```").filter_map(move |block| block.strip_prefix(language))
    };
    let (embedding, rules) = (include_str!("../../docs/embedding.md"), include_str!("../../docs/rules.md"));
    let description: String = blocks(embedding, "toml\n").chain(blocks(rules, "toml\n")).collect();
    let builder = Optimizer::builder(Runtime::from_toml(&description).unwrap());
    let builder = blocks(rules, "rules\n").fold(builder, |builder, text| builder.rules("rules.md", text));
    let shown =
        testing::snapshot(&builder.build().unwrap(), include_str!("../../examples/runtime/thrice.arc"));
    assert!(shown.unwrap().contains("retain_n %x, 3"));
}
