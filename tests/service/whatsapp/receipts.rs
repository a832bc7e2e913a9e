//! HTTP 200 is not delivery.

use serde_json::Value;
use testkit::contract::Provider;
use testkit::eventually;
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::whatsapp::{Fate, WhatsApp, capture};

use super::started;
use crate::MAY_BE_A_REPEAT;
use crate::contract::Case;

const WINDOW_CLOSED: u32 = 131047;

impl Case<WhatsApp> {
    #[track_caller]
    fn await_reply_in(&self, state: &str) -> Value {
        let first = || self.bridge.get("/pending")["pending"].get(0).cloned();
        eventually(&format!("a reply that is {state}"), || first().filter(|reply| reply["state"] == state))
    }

    /// The capture of a status, as one for the `number`th send.
    #[track_caller]
    fn post_status(&self, name: &str, number: usize) {
        let accepted = self.chat.accepted(number);
        let tag = accepted.request["biz_opaque_callback_data"].as_str().unwrap();
        self.post_signed(capture(name).replace("d-0001", tag).replace("d-0002", tag));
    }
}

#[test]
fn a_reply_refused_for_the_window_is_kept_until_the_owner_writes() {
    for fate in [Fate::Failed(WINDOW_CLOSED), Fate::FailedEarly(WINDOW_CLOSED), Fate::Rejected(WINDOW_CLOSED)] {
        let mut case = started(&[]);
        case.chat.doom([fate]);
        case.chat.say("slow job");
        assert!(case.await_reply_in("failed")["error"].as_str().unwrap().contains("when you next write"));
        case.stop();
        case.start();
        case.await_reply_in("failed");
        assert_eq!(case.transcript(), ["echo: slow job"]);
        case.bridge.await_list("/pending", 0);
    }
}

#[test]
fn a_refusal_that_comes_after_the_owner_wrote_holds_nothing_and_counts_once() {
    let case = started(&[]);
    case.chat.doom([Fate::Unreported]);
    case.chat.exchange("one", "echo: one");
    case.chat.exchange("two", "echo: two");
    case.post_status("09-status-failed-window", 1);
    case.chat.await_shown(2, "echo: one");
    case.post_status("09-status-failed-window", 1);
    assert_eq!(case.transcript(), ["echo: one", "echo: two", "echo: one"]);
}

#[test]
fn only_the_part_that_failed_is_sent_again() {
    let case = started(&[]);
    case.bridge.model.script([Step::say(&["a", "b", "c"].map(|letter| letter.repeat(3000)).join("\n"))]);
    case.chat.doom([Fate::Delivered, Fate::Failed(130429)]);
    case.chat.say("long");
    ["(2/3)", "(3/3)"].iter().for_each(|part| drop(case.chat.await_shown(0, part)));
    let mut parts: Vec<String> = case.transcript().iter().map(|text| text[2999..].to_owned()).collect();
    parts.sort();
    assert_eq!(parts, ["a\n(1/3)", "b\n(2/3)", "c\n(3/3)"]);
}

#[test]
fn another_failure_is_shown_and_waits_for_resend() {
    let case = started(&[]);
    case.chat.doom([Fate::Failed(131026)]);
    case.chat.exchange("hello", "error 131026");
    case.await_reply_in("failed");
    assert_eq!(case.transcript().len(), 1);
    case.chat.exchange("/resend", "echo: hello");
}

#[test]
fn a_late_receipt_settles_a_send_whose_answer_was_lost() {
    let case = started(&[("bridge.mode", "review")]);
    case.chat.doom([Fate::Unreported]);
    case.chat.host().faults.add("send", [Fault::ResetAfterWrite]);
    case.chat.say("hello");
    case.await_reply_in("pending");
    case.bridge.confirm("/pending/latest/send");
    case.await_reply_in("unknown");
    case.post_status("08-status-delivered", 1);
    case.bridge.await_list("/pending", 0);
    case.bridge.await_ready();
    assert_eq!(case.chat.shown().len(), 1);
}

#[test]
fn without_a_receipt_a_repeat_is_announced() {
    let case = started(&[]);
    case.chat.doom([Fate::Unreported]);
    case.chat.host().faults.add("send", [Fault::ErrorAfterWrite]);
    case.chat.exchange("hello", MAY_BE_A_REPEAT);
    assert_eq!(case.transcript(), ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"]);
}

#[test]
fn a_receipt_settles_a_send_that_a_crash_cut_short() {
    let mut case = started(&[]);
    case.chat.host().faults.add("send", [Fault::HangAfterWrite]);
    case.chat.doom([Fate::Unreported]);
    case.chat.exchange("hello", "echo: hello");
    case.bridge.kill();
    case.bridge.launch();
    case.chat.connect(Some(case.bridge.port()));
    case.post_status("08-status-delivered", 1);
    case.assert_answered(&["hello"]);
}

#[test]
fn in_review_mode_writing_releases_only_what_the_operator_confirmed() {
    let case = started(&[("bridge.mode", "review")]);
    case.chat.doom([Fate::Failed(WINDOW_CLOSED)]);
    case.chat.say("one");
    case.await_reply_in("pending");
    case.bridge.confirm("/pending/latest/send");
    case.await_reply_in("failed");
    case.chat.exchange("two", "echo: one");
    assert_eq!(case.await_reply_in("pending")["text"], "echo: two");
    assert_eq!(case.chat.shown().len(), 1);
}

#[test]
fn an_approval_that_never_arrived_cannot_be_answered_blindly() {
    let case = started(&[]);
    case.bridge.model.script([Step::escalate("touch made")]);
    case.chat.doom([Fate::Failed(WINDOW_CLOSED)]);
    case.chat.say("go");
    case.await_reply_in("failed");
    case.chat.exchange("/approve", "had not been shown here");
    assert!(!case.bridge.workspace().join("made").exists());
    case.chat.press(&case.chat.accepted(2), "Approve");
    case.chat.await_shown(0, "tool said");
}
