use std::fs;

use serde_json::json;
use testkit::contract::{Origin, Provider};
use testkit::eventually;
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::teams::{Posted, Teams, Token};

use super::started;
use crate::contract::Case;
use crate::images::script_a_drawing;

#[test]
fn an_approval_is_its_command_then_a_card_that_closes() {
    let Case { bridge, chat } = &started(&[]);
    bridge.model.script([Step::escalate("echo '<b>*x*' >> log")]);
    chat.say("go");
    let card = chat.posted("Action.Execute");
    assert!(chat.shown()[0].text.contains("<b>*x*"));
    assert!(card.shown.as_ref().unwrap().text.starts_with("/approve "));
    eventually("the card's id", || bridge.get("/approvals")["approvals"][0]["delivered_at"].as_str().map(drop));
    // Teams repeats a slow press under a new id.
    chat.press(&card, "Approve");
    chat.press(&card, "Approve");
    chat.await_shown(0, "already approved");
    chat.await_shown(0, "tool said");
    let closed = chat.posted("This request is closed.");
    assert_eq!((closed.is_edit, closed.id), (true, card.id));
    assert_eq!(fs::read_to_string(bridge.workspace().join("log")).unwrap(), "<b>*x*\n");
    chat.posted("\"typing\"");
}

#[test]
fn a_model_cannot_mention_anyone_or_load_a_picture() {
    let case = started(&[]);
    case.bridge.model.script([Step::say("**Hi** <at>Sam</at>\n![p](https://example.com/leak?a_b) <img src=x>")]);
    let shown = case.chat.exchange("go", "Hi");
    assert_eq!(shown.text, "Hi <at>Sam</at>\np (https://example.com/leak?a_b) <img src=x>");
    assert_eq!(case.chat.posted("Hi").activity["textFormat"], "markdown");
}

#[test]
fn refused_markup_goes_again_as_plain_text_and_a_block_keeps_the_reply() {
    let case = started(&[]);
    case.chat.host().faults.add("send", [Fault::Refuse(400, "BadArgument")]);
    case.chat.exchange("**bold**", "echo: bold");
    assert_eq!(case.chat.posted("echo: bold").activity["textFormat"], "plain");

    case.chat.host().faults.add("send", [Fault::Refuse(403, "ConversationBlockedByUser")]);
    case.chat.exchange("kept", "ConversationBlockedByUser");
    case.chat.exchange("/resend", "echo: kept");
}

#[test]
fn a_held_reply_goes_to_the_latest_service_address_after_a_restart() {
    let mut case = started(&[("bridge.mode", "review")]);
    let (mut activity, url) =
        (case.chat.event(Origin::Owner, "hello"), case.chat.service_url().replace("amer", "emea"));
    activity["serviceUrl"] = json!(url.trim_end_matches('/'));
    assert_eq!(case.post_under(&Token::valid(&url), &activity).0, 200);
    case.chat.hand_over(&case.chat.capture("09-stranger"));
    case.bridge.await_list("/pending", 1);
    assert_eq!(["typing", "send"].map(|route| case.chat.calls_to(route)), [0; 2]);
    case.stop();
    case.start();
    case.bridge.confirm("/pending/latest/send");
    assert_eq!(case.chat.posted("echo: hello").region, "emea");
}

/// Has Codex draw, and makes the picture too large to go inline while review mode holds it.
fn offered() -> (Case<Teams>, Posted, Vec<u8>) {
    let mut case = Case::<Teams>::new(Box::default());
    script_a_drawing(case.bridge.set("bridge.mode", "review"));
    case.start();
    case.chat.say("draw");
    let reply = &case.bridge.await_list("/pending", 2)[1];
    let large = [testkit::files::PNG, &vec![0; 2 << 20]].concat();
    fs::write(reply["file"]["path"].as_str().unwrap(), &large).unwrap();
    case.bridge.confirm("/pending/latest/send");
    let card = case.chat.posted("file.consent");
    (case, card, large)
}

#[test]
fn a_large_file_is_uploaded_once_after_consent() {
    let (case, card, large) = offered();
    case.chat.hand_over(&case.chat.consent(&card, "decline"));
    let accept = case.chat.consent(&card, "accept");
    case.chat.hand_over(&accept);
    case.chat.hand_over(&accept);
    let info = case.chat.posted("file.info");
    assert_eq!((info.is_edit, info.id), (true, card.id));
    case.bridge.await_health("teams", "state", "idle");
    assert_eq!((case.chat.calls_to("upload"), case.chat.uploaded() == Some(large)), (1, true));
}

#[test]
fn a_failed_upload_is_told_and_consent_can_be_given_again() {
    let (case, card, _) = offered();
    let other = Teams::default();
    let (mut elsewhere, mut not_offered) = (case.chat.consent(&card, "accept"), case.chat.consent(&card, "accept"));
    elsewhere["value"]["uploadInfo"] = other.consent(&card, "accept")["value"]["uploadInfo"].take();
    not_offered["value"]["context"]["reply"] = json!(999);
    case.chat.host().faults.add("upload", [Fault::Refuse(507, "Full")]);
    let presses = [
        (elsewhere, "not in SharePoint"),
        (not_offered, "no longer on offer"),
        (case.chat.consent(&card, "accept"), "507"),
    ];
    for (pending, (press, told)) in (2..).zip(presses) {
        case.chat.hand_over(&press);
        let notice = case.bridge.await_list("/pending", pending).pop().unwrap();
        assert!(notice["text"].as_str().unwrap().contains(told), "{notice}");
    }
    case.chat.hand_over(&case.chat.consent(&card, "accept"));
    case.chat.posted("file.info");
    assert_eq!(other.uploaded(), None);
}
