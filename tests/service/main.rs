//! The built binary, the real Codex and strict fake providers, driven as a user would.

mod activity;
mod app;
mod approvals;
mod authority;
mod bluebubbles;
mod buttons;
mod codex;
mod console;
mod contract;
mod control;
mod crashes;
mod delivery;
mod helpers;
mod hostile;
mod images;
mod imports;
mod machine;
mod mcp;
mod media;
mod memory;
mod notifications;
mod operating;
mod operator;
mod review;
mod sendblue;
mod setup;
mod slack;
mod teams;
mod telegram;
mod turns;
mod whatsapp;

use testkit::bridge::Bridge;
use testkit::telegram::Telegram;

fn bridge() -> Bridge {
    Bridge::new(env!("CARGO_BIN_EXE_codex-bridge"))
}

/// A bridge bound to a fake Telegram, not yet started. The bridge comes last so that it is
/// dropped first.
fn bound(mode: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = (Telegram::default(), bridge());
    bridge.add_settings(&chat.settings());
    bridge.set("bridge.mode", mode);
    (chat, bridge)
}

fn started(mode: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound(mode);
    bridge.start();
    (chat, bridge)
}

/// Everything that the chat shows. A last round trip goes first, so that anything still on its
/// way would be included; it is left out of the result.
#[track_caller]
fn transcript(chat: &Telegram) -> Vec<String> {
    chat.exchange(LAST_WORD, &format!("echo: {LAST_WORD}"));
    let mut texts = chat.texts();
    texts.retain(|text| !text.ends_with(LAST_WORD));
    texts
}

/// The prompts that reached the model, without that of [`transcript`].
fn prompts(bridge: &Bridge) -> Vec<String> {
    bridge.model.prompts().into_iter().filter(|prompt| prompt != LAST_WORD).collect()
}

const LAST_WORD: &str = "the last word";
const MAY_BE_A_REPEAT: &str = "The next message may be a repeat: I could not confirm that it arrived.";
/// Whatever a page might load from it lies on the bridge's own address.
const HOSTILE_MARKDOWN: &str = "**Bold** <img src=/x onerror=alert(1)> [link](javascript:alert(1)) ![picture](/y.png)\n\n\
    <iframe src=/z></iframe><style>*{display:none}</style>\n\n| a |\n|---|\n| <b>b</b> |\n\n```\"><i>\ncode\n```\n\nThe end";
