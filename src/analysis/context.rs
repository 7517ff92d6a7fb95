//! What the analysis of one function knows about the rest of the module.

use cranelift_entity::PrimaryMap;

use crate::ir::{Call, Effects, FuncId, Function, Global, InstData, Module, Op, RcOp};
use crate::runtime::{Contract, Runtime};

/// The effects of running an unknown destructor.
const DESTROYS: Effects =
    Effects::RELEASES.union(Effects::AUTORELEASES).union(Effects::READS).union(Effects::WRITES);

/// What callers may rely on.
#[derive(Clone, PartialEq)]
pub struct Callee {
    pub contract: Contract,
    /// The contract was read off the body, so it assumes nothing.
    pub seen: bool,
    /// Bit `i`: it does nothing with argument `i` but load through it.
    pub only_loads: u16,
}

impl Callee {
    /// What a declaration tells, or what holds for any indirect call.
    pub fn unseen(runtime: &Runtime, function: Option<&Function>) -> Self {
        Self { contract: runtime.contract(function), seen: false, only_loads: 0 }
    }
}

/// What is known about a global variable.
#[derive(Clone, Copy)]
pub struct GlobalFacts {
    pub constant: bool,
    pub inert: bool,
    /// Its address marks a stack closure.
    pub closure: bool,
}

/// Facts about a module that hold while its functions change.
#[derive(Clone)]
pub struct Context<'a> {
    pub runtime: &'a Runtime,
    pub globals: PrimaryMap<Global, GlobalFacts>,
    pub callees: PrimaryMap<FuncId, Callee>,
    indirect: Callee,
    /// Both retain and release do nothing on null.
    pub accepts_null: bool,
}

impl<'a> Context<'a> {
    /// Knows declarations only; [`summarize`](super::summary::summarize) adds what bodies tell.
    pub fn new(module: &Module, runtime: &'a Runtime) -> Self {
        let unseen = |function| Callee::unseen(runtime, function);
        let globals = module.globals.values().map(|global| GlobalFacts {
            constant: global.constant,
            inert: global.inert || runtime.immortal.contains(&global.name),
            closure: runtime.stack_closures.contains(&global.name),
        });
        Self {
            runtime,
            globals: globals.collect(),
            callees: module.functions.values().map(|function| unseen(Some(function))).collect(),
            indirect: unseen(None),
            accepts_null: [RcOp::Retain, RcOp::Release]
                .iter()
                .all(|&op| runtime.operation(op).is_some_and(|operation| operation.accepts_null)),
        }
    }

    pub fn callee(&self, call: &Call) -> &Callee {
        call.callee.map_or(&self.indirect, |callee| &self.callees[callee])
    }

    /// All that an instruction may do, taking every release to be the last.
    pub fn effects(&self, inst: &InstData) -> Effects {
        match &inst.op {
            Op::Call(call) => inst.effects & (self.callee(call).contract.effects | !Effects::UNKNOWN),
            Op::Rc(op) => self.op_effects(*op),
            _ => inst.effects & (self.indirect.contract.effects | !Effects::UNKNOWN),
        }
    }

    fn op_effects(&self, op: RcOp) -> Effects {
        use RcOp::*;
        match op {
            Retain | RetainRv => Effects::empty(),
            Release | ClaimRv | RetainBlock | StoreStrong | PoolPop => DESTROYS,
            Autorelease | AutoreleaseRv | RetainAutorelease | RetainAutoreleaseRv => Effects::AUTORELEASES,
            LoadWeakRetained => Effects::READS,
            LoadWeak => Effects::READS | Effects::AUTORELEASES,
            PoolPush | InitWeak | StoreWeak | CopyWeak | MoveWeak | DestroyWeak => {
                Effects::READS | Effects::WRITES
            }
            IsUnique => Effects::OBSERVES | Effects::READS,
            Fused(index) => {
                let parts = self.runtime.fused[usize::from(index)].expansion.iter();
                parts.filter(|part| !matches!(part, Fused(_))).map(|&part| self.op_effects(part)).collect()
            }
        }
    }
}
