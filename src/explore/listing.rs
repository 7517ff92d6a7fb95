//! A function's text before and after, line against line.

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;

use super::Subject;
use super::words::{Words, symbol};
use crate::ir::{Block, Function, Inst, Module, Op, Value};
use crate::text;

/// What a line shows. Ids are stable, so equal keys are the same thing before and after.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Label(Block),
    Phi(Value),
    Inst(Inst),
}

type Lines = Vec<(Key, String)>;

pub struct Row {
    pub inst: Option<Inst>,
    /// The line of the input, or 0.
    pub line: u32,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn rows(subject: &Subject) -> Vec<Row> {
    let Subject { before, after, input, output, hosted, .. } = subject;
    let order = block_order(after.function, before.function.blocks.len());
    let blocks: Vec<_> = before.function.blocks.keys().collect();
    let (old, new) = match hosted {
        false => (printed(input, before, &blocks), printed(output, after, &order)),
        true => (spelled(subject, before, &blocks), spelled(subject, after, &order)),
    };
    align(old, new, |inst| before.function.insts.get(inst).map_or(0, |data| data.line))
}

/// The blocks in order, with each new one after the first block that leads to it.
fn block_order(function: &Function, known: usize) -> Vec<Block> {
    let mut seen = SecondaryMap::<Block, bool>::new();
    let (mut order, mut work): (_, Vec<_>) = (Vec::new(), function.blocks.keys().rev().collect());
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            order.push(block);
            let onward = function.blocks[block].edges.iter().rev().map(|edge| edge.to);
            work.extend(onward.filter(|to| to.index() >= known));
        }
    }
    order
}

/// The lines of the `.arc` form, in which each instruction has one and only labels are not indented.
fn printed(module: &Module, words: &Words, order: &[Block]) -> Lines {
    let function = words.function;
    let text = text::print_function(module, function, words.runtime);
    let mut lines = text.lines().map(String::from).peekable();
    let mut blocks = SecondaryMap::<Block, Lines>::new();
    for (block, data) in function.blocks.iter() {
        blocks[block].extend(lines.next().map(|label| (Key::Label(block), label)));
        // The header stands for the entry's label.
        lines.next_if(|line| !line.starts_with(' '));
        let insts = data.insts.iter().zip(&mut lines);
        blocks[block].extend(insts.map(|(&inst, line)| (Key::Inst(inst), line[2..].into())));
    }
    order.iter().flat_map(|&block| std::mem::take(&mut blocks[block])).collect()
}

/// The lines in a host's spelling, which has none for a block's parameters.
fn spelled(subject: &Subject, words: &Words, order: &[Block]) -> Lines {
    let function = words.function;
    let mut inputs = SecondaryMap::<Value, Vec<String>>::new();
    for (from, edge) in
        function.blocks.iter().flat_map(|(id, it)| it.edges.iter().map(move |edge| (id, edge)))
    {
        for (&param, &arg) in function.blocks[edge.to].params.iter().zip(&edge.args) {
            inputs[param].push(format!("[{}, {}]", words.value(arg), words.block(from)));
        }
    }
    let old = subject.before.function;
    let exits: HashMap<_, _> = old.blocks.keys().map(|block| (old.terminator(block), block)).collect();
    let mut lines = Lines::new();
    for &block in order {
        let data = &function.blocks[block];
        if block == function.entry() {
            let params: Vec<_> = data.params.iter().map(|&param| words.value(param)).collect();
            lines.push((Key::Label(block), format!("{}({}):", words.block(block), params.join(", "))));
        } else {
            lines.push((Key::Label(block), format!("{}:", words.block(block))));
            let phi = |&param| {
                (Key::Phi(param), format!("  {} = phi {}", words.value(param), inputs[param].join(", ")))
            };
            lines.extend(data.params.iter().map(phi));
        }
        for &inst in &data.insts {
            let targets = |function: &Function, block: Block| -> Vec<Block> {
                function.blocks[block].edges.iter().map(|edge| edge.to).collect()
            };
            let now = if inst == function.terminator(block) { targets(function, block) } else { Vec::new() };
            let then = exits.get(&inst).map(|&block| targets(old, block)).unwrap_or_default();
            lines.push((Key::Inst(inst), format!("  {}", current_text(subject, words, inst, &then, &now))));
        }
    }
    lines
}

/// An instruction as it is now. A host may know only the text that it was read from, so what has changed
/// since is put in. `then` and `now` are the blocks that it leads to.
fn current_text(subject: &Subject, words: &Words, inst: Inst, then: &[Block], now: &[Block]) -> String {
    let (before, data) = (&subject.before, &words.function.insts[inst]);
    let Some(old) = before.function.insts.get(inst) else {
        let text = match (data.op, data.result) {
            (Op::Rc(_), None) => words.operation(data),
            _ => words.spelling.inst(words.id, words.function, inst),
        };
        let missing = now.iter().map(|&block| words.block(block)).filter(|label| !text.contains(label));
        return missing.fold(text.clone(), |text, label| format!("{text} {label}"));
    };
    let mut text = words.spelling.inst(words.id, words.function, inst);
    let values = old
        .args
        .iter()
        .zip(&data.args)
        .filter(|&(&a, &b)| before.function.resolve(a) != words.function.resolve(b));
    let mut renamed: HashMap<_, _> = values.map(|(&a, &b)| (before.value(a), words.value(b))).collect();
    for (&a, &b) in then.iter().zip(now).filter(|(a, b)| a != b) {
        renamed.insert(format!("%{}", before.block(a)), format!("%{}", words.block(b)));
    }
    if !renamed.is_empty() {
        let ends_name = |c: char| c.is_whitespace() || ",()[]".contains(c);
        let rename = |word: &str| {
            let name = word.trim_end_matches(ends_name);
            renamed.get(name).map_or(word.into(), |new| format!("{new}{}", &word[name.len()..]))
        };
        text = text.split_inclusive(ends_name).map(rename).collect();
    }
    let callee = |data: &crate::ir::InstData| data.call().and_then(|call| call.callee);
    if let Some(callee) = callee(data).filter(|&new| Some(new) != callee(old)) {
        text += &format!(" ; now calls @{}", symbol(&subject.output.functions[callee].name));
    }
    text + if data.precise && !old.precise { " ; now precise" } else { "" }
}

/// Pairs equal keys. Of two lines that changed places, the one that went further stands alone on each side.
fn align(old: Lines, new: Lines, line_of: impl Fn(Inst) -> u32) -> Vec<Row> {
    let index =
        |lines: &Lines| -> HashMap<Key, usize> { lines.iter().zip(0..).map(|(it, at)| (it.0, at)).collect() };
    let (in_old, in_new) = (index(&old), index(&new));
    let (mut old, mut new) = (old.into_iter().enumerate().peekable(), new.into_iter().enumerate().peekable());
    let mut rows = Vec::new();
    loop {
        let (left, right) = match (old.peek(), new.peek()) {
            (None, None) => return rows,
            (Some((i, a)), Some((j, b))) if a.0 != b.0 => {
                let distance =
                    |at: Option<&usize>, from| at.and_then(|at| at.checked_sub(from)).unwrap_or(usize::MAX);
                let left = distance(in_new.get(&a.0), *j) >= distance(in_old.get(&b.0), *i);
                (left, !left)
            }
            _ => (true, true),
        };
        let (before, after) = (old.next_if(|_| left).map(|it| it.1), new.next_if(|_| right).map(|it| it.1));
        let inst = match before.as_ref().or(after.as_ref()) {
            Some(&(Key::Inst(inst), _)) => Some(inst),
            _ => None,
        };
        let line = inst.map_or(0, &line_of);
        rows.push(Row { inst, line, before: before.map(|it| it.1), after: after.map(|it| it.1) });
    }
}
