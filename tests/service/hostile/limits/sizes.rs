//! Requests, files and answers that are too large.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use testkit::activity::{Overlay, Recorded, View, item_line};
use testkit::app::App;
use testkit::files::PNG;
use testkit::model::Step;
use testkit::usage::{Resource, cap};
use testkit::{PATIENCE, forest};

use super::{MIB, confine, stand_in_for_codex};
use crate::{bound, bridge, started};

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
        ("/chat", json!({ "files": vec![json!({ "path": "a" }); 11] }).to_string(), 413),
        ("/chat/files", " ".repeat(25 * MIB + 1), 413),
        ("/events", " ".repeat(MIB + 1), 413),
        ("/events", nested(MIB / 2), 202),
        ("/events", "https://example.com/ ".repeat(MIB / 21), 202),
    ] {
        let headers = [("authorization", &*token), ("x-bridge-secret", "a-secret-for-events")];
        let (status, answer) = bridge.request(path, Some(body.as_bytes()), &headers);
        let answer = answer.to_string();
        assert!(status == expected && answer.len() < 4000, "{path} {body:.24}: {status} {answer:.300}");
    }
    assert_eq!(View::of(&bridge).at(&"/a".repeat(2049)).status("/api/activity"), 400);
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
        ("config.toml", "[bridge]\nmax_age = '366d'".to_owned(), "at most a year"),
        ("helpers.json", json!([{ "id": "a", "command": "/a", "timeoutMs": 60_001 }]).to_string(), "to 60000"),
        ("helpers.json", json!([{ "id": "a", "command": "/a", "maxBytes": 262_145 }]).to_string(), "to 262144"),
        ("helpers.json", json!([{ "id": "a".repeat(33), "command": "/a" }]).to_string(), "up to 32"),
        ("helpers.json", " ".repeat(MIB + 1), "too large"),
        ("helpers.json", "[".repeat(MIB), "helpers.json"),
        ("helpers.json", too_many.to_string(), "32"),
        ("state/operator-token", "a".repeat(MIB), "too large"),
        ("state/operator-token", "a".repeat(15), "at least 16"),
        ("config.toml", "[notifications]\nsecret = 'fifteen-letters'".to_owned(), "at least 16"),
        ("config.toml", "[sendblue]\napi_key = 'seven77'".to_owned(), "at least 8"),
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
    forest::write(bridge.root(), "secret", &"x".repeat(16 * 1024 + 1));
    File::create(bridge.workspace().join("sparse")).unwrap().set_len((64 << 30) + 1).unwrap();
    let beyond_reach = "x ".repeat(4000) + "root map";
    let (query, endless) = ("z".repeat(5000), "x".repeat(8 * MIB + 1));
    for (arguments, input, expected) in [
        (&["authority", "init", "--answers", "long.json"][..], "", "longer than 8 KiB"),
        (&["authority", "init", "--answers", "huge.json"], "", "too large"),
        (&["helpers", "test", "count", "--query", &query], "", "4000 letters"),
        (&["setup", "--transport=telegram", "--secret=telegram.bot_token=secret"], "", "too large"),
        (&["setup", "--from-env", "huge.json"], "", "too large"),
        (&["setup", "--wait=3601"], "", "1..=3600"),
        (&["backup"], "", "up to 64 GiB"),
        (&["memory", "route", "--query", &beyond_reach], "", "\"count\": 0"),
        (&["memory", "check"], "", "too large"),
        (&["memory", "route"], &endless, "8 MiB"),
    ] {
        let ran = bridge.cli_with_input(arguments, input);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(expected), "{expected}: {ran:?}");
    }
}

#[test]
fn long_links_and_odd_tables_and_lists_stay_readable() {
    let (chat, bridge) = started("full");
    confine(&bridge);
    let link = |length: usize| format!("[here]({:a<length$})", "https://example.com/");
    let table = format!("{}\n{}\n{}", "|a".repeat(100), "|-".repeat(100), "|b\n".repeat(100));
    let wide = format!("|{}|b\n|-|-\n|c|d", "a".repeat(1000));
    let deep: String = (0..20).map(|level| format!("{}- level{level}\n", "  ".repeat(level))).collect();
    bridge.model.script([link(2048), link(2049), table, wide, deep].map(|text| Step::say(&text)));
    assert_eq!(chat.exchange("one", "here").styled("text_link"), ["here"]);
    assert!(chat.exchange("two", "example.com").styled("text_link").is_empty());
    chat.exchange("three", &"|-".repeat(100));
    assert!(chat.exchange("four", "aaa").text.lines().last().unwrap().len() < 50);
    assert!(!chat.exchange("five", "level19").text.contains(&" ".repeat(17)));
}

#[test]
fn an_endless_line_from_codex_is_skipped() {
    let mut bridge = bridge();
    let flood = format!("mkdir \"$0.once\" && head -c {} /dev/zero && echo", 128 * MIB + 1);
    stand_in_for_codex(&mut bridge, &format!("{flood}\nexec {:?} \"$@\"", testkit::codex::binary()));
    bridge.launch();
    cap(bridge.pid(), Resource::Data, Some(512 * MIB as u64));
    bridge.await_ready();
    assert!(bridge.log().contains("skipped a line"));
    assert_eq!(bridge.ask("hello"), "echo: hello");
}

#[test]
fn a_message_that_outgrows_the_desktop_app_waits_for_attention() {
    let mut bridge = bridge();
    let _app = App::start(&mut bridge);
    bridge.start();
    confine(&bridge);
    let (_, refusal) = bridge.post("/ask", &json!({ "prompt": "a\n".repeat(400_000) }));
    assert!(refusal["message"].as_str().unwrap().contains("1048576 characters"), "{refusal}");
    bridge.await_list("/transport-inbox/attention", 1);
}

#[test]
fn a_file_past_its_limit_is_not_handed_out() {
    let (_chat, bridge) = started("full");
    let (_, saved) = bridge.operate("/chat/files", Some(PNG));
    let path = saved["path"].as_str().unwrap();
    File::options().write(true).open(path).unwrap().set_len(25 * MIB as u64 + 1).unwrap();
    let query: String = url::form_urlencoded::byte_serialize(path.as_bytes()).collect();
    let (_, refusal) = bridge.operate(&format!("/chat/files?path={query}"), None);
    assert!(refusal["message"].as_str().unwrap().contains("too large"), "{refusal}");
}

#[test]
fn four_attachments_are_in_memory_at_once_and_stalled_readers_make_way() {
    let bridge = bridge();
    let (small, large) = (bridge.root().join("small.png"), bridge.root().join("large.png"));
    let content = [&small, &large].map(|path| {
        fs::write(path, PNG).unwrap();
        json!({ "type": "local_image", "path": path })
    });
    File::options().write(true).open(&large).unwrap().set_len(60 * MIB as u64).unwrap();
    let session = Recorded::new(&bridge.codex_home(), "shown", "/project");
    session.append(item_line(&json!({ "type": "UserMessage", "content": content })));
    let Overlay { child, view } = &Overlay::start(&bridge, "/project", 0);
    cap(child.id(), Resource::Data, Some(512 * MIB as u64));

    let ask = || {
        let target = view.url("/api/media?session=shown&asset=1").replace(&view.origin, "");
        let mut stream = TcpStream::connect(view.origin.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream
    };
    let stall = |mut stream: TcpStream| {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        stream
    };
    let first = [(); 4].map(|()| stall(ask()));
    // They get the places of the first four, while others wait and then give up.
    let (next, impatient) = ([(); 4].map(|()| ask()), [(); 16].map(|()| ask()));
    let stalled = stall(next.into_iter().next().unwrap());
    drop((impatient, stalled, first));
    let fetch = |asset| view.get(&format!("/api/media?session=shown&asset={asset}")).into_body().into_reader();
    assert_eq!(
        [0, 1].map(|asset| std::io::copy(&mut fetch(asset), &mut std::io::sink()).unwrap() as usize),
        [PNG.len(), 60 * MIB]
    );
}

#[test]
fn a_backup_that_unpacks_to_too_much_is_refused() {
    let mut bridge = bridge();
    bridge.ulimit = Some("-d 262144");
    let header = |name, kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path(name).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        header.as_bytes().to_vec()
    };
    let manifest =
        format!("{:512}", json!({ "version": "0", "made_at": "2027-01-01T00:00:00Z", "home": "/" }).to_string());
    let start = [header("backup.json", tar::EntryType::Regular, 512), manifest.into_bytes()].concat();
    let filler = zstd::encode_all(&vec![b'a'; MIB][..], 1).unwrap().repeat(1024);
    for (kind, size, cause) in [
        (tar::EntryType::Regular, (64 << 30) + 1, "over 64 GiB"),
        (tar::EntryType::GNULongName, 1 << 30, "over 16 KiB"),
    ] {
        let headers = zstd::encode_all(&[&start[..], &header("home/a", kind, size)].concat()[..], 1).unwrap();
        fs::write(bridge.root().join("backup"), [&headers[..], &filler].concat()).unwrap();
        let error = bridge.cli_error(&["restore", "--replace", "backup"]);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_models_endless_complaint_is_cut() {
    let (_chat, bridge) = started("full");
    bridge.model.script([Step::Error(400, json!({ "message": "é".repeat(100_000) }))]);
    let (_, failure) = bridge.post("/ask", &json!({ "prompt": "hello" }));
    assert!((400..=500).contains(&failure["message"].as_str().unwrap().matches('é').count()), "{failure}");
}
