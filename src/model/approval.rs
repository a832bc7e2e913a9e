//! Something that Codex may do only if the owner says so.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::ApprovalCode;
use super::message::Conversation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Approve,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalKind {
    Command,
    Patch,
    Permissions,
    McpTool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub kind: ApprovalKind,
    /// The whole command, diff, permission set or tool call.
    pub subject: String,
    pub cwd: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Waiting,
    Approved,
    Denied,
    /// Its turn or its Codex process ended first.
    Expired,
}

impl From<Decision> for ApprovalState {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Approve => Self::Approved,
            Decision::Deny => Self::Denied,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub code: ApprovalCode,
    pub state: ApprovalState,
    #[serde(flatten)]
    pub request: ApprovalRequest,
    pub conversation: Conversation,
    pub created_at: Timestamp,
    /// When the provider accepted the last chunk of its prompt.
    pub delivered_at: Option<Timestamp>,
}

impl Approval {
    /// Whether an answer without a code, written in `conversation`, can have meant this request.
    pub fn was_shown_before(&self, conversation: &Conversation, written_at: Timestamp) -> bool {
        // Providers date messages in whole seconds.
        let shown_in_time = self.delivered_at.is_some_and(|at| at.as_second() <= written_at.as_second());
        shown_in_time && self.conversation == *conversation
    }
}
