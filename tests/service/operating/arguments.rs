//! Commands as people type them, mistakes included.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;
use testkit::model::Step;
use testkit::terminal::Terminal;

use crate::{bridge, started};

#[test]
fn a_text_may_begin_with_a_hyphen_and_an_option_may_follow_it() {
    let (chat, bridge) = started("review");
    let json = |arguments: &[&str]| serde_json::from_str::<Value>(&bridge.cli_ok(arguments)).unwrap();
    assert_eq!(json(&["ask", "- one", "and", "-2", "--json"])["reply"], "echo: - one and -2");
    assert_eq!(json(&["ask", "--json", "two"])["reply"], "echo: two");
    assert_eq!(bridge.cli(&["ask", "--jsno"]).code, Some(2));
    assert_eq!(json(&["ask", "--json", "--", "--help", "-x"])["reply"], "echo: --help -x");
    assert_eq!(bridge.model.prompts().len(), 3);

    chat.say("hello");
    let id = bridge.await_list("/pending", 1)[0]["id"].to_string();
    assert_eq!(json(&["pending", "edit", &id, "- a\n- b", "--json"])["text"], "- a\n- b");

    bridge.model.script([Step::escalate("true")]);
    chat.say("ask me");
    let approval = bridge.await_list("/approvals", 1).remove(0);
    let refused = bridge.cli(&["approvals", "answer", approval["code"].as_str().unwrap(), "-v", "--json"]);
    assert_eq!(serde_json::from_str::<Value>(&refused.stdout).unwrap()["message"], "That request takes a yes or a no.");
}

#[test]
fn asking_with_no_prompt_says_that_it_waits_for_one() {
    let mut bridge = bridge();
    bridge.launch();
    Terminal::cli(&bridge, &["ask"]).expect("Ctrl-D");
}

#[test]
fn the_api_command_escapes_a_query_and_follows_a_stream() {
    let mut bridge = bridge();
    bridge.start();
    assert!(bridge.cli_ok(&["api", "/audit?kind=no such"]).contains(r#""audit": []"#));
    let mut stream = bridge.command(&["api", "/console/changes"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(stream.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("change")));
    stream.kill().unwrap();
    stream.wait().unwrap();
}

#[test]
fn a_printed_link_is_nothing_but_the_link() {
    let mut bridge = bridge();
    bridge.launch();
    let printed = bridge.cli_ok(&["open", "--print"]);
    assert!(printed.starts_with("http://127.0.0.1:") && printed.lines().count() == 1, "{printed}");
}

#[test]
fn a_mistake_is_named_where_it_was_made() {
    let mut bridge = bridge();
    for setting in ["bridge.prot=1", "bridge.max_age=soon", "telegarm.chat_id=1"] {
        let error = bridge.cli_error(&["setup", "--transport", "none", "--set", setting]);
        assert!(error.contains("Correct it in --set"), "{error}");
    }
    assert!(bridge.cli_error(&["authority", "validate", "elsewhere"]).contains("elsewhere is missing"));
    assert!(bridge.cli_error(&["backup", "missing/"]).contains("Create the folder"));
    assert!(bridge.cli(&["audit", "--kind", "messages"]).stderr.contains("possible values: message,"));

    let mut overlay = bridge.set_variable("CODEX_OBS_PORT", "0").command(&["overlay", "typo"]);
    let mut overlay = overlay.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(overlay.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    overlay.kill().unwrap();
    assert!(String::from_utf8(overlay.wait_with_output().unwrap().stderr).unwrap().contains("typo is not a folder"));

    bridge.launch();
    fs::remove_file(bridge.home().join("state/operator-token")).unwrap();
    assert!(bridge.cli_error(&["status"]).contains("restart the service"));
}

#[test]
fn a_new_forest_proposes_a_memory_section_only_where_there_is_none() {
    let bridge = bridge();
    assert!(bridge.cli_ok(&["memory", "init", "--output", "first"]).contains("\n[memory]\nroot = "));
    bridge.add_settings("[memory]\n");
    assert!(!bridge.cli_ok(&["memory", "init"]).contains("config.toml"));
    assert!(bridge.cli_ok(&["memory", "init", "--output", "second"]).contains("under [memory]"));
}
