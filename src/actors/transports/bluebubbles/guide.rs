//! Setting up BlueBubbles.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use secrecy::ExposeSecret;

use super::NAME;
use super::api::Api;
use super::record::Record;
use crate::actors::transports::guide::{
    Contact, Field, Guide, Heard, Introduction, LOOK_BACK, PublicAddress, Registration, WebhookAddress, present,
};
use crate::model::message::{Body, Conversation, Inbound};
use crate::model::problem::Problem;
use crate::settings::transports::{BlueBubblesSettings, DirectChat, percent_encoded};

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "iMessage through BlueBubbles",
    needs: "a Mac with BlueBubbles Server",
    preparation: "Install BlueBubbles Server on a Mac that is signed in to Messages, and give it a password.",
    carrier: "the Mac with BlueBubbles Server; Apple carries it encrypted",
    fields: &[
        Field { default: Some("http://127.0.0.1:1234"), ..Field::new("api_base", "The server's address") },
        Field::new("password", "The server's password"),
    ],
    generated: &["webhook_secret"],
    binding: &[("chat_guid", "any;-;+10"), ("owner_handle", "+10")],
    public_address: PublicAddress::Optional,
    contact: |all| {
        let settings = present(&all.transports.bluebubbles);
        Ok(Box::new(Server { api: Api::new(&settings, &all.secrets_with([]))?, settings }))
    },
};

struct Server {
    api: Api,
    settings: BlueBubblesSettings,
}

impl Server {
    fn hear(&self, record: &Record) -> Option<Heard> {
        let (handle, guid) = record.parties()?;
        let chat = DirectChat::from_guid(guid)?;
        let binding = BlueBubblesSettings { chat, owner_handle: handle.to_owned(), ..self.settings.clone() };
        let part = record.parts(Duration::ZERO).into_iter().next().filter(|_| record.is_owners(&binding))?;
        let conversation = Conversation { transport: NAME.to_owned(), address: binding.chat.address };
        Some(Heard {
            binding: vec![("chat_guid", guid.into()), ("owner_handle", handle.into())],
            sender_id: handle.to_owned(),
            sender_name: None,
            chat: format!("the private chat with {}", conversation.address),
            message: Inbound {
                key: part.key,
                conversation,
                sent_at: Some(part.sent_at),
                body: Body::Written(part.content),
            },
        })
    }
}

#[async_trait(?Send)]
impl Contact for Server {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        self.api.has_private_api().await?;
        Ok(Introduction::at("the Mac's Apple ID by iMessage"))
    }

    async fn check_binding(&self) -> Result<(), Problem> {
        self.api.find_chat(self.settings.chat.guids()).await.map(drop)
    }

    async fn register(&self, WebhookAddress { local, public }: &WebhookAddress) -> Result<Registration, Problem> {
        // Plain HTTP is allowed on loopback only.
        let is_here = self.settings.api_base.starts_with("http:");
        let Some(address) = public.as_ref().or(is_here.then_some(local)) else {
            let advice = "The server is elsewhere, so the bridge only polls it. --public-url adds a webhook.";
            return Ok(Registration::Advice(advice.to_owned()));
        };
        let url = format!("{address}?token={}", percent_encoded(self.settings.webhook_secret.expose_secret()));
        self.api.register_webhook(&url, address).await?;
        Ok(Registration::Done)
    }

    async fn listen(&self) -> Result<Vec<Heard>, Problem> {
        let page = self.api.anyones_messages(Timestamp::now() - LOOK_BACK).await?;
        Ok(page.records.iter().filter_map(|record| self.hear(record)).collect())
    }
}
