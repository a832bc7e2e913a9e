//! The operator's routes into the chat, and their refusals.

use std::fs;

use actix_web::{HttpResponse, web};
use serde_json::{Value, json};
use testkit::bluebubbles::{BlueBubbles, CHAT, Edition, Fault, PASSWORD};
use testkit::bridge::Bridge;
use testkit::files::PNG;
use testkit::server::Server;

use super::*;
use crate::prompts;

/// The start of an MP3 file, which is all that type detection reads.
const MP3: &[u8] = b"ID3\x03\0\0\0\0\0\0";

fn act(bridge: &Bridge, action: &str, mut body: Value) -> (u16, Value) {
    body.as_object_mut().unwrap().entry("chat_guid").or_insert(json!(CHAT));
    bridge.post(&format!("/bluebubbles/{action}"), &body)
}

#[track_caller]
fn done(bridge: &Bridge, action: &str, body: Value) -> Value {
    let (status, answer) = act(bridge, action, body);
    assert_eq!((status, &answer["ok"]), (200, &json!(true)), "{action}: {answer}");
    answer
}

#[track_caller]
fn refused(bridge: &Bridge, action: &str, body: Value, status: u16, code: &str) {
    let (actual, answer) = act(bridge, action, body);
    assert_eq!((actual, answer["code"].as_str()), (status, Some(code)), "{action}: {answer}");
}

/// The owner sends a recording, which the operator downloads. Returns a valid body for every action.
fn every_action(chat: &BlueBubbles, bridge: &Bridge) -> Vec<(&'static str, Value)> {
    let message = message_with_file(chat, "", "song.mp3", "audio/mpeg", MP3);
    chat.deliver(&message);
    let (guid, attachment) = (&message["guid"], json!({ "attachment_guid": message["attachments"][0]["guid"] }));
    let file = json!({ "path": done(bridge, "download", attachment.clone())["path"] });
    vec![
        ("text", json!({ "text": "Direct" })),
        ("attachment", file.clone()),
        ("reply", json!({ "message_guid": guid, "text": "Threaded" })),
        ("voice", file),
        ("reaction", json!({ "message_guid": guid, "reaction": "-like" })),
        ("read", json!({ "message_guid": guid })),
        ("played", json!({ "message_guid": guid })),
        ("typing", json!({})),
        ("download", attachment.clone()),
        ("transcribe", attachment),
    ]
}

/// The routes of the calls that would show in the chat.
fn writes(chat: &BlueBubbles) -> Vec<String> {
    chat.calls()
        .into_iter()
        .map(|call| call.route)
        .filter(|route| route.starts_with("POST") && route != QUERY)
        .collect()
}

#[test]
fn every_route_acts_on_the_chat_and_none_comes_back_as_a_turn() {
    let ears = Server::start(0, |routes| {
        let transcribe = async |_: web::Bytes| HttpResponse::Ok().json(json!({ "text": "spoken words" }));
        routes.route("/audio/transcriptions", web::post().to(transcribe));
    });
    let (chat, mut bridge) = bound(BlueBubbles::self_chat(), OFTEN);
    bridge.add_settings(&format!("[transcription]\nmodel = 'ears'\napi_base = '{}'\n", ears.url()));
    chat.install(Edition::Fork);
    start(&chat, &mut bridge);
    let actions = every_action(&chat, &bridge);
    chat.expect("Attached audio file");
    let guid = actions[2].1["message_guid"].clone();
    let answers: Vec<Value> = actions.into_iter().map(|(action, body)| done(&bridge, action, body)).collect();

    let [_, text, file, reply, voice] = &chat.sent()[..] else { panic!("{:?}", chat.texts()) };
    assert_eq!((text.text.as_str(), &answers[0]["message_guid"]), ("Direct", &json!(text.guid)));
    assert_eq!((file.file.as_deref(), &file.params["isAudioMessage"]), (Some(MP3), &Value::Null));
    assert_eq!((reply.text.as_str(), &reply.params["selectedMessageGuid"]), ("Threaded", &guid));
    assert_eq!((voice.file.as_deref(), &voice.params["isAudioMessage"]), (Some(MP3), &json!("true")));
    let reaction = chat.call("POST /message/react", 1).params;
    assert_eq!((&reaction["selectedMessageGuid"], &reaction["reaction"]), (&guid, &json!("-like")));
    assert_eq!(chat.call("POST /chat/:guid/read", 1).params["messageGuid"], guid);
    assert_eq!(chat.call("POST /chat/:guid/played", 1).params["messageGuid"], guid);
    assert_eq!(writes(&chat).last().unwrap(), "POST /chat/:guid/typing");
    assert_eq!(fs::read(answers[8]["path"].as_str().unwrap()).unwrap(), MP3);
    assert_eq!(answers[9]["transcript"], "spoken words");

    let seen = bridge.get("/bluebubbles/messages");
    let owners = seen["messages"].as_array().unwrap().iter().find(|message| message["id"] == guid).unwrap();
    assert_eq!((&owners["is_incoming"], owners["attachments"].as_array().unwrap().len()), (&json!(true), 1));

    chat.deliver(&message_with_file(&chat, "", "Audio Message.caf", "audio/x-caf", MP3));
    chat.expect("echo: [Transcript of the owner's voice note]\nspoken words");
    await_catch_up(&chat);
    transcript(&chat);
    assert_eq!(prompts(&bridge).len(), 2);
}

#[test]
fn review_mode_refuses_every_route_that_would_show_in_the_chat() {
    let (chat, mut bridge) = bound(BlueBubbles::default(), NEVER);
    chat.install(Edition::Fork);
    start(&chat, bridge.set("bridge.mode", "review"));
    for (action, body) in every_action(&chat, &bridge) {
        match action {
            "download" => drop(done(&bridge, action, body)),
            "transcribe" => refused(&bridge, action, body, 503, "transcription_off"),
            _ => refused(&bridge, action, body, 409, "wrong_state"),
        }
    }
    assert_eq!(writes(&chat), [""; 0]);
}

#[test]
fn a_server_without_the_private_api_or_the_fork_is_named_as_the_cause() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let actions = every_action(&chat, &bridge);
    chat.expect("Attached audio file");
    for (action, body) in actions[..8].iter().cloned() {
        match action {
            "text" | "attachment" => drop(done(&bridge, action, body)),
            _ => refused(&bridge, action, body, 501, "private_api_missing"),
        }
    }
    assert_eq!(writes(&chat), [SEND_TEXT, SEND_TEXT, "POST /message/attachment"]);
    chat.install(Edition::PrivateApi);
    refused(&bridge, "played", actions[6].1.clone(), 501, "not_supported");
    done(&bridge, "read", json!({}));
}

#[test]
fn every_route_fails_closed_once_the_bound_chat_changes() {
    const NEW_CHAT: &str = "any;-;owner@example.com";
    let (chat, mut bridge) = started(BlueBubbles::default(), NEVER);
    chat.install(Edition::Fork);
    let actions = every_action(&chat, &bridge);
    chat.expect("Attached audio file");
    stop(&chat, &mut bridge);
    bridge.set("bluebubbles.chat_guid", NEW_CHAT).launch();
    for (action, mut body) in actions {
        refused(&bridge, action, body.clone(), 409, "chat_changed");
        if body.get("message_guid").or(body.get("attachment_guid")).is_some() {
            body["chat_guid"] = json!(NEW_CHAT);
            refused(&bridge, action, body, 404, "not_found");
        }
    }
    assert_eq!(bridge.get("/bluebubbles/messages")["messages"], json!([]));
    assert_eq!(writes(&chat), [SEND_TEXT]);
}

#[test]
fn unseen_messages_foreign_files_and_bad_bodies_are_refused() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    chat.install(Edition::Fork);
    let mut elsewhere = message_with_file(&chat, "private", "a.png", "image/png", PNG);
    elsewhere["chats"][0]["guid"] = json!("iMessage;-;+12025550199");
    chat.deliver(&elsewhere);
    let actions = every_action(&chat, &bridge);
    chat.expect("Attached audio file");

    let managed = bridge.home().join("state/attachments");
    std::os::unix::fs::symlink(bridge.home().join("config.toml"), managed.join("link.mp3")).unwrap();
    fs::write(managed.join("dot.png"), PNG).unwrap();
    for (action, body) in &actions {
        let with = |field: &str, value: Value| {
            let mut body = body.clone();
            body[field] = value;
            body
        };
        assert_eq!(bridge.request(&format!("/bluebubbles/{action}"), Some(b"{}"), &[]).0, 401);
        refused(&bridge, action, with("chat_guid", Value::Null), 400, "invalid_request");
        refused(&bridge, action, with("output", json!("elsewhere")), 400, "invalid_request");
        for (field, unseen) in [("message_guid", &elsewhere), ("attachment_guid", &elsewhere["attachments"][0])] {
            if body.get(field).is_some() {
                refused(&bridge, action, with(field, unseen["guid"].clone()), 404, "not_found");
            }
        }
        if body.get("path").is_some() {
            for path in [bridge.home().join("config.toml"), managed.join("../operator-token"), managed.join("link.mp3")]
            {
                refused(&bridge, action, with("path", json!(path)), 400, "file_refused");
            }
        }
    }
    refused(&bridge, "voice", json!({ "path": managed.join("dot.png") }), 400, "file_refused");
    refused(&bridge, "text", json!({ "text": " " }), 400, "invalid_request");
    refused(&bridge, "text", json!({ "text": "x".repeat(4001) }), 413, "too_large");
    let shrug = json!({ "message_guid": actions[2].1["message_guid"], "reaction": "shrug" });
    refused(&bridge, "reaction", shrug, 400, "invalid_request");
    refused(&bridge, "facetime", json!({}), 404, "not_found");
    assert_eq!(writes(&chat), [SEND_TEXT]);
}

#[test]
fn a_direct_send_is_masked_tried_once_and_looked_for_after_an_error() {
    let (chat, bridge) = started(BlueBubbles::default(), NEVER);
    let photo = bridge.home().join("state/attachments/dot.png");
    fs::write(&photo, PNG).unwrap();
    chat.fail("POST /message/attachment", [Fault::ErrorAfterWrite]);
    assert_eq!(done(&bridge, "attachment", json!({ "path": photo }))["message_guid"], chat.sent()[0].guid);

    chat.fail(SEND_TEXT, [Fault::ErrorAfterWrite, Fault::Refuse(500, "Failed"), Fault::Refuse(400, "Failed")]);
    done(&bridge, "text", json!({ "text": format!("It is {PASSWORD}") }));
    refused(&bridge, "text", json!({ "text": "lost" }), 503, "send_uncertain");
    let (_, refusal) = act(&bridge, "text", json!({ "text": "invalid" }));
    assert_eq!(refusal["message"], "BlueBubbles answered 400: Failed: password=[secret].");
    assert_eq!(chat.texts(), ["[file]", "It is [secret]"]);
}

#[test]
fn the_routes_say_when_the_transport_is_off() {
    let mut bridge = crate::bridge();
    bridge.launch();
    let (status, answer) = act(&bridge, "text", json!({ "text": "Hello" }));
    assert_eq!((status, &answer["message"]), (404, &json!("BlueBubbles is off.")));
}
