//! The app outlives the bridge, and the bridge the app: no message runs twice or is lost.

use serde_json::json;
use testkit::eventually;
use testkit::model::Step;

use super::{KEPT, at_the_desk, count, messages, round_trip, started};

const FAULT: &str = "CODEX_BRIDGE_FAULT";

#[test]
fn killed_at_any_point_a_message_runs_once() {
    let (chat, mut bridge, app) = at_the_desk();
    let points = ["session.claimed", "app.typed", "app.clicked", "session.receipt", "session.turn_ended"];
    for point in points {
        bridge.set_variable(FAULT, &format!("{point}=kill")).start();
        bridge.model.script([Step::say(&format!("re: {point}"))]);
        chat.say(point);
        bridge.await_exit();
        bridge.set_variable(FAULT, "").start();
        chat.expect(&format!("re: {point}"));
        bridge.stop();
    }
    assert_eq!(messages(&bridge), points);
    assert_eq!(chat.texts(), points.map(|point| format!("re: {point}")));
    assert_eq!(app.desk("draft", ()), "");
}

#[test]
fn a_running_turn_survives_sigterm_and_sigkill_and_can_still_be_steered() {
    let (chat, mut bridge, app) = started();
    bridge.model.script([Step::Items(vec![]).held(), Step::say("Finished.")]);
    chat.say("long job");
    bridge.model.request(1);
    bridge.restart();
    bridge.kill();
    bridge.start();
    bridge.await_health("session", "state", "busy");
    chat.say("/steer hurry");
    app.submit(2);
    bridge.model.release();
    chat.expect("Finished.");
    assert_eq!(messages(&bridge), ["long job", "hurry"]);
    assert_eq!(chat.texts(), ["Finished."]);
}

#[test]
fn a_message_in_the_apps_paused_queue_is_waited_for_across_a_restart() {
    let (chat, mut bridge, app) = started();
    app.desk("set", json!({ "followUp": "queue", "queueIsPaused": true }));
    bridge.model.script([Step::say("One.").held(), Step::say("Two.")]);
    chat.say("one");
    bridge.model.request(1);
    chat.say("/steer two");
    eventually("the app to queue it", || (app.desk("queued", ()) == 1).then_some(()));
    bridge.kill();
    bridge.model.release();
    app.await_turns(1);
    bridge.launch();
    chat.expect("has not run it yet");
    app.desk("set", json!({ "queueIsPaused": false }));
    chat.expect("Two.");
    round_trip(&chat, &bridge, "last");
    assert_eq!(messages(&bridge), ["one", "two", "last"]);
    assert_eq!([count(&chat, "One."), count(&chat, "Two."), chat.texts().len()], [1, 1, 4]);
}

#[test]
fn a_click_without_effect_is_never_repeated_unasked() {
    let (chat, bridge, app) = started();
    app.desk("set", json!({ "ignoresClicks": true }));
    assert!(chat.exchange("hello", "Not answered").text.contains("no record"));
    assert_eq!(app.desk("draft", ()), "");
    app.desk("set", json!({ "ignoresClicks": false }));
    bridge.model.script([Step::say("Now.")]);
    chat.exchange("/retry", "Now.");
    assert_eq!(messages(&bridge), ["hello"]);
}

#[test]
fn a_lost_port_is_reported_costs_no_answer_and_mends_by_itself() {
    let (chat, bridge, app) = started();
    bridge.model.script([Step::say("Still here.").held(), Step::say("Back.")]);
    chat.say("one");
    bridge.model.request(1);
    app.lose_port();
    chat.expect("codex-bridge open app");
    bridge.await_health("session", "code", "app_unreachable");
    bridge.model.release();
    chat.expect("Still here.");
    chat.exchange("two", KEPT);
    app.restore_port();
    chat.expect("Back.");
    bridge.await_ready();
    assert_eq!((messages(&bridge).len(), chat.texts().len()), (2, 4));
}

#[test]
fn a_turn_that_died_with_the_app_goes_to_the_owner_and_the_task_works_again() {
    let (chat, bridge, mut app) = started();
    bridge.model.script([Step::Echo.held()]);
    chat.say("doomed");
    bridge.model.request(1);
    app.crash();
    chat.expect("app is closed");
    app.reopen();
    assert!(chat.expect("Not answered").text.contains("interrupted"));
    round_trip(&chat, &bridge, "next");
    assert_eq!(messages(&bridge), ["doomed", "next"]);
}
