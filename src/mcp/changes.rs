//! Which files changed during a call. Codex reports only its patches, not what its commands write.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rmcp::schemars::{self, JsonSchema};
use serde::Serialize;

const MAX_FILES: usize = 200_000;
const MAX_LISTED: usize = 1000;

#[derive(Serialize, JsonSchema)]
pub struct ChangedFile {
    /// Relative to the working directory.
    path: String,
    change: Change,
}

#[derive(Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Change {
    Added,
    Modified,
    Deleted,
}

#[derive(Serialize, JsonSchema)]
pub struct Changes {
    /// What changed in the working directory during the call, but for files that git ignores.
    changed_files: Vec<ChangedFile>,
    /// False if there were too many files to compare or to list.
    changed_files_complete: bool,
}

/// A stamp for each file in a folder, or `None` if there are too many.
pub struct Snapshot(Option<BTreeMap<Box<Path>, u64>>);

impl Snapshot {
    /// Blocks.
    pub fn take(folder: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.hidden(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
        let stamped = walk.build().flatten().filter_map(|entry| {
            let file = entry.metadata().ok().filter(|metadata| !metadata.is_dir())?;
            let mut stamp = DefaultHasher::new();
            (file.len(), file.mode(), file.ino(), file.modified().ok()).hash(&mut stamp);
            Some((entry.path().strip_prefix(folder).ok()?.into(), stamp.finish()))
        });
        Self(Some(stamped.take(MAX_FILES + 1).collect::<BTreeMap<_, _>>()).filter(|files| files.len() <= MAX_FILES))
    }

    /// Blocks.
    pub fn changes_since(self, folder: &Path) -> Changes {
        let Some((before, after)) = self.0.and_then(|before| Some((before, Self::take(folder).0?))) else {
            return Changes { changed_files: Vec::new(), changed_files_complete: false };
        };
        let written = after.iter().filter_map(|(path, stamp)| match before.get(path) {
            None => Some((path, Change::Added)),
            Some(earlier) => (earlier != stamp).then_some((path, Change::Modified)),
        });
        // A file that git has come to ignore is no longer walked, yet still there.
        let is_gone = |path: &Path| !after.contains_key(path) && !folder.join(path).is_file();
        let deleted = before.keys().filter(|path| is_gone(path)).map(|path| (path, Change::Deleted));
        let mut files =
            written.chain(deleted).map(|(path, change)| ChangedFile { path: path.display().to_string(), change });
        Changes {
            changed_files: files.by_ref().take(MAX_LISTED).collect(),
            changed_files_complete: files.next().is_none(),
        }
    }
}

impl Changes {
    pub fn none() -> Self {
        Self { changed_files: Vec::new(), changed_files_complete: true }
    }

    pub fn in_words(&self) -> String {
        let heading = match (self.changed_files_complete, self.changed_files.is_empty()) {
            (true, true) => "No file changed.",
            (true, false) => "Changed files:",
            (false, _) => "There are too many files to list every change; see `git status`.",
        };
        let lines = self.changed_files.iter().map(|file| format!("\n- {} ({})", file.path, file.change));
        lines.fold(heading.to_owned(), |text, line| text + &line)
    }
}
