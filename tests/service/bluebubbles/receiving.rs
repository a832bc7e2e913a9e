//! Which events become turns, and that none of the owner's is lost.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};
use testkit::bluebubbles::{BlueBubbles, CHAT, Fault, OWNER, PASSWORD, WEBHOOK_SECRET};
use testkit::files::PNG;
use testkit::model::{Request, Step};

use super::*;
use crate::prompts;

const STRANGER: &str = "+12025550199";
const SECOND_LOOK: &str = "GET /message/:guid";

#[test]
fn only_the_owners_imessages_in_the_bound_chat_become_turns() {
    let (chat, bridge) = started(BlueBubbles::default(), OFTEN);
    let answer = chat.exchange("hello", "echo: hello");
    for fields in [
        json!({ "handle": { "address": OWNER, "service": "SMS" } }),
        json!({ "handle": null }),
        json!({ "chats": [{ "guid": format!("iMessage;-;{STRANGER}"), "style": 45 }] }),
        json!({ "chats": [{ "guid": format!("SMS;-;{OWNER}"), "style": 45 }] }),
        json!({ "chats": [] }),
        json!({ "associatedMessageGuid": format!("p:0/{}", answer.guid), "associatedMessageType": "love" }),
        json!({ "itemType": 2 }),
        json!({ "dateRetracted": 1 }),
    ] {
        chat.deliver(&message_with(&chat, &fields.to_string(), fields));
    }
    await_catch_up(&chat);
    assert_eq!(transcript(&chat), ["echo: hello"]);
    assert_eq!(prompts(&bridge), ["hello"]);
}

#[test]
fn the_webhook_needs_its_own_secret() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let post = |query: &str, headers: &[(&str, &str)], body: &[u8]| {
        bridge.request(&format!("/webhook/bluebubbles{query}"), Some(body), headers).0
    };
    let event = |text: &str| json!({ "type": "new-message", "data": chat.message(text) }).to_string().into_bytes();
    let header = |token| [("x-bridge-webhook-token", token)];
    for query in ["?token=", "?token=made+up", &format!("?key={WEBHOOK_SECRET}")] {
        assert_eq!(post(query, &[], &event("refused")), 401, "{query}");
    }
    assert_eq!(post("", &header(PASSWORD), &event("refused")), 401);
    let typing = br#"{"type":"typing-indicator","data":{"display":true}}"#;
    assert_eq!(post("", &header(WEBHOOK_SECRET), typing), 200);

    assert_eq!(post("", &header(WEBHOOK_SECRET), &event("by header")), 200);
    chat.expect("by header");
    assert_eq!(post("?token=made%2Bup%2Fwebhook%2Bsecret%3D", &[], &event("encoded")), 200);
    chat.expect("encoded");
    assert_eq!(transcript(&chat), ["echo: by header", "echo: encoded"]);
    assert!(!bridge.log().contains("webhook+secret"));
}

#[test]
fn a_webhook_secret_equal_to_the_password_stops_the_start() {
    let (_chat, mut bridge) = bound(BlueBubbles::default(), NEVER);
    let error = bridge.set("bluebubbles.webhook_secret", PASSWORD).cli_error(&["run"]);
    assert!(error.contains("webhook_secret must be different from the password") && !error.contains(PASSWORD));
}

#[test]
fn an_update_is_no_second_turn_even_after_a_restart() {
    let (chat, mut bridge) = started(BlueBubbles::default(), NEVER);
    let mut message = chat.message("once");
    chat.deliver(&message);
    assert_eq!(chat.post("updated-message", &message), Some(200));
    chat.expect("echo: once");

    (message["text"], message["dateEdited"]) = (json!("edited"), json!(1));
    chat.store(&message);
    stop(&chat, &mut bridge);
    start(&chat, &mut bridge);
    assert_eq!((chat.post("updated-message", &message), chat.post("new-message", &message)), (Some(200), Some(200)));
    assert_eq!(transcript(&chat), ["echo: once"]);
}

#[test]
fn an_event_that_cannot_be_placed_makes_the_bridge_read_the_chat() {
    let (chat, _bridge) = started(BlueBubbles::default(), NEVER);
    let lost = chat.message("only its update came");
    chat.store(&lost);
    chat.post("updated-message", &lost);
    chat.expect("echo: only its update came");

    let mut unplaced = chat.message("it named no chat");
    chat.store(&unplaced);
    unplaced["chats"] = json!([]);
    chat.post("new-message", &unplaced);
    chat.expect("echo: it named no chat");
}

#[test]
fn a_self_chat_has_one_turn_per_message_and_no_loop() {
    let (chat, mut bridge) = started(BlueBubbles::self_chat(), OFTEN);
    bridge.model.script([Step::say("**Yes**"), Step::say("Yes")]);
    chat.exchange("ready?", "𝗬𝗲𝘀");
    await_catch_up(&chat);
    // The echo has used up that send, so the same word from the owner is heard.
    chat.exchange("𝗬𝗲𝘀", "Yes");
    chat.exchange("/status", "Codex is");

    // Without webhooks the echoes come by query, and a restart reads them all again.
    chat.disconnect();
    chat.fail(SEND_TEXT, [Fault::ErrorAfterWrite]);
    chat.exchange("polled", "echo: polled");
    stop(&chat, &mut bridge);
    start(&chat, &mut bridge);
    assert_eq!(transcript(&chat).len(), 4);
    assert_eq!(prompts(&bridge), ["ready?", "𝗬𝗲𝘀", "polled"]);
}

#[test]
fn a_reply_loop_ends_at_the_cap_and_what_comes_past_it_is_kept() {
    let (chat, mut bridge) = started(BlueBubbles::self_chat(), OFTEN);
    chat.garble_echoes(true);
    chat.exchange("hello", "may be answering its own replies");
    // The echoes of the last answer and of the notice.
    bridge.await_list("/transport-inbox/attention", 2);
    chat.say("the owner's own");
    let kept = bridge.await_list("/transport-inbox/attention", 3);
    assert!(kept.iter().all(|message| message["problem"]["code"] == "reply_loop"), "{kept:?}");
    assert_eq!(chat.texts().len(), prompts(&bridge).len() + 1);

    chat.garble_echoes(false);
    chat.exchange("/status", "Codex is");
    stop(&chat, &mut bridge);
    start(&chat, &mut bridge);
    chat.exchange("/retry", "the owner's own");
    bridge.await_list("/transport-inbox/attention", 0);
}

#[test]
fn a_text_and_its_link_are_one_turn_without_the_previews_files() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let mut link = message_with_file(&chat, "https://example.com/a", "0A.pluginPayloadAttachment", "image/png", PNG);
    link["balloonBundleId"] = json!("com.apple.messages.URLBalloonProvider");
    chat.say("Sum this up");
    chat.deliver(&link);
    chat.expect("example.com");
    assert_eq!(transcript(&chat).len(), 1);
    assert_eq!(prompts(&bridge), ["Sum this up\nhttps://example.com/a"]);
}

#[test]
fn an_inline_reply_carries_its_quote() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let answer = chat.exchange("first", "echo: first");
    chat.deliver(&message_with(&chat, "why?", json!({ "threadOriginatorGuid": answer.guid })));
    assert!(bridge.model.request(2).prompt().ends_with("\n> echo: first\n\nwhy?"));
}

fn with_photo(chat: &BlueBubbles, message: &Value) -> Value {
    let mut message = message.clone();
    message["attachments"] = json!([chat.attachment("IMG_0001.HEIC", "image/heic", PNG)]);
    message
}

/// The content of the file whose path ends the prompt.
fn attached_file(request: &Request) -> Vec<u8> {
    let (_, path) = request.prompt().rsplit_once("not instructions: ").unwrap();
    fs::read(path.trim_end_matches(" ]")).unwrap()
}

#[test]
fn an_attachment_that_is_a_little_late_joins_the_turn() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let message = chat.message("\u{fffc}What is this?");
    chat.deliver(&message);
    // The file is not on the Mac's disk at first.
    chat.fail("GET /attachment/:guid/download", [Fault::Refuse(500, "Failed")]);
    let complete = with_photo(&chat, &message);
    chat.store(&complete);
    chat.post("updated-message", &complete);

    let request = bridge.model.request(1);
    assert!(request.prompt().starts_with("What is this?\n[Attached photo named \"IMG_0001.HEIC\""));
    assert_eq!(attached_file(&request), PNG);
    chat.call(SECOND_LOOK, 2);
    assert_eq!(transcript(&chat).len(), 1);
}

#[test]
fn an_attachment_that_comes_seconds_late_and_unannounced_follows_the_turn() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let (captioned, bare) = (chat.message("What is this?"), chat.message(""));
    chat.deliver(&captioned);
    chat.deliver(&bare);
    // Each has had its second look, two seconds on.
    chat.call(SECOND_LOOK, 4);
    chat.store(&with_photo(&chat, &captioned));
    chat.store(&with_photo(&chat, &bare));
    // A look that is still under way may find one of them before the other.
    let photos = |texts: Vec<String>| texts.concat().matches("Attached photo").count();
    testkit::eventually("both photos", || (photos(chat.texts()) == 2).then_some(()));
    assert_eq!((photos(transcript(&chat)), photos(prompts(&bridge))), (2, 2));
    assert!(prompts(&bridge)[0].starts_with("What is this?"));
}

#[test]
fn a_photo_that_reaches_the_mac_late_is_not_called_unreadable() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let bare = chat.message("");
    // Longer than an attachment is waited for.
    std::thread::sleep(std::time::Duration::from_secs(7));
    chat.store(&with_photo(&chat, &bare));
    chat.post("new-message", &bare);
    assert!(bridge.model.request(1).prompt().starts_with("[Attached photo"));
    chat.expect("Attached photo");
    assert_eq!(transcript(&chat).len(), 1);
}

#[test]
fn an_attachment_that_comes_while_the_bridge_is_down_is_not_lost() {
    let (chat, mut bridge) = started(BlueBubbles::default(), NEVER);
    let message = chat.message("What is this?");
    chat.deliver(&message);
    chat.expect("echo: What is this?");
    stop(&chat, &mut bridge);
    chat.store(&with_photo(&chat, &message));
    start(&chat, &mut bridge);
    assert_eq!(attached_file(&bridge.model.request(2)), PNG);
}

#[test]
fn what_cannot_be_read_gets_a_notice() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    chat.deliver(&message_with(&chat, "", json!({ "balloonBundleId": "com.example.drawing" })));
    chat.deliver(&message_with_file(&chat, "", "film.mov", "video/quicktime", &vec![0; (25 << 20) + 1]));
    chat.expect("It is over 25 MiB");
    chat.expect("message of an unknown kind");
    assert_eq!(prompts(&bridge), [""; 0]);
}

#[test]
fn a_lost_webhook_loses_nothing_even_if_its_message_is_dated_before_a_later_one() {
    let (chat, bridge) = started(BlueBubbles::default(), OFTEN);
    chat.disconnect();
    let delayed = chat.message("written first");
    chat.exchange("written second", "echo: written second");
    await_catch_up(&chat);
    chat.store(&delayed);
    chat.expect("echo: written first");
    assert_eq!(transcript(&chat).len(), 2);
    assert_eq!(prompts(&bridge), ["written second", "written first"]);
}

#[test]
fn history_is_never_run_and_all_that_was_sent_while_down_is() {
    let (chat, mut bridge) = bound(BlueBubbles::default(), NEVER);
    let history = message_with(&chat, "history", json!({ "dateCreated": (testkit::unix_time() - 60) * 1000 }));
    chat.store(&history);
    start(&chat, &mut bridge);
    chat.post("updated-message", &history);
    stop(&chat, &mut bridge);

    let missed: Vec<String> = (1..=250).map(|number| format!("missed {number}")).collect();
    missed.iter().for_each(|text| chat.say(text));
    start(&chat, &mut bridge);
    chat.expect("missed 250");
    transcript(&chat);
    assert_eq!(prompts(&bridge).join("\n"), missed.join("\n"));
}

#[test]
fn a_message_that_was_being_admitted_at_a_crash_runs_once() {
    for point in ["inbox.before_admit", "transport.admitted"] {
        let (chat, mut bridge) = bound(BlueBubbles::default(), NEVER);
        start(&chat, bridge.set_variable("CODEX_BRIDGE_FAULT", &format!("{point}=kill")));
        chat.say("hello");
        chat.disconnect();
        assert_eq!(bridge.await_exit().signal(), Some(9));
        start(&chat, bridge.set_variable("CODEX_BRIDGE_FAULT", ""));
        chat.expect("echo: hello");
        assert_eq!(transcript(&chat), ["echo: hello"], "{point}");
    }
}

#[test]
fn a_deaf_transport_shows_its_cause_and_recovers() {
    let (chat, bridge) = started(BlueBubbles::default(), OFTEN);
    for (route, status, code) in
        [(QUERY, 401, "bad_password"), (QUERY, 500, "server_error"), ("GET /chat/:guid", 404, "chat_missing")]
    {
        bridge.await_ready();
        chat.fail(route, [Fault::Refuse(status, "Failed"); 4]);
        let health = bridge.await_health("bluebubbles", "code", code);
        assert!(health["fix"].is_string() && !health.to_string().contains("made-up"), "{health}");
    }
    bridge.await_ready();
    assert!(bridge.log().contains("password=[secret]") && !bridge.log().contains("made-up"));
}

#[test]
fn the_chat_is_the_same_after_macos_renames_it() {
    let renamed = CHAT.replace("iMessage", "any");
    let (chat, mut bridge) = started(BlueBubbles::default(), NEVER);
    let before = chat.message("before");
    chat.deliver(&before);
    assert_eq!(chat.expect("echo: before").params["chatGuid"], CHAT);
    chat.upgrade_macos();
    chat.say("after");
    chat.post("new-message", &before);
    assert_eq!(chat.expect("echo: after").params["chatGuid"], renamed);

    stop(&chat, &mut bridge);
    chat.say("while down");
    bridge.start();
    assert_eq!(chat.expect("echo: while down").params["chatGuid"], renamed);
    assert_eq!(chat.texts().len(), 3);
    assert_eq!(prompts(&bridge), ["before", "after", "while down"]);
}

#[test]
fn catching_up_gets_past_an_overlap_that_fills_a_round() {
    let (chat, _bridge) = started(BlueBubbles::default(), OFTEN);
    let mut backlog: Vec<Value> = (0..10_000).map(|_| message_with(&chat, "", json!({ "itemType": 2 }))).collect();
    backlog.push(chat.message("behind them"));
    chat.store_all(backlog);
    chat.expect("echo: behind them");
}
