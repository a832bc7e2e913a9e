//! The pause, the audit trail, and actors that come and go.

use serde_json::json;
use testkit::model::Step;

use super::{origin, say, signed_in};

#[test]
fn a_pause_from_any_chat_shows_and_holds_messages_until_it_is_ended() {
    let (chat, bridge) = crate::started("full");
    let mut page = signed_in(&bridge);
    chat.exchange("/pause", "Paused");
    page.expect("No turn runs");
    say(&mut page, "Later");
    page.expect("Queued");
    assert_eq!(bridge.model.prompts(), [""; 0]);
    page.click("Resume");
    page.expect("echo: Later");
    page.until("$('main > .held').hidden");

    page.click("Pause");
    page.until("$('.summary').innerText.startsWith('Paused')");
    assert_eq!(bridge.get("/pause")["paused"], true);
    page.assert_sound(&origin(&bridge));
}

#[test]
fn the_audit_trail_grows_live_pages_back_and_narrows_to_a_kind() {
    let mut bridge = crate::bridge();
    bridge.start();
    let mut page = signed_in(&bridge);
    page.click("Audit");
    page.expect("Nothing on record");
    bridge.model.script([Step::escalate("echo '<b>\u{202e}'")]);
    bridge.post("/chat", &json!({ "text": "Go" }));
    page.expect(r"<b>\u{202e}");

    for _ in 0..101 {
        bridge.post("/chat", &json!({ "text": "/debug" }));
    }
    page.call("Page.reload", json!({}));
    page.until("$$('tbody tr').length >= 100 && !document.body.innerText.includes('admitted')");
    testkit::eventually("the first entry", || {
        page.click("Show older");
        page.until("!$('[aria-busy=true]')");
        page.text().contains("admitted").then_some(())
    });

    page.eval("$('select').focus()");
    page.press("ArrowDown");
    page.until("$$('tbody .tag').map((it) => it.innerText).join() === 'message,message'");
    page.assert_sound(&origin(&bridge));
}

#[test]
fn the_flow_puts_helpers_and_each_live_session_in_their_stage() {
    let (chat, mut bridge) = crate::bound("full");
    let helper =
        json!({ "id": "notes", "command": "/bin/echo", "args": [r#"{"provenance":"test"}"#], "timeoutMs": 60_000 });
    bridge.set_helpers(&[helper]).set("notifications.secret", "a-secret-for-events-only").start();
    let mut page = signed_in(&bridge);
    page.click("Flow");
    chat.exchange("/new Hello", "echo: Hello");
    let stages = "telegram local|inbox|media helpers helper:notes|sessions session session:2|review|outbox|notifications store activity";
    let names = "[...list.querySelectorAll('h3')].map((it) => it.title).join(' ')";
    page.until(&format!("$$('.flow ul').map((list) => {names}).join('|') === '{stages}'"));
    page.assert_sound(&origin(&bridge));
}
