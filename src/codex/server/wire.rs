//! The shapes of app-server's turns and items. Unknown types and fields are tolerated.

use std::path::Path;

use serde::Deserialize;

use crate::codex::images::GeneratedImage;
use crate::codex::turn_error::TurnError;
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
    ImageGeneration(GeneratedImage),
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
    /// An image is saved in `images` if need be, which blocks.
    pub fn into_turn_item(self, images: &Path) -> Option<TurnItem> {
        match self {
            Self::UserMessage { client_id } => Some(TurnItem::Input(client_id)),
            Self::AgentMessage { text, phase, delivery } => TurnItem::said(text, phase.as_deref(), delivery.as_deref()),
            Self::ImageGeneration(image) => image.into_item(images),
            Self::FileChange { .. } | Self::Other => None,
        }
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

    pub fn has_receipt(&self, submission: &SubmissionId) -> bool {
        self.items.iter().any(|item| matches!(item, Item::UserMessage { client_id: Some(id) } if id == submission))
    }

    /// Blocks as [`Item::into_turn_item`] does.
    pub fn into_record(self, images: &Path) -> TurnRecord {
        let end = self.end();
        let items = self.items.into_iter().filter_map(|item| item.into_turn_item(images)).collect();
        TurnRecord { id: self.id, items, end }
    }
}
