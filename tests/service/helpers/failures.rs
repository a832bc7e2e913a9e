//! A broken helper harms neither the service nor the next turn, and leaves no process behind.

use std::fs;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::process::is_running;

use super::{REPEAT, body, script};
use crate::{bound, bridge};

const FORK: &str = "sleep 100 & echo $! $$ >pids.new; mv pids.new pids";

fn await_pids(bridge: &Bridge) -> Vec<u32> {
    let path = bridge.root().join("pids");
    let pids = eventually("the helper to start", || fs::read_to_string(&path).ok());
    fs::remove_file(path).unwrap();
    pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn await_gone(pids: &[u32]) {
    eventually("the helper's processes to end", || (!pids.iter().copied().any(is_running)).then_some(()));
}

#[test]
fn each_kind_of_failure_leaves_a_short_section_and_a_clean_next_turn() {
    let mut bridge = bridge();
    let helpers = [
        script(&bridge, "broken", &format!("{FORK}; . ./behaviour"), json!({ "timeoutMs": 4000 })),
        script(&bridge, "sound", REPEAT, json!({})),
    ];
    bridge.set_helpers(&helpers).start();
    let run = |behaviour: &str| {
        fs::write(bridge.root().join("behaviour"), behaviour).unwrap();
        assert_eq!(bridge.ask("hello"), "echo: hello");
        await_gone(&await_pids(&bridge));
        let request = bridge.model.requests().pop().unwrap();
        let [(_, broken), (_, sound)] = request.untrusted()[..] else { panic!("two sections") };
        assert!(sound.contains("hello") && bridge.get("/health/actors/helper:sound")["healthy"] == true);
        body(broken).to_owned()
    };
    for (behaviour, cause) in [
        ("trap '' TERM; sleep 100", "did not finish within 4000 ms"),
        ("yes", "printed more than 65536 bytes"),
        ("yes >&2", "printed more than 1048576 bytes of errors"),
        ("kill -KILL $$", "failed (signal: 9 (SIGKILL))"),
        (r"printf '\377\000<html>'", "printed no valid JSON (expected value at line 1 column 1)"),
        (r#"echo '{"text":"from nowhere"}'"#, "answered without `provenance`"),
        (&format!("echo 'No access with {}' >&2; exit 3", bridge.token()), "failed (exit status: 3)"),
    ] {
        assert_eq!(run(behaviour), format!("> Unavailable: it {cause}."));
        let health = bridge.await_health("helper:broken", "code", "helper_failed");
        assert!(health["last_error"].as_str().unwrap().contains(cause));
    }
    assert!(bridge.cli(&["status"]).stdout.contains("It said: No access with [secret]"));

    // The forked child still holds the pipes when this answers.
    assert!(run(REPEAT).contains("hello"));
    bridge.await_ready();
    assert_eq!(bridge.get("/health/actors/helpers")["restarts"], 0);
}

#[test]
fn a_missing_program_is_only_unavailable() {
    let mut bridge = bridge();
    let helpers = [json!({ "id": "gone", "command": bridge.root().join("gone") })];
    bridge.set_helpers(&helpers).start();
    assert_eq!(bridge.ask("hello"), "echo: hello");
    let ran = bridge.cli(&["helpers", "test", "gone"]);
    assert!(ran.code == Some(1) && ran.stderr.contains("could not be started (No such file"), "{ran:?}");
    assert_eq!(body(ran.stdout.trim_end()), body(bridge.model.request(1).untrusted()[0].1));
}

#[test]
fn a_shutdown_ends_a_running_helper_and_keeps_the_message() {
    let (chat, mut bridge) = bound("full");
    let helpers = [script(&bridge, "slow", &format!("{FORK}; wait"), json!({}))];
    bridge.set_helpers(&helpers).start();
    chat.say("hello");
    let pids = await_pids(&bridge);
    bridge.stop();
    await_gone(&pids);
    bridge.set_helpers(&[]).start();
    chat.expect("echo: hello");
}
