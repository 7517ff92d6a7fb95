//! Any `.arc` text is refused, or optimized to a module that prints and reads back.

#![no_main]

use std::sync::LazyLock;

use arcsat::{Optimizer, ir, runtime::Runtime, text};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::new(Runtime::objc()));

libfuzzer_sys::fuzz_target!(|source: &str| {
    let runtime = OPTIMIZER.runtime();
    let Ok(mut module) = text::parse(source, runtime) else { return };
    if OPTIMIZER.run(&mut module).is_ok() {
        let again = text::parse(&text::print(&module, runtime), runtime).expect("the output reads back");
        ir::verify(&again, runtime).expect("the output is well formed");
    }
});
