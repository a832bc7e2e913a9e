//! A yes or a no to a request, as a command carries it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    /// Also the like of it, until the thread's Codex process ends.
    ApproveForSession,
    Deny,
}
