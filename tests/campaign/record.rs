//! Codex's own record: its rollout files, read as they grow.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::evidence::{Turn, messages_in};
use crate::script;

pub struct Record {
    folder: PathBuf,
    /// By file, up to the end of its last whole line.
    bytes_read: BTreeMap<PathBuf, u64>,
    turns: Vec<Turn>,
    turns_begun: usize,
}

fn files_under(path: &Path) -> BTreeSet<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => BTreeSet::from_iter(path.extension().filter(|ending| *ending == "jsonl").map(|_| path.to_owned())),
    }
}

impl Record {
    pub fn of(codex_home: &Path) -> Self {
        Self { folder: codex_home.join("sessions"), bytes_read: BTreeMap::new(), turns: Vec::new(), turns_begun: 0 }
    }

    pub fn turns(&mut self) -> &[Turn] {
        // A round has one thread, and searching for more at every look would cost more than the looks.
        let known = BTreeSet::from_iter(self.bytes_read.keys().cloned());
        for path in if known.is_empty() { files_under(&self.folder) } else { known } {
            let (mut file, mut added) = (File::open(&path).unwrap(), Vec::new());
            let offset = self.bytes_read.entry(path).or_default();
            file.seek(SeekFrom::Start(*offset)).and_then(|_| file.read_to_end(&mut added)).unwrap();
            added.truncate(added.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            *offset += added.len() as u64;
            let text = String::from_utf8_lossy(&added);
            // A kill can tear a line.
            let events = text.lines().filter(|line| line.contains("event_msg")).flat_map(serde_json::from_str::<Value>);
            events.for_each(|event| self.note(&event["payload"]));
        }
        &self.turns
    }

    /// A turn begins before Codex has saved its message.
    pub fn turns_begun(&mut self) -> usize {
        self.turns();
        self.turns_begun
    }

    pub fn turn_of(&mut self, message: usize) -> Option<&Turn> {
        self.turns().iter().rfind(|turn| messages_in(&turn.prompt).any(|id| id == message))
    }

    fn note(&mut self, event: &Value) {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        if event["type"] == "item_completed" && event["item"]["type"] == "UserMessage" {
            let prompt = script::owners_words(&text(&event["item"]["content"][0]["text"]));
            self.turns.push(Turn { id: text(&event["turn_id"]), prompt, is_completed: false });
        } else if event["type"] == "task_started" {
            self.turns_begun += 1;
        } else if event["type"] == "task_complete" && event["error"].is_null() {
            self.turns.iter_mut().for_each(|turn| turn.is_completed |= event["turn_id"] == turn.id);
        }
    }
}
