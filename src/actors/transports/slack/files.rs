//! Files in and out. The bot's token goes to Slack's own hosts and nowhere else.

use std::path::Path;

use awc::ClientResponse;
use awc::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

use super::api::{Api, unanswered};
use super::place::Place;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::{CALL_DEADLINE, UPLOAD_DEADLINE};
use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, CallError};

const MAX_REDIRECTS: usize = 3;
/// A download may be redirected to a signed address here, which needs no token.
const STORAGE: [&str; 2] = ["https://slack-edge.com", "https://slack-files.com"];

/// Whether `url` is on the host of `site` or under it, with the same scheme and port.
fn is_within(url: &Url, site: &str) -> bool {
    let Ok(site) = Url::parse(site) else { return false };
    let is_under = url.domain().zip(site.domain()).is_some_and(|(name, site)| name.ends_with(&format!(".{site}")));
    (url.scheme(), url.port()) == (site.scheme(), site.port()) && (is_under || url.host() == site.host())
}

fn failed(cause: impl std::fmt::Display, fix: &str) -> Problem {
    Problem::new("download_failed", format!("Its download failed: {cause}."), fix)
}

impl Api {
    /// `handle` is the file's address or, where its event gave none, its id.
    pub async fn download(&self, handle: &str, into: &Path) -> Result<(), FetchError> {
        let url = match Url::parse(handle) {
            Ok(url) => url,
            Err(_) => self.look_up(handle).await.map_err(|Failure { problem, verdict }| match verdict {
                Verdict::Refused => FetchError::Never(problem),
                _ => FetchError::Later(problem),
            })?,
        };
        let too_slow = |_| FetchError::Later(failed("Slack did not answer", "Send it again."));
        let response = timeout(CALL_DEADLINE, self.follow(url)).await.map_err(too_slow)??;
        let headers = response.headers();
        let is_page = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if response.status().is_success() && is_page && !headers.contains_key(CONTENT_DISPOSITION) {
            let fix = "Give the Slack app the files:read scope, and install it again.";
            return Err(FetchError::Never(failed("Slack sent its sign-in page", fix)));
        }
        net::download(std::future::ready(Ok(response)), into).await
    }

    async fn look_up(&self, id: &str) -> Result<Url, Failure> {
        let info: Value = self.query("files.info", &[("file", id)]).await?;
        self.given_address(&info["file"]["url_private_download"])
    }

    /// By hand, since Slack's next host needs the token again, and awc would drop it.
    async fn follow(&self, mut url: Url) -> Result<ClientResponse, FetchError> {
        let never = |cause| FetchError::Never(failed(cause, "Upload the file itself."));
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.get(url.as_str());
            if is_within(&url, &self.base) {
                request = request.bearer_auth(self.bot_token.expose_secret());
            } else if !STORAGE.iter().any(|site| is_within(&url, site)) {
                return Err(never("it is not kept by Slack"));
            }
            let response = request.send().await.map_err(|error| FetchError::Later(failed(error, "Send it again.")))?;
            let next = response.headers().get(LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
            match next.filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(never("it was redirected too often"))
    }

    pub async fn upload(&self, place: Place<'_>, file: &LoadedFile) -> Result<(), Failure> {
        // Nothing shows until the last call, so whatever fails before it can be tried again.
        let id = self.stage(file).await.map_err(Failure::harmless)?;
        let mut params = json!({ "files": [{ "id": id, "title": file.name }], "channel_id": place.channel });
        if let Some(root) = place.thread {
            params["thread_ts"] = json!(root);
        }
        self.call::<Value>("files.completeUploadExternal", &params).await.map(drop)
    }

    async fn stage(&self, file: &LoadedFile) -> Result<Value, Failure> {
        let params = [("filename", file.name.as_str()), ("length", &file.bytes.len().to_string())];
        let mut slot: Value = self.query("files.getUploadURLExternal", &params).await?;
        let request = self.client.post(self.given_address(&slot["upload_url"])?.as_str());
        let request = request.content_type("application/octet-stream").send_body(file.bytes.clone());
        match net::finish(request, UPLOAD_DEADLINE).await.map_err(unanswered)?.status {
            status if status.is_success() => Ok(slot["file_id"].take()),
            status => Err(unanswered(CallError::NotSent(format!("an upload got HTTP {status}")))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_own_hosts_are_within_it() {
        let is_slacks = |url| is_within(&Url::parse(url).unwrap(), "https://slack.com/api");
        assert!(is_slacks("https://files.slack.com/files-pri/a") && is_slacks("https://slack.com:443/a"));
        for url in [
            "http://files.slack.com/a",
            "https://files.slack.com:8443/a",
            "https://files.slack.com.example.com/a",
            "https://files.slack.com@example.com/a",
            "https://notslack.com/a",
        ] {
            assert!(!is_slacks(url), "{url}");
        }
    }
}
