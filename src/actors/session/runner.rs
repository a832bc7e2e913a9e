//! One connection's event loop: rows and clocks go to Codex, and Codex's events become rows.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::running::{Due, Running, STOP_DEADLINE};
use super::{Shared, settlement};
use crate::actors::health::Busy;
use crate::actors::store::{Claim, Next};
use crate::actors::transports::{Gesture, GestureKind};
use crate::codex::{Event, Failure, Thread};
use crate::fault;
use crate::model::approval::{ApprovalRequest, ApprovalState, Decision};
use crate::model::ids::{ApprovalCode, MessageKey, RequestId, TurnId};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::turn::{Fate, StopCause, Submission, TurnEnd, TurnItem, TurnRecord};
use crate::prompt::Prompt;
use crate::render::notices;
use crate::settings::WhenBusy;

/// How often a running turn's clocks are read. An idle session has no timer.
const TICK: Duration = Duration::from_millis(250);
const AUTHORITY_RECHECK: Duration = Duration::from_secs(1);
/// How long a turn may still run after SIGTERM.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

enum State {
    Idle,
    /// A turn that we did not start has the thread.
    Occupied(TurnId),
    Running(Box<Running>, Busy),
}

pub struct Runner<'a> {
    shared: &'a Shared,
    thread: Box<dyn Thread>,
    state: State,
    approvals: HashMap<ApprovalCode, RequestId>,
    /// Where a request that comes between turns is put.
    last_conversation: Conversation,
    /// When to read the rows again, even without a wake-up.
    rows_due: Option<Instant>,
    /// Once draining, when the running turn is interrupted.
    shutdown_at: Option<Instant>,
    is_authority_valid: bool,
    must_tell_of_new_thread: bool,
}

impl<'a> Runner<'a> {
    pub fn new(shared: &'a Shared, thread: Box<dyn Thread>, is_replacement: bool, is_authority_valid: bool) -> Self {
        Self {
            shared,
            thread,
            state: State::Idle,
            approvals: HashMap::new(),
            last_conversation: Conversation::of_caller(&MessageKey::of(&[])),
            rows_due: Some(Instant::now()),
            shutdown_at: None,
            is_authority_valid,
            must_tell_of_new_thread: is_replacement,
        }
    }

    /// `Ok` once drained. After an error, whatever was open is recovered by the next connection.
    pub async fn serve(mut self) -> Result<(), Problem> {
        let served = self.run().await;
        self.thread.close().await;
        served
    }

    async fn run(&mut self) -> Result<(), Problem> {
        loop {
            if self.rows_due.take_if(|due| *due <= Instant::now()).is_some() {
                self.act_on_rows().await?;
            }
            self.act_on_clocks().await?;
            let tick = self.running().map(|_| Instant::now() + TICK);
            if self.shutdown_at.is_some() && tick.is_none() {
                return self.shared.record(|db| db.expire_approvals()).await;
            }
            let timer = [self.rows_due, tick].into_iter().flatten().min();
            tokio::select! {
                event = self.thread.next_event() => self.on_event(event?).await?,
                () = self.shared.woken.notified() => self.read_rows_in(Duration::ZERO),
                () = self.shared.draining(), if self.shutdown_at.is_none() => {
                    self.shutdown_at = Some(Instant::now() + SHUTDOWN_GRACE);
                }
                // A timer rounds up to the next millisecond, which work that is due should not pay.
                () = async { if let Some(at) = timer.filter(|at| *at > Instant::now()) { sleep_until(at).await } }, if timer.is_some() => {}
            }
        }
    }

    fn running(&mut self) -> Option<&mut Running> {
        match &mut self.state {
            State::Running(turn, _) => Some(turn),
            _ => None,
        }
    }

    fn read_rows_in(&mut self, wait: Duration) {
        let due = Instant::now() + wait;
        self.rows_due = Some(self.rows_due.map_or(due, |earlier| earlier.min(due)));
    }

    async fn act_on_rows(&mut self) -> Result<(), Problem> {
        let codes: Vec<ApprovalCode> = self.approvals.keys().cloned().collect();
        let may_submit = self.shutdown_at.is_none();
        let is_idle = matches!(self.state, State::Idle);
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
        let tells_of_new_thread = std::mem::take(&mut self.must_tell_of_new_thread);
        let claiming = self.shared.record(move |db| {
            if tells_of_new_thread {
                db.notify(&conversation, notices::THREAD_REPLACED)?;
            }
            db.claim(conversation, steers_only)
        });
        let claim = claiming.await?;
        self.read_rows_in(Duration::ZERO);
        let Some(Claim { submission, messages }) = claim else { return Ok(()) };
        fault::point("session.claimed");

        let parts = &self.shared.parts;
        let origin = parts.identifiers_in_prompt.then_some(&submission.conversation);
        let prompt = Prompt::assemble(&authority, &messages, origin, &parts.secrets);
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
                Err(Failure::Lost(problem)) => return Err(problem),
            },
            _ => match self.thread.start(&id, &prompt).await {
                Ok(turn) => {
                    fault::point("session.submitted");
                    self.state = State::Running(Box::new(Running::new(turn, submission, Instant::now())), busy);
                    return Ok(());
                }
                Err(Failure::Refused(problem)) => Fate::Attention(problem),
                Err(Failure::Lost(problem)) => return Err(problem),
            },
        };
        self.shared.record(move |db| db.settle(&[id], &fate)).await
    }

    async fn act_on_clocks(&mut self) -> Result<(), Problem> {
        let State::Running(turn, _) = &mut self.state else { return Ok(()) };
        let parts = &self.shared.parts;
        if self.shutdown_at.is_some_and(|at| at <= Instant::now()) {
            turn.stop(StopCause::Shutdown, Instant::now());
        }
        while let Some(due) = turn.due(Instant::now(), !self.approvals.is_empty(), parts.stall_timeout) {
            let conversation = turn.conversation().clone();
            match due {
                Due::Typing => parts.gestures.do_send(Gesture { conversation, kind: GestureKind::Typing }),
                Due::TellReconnecting(detail) => {
                    self.shared.record(move |db| db.notify(&conversation, notices::reconnecting(&detail))).await?;
                }
                // A refusal means that the turn has just ended; silence runs into the deadline.
                Due::Interrupt => {
                    if let Ok(Err(Failure::Lost(problem))) =
                        timeout(STOP_DEADLINE, self.thread.interrupt(&turn.id)).await
                    {
                        return Err(problem);
                    }
                }
                Due::Abandon => {
                    return Err(Problem::new(
                        "codex_unresponsive",
                        "Codex did not stop its turn.",
                        "The bridge starts it again.",
                    ));
                }
            }
        }
        Ok(())
    }

    async fn on_event(&mut self, event: Event) -> Result<(), Problem> {
        match (self.running(), &event) {
            (Some(turn), Event::Reconnecting(detail)) => turn.reconnecting(detail.clone(), Instant::now()),
            (Some(turn), _) => turn.progressed(Instant::now()),
            (None, _) => {}
        }
        match event {
            Event::TurnStarted(id) => self.on_turn_started(id),
            Event::Item(id, item) => self.on_item(&id, item).await?,
            Event::TurnEnded(id, end) => self.on_turn_ended(&id, end).await?,
            Event::ApprovalRequested(id, request) => self.ask_owner(id, request).await?,
            Event::RequestClosed(id) => {
                let withdrawn: Vec<_> = self.approvals.extract_if(|_, request| *request == id).collect();
                for (code, _) in withdrawn {
                    self.shared.record(move |db| db.close_approval(&code, ApprovalState::Expired)).await?;
                }
            }
            Event::QuestionDeclined(question) => {
                let conversation = self.last_conversation.clone();
                self.shared.record(move |db| db.notify(&conversation, notices::question_declined(&question))).await?;
            }
            Event::Progress | Event::Reconnecting(_) => {}
        }
        Ok(())
    }

    fn on_turn_started(&mut self, id: TurnId) {
        match &mut self.state {
            State::Running(turn, _) => turn.has_begun |= turn.id == id,
            _ => self.state = State::Occupied(id),
        }
        self.read_rows_in(Duration::ZERO);
    }

    async fn on_item(&mut self, id: &TurnId, item: TurnItem) -> Result<(), Problem> {
        let Some(turn) = self.running().filter(|turn| turn.id == *id) else { return Ok(()) };
        let earlier_interims = || turn.items.iter().filter(|item| matches!(item, TurnItem::Interim(_))).count();
        let interim = match &item {
            TurnItem::Interim(text) => Some(settlement::interim(id, earlier_interims(), text)),
            TurnItem::Input(_) => {
                fault::point("session.receipt");
                None
            }
            _ => None,
        };
        turn.items.push(item);
        if let Some(draft) = interim {
            let conversation = turn.conversation().clone();
            self.shared.record(move |db| db.add_reply(&conversation, draft)).await?;
        }
        Ok(())
    }

    async fn ask_owner(&mut self, id: RequestId, request: ApprovalRequest) -> Result<(), Problem> {
        let conversation = self.last_conversation.clone();
        let code = self.shared.record(move |db| db.ask_approval(&conversation, &request)).await?;
        log::info!("Codex waits for approval {code}: see `codex-bridge approvals`");
        self.approvals.insert(code, id);
        Ok(())
    }

    async fn on_turn_ended(&mut self, id: &TurnId, end: TurnEnd) -> Result<(), Problem> {
        match std::mem::replace(&mut self.state, State::Idle) {
            State::Running(turn, _busy) if turn.id == *id => self.finish(*turn, end).await?,
            State::Occupied(other) if other == *id => {}
            other => self.state = other,
        }
        self.read_rows_in(Duration::ZERO);
        Ok(())
    }

    async fn finish(&mut self, mut turn: Running, end: TurnEnd) -> Result<(), Problem> {
        fault::point("session.turn_ended");
        let cause = turn.stop_cause();
        if cause.is_some() {
            // If this fails, dropping the connection ends them, and recovery settles the turn.
            self.thread.end_leftovers().await?;
        }
        let conversation = turn.conversation().clone();
        let record = TurnRecord { id: turn.id, items: std::mem::take(&mut turn.items), end };
        let (mut taken, mut missed) = (Vec::new(), Vec::new());
        for (index, submission) in turn.submissions.into_iter().enumerate() {
            if record.accounts_for(&submission.id, index == 0, cause) {
                taken.push(submission.id);
            } else {
                missed.push((self.fate_without_receipt(&submission).await?, submission.id));
            }
        }
        let needs_fresh_sign_in = match &record.end {
            TurnEnd::Failed(problem) if problem.code == "signed_out" => Some(problem.clone()),
            _ => None,
        };
        let settling = self.shared.record(move |db| {
            if !taken.is_empty() {
                settlement::settle_turn(db, &record, &conversation, &taken, cause)?;
            }
            missed.into_iter().try_for_each(|(fate, id)| db.settle(&[id], &fate))
        });
        settling.await?;
        fault::point("session.settled");
        // Codex reads its credentials when it starts, so a retry needs a new process.
        needs_fresh_sign_in.map_or(Ok(()), Err)
    }

    /// A receipt can trail its turn, so only Codex's record proves that a message was lost.
    async fn fate_without_receipt(&self, submission: &Submission) -> Result<Fate, Problem> {
        Ok(match settlement::look_up(&*self.thread, submission).await? {
            Ok(_) => Fate::attention("steered_too_late", "It reached Codex just as the turn ended."),
            Err(fate) => fate,
        })
    }
}
