//! A strict fake of WhatsApp's Cloud API: the Graph API on one side, the owner's chat on the other.

mod api;
mod contract;
mod rules;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::contract::Shown;
use crate::fake::{Host, Push, assert_rules_kept};
use crate::{Observed, unix_time};

pub const NUMBER_ID: &str = "155501000000002";
pub const OWNER: &str = "12025550101";
pub const OWNER_ID: &str = "US.55501000000000000001";
pub const VERIFY_TOKEN: &str = "made-up+verify/token";
const ACCESS_TOKEN: &str = "EAAmadeUpAccessToken";
const APP_SECRET: &str = "made0up0app0secret";

/// A synthetic webhook body from `captures/whatsapp`: its very bytes, but dated now.
pub fn capture(name: &str) -> String {
    let path = format!("{}/captures/whatsapp/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let redate = |line: &str| match line.split('"').collect::<Vec<_>>()[..] {
        [_, "timestamp", _, date, ..] => line.replace(date, &unix_time().to_string()),
        _ => line.to_owned(),
    };
    std::fs::read_to_string(path).unwrap().split_inclusive('\n').map(redate).collect()
}

/// A webhook body for the bound number, with `items` as its messages or statuses.
pub fn notification(field: &str, items: &[Value]) -> Value {
    let metadata = json!({ "display_phone_number": "12025550199", "phone_number_id": NUMBER_ID });
    let value = json!({ "messaging_product": "whatsapp", "metadata": metadata, field: items });
    let entry = json!({ "id": "155501000000001", "changes": [{ "field": "messages", "value": value }] });
    json!({ "object": "whatsapp_business_account", "entry": [entry] })
}

fn signed(body: &[u8], secret: &str) -> Push {
    let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize();
    let header = ("x-hub-signature-256", format!("sha256={}", hex::encode(signature.into_bytes())));
    Push { path: "/webhook/whatsapp".to_owned(), headers: vec![header] }
}

/// What becomes of a send that gets HTTP 200.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fate {
    #[default]
    Delivered,
    /// It is not shown, and a status with this code follows.
    Failed(u32),
    /// The same, and the status is acknowledged before the call is answered.
    FailedEarly(u32),
    /// Not even HTTP 200: a 400 with this code.
    Rejected(u32),
    /// It is shown, and the test posts any statuses.
    Unreported,
}

/// A send that got HTTP 200.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub id: String,
    pub request: Value,
    pub shown: Option<Shown>,
}

impl Accepted {
    /// `error` goes with the status `failed`.
    pub fn status(&self, status: &str, error: Option<u32>) -> Value {
        let mut item = json!({
            "id": self.id,
            "status": status,
            "timestamp": unix_time().to_string(),
            "recipient_id": OWNER,
            "biz_opaque_callback_data": self.request["biz_opaque_callback_data"],
        });
        if let Some(code) = error {
            item["errors"] = json!([{ "code": code, "title": "Made-up failure" }]);
        }
        notification("statuses", &[item])
    }
}

#[derive(Default)]
struct State {
    last_id: u64,
    bridge_port: Option<u16>,
    /// Webhook bodies that have not had their 200.
    backlog: Vec<String>,
    /// By media id: the type and the content.
    media: HashMap<String, (String, Vec<u8>)>,
    media_origin: Option<String>,
    fates: Vec<Fate>,
    accepted: Vec<Accepted>,
    marked_read: Vec<String>,
    callback_url: Option<String>,
    is_account_subscribed: bool,
    violations: Vec<String>,
}

impl State {
    fn next_id(&mut self) -> String {
        self.last_id += 1;
        (1000 + self.last_id).to_string()
    }
}

#[derive(Clone, Default)]
struct Shared {
    state: Arc<Observed<State>>,
    posting: Arc<Mutex<()>>,
}

impl Shared {
    /// Posts the backlog and then `body`, keeping whatever the bridge does not acknowledge.
    fn post(&self, body: Option<&Value>) {
        let _in_order = self.posting.lock().unwrap();
        let (port, mut bodies) = self.state.change(|state| (state.bridge_port, std::mem::take(&mut state.backlog)));
        bodies.extend(body.map(Value::to_string));
        let send = |port, body: &[u8]| signed(body, APP_SECRET).send(port, body);
        // Nothing overtakes a body that found the bridge away, so that any change of order is the bridge's.
        let mut reachable = port;
        bodies.retain(|body| {
            let status = reachable.and_then(|port| send(port, body.as_bytes()));
            reachable = status.and(reachable);
            status != Some(200)
        });
        self.state.change(|state| state.backlog = bodies);
    }
}

pub struct WhatsApp {
    host: Host,
    shared: Shared,
}

impl Default for WhatsApp {
    fn default() -> Self {
        let shared = Shared::default();
        let served = shared.clone();
        Self { host: Host::start(move |routes, faults| api::routes(routes, served.clone(), faults)), shared }
    }
}

impl WhatsApp {
    /// Where Meta would post, once both the app and the account are subscribed.
    pub fn webhook(&self) -> Option<String> {
        let state = self.shared.state.lock();
        state.callback_url.clone().filter(|_| state.is_account_subscribed)
    }

    /// The next sends end in these ways.
    pub fn doom(&self, fates: impl IntoIterator<Item = Fate>) {
        self.shared.state.change(|state| state.fates.extend(fates));
    }

    pub fn store_media(&self, id: &str, mime: &str, bytes: &[u8]) {
        self.shared.state.change(|state| state.media.insert(id.to_owned(), (mime.to_owned(), bytes.to_vec())));
    }

    /// From now on, media are said to be at another server.
    pub fn move_media(&self, origin: String) {
        self.shared.state.change(|state| state.media_origin = Some(origin));
    }

    /// One of the owner's messages, for [`notification`].
    pub fn message(&self, kind: &str, content: &Value) -> Value {
        json!({
            "from": OWNER,
            "from_user_id": OWNER_ID,
            "id": format!("wamid.IN-{}", self.shared.state.change(State::next_id)),
            "timestamp": unix_time().to_string(),
            "type": kind,
            kind: content,
        })
    }

    pub fn press(&self, on: &Accepted, title: &str) {
        let buttons = on.request["interactive"]["action"]["buttons"].as_array().expect("buttons");
        let reply = &buttons.iter().find(|button| button["reply"]["title"] == title).expect("that button")["reply"];
        let press = self.message("interactive", &json!({ "type": "button_reply", "button_reply": reply }));
        self.shared.post(Some(&notification("messages", &[press])));
    }

    /// Waits for the `number`th accepted send, counting from 1.
    #[track_caller]
    pub fn accepted(&self, number: usize) -> Accepted {
        self.shared.state.wait(|state| state.accepted.get(number - 1).cloned()).expect("that send")
    }

    /// The ids of the messages that got the read and typing marks.
    pub fn marked_read(&self) -> Vec<String> {
        self.shared.state.lock().marked_read.clone()
    }
}

impl Drop for WhatsApp {
    fn drop(&mut self) {
        assert_rules_kept("WhatsApp", &self.shared.state.lock().violations);
    }
}
