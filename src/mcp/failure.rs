//! The six classes of failure, and what a caller should do about each.

use crate::model::problem::Problem;

pub const TIMEOUT: &str = "timeout";
pub const UNREADABLE: &str = "codex_unreadable";

pub fn invalid(message: impl Into<String>, fix: &str) -> Problem {
    Problem::new("invalid_call", message, fix)
}

pub fn in_words(problem: &Problem) -> String {
    format!("[{}] {}\nuserAction: {}", class(problem), problem.message, user_action(problem))
}

pub fn class(problem: &Problem) -> &'static str {
    match problem.code.as_str() {
        "codex_missing" => "CODEX_NOT_FOUND",
        "signed_out" => "CODEX_NOT_AUTHENTICATED",
        "rate_limited" | "usage_limit" => "CODEX_RATE_LIMITED",
        TIMEOUT | "codex_unresponsive" => "CODEX_TIMEOUT",
        UNREADABLE => "CODEX_PARSE_ERROR",
        _ => "CODEX_FAILED",
    }
}

/// The problem's own fix, unless that speaks of the service and its settings.
fn user_action(problem: &Problem) -> &str {
    match problem.code.as_str() {
        "codex_missing" => "Install Codex with `npm install -g @openai/codex`, or set CODEX_CLI_PATH to its path.",
        "signed_out" => "Run `codex login` in a terminal, then call again.",
        "codex_exited" | "codex_unresponsive" => "Call again. If this goes on, run `codex app-server` to see why.",
        "unknown_model" => "Set `model` in Codex's config.toml to one that your account has.",
        "variable_missing" => "Add `--pass-env NAME` to this server's arguments in the MCP client's settings.",
        "context_full" => "Send less, or split the request.",
        "thread_locked" => "Close the session where it is open, or leave `session_id` out.",
        "cwd_missing" => "Start the MCP client again from a folder that exists.",
        _ => &problem.fix,
    }
}
