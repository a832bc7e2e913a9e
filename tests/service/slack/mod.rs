//! What is particular to Slack. The contract suite covers what all transports share.

mod captures;
mod receiving;
mod sending;
mod threads;

use testkit::bridge::Bridge;
use testkit::slack::Slack;

/// Not yet started. The bridge comes last so that it is dropped first.
fn bound(mode: &str, slack: Slack) -> (Slack, Bridge) {
    let mut bridge = crate::bridge();
    bridge.set("bridge.mode", mode).add_settings(&slack.settings());
    (slack, bridge)
}

fn started_with(slack: Slack) -> (Slack, Bridge) {
    let (slack, mut bridge) = bound("full", slack);
    bridge.start();
    (slack, bridge)
}

fn started() -> (Slack, Bridge) {
    started_with(Slack::default())
}
