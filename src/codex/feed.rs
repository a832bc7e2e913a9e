//! A thread's rollout as a queue of events, and as a record to search.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use jiff::Timestamp;

use super::rollout::{Bookmark, Entry, Files, Happening, Reader};
use super::{Event, envelope};
use crate::blocking;
use crate::model::ids::{SubmissionId, ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{TurnEnd, TurnItem, TurnRecord};
use crate::settings::Home;

/// File events are silent about a file that is held open on macOS, so the rollout is polled.
pub const POLL_IN_TURN: Duration = Duration::from_millis(10);
const POLL_WHEN_IDLE: Duration = Duration::from_millis(250);

pub struct Feed {
    reader: Arc<Mutex<Reader>>,
    files: Files,
    images: PathBuf,
    /// What a read finds goes through here, so that none of it is lost if the wait is cancelled.
    found: (mpsc::Sender<Event>, mpsc::Receiver<Event>),
    pub events: VecDeque<Event>,
    /// As of the last event in the queue.
    pub open_turn: Option<TurnId>,
}

pub async fn discover(thread: &ThreadId) -> Option<Files> {
    let thread = thread.clone();
    Some(blocking(move || Files::discover(&Home::codex_home(), &thread)).await).filter(|it| it.newest().is_some())
}

pub fn unreadable(error: io::Error) -> Problem {
    let message = format!("Codex's log of the task cannot be read: {error}.");
    Problem::new("app_rollout_unreadable", message, "Check that the task has not been archived or deleted.")
}

fn to_event(Entry { turn, what }: Entry, images: &Path) -> Event {
    match what {
        Happening::Started => Event::TurnStarted(turn),
        Happening::Input { text, client_id } => {
            let ours = envelope::submission_in(&text).or_else(|| SubmissionId::recognise(&client_id?));
            Event::Item(turn, ours.map_or(TurnItem::Typed(text), TurnItem::Receipt))
        }
        Happening::Said(item) => Event::Item(turn, item),
        Happening::Image(image) => image.into_item(images).map_or(Event::Progress, |item| Event::Item(turn, item)),
        Happening::Ended(end) => Event::TurnEnded(turn, end),
    }
}

/// Keeps `last` as the latest turn, with whether it has ended.
fn gather(last: &mut Option<(TurnRecord, bool)>, event: Event) {
    match (event, &mut *last) {
        (Event::TurnStarted(id), _) => {
            *last = Some((TurnRecord { id, items: Vec::new(), end: TurnEnd::Interrupted }, false));
        }
        (Event::Item(_, item), Some((turn, _))) => turn.items.push(item),
        (Event::TurnEnded(_, end), Some((turn, has_ended))) => (turn.end, *has_ended) = (end, true),
        _ => {}
    }
}

/// Of the last `max_turns`, those that have ended since `time`.
pub async fn turns_since(
    files: Files,
    time: Timestamp,
    max_turns: usize,
    images: PathBuf,
) -> Result<Vec<TurnRecord>, Problem> {
    let reading = blocking(move || {
        let (mut ended, mut last) = (Vec::new(), None);
        Reader::since(files, time, max_turns)?.read(|entry| {
            gather(&mut last, to_event(entry, &images));
            ended.extend(last.take_if(|(_, has_ended)| *has_ended).map(|(turn, _)| turn));
        })?;
        Ok(ended)
    });
    reading.await.map_err(unreadable)
}

fn warning_of(entry: &Entry) -> Option<Event> {
    let Happening::Input { text, .. } = &entry.what else { return None };
    envelope::damage_in(text).map(Event::Warning)
}

impl Feed {
    /// A turn that is under way is queued from its beginning.
    pub async fn open(files: Files, images: PathBuf) -> Result<Self, Problem> {
        let own_files = files.clone();
        let reader = Arc::new(Mutex::new(blocking(|| Reader::at_present(own_files)).await.map_err(unreadable)?));
        let mut feed = Self { reader, files, images, found: mpsc::channel(), events: VecDeque::new(), open_turn: None };
        feed.catch_up().await?;
        Ok(feed)
    }

    /// Queues what Codex has logged since, and gives a place before any later receipt. Safe to cancel.
    pub async fn catch_up(&mut self) -> Result<Bookmark, Problem> {
        let (reader, images, found) = (self.reader.clone(), self.images.clone(), self.found.0.clone());
        let reading = blocking(move || {
            let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
            let has_grown = reader.read(|entry| {
                let warning = warning_of(&entry);
                [to_event(entry, &images)].into_iter().chain(warning).for_each(|event| drop(found.send(event)));
            })?;
            if has_grown {
                let _ = found.send(Event::Progress);
            }
            Ok(reader.bookmark())
        });
        let bookmark = reading.await.map_err(unreadable)?;
        for event in self.found.1.try_iter() {
            match &event {
                Event::TurnStarted(turn) => self.open_turn = Some(turn.clone()),
                Event::TurnEnded(..) => self.open_turn = None,
                _ => {}
            }
            self.events.push_back(event);
        }
        Ok(bookmark)
    }

    pub fn poll_interval(&self) -> Duration {
        if self.open_turn.is_some() { POLL_IN_TURN } else { POLL_WHEN_IDLE }
    }

    /// For a turn that died with its process, which the rollout never closes.
    pub fn end_open_turn(&mut self) {
        self.events.extend(self.open_turn.take().map(|turn| Event::TurnEnded(turn, TurnEnd::Interrupted)));
    }

    /// The turn whose receipt for the submission is in the queue.
    pub fn turn_of(&self, submission: &SubmissionId) -> Option<TurnId> {
        self.events.iter().find_map(|event| match event {
            Event::Item(turn, TurnItem::Receipt(id)) if id == submission => Some(turn.clone()),
            _ => None,
        })
    }

    /// The turn that took the submission, and whether it has ended. Without a bookmark, only the
    /// last turn is searched.
    pub async fn search(
        &self,
        submission: &SubmissionId,
        from: Option<&Bookmark>,
    ) -> Result<Option<(TurnRecord, bool)>, Problem> {
        let (files, images, id, from) = (self.files.clone(), self.images.clone(), submission.clone(), from.cloned());
        let searching = blocking(move || {
            let mut reader = match from {
                Some(bookmark) => Reader::at(files, &bookmark)?,
                None => Reader::at_last_turn(files)?,
            };
            let mut last: Option<(TurnRecord, bool)> = None;
            reader.read(|entry| {
                if last.as_ref().is_some_and(|(turn, has_ended)| *has_ended && turn.has_receipt(&id)) {
                    return;
                }
                gather(&mut last, to_event(entry, &images));
            })?;
            Ok(last.filter(|(turn, _)| turn.has_receipt(&id)))
        });
        searching.await.map_err(unreadable)
    }
}
