//! Opening a job's thread, and what has to be true first.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::sealed;
use super::trust::Distrust;
use crate::blocking;
use crate::codex::Failure;
use crate::codex::server::client::Client;
use crate::codex::server::policy::OwnerConfig;
use crate::codex::server::status::Status;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;

/// Marks the threads of jobs. No other thread may be resumed: the owner may later go on in it with
/// wider rights, and trust what it holds.
pub const SOURCE: &str = "codex-bridge-job";
/// The caller's mistake, which says nothing against the process.
pub const UNKNOWN_THREAD: &str = "unknown_thread";
const READ_THE_RULES: &str = "The project's AGENTS.md files were not loaded for you. Before you begin, read any from \
    the project's root down to the working directory, and follow them.";

pub struct Opened {
    pub thread: ThreadId,
    pub cwd: PathBuf,
    config: OwnerConfig,
    description: Value,
    /// Codex loads no AGENTS.md in a folder that is marked as untrusted.
    lacks_rules: bool,
}

#[derive(Deserialize)]
struct Described {
    id: ThreadId,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Deserialize)]
struct WithThread<T> {
    thread: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    id: ThreadId,
    pub parent_thread_id: Option<ThreadId>,
    thread_source: Option<String>,
    cwd: PathBuf,
}

impl Stored {
    fn is_of_a_job(&self) -> bool {
        self.thread_source.as_deref() == Some(SOURCE) && self.parent_thread_id.is_none()
    }
}

impl Opened {
    /// For `turn/start`.
    pub fn context(&self, mut sections: Map<String, Value>) -> Map<String, Value> {
        if self.lacks_rules {
            sections.insert("project_rules".to_owned(), json!({ "kind": "application", "value": READ_THE_RULES }));
        }
        sections
    }

    /// For `turn/start`. The owner's extra writable folders come with the thread.
    pub fn policy(&self, sandbox: Sandbox) -> Value {
        let is_set = |key: &str| self.config.get("sandbox_workspace_write")[key] == true;
        match sandbox {
            Sandbox::ReadOnly => json!({ "type": "readOnly" }),
            Sandbox::WorkspaceWrite => json!({
                "type": "workspaceWrite",
                "networkAccess": is_set("network_access"),
                "excludeSlashTmp": is_set("exclude_slash_tmp"),
                "excludeTmpdirEnvVar": is_set("exclude_tmpdir_env_var"),
            }),
            Sandbox::DangerFullAccess => json!({ "type": "dangerFullAccess" }),
        }
    }
}

pub async fn read(client: &Client, thread: &ThreadId) -> Result<Stored, Failure> {
    Ok(client.call::<WithThread<Stored>>("thread/read", json!({ "threadId": thread })).await?.thread)
}

pub async fn start(client: &Client, cwd: &Path) -> Result<Opened, Problem> {
    open(client, "thread/start", cwd, |_| json!({ "threadSource": SOURCE })).await
}

pub async fn start_sealed(client: &Client, model: Option<&str>, cwd: &Path) -> Result<Opened, Problem> {
    let opened = open(client, "thread/start", cwd, |config| sealed::params(model, config)).await?;
    sealed::verify(&opened.description).map(|()| Opened { lacks_rules: false, ..opened })
}

pub async fn resume(client: &Client, thread: &ThreadId, cwd: Option<&Path>) -> Result<Opened, Problem> {
    let stored = match read(client, thread).await {
        // Codex takes several spellings of an id, under which two jobs could share one turn.
        Ok(stored) if stored.id == *thread && stored.is_of_a_job() => stored,
        Ok(_) | Err(Failure::Refused(_)) => {
            let message = "No earlier call began a session with that id.";
            return Err(Problem::new(UNKNOWN_THREAD, message, "Leave the id out to begin a new one."));
        }
        Err(failure) => return Err(failure.into()),
    };
    // Refused if a crash left it unarchived.
    let _ = client.tell_of("thread/unarchive", thread).await;
    let params = json!({ "threadId": thread, "excludeTurns": true });
    open(client, "thread/resume", cwd.unwrap_or(&stored.cwd), |_| params).await
}

async fn open(
    client: &Client,
    method: &str,
    cwd: &Path,
    params: impl FnOnce(&OwnerConfig) -> Value,
) -> Result<Opened, Problem> {
    let folder = cwd.to_owned();
    let distrust = blocking(move || Distrust::of(&folder)).await;
    let settings_from = distrust.as_ref().map_or(cwd, |distrust| &distrust.settings_from);
    let Status { sign_in, config, .. } = Status::read(client, settings_from).await?;
    sign_in?;
    let mut params = params(&config);
    params["cwd"] = json!(cwd);
    // The turn sets the sandbox. A thread opened as writable would make Codex record its folder as
    // trusted, and then start whatever programs that folder's own config names.
    params["sandbox"] = json!(Sandbox::ReadOnly);
    params["approvalPolicy"] = json!("never");
    // A goal would start further turns by itself.
    params["config"]["features"]["goals"] = json!(false);
    params["config"]["thread_unload_delay_secs"] = json!(0);
    if let Some(distrust) = &distrust {
        params["config"]["projects"] = distrust.projects.clone();
    }
    let WithThread::<Described> { thread: Described { id, rest } } = client.call(method, params).await?;
    Ok(Opened { thread: id, cwd: cwd.to_owned(), config, description: rest, lacks_rules: distrust.is_some() })
}
