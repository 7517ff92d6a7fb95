//! Gives the copy of a function debug information of its own, since LLVM lets no two share a subprogram.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::ir::FuncId;
use crate::llvm::lex::{Kind, Span, quote, tokens};
use crate::llvm::metadata::{field, references};
use crate::llvm::source::Source;

/// The metadata nodes that the writer adds.
pub struct NewNodes {
    next: u64,
    pub texts: BTreeMap<u64, String>,
}

impl NewNodes {
    pub fn new(first_number: u64) -> Self {
        Self { next: first_number, texts: BTreeMap::new() }
    }

    /// Copies the nodes that belong to `original`, and makes `printed`, the function `name`, use the copies.
    pub fn separate(&mut self, source: &Source, original: FuncId, name: &str, printed: &str) -> String {
        let (text, header) = (source.text, &source.headers[original]);
        let rest = header.after_params();
        let mut after_key = tokens(text, rest).skip_while(|token| token.span.of(text) != "!dbg");
        let Some(subprogram) = after_key.nth(1).and_then(|token| token.number(text)) else {
            return printed.into();
        };

        let own = own_nodes(source, subprogram, printed);
        let numbers: HashMap<u32, u64> = own.keys().copied().zip(self.next..).collect();
        self.next += own.len() as u64;
        for (number, span) in own {
            let mut node = span.of(text).to_owned();
            if let Some(old) = field(text, span, "linkageName").filter(|_| number == subprogram) {
                let range = (old.start - span.start) as usize..(old.end - span.start) as usize;
                node.replace_range(range, &format!("\"{}\"", quote(name).trim_matches('"')));
            }
            self.texts.insert(numbers[&number], renumber(&node, &numbers));
        }
        renumber(printed, &numbers)
    }
}

fn whole(text: &str) -> Span {
    Span::new(0, text.len() as u32)
}

/// The nodes that `printed` leads to and that lead to its subprogram: scopes, locations, variables and the
/// lists of them. Assignment ids may not be shared either.
fn own_nodes(source: &Source, subprogram: u32, printed: &str) -> BTreeMap<u32, Span> {
    let text = source.text;
    let mut work: Vec<_> = references(printed, whole(printed)).map(|(_, number)| number).collect();
    let (mut local, mut users, mut tainted) =
        (HashMap::new(), HashMap::<u32, Vec<u32>>::new(), vec![subprogram]);
    while let Some(number) = work.pop() {
        let Some(node) = source.metadata.node(number).filter(|_| !local.contains_key(&number)) else {
            continue;
        };
        match tokens(text, node)
            .find(|token| token.kind != Kind::Word)
            .map_or("", |token| token.span.of(text))
        {
            "!DIAssignID" => tainted.push(number),
            "!"
            | "!DILocation"
            | "!DILexicalBlock"
            | "!DILexicalBlockFile"
            | "!DILocalVariable"
            | "!DILabel"
            | "!DIImportedEntity" => {}
            _ if number == subprogram => {}
            _ => continue,
        }
        local.insert(number, node);
        for (_, part) in references(text, node) {
            users.entry(part).or_default().push(number);
            work.push(part);
        }
    }
    let mut own = BTreeMap::new();
    while let Some(number) = tainted.pop() {
        if let Some(node) = local.remove(&number) {
            own.insert(number, node);
            tainted.extend(users.remove(&number).unwrap_or_default());
        }
    }
    own
}

fn renumber(text: &str, numbers: &HashMap<u32, u64>) -> String {
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    for (span, number) in references(text, whole(text)) {
        if let Some(new) = numbers.get(&number) {
            result += Span::new(at, span.start).of(text);
            result += &format!("!{new}");
            at = span.end;
        }
    }
    result + &text[at as usize..]
}
