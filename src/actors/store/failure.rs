//! What an error from SQLite means for the owner, and the search for damage that no query has met yet.

use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::model::problem::Problem;
use crate::settings::private::shell_word;

/// The disk refuses a write. The same transaction can succeed later.
pub const UNWRITABLE: &str = "disk_unwritable";
pub const DAMAGED: &str = "database_damaged";

pub fn explain(path: &Path, error: &rusqlite::Error) -> Problem {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            let (file, folder) = (shell_word(path), shell_word(&path.with_file_name("damaged")));
            Problem::new(
                DAMAGED,
                format!("{} is damaged: {error}.", path.display()),
                format!(
                    "With the bridge stopped, restore it from a backup, or start afresh with \
                     `mkdir -p {folder} && mv {file}* {folder}`"
                ),
            )
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            let message = format!("{} cannot be written: {error}.", path.display());
            Problem::new(UNWRITABLE, message, "Check the free space on the disk.")
        }
        _ => unavailable(error),
    }
}

pub fn unavailable(error: &dyn std::error::Error) -> Problem {
    Problem::new(
        "store_unavailable",
        format!("The database cannot be used: {error}."),
        "Close any other program that has it open. If this lasts, please report it as a bug.",
    )
}

/// Reads every page, on a connection of its own.
pub fn find_damage(path: &Path) -> Option<Problem> {
    let check = || {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.pragma_update(None, "cache_size", 16)?;
        match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            verdict => {
                let finding = verdict.lines().last().map(str::to_owned);
                Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), finding))
            }
        }
    };
    check().err().map(|error| explain(path, &error)).filter(|problem| problem.code == DAMAGED)
}
