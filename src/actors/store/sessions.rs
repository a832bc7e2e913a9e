//! Sessions, their threads, and which conversation leads to which.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Params, Row};

use super::columns::{self, Name, Time};
use super::{Db, Result};
use crate::model::ids::{SessionId, ThreadId, TurnId};
use crate::model::message::Conversation;
use crate::model::readings::Readings;
use crate::model::session::{ListedThread, SessionRecord};
use crate::model::turn::{Fate, ThreadRecord};
use crate::render::{buttons, excerpt, notices};

const USES_APP: &str = "uses app";

impl Db<'_> {
    /// Each backend has a shared session of its own, so that neither takes over the other's thread.
    fn backend(&self) -> Result<&'static str> {
        Ok(if self.uses_app()? { "app" } else { "server" })
    }

    /// If so, there is one session, and mappings lie dormant.
    pub fn uses_app(&self) -> Result<bool> {
        Ok(self.fact(USES_APP)?.unwrap_or(false))
    }

    /// After a change of backend, unfinished messages go to the new one's shared session.
    pub fn adopt_backend(&self, uses_app: bool) -> Result<()> {
        let has_changed = self.uses_app()? != uses_app;
        self.set_fact(USES_APP, uses_app)?;
        let sql = "INSERT INTO sessions (shared_on, used_at) SELECT ?1, ?2
                   WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE shared_on = ?1)";
        self.execute(sql, (self.backend()?, Time(self.now)))?;
        if !has_changed {
            return Ok(());
        }
        for id in self.rows("SELECT id FROM submissions", [], |row| row.get(0))? {
            self.settle(&[id], &Fate::attention("backend_changed", "`codex.backend` changed during the turn."))?;
        }
        self.execute("DELETE FROM errands", [])?;
        self.execute("UPDATE messages SET session = ? WHERE session IS NOT NULL", [self.shared_session()?.id]).map(drop)
    }

    fn find_session(&self, sql: &str, params: impl Params) -> Result<Option<SessionRecord>> {
        let backend = self.backend()?;
        self.first(sql, params, |row: &Row<'_>| {
            let sandbox = columns::name(row, "sandbox")?;
            Ok(SessionRecord {
                id: row.get("id")?,
                is_shared: row.get::<_, Option<String>>("shared_on")?.as_deref() == Some(backend),
                is_attached: row.get("attached")?,
                thread: row.get::<_, Option<ThreadId>>("thread_id")?.map(|id| ThreadRecord { id, sandbox }),
                cwd: row.get::<_, Option<String>>("cwd")?.map(PathBuf::from),
                title: row.get("title")?,
                home: columns::optional_conversation(row)?,
                mirrored_to: columns::time(row, "mirrored_to")?,
                model: row.get("model")?,
                model_before_fast: row.get("model_before_fast")?,
            })
        })
    }

    pub fn session(&self, id: SessionId) -> Result<SessionRecord> {
        self.find_session("SELECT * FROM sessions WHERE id = ?", [id])?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    pub fn shared_session(&self) -> Result<SessionRecord> {
        let found = self.find_session("SELECT * FROM sessions WHERE shared_on = ?", [self.backend()?])?;
        found.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    /// Where the conversation's next message goes.
    pub fn session_for(&self, conversation: &Conversation) -> Result<SessionRecord> {
        let Conversation { transport, address } = conversation.seat();
        let sql = "SELECT * FROM sessions WHERE transport = ? AND address = ? AND NOT ?";
        self.find_session(sql, (transport, address, self.uses_app()?))?.map_or_else(|| self.shared_session(), Ok)
    }

    /// Whether the conversation leads elsewhere than to `session`, and has moved on since `time`.
    pub fn has_left(&self, conversation: &Conversation, session: SessionId, time: Timestamp) -> Result<bool> {
        let sql = "SELECT count(*) FROM sessions WHERE id IN (?1, ?2) AND ?1 != ?2 AND used_at >= ?3";
        Ok(self.count(sql, (self.session_for(conversation)?.id, session, Time(time)))? > 0)
    }

    pub fn session_of_thread(&self, thread: &ThreadId) -> Result<Option<SessionRecord>> {
        self.find_session("SELECT * FROM sessions WHERE thread_id = ? AND shared_on IS NOT 'app'", [thread])
    }

    /// A session in `cwd` with the model of `like`. Codex opens its thread for the first message.
    pub fn create_session(&self, like: &SessionRecord, cwd: Option<&Path>, title: Option<&str>) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (cwd, title, model, model_before_fast, used_at) VALUES (?, ?, ?, ?, ?)";
        let (cwd, title) = (cwd.map(Path::to_string_lossy), title.map(|title| excerpt(&self.secrets.mask(title))));
        self.execute(sql, (cwd, title, &like.model, &like.model_before_fast, Time(self.now)))?;
        let id = SessionId(self.transaction.last_insert_rowid());
        // Until then, this is the best guess at its model.
        let tuning = if like.is_attached { None } else { self.readings(like.id)?.tuning };
        self.save_readings(id, &Readings { tuning, ..Readings::default() }).map(|()| id)
    }

    pub fn create_attached_session(&self, thread: &ListedThread) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (attached, thread_id, cwd, title, used_at) VALUES (1, ?, ?, ?, ?)";
        self.execute(sql, (&thread.id, thread.cwd.to_string_lossy(), &thread.title, Time(self.now)))?;
        Ok(SessionId(self.transaction.last_insert_rowid()))
    }

    pub(super) fn watched_sessions(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE attached AND transport IS NOT NULL AND NOT ?";
        self.rows(sql, [self.uses_app()?], |row| row.get(0))
    }

    pub fn watched_count(&self) -> Result<usize> {
        Ok(self.watched_sessions()?.len())
    }

    /// Whatever either of them was mapped to is let go.
    pub fn map(&self, conversation: &Conversation, session: SessionId) -> Result<()> {
        self.vacate(conversation)?;
        self.assign_chat_thread(conversation, Some(session))?;
        let Conversation { transport, address } = conversation.seat();
        let sql = "UPDATE sessions SET transport = ?1, address = ?2, used_at = ?3, mirrored_to = ?3 WHERE id = ?4";
        self.execute(sql, (transport, address, Time(self.now), session)).map(drop)
    }

    pub fn unmap(&self, conversation: &Conversation) -> Result<()> {
        self.retire_buttons_for(buttons::DETACH, conversation)?;
        self.vacate(conversation)
    }

    fn vacate(&self, conversation: &Conversation) -> Result<()> {
        let Conversation { transport, address } = conversation.seat();
        let sql =
            "UPDATE sessions SET transport = NULL, address = NULL, used_at = ? WHERE transport = ? AND address = ?";
        self.execute(sql, (Time(self.now), transport, address)).map(drop)
    }

    pub fn share(&self, session: SessionId) -> Result<()> {
        let (backend, now) = (self.backend()?, Time(self.now));
        self.execute("UPDATE sessions SET shared_on = NULL, used_at = ? WHERE shared_on = ?", (now, backend))?;
        self.execute("UPDATE sessions SET shared_on = ? WHERE id = ?", (backend, session)).map(drop)
    }

    /// With `is_replacement`, the owner hears of it before the next answer in a chat.
    pub fn save_thread(&self, session: SessionId, thread: &ThreadRecord, is_replacement: bool) -> Result<()> {
        let sql = "UPDATE sessions SET thread_id = ?1, sandbox = ?2, replaced = replaced OR ?3
                   WHERE id = ?4 AND (thread_id IS NOT ?1 OR sandbox != ?2)";
        self.execute(sql, (&thread.id, Name(thread.sandbox), is_replacement, session)).map(drop)
    }

    pub(super) fn tell_of_replacement(&self, session: SessionId, chat: &Conversation) -> Result<()> {
        let sql = "UPDATE sessions SET replaced = 0 WHERE id = ? AND replaced";
        if chat.is_caller() || self.execute(sql, [session])? == 0 {
            return Ok(());
        }
        self.notify(chat, notices::THREAD_REPLACED)
    }

    pub fn save_last_turn(&self, session: SessionId, turn: &TurnId) -> Result<()> {
        let sql = "UPDATE sessions SET last_turn = ?, used_at = ? WHERE id = ?";
        self.execute(sql, (turn, Time(self.now), session)).map(drop)
    }

    pub fn save_mirrored_to(&self, session: SessionId, time: Timestamp) -> Result<()> {
        self.execute("UPDATE sessions SET mirrored_to = ? WHERE id = ?", (Time(time), session)).map(drop)
    }

    /// Its thread stays with Codex, and can be attached like any other.
    pub(super) fn forget_sessions_unused_since(&self, time: Timestamp) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE shared_on IS NULL AND transport IS NULL AND used_at < ? AND id NOT IN (
                       SELECT session FROM messages WHERE state = 'admitted'
                       UNION SELECT session FROM messages WHERE state = 'attention'
                       UNION SELECT session FROM submissions)";
        self.execute(sql, [Time(time)]).map(drop)
    }
}
