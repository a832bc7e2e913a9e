//! The Telegram transport actor.

mod api;
mod guide;
mod inbound;
mod outbound;
mod receiving;
mod text;
mod webhook;

use std::cell::OnceCell;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, ResponseActFuture, SpawnHandle, fut};

use self::api::Api;
pub(super) use self::guide::GUIDE;
use super::intake::Intake;
use super::{Acknowledgement, FetchFile, FindSent, Gesture, SendChunk, Surroundings, Webhook, send_reporting};
use crate::actors::health::Health;
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::model::button::ButtonLimits;
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode};
use crate::settings::transports::TelegramSettings;

pub const NAME: &str = "telegram";
/// Telegram drops the formatting past 100 entities.
pub const CAPABILITIES: Capabilities = Capabilities {
    max_chunk_length: 4096,
    max_spans: 100,
    buttons: ButtonLimits { count: 20, label_length: 40, command_bytes: 64, has_forms: false },
    ..Capabilities::BASIC
};

pub struct Telegram {
    bot: Rc<Bot>,
    receiving: Option<SpawnHandle>,
}

struct Bot {
    api: Api,
    settings: TelegramSettings,
    username: OnceCell<String>,
    mode: Mode,
    intake: Intake,
    health: Health,
}

impl Telegram {
    pub fn new(settings: &TelegramSettings, around: &Surroundings<'_>, health: Health) -> Result<Self, Problem> {
        let bot = Bot {
            api: Api::new(settings)?,
            settings: settings.clone(),
            username: OnceCell::new(),
            mode: around.mode,
            intake: Intake::new(&around.inbox, format!("{NAME}:{}:{}", settings.bot_id, settings.chat_id)),
            health,
        };
        Ok(Self { bot: Rc::new(bot), receiving: None })
    }
}

impl Actor for Telegram {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.receiving = Some(context.spawn(fut::wrap_future(self.bot.clone().keep_receiving())));
    }
}

supervised!(Telegram);

impl Handler<SendChunk> for Telegram {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let bot = self.bot.clone();
        respond(async move { send_reporting(&bot.health, bot.send(&chunk)).await })
    }
}

impl Handler<FindSent> for Telegram {
    type Result = Option<String>;

    /// A bot cannot read a chat's history.
    fn handle(&mut self, _: FindSent, _: &mut Self::Context) -> Self::Result {
        None
    }
}

impl Handler<FetchFile> for Telegram {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, FetchFile { file_id, into }: FetchFile, _: &mut Self::Context) -> Self::Result {
        let api = self.bot.api.clone();
        respond(async move { api.download(&file_id, &into).await })
    }
}

impl Handler<Gesture> for Telegram {
    type Result = ();

    fn handle(&mut self, gesture: Gesture, _: &mut Self::Context) {
        self.bot.gesture(gesture);
    }
}

impl Handler<Webhook> for Telegram {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        let bot = self.bot.clone();
        respond(async move {
            webhook::authenticate(&webhook, &bot.settings)?;
            bot.admit(&[&String::from_utf8_lossy(&webhook.body)], false).await?;
            // Telegram would execute a method named in the body.
            Ok(Acknowledgement::Empty)
        })
    }
}

impl Handler<Drain> for Telegram {
    type Result = ();

    fn handle(&mut self, _: Drain, context: &mut Self::Context) {
        if let Some(receiving) = self.receiving.take() {
            context.cancel_future(receiving);
        }
    }
}
