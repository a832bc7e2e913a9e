//! Review mode: nothing reaches a provider until the operator confirms it.

use serde_json::json;
use testkit::model::Step;
use testkit::telegram::{Fault, Telegram, capture};

use crate::{MAY_BE_A_REPEAT, bound, started};

fn writes(chat: &Telegram) -> Vec<String> {
    chat.calls().into_iter().map(|call| call.method).filter(|method| !method.starts_with("get")).collect()
}

#[test]
fn by_default_nothing_at_all_is_sent_and_replies_survive_a_crash() {
    let (chat, mut bridge) = bound("");
    bridge.start();
    chat.deliver([chat.message("/help"), capture("10-callback-query"), chat.message("hello")]);
    bridge.await_list("/pending", 3);
    chat.deliver([chat.message("/resend"), capture("07-voice")]);
    bridge.await_list("/pending", 5);
    bridge.kill();
    assert_eq!(writes(&chat), [""; 0]);
    bridge.set("bridge.mode", "full").start();
    assert_eq!(bridge.ask("direct"), "echo: direct");
    bridge.await_health("review", "queue_depth", 5);
    chat.call("setMyCommands", 1);
    assert_eq!(writes(&chat), ["setMyCommands"]);
}

#[test]
fn confirming_twice_sends_once_and_never_the_reply_before() {
    let (chat, bridge) = started("review");
    for (text, waiting) in [("one", 1), ("two", 2)] {
        chat.say(text);
        bridge.await_list("/pending", waiting);
    }
    assert_eq!(bridge.post("/pending/latest/send", &json!({ "confirm": "yes" })).1["code"], "confirmation_required");
    let fresh = std::thread::scope(|scope| {
        let racers = [(); 4].map(|()| scope.spawn(|| bridge.confirm("/pending/latest/send").1));
        racers.into_iter().map(|racer| racer.join().unwrap()).filter(|sent| sent["already_confirmed"] == false).count()
    });
    assert_eq!(fresh, 1);
    assert!(bridge.cli_ok(&["pending", "send", "2"]).contains("not sent again"));
    assert_eq!(writes(&chat), ["sendMessage"]);
    assert_eq!(chat.texts(), ["echo: two"]);
    assert!(bridge.cli_ok(&["pending"]).contains("echo: one"));
}

#[test]
fn a_reply_can_be_edited_or_discarded() {
    let (chat, bridge) = started("review");
    chat.deliver([chat.message("/help"), chat.message("hello")]);
    bridge.await_list("/pending", 2);
    bridge.cli_ok(&["pending", "discard", "1"]);
    assert!(bridge.cli_error(&["pending", "send", "1"]).contains("discarded"));
    assert_eq!(bridge.post("/pending/2/edit", &json!({ "text": " " })).0, 400);
    bridge.cli_ok(&["pending", "edit", "2", "**Better**", "words"]);
    assert_eq!(bridge.cli_ok(&["pending", "send"]), "Sent reply 2.\n");
    assert_eq!(bridge.post("/pending/2/edit", &json!({ "text": "late" })).0, 409);
    assert_eq!(chat.texts(), ["Better words"]);
    assert_eq!(chat.sent()[0].styled("bold"), ["Better"]);
}

#[test]
fn an_uncertain_send_waits_for_the_operator() {
    let (chat, bridge) = started("review");
    chat.say("hi");
    bridge.await_list("/pending", 1);
    chat.fail("sendMessage", [Fault::ResetAfterWrite]);
    assert_eq!(bridge.confirm("/pending/latest/send").1["state"], "unknown");
    assert_eq!(bridge.confirm("/pending/latest/send").1["already_confirmed"], true);
    chat.say("/resend");
    bridge.await_list("/pending", 2);
    assert_eq!(chat.texts(), ["echo: hi"]);
    assert_eq!(bridge.confirm("/pending/1/retry").1["state"], "sent");
    assert_eq!(chat.texts(), ["echo: hi", MAY_BE_A_REPEAT, "echo: hi"]);
}

#[test]
fn what_full_mode_had_queued_is_held_after_a_change_to_review() {
    let (chat, mut bridge) = started("full");
    chat.fail("sendMessage", [Fault::RateLimit(600)]);
    chat.say("hi");
    chat.call("sendMessage", 1);
    bridge.set("bridge.mode", "review").restart();
    assert_eq!(bridge.await_list("/pending", 1)[0]["state"], "pending");
}

#[test]
fn approvals_are_answered_through_the_api_and_their_prompt_is_withdrawn() {
    let (chat, bridge) = started("review");
    bridge.model.script([Step::escalate("touch made")]);
    chat.say("go");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_owned();
    chat.say("/approve");
    assert!(bridge.await_list("/pending", 2)[1]["text"].as_str().unwrap().contains("had not been shown"));
    assert!(bridge.cli_ok(&["approvals"]).contains("touch made"));
    bridge.cli_ok(&["approvals", "approve", &code]);
    assert!(bridge.cli_error(&["approvals", "deny", &code]).contains("already approved"));
    let kinds: Vec<_> = bridge.await_list("/pending", 2).into_iter().map(|reply| reply["kind"].clone()).collect();
    assert_eq!(kinds, ["notice", "answer"]);
    assert!(bridge.workspace().join("made").exists());
    assert_eq!(writes(&chat), [""; 0]);
}
