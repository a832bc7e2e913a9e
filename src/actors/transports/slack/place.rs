//! Where and when, in Slack's terms. A message's `ts` is both its id and its time.

use std::time::Duration;

use jiff::Timestamp;

use super::NAME;
use crate::model::message::Conversation;

/// How far Slack's clock may be behind ours.
const CLOCK_LAG: Duration = Duration::from_secs(60);

/// A channel's top level, or one of its threads. Each is a conversation of its own.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub channel: &'a str,
    /// The `ts` of the thread's root.
    pub thread: Option<&'a str>,
}

impl<'a> Place<'a> {
    /// A root that has replies names itself as its thread, and yet is at the top level.
    pub fn of_message(channel: &'a str, ts: &str, thread_ts: Option<&'a str>) -> Self {
        Self { channel, thread: thread_ts.filter(|root| *root != ts) }
    }

    /// An address is `<channel>` or `<channel>/<thread>`. `None` unless it is in `bound_channel`.
    pub fn of_address(address: &'a str, bound_channel: &str) -> Option<Self> {
        let (channel, thread) =
            address.split_once('/').map_or((address, None), |(channel, root)| (channel, Some(root)));
        (channel == bound_channel).then_some(Self { channel, thread })
    }

    pub fn conversation(self) -> Conversation {
        let address = self.thread.map_or_else(|| self.channel.to_owned(), |root| format!("{}/{root}", self.channel));
        Conversation { transport: NAME.to_owned(), address }
    }
}

pub fn time_of(ts: &str) -> Option<Timestamp> {
    let (seconds, micros) = ts.split_once('.')?;
    Timestamp::new(seconds.parse().ok()?, micros.parse::<i32>().ok()?.checked_mul(1000)?).ok()
}

pub fn ts_of(time: Timestamp) -> String {
    format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
}

/// Earlier than whatever we posted at `time` by our own clock.
pub fn ts_before(time: Timestamp) -> String {
    ts_of(time - CLOCK_LAG)
}
