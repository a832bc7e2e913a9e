//! The Slack transport actor.

mod api;
mod blocks;
mod files;
mod form;
mod guide;
mod history;
mod identity;
mod inbound;
mod outbound;
mod pages;
mod place;
mod receiving;
mod socket;
mod text;
mod threads;
mod webhook;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, ResponseActFuture, SpawnHandle, fut};
use tokio::sync::Notify;

use self::api::Api;
pub(super) use self::guide::GUIDE;
use self::receiving::Pushes;
use super::gap::Gap;
use super::intake::Intake;
use super::{Acknowledgement, FetchFile, FindSent, Gesture, SendChunk, Surroundings, Webhook, send_reporting};
use crate::actors::health::Health;
use crate::actors::store::Store;
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::model::button::ButtonLimits;
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode};
use crate::settings::transports::SlackSettings;

pub(super) const NAME: &str = "slack";

pub(super) fn capabilities(mode: Mode) -> Capabilities {
    Capabilities {
        // Under the 4,000 characters at which Slack cuts a message, with room for styles in its blocks.
        max_chunk_length: 3500,
        max_spans: 100,
        // A form cannot wait for review.
        buttons: ButtonLimits { count: 25, label_length: 75, command_bytes: 2000, has_forms: mode == Mode::Full },
        has_list_buttons: true,
        has_threads: true,
        ..Capabilities::BASIC
    }
}

pub struct Slack {
    channel: Rc<Channel>,
    receiving: Option<SpawnHandle>,
}

/// The bound channel, with its threads.
struct Channel {
    api: Api,
    settings: SlackSettings,
    bot_user: OnceCell<String>,
    /// By address, the owner's latest message, until it is marked as read.
    unmarked: RefCell<HashMap<String, String>>,
    pushes: Cell<Pushes>,
    /// Brings the next catching up forward.
    nudge: Notify,
    gap: Gap,
    mode: Mode,
    intake: Intake,
    store: Store,
    health: Health,
}

impl Slack {
    pub(super) fn new(settings: &SlackSettings, around: &Surroundings<'_>, health: Health) -> Result<Self, Problem> {
        let account = format!("{NAME}:{}:{}:{}", settings.team_id, settings.channel_id, settings.owner_id);
        let channel = Channel {
            api: Api::new(settings)?,
            settings: settings.clone(),
            bot_user: OnceCell::new(),
            unmarked: RefCell::default(),
            pushes: Cell::default(),
            nudge: Notify::new(),
            gap: Gap::default(),
            mode: around.mode,
            intake: Intake::new(&around.inbox, account),
            store: around.store.clone(),
            health,
        };
        Ok(Self { channel: Rc::new(channel), receiving: None })
    }

    fn work<T: 'static>(&self, work: impl AsyncFnOnce(&Channel) -> T + 'static) -> ResponseActFuture<Self, T> {
        let channel = self.channel.clone();
        respond(async move {
            let _busy = channel.health.busy();
            work(&channel).await
        })
    }
}

impl Actor for Slack {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.receiving = Some(context.spawn(fut::wrap_future(self.channel.clone().keep_receiving())));
    }
}

supervised!(Slack);

impl Handler<Webhook> for Slack {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        self.work(async move |channel| channel.receive_request(&webhook).await)
    }
}

impl Handler<SendChunk> for Slack {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let channel = self.channel.clone();
        respond(async move { send_reporting(&channel.health, channel.send(&chunk)).await })
    }
}

impl Handler<FindSent> for Slack {
    type Result = ResponseActFuture<Self, Option<String>>;

    fn handle(&mut self, search: FindSent, _: &mut Self::Context) -> Self::Result {
        self.work(async move |channel| channel.find(&search).await)
    }
}

impl Handler<FetchFile> for Slack {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, FetchFile { file_id, into }: FetchFile, _: &mut Self::Context) -> Self::Result {
        self.work(async move |channel| channel.api.download(&file_id, &into).await)
    }
}

impl Handler<Gesture> for Slack {
    type Result = ();

    fn handle(&mut self, gesture: Gesture, context: &mut Self::Context) {
        context.spawn(self.work(async move |channel| {
            if let Err(failure) = channel.gesture(gesture).await {
                log::debug!("slack: a gesture failed: {}", failure.problem.message);
            }
        }));
    }
}

impl Handler<Drain> for Slack {
    type Result = ();

    fn handle(&mut self, _: Drain, context: &mut Self::Context) {
        if let Some(receiving) = self.receiving.take() {
            context.cancel_future(receiving);
        }
    }
}
