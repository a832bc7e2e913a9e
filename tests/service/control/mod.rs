//! Controlling Codex from a chat: commands, sessions, the desk, questions and the audit trail.

mod audit;
mod desk;
mod models;
mod power;
mod questions;
mod reports;
mod sessions;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::{eventually, process};

/// A command that is still running when its turn ends.
fn in_the_background(command: &str) -> Step {
    Step::call("exec_command", &json!({ "cmd": command, "login": false, "yield_time_ms": 250 }))
}

#[track_caller]
fn await_process(parent: u32, command: &str) -> u32 {
    eventually(command, || process::descendants(parent).into_iter().find(|(_, running)| running == command)).0
}

#[track_caller]
fn await_end(pid: u32) {
    eventually("the process to end", || (!process::is_running(pid)).then_some(()));
}

#[track_caller]
fn await_parked(bridge: &Bridge) {
    eventually("Codex to be parked", || process::descendants(bridge.pid()).is_empty().then_some(()));
}
