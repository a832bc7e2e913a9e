//! The activity view: on real Codex runs, on recorded sessions, and in Chromium.

mod live;
mod overlay;
mod panel;

use serde_json::Value;
use testkit::activity::{Overlay, Recorded};
use testkit::bridge::Bridge;

const PROJECT: &str = "/home/owner/my prøject";

/// The overlay on a computer where the bridge was never set up, and an empty session.
fn recorded() -> (Bridge, Recorded, Overlay) {
    let bridge = crate::bridge();
    std::fs::remove_dir_all(bridge.home()).unwrap();
    let session = Recorded::new(&bridge.codex_home(), "first", PROJECT);
    let overlay = Overlay::start(&bridge, PROJECT, 0);
    (bridge, session, overlay)
}

fn texts(event: &Value) -> Vec<&str> {
    event["entries"].as_array().unwrap().iter().map(|entry| entry["text"].as_str().unwrap()).collect()
}
