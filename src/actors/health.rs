//! What each actor says about itself, kept outside its mailbox so that a stuck actor can be read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use actix::{Message, Recipient};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use utoipa::ToSchema;

use crate::model::problem::Problem;
use crate::settings::Secrets;

const PING_DEADLINE: Duration = Duration::from_secs(2);
/// An actor that panics this often within the window will not mend by restarting.
const MAX_PANICS: usize = 10;
const PANIC_WINDOW: Duration = Duration::from_secs(60);
/// A stranger's request can cause a remark, and must not fill the disk through the log.
const MAX_LOGGED_REMARKS: u32 = 20;
const REMARK_WINDOW: Duration = Duration::from_secs(60);
const TIMED_TASKS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::VariantArray, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Starting,
    Idle,
    Busy,
    Failing,
    /// Its mailbox does not answer.
    Stuck,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Snapshot {
    pub name: String,
    pub healthy: bool,
    pub state: State,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub busy_since: Option<Timestamp>,
    pub queue_depth: usize,
    /// The median time of its latest tasks. A session's task is a whole turn.
    pub latency_ms: Option<f64>,
    /// Since the service started, as is the time that they took.
    pub tasks_done: u64,
    pub task_seconds: f64,
    pub restarts: u32,
    /// The code of the present problem.
    pub code: Option<String>,
    /// The present problem or, once that is mended, the last one.
    pub last_error: Option<String>,
    pub fix: Option<String>,
}

#[derive(Default)]
struct Record {
    ready: bool,
    tasks: usize,
    busy_since: Option<Timestamp>,
    backlog: Option<usize>,
    latencies: VecDeque<Duration>,
    tasks_done: u64,
    task_time: Duration,
    restarts: u32,
    recent_panics: VecDeque<Instant>,
    /// By concern, so that a good send does not hide a failing poll.
    problems: BTreeMap<&'static str, Problem>,
    last_error: Option<String>,
    /// When the present window began, and the remarks since.
    remarks: Option<(Instant, u32)>,
}

#[derive(Clone)]
pub struct Health {
    pub name: &'static str,
    record: Arc<Mutex<Record>>,
    secrets: Secrets,
    fatal: Arc<Notify>,
}

/// The actor counts as busy while one of these lives.
pub struct Busy(Health, Instant);

impl Health {
    /// `fatal` is notified when the actor keeps panicking.
    pub fn new(name: &'static str, secrets: &Secrets, fatal: &Arc<Notify>) -> Self {
        Self { name, record: Arc::default(), secrets: secrets.clone(), fatal: fatal.clone() }
    }

    /// For an actor that is started later.
    pub fn another(&self, name: &'static str) -> Self {
        Self::new(name, &self.secrets, &self.fatal)
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ready(&self) {
        self.record().ready = true;
    }

    pub fn busy(&self) -> Busy {
        let mut record = self.record();
        record.tasks += 1;
        record.busy_since.get_or_insert_with(Timestamp::now);
        Busy(self.clone(), Instant::now())
    }

    /// The rows that wait for this actor. Without it, the queue depth is the work in hand.
    pub fn set_backlog(&self, rows: usize) {
        self.record().backlog = Some(rows);
    }

    pub fn report(&self, concern: &'static str, problem: &Problem) {
        let problem = self.secrets.mask_problem(problem);
        let mut record = self.record();
        if record.problems.get(concern) != Some(&problem) {
            log::warn!("{}: {problem}", self.name);
        }
        record.last_error = Some(problem.message.clone());
        record.problems.insert(concern, problem);
    }

    /// Shows something that the owner may need to know, and that leaves the actor healthy.
    pub fn remark(&self, remark: &str) {
        let remark = self.secrets.mask(remark);
        let mut record = self.record();
        if record.last_error.replace(remark.clone()).as_ref() == Some(&remark) {
            return;
        }
        record.remarks.take_if(|(since, _)| since.elapsed() > REMARK_WINDOW);
        let (_, count) = record.remarks.get_or_insert_with(|| (Instant::now(), 0));
        *count += 1;
        if *count <= MAX_LOGGED_REMARKS {
            log::warn!("{}: {remark}", self.name);
        }
    }

    pub fn clear(&self, concern: &'static str) {
        if self.record().problems.remove(concern).is_some() {
            log::info!("{}: {concern} works again", self.name);
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        self.record().problems.values().next().cloned()
    }

    /// Counts a panic, and returns how many came shortly before it.
    pub fn restarted(&self, problem: &Problem) -> u32 {
        log::error!("{}: {problem}", self.name);
        let mut record = self.record();
        record.restarts += 1;
        record.last_error = Some(self.secrets.mask(&problem.message));
        record.recent_panics.retain(|at| at.elapsed() < PANIC_WINDOW);
        let earlier = record.recent_panics.len();
        record.recent_panics.push_back(Instant::now());
        if earlier + 1 >= MAX_PANICS {
            self.fatal.notify_one();
        }
        earlier as u32
    }

    pub(super) fn snapshot(&self, responds: bool) -> Snapshot {
        let record = self.record();
        let stuck = (!responds).then(|| {
            let message = format!("It did not answer within {PING_DEADLINE:?}.");
            Problem::new("stuck", message, "Restart the bridge if this lasts.")
        });
        let problem = stuck.as_ref().or(record.problems.values().next());
        let state = match problem {
            Some(_) if !responds => State::Stuck,
            Some(_) => State::Failing,
            None if !record.ready => State::Starting,
            None if record.tasks > 0 => State::Busy,
            None => State::Idle,
        };
        let mut latencies = Vec::from(record.latencies.clone());
        latencies.sort();
        Snapshot {
            name: self.name.to_owned(),
            healthy: matches!(state, State::Idle | State::Busy),
            state,
            busy_since: record.busy_since,
            queue_depth: record.backlog.unwrap_or(record.tasks),
            latency_ms: latencies.get(latencies.len() / 2).map(|median| median.as_micros() as f64 / 1000.0),
            tasks_done: record.tasks_done,
            task_seconds: record.task_time.as_secs_f64(),
            restarts: record.restarts,
            code: problem.map(|problem| problem.code.clone()),
            last_error: problem.map(|problem| problem.message.clone()).or_else(|| record.last_error.clone()),
            fix: problem.map(|problem| problem.fix.clone()),
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut record = self.0.record();
        record.latencies.truncate(TIMED_TASKS - 1);
        let took = self.1.elapsed();
        record.latencies.push_front(took);
        record.tasks_done += 1;
        record.task_time += took;
        record.tasks -= 1;
        if record.tasks == 0 {
            record.busy_since = None;
        }
    }
}

/// Shows that a mailbox is being served.
pub struct Ping;

impl Message for Ping {
    type Result = ();
}

/// An actor as health checks see it.
#[derive(Clone)]
pub struct Monitored {
    pub health: Health,
    pub mailbox: Recipient<Ping>,
}

impl Monitored {
    pub async fn check(&self) -> Snapshot {
        let responds = self.mailbox.send(Ping).timeout(PING_DEADLINE).await.is_ok();
        self.health.snapshot(responds)
    }
}

#[cfg(test)]
mod tests {
    use actix::{Actor, Context};

    use super::*;

    struct Frozen;

    impl Actor for Frozen {
        type Context = Context<Self>;
    }

    crate::actors::supervision::supervised!(Frozen);

    #[actix_web::test]
    async fn a_stuck_actor_is_reported_with_what_it_was_doing() {
        let never_run = Context::<Frozen>::new();
        let health = Health::new("frozen", &Secrets::default(), &Arc::default());
        health.ready();
        let _busy = health.busy();
        let monitored = Monitored { health, mailbox: actix::AsyncContext::address(&never_run).recipient() };
        let snapshot = monitored.check().await;
        assert_eq!((snapshot.state, snapshot.healthy, snapshot.queue_depth), (State::Stuck, false, 1));
        assert!(snapshot.busy_since.is_some() && snapshot.fix.is_some());
    }
}
