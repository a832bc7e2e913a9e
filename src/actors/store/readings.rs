//! What each session has seen of its thread, for the commands that only look.

use rusqlite::Row;

use super::columns::{self, Json};
use super::{Db, Result};
use crate::model::ids::SessionId;
use crate::model::readings::{MAX_DIFF_BYTES, Readings};
use crate::render::notices;

impl Db<'_> {
    pub fn readings(&self, session: SessionId) -> Result<Readings> {
        let read = |row: &Row<'_>| columns::json(row, "readings");
        Ok(self.first("SELECT readings FROM sessions WHERE id = ?", [session], read)?.unwrap_or_default())
    }

    pub fn save_readings(&self, session: SessionId, readings: &Readings) -> Result<()> {
        let sql = "UPDATE sessions SET readings = ?1 WHERE id = ?2 AND readings != ?1";
        self.execute(sql, (Json(readings), session)).map(drop)
    }

    pub fn diff(&self, session: SessionId) -> Result<Option<String>> {
        self.first("SELECT text FROM diffs WHERE session = ?", [session], |row| row.get(0))
    }

    pub fn save_diff(&self, session: SessionId, diff: &str) -> Result<()> {
        let mut text = self.secrets.mask(diff);
        if text.len() > MAX_DIFF_BYTES {
            text.truncate(text.floor_char_boundary(MAX_DIFF_BYTES));
            text.push_str(notices::DIFF_CUT);
        }
        self.execute("INSERT OR REPLACE INTO diffs VALUES (?, ?)", (session, text)).map(drop)
    }
}
