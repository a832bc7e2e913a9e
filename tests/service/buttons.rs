//! Which buttons a request gets, and that a press is the command that it stands for.

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::contract::Provider;
use testkit::model::Step;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::telegram::{Telegram, capture};
use testkit::whatsapp::WhatsApp;

use crate::approvals::asked;
use crate::contract::Case;
use crate::started;

const LONG: [&str; 4] =
    ["Deploy to the staging cluster in Europe", "Deploy to the staging cluster in Asia", "Wait", "<!here> *no*"];

fn inquisitive<P: Provider + Default>() -> Case<P> {
    let mut case = Case::<P>::new(Box::default());
    case.bridge.configure_codex(|it| it.replace("[features]", "[features]\ndefault_mode_request_user_input = true"));
    case.start();
    case
}

fn question(ids: &[&str], labels: &[&str]) -> Step {
    let options: Value = labels.iter().map(|label| json!({ "label": label, "description": "One way." })).collect();
    let question = |id| json!({ "id": id, "header": "Plan", "question": "Which?", "options": options });
    Step::call("request_user_input", &json!({ "questions": ids.iter().map(question).collect::<Value>() }))
}

#[track_caller]
fn heard(bridge: &Bridge) -> Value {
    let output: Value = serde_json::from_str(&bridge.model.request(2).tool_output().unwrap()).unwrap();
    output["answers"]["plan"]["answers"][0].clone()
}

#[test]
fn a_button_approves_for_the_session() {
    let (chat, bridge) = started("full");
    let prompt = asked(&chat, &bridge, Step::patch("*** Add File: notes.txt\n+one"));
    assert_eq!(prompt.labels(), ["Approve", "For this session", "Deny"]);
    chat.press(&prompt, "For this session");
    chat.expect("tool said");
    bridge.model.script([Step::patch("*** Update File: notes.txt\n@@\n-one\n+two")]);
    chat.exchange("again", "tool said");
    assert_eq!(std::fs::read_to_string(bridge.workspace().join("notes.txt")).unwrap(), "two\n");
}

#[test]
fn a_question_has_its_options_and_a_stale_one_answers_no_other() {
    let Case { bridge, chat } = &inquisitive::<Telegram>();
    let first = asked(chat, bridge, question(&["plan"], &["2", "1"]));
    assert_eq!(first.labels(), ["2", "1", "Skip"]);
    let mut forgotten = capture("10-callback-query");
    forgotten["callback_query"]["data"] = json!("/answer 7f3a9c 1");
    chat.deliver([forgotten]);
    chat.expect("No request with that code");
    chat.press(&first, "1");
    assert_eq!(heard(bridge), "1");
    chat.expect("tool said");
    assert_eq!(chat.call("editMessageReplyMarkup", 1).params["message_id"], first.id);

    let second = asked(chat, bridge, question(&["wall", "door"], &["Red", "Blue"]));
    assert_eq!(second.labels(), ["Skip"]);
    chat.press(&first, "2");
    chat.expect("already answered");
    chat.press(&second, "Skip");
    chat.expect("Skipped");
}

#[test]
fn whatsapp_draws_three_short_distinct_options() {
    let Case { bridge, chat } = &inquisitive::<WhatsApp>();
    bridge.model.script([question(&["plan"], &LONG)]);
    chat.exchange("go", "(4) ");
    chat.press(&chat.accepted(1), "(2) Deploy to the s…");
    assert_eq!(heard(bridge), LONG[1]);
}

#[test]
fn teams_draws_options_on_its_card() {
    let Case { bridge, chat } = &inquisitive::<Teams>();
    bridge.model.script([question(&["plan"], &LONG)]);
    chat.say("go");
    chat.press(&chat.posted("Action.Execute"), LONG[1]);
    assert_eq!(heard(bridge), LONG[1]);
}

#[test]
fn slack_draws_options_as_plain_text() {
    let Case { bridge, chat } = &inquisitive::<Slack>();
    bridge.model.script([question(&["plan"], &LONG)]);
    let prompt = Slack::exchange(chat, "go", "Which?");
    chat.acknowledged(&chat.press(&prompt, LONG[3]));
    assert_eq!(heard(bridge), LONG[3]);
}
