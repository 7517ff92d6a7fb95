//! The `arcsat` command as a user meets it: options, streams, exit codes and bad input.

#![cfg(feature = "cli")]

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A pair that can go, and an assignment that can fuse.
const ARC: &str = "\
declare @look(ptr) effects(reads)

function @pair(%x) {
    retain %x
    call notail @look(%x)
    release %x
    return
}

function @assign(%p, %x) {
    retain %x
    %old = load %p
    store %p, %x
    release precise %old
    return
}
";

const LLVM: &str = "\
; A pair that can go.
declare ptr @llvm.objc.retain(ptr)
declare void @llvm.objc.release(ptr)

define i8 @pair(ptr %x) {
  %1 = call ptr @llvm.objc.retain(ptr %x)
  %2 = load i8, ptr %1
  call void @llvm.objc.release(ptr %x)
  ret i8 %2
}
";

/// The pair is needed: without it, the call frees the object before the load.
const NEEDED: &str = "\
declare @new() -> owned ptr effects()

function @drop(%x: owned ptr) replaceable {
    release %x
    return
}

function @main() -> i64 {
    %x = call @new()
    retain %x
    call @drop(%x)
    %n: i64 = load %x
    release %x
    return %n
}
";

const UNSOUND: &str = "\
phase place

; Wrong: the site may need the object.
rule reckless: (release ?x (step ?i ?s)) => (step ?i (release ?x ?s))
";

/// A folder to run in, with the texts above as files.
struct Folder(TempDir);

#[derive(Debug, PartialEq)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in
            [("in.arc", ARC), ("in.ll", LLVM), ("needed.arc", NEEDED), ("unsound.rules", UNSOUND)]
        {
            folder.write(name, text);
        }
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arcsat"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line), "")
    }

    /// The output of a command that must succeed in silence.
    fn output(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!((ran.code, &*ran.err), (0, ""), "{line}");
        ran.out
    }
}

fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().expect("no signal ends the command"), out, err }
}

impl Ran {
    #[track_caller]
    fn fails(&self, code: i32, message: &str) {
        assert!(self.code == code && self.err.contains(message), "wanted {code} and `{message}`: {self:?}");
    }
}

#[test]
fn files_and_streams_give_the_same_result() {
    let folder = Folder::new();
    for (name, text) in [("in.arc", ARC), ("in.ll", LLVM)] {
        let result = folder.output(&format!("opt {name}"));
        assert!(!result.contains("    retain %x") && !result.contains("call ptr"), "{result}");
        assert_eq!(folder.output(&format!("opt {name} -o -")), result);
        assert_eq!(finish(&mut folder.command("opt -"), text).out, result);
        assert_eq!(folder.output(&format!("opt {name} -o out")), "");
        assert_eq!(folder.read("out"), result);
        folder.output(&format!("opt {name} -o {name}"));
        assert_eq!(folder.read(name), result);
    }
}

#[test]
fn passes_are_chosen_by_either_name() {
    let folder = Folder::new();
    folder.write("in.arc", ARC.replace("notail ", ""));
    let with = |passes: &str| folder.output(&format!("opt in.arc --passes {passes}"));
    let done = |passes| {
        let result = with(passes);
        [!result.contains("release %x"), result.contains("store_strong"), result.contains("call tail")]
    };
    assert_eq!(done("none"), [false, false, false]);
    assert_eq!(done("place"), [true, false, false]);
    assert_eq!(done("fuse"), [false, true, false]);
    assert_eq!(done("tail"), [false, false, true]);
    for (ours, theirs) in [("place", "objc-arc"), ("fuse", "objc-arc-contract"), ("tail", "tailcallelim")] {
        assert_eq!(with(ours), with(theirs));
    }
    assert_eq!(with("borrow,tail,fuse,place"), folder.output("opt in.arc"));
    assert_eq!(folder.output("opt in.ll --passes none"), LLVM);
}

#[test]
fn all_changes_come_from_rules() {
    let folder = Folder::new();
    assert_eq!(folder.output("opt in.arc --no-default-rules"), ARC);
    let mut line = String::from("opt in.arc --no-default-rules");
    for (name, text) in arcsat::DEFAULT_RULES {
        folder.write(name, text);
        line += &format!(" --rules {name}");
    }
    assert_eq!(folder.output(&line), folder.output("opt in.arc"));
}

#[test]
fn jobs_and_checking_do_not_change_a_sound_result() {
    let folder = Folder::new();
    let runtime = arcsat::runtime::Runtime::objc();
    folder.write("big.arc", arcsat::text::print(&arcsat::generate::module(3, &runtime, 200), &runtime));
    let result = folder.output("opt big.arc");
    for options in ["--jobs 1", "--jobs 2", "--jobs 100000", "--strict", "--no-check"] {
        assert_eq!(folder.output(&format!("opt big.arc {options}")), result, "{options}");
    }
}

#[test]
fn fuel_stops_after_that_many_changes() {
    let folder = Folder::new();
    let with = |fuel| folder.output(&format!("opt in.arc --passes place,fuse --fuel {fuel}"));
    assert_eq!([0, 1, 2].map(|fuel| with(fuel).matches("retain %x").count()), [2, 1, 0]);
    assert_eq!(with(99), folder.output("opt in.arc"));
}

#[test]
fn statistics_count_operations_and_rules() {
    let folder = Folder::new();
    let ran = folder.run("opt in.arc --stats --stats-json stats.json");
    assert_eq!((ran.code, &ran.out), (0, &folder.output("opt in.arc")));
    let rows: Vec<_> =
        ran.err.lines().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in ["retain 2 0", "release 2 0", "store_strong 0 1", "total 4 1", "store-strong 1"] {
        assert!(rows.iter().any(|it| it == row), "{row}: {rows:?}");
    }
    let json: serde_json::Value = serde_json::from_str(&folder.read("stats.json")).unwrap();
    assert_eq!(json["before"], serde_json::json!({ "retain": 2, "release": 2 }));
    assert_eq!(json["after"], serde_json::json!({ "store_strong": 1 }));
    assert_eq!(json["rules"]["store-strong"], 1);
    assert!(json["optimize_seconds"].is_f64());
}

#[test]
fn the_checker_stops_an_unsound_rule() {
    let folder = Folder::new();
    let line = "opt needed.arc --passes place --rules unsound.rules";
    let kept = folder.run(line);
    assert_eq!(kept.out, NEEDED);
    ["needed.arc: warning:", "@main", "reckless"].iter().for_each(|word| kept.fails(0, word));

    folder.write("out.arc", "old");
    folder.run(&format!("{line} --strict -o out.arc")).fails(1, "reckless");
    assert_eq!(folder.read("out.arc"), "old");

    folder.output(&format!("{line} --no-check -o out.arc"));
    folder.run("run out.arc").fails(1, "after free");
    folder.run("check needed.arc out.arc").fails(1, "@main");
}

#[test]
fn check_proves_results_and_locates_faults() {
    let folder = Folder::new();
    for (input, output) in [("in.arc", "out.arc"), ("in.ll", "out.ll")] {
        folder.output(&format!("opt {input} -o {output}"));
        assert_eq!(folder.output(&format!("check {input} {output}")), "proven\n");
    }
    folder.write(
        "out.arc",
        NEEDED.replace("    retain %x\n", "").replace("    release %x\n    return %n", "    return %n"),
    );
    let ran = folder.run("check needed.arc out.arc");
    ["@main", "line 11", "path: entry"].iter().for_each(|word| ran.fails(1, word));
    folder.write("out.ll", LLVM.replace("  call void @llvm.objc.release(ptr %x)\n", ""));
    folder.run("check in.ll out.ll").fails(1, "@pair");
    folder.write("out.ll", "define");
    folder.run("check in.ll out.ll").fails(2, "out.ll:1:");
}

#[test]
fn run_counts_operations_and_reports_faults() {
    let folder = Folder::new();
    assert!(folder.output("run needed.arc").contains("3 operations"));
    folder.write("leak.arc", NEEDED.replace("    release %x\n    return %n", "    return %n"));
    folder.run("run leak.arc").fails(1, "leak");
    folder.write("twice.arc", NEEDED.replace("    return %n", "    release %x\n    return %n"));
    folder.run("run twice.arc").fails(1, "line 14");
    folder.write("spin.arc", "function @f() {\n jump again\nagain:\n jump again\n}");
    folder.run("run spin.arc --steps 100").fails(1, "step");
    folder.write("next.arc", "function @f(%n: i64) -> i64 {\n %m = add %n, 1\n return %m\n}");
    assert!(folder.output("run next.arc -43").contains("-42"));
    folder.run("run in.arc").fails(2, "--entry");
    assert!(folder.output("run in.arc --entry pair").contains("2 operations"));
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new();
    for (line, message) in [
        ("", "Usage"),
        ("opt", "<IN>"),
        ("opt in.arc --passes place,plaice", "unknown pass `plaice`"),
        ("opt in.arc --jobs 0", "--jobs"),
        ("opt in.arc --fuel lots", "--fuel"),
        ("opt in.arc --strict --no-check", "--no-check"),
        ("opt absent.ll", "cannot read absent.ll"),
        ("opt .", "cannot read ."),
        ("opt in.arc --rules absent.rules", "cannot read absent.rules"),
        ("opt in.arc --rules in.arc", "in.arc:1:1: error:"),
        ("opt in.arc --runtime in.arc", "in.arc:1:"),
        ("opt in.arc -o absent/out.arc", "cannot write absent/out.arc"),
        ("opt in.arc -o .", "cannot write ."),
        ("opt in.arc --stats-json absent/stats.json", "cannot write absent/stats.json"),
        ("check in.arc", "<AFTER>"),
    ] {
        let ran = folder.run(line);
        ran.fails(2, message);
        assert_eq!(ran.out, "", "{line}");
    }
    assert!(folder.output("--version").contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn bad_input_is_located_and_leaves_the_output_alone() {
    let folder = Folder::new();
    folder.write("out", "old");
    let mut messages = String::new();
    for (name, contents) in [
        ("cut.ll", LLVM[..LLVM.find("i8, ptr").unwrap()].into()),
        ("cut.arc", ARC[..ARC.find("%old").unwrap()].into()),
        ("label.ll", LLVM.replace("ret i8 %2", "br label %absent").into()),
        ("label.arc", ARC.replacen("return", "jump absent", 1).into()),
        ("value.ll", LLVM.replace("ret i8 %2", "ret i8 %absent").into()),
        ("value.arc", ARC.replace("release %x", "release %absent").into()),
        ("order.arc", ARC.replace("retain %x\n    %old", "retain %old\n    %old").into()),
        ("prose.ll", "Dear reader,\nthis is no IR.\n".into()),
        ("prose.arc", "Dear reader,\nthis is no IR.\n".into()),
        ("source.m", "#import <Foundation/Foundation.h>\n".into()),
        ("latin1.ll", b"; ok\n; caf\xe9\n".to_vec()),
        ("bitcode.bc", b"BC\xc0\xde\x35\x14\0\0".to_vec()),
        ("wrapped.ll", b"\xde\xc0\x17\x0b\0\0\0\0".to_vec()),
        ("typed.ll", "define i8* @f(i8* %x) {\n  ret i8* %x\n}\n".into()),
    ] {
        folder.write(name, contents);
        let files = folder.file_count();
        let ran = folder.run(&format!("opt {name} -o out"));
        ran.fails(2, name);
        assert_eq!((&*folder.read("out"), folder.file_count()), ("old", files));
        messages += &ran.err;
    }
    messages += &finish(&mut folder.command("opt -"), "define void @f() {\n  ret").err;
    insta::assert_snapshot!(messages, @r"
    cut.ll:5:25: error: the file ends before this `{` is closed
    cut.arc:12:5: error: expected `}`, found the end of the file
    label.ll:9:12: error: `%absent` is not defined
    label.arc:7:10: error: there is no label absent
    value.ll:9:10: error: `%absent` is not defined
    value.arc:6:13: error: %absent is not defined
    order.arc:11:5: error: %old is not defined on every path to here
    prose.ll:1:1: error: expected LLVM IR, such as `define`, `declare` or a global, found `Dear`
    prose.arc:1:1: error: expected `function`, `declare` or `global`, found `Dear`
    source.m:1:1: error: expected LLVM IR, such as `define`, `declare` or a global, found `#import`
    latin1.ll:2:6: error: this is not UTF-8 text
    bitcode.bc:1:1: error: this is LLVM bitcode; convert it to text with `opt -S IN -o OUT.ll`
    wrapped.ll:1:1: error: this is LLVM bitcode; convert it to text with `opt -S IN -o OUT.ll`
    typed.ll:1:8: error: typed pointers are not supported; convert the file with `opt -S IN -o OUT.ll` (LLVM 17 or later)
    <stdin>:1:18: error: the file ends before this `{` is closed
    ");
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let folder = Folder::new();
    let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace("  ", "\t").replace('\n', "\r\n"));
    let words =
        |text: String| text.replace('\u{feff}', "").split_whitespace().map(String::from).collect::<Vec<_>>();
    for (name, text) in [("in.arc", ARC), ("in.ll", LLVM)] {
        let expected = words(folder.output(&format!("opt {name}")));
        folder.write(name, saved(text));
        assert_eq!(words(folder.output(&format!("opt {name}"))), expected);
        assert_eq!(words(finish(&mut folder.command("opt -"), &saved(text)).out), expected);
    }
    assert_eq!(folder.output("opt in.ll --passes none"), saved(LLVM));
    folder.write("unsound.rules", saved(UNSOUND));
    folder.run("opt needed.arc --rules unsound.rules --strict").fails(1, "reckless");
    folder.write("empty.ll", "");
    assert_eq!(folder.output("opt empty.ll"), "");
}

#[test]
#[cfg(unix)]
fn a_long_run_shows_progress_on_a_terminal_and_wipes_it() {
    use std::io::{BufRead, BufReader};

    let folder = Folder::new();
    // More than a pipe holds, so the run lasts until its output is read.
    let padding = format!("; {}\n", "-".repeat(1 << 21));
    folder.write("long.ll", padding + LLVM);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let child = folder.command("opt long.ll").stderr(terminal.slave).spawn().unwrap();
    let screen = BufReader::new(fs::File::from(terminal.master));
    let mut lines = screen.split(b'\r').map_while(Result::ok).map(|line| String::from_utf8(line).unwrap());
    assert!(lines.any(|line| line.starts_with("arcsat: writing, ")));

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stdout, folder.output("opt long.ll").as_bytes());
    assert!(lines.last().is_some_and(|line| line.trim().is_empty() && !line.is_empty()));
}

#[test]
fn a_closed_pipe_is_an_error() {
    let folder = Folder::new();
    for line in ["opt -", "run - --entry pair"] {
        // The command reads to the end before it writes, so the pipe is closed by then.
        let mut child = folder.command(line).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(ARC.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(output.stderr.starts_with(b"error: cannot write the output"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let folder = Folder::new();
    let full = || fs::File::options().write(true).open("/dev/full").unwrap();
    folder.run("opt in.ll -o /dev/full").fails(2, "No space left");
    folder.run("opt in.ll --stats-json /dev/full").fails(2, "No space left");
    for line in ["opt in.ll", "check in.ll in.ll", "run needed.arc"] {
        finish(folder.command(line).stdout(full()), "").fails(2, "No space left");
    }
    assert_eq!(finish(folder.command("opt in.ll --stats").stderr(full()), "").code, 2);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_halfway_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("in.ll", LLVM.to_owned() + &"; padding\n".repeat(1000));
    folder.write("out.ll", "old");
    let files = folder.file_count();
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec \"$0\" opt in.ll -o out.ll",
        env!("CARGO_BIN_EXE_arcsat"),
    ]);
    shell.current_dir(folder.0.path()).stdin(Stdio::piped()).stderr(Stdio::piped());
    finish(&mut shell, "").fails(2, "cannot write out.ll");
    assert_eq!((&*folder.read("out.ll"), folder.file_count()), ("old", files));
}

#[test]
#[cfg(unix)]
fn a_replaced_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let [target, link] = ["target", "link"].map(|name| folder.0.path().join(name));
    folder.write("target", "old");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    folder.output("opt in.ll -o link");
    assert!(link.is_symlink());
    assert_eq!(folder.read("target"), folder.output("opt in.ll"));
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
