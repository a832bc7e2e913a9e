//! The model's own tool calls and what they returned.

use serde_json::Value;

use super::items::{COMMAND, EDIT, TOOL, fields, with_command};
use super::{joined, list, take, text};
use crate::model::activity::{Entry, Format, Kind, Outcome};

pub const QUESTION: &str = "Question";
const SCRIPT: &str = "Script";
const INPUT: &str = "Command input";

pub fn started(mut call: Value) -> Option<Entry> {
    let call = &mut call;
    let arguments: Value = serde_json::from_str(&text(call, "/arguments")).unwrap_or_default();
    let running = |heading: &str| Entry::new(Kind::Action, heading).ended(Outcome::Running);
    let name = take(call, "/name").or_else(|| take(call, "/type"))?;
    let name = take(call, "/namespace").map_or_else(|| name.clone(), |namespace| format!("{namespace}.{name}"));
    Some(match name.as_str() {
        "exec_command" => with_command(running(COMMAND), &arguments["cmd"]),
        "shell" | "shell_command" => with_command(running(COMMAND), &arguments["command"]),
        "local_shell_call" => with_command(running(COMMAND), &call["action"]["command"]),
        "write_stdin" => running(INPUT).with("Input", Format::Code, joined(&arguments["chars"], "")),
        "exec" => running(SCRIPT).with(SCRIPT, Format::Code, text(call, "/input")),
        "apply_patch" => running(EDIT).with("Patch", Format::Diff, text(call, "/input")),
        "update_plan" => Entry::new(Kind::Plan, plan(&arguments)),
        "request_user_input" => running(QUESTION).with(QUESTION, Format::Text, questions(&arguments)),
        // Each is logged as a message too.
        "send_message_to_user_async" | "request_user_input_async" => return None,
        _ => match name.strip_prefix("mcp__") {
            Some(tool) => running(&format!("{TOOL}{tool}")).with("Arguments", Format::Code, fields(&arguments)),
            None => running(&name),
        },
    })
}

fn plan(arguments: &Value) -> String {
    let step = |step: &Value| match (step["status"].as_str(), joined(&step["step"], "")) {
        (Some("completed"), step) => format!("- [x] {step}\n"),
        (Some("in_progress"), step) => format!("- [ ] **{step}**\n"),
        (_, step) => format!("- [ ] {step}\n"),
    };
    let steps: String = list(&arguments["plan"]).iter().map(step).collect();
    format!("{}\n\n{steps}", joined(&arguments["explanation"], "")).trim().to_owned()
}

fn questions(arguments: &Value) -> String {
    let lines = list(&arguments["questions"]).iter().flat_map(|question| {
        let options = list(&question["options"]).iter().map(|option| format!("  - {}", joined(&option["label"], "")));
        [joined(&question["question"], "")].into_iter().chain(options)
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Codex's other tools return its own context, such as memories and instructions. The answer to a
/// question may be a password.
pub fn shows_output(entry: &Entry) -> bool {
    [COMMAND, INPUT, SCRIPT, EDIT].contains(&entry.text.as_str()) || entry.text.starts_with(TOOL)
}

/// `has_later_entries` tells of a script that what it ran is already shown.
pub fn finished(mut entry: Entry, output: Value, has_later_entries: bool) -> Entry {
    let output = joined(&output, "\n");
    let (header, body) = match output.split_once("Output:\n") {
        Some((header, body)) if header.contains("Wall time") => (header, body),
        _ => ("", output.as_str()),
    };
    let after = |label: &str| header.split_once(label)?.1.trim_start_matches([':', ' ']).split_whitespace().next();
    entry.exit_code = after("exited with code").or_else(|| after("Exit code")).and_then(|code| code.parse().ok());
    entry.duration_ms =
        after("Wall time").and_then(|time| time.parse().ok()).map(|seconds: f64| (seconds * 1e3) as u64);
    let was_not_run = header.is_empty() && [COMMAND, EDIT].contains(&entry.text.as_str()) && !body.starts_with('{');
    entry.outcome = Some(match entry.exit_code {
        Some(0) => Outcome::Completed,
        Some(_) => Outcome::Failed,
        None if header.contains("Process running") && entry.text == COMMAND => Outcome::Background,
        None if body.starts_with("aborted") => Outcome::Interrupted,
        None if was_not_run && body.contains("rejected by user") => Outcome::Declined,
        None if was_not_run || header.starts_with("Script failed") => Outcome::Failed,
        None => Outcome::Completed,
    });
    let is_repeat = has_later_entries && entry.text == SCRIPT && entry.outcome == Some(Outcome::Completed);
    if shows_output(&entry) && !is_repeat { entry.with("Output", Format::Text, body.to_owned()) } else { entry }
}
