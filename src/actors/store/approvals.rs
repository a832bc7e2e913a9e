//! Approvals. The row's one change away from `waiting` is what makes an answer single-use.

use rusqlite::{Row, params};

use super::columns::{self, Json, Name, Time};
use super::{Checked, Db, Draft, Result};
use crate::model::approval::{Approval, ApprovalRequest, ApprovalState, Decision, Verdict};
use crate::model::ids::{ApprovalCode, ReplyId, SessionId};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::question::{self, Choice, Field};
use crate::model::reply::{ReplyKind, ReplyState};
use crate::render::{buttons, requests};

/// Stands in the audit trail where a transport's name would.
const DESK: &str = "desk";

/// What the owner said to a request, not yet checked against it.
pub enum Response {
    Decision(Decision),
    Typed(String),
}

fn read_approval(row: &Row<'_>) -> Result<Approval> {
    Ok(Approval {
        code: row.get("code")?,
        state: columns::name(row, "state")?,
        verdict: columns::optional_json(row, "verdict")?,
        session: row.get("session")?,
        request: columns::json(row, "request")?,
        conversation: columns::conversation(row)?,
        created_at: columns::time(row, "created_at")?,
        delivered_at: row.get::<_, Option<Time>>("delivered_at")?.map(|Time(at)| at),
    })
}

fn closed_by(code: &ApprovalCode, side: &str) -> String {
    format!("{code} by {side}")
}

impl Db<'_> {
    /// Records the request and puts it to the owner.
    pub fn ask_approval(
        &self,
        session: SessionId,
        to: &Conversation,
        request: &ApprovalRequest,
    ) -> Result<ApprovalCode> {
        let mut code = ApprovalCode::random();
        while self.approval(&code)?.is_some() {
            code = ApprovalCode::random();
        }
        let mask = |text: &String| self.secrets.mask(text);
        let mask_choice = |Choice { value, label, note }: &Choice| Choice {
            value: mask(value),
            label: mask(label),
            note: note.as_ref().map(mask),
        };
        let mask_field = |field: &Field| Field {
            label: mask(&field.label),
            options: field.options.iter().map(mask_choice).collect(),
            ..field.clone()
        };
        let request = ApprovalRequest {
            fields: request.fields.iter().map(mask_field).collect(),
            subject: mask(&request.subject),
            cwd: request.cwd.as_ref().map(mask),
            reason: request.reason.as_ref().map(mask),
            ..request.clone()
        };
        // An API caller finds it under `/approvals`.
        let draft = Draft::new(ReplyKind::Approval, requests::prompt(&code, &request))
            .with_buttons(buttons::for_request(&code, &request));
        let prompt = if to.is_caller() { None } else { self.add_reply(to, draft)? };
        self.execute(
            "INSERT INTO approvals (code, session, transport, address, state, prompt, created_at, request)
             VALUES (?, ?, ?, ?, 'waiting', ?, ?, ?)",
            params![code, session, to.transport, to.address, prompt, Time(self.now), Json(&request)],
        )?;
        Ok(code)
    }

    pub fn approval(&self, code: &ApprovalCode) -> Result<Option<Approval>> {
        self.first("SELECT * FROM approvals WHERE code = ?", [code], read_approval)
    }

    pub fn waiting_approvals(&self) -> Result<Vec<Approval>> {
        self.rows("SELECT * FROM approvals WHERE state = 'waiting' ORDER BY created_at", [], read_approval)
    }

    /// The one way in which the owner closes a request, from a chat or through the API.
    pub fn respond(&self, code: &ApprovalCode, response: &Response, transport: &str) -> Checked<Approval> {
        let approval = match self.approval(code)? {
            Some(approval) if approval.state == ApprovalState::Waiting => approval,
            stale => return Ok(Err(requests::stale(stale.map(|approval| approval.state)))),
        };
        let ApprovalRequest { fields, can_last, .. } = &approval.request;
        let verdict = match response {
            Response::Decision(Decision::Deny) => Ok(Verdict::Decided(Decision::Deny)),
            Response::Typed(_) if fields.is_empty() => Err("That request takes a yes or a no.".to_owned()),
            Response::Typed(text) => question::read_answer(fields, &self.secrets.mask(text)).map(Verdict::Answered),
            Response::Decision(_) if !fields.is_empty() => Err("That question takes an answer.".to_owned()),
            Response::Decision(Decision::ApproveForSession) if !can_last => {
                Err("That request can only be approved once.".to_owned())
            }
            Response::Decision(decision) => Ok(Verdict::Decided(*decision)),
        };
        match verdict {
            Ok(verdict) => {
                self.close_approval(code, Some(&verdict), Some(transport))?;
                Ok(Ok(Approval { state: (&verdict).into(), verdict: Some(verdict), ..approval }))
            }
            Err(why) => {
                let fix = format!("Nothing was done. {}", requests::how_to_respond(code, &approval.request));
                Ok(Err(Problem::new("invalid_request", why, fix)))
            }
        }
    }

    /// Codex does not pass on what the desk said.
    pub fn settle_at_the_desk(&self, code: &ApprovalCode) -> Result<()> {
        let Some(Approval { conversation, .. }) = self.approval(code)? else { return Ok(()) };
        // The desk's answer stands even if the chat's came a moment later.
        if !self.close_approval(code, None, Some(DESK))? {
            self.audit("decision", "expired", Some(&conversation), &closed_by(code, DESK))?;
        }
        if self.is_prompt_out(code)? { self.notify(&conversation, requests::settled_at_the_desk(code)) } else { Ok(()) }
    }

    pub fn expire_approval(&self, code: &ApprovalCode) -> Result<()> {
        self.close_approval(code, None, None).map(drop)
    }

    /// Without a verdict it expires. False if it was not waiting. A prompt that has not gone out is withdrawn.
    fn close_approval(&self, code: &ApprovalCode, verdict: Option<&Verdict>, side: Option<&str>) -> Result<bool> {
        let sql = "UPDATE approvals SET state = ?, verdict = ?, closed_at = ? WHERE code = ? AND state = 'waiting'
                   RETURNING prompt";
        let params =
            (Name(verdict.map_or(ApprovalState::Expired, Into::into)), verdict.map(Json), Time(self.now), code);
        let Some(prompt) = self.rows(sql, params, |row| row.get::<_, Option<ReplyId>>(0))?.pop() else {
            return Ok(false);
        };
        if let Some(side) = side {
            // The schema's trigger has just written the entry, and cannot know the side.
            self.execute(
                "UPDATE audit SET detail = ? WHERE id = (SELECT max(id) FROM audit)",
                [closed_by(code, side)],
            )?;
        }
        prompt.map_or(Ok(()), |id| self.retire_buttons(id))?;
        if let Some(reply) = prompt.map(|id| self.reply(id)).transpose()?.flatten()
            && !matches!(reply.state, ReplyState::Sending | ReplyState::Sent)
        {
            self.set_reply_state(reply.id, ReplyState::Discarded)?;
        }
        Ok(true)
    }

    /// Whether another request, that the owner may have meant at `time`, has been closed since.
    pub fn closed_approval_since(&self, time: jiff::Timestamp) -> Result<bool> {
        let sql = "SELECT count(*) FROM approvals WHERE closed_at >= ? AND created_at >= coalesce(
                       (SELECT min(updated_at) FROM messages WHERE submission IS NOT NULL), 0)";
        Ok(self.count(sql, [Time(time)])? > 0)
    }

    /// A request dies with the connection on which it came. `None` stands for every session.
    pub fn expire_approvals(&self, session: Option<SessionId>) -> Result<()> {
        let mut waiting = self.waiting_approvals()?;
        waiting.retain(|approval| session.is_none_or(|session| approval.session == session));
        waiting.iter().try_for_each(|approval| self.expire_approval(&approval.code))
    }

    /// Whether the chat shows the request, or is about to.
    fn is_prompt_out(&self, code: &ApprovalCode) -> Result<bool> {
        let sql = "SELECT count(*) FROM approvals JOIN replies ON replies.id = prompt
                   WHERE code = ? AND replies.state IN ('sending', 'sent')";
        Ok(self.count(sql, [code])? > 0)
    }

    pub(super) fn approval_asked_by(&self, reply: ReplyId) -> Result<Option<ApprovalCode>> {
        self.first("SELECT code FROM approvals WHERE prompt = ?", [reply], |row| row.get(0))
    }

    /// Does nothing for a reply that is no request.
    pub(super) fn mark_approval_delivered(&self, prompt: ReplyId) -> Result<()> {
        self.execute("UPDATE approvals SET delivered_at = ? WHERE prompt = ?", (Time(self.now), prompt)).map(drop)
    }
}
