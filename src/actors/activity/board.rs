//! One project's history, written out once and shared by all its viewers.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;

use crate::codex::rollout::transcript::Asset;
use crate::model::activity::Standing;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;

#[derive(Default)]
pub struct Board {
    pub header: Header,
    /// Each is JSON.
    pub entries: Vec<Bytes>,
    /// The entries that were replaced, in the order in which that happened.
    pub revisions: Vec<usize>,
    pub assets: Vec<Asset>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Header {
    pub session: Option<Session>,
    /// Rises whenever the history starts over.
    pub epoch: u64,
    #[serde(flatten)]
    pub standing: Standing,
    /// Why the status is `unavailable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Session {
    pub id: ThreadId,
    pub title: String,
}

/// What one look at Codex's files found.
#[derive(Default)]
pub struct Change {
    pub starts_over: bool,
    pub header: Header,
    pub entries: BTreeMap<usize, Bytes>,
    pub assets: Vec<Asset>,
}

impl Board {
    /// False if viewers would see no difference.
    pub fn apply(&mut self, Change { starts_over, mut header, entries, assets }: Change) -> bool {
        header.epoch = self.header.epoch + u64::from(starts_over);
        let is_news = header != self.header || !entries.is_empty();
        if starts_over {
            *self = Self::default();
        }
        self.header = header;
        self.assets.extend(assets);
        for (index, entry) in entries {
            if let Some(earlier) = self.entries.get_mut(index) {
                *earlier = entry;
                self.revisions.push(index);
            } else {
                self.entries.push(entry);
            }
        }
        is_news
    }
}
