//! A stand-in for the Codex desktop app: a page with real ProseMirror in headless Chromium, whose
//! submissions run on a real `codex app-server`, so that the rollouts are Codex's own.
//!
//! It fails the test, when dropped, if anything was typed or clicked where it should not be.

pub mod browser;
mod host;

use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};

use self::browser::{Browser, DebugPort};
use self::host::Host;
use crate::bridge::Bridge;

/// The title of the bound task, which is pinned.
pub const TITLE: &str = "Bridge";

pub struct App {
    /// The id of the task that the bridge is bound to.
    pub task: String,
    /// The id of a task that the bridge must leave alone.
    pub other_task: String,
    browser: Option<Browser>,
    port: DebugPort,
    host: Host,
    codex_home: PathBuf,
    profile: PathBuf,
}

impl App {
    /// Starts the app, and binds the bridge to its task by id from the bridge's next start.
    pub fn start(bridge: &mut Bridge) -> Self {
        Self::with_history_mode(bridge, "paginated")
    }

    /// `mode` is the dialect of the rollouts: `paginated` or `legacy`.
    pub fn with_history_mode(bridge: &mut Bridge, mode: &str) -> Self {
        let mut host = Host::start();
        host.start_codex(&bridge.codex_home());
        let titles = [TITLE, "Other"];
        let [task, other_task] = titles.map(|title| {
            let started = host.call_codex("thread/start", &json!({ "cwd": bridge.workspace(), "historyMode": mode }));
            let id = started["thread"]["id"].as_str().unwrap().to_owned();
            // Until its first turn, only a thread with a name has a rollout.
            host.call_codex("thread/name/set", &json!({ "threadId": id, "name": title }));
            id
        });
        let row = |id, title| json!({ "id": id, "title": title, "isPinned": true });
        let tasks = [row(&task, titles[0]), row(&other_task, titles[1])];
        host.state.change(|state| state.boot = json!({ "tasks": tasks, "shown": task }));

        let (codex_home, profile) = (bridge.codex_home(), bridge.root().join("chromium"));
        let mut app = Self { task, other_task, browser: None, port: DebugPort::bind(), host, codex_home, profile };
        app.open_main_window();
        bridge.set("codex.backend", "app").set("codex.task_id", &app.task).set("codex.page_url", &app.page_url());
        bridge.set("codex.debug_port", &app.port.address.port().to_string());
        app
    }

    fn open_main_window(&mut self) {
        self.browser = Some(Browser::start(&self.profile, &self.page_url()));
        self.desk("shown", Value::Null);
        self.restore_port();
    }

    pub fn page_url(&self) -> String {
        format!("{}/index.html", self.host.url())
    }

    /// An overlay and a website, each with a composer, listed before the main window.
    pub fn open_other_windows(&self) {
        for page in ["index.html?initialRoute=%2Favatar-overlay", "website.html"] {
            self.browser.as_ref().unwrap().open_window(&format!("{}/{page}", self.host.url()));
        }
    }

    /// Acts as the owner at the desk: see `desk` in `web/app.js`.
    #[track_caller]
    pub fn desk(&self, action: &str, argument: impl Into<Value>) -> Value {
        self.host.call_page(action, &argument.into())
    }

    /// A request to the app's own Codex.
    #[track_caller]
    pub fn call_codex(&self, method: &str, params: &Value) -> Value {
        self.host.call_codex(method, params)
    }

    /// Waits until the app has ended `count` turns since it started, and gives the last one's id.
    #[track_caller]
    pub fn await_turns(&self, count: usize) -> Value {
        self.host.await_turns(count)
    }

    /// When each message left the composer for Codex.
    pub fn submits(&self) -> Vec<Instant> {
        self.host.state.lock().submits.clone()
    }

    /// Waits until Codex has accepted the `number`th of [`Self::submits`], counting from 1.
    #[track_caller]
    pub fn submit(&self, number: usize) -> Instant {
        self.host.state.wait(|state| (state.accepted >= number).then(|| state.submits[number - 1])).expect("a submit")
    }

    /// The bound task's present rollout.
    pub fn rollout(&self) -> PathBuf {
        self.call_codex("thread/read", &json!({ "threadId": self.task }))["thread"]["path"].as_str().unwrap().into()
    }

    pub fn reload(&self) {
        let before = self.host.state.lock().pages_loaded;
        self.desk("reload", Value::Null);
        self.host.state.wait(|state| (state.pages_loaded > before).then_some(())).expect("the page to load");
    }

    /// The app runs on, out of the bridge's reach.
    pub fn lose_port(&self) {
        self.port.lead_to(None);
    }

    pub fn restore_port(&self) {
        self.port.lead_to(self.browser.as_ref().map(|browser| browser.port));
    }

    pub fn crash(&mut self) {
        self.lose_port();
        self.browser = None;
        self.host.end_codex(true);
    }

    /// After a crash. The app comes up on the other task.
    pub fn reopen(&mut self) {
        self.host.start_codex(&self.codex_home);
        self.call_codex("thread/resume", &json!({ "threadId": self.task, "excludeTurns": true }));
        self.host.state.change(|state| state.boot["shown"] = json!(self.other_task));
        self.open_main_window();
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let offences = self.host.state.lock().offences.clone();
        assert!(offences.is_empty() || std::thread::panicking(), "the stand-in saw {offences:?}");
    }
}
