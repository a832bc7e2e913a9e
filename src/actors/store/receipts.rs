//! What a provider reports after it has accepted a send. A receipt counts as if the call itself
//! had ended that way, whether it comes before the call's answer or days after.

use rusqlite::Row;

use super::columns::{self, Json};
use super::delivery::{Chunk, ChunkBody, read_chunk};
use super::{Db, Result};
use crate::model::approval::ApprovalState;
use crate::model::delivery::{Progress, Receipt, Report, SendOutcome, Step};
use crate::model::ids::ReplyId;
use crate::model::message::Conversation;
use crate::model::reply::{Mode, ReplyState};

struct Dispatch {
    id: i64,
    chunk: i64,
    progress: Progress,
    provider_id: Option<String>,
    report: Option<Report>,
}

fn read_dispatch(row: &Row<'_>) -> Result<Dispatch> {
    Ok(Dispatch {
        id: row.get("id")?,
        chunk: row.get("chunk")?,
        progress: columns::json(row, "progress")?,
        provider_id: row.get("provider_id")?,
        report: columns::optional_json(row, "report")?,
    })
}

impl Db<'_> {
    pub(super) fn add_dispatch(&self, tag: &str, chunk: &Chunk) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO dispatches (tag, chunk, progress, last_heard)
                   SELECT ?, ?, ?, coalesce(max(seq), 0) FROM messages";
        self.execute(sql, (tag, chunk.id, Json(chunk.progress))).map(drop)
    }

    pub(super) fn name_dispatch(&self, tag: &str, provider_id: &str) -> Result<()> {
        self.execute("UPDATE dispatches SET provider_id = ? WHERE tag = ?", [provider_id, tag]).map(drop)
    }

    /// Whether some call is known to have become that message.
    pub fn is_dispatched(&self, provider_id: &str) -> Result<bool> {
        Ok(self.count("SELECT count(*) FROM dispatches WHERE provider_id = ?", [provider_id])? > 0)
    }

    /// How the call ended by its receipts, if any has come.
    pub fn reported_outcome(&self, tag: &str) -> Result<Option<SendOutcome>> {
        let dispatch = self.first("SELECT * FROM dispatches WHERE tag = ?", [tag], read_dispatch)?;
        Ok(dispatch.and_then(|Dispatch { report, provider_id, .. }| {
            report.map(|report| match report {
                Report::Failed(outcome) => outcome,
                Report::Accepted | Report::Arrived => SendOutcome::Delivered { provider_id },
            })
        }))
    }

    /// True if it changed a reply, so that the outbox has to look again.
    pub fn take_receipt(&self, Receipt { tag, provider_id, report }: &Receipt) -> Result<bool> {
        let sql = "SELECT * FROM dispatches WHERE tag = ? OR provider_id = ?";
        let found = self.first(sql, (tag, provider_id), read_dispatch)?;
        let Some(dispatch) = found.filter(|dispatch| report.outweighs(dispatch.report.as_ref())) else {
            return Ok(false);
        };
        let sql = "UPDATE dispatches SET report = ?, provider_id = ? WHERE id = ?";
        self.execute(sql, (Json(report), provider_id, dispatch.id))?;

        let chunk = self.first("SELECT * FROM chunks WHERE id = ?", [dispatch.chunk], read_chunk)?;
        // A call under way reads its receipt when it ends.
        let Some(chunk) = chunk.filter(|chunk| chunk.progress.in_flight.is_none()) else { return Ok(false) };
        let Some(state) = self.state_if_wanted(chunk.reply)? else { return Ok(false) };
        match report {
            Report::Failed(outcome) if self.is_only_hope(&dispatch)? => {
                self.record(&Chunk { progress: dispatch.progress, ..chunk }, outcome)?;
                self.execute("UPDATE approvals SET delivered_at = NULL WHERE prompt = ?", [chunk.reply])?;
                if state == ReplyState::Sent && self.has_open_chunk_after(chunk.reply, -1)? {
                    self.queue_again(chunk.reply)?;
                }
            }
            Report::Accepted | Report::Arrived
                if chunk.progress.step != Step::Sent && dispatch.progress.step != Step::Announce =>
            {
                self.save_progress(chunk.id, Progress::at(Step::Sent))?;
                if matches!(state, ReplyState::Failed | ReplyState::Unknown) && !self.has_hole(chunk.reply)? {
                    self.queue_again(chunk.reply)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `None` for a discarded reply, and for the prompt of an approval that no longer waits.
    fn state_if_wanted(&self, reply: ReplyId) -> Result<Option<ReplyState>> {
        let approval = self.approval_asked_by(reply)?.map(|code| self.approval(&code)).transpose()?.flatten();
        let is_moot = approval.is_some_and(|approval| approval.state != ApprovalState::Waiting);
        Ok(self.reply(reply)?.map(|reply| reply.state).filter(|state| !is_moot && *state != ReplyState::Discarded))
    }

    /// Whether the chunk's fate hangs on this call: none came after it, and none before it got through.
    fn is_only_hope(&self, dispatch: &Dispatch) -> Result<bool> {
        let all = self.rows("SELECT * FROM dispatches WHERE chunk = ?", [dispatch.chunk], read_dispatch)?;
        Ok(!all.iter().any(|other| {
            other.id > dispatch.id || (other.report == Some(Report::Arrived) && other.progress.step != Step::Announce)
        }))
    }

    /// Counted from the start of the refused call, since the owner may have written before the refusal came.
    pub(super) fn hold_until_owner_writes(&self, chunk: &Chunk) -> Result<()> {
        let sql = "UPDATE replies SET waits_after = coalesce(
                     (SELECT max(last_heard) FROM dispatches WHERE chunk = ?), (SELECT max(seq) FROM messages), 0)
                   WHERE id = ?";
        self.execute(sql, (chunk.id, chunk.reply)).map(drop)
    }

    /// Queues the held replies of each conversation in which the owner has written since.
    pub fn release_held(&self) -> Result<()> {
        let sql = "SELECT id FROM replies WHERE state IN ('failed', 'unknown') AND waits_after IS NOT NULL
                   AND EXISTS (SELECT 1 FROM conversations WHERE last_seq > waits_after
                               AND transport = replies.transport AND address = replies.address)";
        self.rows(sql, [], |row| row.get(0))?.into_iter().try_for_each(|reply| self.queue_again(reply))
    }

    /// The operator's confirmation still stands; without one, review mode holds the reply.
    fn queue_again(&self, reply: ReplyId) -> Result<()> {
        self.forget_failure(reply)?;
        // An open chunk keeps its backoff.
        for chunk in self.chunks_of(reply)?.iter().filter(|chunk| !chunk.progress.is_open()) {
            self.save_progress(chunk.id, chunk.progress.reopened())?;
        }
        let may_go = self.mode == Mode::Full || self.is_confirmed(reply)?;
        self.set_reply_state(reply, if may_go { ReplyState::Queued } else { ReplyState::Pending })
    }

    /// The text of one of our messages, for a provider that names a quoted message only by its id.
    pub fn sent_text(&self, Conversation { transport, address }: &Conversation, id: &str) -> Result<Option<String>> {
        let sql = "SELECT body FROM dispatches JOIN chunks ON chunks.id = chunk JOIN replies ON replies.id = reply
                   WHERE provider_id = ? AND transport = ? AND address = ?";
        Ok(match self.first(sql, (id, transport, address), |row| columns::json(row, "body"))? {
            Some(ChunkBody::Text(body)) => Some(body.text),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::chat_log::tests::with_db;
    use super::super::{Draft, NextAttempt};
    use super::*;
    use crate::model::problem::Problem;
    use crate::model::reply::Capabilities;

    const LIMITS: Capabilities = Capabilities { has_receipts: true, is_metered: true, ..Capabilities::BASIC };

    fn chat() -> Conversation {
        Conversation { transport: "chat".into(), address: "owner".into() }
    }

    fn refusal() -> Report {
        Report::Failed(SendOutcome::Refused(Problem::new("", "", "")))
    }

    #[test]
    fn progress_is_left_out_only_where_messages_are_metered() {
        with_db(|db| {
            for (limits, is_sent) in [(LIMITS, false), (Capabilities::BASIC, true)] {
                db.notify_of_progress(&chat(), "Still working")?;
                assert_eq!(matches!(db.begin_attempt(&chat(), limits)?, NextAttempt::Ready(_)), is_sent);
            }
            Ok(())
        });
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::model::seeded() })]

        /// `None` stands for the call's own answer.
        #[test]
        fn receipts_in_any_order_end_the_same(
            events in prop::collection::vec(prop::sample::select(vec![Report::Accepted, refusal(), Report::Arrived]), 0..5)
                .prop_map(|reports| reports.into_iter().map(Some).chain([None]).collect::<Vec<_>>())
                .prop_shuffle(),
            is_answered: bool,
        ) {
            with_db(|db| {
                let db = Db { mode: Mode::Review, ..*db };
                let id = db.add_reply(&chat(), Draft::notice("text"))?.unwrap();
                db.confirm(super::super::ReplyChoice::Id(id))?.unwrap();
                let NextAttempt::Ready(attempt) = db.begin_attempt(&chat(), LIMITS)? else { panic!("no attempt") };
                let answer = if is_answered { SendOutcome::Delivered { provider_id: None } } else { SendOutcome::cut_short() };
                for event in events.clone() {
                    match event {
                        Some(report) => drop(db.take_receipt(&Receipt { tag: Some(attempt.tag()), provider_id: "id".into(), report })?),
                        None => drop(db.finish_attempt(&attempt, &answer, LIMITS)?),
                    }
                }
                assert!(matches!(db.begin_attempt(&chat(), LIMITS)?, NextAttempt::Nothing));
                let came = |report| events.contains(&Some(report));
                let expected = match () {
                    () if came(refusal()) && !came(Report::Arrived) => ReplyState::Failed,
                    () if is_answered || events.len() > 1 => ReplyState::Sent,
                    () => ReplyState::Unknown,
                };
                assert_eq!(db.reply(id)?.unwrap().state, expected);
                Ok(())
            });
        }
    }
}
