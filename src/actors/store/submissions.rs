//! The messages that a session hands to Codex.

use std::time::Duration;

use rusqlite::{Row, params};

use super::columns::{self, Time};
use super::{Db, Draft, Result};
use crate::model::ids::{MessageKey, SessionId, SubmissionId};
use crate::model::message::{Content, Conversation, JOINING_WINDOW, MAX_PROMPT_CHARS};
use crate::model::problem::Problem;
use crate::model::turn::{Fate, Submission};
use crate::prompt;
use crate::render::notices;

/// A message that Codex has failed to record this often is probably what makes it fail.
const MAX_ATTEMPTS: u32 = 10;

pub struct Claim {
    pub submission: Submission,
    pub messages: Vec<Content>,
    /// Those that the owner was sent since their last turn.
    pub notifications: Option<prompt::Untrusted>,
}

/// What a session could submit next.
pub enum Next {
    Nothing,
    /// The rest of a split message may still come.
    NotBefore(Duration),
    Ready(Conversation),
}

fn read_submission(row: &Row<'_>) -> Result<Submission> {
    Ok(Submission {
        id: row.get("id")?,
        session: row.get("session")?,
        thread: row.get("thread_id")?,
        conversation: columns::conversation(row)?,
        after_turn: row.get("after_turn")?,
        stop_requested: row.get("stop_requested")?,
    })
}

impl Db<'_> {
    /// The conversation whose message has waited longest, unless it waits for a download.
    pub fn next_to_start(&self, session: SessionId) -> Result<Next> {
        let sql = "SELECT transport, address FROM messages WHERE state = 'admitted' AND session = ?
                   AND (transport, address) NOT IN
                   (SELECT transport, address FROM messages WHERE state = 'admitted' AND fetching) ORDER BY seq LIMIT 1";
        self.first(sql, [session], columns::conversation)?
            .map_or(Ok(Next::Nothing), |conversation| self.next_in(session, conversation, false))
    }

    /// With `steers_only`, just the messages that the owner marked with `/steer`.
    pub fn next_in(&self, session: SessionId, conversation: Conversation, steers_only: bool) -> Result<Next> {
        let sql = "SELECT ready_at, fetching FROM messages
                   WHERE state = 'admitted' AND session = ? AND transport = ? AND address = ? AND steer >= ?
                   ORDER BY fetching DESC, seq DESC LIMIT 1";
        let params = (session, &conversation.transport, &conversation.address, steers_only);
        let Some((Time(ready_at), false)) = self.first(sql, params, |row| Ok((row.get(0)?, row.get(1)?)))? else {
            return Ok(Next::Nothing);
        };
        Ok(match Duration::try_from(ready_at.duration_since(self.now)) {
            // Any longer, and the clock was set back.
            Ok(wait) if !wait.is_zero() && wait <= JOINING_WINDOW => Next::NotBefore(wait),
            _ => Next::Ready(conversation),
        })
    }

    /// Commits a submission of the conversation's queued messages, as many as fit one prompt.
    /// With `only`, it stops at the first message that is not among those.
    pub fn claim(
        &self,
        session: SessionId,
        conversation: Conversation,
        steers_only: bool,
        only: Option<&[MessageKey]>,
    ) -> Result<Option<Claim>> {
        if self.is_paused()? {
            return Ok(None);
        }
        let (mut keys, mut messages) = self.fitting_messages(session, &conversation, steers_only)?;
        if let Some(only) = only {
            keys.truncate(keys.iter().zip(only).take_while(|(queued, allowed)| queued == allowed).count());
            messages.truncate(keys.len());
        }
        let calls_for_a_turn = messages.iter().any(Content::calls_for_a_turn);
        let attachments = messages.iter().flat_map(|message| &message.attachments);
        let unreadable: Vec<_> = attachments.filter(|file| file.saved.is_none()).collect();
        if !unreadable.is_empty() {
            let notice = Draft::notice(notices::unreadable_attachments(&unreadable, calls_for_a_turn));
            self.add_reply(&conversation, notice.once_for(format!("attachments of {}", keys[keys.len() - 1])))?;
        }
        if !calls_for_a_turn {
            return keys.iter().try_for_each(|key| self.complete(key)).map(|()| None);
        }
        self.tell_of_replacement(session, &conversation)?;
        let sql = "INSERT INTO submissions (id, session, thread_id, transport, address, after_turn)
                   SELECT ?, id, thread_id, ?, ?, last_turn FROM sessions WHERE id = ? RETURNING *";
        let params = params![SubmissionId::random(), conversation.transport, conversation.address, session];
        let submission = self.rows(sql, params, read_submission)?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        for key in &keys {
            let sql = "UPDATE messages SET state = 'claimed', submission = ?, attempts = attempts + 1, held_for = NULL,
                       updated_at = ? WHERE key = ?";
            self.execute(sql, (&submission.id, Time(self.now), key))?;
        }
        crate::fault::point("store.claiming");
        let notifications = self.take_sent_notifications(&submission)?;
        Ok(Some(Claim { submission, messages, notifications }))
    }

    pub fn fitting_messages(
        &self,
        session: SessionId,
        conversation: &Conversation,
        steers_only: bool,
    ) -> Result<(Vec<MessageKey>, Vec<Content>)> {
        let mut statement = self.transaction.prepare_cached(
            "SELECT key, content, fetching FROM messages
             WHERE state = 'admitted' AND session = ? AND transport = ? AND address = ? AND steer >= ? ORDER BY seq",
        )?;
        let mut rows = statement.query((session, &conversation.transport, &conversation.address, steers_only))?;
        let (mut keys, mut messages, mut length) = (Vec::new(), Vec::new(), 0);
        while let Some(row) = rows.next()? {
            let content: Content = columns::json(row, "content")?;
            length += prompt::length_of(&content);
            if row.get("fetching")? || (length > MAX_PROMPT_CHARS && !keys.is_empty()) {
                break;
            }
            keys.push(row.get("key")?);
            messages.push(content);
        }
        Ok((keys, messages))
    }

    pub fn open_submissions(&self, session: SessionId) -> Result<Vec<Submission>> {
        self.rows("SELECT * FROM submissions WHERE session = ? ORDER BY rowid", [session], read_submission)
    }

    /// In one session or, with `None`, in all.
    pub fn request_stop(&self, session: Option<SessionId>) -> Result<()> {
        // If Codex is down, the stop is answered by saying so again.
        let sql = "UPDATE messages SET held_for = NULL WHERE submission IS NOT NULL AND session = coalesce(?, session)";
        self.execute(sql, [session])?;
        self.execute("UPDATE submissions SET stop_requested = 1 WHERE session = coalesce(?, session)", [session])
            .map(drop)
    }

    /// Closes submissions of one conversation that share a fate.
    pub fn settle(&self, submissions: &[SubmissionId], fate: &Fate) -> Result<()> {
        let mut messages: Vec<(MessageKey, u32)> = Vec::new();
        for submission in submissions {
            let sql = "SELECT key, attempts FROM messages WHERE submission = ? ORDER BY seq";
            messages.extend(self.rows(sql, [submission], |row| Ok((row.get(0)?, row.get(1)?)))?);
        }
        let keys: Vec<MessageKey> = messages.iter().map(|(key, _)| key.clone()).collect();
        match fate {
            Fate::Answered | Fate::Stopped => keys.iter().try_for_each(|key| self.complete(key))?,
            Fate::Attention(problem) => self.set_aside(&keys, problem)?,
            Fate::QueuedAgain if messages.iter().any(|(_, attempts)| *attempts >= MAX_ATTEMPTS) => {
                let message = format!("Codex did not take the message in {MAX_ATTEMPTS} tries.");
                self.set_aside(&keys, &Problem::new("never_recorded", message, "Check `codex-bridge status`."))?;
            }
            Fate::QueuedAgain => {
                submissions.iter().try_for_each(|id| self.return_notifications(id))?;
                for key in &keys {
                    self.execute("UPDATE messages SET state = 'admitted', submission = NULL WHERE key = ?", [key])?;
                }
            }
        }
        submissions.iter().try_for_each(|id| self.execute("DELETE FROM submissions WHERE id = ?", [id]).map(drop))
    }
}
