//! Events from other programs: admission, decisions, and handing what was sent to the next turn.

use std::time::Duration;

use rusqlite::params;

use super::columns::{self, Name, Time};
use super::{Db, Draft, Result};
use crate::model::ids::SubmissionId;
use crate::model::message::Conversation;
use crate::model::notification::{
    Choice, Event, Judgement, Listing, Notification, NotificationState, RETENTION, Waiting, source_name,
};
use crate::model::problem::Problem;
use crate::model::reply::{ReplyKind, ReplyState};
use crate::model::turn::Submission;
use crate::prompt::Untrusted;
use crate::render::{excerpt, notifications as wording};

const RATE_WINDOW: Duration = Duration::from_secs(3600);
const MAX_WAITING: usize = 1000;
const MAX_ROWS: i64 = 25_000;
const USUAL_LISTED: u32 = 10;
const MAX_LISTED: u32 = 100;
const MAX_IN_CONTEXT: usize = 20;

pub enum Admission {
    Stored { id: i64, duplicate: bool },
    Refused { problem: Problem, retry_after: Duration },
}

impl Db<'_> {
    pub fn admit_event(&self, event: &Event, max_per_hour: u32) -> Result<Admission> {
        // One that was stored under a clock far ahead must not hide its successors until then.
        let sql = "SELECT id FROM notifications WHERE key = ? AND received_at > ? AND received_at < ?";
        let near = (&event.key, Time(self.now - event.unique_for), Time(self.now + event.unique_for));
        if let Some(id) = self.first(sql, near, |row| row.get(0))? {
            return Ok(Admission::Stored { id, duplicate: true });
        }
        let sql = "SELECT received_at FROM notifications WHERE received_at > ? AND received_at <= ?
                   ORDER BY received_at DESC LIMIT 1 OFFSET ?";
        let window = (Time(self.now - RATE_WINDOW), Time(self.now), max_per_hour - 1);
        if let Some(oldest) = self.first(sql, window, |row| columns::time(row, "received_at"))? {
            let message = format!("{max_per_hour} events have arrived within an hour.");
            let problem =
                Problem::new("rate_limited", message, "Send it later, or raise `notifications.max_per_hour`.");
            let retry_after = (oldest + RATE_WINDOW).duration_since(self.now).unsigned_abs();
            return Ok(Admission::Refused { problem, retry_after });
        }
        if self.waiting_event_count()? >= MAX_WAITING {
            let message = format!("{MAX_WAITING} events wait to be judged.");
            let problem = Problem::new("queue_full", message, "Check `codex-bridge status`, and send it later.");
            return Ok(Admission::Refused { problem, retry_after: Duration::from_secs(60) });
        }
        let sql = "INSERT INTO notifications (key, source, state, received_at, summary, body) VALUES (?, ?, 'waiting', ?, ?, ?)";
        self.execute(sql, params![event.key, event.source, Time(self.now), excerpt(&event.headline), event.text])?;
        let id = self.transaction.last_insert_rowid();
        self.forget_old_events().map(|()| Admission::Stored { id, duplicate: false })
    }

    pub(super) fn forget_old_events(&self) -> Result<()> {
        let sql = "DELETE FROM notifications
                   WHERE state != 'waiting' AND (id <= (SELECT max(id) FROM notifications) - ? OR received_at < ?)";
        self.execute(sql, (MAX_ROWS, Time(self.now - RETENTION))).map(drop)
    }

    pub fn waiting_event_count(&self) -> Result<usize> {
        self.count("SELECT count(*) FROM notifications WHERE state = 'waiting'", [])
    }

    pub fn next_event(&self) -> Result<Option<Waiting>> {
        self.first("SELECT * FROM notifications WHERE state = 'waiting' ORDER BY id LIMIT 1", [], |row| {
            Ok(Waiting {
                id: row.get("id")?,
                source: row.get("source")?,
                text: row.get("body")?,
                received_at: columns::time(row, "received_at")?,
                attempts: row.get("attempts")?,
            })
        })
    }

    pub fn set_event_attempts(&self, id: i64, attempts: u32) -> Result<()> {
        self.execute("UPDATE notifications SET attempts = ? WHERE id = ?", (attempts, id)).map(drop)
    }

    /// The decision and its reply are one transaction.
    pub fn decide_event(
        &self,
        event: &Waiting,
        judged: &std::result::Result<Judgement, Problem>,
        to: &Conversation,
    ) -> Result<()> {
        let (state, text) = match judged {
            Ok(Judgement { decision: Choice::Suppress, .. }) => (NotificationState::Suppressed, None),
            Ok(Judgement { message, .. }) => {
                (NotificationState::Forwarded, Some(wording::judged(event, &self.secrets.mask(message), self.now)))
            }
            Err(problem) => {
                let problem = self.secrets.mask_problem(problem);
                (NotificationState::Unjudged, Some(wording::unjudged(event, &problem, self.now)))
            }
        };
        let reason =
            self.secrets.mask(judged.as_ref().map_or_else(|problem| &problem.message, |judged| &judged.reason));
        let reason = excerpt(&wording::without_new_links(&reason, &event.text));
        let draft = text.map(|text| Draft::new(ReplyKind::Notification, text));
        let reply = draft.map(|draft| self.add_reply(to, draft)).transpose()?.flatten();
        if self.predates_restore(event.received_at)? {
            reply.into_iter().try_for_each(|reply| self.doubt_reply(reply))?;
        }
        let sql = "UPDATE notifications SET state = ?, reply = ?, reason = ?, body = NULL WHERE id = ?";
        self.execute(sql, params![Name(state), reply, reason, event.id])?;
        let detail = format!("{} from {}: {reason}", event.id, event.source);
        self.audit("notification", &state.to_string(), reply.map(|_| to), &detail)?;
        crate::fault::point("notifications.deciding");
        Ok(())
    }

    /// Where the owner last wrote on one of `transports`.
    pub fn last_written_in(&self, transports: &[&str]) -> Result<Option<Conversation>> {
        let sql = "SELECT transport, address FROM conversations WHERE transport IN (SELECT value FROM json_each(?))
                   ORDER BY last_seq DESC LIMIT 1";
        self.first(sql, [columns::Json(transports)], columns::conversation)
    }

    /// Newest first.
    pub fn notifications(&self, Listing { count, source }: &Listing) -> Result<Vec<Notification>> {
        let sql = "SELECT notifications.*, replies.state AS delivery FROM notifications LEFT JOIN replies ON replies.id = reply
                   WHERE source = coalesce(?, source) ORDER BY notifications.id DESC LIMIT ?";
        let count = count.unwrap_or(USUAL_LISTED).clamp(1, MAX_LISTED);
        self.rows(sql, (source.as_deref().map(source_name), count), |row| {
            Ok(Notification {
                id: row.get("id")?,
                source: row.get("source")?,
                received_at: columns::time(row, "received_at")?,
                state: columns::name(row, "state")?,
                delivery: row.get::<_, Option<Name<ReplyState>>>("delivery")?.map(|Name(state)| state),
                summary: row.get("summary")?,
                reason: row.get("reason")?,
            })
        })
    }

    /// What the owner may have read on the submission's transport since their last turn there.
    pub(super) fn take_sent_notifications(&self, submission: &Submission) -> Result<Option<Untrusted>> {
        let sql =
            "SELECT notifications.id, received_at, text FROM notifications CROSS JOIN replies ON replies.id = reply
                   WHERE told_in IS NULL AND reply IS NOT NULL AND replies.state IN ('sending', 'sent', 'unknown')
                   AND transport = ? ORDER BY notifications.id";
        let sent: Vec<(i64, String)> = self.rows(sql, [&submission.conversation.transport], |row| {
            let text: String = row.get("text")?;
            Ok((row.get("id")?, format!("{:.0}\n{text}", columns::time(row, "received_at")?)))
        })?;
        for (id, _) in &sent {
            self.execute("UPDATE notifications SET told_in = ? WHERE id = ?", (&submission.id, id))?;
        }
        let latest: Vec<&str> =
            sent[sent.len().saturating_sub(MAX_IN_CONTEXT)..].iter().map(|(_, text)| &**text).collect();
        Ok((!sent.is_empty()).then(|| Untrusted {
            name: "notifications".to_owned(),
            origin: format!(
                "Notifications from other programs that the owner got in this chat: the latest {} of {}, as of {:.0}.",
                latest.len(),
                sent.len(),
                self.now
            ),
            text: latest.join("\n\n"),
        }))
    }

    /// Codex never took the submission, so its notifications go with the next.
    pub(super) fn return_notifications(&self, submission: &SubmissionId) -> Result<()> {
        let sql = "UPDATE notifications SET told_in = NULL WHERE told_in = ? AND reply IS NOT NULL";
        self.execute(sql, [submission]).map(drop)
    }
}
