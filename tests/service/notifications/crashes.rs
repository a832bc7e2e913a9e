use std::io::{Read, Write};
use std::net::TcpStream;

use testkit::bridge::Bridge;
use testkit::model::Step;

use super::{ALERT, SECRET, alert, configured, event, post, started};
use crate::transcript;

const FAULT: &str = "CODEX_BRIDGE_FAULT";

/// True if the bridge lived to acknowledge the event.
fn try_to_post(bridge: &Bridge) -> bool {
    let (body, mut answer) = (event(1).to_string(), String::new());
    let head =
        format!("Host: localhost\r\nConnection: close\r\nX-Bridge-Secret: {SECRET}\r\nContent-Length: {}", body.len());
    let mut stream = TcpStream::connect(("127.0.0.1", bridge.port())).unwrap();
    stream.write_all(format!("POST /events HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let _ = stream.read_to_string(&mut answer);
    answer.starts_with("HTTP/1.1 202")
}

#[test]
fn a_kill_at_any_step_neither_loses_nor_repeats_a_notification() {
    for (point, judgements) in
        [("before_admit", 1), ("admitted", 1), ("claimed", 1), ("judged", 2), ("deciding", 2), ("decided", 1)]
    {
        let (chat, mut bridge) = configured("full");
        bridge.model.script(vec![alert(); judgements]);
        bridge.set_variable(FAULT, &format!("notifications.{point}=kill")).start();
        let is_acknowledged = try_to_post(&bridge);
        assert!(!bridge.await_exit().success());
        bridge.set_variable(FAULT, "").start();
        if !is_acknowledged {
            assert_eq!(post(&bridge, &event(1))["duplicate"], point != "before_admit");
        }
        chat.expect(ALERT);
        assert_eq!(bridge.model.requests().len(), judgements, "{point}");
        assert_eq!(transcript(&chat), [ALERT], "{point}");
    }
}

#[test]
fn only_repeated_deaths_while_judging_end_in_an_excerpt() {
    let (chat, mut bridge) = started("full");
    bridge.model.script(vec![Step::Echo.held(); 4]);
    post(&bridge, &event(1));
    bridge.model.request(1);
    bridge.restart();
    for request in 2..=4 {
        bridge.model.request(request);
        bridge.kill();
        bridge.start();
    }
    assert!(chat.expect("build 1 is red").text.contains("failed 3 times"));
    assert_eq!(bridge.model.requests().len(), 4);
}

#[test]
fn a_panic_costs_only_a_second_judgement() {
    let (chat, mut bridge) = configured("full");
    bridge.model.script([alert(), alert()]);
    bridge.set_variable(FAULT, "notifications.judged=panic").start();
    post(&bridge, &event(1));
    chat.expect(ALERT);
    bridge.await_health("notifications", "restarts", 1);
    assert_eq!(transcript(&chat), [ALERT]);
}

#[test]
fn an_event_that_a_restored_backup_had_yet_to_judge_is_announced_as_a_repeat() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([alert().held(), alert()]);
    post(&bridge, &event(1));
    testkit::eventually("the judgement", || bridge.model.requests().pop());
    bridge.cli_ok(&["backup", "saved"]);
    bridge.model.release();
    chat.expect(ALERT);
    bridge.stop();
    bridge.cli_ok(&["restore", "--replace", "saved"]);
    bridge.start();
    chat.expect_after(2, ALERT);
    assert_eq!(chat.texts(), [ALERT, crate::MAY_BE_A_REPEAT, ALERT]);
}
