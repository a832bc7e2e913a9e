//! A wall clock that jumps, for the bridge alone.

use testkit::clock::Clock;
use testkit::contract::{Origin, Provider};
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::teams::{KEY, Teams, bearing};

use crate::contract::Case;
use crate::{bound, prompts};

#[test]
fn a_jump_forward_ends_no_turn_and_what_then_looks_old_is_kept() {
    let (chat, mut bridge) = bound("full");
    let clock = Clock::on_the_wall(&mut bridge);
    bridge.start();
    bridge.model.script([Step::Echo.held()]);
    chat.say("before");
    bridge.model.request(1);
    clock.set("+400d");
    chat.exchange("during", "check the clock");
    bridge.model.release();
    chat.expect("echo: before");
    // Each start clears out what is old.
    bridge.restart();
    clock.set("+0");
    chat.exchange("/retry", "echo: during");
    assert_eq!(prompts(&bridge), ["before", "during"]);
}

#[test]
fn a_jump_back_delays_no_retry() {
    let (chat, mut bridge) = bound("full");
    let clock = Clock::on_the_wall(&mut bridge);
    bridge.start();
    for offset in ["-30m", "-400d"] {
        chat.fail("sendMessage", [Fault::RateLimit(2)]);
        chat.say(offset);
        bridge.await_health("telegram", "state", "failing");
        // The store answers in order, so the retry's time is on record after this.
        bridge.get("/pending");
        clock.set(offset);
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
    let clock = Clock::on_the_wall(bridge.set("bridge.mode", "full"));
    let mut said = Vec::new();
    for offset in ["+0", "+400d", "-400d"] {
        clock.set(offset);
        bridge.start();
        clock.set("+0");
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
    let clock = Clock::on_the_wall(&mut case.bridge);
    case.start();
    let (token, body) = (case.chat.token().under("next").sign(), case.chat.event(Origin::Owner, "hello").to_string());
    let post = || bearing(&token).send(case.bridge.port(), body.as_bytes());
    clock.set("+400d");
    assert_eq!(post(), Some(401));
    clock.set("+0");
    case.chat.publish(&[(KEY, &[]), ("next", &[])]);
    assert_eq!(post(), Some(200));
}
