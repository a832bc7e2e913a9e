//! What every transport actor accepts. A transport authenticates, parses, binds and sends one
//! chunk; retries, splitting, joining, commands and approvals are shared.

pub mod bluebubbles;
mod failure;
mod gap;
pub mod guide;
pub mod guides;
mod intake;
pub mod local;
pub mod media_link;
mod receiving;
mod search;
mod sendblue;
mod slack;
mod starting;
mod teams;
mod telegram;
mod webhook;
mod whatsapp;

use std::path::PathBuf;
use std::time::Duration;

use actix::{Message, Recipient};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use self::failure::Failure;
use self::media_link::MediaLink;
pub use self::starting::{Transports, start_all};
use self::webhook::is_signature;
pub use self::webhook::{Acknowledgement, Webhook, is_secret};
use super::Drain;
use super::health::{Health, Monitored};
use super::inbox::Admit;
use super::store::Store;
use crate::media::Folders;
use crate::model::button::Button;
use crate::model::delivery::SendOutcome;
use crate::model::ids::ReplyId;
use crate::model::media::{FetchError, LoadedFile};
use crate::model::message::Conversation;
use crate::model::reply::{Capabilities, Mode, StyledText};
use crate::settings::Secrets;

/// For a call to a provider that does not itself wait.
const CALL_DEADLINE: Duration = Duration::from_secs(20);
const UPLOAD_DEADLINE: Duration = Duration::from_secs(300);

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

/// `sending` gives the provider's id for the message. A transport's health follows its last send.
async fn send_reporting(
    health: &Health,
    sending: impl Future<Output = Result<Option<String>, Failure>>,
) -> SendOutcome {
    let _busy = health.busy();
    let outcome = sending.await.map_or_else(Into::into, |provider_id| SendOutcome::Delivered { provider_id });
    // A closed window is no fault of the transport's.
    match outcome.problem().filter(|_| !matches!(outcome, SendOutcome::WindowClosed(_))) {
        Some(problem) => health.report("sending", problem),
        None => health.clear("sending"),
    }
    outcome
}

/// For a field of JSON that must not, by being odd, make its whole message unreadable.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(field: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(Box::<RawValue>::deserialize(field)?.get()).unwrap_or_default())
}
