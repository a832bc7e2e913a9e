//! What the activity view cannot learn from a rollout.

use super::{Db, Result};
use crate::model::ids::ThreadId;

impl Db<'_> {
    /// Whether a turn on `thread` stands still for an approval.
    pub fn awaits_owner(&self, thread: &ThreadId) -> Result<bool> {
        let sql = "SELECT count(*) FROM approvals JOIN sessions ON sessions.id = session
                   WHERE state = 'waiting' AND thread_id = ?";
        Ok(self.count(sql, [thread])? > 0)
    }
}
