use serde_json::json;
use testkit::model::{Request, Step};

use super::{ALERT, alert, await_newest, decide, event, post, started};

/// How often `words` are in the model's input, which must be as tool output each time.
fn as_data(request: &Request, words: &str) -> usize {
    let items = request.0["input"].as_array().unwrap().iter().filter(|item| item.to_string().contains(words));
    items.inspect(|item| assert_eq!(item["type"], "function_call_output")).count()
}

#[test]
fn what_was_sent_is_data_for_the_owners_next_turn_once() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([decide("suppress", "Never shown."), alert()]);
    post(&bridge, &event(1));
    post(&bridge, &event(2));
    await_newest(&bridge, "delivery", "sent");
    bridge.ask("from a script");
    assert_eq!(as_data(&bridge.model.request(3), "The build failed."), 0);

    bridge.set_variable("CODEX_BRIDGE_FAULT", "session.claimed=kill").restart();
    chat.say("why?");
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    chat.expect("echo: why?");
    chat.exchange("thanks", "echo: thanks");
    for request in [4, 5].map(|number| bridge.model.request(number)) {
        assert_eq!(["The build failed.", "Never shown.", "is red"].map(|words| as_data(&request, words)), [1, 0, 0]);
    }
}

#[test]
fn in_review_mode_it_waits_and_is_no_context_until_it_is_sent() {
    let (chat, bridge) = started("review");
    bridge.model.script([alert()]);
    post(&bridge, &event(1));
    let id = bridge.await_list("/pending", 1)[0]["id"].clone();
    chat.say("anything new?");
    assert_eq!(as_data(&bridge.model.request(2), "The build failed."), 0);
    assert!(chat.texts().is_empty());

    bridge.post(&format!("/pending/{id}/edit"), &json!({ "text": "As the operator put it." }));
    bridge.confirm(&format!("/pending/{id}/send"));
    chat.expect("As the operator put it.");
    chat.say("and now?");
    assert_eq!(as_data(&bridge.model.request(3), "As the operator put it."), 1);
}

#[test]
fn the_command_lists_them_by_count_and_source() {
    let (chat, bridge) = started("full");
    chat.exchange("/notifications", "no such notifications");
    bridge.model.script([decide("suppress", ""), alert()]);
    post(&bridge, &json!({ "source": "Backup", "summary": "all *fine*" }));
    post(&bridge, &event(2));
    chat.expect(ALERT);
    await_newest(&bridge, "delivery", "sent");
    assert!(!chat.exchange("/Notifications  1.", "sent: build 2 is red").text.contains("backup"));
    assert!(
        !chat.exchange("/notifications 5 Backup", "suppressed: all *fine* (by the rules)").text.contains("build 2")
    );
    assert_eq!(bridge.model.requests().len(), 2);
}

#[test]
fn a_pause_stops_the_judge_and_holds_events_across_a_restart() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::Echo.held(), alert(), decide("suppress", "")]);
    post(&bridge, &event(1));
    bridge.model.request(1);
    chat.exchange("/pause", "Paused");
    bridge.await_health("notifications", "state", "idle");
    bridge.restart();
    post(&bridge, &event(2));
    chat.exchange("/notifications", "waiting: build 1");
    assert!(bridge.get("/health/actors/notifications")["state"] == "idle" && bridge.model.requests().len() == 1);

    chat.say("/resume");
    chat.expect(ALERT);
    await_newest(&bridge, "state", "suppressed");
    let audit = bridge.get("/audit?kind=notification")["audit"].take();
    let rows: Vec<_> = audit.as_array().unwrap().iter().map(|row| json!([row["action"], row["detail"]])).collect();
    assert_eq!(
        json!(rows),
        json!([["suppressed", "2 from ci: by the rules"], ["forwarded", "1 from ci: by the rules"]])
    );
}

#[test]
fn a_notification_that_is_already_queued_waits_out_a_pause() {
    let (chat, bridge) = started("review");
    bridge.model.script([alert()]);
    post(&bridge, &event(1));
    bridge.await_list("/pending", 1);
    chat.say("/pause");
    for reply in bridge.await_list("/pending", 2) {
        bridge.confirm(&format!("/pending/{}/send", reply["id"]));
    }
    chat.expect("Paused");
    bridge.await_health("outbox", "state", "idle");
    assert_eq!(chat.texts().len(), 1);
    chat.say("/resume");
    chat.expect(ALERT);
}
