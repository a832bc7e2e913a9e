//! Nothing that needs approval happens without the owner's word, and a word counts once.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use testkit::bridge::{Bridge, Ran};
use testkit::model::Step;
use testkit::telegram::{Sent, Telegram};
use testkit::{eventually, unix_time};

use crate::{bound, started};

/// Has the model take `step`, and returns the prompt once the bridge knows that it arrived.
pub fn asked(chat: &Telegram, bridge: &Bridge, step: Step) -> Sent {
    bridge.model.script([step]);
    let prompt = chat.exchange("go", "/deny");
    eventually("the delivery to be recorded", || {
        bridge.get("/approvals")["approvals"][0]["delivered_at"].as_str().map(drop)
    });
    prompt
}

pub fn code_of(prompt: &Sent) -> String {
    prompt.styled("code")[1].replace("/deny ", "")
}

#[test]
fn a_button_allows_a_command_once() {
    let (chat, bridge) = started("full");
    let prompt = asked(&chat, &bridge, Step::escalate("echo '```*x*' >> log"));
    assert!(prompt.styled("pre")[0].contains("```*x*") && prompt.text.contains("May I?"));
    assert!(!bridge.workspace().join("log").exists());
    chat.press(&prompt, "Approve");
    chat.expect("tool said");
    assert_eq!(chat.call("editMessageReplyMarkup", 1).params["message_id"], prompt.id);

    // The old button must not answer the next request.
    asked(&chat, &bridge, Step::escalate("echo again >> log"));
    chat.press(&prompt, "Approve");
    chat.expect("already approved, so nothing was done");
    chat.call("answerCallbackQuery", 2);
    chat.exchange("/Deny ", "rejected by user");
    assert_eq!(std::fs::read_to_string(bridge.workspace().join("log")).unwrap(), "```*x*\n");
}

#[test]
fn a_long_command_is_shown_whole_with_the_buttons_at_its_end() {
    let (chat, bridge) = started("full");
    let command = format!("echo {} && touch hidden", "x".repeat(9000));
    let last = asked(&chat, &bridge, Step::escalate(&command));
    assert!(chat.sent().iter().flat_map(|sent| sent.styled("pre")).collect::<String>().contains(&command));
    assert_eq!(chat.sent().iter().filter(|sent| sent.params["reply_markup"].is_object()).count(), 1);
    chat.press(&last, "Deny");
    chat.expect("rejected by user");
}

#[test]
fn a_patch_is_shown_as_its_diff() {
    let (chat, bridge) = started("full");
    let notes = bridge.workspace().join("notes.txt");
    let prompt = asked(&chat, &bridge, Step::patch("*** Add File: notes.txt\n+one"));
    assert!(prompt.styled("pre")[0].ends_with("notes.txt\n+one"));
    chat.exchange(&format!("/approve {}", code_of(&prompt).to_uppercase()), "tool said");
    let prompt = asked(&chat, &bridge, Step::patch("*** Update File: notes.txt\n@@\n-one\n+two"));
    assert!(prompt.styled("pre")[0].ends_with("-one\n+two"));
    chat.exchange("/deny", "tool said");
    assert_eq!(std::fs::read_to_string(notes).unwrap(), "one\n");
}

#[test]
fn permissions_are_granted_as_asked_or_not_at_all() {
    let (chat, mut bridge) = bound("full");
    bridge.configure_codex(|config| config.replace("[features]", "[features]\nrequest_permissions_tool = true"));
    bridge.start();
    let request = Step::call(
        "request_permissions",
        &json!({ "reason": "Fetch", "permissions": { "network": { "enabled": true } } }),
    );
    assert!(asked(&chat, &bridge, request.clone()).styled("pre")[0].contains("network"));
    assert!(!chat.exchange("/deny", "tool said").text.contains("true"));
    asked(&chat, &bridge, request);
    assert!(chat.exchange("/approve", "tool said").text.contains(r#""enabled":true"#));
}

#[test]
fn an_approval_for_the_session_covers_the_same_command_and_no_other() {
    let (chat, bridge) = started("full");
    let prompt = asked(&chat, &bridge, Step::escalate("echo once >> log"));
    chat.exchange(&format!("/Approve {} session", code_of(&prompt)), "tool said");
    bridge.model.script([Step::escalate("echo once >> log")]);
    chat.exchange("again", "tool said");
    asked(&chat, &bridge, Step::escalate("echo other >> log"));
    assert_eq!(std::fs::read_to_string(bridge.workspace().join("log")).unwrap(), "once\nonce\n");
}

#[test]
fn an_answer_without_a_code_counts_only_when_it_cannot_be_mistaken() {
    let (chat, bridge) = started("full");
    chat.exchange("/approve", "No request is waiting");
    // The earlier date must still be after the bridge's first start.
    let written_at = unix_time();
    eventually("the next second", || (unix_time() > written_at).then_some(()));
    let prompt = asked(&chat, &bridge, Step::escalate("touch made"));
    let mut early = chat.message("/approve");
    early["message"]["date"] = written_at.into();
    chat.deliver([early]);
    chat.expect("had not been shown here when you wrote");
    chat.exchange("/approve 000000", "No request with that code");
    assert!(!bridge.workspace().join("made").exists());
    chat.press(&prompt, "Deny");
    chat.expect("rejected by user");

    let (Step::Items(one), Step::Items(two)) = (Step::escalate("touch a"), Step::escalate("touch b")) else { panic!() };
    bridge.model.script([Step::Items([one, two].concat())]);
    chat.say("both");
    bridge.await_list("/approvals", 2);
    chat.exchange("/approve", "2 requests are waiting");
    bridge.await_list("/approvals", 2);
}

#[test]
fn a_request_dies_with_its_turn_or_its_process() {
    let (chat, mut bridge) = started("full");
    let stopped = asked(&chat, &bridge, Step::escalate("touch one"));
    chat.exchange("/stop", "Stopped.");
    bridge.await_list("/approvals", 0);
    let crashed = asked(&chat, &bridge, Step::escalate("touch two"));
    bridge.kill();
    bridge.start();
    // The new Codex process numbers this request as the old one numbered its first.
    asked(&chat, &bridge, Step::escalate("touch three"));
    for old in [stopped, crashed] {
        chat.exchange(&format!("/approve {}", code_of(&old)), "expired");
    }
    bridge.await_list("/approvals", 1);
    assert_eq!(std::fs::read_dir(bridge.workspace()).unwrap().count(), 0);
}

#[test]
fn the_deadline_stands_still_while_the_owner_decides() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.stall_timeout", "3s").start();
    asked(&chat, &bridge, Step::escalate("touch made"));
    std::thread::sleep(Duration::from_secs(4));
    chat.exchange("/approve", "tool said");
    assert!(bridge.workspace().join("made").exists());
}

#[test]
fn ask_shows_what_it_is_waiting_for() {
    let mut bridge = crate::bridge();
    bridge.start();
    bridge.model.script([Step::escalate("echo allowed")]);
    let mut ask = bridge.command(&["ask", "go"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first_line = BufReader::new(ask.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    bridge.cli_ok(&["approvals", "approve", first_line.split(' ').next().unwrap()]);
    assert!(Ran::from(ask.wait_with_output().unwrap()).stdout.contains("\nallowed\n"));
}

#[test]
fn a_doubled_answer_does_not_reach_the_next_request() {
    let (chat, bridge) = started("full");
    asked(&chat, &bridge, Step::escalate("touch a"));
    bridge.model.script([Step::escalate("touch b")]);
    let (first, second) = (chat.message("/approve"), chat.message("/approve"));
    chat.deliver([first]);
    let prompt = chat.expect("touch b");
    chat.deliver([second]);
    chat.expect("nothing was done");
    assert!(!bridge.workspace().join("b").exists());

    // Copied from the prompt, the command keeps its formatting.
    let mut pasted = chat.message(&prompt.styled("code")[1]);
    pasted["message"]["entities"] = json!([{ "type": "code", "offset": 0, "length": 12 }]);
    chat.deliver([pasted]);
    chat.expect("rejected by user");
}
