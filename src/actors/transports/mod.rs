//! What every transport actor accepts. A transport authenticates, parses, binds and sends one
//! chunk; retries, splitting, joining, commands and approvals are shared.

pub mod bluebubbles;
mod failure;
mod gap;
pub mod guide;
pub mod local;
pub mod media_link;
mod receiving;
mod sendblue;
mod slack;
mod teams;
mod telegram;
mod whatsapp;

use std::path::PathBuf;

use actix::{Addr, Context, Handler, Message, Recipient, Supervised};
use actix_web::http::Method;
use actix_web::http::header::HeaderMap;
use actix_web::web::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use self::bluebubbles::BlueBubbles;
use self::failure::Failure;
use self::local::Local;
use self::media_link::MediaLink;
use super::health::{Health, Monitored, Ping};
use super::inbox::Admit;
use super::store::Store;
use super::supervision::Seat;
use super::{Drain, answers_with};
use crate::media::Folders;
use crate::model::button::Button;
use crate::model::delivery::SendOutcome;
use crate::model::ids::ReplyId;
use crate::model::media::{FetchError, LoadedFile};
use crate::model::message::{Conversation, LOCAL};
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, Mode, StyledText};
use crate::settings::Secrets;
use crate::settings::transports::TransportSettings;

/// Make exactly one call to the provider, within a deadline, and say how it ended.
#[derive(Clone)]
pub struct SendChunk {
    pub conversation: Conversation,
    pub payload: Payload,
    /// Names this one call, for a provider that gives it back in receipts.
    pub tag: String,
    pub reply: ReplyId,
    /// It is not part of the reply, but the notice before a repeat.
    pub announces_repeat: bool,
}

#[derive(Clone)]
pub enum Payload {
    /// The buttons are within the transport's capabilities.
    Text {
        body: StyledText,
        buttons: Vec<Button>,
    },
    File(LoadedFile),
}

impl Message for SendChunk {
    type Result = SendOutcome;
}

/// After an uncertain send: the provider's id for the chunk, if it can be seen in the chat.
pub struct FindSent {
    pub chunk: SendChunk,
    pub since: Timestamp,
}

impl Message for FindSent {
    type Result = Option<String>;
}

/// Make one try at downloading an attachment.
pub struct FetchFile {
    pub file_id: String,
    pub into: PathBuf,
}

impl Message for FetchFile {
    type Result = Result<(), FetchError>;
}

/// A courtesy that is never stored or retried. A provider that lacks it ignores it.
pub struct Gesture {
    pub conversation: Conversation,
    pub kind: GestureKind,
}

pub enum GestureKind {
    Typing,
    RemoveButtons { provider_id: String },
}

impl Message for Gesture {
    type Result = ();
}

/// A GET or POST to `/webhook/<name>`, not yet authenticated. `Ok` acknowledges it.
pub struct Webhook {
    pub method: Method,
    pub headers: HeaderMap,
    /// Still encoded. It may hold a secret.
    pub query: String,
    pub body: Bytes,
}

impl Webhook {
    /// For every request but a provider's GET handshake.
    fn require_post(&self) -> Result<(), Problem> {
        if self.method == Method::POST {
            return Ok(());
        }
        Err(Problem::new("wrong_method", "This webhook takes only POST.", "docs/api.md lists the routes."))
    }
}

/// The body of a webhook's 200.
pub enum Acknowledgement {
    Empty,
    /// Sent as `text/plain`.
    Text(String),
    Json(serde_json::Value),
}

answers_with!(Webhook => Acknowledgement);

#[derive(Clone)]
pub struct TransportLink {
    pub capabilities: Capabilities,
    pub send: Recipient<SendChunk>,
    pub find: Recipient<FindSent>,
    pub fetch: Recipient<FetchFile>,
    pub gesture: Recipient<Gesture>,
    pub webhook: Recipient<Webhook>,
    pub drain: Recipient<Drain>,
    pub monitored: Monitored,
}

impl TransportLink {
    /// The name of its section in the settings.
    pub fn name(&self) -> &'static str {
        self.monitored.health.name
    }
}

/// What the rest of the service offers a transport.
pub struct Surroundings<'a> {
    pub mode: Mode,
    pub inbox: Recipient<Admit>,
    pub media: MediaLink,
    pub folders: &'a Folders,
    pub store: &'a Store,
    pub secrets: &'a Secrets,
    pub health: &'a dyn Fn(&'static str) -> Health,
}

#[derive(Default)]
pub struct Transports {
    pub links: Vec<TransportLink>,
    /// For its operator routes.
    pub bluebubbles: Option<Addr<BlueBubbles>>,
}

pub fn start_all(settings: &TransportSettings, around: &Surroundings<'_>) -> Result<Transports, Problem> {
    let mut transports = Transports::default();
    if let Some(settings) = &settings.bluebubbles {
        let health = (around.health)(bluebubbles::NAME);
        let transport = BlueBubbles::new(settings, around, health.clone())?;
        transports.bluebubbles = Some(transports.start(transport, bluebubbles::capabilities(settings), health));
    }
    if let Some(settings) = &settings.sendblue {
        let health = (around.health)(sendblue::NAME);
        let transport = sendblue::Sendblue::new(settings, around, health.clone())?;
        transports.start(transport, sendblue::capabilities(settings), health);
    }
    if let Some(settings) = &settings.slack {
        let health = (around.health)(slack::NAME);
        transports.start(
            slack::Slack::new(settings, around, health.clone())?,
            slack::capabilities(around.mode),
            health,
        );
    }
    if let Some(settings) = &settings.teams {
        let health = (around.health)(teams::NAME);
        transports.start(teams::Teams::new(settings, around, health.clone())?, teams::CAPABILITIES, health);
    }
    if let Some(settings) = &settings.telegram {
        let health = (around.health)(telegram::NAME);
        let transport = telegram::Telegram::new(settings, around.mode, around.inbox.clone(), health.clone())?;
        transports.start(transport, telegram::CAPABILITIES, health);
    }
    if let Some(settings) = &settings.whatsapp {
        let health = (around.health)(whatsapp::NAME);
        transports.start(whatsapp::WhatsApp::new(settings, around, health.clone())?, whatsapp::CAPABILITIES, health);
    }
    Ok(transports)
}

impl Transports {
    /// The console's chat needs no settings, and is always on.
    pub fn start_local(&mut self, around: &Surroundings<'_>) -> Addr<Local> {
        let health = (around.health)(LOCAL);
        self.start(Local::new(around, health.clone()), local::CAPABILITIES, health)
    }

    fn start<T>(&mut self, transport: T, capabilities: Capabilities, health: Health) -> Addr<T>
    where
        T: Supervised<Context = Context<T>>,
        T: Handler<SendChunk> + Handler<FindSent> + Handler<FetchFile>,
        T: Handler<Gesture> + Handler<Webhook> + Handler<Drain> + Handler<Ping>,
    {
        let seat = Seat::<T>::new(health);
        let (address, monitored) = (seat.address.clone(), seat.monitored());
        seat.fill(|_| transport);
        self.links.push(TransportLink {
            capabilities,
            send: address.clone().recipient(),
            find: address.clone().recipient(),
            fetch: address.clone().recipient(),
            gesture: address.clone().recipient(),
            webhook: address.clone().recipient(),
            drain: address.clone().recipient(),
            monitored,
        });
        address
    }
}

/// A transport's health follows its last send. A closed window is no fault of its own.
fn report_send(health: &Health, outcome: SendOutcome) -> SendOutcome {
    match outcome.problem().filter(|_| !matches!(outcome, SendOutcome::WindowClosed(_))) {
        Some(problem) => health.report("sending", problem),
        None => health.clear("sending"),
    }
    outcome
}

/// `sending` gives the provider's id for the message.
async fn send_reporting(
    health: &Health,
    sending: impl Future<Output = Result<Option<String>, Failure>>,
) -> SendOutcome {
    let _busy = health.busy();
    report_send(health, sending.await.map_or_else(Into::into, |provider_id| SendOutcome::Delivered { provider_id }))
}

/// For a field of JSON that must not, by being odd, make its whole message unreadable.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(Box::<RawValue>::deserialize(field)?.get()).unwrap_or_default())
}

/// Compares in constant time.
pub fn is_secret(presented: &[u8], secret: &SecretString) -> bool {
    presented.ct_eq(secret.expose_secret().as_bytes()).into()
}

/// Whether `signature` is the HMAC-SHA256 of `pieces`, in hex. Compares in constant time.
fn is_signature(signature: &[u8], pieces: &[&[u8]], secret: &SecretString) -> bool {
    let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()) else { return false };
    pieces.iter().for_each(|piece| mac.update(piece));
    hex::decode(signature).is_ok_and(|signature| mac.verify_slice(&signature).is_ok())
}
