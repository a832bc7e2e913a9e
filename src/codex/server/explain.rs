//! Codex's failures, as sentences with a next step.

use std::fmt::Display;
use std::io;
use std::process::ExitStatus;

use super::wire::TurnError;
use crate::model::problem::Problem;
use crate::settings::CodexSettings;

const MAX_DETAIL_CHARS: usize = 500;
const UPDATE: &str = "Update Codex with `npm install -g @openai/codex`.";
const SIGN_IN: &str = "Run `codex login` on the computer that runs the bridge.";

/// Codex's own words, bounded and ending as a sentence. A provider may send a whole page.
fn quote(detail: &str) -> String {
    let bounded: String = detail.trim().chars().take(MAX_DETAIL_CHARS).collect();
    format!("{}.", bounded.trim_end_matches('.'))
}

pub fn cannot_start(settings: &CodexSettings, error: &io::Error) -> Problem {
    if !settings.cwd.is_dir() {
        let message = format!("Codex's working folder {} does not exist.", settings.cwd.display());
        return Problem::new("cwd_missing", message, "Create it, or correct `codex.cwd`.");
    }
    Problem::new(
        "codex_missing",
        format!("Codex ({}) cannot be started: {error}.", settings.bin.display()),
        "Install it with `npm install -g @openai/codex`, or set `codex.bin` to its path.",
    )
}

pub fn exited(status: Option<ExitStatus>, last_words: &str) -> Problem {
    let fix = "The bridge starts it again; if this goes on, run `codex app-server` by hand to see why.";
    let is_about_config = ["config", "setting"].iter().any(|word| last_words.contains(word));
    match status {
        Some(status) if status.code().is_some() && is_about_config => broken_config(last_words),
        Some(status) if status.code().is_some() && !last_words.is_empty() => {
            Problem::new("codex_exited", format!("Codex ended ({status}): {}", quote(last_words)), fix)
        }
        Some(status) => Problem::new("codex_exited", format!("Codex ended ({status})."), fix),
        None => Problem::new("codex_exited", "Codex closed its connection.", fix),
    }
}

pub fn unresponsive() -> Problem {
    Problem::new("codex_unresponsive", "Codex stopped responding.", "The bridge starts it again.")
}

pub fn too_old(version: &str, [major, minor]: [u32; 2]) -> Problem {
    Problem::new(
        "codex_too_old",
        format!("Codex {version} is too old: the bridge needs {major}.{minor} or later."),
        UPDATE,
    )
}

pub fn unreadable(what: &str, why: &impl Display) -> Problem {
    let message = format!("Codex's answer to {what} cannot be read: {}", quote(&why.to_string()));
    Problem::new("codex_unreadable", message, "Update both Codex and the bridge.")
}

pub fn broken_config(detail: &str) -> Problem {
    Problem::new(
        "codex_config_invalid",
        format!("Codex's own config is broken, and no turn runs on defaults instead: {}", quote(detail)),
        "Correct Codex's config.toml.",
    )
}

pub fn signed_out() -> Problem {
    Problem::new("signed_out", "Codex is not signed in.", SIGN_IN)
}

/// Nearly every refusal has the same code, so only the words tell them apart.
pub fn refusal(message: &str) -> Problem {
    if message.contains("already has an active writer") {
        Problem::new("thread_locked", "Another Codex process has the bridge's thread open.", "Close the thread there.")
    } else if message.contains("failed to load configuration") {
        broken_config(message)
    } else {
        Problem::new("codex_refused", format!("Codex refused: {}", quote(message)), "Check Codex in a terminal.")
    }
}

pub fn means_thread_is_gone(refusal: &Problem) -> bool {
    ["no rollout found", "is archived"].iter().any(|words| refusal.message.contains(words))
}

pub fn failed_turn(error: &TurnError) -> Problem {
    let info = &error.codex_error_info;
    let class = info.as_str().unwrap_or_default();
    let status = info.as_object().and_then(|object| object.values().next()?["httpStatusCode"].as_u64());
    // For a 400, the message is the provider's raw body.
    let body: serde_json::Value = serde_json::from_str(&error.message).unwrap_or_default();
    let said = body["error"]["message"].as_str().or(body["detail"].as_str()).unwrap_or(&error.message);
    let is_unknown_model = class == "modelNotFound" || (said.contains("model") && said.contains("not supported"));

    let (code, what, fix) = if class == "unauthorized" || status == Some(401) {
        ("signed_out", "Codex's sign-in was not accepted", SIGN_IN)
    } else if class == "rateLimitExceeded" || status == Some(429) {
        ("rate_limited", "The model's provider is limiting requests", "Wait a minute.")
    } else if class.ends_with("LimitExceeded") {
        ("usage_limit", "Codex has reached its usage limit", "Wait until it resets, or add credits to the account.")
    } else if is_unknown_model {
        let fix = "Set `codex.model` to a model that your account has, and restart the bridge.";
        ("unknown_model", "The model is not available", fix)
    } else if class == "contextWindowExceeded" {
        ("context_full", "The thread has outgrown the model's context", "Codex shortens it on the next turn.")
    } else if said.starts_with("Missing environment variable") {
        ("variable_missing", "Codex lacks a variable", "Name it in `codex.pass_env`, and restart the bridge.")
    } else {
        ("turn_failed", "The turn failed", "This often passes by itself.")
    };
    Problem::new(code, format!("{what}: {}", quote(said)), fix)
}
