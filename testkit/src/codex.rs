//! The real Codex: where it is, an offline config for it, and a bare client.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The pinned native binary, fetched on first use.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| crate::fetched("fetch-codex"));
    &BINARY
}

/// With this `config.toml`, Codex connects to the model at `model_url` and to nothing else.
pub fn offline_config(model_url: &str) -> String {
    format!(
        r#"model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{model_url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
    )
}

/// `codex app-server` with nothing in between.
pub struct BareCodex {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl BareCodex {
    pub fn start(codex_home: &Path) -> Self {
        let mut command = Command::new(binary());
        command.arg("app-server").env_clear().env("CODEX_HOME", codex_home).env("HOME", codex_home.parent().unwrap());
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(codex_home);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut codex = Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        let hello =
            json!({ "clientInfo": { "name": "bare", "version": "0" }, "capabilities": { "experimentalApi": true } });
        codex.call("initialize", &hello);
        codex
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn call(&mut self, method: &str, params: &Value) -> Value {
        let line = format!("{}\n", json!({ "id": "call", "method": method, "params": params }));
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        let mut response = self.read_until(r#""id":"call""#);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    /// Does not wait for the turn's end.
    pub fn start_turn(&mut self, thread: &Value, text: &str) -> Value {
        self.call("turn/start", &json!({ "threadId": thread, "input": [{ "type": "text", "text": text }] }))
    }

    pub fn run_turn(&mut self, thread: &Value, text: &str) {
        self.start_turn(thread, text);
        self.read_until("turn/completed");
    }

    /// The next message whose line holds `marker`.
    pub fn read_until(&mut self, marker: &str) -> Value {
        let line = self.lines.by_ref().map(Result::unwrap).find(|line| line.contains(marker));
        serde_json::from_str(&line.expect("Codex to stay up")).unwrap()
    }
}

impl Drop for BareCodex {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
