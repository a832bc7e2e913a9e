//! The owner's Codex policy for a folder: what a new thread there would get, and when that changes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::explain;
use super::wire::Identified;
use crate::blocking;
use crate::codex::{Failure, config};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;
use crate::settings::{ApprovalPolicy, CodexSettings, Home};

/// The keys of Codex's config that bear on [`Policy`].
const POLICY_KEYS: [&str; 9] = [
    "model",
    "model_provider",
    "model_reasoning_effort",
    "approval_policy",
    "approvals_reviewer",
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "permissions",
];

/// The settings that are in force in a thread.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub model: String,
    pub reasoning_effort: Option<String>,
    model_provider: String,
    approval_policy: Value,
    approvals_reviewer: Value,
    sandbox: SandboxPolicy,
    active_permission_profile: Option<Identified<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum SandboxPolicy {
    WorkspaceWrite,
    DangerFullAccess,
    #[serde(other)]
    ReadOnly,
}

impl From<SandboxPolicy> for Sandbox {
    fn from(policy: SandboxPolicy) -> Self {
        match policy {
            SandboxPolicy::ReadOnly => Self::ReadOnly,
            SandboxPolicy::WorkspaceWrite => Self::WorkspaceWrite,
            SandboxPolicy::DangerFullAccess => Self::DangerFullAccess,
        }
    }
}

/// What the bridge's settings allow its own thread, which a terminal may have opened with more.
#[derive(Clone, Copy, Default)]
pub struct Ceiling {
    sandbox: Option<Sandbox>,
    distrusts_commands: bool,
}

impl Ceiling {
    pub fn of(settings: &CodexSettings) -> Self {
        Self {
            sandbox: settings.sandbox,
            distrusts_commands: settings.approval_policy == Some(ApprovalPolicy::Untrusted),
        }
    }

    /// For `turn/start` on a thread that is now in `present`. It only ever takes rights away.
    pub fn impose(self, params: &mut Value, present: Sandbox) {
        if let Some(limit) = self.sandbox.filter(|limit| *limit < present) {
            let mode = if limit == Sandbox::ReadOnly { "readOnly" } else { "workspaceWrite" };
            params["sandboxPolicy"] = json!({ "type": mode });
        }
        if self.distrusts_commands {
            params["approvalPolicy"] = json!(ApprovalPolicy::Untrusted);
        }
    }
}

impl Policy {
    pub fn sandbox(&self) -> Sandbox {
        self.sandbox.into()
    }

    /// Puts a resumed thread under this policy, in a sandbox no wider than `limit`. Codex would
    /// otherwise bring back rights that the owner has since taken away.
    pub fn impose(&self, params: &mut Value, limit: Sandbox) {
        params["model"] = json!(self.model);
        params["modelProvider"] = json!(self.model_provider);
        params["approvalPolicy"] = self.approval_policy.clone();
        params["approvalsReviewer"] = self.approvals_reviewer.clone();
        match &self.active_permission_profile {
            // A mode would replace a profile of the owner's own, and drop its deny rules.
            Some(Identified { id }) if !id.starts_with(':') || self.sandbox() <= limit => {
                params["permissions"] = json!(id)
            }
            _ => params["sandbox"] = json!(self.sandbox().min(limit)),
        }
    }
}

/// Codex's config as it applies in a folder.
pub struct OwnerConfig {
    cwd: PathBuf,
    values: Value,
    files: Vec<Option<SystemTime>>,
}

impl OwnerConfig {
    /// With a broken config, app-server carries on with defaults; this call is what fails.
    pub async fn read(client: &Client, cwd: &Path) -> Result<Self, Problem> {
        let files = changed_at(cwd).await;
        match client.call::<Value>("config/read", json!({ "cwd": cwd })).await {
            Ok(mut read) => Ok(Self { cwd: cwd.to_owned(), values: read["config"].take(), files }),
            Err(Failure::Refused(refusal)) => Err(explain::broken_config(&refusal.message)),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn get(&self, key: &str) -> &Value {
        &self.values[key]
    }

    /// For a thread's own config. There is no one switch for MCP servers, so each is named.
    pub fn mcp_servers_off(&self) -> Value {
        let names = self.values["mcp_servers"].as_object().into_iter().flat_map(Map::keys);
        names.map(|name| (name.clone(), json!({ "enabled": false }))).collect()
    }

    /// Equal for two configs that give the same policy.
    pub fn fingerprint(&self) -> Value {
        let trust = self.cwd.ancestors().map(|folder| &self.values["projects"][&*folder.to_string_lossy()]);
        POLICY_KEYS.iter().map(|key| &self.values[key]).chain(trust).cloned().collect()
    }

    /// Asks Codex only if a config file has been written, since this comes before every turn.
    pub async fn still_stands(&mut self, client: &Client) -> Result<bool, Problem> {
        if changed_at(&self.cwd).await == self.files {
            return Ok(true);
        }
        let earlier = std::mem::replace(self, Self::read(client, &self.cwd).await?);
        Ok(earlier.fingerprint() == self.fingerprint())
    }

    /// Defaults depend on trust, profiles and requirements, so only a new thread tells the outcome.
    pub async fn resolve(&self, client: &Client, mut start: Value) -> Result<Policy, Problem> {
        #[derive(Deserialize)]
        struct Started {
            thread: Identified<ThreadId>,
            #[serde(flatten)]
            policy: Policy,
        }
        start["config"]["mcp_servers"] = self.mcp_servers_off();
        start["ephemeral"] = json!(true);
        let Started { thread, policy } = client.call("thread/start", start).await?;
        client.tell_of("thread/unsubscribe", &thread.id).await?;
        Ok(policy)
    }
}

async fn changed_at(cwd: &Path) -> Vec<Option<SystemTime>> {
    let folders: Vec<_> = cwd.ancestors().map(|folder| folder.join(".codex")).chain([Home::codex_home()]).collect();
    let of = |folder: PathBuf| config::changed_at(&folder.join("config.toml"));
    blocking(move || folders.into_iter().map(of).collect()).await
}
