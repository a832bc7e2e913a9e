//! A strict fake of Slack: the Web API and Socket Mode on one side, the owner's channel on the other.

mod api;
mod contract;
mod events;
mod rules;
mod socket;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

pub use self::events::{Envelope, sign, signed};
pub use self::rules::{check_blocks, shown_text};
use crate::fake::{Fault, Host};
use crate::{Observed, python};

pub const TEAM: &str = "T0EXAMPLE01";
pub const CHANNEL: &str = "C0CONTROL01";
pub const OWNER: &str = "U0OWNER0001";
pub const STRANGER: &str = "U0STRANGER1";
pub const BOT_USER: &str = "U0BRIDGE001";
pub const BOT_ID: &str = "B0BRIDGE001";
pub const BOT_TOKEN: &str = "xoxb-made-up-for-the-fake";
pub const APP_TOKEN: &str = "xapp-made-up-for-the-fake";
pub const SIGNING_SECRET: &str = "example-signing-secret";

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub params: Arc<Value>,
    pub at: Instant,
}

/// A message of the bot's that the channel shows.
#[derive(Clone, Debug)]
pub struct Sent {
    pub ts: String,
    pub thread: Option<String>,
    /// As its blocks show it, and empty for a file.
    pub text: String,
    pub file: Option<Vec<u8>>,
    pub at: Instant,
    params: Arc<Value>,
}

impl Sent {
    pub fn blocks(&self) -> &Value {
        &self.params["blocks"]
    }
}

#[derive(Default)]
pub struct State {
    is_lenient: bool,
    last_micros: u128,
    clock_lag: Duration,
    /// Every message of the channel and its threads.
    history: Vec<Value>,
    /// By id: the announced length and the content.
    files: HashMap<String, (String, Vec<u8>)>,
    tickets: Vec<String>,
    /// Those that have not yet opened a modal.
    triggers: Vec<String>,
    sockets: Vec<socket::Socket>,
    acknowledged: Vec<Value>,
    bridge_port: Option<u16>,
    /// The next reading of history shows nothing yet.
    lags: bool,
    calls: Vec<Call>,
    sent: Vec<Sent>,
    violations: Vec<String>,
}

impl State {
    /// The present time, and never the same twice.
    fn next_ts(&mut self) -> String {
        self.last_micros =
            (SystemTime::UNIX_EPOCH.elapsed().unwrap() - self.clock_lag).as_micros().max(self.last_micros + 1);
        format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000)
    }
}

pub struct Slack {
    host: Host,
    has_webhook: bool,
    state: Arc<Observed<State>>,
}

impl Default for Slack {
    fn default() -> Self {
        let state: Arc<Observed<State>> = Arc::default();
        Self { host: api::serve(state.clone()), has_webhook: false, state }
    }
}

impl Slack {
    /// Its settings ask for the Events API instead of Socket Mode.
    pub fn with_webhook(mut self) -> Self {
        self.has_webhook = true;
        self
    }

    /// Takes any call unchecked and keeps no styles, for timing.
    pub fn lenient() -> Self {
        let slack = Self::default();
        slack.state.change(|state| state.is_lenient = true);
        slack
    }

    /// Its section of the bridge's settings.
    pub fn settings(&self) -> String {
        let (key, secret) =
            if self.has_webhook { ("signing_secret", SIGNING_SECRET) } else { ("app_token", APP_TOKEN) };
        let ids = format!("team_id = '{TEAM}'\nowner_id = '{OWNER}'\nchannel_id = '{CHANNEL}'");
        format!("[slack]\nbot_token = '{BOT_TOKEN}'\n{key} = '{secret}'\n{ids}\napi_base = '{}/api'\n", self.host.url())
    }

    /// The next calls to `method` fail in these ways. `download` and `upload` count as methods.
    pub fn fail(&self, method: &str, faults: impl IntoIterator<Item = Fault>) {
        self.host.faults.add(method, faults);
    }

    /// What happens next is dated that long ago.
    pub fn set_clock_back(&self, lag: Duration) {
        self.state.change(|state| (state.clock_lag, state.last_micros) = (lag, 0));
    }

    pub fn lag_once(&self) {
        self.state.change(|state| state.lags = true);
    }

    /// Returns the file as a message names it.
    pub fn store_file(&self, id: &str, name: &str, bytes: &[u8]) -> Value {
        self.state.change(|state| state.files.insert(id.to_owned(), (bytes.len().to_string(), bytes.to_vec())));
        json!({ "id": id, "name": name, "url_private_download": api::download_url(&self.host.url(), id) })
    }

    /// Says `text`, and waits for a later message that holds `expected`.
    #[track_caller]
    pub fn exchange(&self, text: &str, expected: &str) -> Sent {
        let earlier = self.sent().len();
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

    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.state.lock().calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.state.lock().sent.clone()
    }

    pub fn texts(&self) -> Vec<String> {
        self.state.lock().sent.iter().map(|sent| sent.text.clone()).collect()
    }
}

impl Drop for Slack {
    /// Whatever a test made the bridge send is also put before Slack's own SDK.
    fn drop(&mut self) {
        let state = self.state.lock();
        if std::thread::panicking() || state.is_lenient {
            return;
        }
        assert_eq!(state.violations, [""; 0], "Slack's rules were broken");
        let params = state.calls.iter().map(|call| &call.params);
        let blocks: Vec<&Value> = params.flat_map(|it| rules::list(&it["blocks"]).chain(it.get("view"))).collect();
        if !blocks.is_empty() {
            assert_eq!(python::run("slack_blocks.py", &json!(blocks)), json!([]));
        }
    }
}
