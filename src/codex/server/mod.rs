//! The `server` backend: a thread on our own `codex app-server` child.

mod client;
mod explain;
pub mod pool;
mod process;
mod requests;
mod thread;
mod wire;

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use self::client::Client;
use self::process::Launch;
use self::thread::ServerThread;
use super::{Backend, Failure, Thread};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::{Sandbox, ThreadRecord};
use crate::settings::{CodexSettings, Secrets};

const THREAD_NAME: &str = "codex-bridge";

pub struct ServerBackend {
    pub settings: CodexSettings,
    pub secrets: Secrets,
    /// For generated images that Codex has no file of.
    pub images: PathBuf,
}

/// The parts of the owner's Codex config that a resumed thread would not pick up by itself.
#[derive(Default, Deserialize)]
struct OwnerConfig {
    model: Option<String>,
    model_provider: Option<String>,
    approval_policy: Option<Value>,
    approvals_reviewer: Option<Value>,
    sandbox_mode: Option<Sandbox>,
    default_permissions: Option<String>,
}

#[derive(Deserialize)]
struct Opened {
    thread: wire::Identified<ThreadId>,
    sandbox: SandboxPolicy,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum SandboxPolicy {
    WorkspaceWrite,
    DangerFullAccess,
    #[serde(other)]
    ReadOnly,
}

impl From<Opened> for ThreadRecord {
    fn from(opened: Opened) -> Self {
        let sandbox = match opened.sandbox {
            SandboxPolicy::ReadOnly => Sandbox::ReadOnly,
            SandboxPolicy::WorkspaceWrite => Sandbox::WorkspaceWrite,
            SandboxPolicy::DangerFullAccess => Sandbox::DangerFullAccess,
        };
        Self { id: opened.thread.id, sandbox }
    }
}

#[async_trait(?Send)]
impl Backend for ServerBackend {
    async fn open(&self, stored: Option<&ThreadRecord>) -> Result<Box<dyn Thread>, Problem> {
        let client = Client::start(&Launch::new(&self.settings, &self.secrets)).await?;
        let config = self.owner_config(&client).await?;
        require_sign_in(&client).await?;
        let resumed = match stored {
            Some(stored) => self.resume(&client, stored, &config).await?,
            None => None,
        };
        let record = match resumed {
            Some(record) => record,
            None => self.start_thread(&client).await?,
        };
        Ok(Box::new(ServerThread::new(client, record, self.images.clone())))
    }
}

impl ServerBackend {
    /// With a broken config, app-server carries on with defaults; this call is what fails.
    async fn owner_config(&self, client: &Client) -> Result<OwnerConfig, Problem> {
        #[derive(Deserialize)]
        struct Read {
            config: OwnerConfig,
        }
        match client.call::<Read>("config/read", json!({ "cwd": self.settings.cwd })).await {
            Ok(read) => Ok(read.config),
            Err(Failure::Refused(refusal)) => Err(explain::broken_config(&refusal.message)),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn start_thread(&self, client: &Client) -> Result<ThreadRecord, Problem> {
        let CodexSettings { cwd, model, sandbox, approval_policy, .. } = &self.settings;
        let params = json!({ "cwd": cwd, "model": model, "sandbox": sandbox, "approvalPolicy": approval_policy });
        let record: ThreadRecord = client.call::<Opened>("thread/start", params).await?.into();
        // Until its first turn, only a thread with a name is saved.
        client.call::<IgnoredAny>("thread/name/set", json!({ "threadId": record.id, "name": THREAD_NAME })).await?;
        Ok(record)
    }

    /// `None` if Codex no longer has the thread.
    async fn resume(
        &self,
        client: &Client,
        stored: &ThreadRecord,
        config: &OwnerConfig,
    ) -> Result<Option<ThreadRecord>, Problem> {
        let settings = &self.settings;
        let mut params = json!({
            "threadId": stored.id,
            "excludeTurns": true,
            "cwd": settings.cwd,
            "model": settings.model.as_ref().or(config.model.as_ref()),
            "modelProvider": config.model_provider,
            "approvalPolicy": settings.approval_policy.map(|policy| json!(policy)).or(config.approval_policy.clone()),
            "approvalsReviewer": config.approvals_reviewer,
        });
        match (settings.sandbox, &config.default_permissions) {
            (Some(chosen), _) => params["sandbox"] = json!(chosen),
            // A sandbox mode would replace the owner's profile and drop its deny rules.
            (None, Some(profile)) if config.sandbox_mode.is_none() => params["permissions"] = json!(profile),
            (None, _) => params["sandbox"] = json!(resumed_sandbox(stored.sandbox, config.sandbox_mode)),
        }
        match client.call::<Opened>("thread/resume", params).await {
            Ok(opened) => Ok(Some(opened.into())),
            Err(Failure::Refused(refusal)) if explain::means_thread_is_gone(&refusal) => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }
}

/// The thread keeps its sandbox, unless the owner's config has since become narrower.
fn resumed_sandbox(stored: Sandbox, configured: Option<Sandbox>) -> Sandbox {
    match (stored, configured) {
        (_, Some(configured)) => stored.min(configured),
        // Full access is never a default, so whatever granted it has been removed.
        (Sandbox::DangerFullAccess, None) => Sandbox::ReadOnly,
        (_, None) => stored,
    }
}

async fn require_sign_in(client: &Client) -> Result<(), Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Read {
        account: Option<IgnoredAny>,
        requires_openai_auth: bool,
    }
    let read: Read = client.call("account/read", json!({})).await?;
    if read.account.is_none() && read.requires_openai_auth { Err(explain::signed_out()) } else { Ok(()) }
}
