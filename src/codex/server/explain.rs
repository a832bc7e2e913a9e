//! Codex's failures, as sentences with a next step.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitStatus;

use crate::codex::turn_error::{SIGN_IN, quote};
use crate::codex::turn_is_over;
use crate::model::problem::Problem;

const UPDATE: &str = "Update Codex with `npm install -g @openai/codex`.";

pub fn cannot_start(bin: &Path, cwd: &Path, error: &io::Error) -> Problem {
    if !cwd.is_dir() {
        let message = format!("Codex's working folder {} does not exist.", cwd.display());
        return Problem::new(
            "cwd_missing",
            message,
            "Create it, or correct `codex.cwd`. /detach leaves a session that was in it.",
        );
    }
    Problem::new(
        "codex_missing",
        format!("Codex ({}) cannot be started: {error}.", bin.display()),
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

pub fn shared_server_gone() -> Problem {
    Problem::new(
        "codex_exited",
        "Codex's shared server closed its connection.",
        "The bridge reaches the thread afresh.",
    )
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
    } else if message.contains("no active turn") || message.contains("expected active turn") {
        turn_is_over()
    } else if message.contains("failed to load configuration") {
        broken_config(message)
    } else {
        Problem::new("codex_refused", format!("Codex refused: {}", quote(message)), "Check Codex in a terminal.")
    }
}

pub fn means_thread_is_gone(refusal: &Problem) -> bool {
    ["no rollout found", "is archived", "failed to read session metadata"]
        .iter()
        .any(|words| refusal.message.contains(words))
}

/// A start on a busy thread becomes a steer, which a compaction does not take.
pub fn means_thread_is_busy(refusal: &Problem) -> bool {
    refusal.message.contains("ActiveTurnNotSteerable")
}
