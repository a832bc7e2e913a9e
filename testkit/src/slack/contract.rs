use serde_json::{Value, json};

use super::{BOT_ID, BOT_USER, Envelope, SIGNING_SECRET, STRANGER, Slack, sign, signed};
use crate::contract::{Intake, Origin, Proof, Provider, Shown, Terms};
use crate::fake::{Host, Push};
use crate::unix_time;

impl Slack {
    /// By the route that the settings name. Returns once it is acknowledged, unless the bridge is away.
    fn hand(&self, payload: &Value, must_wait: bool) {
        let envelope = Envelope { kind: "events_api".to_owned(), payload: payload.clone() };
        let port = self.state.lock().bridge_port;
        match (self.has_webhook, port) {
            (true, Some(port)) => assert_eq!(envelope.post_to(port).or((!must_wait).then_some(200)), Some(200)),
            (true, None) => {}
            (false, _) if must_wait => self.acknowledged(&envelope),
            (false, _) => drop(self.send(&envelope)),
        }
    }
}

impl Provider for Slack {
    fn terms(&self) -> Terms {
        Terms {
            name: "slack",
            credentials: if self.has_webhook { &["bot_token", "signing_secret"] } else { &["bot_token", "app_token"] },
            send_route: "chat.postMessage",
            longest_text: 3500,
            intake: match self.has_webhook {
                true => Intake::Webhook { max_bytes: 1 << 20, proof_expires: true },
                false => Intake::Fetched { max_bytes: 4 << 20 },
            },
            keeps_backlog: true,
            confirms_sends: true,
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
        let mut message = self.message(text);
        match origin {
            Origin::Owner => {}
            Origin::Stranger => message["user"] = json!(STRANGER),
            Origin::Elsewhere => message["channel"] = json!("C0OTHER0001"),
            Origin::Ourselves => (message["user"], message["bot_id"]) = (json!(BOT_USER), json!(BOT_ID)),
        }
        Envelope::event(&message).payload
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        Envelope::event(&self.file_share(&self.store_file("F0PICTURE01", "dot.png", png))).payload
    }

    fn deliver(&self, event: &Value) {
        self.record(&event["event"]);
        self.hand(event, false);
    }

    fn hand_over(&self, event: &Value) {
        self.hand(event, true);
    }

    fn shown(&self) -> Vec<Shown> {
        self.sent().into_iter().map(|sent| Shown { text: sent.text, file: sent.file, at: sent.at }).collect()
    }

    fn push(&self, body: &[u8], proof: Proof) -> Push {
        let signed_at = unix_time() - if proof == Proof::Expired { 400 } else { 0 };
        let secret = if proof == Proof::Wrong { "another-secret" } else { SIGNING_SECRET };
        let mut push = signed("application/json", signed_at, &sign(secret, signed_at, body));
        push.headers.retain(|_| proof != Proof::Missing);
        push
    }

    fn garble(&self, length: usize) {
        self.send_frame(&vec![b'{'; length]);
    }

    fn connect(&self, port: Option<u16>) {
        self.state.change(|state| state.bridge_port = port);
    }
}
