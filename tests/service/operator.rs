//! The operator API's perimeter and errors, and the CLI over it.

use std::fs::File;

use serde_json::{Value, json};
use testkit::bridge::Ran;
use testkit::model::Step;

use crate::{bridge, started};

#[test]
fn only_health_and_ready_are_open_and_only_under_a_local_name() {
    let (_chat, bridge) = started("review");
    for path in ["/health", "/ready"] {
        assert_eq!(bridge.request(path, None, &[]), (200, json!({ "ok": true })));
    }
    let bearer = format!("Bearer {}", bridge.token());
    for path in [
        "/health/details",
        "/health/actors/store",
        "/ask",
        "/pending",
        "/pending/latest/send",
        "/approvals",
        "/transport-inbox/attention",
        "/x",
    ] {
        for headers in [&[][..], &[("authorization", &bearer[..bearer.len() - 1])]] {
            for body in [None, Some(&b"{}"[..])] {
                assert_eq!(bridge.request(path, body, headers).1["code"], "unauthorized", "{path}");
            }
        }
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1:1"] {
        for path in ["/health", "/pending", "/webhook/telegram"] {
            assert_eq!(
                bridge.request(path, None, &[("host", host), ("authorization", &bearer)]).0,
                403,
                "{host}{path}"
            );
        }
    }
}

#[test]
fn every_error_is_json_with_a_code_and_a_sentence() {
    let mut bridge = bridge();
    bridge.start();
    let too_long = json!({ "prompt": "é".repeat(1_000_001) }).to_string();
    for (path, body, status, code) in [
        ("/nowhere", None, 404, "not_found"),
        ("/ask", None, 405, "wrong_method"),
        ("/ask", Some("{"), 400, "invalid_request"),
        ("/ask", Some(r#"{"prompt":7}"#), 400, "invalid_request"),
        ("/ask", Some(r#"{"prompt":" "}"#), 400, "invalid_request"),
        ("/ask?wait_seconds=soon", Some(r#"{"prompt":"a"}"#), 400, "invalid_request"),
        ("/ask", Some(&too_long[..]), 413, "too_large"),
        ("/ask/unknown", None, 404, "not_found"),
        ("/health/actors/nobody", None, 404, "not_found"),
        ("/pending/latest/send", Some(r#"{"confirm":true}"#), 404, "not_found"),
        ("/pending/x/discard", Some(""), 404, "not_found"),
        ("/transport-inbox/x/retry", Some(r#"{"confirm":true}"#), 404, "not_found"),
        ("/approvals/x/approve", Some(""), 404, "not_found"),
        ("/webhook/telegram", Some("{}"), 404, "not_found"),
    ] {
        let (got, error) = bridge.operate(path, body.map(str::as_bytes));
        assert_eq!((got, error["code"].as_str()), (status, Some(code)), "{path}");
        assert!(error["message"].as_str().unwrap().ends_with('.') && error["fix"].is_string(), "{error}");
    }
    assert!(bridge.model.requests().is_empty());
}

#[test]
fn health_lists_every_actor() {
    let (_chat, bridge) = started("review");
    let details: Value = serde_json::from_str(&bridge.cli_ok(&["status", "--json"])).unwrap();
    let names: Vec<_> = details["actors"].as_array().unwrap().iter().map(|actor| actor["name"].clone()).collect();
    assert_eq!(
        names,
        [
            "telegram", "local", "helpers", "inbox", "media", "sessions", "session", "review", "outbox", "store",
            "activity"
        ]
    );
    assert!(bridge.cli_ok(&["status"]).contains("review mode"));
    assert!(bridge.cli_ok(&["api", "/health/actors/telegram"]).contains(r#""healthy": true"#));
    assert_eq!(bridge.cli(&["api", "/pending/1/send", r#"{"confirm":true}"#]).code, Some(1));
}

#[test]
fn ask_takes_words_or_a_prompt_at_the_limit_and_keeps_the_terminal_safe() {
    let mut bridge = bridge();
    let stopped = bridge.cli(&["ask", "hello"]);
    assert!(stopped.code == Some(3) && stopped.stderr.contains("not running"));
    bridge.start();
    assert_eq!(bridge.cli_ok(&["ask", "hello", "there"]), "echo: hello there\n");

    let prompt = "é".repeat(1_000_000);
    std::fs::write(bridge.root().join("prompt"), &prompt).unwrap();
    bridge.model.script([Step::say("\u{1b}[2Jread")]);
    let ran =
        Ran::from(bridge.command(&["ask"]).stdin(File::open(bridge.root().join("prompt")).unwrap()).output().unwrap());
    assert_eq!(ran.stdout, "\\u{1b}[2Jread\n");
    assert!(bridge.model.request(2).prompt() == prompt);
}

#[test]
fn a_failed_prompt_is_listed_and_can_be_retried_or_dismissed() {
    let mut bridge = bridge();
    bridge.start();
    let keys = ["one", "two"].map(|prompt| {
        bridge.model.script([Step::Error(500, json!({}))]);
        bridge.post("/ask", &json!({ "prompt": prompt })).1["key"].as_str().unwrap().to_owned()
    });
    assert!(keys.iter().all(|key| key.len() == 64 && bridge.cli_ok(&["inbox"]).contains(&key[..12])));
    bridge.cli_ok(&["inbox", "dismiss", &keys[0][..12]]);
    bridge.cli_ok(&["inbox", "retry", &keys[1][..12]]);
    assert_eq!(bridge.get(&format!("/ask/{}", keys[1]))["reply"], "echo: two");
    assert_eq!(bridge.cli_ok(&["inbox"]), "No message needs attention.\n");
}
