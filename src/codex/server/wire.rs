//! The shapes of app-server's turns and items. Unknown types and fields are tolerated.

use serde::Deserialize;
use serde_json::Value;

use super::explain;
use crate::model::ids::{SubmissionId, TurnId};
use crate::model::turn::{TurnEnd, TurnItem, TurnRecord};

#[derive(Deserialize)]
pub struct Identified<Id> {
    pub id: Id,
}

#[derive(Deserialize)]
pub struct Turn {
    pub id: TurnId,
    status: String,
    error: Option<TurnError>,
    #[serde(default)]
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    pub message: String,
    /// A string, or an object with one key.
    #[serde(default)]
    pub codex_error_info: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Item {
    UserMessage {
        client_id: Option<SubmissionId>,
    },
    AgentMessage {
        text: String,
        phase: Option<String>,
        delivery: Option<String>,
    },
    FileChange {
        id: String,
        changes: Vec<FileChange>,
    },
    #[serde(other)]
    Other,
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
    pub fn into_turn_item(self) -> Option<TurnItem> {
        match self {
            Self::UserMessage { client_id } => Some(TurnItem::Input(client_id)),
            Self::AgentMessage { text, phase, delivery } => TurnItem::said(text, phase.as_deref(), delivery.as_deref()),
            Self::FileChange { .. } | Self::Other => None,
        }
    }
}

impl From<Turn> for TurnRecord {
    fn from(turn: Turn) -> Self {
        let end = match turn.status.as_str() {
            "completed" => TurnEnd::Completed,
            "failed" => TurnEnd::Failed(explain::failed_turn(&turn.error.unwrap_or_default())),
            _ => TurnEnd::Interrupted,
        };
        Self { id: turn.id, items: turn.items.into_iter().filter_map(Item::into_turn_item).collect(), end }
    }
}
