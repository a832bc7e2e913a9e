use std::fs;

use serde_json::json;
use testkit::app::App;
use testkit::model::Step;
use testkit::{eventually, process};

use super::{ALERT, SECRET, alert, await_newest, configured, decide, event, post, started};
use crate::transcript;

#[test]
fn codex_sends_or_suppresses_each_event_in_a_thread_of_its_own() {
    let (chat, mut bridge) = configured("full");
    bridge.set("notifications.instructions", "Green builds are noise.").start();
    bridge.model.script([decide("suppress", ""), alert()]);
    post(&bridge, &event(1));
    post(&bridge, &json!({ "source": "ci", "log": format!("red, with {SECRET}") }));
    chat.expect(ALERT);
    assert_eq!(transcript(&chat), [ALERT]);

    let (first, second) = (bridge.model.request(1), bridge.model.request(2));
    assert_ne!(first.thread(), second.thread());
    assert_eq!(second.0["text"]["format"]["schema"]["properties"]["decision"]["enum"], json!(["send", "suppress"]));
    assert!(second.prompt().contains("Green builds are noise."));
    assert!(second.texts("developer").concat().contains("<authority_1_AGENTS>"));
    let holders: Vec<_> = second.0["input"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|item| item.to_string().contains("red, with [secret]"))
        .collect();
    assert!(matches!(holders[..], [item] if item["type"] == "function_call_output"), "{holders:?}");
    assert!(!second.0.to_string().contains("build 1"));
    let saved =
        std::process::Command::new("grep").args(["-r", "red, with"]).arg(bridge.codex_home().join("sessions")).output();
    assert_eq!(saved.unwrap().status.code(), Some(1));
}

#[test]
fn whatever_keeps_codex_from_judging_the_owner_gets_an_excerpt() {
    let (chat, mut bridge) = started("full");
    let expect_excerpt = |id: u32, why: &str| {
        let sent = chat.expect(&format!("build {id} is red"));
        assert!(sent.text.starts_with("Notification from ci, not judged.") && sent.text.contains(why), "{}", sent.text);
    };
    bridge.model.script([
        Step::say("suppress"),
        Step::Error(429, json!({ "type": "usage_limit_reached" })),
        Step::Echo.held(),
    ]);
    post(&bridge, &event(1));
    expect_excerpt(1, "not a decision");
    post(&bridge, &event(2));
    expect_excerpt(2, "usage limit");

    bridge.set("notifications.timeout", "1s").restart();
    post(&bridge, &event(3));
    expect_excerpt(3, "within 1s");
    await_newest(&bridge, "state", "unjudged");
}

#[test]
fn no_event_reaches_the_model_without_valid_authority_files() {
    let (chat, bridge) = started("full");
    fs::remove_file(bridge.home().join("authority/SOUL.md")).unwrap();
    post(&bridge, &event(1));
    assert!(chat.expect("build 1 is red").text.contains("SOUL.md"));
    assert!(bridge.model.requests().is_empty());
}

#[test]
fn with_the_desktop_backend_a_codex_is_started_for_the_event_and_ended_when_idle() {
    let (chat, mut bridge) = configured("full");
    let _app = App::start(&mut bridge);
    bridge.start();
    assert!(process::descendants(bridge.pid()).is_empty());
    bridge.model.script([alert()]);
    post(&bridge, &event(1));
    chat.expect(ALERT);
    assert!(!process::descendants(bridge.pid()).is_empty());
    eventually("Codex to end", || process::descendants(bridge.pid()).is_empty().then_some(()));
}
