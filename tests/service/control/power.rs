//! The kill switch, restarts and parking.

use serde_json::json;
use testkit::model::Step;
use testkit::{eventually, process, unix_time};

use super::{await_end, await_parked, await_process, in_the_background};
use crate::{bound, prompts, started};

#[test]
fn a_pause_stops_every_session_and_holds_what_arrives_across_a_restart() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::run("sleep 302"), Step::Echo.held()]);
    bridge.post("/ask?wait_seconds=0", &json!({ "prompt": "shared" }));
    let sleeper = await_process(bridge.pid(), "sleep 302");
    chat.say("/new own");
    bridge.model.request(2);
    chat.exchange("/Pause", "Stopped.");
    await_end(sleeper);

    chat.exchange("kept", "The bridge is paused");
    assert_eq!(bridge.post("/ask", &json!({ "prompt": "direct" })).1["code"], "paused");
    bridge.kill();
    bridge.start();
    chat.exchange("/resume own and this", "The bridge is paused");
    assert!(chat.exchange("/status", "paused").text.contains("Queued messages: 2"));
    assert_eq!(prompts(&bridge), ["shared", "own"]);
    chat.exchange("/resume", "Running 2 kept messages");
    chat.expect("echo: kept\n\nand this");
    chat.exchange("/resume", "not paused");
}

#[test]
fn a_message_that_grew_old_in_a_pause_waits_for_a_go_ahead() {
    let (chat, mut bridge) = bound("full");
    bridge.set("bridge.max_age", "5s").start();
    chat.exchange("/pause", "Paused");
    chat.exchange("old news", "is kept");
    let kept_at = unix_time();
    eventually("it to grow old", || (unix_time() > kept_at + 5).then_some(()));
    chat.exchange("/resume", "old when the pause ended");
    assert_eq!(prompts(&bridge), [""; 0]);
    // A go-ahead that is given during a pause holds at its end.
    ["/pause", "/retry", "/resume"].into_iter().for_each(|command| chat.say(command));
    chat.expect("echo: old news");
}

#[test]
fn each_restart_is_acknowledged_done_once_and_confirmed() {
    let (chat, bridge) = started("full");
    chat.exchange("before", "echo: before");
    for (what, last_word, starts) in
        [("codex", "Codex is back", 1), ("bridge", "bridge is back", 2), ("both", "Codex is back", 3)]
    {
        let (codex, earlier) = (bridge.codex_pid(), chat.sent().len());
        chat.exchange(&format!("/restart {what}"), last_word);
        assert!(chat.texts()[earlier].starts_with("Restarting"));
        chat.exchange(what, &format!("echo: {what}"));
        assert!(!process::is_running(codex) && process::is_running(bridge.pid()));
        assert_eq!(bridge.log().matches("listening on").count(), starts);
    }
    assert_eq!(bridge.model.request(4).texts("assistant").len(), 3);

    bridge.add_settings("[mistake]\n");
    chat.exchange("/restart bridge", "would not come back");
    chat.exchange("/restart", "Say what");
}

#[test]
fn restarting_codex_ends_a_turn_even_if_codex_is_frozen() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("stuck");
    bridge.model.request(1);
    process::signal(bridge.codex_pid(), process::Signal::STOP);
    chat.exchange("/restart codex", "Codex is back");
    chat.expect("Stopped.");
    chat.exchange("next", "echo: next");
}

#[test]
fn a_compaction_that_a_restart_cuts_off_is_reported() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo, Step::Echo.held()]);
    chat.exchange("one", "echo: one");
    chat.say("/compact");
    bridge.model.request(2);
    eventually("it to show", || chat.exchange("/status", "Session").text.contains("compacting").then_some(()));
    chat.exchange("/restart codex", "The thread was not compacted.");
}

#[test]
fn an_idle_codex_is_parked_and_comes_back_with_its_history() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.park_after", "1s").start();
    chat.exchange("one", "echo: one");
    await_parked(&bridge);
    chat.exchange("/status", "Codex is idle");
    bridge.await_ready();
    assert!(process::descendants(bridge.pid()).is_empty());
    chat.exchange("two", "echo: two");
    assert_eq!(bridge.model.request(2).texts("assistant"), ["echo: one"]);
}

#[test]
fn a_background_command_keeps_codex_from_parking() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.park_after", "1s").set("codex.sandbox", "workspace-write").start();
    bridge.model.script([in_the_background("sleep 4; touch finished")]);
    chat.exchange("work on", "tool said");
    await_parked(&bridge);
    assert!(bridge.workspace().join("finished").exists());
}
