//! Session actors, and the actor that starts them. Each session owns one Codex thread and runs its
//! turns in order.
//!
//! A session's mailbox only passes on wake-ups, so it stays open during a turn. All state lives in the
//! future that `started` spawns, and a restart rebuilds it from the store and Codex's own record.

mod connection;
mod journal;
mod manager;
mod recovery;
mod runner;
mod running;
mod settlement;

use std::path::PathBuf;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, Recipient, ResponseActFuture, fut};
use tokio::sync::{Notify, watch};

use self::manager::Retired;
pub use self::manager::{Sessions, Survey};
use super::health::Health;
use super::helpers::Gather;
use super::store::{self, Db, Store};
use super::supervision::supervised;
use super::transports::Gesture;
use super::{Drain, STORE_RETRY, Wake, respond};
use crate::blocking;
use crate::codex::Backend;
use crate::model::ids::SessionId;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::session::SessionRecord;
use crate::model::turn::Submission;
use crate::prompt::authority::Authority;
use crate::settings::{CodexSettings, Secrets};

/// What all sessions have in common.
pub struct SessionParts {
    pub backend: Box<dyn Backend>,
    pub store: Store,
    pub review: Recipient<Wake>,
    pub gestures: Recipient<Gesture>,
    /// `None` if no helper is configured.
    pub helpers: Option<Recipient<Gather>>,
    pub authority_folder: PathBuf,
    pub identifiers_in_prompt: bool,
    pub settings: CodexSettings,
    pub secrets: Secrets,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Serving,
    Draining,
    Stopped,
}

/// What the actor and its future share.
struct Shared {
    id: SessionId,
    parts: Rc<SessionParts>,
    health: Health,
    woken: Notify,
    phase: watch::Sender<Phase>,
}

impl Shared {
    /// Waits out a full disk. Giving up would end Codex's turn, and lose an answer that it could not save either.
    async fn commit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> store::Result<T> + Clone + Send + 'static,
    ) -> Result<T, Problem> {
        loop {
            match self.parts.store.transact(work.clone()).await {
                Err(problem) if problem.code == store::UNWRITABLE && *self.phase.borrow() == Phase::Serving => {
                    tokio::time::sleep(STORE_RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Commits `work`, which may add replies, and passes them on.
    async fn record<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> store::Result<T> + Clone + Send + 'static,
    ) -> Result<T, Problem> {
        let value = self.commit(work).await?;
        self.parts.review.do_send(Wake);
        Ok(value)
    }

    /// Tells the owner, once per message and cause, why nothing runs.
    async fn hold(&self, problem: &Problem) -> Result<(), Problem> {
        let (id, problem) = (self.id, problem.clone());
        let queued = self.record(move |db| db.hold_waiting(id, &problem).and_then(|()| db.queued_for(id))).await?;
        self.health.set_backlog(queued);
        Ok(())
    }

    async fn open_submissions(&self) -> Result<Vec<Submission>, Problem> {
        let id = self.id;
        self.parts.store.transact(move |db| db.open_submissions(id)).await
    }

    async fn notify(&self, to: Conversation, text: String) -> Result<(), Problem> {
        self.record(move |db| db.notify(&to, text)).await
    }

    async fn authority(&self) -> Result<Authority, Problem> {
        let folder = self.parts.authority_folder.clone();
        let loaded = blocking(move || Authority::load(&folder)).await;
        match &loaded {
            Ok(_) => self.health.clear("authority"),
            Err(problem) => self.health.report("authority", problem),
        }
        loaded
    }

    /// If so, each turn names its model, and what the desk sets meanwhile is not the session's.
    fn is_tuned_by_chat(&self, record: &SessionRecord) -> bool {
        self.parts.settings.model_from_chat && !record.is_attached
    }

    async fn draining(&self) {
        let _ = self.phase.subscribe().wait_for(|phase| *phase != Phase::Serving).await;
    }
}

struct Session {
    shared: Rc<Shared>,
    manager: Recipient<Retired>,
}

impl Session {
    fn new(id: SessionId, parts: Rc<SessionParts>, health: Health, manager: Recipient<Retired>) -> Self {
        let (woken, phase) = (Notify::new(), watch::Sender::new(Phase::Serving));
        Self { shared: Rc::new(Shared { id, parts, health, woken, phase }), manager }
    }
}

impl Actor for Session {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        let (shared, manager) = (self.shared.clone(), self.manager.clone());
        context.spawn(fut::wrap_future(async move {
            connection::keep_serving(&shared).await;
            shared.phase.send_replace(Phase::Stopped);
            manager.do_send(Retired(shared.id));
        }));
    }
}

supervised!(Session);

impl Handler<Wake> for Session {
    type Result = ();

    fn handle(&mut self, _: Wake, _: &mut Self::Context) {
        self.shared.woken.notify_one();
    }
}

impl Handler<Drain> for Session {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Drain, _: &mut Self::Context) -> Self::Result {
        self.shared.phase.send_modify(|phase| *phase = (*phase).max(Phase::Draining));
        let mut phase = self.shared.phase.subscribe();
        respond(async move {
            let _ = phase.wait_for(|phase| *phase == Phase::Stopped).await;
        })
    }
}
