//! The health of every actor, those that come and go included.

use futures_util::future::join_all;
use tokio::sync::watch;

use super::health::{Monitored, Snapshot};
use crate::model::ids::SessionId;
use crate::model::problem::Problem;

/// The actor after which the live sessions are listed.
pub const SESSIONS: &str = "sessions";

/// The live sessions, each with its name in a report. Their manager writes it.
pub(super) type Roster = watch::Sender<Vec<(SessionId, String, Monitored)>>;

#[derive(Clone)]
pub struct Board {
    /// In the order in which a message travels.
    pub(super) fixed: Vec<Monitored>,
    pub(super) sessions: Roster,
}

impl Board {
    fn actors(&self) -> Vec<(String, Monitored)> {
        let with_followers = |actor: &Monitored| {
            let sessions = if actor.health.name == SESSIONS { self.sessions.borrow().clone() } else { Vec::new() };
            let followers = sessions.into_iter().map(|(_, name, session)| (name, session));
            [(actor.health.name.to_owned(), actor.clone())].into_iter().chain(followers)
        };
        self.fixed.iter().flat_map(with_followers).collect()
    }

    /// Pings each actor, or only the one that is named.
    pub async fn check(&self, only: Option<&str>) -> Vec<Snapshot> {
        let chosen = self.actors().into_iter().filter(|(name, _)| only.is_none_or(|only| only == name));
        join_all(chosen.map(async |(name, actor)| Snapshot { name, ..actor.check().await })).await
    }

    /// What each actor last said, without waiting for any.
    pub fn glance(&self) -> Vec<Snapshot> {
        self.actors().into_iter().map(|(name, actor)| Snapshot { name, ..actor.health.snapshot(true) }).collect()
    }

    /// The problem that most concerns someone who talks to `session`.
    pub fn problem_for(&self, session: SessionId) -> Option<Problem> {
        let own =
            self.sessions.borrow().iter().find(|(id, ..)| *id == session).and_then(|(.., it)| it.health.problem());
        own.or_else(|| self.fixed.iter().find_map(|actor| actor.health.problem()))
    }
}
