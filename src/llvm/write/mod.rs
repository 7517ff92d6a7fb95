//! Writing: the text is copied, but for the functions that have changed.
//!
//! A changed body is first brought into the shape that LLVM needs ([`plan`], [`finish`]), then its values
//! and blocks are named ([`names`]), and then it is printed from its old text ([`print`]) and new lines
//! ([`fresh`]).

mod callees;
mod debug;
mod finish;
mod fresh;
mod header;
mod names;
mod plan;
mod print;
mod splice;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rayon::prelude::*;

use self::callees::Callees;
use self::names::Names;
use self::plan::Plan;
use self::print::Printer;
use self::splice::{Output, Patches};
use super::lex::{Name, Span, line_end, line_start, quote};
use super::source::{Source, fingerprint};
use crate::ir::{FuncId, Module, SHARE};
use crate::runtime::Runtime;

/// So many functions are printed at a time, which bounds the memory for their text.
const BATCH: usize = 256;

/// The last touches that LLVM's code generator expects. They count nothing, so they are the writer's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Finish {
    /// Set the `tail` and `nounwind` marks of runtime calls, and remove the runtime's casts.
    pub marks: bool,
    /// Insert the markers of the return handshake, finish `attachedcall` bundles, remove the calls that only
    /// keep values alive, and use the result of a runtime call in place of its argument.
    pub contract: bool,
}

/// What new lines refer to, and the module may lack.
#[derive(Default)]
struct Needs {
    declarations: BTreeSet<String>,
    empty_node: bool,
}

/// What the printers of functions share.
struct Writer<'w> {
    source: &'w Source<'w>,
    module: &'w Module,
    runtime: &'w Runtime,
    finish: Finish,
    newline: &'static str,
    callees: Callees,
    /// The string of the handshake's marker, if the module asks for one.
    marker: Option<Span>,
    /// The number of the node `!{}`, which may yet have to be added.
    empty_node: u64,
    /// The names of new functions, with their sigil.
    new_names: HashMap<FuncId, String>,
    patches: Patches,
}

fn unwritable<T>(what: impl std::fmt::Display) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{what} cannot be written as LLVM text")))
}

impl Source<'_> {
    /// Writes `module`, which is the one that was read with this source, as it is now.
    ///
    /// With nothing changed and nothing to finish, the output is the input, byte for byte. In a changed
    /// function the other lines stay as they are, but for the numbers of unnamed values. The module must be
    /// well formed, and a new function must be a [copy](crate::ir::Function::copy_of).
    pub fn write(
        &self,
        module: &Module,
        runtime: &Runtime,
        finish: Finish,
        out: &mut impl Write,
    ) -> io::Result<()> {
        Writer::new(self, module, runtime, finish).write(out)
    }
}

impl<'w> Writer<'w> {
    fn new(source: &'w Source<'w>, module: &'w Module, runtime: &'w Runtime, finish: Finish) -> Self {
        let (text, metadata) = (source.text, &source.metadata);
        let crlf = text.find('\n').is_some_and(|at| text[..at].ends_with('\r'));
        let empty =
            metadata.nodes.iter().find(|(_, node)| node.end - node.start == 3 && node.of(text) == "!{}");
        let mut new_names = HashMap::new();
        for (id, function) in module.functions.iter().skip(source.headers.len()) {
            // The IR does not know the names of aliases.
            let mut name = function.name.clone();
            while source.symbols.contains_key(&Name::of(&name)) {
                name += &format!(".{}", id.index());
            }
            new_names.insert(id, format!("@{}", quote(&name)));
        }
        Self {
            source,
            module,
            runtime,
            finish,
            newline: if crlf { "\r\n" } else { "\n" },
            callees: Callees::new(source, module, runtime),
            marker: metadata.handshake_marker(text),
            empty_node: empty.map_or(metadata.next_number(), |node| node.0.into()),
            new_names,
            patches: Patches::default(),
        }
    }

    fn function_name(&self, id: FuncId) -> &str {
        self.source
            .headers
            .get(id)
            .map_or_else(|| &*self.new_names[&id], |header| header.name.span.of(self.source.text))
    }

    /// The function in the text that `id` is, or is a copy of, or of a copy of.
    fn original(&self, id: FuncId) -> io::Result<FuncId> {
        let found = self.module.original(id, self.source.headers.len());
        found.map_or_else(|| unwritable(format!("the new function `{}`", self.module.functions[id].name)), Ok)
    }

    fn body_changes(&self, id: FuncId) -> bool {
        let function = &self.module.functions[id];
        self.source.bodies.get(id).map(|body| &body.rest).is_none_or(|body| {
            !body.blocks.is_empty()
                && (body.counts && self.finish != Finish::default()
                    || fingerprint(function, &self.source.hasher) != body.fingerprint)
        })
    }

    /// Settles the changes that reach outside their function.
    fn patch(&mut self, changed: &[bool]) {
        let (source, mut patches) = (self.source, Vec::new());
        if changed.contains(&true) {
            patches
                .extend(source.use_orders.iter().map(|&span| (with_lines(source.text, span), String::new())));
        }
        let mut names = HashMap::new();
        for &(span, id, block) in &source.block_addresses {
            if changed[id.index()] && self.module.functions[id].is_defined() {
                let body = source.bodies[id].get();
                let plan = || Names::new(source.text, &Plan::new(self, &self.module.functions[id], body));
                let names = names.entry(id).or_insert_with(plan);
                if names.renames_block(block) {
                    let mut label = String::new();
                    names.push_label(&mut label, block);
                    patches.push((span, label));
                }
            }
        }
        self.patches = Patches::new(patches);
    }

    fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let (source, module, text) = (self.source, self.module, self.source.text);
        let changed: Vec<_> = (0..module.functions.len())
            .into_par_iter()
            .map(|index| self.body_changes(FuncId::new(index)))
            .collect();
        self.patch(&changed);

        // Each copy follows its original.
        let mut work = Vec::new();
        for (id, function) in module.functions.iter() {
            let original = self.original(id)?;
            if id == original && (changed[id.index()] || header::changes(&source.headers[id], function))
                || id != original && function.is_defined()
            {
                work.push((original, id));
            }
        }
        work.sort_unstable();

        let (mut at, mut needs) = (0, Needs::default());
        let mut nodes = debug::NewNodes::new(source.metadata.next_number().max(self.empty_node + 1));
        let print = |&(original, id): &(FuncId, FuncId)| self.function(original, id, changed[id.index()]);
        in_order(&work, print, |&(original, id), printed| {
            let (mut printed, Needs { declarations, empty_node }) = printed?;
            needs.declarations.extend(declarations);
            needs.empty_node |= empty_node;
            let mut span = source.headers[original].span;
            if id != original {
                let original_is_gone = at > span.end;
                span = Span::at(span.end.max(at));
                let own = nodes.separate(source, original, &module.functions[id].name, &printed);
                printed = if original_is_gone { own + self.newline } else { self.newline.repeat(2) + &own };
            } else if printed.is_empty() {
                span = with_surroundings(text, span);
            }
            let before = Span::new(at, span.start.max(at));
            at = span.end;
            self.patches.copy(text, before, |part| out.write_all(part.as_bytes()))?;
            out.write_all(printed.as_bytes())
        })?;
        self.patches.copy(text, Span::new(at, text.len() as u32), |part| out.write_all(part.as_bytes()))?;

        if needs.empty_node && self.empty_node == source.metadata.next_number() {
            nodes.texts.insert(self.empty_node, "!{}".into());
        }
        self.append(needs.declarations, nodes.texts, out)
    }

    /// The text of a function; none for one that has lost its body.
    fn function(&self, original: FuncId, id: FuncId, body_changes: bool) -> io::Result<(String, Needs)> {
        let (header, function) = (&self.source.headers[original], &self.module.functions[id]);
        if header.body.is_some() && !function.is_defined() {
            return Ok(Default::default());
        }
        let mut output = Output::new(self.source.text, &self.patches, header.span);
        header::edit(self, header, id, &mut output);
        if !body_changes {
            output.copy(header.span);
            return Ok((output.text, Needs::default()));
        }
        let body = self.source.bodies[original].unpack();
        let plan = Plan::new(self, function, &body);
        Printer::print(self, header, &plan, output)
    }

    fn append(
        &self,
        declarations: BTreeSet<String>,
        nodes: BTreeMap<u64, String>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let nodes = nodes.into_iter().map(|(number, node)| format!("!{number} = {node}"));
        let lines: Vec<_> = declarations.into_iter().chain(nodes).collect();
        if lines.is_empty() {
            return Ok(());
        }
        write!(out, "{0}{1}{0}", self.newline, lines.join(self.newline))
    }
}

/// Has the pool `make` something of each item, while this thread gives the results to `take` in order.
fn in_order<T: Sync, R: Send>(
    items: &[T],
    make: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R) -> io::Result<()>,
) -> io::Result<()> {
    let mut ready = Vec::new();
    for batch in items.chunks(BATCH).chain([&[][..]]) {
        let last = std::mem::take(&mut ready);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                ready = batch.par_iter().with_max_len(SHARE).map(|item| (item, make(item))).collect()
            });
            last.into_iter().try_for_each(|(item, result)| take(item, result))
        })?;
    }
    Ok(())
}

/// A span with its indentation and line end, if it has its lines to itself.
fn with_lines(text: &str, span: Span) -> Span {
    let lines = Span::new(line_start(text, span.start), line_end(text, span.end));
    if text[..lines.start as usize].ends_with('\n') && lines.end > span.end { lines } else { span }
}

/// A function with its lines, and the comment that LLVM prints above it.
fn with_surroundings(text: &str, span: Span) -> Span {
    let Span { start, end } = with_lines(text, span);
    let Some(before) = text[..start as usize].strip_suffix('\n') else { return span };
    let above = before.rfind('\n').map_or(0, |newline| newline + 1);
    let is_comment = before[above..].starts_with("; Function Attrs:");
    Span::new(if is_comment { above as u32 } else { start }, end)
}
