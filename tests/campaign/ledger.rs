//! The bridge's own rows. They say where a kill landed and when a round is over; the checker never sees them.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::evidence::Turn;

const DATABASE: &str = "bridge.sqlite";

pub struct Ledger(pub PathBuf);

impl Ledger {
    /// Whether that many events were admitted, and nothing is left to run, to send or, if `is_reviewed`, to review.
    pub fn is_settled(&self, events: usize, is_reviewed: bool) -> bool {
        let sql = "SELECT (SELECT count(*) FROM messages WHERE state IN ('completed', 'attention')) >= ?
                   AND NOT EXISTS (SELECT 1 FROM replies WHERE state IN ('queued', 'sending')
                                   OR (? AND state NOT IN ('sent', 'discarded')))";
        let database = Connection::open_with_flags(self.0.join(DATABASE), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let ask = |database: Connection| database.query_row(sql, (events as i64, is_reviewed), |row| row.get(0));
        database.and_then(ask).unwrap_or(false)
    }

    /// For a bridge that is dead or stopped. It reads a copy, so that the bridge has to recover its own file.
    pub fn phase(&self, message: usize, turn: Option<&Turn>, is_shown: bool) -> &'static str {
        let copy = tempfile::tempdir().unwrap();
        for name in [DATABASE.to_owned(), format!("{DATABASE}-wal")] {
            if self.0.join(&name).exists() {
                fs::copy(self.0.join(&name), copy.path().join(name)).unwrap();
            }
        }
        match (state_of(&copy.path().join(DATABASE), message).as_deref(), turn) {
            (None, _) => "1 at the provider",
            (Some("admitted"), _) => "2 admitted",
            (Some("claimed"), None) => "3 submitted, and absent from Codex's record",
            (Some("claimed"), Some(Turn { is_completed: false, .. })) => "4 running",
            (Some("waiting"), _) => "4 waiting for approval",
            (Some("claimed"), _) => "5 completed in Codex's record, and not stored",
            (Some("pending" | "unknown"), _) => "6 answer with the operator",
            (Some("queued"), _) => "6 answer queued",
            (Some("sending"), _) if !is_shown => "7 sending, and not shown",
            (Some("sending"), _) => "8 sending, and shown",
            _ => "9 settled",
        }
    }
}

/// That of the message's open request, or of the message or, once it is completed, of its answer.
fn state_of(database: &Path, message: usize) -> Option<String> {
    let sql = "SELECT state FROM approvals WHERE state = 'waiting' AND request LIKE '% ok' || ?1 || ' %'
               UNION ALL SELECT state FROM messages WHERE content LIKE '%\"m' || ?1 || ' %'
               UNION ALL SELECT state FROM replies WHERE text LIKE '%r' || ?1 || 'p0%'";
    let database = Connection::open(database).unwrap();
    database.pragma_update(None, "synchronous", "off").unwrap();
    database.query_row(sql, [message as i64], |row| row.get(0)).optional().unwrap()
}
