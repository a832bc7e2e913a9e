//! What a transport with operator routes of its own may ask of the media actor.

use std::path::PathBuf;

use actix::{Actor, Addr, Context, Handler, Recipient};

use crate::actors::answers_with;
use crate::model::media::{LoadedFile, SavedFile};

/// Fetch an attachment into the managed folder.
pub struct Download {
    pub transport: &'static str,
    pub file_id: String,
}

/// Read a file in the managed folder.
pub struct LoadManaged(pub PathBuf);

/// Transcribe a file in the managed folder.
pub struct Transcribe(pub PathBuf);

answers_with! {
    Download => SavedFile,
    LoadManaged => LoadedFile,
    Transcribe => String,
}

#[derive(Clone)]
pub struct MediaLink {
    pub download: Recipient<Download>,
    pub load: Recipient<LoadManaged>,
    pub transcribe: Recipient<Transcribe>,
}

impl<A> From<&Addr<A>> for MediaLink
where
    A: Actor<Context = Context<A>> + Handler<Download> + Handler<LoadManaged> + Handler<Transcribe>,
{
    fn from(media: &Addr<A>) -> Self {
        Self {
            download: media.clone().recipient(),
            load: media.clone().recipient(),
            transcribe: media.clone().recipient(),
        }
    }
}
