//! Leaves the first trip of a recursive loop outside it.
//!
//! A loop that owns its parameters takes a reference to each on entry. That is nothing over a long list, but a
//! function that also recurses in other places, as a tree walk does, mostly returns on its first trip. So such a
//! function keeps its body, and only its tail calls go to an internal copy that is the loop. The stack stays
//! bounded, and the `borrow` pass can still lend it its parameters.

use crate::ir::{FuncId, Function, Inst, Module, Op};
use crate::tailrec::calls;

/// Whether `looped` would be better as a copy of the function `id`.
pub fn pays(id: FuncId, looped: &Function) -> bool {
    !looped.fixed && looped.placed().any(|(_, inst)| calls(id, inst))
}

/// Adds `looped` as a copy of the function `id`, and sends it the calls that it has turned into branches.
pub fn peel(module: &mut Module, id: FuncId, looped: Function) -> FuncId {
    let staying: hashbrown::HashSet<Inst> =
        looped.placed().filter(|it| calls(id, it.1)).map(|it| it.0).collect();
    let mut names = module.names();
    let copy = module.add_copy(id, looped, &mut names);
    for (_, inst) in module.functions[id].insts.iter_mut().filter(|(inst, _)| !staying.contains(inst)) {
        if let Op::Call(call) = &mut inst.op
            && call.callee == Some(id)
            && !call.fixed
        {
            call.callee = Some(copy);
        }
    }
    copy
}
