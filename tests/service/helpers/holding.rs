//! Messages wait for their context, and nothing else does.

use std::fs;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::model::Step;
use testkit::telegram::Telegram;

use super::{REPEAT, script};
use crate::{bound, prompts, transcript};

/// A bridge whose required helper waits for as long as the file `shut` exists.
fn gated() -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    let gate = format!("while [ -e shut ]; do touch waiting; sleep 0.02; done; {REPEAT}");
    let helpers = [script(&bridge, "gate", &gate, json!({ "required": true }))];
    bridge.set_helpers(&helpers).start();
    (chat, bridge)
}

fn stall_on(chat: &Telegram, bridge: &Bridge, text: &str) {
    fs::write(bridge.root().join("shut"), "").unwrap();
    chat.say(text);
    eventually("the helper to wait", || bridge.root().join("waiting").exists().then_some(()));
}

fn open_gate(bridge: &Bridge) {
    fs::remove_file(bridge.root().join("shut")).unwrap();
}

#[track_caller]
fn assert_each_prompt_has_its_own_context(bridge: &Bridge, expected: &[&str]) {
    assert_eq!(prompts(bridge), expected);
    for request in bridge.model.requests() {
        assert!(request.untrusted()[0].1.ends_with(&json!({ "given": { "query": request.prompt() } }).to_string()));
    }
}

#[test]
fn a_required_failure_is_told_once_retried_and_keeps_the_message() {
    let (chat, mut bridge) = bound("full");
    let failing = format!("[ -e mended ] || {{ echo >>tries; echo 'Not signed in' >&2; exit 1; }}; {REPEAT}");
    let helpers = [script(&bridge, "mail", &failing, json!({ "required": true }))];
    bridge.set_helpers(&helpers).start();
    chat.exchange("hello", "The required helper mail failed (exit status: 1). It said: Not signed in");
    let tries = bridge.root().join("tries");
    eventually("two retries", || (fs::read(&tries).unwrap().len() >= 3).then_some(()));
    assert!(bridge.cli_error(&["ask", "direct"]).contains("The required helper mail"));
    assert!(bridge.cli_error(&["helpers", "test", "mail"]).contains("It would hold the turn."));

    bridge.kill();
    bridge.launch();
    bridge.await_health("helper:mail", "code", "helper_failed");
    assert_eq!(prompts(&bridge), [""; 0]);
    fs::write(bridge.root().join("mended"), "").unwrap();
    chat.expect("echo: hello");
    assert_eq!(transcript(&chat).len(), 2);
    assert_each_prompt_has_its_own_context(&bridge, &["hello"]);
    bridge.await_ready();
}

#[test]
fn a_message_that_comes_meanwhile_gets_context_of_its_own() {
    let (chat, bridge) = gated();
    stall_on(&chat, &bridge, "first");
    chat.say("second");
    bridge.await_health("session", "queue_depth", 2);
    open_gate(&bridge);
    chat.expect("echo: second");
    assert_each_prompt_has_its_own_context(&bridge, &["first", "second"]);
}

#[test]
fn a_message_stopped_meanwhile_never_runs_or_lends_its_context() {
    let (chat, bridge) = gated();
    stall_on(&chat, &bridge, "regretted");
    chat.exchange("/stop", "");
    chat.say("wanted");
    chat.await_acknowledged();
    open_gate(&bridge);
    chat.expect("echo: wanted");
    assert_each_prompt_has_its_own_context(&bridge, &["wanted"]);
}

#[test]
fn approvals_and_stops_pass_a_steer_that_waits_for_its_context() {
    let (chat, bridge) = gated();
    bridge.model.script([Step::escalate("touch approved"), Step::Echo.held()]);
    let request = chat.exchange("work", "touch approved");
    stall_on(&chat, &bridge, "/steer differently");
    chat.press(&request, "Approve");
    bridge.model.request(2);
    assert!(bridge.workspace().join("approved").exists());
    chat.exchange("/stop", "Stopped");
    assert_eq!(bridge.get("/health/actors/helper:gate")["state"], "busy");
}
