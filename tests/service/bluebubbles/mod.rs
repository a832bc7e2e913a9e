//! iMessage through a fake BlueBubbles Server.

mod operator;
mod receiving;
mod sending;

use serde_json::{Value, json};
use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::Bridge;

use crate::{LAST_WORD, bridge};

const QUERY: &str = "POST /message/query";
const SEND_TEXT: &str = "POST /message/text";
/// With this interval, only a webhook, a start or a failure makes the bridge look.
const NEVER: &str = "1h";
const OFTEN: &str = "100ms";

/// In full mode, and not yet started. The bridge comes last so that it is dropped first.
fn bound(chat: BlueBubbles, poll_interval: &str) -> (BlueBubbles, Bridge) {
    let mut bridge = bridge();
    bridge.add_settings(&chat.settings());
    bridge.set("bridge.mode", "full").set("bluebubbles.poll_interval", poll_interval);
    (chat, bridge)
}

fn start(chat: &BlueBubbles, bridge: &mut Bridge) {
    bridge.start();
    chat.connect(bridge);
}

fn stop(chat: &BlueBubbles, bridge: &mut Bridge) {
    chat.disconnect();
    bridge.stop();
}

fn started(chat: BlueBubbles, poll_interval: &str) -> (BlueBubbles, Bridge) {
    let (chat, mut bridge) = bound(chat, poll_interval);
    start(&chat, &mut bridge);
    (chat, bridge)
}

/// A message from the owner, with `fields` in place of the usual ones.
fn message_with(chat: &BlueBubbles, text: &str, fields: Value) -> Value {
    let mut message = chat.message(text);
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

fn message_with_file(chat: &BlueBubbles, text: &str, name: &str, mime: &str, bytes: &[u8]) -> Value {
    message_with(chat, text, json!({ "attachments": [chat.attachment(name, mime, bytes)] }))
}

/// Waits until a bridge that polls often has read all that the chat holds now.
fn await_catch_up(chat: &BlueBubbles) {
    chat.call(QUERY, chat.calls().iter().filter(|call| call.route == QUERY).count() + 2);
}

/// Everything that the bridge sent, after a last round trip that is left out. Anything that was
/// wrongly admitted would join that turn or come before it.
#[track_caller]
fn transcript(chat: &BlueBubbles) -> Vec<String> {
    chat.exchange(LAST_WORD, LAST_WORD);
    let mut texts = chat.texts();
    assert_eq!(texts.pop().unwrap(), format!("echo: {LAST_WORD}"));
    texts
}
