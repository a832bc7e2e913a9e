//! The bridge behind Slack, which pushes over its socket or to the webhook.

use std::time::{Duration, Instant};

use testkit::bridge::Bridge;
use testkit::slack::{Envelope, Slack};

use crate::Exchange;
use crate::contenders::{Contender, scratch, script};

pub struct ThroughSlack {
    has_webhook: bool,
    bridge: Bridge,
    slack: Slack,
}

impl ThroughSlack {
    pub fn new(has_webhook: bool) -> Self {
        let (slack, mut bridge) =
            (if has_webhook { Slack::lenient().with_webhook() } else { Slack::lenient() }, scratch());
        bridge.set("bridge.mode", "full").add_settings(&slack.settings());
        Self { has_webhook, bridge, slack }
    }
}

impl Contender for ThroughSlack {
    fn name(&self) -> &'static str {
        if self.has_webhook { "Bridge: Slack, Events API" } else { "Bridge: Slack, Socket Mode" }
    }

    fn start(&mut self) -> Duration {
        let began = Instant::now();
        self.bridge.start();
        began.elapsed()
    }

    fn stop(&mut self) {
        self.bridge.stop();
    }

    fn pid(&self) -> u32 {
        self.bridge.pid()
    }

    fn round_trip(&mut self, exchange: &Exchange) -> Duration {
        let Self { has_webhook, bridge, slack } = &*self;
        script(bridge, exchange);
        let (message, earlier, port) = (slack.message(&exchange.prompt), slack.sent().len(), bridge.port());
        let envelope = Envelope::event(&message);
        slack.record(&message);
        let began = Instant::now();
        if *has_webhook {
            assert_eq!(envelope.post_to(port), Some(200));
        } else {
            slack.send(&envelope);
        }
        slack.expect_after(earlier, &exchange.end).at - began
    }
}
