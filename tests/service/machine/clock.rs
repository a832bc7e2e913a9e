//! A wall clock that jumps, for the bridge alone.

use std::fs;
use std::process::Command;

use testkit::bridge::Bridge;
use testkit::contract::{Origin, Provider};
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::teams::{KEY, Teams, bearing};

use crate::contract::Case;
use crate::{bound, prompts};

/// From the next start, the bridge's clock follows [`jump`].
fn take_over_the_clock(bridge: &mut Bridge) {
    let asked = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = String::from_utf8(asked.expect("run `scripts/require faketime`").stdout).unwrap();
    let file = bridge.root().join("clock");
    jump(bridge, "+0");
    bridge.set_variable("LD_PRELOAD", library.trim()).set_variable("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap());
    bridge.set_variable("FAKETIME_NO_CACHE", "1").set_variable("FAKETIME_DONT_FAKE_MONOTONIC", "1");
}

/// `offset` is from the true time, such as `-30m`.
fn jump(bridge: &Bridge, offset: &str) {
    fs::write(bridge.root().join("next clock"), offset).unwrap();
    fs::rename(bridge.root().join("next clock"), bridge.root().join("clock")).unwrap();
}

#[test]
fn a_jump_forward_ends_no_turn_and_what_then_looks_old_is_kept() {
    let (chat, mut bridge) = bound("full");
    take_over_the_clock(&mut bridge);
    bridge.start();
    bridge.model.script([Step::Echo.held()]);
    chat.say("before");
    bridge.model.request(1);
    jump(&bridge, "+400d");
    chat.exchange("during", "check the clock");
    bridge.model.release();
    chat.expect("echo: before");
    // Each start clears out what is old.
    bridge.restart();
    jump(&bridge, "+0");
    chat.exchange("/retry", "echo: during");
    assert_eq!(prompts(&bridge), ["before", "during"]);
}

#[test]
fn a_jump_back_delays_no_retry() {
    let (chat, mut bridge) = bound("full");
    take_over_the_clock(&mut bridge);
    bridge.start();
    for offset in ["-30m", "-400d"] {
        chat.fail("sendMessage", [Fault::RateLimit(2)]);
        chat.say(offset);
        bridge.await_health("telegram", "state", "failing");
        // The store answers in order, so the retry's time is on record after this.
        bridge.get("/pending");
        jump(&bridge, offset);
        chat.expect(&format!("echo: {offset}"));
        bridge.await_ready();
    }
}

#[test]
fn jumps_make_no_transport_miss_or_repeat_a_message() {
    let (chats, mut bridge) = (testkit::providers::all(false), crate::bridge());
    for chat in &chats {
        bridge.add_settings(&chat.settings());
        chat.hurry(&mut bridge);
    }
    take_over_the_clock(bridge.set("bridge.mode", "full"));
    let mut said = Vec::new();
    for offset in ["+0", "+400d", "-400d"] {
        jump(&bridge, offset);
        bridge.start();
        jump(&bridge, "+0");
        for chat in &chats {
            said.push(format!("{} after {offset}", chat.terms().name));
            chat.connect(Some(bridge.port()));
            chat.exchange(&said[said.len() - 1], offset);
            chat.connect(None);
        }
        bridge.stop();
    }
    assert_eq!(prompts(&bridge), said);
}

#[test]
fn teams_new_key_is_fetched_after_a_jump_back() {
    let mut case = Case::<Teams>::new(Box::default());
    take_over_the_clock(&mut case.bridge);
    case.start();
    let (token, body) = (case.chat.token().under("next").sign(), case.chat.event(Origin::Owner, "hello").to_string());
    let post = || bearing(&token).send(case.bridge.port(), body.as_bytes());
    jump(&case.bridge, "+400d");
    assert_eq!(post(), Some(401));
    jump(&case.bridge, "+0");
    case.chat.publish(&[(KEY, &[]), ("next", &[])]);
    assert_eq!(post(), Some(200));
}
