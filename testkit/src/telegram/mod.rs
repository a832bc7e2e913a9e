//! A strict fake of Telegram: the Bot API on one side, the owner's chat on the other.

mod api;
mod contract;
mod rules;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

pub use crate::fake::Fault;
use crate::fake::Host;
use crate::{Observed, unix_time};

pub const OWNER: i64 = 5550100001;
pub const BOT: i64 = 5550100099;
pub const TOKEN: &str = "5550100099:made_up-token_for_the-fake";
pub const WEBHOOK_SECRET: &str = "a-webhook-secret";

/// A synthetic update from `captures/telegram`, dated now.
pub fn capture(name: &str) -> Value {
    let path = format!("{}/captures/telegram/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let mut update: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    if let Some(message) = update.get_mut("message") {
        message["date"] = json!(unix_time());
    }
    update
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub params: Value,
    pub at: Instant,
}

/// A message that the chat shows.
#[derive(Clone, Debug)]
pub struct Sent {
    pub id: i64,
    pub text: String,
    pub file: Option<Vec<u8>>,
    pub params: Value,
    pub at: Instant,
}

impl Sent {
    /// The pieces of text that entities of `kind` cover.
    pub fn styled(&self, kind: &str) -> Vec<String> {
        let units: Vec<u16> = self.text.encode_utf16().collect();
        let entities = self.params["entities"].as_array().into_iter().flatten().filter(|entity| entity["type"] == kind);
        let number = |entity: &Value, key| entity[key].as_u64().unwrap() as usize;
        entities
            .map(|entity| String::from_utf16(&units[number(entity, "offset")..][..number(entity, "length")]).unwrap())
            .collect()
    }

    fn buttons(&self) -> impl Iterator<Item = &Value> {
        let rows = self.params["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
        rows.flat_map(|row| row.as_array().unwrap())
    }

    pub fn labels(&self) -> Vec<&str> {
        self.buttons().map(|button| button["text"].as_str().unwrap()).collect()
    }

    pub fn button(&self, label: &str) -> &str {
        self.buttons().find(|button| button["text"] == label).expect("that button")["callback_data"].as_str().unwrap()
    }
}

#[derive(Default)]
pub struct State {
    is_lenient: bool,
    last_id: i64,
    updates: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    polls: usize,
    webhook: String,
    bridge_port: Option<u16>,
    calls: Vec<Call>,
    sent: Vec<Sent>,
    violations: Vec<String>,
}

impl State {
    /// Above the ids in the captures.
    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        1000 + self.last_id
    }
}

pub struct Telegram {
    host: Host,
    has_webhook: bool,
    state: Arc<Observed<State>>,
}

impl Default for Telegram {
    fn default() -> Self {
        let state: Arc<Observed<State>> = Arc::default();
        let shared = state.clone();
        let host = Host::start(move |routes, faults| api::routes(routes, shared.clone(), faults));
        Self { host, has_webhook: false, state }
    }
}

impl Telegram {
    /// Its settings ask for the webhook.
    pub fn with_webhook(mut self) -> Self {
        self.has_webhook = true;
        self
    }

    /// Takes any call unchecked and keeps no styles, for timing.
    pub fn lenient() -> Self {
        let telegram = Self::default();
        telegram.state.change(|state| state.is_lenient = true);
        telegram
    }

    pub fn url(&self) -> String {
        self.host.url()
    }

    /// Its section of the bridge's settings.
    pub fn settings(&self) -> String {
        let webhook =
            format!("webhook_secret = '{WEBHOOK_SECRET}'\nwebhook_url = 'https://example.com/webhook/telegram'\n");
        format!(
            "[telegram]\nbot_token = '{TOKEN}'\nowner_id = {OWNER}\nchat_id = {OWNER}\napi_base = '{}'\n{}",
            self.url(),
            if self.has_webhook { &webhook } else { "" }
        )
    }

    pub fn go_down(&self) {
        self.host.go_down();
    }

    pub fn come_back(&self) {
        self.host.come_back();
    }

    /// The next calls to `method` fail in these ways.
    pub fn fail(&self, method: &str, faults: impl IntoIterator<Item = Fault>) {
        self.host.faults.add(method, faults);
    }

    pub fn store_file(&self, file_id: &str, bytes: &[u8]) {
        self.state.change(|state| state.files.insert(file_id.to_owned(), bytes.to_vec()));
    }

    /// An update with a message from the owner, not yet delivered.
    pub fn message(&self, text: &str) -> Value {
        let id = self.state.change(State::next_id);
        json!({ "update_id": id, "message": {
            "message_id": id,
            "date": unix_time(),
            "from": { "id": OWNER, "is_bot": false, "first_name": "Owner" },
            "chat": { "id": OWNER, "type": "private" },
            "text": text,
        } })
    }

    /// Queues the updates together, each under a new update id.
    pub fn deliver(&self, updates: impl IntoIterator<Item = Value>) {
        let updates: Vec<Value> = updates.into_iter().collect();
        self.state.change(|state| {
            for mut update in updates {
                update["update_id"] = json!(state.next_id());
                state.updates.push(update);
            }
        });
    }

    pub fn say(&self, text: &str) {
        self.deliver([self.message(text)]);
    }

    pub fn press(&self, on: &Sent, label: &str) {
        let mut update = capture("10-callback-query");
        update["callback_query"]["id"] = json!(self.state.change(State::next_id).to_string());
        update["callback_query"]["data"] = json!(on.button(label));
        update["callback_query"]["message"]["message_id"] = json!(on.id);
        self.deliver([update]);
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

    /// Waits for the `number`th call to `method`, counting from 1.
    #[track_caller]
    pub fn call(&self, method: &str, number: usize) -> Call {
        self.state.await_call(|state| &state.calls, |call| &call.method, method, number)
    }

    /// Waits until the bridge has acknowledged every update.
    #[track_caller]
    pub fn await_acknowledged(&self) {
        self.state.wait(|state| state.updates.is_empty().then_some(())).expect("updates to be acknowledged");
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

impl Drop for Telegram {
    fn drop(&mut self) {
        let state = self.state.lock();
        if !std::thread::panicking() && !state.is_lenient {
            assert_eq!(state.violations, [""; 0], "the Bot API's rules were broken");
            assert_eq!(rules::aiogram_objections(&state.calls), [""; 0]);
        }
    }
}
