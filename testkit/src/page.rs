//! One of the bridge's pages in real Chromium, used through mouse and keyboard.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::app::browser;
use crate::{PATIENCE, codex};

pub struct Page {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// Every address that the page has asked for.
    pub requests: Vec<String>,
    /// Uncaught exceptions, and whatever the page's security policy had to stop.
    pub faults: Vec<String>,
    _profile: TempDir,
}

impl Page {
    pub fn open(url: &str, size: (u32, u32)) -> Self {
        let profile = TempDir::new_in(codex::repository().join("target/scratch")).unwrap();
        let chromium = browser::command(profile.path());
        // Chromium speaks on descriptors 3 and 4.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"#, "sh"]);
        command.arg(chromium.get_program()).args(chromium.get_args());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let (requests, faults) = Default::default();
        let mut page = Self { child, answers, session: Value::Null, calls: 0, requests, faults, _profile: profile };
        let target = page.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        page.session =
            page.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        for domain in ["Runtime", "Network", "Log"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.resize(size);
        page.go(url);
        page
    }

    /// A DevTools call. Only a navigation under way makes one fail, and then it gives `null`.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({ "id": self.calls, "method": method, "params": params });
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        self.child.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert!(
                bytes.pop().is_some(),
                "Chromium ended: run `scripts/require chromium`, or set CHROMIUM to its path"
            );
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            let params = &message["params"];
            match message["method"].as_str() {
                None if message["id"] == self.calls => {
                    assert!(message["error"].is_null() || message["error"]["code"] == -32000, "{method}: {message}");
                    return message["result"].take();
                }
                Some("Network.requestWillBeSent") => {
                    self.requests.push(params["request"]["url"].as_str().unwrap().into())
                }
                Some("Runtime.exceptionThrown") => self.faults.push(params.to_string()),
                Some("Log.entryAdded") if params["entry"]["source"] == "security" => {
                    self.faults.push(params.to_string())
                }
                _ => {}
            }
        }
    }

    pub fn go(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    pub fn resize(&mut self, (width, height): (u32, u32)) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// `$` and `$$` are at hand, as in the DevTools console. A script that throws gives `null`.
    pub fn eval(&mut self, script: &str) -> Value {
        let params =
            json!({ "expression": script, "returnByValue": true, "awaitPromise": true, "includeCommandLineAPI": true });
        self.call("Runtime.evaluate", params)["result"]["value"].clone()
    }

    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        let deadline = std::time::Instant::now() + PATIENCE;
        while self.eval(&format!("Boolean({condition})")) != true {
            assert!(std::time::Instant::now() < deadline, "never {condition}\n{}\n{:?}", self.text(), self.faults);
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
    }

    pub fn text(&mut self) -> String {
        self.eval("document.body.innerText").as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.until(&format!("document.body.innerText.includes({})", json!(text)));
    }

    /// Clicks the last visible button or link whose words begin with `label`.
    #[track_caller]
    pub fn click(&mut self, label: &str) {
        let control = format!(
            "$$('button:enabled, a').findLast((it) => it.checkVisibility() && it.innerText.startsWith({}))",
            json!(label)
        );
        self.until(&control);
        let mut event = self.eval(&format!(
            "{{ const it = {control}; it.scrollIntoView({{ block: 'nearest' }}); const box = it.getBoundingClientRect();
                ({{ x: box.x + box.width / 2, y: box.y + box.height / 2, button: 'left', clickCount: 1 }}) }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            event["type"] = json!(kind);
            self.call("Input.dispatchMouseEvent", event.clone());
        }
    }

    pub fn scroll(&mut self, pixels: i32) {
        let wheel = json!({ "type": "mouseWheel", "x": 300, "y": 150, "deltaX": 0, "deltaY": pixels });
        self.call("Input.dispatchMouseEvent", wheel);
    }

    /// Into whatever has the focus.
    pub fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn press(&mut self, key: &str) {
        let codes = [("Tab", 9), ("Enter", 13), ("End", 35), ("Home", 36), ("ArrowDown", 40)];
        let (_, code) = codes.iter().find(|(name, _)| *name == key).expect("a listed key");
        for kind in ["keyDown", "keyUp"] {
            let text = if key == "Enter" && kind == "keyDown" { "\r" } else { "" };
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
    }

    /// Presses Tab until `condition` holds of `it`, the focused element.
    #[track_caller]
    pub fn tab_to(&mut self, condition: &str) {
        crate::eventually(condition, || {
            self.press("Tab");
            (self.eval(&format!("((it) => {condition})(document.activeElement)")) == true).then_some(())
        });
    }

    /// As if chosen in the page's file dialog.
    pub fn choose_file(&mut self, file: &Path) {
        let found = self.call("Runtime.evaluate", json!({ "expression": "document.querySelector('[type=file]')" }));
        self.call("DOM.setFileInputFiles", json!({ "objectId": found["result"]["objectId"], "files": [file] }));
    }

    pub fn screenshot(&mut self) -> Vec<u8> {
        BASE64_STANDARD.decode(self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap()).unwrap()
    }

    /// Nothing threw, nothing had to be blocked, and nothing was asked of any server but `origin`.
    #[track_caller]
    pub fn assert_sound(&mut self, origin: &str) {
        self.eval("0");
        assert_eq!(self.faults, [""; 0]);
        let is_own = |url: &str| url.starts_with("data:") || url.trim_start_matches("blob:").starts_with(origin);
        assert_eq!(self.requests.iter().find(|url| !is_own(url)), None);
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        browser::end_group(self.child.id());
        let _ = self.child.wait();
    }
}
