//! What Codex logs for its own interfaces: items, and the older dialect's events.

use std::path::Path;

use serde_json::Value;

use super::{joined, list, owners_words, take, text};
use crate::model::activity::{Entry, Format, Kind, Outcome, Section};

pub const LEGACY_EVENTS: [&str; 14] = [
    "user_message",
    "agent_message",
    "agent_reasoning",
    "exec_command_end",
    "patch_apply_end",
    "mcp_tool_call_end",
    "web_search_end",
    "view_image_tool_call",
    "image_generation_end",
    "context_compacted",
    "thread_rolled_back",
    "entered_review_mode",
    "exited_review_mode",
    "error",
];
pub const COMMAND: &str = "Command";
pub const EDIT: &str = "Edit";
pub const TOOL: &str = "Tool ";

pub fn entry(mut item: Value, project: &str) -> Option<Entry> {
    let item = &mut item;
    let (name, kind) = (take(item, "/type")?, text(item, "/kind"));
    let said = |item: &mut Value| take(item, "/message").unwrap_or_else(|| joined(&item["content"], ""));
    let activity = |text: &str| Entry::new(Kind::Activity, text);
    Some(match (name.as_str(), kind.as_str()) {
        ("UserMessage" | "user_message", _) => Entry::new(Kind::User, owners_words(&said(item))),
        ("AgentMessage" | "agent_message", _) => {
            Entry { phase: take(item, "/phase"), ..Entry::new(Kind::Agent, said(item)) }
        }
        ("Reasoning", _) => Entry::new(Kind::Thinking, joined(&item["summary_text"], "\n\n")),
        ("agent_reasoning", _) => Entry::new(Kind::Thinking, text(item, "/text")),
        ("Plan", _) => Entry::new(Kind::Plan, text(item, "/text")),
        ("CommandExecution" | "exec_command_end", _) => finished_command(item),
        ("FileChange" | "patch_apply_end", _) => edit(item, project),
        ("McpToolCall" | "DynamicToolCall" | "mcp_tool_call_end", _) => tool(item),
        ("WebSearch" | "web_search_end", _) | ("Extension", "web.search") => {
            action("Web search", item).with("Query", Format::Text, text(item, "/query"))
        }
        ("ImageView" | "view_image_tool_call", _) => action("View image", item),
        ("ImageGeneration" | "image_generation_end", _) | ("Extension", "image_gen.generation") => {
            let prompt = take(item, "/revisedPrompt").unwrap_or_else(|| text(item, "/revised_prompt"));
            action("Generate image", item).with("Prompt", Format::Text, prompt)
        }
        ("CollabAgentToolCall", _) => {
            let heading = format!("Subagent: {}", text(item, "/tool").replace('_', " "));
            action(&heading, item).with("Prompt", Format::Text, text(item, "/prompt"))
        }
        ("SubAgentActivity", _) => {
            activity(&format!("Subagent {}: {kind}", text(item, "/agent_path").rsplit('/').next()?))
        }
        ("ContextCompaction" | "context_compacted", _) => activity("The context was compacted."),
        ("thread_rolled_back", _) => activity("The last turns were undone."),
        ("EnteredReviewMode" | "entered_review_mode", _) => activity("A review began."),
        ("ExitedReviewMode" | "exited_review_mode", _) => activity("The review ended."),
        ("error", _) => activity(&said(item)).ended(Outcome::Failed),
        ("HookPrompt", _) => return None,
        ("Extension", _) => activity(&kind),
        _ => activity(&name),
    })
}

fn action(heading: &str, item: &Value) -> Entry {
    let outcome = match item["status"].as_str() {
        Some("declined") => Outcome::Declined,
        Some("in_progress" | "inProgress") => Outcome::Running,
        Some("failed") => Outcome::Failed,
        _ if item["success"] == false => Outcome::Failed,
        _ => Outcome::Completed,
    };
    let duration = item["duration"]["secs"].as_u64().zip(item["duration"]["nanos"].as_u64());
    let duration_ms = duration.map(|(seconds, nanos)| seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000));
    Entry { duration_ms, ..Entry::new(Kind::Action, heading).ended(outcome) }
}

/// Adds a command line, or an argument list without the shell that wraps it.
pub fn with_command(mut entry: Entry, command: &Value) -> Entry {
    let words: Vec<&str> = list(command).iter().filter_map(Value::as_str).collect();
    let line = match words[..] {
        [] => joined(command, ""),
        [shell, "-c" | "-lc", script] => {
            entry.shell = shell.rsplit('/').next().map(str::to_owned);
            script.to_owned()
        }
        _ => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")),
    };
    entry.with(COMMAND, Format::Command, line)
}

fn finished_command(item: &mut Value) -> Entry {
    let mut entry = with_command(action(COMMAND, item), &item["command"]);
    entry.exit_code = item["exit_code"].as_i64().filter(|_| entry.outcome != Some(Outcome::Declined));
    match take(item, "/aggregated_output") {
        Some(output) => entry.with("Output", Format::Text, output),
        None => entry.with("Output", Format::Text, text(item, "/stdout")).with(
            "Errors",
            Format::Text,
            text(item, "/stderr"),
        ),
    }
}

fn edit(item: &mut Value, project: &str) -> Entry {
    let short = |path: &str| Path::new(path).strip_prefix(project).unwrap_or(Path::new(path)).display().to_string();
    let mut entry = action(EDIT, item);
    for (path, change) in item["changes"].as_object().into_iter().flatten() {
        let lines = change["content"].as_str().unwrap_or_default().split_inclusive('\n');
        let marked = |mark| lines.flat_map(|line| [mark, line]).collect::<String>();
        let (label, diff) = match (change["type"].as_str(), change["move_path"].as_str()) {
            (Some("add"), _) => (format!("{} (new)", short(path)), marked("+")),
            (Some("delete"), _) => (format!("{} (deleted)", short(path)), marked("-")),
            (_, Some(to)) => (format!("{} → {}", short(path), short(to)), joined(&change["unified_diff"], "")),
            _ => (short(path), joined(&change["unified_diff"], "")),
        };
        // A rename or an empty file has a name to show, and no lines.
        entry.sections.push(Section { label, text: diff, format: Format::Diff });
    }
    entry.with("Errors", Format::Text, text(item, "/stderr"))
}

fn tool(item: &Value) -> Entry {
    let call = item.get("invocation").unwrap_or(item);
    let result = item["result"].get("Ok").unwrap_or(&item["result"]);
    let name: Vec<&str> = ["server", "namespace", "tool"].iter().filter_map(|key| call[key].as_str()).collect();
    let error = item["error"]["message"].as_str().or(item["error"].as_str()).or(result["Err"].as_str());
    let mut entry = action(&format!("{TOOL}{}", name.join(".")), item);
    if error.is_some() || result["isError"] == true {
        entry = entry.ended(Outcome::Failed);
    }
    let content = joined(result.get("content").unwrap_or(&item["content_items"]), "\n");
    entry
        .with("Arguments", Format::Code, fields(&call["arguments"]))
        .with("Result", Format::Text, if content.is_empty() { fields(&result["structuredContent"]) } else { content })
        .with("Errors", Format::Text, error.unwrap_or_default().to_owned())
}

/// A line for each field, with text as it was written.
pub fn fields(object: &Value) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::String(text) => format!("{key}: {text}"),
        other => format!("{key}: {other}"),
    };
    object.as_object().into_iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
