//! Edits a module by the names in its text, as a pass would by ids.

use arcsat::Spelling;
use arcsat::ir::{self, Block, FuncId, Function, Inst, InstData, Module, Op, Value, ValueDef};
use arcsat::llvm::{self, Finish, Source};
use arcsat::runtime::Runtime;

pub struct Editor<'a> {
    pub module: Module,
    pub source: Source<'a>,
    /// The function in hand.
    pub id: FuncId,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a str) -> Self {
        let (module, source) =
            llvm::read(text, &Runtime::objc()).unwrap_or_else(|error| panic!("{error}\n{text}"));
        ir::verify(&module, &Runtime::objc()).unwrap();
        Self { module, source, id: FuncId::from_u32(0) }
    }

    pub fn open(&mut self, name: &str) -> FuncId {
        self.id = self.module.function_named(name).unwrap();
        self.id
    }

    pub fn function(&mut self) -> &mut Function {
        &mut self.module.functions[self.id]
    }

    pub fn value(&self, name: &str) -> Value {
        let function = &self.module.functions[self.id];
        function.values.keys().find(|&value| self.source.value(self.id, function, value) == name).unwrap()
    }

    pub fn block(&self, name: &str) -> Block {
        let function = &self.module.functions[self.id];
        function.blocks.keys().find(|&block| self.source.block(self.id, function, block) == name).unwrap()
    }

    /// The first instruction that is spelled with `part`.
    pub fn inst(&self, part: &str) -> Inst {
        let function = &self.module.functions[self.id];
        let spelled = |&inst: &Inst| self.source.inst(self.id, function, inst).contains(part);
        function.placed().map(|(inst, _)| inst).find(spelled).unwrap_or_else(|| panic!("no `{part}`"))
    }

    /// Takes an instruction out of its block, and tells where it was.
    pub fn take(&mut self, inst: Inst) -> (Block, usize) {
        let blocks = &mut self.function().blocks;
        let position =
            |block: Block| Some((block, blocks[block].insts.iter().position(|&other| other == inst)?));
        let (block, position) = blocks.keys().find_map(position).unwrap();
        blocks[block].insts.remove(position);
        (block, position)
    }

    /// Removes an instruction. The result of a counting operation becomes its operand.
    pub fn remove(&mut self, part: &str) -> (Block, usize) {
        let inst = self.inst(part);
        let data = self.function().insts[inst].clone();
        if let (Some(result), Op::Rc(_)) = (data.result, data.op) {
            self.function().values[result].def = ValueDef::Alias(data.args[0]);
        }
        self.take(inst)
    }

    /// Adds an instruction, with a result of the type of `result`.
    pub fn insert(
        &mut self,
        at: (Block, usize),
        op: Op,
        args: &[Value],
        result: Option<Value>,
    ) -> Option<Value> {
        let function = self.function();
        let inst = function.add_inst(InstData::new(op, args), result.map(|like| function.values[like].ty));
        function.blocks[at.0].insts.insert(at.1, inst);
        function.insts[inst].result
    }

    pub fn write(&self, finish: Finish) -> String {
        ir::verify(&self.module, &Runtime::objc()).unwrap();
        let mut output = Vec::new();
        self.source.write(&self.module, &Runtime::objc(), finish, &mut output).unwrap();
        String::from_utf8(output).unwrap()
    }
}
