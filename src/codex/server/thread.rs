//! One thread on an app-server: submitting turns, and reading its traffic as events.

use std::collections::HashMap;
use std::path::PathBuf;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::client::{Client, Incoming};
use super::requests::{self, Answers, Request};
use super::wire::{Identified, Item, Turn};
use crate::blocking;
use crate::codex::turn_error::TurnError;
use crate::codex::{Event, Failure, Thread};
use crate::model::approval::Decision;
use crate::model::ids::{RequestId, SubmissionId, ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{Submission, ThreadRecord, TurnRecord};
use crate::prompt::Prompt;

const TURNS_PER_PAGE: usize = 5;
const METHOD_NOT_FOUND: i32 = -32601;

pub struct ServerThread {
    client: Client,
    record: ThreadRecord,
    /// Patches under way, by item id.
    diffs: HashMap<String, String>,
    approvals: HashMap<RequestId, (Value, Answers)>,
    /// Subagents share the connection. Each has a thread of its own, and may have a turn running.
    subagents: HashMap<ThreadId, Option<TurnId>>,
    images: PathBuf,
    /// The next event, while its image is being saved.
    saving: Option<LocalBoxFuture<'static, Event>>,
}

/// The fields that the notifications of interest draw from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification {
    thread_id: ThreadId,
    turn_id: Option<TurnId>,
    turn: Option<Turn>,
    item: Option<Item>,
    request_id: Option<Value>,
    error: Option<TurnError>,
    #[serde(default)]
    will_retry: bool,
}

impl ServerThread {
    pub fn new(client: Client, record: ThreadRecord, images: PathBuf) -> Self {
        Self {
            client,
            record,
            diffs: HashMap::new(),
            approvals: HashMap::new(),
            subagents: HashMap::new(),
            images,
            saving: None,
        }
    }

    fn input(&self, id: &SubmissionId, prompt: &Prompt) -> Value {
        let sections =
            prompt.authority.iter().map(|(name, text)| (name.clone(), json!({ "kind": "application", "value": text })));
        let data =
            prompt.untrusted.iter().map(|(name, text)| (name.clone(), json!({ "kind": "untrusted", "value": text })));
        let images = prompt.images.iter().map(|path| json!({ "type": "localImage", "path": path }));
        let input: Vec<Value> = [json!({ "type": "text", "text": prompt.text })].into_iter().chain(images).collect();
        json!({
            "threadId": self.record.id,
            "clientUserMessageId": id,
            "input": input,
            "additionalContext": sections.chain(data).collect::<Map<_, _>>(),
        })
    }

    async fn interrupt_on(&self, thread: &ThreadId, turn: &TurnId) -> Result<(), Failure> {
        self.client.call::<IgnoredAny>("turn/interrupt", json!({ "threadId": thread, "turnId": turn })).await.map(drop)
    }

    /// Requests from subagents count too: nobody else would answer them.
    fn on_request(&mut self, id: Value, method: &str, params: &Value) -> Option<Event> {
        match requests::classify(method, params, &self.diffs) {
            Request::Approval(request, answers) => {
                let request_id = RequestId(id.to_string());
                self.approvals.insert(request_id.clone(), (id, answers));
                Some(Event::ApprovalRequested(request_id, request))
            }
            Request::Question(question, skip) => {
                self.client.send(&json!({ "id": id, "result": skip }));
                Some(Event::QuestionDeclined(question))
            }
            Request::Unknown => {
                log::warn!("Codex asked for {method}, which the bridge does not offer");
                self.client.send(&json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "not offered" } }));
                None
            }
        }
    }

    fn on_notification(&mut self, method: &str, notification: Notification) -> Option<Event> {
        let Notification { thread_id, turn_id, turn, item, request_id, error, will_retry } = notification;
        let is_ours = thread_id == self.record.id;
        let event = match (method, item) {
            ("serverRequest/resolved", _) => {
                let request = RequestId(request_id?.to_string());
                self.approvals.remove(&request);
                Event::RequestClosed(request)
            }
            ("error", _) => return will_retry.then_some(Event::Reconnecting(error?.message)),
            ("item/started", Some(Item::FileChange { id, changes })) => {
                self.diffs.insert(id, requests::unified_diff(&changes));
                Event::Progress
            }
            ("item/completed", Some(Item::FileChange { id, .. })) => {
                self.diffs.remove(&id);
                Event::Progress
            }
            ("item/completed", Some(Item::ImageGeneration(image))) if is_ours => {
                let (turn, folder) = (turn_id?, self.images.clone());
                let save = move || image.into_item(&folder).map_or(Event::Progress, |item| Event::Item(turn, item));
                self.saving = Some(Box::pin(blocking(save)));
                Event::Progress
            }
            ("item/completed", Some(item)) if is_ours => match item.into_turn_item(&self.images) {
                Some(item) => Event::Item(turn_id?, item),
                None => Event::Progress,
            },
            ("turn/started", _) if is_ours => Event::TurnStarted(turn?.id),
            ("turn/completed", _) if is_ours => turn.map(|turn| Event::TurnEnded(turn.id.clone(), turn.end()))?,
            ("turn/started" | "turn/completed", _) => {
                self.subagents.insert(thread_id, turn.map(|turn| turn.id).filter(|_| method == "turn/started"));
                Event::Progress
            }
            _ => Event::Progress,
        };
        Some(event)
    }

    fn translate(&mut self, Incoming { method, id, params }: Incoming) -> Option<Event> {
        match (method.as_str(), id) {
            (_, Some(id)) => self.on_request(id, &method, &serde_json::from_str(params.get()).unwrap_or_default()),
            (
                "turn/started"
                | "turn/completed"
                | "item/started"
                | "item/completed"
                | "serverRequest/resolved"
                | "error",
                _,
            ) => {
                let parsed = serde_json::from_str(params.get());
                self.on_notification(&method, parsed.inspect_err(|_| log::warn!("cannot read Codex's {method}")).ok()?)
            }
            // Deltas are most of the traffic, and are not worth parsing.
            _ => (method.starts_with("item/") || method == "thread/tokenUsage/updated").then_some(Event::Progress),
        }
    }
}

#[async_trait(?Send)]
impl Thread for ServerThread {
    fn record(&self) -> &ThreadRecord {
        &self.record
    }

    async fn find(&self, submission: &Submission) -> Result<Option<TurnRecord>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            data: Vec<Turn>,
            next_cursor: Option<String>,
        }
        let mut cursor = None;
        loop {
            let params = json!({
                "threadId": submission.thread,
                "itemsView": "full",
                "sortDirection": "desc",
                "limit": TURNS_PER_PAGE,
                "cursor": cursor,
            });
            let page: Page = self.client.call("thread/turns/list", params).await?;
            for turn in page.data {
                if turn.has_receipt(&submission.id) {
                    let images = self.images.clone();
                    return Ok(Some(blocking(move || turn.into_record(&images)).await));
                }
                if submission.after_turn.as_ref() == Some(&turn.id) {
                    return Ok(None);
                }
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(None);
            }
        }
    }

    async fn start(&mut self, id: &SubmissionId, prompt: &Prompt) -> Result<TurnId, Failure> {
        #[derive(Deserialize)]
        struct Started {
            turn: Identified<TurnId>,
        }
        Ok(self.client.call::<Started>("turn/start", self.input(id, prompt)).await?.turn.id)
    }

    async fn steer(&mut self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure> {
        let mut params = self.input(id, prompt);
        params["expectedTurnId"] = json!(turn);
        self.client.call::<IgnoredAny>("turn/steer", params).await.map(drop)
    }

    async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Failure> {
        self.interrupt_on(&self.record.id, turn).await
    }

    async fn end_leftovers(&mut self) -> Result<(), Failure> {
        let clean = |thread| json!({ "threadId": thread });
        for (thread, turn) in std::mem::take(&mut self.subagents) {
            // A subagent may have ended, or been unloaded, since we last heard of it.
            if let Some(turn) = turn {
                let _ = self.interrupt_on(&thread, &turn).await;
            }
            let _ = self.client.call::<IgnoredAny>("thread/backgroundTerminals/clean", clean(thread)).await;
        }
        self.client
            .call::<IgnoredAny>("thread/backgroundTerminals/clean", clean(self.record.id.clone()))
            .await
            .map(drop)
    }

    fn decide(&mut self, request: &RequestId, decision: Decision) {
        if let Some((id, Answers { approve, deny })) = self.approvals.remove(request) {
            self.client
                .send(&json!({ "id": id, "result": if decision == Decision::Approve { approve } else { deny } }));
        }
    }

    async fn next_event(&mut self) -> Result<Event, Problem> {
        if let Some(saving) = &mut self.saving {
            let event = saving.await;
            self.saving = None;
            return Ok(event);
        }
        loop {
            let incoming = self.client.next().await?;
            if let Some(event) = self.translate(incoming) {
                return Ok(event);
            }
        }
    }

    async fn close(self: Box<Self>) {
        self.client.close().await;
    }
}
