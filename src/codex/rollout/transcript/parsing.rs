//! A line as a record, with as little of it parsed as its type allows.

use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::codex::rollout::lines::HEAD_BYTES;

/// With each turn's context, these come often and have many fields, of which [`Vitals`] are all that is used.
const BOOKKEEPING: [&str; 3] = ["token_count", "task_started", "thread_settings_applied"];

/// What a line's first bytes tell. A part that they do not show is empty.
pub struct Head<'a> {
    pub kind: &'a str,
    /// The payload's type.
    pub name: &'a str,
    rest: &'a [u8],
}

impl<'a> Head<'a> {
    pub fn of(line: &'a [u8]) -> Self {
        let (kind, rest) = string_after(&line[..line.len().min(HEAD_BYTES)], br#""type":""#).unwrap_or_default();
        let (name, rest) = string_after(rest, br#""payload":{"type":""#).unwrap_or_default();
        Self { kind, name, rest }
    }

    pub fn call_id(&self) -> Option<&'a str> {
        Some(string_after(self.rest, br#""call_id":""#)?.0)
    }
}

#[derive(Deserialize)]
pub struct Record<Payload = Value> {
    pub timestamp: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    pub payload: Payload,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Vitals {
    r#type: Value,
    model: Value,
    effort: Value,
    collaboration_mode: Value,
    info: Option<Usage>,
}

#[derive(Deserialize, Serialize)]
struct Usage {
    total_token_usage: Total,
}

#[derive(Deserialize, Serialize)]
struct Total {
    total_tokens: u64,
}

pub fn record(head: &Head<'_>, line: &[u8]) -> Option<Record> {
    if head.kind != "turn_context" && !BOOKKEEPING.contains(&head.name) {
        return serde_json::from_slice(line).ok();
    }
    let Record::<Vitals> { timestamp, kind, payload } = serde_json::from_slice(line).ok()?;
    Some(Record { timestamp, kind, payload: json!(payload) })
}

/// The text from the first `opening` to the next quote, and what follows it.
fn string_after<'a>(bytes: &'a [u8], opening: &[u8]) -> Option<(&'a str, &'a [u8])> {
    let rest = &bytes[memmem::find(bytes, opening)? + opening.len()..];
    let (text, rest) = rest.split_at(memchr::memchr(b'"', rest)?);
    Some((str::from_utf8(text).ok()?, rest))
}
