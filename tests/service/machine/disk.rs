//! A disk that is full for the bridge. `contract/` holds each transport to its part.

use testkit::model::Step;
use testkit::usage::{Resource, cap, with_full_disk};

use crate::{prompts, started, transcript};

#[test]
fn a_running_turn_and_its_finished_answer_both_outlast_it() {
    let (chat, bridge) = started("full");
    let codex = bridge.codex_pid();
    bridge.model.script([Step::run("true").held(), Step::say("done").held()]);
    chat.say("work");
    for request in [1, 2] {
        bridge.model.request(request);
        with_full_disk(bridge.pid(), || {
            bridge.model.release();
            bridge.await_health("store", "code", "disk_unwritable");
        });
        bridge.await_ready();
    }
    assert_eq!(transcript(&chat), ["done"]);
    assert_eq!((prompts(&bridge), bridge.codex_pid()), (vec!["work".to_owned()], codex));
}

#[test]
fn a_retry_waits_for_it_and_goes_out_once() {
    let (chat, bridge) = started("full");
    chat.fail("sendMessage", [testkit::fake::Fault::RateLimit(2)]);
    chat.say("hello");
    chat.call("sendMessage", 1);
    with_full_disk(bridge.pid(), || bridge.await_health("store", "code", "disk_unwritable"));
    assert_eq!(transcript(&chat), ["echo: hello"]);
}

#[test]
fn a_caller_is_told_the_cause_and_health_returns_without_further_work() {
    let (_chat, bridge) = started("full");
    let error = with_full_disk(bridge.pid(), || bridge.cli_error(&["ask", "hello"]));
    assert!(error.contains("cannot be written") && error.contains("free space"), "{error}");
    bridge.await_ready();
    assert_eq!((bridge.ask("again"), prompts(&bridge)), ("echo: again".to_owned(), vec!["again".to_owned()]));
}

#[test]
fn the_bridge_can_be_stopped_on_it_and_says_why_it_cannot_start() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("hello");
    bridge.model.request(1);
    cap(bridge.pid(), Resource::Fsize, Some(0));
    bridge.model.release();
    bridge.await_health("store", "code", "disk_unwritable");
    testkit::eventually("Codex to save its answer", || rollouts(&bridge).contains("task_complete").then_some(()));
    bridge.stop();

    bridge.ulimit = Some("-f 0");
    let error = bridge.cli_error(&["run"]);
    assert!(error.contains("free space"), "{error}");
    bridge.ulimit = None;
    bridge.start();
    assert_eq!((transcript(&chat), prompts(&bridge)), (vec!["echo: hello".to_owned()], vec!["hello".to_owned()]));
}

fn rollouts(bridge: &testkit::bridge::Bridge) -> String {
    let mut find = std::process::Command::new("find");
    find.arg(bridge.codex_home()).args(["-name", "rollout-*", "-exec", "cat", "{}", "+"]);
    String::from_utf8_lossy(&find.output().unwrap().stdout).into_owned()
}
