//! Commands that look, and `/compact`.

use testkit::model::Step;

use super::{await_end, await_process, in_the_background};
use crate::{bound, started};

#[test]
fn reports_answer_during_a_turn_without_a_model_call() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.sandbox", "workspace-write").start();
    chat.exchange("/debug", "No turn has run");
    chat.exchange("/diff", "No turn has patched");
    bridge.model.script([
        Step::patch("*** Add File: notes.txt\n+one"),
        Step::run("echo `date`; exit 3"),
        Step::Echo.held(),
    ]);
    chat.say("work");
    let thread = bridge.model.request(3).thread().to_owned();
    chat.say("queued");

    let timeline = testkit::eventually("the timeline", || {
        Some(chat.exchange("/Debug ", "turn").text).filter(|text| text.contains("Command ended with 3"))
    });
    assert!(timeline.contains("Patch to 1 file") && timeline.contains("echo `date`"), "{timeline}");
    let status = chat.exchange("/Status.", "A turn is running").text;
    for part in
        [&thread, "Model: gpt-5.5", "Context: 10% of 258400 tokens", "13% of the 5 h limit", "Queued messages: 1"]
    {
        assert!(status.contains(part), "{part}: {status}");
    }
    assert!(chat.exchange("/diff", "notes.txt").styled("pre")[0].ends_with("+one"));
    assert!(chat.exchange("/health", "All is well").text.contains("session: busy"));
    chat.exchange("/thread", &thread);
    chat.exchange("/compct", "Did you mean /compact?");
    chat.exchange("/help", "/restart codex|bridge|both");
    assert_eq!(bridge.model.requests().len(), 3);

    bridge.model.release();
    chat.expect("echo: queued");
    bridge.restart();
    chat.exchange("/debug", "Completed");
    chat.exchange("/etc/hosts is a prompt", "echo: /etc/hosts");
}

#[test]
fn compacting_waits_for_the_turn_and_messages_wait_for_it() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held(), Step::say("the summary").held()]);
    chat.say("first");
    bridge.model.request(1);
    chat.exchange("/compact", "as soon as no turn is running");
    bridge.model.release();
    chat.expect("echo: first");
    bridge.model.request(2);
    chat.say("/steer during");
    chat.await_acknowledged();
    bridge.model.release();
    chat.expect("The thread is compacted.");
    chat.expect("echo: during");
    assert!(bridge.model.request(3).0.to_string().contains("the summary"));
    assert!(chat.texts().iter().all(|text| !text.contains("the summary")));
}

#[test]
fn stop_ends_a_compaction_and_between_turns_the_background_commands() {
    let (chat, bridge) = started("full");
    bridge.model.script([in_the_background("sleep 301"), Step::Echo, Step::Echo.held()]);
    chat.exchange("serve", "tool said");
    let sleeper = await_process(bridge.pid(), "sleep 301");
    chat.exchange("/stop", "No turn is running.");
    await_end(sleeper);

    chat.say("/compact");
    bridge.model.request(3);
    chat.exchange("/status", "Codex is compacting");
    chat.exchange("/stop", "The thread was not compacted.");
    chat.exchange("on", "echo: on");
}
