//! Random programs for testing optimizers: valid under the assumptions of `docs/safety.md`, and otherwise
//! as awkward as possible. They count naively, always end, and run clean in the [interpreter](crate::interp).
//!
//! ```
//! use arcsat::{generate, interp, runtime::Runtime};
//!
//! let runtime = Runtime::objc();
//! let module = generate::module(7, &runtime, 40);
//! let main = module.function_named("main").unwrap();
//! assert!(interp::run(&module, &runtime, main, &interp::Options::default()).result.is_ok());
//! ```

mod body;
mod calls;
mod control;
mod objects;
mod statements;
mod world;

use fastrand::Rng;

use crate::ir::Module;
use crate::runtime::Runtime;

/// A module of about `size` statements of some ten instructions each. Its entry is `@main`.
///
/// The runtime must have `retain` and `release`; its other operations are used if it has them.
pub fn module(seed: u64, runtime: &Runtime, size: usize) -> Module {
    let mut dice = Dice(Rng::with_seed(seed));
    let mut module = Module::default();
    let count = 1 + size / 40 + dice.below((size / 8).min(3) + 1);
    let world = world::World::new(&mut module, runtime, count, &mut dice);
    for shape in &world.functions {
        body::Body::new(&mut module, &world, shape, &mut dice).function(size.div_ceil(count));
    }
    body::Body::new(&mut module, &world, &world.main, &mut dice).main();
    module
}

/// A second runtime to generate for: explicit conventions, immutable fields and a test for uniqueness.
pub fn lean_runtime() -> Runtime {
    Runtime::from_toml(include_str!("lean.toml")).expect("the built-in description is valid")
}

/// Draws that are the same on every machine.
struct Dice(Rng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.u32(..bound as u32) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of the items that are allowed.
    fn among<T: Copy>(&mut self, items: &[(T, bool)]) -> T {
        self.any(items.iter().filter(|item| item.1).map(|item| item.0)).expect("one item is always allowed")
    }

    fn any<T: Copy>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        let items: Vec<_> = items.collect();
        (!items.is_empty()).then(|| self.pick(&items))
    }
}
