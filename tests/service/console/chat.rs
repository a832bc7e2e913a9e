use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::files::PNG;
use testkit::model::Step;

use super::{origin, say, signed_in};

fn texts(bridge: &Bridge) -> Vec<String> {
    let text = |line: &Value| line["text"].as_str().unwrap().to_owned();
    bridge.get("/chat")["chat"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn a_newcomer_talks_approves_and_stops_with_default_settings() {
    let mut bridge = crate::bridge();
    bridge.start();
    let mut page = signed_in(&bridge);
    page.expect("Talk to Codex");

    bridge.model.script([Step::say(crate::HOSTILE_MARKDOWN)]);
    say(&mut page, "<b>Hello</b>");
    for text in ["<b>Hello</b>", "The end", "onerror="] {
        page.expect(text);
    }
    assert_eq!(page.eval("$$('.lines :is(a, script, iframe, style, b, i, img)').length"), 0);
    assert_eq!(page.eval("$('.answer strong').innerText"), "Bold");

    bridge.model.script([Step::escalate("touch clicked"), Step::escalate("touch typed \u{202e}"), Step::say("Both.")]);
    say(&mut page, "Go on");
    page.expect("touch clicked");
    page.click("Approve");
    page.expect(r"touch typed \u{202e}");
    eventually("the command to run", || bridge.workspace().join("clicked").exists().then_some(()));
    say(&mut page, "/deny");
    page.expect("Both.");
    assert!(!bridge.workspace().join("typed").exists());

    bridge.model.script([Step::say("Never.").held()]);
    say(&mut page, "Take your time");
    page.expect("Codex is working");
    page.click("Stop");
    page.until("!document.body.innerText.includes('Codex is working')");
    page.click("Activity");
    page.until("$$('.entry.user').length >= 2");
    assert_eq!(bridge.get("/pending")["pending"], json!([]));
    page.assert_sound(&origin(&bridge));
}

#[test]
fn a_listed_session_is_attached_by_its_button() {
    let mut bridge = crate::bridge();
    bridge.start();
    let mut page = signed_in(&bridge);
    say(&mut page, "First");
    page.expect("echo: First");
    say(&mut page, "/new");
    say(&mut page, "Second");
    page.expect("echo: Second");
    say(&mut page, "/list");
    page.until("$$('.line button').map((it) => it.innerText).join() === 'Attach 1,Attach 2'");
    page.click("Attach 2");
    page.expect("/attach ");
    say(&mut page, "Third");
    page.expect("echo: Third");
    assert_eq!(bridge.model.request(3).thread(), bridge.model.request(1).thread());
}

#[test]
fn files_go_in_and_generated_images_come_back() {
    let mut bridge = crate::bridge();
    bridge.configure_codex(|config| config + "http_headers = { x-openai-actor-authorization = \"none\" }\n");
    bridge.model.script([Step::call("image_gen.imagegen", &json!({ "prompt": "a red dot" })), Step::say("Drawn.")]);
    bridge.start();
    std::fs::write(bridge.root().join("sketch.png"), PNG).unwrap();
    let mut page = signed_in(&bridge);
    page.choose_file(&bridge.root().join("sketch.png"));
    page.expect("sketch.png");
    std::fs::write(bridge.root().join("dropped.png"), PNG).unwrap();
    let data = json!({ "items": [], "files": [bridge.root().join("dropped.png")], "dragOperationsMask": 1 });
    for kind in ["dragEnter", "dragOver", "drop"] {
        page.call("Input.dispatchDragEvent", json!({ "type": kind, "x": 600, "y": 200, "data": data }));
    }
    page.expect("dropped.png");
    say(&mut page, "Draw this");
    assert_eq!(bridge.model.request(1).images(), 2);
    page.until("$('.owner img')?.naturalWidth === 1 && $('.line:not(.owner) img')?.naturalWidth === 1");
    page.assert_sound(&origin(&bridge));
}

#[test]
fn a_draft_and_the_sign_in_outlast_an_outage() {
    let mut bridge = crate::bridge();
    bridge.start();
    let mut page = signed_in(&bridge);
    let port = bridge.port().to_string();
    bridge.set("bridge.port", &port).stop();
    say(&mut page, "Still there?");
    page.until("$('.composer .alarm') && $('.banner .alarm')");
    bridge.start();
    page.press("Enter");
    page.expect("echo: Still there?");
    page.until("!$('.alarm')");
}

#[test]
fn a_message_runs_once_and_is_answered_once_across_a_crash() {
    let mut bridge = crate::bridge();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "outbox.before_send=kill").start();
    let message = json!({ "id": "one", "text": format!("Is it {}?", bridge.token()) });
    assert_eq!(bridge.post("/chat", &message).0, 200);
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    assert_eq!(bridge.post("/chat", &message).0, 200);
    bridge.post("/chat", &json!({ "text": "next" }));
    eventually("the last answer", || texts(&bridge).contains(&"echo: next".into()).then_some(()));
    assert_eq!(texts(&bridge), ["Is it [secret]?", "echo: Is it [secret]?", "next", "echo: next"]);
}

#[test]
fn bad_messages_and_files_from_elsewhere_are_refused() {
    let mut bridge = crate::bridge();
    bridge.start();
    let secret = bridge.home().join("state/attachments/../operator-token");
    for (message, status) in [
        (json!({ "text": " " }), 400),
        (json!({ "text": "x".repeat(1_000_001) }), 413),
        (json!({ "files": [{ "path": secret }] }), 400),
    ] {
        assert_eq!(bridge.post("/chat", &message).0, status);
    }
    assert_eq!(bridge.operate(&format!("/chat/files?path={}", secret.display()), None).0, 400);
    assert_eq!(bridge.request("/webhook/local", Some(br#"{"text":"hi"}"#), &[]).0, 404);
    assert_eq!(texts(&bridge), [""; 0]);
}
