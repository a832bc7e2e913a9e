//! The seven files, checked where they matter: in the requests that the model receives.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::model::Request;
use testkit::telegram::OWNER;

use crate::{bound, bridge, prompts, started, transcript};

const FILES: [&str; 7] = ["AGENTS", "SOUL", "USER", "SOURCE_RULES", "TOOLS", "IDENTITY", "WORKFLOW_AUTO"];

fn sections(request: &Request) -> Vec<&str> {
    request.texts("developer").into_iter().filter(|text| text.starts_with("<authority_")).collect()
}

#[test]
fn all_seven_arrive_in_order_and_only_an_edit_adds_to_them() {
    let mut bridge = bridge();
    bridge.start();
    let path = |name: &str| bridge.home().join(format!("authority/{name}.md"));
    bridge.ask("one");
    let expected: Vec<String> = (1..)
        .zip(FILES)
        .map(|(number, name)| {
            let text = fs::read_to_string(path(name)).unwrap();
            format!("<authority_{number}_{name}>{}</authority_{number}_{name}>", text.trim())
        })
        .collect();
    assert_eq!(sections(&bridge.model.request(1)), expected);
    assert_eq!(bridge.model.request(1).prompt(), "one");

    let soul = path("SOUL");
    bridge.ask("two");
    bridge.restart();
    bridge.ask("three");
    assert_eq!(sections(&bridge.model.request(3)), expected);

    // At the size limit, in a script with three bytes to a character.
    let largest = "語".repeat(32 * 1024 / 3);
    fs::write(soul, &largest).unwrap();
    bridge.ask("four");
    assert_eq!(sections(&bridge.model.request(4))[7..], [format!("<authority_2_SOUL>{largest}</authority_2_SOUL>")]);
}

#[test]
fn a_fault_blocks_the_turn_says_why_and_keeps_the_message() {
    let (chat, mut bridge) = started("full");
    let tools = bridge.home().join("authority/TOOLS.md");
    fs::set_permissions(&tools, Permissions::from_mode(0o644)).unwrap();
    let notice = chat.exchange("hello", "TOOLS.md is too permissive");
    assert_eq!(notice.styled("code"), [format!("chmod 600 {}", tools.display())]);
    bridge.await_health("session", "code", "authority_invalid");
    assert!(bridge.cli_error(&["ask", "direct"]).contains("TOOLS.md is too permissive"));
    assert!(bridge.cli_error(&["authority", "validate"]).contains("chmod 600"));

    bridge.kill();
    bridge.launch();
    bridge.await_health("session", "code", "authority_invalid");
    assert_eq!(prompts(&bridge), [""; 0]);
    fs::set_permissions(&tools, Permissions::from_mode(0o600)).unwrap();
    chat.expect("echo: hello");
    assert_eq!(transcript(&chat).len(), 2);
    assert_eq!(bridge.await_list("/transport-inbox/attention", 1)[0]["text"], "direct");
    bridge.await_ready();
}

#[test]
fn identifiers_and_paths_stay_out_of_the_prompt_unless_asked_for() {
    let (chat, mut bridge) = bound("full");
    let folder = bridge.home().join("authority").display().to_string();
    for (number, is_asked_for) in [(1, false), (2, true)] {
        bridge.set("bridge.identifiers_in_prompt", &is_asked_for.to_string()).start();
        chat.exchange("hello", "echo: hello");
        let request = bridge.model.request(number).0.to_string();
        assert_eq!([request.contains(&OWNER.to_string()), request.contains(&folder)], [is_asked_for; 2]);
        bridge.stop();
    }
}

#[test]
fn init_fills_the_templates_and_never_replaces_the_owners_words_unasked() {
    let bridge = bridge();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/authority/answers.json");
    let user = || fs::read_to_string(bridge.home().join("authority/USER.md")).unwrap();
    assert!(bridge.cli_error(&["authority", "init"]).contains("--answers"));
    bridge.cli_ok(&["authority", "init", "--answers", example]);
    assert!(user().contains("Europe/Lisbon"));

    fs::write(bridge.root().join("mine.json"), format!("\u{feff}{:#}\r\n", json!({ "Owner_Name": "美咲" }))).unwrap();
    assert!(bridge.cli_error(&["authority", "init", "--answers", "mine.json"]).contains("USER.md"));
    bridge.cli_ok(&["authority", "init", "--answers", "mine.json", "--force"]);
    assert!(user().contains("美咲"));
    bridge.cli_ok(&["authority", "init", "--answers", "mine.json", "--output", "elsewhere"]);
    bridge.cli_ok(&["authority", "validate", "elsewhere"]);
}
