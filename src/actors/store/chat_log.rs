//! What a transport remembers of its bound chat: how far it has read, what it saw and what it sent.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use super::columns::{self, Json, Time};
use super::{Db, Result};
use crate::model::ids::MessageKey;
use crate::model::message::{Body, Inbound};
use crate::model::problem::Problem;

/// An echo is dated this close to the message that it copies.
const ECHO_GAP: Duration = Duration::from_secs(5);
/// Until its date is known, a send may show this long after it began.
const SLOWEST_SEND: Duration = Duration::from_secs(20 * 60);
/// This many delivered sends, none of which came back within the delay, show that the chat has no echo.
const SENDS_WITHOUT_ECHO: u32 = 3;
const ECHO_DELAY: Duration = Duration::from_secs(120);
/// How far the provider's clock may be behind ours.
const CLOCK_SLACK: Duration = Duration::from_secs(30);
const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct SeenMessage {
    pub id: String,
    pub is_incoming: bool,
    #[schema(value_type = String, format = DateTime)]
    pub sent_at: Timestamp,
    pub attachments: Vec<String>,
}

/// A send that was about to be made.
#[derive(Clone)]
pub struct RecordedSend {
    id: i64,
    pub fingerprint: String,
    began_at: Timestamp,
    /// Set once the provider has shown it.
    pub message_id: Option<String>,
}

impl RecordedSend {
    /// The provider cannot have dated it any earlier.
    pub fn earliest_date(&self) -> Timestamp {
        self.began_at - CLOCK_SLACK
    }
}

fn read_send(row: &rusqlite::Row<'_>) -> Result<RecordedSend> {
    Ok(RecordedSend {
        id: row.get("id")?,
        fingerprint: row.get("fingerprint")?,
        began_at: columns::time(row, "began_at")?,
        message_id: row.get("message_id")?,
    })
}

impl Db<'_> {
    pub fn cursor(&self, account: &str) -> Result<Option<String>> {
        Ok(self.first("SELECT cursor FROM accounts WHERE name = ?", [account], |row| row.get(0))?.flatten())
    }

    /// The account's first start, which this records, and the date up to which its chat has been read.
    pub fn reading_position(&self, account: &str) -> Result<(Timestamp, Timestamp)> {
        let first_start = self.account(account)?.first_start;
        Ok((first_start, self.cursor(account)?.and_then(|cursor| cursor.parse().ok()).unwrap_or(first_start)))
    }

    /// The conversations in which the owner last wrote, latest first.
    pub fn recent_addresses(&self, transport: &str, limit: u32) -> Result<Vec<String>> {
        let sql = "SELECT address FROM conversations WHERE transport = ? ORDER BY last_seq DESC LIMIT ?";
        self.rows(sql, (transport, limit), |row| row.get(0))
    }

    pub fn note_seen(&self, account: &str, message: &SeenMessage) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO seen_messages (account, id, is_incoming, sent_at) VALUES (?, ?, ?, ?)";
        self.execute(sql, (account, &message.id, message.is_incoming, Time(message.sent_at)))?;
        let sql = "INSERT OR IGNORE INTO seen_attachments (account, id, message_id) VALUES (?, ?, ?)";
        message.attachments.iter().try_for_each(|id| self.execute(sql, (account, id, &message.id)).map(drop))
    }

    pub fn has_seen_message(&self, account: &str, id: &str) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM seen_messages WHERE account = ? AND id = ?", [account, id])? > 0)
    }

    pub fn has_seen_attachment(&self, account: &str, id: &str) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM seen_attachments WHERE account = ? AND id = ?", [account, id])? > 0)
    }

    /// Newest first.
    pub fn latest_seen(&self, account: &str, limit: u32) -> Result<Vec<SeenMessage>> {
        let sql = "SELECT * FROM seen_messages WHERE account = ? ORDER BY sent_at DESC, rowid DESC LIMIT ?";
        self.rows(sql, (account, limit), |row| {
            let id: String = row.get("id")?;
            let sql = "SELECT id FROM seen_attachments WHERE account = ? AND message_id = ? ORDER BY rowid";
            let attachments = self.rows(sql, [account, &id], |row| row.get(0))?;
            Ok(SeenMessage {
                id,
                is_incoming: row.get("is_incoming")?,
                sent_at: columns::time(row, "sent_at")?,
                attachments,
            })
        })
    }

    pub fn record_send(&self, account: &str, fingerprint: &str) -> Result<RecordedSend> {
        let sql = "INSERT INTO sends (account, fingerprint, began_at) VALUES (?, ?, ?) RETURNING *";
        let mut rows = self.rows(sql, (account, fingerprint, Time(self.now)), read_send)?;
        rows.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    pub fn send_since(&self, account: &str, fingerprint: &str, since: Timestamp) -> Result<Option<RecordedSend>> {
        let sql =
            "SELECT * FROM sends WHERE account = ? AND fingerprint = ? AND began_at >= ? ORDER BY id DESC LIMIT 1";
        self.first(sql, (account, fingerprint, Time(since)), read_send)
    }

    /// For a send that certainly did not happen.
    pub fn forget_send(&self, send: &RecordedSend) -> Result<()> {
        self.execute("DELETE FROM sends WHERE id = ? AND echo IS NULL", [send.id]).map(drop)
    }

    /// Ties a send to the message that it became. False if that message is another send's.
    pub fn confirm_send(&self, account: &str, send: &RecordedSend, message: &SeenMessage) -> Result<bool> {
        self.note_seen(account, message)?;
        let sql = "UPDATE sends SET message_id = ?1, shown_at = ?2 WHERE id = ?3 AND NOT EXISTS
                   (SELECT 1 FROM sends WHERE account = ?4 AND fingerprint = ?5 AND message_id = ?1 AND id != ?3)";
        Ok(self.execute(sql, params![message.id, Time(message.sent_at), send.id, account, send.fingerprint])? > 0)
    }

    /// In a chat that is no self-chat, an owner who repeats a reply must still be heard. Judged as of
    /// a message's own date, since the echoes of later sends may only be unread.
    fn never_echoes(&self, account: &str, as_of: Timestamp) -> Result<bool> {
        let sql = "SELECT count(*) >= ? AND count(echo) = 0 FROM sends
                   WHERE account = ? AND (echo IS NOT NULL OR (message_id IS NOT NULL AND began_at < ?))";
        Ok(self.first(sql, (SENDS_WITHOUT_ECHO, account, Time(as_of.min(self.now) - ECHO_DELAY)), |row| row.get(0))?
            == Some(true))
    }

    /// Whether an inbound event is a copy of one of our sends. Each send answers for one event only.
    pub fn absorb_echo(&self, account: &str, key: &MessageKey, fingerprint: &str, sent_at: Timestamp) -> Result<bool> {
        if self.count("SELECT count(*) FROM sends WHERE echo = ?", [key])? > 0 {
            return Ok(true);
        }
        if self.never_echoes(account, sent_at)? {
            return Ok(false);
        }
        let sql = "UPDATE sends SET echo = ?1 WHERE id = (
                     SELECT id FROM sends WHERE account = ?2 AND fingerprint = ?3 AND echo IS NULL
                     AND ?4 BETWEEN coalesce(shown_at - ?5, began_at - ?6) AND coalesce(shown_at + ?5, began_at + ?7)
                     ORDER BY abs(?4 - coalesce(shown_at, began_at)) LIMIT 1)";
        let [gap, slack, slowest] = [ECHO_GAP, CLOCK_SLACK, SLOWEST_SEND].map(|span| span.as_millis() as i64);
        Ok(self.execute(sql, params![key, account, fingerprint, Time(sent_at), gap, slack, slowest])? > 0)
    }

    /// Keeps prompts that may be echoes for the owner's go-ahead. Once the owner `is_told`, they join the
    /// latest notice instead of getting their own.
    pub fn withhold_echoes(&self, messages: &[Inbound], problem: &Problem, is_told: bool) -> Result<()> {
        let mut keys = Vec::new();
        for message in messages {
            if let (Body::Written(content), false) = (&message.body, self.is_known(&message.key)?) {
                self.admit(message, content, false)?;
                keys.push(message.key.clone());
            }
        }
        if !is_told {
            return self.set_aside(&keys, problem);
        }
        let sql = "UPDATE messages SET state = 'attention', told_last = 1, problem = ? WHERE key = ?";
        keys.iter().try_for_each(|key| self.execute(sql, (Json(problem), key)).map(drop))
    }

    /// Counted back from where reading resumes, so that an echo which is read again is still known.
    pub fn prune_chat_log(&self, account: &str, resume_at: Timestamp) -> Result<()> {
        let before = resume_at - RETENTION;
        self.execute("DELETE FROM sends WHERE account = ? AND began_at < ?", (account, Time(before)))?;
        self.execute("DELETE FROM seen_messages WHERE account = ? AND sent_at < ?", (account, Time(before))).map(drop)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::model::reply::Mode;
    use crate::settings::Secrets;

    pub fn with_db(check: impl FnOnce(&Db<'_>) -> Result<()>) {
        let folder = tempfile::tempdir().unwrap();
        let mut connection = super::super::open(&folder.path().join("bridge.sqlite")).unwrap();
        let (transaction, secrets) = (connection.transaction().unwrap(), Secrets::default());
        check(&Db { transaction: &transaction, secrets: &secrets, mode: Mode::Full, now: Timestamp::now() }).unwrap();
    }

    fn ours(db: &Db<'_>) -> SeenMessage {
        SeenMessage { id: "message".into(), is_incoming: false, sent_at: db.now, attachments: vec!["file".into()] }
    }

    #[test]
    fn a_send_absorbs_one_echo_that_is_dated_near_it() {
        with_db(|db| {
            let absorbs = |account, event, at| db.absorb_echo(account, &MessageKey::of(&[event]), "words", at);
            let (soon, later) = (db.now + ECHO_GAP, db.now + ECHO_GAP * 2);
            let send = db.record_send("chat", "words")?;
            assert!(db.confirm_send("chat", &send, &ours(db))?);
            assert!(!absorbs("chat", "late", later)? && !absorbs("other chat", "elsewhere", soon)?);
            assert!(absorbs("chat", "echo", soon)? && absorbs("chat", "echo", soon)?);
            assert!(!absorbs("chat", "the owner's", soon)?);

            let unconfirmed = db.record_send("chat", "words")?;
            assert!(!db.confirm_send("chat", &unconfirmed, &ours(db))?);
            assert!(!absorbs("chat", "much later", later + SLOWEST_SEND)? && absorbs("chat", "late", later)?);
            Ok(())
        });
    }

    #[test]
    fn a_chat_that_has_never_echoed_absorbs_nothing() {
        with_db(|db| {
            for id in 0..SENDS_WITHOUT_ECHO {
                db.confirm_send(
                    "chat",
                    &db.record_send("chat", "earlier")?,
                    &SeenMessage { id: id.to_string(), ..ours(db) },
                )?;
            }
            let later = Db { now: db.now + ECHO_DELAY * 2, ..*db };
            later.record_send("chat", "words")?;
            assert!(!later.absorb_echo("chat", &MessageKey::of(&["the owner's"]), "words", later.now)?);
            // Too early to tell, it might be a self-chat.
            assert!(db.absorb_echo("chat", &MessageKey::of(&["echo"]), "words", later.now)?);
            Ok(())
        });
    }

    #[test]
    fn the_first_echoes_are_known_however_late_they_are_read() {
        with_db(|db| {
            let parts: Vec<String> = (0..SENDS_WITHOUT_ECHO).map(|number| format!("part {number}")).collect();
            for part in &parts {
                db.confirm_send("chat", &db.record_send("chat", part)?, &SeenMessage { id: part.clone(), ..ours(db) })?;
            }
            let after_sleep = Db { now: db.now + ECHO_DELAY * 100, ..*db };
            for part in &parts {
                assert!(after_sleep.absorb_echo("chat", &MessageKey::of(&[part]), part, db.now)?, "{part}");
            }
            Ok(())
        });
    }

    #[test]
    fn pruning_takes_old_sends_messages_and_their_attachments() {
        with_db(|db| {
            db.confirm_send("chat", &db.record_send("chat", "words")?, &ours(db))?;
            for (resume_at, is_kept) in [(db.now + RETENTION, true), (db.now + RETENTION * 2, false)] {
                db.prune_chat_log("chat", resume_at)?;
                let send = db.send_since("chat", "words", db.now)?;
                let kept =
                    [send.is_some(), db.has_seen_message("chat", "message")?, db.has_seen_attachment("chat", "file")?];
                assert_eq!(kept, [is_kept; 3]);
            }
            Ok(())
        });
    }
}
