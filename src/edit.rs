//! Changes to a function, collected while its analyses are in use and applied together afterwards.

use crate::ir::{Block, EdgeId, Function, Inst, InstData, Type, Value, ValueDef};

/// A place for a new instruction, in terms of the function before any edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Before the instruction of this index in a block.
    Before(Block, u32),
    /// In a new block on this edge.
    Split(EdgeId),
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Removes the instruction of this index in a block. The result of a count operation becomes its operand;
    /// any other is undefined, unless another edit gives it a meaning.
    Remove(Block, u32),
    /// Adds an instruction that stands for `source`. If it has a result, it takes over that value.
    /// `times` is a further, constant operand. At one target the `early` ones come first, and otherwise the order is kept.
    Insert {
        target: Target,
        early: bool,
        data: InstData,
        times: Option<i32>,
        source: Inst,
    },
    Alias(Value, Value),
    MakePrecise(Inst),
}

pub fn apply(function: &mut Function, edits: Vec<Edit>) {
    function.insts.reserve_exact(edits.iter().filter(|edit| matches!(edit, Edit::Insert { .. })).count());
    // A removal is an entry with no instruction, sorted after the insertions before it.
    let mut changes: Vec<(Target, u8, Option<Inst>)> = Vec::with_capacity(edits.len());
    for edit in edits {
        match edit {
            Edit::Remove(block, index) => {
                let inst = function.blocks[block].insts[index as usize];
                let data = &function.insts[inst];
                if let Some(result) =
                    data.result.filter(|&it| function.values[it].def == ValueDef::Result(inst))
                {
                    let forwards = data.rc().is_some_and(|op| op.forwards());
                    function.values[result].def =
                        if forwards { ValueDef::Alias(data.args[0]) } else { ValueDef::Undef };
                }
                changes.push((Target::Before(block, index), 2, None));
            }
            Edit::Insert { target, early, mut data, times, source } => {
                data.args.extend(
                    times.map(|times| function.add_value(ValueDef::Int(times.into()), Type::Int(64))),
                );
                let result = data.result;
                let inst = function.derive_inst(data, None, source);
                function.insts[inst].result = result;
                result.into_iter().for_each(|result| function.values[result].def = ValueDef::Result(inst));
                changes.push((target, u8::from(!early), Some(inst)));
            }
            // Only a faulty rule can ask for a cycle.
            Edit::Alias(value, other) if function.resolve(other) == value => {}
            Edit::Alias(value, other) => function.values[value].def = ValueDef::Alias(other),
            Edit::MakePrecise(inst) => function.insts[inst].precise = true,
        }
    }
    changes.sort_by_key(|&(target, order, _)| (target, order));

    let same_block = |a: &(Target, _, _), b: &(Target, _, _)| match (a.0, b.0) {
        (Target::Before(a, _), Target::Before(b, _)) => a == b,
        (a, b) => a == b,
    };
    for changes in changes.chunk_by(same_block) {
        let block = match changes[0].0 {
            Target::Before(block, _) => block,
            Target::Split(edge) => function.split_edge(edge.from, edge.index as usize),
        };
        let old = &function.blocks[block].insts;
        let mut new = Vec::with_capacity(old.len() + changes.len());
        let mut copied = 0;
        for &(target, _, inst) in changes {
            let index = if let Target::Before(_, index) = target { index as usize } else { 0 };
            new.extend(&old[copied.min(index)..index]);
            new.extend(inst);
            copied = copied.max(index + usize::from(inst.is_none()));
        }
        new.extend(&old[copied..]);
        function.blocks[block].insts = new;
    }
}
