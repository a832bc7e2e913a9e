//! Approvals. The row's one change away from `waiting` is what makes an answer single-use.

use rusqlite::{Row, params};

use super::columns::{self, Json, Name, Time};
use super::{Db, Draft, Result};
use crate::model::approval::{Approval, ApprovalRequest, ApprovalState};
use crate::model::ids::{ApprovalCode, ReplyId};
use crate::model::message::Conversation;
use crate::model::reply::{ReplyKind, ReplyState};
use crate::render::notices;

fn read_approval(row: &Row<'_>) -> Result<Approval> {
    Ok(Approval {
        code: row.get("code")?,
        state: columns::name(row, "state")?,
        request: columns::json(row, "request")?,
        conversation: columns::conversation(row)?,
        created_at: columns::time(row, "created_at")?,
        delivered_at: row.get::<_, Option<Time>>("delivered_at")?.map(|Time(at)| at),
    })
}

impl Db<'_> {
    /// Records the request and puts it to the owner.
    pub fn ask_approval(&self, to: &Conversation, request: &ApprovalRequest) -> Result<ApprovalCode> {
        let mut code = ApprovalCode::random();
        while self.approval(&code)?.is_some() {
            code = ApprovalCode::random();
        }
        let mask = |text: &String| self.secrets.mask(text);
        let request = ApprovalRequest {
            kind: request.kind,
            subject: mask(&request.subject),
            cwd: request.cwd.as_ref().map(mask),
            reason: request.reason.as_ref().map(mask),
        };
        // An API caller finds it under `/approvals`.
        let draft =
            (!to.is_caller()).then(|| Draft::new(ReplyKind::Approval, notices::approval_prompt(&code, &request)));
        let prompt = draft.map(|draft| self.add_reply(to, draft)).transpose()?.flatten();
        self.execute(
            "INSERT INTO approvals (code, transport, address, state, prompt, created_at, request) VALUES (?, ?, ?, 'waiting', ?, ?, ?)",
            params![code, to.transport, to.address, prompt, Time(self.now), Json(&request)],
        )?;
        Ok(code)
    }

    pub fn approval(&self, code: &ApprovalCode) -> Result<Option<Approval>> {
        self.first("SELECT * FROM approvals WHERE code = ?", [code], read_approval)
    }

    pub fn waiting_approvals(&self) -> Result<Vec<Approval>> {
        self.rows("SELECT * FROM approvals WHERE state = 'waiting' ORDER BY created_at", [], read_approval)
    }

    /// False if the request was not waiting. A prompt that has not gone out is withdrawn.
    pub fn close_approval(&self, code: &ApprovalCode, state: ApprovalState) -> Result<bool> {
        let sql = "UPDATE approvals SET state = ?, closed_at = ? WHERE code = ? AND state = 'waiting' RETURNING prompt";
        let Some(prompt) =
            self.rows(sql, (Name(state), Time(self.now), code), |row| row.get::<_, Option<ReplyId>>(0))?.pop()
        else {
            return Ok(false);
        };
        if let Some(reply) = prompt.map(|id| self.reply(id)).transpose()?.flatten()
            && !matches!(reply.state, ReplyState::Sending | ReplyState::Sent)
        {
            self.set_reply_state(reply.id, ReplyState::Discarded)?;
        }
        Ok(true)
    }

    /// Whether a request of the running turn was still open at `time`, and is closed now.
    pub fn turn_closed_approval_since(&self, time: jiff::Timestamp) -> Result<bool> {
        let sql = "SELECT count(*) FROM approvals WHERE closed_at >= ?
                   AND created_at >= (SELECT min(updated_at) FROM messages WHERE submission IS NOT NULL)";
        Ok(self.count(sql, [Time(time)])? > 0)
    }

    /// A request dies with the connection on which it came.
    pub fn expire_approvals(&self) -> Result<()> {
        self.waiting_approvals()?
            .iter()
            .try_for_each(|approval| self.close_approval(&approval.code, ApprovalState::Expired).map(drop))
    }

    pub(super) fn approval_asked_by(&self, reply: ReplyId) -> Result<Option<ApprovalCode>> {
        self.first("SELECT code FROM approvals WHERE prompt = ?", [reply], |row| row.get(0))
    }

    pub(super) fn mark_approval_delivered(&self, code: &ApprovalCode, button_message: Option<&str>) -> Result<()> {
        let sql = "UPDATE approvals SET delivered_at = ?, button_message = ? WHERE code = ?";
        self.execute(sql, (Time(self.now), button_message, code)).map(drop)
    }

    /// Messages whose buttons no longer do anything. Each is returned once.
    pub fn take_dead_buttons(&self) -> Result<Vec<(Conversation, String)>> {
        let sql = "SELECT transport, address, button_message FROM approvals WHERE button_message IS NOT NULL AND state != 'waiting'";
        let dead = self.rows(sql, [], |row| Ok((columns::conversation(row)?, row.get("button_message")?)))?;
        if !dead.is_empty() {
            self.execute(
                "UPDATE approvals SET button_message = NULL WHERE button_message IS NOT NULL AND state != 'waiting'",
                [],
            )?;
        }
        Ok(dead)
    }
}
