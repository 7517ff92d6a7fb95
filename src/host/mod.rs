//! Edits against a host's own instructions, for a compiler that keeps its own IR.
//!
//! The host describes each function with a [`FunctionBuilder`](crate::ir::FunctionBuilder), and notes which
//! of its own instructions each [`Inst`] stands for. Values and blocks go by the ids that the builder gave.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use arcsat::host::{self, Edit};
//! use arcsat::ir::{FunctionBuilder, Module, Ownership, Param, Type};
//! use arcsat::{Optimizer, Runtime};
//!
//! let mut module = Module::default();
//! let object = Param::new(Type::Ptr, Ownership::Borrowed);
//! let show = module.declare("show", &[object], None);
//! let main = module.declare("main", &[object], None);
//!
//! let mut handles = HashMap::new();
//! let mut b = FunctionBuilder::new(&mut module, main);
//! let x = b.param(0);
//! for own in ["inc x", "show x", "dec x", "ret"] {
//!     match own {
//!         "inc x" => b.retain(x),
//!         "dec x" => b.release(x),
//!         "show x" => _ = b.call(show, &[x]),
//!         _ => b.ret(&[]),
//!     }
//!     handles.insert((main, b.last_inst()), own);
//! }
//! b.finish();
//!
//! let optimizer = Optimizer::builder(Runtime::new("inc", "dec")).passes("place".parse()?).build()?;
//! let changes = host::optimize(&optimizer, &module, |id, inst| handles.get(&(id, inst)).copied())?;
//! assert_eq!(changes.functions[0].edits, [Edit::Remove("inc x"), Edit::Remove("dec x")]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An instruction with no handle is a *helper*: a part of the next one that has a handle, such as the address
//! computation of a load. It gets no edits of its own.

mod diff;

use serde::{Deserialize, Serialize};

use crate::ir::{Args, Block, Call, Edge, FuncId, Inst, InstData, Module, Param, Value};
use crate::{Error, Optimizer, Report};

/// Where an instruction goes. Several at one place run in the order of their edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place<H> {
    /// Directly before this instruction.
    Before(H),
    /// Directly before the jump of a block that [`Edit::SplitEdge`] made.
    Split(Block),
    /// After all that this block has so far.
    End(Block),
}

/// One change to a function. Apply them in order: a new value or block is made before an edit names it,
/// but for constants, which [`Changes::module`] defines.
///
/// The passes `place` and `fuse` need only the first five kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit<H> {
    /// Delete an instruction. If its result is still used, a later edit replaces it or defines it anew.
    Remove(H),
    /// Add an instruction.
    Insert {
        /// Where.
        at: Place<H>,
        /// What. Its result may be that of a removed instruction.
        data: InstData,
        /// Its edges, if it is a terminator.
        edges: Vec<Edge>,
        /// The instruction that it stands for, and whose source position suits it. The `tail` pass may ask for
        /// a copy of that one with other operands: [`InstData::origin`] then has the same [`Op`](crate::ir::Op).
        origin: Option<H>,
    },
    /// Put a new block on an edge. It holds a jump, which takes over the edge's target and arguments.
    SplitEdge {
        /// The instruction that the edge belongs to.
        terminator: H,
        /// Which of its edges.
        index: usize,
        /// The new block.
        block: Block,
    },
    /// Replace a value in all its uses.
    Replace {
        /// The value that is no longer defined.
        old: Value,
        /// What stands for it.
        new: Value,
    },
    /// Something now relies on an object living up to this release. It matters only to a host that
    /// optimizes the function again, or moves releases itself.
    MakePrecise(H),
    /// Add an empty block.
    AddBlock(Block),
    /// Give a block these parameters. Each is a new value, or was a parameter of this block or another.
    SetParams {
        /// The block.
        block: Block,
        /// All its parameters.
        params: Args,
    },
    /// Take an instruction from where it is, and put it elsewhere.
    Move {
        /// The instruction.
        inst: H,
        /// Where it goes.
        to: Place<H>,
    },
    /// Replace values among the operands of one instruction and its helpers, but not on its edges.
    Substitute {
        /// The instruction.
        inst: H,
        /// Each old value with its new one. They are replaced all at once.
        values: Vec<(Value, Value)>,
    },
    /// Give an edge another target or other arguments.
    SetEdge {
        /// The instruction that the edge belongs to.
        terminator: H,
        /// Which of its edges.
        index: usize,
        /// What it becomes.
        edge: Edge,
    },
    /// Give a call another callee of the same type, or a tail mark. A host may ignore the mark.
    SetCall {
        /// The call.
        inst: H,
        /// Its callee and marks.
        call: Call,
    },
    /// The function has another convention. The types stay, and the other edits adapt its body and callers.
    SetConvention {
        /// Its parameters.
        params: Vec<Param>,
        /// Its result.
        result: Option<Param>,
    },
}

/// The edits of one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionEdits<H> {
    /// The function.
    pub id: FuncId,
    /// For a new function: it starts as a copy of this one *before any edit*, handles and all.
    pub copy_of: Option<FuncId>,
    /// The edits, in order.
    pub edits: Vec<Edit<H>>,
}

/// The result of [`optimize`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Changes<H> {
    /// The functions that changed or are new, in order of id.
    pub functions: Vec<FunctionEdits<H>>,
    /// The optimized module, which has the types of new values and the definitions of constants.
    pub module: Module,
    /// What was done.
    pub report: Report,
}

/// Optimizes a copy of `module`, and returns the difference in terms of the handles that `handle` gives.
pub fn optimize<H: Clone>(
    optimizer: &Optimizer,
    module: &Module,
    handle: impl Fn(FuncId, Inst) -> Option<H>,
) -> Result<Changes<H>, Error> {
    let mut optimized = module.clone();
    let report = optimizer.run(&mut optimized)?;
    Ok(Changes { functions: edits(module, &optimized, handle), module: optimized, report })
}

/// The edits that lead from `before` to `after`, which [`Optimizer::run`] made of it.
pub fn edits<H: Clone>(
    before: &Module,
    after: &Module,
    handle: impl Fn(FuncId, Inst) -> Option<H>,
) -> Vec<FunctionEdits<H>> {
    let of_function = |(id, function): (FuncId, &crate::ir::Function)| {
        let original = after.original(id, before.functions.len()).filter(|_| function.is_defined())?;
        let copy_of = Some(original).filter(|&original| original != id);
        if copy_of.is_none() && *function == before.functions[id] {
            return None;
        }
        let edits = diff::diff(&before.functions[original], function, &|inst| handle(original, inst));
        (copy_of.is_some() || !edits.is_empty()).then_some(FunctionEdits { id, copy_of, edits })
    };
    after.functions.iter().filter_map(of_function).collect()
}
