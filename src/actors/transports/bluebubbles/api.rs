//! Calls to the server's REST API, and what its errors mean.

use std::path::Path;
use std::time::Duration;

use awc::{ClientRequest, SendClientRequest};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::record::Record;
use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::net::{self, CallError};
use crate::render::excerpt;
use crate::settings::Secrets;
use crate::settings::transports::{BlueBubblesSettings, percent_encoded};

const PROVIDER: &str = "BlueBubbles";
const PAGE_LENGTH: usize = 100;
/// The code of a 404.
pub const MISSING: &str = "missing_on_server";

pub struct Api {
    client: awc::Client,
    base: String,
    password: SecretString,
    secrets: Secrets,
}

pub struct Page {
    pub records: Vec<Record>,
    pub is_last: bool,
}

impl Api {
    pub fn new(settings: &BlueBubblesSettings, secrets: &Secrets) -> Result<Self, Problem> {
        let base = format!("{}/api/v1", settings.api_base);
        Ok(Self { client: net::client()?, base, password: settings.password.clone(), secrets: secrets.clone() })
    }

    /// The server takes its password nowhere but in the query.
    fn url(&self, path: &[&str]) -> String {
        let path: Vec<String> = path.iter().map(|segment| percent_encoded(segment)).collect();
        format!("{}/{}?password={}", self.base, path.join("/"), percent_encoded(self.password.expose_secret()))
    }

    pub fn post(&self, path: &[&str]) -> ClientRequest {
        self.client.post(self.url(path))
    }

    /// The `data` of the answer.
    pub async fn finish<T: DeserializeOwned>(
        &self,
        request: SendClientRequest,
        deadline: Duration,
    ) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Success<T> {
            data: T,
        }
        let net::Response { status, retry_after, body } = net::finish(request, deadline).await.map_err(unanswered)?;
        if !status.is_success() {
            let failure: Value = serde_json::from_slice(&body).unwrap_or_default();
            let reason = failure["error"]["message"].as_str().or(failure["message"].as_str()).unwrap_or("no reason");
            let reason = excerpt(self.secrets.mask(reason).trim_end_matches('.'));
            return Err(rejection(status.as_u16(), &reason, retry_after));
        }
        serde_json::from_slice(&body).map(|Success { data }| data).map_err(|_| Failure::unusable(PROVIDER, status))
    }

    /// The first of `guids` that the server has.
    pub async fn find_chat(&self, guids: impl IntoIterator<Item = String>) -> Result<String, Problem> {
        for guid in guids {
            if self.has_chat(&guid).await? {
                return Ok(guid);
            }
        }
        let fix = "Send a first message in that chat, or correct `bluebubbles.chat_guid`.";
        Err(Problem::new("chat_missing", "BlueBubbles does not have the bound chat.", fix))
    }

    async fn has_chat(&self, guid: &str) -> Result<bool, Failure> {
        match self.finish::<Box<RawValue>>(self.client.get(self.url(&["chat", guid])).send(), CALL_DEADLINE).await {
            Err(failure) if failure.problem.code == MISSING => Ok(false),
            found => found.map(|_| true),
        }
    }

    pub async fn has_private_api(&self) -> Result<bool, Failure> {
        let info: Value = self.finish(self.client.get(self.url(&["server", "info"])).send(), CALL_DEADLINE).await?;
        Ok(info["private_api"] == true && info["helper_connected"] == true)
    }

    pub async fn message(&self, guid: &str, deadline: Duration) -> Result<Record, Failure> {
        let url = self.url(&["message", guid]) + "&with=attachment";
        self.finish(self.client.get(url).send(), deadline).await
    }

    /// Has the server post to `url`, and to no other address that begins with `replacing`.
    pub async fn register_webhook(&self, url: &str, replacing: &str) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Registered {
            id: u64,
            url: String,
        }
        let known: Vec<Registered> = self.finish(self.client.get(self.url(&["webhook"])).send(), CALL_DEADLINE).await?;
        // An address that is registered again would keep its old events.
        for old in known.iter().filter(|old| old.url.starts_with(replacing)) {
            let request = self.client.delete(self.url(&["webhook", &old.id.to_string()]));
            self.finish::<Option<IgnoredAny>>(request.send(), CALL_DEADLINE).await?;
        }
        let request =
            self.post(&["webhook"]).send_json(&json!({ "url": url, "events": ["new-message", "updated-message"] }));
        self.finish::<Option<IgnoredAny>>(request, CALL_DEADLINE).await.map(drop)
    }

    /// A chat's messages dated `after` or later, oldest first.
    pub async fn messages(&self, chat_guid: &str, after: Timestamp, page: usize) -> Result<Page, Failure> {
        self.query(Some(chat_guid), after, page).await
    }

    /// The first page of the same, across all chats.
    pub async fn anyones_messages(&self, after: Timestamp) -> Result<Page, Failure> {
        self.query(None, after, 0).await
    }

    async fn query(&self, chat_guid: Option<&str>, after: Timestamp, page: usize) -> Result<Page, Failure> {
        let mut query = json!({
            "after": after.as_millisecond(),
            "sort": "ASC",
            "limit": PAGE_LENGTH,
            "offset": page * PAGE_LENGTH,
            "with": ["chat", "attachment"],
        });
        if let Some(guid) = chat_guid {
            query["chatGuid"] = json!(guid);
        }
        let request = self.post(&["message", "query"]).send_json(&query);
        // Each is parsed alone, so that an odd one cannot block the rest.
        let items: Vec<Box<RawValue>> = self.finish(request, CALL_DEADLINE).await?;
        let records = items.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
        Ok(Page { records, is_last: items.len() < PAGE_LENGTH })
    }

    /// The server turns HEIC into JPEG and CAF into common audio on the way.
    pub async fn download(&self, guid: &str, into: &Path) -> Result<(), FetchError> {
        net::download(self.client.get(self.url(&["attachment", guid, "download"])).send(), into).await
    }
}

fn unanswered(error: CallError) -> Failure {
    let mut failure = Failure::unanswered(PROVIDER, &error);
    failure.problem.fix = match error {
        CallError::NotSent(_) => "Start BlueBubbles Server, or correct `bluebubbles.api_base`.".to_owned(),
        CallError::Uncertain(_) => "Restart BlueBubbles Server if this lasts.".to_owned(),
    };
    failure
}

fn rejection(status: u16, reason: &str, retry_after: Option<Duration>) -> Failure {
    const CHECK_ADDRESS: &str = "Check `bluebubbles.api_base`, and read BlueBubbles Server's log.";
    let (code, fix) = match status {
        401 => ("bad_password", "Put the server's password in `bluebubbles.password`, and restart."),
        404 => (MISSING, CHECK_ADDRESS),
        429 => ("rate_limited", "This usually passes by itself."),
        408 | 500.. => ("server_error", "Check that Messages is signed in, and read BlueBubbles Server's log."),
        _ => ("refused", CHECK_ADDRESS),
    };
    Verdict::of_status(status, retry_after).because(code, format!("{PROVIDER} answered {status}: {reason}."), fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_uncertain_and_a_rate_limit_keeps_its_wait() {
        let wait = Some(Duration::from_secs(7));
        let verdicts = [400, 408, 429, 500].map(|status| rejection(status, "", wait).verdict);
        assert_eq!(verdicts, [Verdict::Refused, Verdict::Uncertain, Verdict::NotSent(wait), Verdict::Uncertain]);
    }
}
