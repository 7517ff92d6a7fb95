use arcsat::runtime::Runtime;
use arcsat::text::{parse, print};

const EVERYTHING: &str = include_str!("everything.arc");

#[test]
fn every_construct_prints_as_it_was_read() {
    let runtime = Runtime::objc();
    assert_eq!(print(&parse(EVERYTHING, &runtime).unwrap(), &runtime), EVERYTHING);
}
