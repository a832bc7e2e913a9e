use serde_json::{Value, json};

use super::{APP, APP_SECRET, CHAT, KEY, OWNER, TENANT, Teams, Token, bearing};
use crate::contract::{Intake, Origin, Proof, Provider, Shown, Terms};
use crate::fake::{Host, Push};
use crate::unix_time;

impl Provider for Teams {
    fn terms(&self) -> Terms {
        Terms {
            name: "teams",
            credentials: &["app_secret"],
            send_route: "send",
            longest_text: 16_000,
            intake: Intake::Webhook { max_bytes: 1 << 20, proof_expires: true },
            keeps_backlog: false,
            confirms_sends: false,
            outage_shows_when_idle: false,
        }
    }

    fn settings(&self) -> String {
        let url = self.host.url();
        format!(
            "[teams]\napp_id = '{APP}'\napp_secret = '{APP_SECRET}'\ntenant_id = '{TENANT}'\nowner_id = '{OWNER}'\n\
             conversation_id = '{CHAT}'\napi_base = '{url}'\nlogin_base = '{url}'\nkeys_base = '{url}'\n"
        )
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn event(&self, origin: Origin, text: &str) -> Value {
        let mut activity = self.like(if origin == Origin::Stranger { "09-stranger" } else { "01-personal-text" });
        let copy = format!("<p>{}</p>", text.replace('&', "&amp;").replace('<', "&lt;"));
        (activity["text"], activity["attachments"]) =
            (json!(text), json!([{ "contentType": "text/html", "content": copy }]));
        match origin {
            Origin::Owner | Origin::Stranger => {}
            Origin::Elsewhere => activity["conversation"]["id"] = json!("19:a-group@thread.v2"),
            Origin::Ourselves => activity["from"] = activity["recipient"].clone(),
        }
        activity
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        self.store("image", png);
        self.like("04-inline-image")
    }

    fn deliver(&self, event: &Value) {
        self.post(event);
    }

    #[track_caller]
    fn hand_over(&self, event: &Value) {
        assert_eq!(self.post(event), Some(200));
    }

    fn shown(&self) -> Vec<Shown> {
        self.state.lock().posted.iter().filter_map(|posted| posted.shown.clone()).collect()
    }

    fn push(&self, _: &[u8], proof: Proof) -> Push {
        match proof {
            Proof::Valid => bearing(&self.token),
            Proof::Missing => Push { headers: Vec::new(), ..bearing("") },
            Proof::Wrong => bearing(&Token { key: "another", kid: KEY, ..self.token() }.sign()),
            Proof::Expired => bearing(&self.token().with("exp", unix_time() - 400).sign()),
        }
    }

    fn connect(&self, port: Option<u16>) {
        self.state.change(|state| state.bridge_port = port);
    }
}
