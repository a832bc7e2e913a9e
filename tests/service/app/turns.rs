//! What goes into the task, and what comes back.

use std::fs;

use serde_json::json;
use testkit::app::App;
use testkit::eventually;
use testkit::model::{Step, message};

use super::{at_the_desk, count, messages, round_trip, started};

#[test]
fn text_and_authority_arrive_unmangled_on_every_turn_in_both_dialects() {
    let text = "Open /tmp/my_dir/a-b_c.rs, @me #1\n\n  ```sh\n\trm *.o \\\n```\n\"});alert(1)//</script> é 👩‍👩‍👧 $x";
    for mode in ["paginated", "legacy"] {
        let (chat, mut bridge) = crate::bound("full");
        let app = App::with_history_mode(&mut bridge, mode);
        app.open_other_windows();
        bridge.start();
        let answer = vec![message("Working.", Some("commentary")), message("Done.", Some("final_answer"))];
        bridge.model.script([Step::Items(answer)]);
        chat.exchange(text, "Done.");
        let soul = bridge.home().join("authority/SOUL.md");
        assert!(bridge.model.request(1).prompt().contains(fs::read_to_string(&soul).unwrap().trim()));

        fs::write(soul, "Be *brief*, per SOURCE_RULES.md.").unwrap();
        app.reload();
        round_trip(&chat, &bridge, "again");
        assert!(bridge.model.request(2).prompt().contains("\nBe *brief*, per SOURCE_RULES.md.\n"));
        assert_eq!(bridge.model.request(2).thread(), app.task);
        assert_eq!(messages(&bridge), [text, "again"]);
        assert_eq!(chat.texts(), ["Done.", "re: again"]);
    }
}

#[test]
fn thousands_of_lines_go_in_whole_and_a_composer_that_escapes_them_is_reported() {
    let (chat, bridge, app) = started();
    let long = "a_line\n".repeat(5000) + "end";
    bridge.model.script([Step::say("Read."), Step::say("Read too.")]);
    assert_eq!(bridge.ask(&long), "Read.");
    assert!(bridge.model.request(1).prompt().contains(&json!(long).to_string()));

    app.desk("set", json!({ "keepsFences": false }));
    chat.exchange("a_b", "Read too.");
    assert_eq!(count(&chat, "Plain text composer"), 1);
}

#[test]
fn a_turn_at_the_desk_is_waited_for_and_never_taken_for_ours() {
    let (chat, bridge, app) = started();
    bridge.model.script([Step::say("For the desk.").held(), Step::say("For the chat.")]);
    app.desk("submit", "typed at the desk");
    bridge.model.request(1);
    chat.say("from the chat");
    bridge.await_health("session", "queue_depth", 1);
    bridge.model.release();
    chat.expect("For the chat.");
    assert_eq!(messages(&bridge), ["typed at the desk", "from the chat"]);
    assert_eq!(chat.texts(), ["For the chat."]);
}

#[test]
fn a_steer_joins_the_turn_or_runs_next_as_the_app_prefers() {
    let (chat, bridge, app) = started();
    bridge.model.script([Step::say("Dropped.").held(), Step::say("Steered.")]);
    chat.say("first");
    bridge.model.request(1);
    chat.say("/steer and this");
    app.submit(2);
    bridge.model.release();
    chat.expect("Steered.");
    assert_eq!(chat.texts().len(), 1);

    app.desk("set", json!({ "followUp": "queue" }));
    bridge.model.script([Step::say("One.").held(), Step::say("Two.")]);
    chat.say("one");
    bridge.model.request(3);
    chat.say("/steer two");
    eventually("the app to queue it", || (app.desk("queued", ()) == 1).then_some(()));
    bridge.model.release();
    chat.expect("Two.");
    round_trip(&chat, &bridge, "last");
    assert_eq!(chat.texts()[1..], ["One.", "Two.", "re: last"]);
    assert_eq!(messages(&bridge), ["first", "and this", "one", "two", "last"]);
}

#[test]
fn stop_works_in_another_language_and_beside_a_draft() {
    let (chat, bridge, app) = started();
    app.desk("set", json!({ "language": "fr" }));
    for (number, draft) in [(1, ""), (2, "half a thought")] {
        bridge.model.script([Step::Echo.held()]);
        chat.say("work");
        bridge.model.request(number);
        app.desk("type", draft);
        chat.exchange("/stop", "Stopped.");
        assert_eq!(app.desk("draft", ()), draft);
    }
    assert_eq!((chat.texts().len(), app.submits().len()), (2, 2));
}

#[test]
fn an_approval_is_reported_and_left_to_the_desk_while_the_deadline_stands_still() {
    let (chat, mut bridge, app) = at_the_desk();
    bridge.set("codex.stall_timeout", "6s").start();
    bridge.model.script([Step::escalate("true"), Step::say("Ran it.")]);
    chat.exchange("go", "waits for an approval");
    let reported = std::time::Instant::now();
    bridge.await_health("session", "code", "app_card");
    eventually("the deadline to have passed", || (reported.elapsed().as_secs() > 6).then_some(()));
    app.desk("approve", ());
    chat.expect("Ran it.");
    bridge.await_ready();
    assert_eq!(chat.texts().len(), 2);
}

#[test]
fn a_stop_waits_for_the_card_to_go() {
    let (chat, bridge, app) = started();
    bridge.model.script([Step::escalate("true"), Step::Echo.held()]);
    chat.exchange("go", "waits for an approval");
    chat.exchange("/stop", "cannot be stopped yet");
    app.desk("approve", ());
    chat.expect("Stopped.");
    assert_eq!(count(&chat, "cannot be stopped yet"), 1);
}

#[test]
fn a_failed_turn_a_silent_one_and_a_change_of_file_all_end_in_the_chat() {
    let (chat, bridge, app) = started();
    bridge.model.script([Step::Error(429, json!({ "type": "usage_limit_reached" })), Step::Items(vec![])]);
    assert!(chat.exchange("one", "Not answered").text.contains("usage limit"));
    chat.exchange("two", "without an answer");

    let before = app.rollout();
    app.call_codex("thread/revert", &json!({ "threadId": app.task, "beforeTurnId": app.await_turns(2) }));
    assert_ne!(app.rollout(), before);
    round_trip(&chat, &bridge, "three");
    assert_eq!(chat.texts().len(), 3);
}

#[test]
fn an_armed_relay_forwards_the_desks_answers_and_ours_only_once() {
    let (chat, bridge, app) = started();
    round_trip(&chat, &bridge, "hello");
    assert_eq!(bridge.post("/relay", &json!({ "armed": true })).0, 200);
    app.desk("submit", "typed at the desk");
    chat.expect("echo: typed at the desk");
    round_trip(&chat, &bridge, "ours");
    round_trip(&chat, &bridge, "last");
    assert_eq!(chat.texts().len(), 4);
}
