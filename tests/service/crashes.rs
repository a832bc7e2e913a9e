//! Whatever dies, and whenever: nothing is lost, run twice, or repeated unannounced.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;

use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::process::{self, Signal};
use testkit::telegram::Telegram;
use testkit::{eventually, unix_time};

use crate::{MAY_BE_A_REPEAT, bound, prompts, started, transcript};

const FAULT: &str = "CODEX_BRIDGE_FAULT";

fn started_with_fault(fault: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    bridge.set_variable(FAULT, fault).start();
    (chat, bridge)
}

fn restart_after_kill(bridge: &mut Bridge) {
    assert_eq!(bridge.await_exit().signal(), Some(9));
    bridge.set_variable(FAULT, "").start();
}

/// Kills the bridge at `point` while it handles one message, and checks what the owner then sees.
fn survives_kill_at(point: &str, expected: &[&str]) {
    let (chat, mut bridge) = started_with_fault(&format!("{point}=kill"));
    let codex = bridge.codex_pid();
    chat.say("hello");
    restart_after_kill(&mut bridge);
    chat.expect_after(expected.len() - 1, "echo: hello");
    assert_eq!(transcript(&chat), expected);
    assert_eq!(prompts(&bridge), ["hello"]);
    assert!(!process::is_running(codex));
}

macro_rules! kills {
    ($($name:ident: $point:literal => $expected:expr,)*) => {$(
        #[test]
        fn $name() {
            survives_kill_at($point, &$expected);
        }
    )*};
}

kills! {
    killed_before_admission: "inbox.before_admit" => ["echo: hello"],
    killed_before_the_acknowledgement: "transport.admitted" => ["echo: hello"],
    killed_before_the_claim: "session.before_claim" => ["echo: hello"],
    killed_before_codex_is_called: "session.claimed" => ["echo: hello"],
    killed_before_the_answer_is_stored: "session.turn_ended" => ["echo: hello"],
    killed_after_the_answer_is_stored: "session.settled" => ["echo: hello"],
    killed_just_before_sending: "outbox.before_send" => [MAY_BE_A_REPEAT, "echo: hello"],
    killed_just_after_sending: "outbox.after_send" => ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"],
    killed_after_the_send_is_recorded: "outbox.recorded" => ["echo: hello"],
}

/// Here Codex may or may not have saved the message, and either outcome must be sound.
#[test]
fn killed_around_the_receipt() {
    for point in ["session.submitted", "session.receipt"] {
        let (chat, mut bridge) = started_with_fault(&format!("{point}=kill"));
        chat.say("hello");
        restart_after_kill(&mut bridge);
        chat.expect("hello");
        let shown = transcript(&chat);
        let count = |start: &str| shown.iter().filter(|text| text.starts_with(start)).count();
        let set_aside = bridge.get("/transport-inbox/attention")["attention"].as_array().unwrap().len();
        assert!(count("echo: hello") <= 1 && count("Not answered") == set_aside, "{point}: {shown:?}");
        assert!(prompts(&bridge).len() <= 1, "{point}");
    }
}

#[test]
fn killed_again_while_recovering() {
    let (chat, mut bridge) = started_with_fault("session.turn_ended=kill");
    chat.say("hello");
    bridge.await_exit();
    bridge.set_variable(FAULT, "session.recovering=kill").spawn();
    restart_after_kill(&mut bridge);
    assert_eq!(transcript(&chat), ["echo: hello"]);
    assert_eq!(prompts(&bridge), ["hello"]);
}

#[test]
fn a_turn_cut_short_waits_for_the_owners_retry() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("deploy *it*");
    bridge.model.request(1);
    bridge.kill();
    bridge.start();
    assert!(chat.expect("Not answered: “deploy *it*”").text.contains("/retry"));
    let waiting = bridge.await_list("/transport-inbox/attention", 1).remove(0);
    assert_eq!(waiting["text"], "deploy *it*");
    assert_eq!(prompts(&bridge).len(), 1);

    let retry = format!("/transport-inbox/{}/retry", waiting["key"].as_str().unwrap());
    assert_eq!(bridge.post(&retry, &serde_json::json!({})).0, 400);
    assert_eq!((bridge.confirm(&retry).0, bridge.confirm(&retry).0), (200, 409));
    chat.expect("echo: deploy it");
    assert_eq!(transcript(&chat).len(), 2);
    assert_eq!(prompts(&bridge).len(), 2);
}

#[test]
fn codex_killed_mid_turn_is_reported_and_replaced() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("first");
    let thread = bridge.model.request(1).thread().to_owned();
    chat.say("queued");
    chat.await_acknowledged();
    process::signal(bridge.codex_pid(), Signal::KILL);
    chat.expect("Not answered: “first”");
    chat.expect("echo: queued");
    assert_eq!(bridge.model.request(2).thread(), thread);
    chat.exchange("/retry", "echo: first");
    assert_eq!(prompts(&bridge), ["first", "queued", "first"]);
}

#[test]
fn a_frozen_codex_is_replaced_when_the_owner_stops_it() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("first");
    bridge.model.request(1);
    let frozen = bridge.codex_pid();
    process::signal(frozen, Signal::STOP);
    chat.exchange("/stop", "Stopped.");
    assert_eq!(transcript(&chat), ["Stopped."]);
    assert!(!process::is_running(frozen));
}

#[test]
fn a_panic_in_any_actor_loses_nothing() {
    for (actor, point, expected) in [
        ("telegram", "transport.admitted", &["echo: hello"][..]),
        ("inbox", "inbox.before_admit", &["echo: hello"]),
        ("session", "session.claimed", &["echo: hello"]),
        ("session", "session.turn_ended", &["echo: hello"]),
        ("review", "review.woken", &["echo: hello"]),
        ("outbox", "outbox.after_send", &["echo: hello", MAY_BE_A_REPEAT, "echo: hello"]),
        ("store", "store.claiming", &["echo: hello"]),
    ] {
        let (chat, bridge) = started_with_fault(&format!("{point}=panic"));
        chat.say("hello");
        chat.expect_after(expected.len() - 1, "echo: hello");
        assert_eq!(transcript(&chat), expected, "{point}");
        assert_eq!(prompts(&bridge), ["hello"], "{point}");
        let health = bridge.await_health(actor, "restarts", 1);
        assert!(health["last_error"].as_str().unwrap().contains(point), "{health}");
        bridge.await_ready();
    }
}

#[test]
fn endless_panics_end_the_process_and_keep_the_message() {
    let (chat, mut bridge) = started_with_fault("session.before_claim=panic-always");
    chat.say("hello");
    assert_eq!(bridge.await_exit().code(), Some(1));
    bridge.set_variable(FAULT, "").start();
    chat.expect("echo: hello");
}

#[test]
fn what_was_sent_while_down_is_answered_unless_it_is_too_old() {
    let (chat, mut bridge) = started("full");
    bridge.stop();
    chat.say("while down");
    bridge.start();
    chat.expect("echo: while down");

    bridge.kill();
    let mut stale = chat.message("long ago");
    stale["message"]["date"] = (unix_time() - 7200).into();
    chat.deliver([stale]);
    bridge.start();
    assert!(chat.expect("Not answered: “long ago”").text.contains("more than 1h old"));
    assert_eq!(prompts(&bridge), ["while down"]);
    chat.exchange("/retry", "echo: long ago");
}

#[test]
fn history_from_before_the_first_start_is_never_run() {
    let (chat, mut bridge) = bound("full");
    let mut old = chat.message("from before");
    old["message"]["date"] = (unix_time() - 30).into();
    chat.deliver([old]);
    bridge.start();
    assert_eq!(transcript(&chat), [""; 0]);
    assert_eq!(prompts(&bridge), [""; 0]);
}

#[test]
fn sigterm_lets_a_short_turn_finish_and_sends_its_answer() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("hello");
    bridge.model.request(1);
    process::signal(bridge.pid(), Signal::TERM);
    eventually("the shutdown to begin", || bridge.log().contains("stopping").then_some(()));
    bridge.model.release();
    assert!(bridge.await_exit().success());
    assert_eq!(chat.texts(), ["echo: hello"]);
}

#[test]
fn sigterm_ends_a_long_turn_says_so_and_leaves_no_process() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::run("sleep 300")]);
    chat.say("hello");
    let children = eventually("the command to run", || {
        Some(process::descendants(bridge.pid())).filter(|all| all.iter().any(|(_, command)| command == "sleep 300"))
    });
    bridge.stop();
    assert!(chat.texts()[0].contains("shut down during the turn"));
    eventually("every child to end", || children.iter().all(|(pid, _)| !process::is_running(*pid)).then_some(()));
}

#[test]
fn a_request_that_arrives_while_the_bridge_is_frozen_is_served() {
    let (_chat, bridge) = started("full");
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", bridge.port())).unwrap();
    // Connections are accepted in order, so the first one's clock runs once this is answered.
    bridge.get("/health");
    process::signal(bridge.pid(), Signal::STOP);
    write!(stream, "GET /health HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n\r\n", bridge.port()).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(6));
    process::signal(bridge.pid(), Signal::CONT);
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(str::from_utf8(&status), Ok("HTTP/1.1 200"));
}
