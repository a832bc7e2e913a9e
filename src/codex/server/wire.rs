//! The shapes of app-server's turns and items. Unknown types and fields are tolerated.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::codex::images::GeneratedImage;
use crate::codex::turn_error::TurnError;
use crate::model::ids::{SubmissionId, ThreadId, TurnId};
use crate::model::readings::{Context, UsageLimit};
use crate::model::tuning::ListedModel;
use crate::model::turn::{TurnEnd, TurnItem, TurnRecord};
use crate::prompt::Prompt;

/// A prompt's sections, as `additionalContext`.
pub fn context(prompt: &Prompt) -> Map<String, Value> {
    let kinds = [("application", &prompt.authority), ("untrusted", &prompt.untrusted)];
    let entry = |kind, (name, text): &(String, String)| (name.clone(), json!({ "kind": kind, "value": text }));
    kinds.into_iter().flat_map(|(kind, sections)| sections.iter().map(move |section| entry(kind, section))).collect()
}

#[derive(Clone, Deserialize)]
pub struct Identified<Id> {
    pub id: Id,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct Turn {
    pub id: TurnId,
    status: String,
    error: Option<TurnError>,
    #[serde(default)]
    pub items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    UserMessage {
        client_id: Option<String>,
        #[serde(default)]
        content: Vec<Block>,
    },
    AgentMessage {
        text: String,
        phase: Option<String>,
        delivery: Option<String>,
        questions: Option<Vec<IgnoredAny>>,
    },
    CommandExecution {
        id: String,
        command: String,
        exit_code: Option<i32>,
        status: String,
    },
    McpToolCall {
        server: String,
        tool: String,
    },
    WebSearch {
        query: String,
    },
    SubAgentActivity {
        agent_thread_id: ThreadId,
    },
    CollabAgentToolCall {
        receiver_thread_ids: Vec<ThreadId>,
    },
    ContextCompaction {},
    FileChange {
        id: String,
        changes: Vec<FileChange>,
    },
    ImageGeneration(GeneratedImage),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Block {
    text: Option<String>,
}

#[derive(Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    pub diff: String,
}

#[derive(Deserialize)]
pub struct ChangeKind {
    #[serde(rename = "type")]
    pub name: String,
    pub move_path: Option<String>,
}

impl Item {
    /// The submission that it holds, if it is a message of ours.
    pub fn receipt(&self) -> Option<SubmissionId> {
        let Self::UserMessage { client_id, .. } = self else { return None };
        SubmissionId::recognise(client_id.as_ref()?)
    }

    /// An image is saved in `images` if need be, which blocks.
    pub fn into_turn_item(self, images: &Path) -> Option<TurnItem> {
        if let Some(id) = self.receipt() {
            return Some(TurnItem::Receipt(id));
        }
        match self {
            Self::UserMessage { content, .. } => {
                Some(TurnItem::Typed(content.into_iter().filter_map(|block| block.text).collect()))
            }
            Self::AgentMessage { text, phase, delivery, .. } => {
                TurnItem::said(text, phase.as_deref(), delivery.as_deref())
            }
            Self::ImageGeneration(image) => image.into_item(images),
            _ => None,
        }
    }

    /// What Codex does by it, for a turn's timeline.
    pub fn action(&self, has_ended: bool) -> Option<String> {
        Some(match (self, has_ended) {
            (Self::CommandExecution { command, .. }, false) => format!("Command: {command}"),
            (Self::CommandExecution { exit_code: Some(code), .. }, true) => format!("Command ended with {code}"),
            (Self::CommandExecution { status, .. }, true) => format!("Command {status}"),
            (Self::FileChange { changes, .. }, false) => format!("Patch to {} file(s)", changes.len()),
            (Self::McpToolCall { server, tool }, false) => format!("Tool: {server}.{tool}"),
            (Self::WebSearch { query }, true) => format!("Web search: {query}"),
            (Self::ContextCompaction {}, true) => "History compacted".to_owned(),
            _ => return None,
        })
    }
}

impl Turn {
    pub fn end(&self) -> TurnEnd {
        match self.status.as_str() {
            "completed" => TurnEnd::Completed,
            "failed" => TurnEnd::Failed(self.error.as_ref().unwrap_or(&TurnError::default()).explain()),
            _ => TurnEnd::Interrupted,
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.status == "inProgress"
    }

    pub fn has_receipt(&self, submission: &SubmissionId) -> bool {
        self.items.iter().any(|item| item.receipt().as_ref() == Some(submission))
    }

    /// Blocks as [`Item::into_turn_item`] does.
    pub fn into_record(self, images: &Path) -> TurnRecord {
        let end = self.end();
        let items = self.items.into_iter().filter_map(|item| item.into_turn_item(images)).collect();
        TurnRecord { id: self.id, items, end }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    last: Tokens,
    model_context_window: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    total_tokens: u64,
}

impl From<TokenUsage> for Context {
    fn from(usage: TokenUsage) -> Self {
        Self { used: usage.last.total_tokens, window: usage.model_context_window }
    }
}

#[derive(Deserialize)]
pub struct RateLimits {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    used_percent: f64,
    window_duration_mins: Option<i64>,
    resets_at: Option<i64>,
}

impl From<RateLimits> for Vec<UsageLimit> {
    fn from(RateLimits { primary, secondary }: RateLimits) -> Self {
        let limit = |window: Window| UsageLimit {
            used_percent: window.used_percent,
            minutes: window.window_duration_mins,
            resets_at: window.resets_at.and_then(|second| Timestamp::from_second(second).ok()),
        };
        primary.into_iter().chain(secondary).map(limit).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    id: String,
    hidden: bool,
    default_reasoning_effort: String,
    supported_reasoning_efforts: Vec<Effort>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Effort {
    reasoning_effort: String,
}

impl From<Model> for ListedModel {
    fn from(model: Model) -> Self {
        let efforts = model.supported_reasoning_efforts.into_iter().map(|effort| effort.reasoning_effort).collect();
        Self { id: model.id, is_hidden: model.hidden, efforts, default_effort: model.default_reasoning_effort }
    }
}
