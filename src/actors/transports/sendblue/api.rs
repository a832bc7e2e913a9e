//! Calls to Sendblue's API, and what its errors mean.

use std::path::Path;
use std::time::Duration;

use awc::http::Method;
use awc::{ClientRequest, SendClientRequest};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::record::{CHECK_NUMBERS, Record};
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::{CALL_DEADLINE, UPLOAD_DEADLINE};
use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, Multipart};
use crate::render::excerpt;
use crate::settings::Secrets;
use crate::settings::transports::{SendblueSettings, percent_encoded};

const PROVIDER: &str = "Sendblue";
const PAGE_LENGTH: usize = 100;

#[derive(Clone)]
pub struct Api {
    client: awc::Client,
    settings: SendblueSettings,
    secrets: Secrets,
}

pub struct Page {
    pub records: Vec<Record>,
    /// The offset of the page that follows, if one does.
    pub next: Option<usize>,
}

impl Api {
    pub fn new(settings: &SendblueSettings, secrets: &Secrets) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, settings: settings.clone(), secrets: secrets.clone() })
    }

    fn request(&self, method: Method, path: &str) -> ClientRequest {
        let request = self.client.request(method, format!("{}/api/{path}", self.settings.api_base));
        request
            .insert_header(("sb-api-key-id", self.settings.api_key.expose_secret()))
            .insert_header(("sb-api-secret-key", self.settings.api_secret.expose_secret()))
    }

    async fn finish<T: DeserializeOwned>(&self, request: SendClientRequest, deadline: Duration) -> Result<T, Failure> {
        let unanswered = |error| Failure::unanswered(PROVIDER, &error);
        let net::Response { status, retry_after, body } = net::finish(request, deadline).await.map_err(unanswered)?;
        if !status.is_success() {
            let failure: Value = serde_json::from_slice(&body).unwrap_or_default();
            let reason = failure["error_message"].as_str().or(failure["message"].as_str()).unwrap_or("no reason");
            let reason = excerpt(self.secrets.mask(reason).trim_end_matches('.'));
            return Err(rejection(status.as_u16(), &reason, retry_after));
        }
        serde_json::from_slice(&body).map_err(|_| Failure::unusable(PROVIDER, status))
    }

    /// A POST about the chat with the owner, with any further `fields`.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, mut fields: Value) -> Result<T, Failure> {
        (fields["number"], fields["from_number"]) = (json!(self.settings.owner_number), json!(self.settings.number));
        self.finish(self.request(Method::POST, path).send_json(&fields), CALL_DEADLINE).await
    }

    /// A call that nothing waits for, and whose failure does no harm.
    pub fn courtesy(&self, path: &'static str, fields: Value) {
        let api = self.clone();
        actix::spawn(async move {
            if let Err(error) = api.post::<Value>(path, fields).await {
                log::debug!("sendblue: {path}: {}", error.problem.message);
            }
        });
    }

    /// The address from which Sendblue then sends the file. An upload alone shows nothing in the chat.
    pub async fn upload(&self, file: &LoadedFile) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Uploaded {
            media_url: String,
        }
        let request = Multipart::default().file("file", file).send(self.request(Method::POST, "upload-file"));
        self.finish(request, UPLOAD_DEADLINE).await.map(|Uploaded { media_url }| media_url).map_err(Failure::harmless)
    }

    pub async fn message(&self, handle: &str, deadline: Duration) -> Result<Record, Failure> {
        #[derive(Deserialize)]
        struct Found {
            data: Record,
        }
        let request = self.request(Method::GET, &format!("v2/messages/{}", percent_encoded(handle)));
        self.finish(request.send(), deadline).await.map(|Found { data }| data)
    }

    /// The line's messages that pass `filters` and were created at `after` or later, oldest first.
    pub async fn messages(&self, filters: &[(&str, &str)], after: Timestamp, offset: usize) -> Result<Page, Failure> {
        #[derive(Deserialize)]
        struct List {
            /// Each is parsed alone, so that an odd one cannot block the rest.
            data: Vec<Box<RawValue>>,
            #[serde(default)]
            pagination: Value,
        }
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(filters)
            .append_pair("sendblue_number", &self.settings.number)
            .append_pair("created_at_gte", &format!("{after:.3}"))
            .extend_pairs([("order_by", "createdAt"), ("order_direction", "asc")])
            .extend_pairs([("limit", PAGE_LENGTH.to_string()), ("offset", offset.to_string())])
            .finish();
        let request = self.request(Method::GET, &format!("v2/messages?{query}")).send();
        let List { data, pagination } = self.finish(request, CALL_DEADLINE).await?;
        // The largest page is not documented, so a short one need not be the last.
        let has_more = !data.is_empty() && pagination["hasMore"].as_bool().unwrap_or(true);
        let records = data.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
        Ok(Page { records, next: has_more.then_some(offset + data.len()) })
    }

    pub fn open_events(&self) -> SendClientRequest {
        let request = self.request(Method::GET, "v2/events?types=message.received");
        request.insert_header(("accept", "text/event-stream")).send()
    }

    /// Media lie on a storage host, which must not see our keys.
    pub async fn download(&self, url: &str, into: &Path) -> Result<(), FetchError> {
        let secure = Url::parse(url).ok().filter(|url| url.scheme() == "https");
        let Some(url) = secure.or_else(|| net::url_at(url, &[&self.settings.api_base])) else {
            let message = "Sendblue gave no HTTPS address for it.";
            return Err(FetchError::Never(Problem::new("download_failed", message, "Send it again.")));
        };
        net::download(self.client.get(url.as_str()).send(), into).await
    }
}

fn rejection(status: u16, reason: &str, retry_after: Option<Duration>) -> Failure {
    const PASSES: &str = "This usually passes by itself.";
    let message = format!("{PROVIDER} answered {status}: {reason}.");
    let (code, fix) = match status {
        401 => ("bad_key", "Correct `sendblue.api_key` and `sendblue.api_secret`, and restart."),
        429 => ("rate_limited", PASSES),
        408 | 500.. => ("server_error", PASSES),
        _ if status == 413 || reason.contains("too long") => {
            return Verdict::Unfit.because("too_large", message, "Send less.");
        }
        _ => ("refused", CHECK_NUMBERS),
    };
    Verdict::of_status(status, retry_after).because(code, message, fix)
}
