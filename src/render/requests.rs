//! How Codex's approvals and questions, and what becomes of them, are put in words.

use super::quoting::{escape, fenced, reveal_hidden};
use crate::model::approval::{Approval, ApprovalKind, ApprovalRequest, ApprovalState, Decision, Verdict};
use crate::model::ids::ApprovalCode;
use crate::model::problem::Problem;
use crate::model::question::{Field, SKIP};

const USE_THE_CODE: &str = "Answer with the code or the buttons under the request.";

pub fn heading(kind: ApprovalKind) -> &'static str {
    match kind {
        ApprovalKind::Command => "Codex asks to run a command",
        ApprovalKind::Patch => "Codex asks to change files",
        ApprovalKind::Permissions => "Codex asks to have more permissions for this turn",
        ApprovalKind::McpTool => "Codex asks to call a tool",
        ApprovalKind::Question => "Codex has a question",
    }
}

pub fn circumstances(request: &ApprovalRequest) -> impl Iterator<Item = (&'static str, &String)> {
    [("In", &request.cwd), ("Its reason", &request.reason)]
        .into_iter()
        .filter_map(|(label, value)| Some((label, value.as_ref()?)))
}

/// A field and its options, as lines of plain text.
pub fn field_lines(field: &Field) -> Vec<String> {
    let optional = if field.is_required { String::new() } else { format!(", or {SKIP} for none") };
    let options = field.options.iter().zip(1..).map(|(option, number)| {
        format!(
            "({number}) {}{}",
            option.label,
            option.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default()
        )
    });
    [format!("“{}” takes {}{optional}.", field.label, field.expects())].into_iter().chain(options).collect()
}

pub fn prompt(code: &ApprovalCode, request: &ApprovalRequest) -> String {
    let inline = |text: &String| escape(&reveal_hidden(text));
    let block = |language| fenced(language, &reveal_hidden(&request.subject));
    let subject = match request.kind {
        ApprovalKind::Command => block("sh"),
        ApprovalKind::Patch => block("diff"),
        ApprovalKind::Permissions | ApprovalKind::McpTool => block(""),
        ApprovalKind::Question => format!("“{}”", inline(&request.subject)),
    };
    let mut parts = vec![format!("**{}**", heading(request.kind)), subject];
    parts.extend(request.fields.iter().map(|field| Vec::from_iter(field_lines(field).iter().map(inline)).join("\n")));
    parts.extend(circumstances(request).map(|(label, value)| format!("{label}: {}", inline(value))));
    // Last, since this paragraph takes the buttons where a provider limits their message.
    parts.push(how_to_respond(code, request));
    parts.join("\n\n")
}

pub fn how_to_respond(code: &ApprovalCode, request: &ApprovalRequest) -> String {
    let by_command = format!("or with `/answer {code}` before it. `/deny {code}` skips the question.");
    match request.fields.len() {
        0 if request.can_last => {
            format!("`/approve {code}` or `/deny {code}`. For the rest of this session: `/approve {code} session`")
        }
        0 => format!("`/approve {code}` or `/deny {code}`"),
        1 => format!("Send your answer as it is, {by_command}"),
        _ => format!("Send one message with a line for each, {by_command}"),
    }
}

pub fn closed(Approval { code, verdict, request, .. }: &Approval) -> String {
    match verdict {
        Some(Verdict::Decided(Decision::Approve)) => format!("Approved {code}."),
        Some(Verdict::Decided(Decision::ApproveForSession)) => format!("Approved {code} for this session."),
        Some(Verdict::Answered(_)) => format!("Answered {code}."),
        _ if request.kind == ApprovalKind::Question => format!("Skipped {code}."),
        _ => format!("Denied {code}."),
    }
}

pub fn settled_at_the_desk(code: &ApprovalCode) -> String {
    format!("Request {code} was settled at the desk.")
}

pub fn unfit(question: &str, is_declined: bool) -> String {
    let outcome = if is_declined { "It was declined, and Codex goes on" } else { "It waits at the desk" };
    format!("Codex asked for a secret, or for a form that a chat cannot show. {outcome}: “{}”", escape(question))
}

/// `state` is `None` for a code that was never given out.
pub fn stale(state: Option<ApprovalState>) -> Problem {
    let what = match state {
        Some(ApprovalState::Approved) => "That request was already approved",
        Some(ApprovalState::Denied) => "That request was already denied",
        Some(ApprovalState::Answered) => "That question was already answered",
        Some(_) => "That request has expired and is no longer waiting",
        None => "No request with that code is waiting",
    };
    let code = if state.is_some() { "stale_approval" } else { "not_found" };
    Problem::new(code, format!("{what}, so nothing was done."), "`codex-bridge approvals` lists those that wait.")
}

/// The codes are left out: each belongs beside the whole of what it allows.
pub fn code_needed(waiting: usize) -> String {
    let why = match waiting {
        0 => return "No request is waiting, so nothing was done.".to_owned(),
        1 => "The waiting request had not been shown here when you wrote".to_owned(),
        several => format!("{several} requests are waiting"),
    };
    format!("{why}, so nothing was done. {USE_THE_CODE}")
}

pub fn still_waiting(waiting: usize) -> String {
    let what = if waiting > 1 { format!("{waiting} requests are") } else { "A request is".to_owned() };
    format!("Your message is kept as a prompt, and answers nothing. {what} still waiting. {USE_THE_CODE}")
}
