//! Generated images out of both backends.

use serde_json::json;
use testkit::app::App;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;

use crate::bound;

/// The next turn draws [`testkit::files::PNG`], and says "Drawn.". For a bridge that has not started.
pub fn script_a_drawing(bridge: &Bridge) {
    // With a custom provider, Codex offers the tool only once this header is there.
    bridge.configure_codex(|config| config + "http_headers = { x-openai-actor-authorization = \"none\" }\n");
    bridge.model.script([Step::call("image_gen.imagegen", &json!({ "prompt": "a red dot" })), Step::say("Drawn.")]);
}

fn about_to_draw() -> (Telegram, Bridge) {
    let (chat, bridge) = bound("full");
    script_a_drawing(&bridge);
    (chat, bridge)
}

#[track_caller]
fn expect_one_photo(chat: &Telegram) {
    chat.expect("Drawn.");
    chat.call("sendPhoto", 1);
    chat.exchange("next", "next");
    assert_eq!(chat.calls().iter().filter(|call| call.method == "sendPhoto").count(), 1);
}

#[test]
fn after_a_crash_it_is_decoded_from_the_record_if_its_file_is_gone() {
    let (chat, mut bridge) = about_to_draw();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "session.turn_ended=kill").start();
    chat.say("draw");
    bridge.await_exit();
    std::fs::remove_dir_all(bridge.codex_home().join("generated_images")).unwrap();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    expect_one_photo(&chat);
}

#[test]
fn it_comes_from_the_apps_rollout_in_both_dialects() {
    for mode in ["paginated", "legacy"] {
        let (chat, mut bridge) = about_to_draw();
        let _app = App::with_history_mode(&mut bridge, mode);
        bridge.start();
        chat.say("draw");
        expect_one_photo(&chat);
    }
}
