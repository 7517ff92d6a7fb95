//! A line on the terminal that says what a long run is doing.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arcsat::Progress;

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

struct Line {
    /// `None` while the terminal is in other use.
    doing: Option<&'static str>,
    /// Functions done, and in all.
    count: Option<(usize, usize)>,
    /// How many characters are on the screen.
    width: usize,
}

static LINE: Mutex<Line> = Mutex::new(Line { doing: None, count: None, width: 0 });

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Line {
    fn draw(&mut self, text: &str) {
        // The run does not depend on its being seen.
        let _ = write!(io::stderr(), "{text:width$}\r", width = self.width);
        self.width = text.len();
    }
}

/// Whether anyone can see the line.
pub fn is_seen() -> bool {
    io::stderr().is_terminal()
}

/// Starts to draw the line.
pub fn start() {
    let start = Instant::now();
    let tick = move || {
        std::thread::sleep(PATIENCE);
        loop {
            let mut line = line();
            if let Some(doing) = line.doing {
                let count =
                    line.count.map_or(String::new(), |(done, all)| format!(" {done} of {all} functions"));
                line.draw(&format!("arcsat: {doing}{count}, {} s", start.elapsed().as_secs()));
            }
            drop(line);
            std::thread::sleep(TICK);
        }
    };
    if is_seen() {
        drop(std::thread::Builder::new().spawn(tick));
    }
}

pub fn show(doing: &'static str) {
    let mut line = line();
    (line.doing, line.count) = (Some(doing), None);
}

/// Shows how far an optimizer has come.
pub fn follow(progress: Progress) {
    match progress {
        Progress::Rewriting { done, total } => {
            let mut line = line();
            (line.doing, line.count) = (Some("rewritten"), Some((done, total)));
        }
        Progress::Checking => show("checking"),
        _ => show("analyzing"),
    }
}

/// Wipes the line, until there is something new to show.
pub fn hide() {
    let mut line = line();
    line.doing = None;
    if line.width > 0 {
        line.draw("");
    }
}
