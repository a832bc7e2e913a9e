//! An activity's files: what they are, and from where they may be fetched.

use std::path::Path;

use awc::http::Method;
use serde_json::Value;
use url::Url;

use super::Bot;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::model::media::FetchError;
use crate::model::message::{Attachment, VOICE_NOTE};
use crate::net;

/// Starts the id of a file on the connector, which needs the bot's token. Other addresses hold their own proof.
const ON_CONNECTOR: &str = "connector ";

pub fn attachment(attached: &Value) -> Attachment {
    let on_connector = || attached["contentUrl"].as_str().map(|url| format!("{ON_CONNECTOR}{url}"));
    let (kind, file_id) = match attached["contentType"].as_str().unwrap_or_default() {
        "application/vnd.microsoft.teams.file.download.info" => (
            "file",
            attached["content"]["downloadUrl"].as_str().filter(|url| url.starts_with("http")).map(str::to_owned),
        ),
        kind if kind.starts_with("image/") => ("photo", on_connector()),
        kind if kind.starts_with("audio/") => (VOICE_NOTE, on_connector()),
        _ => ("attachment", None),
    };
    Attachment { name: attached["name"].as_str().map(str::to_owned), ..Attachment::new(kind, file_id) }
}

/// No token goes to these addresses; the check keeps an activity from aiming the bridge elsewhere.
pub fn in_storage(url: &str, api_base: &str) -> Result<Url, Failure> {
    let is_sharepoint = |url: &Url| {
        url.scheme() == "https"
            && url.port().is_none()
            && url.domain().is_some_and(|host| host.ends_with(".sharepoint.com"))
    };
    let found = Url::parse(url).ok().filter(is_sharepoint).or_else(|| net::url_at(url, &[api_base]));
    found.ok_or_else(|| Verdict::Refused.because("foreign_host", "Its address is not in SharePoint.", ""))
}

impl Bot {
    pub async fn download(&self, file_id: &str, into: &Path) -> Result<(), FetchError> {
        let request = match file_id.strip_prefix(ON_CONNECTOR) {
            Some(url) => self.api.authorized(Method::GET, url).await?,
            None => self.api.client.get(in_storage(file_id, &self.settings.api_base)?.as_str()),
        };
        net::download(request.send(), into).await
    }
}

#[cfg(test)]
mod tests {
    use super::in_storage;

    #[test]
    fn files_are_only_in_sharepoint() {
        let is_allowed = |url| in_storage(url, "https://connector.example.com").is_ok();
        assert!(is_allowed("https://example-my.sharepoint.com/a?tempauth=b"));
        for url in [
            "http://example-my.sharepoint.com/",
            "https://example-my.sharepoint.com:8443/",
            "https://examplesharepoint.com/",
            "https://a.sharepoint.com.example.org/",
            "https://a.sharepoint.com@example.org/",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
