//! Modules and reports as JSON.

use arcsat::ir::{self, Effects};
use arcsat::{Optimizer, Report, Runtime, generate, json, text};
use serde_json::Value;

#[test]
fn modules_and_reports_come_back_the_same() {
    let optimizer = Optimizer::new(Runtime::objc());
    let mut module = text::parse(include_str!("../ir/everything.arc"), optimizer.runtime()).unwrap();
    assert_eq!(json::parse(&json::print(&module)).as_ref(), Ok(&module));
    module = generate::module(1, optimizer.runtime(), 60);
    let report = optimizer.run(&mut module).unwrap();
    assert_eq!(json::parse(&format!("\u{feff}{}", json::print(&module))), Ok(module));
    assert_eq!(serde_json::from_str::<Report>(&serde_json::to_string(&report).unwrap()).unwrap(), report);
}

fn with_inst(inst: &str) -> String {
    format!("{{\"version\": 1, \"module\": {{\"functions\": [{{\"insts\": [\n{inst}\n]}}]}}}}")
}

#[test]
fn effects_that_are_left_out_are_the_worst() {
    let module =
        json::parse(&with_inst(r#"{"op": {"call": {}}}, {"op": "opaque", "effects": ["reads"]}"#)).unwrap();
    let effects = module.functions.values().flat_map(|it| it.insts.values()).map(|inst| inst.effects);
    assert_eq!(effects.collect::<Vec<_>>(), [Effects::UNKNOWN, Effects::READS]);
}

#[test]
fn mistakes_are_located() {
    let texts = [
        String::new(),
        "7".into(),
        r#"{"version": 2, "module": {"units": []}}"#.into(),
        r#"{"functions": []}"#.into(),
        with_inst(r#"{"op": "opaque", "efects": []}"#),
        with_inst(r#"{"op": "opaque", "effects": ["é"]}"#),
        with_inst(r#"{"op": "opaque", "args": [-1]}"#),
        with_inst(r#"{"op": "opaque"#),
    ];
    insta::assert_snapshot!(texts.map(|text| json::parse(&text).unwrap_err().to_string()).join("\n"));
}

/// The pointers to everything in a document.
fn places(value: &Value, pointer: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, it)| places(it, format!("{pointer}/{at}"), all))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| places(it, format!("{pointer}/{key}"), all))
        }
        _ => {}
    }
    all.push(pointer);
}

#[test]
fn damaged_modules_are_refused_or_optimized() {
    let seeds = std::env::var("ARCSAT_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let (mut optimized, mut refused) = (0, 0);
    for runtime in [Runtime::objc(), crate::runtime()] {
        let optimizer = Optimizer::new(runtime.clone());
        for seed in 0..seeds {
            let mut rng = fastrand::Rng::with_seed(seed);
            let whole: Value =
                serde_json::from_str(&json::print(&generate::module(seed, &runtime, 6))).unwrap();
            let mut all = Vec::new();
            places(&whole, String::new(), &mut all);
            for _ in 0..60 {
                let (mut damaged, place) = (whole.clone(), rng.choice(&all).unwrap());
                let alike = all.iter().filter(|other| other.rsplit('/').next() == place.rsplit('/').next());
                let donor = whole.pointer(rng.choice(alike.collect::<Vec<_>>()).unwrap()).unwrap().clone();
                let slot = damaged.pointer_mut(place).unwrap();
                *slot = match slot {
                    Value::Number(_) if rng.bool() => rng.choice([0, 1, 255, 65535, u32::MAX]).into(),
                    _ => donor,
                };
                let Ok(mut module) = json::parse(&damaged.to_string()) else { continue };
                let is_well_formed = optimizer.run(&mut module).is_ok();
                assert_eq!(ir::verify(&module, &runtime).is_ok(), is_well_formed);
                *if is_well_formed { &mut optimized } else { &mut refused } += 1;
            }
        }
    }
    assert!(optimized > 50 && refused > 50, "{optimized} optimized, {refused} refused");
}

#[test]
fn a_saved_function_is_optimized_as_in_its_module() {
    let optimizer =
        Optimizer::builder(Runtime::objc()).passes("place,fuse".parse().unwrap()).build().unwrap();
    let runtime = optimizer.runtime();
    let module = generate::module(3, runtime, 100);
    let mut whole = module.clone();
    optimizer.run(&mut whole).unwrap();
    for (id, function) in whole.functions.iter().filter(|it| it.1.is_defined()) {
        let mut part = module.extract(id);
        optimizer.run(&mut part).unwrap();
        let saved = part.functions.values().next().unwrap();
        assert_eq!(
            text::print_function(&part, saved, runtime),
            text::print_function(&whole, function, runtime)
        );
    }
}
