//! What the store's rows call for: decisions, stops, starts and steers.

use std::time::Duration;

use tokio::time::Instant;

use super::context::Gathered;
use super::{COMPOSER, Exit, Runner, State};
use crate::actors::session::running::Running;
use crate::actors::store::{Claim, Next};
use crate::codex::{self, Failure, Reach};
use crate::fault;
use crate::model::approval::Approval;
use crate::model::ids::ApprovalCode;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::turn::{Fate, StopCause};
use crate::prompt::Prompt;
use crate::prompt::authority::Authority;
use crate::render::notices;
use crate::settings::WhenBusy;

const AUTHORITY_RECHECK: Duration = Duration::from_secs(1);
const BLOCKED_RECHECK: Duration = Duration::from_millis(250);
/// A page that reloads, or a turn that is just ending, is not worth a message.
const BLOCKED_NOTICE_AFTER: Duration = Duration::from_secs(2);

impl Runner<'_> {
    pub(super) async fn act_on_rows(&mut self) -> Result<Option<Exit>, Problem> {
        let codes: Vec<ApprovalCode> = self.approvals.keys().cloned().collect();
        let (id, may_submit, is_idle) = (self.shared.id, self.shutdown_at.is_none(), self.is_idle());
        let queues = self.shared.parts.settings.when_busy == WhenBusy::Queue;
        let steerable = self.running().filter(|turn| turn.can_steer());
        let steers_only = queues && steerable.as_ref().is_some_and(|turn| !turn.is_wondering);
        let steerable = steerable.map(|turn| turn.conversation().clone());
        let rows = self.shared.parts.store.transact(move |db| {
            let approvals =
                codes.iter().filter_map(|code| db.approval(code).transpose()).collect::<Result<Vec<_>, _>>()?;
            let standing = db.standing(id)?;
            let next = match steerable {
                _ if standing.must_stop || !may_submit || standing.is_paused => Next::Nothing,
                Some(conversation) => db.next_in(id, conversation, steers_only)?,
                None if is_idle => db.next_to_start(id)?,
                None => Next::Nothing,
            };
            Ok((approvals, next, standing))
        });
        let (approvals, mut next, standing) = rows.await?;
        self.shared.health.set_backlog(standing.queued);
        self.record = standing.record.clone();

        for Approval { code, verdict, .. } in approvals {
            if let Some(verdict) = verdict
                && let Some(request) = self.approvals.remove(&code)
            {
                self.journal.note(&format!("Request {code} closed by the owner"));
                self.thread.decide(&request, &verdict);
            }
        }
        if let Some(turn) = self.running().filter(|_| standing.must_stop) {
            turn.stop(StopCause::Owner, Instant::now());
        }
        if standing.generation != self.generation {
            // A turn of ours has been told to stop, and is settled first.
            return Ok(matches!(self.state, State::Idle).then_some(Exit::Restarted));
        }
        self.run_errands(&standing).await?;
        if self.compacting.is_some() {
            next = Next::Nothing;
        }
        if !matches!(next, Next::Ready(_)) && standing.errands.is_empty() {
            self.unblock();
        }
        if standing.queued > 0 || (standing.is_submitted && matches!(self.state, State::Idle)) {
            self.tell_why_messages_wait().await?;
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
        Ok(self.should_park(&standing).await?.then_some(Exit::Parked))
    }

    async fn tell_why_messages_wait(&mut self) -> Result<(), Problem> {
        let Some(turn) = &mut self.desk_turn else { return Ok(()) };
        match (&self.hindrance, &self.record.home) {
            (Some(hindrance), _) => self.shared.hold(&hindrance.problem).await,
            (None, Some(home)) if self.compacting.is_none() && !std::mem::replace(&mut turn.is_told, true) => {
                self.shared.notify(home.clone(), notices::AFTER_THE_DESK.to_owned()).await
            }
            _ => Ok(()),
        }
    }

    /// What every turn needs first. `None` if it has to wait, and is looked at again.
    pub(super) async fn clearance(&mut self) -> Result<Option<Authority>, Problem> {
        let authority = self.shared.authority().await;
        self.is_authority_valid = authority.is_ok();
        let authority = match authority {
            Ok(authority) => authority,
            Err(problem) => return self.shared.hold(&problem).await.map(|()| None),
        };
        match self.thread.prepare(matches!(self.state, State::Running(..))).await {
            Ok(()) => self.unblock(),
            Err(Failure::Lost(problem)) => return Err(problem),
            Err(failure) => return self.wait_out(&failure.into()).await.map(|()| None),
        }
        Ok(Some(authority))
    }

    /// Starts a turn with the conversation's queued messages, or steers the running one with them.
    async fn submit(&mut self, conversation: Conversation, steers_only: bool) -> Result<(), Problem> {
        fault::point("session.before_claim");
        let Some(authority) = self.clearance().await? else { return Ok(()) };
        let Some(Gathered { batch, mut sections }) = self.context_for(&conversation, steers_only).await? else {
            return Ok(());
        };
        let (session, is_tuned) = (self.shared.id, self.shared.is_tuned_by_chat(&self.record));
        let claiming = self.shared.record(move |db| {
            let tuning = if is_tuned { db.tuning(&db.session(session)?)? } else { None };
            Ok((db.claim(session, conversation, steers_only, batch.as_deref())?, tuning))
        });
        let (claim, tuning) = claiming.await?;
        self.read_rows_in(Duration::ZERO);
        let Some(Claim { submission, messages, notifications }) = claim else { return Ok(()) };
        fault::point("session.claimed");

        let parts = &self.shared.parts;
        let origin = parts.identifiers_in_prompt.then_some(&submission.conversation);
        sections.extend(notifications);
        let prompt = Prompt::assemble(&authority, &sections, &messages, origin, &parts.secrets);
        self.last_conversation = submission.conversation.clone();
        let (id, busy) = (submission.id.clone(), self.shared.health.busy());
        let fate = match &mut self.state {
            State::Running(turn, _) => match self.thread.steer(&turn.id, &id, &prompt).await {
                Ok(()) => {
                    turn.submissions.push(submission);
                    self.journal.note("Steered");
                    return Ok(());
                }
                Err(Failure::Refused(_)) => {
                    turn.accepts_steers = false;
                    Fate::QueuedAgain
                }
                Err(Failure::NotNow(_)) => Fate::QueuedAgain,
                Err(Failure::Lost(problem)) => return Err(problem),
            },
            State::Idle => match self.thread.start(&id, &prompt, tuning.as_ref()).await {
                Ok(turn) => {
                    self.journal.begin_turn(&format!("Started with {} message(s)", messages.len()));
                    fault::point("session.submitted");
                    let mut turn = Running::new(turn, submission, Instant::now());
                    turn.may_be_the_desks = self.thread.reach() == Reach::SharedServer;
                    self.state = State::Running(Box::new(turn), busy);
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
        self.shared.health.report(COMPOSER, problem);
        self.shared.hold(problem).await
    }

    fn unblock(&mut self) {
        self.blocked_since = None;
        self.shared.health.clear(COMPOSER);
    }
}
