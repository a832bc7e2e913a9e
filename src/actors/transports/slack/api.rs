//! Calls to the Web API, and what its errors mean. Most failures come as HTTP 200.

use awc::http::StatusCode;
use awc::{ClientRequest, SendClientRequest};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::model::problem::Problem;
use crate::net::{self, CallError};
use crate::settings::transports::SlackSettings;

/// The code of a failure to read a thread whose root was deleted.
pub const THREAD_GONE: &str = "thread_gone";

pub struct Api {
    pub client: awc::Client,
    pub base: String,
    pub bot_token: SecretString,
}

#[derive(Deserialize)]
struct Status {
    ok: bool,
    #[serde(default)]
    error: String,
    /// A missing scope.
    needed: Option<String>,
}

impl Api {
    pub fn new(settings: &SlackSettings) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, base: settings.api_base.clone(), bot_token: settings.bot_token.clone() })
    }

    fn post(&self, method: &str, token: &SecretString) -> ClientRequest {
        self.client.post(format!("{}/{method}", self.base)).bearer_auth(token.expose_secret())
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: &impl Serialize) -> Result<T, Failure> {
        let request = self.post(method, &self.bot_token).content_type("application/json; charset=utf-8");
        result_of(request.send_json(params)).await
    }

    /// For the methods that take no JSON.
    pub async fn query<T: DeserializeOwned>(&self, method: &str, params: &[(&str, &str)]) -> Result<T, Failure> {
        result_of(self.post(method, &self.bot_token).send_form(&params)).await
    }

    /// The address works once, and is a secret.
    pub async fn socket_address(&self, app_token: &SecretString) -> Result<Url, Failure> {
        let opened: Value = result_of(self.post("apps.connections.open", app_token).send_form(&[("", ""); 0])).await?;
        self.given_address(&opened["url"])
    }

    /// An address from one of Slack's answers. It must be encrypted if the API's own is.
    pub fn given_address(&self, address: &Value) -> Result<Url, Failure> {
        let url = address.as_str().and_then(|address| Url::parse(address).ok());
        url.filter(|url| matches!(url.scheme(), "https" | "wss") || self.base.starts_with("http:"))
            .ok_or_else(|| unanswered(CallError::NotSent("it gave no usable address".to_owned())))
    }
}

pub fn unanswered(error: CallError) -> Failure {
    Failure::unanswered("Slack", &error)
}

async fn result_of<T: DeserializeOwned>(request: SendClientRequest) -> Result<T, Failure> {
    let response = net::finish(request, CALL_DEADLINE).await.map_err(unanswered)?;
    let unusable = || Failure::unusable("Slack", response.status);
    let rate_limited = || {
        let fix = "The bridge waits as long as Slack asks.";
        Verdict::NotSent(response.retry_after).because("rate_limited", "Slack limits requests.", fix)
    };
    match serde_json::from_slice(&response.body) {
        _ if response.status == StatusCode::TOO_MANY_REQUESTS => Err(rate_limited()),
        _ if response.status.is_server_error() => Err(unusable()),
        Ok(Status { ok: true, .. }) => serde_json::from_slice(&response.body).map_err(|_| unusable()),
        Ok(Status { error, needed, .. }) => Err(match error.as_str() {
            "ratelimited" | "rate_limited" => rate_limited(),
            // Part of the call may have succeeded.
            "fatal_error" | "internal_error" | "service_unavailable" | "request_timeout" => {
                unanswered(CallError::Uncertain(error))
            }
            _ => rejection(&error, needed),
        }),
        Err(_) => Err(unusable()),
    }
}

/// Slack did nothing.
fn rejection(error: &str, needed_scope: Option<String>) -> Failure {
    let compare = "Compare the Slack app with examples/slack-manifest.json.";
    let (verdict, code, fix) = match error {
        // A reply outlasts a bad token, and goes out once that is mended.
        "not_authed"
        | "invalid_auth"
        | "account_inactive"
        | "token_revoked"
        | "token_expired"
        | "not_allowed_token_type" => {
            let fix = "Put the app's current tokens in `slack.bot_token` and `slack.app_token`, and restart.";
            (Verdict::NotSent(None), "bad_token", fix)
        }
        "missing_scope" => {
            (Verdict::Refused, "missing_scope", "Add that scope to the Slack app, and install it again.")
        }
        "channel_not_found" | "not_in_channel" => {
            (Verdict::Refused, "chat_missing", "Invite the app to the channel, or correct `slack.channel_id`.")
        }
        "is_archived" => (Verdict::Refused, "chat_archived", "Unarchive the channel, or change `slack.channel_id`."),
        "thread_not_found" => (Verdict::Refused, THREAD_GONE, "Write in the channel, or in another thread."),
        "invalid_blocks" | "invalid_blocks_format" | "msg_blocks_too_long" | "msg_too_long" => {
            (Verdict::Unfit, "refused", compare)
        }
        _ => (Verdict::Refused, "refused", compare),
    };
    let needed = needed_scope.map(|scope| format!(" (it needs {scope})")).unwrap_or_default();
    verdict.because(code, format!("Slack answered {error}{needed}."), fix)
}
