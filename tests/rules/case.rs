//! The files in `cases/`, and what an optimizer makes of them.
//!
//! A paragraph that starts with a comment starts a case, which is optimized as a module of its own, after the
//! declarations in `prelude.arc` or `prelude.ll`. A file's first paragraph may have the lines `; passes: LIST`
//! (else `place,fuse`) and `; runtime: lean[, early death]` (else Objective-C), and text for all its cases.

use std::path::Path;

use arcsat::llvm::{self, Finish};
use arcsat::runtime::Runtime;
use arcsat::{Builder, Optimizer, Passes, Report, generate, interp, ir::Module, text};
use similar::{ChangeTag, TextDiff};

pub struct File {
    pub name: String,
    pub cases: Vec<Case>,
    runtime: Runtime,
    passes: Passes,
}

pub struct Case {
    pub comment: String,
    /// The whole module, and how many of its lines all cases share.
    pub source: String,
    shared_lines: usize,
    pub is_llvm: bool,
}

pub struct Outcome {
    pub before: Module,
    pub after: Module,
    pub output: String,
    pub report: Report,
}

pub fn files() -> Vec<File> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules/cases");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| File::read(path)).collect()
}

impl File {
    pub fn read(path: &Path) -> Self {
        let (name, text) =
            (path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(path).unwrap());
        let is_llvm = name.ends_with(".ll");
        let mut parts = text.split("\n\n;");
        let head = parts.next().unwrap();
        let setting = |key| head.lines().find_map(|line| line.strip_prefix(key));
        let prelude = if is_llvm { include_str!("prelude.ll") } else { include_str!("prelude.arc") };
        let shared = format!("{head}\n{prelude}");
        let case = |part: &str| {
            let part = format!(";{}\n", part.trim_end());
            let comment: String = part.split_inclusive('\n').take_while(|it| it.starts_with(';')).collect();
            let source = format!("{shared}{}", &part[comment.len()..]);
            Case { comment, source, shared_lines: shared.lines().count(), is_llvm }
        };
        Self {
            name: name.into(),
            cases: parts.map(case).collect(),
            runtime: setting("; runtime: lean").map_or_else(Runtime::objc, |more| Runtime {
                early_death: more == ", early death",
                ..generate::lean_runtime()
            }),
            passes: setting("; passes: ").unwrap_or("place,fuse").parse().unwrap(),
        }
    }

    pub fn builder(&self) -> Builder {
        Optimizer::builder(self.runtime.clone()).passes(self.passes)
    }
}

impl Case {
    pub fn run(&self, optimizer: &Optimizer) -> Outcome {
        self.run_on(&self.source, optimizer)
    }

    /// Optimizes other text in this case's format.
    pub fn run_on(&self, text: &str, optimizer: &Optimizer) -> Outcome {
        let (runtime, passes) = (optimizer.runtime(), optimizer.passes());
        let read = match self.is_llvm {
            true => llvm::read(text, runtime).map(|(module, source)| (module, Some(source))),
            false => text::parse(text, runtime).map(|module| (module, None)),
        };
        let (before, source) = read.unwrap_or_else(|error| panic!("{}{error}", self.comment));
        let mut after = before.clone();
        let report = optimizer.run(&mut after).unwrap_or_else(|error| panic!("{}{error}", self.comment));
        let output = source.map_or_else(
            || text::print(&after, runtime),
            |source| {
                let (finish, mut bytes) = (Finish { marks: passes.place, contract: passes.fuse }, Vec::new());
                source.write(&after, runtime, finish, &mut bytes).unwrap();
                String::from_utf8(bytes).unwrap()
            },
        );
        Outcome { before, after, output, report }
    }

    /// The comment, the code with `-` and `+` on the lines that change, and what the report says.
    pub fn show(&self, optimizer: &Optimizer) -> String {
        let Outcome { before, after, output, report } = self.run(optimizer);
        let bodies = |module: &Module| -> String {
            let defined = module.functions.values().filter(|function| function.is_defined());
            defined.map(|function| text::print_function(module, function, optimizer.runtime())).collect()
        };
        let (before, after, hidden) = match self.is_llvm {
            true => (self.source.clone(), output, self.shared_lines),
            false => (bodies(&before), bodies(&after), 0),
        };
        let mut shown = self.comment.clone();
        for line in TextDiff::from_lines(&before, &after).iter_all_changes() {
            let is_shared = line.tag() == ChangeTag::Equal && line.old_index() < Some(hidden);
            if !is_shared && !line.value().trim().is_empty() {
                shown += &format!("{} {line}", line.tag());
            }
        }
        let rules = report.rules.into_keys().reduce(|list, rule| list + ", " + &rule);
        shown += &format!("=> {}\n", rules.as_deref().unwrap_or("no rule"));
        for function in report.functions {
            let budget = (!function.exact).then(|| "a budget ran out".into());
            function.notes.into_iter().chain(budget).for_each(|note| shown += &format!("=> {note}\n"));
        }
        shown
    }
}

impl Outcome {
    /// What the interpreter finds wrong, with the last function of the input as the entry. A case may be a
    /// fragment that cannot run alone, and then only the checker speaks for it.
    pub fn misbehaviour(&self, runtime: &Runtime) -> Option<interp::Difference> {
        let (entry, _) = self.before.functions.iter().rfind(|(_, function)| function.is_defined())?;
        (0..8).find_map(|seed| {
            let run = |module, handshake| {
                let arguments = vec![seed as i64 & 1, seed as i64 >> 1 & 1];
                let options = interp::Options { seed: Some(seed), handshake, step_limit: 2000, arguments };
                interp::run(module, runtime, entry, &options)
            };
            let original = run(&self.before, false);
            original.result.as_ref().ok()?;
            [false, true].into_iter().find_map(|on| interp::compare(&original, &run(&self.after, on)).err())
        })
    }
}
