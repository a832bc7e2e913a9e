//! Codex's catalog of threads, read without changing it. Everything here blocks.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::Value;

use super::rollout::transcript::owners_words;
use super::{config, pool};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::session::ListedThread;
use crate::render::excerpt;
use crate::settings::Secrets;

const BUSY_PATIENCE: Duration = Duration::from_millis(250);
/// The first that the catalog has. A rename moves the later ones too.
const RECENCY_COLUMNS: [&str; 3] = ["recency_at_ms", "updated_at_ms", "updated_at"];
const HELD_BY_A_PERSON: &str = r#"archived = 0 AND (source IN ('cli', 'vscode') OR source LIKE '{"custom"%')"#;

pub struct Listed {
    pub id: ThreadId,
    pub rollout: PathBuf,
    /// Its name or else its first prompt, which may hold more than the owner typed.
    pub title: String,
    cwd: PathBuf,
    used_at: Timestamp,
}

/// Of the threads that a person holds in exactly `project`, the one whose turn began last.
pub fn latest_in(codex_home: &Path, project: &str) -> Result<Option<Listed>, Problem> {
    Ok(read(codex_home, |catalog| threads(catalog, codex_home, Some(project), 1))?.pop())
}

/// The threads that a person holds, latest first, with titles fit for a chat.
pub fn recent(codex_home: &Path, limit: usize, secrets: &Secrets) -> Result<Vec<ListedThread>, Problem> {
    let for_chat = |Listed { id, title, cwd, used_at, .. }| ListedThread {
        id,
        title: excerpt(&secrets.mask(&owners_words(&title))),
        cwd,
        used_at,
    };
    Ok(read(codex_home, |catalog| threads(catalog, codex_home, None, limit))?.into_iter().map(for_chat).collect())
}

pub fn recent_projects(codex_home: &Path, count: usize) -> Result<Vec<PathBuf>, Problem> {
    read(codex_home, |catalog| {
        let sql = format!(
            "SELECT cwd FROM threads WHERE {HELD_BY_A_PERSON} GROUP BY cwd ORDER BY max({}) DESC",
            recency(catalog)
        );
        catalog.prepare(&sql)?.query_map([], |row| row.get::<_, String>(0).map(PathBuf::from))?.take(count).collect()
    })
}

fn read<T>(codex_home: &Path, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Problem> {
    let file = newest_file(codex_home).ok_or_else(|| {
        let fix = "Start a session in Codex, or set CODEX_HOME to the folder that it uses.";
        Problem::new("catalog_missing", "Codex has no catalog of sessions yet.", fix)
    })?;
    open(&file).and_then(|catalog| query(&catalog)).map_err(|error| {
        let fix = "If this lasts, this version of Codex stores its sessions in a way that the bridge does not know.";
        Problem::new("catalog_unreadable", format!("Codex's catalog cannot be read: {error}."), fix)
    })
}

fn has(catalog: &Connection, column: &str) -> bool {
    catalog.column_exists(None, "threads", column).unwrap_or(false)
}

fn recency(catalog: &Connection) -> &'static str {
    RECENCY_COLUMNS.into_iter().find(|column| has(catalog, column)).unwrap_or(RECENCY_COLUMNS[0])
}

fn threads(
    catalog: &Connection,
    codex_home: &Path,
    project: Option<&str>,
    limit: usize,
) -> rusqlite::Result<Vec<Listed>> {
    let (recency, has_names) = (recency(catalog), has(catalog, "name"));
    let place = if project.is_some() { "AND cwd = ?" } else { "" };
    let sql = format!("SELECT * FROM threads WHERE {HELD_BY_A_PERSON} {place} ORDER BY {recency} DESC, id DESC");
    let mut statement = catalog.prepare(&sql)?;
    let (mut rows, mut found) = (statement.query(rusqlite::params_from_iter(project))?, Vec::new());
    while found.len() < limit
        && let Some(row) = rows.next()?
    {
        let is_internal =
            text(row, "thread_source").is_some_and(|source| source == "subagent" || source == pool::SOURCE);
        if is_internal || text(row, "attached_thread_parent_id").is_some() {
            continue;
        }
        let id = ThreadId(row.get("id")?);
        let name = if has_names { text(row, "name") } else { indexed_name(codex_home, &id) };
        let title = name.or_else(|| text(row, "title")).unwrap_or_default();
        let milliseconds = row
            .get::<_, Option<i64>>(recency)?
            .unwrap_or(0)
            .saturating_mul(if recency.ends_with("_ms") { 1 } else { 1000 });
        let (used_at, cwd) =
            (Timestamp::from_millisecond(milliseconds).unwrap_or_default(), row.get::<_, String>("cwd")?.into());
        found.push(Listed { id, rollout: codex_home.join(row.get::<_, String>("rollout_path")?), title, cwd, used_at });
    }
    Ok(found)
}

/// Columns come and go between versions.
fn text(row: &Row<'_>, column: &str) -> Option<String> {
    row.get(column).ok().filter(|text: &String| !text.is_empty())
}

/// Even a read-only connection makes a log beside a database that has none. Without a log nobody
/// is writing, so the file can be read as it lies.
fn open(file: &Path) -> rusqlite::Result<Connection> {
    let mut address = url::Url::from_file_path(file).map_err(|()| rusqlite::Error::InvalidPath(file.to_owned()))?;
    address.set_query((!file.with_extension("sqlite-wal").exists()).then_some("immutable=1"));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(address.as_str(), flags)?;
    connection.busy_timeout(BUSY_PATIENCE)?;
    Ok(connection)
}

fn newest_file(codex_home: &Path) -> Option<PathBuf> {
    let configured = config::read(codex_home)["sqlite_home"].as_str().map(PathBuf::from);
    let moved: Option<PathBuf> = configured.or_else(|| std::env::var_os("CODEX_SQLITE_HOME").map(Into::into));
    let folder = codex_home.join(crate::settings::expand_tilde(&moved.unwrap_or_default()));
    let versions = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.strip_prefix("state_")?.strip_suffix(".sqlite")?.parse().ok()?;
        Some((version, entry.path()))
    });
    versions.max().map(|(_, path)| path)
}

fn indexed_name(codex_home: &Path, thread: &ThreadId) -> Option<String> {
    let index = fs::read_to_string(codex_home.join("session_index.jsonl")).ok()?;
    let naming: Value = serde_json::from_str(index.lines().rfind(|line| line.contains(&thread.0))?).ok()?;
    naming["thread_name"].as_str().map(str::to_owned)
}
