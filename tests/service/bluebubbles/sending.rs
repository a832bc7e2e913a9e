//! Replies reach the chat once, whatever the server answers.

use testkit::bluebubbles::{BlueBubbles, Fault, PASSWORD};
use testkit::model::Step;

use super::*;
use crate::{MAY_BE_A_REPEAT, prompts};

#[test]
fn a_delivered_text_is_not_repeated_whatever_the_answer() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let faults = [Fault::ErrorAfterWrite, Fault::HangAfterWrite];
    chat.fail(SEND_TEXT, faults);
    for _ in faults {
        chat.exchange("hello", "echo: hello");
    }
    assert_eq!(transcript(&chat), ["echo: hello"; 2]);
    assert_eq!(bridge.get("/health/actors/bluebubbles")["healthy"], true);
}

#[test]
fn an_earlier_copy_is_not_taken_for_a_text_that_never_arrived() {
    let (chat, _bridge) = started(BlueBubbles::default(), NEVER);
    chat.exchange("hello", "echo: hello");
    chat.fail(SEND_TEXT, [Fault::Refuse(500, "Failed")]);
    chat.exchange("hello", "echo: hello");
    assert_eq!(transcript(&chat), ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"]);
}

#[test]
fn a_crash_in_mid_send_gives_no_second_copy_and_no_loop() {
    let (chat, mut bridge) = started(BlueBubbles::self_chat(), NEVER);
    chat.fail(SEND_TEXT, [Fault::HangAfterWrite]);
    chat.say("hello");
    chat.disconnect();
    chat.expect("echo: hello");
    bridge.kill();
    start(&chat, &mut bridge);
    assert_eq!(transcript(&chat), ["echo: hello"]);
    assert_eq!(prompts(&bridge), ["hello"]);
}

#[test]
fn a_long_answer_arrives_whole_in_unicode_styles_and_without_secrets() {
    let (chat, bridge) = started(BlueBubbles::self_chat(), NEVER);
    let lines = "A line of the answer.\n\n".repeat(500);
    let answer = format!("**See** [this](https://example.com/a)\n\n{lines}`{PASSWORD}` made-up%20pass%26word%2B1 end");
    bridge.model.script([Step::say(&answer)]);
    chat.exchange("tell me", "[secret] [secret] end");
    let texts = transcript(&chat);
    assert!(texts[0].starts_with("𝗦𝗲𝗲 this (https://example.com/a)\n"));
    assert!(texts.len() > 2 && texts.iter().all(|text| text.encode_utf16().count() <= 4000));
    assert_eq!(texts.concat().matches("A line of the answer.").count(), 500);
}

#[test]
fn an_approval_is_answered_in_words() {
    let (chat, bridge) = started(BlueBubbles::self_chat(), NEVER);
    bridge.model.script([Step::escalate("echo granted")]);
    chat.exchange("try it", "/approve");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_owned();
    assert!(chat.exchange(&format!("/approve {code}"), "tool said").text.contains("granted"));
}

#[test]
fn review_mode_sends_only_what_is_confirmed_and_only_to_the_chat_that_asked() {
    let (chat, mut bridge) = bound(BlueBubbles::default(), NEVER);
    start(&chat, bridge.set("bridge.mode", "review"));
    chat.say("hello");
    bridge.await_list("/pending", 1);
    assert!(chat.calls().iter().all(|call| call.route == QUERY || call.route.starts_with("GET")));
    assert_eq!(bridge.confirm("/pending/latest/send").0, 200);

    chat.say("again");
    bridge.await_list("/pending", 1);
    stop(&chat, &mut bridge);
    bridge.set("bluebubbles.chat_guid", "any;-;owner@example.com").launch();
    assert!(bridge.confirm("/pending/latest/send").1.to_string().contains("no longer the bound one"));
    assert_eq!(chat.texts(), ["echo: hello"]);
}
