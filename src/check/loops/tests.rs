//! Wrong loops must be refused. Each is a right one with one edit.

use super::{Hints, check};
use crate::ir::{BinaryOp, Block, Function, Module, Op, RcOp, Type, ValueDef};
use crate::runtime::Runtime;
use crate::{Optimizer, text};

const SUM: &str = "
declare @work()
function @sum(%list) -> i64 {
    retain %list
    %end = eq %list, null
    branch %end, base, more
base:
    call @work()
    %tag: i64 = load %list
    release %list
    return %tag
more:
    %value: i64 = load %list
    %next = load %list
    %rest = call @sum(%next)
    %sum = sub %rest, %value
    release %list
    return %sum
}";

const LAST: &str = "
function @last(%link) -> ptr {
    %next = load %link
    %end = eq %next, null
    branch %end, base, more
base:
    return %link
more:
    retain %next
    %found = call @last(%next)
    retain_rv %found
    release %next
    autorelease_rv %found
    return %found
}";

const BASE: u32 = 1;
const MORE: u32 = 2;

/// What the checker says once `edit` has changed the input and its loop.
fn verdict(source: &str, edit: impl FnOnce(&mut Function, &mut Function)) -> &'static str {
    let runtime = Runtime::objc();
    let mut input = text::parse(source, &runtime).unwrap();
    let mut output: Module = input.clone();
    let optimizer = Optimizer::builder(runtime.clone()).passes("tail".parse().unwrap()).check(false);
    optimizer.build().unwrap().run(&mut output).unwrap();
    let id = input.functions.keys().next_back().unwrap();
    let looped = &mut output.functions[id];
    for inst in looped.insts.values_mut() {
        if let Op::Call(call) = &mut inst.op {
            call.tail = Default::default();
        }
    }
    let edge = &looped.blocks[looped.entry()].edges[0];
    let firsts = looped.blocks[edge.to].params.iter().zip(&edge.args);
    let holders = firsts.filter(|(_, first)| looped.values[**first].def == ValueDef::Null);
    let hints = Hints { holders: holders.map(|(&holder, _)| (0, holder)).collect(), consumed: Vec::new() };
    edit(&mut input.functions[id], looped);
    check(&input, id, looped, &runtime, &hints).map_or_else(|doubt| doubt.0, |()| "proven")
}

/// The index of the last `op` in a block.
fn find(function: &Function, block: u32, op: Op) -> (Block, usize) {
    let block = Block::from_u32(block);
    (block, function.blocks[block].insts.iter().rposition(|&inst| function.insts[inst].op == op).unwrap())
}

fn remove(function: &mut Function, block: u32, op: RcOp) {
    let (block, index) = find(function, block, Op::Rc(op));
    function.blocks[block].insts.remove(index);
}

/// Moves the last `op` of a block one place up.
fn raise(function: &mut Function, block: u32, op: RcOp) {
    let (block, index) = find(function, block, Op::Rc(op));
    function.blocks[block].insts.swap(index - 1, index);
}

#[test]
fn the_right_loops_are_proven() {
    assert_eq!([SUM, LAST].map(|source| verdict(source, |_, _| {})), ["proven"; 2]);
}

#[test]
fn counts_must_balance() {
    for op in [RcOp::Retain, RcOp::Release] {
        assert_eq!(verdict(SUM, |_, after| remove(after, MORE, op)), "a count is off");
    }
    assert_eq!(verdict(LAST, |_, after| remove(after, MORE, RcOp::Release)), "a count is off");
}

#[test]
fn the_next_argument_is_retained_first() {
    assert_eq!(verdict(SUM, |_, after| raise(after, MORE, RcOp::Release)), "a release comes too early");
}

#[test]
fn a_precise_release_does_not_move() {
    let verdict = verdict(SUM, |before, _| {
        let (block, index) = find(before, MORE, Op::Rc(RcOp::Release));
        before.insts[before.blocks[block].insts[index]].precise = true;
    });
    assert_eq!(verdict, "a precise release would move");
}

#[test]
fn a_parameter_may_not_rely_on_the_caller() {
    let verdict = verdict(SUM, |before, after| {
        [before, after].into_iter().for_each(|function| raise(function, BASE, RcOp::Release));
    });
    assert_eq!(verdict, "a parameter is needed after its last release");
}

#[test]
fn the_accumulator_must_give_the_same_value() {
    let wrong_step = verdict(SUM, |_, after| {
        let (block, index) = find(after, MORE, Op::Binary(BinaryOp::Sub));
        after.insts[after.blocks[block].insts[index]].args.swap(0, 1);
    });
    assert_eq!(wrong_step, "the loop returns another value");
    let wrong_start = verdict(SUM, |_, after| {
        let (entry, one) = (after.entry(), after.add_value(ValueDef::Int(1), Type::Int(64)));
        after.blocks[entry].edges[0].args[1] = one;
    });
    assert_eq!(wrong_start, "the first round returns differently");
}

#[test]
fn the_next_round_gets_the_arguments() {
    let verdict = verdict(SUM, |_, after| {
        let first = after.blocks[after.entry()].params[0];
        after.blocks[Block::from_u32(MORE)].edges[0].args[0] = first;
    });
    assert_eq!(verdict, "the next round gets another argument");
}

#[test]
fn the_result_outlives_its_holder() {
    let rewraps = 4;
    let early = verdict(LAST, |_, after| raise(after, rewraps, RcOp::Release));
    assert_eq!(early, "the loop's references are not released in order");
    let unowned = verdict(LAST, |_, after| remove(after, rewraps, RcOp::Retain));
    assert_eq!(unowned, "the count of the result is off");
}

#[test]
fn a_holder_extends_no_life() {
    let verdict = verdict(LAST, |before, _| remove(before, MORE, RcOp::Release));
    assert_eq!(verdict, "the loop would extend a life");
}
