//! Gives each edge of a `try_call` a block of its own.
//!
//! Cranelift passes results and exceptions as arguments of those edges. With one block for each edge, the
//! block's parameters *are* those values, and code has a place to go.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};

/// A copy of the function in that form, if it has a `try_call`.
pub fn separated(function: &clif::Function) -> Option<clif::Function> {
    if function.dfg.exception_tables.is_empty() {
        return None;
    }
    let mut copy = function.clone();
    for block in function.layout.blocks() {
        let Some(call) = function.layout.last_inst(block) else { continue };
        let Some(table) = function.dfg.insts[call].exception_table() else { continue };
        let mut table = copy.dfg.exception_tables[table].clone();
        let returns = &function.dfg.signatures[table.signature()].returns;
        let normal = table.all_branches().len() - 1;
        for (index, edge) in table.all_branches_mut().iter_mut().enumerate() {
            let returns = if index == normal { &returns[..] } else { &[] };
            *edge = separate(&mut copy, block, *edge, returns);
        }
        // Calls may share a table.
        let table = copy.dfg.exception_tables.push(table);
        if let clif::InstructionData::TryCall { exception, .. }
        | clif::InstructionData::TryCallIndirect { exception, .. } = &mut copy.dfg.insts[call]
        {
            *exception = table;
        }
    }
    Some(copy)
}

/// Makes the block for one edge, and returns the edge to it.
fn separate(
    function: &mut clif::Function,
    from: clif::Block,
    edge: clif::BlockCall,
    returns: &[clif::AbiParam],
) -> clif::BlockCall {
    let dfg = &mut function.dfg;
    let (target, middle) = (edge.block(&dfg.value_lists), dfg.make_block());
    let mut passed: Vec<_> = (0..).zip(returns).map(|(index, _)| BlockArg::TryCallRet(index)).collect();
    returns.iter().for_each(|result| _ = dfg.append_block_param(middle, result.value_type));
    let mut args: Vec<_> = edge.args(&dfg.value_lists).collect();
    for (index, arg) in args.iter_mut().enumerate() {
        *arg = match *arg {
            BlockArg::Value(value) => value,
            BlockArg::TryCallRet(result) => dfg.block_params(middle)[result as usize],
            BlockArg::TryCallExn(_) => {
                passed.push(*arg);
                dfg.append_block_param(middle, dfg.value_type(dfg.block_params(target)[index]))
            }
        }
        .into();
    }
    function.layout.insert_block_after(middle, from);
    if function.layout.is_cold(target) {
        function.layout.set_cold(middle);
    }
    FuncCursor::new(function).at_bottom(middle).ins().jump(target, &args);
    function.dfg.block_call(middle, &passed)
}
