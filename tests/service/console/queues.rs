use serde_json::json;
use testkit::model::Step;

use super::{origin, signed_in};
use crate::started;

#[test]
fn replies_are_read_edited_sent_and_discarded() {
    let (chat, bridge) = started("review");
    let mut page = signed_in(&bridge);
    page.click("Review");
    page.expect("No reply is waiting");

    bridge.model.script([Step::say("Größe: **bold** <b>x</b> [docs](https://example.com/a)")]);
    chat.deliver([chat.message("one")]);
    page.until("$('.as-bold')?.innerText === 'bold' && $('.target')?.innerText === 'https://example.com/a'");
    page.expect("<b>x</b>");
    page.click("Edit");
    page.eval("$('.card textarea').select()");
    page.write("Edited *text*");

    // What is being typed survives news.
    chat.deliver([chat.message("two")]);
    page.expect("echo: two");
    page.click("Discard");
    page.until("$$('.card').length === 1");
    page.click("Save");
    page.until("$('.as-italic')");
    assert_eq!(chat.texts(), [""; 0]);
    page.click("Send");
    page.expect("No reply is waiting");
    chat.expect("Edited text");
    assert_eq!(chat.texts(), ["Edited text"]);
    page.assert_sound(&origin(&bridge));
}

#[test]
fn a_diff_is_approved_and_a_failure_retried() {
    let (chat, bridge) = started("full");
    let mut page = signed_in(&bridge);
    let failure = Step::Error(400, json!({ "message": "The model is tired" }));
    bridge.model.script([failure, Step::patch("*** Add File: notes.txt\n+hello"), Step::say("Written.")]);
    chat.deliver([chat.message("Write <it>")]);
    page.until("document.title.startsWith('(1)')");
    page.click("Attention");
    page.expect("Write <it>");
    page.expect("The model is tired");
    page.click("Retry");
    page.expect("Nothing needs attention");

    page.click("Approvals");
    page.until("$('.added')?.innerText.trim() === '+hello'");
    page.click("Approve");
    chat.expect("Written.");
    assert!(bridge.workspace().join("notes.txt").exists());
    page.assert_sound(&origin(&bridge));
}

#[test]
fn the_flow_shows_every_actor_and_every_view_fits_a_phone() {
    let (chat, bridge) = started("full");
    chat.exchange(&"long".repeat(100), "echo");
    let mut page = signed_in(&bridge);
    page.click("Flow");
    let actors = bridge.get("/health/details")["actors"].take();
    page.until(&format!("$$('.actor').length === {}", actors.as_array().unwrap().len()));
    page.until("$$('.stages > li:first-child h3').map((it) => it.innerText).join() === 'telegram,local'");
    page.until("/\\d m?s/.test($$('.actor').find((it) => it.innerText.startsWith('inbox')).innerText)");

    std::fs::remove_file(bridge.home().join("authority/SOUL.md")).unwrap();
    chat.deliver([chat.message("again")]);
    page.until("$('.actor.failing') && $('.alarm').innerText.includes('SOUL.md')");

    page.resize((360, 700));
    let mut backgrounds = Vec::new();
    for (scheme, views) in
        [("light", &["Chat", "Review", "Approvals"][..]), ("dark", &["Attention", "Activity", "Flow", "Audit"])]
    {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        for view in views {
            page.click(view);
            page.until(&format!("$('h1').textContent === '{view}' && $('main').lastChild.innerText.trim()"));
            assert_eq!(
                page.eval("$$('html, .page, .history').some((it) => it.scrollWidth > it.clientWidth)"),
                false,
                "{view}"
            );
        }
        backgrounds.push(page.eval("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    page.assert_sound(&origin(&bridge));
}
