//! The actor of one watched project. It looks at Codex's files only while someone watches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, ResponseActFuture, fut};
use tokio::sync::{Mutex, watch};

use super::Sources;
use super::board::Board;
use super::follower::Follower;
use crate::actors::respond;
use crate::actors::supervision::supervised;
use crate::model::activity::Status;

/// File events would be quicker, but macOS sends none for a file that Codex holds open.
const LOOK: Duration = Duration::from_millis(40);
const SCAN: Duration = Duration::from_millis(500);

pub struct Project {
    path: String,
    sources: Sources,
    board: watch::Sender<Board>,
    /// Held from a look until its change is on the board, which keeps changes in order.
    work: Arc<Mutex<Work>>,
    is_polling: bool,
}

struct Work {
    follower: Follower,
    scanned_at: Option<Instant>,
    awaits_owner: bool,
}

/// A viewer has subscribed to the board. Answered once the board is up to date.
pub struct Join;
pub struct Release;

impl Message for Join {
    type Result = ();
}

impl Message for Release {
    type Result = ();
}

impl Project {
    pub fn new(path: &str, sources: &Sources, board: watch::Sender<Board>) -> Self {
        let work = Work { follower: Follower::new(path, sources), scanned_at: None, awaits_owner: false };
        Self {
            path: path.to_owned(),
            sources: sources.clone(),
            board,
            work: Arc::new(Mutex::new(work)),
            is_polling: false,
        }
    }

    fn look(&self, must_scan: bool) -> impl Future<Output = ()> + use<> {
        let (work, board, store) = (self.work.clone(), self.board.clone(), self.sources.store.clone());
        async move {
            let mut work = work.lock_owned().await;
            let scans = must_scan || work.scanned_at.is_none_or(|at| at.elapsed() >= SCAN);
            let (mut work, mut change) = crate::blocking(move || {
                if scans {
                    work.follower.scan();
                    work.scanned_at = Some(Instant::now());
                }
                let change = work.follower.look();
                (work, change)
            })
            .await;
            let working = change.header.session.as_ref().filter(|_| change.header.standing.status == Status::Working);
            match (working.map(|session| session.id.clone()), store) {
                (Some(thread), Some(store)) if scans => {
                    work.awaits_owner = store.transact(move |db| db.awaits_owner(&thread)).await.unwrap_or(false);
                }
                (None, _) => work.awaits_owner = false,
                _ => {}
            }
            if work.awaits_owner {
                change.header.standing.status = Status::NeedsInput;
            }
            board.send_if_modified(|board| board.apply(change));
        }
    }

    fn poll(&mut self, context: &mut Context<Self>) {
        self.is_polling = self.board.receiver_count() > 0;
        if self.is_polling {
            let look = self.look(false);
            let round = fut::wrap_future::<_, Self>(async {
                tokio::time::sleep(LOOK).await;
                look.await;
            });
            context.spawn(round.map(|(), project, context| project.poll(context)));
        }
    }
}

impl Actor for Project {
    type Context = Context<Self>;

    /// A panic may have come between reading a line and showing it, so the history is read again.
    fn started(&mut self, context: &mut Self::Context) {
        *self = Self::new(&self.path, &self.sources, self.board.clone());
        self.poll(context);
    }
}

supervised!(Project);

impl Handler<Join> for Project {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Join, context: &mut Self::Context) -> Self::Result {
        if !self.is_polling {
            self.poll(context);
        }
        respond(self.look(true))
    }
}

impl Handler<Release> for Project {
    type Result = ();

    fn handle(&mut self, _: Release, context: &mut Self::Context) {
        context.stop();
    }
}
