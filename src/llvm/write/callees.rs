//! Which function a new runtime call names, and the marks that such calls carry.

use std::collections::BTreeMap;

use crate::ir::{Module, RcOp, Tail, Type};
use crate::llvm::callee::{Meaning, fits, parameters, result_of};
use crate::llvm::lex::{Name, quote};
use crate::llvm::source::{Source, Symbol};
use crate::runtime::Runtime;

/// Whether this is the spelling of `retain_rv` that works without a marker.
pub fn needs_no_marker(name: &str) -> bool {
    name.contains("claimAutoreleased")
}

/// A function of the runtime.
pub struct Callee {
    /// With its sigil.
    pub name: String,
    /// With a space after it, unless it is empty.
    pub convention: String,
    pub params: Vec<Type>,
    pub result: Option<Type>,
    /// The declaration, if the module lacks one.
    pub missing: Option<String>,
}

pub struct Callees {
    by_op: BTreeMap<RcOp, Callee>,
    /// What bundles use in place of `retain_rv`, if the target has it.
    pub claim: Option<Callee>,
}

impl Callees {
    pub fn new(source: &Source, module: &Module, runtime: &Runtime) -> Self {
        let declared =
            || source.headers.iter().filter(|(_, header)| matches!(header.meaning, Meaning::Rc(_)));
        let is_intrinsic = |name: &str| name.starts_with("llvm.");
        let intrinsics =
            declared().next().is_none() || declared().any(|(id, _)| is_intrinsic(&module.functions[id].name));
        let choose = |op: RcOp, claims: bool| {
            let names = runtime.operation(op)?.names.iter().filter(|name| needs_no_marker(name) == claims);
            let candidates = names.map(|name| {
                let symbol = source.symbols.get(&Name::of(name));
                let usable = match symbol {
                    Some(&Symbol::Function(id)) => Some(id).filter(|&id| {
                        let function = &module.functions[id];
                        let params = function.params.iter().map(|param| param.ty);
                        fits(runtime, op, params, function.result.map(|result| result.ty))
                    }),
                    _ => None,
                };
                let is_declaration = usable.is_some_and(|id| source.headers[id].body.is_none());
                let rank = (!is_declaration, symbol.is_some(), is_intrinsic(name) != intrinsics);
                (rank, name, usable)
            });
            let (rank, name, usable) = candidates.min_by_key(|candidate| candidate.0)?;
            let mut callee = Callee {
                name: format!("@{}", quote(name)),
                convention: String::new(),
                params: parameters(runtime, op).into(),
                result: result_of(runtime, op),
                missing: None,
            };
            if let Some(id) = usable {
                let (function, convention) = (&module.functions[id], source.headers[id].convention);
                callee.params = function.params.iter().map(|param| param.ty).collect();
                callee.result = function.result.map(|result| result.ty);
                callee.convention = format!("{} ", convention.of(source.text)).trim_start().into();
            } else if !rank.1 {
                let params: Vec<_> = callee.params.iter().map(Type::to_string).collect();
                let result = callee.result.map_or("void".into(), |result| result.to_string());
                callee.missing = Some(format!("declare {result} {}({})", callee.name, params.join(", ")));
            }
            Some(callee)
        };
        // LLVM accepts the function in a bundle since version 21.
        let has_claim = target_has_claim(source.triple)
            && source.metadata.clang_version(source.text).is_none_or(|version| version >= 21);
        Self {
            by_op: runtime.op_names().filter_map(|(op, _)| Some((op, choose(op, false)?))).collect(),
            claim: choose(RcOp::RetainRv, true).filter(|_| has_claim),
        }
    }

    pub fn of(&self, op: RcOp) -> Option<&Callee> {
        self.by_op.get(&op)
    }
}

fn target_has_claim(triple: &str) -> bool {
    let mut parts = triple.split('-');
    let (arch, system) = (parts.next().unwrap_or_default(), parts.nth(1).unwrap_or_default());
    let (name, version) = system.split_at(system.find(|c: char| c.is_ascii_digit()).unwrap_or(system.len()));
    let since = match name {
        "macos" | "macosx" => 13,
        "ios" | "tvos" => 16,
        "watchos" => 9,
        "bridgeos" => 7,
        "darwin" => 21,
        _ => return false,
    };
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    (arch.starts_with("arm64") || arch.starts_with("aarch64")) && major.is_some_and(|major| major >= since)
}

/// The tail mark that a call of `op` gets, if it had `tail`.
pub fn tail_mark(op: RcOp, tail: Tail) -> Tail {
    use RcOp::*;
    match (op, tail) {
        (Retain | RetainRv | ClaimRv | AutoreleaseRv, Tail::Unmarked) => Tail::May,
        // As a tail call it could be taken for the callee's half of the handshake.
        (Autorelease, Tail::May) => Tail::Unmarked,
        _ => tail,
    }
}

/// Whether a call of `op` is marked `nounwind`.
pub fn never_unwinds(op: RcOp) -> bool {
    use RcOp::*;
    matches!(op, Retain | Release | Autorelease | AutoreleaseRv | RetainRv | ClaimRv | PoolPush | PoolPop)
}
