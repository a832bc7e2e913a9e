//! Too many calls, and calls that are too large.

use std::fs;

use serde_json::json;
use testkit::mcp::McpClient;
use testkit::model::Step;

use super::MIB;
use crate::bridge;

#[test]
fn a_seventeenth_call_waits_within_its_timeout() {
    let scratch = bridge();
    let mut client = McpClient::bare(&scratch);
    scratch.model.script(vec![Step::Echo.held(); 16]);
    let mut calls: Vec<u64> = (0..16).map(|_| client.begin("codex_ask", &json!({ "prompt": "early" }))).collect();
    scratch.model.request(16);
    calls.push(client.begin("codex_ask", &json!({ "prompt": "patient" })));
    assert!(client.failure("codex_ask", &json!({ "prompt": "hasty", "timeout_ms": 1000 })).contains("1000 ms"));
    assert_eq!(scratch.model.requests().len(), 16);
    scratch.model.release();
    assert!(calls.into_iter().all(|call| client.result(call)["isError"] == false));
}

#[test]
fn a_call_past_its_limits_does_not_run_and_a_long_list_of_changes_is_cut() {
    let scratch = bridge();
    let mut client = McpClient::bare(&scratch);
    client.begin("codex_ask", &json!({ "prompt": "huge", "model": "x".repeat(16 * MIB) }));
    assert!(client.failure("codex_ask", &json!({ "prompt": "long", "timeout_ms": 86_400_001 })).contains("86400000"));

    let folder = scratch.root().join("project");
    fs::create_dir(&folder).unwrap();
    scratch.model.script([Step::run("touch $(seq 1001)")]);
    let result = client.ok("codex_implement", &json!({ "spec": "many files", "working_directory": folder }));
    let listed = result["changed_files"].as_array().unwrap().len();
    assert_eq!((listed, &result["changed_files_complete"]), (1000, &json!(false)));
    assert_eq!(scratch.model.prompts().len(), 1);
}
