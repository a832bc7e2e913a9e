//! One viewer. It holds a place on the board and never a queue, so a slow one skips to the latest.

use std::collections::BTreeSet;
use std::iter::Chain;
use std::ops::Range;
use std::{collections::btree_set, io};

use bytes::Bytes;
use futures_util::{Stream, stream};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::board::Board;
use crate::model::problem::Problem;

const CHUNK_BYTES: usize = 64 << 10;

pub struct Feed {
    board: watch::Receiver<Board>,
    /// How much of the board the viewer has, once the document under way is complete.
    epoch: Option<u64>,
    entries: usize,
    revisions: usize,
    document: Option<Document>,
    _permit: Option<OwnedSemaphorePermit>,
}

/// A snapshot or update that is partly sent.
struct Document {
    unsent: Bytes,
    due: Chain<btree_set::IntoIter<usize>, Range<usize>>,
    separator: &'static [u8],
    closing: &'static [u8],
}

impl Feed {
    pub(super) fn new(board: watch::Receiver<Board>, permit: Option<OwnedSemaphorePermit>) -> Self {
        Self { board, epoch: None, entries: 0, revisions: 0, document: None, _permit: permit }
    }

    /// The whole history as one JSON document.
    pub fn snapshot(mut self) -> impl Stream<Item = io::Result<Bytes>> {
        self.begin(false);
        stream::iter(std::iter::from_fn(move || {
            let chunk = self.chunk()?;
            let is_current = self.epoch == Some(self.board.borrow().header.epoch);
            Some(if is_current { Ok(chunk) } else { Err(io::Error::other("the history started over")) })
        }))
    }

    /// The next part of an endless stream of server-sent events. Safe to cancel, and waits only
    /// between events.
    pub async fn next_part(&mut self) -> Option<Bytes> {
        if self.document.is_none() {
            if self.epoch.is_some() {
                self.board.changed().await.ok()?;
            }
            self.begin(true);
        }
        self.chunk()
    }

    /// An attachment of the session that is shown: its type and its bytes.
    pub async fn media(self, session: &str, asset: &str) -> Result<(&'static str, Vec<u8>), Problem> {
        let found = {
            let board = self.board.borrow();
            let is_shown = board.header.session.as_ref().is_some_and(|shown| shown.id.0 == session);
            asset.parse().ok().filter(|_| is_shown).and_then(|index: usize| board.assets.get(index).cloned())
        };
        let missing = || Problem::new("not_found", "The shown session has no such attachment.", "Reload the view.");
        let asset = found.ok_or_else(missing)?;
        crate::blocking(move || asset.load()).await
    }

    fn begin(&mut self, is_event: bool) {
        let board = self.board.borrow_and_update();
        let reset = self.epoch.replace(board.header.epoch) != Some(board.header.epoch);
        if reset {
            (self.entries, self.revisions) = (0, board.revisions.len());
        }
        let revised: BTreeSet<usize> =
            board.revisions[self.revisions..].iter().copied().filter(|index| *index < self.entries).collect();
        let due = revised.into_iter().chain(self.entries..board.entries.len());
        (self.entries, self.revisions) = (board.entries.len(), board.revisions.len());

        let (prefix, closing): (_, &[u8]) = match (is_event, reset) {
            (false, _) => ("", b"]}"),
            (true, true) => ("event: snapshot\ndata: ", b"]}\n\n"),
            (true, false) => ("event: update\ndata: ", b"]}\n\n"),
        };
        let header = json!(board.header).to_string();
        let opening = format!(r#"{prefix}{},"reset":{reset},"entries":["#, &header[..header.len() - 1]);
        self.document = Some(Document { unsent: opening.into(), due, separator: b"", closing });
    }

    /// A document is cut short if the history starts over, so that no viewer keeps an old one alive.
    fn chunk(&mut self) -> Option<Bytes> {
        let (mut document, board) = (self.document.take()?, self.board.borrow());
        let is_current = self.epoch == Some(board.header.epoch);
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES {
            if !document.unsent.is_empty() {
                chunk
                    .extend_from_slice(&document.unsent.split_to(document.unsent.len().min(CHUNK_BYTES - chunk.len())));
            } else if let Some(index) = document.due.next().filter(|_| is_current) {
                chunk.extend_from_slice(std::mem::replace(&mut document.separator, b","));
                document.unsent = board.entries[index].clone();
            } else {
                chunk.extend_from_slice(document.closing);
                return Some(chunk.into());
            }
        }
        self.document = Some(document);
        Some(chunk.into())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use serde_json::Value;

    use super::super::board::Change;
    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 64, ..crate::model::seeded() })]

        #[test]
        fn a_viewer_of_any_speed_ends_with_the_whole_board(
            steps in prop::collection::vec((0..10u8, 0..8usize, prop::sample::select(vec![1, 40_000, 70_000])), 0..20),
        ) {
            let board = watch::Sender::<Board>::default();
            let (mut feed, mut received) = (Feed::new(board.subscribe(), None), Vec::new());
            let mut read = || feed.next_part().now_or_never().flatten().map(|part| received.extend_from_slice(&part));
            for (step, (action, index, size)) in steps.into_iter().enumerate() {
                if action > 5 {
                    read();
                    continue;
                }
                let index = if action == 0 { 0 } else { index.min(board.borrow().entries.len()) };
                let entry = format!(r#"{{"id":{index},"step":{step},"text":"{}"}}"#, "x".repeat(size));
                let change = Change { starts_over: action == 0, entries: [(index, entry.into())].into(), ..Change::default() };
                board.send_if_modified(|board| board.apply(change));
            }
            while read().is_some() {}

            let mut shown: Vec<Value> = Vec::new();
            for event in str::from_utf8(&received).unwrap().split_terminator("\n\n") {
                let event: Value = serde_json::from_str(event.split_once("data: ").unwrap().1).unwrap();
                shown.retain(|_| event["reset"] == false);
                for entry in event["entries"].as_array().unwrap() {
                    match shown.iter_mut().find(|earlier| earlier["id"] == entry["id"]) {
                        Some(earlier) => *earlier = entry.clone(),
                        None => shown.push(entry.clone()),
                    }
                }
            }
            let expected: Vec<Value> = board.borrow().entries.iter().map(|it| serde_json::from_slice(it).unwrap()).collect();
            prop_assert!(shown == expected);
        }
    }
}
