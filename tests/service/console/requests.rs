//! Questions, and approvals that last.

use serde_json::{Value, json};
use testkit::model::Step;

use super::{origin, say, signed_in};

#[test]
fn a_tool_is_allowed_for_the_session_and_its_form_is_filled_in() {
    let (mut bridge, server) = (crate::bridge(), testkit::example("mcp-tool"));
    bridge.configure_codex(|config| format!("{config}[mcp_servers.demo]\ncommand = {server:?}\nrequired = true\n"));
    bridge.start();
    let form = json!({ "type": "object", "required": ["guests"], "properties": {
        "guests": { "type": "integer", "minimum": 1 },
        "outside": { "type": "boolean" },
        "remark": { "type": "string", "title": "<b>Remark</b>" },
        "sides": { "type": "array", "items": { "type": "string", "enum": ["Rice", "Salt, pepper", "Bread"] } },
    } });
    let call = Step::call("mcp__demo.book", &json!({ "form": form }));
    bridge.model.script([call.clone()]);
    let mut page = signed_in(&bridge);
    say(&mut page, "Book it");
    page.click("Allow for this session");
    page.expect("approved for this session");
    page.expect("<b>Remark</b>");
    page.click("Answer");
    page.expect("has no answer yet");
    page.eval("$$('label').filter((it) => /^(No|Rice|Salt)/.test(it.innerText)).forEach((it) => it.click())");
    page.eval("$('[type=number]').focus()");
    page.write("4");
    page.press("Enter");
    page.expect("booked after accept 4");
    let lines = bridge.get("/chat")["chat"].take();
    let answered = lines.as_array().unwrap().iter().find(|line| line["approval"]["state"] == "answered").unwrap();
    let values = json!({ "guests": 4, "outside": false, "sides": ["Rice", "Salt, pepper"] });
    assert_eq!(answered["approval"]["verdict"]["answered"], values);

    bridge.model.script([call]);
    say(&mut page, "Again");
    page.click("Skip");
    page.expect("booked after decline");
    page.assert_sound(&origin(&bridge));
}

#[test]
fn another_chats_question_is_answered_by_keyboard_alone() {
    let (chat, mut bridge) = crate::bound("review");
    bridge.configure_codex(|config| config.replace("[features]", "[features]\ndefault_mode_request_user_input = true"));
    bridge.start();
    let options = json!([{ "label": "Red", "description": "Warm." }, { "label": "Blue", "description": "Cool." }]);
    let question = |id| json!({ "id": id, "header": "Colour", "question": format!("Which {id}?"), "options": options });
    bridge
        .model
        .script([Step::call("request_user_input", &json!({ "questions": [question("wall"), question("door")] }))]);
    chat.say("Paint it");

    let mut page = signed_in(&bridge);
    page.tab_to("it.hash === '#approvals'");
    page.press("Enter");
    page.expect("Which door?");
    page.tab_to("it.type === 'radio'");
    page.press("ArrowDown");
    page.tab_to("it.ariaLabel === 'Which door?'");
    page.write("Green, please");
    page.press("Enter");
    page.expect("Codex is not asking for anything");
    assert_eq!(page.eval("document.activeElement.matches('.page')"), true);

    let heard: Value = serde_json::from_str(&bridge.model.request(2).tool_output().unwrap()).unwrap();
    assert_eq!(heard["answers"], json!({ "wall": { "answers": ["Blue"] }, "door": { "answers": ["Green, please"] } }));
    page.assert_sound(&origin(&bridge));
}
