//! Setting up Telegram.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::api::{Api, USE_OR_REMOVE_WEBHOOK};
use super::receiving::{LONG_POLL, fetch_updates, offset_after, username};
use super::{NAME, inbound, webhook};
use crate::actors::transports::guide::{
    Contact, Field, Guide, Heard, Introduction, PublicAddress, Registration, WebhookAddress, present,
};
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::settings::transports::TelegramSettings;

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "Telegram",
    needs: "the quickest",
    preparation: "Open https://t.me/BotFather, send /newbot, and copy the token that it gives you.",
    carrier: "Telegram",
    fields: &[Field::new("bot_token", "The bot's token")],
    generated: &[],
    binding: &[("owner_id", "1"), ("chat_id", "1")],
    public_address: PublicAddress::Kept { key: "webhook_url", secret: "webhook_secret" },
    contact: |settings| {
        let settings = present(&settings.transports.telegram);
        let api = Api::new(&settings)?;
        Ok(Box::new(Bot { api, settings, username: OnceCell::new(), offset: Cell::default(), wait: Cell::default() }))
    },
};

struct Bot {
    api: Api,
    settings: TelegramSettings,
    username: OnceCell<String>,
    offset: Cell<Option<i64>>,
    wait: Cell<Duration>,
}

impl Bot {
    fn hear(&self, update: &str) -> Option<Heard> {
        let message = serde_json::from_str::<Value>(update).ok()?.get_mut("message")?.take();
        let (from, chat) = (&message["from"], &message["chat"]);
        let (owner_id, chat_id) = (from["id"].as_i64().filter(|_| from["is_bot"] != true)?, chat["id"].as_i64()?);
        let binding = TelegramSettings { owner_id, chat_id, ..self.settings.clone() };
        let names = [("", "first_name"), ("", "last_name"), ("@", "username")];
        let names: Vec<_> =
            names.iter().filter_map(|(mark, key)| Some(format!("{mark}{}", from[key].as_str()?))).collect();
        Some(Heard {
            binding: vec![("owner_id", owner_id.into()), ("chat_id", chat_id.into())],
            sender_id: owner_id.to_string(),
            sender_name: Some(names.join(" ")),
            chat: match chat["title"].as_str() {
                _ if chat_id == owner_id => "a private chat".to_owned(),
                title => format!("the group {chat_id} {}", title.unwrap_or_default()),
            },
            message: inbound::parse(update, &binding, self.username.get().map(String::as_str))?.message,
        })
    }
}

#[async_trait(?Send)]
impl Contact for Bot {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        let name = username(&self.api).await?;
        let name = self.username.get_or_init(|| name);
        Ok(Introduction { link: Some(format!("https://t.me/{name}?start=")), ..Introduction::at(format!("@{name}")) })
    }

    async fn check_binding(&self) -> Result<(), Problem> {
        if self.settings.webhook_secret.is_some() {
            return webhook::check(&self.api, &self.settings).await.map(drop).map_err(|setback| setback.problem);
        }
        if webhook::info(&self.api).await?.url.is_empty() {
            return Ok(());
        }
        Err(Problem::new("webhook_active", "The bot has a webhook, so it cannot be polled.", USE_OR_REMOVE_WEBHOOK))
    }

    async fn register(&self, _: &WebhookAddress) -> Result<Registration, Problem> {
        let has_registered = webhook::register(&self.api, &self.settings).await?;
        Ok(if has_registered { Registration::Done } else { Registration::NotNeeded })
    }

    async fn listen(&self) -> Result<Vec<Heard>, Problem> {
        if self.settings.webhook_secret.is_some() {
            return Ok(Vec::new());
        }
        let fetching = fetch_updates(&self.api, self.offset.get(), self.wait.replace(LONG_POLL));
        let updates = fetching.await?;
        let updates: Vec<&str> = updates.iter().map(|update| update.get()).collect();
        self.offset.set(offset_after(&updates));
        Ok(updates.iter().filter_map(|update| self.hear(update)).collect())
    }

    async fn receive(&self, webhook: &Webhook) -> Result<(Acknowledgement, Vec<Heard>), Problem> {
        webhook::authenticate(webhook, &self.settings)?;
        Ok((Acknowledgement::Empty, Vec::from_iter(self.hear(&String::from_utf8_lossy(&webhook.body)))))
    }
}
