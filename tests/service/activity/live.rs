//! What the real Codex writes.

use std::fs;

use serde_json::json;
use testkit::activity::{Overlay, View};
use testkit::app::App;
use testkit::codex::BareCodex;
use testkit::model::Step;

use super::texts;
use crate::{bound, started};

fn first_rule(bridge: &testkit::bridge::Bridge) -> String {
    let rules = fs::read_to_string(bridge.home().join("authority/SOUL.md")).unwrap();
    rules.lines().max_by_key(|line| line.len()).unwrap().chars().take(30).collect()
}

#[test]
fn a_turn_shows_as_it_runs_and_waits() {
    let (chat, bridge) = started("full");
    let view = View::of(&bridge);
    let mut viewer = view.watch();
    bridge.model.script([Step::escalate("echo working; exit 3"), Step::say("It **failed**.").held()]);
    chat.deliver([chat.message("Try it")]);

    viewer.until(|event| event["status"] == "needs-input");
    assert_eq!(view.snapshot()["entries"][1]["outcome"], "running");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_owned();
    bridge.post(&format!("/approvals/{code}/approve"), &json!({}));
    let update = viewer.expect("exitCode");
    let command = &update["entries"][0];
    assert_eq!((&update["reset"], &command["id"], &command["exitCode"]), (&json!(false), &json!("1"), &json!(3)));
    assert_eq!(command["sections"][1]["text"], "working\n");

    bridge.model.request(2);
    bridge.model.release();
    viewer.until(|event| event["status"] == "idle");
    let snapshot = view.snapshot();
    assert_eq!(texts(&snapshot), ["Try it", "Command", "It **failed**."]);
    assert_eq!(snapshot["info"]["model"], "gpt-5.5");
    assert!(!snapshot.to_string().contains(&first_rule(&bridge)));
}

#[test]
fn the_desktop_backends_envelope_never_shows() {
    let (chat, mut bridge) = bound("full");
    bridge.set("bridge.identifiers_in_prompt", "true");
    let _app = App::start(&mut bridge);
    bridge.start();
    bridge.model.script([Step::say("Done.")]);
    chat.exchange("Fix *my_file*", "Done.");
    assert!(bridge.model.prompts().last().unwrap().contains(&first_rule(&bridge)));

    let snapshot = View::of(&bridge).snapshot();
    assert!(texts(&snapshot).ends_with(&["Fix *my_file*", "Done."]), "{snapshot}");
    assert!(!snapshot.to_string().contains("codexbridge"), "{snapshot}");
}

#[test]
fn the_bridges_secrets_are_masked_by_the_service_and_the_overlay() {
    let (_chat, bridge) = started("full");
    let view = View::of(&bridge);
    let secret = bridge.token();
    let print = format!("grep --color=always {} ../state/operator-token; cat ../state/view-token", &secret[4..10]);
    bridge.model.script([Step::run(&print), Step::say(&format!("It is `{secret}`"))]);
    bridge.ask("Show the tokens");

    let overlay = Overlay::start(&bridge, &view.project, 0);
    assert_eq!(overlay.view.token, view.token);
    for view in [&view, &overlay.view] {
        let snapshot = view.snapshot();
        assert_eq!(snapshot["entries"][1]["sections"][1]["text"], "[secret]\n[secret]", "{snapshot}");
        assert!(!snapshot.to_string().contains(&secret));
    }
}

#[test]
fn reading_or_changing_the_authority_files_and_the_forest_shows_no_text() {
    let (_chat, bridge) = started("full");
    bridge.cli_ok(&["memory", "init"]);
    fs::write(bridge.home().join("memory/05 daily/2027-01-02.md"), "PRIVATE").unwrap();
    fs::write(bridge.workspace().join("AGENTS.md"), "Use tabs.").unwrap();
    bridge.model.script([
        Step::run("cat ../authority/*"),
        Step::run(r"cd .. && cat memory/05\ daily/2027-01-02.md"),
        Step::patch("*** Update File: ../authority/USER.md\n@@\n-PRIVATE\n+PRIVATE too"),
        Step::run("cat AGENTS.md"),
        Step::say("Read."),
    ]);
    bridge.ask("Look around");
    assert!(bridge.model.request(3).tool_output().unwrap().contains("PRIVATE"));

    let snapshot = View::of(&bridge).snapshot().to_string();
    assert!(!snapshot.contains("PRIVATE") && !snapshot.contains(&first_rule(&bridge)), "{snapshot}");
    assert!(snapshot.contains("Not shown") && snapshot.contains("Use tabs."), "{snapshot}");
}

#[test]
fn each_token_opens_only_its_own_doors() {
    let (_chat, bridge) = started("full");
    let view = View::of(&bridge);
    assert_eq!(view.status("/pending"), 401);
    assert_eq!(bridge.request("/pending", None, &[("authorization", &format!("Bearer {}", view.token))]).0, 401);
    assert_eq!(View { token: bridge.token(), ..view }.status("/api/activity"), 401);
    assert_eq!(bridge.get("/api/activity?project=/nowhere")["status"], "waiting");
}

#[test]
fn forks_reverts_scripts_and_plans_are_followed() {
    let bridge = crate::bridge();
    bridge
        .configure_codex(|config| config.replace("gpt-5.5", "gpt-6.3-astra") + "[tools.update_plan]\nenabled = true\n");
    let mut codex = BareCodex::start(&bridge.codex_home());
    let say = |codex: &mut BareCodex, thread: &serde_json::Value, text: &str| {
        let started = codex.start_turn(thread, text);
        codex.read_until("turn/completed");
        started["turn"]["id"].clone()
    };
    let thread = codex.call("thread/start", &json!({ "cwd": bridge.workspace() }))["thread"]["id"].take();
    let overlay = Overlay::start(&bridge, bridge.workspace().to_str().unwrap(), 0);
    let shows = |expected: &[&str]| {
        testkit::eventually(&format!("{expected:?}"), || (texts(&overlay.view.snapshot()) == expected).then_some(()));
    };

    let script = r#"text((await tools.exec_command({cmd:"echo hi",login:false})).output)"#;
    bridge.model.script([
        Step::call("update_plan", &json!({ "plan": [{ "step": "Look", "status": "completed" }] })),
        Step::Items(vec![json!({ "type": "custom_tool_call", "name": "exec", "input": script })]),
        Step::say("Seen."),
    ]);
    say(&mut codex, &thread, "one");
    let first = ["one", "- [x] Look", "Script", "Command", "Seen."];
    shows(&first);

    let second = say(&mut codex, &thread, "two");
    codex.call("thread/revert", &json!({ "threadId": thread, "beforeTurnId": second }));
    say(&mut codex, &thread, "three");
    shows(&[&first[..], &["three", "echo: three"]].concat());

    let fork = codex.call("thread/fork", &json!({ "threadId": thread }))["thread"]["id"].take();
    say(&mut codex, &fork, "four");
    shows(&[&first[..], &["three", "echo: three", "four", "echo: four"]].concat());
}
