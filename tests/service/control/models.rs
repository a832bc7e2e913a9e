//! `/model`, `/effort` and `/spark`, proved at the model's end.

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;

use crate::{bound, started};

fn allowed(fast_model: &str) -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.model_from_chat", "true").set("codex.fast_model", fast_model).start();
    (chat, bridge)
}

/// The model and effort with which the next turn runs.
fn runs_with(bridge: &Bridge) -> String {
    bridge.ask("which?");
    let request = bridge.model.requests().pop().unwrap().0;
    format!("{} {}", request["model"].as_str().unwrap(), request["reasoning"]["effort"].as_str().unwrap())
}

#[test]
fn the_chat_cannot_change_the_model_until_a_setting_allows_it() {
    let (chat, bridge) = started("full");
    for command in ["/model gpt-6-luna", "/effort high", "/spark"] {
        assert!(chat.exchange(command, "model_from_chat").text.contains("Model: gpt-5.5"));
    }
    assert_eq!(runs_with(&bridge), "gpt-5.5 medium");
}

#[test]
fn a_choice_is_checked_and_lasts_and_each_model_keeps_its_effort() {
    let (chat, mut bridge) = allowed("");
    assert!(!chat.exchange("/model", "gpt-6-luna").text.contains("codex-auto-review"));
    chat.exchange("/model gpt-9", "no such model");
    chat.exchange("/model gpt-6-luna ultra", "Nothing was changed");
    chat.exchange("/Effort High", "gpt-5.5, effort high");
    chat.exchange("/Model GPT-6-Luna-max", "gpt-6-luna, effort max");
    assert_eq!(runs_with(&bridge), "gpt-6-luna max");
    bridge.restart();
    chat.exchange("/thread new", "fresh thread");
    assert_eq!(runs_with(&bridge), "gpt-6-luna max");
    chat.exchange("/model gpt-6-sol", "effort medium");
    assert_eq!(runs_with(&bridge), "gpt-6-sol medium");
    chat.exchange("/model default", "gpt-5.5, effort high");
    assert_eq!(runs_with(&bridge), "gpt-5.5 high");

    chat.exchange("/model gpt-6-luna", "effort max");
    runs_with(&bridge);
    bridge.set("codex.model_from_chat", "").restart();
    assert_eq!(runs_with(&bridge), "gpt-5.5 medium");
}

#[test]
fn spark_toggles_and_falls_back_when_the_provider_lacks_the_model() {
    let (chat, bridge) = allowed("gpt-6-luna");
    chat.exchange("/spark", "gpt-6-luna");
    assert_eq!(runs_with(&bridge), "gpt-6-luna medium");
    chat.exchange("/spark", "gpt-5.5");
    assert_eq!(runs_with(&bridge), "gpt-5.5 medium");

    chat.exchange("/spark", "gpt-6-luna");
    bridge.model.script([Step::Error(404, json!({ "code": "model_not_found", "message": "No such model." }))]);
    chat.exchange("quick", "runs on gpt-5.5 instead");
    chat.expect("echo: quick");
    assert_eq!(bridge.model.requests().pop().unwrap().0["model"], "gpt-5.5");
}

#[test]
fn spark_stays_put_when_codex_does_not_list_the_model() {
    let (chat, bridge) = allowed("retired-model");
    chat.exchange("/spark", "is not available");
    assert_eq!(runs_with(&bridge), "gpt-5.5 medium");
}
