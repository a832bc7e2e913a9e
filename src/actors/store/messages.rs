//! The inbox's rows: admission, holds and attention.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::columns::{self, Json, Name, Time};
use super::{Db, Result};
use crate::model::ids::{MessageKey, SessionId};
use crate::model::media::OutgoingFile;
use crate::model::message::{Content, Conversation, Inbound, JOINING_WINDOW, MessageState, Quoted};
use crate::model::problem::Problem;
use crate::render::notices;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MessageRecord {
    pub key: MessageKey,
    pub conversation: Conversation,
    pub state: MessageState,
    pub session: Option<SessionId>,
    /// Gone once the message is completed.
    #[serde(flatten)]
    pub content: Option<Content>,
    pub problem: Option<Problem>,
    #[schema(value_type = String, format = DateTime)]
    pub sent_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

pub(super) fn read_message(row: &Row<'_>) -> Result<MessageRecord> {
    Ok(MessageRecord {
        key: row.get("key")?,
        conversation: columns::conversation(row)?,
        state: columns::name(row, "state")?,
        session: row.get("session")?,
        content: columns::optional_json(row, "content")?,
        problem: columns::optional_json(row, "problem")?,
        sent_at: columns::time(row, "sent_at")?,
        updated_at: columns::time(row, "updated_at")?,
    })
}

impl Db<'_> {
    pub fn is_known(&self, key: &MessageKey) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM messages WHERE key = ?", [key])? > 0)
    }

    /// Those of `items` that have not been admitted before.
    pub fn unknown<T>(&self, items: Vec<T>, key: impl Fn(&T) -> &MessageKey) -> Result<Vec<T>> {
        let keep = |item| self.is_known(key(&item)).map(|is_known| (!is_known).then_some(item)).transpose();
        items.into_iter().filter_map(keep).collect()
    }

    /// Queues `content` for a turn, or for the running one if `steer`.
    pub fn admit(&self, message: &Inbound, content: &Content, steer: bool) -> Result<()> {
        let quoted = content.quoted.iter().map(|quoted| Quoted { text: self.secrets.mask(&quoted.text), ..*quoted });
        let masked = Content { text: self.secrets.mask(&content.text), quoted: quoted.collect(), ..content.clone() };
        self.insert_message(message, Some(&masked), steer)
    }

    /// Remembers an event that needs no turn, so that it is acted on only once.
    pub fn admit_completed(&self, message: &Inbound) -> Result<()> {
        self.insert_message(message, None, false)
    }

    fn insert_message(&self, message: &Inbound, content: Option<&Content>, steer: bool) -> Result<()> {
        let state = if content.is_some() { MessageState::Admitted } else { MessageState::Completed };
        let ready_at =
            if content.is_some_and(|content| content.continues) { self.now + JOINING_WINDOW } else { self.now };
        let Conversation { transport, address } = &message.conversation;
        let fetching = content.is_some_and(|content| content.attachments.iter().any(|file| file.file_id.is_some()));
        let sent_at = Time(message.sent_at.unwrap_or(self.now));
        let session = content.map(|_| self.session_for(&message.conversation)).transpose()?;
        self.execute(
            "INSERT INTO messages
             (key, session, transport, address, state, steer, fetching, sent_at, ready_at, updated_at, content)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                message.key,
                session.map(|session| session.id),
                transport,
                address,
                Name(state),
                steer,
                fetching,
                sent_at,
                Time(ready_at),
                Time(self.now),
                content.map(Json)
            ],
        )
        .map(drop)
    }

    /// The oldest queued message whose attachments are still at its transport, unless that is `busy`.
    pub fn next_to_fetch(&self, busy: &[String]) -> Result<Option<(MessageKey, String, Content)>> {
        let sql = "SELECT key, transport, content FROM messages WHERE state = 'admitted' AND fetching
                   AND transport NOT IN (SELECT value FROM json_each(?)) ORDER BY seq LIMIT 1";
        self.first(sql, [Json(busy)], |row| {
            Ok((row.get("key")?, row.get("transport")?, columns::json(row, "content")?))
        })
    }

    /// The message may have been stopped in the meantime.
    pub fn save_fetched(&self, key: &MessageKey, content: &Content) -> Result<()> {
        let sql = "UPDATE messages SET content = ?, fetching = 0 WHERE key = ? AND state != 'completed'";
        self.execute(sql, (Json(content), key)).map(drop)
    }

    /// The files of messages that may still run, and of replies that may still be sent.
    pub fn files_in_use(&self) -> Result<HashSet<PathBuf>> {
        let sql = "SELECT content FROM messages WHERE state = 'admitted'
                   UNION ALL SELECT content FROM messages WHERE state = 'attention'
                   UNION ALL SELECT content FROM messages WHERE submission IS NOT NULL";
        let contents: Vec<Content> = self.rows(sql, [], |row| columns::json(row, "content"))?;
        let incoming = contents.into_iter().flat_map(|content| content.attachments).filter_map(|file| file.saved);
        let sql = "SELECT file FROM replies WHERE state IN ('pending', 'queued', 'sending', 'failed', 'unknown')
                   AND file IS NOT NULL";
        let outgoing: Vec<OutgoingFile> = self.rows(sql, [], |row| columns::json(row, "file"))?;
        Ok(incoming.map(|file| file.path).chain(outgoing.into_iter().map(|file| file.path)).collect())
    }

    pub fn message(&self, key: &MessageKey) -> Result<Option<MessageRecord>> {
        self.first("SELECT * FROM messages WHERE key = ?", [key], read_message)
    }

    pub fn queued_count(&self) -> Result<usize> {
        self.count("SELECT count(*) FROM messages WHERE state = 'admitted'", [])
    }

    pub fn queued_for(&self, session: SessionId) -> Result<usize> {
        self.count("SELECT count(*) FROM messages WHERE state = 'admitted' AND session = ?", [session])
    }

    /// Drops the queued messages that a conversation sent to a session, and counts them.
    pub fn drop_queued(&self, session: SessionId, from: &Conversation) -> Result<usize> {
        let queued =
            self.rows("SELECT * FROM messages WHERE state = 'admitted' AND session = ?", [session], read_message)?;
        let dropped = queued.iter().filter(|message| message.conversation == *from);
        dropped.map(|message| self.complete(&message.key).map(|()| 1)).sum()
    }

    /// Sets aside the queued messages that were sent, and last retried, before `time`.
    pub fn set_aside_older(&self, time: Timestamp, problem: &Problem) -> Result<()> {
        let sql =
            "SELECT key, transport, address FROM messages WHERE state = 'admitted' AND max(sent_at, retried_at) < ?
                   ORDER BY transport, address, seq";
        let old =
            self.rows(sql, [Time(time)], |row| Ok((columns::conversation(row)?, row.get::<_, MessageKey>("key")?)))?;
        old.chunk_by(|(one, _), (other, _)| one == other)
            .try_for_each(|run| self.set_aside(&run.iter().map(|(_, key)| key.clone()).collect::<Vec<_>>(), problem))
    }

    pub fn attention_list(&self) -> Result<Vec<MessageRecord>> {
        self.rows("SELECT * FROM messages WHERE state = 'attention' ORDER BY seq", [], read_message)
    }

    /// With `told_last`, only the messages of the conversation's latest notice.
    pub fn attention_in(&self, conversation: &Conversation, told_last: bool) -> Result<Vec<MessageRecord>> {
        let sql =
            "SELECT * FROM messages WHERE state = 'attention' AND transport = ? AND address = ? AND told_last >= ?
                   ORDER BY seq";
        self.rows(sql, (&conversation.transport, &conversation.address, told_last), read_message)
    }

    /// The payload goes; the key stays and still deduplicates.
    pub fn complete(&self, key: &MessageKey) -> Result<()> {
        let sql = "UPDATE messages SET state = 'completed', content = NULL, session = NULL, submission = NULL,
                   held_for = NULL, problem = NULL, updated_at = ? WHERE key = ?";
        self.execute(sql, (Time(self.now), key)).map(drop)
    }

    /// Sets aside messages of one conversation, and tells the owner once for all of them.
    pub fn set_aside(&self, keys: &[MessageKey], problem: &Problem) -> Result<()> {
        let sql = "UPDATE messages SET told_last = 0 WHERE state = 'attention' AND told_last
                   AND (transport, address) = (SELECT transport, address FROM messages WHERE key = ?)";
        self.execute(sql, [keys.first()])?;
        let sql =
            "UPDATE messages SET state = 'attention', submission = NULL, told_last = 1, problem = ?, updated_at = ?
                   WHERE key = ? RETURNING *";
        let problem = self.secrets.mask_problem(problem);
        let mut messages = Vec::new();
        for key in keys {
            messages.extend(self.rows(sql, (Json(&problem), Time(self.now), key), read_message)?);
        }
        // An API caller gets the problem itself.
        let Some(conversation) = messages.first().map(|first| first.conversation.clone()).filter(|to| !to.is_caller())
        else {
            return Ok(());
        };
        let contents: Vec<Content> = messages.into_iter().filter_map(|message| message.content).collect();
        self.notify(&conversation, notices::needs_attention(&contents, &problem))
    }

    pub fn retry(&self, key: &MessageKey) -> Result<()> {
        let sql = "UPDATE messages SET state = 'admitted', steer = 0, attempts = 0, held_for = NULL, problem = NULL,
                   updated_at = ?1, retried_at = ?1 WHERE key = ?2 AND state = 'attention'";
        self.execute(sql, (Time(self.now), key)).map(drop)
    }

    /// No turn can run in `session`. Each chat with a waiting message is told once; an API caller, who would
    /// otherwise wait without a word, has the message set aside.
    pub fn hold_waiting(&self, session: SessionId, problem: &Problem) -> Result<()> {
        let untold = self.rows(
            "SELECT key, transport, address, state FROM messages
             WHERE state = 'admitted' AND session = ?1 AND held_for IS NOT ?2
             UNION ALL
             SELECT key, transport, address, state FROM messages
             WHERE submission IS NOT NULL AND session = ?1 AND held_for IS NOT ?2",
            (session, &problem.code),
            |row| Ok((row.get("key")?, columns::conversation(row)?, columns::name(row, "state")?)),
        )?;
        let mut told = Vec::new();
        for (key, conversation, state) in untold {
            self.execute("UPDATE messages SET held_for = ? WHERE key = ?", (&problem.code, &key))?;
            if conversation.is_caller() {
                if let MessageState::Admitted = state {
                    self.set_aside(&[key], problem)?;
                }
            } else if !told.contains(&conversation) {
                self.notify(&conversation, notices::held(problem))?;
                told.push(conversation);
            }
        }
        Ok(())
    }
}
