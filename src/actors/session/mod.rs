//! The session actor: it owns one Codex thread and runs its turns in order.
//!
//! The mailbox only passes on wake-ups, so it stays open during a turn. All state lives in the
//! future that `started` spawns, and a restart rebuilds it from the store and Codex's own record.

mod connection;
mod recovery;
mod runner;
mod running;
mod settlement;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Recipient, ResponseActFuture, fut};
use tokio::sync::{Notify, watch};

use super::health::Health;
use super::helpers::Gather;
use super::store::{self, Db, Store};
use super::supervision::supervised;
use super::transports::Gesture;
use super::{Drain, Wake, respond};
use crate::codex::Backend;
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::settings::{Secrets, WhenBusy};

pub struct SessionParts {
    pub backend: Box<dyn Backend>,
    pub store: Store,
    pub review: Recipient<Wake>,
    pub gestures: Recipient<Gesture>,
    /// `None` if no helper is configured.
    pub helpers: Option<Recipient<Gather>>,
    pub authority_folder: PathBuf,
    pub identifiers_in_prompt: bool,
    pub when_busy: WhenBusy,
    pub stall_timeout: Duration,
    pub secrets: Secrets,
    pub health: Health,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    Draining,
    Stopped,
}

/// What the actor and its future share.
struct Shared {
    parts: SessionParts,
    woken: Notify,
    phase: watch::Sender<Phase>,
}

impl Shared {
    /// Commits `work`, which may add replies, and passes them on.
    async fn record<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let value = self.parts.store.transact(work).await?;
        self.parts.review.do_send(Wake);
        Ok(value)
    }

    /// Tells the owner, once per message and cause, why nothing runs.
    async fn hold(&self, problem: &Problem) -> Result<(), Problem> {
        let problem = problem.clone();
        let queued = self.record(move |db| db.hold_waiting(&problem).and_then(|()| db.queued_count())).await?;
        self.parts.health.set_backlog(queued);
        Ok(())
    }

    async fn authority(&self) -> Result<Authority, Problem> {
        let folder = self.parts.authority_folder.clone();
        let loading = tokio::task::spawn_blocking(move || Authority::load(&folder));
        let loaded = loading.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        match &loaded {
            Ok(_) => self.parts.health.clear("authority"),
            Err(problem) => self.parts.health.report("authority", problem),
        }
        loaded
    }

    async fn draining(&self) {
        let _ = self.phase.subscribe().wait_for(|phase| *phase != Phase::Serving).await;
    }
}

pub struct Session(Rc<Shared>);

impl Session {
    pub fn new(parts: SessionParts) -> Self {
        Self(Rc::new(Shared { parts, woken: Notify::new(), phase: watch::Sender::new(Phase::Serving) }))
    }
}

impl Actor for Session {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        let shared = self.0.clone();
        context.spawn(fut::wrap_future(async move {
            connection::keep_serving(&shared).await;
            shared.phase.send_replace(Phase::Stopped);
        }));
    }
}

supervised!(Session);

impl Handler<Wake> for Session {
    type Result = ();

    fn handle(&mut self, _: Wake, _: &mut Self::Context) {
        self.0.woken.notify_one();
    }
}

impl Handler<Drain> for Session {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Drain, _: &mut Self::Context) -> Self::Result {
        self.0.phase.send_replace(Phase::Draining);
        let mut phase = self.0.phase.subscribe();
        respond(async move {
            let _ = phase.wait_for(|phase| *phase == Phase::Stopped).await;
        })
    }
}
