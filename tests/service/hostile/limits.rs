//! Limits of `docs/limits.md`, passed by far under a cap on memory and CPU time. Those of one
//! feature are mostly tried with that feature.

use std::fs;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::forest;
use testkit::model::{Step, message};
use testkit::usage::{Resource, cap};

use crate::{bound, bridge, started};

const MIB: usize = 1 << 20;

/// Codex already runs, and so is not capped.
fn confine(bridge: &Bridge) {
    cap(bridge.pid(), Resource::Data, Some(256 * MIB as u64));
    cap(bridge.pid(), Resource::Cpu, Some(40));
}

#[test]
fn a_request_past_its_limit_gets_its_status_and_harms_nothing() {
    let (chat, mut bridge) = bound("review");
    bridge.set("notifications.secret", "a-secret-for-events").start();
    confine(&bridge);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let prompt = |text: String| json!({ "prompt": text }).to_string();
    let token = format!("Bearer {}", bridge.token());
    for (path, body, expected) in [
        ("/ask", " ".repeat(16 * MIB + 1), 413),
        ("/ask", nested(4 * MIB), 400),
        ("/ask", prompt("é".repeat(1_000_001)), 413),
        ("/ask", prompt(format!("/{}", "a".repeat(999_999))), 200),
        ("/ask", prompt(format!("/resume {}", "a ".repeat(400_000))), 200),
        ("/ask", prompt(format!("/project {}", "a".repeat(900_000))), 200),
        ("/ask", prompt(format!("/model {}", "a".repeat(900_000))), 200),
        ("/ask", prompt(format!("/approve {}", "a".repeat(900_000))), 200),
        ("/ask", prompt(format!("/notifications {}", "9".repeat(900_000))), 200),
        ("/pending/1/edit", json!({ "text": "x".repeat(4 * MIB + 1) }).to_string(), 413),
        ("/console/sign-in", " ".repeat(MIB + 1), 413),
        ("/console/sign-in", nested(MIB / 2), 401),
        ("/events", nested(MIB / 2), 202),
        ("/events", "https://example.com/ ".repeat(MIB / 21), 202),
    ] {
        let headers = [("authorization", &*token), ("x-bridge-secret", "a-secret-for-events")];
        let (status, answer) = bridge.request(path, Some(body.as_bytes()), &headers);
        let answer = answer.to_string();
        assert!(status == expected && answer.len() < 4000, "{path} {body:.24}: {status} {answer:.300}");
    }
    assert_eq!(bridge.ask("still here"), "echo: still here");
    assert!(!bridge.log().contains("panic") && chat.sent().is_empty());
}

#[test]
fn an_endless_answer_is_cut_with_a_note() {
    let (_chat, bridge) = started("full");
    confine(&bridge);
    bridge.model.script([Step::say(&"word ".repeat(MIB))]);
    let answer = bridge.ask("go on");
    assert!(answer.len() < 4 * MIB + 100 && answer.contains("Cut at the limit"));
}

#[test]
fn a_file_past_its_limit_stops_the_start() {
    let mut bridge = bridge();
    bridge.set_helpers(&[]).ulimit = Some("-d 262144");
    let too_many = json!({ "helpers": (0..33).map(|id| json!({ "id": format!("h{id}"), "command": "/bin/true" })).collect::<Vec<_>>() });
    for (name, text, cause) in [
        ("config.toml", "#".repeat(MIB + 1), "too large"),
        ("config.toml", format!("a = {}", "[".repeat(MIB / 2)), "config.toml"),
        ("config.toml", format!("[{}a]", "a.".repeat(MIB / 4)), "config.toml"),
        ("helpers.json", " ".repeat(MIB + 1), "too large"),
        ("helpers.json", "[".repeat(MIB), "helpers.json"),
        ("helpers.json", too_many.to_string(), "32"),
        ("state/operator-token", "a".repeat(MIB), "too large"),
    ] {
        let path = bridge.home().join(name);
        let sound = fs::read(&path).unwrap();
        fs::write(&path, text).unwrap();
        let error = bridge.cli_error(&["run"]);
        assert!(error.contains(cause) && error.len() < 1000, "{name}: {error:.300}");
        fs::write(&path, sound).unwrap();
    }
}

#[test]
fn a_command_refuses_or_cuts_what_is_past_its_limit() {
    let mut bridge = bridge();
    let count = r#"printf '{"provenance":"test","got":"%s letters"}' $(tr -cd z | wc -c)"#;
    let helper = json!({ "id": "count", "command": "/bin/sh", "args": ["-c", count], "inputFields": ["query"], "timeoutMs": 60_000 });
    bridge.set_helpers(&[helper]).cli_ok(&["memory", "init"]);
    bridge.ulimit = Some("-d 262144");
    forest::write(&bridge.home().join("memory"), "01 xltm/XLTM.md", &"x".repeat(4 * MIB + 1));
    forest::write(bridge.root(), "long.json", &json!({ "about": "x".repeat(8 * 1024 + 1) }).to_string());
    forest::write(bridge.root(), "huge.json", &" ".repeat(MIB + 1));
    let (query, endless) = ("z".repeat(5000), "x".repeat(8 * MIB + 1));
    for (arguments, input, expected) in [
        (&["authority", "init", "--answers", "long.json"][..], "", "longer than 8 KiB"),
        (&["authority", "init", "--answers", "huge.json"], "", "too large"),
        (&["helpers", "test", "count", "--query", &query], "", "4000 letters"),
        (&["memory", "check"], "", "too large"),
        (&["memory", "route"], &endless, "8 MiB"),
    ] {
        let ran = bridge.cli_with_input(arguments, input);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(expected), "{expected}: {ran:?}");
    }
}

#[test]
fn a_long_turn_shows_sixty_steps() {
    let (chat, bridge) = started("full");
    confine(&bridge);
    let notes = vec![message("a note", Some("commentary")); 100];
    bridge.model.script([Step::Items([notes, vec![message("done", Some("final_answer"))]].concat())]);
    chat.exchange("go", "done");
    assert!((50..=60).contains(&bridge.ask("/debug").matches("Commentary").count()));
}

#[test]
fn past_ten_thousand_queued_messages_the_next_waits_for_attention() {
    let (chat, mut bridge) = started("full");
    chat.exchange("/pause", "/resume");
    bridge.stop();
    let sql = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9999)
               INSERT INTO messages (key, session, transport, address, state, held_for, sent_at, ready_at, updated_at, content)
               SELECT n, 1, 'local', '', 'admitted', 'paused', 0, 0, 0, ? FROM numbers";
    let content = json!({ "text": "queued", "quoted": [], "attachments": [], "continues": false }).to_string();
    rusqlite::Connection::open(bridge.database()).unwrap().execute(sql, [content]).unwrap();
    bridge.start();
    confine(&bridge);
    chat.say("the last to fit");
    chat.exchange("one too many", "10000 messages are already queued");
    assert_eq!(bridge.await_list("/transport-inbox/attention", 1)[0]["text"], "one too many");
}

#[test]
fn past_thirty_two_live_sessions_a_message_waits() {
    let (chat, mut bridge) = bound("full");
    // Without Codex each session stays live, and costs no process.
    bridge.set("codex.bin", "/nowhere/codex").launch();
    bridge.await_health("telegram", "healthy", true);
    confine(&bridge);
    (0..32).for_each(|number| chat.say(&format!("/new task {number}")));
    chat.expect("32 sessions are already live");
    assert_eq!(bridge.get("/health/details")["actors"].to_string().matches("\"session:").count(), 31);
}
