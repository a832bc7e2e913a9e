//! Opening the database durably, and bringing its format up to date.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::failure::{explain, find_damage};
use crate::model::problem::Problem;
use crate::settings::private;

/// A released migration is never edited. Its position is the format version that it produces.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001.sql")];

pub fn open(path: &Path) -> Result<Connection, Problem> {
    // SQLite gives its side files the mode of the database, so no umask is needed.
    private::open_or_create(path).map_err(|flaw| flaw.problem(path))?;
    let explain = |error| explain(path, &error);
    let mut connection = Connection::open(path).map_err(explain)?;
    let version = readable_version(&connection, path)?;
    prepare(&mut connection, version).map_err(explain)?;
    Ok(connection)
}

/// Reads every page and changes nothing, so the service may be running.
pub fn check_integrity(path: &Path) -> Result<(), Problem> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    readable_version(&connection.map_err(|error| explain(path, &error))?, path)?;
    find_damage(path).map_or(Ok(()), Err)
}

fn readable_version(connection: &Connection, path: &Path) -> Result<u32, Problem> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0));
    let version: u32 = version.map_err(|error| explain(path, &error))?;
    if version as usize > MIGRATIONS.len() {
        return Err(Problem::new(
            "database_newer",
            format!(
                "{} has format {version}, from a newer codex-bridge; this one reads up to {}.",
                path.display(),
                MIGRATIONS.len()
            ),
            "Upgrade codex-bridge. The file was not changed.",
        ));
    }
    Ok(version)
}

fn prepare(connection: &mut Connection, version: u32) -> rusqlite::Result<()> {
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA cache_size = -512;
         PRAGMA journal_size_limit = 4194304;",
    )?;
    // Otherwise a statement is planned again whenever a parameter is bound that might change its plan.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(96);
    for (migration, produces) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", produces)?;
        transaction.commit()?;
    }
    Ok(())
}
