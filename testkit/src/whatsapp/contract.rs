use serde_json::{Value, json};

use super::{ACCESS_TOKEN, APP_SECRET, NUMBER_ID, OWNER, VERIFY_TOKEN, WhatsApp, notification, signed};
use crate::contract::{Intake, Origin, Proof, Provider, Shown, Terms};
use crate::fake::{Host, Push};

impl Provider for WhatsApp {
    fn terms(&self) -> Terms {
        Terms {
            name: "whatsapp",
            credentials: &["access_token", "app_secret", "verify_token"],
            send_route: "send",
            longest_text: 4096,
            intake: Intake::Webhook { max_bytes: 3 << 20, proof_expires: false },
            keeps_backlog: true,
            confirms_sends: true,
            outage_shows_when_idle: false,
        }
    }

    fn settings(&self) -> String {
        format!(
            "[whatsapp]\naccess_token = '{ACCESS_TOKEN}'\napp_secret = '{APP_SECRET}'\nverify_token = '{VERIFY_TOKEN}'\n\
             phone_number_id = '{NUMBER_ID}'\nowner_number = '{OWNER}'\napi_base = '{}'\n",
            self.host.url()
        )
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn event(&self, origin: Origin, text: &str) -> Value {
        let mut message = self.message("text", &json!({ "body": text }));
        match origin {
            Origin::Owner => {}
            Origin::Stranger => (message["from"], message["from_user_id"]) = (json!("12025550102"), json!("US.2")),
            Origin::Elsewhere => message["group_id"] = json!("a-group"),
            Origin::Ourselves => (message["from"], message["from_user_id"]) = (json!("12025550199"), Value::Null),
        }
        notification("messages", &[message])
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        self.store_media("104", "image/png", png);
        notification("messages", &[self.message("image", &json!({ "id": "104", "mime_type": "image/png" }))])
    }

    fn deliver(&self, event: &Value) {
        self.shared.post(Some(event));
    }

    fn hand_over(&self, event: &Value) {
        self.deliver(event);
        assert!(!self.shared.state.lock().backlog.contains(&event.to_string()), "it was not acknowledged");
    }

    fn shown(&self) -> Vec<Shown> {
        self.shared.state.lock().accepted.iter().filter_map(|accepted| accepted.shown.clone()).collect()
    }

    fn push(&self, body: &[u8], proof: Proof) -> Push {
        match proof {
            Proof::Valid => signed(body, APP_SECRET),
            Proof::Missing => Push { headers: Vec::new(), ..signed(body, APP_SECRET) },
            _ => signed(body, VERIFY_TOKEN),
        }
    }

    fn connect(&self, port: Option<u16>) {
        self.shared.state.change(|state| state.bridge_port = port);
        self.shared.post(None);
    }
}
