//! The `borrow` pass: chooses conventions for calls within a module.
//!
//! ```text
//! function @f(%x) -> ptr                       function @f(%x: borrowed ptr) -> owned ptr
//!     retain %x; ...; release %x          =>       ...
//!     autorelease_rv %r; return %r                 return %r
//! ```
//!
//! A parameter that its callers hold anyway is borrowed, one that the callee keeps is passed owned, and a
//! result skips the handshake. The pass only changes conventions and adds what makes up for that on each side.
//! The rules then cancel what it added against what was there.
//!
//! [`survey`] reads each function once. [`plan`] goes from callers to callees and gives each call the *version*
//! of its callee that costs least. [`apply`] makes the versions: in place if no caller needs the original,
//! else as internal copies. No release is added after a call in tail position, and no life gets longer.
//!
//! First, [`localize`] gives the pass bodies that it can rely on in place of some that the linker may replace.

mod apply;
pub mod localize;
mod plan;
mod survey;

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;

use crate::analysis::calls::CallGraph;
use crate::ir::{FuncId, Linkage, Module, Ownership, SHARE, Tail, Type, ValueData, ValueDef};
use crate::rewrite::Env;

/// The conventions of one version of a function. `None` is as in the input.
#[derive(Clone, Default, PartialEq)]
struct Signature {
    params: smallvec::SmallVec<[Option<Ownership>; 8]>,
    result: Option<Ownership>,
}

/// Changes conventions where that pays, and returns the functions that changed.
pub fn borrow(module: &mut Module, calls: &CallGraph, env: Env) -> Vec<FuncId> {
    let candidate = |id: FuncId| {
        let function = &module.functions[id];
        !calls.callers[id].is_empty()
            && !function.fixed
            && !function.variadic
            && !function.linkage.is_replaceable()
            && function.params.iter().chain(&function.result).any(|param| param.ty == Type::Ptr)
            && function.placed().any(|(_, inst)| inst.rc().is_some())
            && function.placed().all(|(_, inst)| inst.call().is_none_or(|call| call.tail != Tail::Must))
    };
    let mut candidates = SecondaryMap::new();
    let mut involved = Vec::new();
    for id in module.functions.keys().filter(|&id| candidate(id)) {
        candidates[id] = true;
        involved.push(id);
        involved.extend(&calls.callers[id]);
    }
    if involved.is_empty() {
        return Vec::new();
    }
    involved.sort_unstable();
    involved.dedup();

    let survey = |&id: &FuncId| survey::Survey::new(id, &module.functions[id], env, &candidates);
    let surveys: Vec<_> = involved.par_iter().with_max_len(SHARE).map(survey).collect();
    let mut named = SecondaryMap::new();
    let is_candidate = |value: &ValueData| matches!(value.def, ValueDef::Function(id) if candidates[id]);
    for function in module.functions.values().filter(|function| function.values.values().any(is_candidate)) {
        for &arg in function.placed().flat_map(|(_, inst)| &inst.args).chain(function.passed()) {
            if let ValueDef::Function(id) = function.values[function.resolve(arg)].def {
                named[id] = true;
            }
        }
    }
    let is_private =
        |id: FuncId| candidates[id] && module.functions[id].linkage == Linkage::Internal && !named[id];
    let plan = plan::Plan::new(calls, surveys, is_private);
    if plan.changes_nothing() || !env.take_fuel() {
        return Vec::new();
    }
    apply::apply(module, &plan)
}
