//! One thread at the desk and on the phone, with Codex's real terminal UI.

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::codex::BareCodex;
use testkit::model::{Model, Request, Step};
use testkit::process::{self, Signal};
use testkit::telegram::Telegram;
use testkit::terminal::{SharedServer, Terminal};

use super::audit::deciding_sides;
use super::{await_end, await_parked, await_process, in_the_background};
use crate::approvals::code_of;
use crate::bound;
use crate::codex::{can_write, set_sandbox_mode};

const FAULT: &str = "CODEX_BRIDGE_FAULT";
const ASKS_AT_THE_DESK: &str = "Would you like to run";
/// In the prompt with which Codex has a thread summarised.
const COMPACTION: &str = "COMPACTION";

/// The terminal also asks the model for a title, so the prompt has to choose the step.
fn by_prompt(request: &Request) -> Step {
    match request.prompt().split_once(' ').filter(|_| request.tool_output().is_none()) {
        Some(("escalate", command)) => Step::escalate(command),
        Some(("serve", command)) => in_the_background(command),
        Some(("run", command)) => Step::run(command),
        Some(("wonder", title)) => {
            Step::call("request_user_input_async", &json!({ "questions": [{ "title": title }] }))
        }
        Some(("hold", _)) => Step::Echo.held(),
        _ if request.prompt().contains(COMPACTION) => Step::say("A summary.").held(),
        _ => Step::Echo,
    }
}

fn configure_desk(bridge: &Bridge, first_lines: &str) {
    let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'\n[tui]\nshow_tooltips = false\n", bridge.root());
    let offer_declined = "[notice.model_migrations]\n'gpt-5.5' = 'gpt-6-sol'\n";
    bridge.configure_codex(|config| [first_lines, &config, &trust, offer_declined].concat());
}

fn bridge_beside_a_desk() -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    bridge.model = Model::improvising(by_prompt);
    configure_desk(&bridge, "");
    bridge.set("codex.park_after", "1s").start();
    (chat, bridge)
}

/// Waits for the turn's end too, since what is typed before it would join the turn.
#[track_caller]
fn converse(terminal: &Terminal, prompt: &str) {
    terminal.enter(prompt);
    await_answer(terminal, prompt);
}

#[track_caller]
fn await_answer(terminal: &Terminal, prompt: &str) {
    let answer = format!("echo: {prompt}");
    testkit::eventually(&answer, || terminal.screen().rsplit_once(&answer)?.1.contains("Worked for").then_some(()));
}

fn begin(terminal: Terminal) -> Terminal {
    converse(&terminal, "good morning");
    terminal
}

#[track_caller]
fn await_request(bridge: &Bridge, prompt: &str) -> Request {
    testkit::eventually(prompt, || bridge.model.requests().into_iter().find(|request| request.prompt() == prompt))
}

fn times_asked(bridge: &Bridge, prompt: &str) -> usize {
    bridge.model.prompts().iter().filter(|asked| *asked == prompt).count()
}

/// A terminal on the shared server, whose thread the chat has attached.
fn attached(chat: &Telegram, bridge: &Bridge) -> (SharedServer, Terminal) {
    let server = SharedServer::start(bridge);
    let terminal = begin(Terminal::codex(bridge, &[]));
    chat.exchange("/attach", "shared with the terminal");
    (server, terminal)
}

fn await_desk_turn(chat: &Telegram) {
    testkit::eventually("the turn to show", || chat.exchange("/status", "Session").text.contains("desk").then_some(()));
}

/// Lets the desk act while the bridge stands at its fault point.
fn while_frozen(bridge: &Bridge, act: impl FnOnce()) {
    testkit::eventually("the bridge to freeze", || process::is_frozen(bridge.pid()).then_some(()));
    act();
    process::signal(bridge.pid(), Signal::CONT);
}

fn begin_compaction(bridge: &Bridge, terminal: &Terminal) {
    terminal.enter("/compact");
    let is_compaction = |request: &Request| request.prompt().contains(COMPACTION);
    testkit::eventually("the compaction", || bridge.model.requests().into_iter().find(is_compaction));
}

fn begin_held_turn(bridge: &Bridge, terminal: &Terminal) {
    terminal.enter("hold this");
    await_request(bridge, "hold this");
}

#[test]
fn through_the_shared_socket_both_sides_see_turns_and_answer_approvals() {
    let (chat, bridge) = bridge_beside_a_desk();
    let (_server, terminal) = attached(&chat, &bridge);
    chat.exchange("from the phone", "echo: from the phone");
    terminal.expect("echo: from the phone");
    terminal.enter("typed at the desk");
    assert!(chat.expect("echo: typed at the desk").text.contains("“typed at the desk”"));

    terminal.enter("escalate touch by-phone");
    let prompt = chat.expect("touch by-phone");
    terminal.expect(ASKS_AT_THE_DESK);
    chat.press(&prompt, "Approve");
    terminal.expect_gone(ASKS_AT_THE_DESK);
    chat.expect("tool said");

    let prompt = chat.exchange("escalate touch by-desk", "/approve");
    terminal.expect(ASKS_AT_THE_DESK);
    let earlier = chat.sent().len();
    testkit::eventually("the terminal to take the key", || {
        terminal.press("y");
        bridge.workspace().join("by-desk").exists().then_some(())
    });
    chat.expect("settled at the desk");
    chat.expect_after(earlier, "tool said");
    assert_eq!(chat.call("editMessageReplyMarkup", 2).params["message_id"], prompt.id);
    chat.exchange(&format!("/deny {}", code_of(&prompt)), "nothing was done");
    assert!(bridge.workspace().join("by-phone").exists());
    assert_eq!(deciding_sides(&bridge), ["telegram", "desk"]);
    assert_eq!(chat.texts().iter().filter(|text| text.contains("from the phone")).count(), 1);
}

#[test]
fn a_desk_turn_is_joined_midway_waited_for_and_stopped_without_ending_earlier_commands() {
    let (chat, bridge) = bridge_beside_a_desk();
    let server = SharedServer::start(&bridge);
    let terminal = begin(Terminal::codex(&bridge, &[]));
    begin_held_turn(&bridge, &terminal);
    chat.exchange("/attach", "shared with the terminal");
    chat.exchange("after you", "Your message waits");
    bridge.model.release();
    assert!(chat.expect("echo: hold this").text.contains("“hold this”"));
    chat.expect("echo: after you");

    chat.exchange("serve sleep 303", "tool said");
    let earlier_command = await_process(server.pid(), "sleep 303");
    terminal.enter("run sleep 304");
    let command = await_process(server.pid(), "sleep 304");
    await_desk_turn(&chat);
    chat.exchange("/stop", "Stopped.");
    await_end(command);
    assert!(process::is_running(earlier_command));
}

#[test]
fn a_turn_on_the_shared_server_outlives_the_bridge_and_is_answered_once() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    let server = SharedServer::start(&bridge);
    drop(begin(Terminal::codex(&bridge, &[])));
    chat.exchange("/attach", "shared with the terminal");
    chat.exchange("escalate touch survived", "/approve");
    bridge.await_health("outbox", "queue_depth", 0);
    bridge.kill();
    let earlier = chat.sent().len();
    bridge.start();
    chat.press(&chat.expect_after(earlier, "touch survived"), "Approve");
    chat.expect("tool said");
    assert!(bridge.workspace().join("survived").exists());
    assert_eq!(times_asked(&bridge, "escalate touch survived"), 1);

    // Its receipt shows that the turn is the bridge's own.
    chat.say("hold mine");
    await_request(&bridge, "hold mine");
    bridge.restart();
    chat.exchange("/pause", "Stopped.");
    chat.exchange("/resume", "Resumed.");

    drop(server);
    chat.exchange("without it", "echo: without it");
    assert_eq!(await_request(&bridge, "without it").thread(), await_request(&bridge, "good morning").thread());
}

#[test]
fn a_privately_held_thread_is_mirrored_and_takes_messages_once_it_is_closed() {
    let (chat, bridge) = bridge_beside_a_desk();
    let terminal = begin(Terminal::codex(&bridge, &["--no-daemon"]));
    chat.exchange("/attach", "holds it privately");
    terminal.enter("typed at the desk");
    assert!(chat.expect("echo: typed at the desk").text.contains("“typed at the desk”"));
    chat.exchange("from the phone", "nothing can be sent to it");
    terminal.enter("hold for ever");
    await_request(&bridge, "hold for ever");
    drop(terminal);
    chat.expect("echo: from the phone");

    // The thread is handed back, so the desk can open it again, this time shared.
    await_parked(&bridge);
    let _server = SharedServer::start(&bridge);
    let terminal = Terminal::codex(&bridge, &["resume", await_request(&bridge, "good morning").thread()]);
    terminal.expect("echo: from the phone");
    chat.exchange("together again", "echo: together again");
    terminal.expect("echo: together again");
}

#[test]
fn attaching_changes_neither_sandbox_nor_model() {
    let (_chat, mut bridge) = bound("full");
    let mut desk = BareCodex::start(&bridge.codex_home());
    let settings = json!({ "cwd": bridge.workspace(), "sandbox": "workspace-write", "model": "gpt-6-luna" });
    let thread = desk.call("thread/start", &settings)["thread"]["id"].take();
    desk.start_turn(&thread, "desk work");
    desk.read_until("turn/completed");
    drop(desk);
    set_sandbox_mode(&bridge, "danger-full-access");
    bridge.set("codex.sandbox", "read-only").set("codex.model", "other").set("codex.model_from_chat", "true").start();
    bridge.ask("/attach desk work");
    assert!(bridge.ask("/model gpt-5.5").contains("keeps its own model"));
    assert_eq!(can_write(&bridge), [true, false]);
    let _server = SharedServer::start(&bridge);
    assert_eq!(can_write(&bridge), [true, false]);
    assert!(bridge.model.requests().iter().all(|request| request.0["model"] == "gpt-6-luna"));
}

#[test]
fn the_bridges_own_thread_can_be_opened_at_the_desk_while_it_is_parked_and_keeps_the_chats_model() {
    // Codex compacts a thread whose model changes, so nothing may be held.
    let (chat, mut bridge) = bound("full");
    configure_desk(&bridge, "");
    bridge.set("codex.park_after", "1s").set("codex.model_from_chat", "true").start();
    chat.exchange("one", "echo: one");
    await_parked(&bridge);
    let _server = SharedServer::start(&bridge);
    let terminal = Terminal::codex(&bridge, &["resume", bridge.model.request(1).thread()]);
    terminal.expect("echo: one");
    for (choice, model, prompt) in [("gpt-6-luna", "gpt-6-luna", "two"), ("default", "gpt-5.5", "three")] {
        chat.exchange(&format!("/model {choice}"), model);
        chat.exchange(prompt, &format!("echo: {prompt}"));
        terminal.expect(&format!("echo: {prompt}"));
        assert_eq!(await_request(&bridge, prompt).0["model"], model);
    }
}

#[test]
fn desk_turns_that_end_while_the_bridge_is_down_are_mirrored_once() {
    for is_shared in [true, false] {
        let (chat, mut bridge) = bridge_beside_a_desk();
        let _server = is_shared.then(|| SharedServer::start(&bridge));
        let terminal = begin(Terminal::codex(&bridge, if is_shared { &[] } else { &["--no-daemon"] }));
        let type_in = |prompt: &str| converse(&terminal, prompt);
        chat.exchange("/attach", if is_shared { "shared with the terminal" } else { "holds it privately" });
        if is_shared {
            chat.exchange("from the phone", "echo: from the phone");
        }
        type_in("seen live");
        chat.expect("echo: seen live");
        bridge.stop();
        type_in("first missed");
        type_in("second missed");
        bridge.start();
        chat.expect("echo: second missed");
        bridge.restart();
        type_in("the end");
        chat.expect("echo: the end");

        let mirrored: Vec<String> = chat.texts().into_iter().filter(|text| text.contains("From the desk")).collect();
        let prompts: Vec<&str> = mirrored.iter().filter_map(|text| text.split(['“', '”']).nth(1)).collect();
        assert_eq!(prompts, ["seen live", "first missed", "second missed", "the end"]);
        assert_eq!(chat.texts().iter().filter(|text| text.contains("from the phone")).count(), usize::from(is_shared));
    }
}

/// The desk's turn is all that runs when the bridge comes back with a message that it never sent.
fn beside_an_unsent_message(begin_desk_turn: fn(&Bridge, &Terminal), check: impl FnOnce(&Telegram, &mut Bridge)) {
    let (chat, mut bridge) = bridge_beside_a_desk();
    bridge.set_variable(FAULT, "session.claimed=kill").restart();
    let (_server, terminal) = attached(&chat, &bridge);
    bridge.await_health("outbox", "queue_depth", 0);
    chat.say("unsent");
    bridge.await_exit();
    begin_desk_turn(&bridge, &terminal);
    bridge.set_variable(FAULT, "").start();
    chat.expect("Your message waits");
    check(&chat, &mut bridge);
}

fn runs_once_released(chat: &Telegram, bridge: &Bridge) {
    bridge.model.release();
    chat.expect("echo: unsent");
    assert_eq!(times_asked(bridge, "unsent"), 1);
}

#[test]
fn a_desk_turn_that_recovery_waits_for_is_still_mirrored() {
    beside_an_unsent_message(begin_held_turn, |chat, bridge| {
        runs_once_released(chat, bridge);
        assert_eq!(chat.texts().iter().filter(|text| text.contains("echo: hold this")).count(), 1);
    });
}

#[test]
fn a_desk_turn_that_recovery_waits_for_outlasts_a_pause_and_the_stall_timeout() {
    beside_an_unsent_message(begin_held_turn, |chat, bridge| {
        bridge.set("codex.stall_timeout", "1ms").restart();
        await_desk_turn(chat);
        chat.exchange("/pause", "Paused");
        chat.exchange("/restart codex", "was left alone");
        bridge.model.release();
        chat.expect("echo: hold this");
        chat.expect("Stopped.");
        assert_eq!(times_asked(bridge, "unsent"), 0);
    });
}

#[test]
fn a_compaction_at_the_desk_is_not_taken_for_the_answer_to_an_unsent_message() {
    beside_an_unsent_message(begin_compaction, |chat, bridge| {
        runs_once_released(chat, bridge);
        assert!(!chat.texts().concat().contains("without an answer"));
    });
}

/// While the bridge is frozen at its claim of `prompt`, the desk begins a turn that asks for approval.
fn merge_into_a_desk_turn(chat: &Telegram, bridge: &Bridge, terminal: &Terminal, prompt: &str) {
    chat.say(prompt);
    while_frozen(bridge, || {
        terminal.enter("escalate true");
        terminal.expect(ASKS_AT_THE_DESK);
    });
    chat.expect("Your message waits");
}

#[test]
fn a_start_that_codex_merges_into_a_desk_turn_leaves_that_turn_to_the_desk_until_a_stop() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    bridge.set_variable(FAULT, "session.claimed=freeze").restart();
    let (_server, terminal) = attached(&chat, &bridge);
    merge_into_a_desk_turn(&chat, &bridge, &terminal, "too slow");
    bridge.await_list("/approvals", 1);
    chat.exchange("/pause", "Paused");
    await_desk_turn(&chat);
    bridge.await_list("/approvals", 1);

    chat.exchange("/stop", "Stopped.");
    terminal.expect_gone(ASKS_AT_THE_DESK);
    chat.exchange("/resume", "Resumed.");
    chat.exchange("next", "echo: next");
    assert_eq!(chat.texts().iter().filter(|text| *text == "Stopped.").count(), 1);
    assert_eq!(times_asked(&bridge, "too slow"), 0);
}

#[test]
fn a_pause_stops_a_desk_turn_once_that_has_taken_our_message() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    bridge.set_variable(FAULT, "session.claimed=freeze").restart();
    let (_server, terminal) = attached(&chat, &bridge);
    merge_into_a_desk_turn(&chat, &bridge, &terminal, "hold mine");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_owned();
    chat.exchange("/pause", "Paused");
    chat.exchange(&format!("/approve {code}"), "Stopped.");
}

#[test]
fn a_stop_sent_while_the_bridge_is_down_reaches_a_desk_turn_that_began_meanwhile() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    bridge.set_variable(FAULT, "session.claimed=kill").restart();
    let (_server, terminal) = attached(&chat, &bridge);
    chat.say("unsent");
    bridge.await_exit();
    begin_held_turn(&bridge, &terminal);
    chat.say("/stop");
    bridge.set_variable(FAULT, "").start();
    chat.expect("Stopped.");
    assert_eq!(times_asked(&bridge, "unsent"), 0);
}

#[test]
fn a_start_that_meets_a_compaction_at_the_desk_waits_for_it() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    bridge.set_variable(FAULT, "session.claimed=freeze").restart();
    let (_server, terminal) = attached(&chat, &bridge);
    chat.say("unsent");
    while_frozen(&bridge, || begin_compaction(&bridge, &terminal));
    chat.expect("Your message waits");
    runs_once_released(&chat, &bridge);
}

#[test]
fn a_stop_is_answered_when_the_desk_turn_ends_at_the_same_moment() {
    let (chat, mut bridge) = bridge_beside_a_desk();
    let (_server, terminal) = attached(&chat, &bridge);
    begin_held_turn(&bridge, &terminal);
    bridge.set_variable(FAULT, "inbox.before_admit=freeze").restart();
    bridge.await_health("session:2", "state", "idle");
    chat.say("/stop");
    while_frozen(&bridge, || {
        bridge.model.release();
        await_answer(&terminal, "hold this");
    });
    chat.expect("No turn is running.");
    chat.expect("echo: hold this");
}

#[test]
fn a_question_in_passing_at_the_desk_reaches_the_chat() {
    let (chat, bridge) = bridge_beside_a_desk();
    let _server = SharedServer::start(&bridge);
    let terminal = Terminal::run(&bridge, testkit::codex::binary(), &["--model", "gpt-6.3-astra"]);
    terminal.expect("GPT-6.3");
    let terminal = begin(terminal);
    chat.exchange("/attach", "shared with the terminal");
    terminal.enter("wonder Which colour?");
    chat.expect("tool said");
    let asks = |text: &&String| text.matches("Which colour?").count() == 2;
    assert_eq!(chat.texts().iter().filter(asks).count(), 1, "{:?}", chat.texts());
}

#[test]
fn a_terminal_that_opens_the_bridges_own_thread_does_not_widen_its_turns() {
    for (sandbox, expected) in [("read-only", [false, false]), ("workspace-write", [true, false])] {
        let (_chat, mut bridge) = bridge_beside_a_desk();
        configure_desk(&bridge, "sandbox_mode = 'danger-full-access'\n");
        bridge.set("codex.sandbox", sandbox).restart();
        assert_eq!(can_write(&bridge), expected);
        await_parked(&bridge);
        let _server = SharedServer::start(&bridge);
        let terminal = Terminal::codex(&bridge, &["resume", bridge.model.request(1).thread()]);
        for round in ["one", "two"] {
            converse(&terminal, round);
            assert_eq!(can_write(&bridge), expected, "{sandbox}, round {round}");
        }
    }
}
