//! Single values that outlive a restart.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::columns::{self, Json};
use super::{Db, Result};
use crate::model::ids::ThreadId;
use crate::model::message::Conversation;
use crate::model::session::Errand;
use crate::render::notices;

const PAUSED: &str = "paused";
const GENERATION: &str = "generation";
pub(super) const RESTART: &str = "restart";

/// A restart of the bridge that the owner asked for, and has yet to hear the end of.
#[derive(Serialize, Deserialize)]
pub struct Restart {
    pub asked_in: Conversation,
    pub confirms_codex: bool,
}

impl Db<'_> {
    pub(super) fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.first("SELECT value FROM facts WHERE name = ?", [name], |row| columns::json(row, "value"))
    }

    pub(super) fn set_fact(&self, name: &str, value: impl Serialize) -> Result<()> {
        let sql = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2";
        self.execute(sql, (name, Json(value))).map(drop)
    }

    pub(super) fn forget_fact(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM facts WHERE name = ?", [name]).map(drop)
    }

    pub fn is_paused(&self) -> Result<bool> {
        Ok(self.fact(PAUSED)?.unwrap_or(false))
    }

    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.set_fact(PAUSED, is_paused)
    }

    /// A Codex process from an earlier generation is to be replaced.
    pub fn generation(&self) -> Result<u64> {
        Ok(self.fact(GENERATION)?.unwrap_or(0))
    }

    pub fn begin_generation(&self) -> Result<()> {
        self.set_fact(GENERATION, self.generation()? + 1)
    }

    pub fn request_restart(&self, restart: &Restart) -> Result<()> {
        self.set_fact(RESTART, restart)
    }

    pub fn requested_restart(&self) -> Result<Option<Restart>> {
        self.fact(RESTART)
    }

    /// Brings the rows in line with a process that has just started.
    pub fn begin_run(&self, uses_app: bool) -> Result<()> {
        self.doubt_unfinished()?;
        self.hold_unconfirmed()?;
        self.expire_approvals(None)?;
        self.adopt_backend(uses_app)?;
        let Some(Restart { asked_in, confirms_codex }) = self.requested_restart()? else { return Ok(()) };
        self.forget_fact(RESTART)?;
        if confirms_codex {
            self.add_errand(self.session_for(&asked_in)?.id, Errand::ConfirmRestart, &asked_in)?;
        }
        self.notify(&asked_in, notices::BRIDGE_IS_BACK)
    }

    /// The threads that `/list` last numbered on a transport.
    pub fn listing(&self, transport: &str) -> Result<Vec<ThreadId>> {
        Ok(self.fact(&format!("listing on {transport}"))?.unwrap_or_default())
    }

    pub fn save_listing(&self, transport: &str, threads: &[&ThreadId]) -> Result<()> {
        self.set_fact(&format!("listing on {transport}"), threads)
    }
}
