use serde_json::json;
use testkit::model::Step;

use super::{SECRET, configured, event, post, started};

#[test]
fn events_are_off_until_they_have_a_secret_and_a_transport() {
    let (_chat, mut bridge) = crate::started("full");
    assert_eq!(bridge.operate("/events", Some(b"hello")).0, 404);
    bridge.stop();
    assert!(bridge.set("notifications.secret", "short").cli_error(&["run"]).contains("notifications.secret"));
    bridge.set("notifications.secret", SECRET).set("notifications.transport", "slack");
    assert!(bridge.cli_error(&["run"]).contains("notifications.transport"));
    bridge.set("notifications.transport", " Telegram").start();
}

#[test]
fn the_secret_opens_this_route_and_no_other() {
    let (_chat, bridge) = started("full");
    let (bearer, operator) = (format!("bearer {SECRET}"), format!("Bearer {}", bridge.token()));
    let status = |body: &[u8], headers: &[(&str, &str)]| bridge.request("/events", Some(body), headers).0;
    for wrong in
        [("accept", "*/*"), ("x-bridge-secret", &SECRET[1..]), ("x-bridge-secret", ""), ("authorization", &operator)]
    {
        assert_eq!(status(b"hello", &[wrong]), 401);
    }
    let right = [("authorization", bearer.as_str())];
    assert_eq!(bridge.request("/notifications", None, &right).0, 401);
    for (body, refusal) in [(&b" \n"[..], 400), (b"\xff\xfeh\0i\0", 400), (&vec![b'x'; (1 << 20) + 1], 413)] {
        assert_eq!(status(body, &right), refusal);
    }
    assert_eq!(bridge.get("/notifications")["notifications"], json!([]));
    assert_eq!(status(b"hello", &right), 202);
}

#[test]
fn a_repeat_is_known_by_its_id_or_its_body_also_after_a_restart() {
    let (_chat, mut bridge) = started("full");
    let first = post(&bridge, &event(1));
    bridge.restart();
    assert_eq!(
        post(&bridge, &json!({ "source": "CI", "event_id": "1" })),
        json!({ "ok": true, "id": first["id"], "duplicate": true })
    );
    let is_repeat = |path: &str, body: &str, key: &str| {
        let headers = [("x-bridge-secret", SECRET), ("idempotency-key", key)];
        bridge.request(path, Some(body.as_bytes()), &headers).1["duplicate"].as_bool().unwrap()
    };
    assert!(is_repeat("/events?source=ci", "other words", "1"));
    assert!(!is_repeat("/events?source=backup", "other words", "1"));
    assert!(!is_repeat("/events", r#"{"id":7,"state":"open"}"#, ""));
    assert!(!is_repeat("/events", r#"{"id":7,"state":"closed"}"#, ""));
    assert!(is_repeat("/events", r#"{"id":7,"state":"closed"}"#, ""));
    assert_eq!(bridge.get("/notifications?count=2&source=Unnamed")["notifications"].as_array().unwrap().len(), 2);
}

#[test]
fn the_rate_limit_outlives_a_restart_and_spares_repeats() {
    let (_chat, mut bridge) = configured("full");
    bridge.model.script([Step::Echo.held()]);
    bridge.set("notifications.max_per_hour", "2").start();
    post(&bridge, &event(1));
    post(&bridge, &event(2));
    bridge.restart();
    let (status, body) = bridge.request("/events", Some(b"a third"), &[("x-bridge-secret", SECRET)]);
    assert_eq!((status, &body["code"]), (429, &json!("rate_limited")));
    assert_eq!(post(&bridge, &event(2))["duplicate"], true);
}
