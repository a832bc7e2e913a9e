//! The webhook: its secret, its registration, and what Telegram says of it.

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{ALLOWED_UPDATES, Api};
use crate::actors::transports::failure::Failure;
use crate::actors::transports::receiving::Setback;
use crate::actors::transports::{CALL_DEADLINE, Webhook, is_secret};
use crate::model::problem::Problem;
use crate::settings::transports::TelegramSettings;

const SECRET_HEADER: &str = "x-telegram-bot-api-secret-token";

#[derive(Deserialize)]
pub struct Info {
    pub url: String,
    #[serde(default)]
    pending_update_count: u64,
    last_error_message: Option<String>,
}

pub fn authenticate(webhook: &Webhook, settings: &TelegramSettings) -> Result<(), Problem> {
    webhook.require_post()?;
    let Some(secret) = &settings.webhook_secret else {
        return Err(Problem::new(
            "not_found",
            "This transport polls.",
            "Set telegram.webhook_secret to use the webhook.",
        ));
    };
    if !webhook.headers.get(SECRET_HEADER).is_some_and(|presented| is_secret(presented.as_bytes(), secret)) {
        let fix = "Register the webhook again.";
        return Err(Problem::new("unauthorized", "The webhook secret is missing or wrong.", fix));
    }
    Ok(())
}

/// False if the settings name no address.
pub async fn register(api: &Api, settings: &TelegramSettings) -> Result<bool, Failure> {
    let (Some(url), Some(secret)) = (&settings.webhook_url, &settings.webhook_secret) else { return Ok(false) };
    let params = json!({ "url": url, "secret_token": secret.expose_secret(), "allowed_updates": ALLOWED_UPDATES });
    api.call("setWebhook", &params, CALL_DEADLINE).await.map(|IgnoredAny| true)
}

pub async fn info(api: &Api) -> Result<Info, Failure> {
    api.call("getWebhookInfo", &json!({}), CALL_DEADLINE).await
}

/// Returns how many updates wait.
pub async fn check(api: &Api, settings: &TelegramSettings) -> Result<u64, Setback> {
    let info = info(api).await?;
    let is_ours = settings.webhook_url.as_ref().map_or(!info.url.is_empty(), |url| *url == info.url);
    if !is_ours {
        let fix = "Set `telegram.webhook_url` to the public address of /webhook/telegram, and restart.";
        return Err(Problem::new("webhook_missing", "Telegram has no webhook to this bridge.", fix).into());
    }
    match info.last_error_message {
        Some(error) if info.pending_update_count > 0 => {
            let message = format!("Telegram cannot deliver to the webhook: {error}.");
            Err(Problem::new("webhook_failing", message, "Check the reverse proxy in front of the bridge.").into())
        }
        _ => Ok(info.pending_update_count),
    }
}
