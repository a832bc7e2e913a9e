//! The `server` backend: threads on our own `codex app-server` child, or on the one that Codex shares.

mod client;
mod explain;
mod policy;
pub mod pool;
mod process;
mod questions;
mod requests;
mod status;
mod thread;
mod traffic;
mod wire;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::Client;
use self::policy::{Ceiling, OwnerConfig, Policy};
use self::process::Launch;
use self::status::Status;
use self::thread::{Host, ServerThread};
use self::wire::{Page, Turn};
use super::mirror::{self, Mirror};
use super::{Backend, Failure, Opening, feed, rollout};
use crate::blocking;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::session::SessionRecord;
use crate::model::tuning::{ListedModel, Tuning};
use crate::model::turn::{Sandbox, ThreadRecord, TurnRecord};
use crate::settings::{CodexSettings, Home, Secrets};

const THREAD_NAME: &str = "codex-bridge";
const MAX_MISSED_TURNS: usize = 20;

pub struct ServerBackend {
    settings: CodexSettings,
    launch: Launch,
    /// For generated images that Codex has no file of.
    images: PathBuf,
    /// By folder, with the config's fingerprint. Working one out takes as long as a resume.
    policies: RefCell<HashMap<PathBuf, (Value, Policy)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opened {
    thread: wire::Identified<ThreadId>,
    initial_turns_page: Option<Page<Turn>>,
    #[serde(flatten)]
    policy: Policy,
}

#[async_trait(?Send)]
impl Backend for ServerBackend {
    async fn open(&self, session: &SessionRecord, wants_turn: bool) -> Result<Opening, Problem> {
        match &session.thread {
            Some(thread) if session.is_attached => self.attach(session, thread, wants_turn).await,
            stored => match (self.open_own(session).await, stored) {
                // The owner may have opened it in a terminal while it was parked.
                (Err(problem), Some(thread)) if problem.code == "thread_locked" => {
                    self.join_shared(&thread.id, Ceiling::of(&self.settings)).await?.ok_or(problem)
                }
                (opened, _) => opened,
            },
        }
    }

    async fn turns_since(&self, thread: &ThreadId, time: Timestamp) -> Result<Vec<TurnRecord>, Problem> {
        let files = feed::discover(thread).await.ok_or_else(mirror::thread_gone)?;
        feed::turns_since(files, time, MAX_MISSED_TURNS, self.images.clone()).await
    }
}

impl ServerBackend {
    pub fn new(home: &Home, settings: &CodexSettings, secrets: &Secrets) -> Self {
        let (launch, images) = (Launch::new(settings, secrets), home.generated_images());
        Self { settings: settings.clone(), launch, images, policies: RefCell::default() }
    }

    fn cwd(&self, session: &SessionRecord) -> PathBuf {
        session.cwd.clone().unwrap_or_else(|| self.settings.cwd.clone())
    }

    /// Fails unless turns would run under the owner's own configuration.
    async fn start_child(&self, session: &SessionRecord) -> Result<(Client, OwnerConfig), Problem> {
        let launch = Launch { cwd: self.cwd(session), ..self.launch.clone() };
        let client = Client::start(&launch).await?;
        let Status { sign_in, config, .. } = Status::read(&client, &launch.cwd).await?;
        sign_in.map(|_| (client, config))
    }

    async fn open_own(&self, session: &SessionRecord) -> Result<Opening, Problem> {
        let (client, config) = self.start_child(session).await?;
        let (opened, models) = tokio::join!(self.resume_or_start(&client, &config, session), self.models(&client));
        Ok(Opening { models, ..self.opening(client, opened?, Host::Child(config)) })
    }

    async fn resume_or_start(
        &self,
        client: &Client,
        config: &OwnerConfig,
        session: &SessionRecord,
    ) -> Result<Opened, Problem> {
        let CodexSettings { model, sandbox, approval_policy, .. } = &self.settings;
        let cwd = self.cwd(session);
        // A goal starts turns that no message asked for.
        let overrides = json!({ "features.goals": false });
        let start = json!({ "cwd": cwd, "model": model, "sandbox": sandbox, "approvalPolicy": approval_policy, "config": overrides });
        let remember =
            |policy: &Policy| self.policies.borrow_mut().insert(cwd.clone(), (config.fingerprint(), policy.clone()));

        if let Some(stored) = &session.thread {
            let known = self.policies.borrow().get(&cwd).filter(|(of, _)| *of == config.fingerprint()).cloned();
            let policy = match known {
                Some((_, policy)) => policy,
                None => config.resolve(client, start.clone()).await.inspect(|policy| drop(remember(policy)))?,
            };
            let mut params = json!({ "threadId": stored.id, "excludeTurns": true, "cwd": cwd, "config": overrides });
            policy.impose(&mut params, sandbox.unwrap_or(stored.sandbox));
            match client.call("thread/resume", params).await {
                Err(Failure::Refused(refusal)) if explain::means_thread_is_gone(&refusal) => {}
                resumed => return Ok(resumed?),
            }
        }
        let opened: Opened = client.call("thread/start", start).await?;
        remember(&opened.policy);
        // Until its first turn, only a thread with a name is saved.
        let name = session.title.as_deref().unwrap_or(THREAD_NAME);
        client.tell("thread/name/set", json!({ "threadId": opened.thread.id, "name": name })).await?;
        Ok(opened)
    }

    async fn attach(
        &self,
        session: &SessionRecord,
        thread: &ThreadRecord,
        wants_turn: bool,
    ) -> Result<Opening, Problem> {
        if let Some(opening) = self.join_shared(&thread.id, Ceiling::default()).await? {
            return Ok(opening);
        }
        if wants_turn && !mirror::is_held(&thread.id).await {
            let (client, config) = self.start_child(session).await?;
            if let Some(opened) = resume_as_it_was(&client, &thread.id, json!({ "features.goals": false })).await? {
                return Ok(self.opening(client, opened, Host::Child(config)));
            }
        }
        Ok(Opening::of(Mirror::open(thread.clone(), self.images.clone()).await?))
    }

    /// `None` if no server listens, or another process holds the thread.
    async fn join_shared(&self, thread: &ThreadId, ceiling: Ceiling) -> Result<Option<Opening>, Problem> {
        let Some(client) = Client::join(&mirror::shared_socket()).await? else { return Ok(None) };
        Ok(resume_as_it_was(&client, thread, Value::Null)
            .await?
            .map(|opened| self.opening(client, opened, Host::Shared(ceiling))))
    }

    fn opening(&self, client: Client, opened: Opened, host: Host) -> Opening {
        let Opened { thread, initial_turns_page, policy } = opened;
        let record = ThreadRecord { id: thread.id, sandbox: policy.sandbox() };
        let under_way = initial_turns_page.into_iter().flat_map(|page| page.data).find(Turn::is_under_way);
        let thread = ServerThread::new(client, record, self.images.clone(), host, under_way);
        Opening { tuning: Some(Tuning { model: policy.model, effort: policy.reasoning_effort }), ..Opening::of(thread) }
    }

    /// Turns can run without the list, so a failure only leaves the last one standing.
    async fn models(&self, client: &Client) -> Vec<ListedModel> {
        if !self.settings.model_from_chat {
            return Vec::new();
        }
        match client.call::<Page<wire::Model>>("model/list", json!({ "includeHidden": true, "limit": 500 })).await {
            Ok(page) => page.data.into_iter().map(Into::into).collect(),
            Err(failure) => {
                log::warn!("Codex did not list its models: {}", Problem::from(failure).message);
                Vec::new()
            }
        }
    }
}

/// Changes neither model nor sandbox. `None` if another process holds the thread.
async fn resume_as_it_was(client: &Client, thread: &ThreadId, config: Value) -> Result<Option<Opened>, Problem> {
    // Left to itself, Codex gives a workspace-write thread whatever mode its config has now.
    let mut sandbox: Option<Sandbox> = None;
    if !mirror::is_held(thread).await {
        let files = feed::discover(thread).await;
        let logged = blocking(move || files.map(|files| rollout::sandbox::to_restore(&files))).await;
        sandbox = logged.and_then(Result::ok).unwrap_or(Some(Sandbox::ReadOnly));
    }
    let latest = json!({ "limit": 1, "itemsView": "full", "sortDirection": "desc" });
    let params = json!({ "threadId": thread, "excludeTurns": true, "initialTurnsPage": latest, "sandbox": sandbox, "config": config });
    match client.call("thread/resume", params).await {
        Err(Failure::Refused(refusal)) if refusal.code == "thread_locked" => Ok(None),
        Err(Failure::Refused(refusal)) if explain::means_thread_is_gone(&refusal) => Err(mirror::thread_gone()),
        resumed => Ok(Some(resumed?)),
    }
}
