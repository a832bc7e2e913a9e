//! Providers that never answer a send. The bridge's clock skips each wait.

use std::fs::File;
use std::time::Duration;

use serde_json::Value;
use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::Bridge;
use testkit::clock::Clock;
use testkit::contract::Provider;
use testkit::fake::Fault;
use testkit::sendblue::Sendblue;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::telegram::Telegram;
use testkit::whatsapp::WhatsApp;

use super::{confine, select_number};
use crate::images::script_a_drawing;
use crate::{bound, bridge};

pub const NO_ANSWER: Fault = Fault::Stall(Duration::from_secs(86_400));

/// In review mode, with a text and then a picture that wait for the operator.
fn with_two_replies(chat: &dyn Provider) -> (Bridge, Clock, Vec<Value>) {
    let mut bridge = bridge();
    bridge.add_settings(&chat.settings());
    script_a_drawing(&bridge);
    let clock = Clock::of(&mut bridge);
    bridge.start();
    confine(&bridge);
    chat.connect(Some(bridge.port()));
    chat.say("draw");
    let replies = bridge.await_list("/pending", 2);
    (bridge, clock, replies)
}

fn resize(reply: &Value, length: u64) {
    File::options().write(true).open(reply["file"]["path"].as_str().unwrap()).unwrap().set_len(length).unwrap();
}

/// `act` makes the bridge call `route`, which it must give up after `seconds`.
fn outwait(
    bridge: &Bridge,
    clock: &Clock,
    chat: &dyn Provider,
    (route, seconds): (&str, u64),
    act: impl FnOnce() + Send,
) {
    chat.host().faults.add(route, [NO_ANSWER]);
    std::thread::scope(|scope| {
        scope.spawn(act);
        chat.host().faults.await_spent();
        clock.skip(bridge, seconds);
        let cause = format!("no answer within {seconds}s");
        let is_told = || format!("{}{}", bridge.log(), bridge.get("/pending")).contains(&cause);
        testkit::eventually(&cause, || is_told().then_some(()));
    });
}

/// A file that is staged first shows nothing by then, and so is tried again.
fn a_send_ends(chat: &dyn Provider, text_seconds: u64, file: Option<(&str, &str)>) {
    let (bridge, clock, replies) = with_two_replies(chat);
    let text = ((chat.terms().send_route, text_seconds), "unknown");
    for ((call, end), reply) in [text].into_iter().chain(file.map(|(route, end)| ((route, 300), end))).zip(replies) {
        let id = reply["id"].to_string().replace('"', "");
        outwait(&bridge, &clock, chat, call, || drop(bridge.confirm(&format!("/pending/{id}/send"))));
        let has_ended = format!("SELECT count(*) FROM replies WHERE id = {id} AND state = '{end}'");
        // Only the search for an uncertain send is hurried, since a second try must not time out too.
        clock.skip_until(&bridge, u64::from(end == "unknown"), end, || {
            (select_number(&bridge, &has_ended) == 1).then_some(())
        });
    }
}

macro_rules! a_send_ends {
    ($($name:ident: $fake:expr, $text_seconds:expr, $file:expr;)*) => {$(
        #[test]
        fn $name() {
            a_send_ends(&$fake, $text_seconds, $file);
        }
    )*};
}

a_send_ends! {
    bluebubbles: BlueBubbles::default(), 130, Some(("POST /message/attachment", "unknown"));
    sendblue: Sendblue::default(), 20, Some(("POST upload-file", "sent"));
    slack: Slack::lenient(), 20, Some(("upload", "sent"));
    teams: Teams::default(), 20, None;
    telegram: Telegram::lenient(), 20, Some(("sendPhoto", "unknown"));
    whatsapp: WhatsApp::default(), 20, Some(("upload", "sent"));
}

#[test]
fn an_upload_to_teams_ends() {
    let chat = Teams::default();
    let (bridge, clock, replies) = with_two_replies(&chat);
    resize(&replies[1], 1_000_001);
    bridge.confirm("/pending/latest/send");
    let consent = chat.consent(&chat.posted("file.consent"), "accept");
    outwait(&bridge, &clock, &chat, ("upload", 300), || chat.hand_over(&consent));
}

#[test]
fn a_large_picture_goes_as_a_document() {
    let send = |chat: &dyn Provider, length| {
        let (bridge, _, replies) = with_two_replies(chat);
        resize(&replies[1], length);
        bridge.confirm("/pending/latest/send");
        bridge.await_list("/pending", 1);
    };
    // Its fake refuses a picture of this size.
    send(&WhatsApp::default(), 5_000_001);
    let chat = Telegram::lenient();
    send(&chat, 10_000_001);
    assert_eq!(chat.texts(), ["[sendDocument]"]);
}

#[test]
fn a_providers_wait_counts_for_an_hour_at_most() {
    let (chat, mut bridge) = bound("full");
    let clock = Clock::of(&mut bridge);
    bridge.start();
    chat.fail("sendMessage", [Fault::RateLimit(u64::from(u32::MAX))]);
    chat.say("hello");
    bridge.await_health("telegram", "state", "failing");
    // The store answers in order, so the retry's time is on record after this.
    bridge.get("/pending");
    clock.skip(&bridge, 3600);
    chat.expect("echo: hello");
}
