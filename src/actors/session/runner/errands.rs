//! What commands leave for the session to do, and when it lets go of Codex.

use std::time::Duration;

use tokio::time::Instant;

use super::{Runner, State};
use crate::actors::store::Standing;
use crate::codex::{self, Failure, Reach, mirror};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::session::Errand;
use crate::render::notices;

/// How often a session that would park looks whether its background commands have ended.
const LEFTOVER_RECHECK: Duration = Duration::from_secs(5);

/// The refusal to pass on, if any. A lost connection is the caller's failure too.
fn refusal(outcome: Result<(), Failure>) -> Result<Option<String>, Problem> {
    match outcome {
        Ok(()) => Ok(None),
        Err(Failure::Lost(problem)) => Err(problem),
        Err(Failure::Refused(problem)) if problem.code == codex::TURN_OVER => {
            Ok(Some(notices::NOTHING_RUNNING.to_owned()))
        }
        Err(failure) => Ok(Some(notices::explain(&failure.into()))),
    }
}

impl Runner<'_> {
    pub(super) async fn run_errands(&mut self, standing: &Standing) -> Result<(), Problem> {
        if standing.is_paused && !std::mem::replace(&mut self.is_paused, true) && self.thread.reach() == Reach::Child {
            // On our own child, the other turn is a compaction.
            self.stop_other_turn().await?;
            self.end_leftovers().await?;
        }
        self.is_paused = standing.is_paused;
        for (errand, from) in &standing.errands {
            if *errand == Errand::Compact && !self.may_compact().await? {
                continue;
            }
            // Closed first, so that a crash cannot make it run twice.
            let (id, errand, asker) = (self.shared.id, *errand, from.clone());
            self.shared.commit(move |db| db.close_errand(id, errand, &asker)).await?;
            if let Some(answer) = self.run_errand(errand, from, standing).await? {
                self.shared.notify(from.clone(), answer).await?;
            }
            self.read_rows_in(Duration::ZERO);
        }
        self.watch_compaction()
    }

    async fn run_errand(
        &mut self,
        errand: Errand,
        from: &Conversation,
        standing: &Standing,
    ) -> Result<Option<String>, Problem> {
        let reach = self.thread.reach();
        Ok(match errand {
            Errand::Stop => self.end_leftovers().await.map(|()| None)?,
            // A submission that is being stopped is answered when it is settled.
            Errand::StopOtherTurn => Some(self.stop_other_turn().await?).filter(|_| !standing.must_stop),
            Errand::Compact => {
                let refused = refusal(self.thread.compact().await)?;
                self.compacting = refused.is_none().then(|| (from.clone(), Instant::now()));
                refused
            }
            Errand::ConfirmRestart if reach == Reach::Child => Some(notices::CODEX_IS_BACK.to_owned()),
            Errand::ConfirmRestart => Some(notices::DESK_NOT_RESTARTED.to_owned()),
            Errand::Introduce if reach == Reach::SharedServer => Some(notices::JOINED_THE_DESK.to_owned()),
            Errand::Introduce => {
                let is_private = reach == Reach::Mirror && mirror::is_held(&self.thread.record().id).await;
                is_private.then(|| notices::HELD_PRIVATELY.to_owned())
            }
        })
    }

    /// Stops the turn that runs without a message of ours, and returns what to say.
    async fn stop_other_turn(&mut self) -> Result<String, Problem> {
        let (State::Idle, Some(turn)) = (&self.state, &mut self.desk_turn) else {
            return Ok(notices::NOTHING_RUNNING.to_owned());
        };
        let refused = refusal(self.thread.interrupt(&turn.id).await)?;
        turn.is_stopped |= refused.is_none();
        Ok(refused.unwrap_or_else(|| notices::STOPPED.to_owned()))
    }

    /// What runs between turns on another process is the desk's.
    async fn end_leftovers(&mut self) -> Result<(), Problem> {
        if self.is_idle() && self.thread.reach() == Reach::Child {
            self.thread.end_leftovers().await?;
        }
        Ok(())
    }

    /// Compacting would interrupt a running turn, and is a turn itself.
    async fn may_compact(&mut self) -> Result<bool, Problem> {
        Ok(self.is_idle() && !self.is_paused && self.shutdown_at.is_none() && self.clearance().await?.is_some())
    }

    fn watch_compaction(&mut self) -> Result<(), Problem> {
        let Some((_, since)) = &self.compacting else { return Ok(()) };
        let left = self.shared.parts.settings.stall_timeout.checked_sub(since.elapsed()).ok_or_else(|| {
            Problem::new("codex_unresponsive", "Codex did not finish compacting.", "The bridge starts it again.")
        })?;
        self.read_rows_in(left);
        Ok(())
    }

    pub(super) async fn should_park(&mut self, standing: &Standing) -> Result<bool, Problem> {
        let (record, reach) = (&standing.record, self.thread.reach());
        if standing.has_work || reach == Reach::App || (record.is_watched() && reach != Reach::Child) {
            return Ok(false);
        }
        let is_in_use = record.is_shared || record.home.is_some();
        if reach != Reach::Child && !is_in_use {
            return Ok(true);
        }
        if !self.is_idle() || !self.approvals.is_empty() || !self.is_authority_valid {
            return Ok(false);
        }
        // An attached thread is handed back at once, since the desk cannot open it while we hold it.
        let patience =
            if is_in_use && !record.is_attached { self.shared.parts.settings.park_after } else { Duration::ZERO };
        let wait = match patience.checked_sub(self.last_active.elapsed()) {
            Some(left) => left,
            None if reach == Reach::Child && self.thread.has_leftovers().await? => LEFTOVER_RECHECK,
            None => return Ok(true),
        };
        self.read_rows_in(wait);
        Ok(false)
    }
}
