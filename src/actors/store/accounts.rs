//! How far each provider account has been read.

use rusqlite::Row;

use super::columns::{self, Time};
use super::{Db, Result};
use crate::model::message::Account;

impl Db<'_> {
    /// The first call for a name records the first start.
    pub fn account(&self, name: &str) -> Result<Account> {
        self.execute("INSERT OR IGNORE INTO accounts (name, first_start) VALUES (?, ?)", (name, Time(self.now)))?;
        let read = |row: &Row<'_>| {
            Ok(Account { first_start: columns::time(row, "first_start")?, caught_up: row.get("caught_up")? })
        };
        self.first("SELECT * FROM accounts WHERE name = ?", [name], read)?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    pub fn mark_caught_up(&self, account: &str) -> Result<()> {
        self.execute("UPDATE accounts SET caught_up = 1 WHERE name = ? AND NOT caught_up", [account]).map(drop)
    }

    pub fn save_cursor(&self, account: &str, cursor: &str) -> Result<()> {
        self.execute("UPDATE accounts SET cursor = ?1 WHERE name = ?2 AND cursor IS NOT ?1", [cursor, account])
            .map(drop)
    }
}
