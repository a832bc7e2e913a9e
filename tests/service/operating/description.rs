use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::{Bridge, Ran};
use testkit::model::Step;
use testkit::{codex, python};

use crate::{bound, bridge};

const EVENTS_SECRET: &str = "a-secret-for-events-only";

#[test]
fn metrics_count_what_an_actor_did_and_need_the_token() {
    let mut bridge = bridge();
    bridge.set_variable("CODEX_BRIDGE_FAULT", "inbox.before_admit=panic").start();
    for path in ["/metrics", "/openapi.json"] {
        assert_eq!(bridge.request(path, None, &[]).0, 401);
    }
    let figure = |name: &str, actor: &str| {
        let samples = python::run("read_metrics.py", &json!(bridge.cli_ok(&["api", "/metrics"])));
        let wanted =
            |sample: &&Value| sample["name"] == format!("codex_bridge_actor_{name}") && sample["actor"] == actor;
        samples.as_array().unwrap().iter().find(wanted).map(|sample| (sample["type"].clone(), sample["value"].as_f64()))
    };
    assert_eq!(figure("restarts_total", "inbox"), Some((json!("counter"), Some(0.0))));
    assert_eq!(figure("healthy", "store"), Some((json!("gauge"), Some(1.0))));
    let turns = figure("tasks_total", "session").unwrap().1.unwrap();
    bridge.ask("hello");
    bridge.await_health("session", "state", "idle");
    assert_eq!(figure("tasks_total", "session").unwrap().1, Some(turns + 1.0));
    bridge.post("/chat", &json!({ "text": "This meets the panic." }));
    bridge.await_health("inbox", "restarts", 1);
    assert_eq!(figure("restarts_total", "inbox").unwrap().1, Some(1.0));
}

/// Leaves a held reply, a message in need of attention and an approval, so that lists have
/// something to check and some requests succeed. Returns their names, as schemathesis's settings.
fn furnish(bridge: &Bridge, chat: &testkit::telegram::Telegram) -> String {
    let mut old = chat.message("from long ago");
    old["message"]["date"] = json!(1);
    chat.deliver([old]);
    let key = bridge.await_list("/transport-inbox/attention", 1)[0]["key"].clone();
    let id = bridge.await_list("/pending", 1)[0]["id"].to_string();
    bridge.model.script([Step::escalate("true")]);
    chat.say("ask me");
    let code = bridge.await_list("/approvals", 1)[0]["code"].clone();
    let project = json!(bridge.workspace());
    format!("[parameters]\nid = {id:?}\nkey = {key}\ncode = {code}\nproject = {project}\nwait_seconds = 0\n")
}

#[test]
fn schemathesis_finds_the_service_true_to_its_description() {
    let imessage = BlueBubbles::default();
    let (chat, mut bridge) = bound("review");
    bridge.add_settings(&imessage.settings());
    bridge.set("notifications.secret", EVENTS_SECRET).set("notifications.transport", "telegram").start();
    let known = furnish(&bridge, &chat);
    let rules = fs::read_to_string(codex::repository().join("testkit/python/schemathesis.toml")).unwrap();
    let description = bridge.root().join("openapi.json");
    fs::write(&description, bridge.get("/openapi.json").to_string()).unwrap();

    // First with the names that exist, and then with whatever it makes up.
    let with_a_name = ["--include-path-regex", r"\{|^/api|^/widget"];
    for (settings, only) in [(known.as_str(), &[][..]), ("[parameters]\nwait_seconds = 0\n", &with_a_name)] {
        fs::write(bridge.root().join("schemathesis.toml"), format!("{rules}\n{settings}")).unwrap();
        let mut command = Command::new(python::interpreter());
        // Its own first line names the folder in which it was installed, which may have moved.
        command.arg(python::interpreter().with_file_name("schemathesis"));
        command.arg("run").arg(&description).args(only).args(["--url", &format!("http://127.0.0.1:{}", bridge.port())]);
        command.env_clear().env("OPERATOR_TOKEN", bridge.token()).env("EVENTS_SECRET", EVENTS_SECRET);
        let ran = Ran::from(command.env("PYTHONUTF8", "1").current_dir(bridge.root()).output().unwrap());
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    }
    let actors = bridge.get("/health/details")["actors"].clone();
    assert!(actors.as_array().unwrap().iter().all(|actor| actor["restarts"] == 0), "{actors}");
}
