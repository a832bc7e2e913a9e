//! Setting up Slack.

use std::cell::RefCell;

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::api::Api;
use super::identity::Identity;
use super::inbound::Parser;
use super::{NAME, socket, webhook};
use crate::actors::transports::guide::{
    Contact, Field, Guide, Heard, Introduction, PublicAddress, Registration, WebhookAddress, present,
};
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::net::websocket::WebSocket;
use crate::settings::transports::SlackSettings;

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "Slack",
    needs: "a workspace in which you may add an app",
    preparation: "At https://api.slack.com/apps, create an app from examples/slack-manifest.json, and install it.\n\
                  Under Basic Information, generate an app-level token with the scope connections:write.",
    carrier: "Slack, and everyone in the channel",
    fields: &[
        Field::new("bot_token", "The Bot User OAuth Token (xoxb-…)"),
        Field { unless: Some("signing_secret"), ..Field::new("app_token", "The app-level token (xapp-…)") },
    ],
    generated: &[],
    binding: &[("team_id", "T0"), ("owner_id", "U0"), ("channel_id", "C0")],
    public_address: PublicAddress::Optional,
    contact: |settings| {
        let settings = present(&settings.transports.slack);
        Ok(Box::new(App { api: Api::new(&settings)?, settings, socket: RefCell::default() }))
    },
};

struct App {
    api: Api,
    settings: SlackSettings,
    socket: RefCell<Option<WebSocket>>,
}

impl App {
    fn hear(&self, payload: &Value) -> Option<Heard> {
        let [team, user, channel] = [&payload["team_id"], &payload["event"]["user"], &payload["event"]["channel"]];
        let [team, user, channel] = [team.as_str()?, user.as_str()?, channel.as_str()?];
        let (team_id, owner_id, channel_id) = (team.to_owned(), user.to_owned(), channel.to_owned());
        let binding = SlackSettings { team_id, owner_id, channel_id, ..self.settings.clone() };
        Some(Heard {
            binding: vec![("team_id", team.into()), ("owner_id", user.into()), ("channel_id", channel.into())],
            sender_id: user.to_owned(),
            sender_name: None,
            chat: if channel.starts_with('D') { "a private chat".to_owned() } else { format!("the channel {channel}") },
            message: Parser { binding: &binding, bot_user: None }.payload(payload)?.message,
        })
    }
}

#[async_trait(?Send)]
impl Contact for App {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        let Identity { team_id, .. } = Identity::of(&self.api).await?;
        if let Some(app_token) = &self.settings.app_token {
            // An address that is not used takes no share of the events.
            self.api.socket_address(app_token).await?;
        }
        let place = "the app's Messages tab, or a private channel that it is in";
        Ok(Introduction { learned: vec![("team_id", team_id.into())], ..Introduction::at(place) })
    }

    async fn check_binding(&self) -> Result<(), Problem> {
        Identity::of(&self.api).await?.confirm(&self.settings)?;
        let newest = [("channel", self.settings.channel_id.as_str()), ("limit", "1")];
        Ok(self.api.query("conversations.history", &newest).await.map(|IgnoredAny| ())?)
    }

    /// Slack's own call for it takes a token that can change every app of its user.
    async fn register(&self, WebhookAddress { public, .. }: &WebhookAddress) -> Result<Registration, Problem> {
        if self.settings.app_token.is_some() {
            return Ok(Registration::NotNeeded);
        }
        let address = public.as_deref().unwrap_or("the public address of /webhook/slack");
        Ok(Registration::Advice(format!("In the app's manifest, give {address} as each request address.")))
    }

    async fn listen(&self) -> Result<Vec<Heard>, Problem> {
        let Some(app_token) = &self.settings.app_token else { return Ok(Vec::new()) };
        let Some(mut open) = self.socket.take() else {
            let open = socket::connect(&self.api, app_token, false).await.map_err(|setback| setback.problem)?;
            self.socket.replace(Some(open));
            return Ok(Vec::new());
        };
        let mut heard = Vec::new();
        while heard.is_empty() {
            let keep = async |payload: &Value| {
                heard.extend(self.hear(payload));
                Ok(())
            };
            if !socket::take_next(&mut open, keep).await? {
                return Ok(heard);
            }
        }
        self.socket.replace(Some(open));
        Ok(heard)
    }

    async fn receive(&self, webhook: &Webhook) -> Result<(Acknowledgement, Vec<Heard>), Problem> {
        let payload = webhook::authenticate(webhook, &self.settings)?;
        Ok((webhook::verification(&payload).unwrap_or(Acknowledgement::Empty), Vec::from_iter(self.hear(&payload))))
    }
}
