//! The console's chat. The operator API has already shown who is writing, and the page reads
//! replies from the store, so there is no provider to call.

use std::path::PathBuf;

use actix::{Actor, Context, Handler, MessageResult, ResponseActFuture};
use bytes::Bytes;
use serde::Deserialize;
use utoipa::ToSchema;

use super::intake::Intake;
use super::{Acknowledgement, FetchFile, FindSent, Gesture, SendChunk, Surroundings, Webhook};
use crate::actors::health::Health;
use crate::actors::store::{ChatLine, Store};
use crate::actors::supervision::supervised;
use crate::actors::{Drain, answers_with, respond};
use crate::media::Folders;
use crate::model::button::ButtonLimits;
use crate::model::delivery::SendOutcome;
use crate::model::ids::{MessageKey, random_hex};
use crate::model::media::{FetchError, FileSource, LoadedFile, OutgoingFile, SavedFile, is_picture};
use crate::model::message::{Attachment, Body, Content, Conversation, Inbound, LOCAL, MAX_PROMPT_CHARS};
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, MAX_REPLY_BYTES};

pub const CAPABILITIES: Capabilities = Capabilities {
    max_chunk_length: MAX_REPLY_BYTES,
    buttons: ButtonLimits { count: 25, label_length: 75, command_bytes: 2000, has_forms: false },
    has_list_buttons: true,
    ..Capabilities::BASIC
};
const MAX_FILES: usize = 10;

pub struct Local {
    intake: Intake,
    store: Store,
    folders: Folders,
    health: Health,
}

#[derive(Deserialize, ToSchema)]
pub struct Say {
    /// Saying it again with the same id does nothing.
    id: Option<String>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    files: Vec<Uploaded>,
}

#[derive(Deserialize, ToSchema)]
struct Uploaded {
    #[schema(value_type = String)]
    path: PathBuf,
    name: Option<String>,
}

/// Keep a file in the managed folder, for a message that is still being written.
pub struct Upload(pub Bytes);
pub struct OpenFile(pub OutgoingFile);
pub struct ListLines;

answers_with! {
    Say => MessageKey,
    Upload => SavedFile,
    OpenFile => LoadedFile,
    ListLines => Vec<ChatLine>,
}

type Response<T> = ResponseActFuture<Local, Result<T, Problem>>;

impl Local {
    pub fn new(around: &Surroundings<'_>, health: Health) -> Self {
        let intake = Intake::new(&around.inbox, LOCAL.to_owned());
        Self { intake, store: around.store.clone(), folders: around.folders.clone(), health }
    }
}

impl Actor for Local {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        self.health.ready();
    }
}

supervised!(Local);

impl Say {
    async fn into_content(self, folders: &Folders) -> Result<Content, Problem> {
        if self.text.trim().is_empty() && self.files.is_empty() {
            return Err(Problem::new("invalid_request", "The message is empty.", "Send some text or a file."));
        }
        if self.text.chars().count() > MAX_PROMPT_CHARS || self.files.len() > MAX_FILES {
            let message = format!("A message holds up to {MAX_PROMPT_CHARS} characters and {MAX_FILES} files.");
            return Err(Problem::new(
                "too_large",
                message,
                "Send long text as a file, and more files in a second message.",
            ));
        }
        let mut content = Content::plain(self.text);
        for Uploaded { path, name } in self.files {
            let mime = folders.load(OutgoingFile { source: FileSource::Managed, path: path.clone() }).await?.mime;
            let unsaved = Attachment::new(if is_picture(mime) { "photo" } else { "file" }, None);
            content.attachments.push(Attachment {
                name,
                saved: Some(SavedFile { path, mime: mime.into() }),
                ..unsaved
            });
        }
        Ok(content)
    }
}

impl Handler<Say> for Local {
    type Result = Response<MessageKey>;

    fn handle(&mut self, mut say: Say, _: &mut Self::Context) -> Self::Result {
        let (intake, store, folders) = (self.intake.clone(), self.store.clone(), self.folders.clone());
        let (key, busy) =
            (MessageKey::of(&[LOCAL, &say.id.take().unwrap_or_else(random_hex::<16>)]), self.health.busy());
        respond(async move {
            let content = say.into_content(&folders).await?;
            let line = (key.clone(), content.clone());
            store.transact(move |db| db.add_chat_line(&line.0, &line.1)).await?;
            let conversation = Conversation { transport: LOCAL.to_owned(), address: "console".to_owned() };
            let message = Inbound { key: key.clone(), conversation, sent_at: None, body: Body::Written(content) };
            intake.admit(vec![message], true, None).await?;
            drop(busy);
            Ok(key)
        })
    }
}

impl Handler<Upload> for Local {
    type Result = Response<SavedFile>;

    fn handle(&mut self, Upload(bytes): Upload, _: &mut Self::Context) -> Self::Result {
        let draft = self.folders.draft_attachment();
        respond(async move { draft.keep_as(&bytes).await.map_err(crate::media::cannot_save) })
    }
}

impl Handler<OpenFile> for Local {
    type Result = Response<LoadedFile>;

    fn handle(&mut self, OpenFile(file): OpenFile, _: &mut Self::Context) -> Self::Result {
        let folders = self.folders.clone();
        respond(async move { folders.load(file).await })
    }
}

impl Handler<ListLines> for Local {
    type Result = Response<Vec<ChatLine>>;

    fn handle(&mut self, _: ListLines, _: &mut Self::Context) -> Self::Result {
        let store = self.store.clone();
        respond(async move { store.transact(|db| db.chat_lines()).await })
    }
}

/// A reply shows once it is recorded as sent, whole and once.
impl Handler<SendChunk> for Local {
    type Result = MessageResult<SendChunk>;

    fn handle(&mut self, _: SendChunk, _: &mut Self::Context) -> Self::Result {
        MessageResult(SendOutcome::Delivered { provider_id: None })
    }
}

/// So a send that a crash cut short is never in doubt.
impl Handler<FindSent> for Local {
    type Result = Option<String>;

    fn handle(&mut self, FindSent { chunk, .. }: FindSent, _: &mut Self::Context) -> Self::Result {
        Some(chunk.tag)
    }
}

impl Handler<FetchFile> for Local {
    type Result = Result<(), FetchError>;

    fn handle(&mut self, _: FetchFile, _: &mut Self::Context) -> Self::Result {
        Err(FetchError::Never(Problem::new(
            "not_supported",
            "The local chat's files come as uploads.",
            "Attach it again.",
        )))
    }
}

impl Handler<Webhook> for Local {
    type Result = Result<Acknowledgement, Problem>;

    fn handle(&mut self, _: Webhook, _: &mut Self::Context) -> Self::Result {
        Err(Problem::new("not_found", "The local chat has no webhook.", "docs/console.md lists its routes."))
    }
}

/// The page tells from a message's state that Codex is at work.
impl Handler<Gesture> for Local {
    type Result = ();

    fn handle(&mut self, _: Gesture, _: &mut Self::Context) {}
}

/// The inbox turns away what comes after its own draining.
impl Handler<Drain> for Local {
    type Result = ();

    fn handle(&mut self, _: Drain, _: &mut Self::Context) {}
}
