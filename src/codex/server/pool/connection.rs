//! One Codex process, whose notifications are routed to jobs by thread id.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;

use super::opening::{self, Opened};
use super::{Job, Launch, Thread};
use crate::codex::config::changed_at;
use crate::codex::server::client::{Client, Incoming};
use crate::codex::server::wire::Turn;
use crate::codex::turn_error::TurnError;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::settings::Home;

const ROUTED: &[&str] = &["turn/started", "turn/completed", "item/started", "item/completed", "error"];
/// What Codex reads when it opens a thread, in its home and in each folder above the thread's own.
const READ_AT_OPENING: &[&str] = &["AGENTS.md", "AGENTS.override.md", "config.toml", ".codex/config.toml"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    #[serde(skip)]
    pub method: String,
    pub thread_id: ThreadId,
    pub turn: Option<Turn>,
    #[serde(default)]
    pub item: Value,
    pub error: Option<TurnError>,
    #[serde(default)]
    pub will_retry: bool,
}

type Routes = RefCell<HashMap<ThreadId, mpsc::UnboundedSender<Notice>>>;

pub struct Connection {
    pub client: Rc<Client>,
    routes: Rc<Routes>,
    /// Dropping it ends the process.
    in_use: oneshot::Sender<()>,
    signed_in_at: Option<SystemTime>,
    spare: RefCell<Option<Spare>>,
}

/// A thread opened ahead, for the next job in the same folder.
struct Spare {
    cwd: PathBuf,
    files: Vec<Option<SystemTime>>,
    opening: JoinHandle<Result<Opened, Problem>>,
}

impl Connection {
    pub async fn start(launch: &Launch, mut closing: watch::Receiver<bool>) -> Result<Self, Problem> {
        let signed_in_at = signed_in_at();
        let (client, routes) = (Rc::new(Client::start(launch).await?), Rc::<Routes>::default());
        let (in_use, unused) = oneshot::channel();
        let connection =
            Self { client: client.clone(), routes: routes.clone(), in_use, signed_in_at, spare: RefCell::default() };
        actix::spawn(async move {
            tokio::select! {
                () = route(&client, &routes) => {}
                _ = unused => {}
                _ = closing.wait_for(|closing| *closing) => {}
            }
            client.close().await;
            routes.take();
        });
        Ok(connection)
    }

    /// A running Codex does not notice `codex login` or `codex logout`.
    pub fn is_current(&self) -> bool {
        !self.in_use.is_closed() && self.signed_in_at == signed_in_at()
    }

    pub async fn open(&self, job: &Job, usual_cwd: &Path) -> Result<Opened, Problem> {
        let cwd = job.cwd.as_deref().unwrap_or(usual_cwd);
        match &job.thread {
            Thread::New => self.open_new(cwd).await,
            Thread::Resumed(thread) => opening::resume(&self.client, thread, job.cwd.as_deref()).await,
            Thread::Sealed { model } => opening::start_sealed(&self.client, model.as_deref(), cwd).await,
        }
    }

    async fn open_new(&self, cwd: &Path) -> Result<Opened, Problem> {
        let spare = self.spare.borrow_mut().take_if(|spare| spare.suits(cwd));
        if let Some(spare) = spare
            && let Ok(Ok(opened)) = spare.opening.await
        {
            return Ok(opened);
        }
        opening::start(&self.client, cwd).await
    }

    pub fn open_spare(&self, cwd: &Path) {
        if self.spare.borrow().as_ref().is_some_and(|spare| spare.suits(cwd)) {
            return;
        }
        let (client, folder) = (self.client.clone(), cwd.to_owned());
        let opening = actix::spawn(async move { opening::start(&client, &folder).await });
        if let Some(stale) = self.spare.replace(Some(Spare { cwd: cwd.to_owned(), files: files_of(cwd), opening })) {
            let client = self.client.clone();
            actix::spawn(async move {
                if let Ok(Ok(opened)) = stale.opening.await {
                    let _ = client.tell_of("thread/unsubscribe", &opened.thread).await;
                }
            });
        }
    }

    /// What happens in `thread` and in those of its subagents, for as long as the receiver lives.
    pub fn listen(&self, thread: &ThreadId) -> mpsc::UnboundedReceiver<Notice> {
        let (route, notices) = mpsc::unbounded_channel();
        let mut routes = self.routes.borrow_mut();
        routes.retain(|_, route| !route.is_closed());
        routes.insert(thread.clone(), route);
        notices
    }

    /// Archiving unloads the thread and keeps it out of the owner's list. Codex refuses it for a
    /// thread that it never saved.
    pub async fn put_away(&self, thread: &ThreadId) {
        if self.client.tell_of("thread/archive", thread).await.is_err() {
            let _ = self.client.tell_of("thread/unsubscribe", thread).await;
        }
    }
}

impl Spare {
    fn suits(&self, cwd: &Path) -> bool {
        self.cwd == cwd && self.files == files_of(cwd)
    }
}

fn signed_in_at() -> Option<SystemTime> {
    changed_at(&Home::codex_home().join("auth.json"))
}

fn files_of(cwd: &Path) -> Vec<Option<SystemTime>> {
    let codex_home = Home::codex_home();
    let folders = cwd.ancestors().chain([codex_home.as_path()]);
    folders.flat_map(|folder| READ_AT_OPENING.iter().map(|name| changed_at(&folder.join(name)))).collect()
}

async fn route(client: &Client, routes: &Routes) {
    while let Ok(Incoming { method, id, params }) = client.next().await {
        if let Some(id) = id {
            client.refuse(&id);
        } else if ROUTED.contains(&method.as_str()) {
            match serde_json::from_str(params.get()) {
                Ok(notice) => deliver(client, routes, Notice { method, ..notice }).await,
                Err(_) => log::warn!("cannot read Codex's {method}"),
            }
        }
    }
}

async fn deliver(client: &Client, routes: &Routes, notice: Notice) {
    let route_of = |thread: &ThreadId| routes.borrow().get(thread).filter(|route| !route.is_closed()).cloned();
    let thread = notice.thread_id.clone();
    let begun = notice.turn.as_ref().filter(|_| notice.method == "turn/started").map(|turn| turn.id.clone());
    let mut route = route_of(&thread);
    if route.is_none() && begun.is_some() {
        // A subagent's thread is not announced.
        let parent = opening::read(client, &thread).await.ok().and_then(|read| read.parent_thread_id);
        route = parent.as_ref().and_then(route_of);
        routes.borrow_mut().extend(route.clone().map(|route| (thread.clone(), route)));
    }
    let is_heard = route.is_some_and(|route| route.send(notice).is_ok());
    if let Some(turn) = begun.filter(|_| !is_heard) {
        let _ = client.interrupt(&thread, &turn).await;
    }
}
