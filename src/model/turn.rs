//! Codex threads and turns, and what a turn's end means for the messages in it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::{SessionId, SubmissionId, ThreadId, TurnId};
use super::message::Conversation;
use super::problem::Problem;

/// Ordered from narrowest to widest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}

/// What must outlive a restart for a thread to be resumed as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct ThreadRecord {
    pub id: ThreadId,
    pub sandbox: Sandbox,
}

/// A committed attempt to hand a conversation's messages to Codex.
#[derive(Clone, Debug)]
pub struct Submission {
    pub id: SubmissionId,
    pub session: SessionId,
    pub thread: ThreadId,
    pub conversation: Conversation,
    /// The last turn settled before this was made: a search of Codex's record can stop there.
    pub after_turn: Option<TurnId>,
    pub stop_requested: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnItem {
    /// Codex saved the user message that holds this submission.
    Receipt(SubmissionId),
    /// A user message that is not ours.
    Typed(String),
    Commentary(String),
    Answer(String),
    /// Meant to be read at once, while the turn goes on.
    Interim(String),
    /// An image that Codex generated.
    Image(std::path::PathBuf),
}

impl TurnItem {
    /// Sorts a message from the model. One without a phase counts as an answer, so none is lost.
    pub fn said(text: String, phase: Option<&str>, delivery: Option<&str>) -> Option<Self> {
        match (phase, delivery) {
            _ if text.trim().is_empty() => None,
            (_, Some("async")) => Some(Self::Interim(text)),
            (Some("commentary"), _) => Some(Self::Commentary(text)),
            _ => Some(Self::Answer(text)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Completed,
    Interrupted,
    Failed(Problem),
}

/// A finished turn, whether seen live or read back after a crash.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnRecord {
    pub id: TurnId,
    pub items: Vec<TurnItem>,
    pub end: TurnEnd,
}

/// Why the bridge interrupted a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopCause {
    Owner,
    Stalled(Duration),
    Shutdown,
}

/// What becomes of a submission's messages.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Answered,
    Stopped,
    /// Codex has no record of them, so running them is not running them twice.
    QueuedAgain,
    Attention(Problem),
}

impl Fate {
    pub fn attention(code: &str, message: impl Into<String>) -> Self {
        Self::Attention(Problem::new(code, message, "Codex may have done part of the work, so check before you retry."))
    }

    /// The fate of a turn that was cut short after Codex took its messages.
    pub fn interrupted(cause: Option<StopCause>) -> Self {
        match cause {
            Some(StopCause::Owner) => Self::Stopped,
            Some(StopCause::Stalled(limit)) => Self::Attention(Problem::new(
                "turn_stalled",
                format!("Codex made no progress for {limit:?}, so the turn was stopped."),
                "Check this computer's network, or raise `codex.stall_timeout`.",
            )),
            Some(StopCause::Shutdown) => Self::attention("turn_interrupted", "The bridge shut down during the turn."),
            None => Self::attention("turn_interrupted", "The turn was interrupted before Codex finished."),
        }
    }
}

impl TurnRecord {
    pub fn has_receipt(&self, submission: &SubmissionId) -> bool {
        self.items.iter().any(|item| matches!(item, TurnItem::Receipt(id) if id == submission))
    }

    /// Whether this turn's end is also the outcome of a submission that was aimed at it.
    ///
    /// A start needs no receipt when Codex turned it down or the owner stopped it, since sending it
    /// again would be wrong. One that Codex merged into another's turn counts as a steer.
    pub fn accounts_for(&self, submission: &SubmissionId, is_start: bool, cause: Option<StopCause>) -> bool {
        let was_merged = self.items.iter().any(|item| matches!(item, TurnItem::Receipt(_) | TurnItem::Typed(_)));
        let was_cut_off = self.end == TurnEnd::Interrupted && cause == Some(StopCause::Shutdown);
        self.has_receipt(submission) || (is_start && (cause == Some(StopCause::Owner) || !(was_merged || was_cut_off)))
    }

    /// The fate of the messages that this turn accounts for.
    pub fn fate(&self, cause: Option<StopCause>) -> Fate {
        match &self.end {
            TurnEnd::Completed => Fate::Answered,
            TurnEnd::Interrupted => Fate::interrupted(cause),
            TurnEnd::Failed(problem) => Fate::Attention(problem.clone()),
        }
    }

    pub fn interim_messages(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| match item {
            TurnItem::Interim(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// Every answer of the turn, in order.
    pub fn answer(&self) -> Option<String> {
        let answers: Vec<&str> = self
            .items
            .iter()
            .filter_map(|item| match item {
                TurnItem::Answer(text) => Some(text.as_str()),
                _ => None,
            })
            .collect();
        (!answers.is_empty()).then(|| answers.join("\n\n"))
    }

    pub fn last_commentary(&self) -> Option<&str> {
        self.items.iter().rev().find_map(|item| match item {
            TurnItem::Commentary(text) => Some(text.as_str()),
            _ => None,
        })
    }
}
