//! Who calls whom directly, among defined functions.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rayon::prelude::*;

use crate::ir::{FuncId, Function, Module};

#[derive(Default)]
pub struct CallGraph {
    pub callees: PrimaryMap<FuncId, Vec<FuncId>>,
    pub callers: SecondaryMap<FuncId, Vec<FuncId>>,
    /// A function is higher than those it calls, but for calls that close a cycle.
    pub height: SecondaryMap<FuncId, u32>,
    /// It is on a cycle of calls.
    pub recurses: SecondaryMap<FuncId, bool>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let of = |function| callees_of(module, function);
        Self::link(module.functions.values().as_slice().par_iter().map(of).collect::<Vec<_>>().into())
    }

    /// The graph after some functions have changed or been added.
    pub fn updated(self, module: &Module, changed: &[FuncId]) -> Self {
        if changed.is_empty() {
            return self;
        }
        let mut callees = self.callees;
        while callees.len() < module.functions.len() {
            callees.push(Vec::new());
        }
        changed.iter().for_each(|&id| callees[id] = callees_of(module, &module.functions[id]));
        Self::link(callees)
    }

    fn link(callees: PrimaryMap<FuncId, Vec<FuncId>>) -> Self {
        let mut graph = Self::default();
        // Tarjan's walk. A function's number is its place in `open`, from 1, until its component is complete.
        let (mut numbers, mut open) = (SecondaryMap::<FuncId, usize>::new(), Vec::new());
        let mut stack = Vec::new();
        for start in callees.keys() {
            let mut next = Some(start).filter(|&start| numbers[start] == 0);
            loop {
                if let Some(id) = next.take() {
                    open.push(id);
                    numbers[id] = open.len();
                    stack.push((id, callees[id].iter(), usize::MAX));
                }
                let Some((caller, rest, lowest)) = stack.last_mut() else { break };
                if let Some(&callee) = rest.next() {
                    graph.callers[callee].push(*caller);
                    match numbers[callee] {
                        0 => next = Some(callee),
                        number => *lowest = number.min(*lowest),
                    }
                    continue;
                }
                let (id, lowest) = (*caller, *lowest);
                stack.pop();
                graph.height[id] = callees[id].iter().map(|&it| graph.height[it]).max().unwrap_or(0) + 1;
                graph.recurses[id] = lowest <= numbers[id];
                match stack.last_mut().filter(|_| lowest < numbers[id]) {
                    Some((_, _, above)) => *above = lowest.min(*above),
                    None => open.drain(numbers[id] - 1..).for_each(|done| numbers[done] = usize::MAX),
                }
            }
        }
        Self { callees, ..graph }
    }
}

fn callees_of(module: &Module, function: &Function) -> Vec<FuncId> {
    let called = function.placed().filter_map(|(_, inst)| inst.call()?.callee);
    let mut callees: Vec<_> = called.filter(|&it| module.functions[it].is_defined()).collect();
    callees.sort_unstable();
    callees.dedup();
    callees
}
