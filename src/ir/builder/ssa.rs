//! SSA construction, after Braun and others, but put off until the graph is whole.
//!
//! Reading a variable that its block has not set yields a *candidate* parameter. At the end each candidate
//! reads the variable in every predecessor, which may make more. One that can have only one value becomes
//! that value; the others become parameters.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::{Args, Block, Cfg, Function, Type, Value, ValueDef};

/// A mutable variable of a [`FunctionBuilder`](super::FunctionBuilder).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
cranelift_entity::entity_impl!(Variable, "var");

struct Candidate {
    block: Block,
    variable: Variable,
    value: Value,
    /// One for each edge into the block.
    inputs: Args,
}

#[derive(Default)]
pub struct Variables {
    types: PrimaryMap<Variable, Type>,
    /// What each variable holds at the end of each block so far.
    latest: HashMap<(Block, Variable), Value>,
    candidates: Vec<Candidate>,
}

impl Variables {
    pub fn add(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    pub fn set(&mut self, block: Block, variable: Variable, value: Value) {
        self.latest.insert((block, variable), value);
    }

    pub fn get(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let value = function.add_value(ValueDef::Param(block), self.types[variable]);
            self.candidates.push(Candidate { block, variable, value, inputs: Args::new() });
            value
        })
    }

    pub fn resolve(mut self, function: &mut Function) {
        if self.candidates.is_empty() {
            return;
        }
        let mut preds = SecondaryMap::<Block, SmallVec<[(Block, usize); 2]>>::new();
        for (from, data) in function.blocks.iter() {
            data.edges.iter().enumerate().for_each(|(index, edge)| preds[edge.to].push((from, index)));
        }
        let mut next = 0;
        while let Some(&Candidate { block, variable, .. }) = self.candidates.get(next) {
            let inputs = preds[block].iter().map(|&(from, _)| self.get(function, from, variable)).collect();
            self.candidates[next].inputs = inputs;
            next += 1;
        }
        // Definitions before uses, so that most candidates are settled at the first look.
        let cfg = Cfg::new(function);
        self.candidates.sort_by_key(|candidate| cfg.rank(candidate.block));
        self.drop_trivial(function);
        for Candidate { block, value, inputs, .. } in self.candidates {
            if is_open(function, value) {
                function.blocks[block].params.push(value);
                for (&(from, index), input) in preds[block].iter().zip(inputs) {
                    function.blocks[from].edges[index].args.push(input);
                }
            }
        }
        skip_aliases(function);
    }

    fn drop_trivial(&self, function: &mut Function) {
        // For each value, the candidates to look at again if it turns out to be another.
        let mut readers = SecondaryMap::<Value, SmallVec<[usize; 2]>>::new();
        let mut work: Vec<_> = (0..self.candidates.len()).rev().collect();
        while let Some(index) = work.pop() {
            let Candidate { value, ref inputs, .. } = self.candidates[index];
            if !is_open(function, value) {
                continue;
            }
            let mut others =
                inputs.iter().map(|&input| root(function, input)).filter(|&input| input != value);
            let first = others.next();
            if let (Some(first), Some(second)) = (first, others.find(|&other| Some(other) != first)) {
                // It stays at least as long as these two differ.
                readers[first].push(index);
                readers[second].push(index);
            } else {
                function.values[value].def = first.map_or(ValueDef::Undef, ValueDef::Alias);
                work.extend(std::mem::take(&mut readers[value]));
            }
        }
    }
}

fn is_open(function: &Function, candidate: Value) -> bool {
    matches!(function.values[candidate].def, ValueDef::Param(_))
}

/// The value behind any aliases, which are shortened on the way.
fn root(function: &mut Function, mut value: Value) -> Value {
    let root = function.resolve(value);
    while let ValueDef::Alias(next) = &mut function.values[value].def {
        value = std::mem::replace(next, root);
    }
    root
}

fn skip_aliases(function: &mut Function) {
    let roots: PrimaryMap<Value, Value> = function.values.keys().map(|value| root(function, value)).collect();
    let passed =
        function.blocks.values_mut().flat_map(|block| &mut block.edges).flat_map(|edge| &mut edge.args);
    for operand in function.insts.values_mut().flat_map(|inst| &mut inst.args).chain(passed) {
        *operand = roots[*operand];
    }
    function.names.values.retain(|&value, _| roots[value] == value);
}
