//! A strict fake of Sendblue: its API and event stream on one side, the owner's phone on the other.

mod api;
mod list;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Observed;
use crate::bridge::Bridge;
use crate::contract::{Intake, Origin, Provider, Shown, Terms};
use crate::fake::{Fault, Host, assert_rules_kept};

pub const OWNER: &str = "+12025550123";
pub const LINE: &str = "+12025550100";
const KEY: &str = "made-up-key-id";
const SECRET: &str = "made-up-secret-key";

pub const SEND: &str = "POST send-message";
/// The list of incoming messages.
pub const POLL: &str = "GET v2/messages";
pub const STREAM: &str = "GET v2/events";

#[derive(Default)]
struct State {
    last_id: u64,
    /// Of both directions, with the time of their creation, which the API does not show.
    messages: Vec<(Timestamp, Value)>,
    /// By name.
    files: HashMap<String, Vec<u8>>,
    announcements: usize,
    /// A stream ends when this changes.
    stream_generation: usize,
    /// The status and error code of the next sends' answers.
    send_failures: Vec<(&'static str, u32)>,
    list_times: Vec<Instant>,
    calls: Vec<(String, Value)>,
    shown: Vec<(String, Shown)>,
    violations: Vec<String>,
}

impl State {
    fn new_message(&mut self, text: &str, is_outbound: bool) -> Value {
        self.last_id += 1;
        let (now, (from, to)) =
            (format!("{:.3}", Timestamp::now()), if is_outbound { (LINE, OWNER) } else { (OWNER, LINE) });
        json!({
            "message_handle": format!("33333333-AAAA-4BBB-8CCC-{:012}", self.last_id),
            "content": text, "media_url": "", "is_outbound": is_outbound,
            "status": if is_outbound { "QUEUED" } else { "RECEIVED" }, "error_code": null, "service": "iMessage",
            "from_number": from, "to_number": to, "number": OWNER, "sendblue_number": LINE,
            "message_type": "message", "group_id": "", "date_sent": now, "date_updated": now,
        })
    }
}

pub struct Sendblue {
    host: Host,
    state: Arc<Observed<State>>,
}

impl Default for Sendblue {
    fn default() -> Self {
        let state: Arc<Observed<State>> = Arc::default();
        let shared = state.clone();
        Self { host: Host::start(move |routes, faults| api::routes(routes, shared.clone(), faults)), state }
    }
}

impl Sendblue {
    /// A message from the owner with `fields` in place of the usual ones, not yet delivered.
    pub fn message(&self, text: &str, fields: Value) -> Value {
        let mut message = self.state.change(|state| state.new_message(text, false));
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        message
    }

    /// Puts a file on the storage host, and gives its address.
    pub fn store_file(&self, name: &str, bytes: &[u8]) -> String {
        self.state.change(|state| state.files.insert(name.to_owned(), bytes.to_vec()));
        format!("{}/storage/{name}", self.host.url())
    }

    /// Lists a message without an event on the stream.
    pub fn store(&self, message: &Value, created_at: Timestamp) {
        self.state.change(|state| state.messages.push((created_at, message.clone())));
    }

    /// Ends the open streams, as Sendblue does within 15 minutes.
    pub fn rotate_stream(&self) {
        self.state.change(|state| state.stream_generation += 1);
    }

    /// The next send is answered with HTTP 200 and this status.
    pub fn fail_in_the_body(&self, status: &'static str, code: u32) {
        self.state.change(|state| state.send_failures.push((status, code)));
    }

    pub fn last_sent_handle(&self) -> String {
        self.state.lock().shown.last().expect("a sent message").0.clone()
    }

    /// The message that was sent last turns out not to have arrived.
    pub fn fail_afterwards(&self, status: &str, code: u32) {
        self.state.change(|state| {
            let (handle, _) = state.shown.pop().expect("a sent message");
            let (_, message) = state.messages.iter_mut().find(|(_, it)| it["message_handle"] == handle).unwrap();
            (message["status"], message["error_code"]) = (json!(status), json!(code));
        });
    }

    /// The bodies or queries of the calls to a route such as `POST mark-read`.
    pub fn calls(&self, route: &str) -> Vec<Value> {
        self.state.lock().calls.iter().filter(|(called, _)| called == route).map(|(_, it)| it.clone()).collect()
    }

    /// Waits for the `number`th call to `route`, counting from 1.
    #[track_caller]
    pub fn call(&self, route: &str, number: usize) -> Value {
        self.state.await_call(|state| &state.calls, |(called, _)| called, route, number).1
    }
}

impl Provider for Sendblue {
    fn terms(&self) -> Terms {
        Terms {
            name: "sendblue",
            credentials: &["api_key", "api_secret"],
            send_route: SEND,
            longest_text: 6000,
            intake: Intake::Fetched { max_bytes: 32 << 20 },
            keeps_backlog: true,
            confirms_sends: true,
            outage_shows_when_idle: true,
        }
    }

    fn settings(&self) -> String {
        format!(
            "[sendblue]\napi_key = '{KEY}'\napi_secret = '{SECRET}'\nnumber = '{LINE}'\nowner_number = '{OWNER}'\n\
             api_base = '{}'\n",
            self.host.url()
        )
    }

    fn host(&self) -> &Host {
        &self.host
    }

    fn event(&self, origin: Origin, text: &str) -> Value {
        match origin {
            Origin::Owner => self.message(text, json!({})),
            Origin::Stranger => self.message(text, json!({ "from_number": "+12025550199", "number": "+12025550199" })),
            Origin::Elsewhere => self.message(text, json!({ "message_type": "group", "group_id": "a-group" })),
            Origin::Ourselves => self.state.change(|state| state.new_message(text, true)),
        }
    }

    fn picture_event(&self, png: &[u8]) -> Value {
        self.message("", json!({ "media_url": self.store_file("IMG_0001.png", png) }))
    }

    fn deliver(&self, event: &Value) {
        self.store(event, Timestamp::now());
        self.state.change(|state| state.announcements += 1);
    }

    /// There is no acknowledgement, but the bridge polls again only once it has stored the last answer.
    fn hand_over(&self, event: &Value) {
        self.deliver(event);
        self.call(POLL, self.calls(POLL).len() + 3);
        self.state.change(|state| state.messages.retain(|(_, message)| message != event));
    }

    fn shown(&self) -> Vec<Shown> {
        self.state.lock().shown.iter().map(|(_, shown)| shown.clone()).collect()
    }

    fn garble(&self, length: usize) {
        self.host.faults.add(POLL, [Fault::Garbled(length)]);
        self.deliver(&self.message("an odd item", json!({ "service": 7 })));
        self.host.faults.await_spent();
    }

    fn hurry(&self, bridge: &mut Bridge) {
        bridge.set("sendblue.poll_interval", "250ms");
    }
}

impl Drop for Sendblue {
    fn drop(&mut self) {
        assert_rules_kept("Sendblue", &self.state.lock().violations);
    }
}
