//! `/codex`, and a thread for each session.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::codex::BareCodex;
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::slack::{STRANGER, Sent, Slack};

use super::{bound, started};
use crate::MAY_BE_A_REPEAT;

#[track_caller]
fn codex(slack: &Slack, words: &str, expected: &str) -> Sent {
    let earlier = slack.sent().len();
    slack.acknowledged(&slack.slash_command(words));
    slack.expect_after(earlier, expected)
}

#[track_caller]
fn press(slack: &Slack, on: &Sent, label: &str, expected: &str) -> Sent {
    let earlier = slack.sent().len();
    slack.acknowledged(&slack.press(on, label));
    slack.expect_after(earlier, expected)
}

/// Writes under `root`, where the answer must come too.
#[track_caller]
fn reply(slack: &Slack, root: &Sent, text: &str, expected: &str) -> Sent {
    let earlier = slack.sent().len();
    slack.post(&slack.reply(&root.ts, text));
    // The channel has a lane of its own, and may still get the same words for an earlier command.
    let is_answer = |sent: &Sent| sent.thread.as_ref() == Some(&root.ts) && sent.text.contains(expected);
    testkit::eventually(expected, || slack.sent().into_iter().skip(earlier).find(is_answer))
}

/// Starts a session with `prompt`, and returns its thread's root.
#[track_caller]
fn begin(slack: &Slack, prompt: &str) -> Sent {
    let root = codex(slack, &format!("new {prompt}"), "is in this thread");
    assert_eq!((&root.thread, slack.expect(&format!("echo: {prompt}")).thread), (&None, Some(root.ts.clone())));
    root
}

/// The first prompt of the session in which `prompt` ran.
#[track_caller]
fn session_of(bridge: &Bridge, prompt: &str) -> String {
    let requests = bridge.model.requests();
    let thread = requests.iter().find(|request| request.prompt() == prompt).expect("that prompt").thread();
    requests.iter().find(|request| request.thread() == thread).unwrap().prompt().to_owned()
}

fn top_level(slack: &Slack) -> Vec<String> {
    slack.sent().into_iter().filter(|sent| sent.thread.is_none()).map(|sent| sent.text).collect()
}

fn roots(slack: &Slack) -> usize {
    top_level(slack).iter().filter(|text| text.contains("is in this thread")).count()
}

#[test]
fn disable_stops_every_session_until_enable_also_across_a_restart() {
    let (slack, mut bridge) = started();
    bridge.model.script([Step::Echo.held()]);
    let root = codex(&slack, "new slow", "is in this thread");
    bridge.model.request(1);
    codex(&slack, " Disable ", "Paused.");
    assert_eq!(slack.expect("Stopped.").thread.as_ref(), Some(&root.ts));
    bridge.restart();
    reply(&slack, &root, "kept", "The bridge is paused");
    codex(&slack, "status", "The bridge is paused");
    assert_eq!(bridge.model.prompts(), ["slow"]);
    assert_eq!(codex(&slack, "enable", "echo: kept").thread, Some(root.ts));
}

#[test]
fn each_session_keeps_its_one_thread() {
    let (slack, bridge) = started();
    let (login, logout) = (begin(&slack, "fix login"), begin(&slack, "fix logout"));
    slack.exchange("shared", "echo: shared");
    reply(&slack, &login, "more", "echo: more");
    assert_eq!([session_of(&bridge, "shared"), session_of(&bridge, "more")], ["shared", "fix login"]);

    assert_eq!(codex(&slack, "resume logout and test", "echo: and test").thread.as_ref(), Some(&logout.ts));
    assert_eq!(codex(&slack, "attach login", "goes on here").thread.as_ref(), Some(&login.ts));
    reply(&slack, &login, "!resume logout from afar", "has a thread of its own");
    assert_eq!(slack.expect("echo: from afar").thread.as_ref(), Some(&logout.ts));
    assert_eq!(codex(&slack, "detach login", "was detached from here").thread.as_ref(), Some(&login.ts));
    reply(&slack, &login, "loose", "echo: loose");
    assert_eq!(codex(&slack, "resume login back", "echo: back").thread.as_ref(), Some(&login.ts));
    assert_eq!([session_of(&bridge, "loose"), session_of(&bridge, "back")], ["shared", "fix login"]);
    assert_eq!(roots(&slack), 2);

    // The fresh session takes the thread over, so the old one needs another.
    reply(&slack, &login, "!reset", "fresh thread");
    let second = codex(&slack, "attach login", "is in this thread");
    reply(&slack, &login, "fresh", "echo: fresh");
    reply(&slack, &second, "old", "echo: old");
    assert_eq!([session_of(&bridge, "fresh"), session_of(&bridge, "old")], ["fresh", "fix login"]);
}

#[test]
fn a_thread_is_left_by_its_button_or_a_plain_word_and_entered_from_the_list() {
    let (slack, bridge) = started();
    let root = begin(&slack, "first");
    assert_eq!(press(&slack, &root, "Detach", "Detached.").thread.as_ref(), Some(&root.ts));
    let edit = slack.call("chat.update", 1).params;
    assert_eq!((&edit["ts"], &edit["blocks"]), (&json!(root.ts), &json!([root.blocks()[0]])));
    press(&slack, &root, "Detach", "Nothing is attached");

    let list = codex(&slack, "list", "1. “first”");
    for (number, word) in [(2, "Detach. "), (3, "codex  detach")] {
        let greeting = press(&slack, &list, "Attach 1", "is in this thread");
        reply(&slack, &root, word, "Detached.");
        assert_eq!(slack.call("chat.update", number).params["ts"], greeting.ts);
    }
    // Outside a session's thread it is a word like any other.
    reply(&slack, &root, "detach", "echo: detach");
    assert_eq!(bridge.model.prompts(), ["first", "detach"]);
    assert_eq!(roots(&slack), 1);
}

#[test]
fn start_turn_asks_for_a_prompt_and_runs_it_once_in_that_session() {
    let (slack, mut bridge) = started();
    let (first, second) = (begin(&slack, "first"), begin(&slack, "second"));
    let list = reply(&slack, &second, "!list", "2. “first”");
    let mut foreign = slack.press(&list, "Start turn in 1…");
    foreign.payload["user"]["id"] = json!(STRANGER);
    slack.acknowledged(&foreign);
    assert!(slack.calls("views.open").is_empty());
    slack.acknowledged(&slack.press(&list, "Start turn in 2…"));

    let submitted = slack.submit(&slack.call("views.open", 1).params["view"], "/stop a < b\nand more");
    bridge.restart();
    slack.acknowledged(&submitted);
    slack.acknowledged(&submitted);
    assert_eq!(slack.expect("echo: /stop a < b").thread.as_ref(), Some(&first.ts));
    assert_eq!(slack.expect("has a thread of its own").thread.as_ref(), Some(&second.ts));
    reply(&slack, &first, "last", "echo: last");
    assert_eq!(bridge.model.prompts(), ["first", "second", "/stop a < b\nand more", "last"]);
    assert_eq!(session_of(&bridge, "/stop a < b\nand more"), "first");

    slack.fail("views.open", [Fault::Refuse(200, "expired_trigger_id")]);
    assert_eq!(press(&slack, &list, "Start turn in 2…", "goes on here").thread, Some(first.ts));
}

#[test]
fn a_session_from_the_desk_is_mirrored_in_its_thread() {
    let (slack, bridge) = started();
    let mut desk = BareCodex::start(&bridge.codex_home());
    let thread = desk.call("thread/start", &json!({ "cwd": bridge.workspace() }))["thread"]["id"].take();
    let mut type_at_the_desk = |text: &str| desk.run_turn(&thread, text);
    type_at_the_desk("good morning");
    let root = codex(&slack, "attach", "“good morning” is in this thread");
    assert_eq!(slack.expect("holds it privately").thread.as_ref(), Some(&root.ts));
    type_at_the_desk("typed");
    assert_eq!(slack.expect("echo: typed").thread, Some(root.ts));
}

#[test]
fn after_a_change_of_channel_a_session_gets_a_new_thread() {
    let (slack, mut bridge) = started();
    let old = begin(&slack, "first");
    bridge.stop();
    bridge.set("slack.channel_id", "C0OTHER0001").launch();
    bridge.await_health("slack", "code", "chat_missing");
    bridge.set("slack.channel_id", "").restart();
    let new = codex(&slack, "attach first", "is in this thread");
    reply(&slack, &new, "in the new one", "echo:");
    reply(&slack, &old, "in the old one", "echo:");
    assert_eq!(session_of(&bridge, "in the new one"), "first");
    assert_eq!(session_of(&bridge, "in the old one"), "in the old one");
}

#[track_caller]
fn release(bridge: &Bridge, pending: &Value) {
    bridge.cli_ok(&["pending", "send", &pending["id"].to_string()]);
}

#[test]
fn a_held_root_blocks_nothing_and_is_not_doubled() {
    let (slack, mut bridge) = bound("review", Slack::default());
    bridge.start();
    slack.acknowledged(&slack.slash_command("new held"));
    bridge.await_list("/pending", 2);
    bridge.restart();
    slack.acknowledged(&slack.slash_command("resume held again"));
    let pending = bridge.await_list("/pending", 5);
    assert!(slack.sent().is_empty());

    // Whatever is released first begins the thread.
    [1, 4, 0].into_iter().for_each(|index| release(&bridge, &pending[index]));
    let root = slack.expect("echo: held");
    assert_eq!(slack.expect("echo: again").thread.as_ref(), Some(&root.ts));
    assert_eq!(slack.expect("is in this thread").thread.as_ref(), Some(&root.ts));
    assert_eq!(top_level(&slack), ["echo: held"]);
    slack.post(&slack.reply(&root.ts, "more"));
    bridge.await_list("/pending", 3);
    assert_eq!(session_of(&bridge, "more"), "held");

    slack.acknowledged(&slack.slash_command("list"));
    release(&bridge, &bridge.await_list("/pending", 4)[3]);
    let buttons = slack.expect("1. “held”").blocks().to_string();
    assert!(buttons.contains("Attach 1") && !buttons.contains("Start turn"), "{buttons}");
}

#[test]
fn a_root_that_a_sigkill_left_unrecorded_is_still_the_only_one() {
    for is_history_down in [false, true] {
        let (slack, mut bridge) = bound("full", Slack::default());
        bridge.set_variable("CODEX_BRIDGE_FAULT", "slack.root_posted=kill").start();
        slack.send(&slack.slash_command("new"));
        bridge.await_exit();
        let root = slack.expect("is in this thread");
        slack.record(&slack.reply(&root.ts, "meanwhile"));
        // More than the looks for an uncertain send, and the rounds of catching up beside them.
        slack.fail("conversations.history", [Fault::ServerError; 12].into_iter().filter(|_| is_history_down));
        bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
        assert_eq!(slack.expect("echo: meanwhile").thread.as_ref(), Some(&root.ts));
        slack.exchange("shared", "echo: shared");
        assert_eq!(session_of(&bridge, "shared"), "shared");
        assert_eq!(top_level(&slack), [&root.text, "echo: shared"]);
    }
}

#[test]
fn a_reply_that_overtakes_its_roots_record_reaches_the_session() {
    let (slack, bridge) = started();
    slack.fail("chat.postMessage", [Fault::HangAfterWrite]);
    let root = codex(&slack, "new first", "is in this thread");
    bridge.model.request(1);
    slack.post(&slack.reply(&root.ts, "quick"));
    bridge.model.request(2);
    assert_eq!(session_of(&bridge, "quick"), "first");
}

#[test]
fn a_root_that_never_arrived_is_announced_and_then_posted() {
    let (slack, _bridge) = started();
    slack.fail("chat.postMessage", [Fault::ServerError]);
    let root = begin(&slack, "first");
    assert_eq!(top_level(&slack), [MAY_BE_A_REPEAT, &root.text]);
}

#[test]
fn a_mapped_thread_is_caught_up_however_old_its_root() {
    // One thread is asked for directly; for many, the channel is read further back.
    for count in [1, 8] {
        let (slack, mut bridge) = started();
        slack.set_clock_back(Duration::from_secs(400 * 86_400));
        // The owner has never written in these, so only their mapping makes them known.
        let roots: Vec<Sent> = (0..count).map(|_| codex(&slack, "new", "is in this thread")).collect();
        for _ in 0..40 {
            let mut chatter = slack.message("chatter");
            chatter["user"] = json!(STRANGER);
            slack.record(&chatter);
        }
        slack.set_clock_back(Duration::ZERO);
        slack.exchange("shared", "echo: shared");
        bridge.stop();
        slack.record(&slack.reply(&roots[0].ts, "missed"));
        bridge.start();
        assert_eq!(slack.expect("echo: missed").thread.as_ref(), Some(&roots[0].ts));
        assert_eq!(session_of(&bridge, "missed"), "missed");
        assert!(slack.calls("conversations.replies").iter().all(|call| call.params["ts"] == roots[0].ts));
    }
}
