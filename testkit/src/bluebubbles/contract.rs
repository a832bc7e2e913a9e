use serde_json::{Value, json};

use super::{BlueBubbles, PASSWORD, WEBHOOK_SECRET, messages};
use crate::bridge::Bridge;
use crate::contract::{Intake, Origin, Proof, Provider, Shown, Terms};
use crate::fake::{Host, Push};

/// The server can carry a secret nowhere but in the address.
pub fn push(proof: Proof) -> Push {
    let query = match proof {
        Proof::Valid => format!("?token={WEBHOOK_SECRET}"),
        Proof::Missing => String::new(),
        _ => format!("?token={}", PASSWORD.replace(' ', "%20").replace('&', "%26").replace('+', "%2B")),
    };
    Push { path: format!("/webhook/bluebubbles{query}"), headers: Vec::new() }
}

fn new_message(message: Value) -> Value {
    json!({ "type": "new-message", "data": messages::reduced(&message) })
}

impl Provider for BlueBubbles {
    fn terms(&self) -> Terms {
        Terms {
            name: "bluebubbles",
            credentials: &["password", "webhook_secret"],
            send_route: "POST /message/text",
            longest_text: 4000,
            intake: Intake::Webhook { max_bytes: 1 << 20, proof_expires: false },
            keeps_backlog: true,
            confirms_sends: true,
            outage_shows_when_idle: true,
        }
    }

    fn settings(&self) -> String {
        self.settings()
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn event(&self, origin: Origin, text: &str) -> Value {
        let mut message = self.message(text);
        match origin {
            Origin::Owner => {}
            Origin::Stranger => message["handle"]["address"] = json!("+12025550199"),
            Origin::Elsewhere => message["chats"] = json!([{ "guid": "iMessage;+;chat5550100", "style": 43 }]),
            Origin::Ourselves => message["isFromMe"] = json!(true),
        }
        new_message(message)
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        let mut message = self.message("");
        message["attachments"] = json!([self.attachment("IMG_0001.PNG", "image/png", png)]);
        new_message(message)
    }

    fn deliver(&self, event: &Value) {
        self.deliver(&event["data"]);
    }

    fn hand_over(&self, event: &Value) {
        assert_eq!(self.post("new-message", &event["data"]), Some(200));
    }

    fn shown(&self) -> Vec<Shown> {
        let text = |params: &Value| params["message"].as_str().unwrap_or_default().to_owned();
        self.sent().into_iter().map(|sent| Shown { text: text(&sent.params), file: sent.file, at: sent.at }).collect()
    }

    fn push(&self, _: &[u8], proof: Proof) -> Push {
        push(proof)
    }

    fn connect(&self, port: Option<u16>) {
        self.state.change(|state| state.webhook_port = port);
    }

    fn hurry(&self, bridge: &mut Bridge) {
        bridge.set("bluebubbles.poll_interval", "100ms");
    }
}
