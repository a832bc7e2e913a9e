//! A session: one Codex thread, and the conversation that is mapped to it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::{SessionId, ThreadId};
use super::message::Conversation;
use super::turn::ThreadRecord;

/// Each may have a Codex process.
pub const MAX_LIVE_SESSIONS: usize = 32;
/// Attached sessions are always live, so they may take only part of the room.
pub const MAX_ATTACHED_SESSIONS: usize = 16;

#[derive(Clone, Debug)]
pub struct SessionRecord {
    pub id: SessionId,
    /// It serves every conversation that is not mapped to another.
    pub is_shared: bool,
    /// Its thread was started elsewhere, and keeps its own settings.
    pub is_attached: bool,
    /// `None` until Codex has opened it.
    pub thread: Option<ThreadRecord>,
    /// `None` for `codex.cwd`.
    pub cwd: Option<PathBuf>,
    pub title: Option<String>,
    pub home: Option<Conversation>,
    /// Desk turns that ended before this have been mirrored, or came before its home did.
    pub mirrored_to: Timestamp,
    /// Chosen from the chat.
    pub model: Option<String>,
    /// While on the fast model, the one to go back to.
    pub model_before_fast: Option<String>,
}

impl SessionRecord {
    /// Whether the owner wants to hear of turns typed at the desk.
    pub fn is_watched(&self) -> bool {
        self.is_attached && self.home.is_some()
    }
}

/// The part of a command that only the session can do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// A stop that found no turn, and has said so. It ends what was left in the background.
    Stop,
    /// A stop that found the desk's turn or a compaction, and is yet to be answered.
    StopOtherTurn,
    Compact,
    ConfirmRestart,
    /// Say what can be done with the thread that was just attached.
    Introduce,
}

/// A thread as Codex's catalog lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedThread {
    pub id: ThreadId,
    pub title: String,
    pub cwd: PathBuf,
    pub used_at: Timestamp,
}

/// A shorter start of an id could be a word or a number.
const SHORTEST_ID_PREFIX: usize = 8;

impl ListedThread {
    /// The threads that `name` can mean. An id or a whole title outranks a part of a title.
    pub fn named<'a>(name: &str, threads: &'a [Self]) -> Vec<&'a Self> {
        let name = name.to_lowercase();
        let tests: [&dyn Fn(&Self) -> bool; 3] = [
            &|thread| name.len() >= SHORTEST_ID_PREFIX && thread.id.0.starts_with(&name),
            &|thread| thread.title.to_lowercase() == name,
            &|thread| thread.title.to_lowercase().contains(&name),
        ];
        let matches = tests.into_iter().map(|test| threads.iter().filter(|thread| test(thread)).collect::<Vec<_>>());
        matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
    }
}
