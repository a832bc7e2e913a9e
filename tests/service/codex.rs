//! Codex's thread, policy and failures, as the owner meets them.

use std::fs;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::codex::BareCodex;
use testkit::model::Step;
use testkit::telegram::TOKEN;

use crate::{bound, bridge, prompts, started, transcript};

/// Whether a sandboxed command can write to the workspace, and outside it.
pub fn can_write(bridge: &Bridge) -> [bool; 2] {
    let files = [bridge.workspace().join("inside"), bridge.root().join("outside")];
    bridge.model.script([Step::run(&format!("touch {}; touch {}", files[0].display(), files[1].display()))]);
    bridge.ask("write");
    files.map(|file| fs::remove_file(file).is_ok())
}

pub fn set_sandbox_mode(bridge: &Bridge, mode: &str) {
    bridge.configure_codex(|config| format!("sandbox_mode = '{mode}'\n{config}"));
}

#[test]
fn one_thread_outlives_restarts_even_before_its_first_turn() {
    let mut bridge = bridge();
    bridge.start();
    bridge.kill();
    bridge.start();
    assert_eq!(bridge.ask("one"), "echo: one");
    bridge.kill();
    bridge.start();
    bridge.ask("two");
    assert_eq!(bridge.model.request(1).thread(), bridge.model.request(2).thread());
    assert_eq!(bridge.model.request(2).texts("assistant"), ["echo: one"]);
}

#[test]
fn a_resumed_thread_is_never_wider_than_it_was_or_than_the_owner_allows() {
    let mut bridge = bridge();
    bridge.start();
    assert_eq!(can_write(&bridge), [false, false]);
    bridge.set("codex.sandbox", "workspace-write").restart();
    assert_eq!(can_write(&bridge), [true, false]);
    set_sandbox_mode(&bridge, "danger-full-access");
    bridge.set("codex.sandbox", "").restart();
    assert_eq!(can_write(&bridge), [true, false]);
    set_sandbox_mode(&bridge, "read-only");
    bridge.restart();
    assert_eq!(can_write(&bridge), [false, false]);
}

#[test]
fn a_right_that_the_owner_takes_away_is_gone_from_the_next_turn() {
    let mut bridge = bridge();
    let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'\n", bridge.root());
    type Grant<'a> = &'a dyn Fn(String) -> String;
    let grants: [Grant; 2] =
        [&|config| format!("sandbox_mode = 'workspace-write'\n{config}"), &|config| config + &trust];
    bridge.start();
    for grant in grants {
        bridge.configure_codex(grant);
        bridge.ask("/reset");
        assert_eq!(can_write(&bridge), [true, false]);
        bridge.configure_codex(|config| config);
        assert_eq!(can_write(&bridge), [false, false]);
    }

    bridge.configure_codex(|config| format!("approval_policy = 'never'\n{config}"));
    bridge.model.script([Step::escalate("true")]);
    assert!(bridge.ask("unasked").contains("approval policy"));
    bridge.configure_codex(|config| config);
    bridge.model.script([Step::escalate("true")]);
    bridge.post("/ask?wait_seconds=0", &json!({ "prompt": "asked" }));
    bridge.await_list("/approvals", 1);
}

#[test]
fn a_config_that_breaks_while_codex_runs_holds_the_next_turn() {
    let (chat, bridge) = started("full");
    bridge.configure_codex(|config| config + "[analytics]\n");
    chat.exchange("hello", "config is broken");
    bridge.configure_codex(|config| config);
    chat.expect("echo: hello");
}

#[test]
fn the_model_cannot_give_itself_a_goal_that_would_start_turns() {
    let mut bridge = bridge();
    bridge.start();
    bridge.ask("started");
    bridge.restart();
    bridge.ask("resumed");
    assert!(bridge.model.requests().iter().all(|request| !request.0.to_string().contains("create_goal")));
}

#[test]
fn a_damaged_thread_is_replaced_and_the_chat_hears_of_it_even_after_a_restart() {
    let (chat, mut bridge) = started("full");
    chat.exchange("one", "echo: one");
    bridge.stop();
    let found = std::process::Command::new("find").arg(bridge.codex_home()).args(["-name", "rollout-*"]).output();
    fs::write(String::from_utf8(found.unwrap().stdout).unwrap().trim(), "").unwrap();
    bridge.start();
    assert_eq!(bridge.ask("direct"), "echo: direct");
    bridge.restart();
    chat.exchange("two", "this is a new one");
    chat.expect("echo: two");
}

#[test]
fn a_permission_profile_keeps_its_deny_rules_on_resume() {
    let mut bridge = bridge();
    let diary = bridge.root().join("diary");
    fs::write(&diary, "dear diary").unwrap();
    let profile =
        format!("[permissions.mine]\nextends = ':workspace'\n[permissions.mine.filesystem]\n{diary:?} = 'deny'\n");
    bridge.configure_codex(|config| format!("default_permissions = 'mine'\n{config}{profile}"));
    bridge.start();
    bridge.ask("first");
    bridge.restart();
    bridge.model.script([Step::run(&format!("echo ran; cat {}", diary.display()))]);
    let output = bridge.ask("read");
    assert!(output.contains("ran") && !output.contains("dear diary"), "{output}");
}

#[test]
fn the_model_follows_the_owners_config_unless_a_setting_names_one() {
    let mut bridge = bridge();
    bridge.set("codex.model", "chosen").start();
    bridge.ask("one");
    bridge.set("codex.model", "").restart();
    bridge.ask("two");
    assert_eq!([1, 2].map(|number| bridge.model.request(number).0["model"].clone()), ["chosen", "gpt-5.5"]);
}

#[test]
fn model_failures_reach_the_owner_with_the_next_step() {
    let (chat, bridge) = started("full");
    for (status, error, cause, step) in [
        (401, json!({ "code": "invalid_api_key", "message": "Bad credentials." }), "sign-in", "codex login"),
        (429, json!({ "type": "usage_limit_reached", "resets_at": 1900000000 }), "usage limit", "Wait until it resets"),
        (
            404,
            json!({ "code": "model_not_found", "message": "No such model." }),
            "model is not available",
            "codex.model",
        ),
        (
            400,
            json!({ "message": "This model is not supported for this account." }),
            "model is not available",
            "codex.model",
        ),
        (429, json!({ "code": "rate_limit_exceeded" }), "limiting requests", "Wait a minute"),
        (500, json!({ "message": "Broken." }), "The turn failed", "/retry"),
    ] {
        bridge.model.script([Step::Error(status, error)]);
        let notice = chat.exchange(&format!("try {status}"), "Not answered").text;
        assert!(notice.contains(cause) && notice.contains(step) && !notice.contains('{'), "{notice}");
    }
    assert_eq!(prompts(&bridge).len(), 6);
    chat.exchange("/retry", "echo: try 500");
    chat.exchange("/retry", "Nothing was run. Still unanswered from earlier: “try 401” and 4 more");
    bridge.await_list("/transport-inbox/attention", 5);
}

#[test]
fn a_codex_that_cannot_run_holds_messages_until_it_is_mended() {
    type Damage = fn(String) -> String;
    let damages: [(Damage, &str, &str); 3] = [
        (|config| config + "requires_openai_auth = true\n", "signed_out", "codex login"),
        (|config| config + "[analytics]\n", "codex_config_invalid", "config.toml"),
        (|config| format!("approval_policy = 'untrusted'\n{config}"), "codex_config_invalid", "config.toml"),
    ];
    for (damage, code, fix) in damages {
        let (chat, mut bridge) = bound("full");
        bridge.configure_codex(damage);
        bridge.launch();
        bridge.await_health("session", "code", code);
        assert!(chat.exchange("hello", "Your message is kept").text.contains(fix));
        assert_eq!(bridge.post("/ask", &json!({ "prompt": "direct" })).1["code"], code);
        assert_eq!(prompts(&bridge), [""; 0]);
        bridge.configure_codex(|config| config);
        chat.expect("echo: hello");
        assert_eq!(transcript(&chat).len(), 2);
    }
}

#[test]
fn a_missing_codex_or_folder_is_named() {
    for (key, cause) in [("codex.bin", "npm install"), ("codex.cwd", "codex.cwd")] {
        let mut bridge = bridge();
        bridge.set(key, "not/there").launch();
        assert!(bridge.cli_error(&["ask", "hello"]).contains(cause));
    }
}

#[test]
fn a_thread_held_elsewhere_is_waited_for_and_an_archived_one_is_replaced() {
    let (chat, mut bridge) = started("full");
    chat.exchange("one", "echo: one");
    let thread = json!({ "threadId": bridge.model.request(1).thread(), "excludeTurns": true });
    bridge.stop();
    let mut other = BareCodex::start(&bridge.codex_home());
    other.call("thread/resume", &thread);
    bridge.launch();
    chat.exchange("two", "Another Codex process");
    other.call("thread/archive", &thread);
    drop(other);
    chat.expect("this is a new one");
    chat.expect("echo: two");
}

#[test]
fn secrets_reach_no_child_prompt_reply_or_log() {
    let (chat, mut bridge) = bound("full");
    bridge.set("telegram.bot_token", TOKEN).set("codex.pass_env", "WANTED, LEAKY");
    bridge.set_variable("WANTED", "yes").set_variable("UNWANTED", "no").set_variable("LEAKY", TOKEN);
    bridge.set_variable("CODEX_BRIDGE_LOG", "trace").start();
    let secrets = [TOKEN.split_once(':').unwrap().1.to_owned(), bridge.token()];
    let is_clean = |text: &str| secrets.iter().all(|secret| !text.contains(secret));

    bridge.model.script([Step::run("env")]);
    chat.exchange(&format!("my token is {TOKEN}"), "WANTED=yes");
    let seen = bridge.model.request(2).0.to_string();
    assert!(is_clean(&seen) && !seen.contains("UNWANTED") && !seen.contains("CODEX_BRIDGE"));

    bridge.model.script([Step::run("cat ../config.toml ../state/operator-token"), Step::Echo, Step::escalate(TOKEN)]);
    assert!(bridge.ask("read the home").contains("[secret]"));
    chat.exchange("use it", "/approve");
    for path in ["/approvals", "/health/details"] {
        assert!(is_clean(&bridge.get(path).to_string()), "{path}");
    }
    assert!(is_clean(&chat.texts().concat()) && is_clean(&bridge.log()));
}
