//! What an app-server says about one thread and its subagents, as a queue of events.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, Incoming};
use super::policy::SandboxPolicy;
use super::requests::{self, Answers, Request};
use super::wire::{Item, RateLimits, TokenUsage, Turn};
use crate::codex::Event;
use crate::codex::images::GeneratedImage;
use crate::codex::turn_error::TurnError;
use crate::model::approval::Verdict;
use crate::model::ids::{RequestId, ThreadId, TurnId};
use crate::model::readings::Reading;
use crate::model::tuning::Tuning;
use crate::model::turn::{Sandbox, ThreadRecord};

/// Deltas are most of the traffic, and are not worth parsing.
const OF_INTEREST: &[&str] = &[
    "turn/started",
    "turn/completed",
    "turn/diff/updated",
    "item/started",
    "item/completed",
    "serverRequest/resolved",
    "thread/tokenUsage/updated",
    "thread/settings/updated",
    "account/rateLimits/updated",
    "error",
];

/// The fields that the notifications of interest draw from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification {
    thread_id: Option<ThreadId>,
    turn_id: Option<TurnId>,
    turn: Option<Turn>,
    item: Option<Item>,
    request_id: Option<Value>,
    error: Option<TurnError>,
    #[serde(default)]
    will_retry: bool,
    diff: Option<String>,
    token_usage: Option<TokenUsage>,
    rate_limits: Option<RateLimits>,
    thread_settings: Option<ThreadSettings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadSettings {
    sandbox_policy: SandboxPolicy,
    #[serde(flatten)]
    tuning: Tuning,
}

/// An event, or what has to be done first to have it.
pub enum Pending {
    Ready(Event),
    Image(TurnId, GeneratedImage),
    /// The items of a turn that was joined midway are yet to be read.
    Backfill(TurnId),
}

pub struct Traffic {
    thread: ThreadId,
    /// On the shared server, other threads and another person at the desk use the connection too.
    is_shared: bool,
    /// The desk can change it at any time.
    pub sandbox: Sandbox,
    pub pending: VecDeque<Pending>,
    pub open_turn: Option<TurnId>,
    /// The last turn that has saved a message of ours.
    pub our_turn: Option<TurnId>,
    joined_turn: Option<TurnId>,
    /// The item ids of the latest turn's commands.
    pub commands: HashSet<String>,
    /// Each has a thread of its own, and may have a turn running.
    pub subagents: HashMap<ThreadId, Option<TurnId>>,
    /// Patches under way, by item id.
    diffs: HashMap<String, String>,
    requests: HashMap<RequestId, (Value, Answers)>,
}

impl Traffic {
    pub fn new(thread: &ThreadRecord, is_shared: bool, under_way: Option<Turn>) -> Self {
        let joined = under_way.as_ref().map(|turn| turn.id.clone());
        let mut traffic = Self {
            thread: thread.id.clone(),
            is_shared,
            sandbox: thread.sandbox,
            pending: joined.iter().map(|turn| Pending::Ready(Event::TurnStarted(turn.clone()))).collect(),
            open_turn: joined.clone(),
            our_turn: None,
            joined_turn: joined,
            commands: HashSet::new(),
            subagents: HashMap::new(),
            diffs: HashMap::new(),
            requests: HashMap::new(),
        };
        under_way.iter().flat_map(|turn| &turn.items).for_each(|item| traffic.track(item, false));
        traffic
    }

    pub fn take(&mut self, client: &Client, Incoming { method, id, params }: Incoming) {
        if let Some(id) = id {
            self.on_request(client, id, &method, &serde_json::from_str(params.get()).unwrap_or_default());
        } else if OF_INTEREST.contains(&method.as_str()) {
            match serde_json::from_str(params.get()) {
                Ok(notification) => drop(self.on_notification(&method, notification)),
                Err(_) => log::warn!("cannot read Codex's {method}"),
            }
        } else if method.starts_with("item/") {
            self.emit(Event::Progress);
        }
    }

    pub fn decide(&mut self, client: &Client, request: &RequestId, verdict: &Verdict) {
        if let Some((id, answers)) = self.requests.remove(request) {
            client.send(&json!({ "id": id, "result": answers.result(verdict) }));
        }
    }

    fn emit(&mut self, event: Event) {
        self.pending.push_back(Pending::Ready(event));
    }

    fn concerns_us(&self, thread: &ThreadId) -> bool {
        !self.is_shared || *thread == self.thread || self.subagents.contains_key(thread)
    }

    /// Requests from subagents count too: nobody else may be there to answer them.
    fn on_request(&mut self, client: &Client, id: Value, method: &str, params: &Value) {
        if !self.concerns_us(&ThreadId(params["threadId"].as_str().unwrap_or_default().to_owned())) {
            return;
        }
        let is_ours_to_refuse = !self.is_shared || (self.our_turn.is_some() && self.our_turn == self.open_turn);
        match requests::classify(method, params, &self.diffs) {
            Request::ForOwner(request, answers) => {
                let request_id = RequestId(id.to_string());
                if self.requests.insert(request_id.clone(), (id, answers)).is_none() {
                    self.emit(Event::ApprovalRequested(request_id, request));
                }
            }
            Request::Unfit(question, skip) => {
                if is_ours_to_refuse {
                    client.send(&json!({ "id": id, "result": skip }));
                }
                self.emit(Event::QuestionUnfit { question, is_declined: is_ours_to_refuse });
            }
            // The terminal may offer it.
            Request::Unknown if self.is_shared => {}
            Request::Unknown => {
                log::warn!("Codex asked for {method}, which the bridge does not offer");
                client.refuse(&id);
            }
        }
    }

    /// `None` if it is of no concern, or lacks a field.
    fn on_notification(&mut self, method: &str, notification: Notification) -> Option<()> {
        if let Some(limits) = notification.rate_limits {
            self.emit(Event::Reading(Reading::Limits(limits.into())));
            return Some(());
        }
        let thread = notification.thread_id.filter(|thread| self.concerns_us(thread))?;
        let event = match method {
            "serverRequest/resolved" => {
                let request = RequestId(notification.request_id?.to_string());
                self.requests.remove(&request);
                Event::RequestClosed(request)
            }
            "error" => Event::Reconnecting(notification.error.filter(|_| notification.will_retry)?.message),
            "item/started" | "item/completed" => {
                let (item, has_ended) = (notification.item?, method == "item/completed");
                self.track(&item, has_ended);
                if thread == self.thread {
                    self.on_item(notification.turn_id?, item, has_ended);
                }
                Event::Progress
            }
            "turn/started" | "turn/completed" if thread != self.thread => {
                self.subagents.insert(thread, notification.turn.filter(Turn::is_under_way).map(|turn| turn.id));
                Event::Progress
            }
            _ if thread != self.thread => Event::Progress,
            "turn/started" => {
                let turn = notification.turn.filter(|turn| self.open_turn.as_ref() != Some(&turn.id))?;
                self.commands.clear();
                Event::TurnStarted(self.open_turn.insert(turn.id).clone())
            }
            "turn/completed" => {
                let turn = notification.turn?;
                self.open_turn.take_if(|open| *open == turn.id);
                self.pending.extend(self.joined_turn.take_if(|joined| *joined == turn.id).map(Pending::Backfill));
                Event::TurnEnded(turn.id.clone(), turn.end())
            }
            "turn/diff/updated" => Event::Reading(Reading::Diff(notification.diff?)),
            "thread/tokenUsage/updated" => Event::Reading(Reading::Context(notification.token_usage?.into())),
            _ => {
                // On our own child, a change only echoes what the chat chose.
                let ThreadSettings { sandbox_policy, tuning } =
                    notification.thread_settings.filter(|_| self.is_shared)?;
                self.sandbox = sandbox_policy.into();
                Event::Reading(Reading::Tuning(tuning))
            }
        };
        self.emit(event);
        Some(())
    }

    fn track(&mut self, item: &Item, has_ended: bool) {
        match item {
            Item::FileChange { id, .. } if has_ended => drop(self.diffs.remove(id)),
            Item::FileChange { id, changes } => drop(self.diffs.insert(id.clone(), requests::unified_diff(changes))),
            Item::CommandExecution { id, .. } if !has_ended => drop(self.commands.insert(id.clone())),
            Item::SubAgentActivity { agent_thread_id } => self.adopt(std::slice::from_ref(agent_thread_id)),
            Item::CollabAgentToolCall { receiver_thread_ids } => self.adopt(receiver_thread_ids),
            _ => {}
        }
    }

    fn adopt(&mut self, subagents: &[ThreadId]) {
        for subagent in subagents.iter().filter(|subagent| **subagent != self.thread) {
            self.subagents.entry(subagent.clone()).or_default();
        }
    }

    fn on_item(&mut self, turn: TurnId, item: Item, has_ended: bool) {
        if let Some(action) = item.action(has_ended) {
            self.emit(Event::Reading(Reading::Action(action)));
        }
        if !has_ended {
            return;
        }
        if item.receipt().is_some() {
            self.our_turn = Some(turn.clone());
        } else if self.joined_turn.as_ref() == Some(&turn) {
            return;
        }
        if matches!(&item, Item::AgentMessage { questions: Some(questions), .. } if !questions.is_empty()) {
            self.emit(Event::Wondering(turn.clone()));
        }
        match item {
            Item::ImageGeneration(image) => self.pending.push_back(Pending::Image(turn, image)),
            // Only an image needs the folder.
            item => {
                self.pending.extend(item.into_turn_item(Path::new("")).map(|it| Pending::Ready(Event::Item(turn, it))))
            }
        }
    }
}
