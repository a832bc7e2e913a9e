//! `codex-bridge overlay` on recorded sessions.

use std::fs;

use serde_json::json;
use testkit::activity::{Overlay, Recorded, View, agent, answer_line, captured, item_line};
use testkit::eventually;
use testkit::files::{OGG, PNG};

use super::{PROJECT, recorded, texts};

#[test]
fn requests_get_their_status_codes() {
    let (bridge, session, overlay) = recorded();
    let view = &overlay.view;
    for path in ["/widget", "/api/activity", "/api/activity/stream", "/api/media"] {
        assert_eq!(View { token: "0".repeat(32), ..view.clone() }.status(path), 401, "{path}");
        assert_eq!(["", "relative", "/a\0"].map(|project| view.at(project).status(path)), [400; 3], "{path}");
        assert_eq!(agent().post(view.url(path)).send_empty().unwrap().status(), 405, "{path}");
        assert_eq!(view.get(path).headers()["cache-control"], "no-store");
    }
    assert_eq!(["/widget", "/healthz", "/pending"].map(|path| view.status(path)), [200, 200, 404]);
    assert_eq!(agent().get(view.url("/widget")).header("host", "example.com").call().unwrap().status(), 403);

    session.append(answer_line("hello"));
    assert_eq!(texts(&view.at(&format!("{PROJECT}/./x/..//")).snapshot()), ["hello"]);
    let elsewhere = view.at("/home/owner").snapshot();
    assert_eq!((&elsewhere["status"], &elsewhere["session"]), (&json!("waiting"), &json!(null)));
    let mut left: Vec<_> = fs::read_dir(bridge.codex_home()).unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["config.toml", "sessions", "state_5.sqlite"]);
}

#[test]
fn a_bad_port_is_named() {
    let mut bridge = crate::bridge();
    assert!(bridge.set_variable("CODEX_OBS_PORT", "70000").cli_error(&["overlay"]).contains("CODEX_OBS_PORT"));
}

#[test]
fn only_a_persons_newer_session_takes_over() {
    let (bridge, first, overlay) = recorded();
    first.append(answer_line("first"));
    for internal in ["archived = 1", "source = 'exec'", r#"source = '{"subagent":"review"}'"#, "cwd = cwd || '/sub'"] {
        Recorded::new(&bridge.codex_home(), &internal.len().to_string(), PROJECT).set(internal);
    }
    let mut viewer = overlay.view.watch();
    let before = viewer.until(|_| true);
    assert_eq!(texts(&before), ["first"]);

    Recorded::new(&bridge.codex_home(), "second", PROJECT).append(answer_line("second"));
    let after = viewer.until(|event| event["session"]["id"] == "second");
    assert!(after["reset"] == true && after["epoch"] != before["epoch"]);
    first.set("name = 'Renamed', updated_at_ms = 99");
    assert_eq!(texts(&overlay.view.snapshot()), ["second"]);
}

#[test]
fn half_lines_outages_and_rewrites_lose_nothing() {
    let (bridge, session, overlay) = recorded();
    let (view, line) = (&overlay.view, answer_line("größe"));
    let (start, end) = line.as_bytes().split_at(line.find('ö').unwrap() + 1);
    session.append([b"not json\n", start].concat());
    assert_eq!(texts(&view.snapshot()), [""; 0]);
    let mut viewer = view.watch();
    session.append(end);
    viewer.expect("größe");

    for path in [session.path.clone(), bridge.codex_home().join("state_5.sqlite")] {
        let away = bridge.root().join("away");
        fs::rename(&path, &away).unwrap();
        viewer.until(|event| event["status"] == "unavailable");
        assert_eq!(texts(&view.snapshot()), ["größe"]);
        assert_eq!(view.status("/healthz"), if path == session.path { 200 } else { 503 });
        fs::rename(&away, &path).unwrap();
        assert_eq!(viewer.until(|event| event["status"] == "idle")["reset"], false);
    }

    // In place and longer, then as a migration does it, then packed.
    fs::write(&session.path, captured("legacy")).unwrap();
    let legacy = texts(&view.snapshot()).len();
    fs::write(bridge.root().join("new"), captured("paginated")).unwrap();
    fs::rename(bridge.root().join("new"), &session.path).unwrap();
    assert_eq!([legacy, texts(&view.snapshot()).len()], [16, 16]);
    fs::write(session.path.with_extension("jsonl.zst"), zstd::encode_all(line.as_bytes(), 1).unwrap()).unwrap();
    fs::remove_file(&session.path).unwrap();
    assert_eq!(texts(&view.snapshot()), ["größe"]);
}

#[test]
fn a_giant_record_is_left_out_with_a_notice() {
    let (_bridge, session, overlay) = recorded();
    session.append([&vec![b'x'; 64 << 20][..], b"\n", answer_line("after").as_bytes()].concat());
    assert_eq!(texts(&overlay.view.snapshot()), ["A record of over 64 MiB is left out.", "after"]);
}

#[test]
fn only_recorded_pictures_and_sounds_are_served() {
    let (bridge, session, overlay) = recorded();
    let files = [("a.png", PNG), ("b.ogg", OGG), ("c.png", b"<svg>a password</svg>"), ("d.png", PNG)];
    let mut content = files.map(|(name, bytes)| {
        fs::write(bridge.root().join(name), bytes).unwrap();
        json!({ "type": if bytes == OGG { "local_audio" } else { "local_image" }, "path": bridge.root().join(name) })
    }).to_vec();
    fs::File::options().write(true).open(bridge.root().join("d.png")).unwrap().set_len((64 << 20) + 1).unwrap();
    content.push(json!({ "type": "image", "image_url": "https://example.com/e.png?signature=1" }));
    session.append(item_line(&json!({ "type": "UserMessage", "content": content })));

    let attachments = overlay.view.snapshot()["entries"][0]["attachments"].take();
    assert_eq!(attachments[4], json!({ "id": "4", "kind": "reference", "label": "https://example.com/e.png" }));
    let fetch = |session: &str, asset: &str| overlay.view.get(&format!("/api/media?session={session}&asset={asset}"));
    let path = bridge.root().join("a.png");
    let statuses = ["0", "1", "2", "3", "4", "5", path.to_str().unwrap()].map(|asset| fetch("first", asset).status());
    assert_eq!(statuses, [200, 200, 404, 413, 404, 404, 404]);
    assert_eq!(fetch("first", "0").body_mut().read_to_vec().unwrap(), PNG);
    assert_eq!(fetch("other", "0").status(), 404);
}

#[test]
fn viewers_and_projects_are_bounded_and_let_go() {
    let (_bridge, _session, overlay) = recorded();
    let view = &overlay.view;
    let mut viewers: Vec<_> = (0..32).map(|number| view.at(&format!("/{}", number % 16)).watch()).collect();
    assert_eq!([view.at("/0").status("/api/activity/stream"), view.status("/api/activity")], [503, 503]);
    viewers.retain_mut(|viewer| viewer.next_raw().is_none());
    eventually("a free place", || (view.at("/0").status("/api/activity/stream") == 200).then_some(()));
    eventually("a project to be let go", || (view.status("/api/activity") == 200).then_some(()));
}

#[test]
fn a_viewer_who_stopped_reading_holds_up_nobody_and_catches_up() {
    let (bridge, session, overlay) = recorded();
    session
        .append(item_line(&json!({ "type": "CommandExecution", "aggregated_output": "x".repeat(1 << 20) })).repeat(24));
    let mut slow = overlay.view.watch();
    Recorded::new(&bridge.codex_home(), "second", PROJECT).append(answer_line("latest"));
    overlay.view.watch().expect("latest");
    assert!(texts(&slow.until(|_| true)).len() < 24);
    assert_eq!(texts(&slow.until(|_| true)), ["latest"]);
}

#[test]
fn the_address_outlasts_the_process_and_a_later_setup() {
    let (bridge, _session, overlay) = recorded();
    bridge.cli_ok(&["setup", "--yes"]);
    assert_eq!(Overlay::start(&bridge, PROJECT, 0).view.token, overlay.view.token);
}
