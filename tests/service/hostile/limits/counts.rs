//! Too many messages, sessions, turns and pages.

use std::sync::{Arc, OnceLock};

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::json;
use testkit::activity::Recorded;
use testkit::clock::Clock;
use testkit::codex::BareCodex;
use testkit::contract::{Origin, Provider};
use testkit::model::{Step, message};
use testkit::server::Server;
use testkit::slack::{self, Slack};
use testkit::teams::Teams;
use testkit::{eventually, unix_time};

use super::{confine, insert_rows, select_number};
use crate::contract::Case;
use crate::{bound, bridge, started};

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
    let content = json!({ "text": "queued", "quoted": [], "attachments": [], "continues": false });
    let queued = format!(
        "INSERT INTO messages (key, session, transport, address, state, held_for, sent_at, ready_at, updated_at, content)
         SELECT n, 1, 'local', '', 'admitted', 'paused', 0, 0, 0, '{content}' FROM numbers"
    );
    insert_rows(&bridge.database(), 9999, &queued);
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

#[test]
fn a_seventeenth_session_is_not_attached() {
    let Case { bridge, chat } = &mut Case::new(Box::new(Slack::lenient()));
    (0..17).for_each(|number| drop(Recorded::new(&bridge.codex_home(), &format!("task-{number:02}"), "/project")));
    bridge.set("codex.bin", "/nowhere/codex").launch();
    bridge.await_health("slack", "healthy", true);
    confine(bridge);
    (0..17).for_each(|number| chat.acknowledged(&chat.slash_command(&format!("attach task-{number:02}"))));
    chat.expect("16 sessions are attached already");
    assert_eq!(select_number(bridge, "SELECT count(*) FROM sessions WHERE attached"), 16);
}

#[test]
fn a_session_behind_five_thousand_others_is_not_found() {
    let mut bridge = bridge();
    for title in ["too old", "just in reach"] {
        Recorded::new(&bridge.codex_home(), title, "/project");
    }
    let later = "INSERT INTO threads (id, rollout_path, cwd, title, source, created_at, updated_at, model_provider,
                                      sandbox_policy, approval_mode, recency_at_ms)
                 SELECT n, '', '/project', 'Task ' || n, 'vscode', 0, 0, '', '', '', 1000 + n FROM numbers";
    insert_rows(&bridge.codex_home().join("state_5.sqlite"), 4999, later);
    bridge.set("codex.bin", "/nowhere/codex").launch();
    confine(&bridge);
    let listed = bridge.ask("/list");
    assert!(listed.contains("Task 4990") && !listed.contains("Task 4989"), "{listed}");
    assert!(bridge.ask("/resume too old").contains("No session goes by"));
    assert!(bridge.ask("/resume just in reach").contains("is now in"));
}

#[test]
fn the_latest_twenty_missed_desk_turns_are_mirrored_for_three_days() {
    let (chat, mut bridge) = bound("full");
    let clock = Clock::on_the_wall(&mut bridge);
    bridge.start();
    let mut desk = BareCodex::start(&bridge.codex_home());
    let thread = desk.call("thread/start", &json!({ "cwd": bridge.workspace() }))["thread"]["id"].take();
    let mut type_at_the_desk = |text: &str| desk.run_turn(&thread, text);
    type_at_the_desk("good morning");
    chat.exchange("/attach", "holds it privately");
    for (missed, offset, mirrored) in [(22, "+0", 20), (1, "+4d", 20)] {
        bridge.stop();
        (0..missed).for_each(|number| type_at_the_desk(&format!("missed {number}.")));
        clock.set(offset);
        let mirrored_to = "SELECT mirrored_to FROM sessions WHERE attached";
        let before = select_number(&bridge, mirrored_to);
        bridge.start();
        eventually("the missed turns to be read", || (select_number(&bridge, mirrored_to) > before).then_some(()));
        assert_eq!(select_number(&bridge, "SELECT count(*) FROM replies WHERE text LIKE '%echo: missed%'"), mirrored);
        chat.expect("echo: missed 21.");
    }
}

#[test]
fn teams_quotes_past_two_hundred_are_left_out() {
    let case = Case::<Teams>::started_with(&[]);
    confine(&case.bridge);
    let mut activity = case.chat.event(Origin::Owner, "these");
    activity["entities"] = json!(vec![json!({ "type": "quotedReply", "quotedReply": { "preview": "quokka" } }); 5000]);
    case.chat.deliver(&activity);
    assert_eq!(case.bridge.model.request(1).prompt().matches("quokka").count(), 200);
}

/// Every page of its history names a next one, and its one file is redirected to itself.
async fn endless_slack(request: HttpRequest, written_at: Arc<OnceLock<i64>>) -> HttpResponse {
    let file = format!("http://{}/file", request.app_config().local_addr());
    match request.path() {
        "/file" => HttpResponse::Found().insert_header(("location", file)).finish(),
        "/api/auth.test" => {
            HttpResponse::Ok().json(json!({ "ok": true, "team_id": slack::TEAM, "user_id": slack::BOT_USER }))
        }
        _ => {
            let message = json!({
                "type": "message", "subtype": "file_share", "user": slack::OWNER, "text": "",
                "ts": format!("{}.000001", written_at.get_or_init(|| unix_time() + 1)),
                "files": [{ "id": "F1", "name": "a.png", "url_private_download": file }],
            });
            HttpResponse::Ok()
                .json(json!({ "ok": true, "messages": [message], "response_metadata": { "next_cursor": "on" } }))
        }
    }
}

#[test]
fn slacks_pages_and_redirects_are_not_followed_for_ever() {
    let written_at = Arc::new(OnceLock::new());
    let server = Server::start(0, move |routes| {
        let written_at = written_at.clone();
        routes.default_service(web::to(move |request| endless_slack(request, written_at.clone())));
    });
    let mut bridge = bridge();
    bridge.add_settings(&Slack::lenient().with_webhook().settings());
    bridge.set("slack.api_base", &format!("{}/api", server.url())).start();
    confine(&bridge);
    let notice = bridge.await_list("/pending", 1).remove(0);
    assert!(notice["text"].as_str().unwrap().contains("redirected too often"), "{notice}");
    assert!(bridge.log().contains("after 500 pages"));
}
