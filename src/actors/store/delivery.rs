//! The outbox's rows: the chunks of a reply, and the record around each call to a provider.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::columns::{self, Json};
use super::{Db, Draft, Result};
use crate::model::button::Button;
use crate::model::delivery::{Progress, SendOutcome, Step};
use crate::model::ids::ReplyId;
use crate::model::media::OutgoingFile;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode, Reply, ReplyKind, ReplyState, StyledText};
use crate::render::{self, notices};

/// A plain chunk this short that is still refused is not refused for its length.
const SHORTEST_RESPLIT: usize = 512;
/// Enough for that of a call in flight.
const PROGRESS_WIDTH: usize = 144;
/// With a reply's id, the origin of the notice that it did not arrive.
pub(super) const UNDELIVERED: &str = "undelivered ";

pub enum NextAttempt {
    Nothing,
    NotBefore(Duration),
    Ready(Attempt),
    /// A call that was under way when the bridge or the outbox died.
    CutShort(Attempt),
}

/// One call to a provider, already recorded as in flight.
#[derive(Clone)]
pub struct Attempt {
    pub body: ChunkBody,
    /// Within the transport's limits.
    pub buttons: Vec<Button>,
    pub began_at: Timestamp,
    ends_reply: bool,
    chunk: Chunk,
}

impl Attempt {
    pub fn reply(&self) -> ReplyId {
        self.chunk.reply
    }

    pub fn announces_repeat(&self) -> bool {
        self.chunk.progress.step == Step::Announce
    }

    /// Names this one call, also after a crash.
    pub fn tag(&self) -> String {
        format!("{}-{}", self.chunk.id, self.began_at.as_nanosecond())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChunkBody {
    Text(StyledText),
    File(OutgoingFile),
}

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub id: i64,
    pub reply: ReplyId,
    pub position: i64,
    pub progress: Progress,
}

pub(super) fn read_chunk(row: &Row<'_>) -> Result<Chunk> {
    Ok(Chunk {
        id: row.get("id")?,
        reply: row.get("reply")?,
        position: row.get("position")?,
        progress: columns::json(row, "progress")?,
    })
}

/// SQLite changes a row in place only if it keeps its size, and otherwise writes the body anew.
fn padded(progress: Progress) -> String {
    format!("{:PROGRESS_WIDTH$}", serde_json::json!(progress).to_string())
}

impl Db<'_> {
    pub fn conversations_to_serve(&self) -> Result<Vec<Conversation>> {
        self.rows(
            "SELECT DISTINCT transport, address FROM replies WHERE state IN ('queued', 'sending')
             AND (state = 'sending' OR kind IS NOT ?)",
            [self.held_kind()?],
            columns::conversation,
        )
    }

    /// Only the conversation's one lane may call this: a chunk found in flight is then left from a crash.
    pub fn begin_attempt(&self, conversation: &Conversation, limits: Capabilities) -> Result<NextAttempt> {
        while let Some(reply) = self.next_reply(conversation)? {
            if limits.is_metered && self.is_unasked_progress(reply)? {
                self.set_reply_state(reply, ReplyState::Discarded)?;
                continue;
            }
            self.ensure_chunks(reply, limits)?;
            let sql = "SELECT * FROM chunks WHERE reply = ? AND open = 1 ORDER BY position LIMIT 1";
            let Some((mut chunk, body)) =
                self.first(sql, [reply], |row| Ok((read_chunk(row)?, columns::json(row, "body")?)))?
            else {
                self.close_reply(reply)?;
                continue;
            };
            let cut_short_at = chunk.progress.in_flight;
            if cut_short_at.is_none() {
                if let Some(wait) = chunk.progress.wait(self.now) {
                    return Ok(NextAttempt::NotBefore(wait));
                }
                chunk.progress.in_flight = Some(self.now);
                self.save_progress(chunk.id, chunk.progress)?;
                self.set_reply_state(reply, ReplyState::Sending)?;
            }
            let (body, ends_reply) = match chunk.progress.step {
                Step::Announce => (ChunkBody::Text(StyledText::plain(notices::MAY_BE_A_REPEAT)), false),
                _ => (body, !self.has_open_chunk_after(reply, chunk.position)?),
            };
            let buttons = if ends_reply { limits.buttons.fit(self.buttons_of(reply)?) } else { Vec::new() };
            let attempt = Attempt { body, buttons, began_at: cut_short_at.unwrap_or(self.now), ends_reply, chunk };
            if cut_short_at.is_some() {
                return Ok(NextAttempt::CutShort(attempt));
            }
            if limits.has_receipts {
                self.add_dispatch(&attempt.tag(), &chunk)?;
            }
            return Ok(NextAttempt::Ready(attempt));
        }
        Ok(NextAttempt::Nothing)
    }

    /// Returns the reply if this was its last chunk and all of it is sent.
    pub fn finish_attempt(
        &self,
        attempt: &Attempt,
        outcome: &SendOutcome,
        limits: Capabilities,
    ) -> Result<Option<Reply>> {
        let Attempt { body, buttons, ends_reply, chunk, .. } = attempt;
        let reported = if limits.has_receipts { self.reported_outcome(&attempt.tag())? } else { None };
        let outcome = reported.as_ref().unwrap_or(outcome);
        if let (true, SendOutcome::Delivered { provider_id: Some(id) }) = (limits.has_receipts, outcome) {
            self.name_dispatch(&attempt.tag(), id)?;
        }
        match (outcome, body) {
            (SendOutcome::Unfit(_), ChunkBody::Text(body)) if !body.spans.is_empty() => {
                self.replace_chunk(chunk, vec![render::unstyled(body.clone())])?;
            }
            (SendOutcome::Unfit(_), ChunkBody::Text(body)) if body.text.chars().count() > SHORTEST_RESPLIT => {
                let halved = Capabilities { max_chunk_length: body.text.encode_utf16().count() / 2, ..limits };
                self.replace_chunk(chunk, render::split(body, halved))?;
            }
            _ => self.record(chunk, outcome)?,
        }
        if let (SendOutcome::Delivered { provider_id }, true) = (outcome, ends_reply) {
            if !buttons.is_empty() {
                self.note_button_message(chunk.reply, provider_id.as_deref())?;
            }
            if !self.has_hole(chunk.reply)? {
                self.mark_approval_delivered(chunk.reply)?;
            }
        }
        if self.has_open_chunk_after(chunk.reply, -1)? {
            return Ok(None);
        }
        Ok(self.reply(chunk.reply)?.filter(|reply| reply.state == ReplyState::Sent))
    }

    fn is_unasked_progress(&self, id: ReplyId) -> Result<bool> {
        let sql = "SELECT count(*) FROM replies WHERE id = ? AND kind = 'progress' AND NOT confirmed";
        Ok(self.count(sql, [id])? > 0)
    }

    /// Whether a chunk has ended without being sent.
    pub(super) fn has_hole(&self, reply: ReplyId) -> Result<bool> {
        Ok(self.chunks_of(reply)?.iter().any(|chunk| matches!(chunk.progress.step, Step::Failed | Step::Unknown)))
    }

    pub(super) fn has_open_chunk_after(&self, reply: ReplyId, position: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM chunks WHERE reply = ? AND open = 1 AND position > ?";
        Ok(self.first(sql, (reply, position), |_| Ok(()))?.is_some())
    }

    /// A reply that has begun goes first, so that two never interleave.
    fn next_reply(&self, Conversation { transport, address }: &Conversation) -> Result<Option<ReplyId>> {
        let sql = "SELECT id FROM replies WHERE state = ? AND transport = ? AND address = ? AND kind IS NOT ?
                   ORDER BY id LIMIT 1";
        let oldest = |state: &str, held| self.first(sql, (state, transport, address, held), |row| row.get(0));
        oldest("sending", None)?.map_or_else(|| oldest("queued", self.held_kind()?), |id| Ok(Some(id)))
    }

    /// During a pause no notification begins to be sent, while answers to commands still are.
    fn held_kind(&self) -> Result<Option<columns::Name<ReplyKind>>> {
        Ok(self.is_paused()?.then_some(columns::Name(ReplyKind::Notification)))
    }

    fn ensure_chunks(&self, id: ReplyId, limits: Capabilities) -> Result<()> {
        if self.first("SELECT 1 FROM chunks WHERE reply = ?", [id], |_| Ok(()))?.is_none()
            && let Some(reply) = self.reply(id)?
        {
            let texts = render::reply_chunks(&reply, limits).into_iter().map(ChunkBody::Text);
            let is_in_doubt = self.count("SELECT may_have_arrived FROM replies WHERE id = ?", [id])? > 0;
            let progress = if is_in_doubt { Progress::of(reply.kind).doubted() } else { Progress::of(reply.kind) };
            self.insert_chunks(id, 0, progress, texts.chain(reply.file.map(ChunkBody::File)))?;
        }
        Ok(())
    }

    fn insert_chunks(
        &self,
        reply: ReplyId,
        first_position: i64,
        progress: Progress,
        bodies: impl Iterator<Item = ChunkBody>,
    ) -> Result<()> {
        for (position, body) in (first_position..).zip(bodies) {
            let sql = "INSERT INTO chunks (reply, position, open, progress, body) VALUES (?, ?, 1, ?, ?)";
            self.execute(sql, (reply, position, padded(progress), Json(body)))?;
        }
        Ok(())
    }

    fn replace_chunk(&self, chunk: &Chunk, parts: Vec<StyledText>) -> Result<()> {
        self.execute("DELETE FROM chunks WHERE id = ?", [chunk.id])?;
        let sql = "UPDATE chunks SET position = position + ? WHERE reply = ? AND position > ?";
        self.execute(sql, (parts.len() as i64, chunk.reply, chunk.position))?;
        let mut progress = chunk.progress;
        progress.in_flight = None;
        self.insert_chunks(chunk.reply, chunk.position, progress, parts.into_iter().map(ChunkBody::Text))
    }

    pub(super) fn save_progress(&self, chunk: i64, progress: Progress) -> Result<()> {
        self.execute(
            "UPDATE chunks SET progress = ?, open = ? WHERE id = ?",
            (padded(progress), progress.is_open(), chunk),
        )
        .map(drop)
    }

    pub(super) fn record(&self, chunk: &Chunk, outcome: &SendOutcome) -> Result<()> {
        let progress = chunk.progress.after(outcome, self.mode, self.now);
        self.save_progress(chunk.id, progress)?;
        if let Some(problem) = outcome.problem() {
            self.execute(
                "UPDATE replies SET error = ? WHERE id = ?",
                (self.secrets.mask(&problem.to_string()), chunk.reply),
            )?;
        }
        match progress.step {
            // Later chunks wait too: a reply with a hole in it would pass for a whole one.
            Step::Failed => self.give_up(chunk, ReplyState::Failed, outcome),
            Step::Unknown => self.give_up(chunk, ReplyState::Unknown, outcome),
            _ if self.has_open_chunk_after(chunk.reply, -1)? || self.has_hole(chunk.reply)? => Ok(()),
            _ => self.close_reply(chunk.reply),
        }
    }

    fn give_up(&self, chunk: &Chunk, state: ReplyState, outcome: &SendOutcome) -> Result<()> {
        let id = chunk.reply;
        self.set_reply_state(id, state)?;
        if let SendOutcome::WindowClosed(_) = outcome {
            return self.hold_until_owner_writes(chunk);
        }
        match (self.reply(id)?, outcome.problem()) {
            // A notice about a notice would never end.
            (Some(Reply { kind: ReplyKind::Answer | ReplyKind::Approval, conversation, .. }), Some(problem))
                if self.mode == Mode::Full =>
            {
                let notice = Draft::notice(notices::undelivered(id, problem)).once_for(format!("{UNDELIVERED}{id}"));
                self.add_reply(&conversation, notice).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Fails every reply under way to a conversation that no transport serves.
    pub fn fail_conversation(
        &self,
        Conversation { transport, address }: &Conversation,
        problem: &Problem,
    ) -> Result<()> {
        let sql = "UPDATE replies SET state = 'failed', error = ? WHERE state IN ('queued', 'sending') AND transport = ? AND address = ?";
        self.execute(sql, (problem.to_string(), transport, address)).map(drop)
    }

    pub(super) fn chunks_of(&self, reply: ReplyId) -> Result<Vec<Chunk>> {
        self.rows("SELECT id, reply, position, progress FROM chunks WHERE reply = ?", [reply], read_chunk)
    }

    fn close_reply(&self, reply: ReplyId) -> Result<()> {
        // A receipt can still undo a dispatched chunk.
        let sql =
            "DELETE FROM chunks WHERE reply = ? AND NOT EXISTS (SELECT 1 FROM dispatches WHERE chunk = chunks.id)";
        self.execute(sql, [reply])?;
        self.execute("UPDATE replies SET state = 'sent', error = NULL WHERE id = ?", [reply])?;
        // The chat works again, so a notice that was refused along with its reply can get through.
        // Such a notice shows nothing itself: two that fail by receipt would revive each other for ever.
        let sql = "UPDATE replies SET state = 'queued' WHERE state = 'failed' AND origin LIKE ?1 || '%'
                   AND (transport, address) = (SELECT transport, address FROM replies
                                               WHERE id = ?2 AND coalesce(origin, '') NOT LIKE ?1 || '%') RETURNING id";
        let notices =
            if self.mode == Mode::Full { self.rows(sql, (UNDELIVERED, reply), |row| row.get(0))? } else { Vec::new() };
        notices.into_iter().try_for_each(|notice| self.reopen(notice))
    }

    /// Another try outdates a hold, and any notice that the reply did not arrive.
    pub(super) fn forget_failure(&self, reply: ReplyId) -> Result<()> {
        self.execute("DELETE FROM replies WHERE origin = ? AND state != 'sending'", [format!("{UNDELIVERED}{reply}")])?;
        self.execute("UPDATE replies SET waits_after = NULL WHERE id = ?", [reply]).map(drop)
    }

    /// Readies a reply for another try.
    pub(super) fn reopen(&self, reply: ReplyId) -> Result<()> {
        self.forget_failure(reply)?;
        self.chunks_of(reply)?.iter().try_for_each(|chunk| self.save_progress(chunk.id, chunk.progress.reopened()))
    }

    /// Drops the reply's chunks, unless the owner may have seen one. True if none is left.
    pub(super) fn forget_unseen_chunks(&self, reply: ReplyId) -> Result<bool> {
        let is_unseen = self.chunks_of(reply)?.iter().all(|chunk| chunk.progress.is_unseen());
        if is_unseen {
            self.execute("DELETE FROM chunks WHERE reply = ?", [reply])?;
        }
        Ok(is_unseen)
    }
}
