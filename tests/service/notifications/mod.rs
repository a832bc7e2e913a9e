//! `POST /events`: from the request, through the judge, to the chat and the owner's next turn.

mod admission;
mod crashes;
mod judging;
mod owner;
mod sealed;

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::model::Step;
use testkit::telegram::Telegram;

const SECRET: &str = "a-secret-for-events-only";
const ALERT: &str = "Notification from ci\n\nThe build failed.";

/// Not yet started.
fn configured(mode: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = crate::bound(mode);
    bridge.set("notifications.secret", SECRET);
    (chat, bridge)
}

fn started(mode: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = configured(mode);
    bridge.start();
    (chat, bridge)
}

fn event(id: u32) -> Value {
    json!({ "source": "ci", "event_id": id, "title": format!("build {id} is red") })
}

#[track_caller]
fn post(bridge: &Bridge, event: &Value) -> Value {
    let (status, body) = bridge.request("/events", Some(event.to_string().as_bytes()), &[("x-bridge-secret", SECRET)]);
    assert_eq!(status, 202, "{body}");
    body
}

fn decide(decision: &str, message: &str) -> Step {
    Step::say(&json!({ "decision": decision, "message": message, "reason": "by the rules" }).to_string())
}

fn alert() -> Step {
    decide("send", "The build failed.")
}

/// Waits until the newest notification has `value` under `field`.
#[track_caller]
fn await_newest(bridge: &Bridge, field: &str, value: &str) {
    eventually(value, || (bridge.get("/notifications")["notifications"][0][field] == value).then_some(()));
}
