//! Calls to the Bot API, and what its errors mean.

use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::{CALL_DEADLINE, UPLOAD_DEADLINE};
use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, Multipart};
use crate::settings::transports::TelegramSettings;

const PROVIDER: &str = "Telegram";
pub const ALLOWED_UPDATES: [&str; 2] = ["message", "callback_query"];
/// Telegram hands bots nothing larger.
const MAX_DOWNLOAD_BYTES: u64 = 20 << 20;
/// The code of a refusal that is about the call's content.
pub const REFUSED: &str = "refused";
pub const USE_OR_REMOVE_WEBHOOK: &str =
    "Set `telegram.webhook_secret` to use the webhook, or remove it with Telegram's deleteWebhook.";

#[derive(Clone)]
pub struct Api {
    client: awc::Client,
    base: String,
    token: SecretString,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
    migrate_to_chat_id: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rejection {
    description: String,
    parameters: Parameters,
}

#[derive(Deserialize)]
struct Success<T> {
    result: T,
}

impl Api {
    pub fn new(settings: &TelegramSettings) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, base: settings.api_base.clone(), token: settings.bot_token.clone() })
    }

    fn post(&self, method: &str) -> awc::ClientRequest {
        self.client.post(format!("{}/bot{}/{method}", self.base, self.token.expose_secret()))
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
        deadline: Duration,
    ) -> Result<T, Failure> {
        Self::result_of(self.post(method).send_json(params), deadline).await
    }

    /// `params` must hold only numbers.
    pub async fn upload(&self, method: &str, params: &Value, field: &str, file: &LoadedFile) -> Result<Value, Failure> {
        let fields = params.as_object().into_iter().flatten();
        let form = fields.fold(Multipart::default(), |form, (name, number)| form.text(name, &number.to_string()));
        Self::result_of(form.file(field, file).send(self.post(method)), UPLOAD_DEADLINE).await
    }

    pub async fn download(&self, file_id: &str, into: &Path) -> Result<(), FetchError> {
        #[derive(Deserialize)]
        struct File {
            file_path: String,
        }
        let file: File = match self.call("getFile", &json!({ "file_id": file_id }), CALL_DEADLINE).await {
            Err(failure) if failure.problem.message.contains("too big") => {
                return Err(FetchError::too_large(MAX_DOWNLOAD_BYTES));
            }
            file => file?,
        };
        let url = format!("{}/file/bot{}/{}", self.base, self.token.expose_secret(), file.file_path);
        net::download(self.client.get(url).send(), into).await
    }

    async fn result_of<T: DeserializeOwned>(request: awc::SendClientRequest, deadline: Duration) -> Result<T, Failure> {
        let response = net::finish(request, deadline).await.map_err(|error| Failure::unanswered(PROVIDER, &error))?;
        if response.status.is_client_error() {
            let rejection: Rejection = serde_json::from_slice(&response.body).unwrap_or_default();
            return Err(rejection.failure(response.status.as_u16()));
        }
        match serde_json::from_slice::<Success<T>>(&response.body) {
            Ok(success) if response.status.is_success() => Ok(success.result),
            _ => Err(Failure::unusable(PROVIDER, response.status)),
        }
    }

    /// A call that nothing waits for, and whose failure does no harm.
    pub fn courtesy(&self, method: &'static str, params: Value) {
        let api = self.clone();
        actix::spawn(async move {
            if let Err(error) = api.call::<IgnoredAny>(method, &params, CALL_DEADLINE).await {
                log::debug!("telegram: {method}: {}", error.problem.message);
            }
        });
    }
}

impl Rejection {
    fn failure(self, status: u16) -> Failure {
        let Self { description, parameters: Parameters { retry_after, migrate_to_chat_id } } = self;
        let (code, fix) = match status {
            401 | 404 => {
                ("bad_token", "Put the bot's current token from BotFather in `telegram.bot_token`, and restart.")
            }
            403 => ("blocked", "Open the bot's chat in Telegram and press Start, or unblock it."),
            408 => ("no_answer", "This usually passes by itself."),
            409 if description.contains("webhook") => ("webhook_active", USE_OR_REMOVE_WEBHOOK),
            409 => ("other_poller", "Stop the other program that uses this bot's token."),
            429 => ("rate_limited", "The bridge waits as long as Telegram asks."),
            _ if migrate_to_chat_id.is_some() => {
                ("chat_moved", "The group has a new id: put it in `telegram.chat_id`.")
            }
            _ => (REFUSED, "Check `telegram.chat_id`, and that you have pressed Start in the bot's chat."),
        };
        let is_about_form = ["entit", "too long", "url"].iter().any(|word| description.to_lowercase().contains(word));
        let verdict = match status {
            400 if is_about_form => Verdict::Unfit,
            // The token is part of the path.
            404 => Verdict::NotSent(None),
            _ => Verdict::of_status(status, retry_after.map(Duration::from_secs)),
        };
        let moved = migrate_to_chat_id.map(|id| format!(" (new id {id})")).unwrap_or_default();
        verdict.because(code, format!("{PROVIDER} answered {status}: {description}{moved}."), fix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_uncertain_and_a_reply_outlasts_a_bad_token() {
        let verdicts = [401, 403, 404, 408].map(|status| Rejection::default().failure(status).verdict);
        assert_eq!(verdicts, [Verdict::NotSent(None), Verdict::Refused, Verdict::NotSent(None), Verdict::Uncertain]);
    }
}
