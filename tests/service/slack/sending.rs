//! Rich text, buttons, uploads, and sends whose answer was lost.

use serde_json::json;
use testkit::fake::Fault;
use testkit::files::PNG;
use testkit::model::Step;
use testkit::python;
use testkit::slack::{STRANGER, Slack, shown_text};

use super::{bound, started};
use crate::MAY_BE_A_REPEAT;
use crate::images::script_a_drawing;

#[test]
fn an_answer_keeps_its_styles_and_cannot_ping() {
    let (slack, bridge) = started();
    let answer = "Hi <!here> **b** `a<b` [c](https://example.com/?a&b) https://example.org\n\n> q\n\n```sh\n<@U0STRANGER1> &&\n```";
    bridge.model.script([Step::say(answer)]);
    let asked = slack.say("hello");
    let text = |text: &str| json!({ "type": "text", "text": text });
    assert_eq!(
        *slack.expect("here").blocks(),
        json!([{ "type": "rich_text", "elements": [
            { "type": "rich_text_section", "elements": [
                text("Hi <!here> "),
                { "type": "text", "text": "b", "style": { "bold": true } },
                text(" "),
                { "type": "text", "text": "a<b", "style": { "code": true } },
                text(" "),
                { "type": "link", "text": "c", "url": "https://example.com/?a&b" },
                text(" "),
                { "type": "link", "text": "https://example.org", "url": "https://example.org" },
                text("\n\n"),
            ] },
            { "type": "rich_text_quote", "elements": [text("q")] },
            { "type": "rich_text_section", "elements": [text("\n")] },
            { "type": "rich_text_preformatted", "elements": [text("<@U0STRANGER1> &&")] },
        ] }])
    );
    assert!(
        slack.call("chat.postMessage", 1).params["text"].as_str().unwrap().starts_with("Hi &lt;!here&gt; b a&lt;b")
    );
    assert_eq!(slack.call("reactions.add", 1).params["timestamp"], asked);
}

/// The fake puts all blocks before the SDK, which is worth something only if the SDK can object.
#[test]
fn slacks_sdk_objects_to_bad_blocks() {
    let long = json!({ "type": "button", "action_id": "a", "text": { "type": "plain_text", "text": "a".repeat(76) } });
    let misspelt = json!({ "type": "rich_text_section", "elements": [{ "type": "text", "text": "a", "url": "b" }] });
    let blocks = json!([{ "type": "actions", "elements": [long] }, { "type": "rich_text", "elements": [misspelt] }]);
    assert_eq!(python::run("slack_blocks.py", &blocks).as_array().unwrap().len(), 2);
}

#[test]
fn only_the_owners_press_counts_and_the_buttons_then_go() {
    let (slack, bridge) = started();
    let root = slack.exchange("hello", "echo: hello").ts;
    for (number, message) in [(1, slack.message("go")), (2, slack.reply(&root, "go"))] {
        bridge.model.script([Step::escalate("echo '<a> *b*' >> log")]);
        let earlier = slack.sent().len();
        slack.post(&message);
        let prompt = slack.expect_after(earlier, "/approve");
        let mut foreign = slack.press(&prompt, "Deny");
        foreign.payload["user"]["id"] = json!(STRANGER);
        slack.acknowledged(&foreign);
        slack.acknowledged(&slack.press(&prompt, "Approve"));
        assert_eq!(slack.expect_after(earlier, "tool said").thread.as_deref(), message["thread_ts"].as_str());
        let edit = slack.call("chat.update", number).params;
        assert_eq!((&edit["ts"], &edit["blocks"]), (&json!(prompt.ts), &json!([prompt.blocks()[0]])));
        assert!(shown_text(&edit["blocks"]).contains("<a> *b*"));
    }
    assert_eq!(std::fs::read_to_string(bridge.workspace().join("log")).unwrap(), "<a> *b*\n".repeat(2));
}

#[test]
fn metadata_tells_an_uncertain_send_from_an_earlier_one_with_the_same_words() {
    let (slack, _bridge) = started();
    let root = slack.say("same");
    slack.expect("echo: same");
    slack.fail("chat.postMessage", [Fault::Refuse(200, "fatal_error")]);
    slack.exchange("same", "echo: same");

    slack.fail("chat.postMessage", [Fault::ResetAfterWrite]);
    slack.lag_once();
    for word in ["lost", "next"] {
        slack.post(&slack.reply(&root, word));
        slack.expect(&format!("echo: {word}"));
    }
    assert_eq!(slack.texts(), ["echo: same", MAY_BE_A_REPEAT, "echo: same", "echo: lost", "echo: next"]);
}

#[test]
fn a_send_cut_short_by_a_crash_is_found_again() {
    let (slack, mut bridge) = bound("full", Slack::default());
    bridge.set_variable("CODEX_BRIDGE_FAULT", "outbox.after_send=kill").start();
    slack.say("once");
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    slack.exchange("next", "echo: next");
    assert_eq!(slack.texts(), ["echo: once", "echo: next"]);
}

#[test]
fn refused_blocks_go_again_unstyled() {
    let (slack, _bridge) = started();
    slack.fail("chat.postMessage", [Fault::Refuse(200, "invalid_blocks")]);
    slack.exchange("[a](https://example.com)", "echo: a (https://example.com)");
}

#[test]
fn an_upload_outlasts_a_failure_at_each_step_and_shows_once() {
    let (slack, mut bridge) = bound("full", Slack::default());
    script_a_drawing(&bridge);
    bridge.start();
    let root = slack.exchange("!status", "Codex is idle").ts;
    slack.fail("files.getUploadURLExternal", [Fault::ResetAfterWrite]);
    slack.fail("upload", [Fault::ServerError]);
    slack.fail("files.completeUploadExternal", [Fault::ResetAfterWrite]);
    slack.post(&slack.reply(&root, "draw"));
    let upload = testkit::eventually("the upload", || slack.sent().into_iter().find(|sent| sent.file.is_some()));
    assert_eq!((upload.file.as_deref(), upload.thread.as_ref()), (Some(PNG), Some(&root)));
    slack.post(&slack.reply(&root, "next"));
    slack.expect("echo: next");
    assert_eq!(slack.texts().len(), 4, "{:?}", slack.texts());
}

#[test]
fn review_mode_leaves_no_read_mark() {
    let (slack, mut bridge) = bound("review", Slack::default());
    bridge.start();
    slack.say("hello");
    bridge.await_list("/pending", 1);
    assert!(slack.sent().is_empty());
    bridge.cli_ok(&["pending", "send"]);
    slack.expect("echo: hello");
    assert!(slack.calls("reactions.add").is_empty());
}
