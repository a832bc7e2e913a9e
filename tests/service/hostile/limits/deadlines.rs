//! Waits that never end by themselves. The bridge's clock skips the long ones.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use jiff::Timestamp;
use serde_json::json;
use testkit::bluebubbles::BlueBubbles;
use testkit::clock::Clock;
use testkit::contract::{Origin, Provider};
use testkit::fake::Fault;
use testkit::files::{OGG, PNG};
use testkit::model::Step;
use testkit::process::{self, Signal};
use testkit::sendblue::{STREAM, Sendblue};
use testkit::slack::Slack;
use testkit::teams::{Teams, bearing};
use testkit::telegram::capture;
use testkit::{eventually, unix_time};

use super::sending::NO_ANSWER;
use super::{confine, stand_in_for_codex};
use crate::contract::Case;
use crate::{bound, bridge};

fn started<P: Provider + Default>() -> (Case<P>, Clock) {
    let mut case = Case::<P>::new(Box::default());
    let clock = Clock::of(&mut case.bridge);
    case.start();
    confine(&case.bridge);
    (case, clock)
}

/// It takes connections, and never says a word.
fn mute_server() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[test]
fn a_mute_codex_a_mute_provider_and_half_a_request_are_given_up() {
    let ((_chat, mut bridge), (_provider, port)) = (bound("full"), mute_server());
    stand_in_for_codex(&mut bridge, "while read -r line; do :; done");
    let clock = Clock::of(&mut bridge);
    bridge.set("telegram.api_base", &format!("https://127.0.0.1:{port}")).launch();
    confine(&bridge);
    let mut request = TcpStream::connect((Ipv4Addr::LOCALHOST, bridge.port())).unwrap();
    request.write_all(b"GET /health HTTP/1.1\r\nHost: loc").unwrap();
    request.set_nonblocking(true).unwrap();

    for cause in ["Telegram cannot be reached", "Codex stopped responding"] {
        clock.skip_until(&bridge, 5, cause, || bridge.get("/health/details").to_string().contains(cause).then_some(()));
    }
    let mut status = [0; 12];
    clock.skip_until(&bridge, 5, "an answer", || request.read_exact(&mut status).ok());
    assert_eq!(&status, b"HTTP/1.1 408");
}

#[test]
fn a_codex_that_answers_no_call_is_replaced() {
    let (chat, mut bridge) = bound("full");
    let clock = Clock::of(&mut bridge);
    bridge.start();
    chat.exchange("before", "echo: before");
    let frozen = bridge.codex_pid();
    process::signal(frozen, Signal::STOP);
    chat.say("after");
    chat.await_acknowledged();
    clock.skip_until(&bridge, 10, "Codex to be ended", || (!process::is_running(frozen)).then_some(()));
    chat.expect("echo: after");
}

#[test]
fn a_download_has_nine_tries_and_two_minutes() {
    const DOWNLOAD: &str = "GET /attachment/:guid/download";
    let (case, clock) = started::<BlueBubbles>();
    let Case { bridge, chat } = &case;
    chat.fail(DOWNLOAD, [Fault::ServerError; 9].into_iter().chain([NO_ANSWER]));
    Provider::deliver(&**chat, &chat.picture_event(PNG));
    for number in 1..9 {
        chat.call(DOWNLOAD, number);
        // Its pause has most likely begun by the time that this is answered.
        bridge.get("/pending");
        clock.skip(bridge, 4);
    }
    chat.expect("HTTP 500");
    Provider::deliver(&**chat, &chat.picture_event(PNG));
    chat.call(DOWNLOAD, 10);
    clock.skip(bridge, 120);
    chat.expect("it took over 120s");
}

#[test]
fn a_transcription_has_two_minutes() {
    let ((chat, mut bridge), (service, port)) = (bound("full"), mute_server());
    bridge.add_settings(&format!("[transcription]\nmodel = 'ears'\napi_base = 'http://127.0.0.1:{port}/v1'\n"));
    let clock = Clock::of(&mut bridge);
    bridge.start();
    chat.store_file("EXAMPLE-voice", OGG);
    chat.deliver([capture("07-voice")]);
    let (mut call, _) = eventually("the call", || service.accept().ok());
    call.read_exact(&mut [0]).unwrap();
    clock.skip(&bridge, 120);
    chat.expect("no answer within 120s");
}

#[test]
fn teams_keys_are_fetched_hourly_for_an_unknown_one_and_daily_otherwise() {
    let (case, clock) = started::<Teams>();
    let Case { bridge, chat } = &case;
    let (token, body) = (chat.token().under("unknown").sign(), chat.event(Origin::Owner, "hello").to_string());
    let post = || bearing(&token).send(bridge.port(), body.as_bytes());
    assert_eq!(([post(), post()], chat.calls_to("keys")), ([Some(401); 2], 2));
    clock.skip(bridge, 3600);
    chat.host().faults.add("keys", [NO_ANSWER]);
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(post(), Some(503)));
        chat.host().faults.await_spent();
        clock.skip(bridge, 7);
    });
    clock.skip(bridge, 86_400);
    clock.skip_until(bridge, 60, "the daily fetch", || (chat.calls_to("keys") > 3).then_some(()));
}

#[test]
fn sendblue_reopens_a_silent_stream_and_follows_a_days_sends() {
    let (chat, mut bridge) = (Sendblue::default(), bridge());
    bridge.add_settings(&chat.settings());
    let (clock, began) = (Clock::of(&mut bridge), unix_time());
    bridge.set("sendblue.poll_interval", "1h").start();
    let followed: Timestamp = chat.call("GET sent messages", 1)["created_at_gte"].as_str().unwrap().parse().unwrap();
    assert!((began..=unix_time()).contains(&(followed.as_second() + 86_400)));
    chat.call(STREAM, 1);
    clock.skip_until(&bridge, 15, "another stream", || (chat.calls(STREAM).len() > 1).then_some(()));
}

#[test]
fn a_slack_form_that_does_not_open_leaves_its_session_attached() {
    let case = Case::<Slack>::started_with(&[]);
    let slack = &case.chat;
    slack.exchange("hello", "echo: hello");
    let list = slack.exchange("!list", "1. “");
    slack.fail("views.open", [NO_ANSWER]);
    let earlier = slack.sent().len();
    slack.acknowledged(&slack.press(&list, "Start turn in 1…"));
    slack.expect_after(earlier, "session");
    assert!(case.bridge.log().contains("did not answer in time"));
}

#[test]
fn a_reply_goes_on_without_a_quote_that_does_not_come() {
    let (bluebubbles, sendblue) = (BlueBubbles::default(), Sendblue::default());
    let mut bridge = bridge();
    bridge.add_settings(&(bluebubbles.settings() + &sendblue.settings()));
    bridge.set("bridge.mode", "full").start();
    bluebubbles.connect(&bridge);
    let mut reply = bluebubbles.message("why?");
    reply["threadOriginatorGuid"] = json!(bluebubbles.exchange("first", "echo: first").guid);
    bluebubbles.fail("GET /message/:guid", [NO_ANSWER; 8]);
    bluebubbles.deliver(&reply);
    bluebubbles.expect("echo: why?");

    sendblue.host().faults.add("GET v2/messages/earlier", [NO_ANSWER]);
    sendblue.deliver(&sendblue.message("how?", json!({ "reply_to": { "message_handle": "earlier" } })));
    sendblue.await_shown(0, "echo: how?");
}

#[test]
fn a_wait_for_an_answer_ends_after_an_hour() {
    let mut bridge = bridge();
    let clock = Clock::of(&mut bridge);
    bridge.set("codex.stall_timeout", "300d").start();
    bridge.model.script([Step::Echo.held()]);
    let key = bridge.post("/ask?wait_seconds=0", &json!({ "prompt": "hello" })).1["key"].take();
    bridge.model.request(1);
    let mut wait = TcpStream::connect((Ipv4Addr::LOCALHOST, bridge.port())).unwrap();
    let (key, token) = (key.as_str().unwrap(), bridge.token());
    write!(
        wait,
        "GET /ask/{key}?wait_seconds=999999999 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
    )
    .unwrap();
    wait.set_nonblocking(true).unwrap();
    bridge.get("/pending");
    let mut status = [0; 12];
    clock.skip_until(&bridge, 1800, "an answer", || wait.read_exact(&mut status).ok());
    assert_eq!(&status, b"HTTP/1.1 202");
    bridge.model.release();
}

#[test]
fn commands_give_up_on_a_frozen_service() {
    let mut bridge = bridge();
    bridge.start();
    process::signal(bridge.pid(), Signal::STOP);
    Clock::of(&mut bridge).set("+0 x50");
    let [status, doctor] = ["status", "doctor"].map(|command| format!("{:?}", bridge.cli(&[command])));
    process::signal(bridge.pid(), Signal::CONT);
    assert!(status.contains("did not answer within 10s"), "{status}");
    assert!(doctor.contains("did not answer within 60s"), "{doctor}");
}
