//! Applies [edits](crate::host) to Cranelift's functions. [`emit`](super::emit) has the new instructions.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, InstructionData};
use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;

use super::program::{Callee, Links, Program};
use crate::host::{Changes, Edit, Place};
use crate::ir::{Block, Edge, FuncId, Function, RcOp, Value};

pub struct Editor<'a> {
    pub program: &'a Program<'a>,
    /// What the links and the edits' old values refer to.
    pub before: &'a Function,
    pub after: &'a Function,
    pub function: &'a mut clif::Function,
    pub links: Links,
    pub callees: &'a PrimaryMap<FuncId, Callee>,
    pub operations: HashMap<RcOp, clif::FuncRef>,
    /// Some constant may no longer dominate its uses.
    pub loose_constants: bool,
}

/// Edits the host's functions, and `copies`, which are the new ones in order.
pub fn all(
    mut program: Program,
    changes: &Changes<clif::Inst>,
    functions: &mut [clif::Function],
    mut copies: Vec<clif::Function>,
) -> Vec<clif::Function> {
    let mut callees = program.callees.clone();
    for copy in &copies {
        callees.push(Callee { key: copy.name.clone(), signature: copy.signature.clone(), op: None });
    }
    let (mut separated, mut next_copy) = (std::mem::take(&mut program.separated), copies.iter_mut());
    for edits in changes.functions.iter().filter(|it| it.copy_of.is_some() || it.edits.iter().any(is_real)) {
        let original = edits.copy_of.unwrap_or(edits.id);
        let function = match edits.copy_of.and_then(|_| next_copy.next()) {
            Some(copy) => copy,
            None => {
                let function = &mut functions[original.index()];
                separated[original].take().into_iter().for_each(|separated| *function = *separated);
                function
            }
        };
        let mut editor = Editor {
            program: &program,
            before: &program.module.functions[original],
            after: &changes.module.functions[edits.id],
            function,
            links: program.links[original].clone(),
            callees: &callees,
            operations: HashMap::new(),
            loose_constants: false,
        };
        editor.free_params(&edits.edits);
        edits.edits.iter().for_each(|edit| editor.edit(edit));
        editor.place_constants();
    }
    copies
}

/// Cranelift has no marks for precise releases or for calls that may be tail calls.
fn is_real(edit: &Edit<clif::Inst>) -> bool {
    !matches!(edit, Edit::MakePrecise(_) | Edit::SetConvention { .. })
}

impl Editor<'_> {
    fn block(&self, block: Block) -> clif::Block {
        self.links.blocks[block].expect("edits make a block before they name it")
    }

    /// A parameter may go to another block, so all leave theirs first.
    fn free_params(&mut self, edits: &[Edit<clif::Inst>]) {
        for edit in edits {
            if let Edit::SetParams { block, .. } = edit {
                self.links.blocks[*block]
                    .expand()
                    .into_iter()
                    .for_each(|block| _ = self.function.dfg.detach_block_params(block));
            }
        }
    }

    fn edit(&mut self, edit: &Edit<clif::Inst>) {
        match *edit {
            Edit::Remove(inst) => {
                self.function.layout.remove_inst(inst);
                self.function.dfg.clear_results(inst);
            }
            Edit::Insert { at, ref data, ref edges, origin } => self.insert(at, data, edges, origin),
            Edit::SplitEdge { terminator, index, block } => self.split(terminator, index, block),
            Edit::Replace { old, new } => {
                let new = self.value(new);
                self.define(old, new);
            }
            Edit::AddBlock(block) => {
                let new = self.function.dfg.make_block();
                self.function.layout.append_block(new);
                self.links.blocks[block] = new.into();
            }
            Edit::SetParams { block, ref params } => {
                for &param in params {
                    let (block, ty) = (self.block(block), self.ty(param));
                    let new = self.function.dfg.append_block_param(block, ty);
                    self.define(param, new);
                }
            }
            Edit::Move { inst, to } => {
                self.function.layout.remove_inst(inst);
                self.place(inst, to);
                self.loose_constants = true;
            }
            Edit::Substitute { inst, ref values } => self.substitute(inst, values),
            Edit::SetEdge { terminator, index, ref edge } => {
                *self.edge_mut(terminator, index) = self.edge(edge)
            }
            Edit::SetCall { inst, call } => {
                call.callee.into_iter().for_each(|callee| self.retarget(inst, callee))
            }
            Edit::MakePrecise(_) | Edit::SetConvention { .. } => {}
        }
    }

    pub fn place(&mut self, inst: clif::Inst, at: Place<clif::Inst>) {
        let layout = &mut self.function.layout;
        let block = |block| self.links.blocks[block].expand();
        match at {
            Place::Before(next) => layout.insert_inst(inst, next),
            Place::Split(split) => {
                let jump = block(split).and_then(|block| layout.last_inst(block));
                layout.insert_inst(inst, jump.expect("a split edge has a jump"));
            }
            // The only other block stands for an exception that no handler takes, and there no code runs.
            Place::End(end) => block(end).into_iter().for_each(|block| layout.append_inst(inst, block)),
        }
    }

    /// Lets `new` stand for a value from now on, and in its old uses.
    pub fn define(&mut self, value: Value, new: clif::Value) {
        let dfg = &mut self.function.dfg;
        match self.links.values[value].expand() {
            Some(old) if !dfg.value_is_attached(old) && dfg.resolve_aliases(new) != old => {
                dfg.change_to_alias(old, new)
            }
            _ => self.links.values[value] = new.into(),
        }
    }

    pub fn substitute(&mut self, inst: clif::Inst, values: &[(Value, Value)]) {
        let pairs: Vec<_> = values.iter().map(|&(old, new)| (self.old_value(old), self.value(new))).collect();
        let dfg = &mut self.function.dfg;
        let substitute = |dfg: &clif::DataFlowGraph, arg: clif::Value| {
            let is_it = |old| dfg.resolve_aliases(old) == dfg.resolve_aliases(arg);
            pairs.iter().find(|pair| is_it(pair.0)).map_or(arg, |pair| pair.1)
        };
        // A `try_call` has no values on its edges, but its handlers' contexts are operands.
        if dfg.insts[inst].exception_table().is_some() {
            let all: Vec<_> = dfg.inst_values(inst).map(|arg| substitute(dfg, arg)).collect();
            return dfg.overwrite_inst_values(inst, all.into_iter());
        }
        for index in 0..dfg.inst_args(inst).len() {
            dfg.inst_args_mut(inst)[index] = substitute(dfg, dfg.inst_args(inst)[index]);
        }
    }

    pub fn edge(&mut self, edge: &Edge) -> clif::BlockCall {
        let args: Vec<BlockArg> = edge.args.iter().map(|&arg| self.value(arg).into()).collect();
        let block = self.block(edge.to);
        self.function.dfg.block_call(block, &args)
    }

    /// An edge of a terminator. Of a `try_call`, only the normal one can change.
    fn edge_mut(&mut self, terminator: clif::Inst, index: usize) -> &mut clif::BlockCall {
        let dfg = &mut self.function.dfg;
        let data = &mut dfg.insts[terminator];
        match data.exception_table() {
            Some(table) => dfg.exception_tables[table].normal_return_mut(),
            None => &mut data.branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)[index],
        }
    }

    fn split(&mut self, terminator: clif::Inst, index: usize, block: Block) {
        let old = *self.edge_mut(terminator, index);
        let dfg = &mut self.function.dfg;
        let (middle, target) = (dfg.make_block(), old.block(&dfg.value_lists));
        let (mut early, mut late): (Vec<_>, Vec<_>) = (Vec::new(), old.args(&dfg.value_lists).collect());
        if dfg.insts[terminator].exception_table().is_some() {
            // Results arrive on the edge itself, and the target has no other predecessor.
            std::mem::swap(&mut early, &mut late);
            let params = dfg.detach_block_params(target);
            params
                .as_slice(&dfg.value_lists)
                .to_vec()
                .into_iter()
                .for_each(|it| dfg.attach_block_param(middle, it));
        }
        *self.edge_mut(terminator, index) = self.function.dfg.block_call(middle, &early);
        let layout = &mut self.function.layout;
        layout.insert_block_after(middle, layout.inst_block(terminator).unwrap_or(target));
        if layout.is_cold(target) {
            layout.set_cold(middle);
        }
        FuncCursor::new(self.function).at_bottom(middle).ins().jump(target, &late);
        self.links.blocks[block] = middle.into();
    }

    fn retarget(&mut self, call: clif::Inst, callee: FuncId) {
        let (InstructionData::Call { func_ref, .. } | InstructionData::TryCall { func_ref, .. }) =
            self.function.dfg.insts[call]
        else {
            return;
        };
        let (old, key) = (self.function.dfg.ext_funcs[func_ref].clone(), &self.callees[callee].key);
        if super::symbols::key(self.function, &old.name) != *key {
            let new = self.import(key, &self.callees[callee].signature, old.colocated);
            if let InstructionData::Call { func_ref, .. } | InstructionData::TryCall { func_ref, .. } =
                &mut self.function.dfg.insts[call]
            {
                *func_ref = new;
            }
        }
    }

    pub fn import(
        &mut self,
        key: &clif::UserFuncName,
        signature: &clif::Signature,
        colocated: bool,
    ) -> clif::FuncRef {
        let function = &mut *self.function;
        let fits = |import: &clif::ExtFuncData| {
            !import.patchable
                && super::symbols::key(function, &import.name) == *key
                && function.dfg.signatures[import.signature] == *signature
        };
        if let Some((import, _)) = function.dfg.ext_funcs.iter().find(|it| fits(it.1)) {
            return import;
        }
        let name = match key.clone() {
            clif::UserFuncName::User(name) => {
                clif::ExternalName::User(function.declare_imported_user_function(name))
            }
            clif::UserFuncName::Testcase(name) => clif::ExternalName::TestCase(name),
        };
        let signature = function.import_signature(signature.clone());
        function.import_function(clif::ExtFuncData { name, signature, colocated, patchable: false })
    }

    /// Constants have no place in arcsat's IR, so each use whose constant is not above it in its block gets a copy.
    fn place_constants(&mut self) {
        if !self.loose_constants {
            return;
        }
        let mut cursor = FuncCursor::new(self.function);
        let mut operands = Vec::new();
        while let Some(block) = cursor.next_block() {
            while let Some(inst) = cursor.next_inst() {
                let clif::function::FunctionStencil { dfg, layout, .. } = &mut cursor.func.stencil;
                operands.extend(dfg.inst_values(inst));
                for operand in &mut operands {
                    let Some(def) = dfg.value_def(*operand).inst() else { continue };
                    let is_constant = matches!(dfg.insts[def], InstructionData::UnaryImm { .. });
                    let in_reach = match layout.inst_block(def) {
                        Some(home) => !is_constant || home == block && layout.pp_cmp(def, inst).is_lt(),
                        None => false,
                    };
                    if !in_reach {
                        let copy = dfg.clone_inst(def);
                        layout.insert_inst(copy, inst);
                        *operand = dfg.first_result(copy);
                    }
                }
                dfg.overwrite_inst_values(inst, operands.drain(..));
            }
        }
    }
}
