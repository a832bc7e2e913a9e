//! The bot's own token, calls to the connector, and what its errors mean.

use std::cell::RefCell;
use std::time::Duration;

use awc::http::Method;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::model::Wait;
use crate::model::problem::Problem;
use crate::net::{self, CallError, Response};
use crate::settings::transports::{TeamsSettings, percent_encoded};

const SCOPE: &str = "https://api.botframework.com/.default";
const RENEW_EARLY: Duration = Duration::from_secs(300);
const LONGEST_TOKEN_LIFE: Duration = Duration::from_secs(24 * 3600);
const CHECK_CREDENTIALS: &str =
    "Check `teams.app_id`, `teams.app_secret` (secrets expire) and `teams.app_tenant_id`, and restart.";

/// Where replies go, as the owner's latest validated activity gave it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    pub service_url: String,
    /// The owner's id towards this bot.
    pub recipient: String,
}

pub struct Api {
    pub client: awc::Client,
    settings: TeamsSettings,
    /// With the time at which to renew it.
    token: RefCell<Option<(SecretString, Wait)>>,
}

/// Text beside an attachment would become a second message, and no id would come back.
pub fn with_attachment(attachment: Value) -> Value {
    json!({ "type": "message", "attachments": [attachment] })
}

pub async fn finish(request: awc::SendClientRequest, deadline: Duration) -> Result<Response, Failure> {
    net::finish(request, deadline).await.map_err(|error| Failure::unanswered("Teams", &error))
}

impl Api {
    pub fn new(settings: &TeamsSettings) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, settings: settings.clone(), token: RefCell::default() })
    }

    pub async fn token(&self) -> Result<SecretString, Failure> {
        if let Some((token, _)) = self.token.borrow().as_ref().filter(|(_, life)| life.left(Timestamp::now()).is_some())
        {
            return Ok(token.clone());
        }
        let TeamsSettings { login_base, app_tenant_id, app_id, app_secret, .. } = &self.settings;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", app_id),
            ("client_secret", app_secret.expose_secret()),
            ("scope", SCOPE),
        ];
        let request = self.client.post(format!("{login_base}/{}/oauth2/v2.0/token", percent_encoded(app_tenant_id)));
        let response = finish(request.send_form(&form), CALL_DEADLINE).await.map_err(Failure::harmless)?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let Some(token) = answer["access_token"].as_str().map(SecretString::from) else {
            let why = answer["error_description"].as_str().and_then(|text| text.split(['\r', '\n']).next());
            let message = format!("Microsoft gave the bot no token ({}). {}", response.status, why.unwrap_or_default());
            let (code, fix) = match response.status.as_u16() {
                400..=403 => ("bad_token", CHECK_CREDENTIALS),
                _ => ("no_answer", "This usually passes by itself."),
            };
            // A reply outlasts a bad secret, and goes out once that is mended.
            return Err(Verdict::NotSent(response.retry_after).because(code, message.trim_end(), fix));
        };
        let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or_default()).min(LONGEST_TOKEN_LIFE);
        self.token
            .replace(Some((token.clone(), Wait { since: Timestamp::now(), length: life.saturating_sub(RENEW_EARLY) })));
        Ok(token)
    }

    /// The one place where the token is attached. Anyone can own a name beside the connector's.
    pub async fn authorized(&self, method: Method, url: &str) -> Result<awc::ClientRequest, Failure> {
        let url = net::url_at(url, &[&self.settings.api_base]).ok_or_else(|| {
            let message = "Its address is not the connector's, so the bridge keeps its token from it.";
            Verdict::Refused.because("foreign_host", message, "Check `teams.api_base`.")
        })?;
        Ok(self.client.request(method, url.as_str()).bearer_auth(self.token().await?.expose_secret()))
    }

    /// Posts the activity, or puts it in the place of the one with the id `replacing`. Returns its id.
    pub async fn send(
        &self,
        Route { service_url, recipient }: &Route,
        conversation: &str,
        replacing: Option<&str>,
        mut activity: Value,
    ) -> Result<Option<String>, Failure> {
        let base = service_url.trim_end_matches('/');
        let url = format!("{base}/v3/conversations/{}/activities", percent_encoded(conversation));
        let request = match replacing {
            Some(id) => self.authorized(Method::PUT, &format!("{url}/{}", percent_encoded(id))).await?,
            None => self.authorized(Method::POST, &url).await?,
        };
        activity["from"] = json!({ "id": format!("28:{}", self.settings.app_id) });
        (activity["recipient"], activity["conversation"]) = (json!({ "id": recipient }), json!({ "id": conversation }));
        let response = finish(request.send_json(&activity), CALL_DEADLINE).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        if response.status.is_success() {
            return Ok(answer["id"].as_str().map(str::to_owned));
        }
        if response.status == 401 {
            self.token.take();
        }
        Err(failure(&response, &answer["error"]))
    }
}

fn failure(Response { status, retry_after, .. }: &Response, error: &Value) -> Failure {
    let later = Verdict::NotSent(*retry_after);
    let (verdict, code, fix) = match status.as_u16() {
        412 | 429 => (later, "rate_limited", "The bridge waits and tries again."),
        401 => (later, "bad_token", CHECK_CREDENTIALS),
        400 | 413 => (Verdict::Unfit, "refused", "Teams does not take this message."),
        403 => (Verdict::Refused, "blocked", "Add the app to the conversation again, or unblock it."),
        402..=407 | 409..=499 => (Verdict::Refused, "refused", "Check `teams.conversation_id`."),
        // Microsoft advises a retry after 502 and 504, but the message may have been taken.
        _ => return Failure::unanswered("Teams", &CallError::Uncertain(format!("HTTP {status}"))),
    };
    let why = ["code", "message"].iter().filter_map(|key| error[key].as_str()).map(|text| format!(": {text}"));
    verdict.because(code, format!("Teams answered {status}{}.", why.collect::<String>().trim_end_matches('.')), fix)
}
