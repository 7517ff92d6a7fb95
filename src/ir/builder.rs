//! Building functions in code.

mod ssa;

use super::{
    BinaryOp, Block, BlockData, Call, Comparison, Edge, EdgeKind, FuncId, Function, Global, GlobalData, Inst,
    InstData, Module, Op, Param, RcOp, Type, Value, ValueDef,
};

pub use ssa::Variable;

impl Module {
    /// Declares a function. A [`FunctionBuilder`] can give it a body.
    pub fn declare(&mut self, name: &str, params: &[Param], result: Option<Param>) -> FuncId {
        self.functions.push(Function {
            name: name.into(),
            params: params.into(),
            result,
            ..Function::default()
        })
    }

    /// Adds a global variable that may change.
    pub fn add_global(&mut self, name: &str) -> Global {
        self.globals.push(GlobalData { name: name.into(), ..GlobalData::default() })
    }
}

/// Gives a declared function its body, one instruction after another.
///
/// Mutable [`Variable`]s become block parameters where they need to. Blocks can be filled in any order, and
/// need no sealing. The builder checks nothing: [`verify`](super::verify) reports mistakes.
///
/// ```
/// use arcsat::ir::{self, Comparison, FunctionBuilder, Module, Ownership, Param, Type};
/// use arcsat::{runtime::Runtime, text};
///
/// // each(list) { for (node = list; node != null; node = node.next) visit(node); }
/// let mut module = Module::default();
/// let object = Param::new(Type::Ptr, Ownership::Borrowed);
/// let visit = module.declare("visit", &[object], None);
/// let each = module.declare("each", &[object], None);
///
/// let mut b = FunctionBuilder::new(&mut module, each);
/// let (test, body, done) = (b.block(), b.block(), b.block());
/// let node = b.variable(Type::Ptr);
/// let list = b.param(0);
/// b.name(list, "list");
/// b.retain(list);
/// b.set(node, list);
/// b.jump(test, &[]);
///
/// b.switch_to(test);
/// let (current, null) = (b.get(node), b.null());
/// b.name(current, "node");
/// let more = b.compare(Comparison::Ne, current, null);
/// b.branch(more, body, done);
///
/// b.switch_to(body);
/// b.call(visit, &[current]);
/// let field = b.offset(current, 8);
/// let next = b.load(field, Type::Ptr);
/// b.name(next, "next");
/// b.retain(next);
/// b.release(current);
/// b.set(node, next);
/// b.jump(test, &[]);
///
/// b.switch_to(done);
/// b.ret(&[]);
/// b.finish();
///
/// let runtime = Runtime::objc();
/// ir::verify(&module, &runtime)?;
/// assert_eq!(text::print_function(&module, &module.functions[each], &runtime), "\
/// function @each(%list: borrowed ptr) {
///     retain %list
///     jump block1(%list)
/// block1(%node):
///     %v3 = ne %node, null
///     branch %v3, block2, block3
/// block2:
///     call @visit(%node)
///     %v4 = offset %node, 8
///     %next = load %v4
///     retain %next
///     release precise %node
///     jump block1(%next)
/// block3:
///     return
/// }
/// ");
/// # Ok::<(), ir::VerifyError>(())
/// ```
#[must_use = "the function gets its body only in `finish`"]
pub struct FunctionBuilder<'a> {
    module: &'a mut Module,
    id: FuncId,
    body: Function,
    current: Block,
    line: u32,
    variables: ssa::Variables,
}

impl<'a> FunctionBuilder<'a> {
    /// Starts a new body for `id`, in its entry block.
    pub fn new(module: &'a mut Module, id: FuncId) -> Self {
        let mut body = Function::default();
        let current = body.blocks.push(BlockData::default());
        for param in &module.functions[id].params {
            body.add_param(current, param.ty);
        }
        Self { module, id, body, current, line: 0, variables: ssa::Variables::default() }
    }

    /// Resolves the variables and puts the body into the module.
    pub fn finish(mut self) {
        self.variables.resolve(&mut self.body);
        let Function { blocks, insts, values, names, .. } = self.body;
        let function = &mut self.module.functions[self.id];
        (function.blocks, function.insts, function.values, function.names) = (blocks, insts, values, names);
    }

    /// The module, for declaring more symbols on the way.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// The body so far, for details that have no method here.
    pub fn body(&mut self) -> &mut Function {
        &mut self.body
    }

    /// The function's parameter at `index`.
    pub fn param(&self, index: usize) -> Value {
        self.body.blocks[self.body.entry()].params[index]
    }

    /// Names a value in printed text and messages.
    pub fn name(&mut self, value: Value, name: &str) {
        self.body.names.values.insert(value, name.into());
    }

    /// Sets the source line of the instructions that follow.
    pub fn set_line(&mut self, line: u32) {
        self.line = line;
    }

    /// The instruction that was appended last, for a host to note what it stands for. There must be one.
    pub fn last_inst(&self) -> Inst {
        self.body.insts.keys().next_back().expect("an instruction was appended")
    }

    /// Adds an empty block.
    pub fn block(&mut self) -> Block {
        self.body.blocks.push(BlockData::default())
    }

    /// Adds a parameter to a block.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        self.body.add_param(block, ty)
    }

    /// The block that instructions go to.
    pub fn current_block(&self) -> Block {
        self.current
    }

    /// Sends the instructions that follow to the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        self.current = block;
    }

    /// Adds a variable, undefined until it is set.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.add(ty)
    }

    /// Assigns to a variable. This counts nothing.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.variables.set(self.current, variable, value);
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.variables.get(&mut self.body, self.current, variable)
    }

    /// The null pointer.
    pub fn null(&mut self) -> Value {
        self.body.add_value(ValueDef::Null, Type::Ptr)
    }

    /// An integer constant.
    pub fn int(&mut self, ty: Type, number: i64) -> Value {
        self.body.add_value(ValueDef::Int(number), ty)
    }

    /// The address of a global variable.
    pub fn global(&mut self, global: Global) -> Value {
        self.body.add_value(ValueDef::Global(global), Type::Ptr)
    }

    /// Appends any instruction, with a result of the given type.
    pub fn push(&mut self, data: InstData, result: Option<Type>) -> Inst {
        let inst = self.body.add_inst(InstData { line: self.line, ..data }, result);
        self.body.blocks[self.current].insts.push(inst);
        inst
    }

    /// Appends any instruction and returns its result.
    pub fn value(&mut self, data: InstData, ty: Type) -> Value {
        let result = self.body.values.next_key();
        self.push(data, Some(ty));
        result
    }

    /// Ends the block with any terminator.
    pub fn end(&mut self, data: InstData, edges: impl IntoIterator<Item = Edge>) -> Inst {
        self.body.blocks[self.current].edges.extend(edges);
        self.push(data, None)
    }

    /// Appends an operation of the runtime, and returns its result if it [defines](RcOp::defines) one.
    pub fn rc(&mut self, op: RcOp, args: &[Value]) -> Option<Value> {
        let ty = if op == RcOp::IsUnique { Type::Int(1) } else { Type::Ptr };
        let data = InstData { precise: op == RcOp::Release, ..InstData::new(Op::Rc(op), args) };
        let inst = self.push(data, op.defines().then_some(ty));
        self.body.insts[inst].result
    }

    /// Adds a reference.
    pub fn retain(&mut self, object: Value) {
        self.rc(RcOp::Retain, &[object]);
    }

    /// Drops a reference. The object lives up to here, used or not.
    pub fn release(&mut self, object: Value) {
        self.rc(RcOp::Release, &[object]);
    }

    /// Drops a reference, here or as soon as nothing depends on the object.
    pub fn release_imprecise(&mut self, object: Value) {
        self.push(InstData::new(Op::Rc(RcOp::Release), &[object]), None);
    }

    /// Calls a function, and returns its result if it has one.
    pub fn call(&mut self, callee: FuncId, args: &[Value]) -> Option<Value> {
        let data = InstData::new(Op::Call(Call { callee: Some(callee), ..Call::default() }), args);
        let inst = self.push(data, self.module.functions[callee].result.map(|result| result.ty));
        self.body.insts[inst].result
    }

    /// Like [`call`](Self::call), but an exception leads to `handler`, which must start with a
    /// [`pad`](Self::pad). Goes on in a new block.
    pub fn invoke(&mut self, callee: FuncId, args: &[Value], handler: Block) -> Option<Value> {
        let (result, next) = (self.call(callee, args), self.block());
        let unwind = Edge { kind: EdgeKind::Unwind, ..Edge::new(handler, &[]) };
        self.body.blocks[self.current].edges.extend([Edge::new(next, &[]), unwind]);
        self.switch_to(next);
        result
    }

    /// Starts an exception handler.
    pub fn pad(&mut self) {
        self.push(InstData::new(Op::Pad, &[]), None);
    }

    /// A stack slot.
    pub fn alloca(&mut self) -> Value {
        self.value(InstData::new(Op::Alloca, &[]), Type::Ptr)
    }

    /// The address so many bytes into `base`.
    pub fn offset(&mut self, base: Value, bytes: i32) -> Value {
        self.value(InstData::new(Op::Offset(Some(bytes)), &[base]), Type::Ptr)
    }

    /// Reads memory.
    pub fn load(&mut self, address: Value, ty: Type) -> Value {
        self.value(InstData::new(Op::Load { immutable: false }, &[address]), ty)
    }

    /// Writes memory. This counts nothing.
    pub fn store(&mut self, address: Value, value: Value) {
        self.push(InstData::new(Op::Store, &[address, value]), None);
    }

    /// Arithmetic.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(InstData::new(Op::Binary(op), &[a, b]), self.body.values[a].ty)
    }

    /// Compares two values.
    pub fn compare(&mut self, how: Comparison, a: Value, b: Value) -> Value {
        self.value(InstData::new(Op::Compare(how), &[a, b]), Type::Int(1))
    }

    /// `a` if the condition is not zero, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(InstData::new(Op::Select, &[condition, a, b]), self.body.values[a].ty)
    }

    /// Ends the block with a jump. `args` are for the parameters from [`block_param`](Self::block_param).
    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.end(InstData::new(Op::Jump, &[]), [Edge::new(to, args)]);
    }

    /// Ends the block with a branch: to `then` if the condition is not zero.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.end(InstData::new(Op::Branch, &[condition]), [Edge::new(then, &[]), Edge::new(otherwise, &[])]);
    }

    /// Ends the block with a return.
    pub fn ret(&mut self, values: &[Value]) {
        self.end(InstData::new(Op::Return, values), []);
    }
}
