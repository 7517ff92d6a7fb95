//! Any rule file is refused, or runs to a well-formed module, however unsound its rules are.

#![no_main]

use arcsat::{Optimizer, generate, ir, runtime::Runtime};

libfuzzer_sys::fuzz_target!(|rules: &str| {
    let builder = Optimizer::builder(Runtime::objc()).default_rules(false).rules("fuzzed", rules);
    let Ok(optimizer) = builder.build() else { return };
    let mut module = generate::module(rules.len() as u64, optimizer.runtime(), 12);
    optimizer.run(&mut module).expect("a generated module is well formed");
    ir::verify(&module, optimizer.runtime()).expect("the output is well formed");
});
