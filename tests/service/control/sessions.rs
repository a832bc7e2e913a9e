//! Sessions of the bridge's own: making, listing, choosing and leaving them.

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;
use testkit::{eventually, process};

use crate::{bound, prompts, started};

/// What the model remembers having said, when the chat next writes.
fn history(chat: &Telegram, bridge: &Bridge, prompt: &str) -> Vec<String> {
    chat.exchange(prompt, "echo:");
    bridge.model.requests().pop().unwrap().texts("assistant").into_iter().map(str::to_owned).collect()
}

#[test]
fn sessions_are_found_by_number_id_and_title_and_their_mapping_lasts() {
    let (chat, mut bridge) = started("full");
    chat.exchange("shared", "echo: shared");
    assert_eq!(history(&chat, &bridge, "/New Fix *login*"), [""; 0]);
    assert_eq!(history(&chat, &bridge, "/new Fix logout"), [""; 0]);
    let listing = chat.exchange("/list", "/resume 1").text;
    assert!(listing.contains("1. “Fix logout” in workspace") && listing.contains("2. “Fix *login*”"), "{listing}");

    chat.exchange("/resume fix and run this", "2 sessions match");
    chat.exchange("/resume 9 and run this", "No session goes by");
    assert_eq!(history(&chat, &bridge, "/resume 2 more"), ["echo: Fix login".replace("login", "*login*")]);
    bridge.kill();
    bridge.start();
    assert_eq!(history(&chat, &bridge, "still").len(), 2);
    assert_eq!(history(&chat, &bridge, "/resume “fix LOGOUT” quoted"), ["echo: Fix logout"]);
    let id = bridge.model.request(2).thread().to_owned();
    assert_eq!(history(&chat, &bridge, &format!("/resume {id} by id")).len(), 3);
    chat.exchange("/detach", "shared session");
    assert_eq!(history(&chat, &bridge, "back"), ["echo: shared"]);
    assert!(prompts(&bridge).iter().all(|prompt| !prompt.contains("run this")));
    eventually("the others to leave", || (process::descendants(bridge.pid()).len() == 1).then_some(()));
}

#[test]
fn sessions_run_side_by_side_and_a_message_stays_in_the_one_it_was_sent_to() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("slow");
    bridge.model.request(1);
    chat.deliver(["for the shared one", "/new quick"].map(|text| chat.message(text)));
    chat.expect("echo: quick");
    let actors = bridge.get("/health/details")["actors"].to_string();
    assert!(actors.contains(r#""session""#) && actors.contains(r#""session:2""#), "{actors}");
    chat.exchange("/stop", "No turn is running");
    bridge.model.release();
    chat.expect("echo: for the shared one");
    assert_eq!(bridge.model.request(3).thread(), bridge.model.request(1).thread());
    assert_ne!(bridge.model.request(2).thread(), bridge.model.request(1).thread());
}

#[test]
fn a_session_of_its_own_is_recovered_after_a_crash() {
    let (chat, mut bridge) = bound("full");
    bridge.set_variable("CODEX_BRIDGE_FAULT", "session.turn_ended=kill").start();
    chat.say("/new once");
    bridge.await_exit();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "").start();
    chat.expect("echo: once");
    assert_eq!(prompts(&bridge), ["once"]);
}

#[test]
fn a_reset_stops_drops_and_gives_every_conversation_a_fresh_thread() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Echo.held()]);
    chat.say("running");
    bridge.model.request(1);
    chat.say("queued");
    chat.exchange("/reset", "1 queued message will not run");
    chat.expect("Stopped.");
    bridge.ask("direct");
    assert_eq!(history(&chat, &bridge, "chat"), ["echo: direct"]);
    assert_eq!(prompts(&bridge), ["running", "direct", "chat"]);
    assert_ne!(bridge.model.request(1).thread(), bridge.model.request(2).thread());
    bridge.await_health("session", "state", "idle");
}

#[test]
fn a_project_is_one_of_the_configured_folders() {
    let (chat, mut bridge) = bound("full");
    let site = bridge.root().join("My Site");
    std::fs::create_dir(&site).unwrap();
    bridge.set("codex.projects", "~/My Site, ~/gone").start();
    chat.exchange("/project", "2. “My Site”");
    chat.exchange("/project /etc", "nothing was done");
    chat.exchange("/Project my site", "new session in My Site");
    for prompt in ["where?", "/new and now?"] {
        bridge.model.script([Step::run("pwd")]);
        chat.exchange(prompt, site.to_str().unwrap());
    }
    chat.exchange("/project 3", "gone");
    chat.exchange("hello", "does not exist");
    chat.exchange("/stop", "will not run");
    chat.exchange("/detach", "Detached");
    bridge.await_ready();
    assert_eq!(bridge.post("/ask", &json!({ "prompt": "fine" })).0, 200);
}

#[test]
fn a_slow_catalog_holds_up_neither_the_store_nor_the_order_of_messages() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.park_after", "1s").start();
    chat.exchange("one", "echo: one");
    super::await_parked(&bridge);
    // Codex's config says where the catalog lies, and reading a pipe lasts until it is closed.
    let (config, kept) = (bridge.codex_home().join("config.toml"), bridge.root().join("kept.toml"));
    std::fs::rename(&config, &kept).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&config).status().unwrap().success());
    let ask = |prompt| bridge.post("/ask?wait_seconds=0", &json!({ "prompt": prompt }));
    chat.say("/list");
    let pipe = std::fs::File::options().write(true).open(&config).unwrap();
    std::fs::rename(&kept, &config).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| ask("/status"));
        bridge.await_health("inbox", "queue_depth", 2);
        bridge.await_list("/approvals", 0);
        drop(pipe);
    });
    chat.expect("/resume 1");
    let commands = bridge.get("/audit?kind=command")["audit"].take();
    assert_eq!([&commands[1]["action"], &commands[0]["action"]], ["list", "status"]);
}
