//! `doctor`: what it finds, and what it leaves alone.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{FileExt, PermissionsExt};

use serde_json::{Value, json};
use testkit::app::App;
use testkit::bridge::Bridge;
use testkit::contract::Provider;
use testkit::slack::Slack;
use testkit::telegram::{OWNER, TOKEN};

use crate::{bound, bridge, started};

/// Each check that is not `ok`, as `name status code`.
#[track_caller]
fn findings(bridge: &Bridge) -> Vec<String> {
    let ran = bridge.cli(&["doctor", "--json"]);
    for private in [TOKEN, &OWNER.to_string(), &bridge.token(), bridge.root().to_str().unwrap(), "hunter2"] {
        assert!(!ran.stdout.contains(private), "{}", ran.stdout);
    }
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(ran.code, Some(if report["ok"] == true { 0 } else { 1 }));
    let unwell = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "ok");
    let describe = |check: &Value| {
        assert_ne!(check["fix"].as_str().unwrap(), "");
        ["name", "status", "code"].map(|key| check[key].as_str().unwrap()).join(" ")
    };
    unwell.map(describe).collect()
}

#[test]
fn beside_a_running_service_it_sends_nothing_and_cuts_off_no_poll() {
    let (chat, bridge) = started("full");
    chat.call("getUpdates", 2);
    assert_eq!(findings(&bridge), [""; 0]);
    assert!(bridge.cli_ok(&["doctor"]).contains("Running, and healthy."));
    // The fake ends a waiting poll with a conflict when another comes.
    assert_eq!(bridge.get("/health/actors/telegram")["last_error"], Value::Null);
    assert_eq!((chat.texts().len(), bridge.model.requests().len()), (0, 0));
}

#[test]
fn each_fault_is_found_in_one_run_and_has_a_fix() {
    let (chat, mut bridge) = started("review");
    bridge.stop();
    let slack = Slack::default();
    bridge.add_settings(&slack.settings().replace(testkit::slack::CHANNEL, "C0hunter2"));
    chat.host().faults.revoke(true);
    let database = fs::File::options().write(true).open(bridge.home().join("state/bridge.sqlite")).unwrap();
    rusqlite::Connection::open(bridge.home().join("state/bridge.sqlite")).unwrap().execute_batch("VACUUM").unwrap();
    database.write_all_at(&[0xff; 4096], 3 * 4096).unwrap();
    fs::remove_file(bridge.home().join("authority/SOUL.md")).unwrap();
    fs::set_permissions(bridge.home().join("state/operator-token"), Permissions::from_mode(0o644)).unwrap();
    bridge.configure_codex(|config| config + "requires_openai_auth = true\n");
    let failing = |id, required| json!({ "id": id, "command": "/bin/sh", "args": ["-c", "echo hunter2 >&2; exit 1"], "required": required });
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    bridge.set_helpers(&[failing("notes", false), failing("agenda", true)]);
    bridge.set("bridge.port", &taken.local_addr().unwrap().port().to_string());
    bridge.set_variable("HTTPS_PROXY", &format!("http://me:hunter2@{}", taken.local_addr().unwrap()));
    assert_eq!(
        findings(&bridge),
        [
            "files failed private_file",
            "authority failed authority_invalid",
            "database failed database_damaged",
            "codex failed signed_out",
            "telegram failed bad_token",
            "slack failed chat_missing",
            "helper:notes warning helper_failed",
            "helper:agenda failed helper_failed",
            "port failed port_unavailable",
            "proxy warning proxy_ignored",
        ]
    );
}

#[test]
fn broken_settings_and_a_missing_home_are_reported_and_not_mended() {
    let mut bridge = bridge();
    assert_eq!(findings(&bridge), ["chats warning no_chat"]);
    bridge.configure_codex(|config| config + "[[[");
    assert_eq!(findings(&bridge)[0], "codex failed codex_config_invalid");
    bridge.add_settings("[telegram]\nbot_token = hunter2\n");
    assert_eq!(findings(&bridge), ["settings failed invalid_settings"]);
    let nowhere = bridge.root().join("no home");
    bridge.set_variable("CODEX_BRIDGE_HOME", nowhere.to_str().unwrap());
    assert_eq!((findings(&bridge), nowhere.exists()), (vec!["settings failed private_file".to_owned()], false));
}

#[test]
fn the_desktop_binding_is_checked_without_a_prompt() {
    let (_chat, mut bridge) = bound("review");
    let app = App::start(&mut bridge);
    assert_eq!(findings(&bridge), [""; 0]);
    bridge.set("codex.task_id", "").set("codex.task_title", "hunter2");
    assert!(findings(&bridge)[0].starts_with("desktop failed"));
    assert!(app.submits().is_empty());
}
