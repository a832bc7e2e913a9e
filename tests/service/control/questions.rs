//! Codex's questions reach the chat and take an answer, unless they ask for a secret.

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;

use super::audit::deciding_sides;
use crate::approvals::{asked, code_of};
use crate::{bound, prompts};

fn with_tool() -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    let server = testkit::example("mcp-tool");
    bridge.configure_codex(|config| format!("{config}[mcp_servers.demo]\ncommand = {server:?}\nrequired = true\n"));
    bridge.start();
    (chat, bridge)
}

#[test]
fn an_mcp_tool_is_approved_and_its_form_is_checked_and_answered() {
    let (chat, bridge) = with_tool();
    let call = Step::call("mcp__demo.book", &json!({ "table": 7 }));
    let prompt = asked(&chat, &bridge, call.clone());
    assert!(prompt.text.contains("\"book\"") && prompt.text.contains("\"table\": 7"));
    assert!(!chat.exchange("/deny", "tool said").text.contains("booked"));
    let code = code_of(&asked(&chat, &bridge, call.clone()));
    let code = code_of(&chat.exchange(&format!("/approve {code} session"), "How many guests?"));
    chat.exchange(&format!("/approve {code}"), "takes an answer");
    chat.exchange(&format!("/answer {code} many"), "takes a whole number");
    chat.exchange(&format!("/answer {code} 4"), "booked after accept 4");
    chat.exchange(&format!("/answer {code} 5"), "already answered");

    // The tool is not asked about again.
    let code = code_of(&asked(&chat, &bridge, call.clone()));
    assert!(bridge.cli_ok(&["approvals"]).contains("takes a whole number"));
    bridge.cli_ok(&["approvals", "answer", &code, "6"]);
    chat.expect("booked after accept 6");
    let code = code_of(&asked(&chat, &bridge, call));
    chat.exchange(&format!("/deny {code}"), "booked after decline");

    let form = json!({ "type": "object", "properties": { "password": { "type": "string" } } });
    bridge.model.script([Step::call("mcp__demo.book", &json!({ "form": form }))]);
    chat.exchange("secret", "It was declined");
    bridge.await_list("/approvals", 0);
}

fn with_questions() -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    bridge.configure_codex(|config| config.replace("[features]", "[features]\ndefault_mode_request_user_input = true"));
    bridge.start();
    (chat, bridge)
}

fn question(id: &str) -> Value {
    let options = json!([{ "label": "Red", "description": "Warm." }, { "label": "Blue", "description": "Cool." }]);
    json!({ "id": id, "header": "Colour", "question": format!("Which {id}?"), "options": options })
}

fn asking(question: Value) -> Step {
    Step::call("request_user_input", &json!({ "questions": [question] }))
}

#[test]
fn a_plain_answer_counts_whatever_waits_elsewhere_but_not_after_a_change_of_session() {
    let (chat, bridge) = with_questions();
    let code = code_of(&asked(&chat, &bridge, asking(question("wall"))));
    chat.exchange("/new", "new session");
    chat.exchange("write the tests", "echo: write the tests");
    chat.exchange(&format!("/answer {code} Red"), "tool said");

    bridge.model.script([Step::escalate("true"), asking(question("door"))]);
    bridge.post("/ask?wait_seconds=0", &json!({ "prompt": "elsewhere" }));
    bridge.await_list("/approvals", 1);
    chat.exchange("go on", "Which door?");
    testkit::eventually("its delivery", || bridge.get("/approvals")["approvals"][1]["delivered_at"].as_str().map(drop));
    // An answer within the second in which another request was closed would not count.
    let shown_at = testkit::unix_time();
    testkit::eventually("the next second", || (testkit::unix_time() > shown_at).then_some(()));
    chat.exchange("Blue", "Answered");
}

#[test]
fn a_plain_message_that_answers_nothing_is_kept_and_the_owner_is_told() {
    let (chat, bridge) = with_questions();
    let first = code_of(&asked(&chat, &bridge, asking(question("wall"))));
    chat.exchange("/new", "new session");
    bridge.model.script([asking(question("door"))]);
    let second = code_of(&chat.exchange("go on", "Which door?"));
    testkit::eventually("its delivery", || bridge.get("/approvals")["approvals"][1]["delivered_at"].as_str().map(drop));
    chat.exchange("Blue", "2 requests are still waiting");
    chat.exchange(&format!("/answer {second} Red"), "echo: Blue");
    bridge.cli_ok(&["approvals", "deny", &first]);
    assert_eq!(deciding_sides(&bridge), ["telegram", "operator"]);
}

#[test]
fn a_plain_yes_approves_nothing_and_the_owner_is_told() {
    let (chat, bridge) = with_questions();
    asked(&chat, &bridge, Step::escalate("true"));
    chat.exchange("yes", "A request is still waiting");
    bridge.await_list("/approvals", 1);
}

#[test]
fn a_secret_in_a_question_is_masked_in_the_chat_and_the_api() {
    let (chat, bridge) = with_questions();
    let (mut leaky, secret) = (question("wall"), bridge.token());
    leaky["question"] = json!(format!("Is it {secret}?"));
    leaky["options"][0] = json!({ "label": secret, "description": secret });
    assert!(!asked(&chat, &bridge, asking(leaky)).text.contains(&secret));
    assert!(!bridge.get("/approvals").to_string().contains(&secret));
}

#[test]
fn a_plain_message_answers_the_one_question_that_waits() {
    let (chat, bridge) = with_questions();
    let ask = Step::call("request_user_input", &json!({ "questions": [question("wall"), question("door")] }));
    assert!(asked(&chat, &bridge, ask).text.contains("(2) Blue: Cool."));
    chat.exchange("2", "one for each question");
    chat.exchange("2\nGreen, please", "tool said");
    let answers = json!({ "wall": { "answers": ["Blue"] }, "door": { "answers": ["Green, please"] } });
    let heard: serde_json::Value = serde_json::from_str(&bridge.model.request(2).tool_output().unwrap()).unwrap();
    assert_eq!(heard["answers"], answers);
    assert_eq!(prompts(&bridge), ["go"]);
}

#[test]
fn the_answer_to_a_question_in_passing_joins_the_running_turn() {
    let (chat, mut bridge) = bound("full");
    bridge.set("codex.model", "gpt-6.3-astra").start();
    let questions = json!({ "questions": [{ "title": "Which colour?", "options": ["Red", "Blue"] }] });
    bridge.model.script([Step::call("request_user_input_async", &questions), Step::say("Still at it.").held()]);
    assert!(chat.exchange("go", "Which colour?").text.contains("Blue"));
    bridge.model.request(2);
    chat.say("Blue");
    testkit::eventually("the steer", || chat.exchange("/debug", "turn").text.contains("Steered").then_some(()));
    bridge.model.release();
    chat.expect("echo: Blue");
}
