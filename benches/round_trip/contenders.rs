//! Bare Codex, and the bridge through each of its interfaces. Each has its own Codex home and model.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use testkit::bridge::Bridge;
use testkit::codex::BareCodex;
use testkit::model::Step;
use testkit::telegram::Telegram;

use crate::Exchange;

const WEBHOOK_SECRET: &str = "a-webhook-secret";
const AUTHORITY: [&str; 7] = ["AGENTS", "SOUL", "USER", "SOURCE_RULES", "TOOLS", "IDENTITY", "WORKFLOW_AUTO"];

pub trait Contender {
    fn name(&self) -> &'static str;
    /// Returns how long it took until it could hear a message.
    fn start(&mut self) -> Duration;
    fn stop(&mut self);
    fn pid(&self) -> u32;
    fn round_trip(&mut self, exchange: &Exchange) -> Duration;
}

pub fn scratch() -> Bridge {
    Bridge::new(env!("CARGO_BIN_EXE_codex-bridge"))
}

pub fn script(scratch: &Bridge, exchange: &Exchange) {
    scratch.model.forget_requests();
    scratch.model.script([Step::say(&exchange.answer)]);
}

/// From `spawn` to the next poll.
pub fn time_to_poll(chat: &Telegram, spawn: impl FnOnce()) -> Duration {
    let polls = chat.calls().iter().filter(|call| call.method == "getUpdates").count();
    let began = Instant::now();
    spawn();
    chat.call("getUpdates", polls + 1).at - began
}

/// From `send` until the chat shows the answer's end.
pub fn time_to_answer(chat: &Telegram, exchange: &Exchange, send: impl FnOnce(Value)) -> Duration {
    let (update, earlier) = (chat.message(&exchange.prompt), chat.sent().len());
    let began = Instant::now();
    send(update);
    chat.expect_after(earlier, &exchange.end).at - began
}

pub struct Bare {
    running: Option<(BareCodex, Value)>,
    authority: Map<String, Value>,
    scratch: Bridge,
}

impl Default for Bare {
    fn default() -> Self {
        let scratch = scratch();
        let section = |(number, name)| {
            let text = std::fs::read_to_string(scratch.home().join(format!("authority/{name}.md"))).unwrap();
            (format!("authority_{number}_{name}"), json!({ "kind": "application", "value": text.trim() }))
        };
        Self { running: None, authority: (1..).zip(AUTHORITY).map(section).collect(), scratch }
    }
}

impl Bare {
    /// Ends Codex, and returns how long a new one took to open the same thread.
    pub fn resume(&mut self) -> Duration {
        let thread = self.running.take().unwrap().1;
        std::thread::sleep(crate::PAUSE);
        let began = Instant::now();
        let mut codex = BareCodex::start(&self.scratch.codex_home());
        codex.call("thread/resume", &json!({ "threadId": thread, "excludeTurns": true }));
        self.running = Some((codex, thread));
        began.elapsed()
    }
}

impl Contender for Bare {
    fn name(&self) -> &'static str {
        "Bare Codex"
    }

    fn start(&mut self) -> Duration {
        let began = Instant::now();
        let mut codex = BareCodex::start(&self.scratch.codex_home());
        let thread = codex.call("thread/start", &json!({ "cwd": self.scratch.workspace() }))["thread"]["id"].take();
        self.running = Some((codex, thread));
        began.elapsed()
    }

    fn stop(&mut self) {
        self.running = None;
    }

    fn pid(&self) -> u32 {
        self.running.as_ref().unwrap().0.pid()
    }

    fn round_trip(&mut self, exchange: &Exchange) -> Duration {
        script(&self.scratch, exchange);
        let (codex, thread) = self.running.as_mut().unwrap();
        let input = json!([{ "type": "text", "text": exchange.prompt }]);
        let params = json!({ "threadId": thread, "input": input, "additionalContext": self.authority });
        let began = Instant::now();
        codex.call("turn/start", &params);
        let completed = codex.read_until(r#""method":"turn/completed""#);
        let time = began.elapsed();
        assert_eq!(completed["params"]["turn"]["items"][0]["text"], exchange.answer);
        time
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Polling,
    Webhook,
    Api,
    Cli,
}

impl Interface {
    pub const ALL: [Self; 4] = [Self::Polling, Self::Webhook, Self::Api, Self::Cli];
}

pub struct Ours {
    interface: Interface,
    bridge: Bridge,
    chat: Telegram,
}

impl Ours {
    pub fn new(interface: Interface) -> Self {
        // The strict fake's own checks would be timed too.
        let (chat, mut bridge) = (Telegram::lenient(), scratch());
        bridge.set("bridge.mode", "full").add_settings(&chat.settings());
        if interface == Interface::Webhook {
            bridge.set("telegram.webhook_secret", WEBHOOK_SECRET).set("telegram.webhook_url", "https://example.com/");
        }
        Self { interface, bridge, chat }
    }
}

impl Contender for Ours {
    fn name(&self) -> &'static str {
        match self.interface {
            Interface::Polling => "Bridge: Telegram, polling",
            Interface::Webhook => "Bridge: Telegram, webhook",
            Interface::Api => "Bridge: `POST /ask`",
            Interface::Cli => "Bridge: `codex-bridge ask`",
        }
    }

    fn start(&mut self) -> Duration {
        if self.interface == Interface::Webhook {
            let began = Instant::now();
            self.bridge.start();
            return began.elapsed();
        }
        let time = time_to_poll(&self.chat, || self.bridge.spawn());
        self.bridge.await_listening();
        self.bridge.await_ready();
        time
    }

    fn stop(&mut self) {
        self.bridge.stop();
    }

    fn pid(&self) -> u32 {
        self.bridge.pid()
    }

    fn round_trip(&mut self, exchange: &Exchange) -> Duration {
        let Self { interface, bridge, chat } = &*self;
        script(bridge, exchange);
        let post = |update: Value| {
            let secret = [("x-telegram-bot-api-secret-token", WEBHOOK_SECRET)];
            assert_eq!(bridge.request("/webhook/telegram", Some(update.to_string().as_bytes()), &secret).0, 200);
        };
        let began = Instant::now();
        let answer = match interface {
            Interface::Polling => return time_to_answer(chat, exchange, |update| chat.deliver([update])),
            Interface::Webhook => return time_to_answer(chat, exchange, post),
            Interface::Api => bridge.ask(&exchange.prompt),
            Interface::Cli => bridge.cli_ok(&["ask", &exchange.prompt]),
        };
        let time = began.elapsed();
        assert_eq!(answer.trim_end(), exchange.answer);
        time
    }
}
