//! What the bridge says in its own voice, as Markdown.

use super::quoting::{escape, excerpt, fenced, reveal_hidden};
use crate::model::approval::{ApprovalKind, ApprovalRequest, ApprovalState, Decision};
use crate::model::command::COMMANDS;
use crate::model::ids::{ApprovalCode, ReplyId};
use crate::model::message::{Attachment, Content};
use crate::model::problem::Problem;

pub const MAY_BE_A_REPEAT: &str = "The next message may be a repeat: I could not confirm that it arrived.";
pub const STOPPED: &str = "Stopped.";
pub const STOPPING_ELSEWHERE: &str = "Stopping the turn that was started from another conversation.";
pub const NOTHING_RUNNING: &str = "Nothing is running.";
pub const NOTHING_TO_RESEND: &str = "No reply is waiting to be sent again.";
pub const RETRY_USAGE: &str = "Send /retry for the last unanswered message, or `/retry all`.";
pub const STEER_USAGE: &str = "Write what to add after the command, as in `/steer use the staging server`.";
pub const NO_APPROVAL_WAITS: &str = "No request is waiting for approval, so nothing was done.";
pub const COMMAND_TOO_OLD: &str = "A command arrived too late and was not run. Send it again if you still want it.";
pub const REPLY_CUT: &str = "\n\n[Cut at the limit of 4 MiB. The rest is in the Codex thread.]";

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn explain(problem: &Problem) -> String {
    format!("{} {}", escape(&problem.message), problem.fix)
}

pub fn help() -> String {
    let lines = COMMANDS.iter().map(|spec| {
        let usage = format!("/{} {}", spec.name, spec.arguments);
        format!("{}: {}", usage.trim_end(), spec.summary)
    });
    format!("Write to me and Codex answers. Commands:\n\n{}", lines.collect::<Vec<_>>().join("\n"))
}

pub fn unknown_command(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("I don't know that command. Did you mean /{name}?"),
        None => "I don't know that command. /help lists them.".to_owned(),
    }
}

pub fn status(running: bool, waiting: &[(usize, &str)], problem: Option<&Problem>) -> String {
    let mut lines = vec![if running { "A turn is running." } else { "Codex is idle." }.to_owned()];
    lines.extend(waiting.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{what}: {number}")));
    lines.extend(problem.map(|problem| format!("Problem: {}", explain(problem))));
    lines.join("\n")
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

pub fn retrying(messages: &[Content]) -> String {
    format!("Running {} now.", name_messages(messages))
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

pub fn from_the_desk(answer: &str) -> String {
    format!("From the desk:\n\n{answer}")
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

pub fn question_declined(question: &str) -> String {
    format!(
        "Codex asked a question that cannot be answered from here, and goes on without an answer: “{}”",
        escape(question)
    )
}

pub const THREAD_REPLACED: &str =
    "The earlier Codex thread was deleted or archived, so this is a new one without its history.";

pub fn undelivered(id: ReplyId, problem: &Problem) -> String {
    format!("Reply {id}, or part of it, may not have arrived. {} /resend tries again.", explain(problem))
}

pub fn wish(kind: ApprovalKind) -> &'static str {
    match kind {
        ApprovalKind::Command => "run a command",
        ApprovalKind::Patch => "change files",
        ApprovalKind::Permissions => "have more permissions for this turn",
        ApprovalKind::McpTool => "call a tool",
    }
}

pub fn circumstances(request: &ApprovalRequest) -> impl Iterator<Item = (&'static str, &String)> {
    [("In", &request.cwd), ("Its reason", &request.reason)]
        .into_iter()
        .filter_map(|(label, value)| Some((label, value.as_ref()?)))
}

pub fn approval_prompt(code: &ApprovalCode, request: &ApprovalRequest) -> String {
    let language = match request.kind {
        ApprovalKind::Command => "sh",
        ApprovalKind::Patch => "diff",
        ApprovalKind::Permissions | ApprovalKind::McpTool => "",
    };
    let mut parts =
        vec![format!("**Codex asks to {}**", wish(request.kind)), fenced(language, &reveal_hidden(&request.subject))];
    parts.extend(circumstances(request).map(|(label, value)| format!("{label}: {}", escape(&reveal_hidden(value)))));
    parts.push(format!("`/approve {code}` or `/deny {code}`"));
    parts.join("\n\n")
}

pub fn decided(code: &ApprovalCode, decision: Decision) -> String {
    match decision {
        Decision::Approve => format!("Approved {code}."),
        Decision::Deny => format!("Denied {code}."),
    }
}

/// `state` is `None` for a code that was never given out.
pub fn stale_answer(state: Option<ApprovalState>) -> &'static str {
    match state {
        Some(ApprovalState::Approved) => "That request was already approved, so nothing was done.",
        Some(ApprovalState::Denied) => "That request was already denied, so nothing was done.",
        Some(_) => "That request has expired and is no longer waiting, so nothing was done.",
        None => "No request with that code is waiting, so nothing was done.",
    }
}

/// The codes are left out: each belongs beside the whole of what it allows.
pub fn code_needed(waiting: usize) -> String {
    let why = match waiting {
        1 => "The waiting request had not been shown here when you wrote".to_owned(),
        several => format!("{several} requests are waiting"),
    };
    format!("{why}, so nothing was done. Answer with the code or the buttons under the request.")
}
