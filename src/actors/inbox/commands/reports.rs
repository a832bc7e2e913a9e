//! Commands that only look.

use super::{Call, Outcome};
use crate::actors::store::Result;
use crate::model::notification::Listing;
use crate::render::reports::{self, Activity, Status};
use crate::render::{fenced, notices, notifications, reveal_hidden};

impl Call<'_> {
    pub fn status(&self) -> Result<Outcome> {
        let (db, session) = (self.db, &self.session);
        let mut readings = db.readings(session.id)?;
        readings.tuning = self.tuning()?;
        let activity = match (readings.desk_is_busy, readings.is_compacting) {
            (true, true) => Activity::Compacting,
            (true, false) => Activity::Desk,
            _ if db.open_submissions(session.id)?.is_empty() => Activity::Idle,
            _ => Activity::Running,
        };
        let waiting = [
            (db.queued_for(session.id)?, "Queued messages"),
            (db.waiting_approvals()?.len(), "Requests waiting for approval"),
            (db.attention_in(self.from, false)?.len(), "Unanswered messages (/retry)"),
            (db.undelivered_in(self.from)?.len(), "Replies that may not have arrived (/resend)"),
        ];
        let problem = self.controls.board.problem_for(session.id);
        let status = Status { activity, is_paused: db.is_paused()?, session, readings, waiting: &waiting, problem };
        Ok(reports::status(&status, db.now).into())
    }

    pub fn health(&self) -> Outcome {
        let actors = self.controls.board.glance();
        let line = |actor: &crate::actors::health::Snapshot| {
            let trouble = actor.last_error.as_deref().zip(actor.fix.as_deref());
            reports::actor(&actor.name, &actor.state.to_string(), actor.queue_depth, actor.restarts, trouble)
        };
        let verdict = if actors.iter().all(|actor| actor.healthy) { "All is well" } else { "Something is wrong" };
        let lines: Vec<String> = actors.iter().map(line).collect();
        format!("{verdict} with codex-bridge {}.\n\n{}", env!("CARGO_PKG_VERSION"), lines.join("\n")).into()
    }

    pub fn debug(&self) -> Result<Outcome> {
        Ok(reports::timeline(&self.db.readings(self.session.id)?.timeline, self.db.now).into())
    }

    pub fn notifications(&self, words: &str) -> Result<Outcome> {
        Ok(notifications::list(&self.db.notifications(&Listing::typed(words))?, self.db.now).into())
    }

    pub fn diff(&self) -> Result<Outcome> {
        let diff = self.db.diff(self.session.id)?;
        Ok(diff.map_or_else(|| notices::NO_DIFF.into(), |diff| fenced("diff", &reveal_hidden(&diff)).into()))
    }
}
