//! A job's one turn, followed until it, its subagents and its commands have ended.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connection::{Connection, Notice};
use super::opening::Opened;
use super::{Caller, Job, STOP_GRACE, Update, stopped};
use crate::codex::server::client::Client;
use crate::codex::server::explain;
use crate::model::ids::{ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{TurnEnd, TurnItem};

struct Following<'a> {
    client: &'a Client,
    caller: &'a Caller,
    own: &'a ThreadId,
    notices: mpsc::UnboundedReceiver<Notice>,
    /// The job's thread and those of its subagents, each with its running turn.
    threads: HashMap<ThreadId, Option<TurnId>>,
    answers: Vec<String>,
    end: Option<TurnEnd>,
}

/// The answer, and whether the process is fit for further jobs.
pub async fn run(
    connection: &Connection,
    opened: &Opened,
    job: &Job,
    caller: &Caller,
) -> (Result<String, Problem>, bool) {
    let (client, own) = (&*connection.client, &opened.thread);
    let notices = connection.listen(own);
    let params = json!({
        "threadId": own,
        "input": [{ "type": "text", "text": job.prompt }],
        "additionalContext": opened.context(job.context.clone()),
        "sandboxPolicy": opened.policy(job.sandbox),
        "outputSchema": job.output_schema,
    });
    if let Err(problem) = caller.unless_gone(async {}).await {
        return (Err(problem), true);
    }
    if let Err(failure) = client.tell("turn/start", params).await {
        return (Err(failure.into()), false);
    }
    caller.tell(Update::Started(own.clone()));
    let mut turn = Following { client, caller, own, notices, threads: HashMap::new(), answers: Vec::new(), end: None };
    let answer = caller.unless_gone(turn.answer(job.output_schema.is_some())).await.flatten();
    let has_ended = timeout(STOP_GRACE, turn.end_everything()).await.is_ok_and(|ended| ended.is_ok());
    let is_signed_out = answer.as_ref().is_err_and(|problem| problem.code == "signed_out");
    (answer, has_ended && !is_signed_out)
}

impl Following<'_> {
    /// A turn can hold several answers. Joined, they would fit no schema.
    async fn answer(&mut self, is_last_enough: bool) -> Result<String, Problem> {
        loop {
            match &self.end {
                None => self.hear().await?,
                Some(TurnEnd::Completed) if is_last_enough => return Ok(self.answers.pop().unwrap_or_default()),
                Some(TurnEnd::Completed) => return Ok(self.answers.join("\n\n")),
                Some(TurnEnd::Interrupted) => return Err(stopped()),
                Some(TurnEnd::Failed(problem)) => return Err(problem.clone()),
            }
        }
    }

    async fn end_everything(&mut self) -> Result<(), Problem> {
        // Codex refuses to interrupt a turn before it has announced it.
        while self.end.is_none() && !self.threads.contains_key(self.own) {
            self.hear().await?;
        }
        while let Some((thread, turn)) =
            self.threads.iter().find_map(|(thread, turn)| Some((thread.clone(), turn.clone()?)))
        {
            // A refusal means that the turn has just ended by itself.
            let _ = self.client.interrupt(&thread, &turn).await;
            while self.threads[&thread].as_ref() == Some(&turn) {
                self.hear().await?;
            }
        }
        for thread in self.threads.keys() {
            let _ = self.client.end_commands(thread).await;
        }
        Ok(())
    }

    /// Takes in one notice. Safe to cancel.
    async fn hear(&mut self) -> Result<(), Problem> {
        let Some(Notice { method, thread_id, turn, item, error, will_retry }) = self.notices.recv().await else {
            return Err(self.client.next().await.err().unwrap_or_else(explain::unresponsive));
        };
        let is_own = thread_id == *self.own;
        match (method.as_str(), turn, error) {
            ("turn/started", Some(turn), _) => drop(self.threads.insert(thread_id, Some(turn.id))),
            ("turn/completed", Some(turn), _) => {
                self.threads.insert(thread_id, None);
                if is_own {
                    self.end = Some(turn.end());
                }
            }
            ("error", _, Some(error)) if will_retry => self.caller.tell(Update::Retrying(error.message)),
            ("item/started", ..) => describe(&item).into_iter().for_each(|step| self.caller.tell(Update::Step(step))),
            ("item/completed", ..) if is_own && item["type"] == "agentMessage" => {
                let text = item["text"].as_str().unwrap_or_default().to_owned();
                match TurnItem::said(text, item["phase"].as_str(), item["delivery"].as_str()) {
                    Some(TurnItem::Answer(text)) => self.answers.push(text),
                    Some(TurnItem::Commentary(text) | TurnItem::Interim(text)) => self.caller.tell(Update::Step(text)),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn describe(item: &Value) -> Option<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Some(match item["type"].as_str()? {
        "reasoning" => "Thinking".to_owned(),
        "commandExecution" => format!("Running {}", text(&item["command"])),
        "fileChange" => format!("Editing {}", text(&item["changes"][0]["path"])),
        "mcpToolCall" => format!("Calling {}", text(&item["tool"])),
        "webSearch" => "Searching the web".to_owned(),
        _ => return None,
    })
}
