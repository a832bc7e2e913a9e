//! Calls to the Bot API, and what its errors mean.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::actors::transports::client::{self, CallError};
use crate::model::delivery::SendOutcome;
use crate::model::problem::Problem;
use crate::settings::transports::TelegramSettings;

/// For a call that does not itself wait.
pub const CALL_DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Api {
    client: awc::Client,
    /// It holds the token.
    base: SecretString,
}

#[derive(Debug)]
pub enum ApiError {
    Call(CallError),
    /// A 4xx answer: Telegram did nothing.
    Rejected {
        status: u16,
        description: String,
        parameters: Parameters,
    },
}

#[derive(Debug, Default, Deserialize)]
pub struct Parameters {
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
        Ok(Self {
            client: client::build()?,
            base: format!("{}/bot{}", settings.api_base, settings.bot_token.expose_secret()).into(),
        })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
        deadline: Duration,
    ) -> Result<T, ApiError> {
        let request = self.client.post(format!("{}/{method}", self.base.expose_secret())).send_json(params);
        let response = client::finish(request, deadline).await.map_err(ApiError::Call)?;
        if response.status.is_client_error() {
            let Rejection { description, parameters } = serde_json::from_slice(&response.body).unwrap_or_default();
            return Err(ApiError::Rejected { status: response.status.as_u16(), description, parameters });
        }
        match serde_json::from_slice::<Success<T>>(&response.body) {
            Ok(success) if response.status.is_success() => Ok(success.result),
            _ => Err(ApiError::Call(CallError::Uncertain(format!("HTTP {} without a usable answer", response.status)))),
        }
    }

    /// A call that nothing waits for, and whose failure does no harm.
    pub fn courtesy(&self, method: &'static str, params: Value) {
        let api = self.clone();
        actix::spawn(async move {
            if let Err(error) = api.call::<IgnoredAny>(method, &params, CALL_DEADLINE).await {
                log::debug!("telegram: {method}: {}", error.problem().message);
            }
        });
    }
}

impl ApiError {
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Rejected { parameters, .. } => parameters.retry_after.map(Duration::from_secs),
            Self::Call(_) => None,
        }
    }

    pub fn problem(&self) -> Problem {
        let (status, description, parameters) = match self {
            Self::Rejected { status, description, parameters } => (*status, description, parameters),
            Self::Call(CallError::NotSent(cause)) => {
                let fix = "Check this computer's network; the bridge keeps trying.";
                return Problem::new("unreachable", format!("Telegram cannot be reached: {cause}."), fix);
            }
            Self::Call(CallError::Uncertain(cause)) => {
                return Problem::new(
                    "no_answer",
                    format!("A call to Telegram failed: {cause}."),
                    "This usually passes by itself.",
                );
            }
        };
        let (code, fix) = match status {
            401 | 404 => {
                ("bad_token", "Put the bot's current token from BotFather in `telegram.bot_token`, and restart.")
            }
            403 => ("blocked", "Open the bot's chat in Telegram and press Start, or unblock it."),
            409 if description.contains("webhook") => (
                "webhook_active",
                "Set `telegram.webhook_secret` to use the webhook, or remove it with Telegram's deleteWebhook.",
            ),
            409 => ("other_poller", "Stop the other program that uses this bot's token."),
            429 => ("rate_limited", "The bridge waits as long as Telegram asks."),
            _ if parameters.migrate_to_chat_id.is_some() => {
                ("chat_moved", "The group has a new id: put it in `telegram.chat_id`.")
            }
            _ => ("refused", "Check `telegram.chat_id`, and that you have pressed Start in the bot's chat."),
        };
        let moved = parameters.migrate_to_chat_id.map(|id| format!(" (new id {id})")).unwrap_or_default();
        Problem::new(code, format!("Telegram answered {status}: {description}{moved}."), fix)
    }

    pub fn send_outcome(&self) -> SendOutcome {
        let problem = self.problem();
        let is_about_form = |description: &str| {
            ["entit", "too long", "url"].iter().any(|word| description.to_lowercase().contains(word))
        };
        match self {
            Self::Call(CallError::Uncertain(_)) => SendOutcome::Uncertain(problem),
            // A reply outlasts a bad token, and goes out once that is mended.
            Self::Call(CallError::NotSent(_)) | Self::Rejected { status: 401 | 404 | 429, .. } => {
                SendOutcome::NotSent { problem, retry_after: self.retry_after() }
            }
            Self::Rejected { status: 400, description, .. } if is_about_form(description) => {
                SendOutcome::Unfit(problem)
            }
            Self::Rejected { .. } => SendOutcome::Refused(problem),
        }
    }
}
