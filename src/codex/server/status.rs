//! Whether a Codex could run a turn: its config and its sign-in.

use std::path::Path;

use serde_json::{Value, json};

use super::client::Client;
use super::explain;
use super::policy::OwnerConfig;
use crate::model::problem::Problem;

pub struct Status {
    pub version: String,
    /// How Codex is signed in, or `None` if its provider needs no sign-in.
    pub sign_in: Result<Option<String>, Problem>,
    pub(super) config: OwnerConfig,
}

impl Status {
    pub(super) async fn read(client: &Client, cwd: &Path) -> Result<Self, Problem> {
        let (config, account) =
            tokio::join!(OwnerConfig::read(client, cwd), client.call::<Value>("account/read", json!({})));
        let (config, account) = (config?, account?);
        let sign_in = match account["account"]["type"].as_str() {
            None if account["requiresOpenaiAuth"] == true => Err(explain::signed_out()),
            kind => Ok(kind.map(str::to_owned)),
        };
        Ok(Self { version: client.version.clone(), sign_in, config })
    }

    pub fn model(&self) -> Option<String> {
        self.config.get("model").as_str().map(str::to_owned)
    }
}
