//! The files in the managed folder: downloads and transcripts with their retries, and sweeping.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::actors::Wake;
use crate::actors::health::Health;
use crate::actors::store::Store;
use crate::actors::transports::{FetchFile, TransportLink};
use crate::media::{Folders, Previewer, Transcriber, cannot_save};
use crate::model::ids::MessageKey;
use crate::model::media::{FetchError, FileSource, LoadedFile, OutgoingFile, SavedFile};
use crate::model::message::{Attachment, Content, VOICE_NOTE};
use crate::model::problem::Problem;
use crate::{fault, model};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(4);
/// About twenty seconds: a provider may announce a file before it has it.
const MAX_RETRIES: u32 = 8;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

pub struct MediaParts {
    pub store: Store,
    pub transports: Vec<TransportLink>,
    pub session: Recipient<Wake>,
    pub review: Recipient<Wake>,
    pub folders: Folders,
    pub retention: Duration,
    pub transcriber: Option<Transcriber>,
    pub previewer: Option<Previewer>,
    pub health: Health,
    pub woken: Notify,
}

async fn with_retries<T>(attempt: impl AsyncFn() -> Result<T, FetchError>) -> Result<T, Problem> {
    for retries in 0..MAX_RETRIES {
        match attempt().await {
            Err(FetchError::Later(_)) => sleep(model::backoff(FIRST_RETRY, SLOWEST_RETRY, retries)).await,
            settled => return Ok(settled?),
        }
    }
    Ok(attempt().await?)
}

impl MediaParts {
    /// One message at a time from each transport, so that one which hangs delays no other.
    pub async fn keep_fetching(self: Rc<Self>) {
        let (mut fetches, mut busy) = (FuturesUnordered::new(), Vec::new());
        loop {
            tokio::select! {
                Some(transport) = fetches.next() => busy.retain(|other| *other != transport),
                (key, transport, content) = self.next_to_fetch(busy.clone()) => {
                    busy.push(transport.clone());
                    let media = &self;
                    fetches.push(async move {
                        media.fetch_all(key, &transport, content).await;
                        transport
                    });
                }
            }
        }
    }

    pub async fn keep_sweeping(self: Rc<Self>) {
        loop {
            self.folders.sweep(self.retention, self.store.insist(|db| db.files_in_use()).await).await;
            sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Waits for a message from a transport that is not `busy`. Safe to cancel.
    async fn next_to_fetch(&self, busy: Vec<String>) -> (MessageKey, String, Content) {
        loop {
            let busy = busy.clone();
            match self.store.insist(move |db| db.next_to_fetch(&busy)).await {
                Some(message) => return message,
                None => self.woken.notified().await,
            }
        }
    }

    async fn fetch_all(&self, key: MessageKey, transport: &str, mut content: Content) {
        let _busy = self.health.busy();
        for attachment in content.attachments.iter_mut().filter(|attachment| attachment.file_id.is_some()) {
            attachment.failure = self.fetch(transport, attachment).await.err();
        }
        fault::point("media.fetched");
        // Fetching it again would pay for its transcript again.
        self.store.insist(move |db| db.save_fetched(&key, &content)).await;
        self.session.do_send(Wake);
    }

    async fn fetch(&self, transport: &str, attachment: &mut Attachment) -> Result<(), Problem> {
        let is_speech = attachment.kind == VOICE_NOTE;
        if is_speech {
            self.transcriber()?;
        }
        let saved = self.download(transport, attachment.file_id.as_deref().unwrap_or_default()).await?;
        if is_speech {
            attachment.transcript = Some(self.transcribe(saved.path.clone()).await?);
        }
        attachment.saved = Some(saved);
        Ok(())
    }

    pub async fn download(&self, transport: &str, file_id: &str) -> Result<SavedFile, Problem> {
        let link = self.transports.iter().find(|link| link.name() == transport);
        let link =
            link.ok_or_else(|| Problem::new("transport_off", "Its transport is no longer set up.", "Send it again."))?;
        let draft = self.folders.draft_attachment();
        with_retries(async || {
            let fetching = link.fetch.send(FetchFile { file_id: file_id.to_owned(), into: draft.path().to_owned() });
            fetching.await.map_err(|restarted| FetchError::Later(restarted.into()))?
        })
        .await?;
        draft.keep().await.map_err(cannot_save)
    }

    pub async fn load_managed(&self, path: PathBuf) -> Result<LoadedFile, Problem> {
        self.folders.load(OutgoingFile { source: FileSource::Managed, path }).await
    }

    fn transcriber(&self) -> Result<&Transcriber, Problem> {
        let fix = "Send it as text, or add `[transcription]` to the bridge's settings.";
        self.transcriber.as_ref().ok_or_else(|| Problem::new("transcription_off", "Transcription is off.", fix))
    }

    pub async fn transcribe(&self, path: PathBuf) -> Result<String, Problem> {
        let (transcriber, audio) = (self.transcriber()?, self.load_managed(path).await?);
        with_retries(async || transcriber.transcribe(&audio).await).await
    }
}
