//! What the activity view cannot learn from a rollout.

use super::{Db, Result};
use crate::model::ids::ThreadId;

impl Db<'_> {
    /// Whether one of the bridge's turns on `thread` stands still for an approval.
    pub fn awaits_owner(&self, thread: &ThreadId) -> Result<bool> {
        let sql = "SELECT count(*) FROM approvals JOIN submissions USING (transport, address)
                   WHERE approvals.state = 'waiting' AND submissions.thread_id = ?";
        Ok(self.count(sql, [thread])? > 0)
    }
}
