//! The owner's answers to the requests for approval that the chats show.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::evidence::{Approval, code_in, marks_in};
use crate::round::Round;
use crate::summary::{COMMANDS, REQUESTS};

#[derive(Default)]
pub struct Requests {
    /// The chats in which a request may show.
    pub expected_in: BTreeSet<usize>,
    /// The message whose request the owner leaves open for now.
    pub put_off: Option<usize>,
    /// By message, the code of the latest request that the owner has seen.
    pub seen: BTreeMap<usize, String>,
    /// The codes that the owner has answered, or never will.
    closed: BTreeSet<String>,
    pub approvals: Vec<Approval>,
    /// Its own, since requests come at moments that the seed does not fix.
    rng: Rng,
}

impl Requests {
    pub fn new(rng: Rng) -> Self {
        Self { rng, ..Self::default() }
    }
}

impl Round {
    /// Whether there was any to answer.
    pub fn answer_requests(&mut self) -> bool {
        let closed_before = self.requests.closed.len();
        for chat in self.requests.expected_in.clone() {
            let mut asking = None;
            for shown in self.chats[chat].provider.shown() {
                asking = marks_in(&shown.text).next().or(asking);
                let Some((message, code)) = asking.zip(code_in(&shown.text)) else { continue };
                self.requests.seen.insert(message, code.to_owned());
                if self.requests.put_off != Some(message) && self.requests.closed.insert(code.to_owned()) {
                    self.answer(chat, message, code);
                }
            }
        }
        self.requests.closed.len() > closed_before
    }

    fn answer(&mut self, chat: usize, message: usize, code: &str) {
        let approves = self.requests.rng.u8(..3) > 0;
        self.requests.approvals.extend(approves.then(|| self.marks.approval_of(message)));
        self.summary.add(REQUESTS, if approves { "approved in the chat" } else { "denied in the chat" }, 1);
        // A second word must change nothing.
        let afterthought = (self.requests.rng.u8(..3) == 0).then_some("/approve");
        for name in [if approves { "/approve" } else { "/deny" }].into_iter().chain(afterthought) {
            self.chats[chat].command(&format!("{name} {code}"));
            self.note(&format!("{name} {code} written for m{message}"));
            self.summary.add(COMMANDS, name, 1);
        }
    }

    /// The request that was put off gets a late answer or, if it `has_expired`, perhaps none.
    pub fn stop_putting_off(&mut self, has_expired: bool) {
        let Some(message) = self.requests.put_off.take() else { return };
        if has_expired
            && self.requests.rng.bool()
            && let Some(code) = self.requests.seen.get(&message)
        {
            self.requests.closed.insert(code.clone());
            self.summary.add(REQUESTS, "ignored", 1);
        }
    }
}
