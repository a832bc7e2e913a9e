//! What a fake provider offers the contract suite in `tests/service/contract/`, and the benchmark.

use std::time::Instant;

use serde_json::Value;

use crate::bridge::Bridge;
use crate::eventually;
use crate::fake::{Host, Push};

/// Where providers differ. For each difference the suite asserts what happens instead.
pub struct Terms {
    /// The transport's section in the settings, and its actor.
    pub name: &'static str,
    /// The keys of that section that hold secrets. The bridge must not start without any one.
    pub credentials: &'static [&'static str],
    /// The route that sends a text, as [`crate::fake::Faults`] knows it.
    pub send_route: &'static str,
    /// The most UTF-16 units that the bridge puts in one message.
    pub longest_text: usize,
    pub intake: Intake,
    /// What is sent while the bridge is down can be read later, or is posted again. Otherwise it is lost.
    pub keeps_backlog: bool,
    /// A send whose answer was lost can be confirmed. Otherwise it is announced and repeated.
    pub confirms_sends: bool,
    /// The bridge notices an outage within seconds while it only listens. Otherwise its next send does.
    pub outage_shows_when_idle: bool,
}

#[derive(Clone, Copy)]
pub enum Intake {
    /// The bridge connects out, and has no webhook.
    Fetched { max_bytes: usize },
    /// A proof that does not expire leaves a replay to be dropped as a duplicate.
    Webhook { max_bytes: usize, proof_expires: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Owner,
    /// Someone else, in the bound conversation where that can be.
    Stranger,
    /// The owner, outside the bound conversation.
    Elsewhere,
    /// A message of the bridge's own, as the provider would hand it back.
    Ourselves,
}

/// The secret, signature or token on a request to the webhook.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    Valid,
    Wrong,
    Missing,
    /// Asked for only where proofs expire.
    Expired,
}

/// A message that the bridge put in the chat.
#[derive(Clone, Debug)]
pub struct Shown {
    /// As the owner reads it: without escapes, and empty for a file.
    pub text: String,
    pub file: Option<Vec<u8>>,
    pub at: Instant,
}

pub trait Provider {
    fn terms(&self) -> Terms;

    /// Its section of the bridge's settings, with one `key = value` to a line.
    fn settings(&self) -> String;

    fn host(&self) -> &Host;

    /// A new message dated now, not yet delivered. For a webhook, this is the body.
    fn event(&self, origin: Origin, text: &str) -> Value;

    /// The same for a PNG from the owner, which the fake then serves.
    fn picture_event(&self, png: &[u8]) -> Value;

    /// Brings the event to the bridge as the provider would, each time it is called. While the
    /// bridge is away, the event joins the backlog, if there is one.
    fn deliver(&self, event: &Value);

    /// Delivers the event, waits for the bridge's acknowledgement, and keeps no copy to give it again.
    fn hand_over(&self, event: &Value);

    /// Oldest first.
    fn shown(&self) -> Vec<Shown>;

    /// For [`Intake::Webhook`]: the request that carries `body`.
    fn push(&self, _body: &[u8], _proof: Proof) -> Push {
        unreachable!("{} has no webhook", self.terms().name)
    }

    /// For [`Intake::Fetched`]: gives the bridge `length` bytes that are not JSON where it expects
    /// events, and returns once they are on their way.
    fn garble(&self, _length: usize) {
        unreachable!("{} has a webhook", self.terms().name)
    }

    /// The bridge listens on this port, which is new at each start, or is away. A provider that
    /// retries its webhooks posts its backlog now.
    fn connect(&self, _port: Option<u16>) {}

    /// Shortens waits that the settings allow to be shortened.
    fn hurry(&self, _bridge: &mut Bridge) {}

    fn say(&self, text: &str) {
        self.deliver(&self.event(Origin::Owner, text));
    }

    /// Waits for a message that holds `expected`, after the first `earlier` ones.
    #[track_caller]
    fn await_shown(&self, earlier: usize, expected: &str) -> Shown {
        let check = || self.shown().into_iter().skip(earlier).find(|shown| shown.text.contains(expected));
        eventually(&format!("a message that holds {expected:?}"), check)
    }

    /// Says `text`, and waits for a later message that holds `expected`.
    #[track_caller]
    fn exchange(&self, text: &str, expected: &str) -> Shown {
        let earlier = self.shown().len();
        self.say(text);
        self.await_shown(earlier, expected)
    }
}
