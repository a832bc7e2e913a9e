use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;
use testkit::{eventually, unix_time};

use crate::{MAY_BE_A_REPEAT, bridge, prompts, started, transcript};

const FILE: &str = "saved.tar.zst";
const ATTENTION: &str = "/transport-inbox/attention";

/// Providers date messages in whole seconds, so one from the second of a restore is in doubt too.
fn restore_and_start(bridge: &mut Bridge) {
    bridge.stop();
    bridge.cli_ok(&["restore", "--replace", FILE]);
    let restored = unix_time();
    bridge.start();
    eventually("the next second", || (unix_time() > restored).then_some(()));
}

fn count(chat: &Telegram, text: &str) -> usize {
    chat.texts().iter().filter(|shown| *shown == text).count()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_lost_home_comes_back_whole_and_carries_on_its_thread() {
    let mut bridge = bridge();
    let (home, workspace) = (bridge.home(), bridge.workspace());
    let script = workspace.join(format!("{}/{}.sh", "deep ".repeat(30), "한".repeat(60)));
    fs::create_dir_all(script.parent().unwrap()).unwrap();
    fs::write(&script, "#!/bin/sh\r\n").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    symlink(bridge.codex_home(), workspace.join("link")).unwrap();
    assert!(Command::new("mkfifo").arg(workspace.join("pipe")).status().unwrap().success());
    bridge.start();
    bridge.ask("before");
    let token = bridge.token();
    assert!(bridge.cli_ok(&["backup", FILE]).contains("pipe is a socket, pipe or device"));
    assert_eq!(mode(&bridge.root().join(FILE)), 0o600);
    bridge.stop();
    fs::remove_dir_all(&home).unwrap();

    bridge.cli_ok(&["restore", FILE]);
    assert_eq!((fs::read_to_string(&script).unwrap().as_str(), mode(&script)), ("#!/bin/sh\r\n", 0o755));
    assert_eq!(fs::read_link(workspace.join("link")).unwrap(), bridge.codex_home());
    assert_eq!((mode(&home), mode(&home.join("state")), bridge.token()), (0o700, 0o700, token));
    bridge.start();
    assert_eq!(bridge.ask("after"), "echo: after");
    let requests = bridge.model.requests();
    assert_eq!(requests[0].thread(), requests[1].thread());
}

#[test]
fn messages_that_ran_after_the_backup_do_not_run_again() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::say("done").held()]);
    chat.say("running");
    eventually("the turn", || (prompts(&bridge).len() == 1).then_some(()));
    chat.say("queued");
    chat.await_acknowledged();
    bridge.cli_ok(&["backup", FILE]);
    bridge.model.release();
    chat.expect("echo: queued");
    let later = [chat.message("later"), chat.message("/new")];
    chat.deliver([later[0].clone()]);
    chat.expect("echo: later");

    restore_and_start(&mut bridge);
    // As a provider that keeps a history does, when it is read from the older cursor.
    chat.deliver(later);
    let waiting = bridge.await_list(ATTENTION, 3);
    assert!(waiting.iter().all(|message| message["problem"]["code"] == "restored"), "{waiting:?}");
    assert!(transcript(&chat).iter().any(|text| text.contains("restored from a backup")));
    assert_eq!(prompts(&bridge), ["running", "queued", "later"]);
    assert_eq!((count(&chat, "done"), count(&chat, "echo: queued")), (1, 1));
    let requests = bridge.model.requests();
    assert_eq!(requests[0].thread(), requests.last().unwrap().thread(), "the old /new was obeyed");

    bridge.confirm(&format!("/transport-inbox/{}/retry", waiting[1]["key"].as_str().unwrap()));
    eventually("the go-ahead to count", || (count(&chat, "echo: queued") == 2).then_some(()));
}

#[test]
fn a_reply_that_was_unsent_in_the_backup_is_announced_as_a_repeat() {
    let (chat, mut bridge) = started("full");
    bridge.model.script([Step::say("first").held()]);
    chat.say("hello");
    eventually("the turn", || (prompts(&bridge).len() == 1).then_some(()));
    chat.await_acknowledged();
    chat.go_down();
    bridge.model.release();
    bridge.await_health("outbox", "queue_depth", 1);
    bridge.cli_ok(&["backup", FILE]);
    chat.come_back();
    chat.expect("first");
    let before = transcript(&chat).len();
    restore_and_start(&mut bridge);
    assert_eq!(transcript(&chat)[before..], [MAY_BE_A_REPEAT, "first"]);
}

#[test]
fn a_held_reply_stays_held_and_is_announced_once_confirmed() {
    let (chat, mut bridge) = started("review");
    chat.say("hello");
    bridge.await_list("/pending", 1);
    bridge.cli_ok(&["backup", FILE]);
    bridge.cli_ok(&["pending", "send", "latest"]);
    restore_and_start(&mut bridge);
    assert_eq!((bridge.await_list("/pending", 1)[0]["state"].clone(), chat.texts().len()), (json!("pending"), 1));
    bridge.cli_ok(&["pending", "send", "latest"]);
    assert_eq!(chat.texts(), ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"]);
}

#[test]
fn backups_taken_under_traffic_hold_all_that_was_acknowledged() {
    let mut bridge = bridge();
    bridge.start();
    let (keys, is_done) = (std::sync::Mutex::new(Vec::new()), AtomicBool::new(false));
    let saved: Vec<Vec<Value>> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let key = bridge.post("/ask", &json!({ "prompt": "/help" })).1["key"].clone();
                keys.lock().unwrap().push(key);
            }
        });
        let backup = |round: usize| {
            let acknowledged =
                eventually("traffic", || Some(keys.lock().unwrap().clone()).filter(|it| it.len() > round));
            (acknowledged, bridge.cli(&["backup", &format!("{round}.tar.zst")]))
        };
        let rounds: Vec<_> = (0..3).map(backup).collect();
        is_done.store(true, Ordering::Relaxed);
        rounds.into_iter().inspect(|(_, ran)| assert_eq!(ran.code, Some(0), "{ran:?}")).map(|(keys, _)| keys).collect()
    });
    for (round, keys) in saved.iter().enumerate() {
        bridge.stop();
        bridge.cli_ok(&["restore", "--replace", &format!("{round}.tar.zst")]);
        bridge.launch();
        assert_eq!(bridge.get(&format!("/ask/{}", keys.last().unwrap().as_str().unwrap()))["state"], "completed");
    }
}

/// An archive with a sound manifest, and then `entries`: a name, and a link's target or a file's content.
fn forged(entries: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let manifest = json!({ "version": "0", "made_at": "2027-01-01T00:00:00Z", "home": "/" }).to_string();
    let mut archive = tar::Builder::new(Vec::new());
    for &(name, kind, text) in [("backup.json", tar::EntryType::Regular, &*manifest)].iter().chain(entries) {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let content = if kind.is_symlink() { header.set_link_name(text).map(|()| "").unwrap() } else { text };
        header.set_entry_type(kind);
        header.set_mode(0o700);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap()
}

#[test]
fn a_refused_backup_or_restore_changes_nothing() {
    use tar::EntryType::{Directory, Regular, Symlink};

    let mut bridge = bridge();
    bridge.start();
    bridge.cli_ok(&["backup", FILE]);
    assert!(bridge.cli_error(&["backup", FILE]).contains("exists already"));
    assert!(bridge.cli_error(&["backup", "bridge/workspace"]).contains("inside the home"));
    assert!(bridge.cli_error(&["restore", FILE]).contains("--replace"));
    assert!(bridge.cli_error(&["restore", "--replace", FILE]).contains("already running"));
    bridge.stop();

    let whole = fs::read(bridge.root().join(FILE)).unwrap();
    let mut flipped = whole.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let outside = bridge.root().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(bridge.workspace().join("newer"), "kept").unwrap();
    let (home, out) = (("home", Directory, ""), ("home/state", Symlink, "../../outside"));
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "cannot be restored"),
        (flipped, "checksum"),
        (b"plain text".to_vec(), "cannot be restored"),
        (forged(&[("home/../../outside/file", Regular, "x")]), "no part of a home"),
        (forged(&[home, out, ("home/state/file", Regular, "x")]), "cannot be restored"),
        (forged(&[home, out]), "is a symlink"),
        (forged(&[home, ("home/state/bridge.sqlite", Regular, "This is no database at all.")]), "database"),
    ] {
        fs::write(bridge.root().join("bad"), bytes).unwrap();
        let error = bridge.cli_error(&["restore", "--replace", "bad"]);
        assert!(error.contains(cause), "{cause}: {error}");
        assert!(bridge.workspace().join("newer").exists() && fs::read_dir(&outside).unwrap().next().is_none());
    }

    for name in ["state/bridge.sqlite", "state/bridge.sqlite-wal"] {
        fs::write(bridge.home().join(name), "This is no database at all.").unwrap();
    }
    assert!(bridge.cli_error(&["backup"]).contains("damaged"));
    let restored: Value = serde_json::from_str(&bridge.cli_ok(&["restore", "--replace", FILE, "--json"])).unwrap();
    assert!(Path::new(restored["earlier_home"].as_str().unwrap()).join("workspace/newer").exists());
    let mut names = fs::read_dir(bridge.root()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.find(|name| name.starts_with(".tmp") || name.starts_with(".codex-bridge")), None);
    bridge.start();
}
