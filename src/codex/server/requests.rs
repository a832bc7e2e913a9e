//! Requests from Codex: which are approvals, how they are shown, and how they are answered.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::questions;
use super::wire::FileChange;
use crate::model::approval::{ApprovalKind, ApprovalRequest, Decision, Verdict};

pub enum Request {
    ForOwner(ApprovalRequest, Answers),
    /// A question that a chat cannot take, and the result that skips it.
    Unfit(String, Value),
    Unknown,
}

/// The results that a request can get.
#[derive(Default)]
pub struct Answers {
    approve: Value,
    for_session: Option<Value>,
    deny: Value,
    /// Whether values go back as Codex's own question wants them, rather than as an MCP form does.
    is_user_input: bool,
}

impl Answers {
    pub fn result(self, verdict: &Verdict) -> Value {
        match verdict {
            Verdict::Decided(Decision::Approve) => self.approve,
            Verdict::Decided(Decision::ApproveForSession) => self.for_session.unwrap_or(self.approve),
            Verdict::Decided(Decision::Deny) => self.deny,
            Verdict::Answered(values) if self.is_user_input => {
                let answers = values.iter().map(|(id, value)| (id.clone(), json!({ "answers": [value] })));
                json!({ "answers": answers.collect::<Map<_, _>>() })
            }
            Verdict::Answered(values) => json!({ "action": "accept", "content": values }),
        }
    }
}

/// `diffs` holds the patches under way by item id, since their request carries no diff.
pub fn classify(method: &str, params: &Value, diffs: &HashMap<String, String>) -> Request {
    let text = |key: &str| params[key].as_str().map(str::to_owned);
    let ask = |kind, subject, fields, answers: Answers| {
        let (cwd, reason, can_last) = (text("cwd"), text("reason"), answers.for_session.is_some());
        Request::ForOwner(ApprovalRequest { kind, subject, cwd, reason, can_last, fields }, answers)
    };
    let approval = |kind, subject, approve, for_session, deny| {
        ask(kind, subject, Vec::new(), Answers { approve, for_session, deny, is_user_input: false })
    };
    let decision = |kind, lines: Vec<String>| {
        let [accept, lasting, decline] = ["accept", "acceptForSession", "decline"].map(|it| json!({ "decision": it }));
        approval(kind, lines.join("\n"), accept, Some(lasting), decline)
    };
    let (accept, decline) = (json!({ "action": "accept", "content": {} }), json!({ "action": "decline" }));
    match method {
        "item/commandExecution/requestApproval" => {
            let extras = [("Also grants", "additionalPermissions"), ("Network access", "networkApprovalContext")];
            let typed =
                (params["kind"] == "writeStdin").then(|| "# Input for a command that is already running".to_owned());
            decision(
                ApprovalKind::Command,
                typed.into_iter().chain(text("command")).chain(notes(params, &extras)).collect(),
            )
        }
        "item/fileChange/requestApproval" => {
            let diff = text("itemId").and_then(|id| diffs.get(&id).cloned());
            let diff = diff.unwrap_or_else(|| "# Codex did not show this change".to_owned());
            let lines = [diff].into_iter().chain(notes(params, &[("Also allows later writes under", "grantRoot")]));
            decision(ApprovalKind::Patch, lines.collect())
        }
        "item/permissions/requestApproval" => {
            let mut asked = params["permissions"].as_object().cloned().unwrap_or_default();
            asked.retain(|_, value| !value.is_null());
            let [once, lasting] = ["turn", "session"].map(|scope| json!({ "permissions": asked, "scope": scope }));
            let subject = format!("{:#}", once["permissions"]);
            approval(ApprovalKind::Permissions, subject, once, Some(lasting), json!({ "permissions": {} }))
        }
        "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
            let subject = format!("{}\n{:#}", text("message").unwrap_or_default(), params["_meta"]["tool_params"]);
            let offered = &params["_meta"]["persist"];
            let can_last =
                offered == "session" || offered.as_array().is_some_and(|all| all.contains(&json!("session")));
            let lasting = json!({ "action": "accept", "content": {}, "_meta": { "persist": "session" } });
            approval(ApprovalKind::McpTool, subject, accept, can_last.then_some(lasting), decline)
        }
        "mcpServer/elicitation/request" => {
            let message = text("message").or_else(|| text("title")).unwrap_or_default();
            let subject = format!("{message} (from the tool server “{}”)", text("serverName").unwrap_or_default());
            match questions::of_form(params) {
                Some(fields) => {
                    let answers = Answers { approve: accept, deny: decline, ..Answers::default() };
                    ask(ApprovalKind::Question, subject, fields, answers)
                }
                None => Request::Unfit(subject, decline),
            }
        }
        "item/tool/requestUserInput" => {
            let questions = params["questions"].as_array().into_iter().flatten();
            let subject = questions.filter_map(|question| question["question"].as_str()).collect::<Vec<_>>().join(" ");
            let skip = json!({ "answers": {} });
            match questions::of_user_input(params) {
                Some(fields) => {
                    let answers = Answers { deny: skip, is_user_input: true, ..Answers::default() };
                    ask(ApprovalKind::Question, subject, fields, answers)
                }
                None => Request::Unfit(subject, skip),
            }
        }
        _ => Request::Unknown,
    }
}

/// Whatever else a yes would allow.
fn notes<'a>(params: &'a Value, labelled_keys: &'a [(&str, &str)]) -> impl Iterator<Item = String> {
    let present = labelled_keys.iter().filter(|(_, key)| !params[key].is_null());
    present.map(|(label, key)| format!("# {label}: {}", params[key]))
}

pub fn unified_diff(changes: &[FileChange]) -> String {
    let of_file = |FileChange { path, kind, diff }: &FileChange| {
        // For a new or deleted file, Codex gives the bare content.
        let marked = |mark: char| diff.lines().map(|line| format!("{mark}{line}")).collect::<Vec<_>>().join("\n");
        match kind.name.as_str() {
            "add" => format!("--- /dev/null\n+++ {path}\n{}", marked('+')),
            "delete" => format!("--- {path}\n+++ /dev/null\n{}", marked('-')),
            _ => {
                format!("--- {path}\n+++ {}\n{}", kind.move_path.as_ref().unwrap_or(path), diff.trim_end_matches('\n'))
            }
        }
    };
    changes.iter().map(of_file).collect::<Vec<_>>().join("\n")
}
