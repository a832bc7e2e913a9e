//! The operator API as the CLI calls it. The token goes from its file into a header, and nowhere else.

use std::time::Duration;

use actix_web::HttpMessage;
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
        Ok(Self { http, port, token: home.operator_token()? })
    }

    /// The answer's body, as a string if it is text, and whether its status was a success.
    pub async fn exchange(&self, path: &str, body: Option<&Value>) -> Result<(Value, bool), Problem> {
        let failed = |error: &dyn std::error::Error| {
            Problem::new("no_answer", format!("The service did not answer: {error}."), "Check `codex-bridge status`.")
        };
        let url = format!("http://127.0.0.1:{}/{}", self.port, path.trim_start_matches('/'));
        let request = match body {
            Some(body) => self.http.post(url).bearer_auth(self.token.expose_secret()).send_json(body),
            None => self.http.get(url).bearer_auth(self.token.expose_secret()).send(),
        };
        let mut response = request.await.map_err(|error| failed(&error))?;
        let body = response.body().limit(MAX_RESPONSE_BYTES).await.map_err(|error| failed(&error))?;
        let value = if response.content_type().starts_with("text/") {
            String::from_utf8_lossy(&body).into()
        } else {
            serde_json::from_slice(&body).map_err(|error| failed(&error))?
        };
        Ok((value, response.status().is_success()))
    }

    async fn call(&self, path: &str, body: Option<&Value>) -> Result<Value, Problem> {
        let (value, succeeded) = self.exchange(path, body).await?;
        if succeeded { Ok(value) } else { Err(decode(&value)?) }
    }

    pub async fn get(&self, path: &str) -> Result<Value, Problem> {
        self.call(path, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Problem> {
        self.call(path, Some(body)).await
    }
}

/// Parses an argument that becomes one segment of a path.
pub fn identifier(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_lowercase();
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
    if is_plain { Ok(text) } else { Err("only letters and digits are expected") }
}
