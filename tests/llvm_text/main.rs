//! LLVM text in and out.

mod bad_input;
mod editor;
mod reading;
mod writing;

/// Every input, by name.
const INPUTS: [(&str, &str); 7] = [
    ("debug", include_str!("data/debug.ll")),
    ("effects", include_str!("data/effects.ll")),
    ("finish", include_str!("data/finish.ll")),
    ("funclets", include_str!("data/funclets.ll")),
    ("grammar", include_str!("data/grammar.ll")),
    ("handshake", include_str!("data/handshake.ll")),
    ("numbers", include_str!("data/numbers.ll")),
];

fn input(name: &str) -> &'static str {
    INPUTS.iter().find(|input| input.0 == name).expect("a known input").1
}

/// The same module without comments or line breaks.
fn on_one_line(text: &str) -> String {
    let code = |line: &str| {
        let mut quoted = false;
        let before_comment = |&c: &char| {
            quoted ^= c == '"';
            quoted || c != ';'
        };
        line.chars().take_while(before_comment).collect::<String>()
    };
    text.lines().map(|line| code(line).trim().to_owned()).collect::<Vec<_>>().join(" ")
}

/// The same module as a Windows editor might save it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.trim_end().replace("\n  ", "\n\t").replace('\n', "\r\n"))
}
