//! What is particular to Sendblue. The rest is in the contract suite.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use testkit::contract::Provider;
use testkit::fake::Fault;
use testkit::files::PNG;
use testkit::model::Step;
use testkit::sendblue::{LINE, OWNER, POLL, SEND, STREAM, Sendblue};

use crate::contract::Case;
use crate::{MAY_BE_A_REPEAT, prompts};

/// With this interval, only the stream, a start or a failure makes the bridge poll.
const NEVER: &str = "1h";
const OFTEN: &str = "250ms";
const TYPING: &str = "POST send-typing-indicator";
const MARK_READ: &str = "POST mark-read";

fn bound(poll_interval: &str) -> Case<Sendblue> {
    let mut case = Case::new(Box::<Sendblue>::default());
    case.bridge.set("sendblue.poll_interval", poll_interval);
    case
}

fn started(poll_interval: &str) -> Case<Sendblue> {
    let mut case = bound(poll_interval);
    case.start();
    case
}

#[test]
fn sms_groups_other_lines_and_tapbacks_are_not_heard() {
    let case = started(NEVER);
    let Case { chat, bridge } = &case;
    for fields in [
        json!({ "service": "SMS" }),
        json!({ "service": "RCS" }),
        json!({ "service": null }),
        json!({ "was_downgraded": true }),
        json!({ "group_id": "a-group" }),
        json!({ "message_type": "group" }),
        json!({ "to_number": "+12025550101", "sendblue_number": "+12025550101" }),
        json!({ "content": "Liked “echo: hello”" }),
    ] {
        chat.deliver(&chat.message(&fields.to_string(), fields));
    }
    let sparse = json!({ "from_number": [OWNER], "to_number": [LINE], "group_id": null, "date_sent": null });
    chat.deliver(&chat.message("hello", sparse));
    chat.await_shown(0, "hello");
    assert_eq!(case.transcript(), ["echo: hello"]);
    assert_eq!(prompts(bridge), ["hello"]);
    assert_eq!(bridge.log().matches("did not come by iMessage").count(), 1);
}

#[test]
fn the_stream_wakes_the_poll_and_is_opened_again_with_nothing_missed() {
    let case = started(NEVER);
    let Case { chat, .. } = &case;
    chat.exchange("first", "echo: first");
    chat.exchange("second", "echo: second");
    chat.store(&chat.message("in the gap", json!({})), Timestamp::now());
    chat.rotate_stream();
    chat.await_shown(2, "echo: in the gap");
    chat.exchange("third", "echo: third");
}

#[test]
fn polling_alone_is_enough_and_finds_a_message_that_is_listed_late() {
    let mut case = bound(OFTEN);
    let Case { chat, bridge } = &mut case;
    chat.host().faults.add(STREAM, [Fault::Refuse(404, "Not found"); 100]);
    bridge.start();
    let (late, created_at) = (chat.message("written first", json!({})), Timestamp::now());
    let tomorrow = (Timestamp::now() + Duration::from_secs(86_400)).to_string();
    chat.deliver(&chat.message("written second", json!({ "date_sent": tomorrow })));
    chat.await_shown(0, "echo: written second");
    chat.store(&late, created_at);
    chat.await_shown(1, "echo: written first");
    bridge.await_ready();
}

#[test]
fn history_is_never_run_and_a_long_backlog_is_read_in_pages_from_the_stored_cursor() {
    let mut case = bound(NEVER);
    let Case { chat, bridge } = &mut case;
    let earlier = Timestamp::now() - Duration::from_secs(60);
    chat.store(&chat.message("history", json!({ "date_sent": earlier.to_string() })), earlier);
    bridge.start();
    bridge.stop();
    let missed: Vec<String> = (1..=250).map(|number| format!("missed {number}")).collect();
    let messages: Vec<_> = missed.iter().map(|text| chat.message(text, json!({}))).collect();
    messages.iter().for_each(|message| chat.deliver(message));
    chat.host().faults.add(POLL, [Fault::None, Fault::RateLimit(1)]);
    bridge.start();
    chat.await_shown(0, "missed 250");
    bridge.stop();
    let prompts = prompts(bridge).join("\n");
    assert_eq!(prompts.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>(), missed);

    let polls = chat.calls(POLL).len();
    bridge.start();
    let date = |value: &serde_json::Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let resumed_at = date(&chat.call(POLL, polls + 1)["created_at_gte"]);
    assert_eq!(resumed_at + Duration::from_secs(600), date(&messages[249]["date_sent"]));
}

#[test]
fn an_inline_reply_carries_its_quote() {
    let case = started(NEVER);
    let Case { chat, bridge } = &case;
    chat.exchange("first", "echo: first");
    chat.deliver(&chat.message("why?", json!({ "reply_to": { "message_handle": chat.last_sent_handle() } })));
    assert!(bridge.model.request(2).prompt().ends_with("\n> echo: first\n\nwhy?"));
}

#[test]
fn what_cannot_be_read_gets_a_notice() {
    let case = started(NEVER);
    let Case { chat, bridge } = &case;
    // Were this one fetched, it would be passed on.
    let plain_http = chat.store_file("a.png", PNG).replace("127.0.0.1", "localhost");
    for (fields, notice) in [
        (json!({ "media_url": chat.store_file("Audio.caf", b"caff") }), "Transcription is off"),
        (json!({ "media_url": plain_http }), "no HTTPS address"),
        (json!({ "message_type": "location" }), "Your location could not"),
        (json!({ "content": null }), "message of an unknown kind"),
    ] {
        chat.deliver(&chat.message("", fields));
        chat.await_shown(0, notice);
    }
    assert_eq!(prompts(bridge), [""; 0]);
}

#[test]
fn typing_and_read_marks_are_shown_in_full_mode_only() {
    let mut case = bound(NEVER);
    let Case { chat, bridge } = &mut case;
    bridge.set("bridge.mode", "review").start();
    chat.say("held");
    bridge.await_list("/pending", 1);
    bridge.stop();
    assert_eq!([TYPING, MARK_READ, SEND].map(|route| chat.calls(route).len()), [0; 3]);

    bridge.set("bridge.mode", "full").start();
    bridge.model.script([Step::Echo.held()]);
    chat.say("hello");
    chat.call(MARK_READ, 1);
    assert!(chat.call(TYPING, 1)["max_duration_ms"].is_u64());
    bridge.model.request(2);
    bridge.model.release();
}

#[test]
fn markdown_becomes_unicode_letters_unless_that_is_switched_off() {
    let mut case = started(NEVER);
    let Case { chat, bridge } = &mut case;
    let answer = Step::say("**Run `make all` or see https://example.com/a**");
    bridge.model.script([answer.clone(), answer]);
    assert_eq!(chat.exchange("how?", "make").text, "𝗥𝘂𝗻 make all 𝗼𝗿 𝘀𝗲𝗲 https://example.com/a");
    bridge.set("sendblue.unicode_styles", "false").restart();
    assert_eq!(chat.exchange("how?", "make").text, "Run make all or see https://example.com/a");

    // Each such letter counts twice towards the limit.
    bridge.set("sendblue.unicode_styles", "").restart();
    bridge.model.script([Step::say(&format!("**{}end**", "word ".repeat(1100)))]);
    chat.exchange("more", "𝗲𝗻𝗱");
    assert_eq!(case.transcript()[2..].concat(), "𝘄𝗼𝗿𝗱 ".repeat(1100) + "𝗲𝗻𝗱");
}

#[test]
fn a_failure_under_http_200_is_no_delivery() {
    let case = started(NEVER);
    let Case { chat, bridge } = &case;
    chat.fail_in_the_body("ERROR", 4001);
    chat.exchange("retried", "echo: retried");
    chat.fail_in_the_body("DECLINED", 4002);
    chat.exchange("refused", "may not have arrived");
    assert_eq!(bridge.await_list("/pending", 1)[0]["text"], "echo: refused");
    assert_eq!(case.transcript().len(), 2);
}

#[test]
fn a_queued_message_that_fails_later_is_reported_even_after_a_restart() {
    let mut case = started(OFTEN);
    let Case { chat, bridge } = &mut case;
    chat.exchange("retried", "echo: retried");
    chat.fail_afterwards("ERROR", 5003);
    chat.await_shown(0, "echo: retried");

    chat.exchange("lost", "echo: lost");
    bridge.stop();
    chat.fail_afterwards("ERROR", 10001);
    bridge.start();
    chat.await_shown(1, "(10001)");
    chat.exchange("/resend", "echo: lost");
    bridge.await_list("/pending", 0);
}

#[test]
fn an_earlier_copy_is_not_taken_for_a_text_that_never_arrived() {
    let case = started(NEVER);
    let Case { chat, .. } = &case;
    chat.exchange("hello", "echo: hello");
    chat.host().faults.add(SEND, [Fault::ServerError]);
    chat.exchange("hello", "echo: hello");
    assert_eq!(case.transcript(), ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"]);
}

#[test]
fn a_crash_just_after_sending_gives_no_second_copy() {
    let mut case = bound(NEVER);
    let Case { chat, bridge } = &mut case;
    bridge.set_variable("CODEX_BRIDGE_FAULT", "outbox.after_send=kill").start();
    chat.say("hello");
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    assert_eq!(case.transcript(), ["echo: hello"]);
}

#[test]
fn listing_gets_past_an_overlap_that_fills_a_round() {
    let mut case = started(OFTEN);
    case.bridge.stop();
    let now = Timestamp::now();
    // The fake's pages hold 80.
    (0..8000).for_each(|_| case.chat.store(&case.chat.message("", json!({ "service": "SMS" })), now));
    case.chat.store(&case.chat.message("behind them", json!({})), now);
    case.start();
    case.chat.await_shown(0, "echo: behind them");
}
