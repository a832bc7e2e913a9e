//! The `app` backend, against the stand-in for the desktop app.

mod binding;
mod commands;
mod recovery;
mod turns;

use testkit::app::App;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;

const KEPT: &str = "Your message is kept";

/// Not yet started. The app comes last so that it is dropped before its scratch folder.
fn at_the_desk() -> (Telegram, Bridge, App) {
    let (chat, mut bridge) = crate::bound("full");
    let app = App::start(&mut bridge);
    (chat, bridge, app)
}

fn started() -> (Telegram, Bridge, App) {
    let (chat, mut bridge, app) = at_the_desk();
    bridge.start();
    (chat, bridge, app)
}

/// A message that must be answered. Its turn also flushes anything that was still on its way.
#[track_caller]
fn round_trip(chat: &Telegram, bridge: &Bridge, text: &str) {
    let answer = format!("re: {text}");
    bridge.model.script([Step::say(&answer)]);
    chat.exchange(text, &answer);
}

/// The owner's words in each prompt that reached the model. One typed at the desk is given whole.
fn messages(bridge: &Bridge) -> Vec<String> {
    let words = |prompt: &str| Some(prompt.split_once(" owner_message\n")?.1.rsplit_once("\n*** ")?.0.to_owned());
    bridge.model.prompts().into_iter().map(|prompt| words(&prompt).unwrap_or(prompt)).collect()
}

fn count(chat: &Telegram, part: &str) -> usize {
    chat.texts().iter().filter(|text| text.contains(part)).count()
}
