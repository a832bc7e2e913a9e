//! Something that Codex may do only if the owner says so, or a question that it puts to them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use super::decision::Decision;
use super::ids::{ApprovalCode, SessionId};
use super::message::Conversation;
use super::question::Field;

/// How the owner closed a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Decided(Decision),
    /// The values of a question's fields.
    #[schema(value_type = Object)]
    Answered(serde_json::Map<String, serde_json::Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalKind {
    Command,
    Patch,
    Permissions,
    McpTool,
    Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ApprovalRequest {
    pub kind: ApprovalKind,
    /// The whole command, diff, permission set or tool call.
    pub subject: String,
    pub cwd: Option<String>,
    pub reason: Option<String>,
    /// Whether [`Decision::ApproveForSession`] is offered.
    pub can_last: bool,
    /// What a question asks for. One without fields takes a yes or a no.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Waiting,
    Approved,
    Denied,
    Answered,
    /// Its turn or its Codex process ended first, or it was settled at the desk.
    Expired,
}

impl From<&Verdict> for ApprovalState {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Decided(Decision::Deny) => Self::Denied,
            Verdict::Decided(_) => Self::Approved,
            Verdict::Answered(_) => Self::Answered,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Approval {
    pub code: ApprovalCode,
    pub state: ApprovalState,
    pub verdict: Option<Verdict>,
    pub session: SessionId,
    #[serde(flatten)]
    pub request: ApprovalRequest,
    pub conversation: Conversation,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When the provider accepted the last chunk of its prompt.
    #[schema(value_type = Option<String>, format = DateTime)]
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
