//! Calls to the Bot API, and what its errors mean.

use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::model::delivery::SendOutcome;
use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, CallError, Multipart};
use crate::settings::transports::TelegramSettings;

/// For a call that does not itself wait.
pub const CALL_DEADLINE: Duration = Duration::from_secs(20);
const UPLOAD_DEADLINE: Duration = Duration::from_secs(300);
/// Telegram hands bots nothing larger.
const MAX_DOWNLOAD_BYTES: u64 = 20 << 20;
pub const USE_OR_REMOVE_WEBHOOK: &str =
    "Set `telegram.webhook_secret` to use the webhook, or remove it with Telegram's deleteWebhook.";

#[derive(Clone)]
pub struct Api {
    client: awc::Client,
    base: String,
    token: SecretString,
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
        Ok(Self { client: net::client()?, base: settings.api_base.clone(), token: settings.bot_token.clone() })
    }

    fn post(&self, method: &str) -> awc::ClientRequest {
        self.client.post(format!("{}/bot{}/{method}", self.base, self.token.expose_secret()))
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
        deadline: Duration,
    ) -> Result<T, ApiError> {
        Self::result_of(self.post(method).send_json(params), deadline).await
    }

    /// `params` must hold only numbers.
    pub async fn upload(
        &self,
        method: &str,
        params: &Value,
        field: &str,
        file: &LoadedFile,
    ) -> Result<Value, ApiError> {
        let fields = params.as_object().into_iter().flatten();
        let form = fields.fold(Multipart::default(), |form, (name, number)| form.text(name, &number.to_string()));
        Self::result_of(form.file(field, file).send(self.post(method)), UPLOAD_DEADLINE).await
    }

    pub async fn download(&self, file_id: &str, into: &Path) -> Result<(), FetchError> {
        #[derive(Deserialize)]
        struct File {
            file_path: String,
        }
        let file: File = self.call("getFile", &json!({ "file_id": file_id }), CALL_DEADLINE).await.map_err(
            |error| match &error {
                ApiError::Rejected { description, .. } if description.contains("too big") => {
                    FetchError::too_large(MAX_DOWNLOAD_BYTES)
                }
                ApiError::Rejected { status: 429, .. } | ApiError::Call(_) => FetchError::Later(error.problem()),
                ApiError::Rejected { .. } => {
                    FetchError::Never(Problem { fix: "Send it again.".to_owned(), ..error.problem() })
                }
            },
        )?;
        let url = format!("{}/file/bot{}/{}", self.base, self.token.expose_secret(), file.file_path);
        net::download(self.client.get(url).send(), into).await
    }

    async fn result_of<T: DeserializeOwned>(
        request: awc::SendClientRequest,
        deadline: Duration,
    ) -> Result<T, ApiError> {
        let response = net::finish(request, deadline).await.map_err(ApiError::Call)?;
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
            Self::Call(error) => return error.problem("Telegram"),
        };
        let (code, fix) = match status {
            401 | 404 => {
                ("bad_token", "Put the bot's current token from BotFather in `telegram.bot_token`, and restart.")
            }
            403 => ("blocked", "Open the bot's chat in Telegram and press Start, or unblock it."),
            409 if description.contains("webhook") => ("webhook_active", USE_OR_REMOVE_WEBHOOK),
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
