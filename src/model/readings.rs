//! What a session has seen of its thread, for `/status` and `/debug`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tuning::Tuning;

/// A long turn keeps its first and its latest steps.
pub const MAX_STEPS: usize = 60;
pub const MAX_DIFF_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Tuning(Tuning),
    Context(Context),
    Limits(Vec<UsageLimit>),
    /// Something that Codex did, such as a command.
    Action(String),
    /// All that the running turn has patched so far.
    Diff(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub used: u64,
    pub window: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageLimit {
    pub used_percent: f64,
    pub minutes: Option<i64>,
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// What the thread runs with unless the chat chose otherwise.
    pub tuning: Option<Tuning>,
    pub context: Option<Context>,
    pub limits: Vec<UsageLimit>,
    pub timeline: Timeline,
    /// A turn runs that holds no message of ours.
    pub desk_is_busy: bool,
    /// That turn is a compaction that the chat asked for.
    pub is_compacting: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub steps: Vec<(Timestamp, String)>,
    /// How many were dropped after the first half.
    pub skipped: usize,
}

impl Timeline {
    pub fn push(&mut self, at: Timestamp, step: String) {
        if self.steps.len() == MAX_STEPS {
            self.steps.remove(MAX_STEPS / 2);
            self.skipped += 1;
        }
        self.steps.push((at, step));
    }
}
