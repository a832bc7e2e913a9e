//! The webhook, and the credentials without which it cannot hear or answer.

use std::rc::Rc;
use std::time::Duration;

use actix_web::http::header::AUTHORIZATION;
use serde_json::json;
use tokio::sync::Notify;

use super::Bot;
use super::consent::Consent;
use super::inbound::{Envelope, Event};
use super::tokens::Gate;
use crate::actors::transports::receiving::keep_receiving;
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::net;
use crate::settings::transports::TeamsSettings;

/// A round calls Microsoft only when the keys or the token are due.
const CREDENTIALS_CHECK: Duration = Duration::from_secs(60);

pub async fn authenticate(webhook: &Webhook, gate: &Gate, settings: &TeamsSettings) -> Result<Envelope, Problem> {
    let Webhook { headers, body, .. } = webhook;
    let pass = gate.check(headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok())).await?;
    let envelope: Envelope = serde_json::from_slice(body).map_err(|_| {
        Problem::new("invalid_request", "A request's body was not an activity.", "Check the reverse proxy.")
    })?;
    pass.covers(&envelope.service_url, &envelope.channel_id)?;
    if envelope.is_from_teams() && net::url_at(&envelope.service_url, &[&settings.api_base]).is_none() {
        let message = format!("An activity came from the unknown connector {:?}.", envelope.service_url);
        return Err(Problem::new("forbidden", message, "If that host is Microsoft's, put it in `teams.api_base`."));
    }
    Ok(envelope)
}

impl Bot {
    pub async fn keep_credentials_fresh(self: Rc<Self>) {
        let mut has_started = false;
        keep_receiving(&self.health, &Notify::new(), async || {
            if !has_started {
                // Records the first start, even if Microsoft cannot be reached yet.
                self.intake.admit(Vec::new(), true, None).await?;
                has_started = true;
            }
            match self.gate.refresh().await {
                Err(problem) if self.gate.has_keys() => self.health.remark(&problem.message),
                refreshed => refreshed?,
            }
            self.api.token().await?;
            Ok(CREDENTIALS_CHECK)
        })
        .await;
    }

    /// Returns once the owner's message is on disk. Anyone else's is dropped without an answer.
    pub async fn receive(&self, webhook: &Webhook) -> Result<(Acknowledgement, Option<Consent>), Problem> {
        webhook.require_post()?;
        let envelope = authenticate(webhook, &self.gate, &self.settings)
            .await
            .inspect_err(|why| self.health.remark(&why.to_string()))?;
        if let Err(why) = envelope.check_binding(&self.settings) {
            self.health.remark(&format!("Ignored an activity: {why}."));
            return Ok((Acknowledgement::Empty, None));
        }
        let event = {
            let _in_order = self.reading.lock().await;
            envelope.event(&webhook.body, &self.settings).await
        };
        let (message, consent) = match event {
            Event::Message(message) => (Some(message), None),
            Event::Consent(consent) => (None, Some(consent)),
            Event::Other => (None, None),
        };
        // The route is committed with the message, so that a reply after a restart has somewhere to go.
        let route = envelope.route();
        self.intake.admit(Vec::from_iter(message), true, Some(json!(route).to_string())).await?;
        self.route.replace(Some(route));
        // What the press did is told in a reply, which review mode can hold.
        let received =
            json!({ "statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": "Received." });
        Ok((if envelope.is_card_action() { Acknowledgement::Json(received) } else { Acknowledgement::Empty }, consent))
    }
}
