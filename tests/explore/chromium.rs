//! A headless Chromium, driven through its DevTools pipe. `CHROMIUM` may name the program.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1400,900";
/// Only a hung browser takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Browser {
    process: Child,
    commands: ChildStdin,
    messages: Receiver<Value>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    folder: TempDir,
}

impl Browser {
    /// Starts a browser on a page.
    pub fn open(page: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("page.html"), page).unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        // The pipe is descriptors 3 and 4, which a shell can set up without unsafe code.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (commands, replies) = (process.stdin.take().unwrap(), process.stdout.take().unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let mut replies = BufReader::new(replies).split(0).map_while(Result::ok);
            replies.try_for_each(|reply| sender.send(serde_json::from_slice(&reply).unwrap()))
        });
        let mut this =
            Self { process, commands, messages, session: Value::Null, calls: 0, events: Vec::new(), folder };
        let target = this.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        this.session =
            this.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"]
                .take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            this.call(&format!("{domain}.enable"), json!({}));
        }
        this.load("Page.navigate", json!({"url": this.address()}));
        this
    }

    fn address(&self) -> String {
        format!("file://{}", self.folder.path().join("page.html").display())
    }

    fn receive(&mut self) -> Value {
        self.messages.recv_timeout(PATIENCE).expect("Chromium is installed and answers")
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        write!(self.commands, "{request}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn load(&mut self, method: &str, params: Value) {
        let first = self.events.len();
        self.call(method, params);
        while !self.events[first..].iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    pub fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    /// The value of an expression, once the page has drawn.
    pub fn eval(&mut self, code: &str) -> Value {
        let expression = format!("new Promise(requestAnimationFrame).then(() => {code})");
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{code}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of all that a selector finds, a line for each.
    pub fn text(&mut self, selector: &str) -> String {
        let code =
            format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent).join('\\n')");
        self.eval(&code).as_str().unwrap().into()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// Clicks the first element that a selector finds with some text.
    pub fn click(&mut self, selector: &str, text: &str) {
        let element = format!(
            "[...document.querySelectorAll({selector:?})].find(it => it.textContent.includes({text:?}))"
        );
        let at = self.eval(&format!("{element}.getBoundingClientRect().toJSON()"));
        let middle = |start: &str, size: &str| at[start].as_f64().unwrap() + at[size].as_f64().unwrap() / 2.0;
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": middle("x", "width"), "y": middle("y", "height"), "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let text = if key.chars().count() == 1 { key } else { "" };
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
    }

    pub fn type_text(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }

    /// Every console message, exception and dialog so far, and every request but for the page itself.
    pub fn complaints(&mut self) -> Vec<&Value> {
        self.eval("0");
        let address = self.address();
        let complains = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => event["params"]["request"]["url"] != address,
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            method => method == "Page.javascriptDialogOpening",
        };
        self.events.iter().filter(complains).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Closing lets it finish writing its profile, so that the folder can go.
        let asked = write!(self.commands, "{}\0", json!({"id": 0, "method": "Browser.close"}));
        while asked.is_ok() && self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
