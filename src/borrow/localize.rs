//! Internal copies of functions whose body the linker may replace by an equivalent one.
//!
//! ```text
//! retain %x; call @grow(%list); ...; release %x      =>      call @grow.arcsat(%list); ...
//! ```
//!
//! Another unit may have optimized `@grow` differently, so nothing that its body here shows can be relied on.
//! A copy's body is the one that runs. A function gets one if a spare reference would then outlast a call of
//! it, or if it counts its parameters or its result and is called in a loop or a recursion.

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;

use crate::analysis::calls::CallGraph;
use crate::analysis::marks::BARRIER;
use crate::analysis::summary::revise;
use crate::analysis::{Context, Counts, Event, Facts, Pos};
use crate::ir::{FuncId, Function, Linkage, Module, Op, RcOp, Tail};

/// The largest function that is copied, in instructions.
const MAX_SIZE: usize = 1000;

/// The functions that are worth a copy.
pub fn choose(module: &Module, calls: &CallGraph, context: &Context) -> Vec<FuncId> {
    let can_copy = |id: FuncId| {
        let function = &module.functions[id];
        function.linkage == Linkage::Equivalent
            && !calls.callers[id].is_empty()
            && !function.fixed
            && !function.variadic
            && function.insts.len() <= MAX_SIZE
    };
    let mut callers: Vec<_> = module
        .functions
        .keys()
        .filter(|&id| can_copy(id))
        .flat_map(|id| &calls.callers[id])
        .copied()
        .collect();
    callers.sort_unstable();
    callers.dedup();
    callers.retain(|&id| module.functions[id].placed().any(|(_, inst)| inst.rc().is_some()));
    if callers.is_empty() {
        return Vec::new();
    }
    let mut context = context.clone();
    let equivalent: Vec<_> =
        module.functions.keys().filter(|&id| module.functions[id].linkage == Linkage::Equivalent).collect();
    revise(module, calls, &mut context, &equivalent, |linkage| linkage != Linkage::Replaceable);
    let is_harmless = |id: FuncId| !context.callees[id].contract.effects.intersects(BARRIER);

    let wishes = |&caller: &FuncId| {
        let facts = Facts::new(&module.functions[caller], &context);
        let counts = Counts::new(&facts, Counts::candidates(&facts), &[]);
        let recurses = calls.recurses[caller];
        let wish = |pos: Pos| {
            let callee = facts.inst(pos).call()?.callee.filter(|&callee| can_copy(callee))?;
            let pays = is_harmless(callee) && outlasts(&facts, &counts, pos)
                || (recurses || facts.layout.on_cycle(pos)) && counts_at_its_ends(&module.functions[callee]);
            pays.then_some(callee)
        };
        (0..facts.layout.len()).filter_map(wish).collect::<Vec<_>>()
    };
    let mut work: Vec<FuncId> = callers.par_iter().flat_map_iter(wishes).collect();
    let mut chosen = SecondaryMap::new();
    while let Some(id) = work.pop() {
        // A copy is harmless only if what it calls is known to be.
        if !std::mem::replace(&mut chosen[id], true) && is_harmless(id) {
            work.extend(calls.callees[id].iter().copied().filter(|&callee| can_copy(callee)));
        }
    }
    module.functions.keys().filter(|&id| chosen[id]).collect()
}

/// Whether some root that is released has a spare reference at the call at `pos`.
fn outlasts(facts: &Facts, counts: &Counts, pos: Pos) -> bool {
    counts.graph.threads.iter().enumerate().any(|(index, thread)| {
        counts.before(facts, index, pos).is_some_and(|(_, spare)| spare > Some(0))
            && facts.events.of(thread.root).iter().any(Event::is_release)
    })
}

/// Whether a function offers its result, or retains a parameter, so that a new convention may help.
fn counts_at_its_ends(function: &Function) -> bool {
    let params = &function.blocks[function.entry()].params;
    function.placed().any(|(_, inst)| match inst.rc() {
        Some(RcOp::Retain) => params.contains(&inst.args[0]),
        op => matches!(op, Some(RcOp::AutoreleaseRv | RcOp::RetainAutoreleaseRv)),
    })
}

/// Makes the copies and sends them the calls, but for those in the originals. Returns the functions that changed.
pub fn apply(module: &mut Module, chosen: &[FuncId]) -> Vec<FuncId> {
    let (mut names, mut copies) = (module.names(), SecondaryMap::new());
    for &id in chosen {
        copies[id] = Some(module.add_copy(id, module.functions[id].clone(), &mut names));
    }
    let mut changed: Vec<FuncId> = copies.values().flatten().copied().collect();
    for (id, function) in module.functions.iter_mut().filter(|&(id, _)| copies[id].is_none()) {
        for inst in function.insts.values_mut() {
            if let Op::Call(call) = &mut inst.op
                && let Some(copy) = call.callee.and_then(|callee| copies[callee])
                && !call.fixed
                && call.tail != Tail::Must
            {
                call.callee = Some(copy);
                changed.extend((changed.last() != Some(&id)).then_some(id));
            }
        }
    }
    changed
}
