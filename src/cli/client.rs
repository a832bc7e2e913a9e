//! The operator API as the CLI calls it. The token goes from its file into a header, and nowhere else.

use std::time::Duration;

use actix_web::HttpMessage;
use awc::ClientResponse;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::output::decode;
use crate::model::problem::Problem;
use crate::settings::Home;

/// Longer than the longest wait that the API offers.
const TIMEOUT: Duration = Duration::from_secs(3660);
const MAX_RESPONSE_BYTES: usize = 1 << 30;

pub struct Client {
    http: awc::Client,
    port: u16,
    token: SecretString,
}

impl Client {
    pub fn connect(home: &Home) -> Result<Self, Problem> {
        let port = home.running_port().ok_or_else(|| {
            let message = format!("The service is not running in {}.", home.root().display());
            let fix = "Start it with `codex-bridge run`, or in the background with `codex-bridge service install`.";
            Problem::new("not_running", message, fix)
        })?;
        let http = awc::Client::builder().timeout(TIMEOUT).disable_redirects().finish();
        let token = home.operator_token().map_err(|problem| {
            // The service read its token at the start.
            Problem { fix: format!("{}\nThen restart the service.", problem.fix), ..problem }
        })?;
        Ok(Self { http, port, token })
    }

    /// A GET or, with a body, a POST.
    pub async fn send(&self, path: &str, body: Option<&Value>) -> Result<ClientResponse, Problem> {
        // Parsing escapes what a person may type, such as a space.
        let url = format!("http://127.0.0.1:{}/{}", self.port, path.trim_start_matches('/'));
        let url = url::Url::parse(&url).map_err(no_answer)?;
        let request = match body {
            Some(body) => self.http.post(url.as_str()).bearer_auth(self.token.expose_secret()).send_json(body),
            None => self.http.get(url.as_str()).bearer_auth(self.token.expose_secret()).send(),
        };
        request.await.map_err(no_answer)
    }

    async fn call(&self, path: &str, body: Option<&Value>) -> Result<Value, Problem> {
        let mut response = self.send(path, body).await?;
        let value = body_of(&mut response).await?;
        if response.status().is_success() { Ok(value) } else { Err(decode(&value)?) }
    }

    /// The health of every actor.
    pub async fn health(&self, deadline: Duration) -> Result<Value, Problem> {
        tokio::time::timeout(deadline, self.get("/health/details")).await.map_err(|_| {
            let message = format!("The service is running, but did not answer within {deadline:?}.");
            Problem::new("no_answer", message, "Restart it if this lasts.")
        })?
    }

    pub async fn get(&self, path: &str) -> Result<Value, Problem> {
        self.call(path, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Problem> {
        self.call(path, Some(body)).await
    }
}

/// A string if it is text.
pub async fn body_of(response: &mut ClientResponse) -> Result<Value, Problem> {
    let body = response.body().limit(MAX_RESPONSE_BYTES).await.map_err(no_answer)?;
    if response.content_type().starts_with("text/") {
        return Ok(String::from_utf8_lossy(&body).into());
    }
    serde_json::from_slice(&body).map_err(no_answer)
}

pub fn no_answer(error: impl std::error::Error) -> Problem {
    Problem::new("no_answer", format!("The service did not answer: {error}."), "Check `codex-bridge status`.")
}

/// Parses an argument that becomes one segment of a path.
pub fn identifier(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_lowercase();
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
    if is_plain { Ok(text) } else { Err("only letters and digits are expected") }
}
