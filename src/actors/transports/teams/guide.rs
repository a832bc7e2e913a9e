//! Setting up Microsoft Teams.

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;

use super::NAME;
use super::api::Api;
use super::inbound::{Envelope, Event};
use super::receiving::authenticate;
use super::tokens::Gate;
use crate::actors::transports::guide::{
    Contact, Field, Guide, Heard, Introduction, PublicAddress, Registration, WebhookAddress, present,
};
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::settings::transports::{TeamsSettings, without_thread};

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "Microsoft Teams",
    needs: "an Azure Bot and a public address",
    preparation: "Create a single-tenant Azure Bot with the Teams channel and a client secret.\n\
                  Upload examples/teams as a custom app, with the bot's app id in its manifest.",
    carrier: "Microsoft, your organisation, and the proxy in front of the bridge",
    fields: &[
        Field::new("app_id", "The bot's app id"),
        Field::new("tenant_id", "Your tenant's id"),
        Field::new("app_secret", "The client secret"),
    ],
    generated: &[],
    binding: &[("owner_id", "none"), ("conversation_id", "none")],
    public_address: PublicAddress::Optional,
    contact: |settings| {
        let settings = present(&settings.transports.teams);
        Ok(Box::new(Bot { api: Api::new(&settings)?, gate: Gate::new(&settings)?, settings }))
    },
};

struct Bot {
    api: Api,
    gate: Gate,
    settings: TeamsSettings,
}

impl Bot {
    /// The tenant is never taken from an activity.
    async fn hear(&self, envelope: &Envelope, body: &Bytes) -> Option<Heard> {
        let (sender, conversation) = envelope.parties()?;
        let (owner_id, conversation_id) = (sender.to_lowercase(), without_thread(conversation).to_owned());
        let binding = TeamsSettings { owner_id, conversation_id, ..self.settings.clone() };
        envelope.check_binding(&binding).ok()?;
        let Event::Message(message) = envelope.event(body, &binding).await else { return None };
        let activity: Value = serde_json::from_slice(body).unwrap_or_default();
        let TeamsSettings { owner_id, conversation_id, .. } = binding;
        Some(Heard {
            binding: vec![("owner_id", (&owner_id).into()), ("conversation_id", (&conversation_id).into())],
            sender_id: owner_id,
            sender_name: activity["from"]["name"].as_str().map(str::to_owned),
            chat: match activity["conversation"]["conversationType"].as_str() {
                Some("personal") => "a private chat".to_owned(),
                _ => format!("the shared conversation {conversation_id}"),
            },
            message,
        })
    }
}

#[async_trait(?Send)]
impl Contact for Bot {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        self.api.token().await?;
        self.gate.refresh().await?;
        Ok(Introduction::at("the bot"))
    }

    /// The bot's own credentials cannot change its Azure resource.
    async fn register(&self, WebhookAddress { public, .. }: &WebhookAddress) -> Result<Registration, Problem> {
        let address = public.as_deref().unwrap_or("the public address of /webhook/teams (docs/reverse-proxy.md)");
        Ok(Registration::Advice(format!("The bot's messaging endpoint in Azure must be {address}.")))
    }

    async fn receive(&self, webhook: &Webhook) -> Result<(Acknowledgement, Vec<Heard>), Problem> {
        webhook.require_post()?;
        let envelope = authenticate(webhook, &self.gate, &self.settings).await?;
        Ok((Acknowledgement::Empty, Vec::from_iter(self.hear(&envelope, &webhook.body).await)))
    }
}
