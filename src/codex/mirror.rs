//! An attached thread that no shared server has: it is read from its rollout, and left to the desk.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep_until};

use super::feed::{self, Feed};
use super::{Event, Failure, Reach, Thread, config, reconnect};
use crate::blocking;
use crate::model::ids::{SubmissionId, ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::tuning::Tuning;
use crate::model::turn::{Submission, ThreadRecord, TurnRecord};
use crate::prompt::Prompt;
use crate::settings::Home;

/// How often to look for a shared server, and for the process behind an open turn.
const LOOK_AROUND: Duration = Duration::from_secs(1);

pub fn shared_socket() -> PathBuf {
    Home::codex_home().join("app-server-control/app-server-control.sock")
}

/// Whether a Codex process has the thread loaded. The lock dies with its process.
pub async fn is_held(thread: &ThreadId) -> bool {
    let path = Home::codex_home().join("thread-writer-locks").join(format!("{thread}.lock"));
    blocking(|| File::open(path).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))))
        .await
}

fn held_elsewhere() -> Problem {
    Problem::new(
        "thread_held",
        "Another Codex process holds this thread privately, so nothing can be sent to it.",
        "Close it there, or open it with plain `codex resume`, which shares it.",
    )
}

pub fn thread_gone() -> Problem {
    Problem::new("thread_gone", "The attached thread was deleted or archived.", "Restore it in Codex, or send /detach.")
}

/// Changes when a shared server starts, and when the thread is loaded or let go.
async fn surroundings(thread: &ThreadId) -> (Option<std::time::SystemTime>, bool) {
    (blocking(|| config::changed_at(&shared_socket())).await, is_held(thread).await)
}

pub struct Mirror {
    record: ThreadRecord,
    feed: Feed,
    opened_among: (Option<std::time::SystemTime>, bool),
    polled_at: Instant,
    looked_at: Instant,
}

impl Mirror {
    pub async fn open(record: ThreadRecord, images: PathBuf) -> Result<Self, Problem> {
        let opened_among = surroundings(&record.id).await;
        let feed = Feed::open(feed::discover(&record.id).await.ok_or_else(thread_gone)?, images).await?;
        Ok(Self { record, feed, opened_among, polled_at: Instant::now(), looked_at: Instant::now() })
    }

    /// Fails once a shared server may have the thread, and all that was read has been passed on.
    async fn look_around(&mut self) -> Result<(), Problem> {
        let now_among @ (socket, is_held) = surroundings(&self.record.id).await;
        self.feed.catch_up().await?;
        self.looked_at = Instant::now();
        if !is_held {
            self.feed.end_open_turn();
        }
        let may_be_shared = socket.is_some() && now_among != self.opened_among;
        if may_be_shared && self.feed.events.is_empty() { Err(reconnect()) } else { Ok(()) }
    }

    async fn obstacle(&self) -> Failure {
        if is_held(&self.record.id).await { Failure::NotNow(held_elsewhere()) } else { Failure::Lost(reconnect()) }
    }
}

#[async_trait(?Send)]
impl Thread for Mirror {
    fn record(&self) -> &ThreadRecord {
        &self.record
    }

    fn reach(&self) -> Reach {
        Reach::Mirror
    }

    async fn find(&self, _: &Submission) -> Result<Option<TurnRecord>, Failure> {
        Err(self.obstacle().await)
    }

    async fn prepare(&mut self, _: bool) -> Result<(), Failure> {
        // What the desk did last is passed on before the thread is taken over.
        self.feed.catch_up().await.map_err(Failure::Lost)?;
        let has_news = self.feed.events.iter().any(|event| *event != Event::Progress);
        Err(if has_news { Failure::NotNow(held_elsewhere()) } else { self.obstacle().await })
    }

    async fn start(&mut self, _: &SubmissionId, _: &Prompt, _: Option<&Tuning>) -> Result<TurnId, Failure> {
        Err(self.obstacle().await)
    }

    async fn steer(&mut self, _: &TurnId, _: &SubmissionId, _: &Prompt) -> Result<(), Failure> {
        Err(self.obstacle().await)
    }

    async fn interrupt(&mut self, _: &TurnId) -> Result<(), Failure> {
        let message = "Another Codex process holds this thread privately, so its turn cannot be stopped from here.";
        Err(Failure::Refused(Problem::new("thread_held", message, "Stop it there.")))
    }

    async fn next_event(&mut self) -> Result<Event, Problem> {
        loop {
            if let Some(event) = self.feed.events.pop_front() {
                return Ok(event);
            }
            sleep_until(self.polled_at + self.feed.poll_interval()).await;
            if self.looked_at.elapsed() < LOOK_AROUND {
                self.feed.catch_up().await?;
            } else {
                self.look_around().await?;
            }
            self.polled_at = Instant::now();
        }
    }
}
