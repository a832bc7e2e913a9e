use serde_json::{Value, json};

use super::{BOT, Fault, Telegram, WEBHOOK_SECRET};
use crate::contract::{Intake, Origin, Proof, Provider, Shown, Terms};
use crate::fake::{Host, Push};

impl Provider for Telegram {
    fn terms(&self) -> Terms {
        Terms {
            name: "telegram",
            credentials: if self.has_webhook { &["bot_token", "webhook_secret"] } else { &["bot_token"] },
            send_route: "sendMessage",
            longest_text: 4096,
            intake: match self.has_webhook {
                true => Intake::Webhook { max_bytes: 1 << 20, proof_expires: false },
                false => Intake::Fetched { max_bytes: 32 << 20 },
            },
            keeps_backlog: true,
            confirms_sends: false,
            outage_shows_when_idle: !self.has_webhook,
        }
    }

    fn settings(&self) -> String {
        self.settings()
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn event(&self, origin: Origin, text: &str) -> Value {
        let mut update = self.message(text);
        let message = &mut update["message"];
        match origin {
            Origin::Owner => {}
            Origin::Stranger => message["from"]["id"] = json!(5550100002_i64),
            Origin::Elsewhere => message["chat"] = json!({ "id": -1005550100, "type": "supergroup" }),
            Origin::Ourselves => message["from"] = json!({ "id": BOT, "is_bot": true, "first_name": "Bridge" }),
        }
        update
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        self.store_file("picture", png);
        let mut update = self.message("");
        update["message"].as_object_mut().unwrap().remove("text");
        update["message"]["photo"] = json!([{ "file_id": "picture", "width": 1, "height": 1 }]);
        update
    }

    fn deliver(&self, event: &Value) {
        self.deliver([event.clone()]);
        let port = self.state.lock().bridge_port;
        self.connect(port);
    }

    fn hand_over(&self, event: &Value) {
        Provider::deliver(self, event);
        self.await_acknowledged();
    }

    fn shown(&self) -> Vec<Shown> {
        let text = |params: &Value| params["text"].as_str().unwrap_or_default().to_owned();
        self.sent().into_iter().map(|sent| Shown { text: text(&sent.params), file: sent.file, at: sent.at }).collect()
    }

    fn push(&self, _: &[u8], proof: Proof) -> Push {
        let secret = match proof {
            Proof::Valid => Some(WEBHOOK_SECRET.to_owned()),
            Proof::Missing => None,
            _ => Some(WEBHOOK_SECRET.to_uppercase()),
        };
        let headers = secret.map(|secret| ("x-telegram-bot-api-secret-token", secret));
        Push { path: "/webhook/telegram".to_owned(), headers: headers.into_iter().collect() }
    }

    fn garble(&self, length: usize) {
        self.fail("getUpdates", [Fault::Garbled(length)]);
        // This ends the poll that is waiting, and is itself of no use to the bridge.
        self.deliver([json!({ "message": 7 })]);
        self.host.faults.await_spent();
    }

    fn connect(&self, port: Option<u16>) {
        self.state.change(|state| state.bridge_port = port);
        if let Some(port) = port.filter(|_| self.has_webhook) {
            // An update stays first in line until the bridge has answered.
            while let Some(update) = self.state.change(|state| state.updates.first().cloned())
                && let Some(status) = self.push(&[], Proof::Valid).send(port, update.to_string().as_bytes())
            {
                assert_eq!(status, 200);
                self.state.change(|state| state.updates.retain(|queued| *queued != update));
            }
        }
    }
}
