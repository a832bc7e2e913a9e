//! What the store's rows call for: decisions, stops, starts and steers.

use std::time::Duration;

use tokio::time::Instant;

use super::context::Gathered;
use super::{COMPOSER, Runner, State};
use crate::actors::session::running::Running;
use crate::actors::store::{Claim, Next};
use crate::codex::{self, Failure};
use crate::fault;
use crate::model::approval::{ApprovalState, Decision};
use crate::model::ids::ApprovalCode;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::turn::{Fate, StopCause};
use crate::prompt::Prompt;
use crate::render::notices;
use crate::settings::WhenBusy;

const AUTHORITY_RECHECK: Duration = Duration::from_secs(1);
const BLOCKED_RECHECK: Duration = Duration::from_millis(250);
/// A page that reloads, or a turn that is just ending, is not worth a message.
const BLOCKED_NOTICE_AFTER: Duration = Duration::from_secs(2);

impl Runner<'_> {
    pub(super) async fn act_on_rows(&mut self) -> Result<(), Problem> {
        let codes: Vec<ApprovalCode> = self.approvals.keys().cloned().collect();
        let may_submit = self.shutdown_at.is_none();
        let is_idle = matches!(self.state, State::Idle) && self.desk_turn.is_none();
        let steerable = self.running().filter(|turn| turn.can_steer()).map(|turn| turn.conversation().clone());
        let steers_only = !is_idle && self.shared.parts.when_busy == WhenBusy::Queue;
        let rows = self.shared.parts.store.transact(move |db| {
            let approvals =
                codes.iter().filter_map(|code| db.approval(code).transpose()).collect::<Result<Vec<_>, _>>()?;
            let must_stop = db.open_submissions()?.iter().any(|open| open.stop_requested);
            let next = match steerable {
                _ if must_stop || !may_submit => Next::Nothing,
                Some(conversation) => db.next_in(conversation, steers_only)?,
                None if is_idle => db.next_to_start()?,
                None => Next::Nothing,
            };
            Ok((approvals, must_stop, next, db.queued_count()?))
        });
        let (approvals, must_stop, next, queued) = rows.await?;
        self.shared.parts.health.set_backlog(queued);

        for approval in approvals.into_iter().filter(|approval| approval.state != ApprovalState::Waiting) {
            let decision = if approval.state == ApprovalState::Approved { Decision::Approve } else { Decision::Deny };
            if let Some(request) = self.approvals.remove(&approval.code) {
                self.thread.decide(&request, decision);
            }
        }
        if let Some(turn) = self.running().filter(|_| must_stop) {
            turn.stop(StopCause::Owner, Instant::now());
        }
        if !matches!(next, Next::Ready(_)) {
            self.unblock();
        }
        if let (Some(hindrance), Some(_), 1..) = (&self.hindrance, &self.desk_turn, queued) {
            self.shared.hold(&hindrance.problem).await?;
        }
        match next {
            Next::Ready(conversation) => self.submit(conversation, steers_only).await?,
            Next::NotBefore(wait) => self.read_rows_in(wait),
            Next::Nothing if !self.is_authority_valid => {
                self.is_authority_valid = self.shared.authority().await.is_ok()
            }
            Next::Nothing => {}
        }
        if !self.is_authority_valid {
            self.read_rows_in(AUTHORITY_RECHECK);
        }
        Ok(())
    }

    /// Starts a turn with the conversation's queued messages, or steers the running one with them.
    async fn submit(&mut self, conversation: Conversation, steers_only: bool) -> Result<(), Problem> {
        fault::point("session.before_claim");
        let authority = self.shared.authority().await;
        self.is_authority_valid = authority.is_ok();
        let authority = match authority {
            Ok(authority) => authority,
            Err(problem) => return self.shared.hold(&problem).await,
        };
        match self.thread.prepare(matches!(self.state, State::Running(..))).await {
            Ok(()) => self.unblock(),
            Err(Failure::Lost(problem)) => return Err(problem),
            Err(failure) => return self.wait_out(&failure.into()).await,
        }
        let Some(Gathered { batch, sections }) = self.context_for(&conversation, steers_only).await? else {
            return Ok(());
        };
        let tells_of_new_thread = std::mem::take(&mut self.must_tell_of_new_thread);
        let claiming = self.shared.record(move |db| {
            if tells_of_new_thread {
                db.notify(&conversation, notices::THREAD_REPLACED)?;
            }
            db.claim(conversation, steers_only, batch.as_deref())
        });
        let claim = claiming.await?;
        self.read_rows_in(Duration::ZERO);
        let Some(Claim { submission, messages }) = claim else { return Ok(()) };
        fault::point("session.claimed");

        let parts = &self.shared.parts;
        let origin = parts.identifiers_in_prompt.then_some(&submission.conversation);
        let prompt = Prompt::assemble(&authority, &sections, &messages, origin, &parts.secrets);
        self.last_conversation = submission.conversation.clone();
        let (id, busy) = (submission.id.clone(), parts.health.busy());
        let fate = match &mut self.state {
            State::Running(turn, _) => match self.thread.steer(&turn.id, &id, &prompt).await {
                Ok(()) => {
                    turn.submissions.push(submission);
                    return Ok(());
                }
                Err(Failure::Refused(_)) => {
                    turn.accepts_steers = false;
                    Fate::QueuedAgain
                }
                Err(Failure::NotNow(_)) => Fate::QueuedAgain,
                Err(Failure::Lost(problem)) => return Err(problem),
            },
            State::Idle => match self.thread.start(&id, &prompt).await {
                Ok(turn) => {
                    fault::point("session.submitted");
                    self.state = State::Running(Box::new(Running::new(turn, submission, Instant::now())), busy);
                    return Ok(());
                }
                Err(Failure::Refused(problem)) => Fate::Attention(problem),
                Err(Failure::NotNow(_)) => Fate::QueuedAgain,
                Err(Failure::Lost(problem)) if problem.code == codex::UNFINISHED => {
                    self.must_recover = true;
                    return Ok(());
                }
                Err(Failure::Lost(problem)) => return Err(problem),
            },
        };
        self.shared.record(move |db| db.settle(&[id], &fate)).await
    }

    /// Leaves the messages queued, and tells the owner why if it lasts.
    async fn wait_out(&mut self, problem: &Problem) -> Result<(), Problem> {
        self.read_rows_in(BLOCKED_RECHECK);
        if self.blocked_since.get_or_insert_with(Instant::now).elapsed() < BLOCKED_NOTICE_AFTER {
            return Ok(());
        }
        self.shared.parts.health.report(COMPOSER, problem);
        self.shared.hold(problem).await
    }

    fn unblock(&mut self) {
        self.blocked_since = None;
        self.shared.parts.health.clear(COMPOSER);
    }
}
