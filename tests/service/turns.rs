//! Queueing, joining, steering and stopping.

use serde_json::json;
use testkit::model::{Step, message};
use testkit::{eventually, process};

use crate::{bound, prompts, started, transcript};

#[test]
fn fifty_messages_at_once_all_run_once_and_in_order() {
    let (chat, bridge) = started("full");
    let texts: Vec<String> = (0..50).map(|number| format!("message-{number}")).collect();
    texts.iter().for_each(|text| chat.say(text));
    chat.expect("message-49");
    let words = |texts: Vec<String>| {
        texts.join(" ").replace("echo:", "").split_whitespace().map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(words(transcript(&chat)), texts);
    assert_eq!(words(prompts(&bridge)), texts);
}

#[test]
fn messages_during_a_turn_join_the_next_but_callers_never_share_one() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("one");
    bridge.model.request(1);
    assert_eq!(chat.call("sendChatAction", 1).params["action"], "typing");
    chat.say("two");
    chat.say("three");
    assert!(chat.exchange("/status", "A turn is running").text.contains("Queued messages: 2"));
    assert!(bridge.await_health("session", "queue_depth", 2)["busy_since"].is_string());
    let keys =
        ["a", "b"].map(|prompt| bridge.post("/ask?wait_seconds=0", &json!({ "prompt": prompt })).1["key"].clone());
    bridge.model.release();
    assert_eq!(
        keys.map(|key| bridge.get(&format!("/ask/{}", key.as_str().unwrap()))["reply"].clone()),
        ["echo: a", "echo: b"]
    );
    assert_eq!(prompts(&bridge), ["one", "two\n\nthree", "a", "b"]);
}

#[test]
fn a_long_paste_waits_for_its_next_piece() {
    let (chat, bridge) = started("full");
    let piece = "x".repeat(3900);
    chat.say(&piece);
    chat.await_acknowledged();
    chat.exchange("the rest", "the rest");
    assert_eq!(prompts(&bridge), [format!("{piece}\nthe rest")]);
}

#[test]
fn several_answers_all_arrive_and_none_is_said_so() {
    let (chat, bridge) = started("full");
    let working = message("Working.", Some("commentary"));
    let several = vec![working.clone(), message("One.", Some("final_answer")), message("Two.", None)];
    bridge.model.script([Step::Items(several), Step::Items(vec![]), Step::Items(vec![working])]);
    chat.exchange("a", "Two.");
    chat.exchange("b", "without an answer");
    chat.exchange("c", "Working.");
    let silent = "Codex finished without an answer.";
    assert_eq!(transcript(&chat), ["One.\n\nTwo.", silent, &format!("{silent} Its last note was:\n\nWorking.")]);
}

#[test]
fn a_message_in_mid_turn_is_forwarded_at_once_and_not_again_after_a_crash() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.model", "gpt-6.3-astra").set_variable("CODEX_BRIDGE_FAULT", "session.turn_ended=kill").start();
    bridge.model.script([
        Step::call("send_message_to_user_async", &json!({ "message": "Half way." })),
        Step::say("Done.").held(),
    ]);
    chat.exchange("go", "Half way.");
    bridge.model.request(2);
    bridge.await_health("outbox", "queue_depth", 0);
    bridge.model.release();
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    assert_eq!(transcript(&chat), ["Half way.", "Done."]);
}

#[test]
fn a_subagents_turn_is_not_taken_for_ours() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.model", "gpt-6.3-astra").start();
    let spawn = json!({ "task_name": "child", "message": "say hi", "fork_turns": "none" });
    bridge.model.script([Step::call("collaboration.spawn_agent", &spawn), Step::Echo.held(), Step::Echo.held()]);
    chat.say("go");
    assert_ne!(bridge.model.request(2).thread(), bridge.model.request(3).thread());
    bridge.model.release();
    chat.expect("tool said");
    assert_eq!(chat.texts().len(), 1);
}

#[test]
fn a_steer_joins_the_running_turn() {
    for (when_busy, text) in [("queue", "/steer and this"), ("steer", "and this")] {
        let (chat, mut bridge) = bound("full");
        bridge.set("codex.when_busy", when_busy).start();
        bridge.model.script([Step::Echo.held()]);
        chat.say("first");
        bridge.model.request(1);
        chat.say(text);
        bridge.await_health("session", "queue_depth", 0);
        chat.exchange("/status", "A turn is running");
        bridge.model.release();
        chat.expect("echo: and this");
        // One reply holds whatever the turn answered.
        assert_eq!(transcript(&chat).iter().filter(|text| text.contains("echo")).count(), 1);
        assert_eq!(prompts(&bridge), ["first", "and this"]);
    }
}

#[test]
fn a_steer_during_a_command_is_heard_when_the_command_returns() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::run("until [ -e go ]; do sleep 0.1; done")]);
    chat.say("first");
    bridge.model.request(1);
    chat.say("/steer and this");
    eventually("the steer", || chat.exchange("/debug", "turn").text.contains("Steered").then_some(()));
    std::fs::write(bridge.workspace().join("go"), "").unwrap();
    chat.expect("echo: and this");
    assert_eq!(transcript(&chat).iter().filter(|text| text.contains("echo")).count(), 1);
}

#[test]
fn a_steer_that_races_the_end_of_its_turn_is_heard_exactly_once() {
    let (chat, bridge) = started("full");
    for round in 0..12 {
        let asked = bridge.model.requests().len();
        bridge.model.script([Step::Echo.held()]);
        chat.say("work");
        bridge.model.request(asked + 1);
        bridge.model.release();
        std::thread::sleep(std::time::Duration::from_millis(round * 3));
        chat.exchange(&format!("/steer late-{round}."), &format!("echo: late-{round}."));
    }
    transcript(&chat);
    let last = bridge.model.requests().pop().unwrap();
    let steers: Vec<_> = last.texts("user").into_iter().filter(|text| text.starts_with("late")).collect();
    assert_eq!(steers, (0..12).map(|round| format!("late-{round}.")).collect::<Vec<_>>());
    bridge.await_list("/transport-inbox/attention", 0);
}

#[test]
fn stop_ends_the_command_and_a_steer_that_was_lost_runs_next() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::run("sleep 300")]);
    chat.say("wait");
    let (sleeper, _) = eventually("the command to run", || {
        process::descendants(bridge.pid()).into_iter().find(|(_, command)| command == "sleep 300")
    });
    chat.say("/steer then this");
    chat.await_acknowledged();
    bridge.await_health("session", "queue_depth", 0);
    chat.exchange(" /Stop", "Stopped.");
    eventually("the command to end", || (!process::is_running(sleeper)).then_some(()));
    chat.expect("echo: then this");
    assert_eq!(transcript(&chat), ["Stopped.", "echo: then this"]);
    chat.exchange("/stop", "No turn is running");
}

#[test]
fn a_stop_right_behind_its_message_still_stops_it() {
    let (chat, bridge) = started("full");
    chat.deliver([chat.message("never mind"), chat.message("/stop"), chat.message("this instead")]);
    chat.expect("echo: this instead");
    assert_eq!(prompts(&bridge), ["this instead"]);

    for _ in 0..5 {
        bridge.model.script([Step::Echo.held()]);
        chat.say("racing");
        chat.await_acknowledged();
        chat.exchange("/stop", "Stopped.");
    }
    bridge.await_list("/transport-inbox/attention", 0);
}

#[test]
fn a_turn_without_progress_is_stopped_at_its_deadline() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.stall_timeout", "3s").start();
    bridge.model.script([Step::Echo.held()]);
    assert!(chat.exchange("hello", "Not answered").text.contains("no progress for 3s"));
    chat.exchange("/retry", "echo: hello");
}
