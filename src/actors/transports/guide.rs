//! What a transport offers `setup` and `doctor`: its questions as data, and its provider without
//! the service behind it.

use std::time::Duration;

use async_trait::async_trait;

use super::{Acknowledgement, Webhook};
use crate::model::message::Inbound;
use crate::model::problem::Problem;
use crate::settings::Settings;
use crate::settings::draft::Value;

/// How far back a provider's list is read during pairing, since its clock may differ.
pub(super) const LOOK_BACK: Duration = Duration::from_secs(120);

pub struct Guide {
    /// That of its section in the settings.
    pub name: &'static str,
    pub title: &'static str,
    /// What it takes, in a few words.
    pub needs: &'static str,
    /// What the owner does at the provider first.
    pub preparation: &'static str,
    /// Who gets to see the chat.
    pub carrier: &'static str,
    pub fields: &'static [Field],
    /// Secrets that the bridge makes up.
    pub generated: &'static [&'static str],
    /// The keys that pairing fills, each with a stand-in that lets the section be read until then.
    pub binding: &'static [(&'static str, &'static str)],
    pub public_address: PublicAddress,
    /// For settings that have its section.
    pub contact: fn(&Settings) -> Result<Box<dyn Contact>, Problem>,
}

pub struct Field {
    pub key: &'static str,
    pub prompt: &'static str,
    pub default: Option<&'static str>,
    /// A key that does instead.
    pub unless: Option<&'static str>,
}

impl Field {
    pub const fn new(key: &'static str, prompt: &'static str) -> Self {
        Self { key, prompt, default: None, unless: None }
    }
}

/// What becomes of the address under which a proxy publishes the webhook.
#[derive(Clone, Copy, PartialEq)]
pub enum PublicAddress {
    /// It is never asked for.
    Optional,
    /// The transport hears nothing without it.
    Needed,
    /// If given, it is kept under `key`, and the webhook gets a generated `secret`.
    Kept { key: &'static str, secret: &'static str },
}

pub type Keys = Vec<(&'static str, Value)>;

/// What valid credentials show.
pub struct Introduction {
    /// Where the owner writes, as in "Write to …".
    pub place: String,
    /// A link that sends whatever is appended to it.
    pub link: Option<String>,
    /// Keys of the binding that follow from the credentials.
    pub learned: Keys,
}

impl Introduction {
    pub fn at(place: impl Into<String>) -> Self {
        Self { place: place.into(), link: None, learned: Keys::new() }
    }
}

/// The addresses of the transport's webhook.
pub struct WebhookAddress {
    pub local: String,
    pub public: Option<String>,
}

pub enum Registration {
    NotNeeded,
    Done,
    /// What is left to the owner.
    Advice(String),
}

/// A message that the transport's own parser accepts under `binding`.
pub struct Heard {
    pub binding: Keys,
    pub sender_id: String,
    /// As the sender chose it.
    pub sender_name: Option<String>,
    pub chat: String,
    pub message: Inbound,
}

/// No method sends a message.
#[async_trait(?Send)]
pub trait Contact {
    /// Checks the credentials, and disturbs no running service.
    async fn introduce(&self) -> Result<Introduction, Problem>;

    /// The same for the binding and the webhook, as far as the provider can be asked.
    async fn check_binding(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// The webhook is being served meanwhile.
    async fn register(&self, _address: &WebhookAddress) -> Result<Registration, Problem> {
        Ok(Registration::NotNeeded)
    }

    /// Fetches anyone's messages, some maybe again. The first call returns as soon as it is listening.
    async fn listen(&self) -> Result<Vec<Heard>, Problem> {
        Ok(Vec::new())
    }

    /// Authenticates a request as the service does, and gives anyone's messages in it.
    async fn receive(&self, _webhook: &Webhook) -> Result<(Acknowledgement, Vec<Heard>), Problem> {
        Err(Problem::new("not_found", "Set-up does not use this webhook.", "Finish `codex-bridge setup`."))
    }
}

/// For [`Guide::contact`].
pub(super) fn present<T: Clone>(section: &Option<T>) -> T {
    section.clone().expect("a contact is made only for a section that is present")
}
