//! A durable note of each click on the send button, made before the click.
//!
//! The app can hold a message for any time before Codex logs it, so absence from the rollout
//! proves nothing. Absence from here proves that it was never sent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::blocking;
use crate::codex::rollout::Bookmark;
use crate::model::ids::{SubmissionId, ThreadId};
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::private::{self, Flaw};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Note {
    submission: SubmissionId,
    /// Where the rollout stood.
    bookmark: Bookmark,
}

pub struct Sends {
    path: PathBuf,
    notes: Vec<Note>,
}

impl Sends {
    pub async fn load(home: &Home, thread: &ThreadId) -> Result<Self, Problem> {
        let path = home.state().join(format!("app-sends-{thread}.json"));
        blocking(move || {
            let notes = match private::read_text(&path, MAX_FILE_BYTES) {
                Ok(text) => serde_json::from_str(&text).map_err(|_| {
                    let fix = "See in the app whether your last message ran, /stop it if so, and remove the file.";
                    Problem::new("private_file", format!("{} is damaged.", path.display()), fix)
                })?,
                Err(Flaw::Missing) => Vec::new(),
                Err(flaw) => return Err(flaw.problem(&path)),
            };
            Ok(Self { path, notes })
        })
        .await
    }

    pub fn bookmark_of(&self, submission: &SubmissionId) -> Option<&Bookmark> {
        self.notes.iter().find(|note| note.submission == *submission).map(|note| &note.bookmark)
    }

    /// A session starts a turn only when no submission is open, so a start drops all older notes.
    pub async fn note(&mut self, id: &SubmissionId, bookmark: Bookmark, is_steer: bool) -> Result<(), Problem> {
        if !is_steer {
            self.notes.clear();
        }
        self.notes.push(Note { submission: id.clone(), bookmark });
        let path = self.path.clone();
        let text = serde_json::to_string(&self.notes).map_err(|error| Flaw::from(std::io::Error::from(error)));
        blocking(move || text.and_then(|text| private::write(&path, &text)).map_err(|flaw| flaw.problem(&path))).await
    }
}
