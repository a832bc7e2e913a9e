//! One thread on an app-server: submitting turns, and reading them back.

use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Client;
use super::explain;
use super::policy::{Ceiling, OwnerConfig};
use super::traffic::{Pending, Traffic};
use super::wire::{Identified, Page, Turn};
use crate::blocking;
use crate::codex::{self, Event, Failure, Reach, Thread};
use crate::model::approval::Verdict;
use crate::model::ids::{RequestId, SubmissionId, ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::tuning::Tuning;
use crate::model::turn::{Submission, ThreadRecord, TurnRecord};
use crate::prompt::Prompt;

const TURNS_PER_PAGE: usize = 5;

pub struct ServerThread {
    client: Client,
    record: ThreadRecord,
    traffic: Traffic,
    images: PathBuf,
    host: Host,
}

pub enum Host {
    /// Our own, and what it was started under.
    Child(OwnerConfig),
    Shared(Ceiling),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminal {
    item_id: String,
    process_id: String,
}

impl ServerThread {
    pub fn new(client: Client, record: ThreadRecord, images: PathBuf, host: Host, under_way: Option<Turn>) -> Self {
        let traffic = Traffic::new(&record, matches!(host, Host::Shared(_)), under_way);
        Self { client, record, traffic, images, host }
    }

    fn input(&self, id: &SubmissionId, prompt: &Prompt) -> Value {
        let images = prompt.images.iter().map(|path| json!({ "type": "localImage", "path": path }));
        let input: Vec<Value> = [json!({ "type": "text", "text": prompt.text })].into_iter().chain(images).collect();
        json!({
            "threadId": self.record.id,
            "clientUserMessageId": id,
            "input": input,
            "additionalContext": super::wire::context(prompt),
        })
    }

    async fn terminals(&self, thread: &ThreadId) -> Result<Vec<Terminal>, Failure> {
        Ok(self
            .client
            .call::<Page<Terminal>>("thread/backgroundTerminals/list", json!({ "threadId": thread }))
            .await?
            .data)
    }

    /// The newest turn that `is_wanted`, looking no further back than `oldest`.
    async fn search(
        &self,
        thread: &ThreadId,
        oldest: Option<&TurnId>,
        is_wanted: impl Fn(&Turn) -> bool,
    ) -> Result<Option<Turn>, Failure> {
        let mut params =
            json!({ "threadId": thread, "itemsView": "full", "sortDirection": "desc", "limit": TURNS_PER_PAGE });
        loop {
            let page: Page<Turn> = self.client.call("thread/turns/list", params.clone()).await?;
            if let Some(turn) = page.data.into_iter().find(|turn| is_wanted(turn) || oldest == Some(&turn.id)) {
                return Ok(Some(turn).filter(is_wanted));
            }
            let Some(cursor) = page.next_cursor else { return Ok(None) };
            params["cursor"] = json!(cursor);
        }
    }

    async fn record_of(&self, turn: Turn) -> TurnRecord {
        let images = self.images.clone();
        blocking(move || turn.into_record(&images)).await
    }

    /// Safe to cancel: it changes nothing that a second try would not.
    async fn work_out(&self, pending: &Pending) -> Result<Vec<Event>, Problem> {
        let (turn, items) = match pending {
            Pending::Ready(_) => return Ok(Vec::new()),
            Pending::Image(turn, image) => {
                let (image, folder) = (image.clone(), self.images.clone());
                (turn, Vec::from_iter(blocking(move || image.into_item(&folder)).await))
            }
            Pending::Backfill(turn) => match self.search(&self.record.id, None, |listed| listed.id == *turn).await? {
                Some(listed) => (turn, self.record_of(listed).await.items),
                None => (turn, Vec::new()),
            },
        };
        Ok(items.into_iter().map(|item| Event::Item(turn.clone(), item)).collect())
    }
}

fn still_running() -> Problem {
    Problem::new(codex::UNFINISHED, "A turn is still running on Codex's shared server.", "Wait until it ends.")
}

#[async_trait(?Send)]
impl Thread for ServerThread {
    fn record(&self) -> &ThreadRecord {
        &self.record
    }

    fn reach(&self) -> Reach {
        match self.host {
            Host::Child(_) => Reach::Child,
            Host::Shared(_) => Reach::SharedServer,
        }
    }

    async fn find(&self, submission: &Submission) -> Result<Option<TurnRecord>, Failure> {
        let has_receipt = |turn: &Turn| turn.has_receipt(&submission.id);
        let is_running = self.reach() == Reach::SharedServer && self.traffic.open_turn.is_some();
        match self.search(&submission.thread, submission.after_turn.as_ref(), has_receipt).await? {
            Some(turn) if !turn.is_under_way() => Ok(Some(self.record_of(turn).await)),
            // A running turn may also hold a steer that it has not saved yet.
            _ if is_running => Err(Failure::Lost(still_running())),
            Some(_) => Err(Failure::Lost(codex::reconnect())),
            None => Ok(None),
        }
    }

    async fn rejoin(&mut self, submission: &Submission) -> Result<TurnId, Failure> {
        let open = self.traffic.open_turn.clone().ok_or_else(|| Failure::Lost(codex::reconnect()))?;
        let has_taken_it = |turn: &Turn| turn.id == open && turn.has_receipt(&submission.id);
        match self.search(&self.record.id, Some(&open), has_taken_it).await? {
            Some(turn) => Ok(self.traffic.our_turn.insert(turn.id).clone()),
            None => Err(Failure::NotNow(still_running())),
        }
    }

    async fn prepare(&mut self, is_steer: bool) -> Result<(), Failure> {
        if is_steer {
            return Ok(());
        }
        if self.traffic.open_turn.is_some() {
            return Err(Failure::NotNow(still_running()));
        }
        let Host::Child(config) = &mut self.host else { return Ok(()) };
        // The next connection takes up a new policy, or holds the turn for a broken config.
        config
            .still_stands(&self.client)
            .await
            .unwrap_or(false)
            .then_some(())
            .ok_or_else(|| Failure::Lost(codex::reconnect()))
    }

    async fn start(&mut self, id: &SubmissionId, prompt: &Prompt, tuning: Option<&Tuning>) -> Result<TurnId, Failure> {
        #[derive(Deserialize)]
        struct Started {
            turn: Identified<TurnId>,
        }
        let mut params = self.input(id, prompt);
        if let Some(Tuning { model, effort }) = tuning {
            (params["model"], params["effort"]) = (json!(model), json!(effort));
        }
        if let Host::Shared(ceiling) = self.host {
            ceiling.impose(&mut params, self.traffic.sandbox);
        }
        match self.client.call("turn/start", params).await {
            Err(Failure::Refused(refusal)) if explain::means_thread_is_busy(&refusal) => {
                Err(Failure::NotNow(still_running()))
            }
            started => started.map(|Started { turn }| turn.id),
        }
    }

    async fn steer(&mut self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure> {
        let mut params = self.input(id, prompt);
        params["expectedTurnId"] = json!(turn);
        self.client.tell("turn/steer", params).await
    }

    async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Failure> {
        self.client.interrupt(&self.record.id, turn).await
    }

    async fn compact(&mut self) -> Result<(), Failure> {
        self.client.tell_of("thread/compact/start", &self.record.id).await
    }

    async fn has_leftovers(&self) -> Result<bool, Failure> {
        for (thread, turn) in &self.traffic.subagents {
            if turn.is_some() || self.terminals(thread).await.is_ok_and(|terminals| !terminals.is_empty()) {
                return Ok(true);
            }
        }
        Ok(!self.terminals(&self.record.id).await?.is_empty())
    }

    async fn end_leftovers(&mut self) -> Result<(), Failure> {
        for (thread, turn) in &self.traffic.subagents {
            // A subagent may have ended, or been unloaded, since we last heard of it.
            if let Some(turn) = turn {
                let _ = self.client.interrupt(thread, turn).await;
            }
            if turn.is_some() || self.reach() == Reach::Child {
                let _ = self.client.end_commands(thread).await;
            }
        }
        let thread = &self.record.id;
        if self.reach() == Reach::Child {
            return self.client.end_commands(thread).await;
        }
        // What earlier turns left running, such as a server, is the desk's.
        for terminal in self.terminals(thread).await?.iter().filter(|it| self.traffic.commands.contains(&it.item_id)) {
            let params = json!({ "threadId": thread, "processId": terminal.process_id });
            self.client.tell("thread/backgroundTerminals/terminate", params).await?;
        }
        Ok(())
    }

    fn decide(&mut self, request: &RequestId, verdict: &Verdict) {
        self.traffic.decide(&self.client, request, verdict);
    }

    async fn next_event(&mut self) -> Result<Event, Problem> {
        loop {
            let Some(next) = self.traffic.pending.front() else {
                let incoming = self.client.next().await?;
                self.traffic.take(&self.client, incoming);
                continue;
            };
            let worked_out = self.work_out(next).await?;
            if let Some(Pending::Ready(event)) = self.traffic.pending.pop_front() {
                return Ok(event);
            }
            worked_out.into_iter().rev().for_each(|event| self.traffic.pending.push_front(Pending::Ready(event)));
        }
    }

    async fn close(self: Box<Self>) {
        self.client.close().await;
    }
}
