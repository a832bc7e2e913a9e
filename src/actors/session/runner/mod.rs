//! One connection's event loop: rows and clocks go to Codex, and Codex's events become rows.

mod context;
mod errands;
mod events;
mod rows;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until, timeout};

use super::journal::Journal;
use super::running::{Due, Running, STOP_DEADLINE};
use super::{Shared, recovery};
use crate::actors::health::Busy;
use crate::actors::store::Standing;
use crate::actors::transports::{Gesture, GestureKind};
use crate::codex::{Failure, Hindrance, Reach, Thread};
use crate::model::ids::{ApprovalCode, MessageKey, RequestId, TurnId};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::readings::Readings;
use crate::model::session::SessionRecord;
use crate::model::turn::{StopCause, TurnEnd, TurnItem};
use crate::render::notices;

/// How often a running turn's clocks are read. An idle session has no timer.
const TICK: Duration = Duration::from_millis(250);
/// How long a turn may still run after SIGTERM.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
/// Concerns in the health report: the desktop app as a whole, and its taking of the next message.
const DESK: &str = "desk";
const COMPOSER: &str = "composer";

enum State {
    Idle,
    Running(Box<Running>, Busy),
}

#[derive(PartialEq)]
pub enum Exit {
    Drained,
    /// Nothing needs the connection.
    Parked,
    /// The owner asked for a fresh one.
    Restarted,
}

/// A turn that has saved no message of ours. Nothing starts while it has the thread, and only `/stop` ends it.
struct DeskTurn {
    id: TurnId,
    items: Vec<TurnItem>,
    /// Whether the owner has heard that their message waits for it.
    is_told: bool,
    is_stopped: bool,
}

pub struct Runner<'a> {
    shared: &'a Shared,
    thread: Box<dyn Thread>,
    state: State,
    /// As of the last look at the rows.
    record: SessionRecord,
    generation: u64,
    is_paused: bool,
    journal: Journal,
    desk_turn: Option<DeskTurn>,
    /// Who asked for the compaction that is under way, and when.
    compacting: Option<(Conversation, Instant)>,
    last_active: Instant,
    hindrance: Option<Hindrance>,
    /// Since when Codex has been unable to take the next message.
    blocked_since: Option<Instant>,
    /// Whether a submission may be open that no running turn accounts for.
    must_recover: bool,
    approvals: HashMap<ApprovalCode, RequestId>,
    /// Where a request that comes between turns is put.
    last_conversation: Conversation,
    /// When to read the rows again, even without a wake-up.
    rows_due: Option<Instant>,
    /// Once draining, when the running turn is interrupted.
    shutdown_at: Option<Instant>,
    gathering: context::Gathering,
    is_authority_valid: bool,
}

impl<'a> Runner<'a> {
    pub fn new(
        shared: &'a Shared,
        thread: Box<dyn Thread>,
        Standing { record, generation, is_paused, .. }: Standing,
        readings: Readings,
        running: Option<Running>,
        is_authority_valid: bool,
    ) -> Self {
        let mut runner = Self {
            shared,
            thread,
            state: State::Idle,
            record,
            generation,
            is_paused,
            journal: Journal::new(readings, shared.parts.secrets.clone()),
            desk_turn: None,
            compacting: None,
            last_active: Instant::now(),
            hindrance: None,
            blocked_since: None,
            must_recover: false,
            approvals: HashMap::new(),
            last_conversation: Conversation::of_caller(&MessageKey::of(&[])),
            rows_due: Some(Instant::now()),
            shutdown_at: None,
            gathering: context::Gathering::default(),
            is_authority_valid,
        };
        runner.adopt(running);
        runner
    }

    fn adopt(&mut self, running: Option<Running>) {
        if let Some(mut turn) = running {
            // Its beginning may have been seen as that of a turn from the desk.
            if let Some(seen) = self.desk_turn.take_if(|desk| desk.id == turn.id) {
                (turn.items, turn.has_begun, self.journal.edit().desk_is_busy) = (seen.items, true, false);
            }
            self.last_conversation = turn.conversation().clone();
            self.state = State::Running(Box::new(turn), self.shared.health.busy());
            // A stop or a steer may have been waiting for it.
            self.read_rows_in(Duration::ZERO);
        }
    }

    /// After an error, whatever was open is recovered by the next connection.
    pub async fn serve(mut self) -> Result<Exit, Problem> {
        let served = self.run().await;
        let cut_off = self.compacting.take().filter(|_| self.thread.reach() == Reach::Child);
        self.thread.close().await;
        [DESK, COMPOSER].into_iter().for_each(|concern| self.shared.health.clear(concern));
        let id = self.shared.id;
        // If the store fails, so does the next connection, which expires them too.
        let _ = self.shared.record(move |db| db.expire_approvals(Some(id))).await;
        if let Some((asker, _)) = cut_off {
            let _ = self.shared.notify(asker, notices::compaction_ended(&TurnEnd::Interrupted)).await;
        }
        served
    }

    async fn run(&mut self) -> Result<Exit, Problem> {
        loop {
            if std::mem::take(&mut self.must_recover) {
                let running = tokio::select! {
                    running = recovery::resume(self.shared, &mut *self.thread) => running?,
                    () = self.shared.draining() => return Ok(Exit::Drained),
                };
                self.adopt(running);
            }
            // What has arrived is heard first, since it may be that the desk has taken the thread.
            let must_listen = match &self.state {
                State::Idle => self.rows_due.is_some_and(|due| due <= Instant::now()),
                State::Running(turn, _) => turn.may_be_the_desks,
            };
            if must_listen && let Some(event) = self.thread.next_event().now_or_never() {
                self.on_event(event?).await?;
                continue;
            }
            if self.rows_due.take_if(|due| *due <= Instant::now()).is_some()
                && let Some(exit) = self.act_on_rows().await?
            {
                return Ok(exit);
            }
            if self.must_recover {
                continue;
            }
            self.act_on_clocks().await?;
            let tick = self.running().map(|_| Instant::now() + TICK);
            if self.journal.is_due(tick.is_some()) {
                let (id, readings) = (self.shared.id, self.journal.take());
                self.shared.commit(move |db| db.save_readings(id, &readings)).await?;
            }
            // A turn on another process is left to run, and the next start rejoins it.
            if self.shutdown_at.is_some() && (tick.is_none() || self.thread.reach() != Reach::Child) {
                return Ok(Exit::Drained);
            }
            let timer = [self.rows_due, tick].into_iter().flatten().min();
            tokio::select! {
                event = self.thread.next_event() => self.on_event(event?).await?,
                () = self.shared.woken.notified() => self.read_rows_in(Duration::ZERO),
                () = self.gathering.answered() => self.read_rows_in(Duration::ZERO),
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

    fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle) && self.desk_turn.is_none() && self.compacting.is_none()
    }

    /// Where Codex's requests are put: to the running turn's conversation, or else the session's own.
    fn audience(&self) -> Conversation {
        let home = self.record.home.as_ref().filter(|_| matches!(self.state, State::Idle));
        home.unwrap_or(&self.last_conversation).clone()
    }

    fn read_rows_in(&mut self, wait: Duration) {
        let due = Instant::now() + wait;
        self.rows_due = Some(self.rows_due.map_or(due, |earlier| earlier.min(due)));
    }

    async fn act_on_clocks(&mut self) -> Result<(), Problem> {
        let State::Running(turn, _) = &mut self.state else { return Ok(()) };
        let waits_for_owner = !self.approvals.is_empty() || self.hindrance.as_ref().is_some_and(|it| it.pauses_turn);
        let parts = &self.shared.parts;
        if self.shutdown_at.is_some_and(|at| at <= Instant::now()) {
            turn.stop(StopCause::Shutdown, Instant::now());
        }
        while let Some(due) = turn.due(Instant::now(), waits_for_owner, parts.settings.stall_timeout) {
            let conversation = turn.conversation().clone();
            match due {
                Due::Typing => parts.gestures.do_send(Gesture { conversation, kind: GestureKind::Typing }),
                Due::TellReconnecting(detail) => {
                    self.shared
                        .record(move |db| db.notify_of_progress(&conversation, notices::reconnecting(&detail)))
                        .await?;
                }
                // A refusal means that the turn has just ended; silence runs into the deadline.
                Due::Interrupt => match timeout(STOP_DEADLINE, self.thread.interrupt(&turn.id)).await {
                    Ok(Err(Failure::Lost(problem))) => return Err(problem),
                    Ok(Err(Failure::NotNow(cause))) => {
                        turn.postpone_stop(Instant::now());
                        let message = format!("The turn cannot be stopped yet. {}", cause.message);
                        tell_once(self.shared, turn, &Problem::new("stop_postponed", message, cause.fix)).await?;
                    }
                    _ => {}
                },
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
}

/// Tells the turn's conversation of a problem, unless that is the last thing it was told.
async fn tell_once(shared: &Shared, turn: &mut Running, problem: &Problem) -> Result<(), Problem> {
    if turn.told.replace(problem.code.clone()).as_ref() == Some(&problem.code) {
        return Ok(());
    }
    shared.notify(turn.conversation().clone(), notices::explain(problem)).await
}
