//! What every call has in common: its deadline, progress, cancelling, result and log line.

use std::io::Write;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::MutexGuard;
use tokio::time::{Instant, sleep, sleep_until};

use super::failure::{self, TIMEOUT, UNREADABLE, invalid};
use super::{TIMEOUT_RULE, Tools, timeout_of};
use crate::codex::pool::{Job, Update};
use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::settings::Secrets;

/// Codex's own limit is a little higher.
const MAX_PROMPT_CHARS: usize = 1_000_000;
/// Some clients give up on a call that shows no progress for a minute.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub struct Call<'a> {
    tools: &'a Tools,
    name: &'static str,
    request: RequestContext<RoleServer>,
    began: Instant,
    steps: u32,
    /// For the log, so it never holds the prompt.
    summary: Value,
    session: Option<String>,
    place_in_line: Option<MutexGuard<'a, ()>>,
    /// Said after the text of the result, be that an answer or a failure.
    pub notes: Vec<String>,
}

/// A result for programs, and the same in words.
pub struct Answer<T>(pub T, pub String);

impl<'a> Call<'a> {
    pub fn new(tools: &'a Tools, name: &'static str, request: RequestContext<RoleServer>) -> Self {
        Self {
            tools,
            name,
            request,
            began: Instant::now(),
            steps: 0,
            summary: json!({}),
            session: None,
            place_in_line: None,
            notes: Vec::new(),
        }
    }

    /// Calls that go on with a session reach the pool in the order in which they came.
    pub async fn line_up(&mut self, session_id: Option<&str>) {
        if session_id.is_some() {
            self.place_in_line = Some(self.tools.preparing.lock().await);
        }
    }

    fn secrets(&self) -> &Secrets {
        &self.tools.options.launch.secrets
    }

    /// The session's id and Codex's answer.
    pub async fn run(&mut self, mut job: Job, timeout_ms: Option<u64>) -> Result<(String, String), Problem> {
        let timeout = timeout_ms.map_or(Some(self.tools.options.timeout), timeout_of);
        let timeout = timeout.ok_or_else(|| invalid(format!("`timeout_ms` must be {TIMEOUT_RULE}."), "Correct it."))?;
        let chars = job.prompt.chars().count();
        self.summary = json!({
            "cwd": job.cwd.as_ref().map(|cwd| cwd.display().to_string()),
            "sandbox": job.sandbox,
            "promptChars": chars,
            "timeoutMs": timeout.as_millis(),
        });
        if chars > MAX_PROMPT_CHARS {
            let message = format!("The prompt has {chars} characters, and the limit is {MAX_PROMPT_CHARS}.");
            return Err(invalid(message, "Split it, or name the files and let Codex read them."));
        }
        job.prompt = self.secrets().mask(&job.prompt);

        let mut run = self.tools.pool.start(job);
        self.place_in_line = None;
        let mut hindrance = String::new();
        let why_stopped = loop {
            let update = tokio::select! {
                update = run.next() => update,
                () = sleep(HEARTBEAT) => Update::Step("Still working".to_owned()),
                () = self.request.ct.cancelled() => break Problem::new("stopped", "The call was cancelled.", "None."),
                () = sleep_until(self.began + timeout) => {
                    let message = format!("Codex did not finish within {} ms.{hindrance}", timeout.as_millis());
                    break Problem::new(TIMEOUT, message, "Raise `timeout_ms` or CODEX_MCP_TIMEOUT_MS, or split the request.");
                }
            };
            match update {
                Update::Started(thread) => self.session = Some(thread.0),
                Update::Step(step) => self.report(&step).await,
                Update::Retrying(why) => {
                    hindrance = format!(" It had trouble reaching its model: {}", excerpt(&why));
                    self.report(&why).await;
                }
                Update::Ended(Ok(answer)) if answer.is_empty() => {
                    let fix = "Call again. If this goes on, update Codex and codex-bridge.";
                    return Err(Problem::new(UNREADABLE, "Codex ended its turn without an answer.", fix));
                }
                Update::Ended(answer) => return Ok((self.session.clone().unwrap_or_default(), answer?)),
            }
        };
        run.stop().await;
        Err(why_stopped)
    }

    async fn report(&mut self, step: &str) {
        if let Some(token) = self.request.meta.get_progress_token() {
            self.steps += 1;
            let message = excerpt(&self.secrets().mask(step));
            let progress = ProgressNotificationParam::new(token, self.steps.into()).with_message(message);
            let _ = self.request.peer.notify_progress(progress).await;
        }
    }

    pub fn finish<T: Serialize>(self, outcome: Result<Answer<T>, Problem>) -> CallToolResult {
        self.log(outcome.as_ref().err());
        let session = self.session.iter().map(|id| format!("session_id: {id}"));
        let notes = self.notes.iter().cloned().chain(session).collect::<Vec<_>>().join("\n");
        let blocks = |text: &str| {
            let texts = [text, &notes].into_iter().filter(|text| !text.is_empty());
            texts.map(|text| ContentBlock::text(self.secrets().mask(text))).collect()
        };
        match outcome {
            Ok(Answer(data, words)) => {
                let mut result = CallToolResult::success(blocks(&words));
                result.structured_content = Some(masked(json!(data), self.secrets()));
                result
            }
            // No structured content: some clients check it against the output schema even for a failure.
            Err(problem) => CallToolResult::error(blocks(&failure::in_words(&problem))),
        }
    }

    fn log(&self, problem: Option<&Problem>) {
        let line = json!({
            "ts": format!("{:.3}", jiff::Timestamp::now()),
            "tool": self.name,
            "durationMs": self.began.elapsed().as_millis(),
            "exitCode": u8::from(problem.is_some()),
            "errorClass": problem.map_or("OK", failure::class),
            "cause": problem.map(|problem| &problem.code),
            "argSummary": self.summary,
        });
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }
}

fn masked(value: Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => secrets.mask(&text).into(),
        Value::Array(values) => values.into_iter().map(|value| masked(value, secrets)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, masked(value, secrets))).collect(),
        other => other,
    }
}
