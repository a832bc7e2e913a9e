//! Every secret that can be set is planted, put through each kind of trouble, and searched for.

use std::fs;

use serde_json::json;
use testkit::contract::{Intake, Proof};
use testkit::fake::Fault;
use testkit::model::Step;
use testkit::{process, providers, usage};

use crate::bridge;

const ROUTES: [&str; 10] = [
    "/",
    "/approvals",
    "/audit?limit=1000",
    "/bluebubbles/messages",
    "/chat",
    "/health/details",
    "/notifications",
    "/pending",
    "/relay",
    "/transport-inbox/attention",
];

fn no_secret_shows_anywhere(prefer_webhooks: bool) {
    let (chats, mut bridge) = (providers::all(prefer_webhooks), bridge());
    let mut secrets = vec![bridge.token(), "a-secret-for-events".to_owned(), "a-key-for-transcripts".to_owned()];
    bridge.set("notifications.secret", &secrets[1]).set("transcription.api_key", &secrets[2]);
    bridge.add_settings(&format!("[transcription]\nmodel = 'any'\napi_base = '{}'\n", bridge.model.url()));
    for chat in &chats {
        let (settings, terms) = (chat.settings(), chat.terms());
        bridge.add_settings(&settings);
        chat.hurry(&mut bridge);
        for key in terms.credentials {
            let value = settings.lines().find_map(|line| line.strip_prefix(&format!("{key} = "))).unwrap();
            secrets.push(value.trim_matches(['\'', '"']).to_owned());
            bridge.set(&format!("{}.{key}", terms.name), &secrets[secrets.len() - 1]);
        }
    }
    let tattle = r#"cat >/dev/null; env >>"$0"; printf '{"provenance":"test"}'"#;
    let helpers_view = bridge.root().join("helper's environment");
    bridge.set_helpers(&[json!({ "id": "env", "command": "/bin/sh", "args": ["-c", tattle, helpers_view] })]);
    bridge.set("bridge.mode", "full").set_variable("CODEX_BRIDGE_LOG", "trace").start();
    secrets.push(fs::read_to_string(bridge.home().join("state/view-token")).unwrap());
    let (all, mut seen) = (secrets.join(" "), Vec::new());

    for chat in &chats {
        let (terms, faults) = (chat.terms(), &chat.host().faults);
        chat.connect(Some(bridge.port()));
        faults.add(terms.send_route, [Fault::Refuse(401, "Unauthorized"), Fault::RateLimit(1)]);
        bridge.model.script([Step::say(&format!("{all} said"))]);
        chat.exchange(&format!("keep {all}"), "said");
        if let Intake::Webhook { .. } = terms.intake {
            for proof in [Proof::Valid, Proof::Wrong] {
                chat.push(all.as_bytes(), proof).send(bridge.port(), all.as_bytes());
            }
        }
        bridge.model.script([Step::say("unheard").held()]);
        let asked = bridge.model.requests().len();
        chat.say("and now?");
        bridge.model.request(asked + 1);
        chat.host().go_down();
        bridge.model.release();
        seen.push((terms.name, bridge.await_health(terms.name, "state", "failing").to_string()));
        seen.extend(chat.shown().into_iter().map(|shown| (terms.name, shown.text)));
    }
    let event = json!({ "source": secrets[0], "title": all }).to_string();
    assert_eq!(bridge.request("/events", Some(event.as_bytes()), &[("x-bridge-secret", &secrets[1])]).0, 202);
    testkit::eventually("the event's judgement", || {
        (bridge.get("/notifications")["notifications"][0]["state"] != "waiting").then_some(())
    });
    bridge.model.script([Step::Error(400, json!({ "message": all })), Step::escalate(&all)]);
    seen.push(("an error", bridge.cli_error(&["ask", &format!("/new {all}")])));
    assert_eq!(bridge.post("/chat", &json!({ "text": all })).0, 200);
    bridge.await_list("/approvals", 1);

    let commands = [&["status"][..], &["pending"], &["inbox"], &["approvals"], &["audit"]];
    let chat_commands = ["/status", "/health", "/debug", "/list", "/notifications"].map(|command| ["ask", command]);
    let reads = ROUTES.map(|route| ["api", route]);
    for arguments in commands.into_iter().chain(chat_commands.iter().chain(&reads).map(|pair| &pair[..])) {
        seen.push(("the CLI", format!("{:?}", bridge.cli(arguments))));
    }
    seen.extend(process::descendants(bridge.pid()).iter().map(|(pid, _)| ("a child", usage::launch_details(*pid))));
    seen.push(("a helper", fs::read_to_string(helpers_view).unwrap()));
    for request in bridge.model.requests() {
        seen.extend(
            ["user", "developer"].iter().flat_map(|role| request.texts(role)).map(|it| ("a prompt", it.into())),
        );
        seen.extend(request.untrusted().into_iter().map(|(_, text)| ("a prompt's data", text.to_owned())));
    }
    bridge.kill();
    for file in ["bridge.sqlite", "bridge.sqlite-wal"] {
        let bytes = fs::read(bridge.home().join("state").join(file)).unwrap();
        seen.push(("the database", String::from_utf8_lossy(&bytes).into_owned()));
    }
    seen.push(("the log", bridge.log()));
    // A failure would otherwise print all of it.
    fs::remove_file(bridge.root().join("log")).unwrap();

    for (place, sign) in [("the log", "TRACE"), ("a child", "PATH="), ("a helper", "PWD="), ("a prompt", "[secret]")] {
        assert!(seen.iter().any(|(name, text)| *name == place && text.contains(sign)), "{place} was not searched");
    }
    // Teams' fake issues tokens that begin so.
    secrets.push("bot-token-".to_owned());
    let in_addresses: Vec<String> =
        secrets.iter().map(|it| url::form_urlencoded::byte_serialize(it.as_bytes()).collect()).collect();
    let mut leaks = Vec::new();
    for secret in in_addresses.iter().flat_map(|it| [it.clone(), it.replace('+', "%20")]).chain(secrets) {
        let before = |text: &str, at: usize| text[text.floor_char_boundary(at.saturating_sub(80))..at].to_owned();
        leaks.extend(seen.iter().filter_map(|(place, text)| Some((*place, before(text, text.find(&secret)?)))));
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn none_shows_where_the_bridge_connects_out() {
    no_secret_shows_anywhere(false);
}

#[test]
fn none_shows_behind_webhooks() {
    no_secret_shows_anywhere(true);
}
