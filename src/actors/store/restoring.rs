//! Backups. A restored database knows nothing of what happened after its copy was made, so
//! whatever it has yet to do may have been done.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};

use super::failure::{explain, find_damage, unavailable};
use super::open::open;
use super::{Db, Result};
use crate::model::ids::ReplyId;
use crate::model::message::LOCAL;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::render::notices;
use crate::settings::Secrets;

const RESTORED_AT: &str = "restored at";
const JUST_RESTORED: &str = "just restored";

/// Copies one committed state into the empty file `copy`, without holding up the service's writes.
pub fn copy_to(database: &Path, copy: &Path) -> std::result::Result<(), Problem> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE);
    // As a blob, since a path need not be UTF-8. Being absolute, it cannot be taken for a URI.
    let copy = std::path::absolute(copy).map_err(|error| unavailable(&error))?;
    let name = copy.as_os_str().as_encoded_bytes();
    let copied = connection.and_then(|connection| connection.execute("VACUUM INTO CAST(? AS TEXT)", [name]));
    copied.map(drop).map_err(|error| explain(database, &error))
}

/// Checks a restored database, and leaves word for its next start.
pub fn mark_restored(database: &Path, now: Timestamp) -> std::result::Result<(), Problem> {
    if let Some(problem) = find_damage(database) {
        return Err(Problem { fix: "Restore another backup. The home is unchanged.".to_owned(), ..problem });
    }
    let mut connection = open(database)?;
    let marked = connection.transaction().and_then(|transaction| {
        let db = Db { transaction: &transaction, secrets: &Secrets::default(), mode: Mode::Review, now };
        db.set_fact(RESTORED_AT, now)?;
        db.set_fact(JUST_RESTORED, true)?;
        transaction.commit()
    });
    marked.map_err(|error| explain(database, &error))
}

impl Db<'_> {
    /// Whether something from `time` may have been dealt with by the home that a restore replaced.
    pub fn predates_restore(&self, time: Timestamp) -> Result<bool> {
        Ok(self.fact(RESTORED_AT)?.is_some_and(|restored_at: Timestamp| time <= restored_at))
    }

    /// On the first start after a restore, messages wait for a go-ahead and replies count as repeats.
    pub(super) fn doubt_unfinished(&self) -> Result<()> {
        if self.fact::<bool>(JUST_RESTORED)?.is_none() {
            return Ok(());
        }
        self.forget_fact(JUST_RESTORED)?;
        self.forget_fact(super::facts::RESTART)?;
        self.execute("DELETE FROM errands", [])?;
        // A receipt that comes again must not set off another try.
        self.execute("DELETE FROM dispatches", [])?;
        let sql = "SELECT id FROM replies WHERE state NOT IN ('sent', 'discarded') AND transport != ?";
        self.rows(sql, [LOCAL], |row| row.get(0))?.into_iter().try_for_each(|reply| self.doubt_reply(reply))?;

        self.execute("UPDATE messages SET state = 'admitted', submission = NULL WHERE state = 'claimed'", [])?;
        self.execute("DELETE FROM submissions", [])?;
        self.set_aside_older(Timestamp::MAX, &notices::restored())
    }

    /// The reply goes out only after a notice that it may be a repeat and, in review mode, a new confirmation.
    pub(super) fn doubt_reply(&self, reply: ReplyId) -> Result<()> {
        self.execute("UPDATE replies SET may_have_arrived = 1, confirmed = 0 WHERE id = ?", [reply])?;
        self.chunks_of(reply)?.iter().try_for_each(|chunk| self.save_progress(chunk.id, chunk.progress.doubted()))
    }
}
