//! Unattended jobs, each one turn in a thread of its own, side by side on one warm Codex.
//!
//! Codex starts with the first job and ends when idle. Nobody is there to approve anything, so
//! whatever needs approval is refused.

mod connection;
mod opening;
mod sealed;
mod trust;
mod turn;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::connection::Connection;
pub use self::opening::SOURCE;
pub use self::trust::{real, trusted_projects};
use super::explain;
pub use super::process::Launch;
pub use super::status::Status;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;
use crate::prompt::Prompt;

/// Further jobs wait for their turn.
const MAX_RUNNING: usize = 16;
/// How long a job has to end its turn and its commands.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct Job {
    /// By default that of the resumed thread, or else of the process.
    pub cwd: Option<PathBuf>,
    pub thread: Thread,
    pub sandbox: Sandbox,
    pub prompt: String,
    /// Sections beside the prompt, as `additionalContext` takes them.
    pub context: Map<String, Value>,
    /// Codex passes this to the model and does not check the answer against it.
    pub output_schema: Option<Value>,
}

#[derive(PartialEq)]
pub enum Thread {
    New,
    /// That of an earlier job. Jobs in one thread run one after another.
    Resumed(ThreadId),
    /// New, never saved, and without tools.
    Sealed {
        model: Option<String>,
    },
}

impl Job {
    pub fn sealed(prompt: &Prompt, model: Option<String>, output_schema: Value) -> Self {
        Self {
            cwd: None,
            thread: Thread::Sealed { model },
            sandbox: Sandbox::ReadOnly,
            prompt: prompt.text.clone(),
            context: super::wire::context(prompt),
            output_schema: Some(output_schema),
        }
    }
}

pub enum Update {
    /// The turn has been accepted in this thread.
    Started(ThreadId),
    /// What Codex is doing, in words.
    Step(String),
    /// Codex cannot reach its model, and keeps trying.
    Retrying(String),
    /// Always the last. The answer is empty if the model gave none.
    Ended(Result<String, Problem>),
}

/// A job under way. Dropping it stops the job.
pub struct Run {
    updates: mpsc::UnboundedReceiver<Update>,
    wanted: Option<watch::Sender<()>>,
}

/// The job's end of a [`Run`].
struct Caller {
    updates: mpsc::UnboundedSender<Update>,
    wanted: watch::Receiver<()>,
}

#[derive(Clone)]
pub struct Pool(Rc<Shared>);

struct Shared {
    launch: Launch,
    idle_after: Duration,
    /// A job keeps its connection, which ends once it is neither here nor in use.
    warm: Mutex<Option<Rc<Connection>>>,
    idle_timer: RefCell<Option<JoinHandle<()>>>,
    places: Semaphore,
    threads_in_use: RefCell<HashMap<ThreadId, Weak<Mutex<()>>>>,
    /// Each process holds a receiver until it is gone.
    closing: watch::Sender<bool>,
}

impl Run {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Update {
        self.updates.recv().await.unwrap_or_else(|| Update::Ended(Err(stopped())))
    }

    /// Returns once the turn and its commands have ended.
    pub async fn stop(mut self) {
        self.wanted = None;
        let ended = async { while !matches!(self.next().await, Update::Ended(_)) {} };
        let _ = timeout(2 * STOP_GRACE, ended).await;
    }
}

impl Caller {
    fn tell(&self, update: Update) {
        let _ = self.updates.send(update);
    }

    async fn gone(&self) {
        let _ = self.wanted.clone().changed().await;
    }

    async fn unless_gone<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        tokio::select! {
            biased;
            () = self.gone() => Err(stopped()),
            done = work => Ok(done),
        }
    }
}

/// An object's schema as models demand it for an answer: every property required, and no others.
pub fn strict_object(properties: Value) -> Value {
    let names: Vec<_> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false })
}

fn stopped() -> Problem {
    Problem::new("stopped", "The turn was stopped.", "Ask again if it is still needed.")
}

impl Pool {
    pub fn new(launch: Launch, idle_after: Duration) -> Self {
        Self(Rc::new(Shared {
            launch,
            idle_after,
            warm: Mutex::default(),
            idle_timer: RefCell::default(),
            places: Semaphore::new(MAX_RUNNING),
            threads_in_use: RefCell::default(),
            closing: watch::Sender::default(),
        }))
    }

    pub fn start(&self, job: Job) -> Run {
        let ((tell, updates), (wanted, is_wanted)) = (mpsc::unbounded_channel(), watch::channel(()));
        let (pool, caller) = (self.clone(), Caller { updates: tell, wanted: is_wanted });
        actix::spawn(async move {
            if let Err(problem) = pool.work(&job, &caller).await {
                caller.tell(Update::Ended(Err(problem)));
            }
            pool.restart_idle_timer();
        });
        Run { updates, wanted: Some(wanted) }
    }

    /// Costs no model call.
    pub async fn status(&self, patience: Duration) -> Result<Status, Problem> {
        let read = async {
            let connection = self.connection().await?;
            let status = Status::read(&connection.client, &self.0.launch.cwd).await;
            if !status.as_ref().is_ok_and(|status| status.sign_in.is_ok()) {
                self.retire(&connection).await;
            }
            status
        };
        let status = timeout(patience, read).await;
        self.restart_idle_timer();
        status.unwrap_or_else(|_| Err(explain::unresponsive()))
    }

    /// Ends every job, and returns once Codex is gone.
    pub async fn close(&self) {
        self.0.closing.send_replace(true);
        self.0.closing.closed().await;
    }

    /// An error means that no turn was started.
    async fn work(&self, job: &Job, caller: &Caller) -> Result<(), Problem> {
        let resumed = match &job.thread {
            Thread::Resumed(thread) => Some(caller.unless_gone(self.reserve(thread)).await?),
            _ => None,
        };
        let _place = caller.unless_gone(self.0.places.acquire()).await?;
        let connection = caller.unless_gone(self.connection()).await??;
        let opened = match connection.open(job, &self.0.launch.cwd).await {
            Ok(opened) => opened,
            Err(problem) if problem.code == opening::UNKNOWN_THREAD => return Err(problem),
            Err(problem) => {
                self.retire(&connection).await;
                return Err(problem);
            }
        };
        let _reserved = match resumed {
            Some(reserved) => reserved,
            None => self.reserve(&opened.thread).await,
        };
        let (answer, is_sound) = turn::run(&connection, &opened, job, caller).await;
        if !is_sound {
            self.retire(&connection).await;
        }
        caller.tell(Update::Ended(answer));
        // The caller's answer goes out before the tidying begins.
        tokio::task::yield_now().await;
        if is_sound && job.thread == Thread::New {
            connection.open_spare(&opened.cwd);
        }
        connection.put_away(&opened.thread).await;
        Ok(())
    }

    /// Jobs get a thread in the order in which they asked for it.
    async fn reserve(&self, thread: &ThreadId) -> OwnedMutexGuard<()> {
        let queue = {
            let mut in_use = self.0.threads_in_use.borrow_mut();
            in_use.retain(|_, queue| queue.strong_count() > 0);
            let queue = in_use.get(thread).and_then(Weak::upgrade).unwrap_or_default();
            in_use.insert(thread.clone(), Arc::downgrade(&queue));
            queue
        };
        queue.lock_owned().await
    }

    async fn connection(&self) -> Result<Rc<Connection>, Problem> {
        let mut warm = self.0.warm.lock().await;
        if let Some(connection) = warm.as_ref().filter(|connection| connection.is_current()) {
            return Ok(connection.clone());
        }
        *warm = None;
        let mut closing = self.0.closing.subscribe();
        let connection = tokio::select! {
            biased;
            _ = closing.wait_for(|closing| *closing) => return Err(stopped()),
            started = Connection::start(&self.0.launch, self.0.closing.subscribe()) => Rc::new(started?),
        };
        Ok(warm.insert(connection).clone())
    }

    /// The next job gets a new process, which reads the sign-in and the config afresh.
    async fn retire(&self, connection: &Rc<Connection>) {
        self.0.warm.lock().await.take_if(|warm| Rc::ptr_eq(warm, connection));
    }

    fn restart_idle_timer(&self) {
        let (pool, idle_after) = (Rc::downgrade(&self.0), self.0.idle_after);
        let timer = actix::spawn(async move {
            tokio::time::sleep(idle_after).await;
            if let Some(pool) = pool.upgrade() {
                pool.warm.lock().await.take_if(|warm| Rc::strong_count(warm) == 1);
            }
        });
        if let Some(earlier) = self.0.idle_timer.replace(Some(timer)) {
            earlier.abort();
        }
    }
}
