//! The answers to commands that show how things stand, as Markdown.

use std::path::Path;

use jiff::Timestamp;

use super::notices::{explain, paused};
use super::quoting::{escape, fenced, reveal_hidden};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::readings::{Context, MAX_STEPS, Readings, Timeline, UsageLimit};
use crate::model::session::{ListedThread, SessionRecord};
use crate::model::tuning::Tuning;

pub enum Activity {
    Idle,
    Running,
    Desk,
    Compacting,
}

pub struct Status<'a> {
    pub activity: Activity,
    pub is_paused: bool,
    pub session: &'a SessionRecord,
    pub readings: Readings,
    pub waiting: &'a [(usize, &'a str)],
    pub problem: Option<Problem>,
}

/// In the largest unit that fits, since a chat is no place for more.
fn rough(seconds: i64) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "min")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{} {unit}", seconds.max(0) / size)
}

fn between(earlier: Timestamp, later: Timestamp) -> String {
    rough(later.as_second() - earlier.as_second())
}

pub fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
}

pub fn model(Tuning { model, effort }: &Tuning) -> String {
    let effort = effort.as_ref().map(|effort| format!(", effort {}", escape(effort))).unwrap_or_default();
    format!("Model: {}{effort}", escape(model))
}

pub fn thread(session: &SessionRecord) -> String {
    let kind = match (session.is_shared, session.is_attached) {
        (true, _) => "shared",
        (_, true) => "attached",
        _ => "this conversation's own",
    };
    let title = session.title.as_ref().map(|title| format!(", “{}”", escape(title))).unwrap_or_default();
    let folder = session.cwd.as_ref().map(|cwd| format!(", in {}", escape(&folder_name(cwd)))).unwrap_or_default();
    let id =
        session.thread.as_ref().map_or("none until the first message".to_owned(), |thread| format!("`{}`", thread.id));
    format!("Session: {kind}{title}{folder}\nThread: {id}")
}

fn context(Context { used, window }: Context) -> String {
    match window {
        Some(window @ 1..) => format!("Context: {}% of {window} tokens", used.saturating_mul(100) / window),
        _ => format!("Context: {used} tokens"),
    }
}

fn usage(limit: &UsageLimit, now: Timestamp) -> String {
    let period = limit.minutes.map(|minutes| format!("{} ", rough(minutes.saturating_mul(60)))).unwrap_or_default();
    let reset = limit.resets_at.map(|at| format!(", which resets in {}", between(now, at))).unwrap_or_default();
    format!("Usage: {:.0}% of the {period}limit{reset}", limit.used_percent)
}

pub fn status(
    Status { activity, is_paused, session, readings, waiting, problem }: &Status<'_>,
    now: Timestamp,
) -> String {
    let activity = match activity {
        Activity::Idle => "Codex is idle.",
        Activity::Running => "A turn is running.",
        Activity::Desk => "A turn is running at the desk.",
        Activity::Compacting => "Codex is compacting the thread.",
    };
    let mut lines = Vec::from_iter(is_paused.then(|| explain(&paused())));
    lines.extend([activity.to_owned(), thread(session)]);
    lines.extend(readings.tuning.iter().map(model).chain(readings.context.map(context)));
    let standing = readings.limits.iter().filter(|limit| limit.resets_at.is_none_or(|at| at > now));
    lines.extend(standing.map(|limit| usage(limit, now)));
    lines.extend(waiting.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{what}: {number}")));
    lines.extend(problem.iter().map(|problem| format!("Problem: {}", explain(problem))));
    lines.join("\n")
}

/// `trouble` is what is wrong now, and its fix.
pub fn actor(name: &str, state: &str, queued: usize, restarts: u32, trouble: Option<(&str, &str)>) -> String {
    let mut parts = vec![format!("{name}: {state}")];
    parts.extend((queued > 0).then(|| format!("{queued} waiting")));
    parts.extend((restarts > 0).then(|| format!("{restarts} restart(s)")));
    parts.join(", ") + &trouble.map(|(what, fix)| format!(". {} {fix}", escape(what))).unwrap_or_default()
}

pub fn timeline(Timeline { steps, skipped }: &Timeline, now: Timestamp) -> String {
    let Some((began, _)) = steps.first() else { return "No turn has run in this session.".to_owned() };
    let line = |(at, step): &(Timestamp, String)| format!("{:7.2} s  {step}", at.duration_since(*began).as_secs_f64());
    let mut lines: Vec<String> = steps.iter().map(line).collect();
    if *skipped > 0 {
        lines.insert(MAX_STEPS / 2, format!("           ({skipped} more)"));
    }
    format!("The last turn began {} ago.\n\n{}", between(*began, now), fenced("", &reveal_hidden(&lines.join("\n"))))
}

fn numbered(entries: impl Iterator<Item = (String, bool)>) -> String {
    let line = |((text, is_present), number)| format!("{number}. {text}{}", if is_present { " ← here" } else { "" });
    entries.zip(1..).map(line).collect::<Vec<_>>().join("\n")
}

pub fn listing(threads: &[ListedThread], present: Option<&ThreadId>, now: Timestamp) -> String {
    if threads.is_empty() {
        return "Codex has no sessions yet.".to_owned();
    }
    let entry = |ListedThread { id, title, cwd, used_at }: &ListedThread| {
        let text = format!("“{}” in {}, {} ago", escape(title), escape(&folder_name(cwd)), between(*used_at, now));
        (text, Some(id) == present)
    };
    format!("{}\n\nGo on with `/resume 1`, and a prompt after it if you like.", numbered(threads.iter().map(entry)))
}

pub fn projects(folders: &[&Path], present: &Path) -> String {
    let entries = folders.iter().map(|folder| (format!("“{}”", escape(&folder_name(folder))), *folder == present));
    let hint =
        if folders.len() > 1 { "`/project 2` starts a session in one." } else { "Add more in `codex.projects`." };
    format!("{}\n\n{hint}", numbered(entries))
}
