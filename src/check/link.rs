//! Which function of the result stands for which of the input, and how their conventions differ.

use std::sync::OnceLock;

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::fault::{Fault, FaultKind};
use crate::Spelling;
use crate::ir::{
    FuncId, Function, InstData, Linkage, Module, Op, Ownership, Param, Type, Value, ValueData, ValueDef,
};
use crate::runtime::{Contract, Runtime};

/// The two modules.
pub struct Link<'a> {
    pub before: &'a Module,
    pub after: &'a Module,
    pub runtime: &'a Runtime,
    /// The spellings of the two, if they do not share ids.
    pub foreign: Option<[&'a dyn Spelling; 2]>,
    /// For each function of the result.
    originals: Vec<Option<FuncId>>,
    /// For each function of the input: the one of the same name.
    namesakes: Vec<Option<FuncId>>,
    /// For each function of the input, then for indirect calls.
    contracts: Vec<OnceLock<Box<Contract>>>,
    /// For each function of the result, which parameters it only loads through.
    loaded: Vec<OnceLock<Vec<bool>>>,
}

/// How many more references pass with a parameter or result than did in the input.
pub fn shift(before: &Param, after: &Param) -> i32 {
    i32::from(after.ownership == Ownership::Owned) - i32::from(before.ownership == Ownership::Owned)
}

/// Whether two types may be the same. Each file numbers the host's types in its own way.
pub fn alike(a: Type, b: Type) -> bool {
    a == b || matches!((a, b), (Type::Data(_), Type::Data(_)) | (Type::Mixed(_), Type::Mixed(_)))
}

/// For `f.arcsat` and `f.arcsat.2`, `f`.
fn copied_name(name: &str) -> Option<&str> {
    let numbered = name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(name, |(stem, _)| stem).strip_suffix(".arcsat")
}

impl<'a> Link<'a> {
    pub fn new(
        before: &'a Module,
        after: &'a Module,
        runtime: &'a Runtime,
        foreign: Option<[&'a dyn Spelling; 2]>,
    ) -> Self {
        let count = before.functions.len();
        let named: HashMap<&str, FuncId> = match foreign {
            Some(_) => before.functions.iter().map(|(id, function)| (&*function.name, id)).collect(),
            None => HashMap::new(),
        };
        let namesake = |id: FuncId| match foreign {
            Some(_) => named.get(&*after.functions[id].name).copied(),
            None => (id.index() < count).then_some(id),
        };
        let mut namesakes = vec![None; count];
        let mut originals: Vec<Option<FuncId>> = Vec::with_capacity(after.functions.len());
        for (id, function) in after.functions.iter() {
            if let Some(old) = namesake(id) {
                namesakes[old.index()] = Some(id);
            }
            let copied = || {
                let source = function.copy_of.and_then(|of| *originals.get(of.index())?);
                source.or_else(|| named.get(copied_name(&function.name)?).copied())
            };
            originals.push(namesake(id).or_else(copied));
        }
        let contracts = std::iter::repeat_with(OnceLock::new).take(count + 1).collect();
        let loaded = vec![OnceLock::new(); after.functions.len()];
        Self { before, after, runtime, foreign, originals, namesakes, contracts, loaded }
    }

    /// The function of the input that one of the result is, or is a copy of.
    pub fn original(&self, id: FuncId) -> Option<FuncId> {
        self.originals[id.index()]
    }

    /// The function of the result that has the name of one of the input.
    pub fn namesake(&self, id: FuncId) -> Option<FuncId> {
        self.namesakes[id.index()]
    }

    /// The contract of a call in the input.
    pub fn contract(&self, callee: Option<FuncId>) -> &Contract {
        let contract = &self.contracts[callee.map_or(self.namesakes.len(), FuncId::index)];
        contract.get_or_init(|| Box::new(self.runtime.contract(callee.map(|id| &self.before.functions[id]))))
    }

    /// Whether callers may rely on the body of a function of the result.
    pub fn is_visible(&self, id: FuncId) -> bool {
        let (new, old) =
            (&self.after.functions[id], self.original(id).map(|old| &self.before.functions[old]));
        // A copy of an equivalent body is one of those that the linker could have chosen.
        let was_visible = |old: &Function| match old.linkage {
            Linkage::Equivalent => new.linkage == Linkage::Internal && new.name != old.name,
            linkage => !linkage.is_replaceable(),
        };
        new.is_defined()
            && !new.linkage.is_replaceable()
            && old.is_some_and(|old| old.is_defined() && was_visible(old))
    }

    /// Whether a call in the result does nothing with an argument but load through it.
    pub fn only_loads(&self, call: &InstData, index: usize) -> bool {
        let find = |function: &Function| {
            let params = &function.blocks[function.entry()].params;
            let mut loaded = vec![true; params.len()];
            let mut used = |mut value: Value| {
                // Offsets can form a cycle in unreachable code, which leads to no parameter.
                for _ in 0..function.insts.len() {
                    match function.producer(function.resolve(value)) {
                        Some(data) if matches!(data.op, Op::Offset(_) | Op::Copy) => value = data.args[0],
                        _ => break,
                    }
                }
                params
                    .iter()
                    .position(|&it| it == function.resolve(value))
                    .into_iter()
                    .for_each(|it| loaded[it] = false);
            };
            let others = function
                .placed()
                .filter(|(_, it)| !matches!(it.op, Op::Load { .. } | Op::Offset(_) | Op::Copy | Op::Nop));
            others.flat_map(|(_, data)| &data.args).chain(function.passed()).for_each(|&arg| used(arg));
            loaded
        };
        let callee =
            call.call().filter(|it| !it.fixed).and_then(|it| it.callee).filter(|&id| self.is_visible(id));
        callee.is_some_and(|id| {
            index < call.arguments().len()
                && self.loaded[id.index()].get_or_init(|| find(&self.after.functions[id])).get(index)
                    == Some(&true)
        })
    }

    /// Checks all but the bodies, and adds the functions that new conventions concern to `wanted`.
    pub fn check_signatures(&self, wanted: &mut [bool]) -> Vec<Fault> {
        let mut faults = Vec::new();
        let (mut converted, mut dropped) = (vec![false; wanted.len()], vec![false; wanted.len()]);
        for (old, function) in self.before.functions.iter().filter(|(_, function)| function.is_defined()) {
            match self.namesake(old) {
                Some(id) if self.after.functions[id].is_defined() => {}
                _ if function.linkage != Linkage::Internal => {
                    faults.push(Fault::of(old, Some(old), FaultKind::Missing));
                }
                Some(id) => dropped[id.index()] = true,
                None => {}
            }
        }
        for (id, function) in self.after.functions.iter().filter(|(id, _)| !dropped[id.index()]) {
            let is_copy = self.original(id).and_then(|old| self.namesake(old)) != Some(id);
            match self.compare_signature(id, is_copy) {
                Ok(differs) => {
                    converted[id.index()] = differs;
                    wanted[id.index()] = (wanted[id.index()] || differs || is_copy) && function.is_defined();
                }
                Err(kind) => {
                    wanted[id.index()] = false;
                    faults.push(Fault::of(id, self.original(id), kind));
                }
            }
        }
        (0..wanted.len()).for_each(|index| wanted[index] &= !dropped[index]);
        if converted.contains(&true) || dropped.contains(&true) {
            self.check_mentions(&converted, &dropped, wanted, &mut faults);
        }
        faults
    }

    /// Tells whether the convention differs.
    fn compare_signature(&self, id: FuncId, is_copy: bool) -> Result<bool, FaultKind> {
        let new = &self.after.functions[id];
        let Some(old) = self.original(id).map(|old| &self.before.functions[old]) else {
            return if new.is_defined() { Err(FaultKind::Mismatch) } else { Ok(false) };
        };
        let pairs = || old.params.iter().chain(&old.result).zip(new.params.iter().chain(&new.result));
        let shape = |function: &Function| {
            (function.params.len(), function.result.is_some(), function.variadic, function.is_defined())
        };
        if shape(old) != shape(new) || pairs().any(|(a, b)| !alike(a.ty, b.ty) || a.by_value != b.by_value) {
            return Err(FaultKind::Mismatch);
        }
        let differs = pairs().any(|(a, b)| a.ownership != b.ownership);
        let is_private = self.is_visible(id) && (is_copy || old.linkage == Linkage::Internal);
        if (differs || is_copy) && !is_private { Err(FaultKind::Convention) } else { Ok(differs) }
    }

    /// A dropped function is named nowhere, and a converted one only by calls that are checked.
    fn check_mentions(
        &self,
        converted: &[bool],
        dropped: &[bool],
        wanted: &mut [bool],
        faults: &mut Vec<Fault>,
    ) {
        let refusal = |id: FuncId, called: bool| match self.original(id) {
            Some(old) if dropped[id.index()] => Some(Fault::of(old, Some(old), FaultKind::Missing)),
            old if converted[id.index()] && !called => Some(Fault::of(id, old, FaultKind::Convention)),
            _ => None,
        };
        faults.par_extend(wanted.par_iter_mut().enumerate().flat_map_iter(|(index, wanted)| {
            let (id, mut faults) = (FuncId::new(index), Vec::new());
            let function = &self.after.functions[id];
            for (call, callee) in
                function.placed().filter_map(|(_, data)| data.call().zip(data.call()?.callee))
            {
                *wanted |= converted[callee.index()] && self.original(id).is_some();
                faults.extend(refusal(callee, !call.fixed));
            }
            let is_refused =
                |data: &ValueData| matches!(data.def, ValueDef::Function(id) if refusal(id, false).is_some());
            if !function.values.values().any(is_refused) {
                return faults;
            }
            for &value in function.placed().flat_map(|(_, data)| &data.args).chain(function.passed()) {
                if let ValueDef::Function(named) = function.values[function.resolve(value)].def {
                    faults.extend(refusal(named, false));
                }
            }
            faults
        }));
    }
}

/// One function, before and after.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub link: &'a Link<'a>,
    pub ids: [FuncId; 2],
    pub before: &'a Function,
    pub after: &'a Function,
    /// `after` is the input once more, to learn what it does if the result is refused.
    pub itself: bool,
}

impl<'a> Pair<'a> {
    /// The spellings of the two, if they do not share ids.
    pub fn foreign(&self) -> Option<[&'a dyn Spelling; 2]> {
        self.link.foreign.filter(|_| !self.itself)
    }
}
