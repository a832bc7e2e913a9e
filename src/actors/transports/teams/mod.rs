//! The Microsoft Teams transport actor, on the Bot Connector protocol.

mod api;
mod consent;
mod content;
mod files;
mod guide;
mod inbound;
mod markup;
mod outbound;
mod receiving;
mod tokens;

use std::cell::RefCell;
use std::rc::Rc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, ResponseActFuture, fut};
use tokio::sync::Mutex;

use self::api::{Api, Route};
pub(super) use self::guide::GUIDE;
use self::tokens::Gate;
use super::intake::Intake;
use super::{Acknowledgement, FetchFile, FindSent, Gesture, SendChunk, Surroundings, Webhook};
use crate::actors::health::Health;
use crate::actors::store::Store;
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::media::Folders;
use crate::model::button::ButtonLimits;
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::model::reply::Capabilities;
use crate::settings::transports::TeamsSettings;

pub const NAME: &str = "teams";
/// The length leaves room for escapes within 40,000. A card cannot show code, so it follows the request.
pub const CAPABILITIES: Capabilities = Capabilities {
    max_chunk_length: 16_000,
    max_spans: 1000,
    buttons: ButtonLimits { count: 6, label_length: 40, command_bytes: 1000, has_forms: false },
    max_length_with_buttons: 0,
    ..Capabilities::BASIC
};

pub struct Teams(Rc<Bot>);

struct Bot {
    api: Api,
    gate: Gate,
    settings: TeamsSettings,
    /// A copy of the account's cursor.
    route: RefCell<Option<Route>>,
    /// Held while an activity is read, so that a short one does not overtake a long one.
    reading: Mutex<()>,
    intake: Intake,
    folders: Folders,
    store: Store,
    health: Health,
}

impl Teams {
    pub fn new(settings: &TeamsSettings, around: &Surroundings<'_>, health: Health) -> Result<Self, Problem> {
        Ok(Self(Rc::new(Bot {
            api: Api::new(settings)?,
            gate: Gate::new(settings)?,
            settings: settings.clone(),
            intake: Intake::new(&around.inbox, format!("{NAME}:{}:{}", settings.app_id, settings.conversation_id)),
            route: RefCell::default(),
            reading: Mutex::default(),
            folders: around.folders.clone(),
            store: around.store.clone(),
            health,
        })))
    }
}

impl Actor for Teams {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        context.spawn(fut::wrap_future(self.0.clone().keep_credentials_fresh()));
    }
}

supervised!(Teams);

impl Handler<Webhook> for Teams {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        let bot = self.0.clone();
        let receiving = respond(async move { bot.receive(&webhook).await });
        Box::pin(receiving.map(|received, teams: &mut Self, context| {
            let (acknowledgement, consent) = received?;
            // Teams repeats a request that takes long, so an upload follows the answer.
            if let Some(consent) = consent {
                context.spawn(fut::wrap_future(teams.0.clone().deliver_file(consent)));
            }
            Ok(acknowledgement)
        }))
    }
}

impl Handler<SendChunk> for Teams {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let bot = self.0.clone();
        respond(async move { super::send_reporting(&bot.health, bot.send(&chunk)).await })
    }
}

impl Handler<FindSent> for Teams {
    type Result = Option<String>;

    /// The connector has no call that reads messages.
    fn handle(&mut self, _: FindSent, _: &mut Self::Context) -> Self::Result {
        None
    }
}

impl Handler<FetchFile> for Teams {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, request: FetchFile, _: &mut Self::Context) -> Self::Result {
        let bot = self.0.clone();
        respond(async move { bot.download(&request.file_id, &request.into).await })
    }
}

impl Handler<Gesture> for Teams {
    type Result = ();

    fn handle(&mut self, gesture: Gesture, context: &mut Self::Context) {
        context.spawn(fut::wrap_future(self.0.clone().gesture(gesture)));
    }
}

impl Handler<Drain> for Teams {
    type Result = ();

    /// The closed inbox refuses further messages.
    fn handle(&mut self, _: Drain, _: &mut Self::Context) {}
}
