//! The bridge behind any fake provider, and with every transport on at once.

use std::time::{Duration, Instant};

use testkit::bridge::Bridge;
use testkit::contract::{Origin, Provider};
use testkit::process::resident_mib;

use crate::Exchange;
use crate::contenders::{Contender, scratch, script};
use crate::report::table;

const SETTLING: Duration = Duration::from_secs(2);

pub fn idle_memory() {
    let chats = testkit::providers::all(false);
    let mut bridge = scratch();
    chats.iter().for_each(|chat| bridge.add_settings(&chat.settings()));
    bridge.set("bridge.mode", "full").start();
    let idle_mib = || {
        std::thread::sleep(SETTLING);
        resident_mib(bridge.pid())
    };
    let at_start = idle_mib();
    for chat in &chats {
        chat.connect(Some(bridge.port()));
        chat.exchange("hello", "echo: hello");
    }
    let title = format!("Own idle RSS with {} transports on (target: 20 MiB)", chats.len());
    table(&title, "MiB", [("After the start", at_start), ("After a round trip on each", idle_mib())]);
}

pub struct Through {
    name: &'static str,
    bridge: Bridge,
    chat: Box<dyn Provider>,
}

impl Through {
    pub fn new(name: &'static str, chat: impl Provider + 'static) -> Self {
        let mut bridge = scratch();
        bridge.set("bridge.mode", "full").add_settings(&chat.settings());
        Self { name, bridge, chat: Box::new(chat) }
    }
}

impl Contender for Through {
    fn name(&self) -> &'static str {
        self.name
    }

    fn start(&mut self) -> Duration {
        let began = Instant::now();
        self.bridge.start();
        self.chat.connect(Some(self.bridge.port()));
        began.elapsed()
    }

    fn stop(&mut self) {
        self.bridge.stop();
    }

    fn pid(&self) -> u32 {
        self.bridge.pid()
    }

    fn round_trip(&mut self, exchange: &Exchange) -> Duration {
        script(&self.bridge, exchange);
        let (event, earlier) = (self.chat.event(Origin::Owner, &exchange.prompt), self.chat.shown().len());
        let began = Instant::now();
        self.chat.deliver(&event);
        self.chat.await_shown(earlier, &exchange.end).at - began
    }
}
