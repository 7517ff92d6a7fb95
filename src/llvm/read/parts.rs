//! Scans the top level of a large module on several threads.
//!
//! Where an entity starts is known only once the one before it has been read. So each part starts at a line
//! that looks like a start, and counts only if the part before it really ends there. The outcome, faults
//! included, is that of a single scan.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::defined_twice;
use super::scan::Outline;
use crate::llvm::lex::{Name, Parsed, fault};
use crate::llvm::source::Symbol;

/// A smaller part is not worth a thread.
const MIN_BYTES: usize = 128 << 10;
/// Globals take much longer by the byte than bodies, so each thread needs several parts to even that out.
const PARTS_PER_THREAD: usize = 8;

/// All that a module has outside its bodies, and its symbols by name.
pub fn scan(text: &str) -> Parsed<(Outline<'_>, HashMap<Name<'_>, Symbol>)> {
    let parts = match rayon::current_num_threads() {
        1 => 1,
        threads => (text.len() / MIN_BYTES).clamp(1, threads * PARTS_PER_THREAD),
    };
    let mut outline = scan_in_parts(text, parts)?;

    let mut symbols = HashMap::with_capacity(outline.symbols.len());
    for (name, symbol) in std::mem::take(&mut outline.symbols) {
        if symbols.insert(name.name(text), symbol).is_some() {
            return defined_twice(text, name);
        }
    }
    let mut names = HashSet::new();
    if let Some(&(name, _)) = outline.types.iter().find(|(name, _)| !names.insert(name.name(text))) {
        return defined_twice(text, name);
    }
    let nodes = &mut outline.metadata.nodes;
    nodes.sort_unstable();
    if let Some(pair) = nodes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return fault(pair[1].1.start, format!("`!{}` is defined twice", pair[1].0));
    }
    Ok((outline, symbols))
}

fn scan_in_parts(text: &str, parts: usize) -> Parsed<Outline<'_>> {
    let (size, bytes) = (text.len() / parts, text.as_bytes());
    let guess = |part: usize| {
        let mut lines =
            memchr::memchr_iter(b'\n', &bytes[part * size..][..size]).map(|at| part * size + at + 1);
        lines.find(|&at| matches!(bytes[at..], [b'@' | b'!', ..] | [b'd', b'e', b'f' | b'c', ..]))
    };
    let first = if text.starts_with('\u{feff}') { 3 } else { 0 };
    let mut bounds = vec![first];
    bounds.extend((1..parts).filter_map(guess).map(|at| at as u32).filter(|&at| at > first));
    bounds.push(text.len() as u32);

    let scans: Vec<_> =
        bounds.par_windows(2).with_max_len(1).map(|part| Outline::scan(text, part[0], part[1])).collect();
    let mut scans = bounds.windows(2).zip(scans);
    let mut whole = scans.next().expect("there are two bounds").1?;
    for (part, scan) in scans {
        let next = if whole.end == part[0] { scan } else { Outline::scan(text, whole.end, part[1]) };
        whole.append(next?);
    }
    Ok(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\n; lead\ntarget triple = \"a\"\n@a = global [9 x i8] c\"\n@b = x\n\" #0\n\
        define void @f() {\n  call void\n@f(),\n!x\n!0\n  ret void\n}\n/*\ndefine junk {\n*/\n\
        @c = alias i8, ptr\n@a\ndeclare\n!x !0 void @g()\n@d = global ptr @g #0\n\
        define void @h()\n{\nret void\n}\nattributes #0 = { nounwind }\n!0 = !{\n!1}\n!1 = !{}\n";

    fn summary(text: &str, parts: usize) -> String {
        scan_in_parts(text, parts).map_or_else(
            |fault| format!("{fault:?}"),
            |it| {
                let lines: Vec<_> = it.headers.values().map(|it| it.body.map(|body| body.line)).collect();
                let (groups, nodes, seen) = (it.variable_groups, it.metadata.nodes, it.seen);
                format!("{:?}", (lines, it.symbols, it.triple, groups, nodes, seen.globals, seen.last_node))
            },
        )
    }

    #[test]
    fn any_number_of_parts_gives_the_same_outline_or_fault() {
        assert!(summary(TEXT, 1).starts_with("([Some(7), None, Some(23)]"), "{}", summary(TEXT, 1));
        for text in (0..=TEXT.len()).map(|end| &TEXT[..end]) {
            for parts in [2, 3, 5, 8, 21, 55] {
                assert_eq!(summary(text, parts), summary(text, 1), "{parts} parts of {text:?}");
            }
        }
    }
}
