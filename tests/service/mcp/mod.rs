//! `codex-bridge mcp`, driven by the official SDK.

mod failures;
mod reach;
mod stopping;
mod tools;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::mcp::McpClient;

/// The client comes last so that it is dropped first.
fn connected() -> (Bridge, McpClient) {
    let scratch = crate::bridge();
    let client = McpClient::official(&scratch, &[]);
    (scratch, client)
}

fn project(scratch: &Bridge, name: &str) -> PathBuf {
    let folder = scratch.root().join(name);
    assert!(std::process::Command::new("git").args(["init", "--quiet"]).arg(&folder).status().unwrap().success());
    fs::canonicalize(folder).unwrap()
}

fn question() -> Value {
    json!({ "prompt": "a private question" })
}

fn log_lines(scratch: &Bridge) -> Vec<Value> {
    scratch.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
