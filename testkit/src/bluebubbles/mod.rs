//! A strict fake of BlueBubbles Server: its REST API and webhook on one side, the owner's chat on the other.

mod api;
mod contract;
mod messages;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Observed;
use crate::bridge::Bridge;
use crate::contract::Proof;
pub use crate::fake::Fault;
use crate::fake::{Host, assert_rules_kept};

pub const OWNER: &str = "+12025550123";
pub const CHAT: &str = "iMessage;-;+12025550123";
/// It reaches the server only if it is encoded.
pub const PASSWORD: &str = "made-up pass&word+1";
pub const WEBHOOK_SECRET: &str = "made+up/webhook+secret=";

/// What the server has installed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Edition {
    #[default]
    Standard,
    PrivateApi,
    /// The Private API, and played receipts.
    Fork,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `POST /chat/:guid/read`.
    pub route: String,
    pub params: Value,
}

/// A message that the bridge put in the chat.
#[derive(Clone, Debug)]
pub struct Sent {
    pub guid: String,
    /// `[file]` for a file.
    pub text: String,
    pub file: Option<Vec<u8>>,
    pub params: Value,
    pub at: Instant,
}

#[derive(Default)]
struct State {
    is_self_chat: bool,
    garbles_echoes: bool,
    is_macos_26: bool,
    edition: Edition,
    last_id: u64,
    /// The Messages database, of every chat.
    messages: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    /// As registered. Posts go to `webhook_port` all the same.
    webhooks: Vec<Value>,
    webhook_port: Option<u16>,
    calls: Vec<Call>,
    sent: Vec<Sent>,
    violations: Vec<String>,
}

pub struct BlueBubbles {
    host: Host,
    state: Arc<Observed<State>>,
}

impl Default for BlueBubbles {
    fn default() -> Self {
        let state: Arc<Observed<State>> = Arc::default();
        let shared = state.clone();
        Self { host: Host::start(move |routes, faults| api::routes(routes, shared.clone(), faults)), state }
    }
}

/// One try with no retry, as the server makes it. The status, if the bridge answered.
fn post_webhook(state: &Observed<State>, kind: &str, message: &Value) -> Option<u16> {
    let port = state.lock().webhook_port?;
    let event = json!({ "type": kind, "data": messages::reduced(message) });
    contract::push(Proof::Valid).send(port, event.to_string().as_bytes())
}

impl BlueBubbles {
    /// The owner writes to the Mac's own Apple ID, so every message is stored twice.
    pub fn self_chat() -> Self {
        let server = Self::default();
        server.state.change(|state| state.is_self_chat = true);
        server
    }

    /// Its section of the bridge's settings.
    pub fn settings(&self) -> String {
        format!(
            "[bluebubbles]\npassword = '{PASSWORD}'\nwebhook_secret = '{WEBHOOK_SECRET}'\nchat_guid = '{CHAT}'\n\
             owner_handle = '{OWNER}'\napi_base = '{}'\n",
            self.host.url()
        )
    }

    /// Posts webhooks to a running bridge, whose port is new at each start.
    pub fn connect(&self, bridge: &Bridge) {
        self.state.change(|state| state.webhook_port = Some(bridge.port()));
    }

    /// Every webhook is lost from now on.
    pub fn disconnect(&self) {
        self.state.change(|state| state.webhook_port = None);
    }

    /// In a self-chat, the copy of what the bridge sends comes back with other words.
    pub fn garble_echoes(&self, garbles: bool) {
        self.state.change(|state| state.garbles_echoes = garbles);
    }

    pub fn install(&self, edition: Edition) {
        self.state.change(|state| state.edition = edition);
    }

    /// The chat's GUID begins with `any` from now on.
    pub fn upgrade_macos(&self) {
        self.state.change(State::rename_chat);
    }

    /// The next calls to `route`, such as `POST /message/text`, fail in these ways.
    pub fn fail(&self, route: &str, faults: impl IntoIterator<Item = Fault>) {
        self.host.faults.add(route, faults);
    }

    /// A message from the owner, not yet delivered.
    pub fn message(&self, text: &str) -> Value {
        self.state.change(|state| state.new_message(text))
    }

    /// A file on the Mac, to be listed under a message's `attachments`.
    pub fn attachment(&self, name: &str, mime: &str, bytes: &[u8]) -> Value {
        self.state.change(|state| state.new_attachment(name, mime, bytes))
    }

    /// Puts a message in the database, or replaces it there, with no webhook.
    pub fn store(&self, message: &Value) {
        self.state.change(|state| state.store(message));
    }

    /// The same for many that are new.
    pub fn store_all(&self, messages: Vec<Value>) {
        self.state.change(|state| state.messages.extend(messages));
    }

    /// Posts an event such as `updated-message`, and returns the bridge's status.
    pub fn post(&self, kind: &str, message: &Value) -> Option<u16> {
        post_webhook(&self.state, kind, message)
    }

    /// Stores a message and posts it. Returns once the bridge has answered.
    #[track_caller]
    pub fn deliver(&self, message: &Value) {
        for copy in self.state.change(|state| state.store_with_twin(message)) {
            assert_eq!(self.post("new-message", &copy).unwrap_or(200), 200, "the webhook was refused");
        }
    }

    #[track_caller]
    pub fn say(&self, text: &str) {
        self.deliver(&self.message(text));
    }

    /// Says `text`, and waits for a later message that holds `expected`.
    #[track_caller]
    pub fn exchange(&self, text: &str, expected: &str) -> Sent {
        let earlier = self.state.lock().sent.len();
        self.say(text);
        self.expect_after(earlier, expected)
    }

    #[track_caller]
    pub fn expect(&self, expected: &str) -> Sent {
        self.expect_after(0, expected)
    }

    #[track_caller]
    pub fn expect_after(&self, earlier: usize, expected: &str) -> Sent {
        self.state.await_message(|state| &state.sent, |sent| sent.text.clone(), earlier, expected)
    }

    /// Waits for the `number`th call to `route`, counting from 1.
    #[track_caller]
    pub fn call(&self, route: &str, number: usize) -> Call {
        self.state.await_call(|state| &state.calls, |call| &call.route, route, number)
    }

    pub fn webhooks(&self) -> Vec<Value> {
        self.state.lock().webhooks.clone()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().calls.clone()
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.state.lock().sent.clone()
    }

    pub fn texts(&self) -> Vec<String> {
        self.sent().into_iter().map(|sent| sent.text).collect()
    }
}

impl Drop for BlueBubbles {
    fn drop(&mut self) {
        assert_rules_kept("BlueBubbles", &self.state.lock().violations);
    }
}
