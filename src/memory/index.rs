//! The FTS5 index of one forest. It is only a cache: every search first compares it with the files.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Result, Transaction, TransactionBehavior};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::document::Document;
use super::layout::Place;
use super::{walk, words};
use crate::model::problem::Problem;
use crate::settings::private;

/// In the file's name. Raise it when the schema or the folding of words changes.
const VERSION: u32 = 1;
const SCHEMA: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS documents (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp INTEGER, summary TEXT);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING
        fts5(name, ancestors, prose, content = '', contentless_delete = 1, tokenize = 'porter ascii');";
/// A first indexing that runs into a helper's time limit keeps what it has done.
const COMMIT_EVERY: Duration = Duration::from_millis(250);
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Ranking takes time for each phrase, and the rarest ones decide it.
const MAX_PHRASES: usize = 32;
const STEM_CHARS: usize = 5;
/// A match weaker than this share of the best one is noise.
const WEAKEST_SHARE: f64 = 0.3;

pub struct Index(Connection);

/// What a route says about its document.
#[derive(Serialize)]
struct Summary {
    title: String,
    sha256: String,
    size: u64,
    mtime_ns: i64,
    sources: Vec<String>,
}

pub struct Hit {
    pub path: String,
    /// BM25: lower is better.
    pub score: f64,
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}

/// Changes with every edit. `None` for a file so fresh that another edit could fall in the same
/// tick of the file system's clock.
pub fn stamp(metadata: &Metadata) -> Option<i64> {
    let changed = nanoseconds(metadata.ctime(), metadata.ctime_nsec());
    let tick = Duration::from_millis(if metadata.ctime_nsec() == 0 { 2000 } else { 20 });
    let age = jiff::Timestamp::now().as_nanosecond() - i128::from(changed);
    let identity = metadata.len().rotate_left(40) ^ metadata.ino().rotate_left(20);
    (age.unsigned_abs() > tick.as_nanos()).then_some(changed ^ identity.cast_signed())
}

fn file_for(root: &Path, state: &Path) -> PathBuf {
    let forest = hex::encode(&Sha256::digest(root.as_os_str().as_bytes())[..8]);
    state.join(format!("memory-{VERSION}-{forest}.sqlite"))
}

impl Index {
    /// Runs `work` on the index kept in `state`. Where that cannot be written, as in Codex's
    /// sandbox, the index lasts for this call.
    pub fn with<T>(root: &Path, state: &Path, work: impl Fn(&mut Self) -> Result<T>) -> Result<T, Problem> {
        let file = Some(file_for(root, state)).filter(|file| private::open_or_create(file).is_ok());
        let attempt = || {
            let connection = file.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.execute_batch(SCHEMA)?;
            work(&mut Self(connection))
        };
        let is_damaged = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        };
        let outcome = match (attempt(), &file) {
            (Err(error), Some(file)) if is_damaged(&error) && fs::write(file, "").is_ok() => attempt(),
            (outcome, _) => outcome,
        };
        outcome.map_err(|error| {
            let fix = "Check the free space on the disk. It is safe to delete state/memory-*.sqlite.";
            Problem::new("memory_index", format!("The forest's index cannot be used: {error}."), fix)
        })
    }

    /// Brings the index in line with the documents that the forest holds now.
    pub fn follow(&mut self, root: &Path, documents: &[(String, Option<i64>)]) -> Result<()> {
        let mut wanted = documents.iter().map(|(path, stamp)| (path.as_str(), *stamp)).collect();
        let mut outdated = self.compare(&mut wanted)?;
        let mut wanted = wanted.into_iter().peekable();
        while wanted.peek().is_some() || !outdated.is_empty() {
            let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // FTS5 flushes at each deletion that follows an insertion, so deletions go first.
            outdated.drain(..).try_for_each(|path| remove(&transaction, &path))?;
            let began = Instant::now();
            while let Some((path, stamp)) = wanted.next_if(|_| began.elapsed() < COMMIT_EVERY) {
                // Another search may have added it since the comparison.
                remove(&transaction, path)?;
                add(&transaction, root, path, stamp)?;
            }
            transaction.commit()?;
        }
        Ok(())
    }

    /// Takes what is already indexed out of `wanted`, and returns the paths whose entries are outdated.
    fn compare(&self, wanted: &mut HashMap<&str, Option<i64>>) -> Result<Vec<String>> {
        let mut statement = self.0.prepare("SELECT path, stamp FROM documents")?;
        let (mut rows, mut outdated) = (statement.query([])?, Vec::new());
        while let Some(row) = rows.next()? {
            let (path, indexed): (&str, Option<i64>) = (row.get_ref(0)?.as_str()?, row.get(1)?);
            if indexed.is_some() && wanted.get(path) == Some(&indexed) {
                wanted.remove(path);
            } else {
                outdated.push(path.to_owned());
            }
        }
        Ok(outdated)
    }

    /// While it lasts, reads agree with each other and share one lock of the file.
    pub fn snapshot(&self) -> Result<Transaction<'_>> {
        self.0.unchecked_transaction()
    }

    pub fn search(&self, words: &[String], limit: usize) -> Result<Vec<Hit>> {
        let mut phrases: Vec<String> = words.iter().flat_map(|word| phrases_for(word)).collect();
        if phrases.len() > MAX_PHRASES {
            phrases = self.rarest(phrases)?;
        }
        if phrases.is_empty() {
            return Ok(Vec::new());
        }
        let mut statement = self.0.prepare(
            "SELECT path, score FROM documents JOIN
             (SELECT rowid, bm25(words, 3, 1, 1) AS score FROM words WHERE words MATCH ? ORDER BY score LIMIT ?) AS best
             ON id = best.rowid ORDER BY score, path",
        )?;
        let hits = statement
            .query_map((phrases.join(" OR "), limit as i64), |row| Ok(Hit { path: row.get(0)?, score: row.get(1)? }))?;
        let mut hits = hits.collect::<Result<Vec<_>>>()?;
        let weakest = hits.first().map_or(0.0, |best| best.score * WEAKEST_SHARE);
        hits.retain(|hit| hit.score <= weakest);
        Ok(hits)
    }

    fn rarest(&self, phrases: Vec<String>) -> Result<Vec<String>> {
        let mut count = self.0.prepare("SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT 500)")?;
        let counted = phrases.into_iter().map(|phrase| Ok((count.query_one([&phrase], |row| row.get(0))?, phrase)));
        let mut counted: Vec<(u32, String)> = counted.collect::<Result<_>>()?;
        counted.retain(|(documents, _)| *documents > 0);
        counted.sort_by_key(|(documents, _)| *documents);
        Ok(counted.into_iter().take(MAX_PHRASES).map(|(_, phrase)| phrase).collect())
    }

    /// The document's [`Summary`].
    pub fn summary(&self, path: &str) -> Result<Option<Value>> {
        let mut statement = self.0.prepare_cached("SELECT summary FROM documents WHERE path = ?")?;
        let text: Option<String> = statement.query_one([path], |row| row.get(0)).optional()?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }
}

/// The word, and its start, which finds its other forms in any language; FTS5 stems only English.
fn phrases_for(word: &str) -> impl Iterator<Item = String> {
    let start: String = word.chars().take(STEM_CHARS).collect();
    let prefix = (start.chars().count() == STEM_CHARS).then(|| format!("\"{start}\"*"));
    std::iter::once(format!("\"{word}\"")).chain(prefix)
}

fn remove(connection: &Connection, path: &str) -> Result<()> {
    let mut statement = connection.prepare_cached("SELECT id FROM documents WHERE path = ?")?;
    if let Some(id) = statement.query_one([path], |row| row.get::<_, i64>(0)).optional()? {
        connection.prepare_cached("DELETE FROM documents WHERE id = ?")?.execute([id])?;
        connection.prepare_cached("DELETE FROM words WHERE rowid = ?")?.execute([id])?;
    }
    Ok(())
}

/// A document that cannot be read is left out, and `memory check` says why.
fn add(connection: &Connection, root: &Path, path: &str, stamp: Option<i64>) -> Result<()> {
    let (Ok((bytes, metadata)), Some(place)) = (walk::read(&root.join(path)), Place::of(path)) else { return Ok(()) };
    let document = Document::parse(&String::from_utf8_lossy(&bytes));
    let mut ancestors = place.names();
    let own_name = ancestors.pop().unwrap_or("XLTM");
    let summary = Summary {
        sources: document.sources(),
        title: document.title.unwrap_or_else(|| own_name.to_owned()),
        sha256: hex::encode(Sha256::digest(&bytes)),
        size: metadata.len(),
        mtime_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
    };
    let sql = "INSERT INTO documents (path, stamp, summary) VALUES (?, ?, ?)";
    let id = connection.prepare_cached(sql)?.insert((path, stamp, json!(summary).to_string()))?;
    let texts = [format!("{own_name} {}", summary.title), ancestors.join(" "), document.prose];
    let [name, ancestors, prose] = texts.map(|text| words::of_document(&text));
    let sql = "INSERT INTO words (rowid, name, ancestors, prose) VALUES (?, ?, ?, ?)";
    connection.prepare_cached(sql)?.execute((id, name, ancestors, prose)).map(drop)
}
