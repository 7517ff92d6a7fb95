//! The fate of each operation.

use std::collections::HashSet;

use arcsat::explore::{Error, Explorer, Fate};
use arcsat::ir::Inst;
use arcsat::{Builder, Passes};
use insta::assert_snapshot;

use crate::{builder, explore, input};

fn explain(builder: Builder, source: &str) -> String {
    explore(builder, source, |explorer| explorer.explain().unwrap().to_string())
}

const PAIR: &str = "declare @f()\nfunction @pair(%x) {\nretain %x\ncall @f()\nkeep %x\nrelease %x\nreturn\n}";

#[test]
fn changed_operations_name_their_rules() {
    assert_snapshot!(explain(builder(), &input("changed.arc")));
}

#[test]
fn the_pair_that_encloses_the_new_place_is_the_one_that_moved() {
    let explanation = explore(builder(), &input("loop.arc"), |explorer| explorer.explain().unwrap());
    let fates: Vec<_> = explanation.functions[0].operations.iter().map(|it| it.fate).collect();
    assert_eq!(fates, [Fate::Moved, Fate::Removed, Fate::Removed, Fate::Moved]);
}

#[test]
fn kept_operations_name_their_blockers_and_guards() {
    assert_snapshot!(explain(builder(), &input("kept.arc")));
}

#[test]
fn debug_information_gives_positions() {
    assert_snapshot!(explain(builder(), &input("exceptions.ll")));
}

#[test]
fn loops_and_conventions_show() {
    assert_snapshot!(explain(builder(), &input("calls.arc")));
}

#[test]
fn a_refused_result_is_told_as_such() {
    let rule = "phase place\nrule reckless: (release ?x (step ?i ?s)) => (step ?i (release ?x ?s))";
    assert_snapshot!(explain(builder().rules("reckless.rules", rule), PAIR));
}

#[test]
fn settings_that_keep_an_operation_are_named() {
    let source = "function @pair(%x) {\nretain %x\nrelease %x\nreturn\n}";
    let settings = [
        builder().passes(Passes::NONE),
        builder().passes("fuse".parse().unwrap()),
        builder().default_rules(false),
        builder().fuel(Some(0)),
    ];
    assert_snapshot!(settings.map(|builder| explain(builder, source)).concat());
}

#[test]
fn a_host_guard_that_fails_is_named() {
    let rule = "phase tidy\nrule pooled: (autorelease ?x ?s) => (release ?x ?s) if is-interned(?x)";
    let builder = builder().default_rules(false).rules("own.rules", rule).guard("is-interned", |_, _| false);
    let told = explain(builder, "function @f(%x) {\nautorelease %x\nreturn\n}");
    assert!(told.ends_with("kept: `is-interned` does not hold of %x [pooled needs is-interned]\n"), "{told}");
}

#[test]
fn an_unknown_name_lists_the_near_ones() {
    let error =
        |name| explore(builder(), &input("changed.arc"), |it| it.function(name).explain().unwrap_err());
    assert!(matches!(error("fsued"), Error::UnknownFunction { near, .. } if near[0] == "fused"));
    assert!(
        matches!(error("@THEN"), Error::UnknownFunction { near, .. } if near == ["replaced_then_removed"])
    );
}

#[test]
fn one_function_is_told_as_among_all_and_brings_its_copies() {
    explore(builder(), &input("calls.arc"), |explorer| {
        let mut all = explorer.explain().unwrap().functions;
        all.retain(|function| function.name.starts_with("show"));
        assert_eq!(all.len(), 2);
        assert_eq!(explorer.function("show").explain().unwrap().functions, all);
        assert_eq!(explorer.function("show.arcsat").explain().unwrap().functions, all);
    });
}

/// The stories must add up to the program that the optimizer gives when nobody watches, cached or not.
#[test]
fn stories_account_for_the_output_of_generated_programs() {
    for (seed, chaos) in (0..120).map(|seed| (seed, (seed % 3 == 0).then_some(seed))) {
        let optimizer = builder().chaos(chaos).build().unwrap();
        let module = arcsat::generate::module(seed, optimizer.runtime(), 30);
        let explorer = Explorer::new(&optimizer, &module);
        let explanation = explorer.explain().unwrap();
        let mut output = module.clone();
        optimizer.run(&mut output).unwrap();
        assert_eq!(explorer.explain().unwrap(), explanation, "seed {seed}");

        for function in &explanation.functions {
            let placed = output.functions[function.id].placed();
            let actual: HashSet<Inst> = placed.filter(|it| it.1.rc().is_some()).map(|it| it.0).collect();
            let mut told = HashSet::new();
            for operation in &function.operations {
                let stays = actual.contains(&operation.inst);
                assert!(
                    operation.fate == Fate::Added || stays == (operation.fate == Fate::Kept),
                    "seed {seed}: {operation}"
                );
                assert!(!operation.story.ends_with([' ', ':']), "seed {seed}: {operation}");
                told.extend(stays.then_some(operation.inst));
                told.extend(
                    operation
                        .successors
                        .iter()
                        .filter(|&&it| output.functions[function.id].insts[it].rc().is_some()),
                );
            }
            assert_eq!(told, actual, "seed {seed}: {function}");
        }
    }
}
