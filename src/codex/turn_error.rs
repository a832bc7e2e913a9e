//! Why a turn failed, as a sentence with a next step.

use serde::Deserialize;
use serde_json::Value;

use crate::model::problem::Problem;

const MAX_DETAIL_CHARS: usize = 500;
pub const SIGN_IN: &str = "Run `codex login` on the computer that runs the bridge.";

#[derive(Default, Deserialize)]
pub struct TurnError {
    pub message: String,
    /// A string, or an object with one key.
    #[serde(default, alias = "codexErrorInfo")]
    codex_error_info: Value,
}

/// Codex's own words, bounded and ending as a sentence. A provider may send a whole page.
pub fn quote(detail: &str) -> String {
    let bounded: String = detail.trim().chars().take(MAX_DETAIL_CHARS).collect();
    format!("{}.", bounded.trim_end_matches('.'))
}

impl TurnError {
    pub fn explain(&self) -> Problem {
        let info = &self.codex_error_info;
        // App-server writes these names in camel case, and rollouts in snake case.
        let class = info.as_str().unwrap_or_default().replace('_', "").to_lowercase();
        let status = info
            .as_object()
            .and_then(|object| object.values().next())
            .and_then(|details| details["httpStatusCode"].as_u64().or(details["http_status_code"].as_u64()));
        // For a 400, the message is the provider's raw body.
        let body: Value = serde_json::from_str(&self.message).unwrap_or_default();
        let said = body["error"]["message"].as_str().or(body["detail"].as_str()).unwrap_or(&self.message);
        let is_unknown_model = class == "modelnotfound" || (said.contains("model") && said.contains("not supported"));

        let (code, what, fix) = if class == "unauthorized" || status == Some(401) {
            ("signed_out", "Codex's sign-in was not accepted", SIGN_IN)
        } else if class == "ratelimitexceeded" || status == Some(429) {
            ("rate_limited", "The model's provider is limiting requests", "Wait a minute.")
        } else if class.ends_with("limitexceeded") {
            ("usage_limit", "Codex has reached its usage limit", "Wait until it resets, or add credits to the account.")
        } else if is_unknown_model {
            let fix = "Set `codex.model` to a model that your account has, and restart the bridge.";
            ("unknown_model", "The model is not available", fix)
        } else if class == "contextwindowexceeded" {
            ("context_full", "The thread has outgrown the model's context", "Codex shortens it on the next turn.")
        } else if said.starts_with("Missing environment variable") {
            ("variable_missing", "Codex lacks a variable", "Name it in `codex.pass_env`, and restart the bridge.")
        } else {
            ("turn_failed", "The turn failed", "This often passes by itself.")
        };
        Problem::new(code, format!("{what}: {}", quote(said)), fix)
    }
}
