use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::process::{self, Signal};
use testkit::service_manager::ServiceManager;
use testkit::{codex, eventually, python};

use crate::{bound, bridge};

const MANAGERS: [&str; 2] = ["systemd", "launchd"];
const AWKWARD: &str = r#"a b %h $HOME "q" 'r' \n <&> 한글"#;

fn arguments<'a>(manager: &'a str, words: &[&'a str]) -> Vec<&'a str> {
    [&["service", "--manager", manager], words].concat()
}

#[track_caller]
fn service(bridge: &Bridge, manager: &str, words: &[&str]) -> Value {
    serde_json::from_str(&bridge.cli_ok(&arguments(manager, &[words, &["--json"]].concat()))).unwrap()
}

/// The file that `install` would write, and its text.
#[track_caller]
fn planned(bridge: &Bridge, manager: &str, words: &[&str]) -> (PathBuf, String) {
    let plan = service(bridge, manager, &[&["install", "--dry-run"], words].concat());
    (plan["file"].as_str().unwrap().into(), plan["steps"][0]["text"].as_str().unwrap().to_owned())
}

fn write_program(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_installed_service_answers_restarts_and_leaves_no_trace() {
    for name in MANAGERS {
        let (chat, mut bridge) = bound("full");
        let manager = ServiceManager::stand_in_for(&mut bridge);
        assert_eq!(bridge.cli(&arguments(name, &["status"])).code, Some(3));
        let file = PathBuf::from(service(&bridge, name, &["install"])["file"].as_str().unwrap());
        bridge.await_ready();
        chat.exchange("hello", "echo: hello");
        let text = fs::read_to_string(&file).unwrap();
        assert!(!text.contains(testkit::telegram::TOKEN) && !text.contains(&bridge.token()), "{text}");

        let mut pids = Vec::new();
        for action in ["restart", "install"] {
            pids.push(service(&bridge, name, &["status"])["pid"].clone());
            service(&bridge, name, &[action]);
            assert!(!pids.contains(&json!(manager.running()[0])));
            assert_eq!(bridge.ask(action), format!("echo: {action}"));
        }
        assert_eq!(bridge.cli_ok(&arguments(name, &["logs"])).matches("listening on").count(), 3);
        assert_eq!(service(&bridge, name, &["logs", "-n", "2"])["lines"].as_array().unwrap().len(), 2);

        let config = fs::read_to_string(bridge.home().join("config.toml")).unwrap();
        bridge.add_settings("\n[mistake]\n");
        assert!(bridge.cli_error(&arguments(name, &["restart"])).contains("mistake"));
        fs::write(bridge.home().join("config.toml"), config).unwrap();
        process::signal(manager.running()[0], Signal::TERM);
        eventually("the service to stop", || manager.running().is_empty().then_some(()));
        let stopped = bridge.cli(&arguments(name, &["status"]));
        assert!(stopped.code == Some(3) && stopped.stdout.contains("installed, but not running"), "{stopped:?}");

        service(&bridge, name, &["restart"]);
        service(&bridge, name, &["uninstall"]);
        assert!(!file.exists() && manager.running().is_empty() && bridge.home().join("config.toml").exists());
        assert!(bridge.cli_ok(&arguments(name, &["uninstall"])).contains("is not installed"));
    }
}

#[test]
fn the_overlay_has_a_service_of_its_own_whose_log_lacks_its_token() {
    for name in MANAGERS {
        let mut bridge = bridge();
        let _manager = ServiceManager::stand_in_for(&mut bridge);
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        bridge.set_variable("CODEX_OBS_PORT", &port.to_string()).set("codex.bin", "/nowhere/codex");
        let said = bridge.cli_ok(&arguments(name, &["install", "--overlay"]));
        let token = fs::read_to_string(bridge.home().join("state/view-token")).unwrap();
        assert!(said.contains(&format!("127.0.0.1:{port}")) && said.contains(&token), "{said}");
        assert!(!bridge.cli_ok(&arguments(name, &["logs", "--overlay"])).contains(&token));
        service(&bridge, name, &["status", "--overlay"]);
        assert_eq!(bridge.cli(&arguments(name, &["status"])).code, Some(3));
    }
}

#[test]
fn a_dry_run_changes_nothing_and_its_plist_says_what_was_meant() {
    let mut bridge = bridge();
    let manager = ServiceManager::stand_in_for(&mut bridge);
    bridge.set_variable("CODEX_HOME", AWKWARD);
    let (file, text) = planned(&bridge, "launchd", &["--keep-awake"]);
    let job = python::run("read_plist.py", &json!(text));
    assert_eq!(
        job["ProgramArguments"],
        json!(["/usr/bin/caffeinate", "-s", env!("CARGO_BIN_EXE_codex-bridge"), "run"])
    );
    assert_eq!(job["EnvironmentVariables"]["CODEX_HOME"], json!(bridge.root().join(AWKWARD)));
    assert_eq!(job["Label"], json!(file.file_stem().unwrap().to_str()));
    assert_eq!(job["KeepAlive"], json!({ "SuccessfulExit": false }));
    for name in MANAGERS {
        assert!(bridge.cli_ok(&arguments(name, &["install", "--dry-run"])).contains("Would run"));
        assert!(!planned(&bridge, name, &[]).0.parent().unwrap().exists());
    }
    assert!(manager.calls().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn systemd_reads_the_unit_as_it_was_meant() {
    let mut bridge = bridge();
    bridge.set_variable("CODEX_HOME", AWKWARD);
    for part in [&[][..], &["--overlay"]] {
        let (file, text) = planned(&bridge, "systemd", part);
        let file = bridge.root().join(file.file_name().unwrap());
        fs::write(&file, text).unwrap();
        // It only parses. At the debug level it also prints what it understood.
        let verify = |level: &str| -> testkit::bridge::Ran {
            let mut command = std::process::Command::new("systemd-analyze");
            command.args(["--user", "verify"]).arg(&file).env_clear().env("SYSTEMD_LOG_LEVEL", level);
            command.env("HOME", bridge.root()).env("XDG_RUNTIME_DIR", bridge.root());
            command.output().expect("run `scripts/require systemd-analyze`").into()
        };
        let verdict = verify("warning");
        assert!(verdict.code == Some(0) && !verdict.stderr.contains("codex-bridge"), "{verdict:?}");
        let understood = verify("debug").stdout;
        let variable = format!("Environment: CODEX_HOME={}\n", bridge.root().join(AWKWARD).display());
        assert!(understood.contains(&variable), "{understood}");
    }
}

#[test]
fn a_unit_that_is_not_ours_is_left_alone() {
    for name in MANAGERS {
        let mut bridge = bridge();
        let manager = ServiceManager::stand_in_for(&mut bridge);
        let (file, ours) = planned(&bridge, name, &[]);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let is_refused = || {
            for action in ["install", "restart", "uninstall"] {
                assert!(bridge.cli_error(&arguments(name, &[action])).contains("left alone"));
            }
        };
        fs::write(&file, "theirs").unwrap();
        is_refused();
        assert_eq!(fs::read_to_string(&file).unwrap(), "theirs");
        fs::remove_file(&file).unwrap();
        fs::write(bridge.root().join("dotfile"), ours).unwrap();
        symlink(bridge.root().join("dotfile"), &file).unwrap();
        is_refused();
        assert!(manager.calls().is_empty());

        fs::remove_file(&file).unwrap();
        let elsewhere = manager.folder.join(file.file_name().unwrap());
        fs::write(&elsewhere, "theirs").unwrap();
        fs::write(elsewhere.with_extension("loaded"), elsewhere.to_str().unwrap()).unwrap();
        assert!(bridge.cli_error(&arguments(name, &["install"])).contains("left alone") && !file.exists());
    }
}

#[test]
fn install_refuses_what_could_never_start_and_keeps_secrets_out() {
    let (_chat, mut bridge) = bound("full");
    let _manager = ServiceManager::stand_in_for(&mut bridge);
    bridge.start();
    assert!(bridge.cli_error(&["service", "install"]).contains("already running"));
    bridge.stop();
    assert!(bridge.cli_error(&arguments("systemd", &["install", "--keep-awake"])).contains("only on macOS"));

    bridge.set("codex.pass_env", "API_KEY").set_variable("API_KEY", "hunter2");
    bridge.set_variable("https_proxy", "http://me:hunter2@localhost:1").set_variable("NO_PROXY", "localhost");
    let plan = bridge.cli_ok(&["service", "install", "--dry-run"]);
    assert!(!plan.contains("hunter2") && plan.contains("NO_PROXY"), "{plan}");
    assert!(plan.contains("will not have API_KEY") && plan.contains("will not have https_proxy"), "{plan}");

    for (variable, value, cause) in [
        ("CODEX_BRIDGE__TELEGRAM__BOT_TOKEN", "55:hunter2hunter2", "holds a secret"),
        ("TZ", "UTC\nExecStartPre=/bin/false", "TZ has a control character"),
        ("CODEX_BRIDGE__CODEX__BIN", "no-such-codex", "is not found"),
    ] {
        let error = bridge.set_variable(variable, value).cli_error(&["service", "install"]);
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        bridge.set_variable(variable, "");
    }
}

#[test]
fn codex_and_its_runtime_are_found_after_the_shell_that_installed_them_is_gone() {
    let mut bridge = bridge();
    let manager = ServiceManager::stand_in_for(&mut bridge);
    let (lasting, fleeting) = (bridge.root().join("versions/bin"), bridge.root().join("shell-1"));
    write_program(&lasting.join("our-codex"), "#!/usr/bin/env our-runtime\n");
    symlink(&lasting, &fleeting).unwrap();
    let path = format!("{}:.:{}:{}", manager.folder.display(), fleeting.display(), std::env::var("PATH").unwrap());
    bridge.set_variable("PATH", &path).set("codex.bin", "our-codex");
    assert!(bridge.cli_error(&["service", "install"]).contains("our-runtime, on which Codex runs"));

    write_program(&lasting.join("our-runtime"), &format!("#!/bin/sh\nshift\nexec {:?} \"$@\"\n", codex::binary()));
    assert!(!planned(&bridge, "systemd", &[]).1.contains(":.:"));
    bridge.cli_ok(&["service", "install"]);
    fs::remove_file(fleeting).unwrap();
    bridge.cli_ok(&["service", "restart"]);
    assert_eq!(bridge.ask("hello"), "echo: hello");
}

#[test]
fn a_full_log_under_launchd_is_moved_aside() {
    let mut bridge = bridge();
    let _manager = ServiceManager::stand_in_for(&mut bridge);
    let log = bridge.home().join("state/codex-bridge.log");
    // Just short of the limit, so that the running service is what passes it.
    fs::write(&log, vec![b'\n'; (4 << 20) - 1]).unwrap();
    service(&bridge, "launchd", &["install"]);
    eventually("the next line", || fs::read_to_string(&log).unwrap().contains("opens the console").then_some(()));
    assert!(fs::metadata(&log).unwrap().len() < 4096);
    assert!(fs::read_to_string(log.with_extension("log.1")).unwrap().contains("listening on"));
}
