//! The BlueBubbles transport actor: iMessage through a BlueBubbles Server on a Mac.

mod api;
mod brake;
mod guide;
mod inbound;
mod operator;
mod outbound;
mod record;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, ResponseActFuture, SpawnHandle, WrapFuture, fut};
use tokio::sync::Notify;
use tokio::time::Instant;

use self::api::Api;
use self::brake::Brake;
pub(super) use self::guide::GUIDE;
pub use self::operator::{Action, ListSeen, Operate, Outcome};
use super::gap::Gap;
use super::intake::Intake;
use super::{
    Acknowledgement, FetchFile, FindSent, Gesture, MediaLink, SendChunk, Surroundings, Webhook, send_reporting,
};
use crate::actors::health::Health;
use crate::actors::store::{SeenMessage, Store};
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode};
use crate::settings::Secrets;
use crate::settings::transports::BlueBubblesSettings;

pub(super) const NAME: &str = "bluebubbles";
/// The server states no limit. This one keeps a bubble readable and its AppleScript short.
const LONGEST_TEXT: usize = 4000;

pub(super) fn capabilities(settings: &BlueBubblesSettings) -> Capabilities {
    Capabilities { max_chunk_length: LONGEST_TEXT, has_unicode_styles: settings.unicode_styles, ..Capabilities::BASIC }
}

pub struct BlueBubbles {
    chat: Rc<Chat>,
    catching_up: Option<SpawnHandle>,
}

/// The bound chat.
struct Chat {
    api: Api,
    settings: BlueBubblesSettings,
    /// As the server last spelled it.
    guid: RefCell<Option<String>>,
    /// When the webhook brought each of the latest messages, by GUID.
    posted_at: RefCell<HashMap<String, Instant>>,
    /// Brings the next catching up forward.
    nudge: Notify,
    gap: Gap,
    brake: RefCell<Brake>,
    mode: Mode,
    intake: Intake,
    media: MediaLink,
    store: Store,
    secrets: Secrets,
    health: Health,
}

impl Chat {
    fn conversation(&self) -> Conversation {
        Conversation { transport: NAME.to_owned(), address: self.settings.chat.address.clone() }
    }

    /// The GUID to send to: the server confirms a send only under its own spelling.
    async fn guid(&self) -> Result<String, Problem> {
        let known = self.guid.borrow().clone();
        match known {
            Some(guid) => Ok(guid),
            None => self.find_guid().await,
        }
    }

    /// Asks the server, about the last known spelling first and then the newer one.
    async fn find_guid(&self) -> Result<String, Problem> {
        let known = self.guid.borrow().clone();
        let others = self.settings.chat.guids().into_iter().rev().filter(|guid| Some(guid) != known.as_ref());
        let guid = self.api.find_chat(known.clone().into_iter().chain(others)).await?;
        self.guid.replace(Some(guid.clone()));
        Ok(guid)
    }

    async fn has_seen_message(&self, guid: &str) -> Result<bool, Problem> {
        let (account, guid) = (self.intake.account.clone(), guid.to_owned());
        self.store.transact(move |db| db.has_seen_message(&account, &guid)).await
    }
}

impl BlueBubbles {
    pub(super) fn new(
        settings: &BlueBubblesSettings,
        around: &Surroundings<'_>,
        health: Health,
    ) -> Result<Self, Problem> {
        let chat = Chat {
            api: Api::new(settings, around.secrets)?,
            settings: settings.clone(),
            intake: Intake::new(&around.inbox, format!("{NAME}:{}:{}", settings.chat.address, settings.owner_handle)),
            guid: RefCell::default(),
            posted_at: RefCell::default(),
            nudge: Notify::new(),
            gap: Gap::default(),
            brake: RefCell::default(),
            mode: around.mode,
            media: around.media.clone(),
            store: around.store.clone(),
            secrets: around.secrets.clone(),
            health,
        };
        Ok(Self { chat: Rc::new(chat), catching_up: None })
    }

    fn work<T: 'static>(&self, work: impl AsyncFnOnce(&Chat) -> T + 'static) -> ResponseActFuture<Self, T> {
        let chat = self.chat.clone();
        respond(async move {
            let _busy = chat.health.busy();
            work(&chat).await
        })
    }
}

impl Actor for BlueBubbles {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.catching_up = Some(context.spawn(fut::wrap_future(self.chat.clone().keep_catching_up())));
    }
}

supervised!(BlueBubbles);

impl Handler<Webhook> for BlueBubbles {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        let receiving = self.work(async move |chat| chat.receive(&webhook).await);
        Box::pin(receiving.map(|new_message, actor, context| {
            if let Some(guid) = new_message? {
                context.spawn(actor.chat.clone().watch_for_attachments(guid).into_actor(actor));
            }
            Ok(Acknowledgement::Empty)
        }))
    }
}

impl Handler<SendChunk> for BlueBubbles {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let chat = self.chat.clone();
        respond(async move { send_reporting(&chat.health, async { chat.send_chunk(&chunk).await.map(Some) }).await })
    }
}

impl Handler<FindSent> for BlueBubbles {
    type Result = ResponseActFuture<Self, Option<String>>;

    fn handle(&mut self, search: FindSent, _: &mut Self::Context) -> Self::Result {
        self.work(async move |chat| chat.find_chunk(&search).await)
    }
}

impl Handler<FetchFile> for BlueBubbles {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, FetchFile { file_id, into }: FetchFile, _: &mut Self::Context) -> Self::Result {
        self.work(async move |chat| chat.api.download(&file_id, &into).await)
    }
}

impl Handler<Gesture> for BlueBubbles {
    type Result = ();

    /// iMessage has no buttons, and the server can start the typing mark but not end it.
    fn handle(&mut self, _: Gesture, _: &mut Self::Context) {}
}

impl Handler<Operate> for BlueBubbles {
    type Result = ResponseActFuture<Self, Result<Outcome, Problem>>;

    fn handle(&mut self, request: Operate, _: &mut Self::Context) -> Self::Result {
        self.work(async move |chat| chat.operate(request).await)
    }
}

impl Handler<ListSeen> for BlueBubbles {
    type Result = ResponseActFuture<Self, Result<Vec<SeenMessage>, Problem>>;

    fn handle(&mut self, _: ListSeen, _: &mut Self::Context) -> Self::Result {
        self.work(async |chat| chat.list_seen().await)
    }
}

impl Handler<Drain> for BlueBubbles {
    type Result = ();

    fn handle(&mut self, _: Drain, context: &mut Self::Context) {
        if let Some(catching_up) = self.catching_up.take() {
            context.cancel_future(catching_up);
        }
    }
}
