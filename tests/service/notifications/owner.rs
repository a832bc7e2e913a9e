use serde_json::json;
use testkit::model::Request;

use super::{alert, await_newest, decide, event, post, started};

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
