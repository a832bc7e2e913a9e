//! Nothing is typed or sent anywhere but in the bound task, and nothing over the owner's draft.

use serde_json::json;
use testkit::app::TITLE;
use testkit::model::Step;

use super::{KEPT, at_the_desk, count, messages, round_trip, started};

#[test]
fn a_draft_is_kept_and_the_message_waits_for_it() {
    let (chat, bridge, app) = started();
    app.desk("type", "my own words");
    bridge.model.script([Step::say("At last.")]);
    assert!(chat.exchange("hello", KEPT).text.contains("draft"));
    bridge.await_health("session", "code", "app_draft");
    assert_eq!(app.desk("draft", ()), "my own words");
    app.desk("type", "");
    chat.expect("At last.");
    bridge.await_ready();
    assert_eq!((messages(&bridge), count(&chat, KEPT)), (vec!["hello".to_owned()], 1));
}

#[test]
fn the_bound_task_is_opened_unless_the_owner_is_writing_or_its_row_is_hidden() {
    let (chat, bridge, app) = started();
    for has_marker in [true, false] {
        app.desk("set", json!({ "hasMarker": has_marker }));
        app.desk("open", &*app.other_task);
        round_trip(&chat, &bridge, "hello");
    }
    app.desk("open", &*app.other_task);
    app.desk("type", "writing here");
    bridge.model.script([Step::say("Found it.")]);
    chat.exchange("later", "shows another task");
    app.desk("edit", json!({ "id": app.task, "isCollapsed": true }));
    app.desk("type", "");
    chat.expect("cannot be opened from the sidebar");
    assert_eq!(app.desk("shown", ()), app.other_task);
    app.desk("edit", json!({ "id": app.task, "isCollapsed": false }));
    chat.expect("Found it.");
    assert!(bridge.model.requests().iter().all(|request| request.thread() == app.task));
}

#[test]
fn a_switch_between_typing_and_sending_sends_nothing_astray() {
    let (chat, bridge, app) = started();
    app.desk("set", json!({ "switchOnInput": app.other_task }));
    round_trip(&chat, &bridge, "hello");
    assert_eq!((messages(&bridge), app.submits().len()), (vec!["hello".to_owned()], 1));
    assert_eq!(bridge.model.request(1).thread(), app.task);
}

#[test]
fn a_title_binds_only_while_one_pinned_task_has_it_even_if_its_row_is_provisional() {
    let (chat, mut bridge, app) = at_the_desk();
    for task in [&app.task, &app.other_task] {
        app.desk("edit", json!({ "id": task, "isProvisional": true }));
    }
    app.desk("open", &*app.other_task);
    bridge.set("codex.task_id", "").set("codex.task_title", TITLE).start();
    round_trip(&chat, &bridge, "one");

    app.desk("edit", json!({ "id": app.other_task, "title": TITLE }));
    bridge.model.script([Step::say("Unique again.")]);
    chat.exchange("two", "Several pinned tasks");
    app.desk("edit", json!({ "id": app.other_task, "isPinned": false }));
    chat.expect("Unique again.");
    assert!(bridge.model.requests().iter().all(|request| request.thread() == app.task));
}

#[test]
fn a_message_waits_for_the_expected_model_and_effort() {
    let (chat, mut bridge, app) = at_the_desk();
    bridge.set("codex.expected_model", "gpt-5.5").set("codex.expected_effort", "high").start();
    app.desk("set", json!({ "model": "5.5 Mini" }));
    bridge.model.script([Step::say("As expected.")]);
    chat.exchange("hello", "not the expected model");
    app.desk("set", json!({ "model": "5.5", "effort": ["Extra High", null] }));
    chat.expect("not the expected effort");
    assert_eq!(app.submits().len(), 0);
    app.desk("set", json!({ "effort": ["High", "high"] }));
    chat.expect("As expected.");
}
