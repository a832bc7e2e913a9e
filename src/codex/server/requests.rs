//! Requests from Codex: which are approvals, how they are shown, and how they are answered.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::wire::FileChange;
use crate::model::approval::{ApprovalKind, ApprovalRequest};

pub enum Request {
    Approval(ApprovalRequest, Answers),
    /// A question for the owner, and the result that skips it.
    Question(String, Value),
    Unknown,
}

/// The two results that an approval can get.
pub struct Answers {
    pub approve: Value,
    pub deny: Value,
}

/// `diffs` holds the patches under way by item id, since their request carries no diff.
pub fn classify(method: &str, params: &Value, diffs: &HashMap<String, String>) -> Request {
    let text = |key: &str| params[key].as_str().map(str::to_owned);
    let approval = |kind, subject, approve, deny| {
        Request::Approval(
            ApprovalRequest { kind, subject, cwd: text("cwd"), reason: text("reason") },
            Answers { approve, deny },
        )
    };
    let (accept, decline) = (json!({ "decision": "accept" }), json!({ "decision": "decline" }));
    match method {
        "item/commandExecution/requestApproval" => {
            let extras = [("Also grants", "additionalPermissions"), ("Network access", "networkApprovalContext")];
            let typed =
                (params["kind"] == "writeStdin").then(|| "# Input for a command that is already running".to_owned());
            let lines = typed.into_iter().chain(text("command")).chain(notes(params, &extras));
            approval(ApprovalKind::Command, lines.collect::<Vec<_>>().join("\n"), accept, decline)
        }
        "item/fileChange/requestApproval" => {
            let diff = text("itemId").and_then(|id| diffs.get(&id).cloned());
            let diff = diff.unwrap_or_else(|| "# Codex did not show this change".to_owned());
            let lines = [diff].into_iter().chain(notes(params, &[("Also allows later writes under", "grantRoot")]));
            approval(ApprovalKind::Patch, lines.collect::<Vec<_>>().join("\n"), accept, decline)
        }
        "item/permissions/requestApproval" => {
            let mut asked = params["permissions"].as_object().cloned().unwrap_or_default();
            asked.retain(|_, value| !value.is_null());
            let grant = json!({ "permissions": asked, "scope": "turn" });
            approval(
                ApprovalKind::Permissions,
                format!("{:#}", grant["permissions"]),
                grant,
                json!({ "permissions": {} }),
            )
        }
        "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
            let subject = format!("{}\n{:#}", text("message").unwrap_or_default(), params["_meta"]["tool_params"]);
            approval(
                ApprovalKind::McpTool,
                subject,
                json!({ "action": "accept", "content": {} }),
                json!({ "action": "decline" }),
            )
        }
        "mcpServer/elicitation/request" => {
            Request::Question(text("message").unwrap_or_default(), json!({ "action": "decline" }))
        }
        "item/tool/requestUserInput" => {
            let questions = params["questions"].as_array().into_iter().flatten();
            let asked: Vec<&str> = questions.filter_map(|question| question["question"].as_str()).collect();
            Request::Question(asked.join(" "), json!({ "answers": {} }))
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
