//! Inputs for the benchmarks.

// Each benchmark uses its own part.
#![allow(dead_code)]

pub mod shapes;

use arcsat::ir::{Function, Linkage, Module};

/// Each function as a module of its own, as a JIT would hand it over: its callees are only declared.
pub fn one_by_one(module: &Module) -> Vec<Module> {
    let mut outline = module.clone();
    let mut bodies = Vec::new();
    for (id, function) in outline.functions.iter_mut().filter(|(_, function)| function.is_defined()) {
        function.linkage = Linkage::Exported;
        let (blocks, insts, values, names) = Default::default();
        let declaration = Function { blocks, insts, values, names, ..function.clone() };
        bodies.push((id, std::mem::replace(function, declaration)));
    }
    let alone = |(id, body)| {
        let declaration = std::mem::replace(&mut outline.functions[id], body);
        let part = outline.extract(id);
        outline.functions[id] = declaration;
        part
    };
    bodies.into_iter().map(alone).collect()
}

/// The size of a module. Phis are not counted.
pub fn instructions(module: &Module) -> usize {
    module.functions.values().map(|function| function.placed().count()).sum()
}

/// Has rayon work on this thread alone.
pub fn use_one_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("nothing has used rayon yet");
}
