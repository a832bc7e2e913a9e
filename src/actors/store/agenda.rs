//! What calls for a session's actor: messages, open submissions and errands.

use super::columns::{self, Name};
use super::{Db, Result};
use crate::model::ids::SessionId;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::session::{Errand, SessionRecord};
use crate::render::notices;

pub struct Standing {
    pub record: SessionRecord,
    /// Something waits that needs the thread to itself.
    pub wants_turn: bool,
    /// That, or an errand that needs only a connection.
    pub has_work: bool,
    pub errands: Vec<(Errand, Conversation)>,
    pub queued: usize,
    pub is_submitted: bool,
    /// The owner has stopped a submission that is still open.
    pub must_stop: bool,
    pub is_paused: bool,
    pub generation: u64,
}

impl Standing {
    pub fn needs_connection(&self) -> bool {
        self.has_work || (self.record.is_watched() && !self.record.is_shared)
    }
}

impl Db<'_> {
    pub fn standing(&self, session: SessionId) -> Result<Standing> {
        let sql = "SELECT * FROM errands WHERE session = ? ORDER BY id";
        let errands =
            self.rows(sql, [session], |row| Ok((columns::name(row, "errand")?, columns::conversation(row)?)))?;
        let has_errand = |wanted| errands.iter().any(|(errand, _)| *errand == wanted);
        let (queued, is_paused) = (self.queued_for(session)?, self.is_paused()?);
        let open = self.open_submissions(session)?;
        let (is_submitted, must_stop) = (!open.is_empty(), open.iter().any(|open| open.stop_requested));
        let wants_turn = is_submitted || (!is_paused && (queued > 0 || has_errand(Errand::Compact)));
        let has_work = wants_turn || has_errand(Errand::ConfirmRestart) || has_errand(Errand::StopOtherTurn);
        let (record, generation) = (self.session(session)?, self.generation()?);
        Ok(Standing { record, wants_turn, has_work, errands, queued, is_submitted, must_stop, is_paused, generation })
    }

    /// The sessions besides `live` that need an actor.
    pub fn sessions_to_start(&self, live: &[SessionId]) -> Result<Vec<SessionId>> {
        let sql = "SELECT session FROM messages WHERE state = 'admitted'
                   UNION SELECT session FROM submissions UNION SELECT session FROM errands";
        let mut wanted = self.watched_sessions()?;
        for session in self.rows(sql, [], |row| row.get(0))? {
            if !live.contains(&session) && !wanted.contains(&session) && self.standing(session)?.has_work {
                wanted.push(session);
            }
        }
        wanted.retain(|session| !live.contains(session));
        Ok(wanted)
    }

    pub fn add_errand(&self, session: SessionId, errand: Errand, from: &Conversation) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO errands (session, errand, transport, address) VALUES (?, ?, ?, ?)";
        self.execute(sql, (session, Name(errand), &from.transport, &from.address)).map(drop)
    }

    pub fn close_errand(&self, session: SessionId, errand: Errand, from: &Conversation) -> Result<()> {
        let sql = "DELETE FROM errands WHERE session = ? AND errand = ? AND transport = ? AND address = ?";
        self.execute(sql, (session, Name(errand), &from.transport, &from.address)).map(drop)
    }

    /// Codex cannot be reached, which is then the answer to each errand.
    pub fn fail_errands(&self, session: SessionId, problem: &Problem) -> Result<()> {
        for (errand, from) in self.standing(session)?.errands {
            self.close_errand(session, errand, &from)?;
            if errand != Errand::Stop {
                self.notify(&from, notices::explain(problem))?;
            }
        }
        Ok(())
    }
}
