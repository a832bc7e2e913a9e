//! Calls to the Web API, and what its errors mean. Most failures come as HTTP 200.

use std::time::Duration;

use awc::http::StatusCode;
use awc::{ClientRequest, SendClientRequest};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::actors::transports::receiving::Setback;
use crate::model::delivery::SendOutcome;
use crate::model::problem::Problem;
use crate::net::{self, CallError};
use crate::settings::transports::SlackSettings;

pub const CALL_DEADLINE: Duration = Duration::from_secs(20);

pub struct Api {
    pub client: awc::Client,
    pub base: String,
    pub bot_token: SecretString,
}

pub enum ApiError {
    Call(CallError),
    RateLimited(Option<Duration>),
    /// Slack did nothing. `needed` names a missing scope.
    Rejected {
        error: String,
        needed: Option<String>,
    },
    /// What the call depends on could not be had, so it was not made.
    Unprepared(Setback),
}

#[derive(Deserialize)]
struct Verdict {
    ok: bool,
    #[serde(default)]
    error: String,
    needed: Option<String>,
}

impl Api {
    pub fn new(settings: &SlackSettings) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, base: settings.api_base.clone(), bot_token: settings.bot_token.clone() })
    }

    fn post(&self, method: &str, token: &SecretString) -> ClientRequest {
        self.client.post(format!("{}/{method}", self.base)).bearer_auth(token.expose_secret())
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: &impl Serialize) -> Result<T, ApiError> {
        let request = self.post(method, &self.bot_token).content_type("application/json; charset=utf-8");
        result_of(request.send_json(params)).await
    }

    /// For the methods that take no JSON.
    pub async fn query<T: DeserializeOwned>(&self, method: &str, params: &[(&str, &str)]) -> Result<T, ApiError> {
        result_of(self.post(method, &self.bot_token).send_form(&params)).await
    }

    /// The address works once, and is a secret.
    pub async fn socket_address(&self, app_token: &SecretString) -> Result<Url, ApiError> {
        let opened: Value = result_of(self.post("apps.connections.open", app_token).send_form(&[("", ""); 0])).await?;
        self.given_address(&opened["url"])
    }

    /// An address from one of Slack's answers. It must be encrypted if the API's own is.
    pub fn given_address(&self, address: &Value) -> Result<Url, ApiError> {
        let url = address.as_str().and_then(|address| Url::parse(address).ok());
        url.filter(|url| matches!(url.scheme(), "https" | "wss") || self.base.starts_with("http:"))
            .ok_or_else(|| ApiError::Call(CallError::NotSent("it gave no usable address".to_owned())))
    }
}

async fn result_of<T: DeserializeOwned>(request: SendClientRequest) -> Result<T, ApiError> {
    let response = net::finish(request, CALL_DEADLINE).await.map_err(ApiError::Call)?;
    let uncertain = |cause| ApiError::Call(CallError::Uncertain(cause));
    let unusable = || uncertain(format!("HTTP {} without a usable answer", response.status));
    match serde_json::from_slice(&response.body) {
        _ if response.status == StatusCode::TOO_MANY_REQUESTS => Err(ApiError::RateLimited(response.retry_after)),
        _ if response.status.is_server_error() => Err(unusable()),
        Ok(Verdict { ok: true, .. }) => serde_json::from_slice(&response.body).map_err(|_| unusable()),
        Ok(Verdict { error, needed, .. }) => Err(match error.as_str() {
            "ratelimited" | "rate_limited" => ApiError::RateLimited(response.retry_after),
            // Part of the call may have succeeded.
            "fatal_error" | "internal_error" | "service_unavailable" | "request_timeout" => uncertain(error),
            _ => ApiError::Rejected { error, needed },
        }),
        Err(_) => Err(unusable()),
    }
}

impl ApiError {
    pub fn is(&self, code: &str) -> bool {
        matches!(self, Self::Rejected { error, .. } if error == code)
    }

    fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::RateLimited(wait) | Self::Unprepared(Setback { retry_after: wait, .. }) => *wait,
            _ => None,
        }
    }

    pub fn problem(&self) -> Problem {
        let (error, needed) = match self {
            Self::Call(error) => return error.problem("Slack"),
            Self::Unprepared(setback) => return setback.problem.clone(),
            Self::RateLimited(_) => {
                return Problem::new(
                    "rate_limited",
                    "Slack limits requests.",
                    "The bridge waits as long as Slack asks.",
                );
            }
            Self::Rejected { error, needed } => (error.as_str(), needed),
        };
        let (code, fix) = match error {
            "not_authed"
            | "invalid_auth"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type" => {
                ("bad_token", "Put the app's current tokens in `slack.bot_token` and `slack.app_token`, and restart.")
            }
            "missing_scope" => ("missing_scope", "Add that scope to the Slack app, and install it again."),
            "channel_not_found" | "not_in_channel" => {
                ("chat_missing", "Invite the app to the channel, or correct `slack.channel_id`.")
            }
            "is_archived" => ("chat_archived", "Unarchive the channel, or change `slack.channel_id`."),
            _ => ("refused", "Compare the Slack app with examples/slack-manifest.json."),
        };
        let needed = needed.as_ref().map(|scope| format!(" (it needs {scope})")).unwrap_or_default();
        Problem::new(code, format!("Slack answered {error}{needed}."), fix)
    }

    pub fn send_outcome(&self) -> SendOutcome {
        let problem = self.problem();
        let is_about_form = ["invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"];
        match self {
            Self::Call(CallError::Uncertain(_)) => SendOutcome::Uncertain(problem),
            _ if is_about_form.iter().any(|code| self.is(code)) => SendOutcome::Unfit(problem),
            // A reply outlasts a bad token, and goes out once that is mended.
            Self::Rejected { .. } if problem.code != "bad_token" => SendOutcome::Refused(problem),
            _ => SendOutcome::NotSent { problem, retry_after: self.retry_after() },
        }
    }
}

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        Self { problem: error.problem(), retry_after: error.retry_after() }
    }
}

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self::Unprepared(problem.into())
    }
}
