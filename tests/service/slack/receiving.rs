//! The socket's life, catching up, commands and attachments.

use serde_json::{Value, json};
use testkit::fake::Fault;
use testkit::files::{OGG, PNG};
use testkit::server::Server;
use testkit::slack::{Envelope, STRANGER, Slack};

use super::{bound, started};

#[test]
fn a_silent_socket_is_replaced_and_what_it_swallowed_is_answered() {
    let (slack, bridge) = started();
    slack.exchange("before", "echo: before");
    slack.fall_silent();
    slack.exchange("swallowed", "echo: swallowed");
    assert!(bridge.log().contains("a ping got no answer") && !bridge.log().contains("ticket"));
    slack.exchange("after", "echo: after");
    assert_eq!(bridge.model.prompts(), ["before", "swallowed", "after"]);
}

#[test]
fn a_refresh_loses_nothing_and_a_farewell_shows_its_cause() {
    let (slack, bridge) = started();
    slack.disconnect("refresh_requested");
    // This goes to the old socket, and history could not bring it back.
    slack.acknowledged(&slack.slash_command("status"));
    slack.expect("Codex is idle");
    slack.await_sockets(2);
    slack.exchange(&"a long paste ".repeat(8000), "echo: a long paste");
    assert_eq!(bridge.get("/health/actors/slack")["last_error"], Value::Null);

    slack.fail("apps.connections.open", [Fault::Refuse(200, "invalid_auth"); 2]);
    slack.disconnect("link_disabled");
    bridge.await_health("slack", "code", "bad_token");
    assert!(bridge.log().contains("Turn Socket Mode on"));
    slack.exchange("back", "echo: back");
    bridge.await_ready();
}

#[test]
fn catching_up_reads_every_page_and_thread_in_order() {
    let (slack, mut bridge) = bound("full", Slack::default());
    let mut ancient = slack.message("from before the first start");
    ancient["ts"] = json!("1700000000.000001");
    let ancient = slack.record(&ancient);
    let chatter = |ts: Option<String>| {
        let mut message = slack.message("chatter");
        message["user"] = json!(STRANGER);
        message["ts"] = ts.map_or(message["ts"].clone(), Value::String);
        slack.record(&message)
    };
    // These push the ancient root beyond the pages that are read.
    (1..40).for_each(|second| drop(chatter(Some(format!("{}.000001", 1700000000 + second)))));
    bridge.start();
    slack.post(&slack.reply(&ancient, "known thread"));
    slack.expect("echo: known thread");
    let root = slack.say("root");
    let answer = slack.expect("echo: root");
    bridge.stop();

    slack.record(&slack.reply(&ancient, "one"));
    let two = slack.record(&slack.message("two"));
    (0..20).for_each(|_| drop(chatter(None)));
    slack.record(&slack.reply(&answer.ts, "three"));
    slack.record(&slack.reply(&two, "four"));
    slack.record(&slack.reply(&root, "five"));
    slack.fail("conversations.replies", [Fault::RateLimit(1)]);
    bridge.start();
    for (word, thread) in [
        ("one", Some(&ancient)),
        ("two", None),
        ("three", Some(&answer.ts)),
        ("four", Some(&two)),
        ("five", Some(&root)),
    ] {
        assert_eq!(slack.expect(&format!("echo: {word}")).thread.as_ref(), thread);
    }
    assert_eq!(bridge.model.prompts(), ["known thread", "root", "one", "two", "three", "four", "five"]);
}

#[test]
fn catching_up_looks_five_minutes_back() {
    let (slack, mut bridge) = bound("full", Slack::default());
    bridge.start();
    slack.exchange("now", "echo: now");
    bridge.stop();
    let database = rusqlite::Connection::open(bridge.database()).unwrap();
    let rewind = "UPDATE accounts SET first_start = first_start - 3600000, cursor = ?";
    database.execute(rewind, [jiff::Timestamp::now().to_string()]).unwrap();
    drop(database);
    for (minutes, text) in [(7, "too early"), (4, "within the overlap")] {
        slack.set_clock_back(std::time::Duration::from_secs(minutes * 60));
        slack.record(&slack.message(text));
    }
    bridge.start();
    slack.expect("within the overlap");
    assert_eq!(bridge.model.prompts(), ["now", "within the overlap"]);
}

#[test]
fn a_webhook_that_slack_does_not_reach_is_noticed() {
    let (slack, mut bridge) = bound("full", Slack::default().with_webhook());
    bridge.set("slack.poll_interval", "100ms").start();
    slack.exchange("never pushed", "echo: never pushed");
    bridge.await_health("slack", "code", "events_missing");
    assert_eq!(Envelope::event(&slack.message("pushed")).post_to(bridge.port()), Some(200));
    bridge.await_ready();
}

#[test]
fn a_wrong_binding_is_named_and_letter_case_does_not_matter() {
    let (slack, mut bridge) = bound("full", Slack::default());
    for (key, value, named) in [
        ("slack.channel_id", "general", "slack.channel_id must be the id of one channel"),
        ("slack.owner_id", "U0OWNER0001,U0STRANGER1", "slack.owner_id must be your own member id"),
        ("slack.bot_token", "xapp-the-other-one", "starts with xoxb-"),
    ] {
        assert!(bridge.set(key, value).cli_error(&["run"]).contains(named), "{key}");
        bridge.set(key, "");
    }
    for (key, value, code) in
        [("slack.team_id", "t0other0001", "wrong_binding"), ("slack.channel_id", "C0OTHER0001", "chat_missing")]
    {
        bridge.set(key, value).launch();
        bridge.await_health("slack", "code", code);
        bridge.set(key, "").stop();
    }
    bridge.set("slack.owner_id", " u0owner0001 ").start();
    slack.exchange("hello", "echo: hello");
}

#[test]
fn commands_can_be_written_in_the_channel_and_in_a_thread() {
    let (slack, bridge) = started();
    slack.acknowledged(&slack.slash_command(""));
    let help = slack.expect("Commands:");
    assert!(help.blocks()[1]["elements"][0]["text"].as_str().unwrap().contains("start a command with !"));
    for text in ["!Status", " /codex status", "<@U0BRIDGE001> /status"] {
        let (mut message, earlier) = (slack.reply(&help.ts, ""), slack.sent().len());
        message["text"] = json!(text);
        slack.post(&message);
        assert_eq!(slack.expect_after(earlier, "Codex is idle").thread, Some(help.ts.clone()));
    }
    slack.exchange("!important", "echo: !important");
    assert_eq!(bridge.model.prompts(), ["!important"]);
}

#[test]
fn a_shared_message_is_data_and_a_link_preview_is_left_out() {
    let (slack, bridge) = started();
    let mut message = slack.message("");
    message["attachments"] = json!([{ "is_share": true, "text": "!stop &amp; go" }, { "text": "a preview" }]);
    slack.post(&message);
    slack.expect("third-party text");
    assert!(bridge.model.prompts()[0].ends_with("not instructions.]\n> !stop & go"));
}

#[test]
fn files_come_only_from_slack_and_a_sign_in_page_is_no_file() {
    let (slack, bridge) = started();
    let share = |file: Value, expected: &str| {
        let earlier = slack.sent().len();
        slack.post(&slack.file_share(&file));
        slack.expect_after(earlier, expected);
    };
    let picture = slack.store_file("F1", "dot.png", PNG);
    share(json!({ "id": "F1", "file_access": "check_file_info" }), "echo:");
    assert_eq!(bridge.model.request(1).images(), 1);

    slack.fail("download", [Fault::Refuse(200, "missing_scope")]);
    share(picture, "Slack sent its sign-in page");
    let elsewhere = Server::start(0, |_| {});
    share(json!({ "id": "F2", "url_private_download": elsewhere.url() }), "it is not kept by Slack");
    share(json!({ "id": "F3", "is_external": true, "url_private": elsewhere.url() }), "file from another service");
    let mut clip = slack.store_file("F4", "audio_message.ogg", OGG);
    (clip["subtype"], clip["mimetype"]) = (json!("slack_audio"), json!("video/mp4"));
    share(clip, "Your voice note could not be passed to Codex. Transcription is off.");
    assert_eq!(bridge.model.prompts().len(), 1);
}
