//! What the bridge says in its own voice, as Markdown.

use std::time::Duration;

use super::quoting::{escape, excerpt};
use crate::model::command::COMMANDS;
use crate::model::ids::ReplyId;
use crate::model::message::{Attachment, Content};
use crate::model::problem::Problem;
use crate::model::turn::TurnEnd;

pub const MAY_BE_A_REPEAT: &str = "The next message may be a repeat: I could not confirm that it arrived.";
pub const STOPPED: &str = "Stopped.";
pub const STOPPING_ELSEWHERE: &str = "Stopping the turn that was started from another conversation.";
pub const NOTHING_RUNNING: &str = "No turn is running.";
pub const NOTHING_TO_RESEND: &str = "No reply is waiting to be sent again.";
pub const RETRY_USAGE: &str = "Send /retry for the last unanswered message, or `/retry all`.";
pub const STEER_USAGE: &str = "Write what to add after the command, as in `/steer use the staging server`.";
pub const COMMAND_TOO_OLD: &str = "A command arrived too late and was not run. Send it again if you still want it.";
pub const REPLY_CUT: &str = "\n\n[Cut at the limit of 4 MiB. The rest is in the Codex thread.]";
pub const DIFF_CUT: &str = "\n[Cut at the limit of 256 KiB.]";
pub const NO_DIFF: &str = "No turn has patched a file in this session.";
pub const NOT_WITH_THE_APP: &str = "The bridge is bound to one task in the desktop app, so that has to be done there.";
pub const IN_SHARED_SESSION: &str = "This conversation is in the shared session.";
pub const AFTER_THE_DESK: &str = "A turn is running at the desk. Your message waits for it.";
pub const JOINED_THE_DESK: &str =
    "It is shared with the terminal: turns show on both sides, and either side can answer an approval.";
pub const HELD_PRIVATELY: &str = "Another Codex process holds it privately. Its answers are mirrored here, but \
    approvals and /stop work only there, and messages wait until it is closed.";
pub const BRIDGE_IS_BACK: &str = "The bridge is back.";
pub const CODEX_IS_BACK: &str = "Codex is back.";
pub const DESK_NOT_RESTARTED: &str = "Reconnected. This session's Codex runs at the desk, and was left alone.";

const MIRRORED_PROMPT_CHARS: usize = 1000;

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn explain(problem: &Problem) -> String {
    format!("{} {}", escape(&problem.message), problem.fix)
}

pub fn help() -> String {
    let lines = COMMANDS.iter().map(|spec| format!("{}: {}", spec.usage(), spec.summary));
    format!("Write to me and Codex answers. Commands:\n\n{}", lines.collect::<Vec<_>>().join("\n"))
}

pub fn unknown_command(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("I don't know that command. Did you mean /{name}?"),
        None => "I don't know that command. /help lists them.".to_owned(),
    }
}

pub fn paused() -> Problem {
    Problem::new("paused", "The bridge is paused.", "Send /resume to go on.")
}

pub fn unpaused(queued: usize) -> String {
    if queued == 0 { "Resumed.".to_owned() } else { format!("Resumed. Running {} now.", count(queued, "kept message")) }
}

pub fn fresh_thread(dropped: usize) -> String {
    let dropped =
        if dropped == 0 { String::new() } else { format!(" {} will not run.", count(dropped, "queued message")) };
    format!("The next message starts a fresh thread; the old one stays in /list.{dropped}")
}

pub fn fell_back(model: &str) -> String {
    format!("The fast model is not available, so your message runs on {} instead.", escape(model))
}

pub fn compaction_ended(end: &TurnEnd) -> String {
    match end {
        TurnEnd::Completed => "The thread is compacted.".to_owned(),
        TurnEnd::Interrupted => "The thread was not compacted.".to_owned(),
        TurnEnd::Failed(problem) => format!("The thread was not compacted. {}", explain(problem)),
    }
}

pub fn dropped_from_queue(messages: usize) -> String {
    format!("Stopped. {} will not run.", count(messages, "queued message"))
}

fn name_messages(messages: &[Content]) -> String {
    let first = escape(&excerpt(messages.first().map_or("", Content::summary)));
    if messages.len() > 1 { format!("“{first}” and {} more", messages.len() - 1) } else { format!("“{first}”") }
}

pub fn needs_attention(messages: &[Content], problem: &Problem) -> String {
    let them = if messages.len() > 1 { "them" } else { "it" };
    format!("Not answered: {}\n\n{} Send /retry to run {them}.", name_messages(messages), explain(problem))
}

pub fn too_old(max_age: Duration, when: &str) -> Problem {
    let limit = jiff::SignedDuration::try_from(max_age).unwrap_or_default();
    Problem::new("too_old", format!("It was more than {limit:#} old when {when}."), "It waits for your go-ahead.")
}

pub fn restored() -> Problem {
    let message = "The bridge was restored from a backup, so this may have run already.";
    Problem::new("restored", message, "Look for its answer first.")
}

pub fn retrying(messages: &[Content], is_paused: bool) -> String {
    format!("Running {} {}.", name_messages(messages), if is_paused { "after /resume" } else { "now" })
}

pub fn nothing_to_retry(older: &[Content]) -> String {
    match older {
        [] => "No message is waiting for a retry.".to_owned(),
        _ => format!(
            "Nothing was run. Still unanswered from earlier: {}. `/retry all` runs all of it.",
            name_messages(older)
        ),
    }
}

pub fn resending(replies: usize) -> String {
    format!("Queued again: {replies}.")
}

pub fn held(problem: &Problem) -> String {
    format!("Your message is kept and will run once this is mended: {}", explain(problem))
}

pub fn unreadable_attachments(attachments: &[&Attachment], is_rest_passed_on: bool) -> String {
    let line = |attachment: &&Attachment| {
        let why =
            attachment.failure.as_ref().map_or_else(|| "Please send it as text or as a file.".to_owned(), explain);
        format!("Your {} could not be passed to Codex. {why}", attachment.kind)
    };
    let mut lines: Vec<String> = attachments.iter().map(line).collect();
    lines.dedup();
    lines.extend(is_rest_passed_on.then(|| "Codex gets the rest of the message.".to_owned()));
    lines.join("\n")
}

pub fn link_card(title: &str, description: Option<&str>, url: &str) -> String {
    let description = description.map(|text| format!("“{}”\n", escape(text))).unwrap_or_default();
    format!("Link: **{}**\n{description}{}", escape(title), escape(url))
}

pub fn from_the_desk(prompts: &[String], answer: &str) -> String {
    let quote = |prompt: &String| {
        let cut = if prompt.chars().nth(MIRRORED_PROMPT_CHARS).is_some() { "…" } else { "" };
        format!("> “{}{cut}”\n\n", escape(&prompt.chars().take(MIRRORED_PROMPT_CHARS).collect::<String>()))
    };
    format!("From the desk:\n\n{}{answer}", prompts.iter().map(quote).collect::<String>())
}

pub fn no_answer(last_commentary: Option<&str>) -> String {
    match last_commentary {
        Some(note) => format!("Codex finished without an answer. Its last note was:\n\n{note}"),
        None => "Codex finished without an answer.".to_owned(),
    }
}

pub fn reconnecting(detail: &str) -> String {
    format!("Codex cannot reach its model and keeps trying ({}). /stop ends the turn.", escape(detail))
}

pub const THREAD_REPLACED: &str =
    "The earlier Codex thread was deleted or archived, so this is a new one without its history.";

pub fn undelivered(id: ReplyId, problem: &Problem) -> String {
    format!("Reply {id}, or part of it, may not have arrived. {} /resend tries again.", explain(problem))
}

pub fn file_not_uploaded(problem: &Problem) -> String {
    format!("The file may not have arrived. {} Allowing it again tries again.", escape(&problem.message))
}
