//! Follows a project through Codex's catalog and rollouts. Everything here blocks.

use std::io;

use bytes::Bytes;
use serde::Serialize;

use super::board::{Change, Session};
use super::{Sources, private};
use crate::codex::catalog::{self, Listed};
use crate::codex::rollout::transcript::{Transcript, owners_words};
use crate::codex::rollout::{History, Piece};
use crate::model::activity::{Entry, Status};
use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::render::web::{Token, markup};
use crate::settings::Secrets;

pub struct Follower {
    project: String,
    sources: Sources,
    /// What the catalog said last.
    listed: Result<Option<(Listed, Session)>, Problem>,
    shown: Option<Shown>,
    /// A file that could not be loaded is tried again only with the next scan.
    failure: Option<Problem>,
}

struct Shown {
    session: Session,
    history: History,
    transcript: Transcript,
}

impl Follower {
    pub fn new(project: &str, sources: &Sources) -> Self {
        Self { project: project.to_owned(), sources: sources.clone(), listed: Ok(None), shown: None, failure: None }
    }

    pub fn scan(&mut self) {
        self.failure = None;
        self.listed = catalog::latest_in(&self.sources.codex_home, &self.project).map(|listed| {
            let listed = listed?;
            let title = excerpt(&self.sources.secrets.mask(&owners_words(&listed.title)));
            let session = Session { id: listed.id.clone(), title };
            Some((listed, session))
        });
    }

    /// While anything cannot be read, the history stays as it is.
    pub fn look(&mut self) -> Change {
        let mut change = Change::default();
        if self.failure.is_none() {
            self.failure = self.read(&mut change).err().map(|error| {
                let message = format!("The session's log cannot be read: {error}.");
                Problem::new("rollout_unreadable", message, "The view goes on once it can.")
            });
        }
        if let Some(Shown { session, transcript, .. }) = &mut self.shown {
            change.assets = std::mem::take(&mut transcript.assets);
            (change.header.session, change.header.standing) = (Some(session.clone()), transcript.standing.clone());
        }
        change.header.problem = self.listed.as_ref().err().or(self.failure.as_ref()).cloned();
        if change.header.problem.is_some() {
            change.header.standing.status = Status::Unavailable;
        }
        change
    }

    fn read(&mut self, change: &mut Change) -> io::Result<()> {
        let Sources { codex_home, secrets, .. } = &self.sources;
        let (Listed { rollout, .. }, session) = match &self.listed {
            Ok(Some(listed)) => listed,
            Ok(None) => {
                change.starts_over = self.shown.take().is_some();
                return Ok(());
            }
            Err(_) => return Ok(()),
        };
        if let Some(shown) = &mut self.shown
            && shown.history.continues_in(rollout)?
        {
            shown.session.clone_from(session);
            return shown.history.read(writing(&mut shown.transcript, change, secrets));
        }
        let (mut transcript, mut whole) = (Transcript::new(&self.project), Change::default());
        let mut history = History::open(codex_home, rollout, writing(&mut transcript, &mut whole, secrets))?;
        history.read(writing(&mut transcript, &mut whole, secrets))?;
        self.shown = Some(Shown { session: session.clone(), history, transcript });
        *change = Change { starts_over: true, ..whole };
        Ok(())
    }
}

fn writing(transcript: &mut Transcript, change: &mut Change, secrets: &Secrets) -> impl FnMut(Piece<'_>) {
    let mut buffer = Vec::new();
    move |piece| {
        transcript.read(piece, &mut |index, entry| {
            change.entries.insert(index, written(index, entry, secrets, &mut buffer));
        });
    }
}

/// Every entry passes here, so this is where secrets are masked.
fn written(index: usize, mut entry: Entry, secrets: &Secrets, buffer: &mut Vec<u8>) -> Bytes {
    #[derive(Serialize)]
    struct Written {
        id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        markup: Option<Vec<Token>>,
        #[serde(flatten)]
        entry: Entry,
    }
    private::withhold(&mut entry);
    for text in entry.texts_mut() {
        // Colours go first: `grep` puts them in the middle of a secret.
        if text.contains('\x1b') {
            *text = anstream::adapter::strip_str(text).to_string();
        }
        if secrets.appear_in(text) {
            *text = secrets.mask(text);
        }
    }
    let markup = entry.is_prose().then(|| markup(&entry.text)).flatten();
    buffer.clear();
    serde_json::to_writer(&mut *buffer, &Written { id: index.to_string(), markup, entry }).expect("plain data");
    Bytes::copy_from_slice(buffer)
}
