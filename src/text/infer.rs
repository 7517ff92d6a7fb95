//! The types that the text may leave out. The parser fills in just what the printer omits.

use crate::ir::{Function, InstData, Module, Op, RcOp, Type, Value, ValueDef};

/// The type of an unmarked result, where the operands do not decide it.
pub fn result_type(module: &Module, op: Op) -> Type {
    match op {
        Op::Compare(_) | Op::Rc(RcOp::IsUnique) => Type::Int(1),
        Op::Binary(_) => Type::Int(64),
        Op::Call(call) => call
            .callee
            .and_then(|callee| module.functions.get(callee)?.result)
            .map_or(Type::Ptr, |result| result.ty),
        _ => Type::Ptr,
    }
}

/// The type that an instruction's operand takes from its surroundings.
pub fn operand_context(module: &Module, function: &Function, inst: &InstData, index: usize) -> Option<Type> {
    let result = || inst.result.map(|result| function.values[result].ty);
    match inst.op {
        Op::Branch | Op::Select if index == 0 => Some(Type::Int(1)),
        Op::Binary(_) | Op::Select => result(),
        Op::Compare(_) => {
            inst.args.iter().find(|&&arg| !is_constant(function, arg)).map(|&arg| function.values[arg].ty)
        }
        Op::Return => function.result.map(|result| result.ty),
        Op::Call(call) if index < inst.arguments().len() => {
            Some(module.functions.get(call.callee?)?.params.get(index)?.ty)
        }
        _ => None,
    }
}

/// The type of an unmarked constant.
pub fn constant_type(def: ValueDef, context: Option<Type>) -> Type {
    match def {
        ValueDef::Int(_) | ValueDef::Identity(_) => {
            context.filter(|&ty| ty != Type::Ptr).unwrap_or(Type::Int(64))
        }
        ValueDef::Undef | ValueDef::Constant(_) => context.unwrap_or(Type::Ptr),
        _ => Type::Ptr,
    }
}

pub fn is_constant(function: &Function, value: Value) -> bool {
    !matches!(function.values[function.resolve(value)].def, ValueDef::Param(_) | ValueDef::Result(_))
}
