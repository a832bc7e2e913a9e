//! The Sendblue transport actor: iMessage with no Mac, and with no public address.

mod api;
mod guide;
mod inbound;
mod outbound;
mod record;

use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, ResponseActFuture, SpawnHandle, fut};
use tokio::sync::Notify;

use self::api::Api;
pub(super) use self::guide::GUIDE;
use super::intake::Intake;
use super::{
    Acknowledgement, FetchFile, FindSent, Gesture, GestureKind, SendChunk, Surroundings, Webhook, send_reporting,
};
use crate::actors::health::Health;
use crate::actors::store::Store;
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode};
use crate::settings::transports::SendblueSettings;

pub(super) const NAME: &str = "sendblue";

pub(super) fn capabilities(settings: &SendblueSettings) -> Capabilities {
    Capabilities {
        // Within Sendblue's 18,996, whether that counts characters or bytes.
        max_chunk_length: 6000,
        has_unicode_styles: settings.unicode_styles,
        has_receipts: true,
        ..Capabilities::BASIC
    }
}

pub struct Sendblue {
    line: Rc<Line>,
    listening: Option<SpawnHandle>,
}

/// The Sendblue line's chat with the owner.
struct Line {
    api: Api,
    settings: SendblueSettings,
    /// Brings the next poll forward.
    nudge: Notify,
    mode: Mode,
    intake: Intake,
    store: Store,
    health: Health,
}

impl Line {
    fn conversation(&self) -> Conversation {
        Conversation { transport: NAME.to_owned(), address: self.settings.owner_number.clone() }
    }
}

impl Sendblue {
    pub(super) fn new(settings: &SendblueSettings, around: &Surroundings<'_>, health: Health) -> Result<Self, Problem> {
        let line = Line {
            api: Api::new(settings, around.secrets)?,
            settings: settings.clone(),
            intake: Intake::new(&around.inbox, format!("{NAME}:{}:{}", settings.number, settings.owner_number)),
            nudge: Notify::new(),
            mode: around.mode,
            store: around.store.clone(),
            health,
        };
        Ok(Self { line: Rc::new(line), listening: None })
    }
}

impl Actor for Sendblue {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        let line = self.line.clone();
        self.listening = Some(context.spawn(fut::wrap_future(async move {
            tokio::join!(line.keep_polling(), line.keep_streaming(), line.keep_following_sends());
        })));
    }
}

supervised!(Sendblue);

impl Handler<SendChunk> for Sendblue {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let line = self.line.clone();
        respond(async move { send_reporting(&line.health, line.send(&chunk)).await })
    }
}

impl Handler<FindSent> for Sendblue {
    type Result = ResponseActFuture<Self, Option<String>>;

    fn handle(&mut self, search: FindSent, _: &mut Self::Context) -> Self::Result {
        let line = self.line.clone();
        respond(async move { line.find(&search).await })
    }
}

impl Handler<FetchFile> for Sendblue {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, FetchFile { file_id, into }: FetchFile, _: &mut Self::Context) -> Self::Result {
        let api = self.line.api.clone();
        respond(async move { api.download(&file_id, &into).await })
    }
}

impl Handler<Gesture> for Sendblue {
    type Result = ();

    /// iMessage has no buttons.
    fn handle(&mut self, Gesture { conversation, kind }: Gesture, _: &mut Self::Context) {
        if matches!(kind, GestureKind::Typing) && conversation == self.line.conversation() {
            self.line.show_typing();
        }
    }
}

impl Handler<Webhook> for Sendblue {
    type Result = Result<Acknowledgement, Problem>;

    fn handle(&mut self, _: Webhook, _: &mut Self::Context) -> Self::Result {
        Err(Problem::new("not_found", "This transport polls.", "Remove the webhook in Sendblue's dashboard."))
    }
}

impl Handler<Drain> for Sendblue {
    type Result = ();

    fn handle(&mut self, _: Drain, context: &mut Self::Context) {
        if let Some(listening) = self.listening.take() {
            context.cancel_future(listening);
        }
    }
}
