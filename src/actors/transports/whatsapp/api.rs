//! Calls to the Graph API, and what its errors mean.

use std::path::Path;
use std::time::Duration;

use awc::http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::{CALL_DEADLINE, UPLOAD_DEADLINE};
use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, Multipart};
use crate::settings::transports::{WhatsAppSettings, percent_encoded};

const PROVIDER: &str = "WhatsApp";
/// The sustained rate to one person.
const PAIR_INTERVAL: Duration = Duration::from_secs(6);
const MEDIA_ORIGIN: &str = "https://lookaside.fbsbx.com";

pub struct Api {
    client: awc::Client,
    base: String,
    version: String,
    number: String,
    token: SecretString,
}

/// It comes in an answer or in a status.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GraphError {
    code: Option<u32>,
    message: Option<String>,
    title: Option<String>,
    error_data: Value,
}

impl Api {
    pub fn new(settings: &WhatsAppSettings) -> Result<Self, Problem> {
        Ok(Self {
            client: net::client()?,
            base: settings.api_base.clone(),
            version: settings.api_version.clone(),
            number: settings.phone_number_id.clone(),
            token: settings.access_token.clone(),
        })
    }

    fn request(&self, method: Method, path: &str) -> awc::ClientRequest {
        let url = format!("{}/{}/{path}", self.base, self.version);
        self.client.request(method, url).bearer_auth(self.token.expose_secret())
    }

    /// Whether the token still opens the business number.
    pub async fn check(&self) -> Result<(), Failure> {
        let request = self.request(Method::GET, &format!("{}?fields=id", self.number));
        answer_to(request.send(), CALL_DEADLINE).await.map(drop)
    }

    /// Has Meta post the number's messages to `url`, which it verifies before it answers.
    pub async fn subscribe(&self, url: &str, settings: &WhatsAppSettings) -> Result<(), Failure> {
        let request = self.request(Method::GET, &format!("{}?fields=health_status", self.number));
        let status = answer_to(request.send(), CALL_DEADLINE).await?;
        let id_of = |kind: &str| {
            let mut entities = status["health_status"]["entities"].as_array().into_iter().flatten();
            let id = entities.find(|entity| entity["entity_type"] == kind).and_then(|entity| entity["id"].as_str());
            let unnamed = || Verdict::Refused.because("refused", format!("WhatsApp does not name the {kind}."), "");
            id.map(percent_encoded).ok_or_else(unnamed)
        };
        let (app, account) = (id_of("APP")?, id_of("WABA")?);
        let form = [
            ("object", "whatsapp_business_account"),
            ("fields", "messages"),
            ("callback_url", url),
            ("verify_token", settings.verify_token.expose_secret()),
        ];
        // Only the app's own token may set its webhook.
        let as_app = format!("{app}|{}", settings.app_secret.expose_secret());
        let request = self.request(Method::POST, &format!("{app}/subscriptions")).bearer_auth(as_app);
        answer_to(request.send_form(&form), CALL_DEADLINE).await?;
        answer_to(self.request(Method::POST, &format!("{account}/subscribed_apps")).send(), CALL_DEADLINE)
            .await
            .map(drop)
    }

    pub async fn post_message(&self, message: &Value) -> Result<Value, Failure> {
        let request = self.request(Method::POST, &format!("{}/messages", self.number));
        answer_to(request.send_json(message), CALL_DEADLINE).await
    }

    /// Returns the media id.
    pub async fn upload(&self, file: &LoadedFile) -> Result<Value, Failure> {
        let form = Multipart::default().text("messaging_product", "whatsapp").text("type", file.mime);
        let request = form.file("file", file).send(self.request(Method::POST, &format!("{}/media", self.number)));
        Ok(answer_to(request, UPLOAD_DEADLINE).await.map_err(Failure::harmless)?["id"].take())
    }

    /// The address lasts five minutes, so each try asks for a new one.
    pub async fn download(&self, media_id: &str, into: &Path) -> Result<(), FetchError> {
        let media = answer_to(self.request(Method::GET, &percent_encoded(media_id)).send(), CALL_DEADLINE).await?;
        let url = media["url"].as_str().and_then(|url| net::url_at(url, &[MEDIA_ORIGIN, &self.base]));
        let message = "Its address is not Meta's, so the bridge keeps its token from it.";
        let url = url.ok_or_else(|| Verdict::Refused.because("foreign_host", message, ""))?;
        net::download(self.client.get(url.as_str()).bearer_auth(self.token.expose_secret()).send(), into).await
    }
}

async fn answer_to(request: awc::SendClientRequest, deadline: Duration) -> Result<Value, Failure> {
    let unanswered = |error| Failure::unanswered(PROVIDER, &error);
    let response = net::finish(request, deadline).await.map_err(unanswered)?;
    let (status, answer) = (response.status, serde_json::from_slice::<Value>(&response.body).unwrap_or_default());
    if status.is_success() && answer.is_object() {
        return Ok(answer);
    }
    let error = GraphError::deserialize(&answer["error"]).unwrap_or_default();
    // Any other 5xx may have come after the message was taken.
    if status.is_client_error() || matches!(error.code, Some(131016 | 131057)) {
        return Err(error.failure(status.as_u16(), response.retry_after));
    }
    Err(Failure::unusable(PROVIDER, status))
}

impl GraphError {
    /// For a message that was certainly not delivered. The code decides, as throttling may come as a 400.
    pub fn failure(&self, status: u16, retry_after: Option<Duration>) -> Failure {
        let later = Verdict::NotSent(retry_after);
        let waits = "The bridge waits and tries again.";
        let (verdict, code, fix) = match (self.code, status) {
            (Some(131056), _) => (Verdict::NotSent(retry_after.or(Some(PAIR_INTERVAL))), "rate_limited", waits),
            (Some(4 | 80007 | 130429), _) | (_, 429) => (later, "rate_limited", waits),
            (Some(1 | 2 | 131000 | 131016 | 131057), _) => (later, "unavailable", waits),
            // A reply outlasts a bad token, and goes out once that is mended.
            (Some(0 | 190), _) | (_, 401) => {
                (later, "bad_token", "Put a system user's token in `whatsapp.access_token`, and restart.")
            }
            (Some(3 | 10 | 200..=299 | 131005), _) => {
                (later, "no_permission", "Give the token the whatsapp_business_messaging permission for this account.")
            }
            (Some(131047), _) => {
                (Verdict::WindowClosed, "window_closed", "It is kept, and goes out when you next write in WhatsApp.")
            }
            (Some(131030 | 131026), _) => (
                Verdict::Refused,
                "undeliverable",
                "With a test number, add yours to its recipients, and put it in `whatsapp.send_to` as listed there.",
            ),
            (Some(131052 | 131053), _) => (Verdict::Refused, "file_refused", "WhatsApp cannot carry this file."),
            (Some(368 | 131031 | 131042 | 131048), _) => {
                (Verdict::Refused, "account_restricted", "Check the account and its payment in WhatsApp Manager.")
            }
            _ => (Verdict::Refused, "refused", "Check `whatsapp.phone_number_id` and `whatsapp.api_version`."),
        };
        let details = self.error_data["details"].as_str().or(self.message.as_deref()).or(self.title.as_deref());
        let number = self.code.map_or_else(|| format!("HTTP {status}"), |code| format!("error {code}"));
        let details = details.unwrap_or("no reason given").trim_end_matches('.');
        verdict.because(code, format!("WhatsApp reports {number}: {details}."), fix)
    }
}
