//! The activity view: an actor for each watched project, and one that hands them out.

mod board;
mod feed;
mod follower;
mod private;
mod project;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, AsyncContext, Context, Handler, ResponseActFuture};
use tokio::sync::{Semaphore, watch};

use self::board::Board;
pub use self::feed::Feed;
use self::project::{Join, Project, Release};
use super::health::Health;
use super::store::Store;
use super::supervision::{Seat, supervised};
use super::{answers_with, respond};
use crate::codex::catalog;
use crate::model::problem::Problem;
use crate::settings::{Home, Secrets};

const MAX_PROJECTS: usize = 16;
const MAX_STREAMS: usize = 32;
const MAX_PROJECT_BYTES: usize = 4096;
/// Long enough for a scene change or a reload to find the history still in memory.
const KEPT_UNWATCHED: Duration = Duration::from_secs(35);
const SWEEP: Duration = Duration::from_secs(2);

/// What every project is read with.
#[derive(Clone)]
struct Sources {
    codex_home: PathBuf,
    secrets: Secrets,
    /// Knows of approvals, which leave no trace in a rollout. The overlay on its own has none.
    store: Option<Store>,
}

pub struct Activity {
    sources: Sources,
    health: Health,
    projects: HashMap<String, Watched>,
    streams: Arc<Semaphore>,
}

struct Watched {
    actor: Addr<Project>,
    board: watch::Sender<Board>,
    last_used: Instant,
}

/// Answered once the project's history is up to date.
pub struct Watch {
    pub project: String,
    pub is_stream: bool,
}

pub struct CheckCatalog;

/// The folders in which Codex has lately worked.
pub struct ListProjects {
    pub first: Option<PathBuf>,
}

answers_with!(Watch => Feed, CheckCatalog => (), ListProjects => Vec<PathBuf>);

impl Activity {
    pub(super) fn new(secrets: &Secrets, store: Option<Store>, health: Health) -> Self {
        let sources = Sources { codex_home: Home::codex_home(), secrets: secrets.clone(), store };
        Self { sources, health, projects: HashMap::new(), streams: Arc::new(Semaphore::new(MAX_STREAMS)) }
    }

    /// Without the rest of the service.
    pub fn start_alone(secrets: &Secrets, health: Health) -> Addr<Self> {
        let seat = Seat::new(health);
        let address = seat.address.clone();
        seat.fill(|health| Self::new(secrets, None, health));
        address
    }

    fn watched(&mut self, project: String, context: &mut Context<Self>) -> Result<&mut Watched, Problem> {
        if self.projects.len() >= MAX_PROJECTS && !self.projects.contains_key(&project) {
            let fix = "Close a view; its project is let go within 40 seconds.";
            return Err(Problem::new("too_many_projects", format!("{MAX_PROJECTS} projects are being watched."), fix));
        }
        if self.projects.is_empty() {
            context.run_later(SWEEP, Self::sweep);
        }
        Ok(self.projects.entry(project).or_insert_with_key(|project| {
            let (seat, board) = (Seat::new(self.health.clone()), watch::Sender::default());
            let actor = seat.address.clone();
            seat.fill(|_| Project::new(project, &self.sources, board.clone()));
            Watched { actor, board, last_used: Instant::now() }
        }))
    }

    fn sweep(&mut self, context: &mut Context<Self>) {
        self.projects.retain(|_, watched| {
            if watched.board.receiver_count() > 0 {
                watched.last_used = Instant::now();
            }
            let is_kept = watched.last_used.elapsed() < KEPT_UNWATCHED;
            if !is_kept {
                watched.actor.do_send(Release);
            }
            is_kept
        });
        if !self.projects.is_empty() {
            context.run_later(SWEEP, Self::sweep);
        }
    }
}

impl Actor for Activity {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.health.ready();
        self.sweep(context);
    }
}

supervised!(Activity);

impl Handler<Watch> for Activity {
    type Result = ResponseActFuture<Self, Result<Feed, Problem>>;

    fn handle(&mut self, Watch { project, is_stream }: Watch, context: &mut Self::Context) -> Self::Result {
        let admitted = normalized(&project).and_then(|project| {
            let permit = is_stream.then(|| self.streams.clone().try_acquire_owned()).transpose().map_err(|_| {
                Problem::new("too_many_viewers", format!("{MAX_STREAMS} views are open."), "Close one of them.")
            })?;
            let watched = self.watched(project, context)?;
            watched.last_used = Instant::now();
            Ok((watched.actor.clone(), Feed::new(watched.board.subscribe(), permit)))
        });
        let busy = self.health.busy();
        respond(async move {
            let (project, feed) = admitted?;
            project.send(Join).await?;
            drop(busy);
            Ok(feed)
        })
    }
}

impl Handler<CheckCatalog> for Activity {
    type Result = ResponseActFuture<Self, Result<(), Problem>>;

    fn handle(&mut self, _: CheckCatalog, _: &mut Self::Context) -> Self::Result {
        let codex_home = self.sources.codex_home.clone();
        respond(crate::blocking(move || catalog::latest_in(&codex_home, "").map(drop)))
    }
}

impl Handler<ListProjects> for Activity {
    type Result = ResponseActFuture<Self, Result<Vec<PathBuf>, Problem>>;

    fn handle(&mut self, ListProjects { first }: ListProjects, _: &mut Self::Context) -> Self::Result {
        let codex_home = self.sources.codex_home.clone();
        respond(crate::blocking(move || {
            // The view itself says what is wrong with the catalog.
            let mut recent = catalog::recent_projects(&codex_home, MAX_PROJECTS).unwrap_or_default();
            recent.retain(|project| Some(project) != first.as_ref());
            Ok(first.into_iter().chain(recent).collect())
        }))
    }
}

/// Without `.`, `..` and spare slashes. Links are not followed, since Codex records the path as given.
fn normalized(project: &str) -> Result<String, Problem> {
    if !project.starts_with('/') || project.len() > MAX_PROJECT_BYTES || project.contains(char::is_control) {
        let fix = "Give the folder in which Codex works, such as `project=%2Fhome%2Fowner%2Fsite`.";
        return Err(Problem::new("invalid_request", "`project` is missing, or is not an absolute path.", fix));
    }
    let mut names = Vec::new();
    for name in project.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Ok(format!("/{}", names.join("/")))
}
