//! A strict fake of Microsoft Teams: keys, tokens, connector and SharePoint on one side, the
//! owner's chat on the other.

mod api;
mod contract;
mod rules;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
pub use tokens::{KEY, Token};

use crate::Observed;
use crate::contract::{Provider, Shown};
use crate::fake::{Host, Push, assert_rules_kept};

pub const APP: &str = "00000000-0000-4000-8000-00000000b001";
pub const TENANT: &str = "00000000-0000-4000-8000-00000000a001";
pub const OWNER: &str = "00000000-0000-4000-8000-000000000001";
pub const CHAT: &str = "a:1example-personal";
const APP_SECRET: &str = "made~up.client+secret";

/// An activity that the connector took.
#[derive(Clone, Debug)]
pub struct Posted {
    pub id: String,
    /// The part of the service address that it came through.
    pub region: String,
    pub activity: Value,
    pub is_edit: bool,
    /// `None` for a typing mark or an edit.
    pub shown: Option<Shown>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    bridge_port: Option<u16>,
    keys: Vec<Value>,
    /// Only the latest of the bot's tokens is good.
    tokens_issued: usize,
    routes_called: Vec<&'static str>,
    files: HashMap<String, Vec<u8>>,
    posted: Vec<Posted>,
    violations: Vec<String>,
}

impl State {
    fn next_id(&mut self) -> String {
        self.last_id += 1;
        (1000 + self.last_id).to_string()
    }
}

pub struct Teams {
    host: Host,
    state: Arc<Observed<State>>,
    /// The connector reuses a token while it lasts.
    token: String,
}

impl Default for Teams {
    fn default() -> Self {
        let state: Arc<Observed<State>> = Arc::default();
        let served = state.clone();
        let host = Host::start(move |routes, faults| api::routes(routes, served.clone(), faults));
        let mut teams = Self { host, state, token: String::new() };
        teams.token = teams.token().sign();
        teams.publish(&[(KEY, &["msteams"])]);
        teams
    }
}

/// The request that carries an activity under `token`.
pub fn bearing(token: &str) -> Push {
    Push { path: "/webhook/teams".to_owned(), headers: vec![("authorization", format!("Bearer {token}"))] }
}

impl Teams {
    pub fn service_url(&self) -> String {
        format!("{}/amer/{TENANT}/", self.host.url())
    }

    pub fn token(&self) -> Token {
        Token::valid(&self.service_url())
    }

    /// Replaces the signing keys. Each comes with its endorsements.
    pub fn publish(&self, keys: &[(&str, &[&str])]) {
        let keys = keys.iter().map(|(name, endorsements)| tokens::public_key(name, endorsements)).collect();
        self.state.change(|state| state.keys = keys);
    }

    /// The bot's present token stops working.
    pub fn expire_bot_token(&self) {
        self.state.change(|state| state.tokens_issued += 1);
    }

    /// A synthetic activity from `captures/teams`, dated now, with this fake for Microsoft's hosts.
    pub fn capture(&self, name: &str) -> Value {
        let path = format!("{}/captures/teams/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap().replace("https://smba.trafficmanager.net", &self.host.url());
        let mut activity: Value =
            serde_json::from_str(&text.replace("https://example-my.sharepoint.com", &self.host.url())).unwrap();
        activity["timestamp"] = json!(jiff::Timestamp::now().to_string());
        activity
    }

    /// The same, under an id that is new.
    pub fn like(&self, name: &str) -> Value {
        let mut activity = self.capture(name);
        activity["id"] = json!(self.state.change(State::next_id));
        activity
    }

    /// `place` is `image` for the one on the connector, and `file` for the one in SharePoint.
    pub fn store(&self, place: &str, bytes: &[u8]) {
        self.state.change(|state| state.files.insert(place.to_owned(), bytes.to_vec()));
    }

    /// What the bridge put in the owner's OneDrive.
    pub fn uploaded(&self) -> Option<Vec<u8>> {
        self.state.lock().files.get("upload").cloned()
    }

    pub fn calls_to(&self, route: &str) -> usize {
        self.state.lock().routes_called.iter().filter(|called| **called == route).count()
    }

    /// Waits for the first activity whose JSON holds `expected`.
    #[track_caller]
    pub fn posted(&self, expected: &str) -> Posted {
        self.state.await_message(|state| &state.posted, |posted| posted.activity.to_string(), 0, expected)
    }

    pub fn press(&self, card: &Posted, title: &str) {
        let actions = card.activity["attachments"][0]["content"]["actions"].as_array().expect("a card");
        let mut press = self.like("06-card-execute");
        press["value"]["action"] = actions.iter().find(|action| action["title"] == title).expect("that button").clone();
        press["replyToId"] = json!(card.id);
        self.hand_over(&press);
    }

    /// The owner's `accept` or `decline` on a file consent card, not yet delivered.
    pub fn consent(&self, card: &Posted, action: &str) -> Value {
        let offer = &card.activity["attachments"][0];
        let upload = json!({
            "name": offer["name"],
            "uploadUrl": format!("{}/personal/upload", self.host.url()),
            "contentUrl": "https://example-my.sharepoint.com/personal/uploaded",
            "uniqueId": "f002",
            "fileType": "png",
        });
        let context = &offer["content"][format!("{action}Context")];
        let mut press = self.like("06-card-execute");
        (press["name"], press["replyToId"]) = (json!("fileConsent/invoke"), json!(card.id));
        press["value"] = json!({ "type": "fileUpload", "action": action, "context": context, "uploadInfo": upload });
        press
    }

    /// One try, as Teams keeps no backlog. The status, if the bridge answered.
    fn post(&self, activity: &Value) -> Option<u16> {
        let port = self.state.lock().bridge_port?;
        bearing(&self.token).send(port, activity.to_string().as_bytes())
    }
}

impl Drop for Teams {
    fn drop(&mut self) {
        assert_rules_kept("Teams", &self.state.lock().violations);
    }
}
