//! A client of `codex-bridge mcp`: through the official Python SDK, or on the bare pipes.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::bridge::Bridge;
use crate::{Observed, codex, python};

pub struct McpClient {
    child: Child,
    heard: Arc<Observed<Vec<Value>>>,
    last_id: u64,
}

/// The server's command line. Its log is that of `scratch`.
fn server(scratch: &Bridge, flags: &[&str]) -> Command {
    let mut command = scratch.command(&["mcp"]);
    if command.get_envs().all(|(name, _)| name != "CODEX_CLI_PATH") {
        command.env("CODEX_CLI_PATH", codex::binary());
    }
    command.args(flags);
    command
}

impl McpClient {
    pub fn official(scratch: &Bridge, flags: &[&str]) -> Self {
        let (server, mut command) = (server(scratch, flags), Command::new(python::interpreter()));
        command.args(["-I", "-X", "utf8"]).arg(codex::repository().join("testkit/python/mcp_client.py"));
        command.arg(server.get_program()).args(server.get_args()).current_dir(scratch.root());
        command.env_clear().envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Self::spawn(scratch, command)
    }

    /// Only here is [`Self::pid`] the server's own.
    pub fn bare(scratch: &Bridge) -> Self {
        let mut client = Self::spawn(scratch, server(scratch, &[]));
        let me = json!({ "name": "bare", "version": "0" });
        let id = client
            .request("initialize", &json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me }));
        client.result(id);
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    fn spawn(scratch: &Bridge, mut command: Command) -> Self {
        let log = File::options().create(true).append(true).open(scratch.root().join("log")).unwrap();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (lines, heard) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), Arc::<Observed<Vec<Value>>>::default());
        let shared = heard.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| shared.change(|heard| heard.push(serde_json::from_str(&line.unwrap()).unwrap())));
        });
        Self { child, heard, last_id: 0 }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    #[track_caller]
    pub fn result(&self, id: u64) -> Value {
        let response = self.heard.wait(|heard| heard.iter().rfind(|message| message["id"] == id).cloned());
        let mut response = response.expect("a response");
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let id = self.request("tools/list", &json!({}));
        self.result(id)["tools"].as_array().unwrap().clone()
    }

    pub fn begin(&mut self, tool: &str, arguments: &Value) -> u64 {
        self.request("tools/call", &json!({ "name": tool, "arguments": arguments }))
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        let id = self.begin(tool, arguments);
        self.result(id)
    }

    /// The structured result of a call that must succeed.
    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: &Value) -> Value {
        let mut result = self.call(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    /// The text of a call that must fail.
    #[track_caller]
    pub fn failure(&mut self, tool: &str, arguments: &Value) -> String {
        let result = self.call(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        text_of(&result)
    }

    #[track_caller]
    pub fn await_progress(&self, words: &str) {
        let says = |message: &Value| message["params"]["message"].as_str().is_some_and(|text| text.contains(words));
        self.heard.wait(|heard| heard.iter().any(says).then_some(())).expect("a progress notification");
    }

    /// Closes standard input and waits for the exit. True if that was clean.
    pub fn hang_up(&mut self) -> bool {
        self.child.wait().unwrap().success()
    }
}

pub fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap().iter();
    blocks.map(|block| block["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

impl Drop for McpClient {
    fn drop(&mut self) {
        self.hang_up();
    }
}
