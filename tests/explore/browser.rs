//! The page, as a user meets it.
#![cfg(unix)]

use arcsat::explore::Explorer;
use serde_json::Value;

use crate::chromium::Browser;
use crate::{builder, diamonds, explore, input, written};

const NONE: [&Value; 0] = [];

fn open(source: &str) -> Browser {
    Browser::open(&explore(builder(), source, |explorer| {
        written(|out| explorer.dump().unwrap().write_html(out))
    }))
}

#[test]
#[ignore = "needs Chromium"]
fn a_user_searches_selects_and_steps() {
    let mut page = open(&input("kept.arc"));
    assert_eq!(page.count("#functions .line"), 9);
    page.type_text("/after");
    assert_eq!(page.text("#functions .line"), "used_after_call2 → 2");
    page.press("Enter");
    assert_eq!(page.text("#name"), "@used_after_call");

    // A kept operation shows its blockers in the program and in the graph.
    page.click("#program .side", "retain");
    assert_eq!(page.text("#story"), "kept: the call on line 12 may release %x, which line 13 uses");
    assert_eq!(page.text("#program .line:has(.blocker) .number"), "12\n13");
    assert_eq!(page.count("#graph .band.blocker"), 1);

    page.type_text("/lent");
    page.press("Enter");
    assert_eq!(page.count("#program .side.removed"), 2);
    assert_eq!(page.text("#cost-before, #cost-after"), "costs 40\ncosts 20");
    assert!(page.count("#graph .input") > 0 && page.count("#graph .extracted") > 0);

    page.type_text("[[[[[[[[[[[[");
    assert!(page.text("#stage").ends_with("the input"));
    assert_eq!((page.count("#graph .extracted"), page.count("#graph .fresh")), (0, 0));
    let classes = page.count("#graph .class");
    page.click("#forward", "");
    assert!(page.text("#stage").ends_with("round 1: raise-release"));
    assert!(page.count("#graph .fresh") > 0 && page.count("#graph .class") > classes);

    // A class shows its facts and its place in the program, and the address brings all of it back.
    page.click("#graph .site", "");
    assert!(page.text("#facts").contains("references that are spare: 1"));
    assert!(page.text("#program .related").contains("@lend"));
    let before = page.text("#name, #stage, #details");
    page.eval("new Promise(done => setInterval(() => location.hash.includes('class=') && done(), 20))");
    page.reload();
    assert_eq!(page.text("#name, #stage, #details"), before);

    page.type_text("/result");
    page.press("Enter");
    page.click("#program .value", "%x");
    assert!(page.text("#skipped").contains("%x has no plain retain"));

    let paper = "getComputedStyle(document.body).backgroundColor";
    let first = page.eval(paper);
    page.press("t");
    assert_ne!(page.eval(paper), first);
    page.press("?");
    assert_eq!(page.count("dialog[open]"), 1);
    assert_eq!(page.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn names_stay_text() {
    let mut page = open(&input("names.arc"));
    page.type_text("nc");
    assert_eq!(page.text("#name"), "@</script><img src=x onerror=alert(1)><!--");
    assert_eq!(page.text("#object"), r#"%"<b>\22&amp;\5cN</b>""#);
    assert_eq!(page.count("img, #program b, #graph b"), 0);
    page.reload();
    assert_eq!(page.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn a_large_dump_draws_only_what_is_in_sight_and_hides_nothing() {
    let others: String = (0..3000).map(|at| format!("function @f{at}() {{\nreturn\n}}\n")).collect();
    let mut page = open(&(diamonds(2000) + &others));
    assert_eq!(page.text("#found"), "3001 functions");
    page.press("p");
    assert_eq!(page.text("#program .selected .number"), "14004");
    assert!(page.text("#graph text").contains("14004"));
    page.type_text("/f2999");
    assert_eq!(page.text("#functions .line"), "f29990 → 0");
    assert!(page.count("*") < 3000);
    assert_eq!(page.complaints(), NONE);
}

/// Visits every operation, and every view with each of its steps. Returns the number of views.
const TOUR: &str = "functions.reduce((views, { number }) => {
    const look = () => {
        details(state);
        const { width, height } = state.picture() ?? {};
        const parts = state.picture()?.draw(state, { left: 0, top: 0, right: width, bottom: height }) ?? [];
        if (/NaN|undefined\\b(?! value)|Infinity/.test(svg('g', {}, parts).outerHTML)) throw new Error(`${state.f.name} ${state.view} ${state.step}`);
    };
    chooseFunction(number);
    for (const inst of state.f.operations.keys()) chooseInst(inst), details(state);
    state.f.views.forEach((view, at) => {
        chooseObject(view.objects[0], at);
        drawGraph();
        for (let step = 0; step <= state.steps(); step++) chooseStep(step), look();
        for (const chosen of state.picture().classes(Infinity)) (state.chosen = chosen), chosenSpan(), details(state);
    });
    return views + state.f.views.length;
}, 0)";

#[test]
#[ignore = "needs Chromium"]
fn every_view_of_varied_programs_draws() {
    let optimizer = builder().build().unwrap();
    let generated = (0..2).map(|seed| {
        let module = arcsat::generate::module(seed, optimizer.runtime(), 12);
        Browser::open(&written(|out| Explorer::new(&optimizer, &module).dump().unwrap().write_html(out)))
    });
    for mut page in ["calls.arc", "exceptions.ll"].into_iter().map(|name| open(&input(name))).chain(generated)
    {
        assert!(page.eval(TOUR).as_u64().unwrap() > 0);
        assert_eq!(page.complaints(), NONE);
    }
}
