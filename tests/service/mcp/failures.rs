use std::fs;

use serde_json::json;
use testkit::mcp::{McpClient, text_of};
use testkit::model::Step;
use testkit::process::{self, Signal};

use super::{connected, log_lines, question};

#[track_caller]
fn assert_failure(text: &str, class: &str, action: &str) {
    let said = text.lines().find_map(|line| line.strip_prefix("userAction: ")).unwrap_or_default();
    assert!(text.starts_with(&format!("[{class}] ")) && said.contains(action), "{text}");
}

#[test]
fn a_missing_codex_is_not_found() {
    let mut scratch = crate::bridge();
    scratch.set_variable("CODEX_CLI_PATH", "./nowhere/codex");
    let mut client = McpClient::official(&scratch, &[]);
    assert_failure(&client.failure("codex_ask", &question()), "CODEX_NOT_FOUND", "CODEX_CLI_PATH");
    let status = client.ok("codex_status", &json!({}));
    assert_eq!(status["ready"], false);
    assert_failure(status["warning"].as_str().unwrap(), "CODEX_NOT_FOUND", "npm install");
}

#[test]
fn signing_in_takes_effect_without_a_restart() {
    let (scratch, mut client) = connected();
    scratch.configure_codex(|config| config + "requires_openai_auth = true\n");
    assert_failure(&client.failure("codex_ask", &question()), "CODEX_NOT_AUTHENTICATED", "codex login");
    assert_eq!(client.ok("codex_status", &json!({}))["auth"], "signed_out");
    assert!(scratch.model.requests().is_empty());

    let stored = scratch.codex_home().join("auth.json");
    fs::write(&stored, r#"{"OPENAI_API_KEY":"sk-example"}"#).unwrap();
    assert_eq!(client.ok("codex_status", &json!({}))["auth"], "apiKey");
    client.ok("codex_ask", &question());
    fs::remove_file(stored).unwrap();
    assert_failure(&client.failure("codex_ask", &question()), "CODEX_NOT_AUTHENTICATED", "codex login");
}

#[test]
fn the_models_failures_have_their_classes() {
    let (scratch, mut client) = connected();
    let error = |status, kind: &str| {
        Step::Error(status, json!({ "type": kind, "code": kind, "message": "a private question" }))
    };
    let cases = [
        (error(401, "invalid_api_key"), "CODEX_NOT_AUTHENTICATED", "codex login"),
        (error(429, "rate_limit"), "CODEX_RATE_LIMITED", "Wait"),
        (error(429, "usage_limit_reached"), "CODEX_RATE_LIMITED", "Wait"),
        (error(404, "model_not_found"), "CODEX_FAILED", "config.toml"),
        (error(500, "server_error"), "CODEX_FAILED", "passes"),
        (Step::Items(vec![]), "CODEX_PARSE_ERROR", "Call again"),
        (Step::say("Looks fine to me"), "CODEX_PARSE_ERROR", "output schemas"),
    ];
    for (step, class, action) in cases {
        scratch.model.script([step]);
        assert_failure(&client.failure("codex_review", &json!({ "diff": "a private question" })), class, action);
        assert_eq!(log_lines(&scratch).last().unwrap()["errorClass"], class);
    }
    assert!(!scratch.log().contains("private"));
}

#[test]
fn the_timeout_comes_from_the_call_or_the_environment() {
    let mut scratch = crate::bridge();
    scratch.set_variable("CODEX_MCP_TIMEOUT_MS", "soon");
    assert!(scratch.cli_error(&["mcp"]).contains("CODEX_MCP_TIMEOUT_MS must be"));
    scratch.set_variable("CODEX_MCP_TIMEOUT_MS", " 1 ");
    let mut client = McpClient::official(&scratch, &[]);
    assert_failure(&client.failure("codex_ask", &question()), "CODEX_TIMEOUT", "CODEX_MCP_TIMEOUT_MS");
    client.ok("codex_ask", &json!({ "prompt": "x", "timeout_ms": 60_000 }));
}

#[test]
fn a_broken_config_and_a_crash_fail_only_while_they_last() {
    let scratch = crate::bridge();
    let mut client = McpClient::bare(&scratch);
    scratch.configure_codex(|config| config + "not toml");
    assert_failure(&client.failure("codex_ask", &question()), "CODEX_FAILED", "config.toml");
    scratch.configure_codex(|config| config);
    testkit::eventually("Codex to end", || process::descendants(client.pid()).is_empty().then_some(()));

    scratch.model.script([Step::Echo.held()]);
    let call = client.begin("codex_ask", &question());
    scratch.model.request(1);
    process::signal(process::descendants(client.pid())[0].0, Signal::KILL);
    assert_failure(&text_of(&client.result(call)), "CODEX_FAILED", "Call again");
    client.ok("codex_ask", &question());
}

#[test]
fn bad_arguments_are_named() {
    let (scratch, mut client) = connected();
    for (arguments, named) in [
        (json!({}), "prompt"),
        (json!({ "prompt": " " }), "`prompt` is empty"),
        (json!({ "prompt": "x", "timeout_ms": 0 }), "`timeout_ms` must be"),
        (json!({ "prompt": "x", "working_directory": "nowhere" }), "\"nowhere\" cannot be used"),
        (json!({ "prompt": "x", "context_files": vec!["a"; 201] }), "the limit is 200"),
        (json!({ "prompt": "x".repeat(1_000_001) }), "the limit is 1000000"),
    ] {
        let refusal = client.failure("codex_ask", &arguments);
        assert!(refusal.contains(named), "{refusal}");
    }
    assert!(scratch.model.requests().is_empty());
}

#[test]
fn an_unknown_session_leaves_the_warm_codex_in_place() {
    let scratch = crate::bridge();
    let mut client = McpClient::bare(&scratch);
    client.ok("codex_ask", &question());
    let codex = process::descendants(client.pid())[0].0;
    let unknown = json!({ "prompt": "x", "session_id": "01a2d757-204b-7033-87ce-c15698136435" });
    assert!(client.failure("codex_ask", &unknown).contains("No earlier call"));
    client.ok("codex_ask", &question());
    let running = process::descendants(client.pid());
    let servers = running.iter().filter(|(_, command)| command.ends_with("app-server"));
    assert_eq!(Vec::from_iter(servers.map(|(pid, _)| *pid)), [codex]);
}
