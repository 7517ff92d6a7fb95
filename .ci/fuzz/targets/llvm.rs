//! Any LLVM text is refused, or is well formed, comes back unchanged without passes and is written with them.

#![no_main]

use std::sync::LazyLock;

use arcsat::llvm::{self, Finish};
use arcsat::{Optimizer, runtime::Runtime};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::new(Runtime::objc()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let runtime = OPTIMIZER.runtime();
    let Ok((input, source)) = llvm::read(text, runtime) else { return };
    let mut module = input.clone();
    OPTIMIZER.run_spelled(&mut module, Some(&source)).expect("what is read is well formed");
    let mut output = Vec::new();
    source.write(&input, runtime, Finish::default(), &mut output).expect("memory takes any text");
    assert!(output == text.as_bytes(), "an unchanged module comes back byte for byte");
    let finish = Finish { marks: true, contract: true };
    source.write(&module, runtime, finish, &mut output).expect("memory takes any text");
});
