//! The console in Chromium, and its local chat, on the real Codex.

mod chat;
mod operating;
mod queues;
mod requests;
mod sign_in;

use serde_json::Value;
use testkit::bridge::Bridge;
use testkit::page::Page;

const DESK: (u32, u32) = (1280, 800);

fn origin(bridge: &Bridge) -> String {
    format!("http://127.0.0.1:{}", bridge.port())
}

fn link(bridge: &Bridge) -> String {
    let printed: Value = serde_json::from_str(&bridge.cli_ok(&["open", "--print", "--json"])).unwrap();
    printed["url"].as_str().unwrap().to_owned()
}

fn signed_in(bridge: &Bridge) -> Page {
    let mut page = Page::open(&link(bridge), DESK);
    page.until("$('.composer textarea') && document.activeElement === $('.composer textarea')");
    page
}

fn say(page: &mut Page, text: &str) {
    page.until("$('.composer textarea').value === ''");
    page.eval("$('.composer textarea').focus()");
    page.write(text);
    page.press("Enter");
}
