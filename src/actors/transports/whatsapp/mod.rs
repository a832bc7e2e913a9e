//! The WhatsApp transport actor, on Meta's Cloud API.

mod api;
mod guide;
mod inbound;
mod markup;
mod outbound;
mod receiving;
mod stragglers;

use std::cell::RefCell;
use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, ResponseActFuture, fut};

use self::api::Api;
pub(super) use self::guide::GUIDE;
use self::outbound::Unanswered;
use self::stragglers::Stragglers;
use super::intake::Intake;
use super::{Acknowledgement, FetchFile, FindSent, Gesture, GestureKind, SendChunk, Surroundings, Webhook};
use crate::actors::health::Health;
use crate::actors::store::Store;
use crate::actors::supervision::supervised;
use crate::actors::{Drain, respond};
use crate::model::button::ButtonLimits;
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::model::reply::Capabilities;
use crate::settings::transports::WhatsAppSettings;

pub const NAME: &str = "whatsapp";
/// The lengths leave room for marks and a part's number, within 4,096 and 1,024.
pub const CAPABILITIES: Capabilities = Capabilities {
    max_chunk_length: 3600,
    max_spans: 200,
    buttons: ButtonLimits { count: 3, label_length: 20, command_bytes: 256, has_forms: false },
    max_length_with_buttons: 900,
    max_webhook_bytes: 3 << 20,
    has_receipts: true,
    is_metered: true,
    may_reorder: true,
    ..Capabilities::BASIC
};

pub struct WhatsApp(Rc<Line>);

/// The business number.
struct Line {
    api: Api,
    settings: WhatsAppSettings,
    unanswered: RefCell<Option<Unanswered>>,
    stragglers: Stragglers,
    intake: Intake,
    store: Store,
    health: Health,
}

impl WhatsApp {
    pub fn new(settings: &WhatsAppSettings, around: &Surroundings<'_>, health: Health) -> Result<Self, Problem> {
        Ok(Self(Rc::new(Line {
            api: Api::new(settings)?,
            settings: settings.clone(),
            unanswered: RefCell::default(),
            stragglers: Stragglers::default(),
            intake: Intake::new(&around.inbox, format!("{NAME}:{}", settings.phone_number_id)),
            store: around.store.clone(),
            health,
        })))
    }
}

impl Actor for WhatsApp {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        context.spawn(fut::wrap_future(self.0.clone().keep_checking()));
    }
}

supervised!(WhatsApp);

impl Handler<Webhook> for WhatsApp {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        let line = self.0.clone();
        respond(async move { line.receive(&webhook).await })
    }
}

impl Handler<SendChunk> for WhatsApp {
    type Result = ResponseActFuture<Self, SendOutcome>;

    fn handle(&mut self, chunk: SendChunk, _: &mut Self::Context) -> Self::Result {
        let line = self.0.clone();
        respond(async move { super::send_reporting(&line.health, line.send(&chunk)).await })
    }
}

impl Handler<FindSent> for WhatsApp {
    type Result = Option<String>;

    /// Past messages cannot be read; receipts settle a send.
    fn handle(&mut self, _: FindSent, _: &mut Self::Context) -> Self::Result {
        None
    }
}

impl Handler<FetchFile> for WhatsApp {
    type Result = ResponseActFuture<Self, Result<(), FetchError>>;

    fn handle(&mut self, FetchFile { file_id, into }: FetchFile, _: &mut Self::Context) -> Self::Result {
        let line = self.0.clone();
        respond(async move { line.api.download(&file_id, &into).await })
    }
}

impl Handler<Gesture> for WhatsApp {
    type Result = ();

    /// Buttons cannot be withdrawn.
    fn handle(&mut self, gesture: Gesture, context: &mut Self::Context) {
        if let GestureKind::Typing = gesture.kind {
            context.spawn(fut::wrap_future(self.0.clone().show_typing()));
        }
    }
}

impl Handler<Drain> for WhatsApp {
    type Result = ();

    /// The closed inbox refuses further messages, which Meta then posts again.
    fn handle(&mut self, _: Drain, _: &mut Self::Context) {}
}
