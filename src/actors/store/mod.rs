//! The store actor: one SQLite connection on its own thread, and one transaction per message.

mod accounts;
mod activity;
mod agenda;
mod approvals;
mod audit;
mod buttons;
mod chat_log;
mod chat_threads;
mod columns;
mod delivery;
mod facts;
mod failure;
mod insisting;
#[cfg(test)]
mod limits;
mod local_chat;
mod messages;
mod notifications;
mod open;
#[cfg(test)]
mod plans;
mod readings;
mod receipts;
mod relay;
mod replies;
mod restoring;
mod sessions;
mod submissions;
mod tuning;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use actix::{Actor, Addr, Handler, Message, SyncArbiter, SyncContext};
pub use agenda::Standing;
pub use approvals::Response;
pub use audit::{AuditEntry, AuditPage};
pub use chat_log::{RecordedSend, SeenMessage};
pub use chat_threads::ChatThread;
pub use delivery::{Attempt, ChunkBody, NextAttempt};
pub use facts::Restart;
pub use failure::UNWRITABLE;
use jiff::Timestamp;
pub use local_chat::ChatLine;
pub use messages::MessageRecord;
pub use notifications::Admission;
pub use open::check_integrity;
use open::open;
pub use replies::{Confirmation, Draft, ReplyChoice, no_such_reply};
pub use restoring::{copy_to, mark_restored};
use rusqlite::{Connection, Params, Row, Transaction};
pub use submissions::{Claim, Next};
use tokio::sync::watch;

use super::health::{Health, Ping};
use super::supervision::describe_panic;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::settings::Secrets;

/// A larger database is searched for damage while the service already runs.
const CHECKED_BEFORE_START_BYTES: u64 = 4 << 20;
/// That search then leaves the processor to the start.
const CHECK_DELAY: std::time::Duration = std::time::Duration::from_secs(1);
const WRITING: &str = "writing";

pub type Result<T> = rusqlite::Result<T>;
/// The inner error is the sender's mistake, and changes nothing.
pub type Checked<T> = Result<std::result::Result<T, Problem>>;

/// One transaction. The files beside this one add the queries, each for its own tables.
pub struct Db<'a> {
    transaction: &'a Transaction<'a>,
    pub secrets: &'a Secrets,
    pub mode: Mode,
    pub now: Timestamp,
}

impl Db<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.transaction.prepare_cached(sql)?.execute(params)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
        self.transaction.prepare_cached(sql)?.query_map(params, read)?.collect()
    }

    fn first<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Option<T>> {
        self.transaction.prepare_cached(sql)?.query_map(params, read)?.next().transpose()
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.first(sql, params, |row| row.get::<_, u32>(0))?.unwrap_or_default() as usize)
    }
}

/// Once damage is known the store refuses all work, since a write could spread it or be lost in it.
#[derive(Clone)]
struct Damage(Arc<OnceLock<Problem>>, Health);

impl Damage {
    fn note(&self, problem: Problem) {
        self.1.report("integrity", self.0.get_or_init(|| problem));
    }
}

pub struct StoreActor {
    connection: Connection,
    path: PathBuf,
    damage: Damage,
    mode: Mode,
    secrets: Secrets,
    health: Health,
    commits: watch::Sender<()>,
}

impl Actor for StoreActor {
    type Context = SyncContext<Self>;
}

/// Untyped, so that the actor's machinery is compiled once and not for each of a hundred queries.
type Outcome = Box<dyn Any + Send>;
type Work = Box<dyn FnOnce(&Db<'_>) -> Result<Outcome> + Send>;

struct Transact(Work);

impl Transact {
    fn of<T: Send + 'static>(work: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Self {
        Self(Box::new(|db| Ok(Box::new(work(db)?))))
    }
}

impl Message for Transact {
    type Result = std::result::Result<Outcome, Problem>;
}

impl StoreActor {
    fn transact(&mut self, work: Work) -> Result<Outcome> {
        let changes_before = self.connection.total_changes();
        let transaction = self.connection.transaction()?;
        let value =
            work(&Db { transaction: &transaction, secrets: &self.secrets, mode: self.mode, now: Timestamp::now() })?;
        let has_written = transaction.total_changes() != changes_before;
        transaction.commit()?;
        if has_written {
            self.health.clear(WRITING);
            self.commits.send_replace(());
        }
        Ok(value)
    }
}

impl Handler<Transact> for StoreActor {
    type Result = std::result::Result<Outcome, Problem>;

    /// A panic rolls its transaction back, and the actor holds no other state to rebuild.
    fn handle(&mut self, Transact(work): Transact, _: &mut Self::Context) -> Self::Result {
        if let Some(problem) = self.damage.0.get() {
            return Err(problem.clone());
        }
        match catch_unwind(AssertUnwindSafe(|| self.transact(work))) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => {
                let problem = failure::explain(&self.path, &error);
                match problem.code.as_str() {
                    failure::DAMAGED => self.damage.note(problem.clone()),
                    _ => self.health.report(WRITING, &problem),
                }
                Err(problem)
            }
            Err(panic) => {
                let problem = describe_panic(&*panic);
                self.health.restarted(&problem);
                Err(problem)
            }
        }
    }
}

impl Handler<Ping> for StoreActor {
    type Result = ();

    /// With nothing else to write, only a try shows that the disk has room again.
    fn handle(&mut self, _: Ping, context: &mut Self::Context) {
        if self.health.problem().is_some() {
            let _ = self.handle(Transact::of(|db| db.set_fact("last tried", db.now)), context);
        }
    }
}

#[derive(Clone)]
pub struct Store {
    actor: Addr<StoreActor>,
    health: Health,
    commits: watch::Receiver<()>,
}

impl Store {
    pub fn start(path: &Path, mode: Mode, secrets: Secrets, health: Health) -> std::result::Result<Self, Problem> {
        let (connection, path, damage) = (open(path)?, path.to_owned(), Damage(Arc::default(), health.clone()));
        if path.metadata().is_ok_and(|file| file.len() > CHECKED_BEFORE_START_BYTES) {
            let (path, damage) = (path.clone(), damage.clone());
            // A task would hold up the exit.
            std::thread::spawn(move || {
                std::thread::sleep(CHECK_DELAY);
                failure::find_damage(&path).map(|problem| damage.note(problem))
            });
        } else if let Some(problem) = failure::find_damage(&path) {
            return Err(problem);
        }
        let (announce, commits) = watch::channel(());
        health.ready();
        let only = StoreActor { connection, path, damage, mode, secrets, health: health.clone(), commits: announce };
        let only = Mutex::new(Some(only));
        let actor = SyncArbiter::start(1, move || {
            only.lock().ok().and_then(|mut only| only.take()).expect("the store never stops, so it is built once")
        });
        Ok(Self { actor, health, commits })
    }

    /// Runs `work` in one transaction; `Ok` means that it is on disk.
    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> std::result::Result<T, Problem> {
        Ok(*self.run(Transact::of(work)).await?.downcast().expect("what the work returned"))
    }

    async fn run(&self, transaction: Transact) -> std::result::Result<Outcome, Problem> {
        let _busy = self.health.busy();
        self.actor.send(transaction).await.map_err(|error| failure::unavailable(&error))?
    }

    /// Repeats `read` after each commit until `is_settled` or the deadline, and returns its last value.
    pub async fn watch<T: Send + 'static>(
        &self,
        patience: std::time::Duration,
        read: impl Fn(&Db<'_>) -> Result<T> + Clone + Send + 'static,
        is_settled: impl Fn(&T) -> bool,
    ) -> std::result::Result<T, Problem> {
        let deadline = tokio::time::Instant::now() + patience;
        let mut commits = self.commits.clone();
        loop {
            commits.mark_unchanged();
            let value = self.transact(read.clone()).await?;
            if is_settled(&value) || !matches!(tokio::time::timeout_at(deadline, commits.changed()).await, Ok(Ok(()))) {
                return Ok(value);
            }
        }
    }

    /// Changes with each commit that wrote something.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.clone()
    }

    pub fn address(&self) -> Addr<StoreActor> {
        self.actor.clone()
    }
}
