//! Setting up WhatsApp.

use actix_web::http::Method;
use async_trait::async_trait;

use super::api::Api;
use super::receiving::{authenticate, shake_hands};
use super::{NAME, inbound};
use crate::actors::transports::guide::{
    Contact, Field, Guide, Heard, Introduction, PublicAddress, Registration, WebhookAddress, present,
};
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::settings::transports::{WhatsAppOwner, WhatsAppSettings};

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "WhatsApp",
    needs: "a Meta app, a business number and a public address",
    preparation: "Create a Meta app with the WhatsApp product, and a system user's token with the permissions\n\
                  whatsapp_business_messaging and whatsapp_business_management. docs/whatsapp.md has Meta's terms.",
    carrier: "Meta, and the proxy in front of the bridge",
    fields: &[
        Field::new("phone_number_id", "The business number's id"),
        Field::new("access_token", "The system user's token"),
        Field::new("app_secret", "The app secret"),
    ],
    generated: &["verify_token"],
    binding: &[("owner_number", "10000000"), ("owner_user_id", "none")],
    public_address: PublicAddress::Needed,
    contact: |settings| {
        let settings = present(&settings.transports.whatsapp);
        Ok(Box::new(Line { api: Api::new(&settings)?, settings }))
    },
};

struct Line {
    api: Api,
    settings: WhatsAppSettings,
}

impl Line {
    fn parse_as(&self, owner: WhatsAppOwner, body: &[u8]) -> inbound::Batch {
        inbound::parse(body, &WhatsAppSettings { owner, ..self.settings.clone() })
    }

    fn hear(&self, body: &[u8]) -> Vec<Heard> {
        let mut heard = Vec::new();
        for sender in self.parse_as(WhatsAppOwner { number: None, user_id: None }, body).strangers {
            let ids = [("owner_number", &sender.number), ("owner_user_id", &sender.user_id)];
            heard.extend(self.parse_as(sender.clone(), body).messages.into_iter().map(|it| Heard {
                binding: ids.iter().filter_map(|(key, id)| Some((*key, id.as_ref()?.into()))).collect(),
                sender_id: it.message.conversation.address.clone(),
                sender_name: None,
                chat: "a private chat".to_owned(),
                message: it.message,
            }));
        }
        heard
    }
}

#[async_trait(?Send)]
impl Contact for Line {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        self.api.check().await?;
        Ok(Introduction::at("the business number"))
    }

    async fn register(&self, WebhookAddress { public, .. }: &WebhookAddress) -> Result<Registration, Problem> {
        let why_not = match public {
            Some(url) => match self.api.subscribe(url, &self.settings).await {
                Ok(()) => return Ok(Registration::Done),
                Err(failure) => format!("{}\n", failure.problem.message),
            },
            None => String::new(),
        };
        // The owner has to copy it, and it opens nothing but the handshake.
        let token = secrecy::ExposeSecret::expose_secret(&self.settings.verify_token);
        Ok(Registration::Advice(format!(
            "{why_not}Unless Meta has the webhook already, give it the public address of /webhook/whatsapp and\n\
             the verify token {token}\nSubscribe to the messages field, and subscribe the app to the business account."
        )))
    }

    async fn receive(&self, webhook: &Webhook) -> Result<(Acknowledgement, Vec<Heard>), Problem> {
        if webhook.method == Method::GET {
            return Ok((shake_hands(&webhook.query, &self.settings)?, Vec::new()));
        }
        authenticate(webhook, &self.settings)?;
        Ok((Acknowledgement::Empty, self.hear(&webhook.body)))
    }
}
