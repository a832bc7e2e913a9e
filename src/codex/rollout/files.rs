//! Which files hold a thread. A reverted thread goes on in a new one.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::model::ids::ThreadId;

/// Year, month and day.
const FOLDER_DEPTH: usize = 3;
/// A folder that changed this recently can change again without its time moving.
const CLOCK_GRAIN: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Files {
    sessions: PathBuf,
    thread: ThreadId,
    /// By the rollout's own id, which sorts by time and is empty for a thread's first file.
    known: BTreeMap<String, PathBuf>,
    listed_at: HashMap<PathBuf, SystemTime>,
}

impl Files {
    /// The one walk through all of Codex's sessions.
    pub fn discover(codex_home: &Path, thread: &ThreadId) -> Self {
        let sessions = codex_home.join("sessions");
        let days = days(&sessions);
        let mut files = Self { sessions, thread: thread.clone(), known: BTreeMap::new(), listed_at: HashMap::new() };
        days.into_iter().for_each(|day| files.list(day));
        files
    }

    pub fn newest(&self) -> Option<&PathBuf> {
        self.known.values().next_back()
    }

    /// The file in which the thread goes on after `current`. A new one can only appear beside it,
    /// or under today's date in some time zone.
    pub fn after(&mut self, current: &Path) -> Option<PathBuf> {
        for hours in [-24, 0, 24] {
            let day = (Timestamp::now() + SignedDuration::from_hours(hours)).to_zoned_datetime(TimeZone::UTC);
            self.list(self.sessions.join(day.strftime("%Y/%m/%d").to_string()));
        }
        self.list(current.parent()?.to_owned());
        self.known.values().skip_while(|path| *path != current).nth(1).cloned()
    }

    /// Costs one `stat` unless the folder has changed.
    fn list(&mut self, folder: PathBuf) {
        let Ok(changed) = fs::metadata(&folder).and_then(|metadata| metadata.modified()) else { return };
        if self.listed_at.get(&folder) == Some(&changed) {
            return;
        }
        let is_settled = !changed.elapsed().is_ok_and(|age| age < CLOCK_GRAIN);
        for entry in entries(&folder) {
            if let Some(id) = entry.file_name().to_str().and_then(|name| rollout_id(name, &self.thread)) {
                self.known.insert(id.to_owned(), entry.path());
            }
        }
        if is_settled {
            self.listed_at.insert(folder, changed);
        }
    }
}

/// The file whose own id is `rollout`, archived or not, by the name that it has when unpacked.
pub fn by_rollout_id(codex_home: &Path, rollout: &str) -> Option<PathBuf> {
    let folders = days(&codex_home.join("sessions")).into_iter().chain([codex_home.join("archived_sessions")]);
    folders.flat_map(|folder| entries(&folder)).find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let name = name.trim_end_matches(".zst");
        name.strip_suffix(".jsonl")?
            .strip_suffix(rollout)?
            .ends_with(['-', '_'])
            .then(|| entry.path().with_file_name(name))
    })
}

fn days(sessions: &Path) -> Vec<PathBuf> {
    (0..FOLDER_DEPTH).fold(vec![sessions.to_owned()], |folders, _| {
        folders.iter().flat_map(|folder| entries(folder)).map(|entry| entry.path()).collect()
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Names are `rollout-<time>-<thread id>.jsonl` or `rollout-<time>-<thread id>_<rollout id>.jsonl`.
fn rollout_id<'a>(name: &'a str, thread: &ThreadId) -> Option<&'a str> {
    let stem = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let (time_and_thread, id) = stem.split_once('_').unwrap_or((stem, ""));
    time_and_thread.strip_suffix(&thread.0)?.ends_with('-').then_some(id)
}
