//! The operator, who works through the API while the bridge comes and goes. They see one reply through before
//! they turn to the next, since the bridge lets later replies pass one that is uncertain.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{JoinHandle, sleep};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use testkit::PATIENCE;
use testkit::bridge::Bridge;

use crate::evidence::{Approval, Release, Review, code_in, marks_in};
use crate::owner::{Chat, Fake};
use crate::script::Marks;
use crate::summary::{REQUESTS, REVIEWS, Summary};

const POLL: Duration = Duration::from_millis(40);

/// All that the operator did.
#[derive(Default)]
pub struct Account {
    /// By chat.
    pub reviews: BTreeMap<&'static str, Review>,
    pub approvals: Vec<Approval>,
    pub summary: Summary,
}

pub struct Shift {
    is_over: Arc<AtomicBool>,
    thread: JoinHandle<Account>,
}

impl Shift {
    pub fn begin(bridge: &Bridge, chats: &[Chat], is_reviewed: bool, rng: Rng) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let mut operator = Operator {
            api: Api { port: bridge.port(), token: bridge.token(), is_over: is_over.clone() },
            chats: chats.iter().map(|chat| chat.provider.clone()).collect(),
            marks: Marks::of(bridge),
            is_reviewed,
            rng,
            account: Account::default(),
        };
        let work = move || {
            while operator.take_next().is_some() {}
            operator.account
        };
        Self { is_over, thread: std::thread::spawn(work) }
    }

    /// `None` if the API gave an answer that it should not have.
    pub fn end(self) -> Option<Account> {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.join().ok()
    }
}

struct Api {
    port: u16,
    token: String,
    is_over: Arc<AtomicBool>,
}

impl Api {
    /// `None` if the bridge was away, or died before it answered.
    fn call(&self, method: &str, path: &str) -> Option<Value> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}{path}", self.port))
            .header("authorization", format!("Bearer {}", self.token));
        let body = if path.ends_with("/send") { r#"{"confirm":true}"# } else { "" };
        let agent = ureq::Agent::from(config.timeout_global(Some(PATIENCE)).build());
        let mut response = agent.run(request.body(body).unwrap()).ok()?;
        let answer = response.body_mut().read_to_string().ok()?;
        // 409 says that the reply or the request was closed in the meantime.
        assert!(matches!(response.status().as_u16(), 200 | 409), "{path}: {answer}");
        Some(serde_json::from_str(&answer).unwrap())
    }

    /// Until the bridge answers. `None` once the shift is over.
    fn insist(&self, method: &str, path: &str) -> Option<Value> {
        while !self.is_over.load(Ordering::Relaxed) {
            if let answer @ Some(_) = self.call(method, path) {
                return answer;
            }
            sleep(POLL);
        }
        None
    }

    fn waiting_replies(&self) -> Option<Vec<Value>> {
        Some(self.insist("GET", "/pending")?["pending"].as_array().unwrap().clone())
    }
}

/// Its steps give `None` once the shift is over.
struct Operator {
    api: Api,
    chats: Vec<Fake>,
    marks: Marks,
    is_reviewed: bool,
    rng: Rng,
    account: Account,
}

impl Operator {
    fn take_next(&mut self) -> Option<()> {
        // In full mode only a request that did not arrive is taken up, since it would hold up every turn.
        let is_theirs = |reply: &Value| self.is_reviewed || reply["kind"] == "approval";
        let Some(reply) = self.api.waiting_replies()?.into_iter().find(is_theirs) else {
            sleep(if self.is_reviewed { POLL } else { POLL * 6 });
            return Some(());
        };
        let (id, text) = (reply["id"].as_u64().unwrap(), reply["text"].as_str().unwrap());
        let chat = self.chats.iter().find(|chat| reply["conversation"]["transport"] == chat.terms().name);
        let chat = chat.unwrap().clone();
        match marks_in(text).next().zip(code_in(text)) {
            Some((message, code)) if !self.is_reviewed || self.rng.bool() => {
                self.decide(message, code)?;
                // That withdraws it, unless the request had closed while it was being sent.
                self.discard(id)
            }
            None if reply["kind"] == "answer" && self.rng.u8(..10) == 0 => {
                self.review_of(&chat).withheld.push(text.to_owned());
                self.account.summary.add(REVIEWS, "discarded unsent", 1);
                self.discard(id)
            }
            _ => self.see_through(&chat, id, text),
        }
    }

    fn review_of(&mut self, chat: &Fake) -> &mut Review {
        self.account.reviews.entry(chat.terms().name).or_default()
    }

    fn decide(&mut self, message: usize, code: &str) -> Option<()> {
        let approves = self.rng.u8(..3) > 0;
        self.account.approvals.extend(approves.then(|| self.marks.approval_of(message)));
        self.account.summary.add(REQUESTS, if approves { "approved by the API" } else { "denied by the API" }, 1);
        self.api.insist("POST", &format!("/approvals/{code}/{}", if approves { "approve" } else { "deny" })).map(drop)
    }

    fn discard(&self, id: u64) -> Option<()> {
        self.api.insist("POST", &format!("/pending/{id}/discard")).map(drop)
    }

    /// Confirms the reply until it is sent, unless the chat shows that an uncertain send did arrive.
    fn see_through(&mut self, chat: &Fake, id: u64, text: &str) -> Option<()> {
        let (earlier, last_word) = (chat.shown().len(), text.split_whitespace().next_back().unwrap().trim_matches('`'));
        while !self.confirm(chat, id, text) {
            let is_uncertain = self.api.waiting_replies()?.iter().any(|it| it["id"] == id && it["state"] == "unknown");
            if is_uncertain && chat.shown()[earlier..].iter().any(|shown| shown.text.contains(last_word)) {
                self.account.summary.add(REVIEWS, "discarded as uncertain, and found in the chat", 1);
                return self.discard(id);
            }
        }
        Some(())
    }

    /// Once, or twice at the same time. Whether the reply is done with.
    fn confirm(&mut self, chat: &Fake, id: u64, text: &str) -> bool {
        let release = Release { reply: id, text: text.to_owned(), shown_before: chat.shown().len() };
        let (times, path) = (if self.rng.u8(..4) == 0 { 2 } else { 1 }, format!("/pending/{id}/send"));
        let answers: Vec<Option<Value>> = std::thread::scope(|scope| {
            let calls = Vec::from_iter((0..times).map(|_| scope.spawn(|| self.api.call("POST", &path))));
            calls.into_iter().map(|call| call.join().unwrap()).collect()
        });
        for answer in &answers {
            let (outcome, may_have_released) = match answer {
                None => ("confirmed, and cut off by a kill", true),
                Some(answer) if answer["already_confirmed"] == false => ("confirmed", true),
                Some(_) => ("confirmed, to no effect", false),
            };
            self.review_of(chat).releases.extend(may_have_released.then(|| release.clone()));
            self.account.summary.add(REVIEWS, outcome, 1);
        }
        answers.iter().flatten().any(|answer| answer["state"] == "sent" || answer["ok"] == false)
    }
}
