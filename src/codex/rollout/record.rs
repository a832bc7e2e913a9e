//! One line of a rollout, in either dialect. Unknown types and fields are tolerated.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codex::images::GeneratedImage;
use crate::codex::turn_error::TurnError;
use crate::model::ids::TurnId;
use crate::model::turn::{TurnEnd, TurnItem};

/// The types of the records that begin and end a turn.
pub const BOUNDARIES: [&str; 3] = ["task_started", "task_complete", "turn_aborted"];

#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    Started,
    Input { text: String, client_id: Option<String> },
    Said(TurnItem),
    Image(GeneratedImage),
    Ended(TurnEnd),
}

pub struct Record {
    /// The older dialect names the turn only at its boundaries.
    pub turn: Option<TurnId>,
    pub what: Happening,
    /// The copy of the last answer that comes with a turn's end.
    pub last_answer: Option<String>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    payload: &'a RawValue,
}

/// What decides how the rest is read. Most payloads are large and of no interest.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    kind: Option<&'a str>,
    turn_id: Option<TurnId>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message {
    message: Option<String>,
    #[serde(default)]
    content: Vec<Block>,
    client_id: Option<String>,
    phase: Option<String>,
    delivery: Option<String>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Completion {
    last_agent_message: Option<String>,
    error: Option<TurnError>,
}

impl Message {
    fn take_text(&mut self) -> String {
        self.message.take().unwrap_or_else(|| self.content.drain(..).filter_map(|block| block.text).collect())
    }
}

fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

pub fn time_of(line: &[u8]) -> Option<Timestamp> {
    #[derive(Deserialize)]
    struct Dated {
        timestamp: Timestamp,
    }
    serde_json::from_slice(line).ok().map(|Dated { timestamp }| timestamp)
}

/// `None` for a line that is of no interest, or damaged.
pub fn parse(line: &[u8]) -> Option<Record> {
    let Line { kind, payload } = serde_json::from_slice(line).ok()?;
    let outer: Head = ["event_msg", "response_item"].contains(&kind).then(|| read(payload))??;
    let turn = outer.turn_id.clone();
    let (head, body) = match outer.item {
        Some(item) if outer.name == "item_completed" => (read(item)?, item),
        _ => (outer, payload),
    };
    let mut last_answer = None;
    let what = match (kind, head.name, head.kind) {
        (_, "image_generation_call" | "image_generation_end", _) | (_, "Extension", Some("image_gen.generation")) => {
            Happening::Image(read(body)?)
        }
        // The model's side repeats each message, and holds injected context besides.
        ("response_item", ..) => return None,
        (_, "task_started", _) => Happening::Started,
        (_, "turn_aborted", _) => Happening::Ended(TurnEnd::Interrupted),
        (_, "task_complete", _) => {
            let Completion { last_agent_message, error } = read(body)?;
            last_answer = last_agent_message;
            Happening::Ended(error.map_or(TurnEnd::Completed, |error| TurnEnd::Failed(error.explain())))
        }
        (_, "user_message" | "UserMessage", _) => {
            let mut message: Message = read(body)?;
            Happening::Input { text: message.take_text(), client_id: message.client_id }
        }
        (_, "agent_message" | "AgentMessage", _) => {
            let mut message: Message = read(body)?;
            Happening::Said(TurnItem::said(message.take_text(), message.phase.as_deref(), message.delivery.as_deref())?)
        }
        _ => return None,
    };
    Some(Record { turn, what, last_answer })
}
