//! The threads that sessions get in a chat. A session has at most one on each transport.

use jiff::Timestamp;
use rusqlite::Row;

use super::columns::{self, Time};
use super::{Db, Result};
use crate::model::ids::SessionId;
use crate::model::message::Conversation;

pub struct ChatThread {
    pub conversation: Conversation,
    /// Since when it may have a root that was not recorded.
    pub tried_at: Option<Timestamp>,
    /// The provider's id of its first message.
    pub root: Option<String>,
}

fn read_thread(row: &Row<'_>) -> Result<ChatThread> {
    Ok(ChatThread {
        conversation: columns::conversation(row)?,
        tried_at: row.get::<_, Option<Time>>("tried_at")?.map(|Time(at)| at),
        root: row.get("root")?,
    })
}

impl Db<'_> {
    pub fn chat_thread(&self, Conversation { transport, address }: &Conversation) -> Result<Option<ChatThread>> {
        self.first("SELECT * FROM chat_threads WHERE transport = ? AND address = ?", (transport, address), read_thread)
    }

    pub fn chat_thread_of(&self, session: SessionId, transport: &str) -> Result<Option<Conversation>> {
        let sql = "SELECT * FROM chat_threads WHERE session = ? AND transport = ?";
        self.first(sql, (session, transport), columns::conversation)
    }

    pub fn chat_thread_under(&self, transport: &str, root: &str) -> Result<Option<Conversation>> {
        let sql = "SELECT * FROM chat_threads WHERE transport = ? AND root = ?";
        self.first(sql, (transport, root), columns::conversation)
    }

    /// Mapping it gives it its session.
    pub fn open_chat_thread(&self, beside: &Conversation) -> Result<Conversation> {
        let thread = beside.new_thread();
        let sql = "INSERT INTO chat_threads (transport, address) VALUES (?, ?)";
        self.execute(sql, (&thread.transport, &thread.address)).map(|_| thread)
    }

    /// `None` makes the thread's session get a new one next time.
    pub fn assign_chat_thread(&self, thread: &Conversation, session: Option<SessionId>) -> Result<()> {
        let sql = "UPDATE chat_threads SET session = ? WHERE transport = ? AND address = ?";
        self.execute(sql, (session, &thread.transport, &thread.address)).map(drop)
    }

    pub fn assigned_chat_threads(&self, transport: &str) -> Result<Vec<Conversation>> {
        let sql = "SELECT * FROM chat_threads WHERE transport = ? AND session IS NOT NULL";
        self.rows(sql, [transport], columns::conversation)
    }

    pub fn mapped_chat_threads(&self, transport: &str) -> Result<Vec<ChatThread>> {
        let sql =
            "SELECT chat_threads.* FROM chat_threads JOIN sessions USING (transport, address) WHERE transport = ?";
        self.rows(sql, [transport], read_thread)
    }

    pub fn has_unrecorded_root(&self, transport: &str) -> Result<bool> {
        let sql = "SELECT count(*) FROM chat_threads WHERE transport = ? AND root IS NULL AND tried_at IS NOT NULL";
        Ok(self.count(sql, [transport])? > 0)
    }

    pub fn note_try_at_root(&self, Conversation { transport, address }: &Conversation) -> Result<()> {
        let sql = "UPDATE chat_threads SET tried_at = ? WHERE transport = ? AND address = ? AND tried_at IS NULL";
        self.execute(sql, (Time(self.now), transport, address)).map(drop)
    }

    /// The first root stands.
    pub fn save_root(&self, Conversation { transport, address }: &Conversation, root: &str) -> Result<()> {
        let sql = "UPDATE chat_threads SET root = ? WHERE transport = ? AND address = ? AND root IS NULL";
        self.execute(sql, (root, transport, address)).map(drop)
    }
}
