//! A rollout as a person may see it.
//!
//! Only records and fields that are named here are shown. What Codex adds in a later version stays
//! hidden, since it may be context that was meant for the model alone.

mod calls;
mod items;
mod media;
mod parsing;
#[cfg(test)]
mod tests;
mod words;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

pub use self::media::Asset;
use self::parsing::{Head, Record};
pub use self::words::owners_words;
use super::history::{Piece, Place};
use super::lines::MAX_LINE_BYTES;
use crate::codex::turn_error::TurnError;
use crate::model::activity::{Entry, Kind, Outcome, Standing, Status};

/// Told from a line's first bytes and never parsed. They are most of a rollout.
const BULK: [&str; 3] = ["compacted", "world_state", "token_usage_record"];
const MODELS_COPIES: [&str; 2] = ["message", "reasoning"];

pub struct Transcript {
    pub standing: Standing,
    /// Those that are new since they were last taken. An attachment's id is its place among all.
    pub assets: Vec<Asset>,
    asset_count: usize,
    entry_count: usize,
    project: String,
    /// By id: this turn's entries, and earlier commands that have not ended.
    known: HashMap<String, Known>,
    /// The call with which Codex waits for an answer.
    question: Option<String>,
    time: Option<String>,
}

struct Known {
    index: usize,
    /// Kept until the entry is final.
    unfinished: Option<Entry>,
}

/// Takes an entry and its place, at which it may replace an earlier form of itself.
type Show<'a> = &'a mut dyn FnMut(usize, Entry);

impl Transcript {
    pub fn new(project: &str) -> Self {
        Self {
            standing: Standing { status: Status::Idle, ..Standing::default() },
            assets: Vec::new(),
            asset_count: 0,
            entry_count: 0,
            project: project.to_owned(),
            known: HashMap::new(),
            question: None,
            time: None,
        }
    }

    pub fn read(&mut self, piece: Piece<'_>, show: Show<'_>) {
        match piece {
            Piece::Gap => self.note("The earlier history is no longer on disk.", show),
            Piece::TooLong => self.note(&format!("A record of over {} MiB is left out.", MAX_LINE_BYTES >> 20), show),
            Piece::Line(place, line) => {
                let head = Head::of(line);
                let record = if self.can_skip(&head) { None } else { parsing::record(&head, line) };
                let Some(Record { timestamp, kind, payload }) = record else { return };
                self.time = timestamp;
                match kind.as_str() {
                    "turn_context" => self.settings(payload),
                    "event_msg" => self.event(payload, &place, show),
                    "response_item" => self.call(payload, &place, show),
                    _ => {}
                }
            }
        }
    }

    fn can_skip(&self, head: &Head<'_>) -> bool {
        match head.kind {
            "response_item" if head.name.ends_with("_output") => {
                head.call_id().is_some_and(|id| self.known.get(id).is_none_or(|known| known.unfinished.is_none()))
            }
            "response_item" => MODELS_COPIES.contains(&head.name),
            kind => BULK.contains(&kind),
        }
    }

    fn settings(&mut self, mut context: Value) {
        let effort = take(&mut context, "/effort");
        self.standing.info.effort =
            effort.or_else(|| take(&mut context, "/collaboration_mode/settings/reasoning_effort"));
        self.standing.info.model = take(&mut context, "/model");
    }

    fn event(&mut self, mut event: Value, place: &Place, show: Show<'_>) {
        match event["type"].as_str().unwrap_or_default() {
            "task_started" => self.turn_changed(Status::Working, show),
            "task_complete" => {
                self.turn_changed(Status::Idle, show);
                if let Ok(error) = TurnError::deserialize(&event["error"]) {
                    self.put(None, Entry::new(Kind::Activity, error.explain().message).ended(Outcome::Failed), show);
                }
            }
            "turn_aborted" => {
                self.turn_changed(Status::Interrupted, show);
                self.note("The turn was interrupted.", show);
            }
            "token_count" => {
                let tokens = event["info"]["total_token_usage"]["total_tokens"].as_u64();
                self.standing.info.tokens = tokens.or(self.standing.info.tokens);
            }
            "item_completed" => self.item(event["item"].take(), true, place, show),
            "item_started" | "item_updated" => self.item(event["item"].take(), false, place, show),
            name if items::LEGACY_EVENTS.contains(&name) => self.item(event, true, place, show),
            _ => {}
        }
    }

    fn item(&mut self, mut item: Value, is_final: bool, place: &Place, show: Show<'_>) {
        let id = take(&mut item, "/call_id").or_else(|| take(&mut item, "/id"));
        let media = media::described(&item);
        let Some(mut entry) = items::entry(item, &self.project) else { return };
        self.attach(&mut entry, media, place);
        if !is_final && entry.kind == Kind::Action {
            entry.outcome = Some(Outcome::Running);
        }
        if !entry.text.trim_start().is_empty() || !entry.attachments.is_empty() {
            self.put(id, entry, show);
        }
    }

    /// A command that is still running, and in the older dialect any tool, shows only here.
    fn call(&mut self, mut call: Value, place: &Place, show: Show<'_>) {
        let id = take(&mut call, "/call_id").or_else(|| take(&mut call, "/id"));
        let known = id.as_ref().and_then(|id| self.known.get_mut(id));
        match (call["type"].as_str().unwrap_or_default(), known) {
            ("function_call_output" | "custom_tool_call_output", Some(known)) => {
                let Some(started) = known.unfinished.take() else { return };
                let has_later_entries = known.index + 1 < self.entry_count;
                let media = if calls::shows_output(&started) { media::described(&call) } else { Vec::new() };
                let mut entry = calls::finished(started, call["output"].take(), has_later_entries);
                self.attach(&mut entry, media, place);
                if self.question.take_if(|question| Some(&*question) == id.as_ref()).is_some() {
                    self.standing.status = Status::Working;
                }
                self.put(id, entry, show);
            }
            ("function_call" | "custom_tool_call" | "local_shell_call", None) => {
                let Some(entry) = calls::started(call) else { return };
                if entry.text == calls::QUESTION {
                    (self.question, self.standing.status) = (id.clone(), Status::NeedsInput);
                }
                self.put(id, entry, show);
            }
            _ => {}
        }
    }

    fn attach(&mut self, entry: &mut Entry, media: Vec<media::Described>, place: &Place) {
        for (position, described) in media.into_iter().enumerate() {
            entry.attachments.push(described.with_id(self.asset_count));
            self.assets.push(Asset { place: place.clone(), position });
            self.asset_count += 1;
        }
    }

    /// A turn whose process was killed never ends, so a start also closes what was running.
    fn turn_changed(&mut self, status: Status, show: Show<'_>) {
        for Known { index, unfinished } in self.known.values_mut() {
            if let Some(entry) = unfinished.as_mut().filter(|entry| entry.outcome == Some(Outcome::Running)) {
                entry.outcome = Some(Outcome::Interrupted);
                show(*index, entry.clone());
            }
        }
        self.known.retain(|_, known| match &known.unfinished {
            Some(entry) if entry.outcome == Some(Outcome::Background) => true,
            _ => status != Status::Working,
        });
        (self.question, self.standing.status, self.standing.last_activity) = (None, status, self.time.clone());
    }

    fn note(&mut self, text: &str, show: Show<'_>) {
        self.put(None, Entry::new(Kind::Activity, text), show);
    }

    fn put(&mut self, id: Option<String>, mut entry: Entry, show: Show<'_>) {
        let index = id.as_ref().and_then(|id| self.known.get(id)).map_or(self.entry_count, |known| known.index);
        self.entry_count = self.entry_count.max(index + 1);
        entry.timestamp.clone_from(&self.time);
        self.standing.last_activity.clone_from(&self.time);
        if let Some(id) = id {
            let is_unfinished = matches!(entry.outcome, Some(Outcome::Running | Outcome::Background));
            self.known.insert(id, Known { index, unfinished: is_unfinished.then(|| entry.clone()) });
        }
        show(index, entry);
    }
}

/// Moves out the string at `pointer`, which may be megabytes long.
fn take(value: &mut Value, pointer: &str) -> Option<String> {
    match pointer[1..].split('/').try_fold(value, |value, key| value.get_mut(key))? {
        Value::String(text) => Some(std::mem::take(text)),
        _ => None,
    }
}

fn text(value: &mut Value, pointer: &str) -> String {
    take(value, pointer).unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the texts in a list of strings or content blocks.
fn joined(content: &Value, separator: &str) -> String {
    let texts = list(content).iter().filter_map(|block| block.as_str().or(block["text"].as_str()));
    content.as_str().map_or_else(|| texts.collect::<Vec<_>>().join(separator), str::to_owned)
}
