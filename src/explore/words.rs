//! Phrases for the entities of a function, in the user's spelling.

use crate::Spelling;
use crate::ir::{Block, FuncId, Function, Inst, InstData, Op, Value};
use crate::runtime::Runtime;

/// How many items of a list a sentence names.
const MAX_LISTED: usize = 4;

#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub id: FuncId,
    pub function: &'a Function,
    pub spelling: &'a dyn Spelling,
    pub runtime: &'a Runtime,
}

impl Words<'_> {
    pub fn value(&self, value: Value) -> String {
        self.spelling.value(self.id, self.function, self.function.resolve(value))
    }

    pub fn block(&self, block: Block) -> String {
        self.spelling.block(self.id, self.function, block)
    }

    pub fn position(&self, inst: Inst) -> Option<String> {
        self.spelling.position(self.id, self.function, inst)
    }

    /// `line 14 (view.m:3:5)`. The file goes without its folder, since a sentence may name several places.
    pub fn line(&self, inst: Inst) -> String {
        let position = self.position(inst);
        locate(
            inst,
            self.function.insts[inst].line,
            position.as_deref().and_then(|it| it.rsplit(['/', '\\']).next()),
        )
    }

    /// `the call on line 14`.
    pub fn the(&self, inst: Inst) -> String {
        format!("the {} on {}", self.noun(&self.function.insts[inst]), self.line(inst))
    }

    pub fn noun(&self, data: &InstData) -> &str {
        match data.op {
            Op::Rc(op) => self.runtime.op_name(op),
            Op::Call(_) => "call",
            Op::Load { .. } => "load",
            Op::Store => "store",
            Op::Return => "return",
            Op::Jump | Op::Branch | Op::Switch => "branch",
            _ => "instruction",
        }
    }

    /// `retain %x`: an operation in the words of the rules, whatever the host calls it.
    pub fn operation(&self, data: &InstData) -> String {
        let args: Vec<_> = data.args.iter().map(|&arg| self.value(arg)).collect();
        let precise = if data.precise { " precise" } else { "" };
        format!("{}{precise} {}", self.noun(data), args.join(", ")).trim_end().into()
    }
}

/// A function's name as people know it: without the byte that tells LLVM not to mangle it.
pub fn bare(name: &str) -> &str {
    name.strip_prefix('\u{1}').unwrap_or(name)
}

/// The same for a line of text, which no name may break.
pub fn symbol(name: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_debug().collect() } else { String::from(c) };
    bare(name).chars().map(shown).collect()
}

/// Where an instruction is. One that was not read from text goes by its id.
pub fn locate(inst: Inst, line: u32, position: Option<&str>) -> String {
    let place = if line == 0 { inst.to_string() } else { format!("line {line}") };
    position.map_or_else(|| place.clone(), |position| format!("{place} ({position})"))
}

/// `a, b and c`. A long list says how many more there are.
pub fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_LISTED);
    let mut items: Vec<_> =
        items.take(MAX_LISTED).chain((more > 0).then(|| format!("{more} more"))).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
