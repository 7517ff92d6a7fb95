use crate::jit::{self, Unit};
use crate::{compare, is_right, programs, share_left};

#[test]
fn programs_keep_their_results_with_a_quarter_of_the_operations() {
    let optimizer = jit::optimizer().unwrap();
    let runs = programs::ALL.map(|(_, source)| compare(&optimizer, source).unwrap());
    // Worked out without this compiler.
    let expected = [5726623044, 6689, 45225680442, 268288574, 352, 8081971];
    assert_eq!(runs.each_ref().map(|[off, _]| off.result), expected);
    for (pair, (name, _)) in runs.iter().zip(programs::ALL) {
        assert!(is_right(pair), "{name}");
        assert!(pair[1].usage.operations * 2 < pair[0].usage.operations, "{name}");
    }
    assert!(share_left(&runs) <= 0.25, "{}", share_left(&runs));
}

#[test]
fn each_pass_and_random_extraction_keep_the_results() {
    let runtime = jit::optimizer().unwrap().runtime().clone();
    for (passes, chaos) in
        [("place", None), ("tail", None), ("place,borrow", None), ("place,tail,borrow", Some(1))]
    {
        let builder = arcsat::Optimizer::builder(runtime.clone()).passes(passes.parse().unwrap());
        let optimizer = builder.chaos(chaos).build().unwrap();
        for (name, source) in programs::ALL {
            assert!(is_right(&compare(&optimizer, source).unwrap()), "{name} with {passes}");
        }
    }
}

#[test]
fn mistakes_are_located() {
    let mistake = |source: &str| Unit::new(source).err().unwrap().to_string();
    assert_eq!(mistake("fn main() -> int {\n  1 +\n}"), "3:1: expected an expression");
    assert_eq!(mistake("fn main() -> int { x }"), "1:20: unknown variable");
    assert_eq!(mistake("data T = A | B\nfn main() -> int { 1 + A }"), "2:24: expected int, found T");
    assert_eq!(mistake("data T = A | B\nfn main() -> int { match A { A => 1 } }"), "2:20: no arm matches B");
    assert!(mistake(&format!("fn main() -> int {{ {}", "(".repeat(9999))).ends_with("expected less nesting"));
}
