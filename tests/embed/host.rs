//! A host that follows the edits to the letter ends with the optimized function.

use std::collections::{BTreeMap, BTreeSet};

use arcsat::host::{self, Edit, Place};
use arcsat::ir::{Block, Edge, Function, Inst, InstData, Module, Op, Param, Value};
use arcsat::{Optimizer, Runtime, generate, text};

#[derive(Clone, Debug, PartialEq)]
struct Instruction {
    op: Op,
    args: Vec<Value>,
    result: Option<Value>,
    precise: bool,
    edges: Vec<(Block, Vec<Value>)>,
}

/// An IR of the host's own, with no aliases.
#[derive(Debug, Default, PartialEq)]
struct Host {
    convention: (Vec<Param>, Option<Param>),
    params: BTreeMap<Block, Vec<Value>>,
    code: BTreeMap<Block, Vec<Instruction>>,
}

/// Applies edits. It keeps each block's handles beside its code.
struct Editor {
    host: Host,
    handles: BTreeMap<Block, Vec<Option<Inst>>>,
}

fn instruction(data: &InstData, edges: &[Edge], name: impl Fn(Value) -> Value) -> Instruction {
    let names = |values: &[Value]| values.iter().map(|&value| name(value)).collect();
    let edges = edges.iter().map(|edge| (edge.to, names(&edge.args))).collect();
    Instruction { op: data.op, args: names(&data.args), result: data.result, precise: data.precise, edges }
}

impl Editor {
    fn new(function: &Function) -> Self {
        let host = Host { convention: (function.params.clone(), function.result), ..Host::default() };
        let mut editor = Self { host, handles: BTreeMap::new() };
        for (block, data) in function.blocks.iter() {
            editor.add_block(block);
            editor.host.params.insert(block, data.params.to_vec());
            for &inst in &data.insts {
                let edges = if inst == function.terminator(block) { &data.edges[..] } else { &[] };
                let code = instruction(&function.insts[inst], edges, |value| function.resolve(value));
                editor.put(Place::End(block), Some(inst), code);
            }
        }
        editor
    }

    fn add_block(&mut self, block: Block) {
        assert!(self.handles.insert(block, Vec::new()).is_none());
        self.host.code.insert(block, Vec::new());
        self.host.params.insert(block, Vec::new());
    }

    fn find(&self, inst: Inst) -> (Block, usize) {
        let position = |handles: &[Option<Inst>]| handles.iter().position(|&it| it == Some(inst));
        self.handles.iter().find_map(|(&block, handles)| Some((block, position(handles)?))).unwrap()
    }

    fn at(&mut self, inst: Inst) -> &mut Instruction {
        let (block, index) = self.find(inst);
        &mut self.host.code.get_mut(&block).unwrap()[index]
    }

    fn take(&mut self, inst: Inst) -> Instruction {
        let (block, index) = self.find(inst);
        self.handles.get_mut(&block).unwrap().remove(index);
        self.host.code.get_mut(&block).unwrap().remove(index)
    }

    fn put(&mut self, at: Place<Inst>, handle: Option<Inst>, code: Instruction) {
        let (block, index) = match at {
            Place::Before(next) => self.find(next),
            Place::Split(block) => (block, self.handles[&block].len() - 1),
            Place::End(block) => (block, self.handles[&block].len()),
        };
        self.handles.get_mut(&block).unwrap().insert(index, handle);
        self.host.code.get_mut(&block).unwrap().insert(index, code);
    }

    fn apply(&mut self, edit: Edit<Inst>) {
        match edit {
            Edit::Remove(inst) => drop(self.take(inst)),
            Edit::Insert { at, data, edges, .. } => self.put(at, None, instruction(&data, &edges, |it| it)),
            Edit::SplitEdge { terminator, index, block } => {
                let edge = std::mem::replace(&mut self.at(terminator).edges[index], (block, Vec::new()));
                self.add_block(block);
                let jump = instruction(&InstData::new(Op::Jump, &[]), &[], |it| it);
                self.put(Place::End(block), None, Instruction { edges: vec![edge], ..jump });
            }
            Edit::Replace { old, new } => {
                for Instruction { args, edges, .. } in self.host.code.values_mut().flatten() {
                    let uses = args.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.1));
                    uses.filter(|value| **value == old).for_each(|value| *value = new);
                }
            }
            Edit::MakePrecise(inst) => self.at(inst).precise = true,
            Edit::AddBlock(block) => self.add_block(block),
            Edit::SetParams { block, params } => drop(self.host.params.insert(block, params.to_vec())),
            Edit::Move { inst, to } => {
                let code = self.take(inst);
                self.put(to, Some(inst), code);
            }
            Edit::Substitute { inst, values } => {
                let substitute = |arg: Value| values.iter().find(|it| it.0 == arg).map_or(arg, |it| it.1);
                self.at(inst).args.iter_mut().for_each(|arg| *arg = substitute(*arg));
            }
            Edit::SetEdge { terminator, index, edge } => {
                self.at(terminator).edges[index] = (edge.to, edge.args.to_vec())
            }
            Edit::SetCall { inst, call } => self.at(inst).op = Op::Call(call),
            Edit::SetConvention { params, result } => self.host.convention = (params, result),
        }
    }
}

/// Replays a module's edits, and returns their kinds.
fn replay(optimizer: &Optimizer, module: &Module) -> BTreeSet<String> {
    let changes = host::optimize(optimizer, module, |_, inst| Some(inst)).unwrap();
    let mut kinds = BTreeSet::new();
    for (id, function) in changes.module.functions.iter() {
        let edits = changes.functions.iter().find(|edits| edits.id == id);
        let copy_of = edits.and_then(|edits| edits.copy_of);
        kinds.extend(copy_of.map(|_| "Copy".into()));
        let mut editor = Editor::new(&module.functions[copy_of.unwrap_or(id)]);
        for edit in edits.iter().flat_map(|edits| &edits.edits) {
            kinds.insert(format!("{edit:?}").chars().take_while(char::is_ascii_alphabetic).collect());
            editor.apply(edit.clone());
        }
        assert_eq!(editor.host, Editor::new(function).host, "in @{}", function.name);
    }
    kinds
}

fn kinds(passes: &str) -> Vec<String> {
    let recursive = "
        function @length(%list: owned, %step: i64) -> i64 {
            %end = eq %list, null
            branch %end, done(0), more
        more:
            %rest = load %list
            retain %rest
            release %list
            %n = call @length(%rest, %step)
            %double = add %step, %step
            %sum = add %n, %double
            jump done(%sum)
        done(%result: i64):
            return %result
        }";
    let mut kinds = BTreeSet::new();
    for runtime in [Runtime::objc(), generate::lean_runtime()] {
        let optimizer = Optimizer::builder(runtime.clone()).passes(passes.parse().unwrap()).build().unwrap();
        kinds.extend(replay(&optimizer, &text::parse(recursive, &runtime).unwrap()));
        (0..40).for_each(|seed| kinds.extend(replay(&optimizer, &generate::module(seed, &runtime, 40))));
    }
    kinds.into_iter().collect()
}

#[test]
fn placement_needs_five_kinds_of_edit() {
    assert_eq!(kinds("place,fuse"), ["Insert", "MakePrecise", "Remove", "Replace", "SplitEdge"]);
}

#[test]
fn loops_and_conventions_are_edits_too() {
    let kinds = kinds("place,fuse,tail,borrow");
    for kind in ["AddBlock", "Copy", "Move", "SetCall", "SetConvention", "SetEdge", "SetParams", "Substitute"]
    {
        assert!(kinds.iter().any(|it| it == kind), "{kind}");
    }
}
