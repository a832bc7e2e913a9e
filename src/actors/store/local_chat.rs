//! The local chat's history. No provider keeps it, so the store does.

use jiff::Timestamp;
use rusqlite::Row;

use super::columns::{self, Json, Time};
use super::replies::read_reply;
use super::{Db, Result};
use crate::model::approval::Approval;
use crate::model::button::Button;
use crate::model::ids::MessageKey;
use crate::model::message::{Content, LOCAL, MessageState};
use crate::model::reply::Reply;

const SHOWN_LINES: usize = 200;

pub enum ChatLine {
    Owners {
        key: MessageKey,
        at: Timestamp,
        content: Content,
        state: MessageState,
    },
    /// With the request that it puts to the owner, and its buttons.
    Bridges(Reply, Option<Box<Approval>>, Vec<Button>),
}

impl Db<'_> {
    /// It shows only once its message is admitted.
    pub fn add_chat_line(&self, key: &MessageKey, content: &Content) -> Result<()> {
        let masked = Content { text: self.secrets.mask(&content.text), ..content.clone() };
        let sql = "INSERT OR IGNORE INTO local_chat (key, at, content) VALUES (?, ?, ?)";
        self.execute(sql, (key, Time(self.now), Json(masked))).map(drop)
    }

    /// The latest lines, oldest first.
    pub fn chat_lines(&self) -> Result<Vec<ChatLine>> {
        let read = |row: &Row<'_>| {
            let (content, state) = (columns::json(row, "content")?, columns::name(row, "state")?);
            Ok(ChatLine::Owners { key: row.get("key")?, at: columns::time(row, "at")?, content, state })
        };
        let sql = "SELECT key, at, local_chat.content, state FROM local_chat JOIN messages USING (key)
                   ORDER BY at DESC LIMIT ?";
        let mut lines = self.rows(sql, [SHOWN_LINES as i64], read)?;
        lines.reverse();
        let sql = "SELECT * FROM replies WHERE state = 'sent' AND transport = ? ORDER BY id DESC LIMIT ?";
        for reply in self.rows(sql, (LOCAL, SHOWN_LINES as i64), read_reply)?.into_iter().rev() {
            let approval = self.approval_asked_by(reply.id)?.map(|code| self.approval(&code)).transpose()?.flatten();
            let buttons = self.buttons_of(reply.id)?;
            lines.push(ChatLine::Bridges(reply, approval.map(Box::new), buttons));
        }
        lines.sort_by_key(|line| match line {
            ChatLine::Owners { at, .. } => *at,
            ChatLine::Bridges(reply, ..) => reply.created_at,
        });
        Ok(lines.split_off(lines.len().saturating_sub(SHOWN_LINES)))
    }

    pub(super) fn forget_chat_lines(&self, before: Timestamp) -> Result<()> {
        self.execute("DELETE FROM local_chat WHERE at < ?", [Time(before)]).map(drop)
    }
}
