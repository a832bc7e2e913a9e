//! Commands about turns and their messages.

use super::{Call, Outcome};
use crate::actors::store::{MessageRecord, Result};
use crate::model::session::Errand;
use crate::render::notices;

impl Call<'_> {
    pub fn stop(&self) -> Result<Outcome> {
        let (db, session) = (self.db, self.session.id);
        // A turn that was typed in the desktop app is stopped there.
        let has_other_turn = self.controls.codex.app.is_none() && db.readings(session)?.desk_is_busy;
        if let Some(running) = db.open_submissions(session)?.first() {
            db.request_stop(Some(session))?;
            // That turn may hold the submission, and may have begun while the bridge was down.
            if has_other_turn || self.session.is_attached {
                db.add_errand(session, Errand::StopOtherTurn, self.from)?;
            }
            let answer = (running.conversation != *self.from).then(|| notices::STOPPING_ELSEWHERE.to_owned());
            return Ok(Outcome { answer, ..Outcome::default() });
        }
        // With no turn running, the owner means the one that is about to start.
        if let dropped @ 1.. = db.drop_queued(session, self.from)? {
            return Ok(notices::dropped_from_queue(dropped).into());
        }
        if has_other_turn {
            return db.add_errand(session, Errand::StopOtherTurn, self.from).map(|()| Outcome::default());
        }
        db.add_errand(session, Errand::Stop, self.from).map(|()| notices::NOTHING_RUNNING.into())
    }

    /// A bare `/retry` never reaches past the latest notice, so that sending it twice runs nothing else.
    pub fn retry(&self, scope: &str) -> Result<Outcome> {
        if !matches!(scope, "" | "all") {
            return Ok(notices::RETRY_USAGE.into());
        }
        let contents = |messages: Vec<MessageRecord>| -> Vec<_> {
            messages.into_iter().filter_map(|message| message.content).collect()
        };
        let chosen = self.db.attention_in(self.from, scope.is_empty())?;
        if chosen.is_empty() {
            return Ok(notices::nothing_to_retry(&contents(self.db.attention_in(self.from, false)?)).into());
        }
        chosen.iter().try_for_each(|message| self.db.retry(&message.key))?;
        Ok(notices::retrying(&contents(chosen), self.db.is_paused()?).into())
    }

    pub fn resend(&self) -> Result<Outcome> {
        Ok(match self.db.resend(self.from)? {
            0 => notices::NOTHING_TO_RESEND.into(),
            replies => notices::resending(replies).into(),
        })
    }

    pub fn compact(&self) -> Result<Outcome> {
        if self.db.is_paused()? {
            return Ok(notices::explain(&notices::paused()).into());
        }
        self.db.add_errand(self.session.id, Errand::Compact, self.from)?;
        Ok("Codex compacts the thread as soon as no turn is running.".into())
    }
}
