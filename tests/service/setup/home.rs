//! The home: how it is made, what is refused in it, and who may run there.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::bridge;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn assert_private(folder: &Path) {
    assert_eq!(mode(folder), 0o700, "{folder:?}");
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true if path.ends_with("workspace") => {}
            true => assert_private(&path),
            false => assert_eq!(mode(&path), 0o600, "{path:?}"),
        }
    }
}

/// Runs the command that an error offers between backticks.
pub fn run_the_fix(error: &str) {
    let command = error.split('`').nth(1).expect(error);
    assert!(Command::new("sh").args(["-c", command]).status().unwrap().success(), "{command}");
}

#[test]
fn setup_writes_a_private_home_and_overwrites_nothing() {
    let bridge = bridge();
    assert_private(&bridge.home());
    let (soul, user) = (bridge.home().join("authority/SOUL.md"), bridge.home().join("authority/USER.md"));
    fs::write(&soul, "Mine.").unwrap();
    fs::remove_file(&user).unwrap();
    bridge.add_settings("# mine too\n");
    let token = bridge.token();
    bridge.cli_ok(&["setup", "--yes"]);
    assert_eq!((fs::read_to_string(soul).unwrap(), user.exists(), bridge.token()), ("Mine.".to_owned(), true, token));
    assert!(fs::read_to_string(bridge.home().join("config.toml")).unwrap().ends_with("# mine too\n"));
}

#[test]
fn loose_modes_and_symlinks_are_refused_with_a_command_that_mends_them() {
    let mut bridge = bridge();
    let home = bridge.root().join("the owner's home");
    bridge.set_variable("CODEX_BRIDGE_HOME", home.to_str().unwrap()).cli_ok(&["setup", "--yes"]);
    for (name, loose) in [("", 0o755), ("config.toml", 0o640)] {
        fs::set_permissions(home.join(name), Permissions::from_mode(loose)).unwrap();
        run_the_fix(&bridge.cli_error(&["run"]));
    }
    for name in ["config.toml", "state/operator-token", "state"] {
        let elsewhere = bridge.root().join(name.replace('/', "-"));
        fs::rename(home.join(name), &elsewhere).unwrap();
        symlink(&elsewhere, home.join(name)).unwrap();
        let error = bridge.cli_error(&["run"]);
        assert!(error.contains("is a symlink"), "{error}");
        run_the_fix(&error);
        assert!(!home.join(name).is_symlink());
    }
    assert_private(&home);
}

#[test]
fn the_bridge_repairs_its_own_state_and_leaves_codex_the_owners_umask() {
    let mut bridge = bridge();
    bridge.set("codex.sandbox", "workspace-write").start();
    bridge.kill();
    let state = bridge.home().join("state");
    for path in fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().path()).chain([state]) {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    bridge.start();
    bridge.model.script([testkit::model::Step::run("touch made")]);
    bridge.ask("go");
    assert_private(&bridge.home());
    fs::write(bridge.root().join("ours"), "").unwrap();
    assert_eq!(mode(&bridge.workspace().join("made")), mode(&bridge.root().join("ours")));
}

#[test]
fn one_instance_runs_in_a_home_and_a_killed_one_leaves_no_lock() {
    let mut bridge = bridge();
    bridge.start();
    assert!(bridge.cli_error(&["run"]).contains("already running"));
    assert_eq!(bridge.ask("still here"), "echo: still here");
    bridge.kill();
    assert_eq!(bridge.cli(&["status"]).code, Some(3));
    bridge.start();
}

#[test]
fn a_newer_or_damaged_database_is_refused_and_left_alone() {
    let mut bridge = bridge();
    bridge.start();
    bridge.stop();
    let path = bridge.home().join("state/bridge.sqlite");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    for (content, cause) in [(fs::read(&path).unwrap(), "newer codex-bridge"), (b"x".repeat(4096), "is damaged")] {
        fs::write(&path, &content).unwrap();
        assert!(bridge.cli_error(&["run"]).contains(cause));
        assert!(fs::read(&path).unwrap() == content);
    }
}

#[test]
fn settings_are_read_as_people_save_them_and_an_unbound_transport_stops_the_start() {
    let mut bridge = bridge();
    fs::write(bridge.home().join("config.toml"), "\u{feff}[Bridge] \r  Mode\u{a0}=\u{3000}' FULL'\r\n").unwrap();
    bridge.start();
    assert_eq!(bridge.get("/health/details")["mode"], "full");
    bridge.stop();
    bridge.add_settings("[telegram]\nbot_token = '1:hunter2'\nchat_id = 1\n");
    let error = bridge.cli_error(&["run"]);
    assert!(error.contains("telegram.owner_id is required") && !error.contains("hunter2"));
}
