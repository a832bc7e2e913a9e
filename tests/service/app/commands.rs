//! `codex-bridge probe` and `codex-bridge open app`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;
use testkit::app::browser;
use testkit::bridge::Bridge;

use super::at_the_desk;

/// The name and code of the check that fails.
#[track_caller]
fn failure(bridge: &Bridge) -> String {
    let ran = bridge.cli(&["probe", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &report["ok"]), (Some(1), &Value::Bool(false)), "{ran:?}");
    let last = report["checks"].as_array().unwrap().last().unwrap();
    format!("{} {}", last["name"].as_str().unwrap(), last["code"].as_str().unwrap())
}

#[test]
fn the_probe_names_the_check_that_failed_and_sends_nothing() {
    let (_chat, mut bridge, app) = at_the_desk();
    let report = bridge.cli_ok(&["probe"]);
    assert!(report.contains(&app.task) && report.contains(app.rollout().to_str().unwrap()), "{report}");

    for (key, value, expected) in [
        ("codex.expected_effort", "low", "model app_wrong_effort"),
        ("codex.selector_button", "#renamed", "composer app_no_button"),
        ("codex.selector_row", "[[", "binding app_page_unreadable"),
    ] {
        assert_eq!(failure(bridge.set(key, value)), expected);
        bridge.set(key, "");
    }
    bridge.set("codex.selector_button", "#send").cli_ok(&["probe"]);
    let elsewhere = bridge.workspace();
    assert_eq!(failure(bridge.set_variable("CODEX_HOME", elsewhere.to_str().unwrap())), "rollout app_no_rollout");
    assert_eq!(failure(bridge.set("codex.task_id", "00000000-0000-0000-0000-000000000000")), "task app_wrong_task");
    assert_eq!(failure(bridge.set("codex.task_id", "").set("codex.task_title", "None")), "binding app_title_missing");
    assert_eq!(failure(bridge.set("codex.page_url", "app://-/index.html")), "app app_no_window");
    app.lose_port();
    assert_eq!(failure(&bridge), "app app_unreachable");
    assert!(app.submits().is_empty() && app.desk("draft", ()) == "");
}

/// Ends the browser whose id its launcher wrote to this file.
struct Launched(PathBuf);

impl Drop for Launched {
    fn drop(&mut self) {
        fs::read_to_string(&self.0).iter().for_each(|pid| browser::end_group(pid.trim().parse().unwrap()));
    }
}

#[test]
fn open_starts_the_app_once_on_loopback_and_without_our_variables() {
    let (_chat, mut bridge, app) = at_the_desk();
    app.lose_port();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let launcher = bridge.root().join("launcher");
    bridge.set("codex.debug_port", &port.to_string()).set("codex.app_path", launcher.to_str().unwrap());
    assert!(bridge.cli_error(&["open", "app"]).contains("codex.app_path"));

    let chromium = browser::command(&bridge.root().join("profile"));
    let script = format!("#!/bin/sh\necho $$ >pid\n{{ echo \"$@\"; env; }} >>launches\nexec {chromium:?} \"$@\"\n");
    fs::write(&launcher, script).unwrap();
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o700)).unwrap();
    let _launched = Launched(bridge.root().join("pid"));
    assert!(bridge.cli_ok(&["open", "app", "--", &app.page_url()]).contains("has started"));
    assert!(bridge.cli_ok(&["open", "app"]).contains("already has"));
    let launches = fs::read_to_string(bridge.root().join("launches")).unwrap();
    assert_eq!(launches.matches(&format!("-port={port} --remote-debugging-address=127.0.0.1")).count(), 1);
    assert!(!launches.contains("CODEX_BRIDGE"), "{launches}");
}
