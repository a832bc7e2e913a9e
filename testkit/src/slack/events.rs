//! What people do in the channel, and how Slack words it for the socket and for the webhook.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use url::form_urlencoded::Serializer;

use super::{BOT_USER, CHANNEL, OWNER, SIGNING_SECRET, Sent, Slack, State, TEAM, rules};
use crate::fake::Push;
use crate::unix_time;

/// A payload, with the type of its Socket Mode envelope.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub kind: String,
    pub payload: Value,
}

impl Envelope {
    pub fn event(event: &Value) -> Self {
        Self::around(event.clone())
    }

    pub(super) fn around(event: Value) -> Self {
        let mut payload = json!({
            "type": "event_callback",
            "team_id": TEAM,
            "event_id": format!("Ev{}", event["ts"].as_str().unwrap_or_default()),
            "authorizations": [{ "team_id": TEAM, "user_id": BOT_USER, "is_bot": true }],
        });
        payload["event"] = event;
        Self { kind: "events_api".to_owned(), payload }
    }

    /// The content type and body that carry it over HTTP.
    pub fn request(&self) -> (&'static str, String) {
        let mut form = Serializer::new(String::new());
        match self.kind.as_str() {
            "events_api" => return ("application/json", self.payload.to_string()),
            "interactive" => form.append_pair("payload", &self.payload.to_string()),
            _ => form.extend_pairs(self.payload.as_object().unwrap().iter().map(|(k, v)| (k, v.as_str().unwrap()))),
        };
        ("application/x-www-form-urlencoded", form.finish())
    }

    /// Signed, to the webhook of the bridge on that port.
    pub fn post_to(&self, port: u16) -> Option<u16> {
        let ((content_type, body), now) = (self.request(), unix_time());
        signed(content_type, now, &sign(SIGNING_SECRET, now, body.as_bytes())).send(port, body.as_bytes())
    }
}

pub fn sign(secret: &str, timestamp: i64, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(format!("v0:{timestamp}:"));
    format!("v0={}", hex::encode(mac.chain_update(body).finalize().into_bytes()))
}

pub fn signed(content_type: &str, timestamp: i64, signature: &str) -> Push {
    let headers = vec![
        ("content-type", content_type.to_owned()),
        ("x-slack-request-timestamp", timestamp.to_string()),
        ("x-slack-signature", signature.to_owned()),
    ];
    Push { path: "/webhook/slack".to_owned(), headers }
}

/// Moves every `ts` to `second`, keeping the fractions that tell them apart.
fn redate(value: &mut Value, second: i64) {
    match value {
        Value::String(text) if text.starts_with("179888") => *text = format!("{second}{}", &text[10..]),
        Value::Array(items) => items.iter_mut().for_each(|item| redate(item, second)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redate(field, second)),
        _ => {}
    }
}

impl Slack {
    /// A synthetic sample from `captures/slack`, dated `second`, with its files at this fake.
    pub fn capture(&self, name: &str, second: i64) -> Envelope {
        let path = format!("{}/captures/slack/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap().replace("https://files.slack.com", &self.host.url());
        let mut sample: Value = serde_json::from_str(&text).unwrap();
        redate(&mut sample, second);
        match sample.get("payload") {
            Some(payload) => Envelope { kind: sample["type"].as_str().unwrap().to_owned(), payload: payload.clone() },
            None => Envelope { kind: "events_api".to_owned(), payload: sample },
        }
    }

    /// A message of the owner's, not yet in the channel.
    pub fn message(&self, text: &str) -> Value {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let ts = self.state.change(State::next_ts);
        json!({ "type": "message", "channel": CHANNEL, "user": OWNER, "ts": ts, "text": text })
    }

    pub fn reply(&self, root: &str, text: &str) -> Value {
        let mut message = self.message(text);
        message["thread_ts"] = json!(root);
        message
    }

    pub fn file_share(&self, file: &Value) -> Value {
        let mut message = self.message("");
        (message["subtype"], message["files"]) = (json!("file_share"), json!([file]));
        message
    }

    /// Puts a message in the channel without pushing it. Returns its `ts`.
    pub fn record(&self, message: &Value) -> String {
        self.state.change(|state| {
            if message["channel"] == CHANNEL && !state.history.contains(message) {
                state.history.push(message.clone());
            }
        });
        message["ts"].as_str().unwrap().to_owned()
    }

    /// Puts a message in the channel, and pushes it if a socket is open. Returns its `ts`.
    pub fn post(&self, message: &Value) -> String {
        let ts = self.record(message);
        self.send(&Envelope::event(message));
        ts
    }

    pub fn say(&self, text: &str) -> String {
        self.post(&self.message(text))
    }

    pub fn slash_command(&self, words: &str) -> Envelope {
        let mut envelope = self.capture("10-socket-slash-command", unix_time());
        (envelope.payload["text"], envelope.payload["trigger_id"]) =
            (json!(words), json!(self.state.change(State::next_ts)));
        envelope
    }

    /// The owner fills in a modal that `views.open` was given.
    pub fn submit(&self, view: &Value, text: &str) -> Envelope {
        let (input, mut view) = (view["blocks"][0].clone(), view.clone());
        let (block, action) = (input["block_id"].as_str().unwrap(), input["element"]["action_id"].as_str().unwrap());
        view["id"] = json!(self.state.change(State::next_ts));
        view["state"]["values"][block][action] = json!({ "type": "plain_text_input", "value": text });
        let mut envelope = self.capture("12-socket-view-submission", unix_time());
        envelope.payload["view"] = view;
        envelope
    }

    pub fn press(&self, on: &Sent, label: &str) -> Envelope {
        let mut elements = rules::list(on.blocks()).flat_map(|block| rules::list(&block["elements"]));
        let mut action = elements.find(|element| element["text"]["text"] == label).expect("that button").clone();
        action["action_ts"] = json!(self.state.change(State::next_ts));
        let mut envelope = self.capture("11-socket-block-action", unix_time());
        self.state.change(|state| state.triggers.push(action["action_ts"].as_str().unwrap().to_owned()));
        envelope.payload["trigger_id"] = action["action_ts"].clone();
        envelope.payload["actions"] = json!([action]);
        envelope.payload["container"] = json!({ "type": "message", "message_ts": on.ts, "thread_ts": on.thread });
        envelope.payload["message"] = json!({ "ts": on.ts, "thread_ts": on.thread, "blocks": on.blocks() });
        envelope
    }
}
