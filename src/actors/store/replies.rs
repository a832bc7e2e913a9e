//! Replies as the session and the operator see them. `delivery` holds the outbox's side.

use std::time::Duration;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::columns::{self, Json, Name, Time};
use super::delivery::UNDELIVERED;
use super::{Checked, Db, Result};
use crate::model::button::Button;
use crate::model::ids::ReplyId;
use crate::model::media::OutgoingFile;
use crate::model::message::{Conversation, LOCAL};
use crate::model::problem::Problem;
use crate::model::reply::{MAX_REPLY_BYTES, Mode, Reply, ReplyKind, ReplyState};
use crate::render::notices;

const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub struct Draft {
    kind: ReplyKind,
    text: String,
    file: Option<OutgoingFile>,
    buttons: Vec<Button>,
    origin: Option<String>,
}

impl Draft {
    pub fn new(kind: ReplyKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), file: None, buttons: Vec::new(), origin: None }
    }

    pub fn notice(text: impl Into<String>) -> Self {
        Self::new(ReplyKind::Notice, text)
    }

    pub fn with_file(self, file: OutgoingFile) -> Self {
        Self { file: Some(file), ..self }
    }

    pub fn with_buttons(self, buttons: Vec<Button>) -> Self {
        Self { buttons, ..self }
    }

    /// At most one reply is ever stored for an origin.
    pub fn once_for(self, origin: String) -> Self {
        Self { origin: Some(origin), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ReplyChoice {
    /// The newest reply that came up for review, even if it has since been sent: confirming it
    /// twice must not release the one before it.
    Latest,
    Id(ReplyId),
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Confirmation {
    /// This call changed nothing, because the reply had been released before.
    pub already_confirmed: bool,
    #[serde(flatten)]
    pub reply: Reply,
}

pub(super) fn read_reply(row: &Row<'_>) -> Result<Reply> {
    Ok(Reply {
        id: row.get("id")?,
        conversation: columns::conversation(row)?,
        kind: columns::name(row, "kind")?,
        state: columns::name(row, "state")?,
        text: row.get("text")?,
        file: columns::optional_json(row, "file")?,
        error: row.get("error")?,
        created_at: columns::time(row, "created_at")?,
    })
}

pub fn no_such_reply() -> Problem {
    Problem::new("not_found", "There is no such reply.", "`codex-bridge pending` lists those that wait.")
}

fn cannot(action: &str, reply: &Reply, why: impl std::fmt::Display) -> Problem {
    let message = format!("Reply {} cannot be {action}: it is {why}.", reply.id);
    Problem::new("wrong_state", message, "`codex-bridge pending` lists those that wait.")
}

impl Db<'_> {
    /// Every reply passes here, so this is where review mode holds it and secrets are masked.
    pub fn add_reply(&self, to: &Conversation, draft: Draft) -> Result<Option<ReplyId>> {
        let state = match self.mode {
            _ if to.is_caller() => ReplyState::Sent,
            _ if to.is_local() => ReplyState::Queued,
            Mode::Review => ReplyState::Pending,
            Mode::Full => ReplyState::Queued,
        };
        let mut text = self.secrets.mask(&draft.text);
        if text.len() > MAX_REPLY_BYTES {
            text.truncate(text.floor_char_boundary(MAX_REPLY_BYTES));
            text.push_str(notices::REPLY_CUT);
        }
        let mask =
            |it: Button| Button { label: self.secrets.mask(&it.label), command: self.secrets.mask(&it.command), ..it };
        let buttons: Vec<Button> = draft.buttons.into_iter().map(mask).collect();
        let sql = "INSERT INTO replies
                   (transport, address, kind, state, origin, reviewed, created_at, file, buttons, text)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (origin) DO NOTHING RETURNING id";
        let reviewed = state == ReplyState::Pending;
        let params = params![
            to.transport,
            to.address,
            Name(draft.kind),
            Name(state),
            draft.origin,
            reviewed,
            Time(self.now),
            draft.file.map(Json),
            (!buttons.is_empty()).then_some(Json(buttons)),
            text
        ];
        Ok(self.rows(sql, params, |row| row.get(0))?.pop())
    }

    pub fn notify(&self, to: &Conversation, text: impl Into<String>) -> Result<()> {
        self.add_reply(to, Draft::notice(text)).map(drop)
    }

    /// Left out where each message may be billed.
    pub fn notify_of_progress(&self, to: &Conversation, text: impl Into<String>) -> Result<()> {
        self.add_reply(to, Draft::new(ReplyKind::Progress, text)).map(drop)
    }

    pub(super) fn is_confirmed(&self, id: ReplyId) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM replies WHERE id = ? AND confirmed", [id])? > 0)
    }

    pub fn reply(&self, id: ReplyId) -> Result<Option<Reply>> {
        self.first("SELECT * FROM replies WHERE id = ?", [id], read_reply)
    }

    pub fn replies_in(
        &self,
        Conversation { transport, address }: &Conversation,
        state: ReplyState,
    ) -> Result<Vec<Reply>> {
        let sql = "SELECT * FROM replies WHERE state = ? AND transport = ? AND address = ? ORDER BY id";
        self.rows(sql, (Name(state), transport, address), read_reply)
    }

    pub fn undelivered_in(&self, Conversation { transport, address }: &Conversation) -> Result<Vec<Reply>> {
        let sql = "SELECT * FROM replies WHERE state IN ('failed', 'unknown') AND transport = ? AND address = ?
                   AND coalesce(origin, '') NOT LIKE ? || '%' ORDER BY id";
        self.rows(sql, (transport, address, UNDELIVERED), read_reply)
    }

    pub fn replies_for_operator(&self) -> Result<Vec<Reply>> {
        self.rows("SELECT * FROM replies WHERE state IN ('pending', 'failed', 'unknown') ORDER BY id", [], read_reply)
    }

    pub fn reply_count(&self, states: &[ReplyState]) -> Result<usize> {
        states.iter().map(|&state| self.count("SELECT count(*) FROM replies WHERE state = ?", [Name(state)])).sum()
    }

    pub(super) fn set_reply_state(&self, id: ReplyId, state: ReplyState) -> Result<()> {
        let sql = "UPDATE replies SET state = ?1, reviewed = reviewed OR ?1 = 'pending' WHERE id = ?2 AND state != ?1";
        self.execute(sql, (Name(state), id)).map(drop)
    }

    pub fn confirm(&self, choice: ReplyChoice) -> Checked<Confirmation> {
        let found = match choice {
            ReplyChoice::Id(id) => self.reply(id)?,
            ReplyChoice::Latest => self.first(
                "SELECT * FROM replies WHERE reviewed AND +state != 'discarded' ORDER BY id DESC LIMIT 1",
                [],
                read_reply,
            )?,
        };
        let Some(mut reply) = found else { return Ok(Err(no_such_reply())) };
        let releases = match (reply.state, choice) {
            (ReplyState::Discarded, _) => return Ok(Err(cannot("sent", &reply, reply.state))),
            // Another try at a failed or uncertain send has to name its reply.
            (state, ReplyChoice::Latest) => state == ReplyState::Pending,
            (state, ReplyChoice::Id(_)) => state.waits_for_operator(),
        };
        if releases {
            self.reopen(reply.id)?;
            self.execute("UPDATE replies SET state = 'queued', confirmed = 1, error = NULL WHERE id = ?", [reply.id])?;
            reply.state = ReplyState::Queued;
        }
        Ok(Ok(Confirmation { already_confirmed: !releases, reply }))
    }

    /// For `/resend`. In review mode the replies go back to the operator, as the chat cannot release them.
    pub fn resend(&self, conversation: &Conversation) -> Result<usize> {
        let replies = self.undelivered_in(conversation)?;
        for reply in &replies {
            self.reopen(reply.id)?;
            self.set_reply_state(
                reply.id,
                if self.mode == Mode::Full || conversation.is_local() {
                    ReplyState::Queued
                } else {
                    ReplyState::Pending
                },
            )?;
        }
        Ok(replies.len())
    }

    pub fn edit_reply(&self, id: ReplyId, text: &str) -> Checked<Reply> {
        let Some(reply) = self.reply(id)? else { return Ok(Err(no_such_reply())) };
        if !reply.state.waits_for_operator() {
            return Ok(Err(cannot("edited", &reply, reply.state)));
        }
        if reply.kind == ReplyKind::Approval {
            return Ok(Err(cannot("edited", &reply, "an approval, which must show exactly what it allows")));
        }
        if !self.forget_unseen_chunks(id)? {
            return Ok(Err(cannot("edited", &reply, "partly sent, or may be")));
        }
        let text = self.secrets.mask(text);
        self.execute("UPDATE replies SET text = ? WHERE id = ?", (&text, id))?;
        Ok(Ok(Reply { text, ..reply }))
    }

    pub fn discard_reply(&self, id: ReplyId) -> Checked<Reply> {
        match self.reply(id)? {
            None => Ok(Err(no_such_reply())),
            Some(reply) if reply.state.waits_for_operator() || reply.state == ReplyState::Discarded => {
                self.set_reply_state(id, ReplyState::Discarded)?;
                Ok(Ok(Reply { state: ReplyState::Discarded, ..reply }))
            }
            Some(reply) => Ok(Err(cannot("discarded", &reply, reply.state))),
        }
    }

    /// After a change to review mode, what full mode had queued needs confirming too.
    pub fn hold_unconfirmed(&self) -> Result<()> {
        let sql =
            "UPDATE replies SET state = 'pending', reviewed = 1 WHERE state IN ('queued', 'sending') AND NOT confirmed
             AND transport != ?";
        if self.mode == Mode::Review { self.execute(sql, [LOCAL]).map(drop) } else { Ok(()) }
    }

    pub fn forget_finished(&self) -> Result<()> {
        let before = self.now - RETENTION;
        self.forget_sessions_unused_since(before)?;
        self.forget_chat_lines(before)?;
        self.forget_old_events()?;
        self.execute("DELETE FROM approvals WHERE state != 'waiting' AND created_at < ?", [Time(before)])?;
        self.execute("DELETE FROM replies WHERE +state IN ('sent', 'discarded') AND created_at < ?", [Time(before)])
            .map(drop)
    }
}
