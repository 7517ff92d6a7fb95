//! Whether two instructions or constants are the same, but for their operands and marks.
//!
//! The IR does not say what an opaque instruction or constant is. Where ids are shared, the id says it.
//! Across two files, the hosts' spellings do.

use super::link::{Pair, alike};
use crate::ir::{Call, Effects, Inst, InstData, Op, Tail, Type, Value, ValueDef};

/// A constant, in terms that hold on both sides.
#[derive(PartialEq, Eq, Hash)]
pub enum Constant {
    Known(ValueDef, Option<Type>),
    Spelled(String),
}

impl Constant {
    /// `side` is 0 for the input and 1 for the result.
    pub fn of(pair: &Pair, side: usize, value: Value) -> Self {
        let function = [pair.before, pair.after][side];
        let data = function.values[value];
        match (data.def, pair.foreign()) {
            (ValueDef::Global(_) | ValueDef::Function(_) | ValueDef::Constant(_), Some(spellings)) => {
                Self::Spelled(spellings[side].value(pair.ids[side], function, value))
            }
            (def, Some(_)) if matches!(data.ty, Type::Data(_) | Type::Mixed(_)) => Self::Known(def, None),
            (def, _) => Self::Known(def, Some(data.ty)),
        }
    }
}

pub fn same(pair: &Pair, old: Inst, new: Inst) -> bool {
    let (a, b) = (&pair.before.insts[old], &pair.after.insts[new]);
    let same_op = match (a.op, b.op) {
        (Op::Call(old), Op::Call(new)) => {
            let callee = match new.callee {
                Some(id) if !pair.itself => pair.link.original(id),
                callee => callee,
            };
            (old.tail == Tail::Must) == (new.tail == Tail::Must)
                && callee.is_some() == new.callee.is_some()
                && old == Call { callee, tail: old.tail, ..new }
        }
        (old, new) => old == new,
    };
    let effects = |data: &InstData| data.effects - Effects::UNWINDS;
    let same_result = match (a.result, b.result) {
        (Some(old), Some(new)) => alike(pair.before.values[old].ty, pair.after.values[new].ty),
        (_, new) => new.is_none(),
    };
    let is_told = matches!(a.op, Op::Rc(_) | Op::Jump | Op::Branch | Op::Call(_));
    same_op
        && same_result
        && a.args.len() == b.args.len()
        && (a.rc().is_some() || effects(a) == effects(b))
        && (is_told || pair.foreign().is_none() || words(pair, 0, old) == words(pair, 1, new))
}

/// An instruction's text, without the words that name its operands, result, successors or annotations.
fn words(pair: &Pair, side: usize, inst: Inst) -> Vec<String> {
    let Some(spellings) = pair.foreign() else { return Vec::new() };
    let (spelling, id, function) = (spellings[side], pair.ids[side], [pair.before, pair.after][side]);
    let split = |text: &str| -> Vec<String> {
        let words = text.split(|letter: char| letter.is_whitespace() || ",()[]{}=:".contains(letter));
        words.filter(|word| !word.is_empty()).map(String::from).collect()
    };
    let data = &function.insts[inst];
    let pointers = data.args.iter().filter(|&&arg| function.values[arg].ty == Type::Ptr);
    let mut names: Vec<_> = pointers.flat_map(|&arg| split(&spelling.value(id, function, arg))).collect();
    let mut words = split(&spelling.inst(id, function, inst));
    if matches!(data.op, Op::Switch | Op::Opaque | Op::Pad) && data.result.is_none() {
        let home = function.blocks.values().find(|block| block.insts.last() == Some(&inst));
        let edges = home.into_iter().flat_map(|block| &block.edges);
        names.extend(edges.flat_map(|edge| split(&spelling.block(id, function, edge.to))));
    }
    names.sort_unstable();
    words.retain(|word| !word.starts_with(['%', '!', '#']) && names.binary_search(word).is_err());
    words
}
