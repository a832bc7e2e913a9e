//! HTTP to a provider, with one deadline, and failures sorted by whether anything was sent.

mod download;
mod multipart;
pub mod websocket;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use actix_web::web::Bytes;
use awc::error::{ConnectError, SendRequestError};
use awc::http::StatusCode;
use awc::http::header::RETRY_AFTER;
use awc::{Client, Connector, SendClientRequest};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use url::Url;

pub use self::download::download;
pub use self::multipart::Multipart;
use crate::model::problem::Problem;

/// Shorter than any call's deadline, so that a failure to connect is known as one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_RESPONSE_BYTES: usize = 32 << 20;

pub struct Response {
    pub status: StatusCode,
    /// From the header, where it is given in seconds.
    pub retry_after: Option<Duration>,
    pub body: Bytes,
}

/// The text never holds the address, which may hold a token.
#[derive(Debug)]
pub enum CallError {
    NotSent(String),
    /// The request may have arrived.
    Uncertain(String),
}

impl CallError {
    pub fn problem(&self, provider: &str) -> Problem {
        match self {
            Self::NotSent(cause) => {
                let fix = "Check this computer's network; the bridge keeps trying.";
                Problem::new("unreachable", format!("{provider} cannot be reached: {cause}."), fix)
            }
            Self::Uncertain(cause) => Problem::new(
                "no_answer",
                format!("A call to {provider} failed: {cause}."),
                "This usually passes by itself.",
            ),
        }
    }
}

/// Loaded once, for every client.
pub fn tls() -> Result<Arc<ClientConfig>, Problem> {
    static TLS: LazyLock<Result<Arc<ClientConfig>, Problem>> = LazyLock::new(|| {
        let mut tls = ClientConfig::with_platform_verifier().map_err(|error| {
            let message = format!("The system's certificates cannot be loaded: {error}.");
            Problem::new("no_certificates", message, "Install the ca-certificates package.")
        })?;
        // awc probes an idle connection before reuse only for HTTP/1.
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(tls))
    });
    TLS.clone()
}

pub fn client() -> Result<Client, Problem> {
    let connector = Connector::new().rustls_0_23(tls()?).timeout(CONNECT_TIMEOUT).handshake_timeout(CONNECT_TIMEOUT);
    Ok(Client::builder().connector(connector).disable_timeout().disable_redirects().finish())
}

/// `url`, if its scheme, host and port are exactly those of one of `bases`.
pub fn url_at(url: &str, bases: &[&str]) -> Option<Url> {
    let url = Url::parse(url).ok().filter(|url| url.username().is_empty() && url.password().is_none())?;
    bases.iter().flat_map(|base| Url::parse(base)).any(|base| base.origin() == url.origin()).then_some(url)
}

/// awc's own timeout ends at the headers; this one covers the body too.
pub async fn finish(request: SendClientRequest, deadline: Duration) -> Result<Response, CallError> {
    let exchange = async {
        let mut response = request.await.map_err(|error| match error {
            // `Disconnected` is left out: it also means that the server read the request and closed.
            SendRequestError::Connect(
                ConnectError::Resolver(_) | ConnectError::NoRecords | ConnectError::Timeout | ConnectError::Io(_),
            ) => CallError::NotSent(error.to_string()),
            SendRequestError::Connect(ConnectError::Disconnected) => {
                CallError::Uncertain("the connection was closed".into())
            }
            _ => CallError::Uncertain(error.to_string()),
        })?;
        let seconds = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let body = response.body().limit(MAX_RESPONSE_BYTES).await;
        let body = body.map_err(|error| CallError::Uncertain(error.to_string()))?;
        Ok(Response { status: response.status(), retry_after: seconds.map(Duration::from_secs), body })
    };
    let timed_out = |_| CallError::Uncertain(format!("no answer within {deadline:?}"));
    tokio::time::timeout(deadline, exchange).await.map_err(timed_out)?
}

#[cfg(test)]
mod tests {
    use super::url_at;

    #[test]
    fn only_the_exact_origin_counts() {
        let is_ours = |url| url_at(url, &["https://api.example.com/v1"]).is_some();
        assert!(is_ours("https://API.example.com:443/other?a=b"));
        for url in [
            "http://api.example.com/",
            "https://api.example.com:8443/",
            "https://other.example.com/",
            "https://a.api.example.com/",
            "https://api.example.com.example.org/",
            "https://api.example.com@example.org/",
            "https://user@api.example.com/",
            "/v1",
        ] {
            assert!(!is_ours(url), "{url}");
        }
    }
}
