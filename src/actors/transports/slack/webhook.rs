//! The Events API: signed requests with events, slash commands and interactions.

use std::time::Duration;

use actix_web::http::header::CONTENT_TYPE;
use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::Value;
use url::form_urlencoded;

use super::Channel;
use super::inbound::read_payload;
use crate::actors::transports::{Acknowledgement, Webhook, is_signature};
use crate::model::problem::Problem;
use crate::settings::transports::SlackSettings;

const MAX_CLOCK_GAP: Duration = Duration::from_secs(300);

/// When the request was signed, if its signature is right.
fn signed_at(Webhook { headers, body, .. }: &Webhook, secret: &SecretString) -> Option<i64> {
    let header = |name| headers.get(name)?.to_str().ok();
    let timestamp = header("x-slack-request-timestamp")?;
    let signature = header("x-slack-signature")?.strip_prefix("v0=")?;
    let is_signed = is_signature(signature.as_bytes(), &[b"v0:", timestamp.as_bytes(), b":", body], secret);
    timestamp.parse().ok().filter(|_| is_signed)
}

/// In the shape in which the socket carries it. `null` if it cannot be read.
fn payload(Webhook { headers, body, .. }: &Webhook) -> Value {
    if !headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form-urlencoded"))
    {
        return read_payload(body);
    }
    let fields: Value = form_urlencoded::parse(body).collect();
    match fields["payload"].as_str() {
        Some(interaction) => serde_json::from_str(interaction).unwrap_or_default(),
        None => fields,
    }
}

/// The payload of a request that Slack signed.
pub fn authenticate(webhook: &Webhook, settings: &SlackSettings) -> Result<Value, Problem> {
    let Some(secret) = &settings.signing_secret else {
        let fix = "Set slack.signing_secret to use the Events API.";
        return Err(Problem::new("not_found", "This transport uses Socket Mode.", fix));
    };
    webhook.require_post()?;
    let refuse = |message, fix| Err(Problem::new("unauthorized", message, fix));
    match signed_at(webhook, secret).map(|at| at.abs_diff(Timestamp::now().as_second())) {
        None => return refuse("The signature is missing or wrong.", "Check `slack.signing_secret`."),
        Some(gap) if gap > MAX_CLOCK_GAP.as_secs() => {
            return refuse("The signature is out of date.", "Check the clock of the bridge's computer.");
        }
        Some(_) => {}
    }
    Ok(payload(webhook))
}

/// The answer, if Slack is only verifying the address.
pub fn verification(payload: &Value) -> Option<Acknowledgement> {
    let challenge = payload["challenge"].as_str().filter(|_| payload["type"] == "url_verification")?;
    Some(Acknowledgement::Json(serde_json::json!({ "challenge": challenge })))
}

impl Channel {
    pub async fn receive_request(&self, webhook: &Webhook) -> Result<Acknowledgement, Problem> {
        let payload = authenticate(webhook, &self.settings)?;
        match verification(&payload) {
            Some(answer) => Ok(answer),
            None => self.receive(&payload).await.map(|()| Acknowledgement::Empty),
        }
    }
}
