//! The inbox actor: the one door through which the owner's events become rows.

mod commands;
mod triage;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Recipient, ResponseActFuture, fut};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::commands::Controls;
use super::health::Health;
use super::store::{self, AuditEntry, AuditPage, Db, MessageRecord, Store};
use super::supervision::supervised;
use super::{Drain, Wake, answers_with, respond};
use crate::fault;
use crate::model::approval::Approval;
use crate::model::ids::{ApprovalCode, MessageKey, random_hex};
use crate::model::message::{Body, Content, Conversation, Inbound, MAX_PROMPT_CHARS, MessageState, OPERATOR};
use crate::model::problem::Problem;
use crate::model::reply::{Reply, ReplyState};
use crate::settings::AuditSettings;

const HOUSEKEEPING: Duration = Duration::from_secs(3600);

pub struct Inbox {
    pub store: Store,
    /// Woken, in this order, after anything is admitted or decided.
    pub peers: Vec<Recipient<Wake>>,
    pub controls: Arc<Controls>,
    pub audit: AuditSettings,
    pub health: Health,
    pub draining: bool,
}

/// Events from a transport. `Ok` means that they are on disk and may be acknowledged.
pub struct Admit {
    /// Names the provider account, whose first start divides history from new messages.
    pub account: String,
    pub messages: Vec<Inbound>,
    /// The provider holds nothing older than these.
    pub caught_up: bool,
    /// Where to resume reading, stored in the same transaction.
    pub cursor: Option<String>,
}

/// A prompt or a command from an API caller.
pub struct Ask(pub String);

/// Waits for the message to be settled, or for an approval that is not among `known_approvals`.
pub struct AwaitAnswer {
    pub key: MessageKey,
    pub patience: Duration,
    /// `None` waits through approvals.
    pub known_approvals: Option<Vec<ApprovalCode>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub key: MessageKey,
    pub state: MessageState,
    /// Everything said to the caller so far.
    pub reply: String,
    pub problem: Option<Problem>,
    pub approvals: Vec<Approval>,
}

pub struct IsPaused;
pub struct ListAttention;
pub struct Retry(pub MessageKey);
pub struct Dismiss(pub MessageKey);
pub struct ListApprovals;
pub struct Respond(pub ApprovalCode, pub store::Response);

answers_with! {
    Admit => (),
    Ask => MessageKey,
    AwaitAnswer => Answer,
    IsPaused => bool,
    ListAttention => Vec<MessageRecord>,
    Retry => MessageRecord,
    Dismiss => MessageRecord,
    ListApprovals => Vec<Approval>,
    Respond => Approval,
    AuditPage => Vec<AuditEntry>,
}

type Response<T> = ResponseActFuture<Inbox, Result<T, Problem>>;

impl Actor for Inbox {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.health.ready();
        // A panic may have come between a commit and its wake-up.
        wake(&self.peers);
        let (store, audit) = (self.store.clone(), self.audit);
        context.spawn(fut::wrap_future(async move {
            loop {
                // The store reports its own failures, and the next round tries again.
                let _ = store.transact(move |db| db.forget_finished().and_then(|()| db.trim_audit(audit))).await;
                tokio::time::sleep(HOUSEKEEPING).await;
            }
        }));
    }
}

supervised!(Inbox);

fn wake(peers: &[Recipient<Wake>]) {
    peers.iter().for_each(|peer| peer.do_send(Wake));
}

fn no_such_message() -> Problem {
    Problem::new(
        "not_found",
        "There is no message with that key.",
        "`codex-bridge inbox` lists those that need attention.",
    )
}

impl Inbox {
    /// Commits `work`, whose inner error is the sender's mistake, and wakes the peers.
    fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> store::Result<Result<T, Problem>> + Send + 'static,
    ) -> Response<T> {
        let (store, peers, busy) = (self.store.clone(), self.peers.clone(), self.health.busy());
        respond(async move {
            let value = store.transact(work).await??;
            wake(&peers);
            drop(busy);
            Ok(value)
        })
    }

    fn read<T: Send + 'static>(&self, work: impl FnOnce(&Db<'_>) -> store::Result<T> + Send + 'static) -> Response<T> {
        let store = self.store.clone();
        respond(async move { store.transact(work).await })
    }

    fn triage(&self) -> Result<Arc<Controls>, Problem> {
        if self.draining {
            return Err(Problem::new("shutting_down", "The bridge is shutting down.", "Try again once it is back."));
        }
        Ok(self.controls.clone())
    }

    /// Applies `action` to a message that needs attention, and returns it as it then is.
    fn resolve(
        &self,
        key: MessageKey,
        action: fn(&Db<'_>, &MessageKey) -> store::Result<()>,
    ) -> Response<MessageRecord> {
        self.change(move |db| match db.message(&key)? {
            None => Ok(Err(no_such_message())),
            Some(MessageRecord { state: MessageState::Attention, .. }) => {
                action(db, &key)?;
                Ok(db.message(&key)?.ok_or_else(no_such_message))
            }
            Some(_) => Ok(Err(Problem::new(
                "wrong_state",
                "That message does not need attention, so nothing was done.",
                "`codex-bridge inbox` lists those that do.",
            ))),
        })
    }
}

impl Handler<Admit> for Inbox {
    type Result = Response<()>;

    fn handle(&mut self, batch: Admit, _: &mut Self::Context) -> Self::Result {
        if !batch.messages.is_empty() {
            fault::point("inbox.before_admit");
        }
        let triage = self.triage();
        self.change(move |db| match triage {
            Ok(triage) => triage.admit_batch(db, &batch).map(Ok),
            Err(problem) => Ok(Err(problem)),
        })
    }
}

impl Handler<Ask> for Inbox {
    type Result = Response<MessageKey>;

    fn handle(&mut self, Ask(text): Ask, _: &mut Self::Context) -> Self::Result {
        let triage = self.triage().and_then(|triage| match text.trim().chars().count() {
            0 => Err(Problem::new("invalid_request", "The prompt is empty.", "Send some text.")),
            1..=MAX_PROMPT_CHARS => Ok(triage),
            _ => Err(Problem::new(
                "too_large",
                format!("The prompt is longer than {MAX_PROMPT_CHARS} characters."),
                "Put the material in a file and give Codex its path.",
            )),
        });
        let key = MessageKey(random_hex::<32>());
        let conversation = Conversation::of_caller(&key);
        let message = Inbound { key, conversation, sent_at: None, body: Body::Written(Content::plain(text)) };
        self.change(move |db| match triage {
            Ok(triage) => triage.admit_now(db, &message).map(|()| Ok(message.key)),
            Err(problem) => Ok(Err(problem)),
        })
    }
}

fn read_answer(db: &Db<'_>, key: &MessageKey) -> store::Result<Option<Answer>> {
    let Some(message) = db.message(key)?.filter(|message| message.conversation.is_caller()) else { return Ok(None) };
    let replies: Vec<String> =
        db.replies_in(&message.conversation, ReplyState::Sent)?.iter().map(Reply::as_text).collect();
    let mut approvals = db.waiting_approvals()?;
    // Any of its session's holds up this message, whether in its own turn or in one before it.
    approvals.retain(|approval| Some(approval.session) == message.session);
    Ok(Some(Answer {
        key: message.key,
        state: message.state,
        reply: replies.join("\n\n"),
        problem: message.problem,
        approvals,
    }))
}

impl Handler<AwaitAnswer> for Inbox {
    type Result = Response<Answer>;

    fn handle(
        &mut self,
        AwaitAnswer { key, patience, known_approvals }: AwaitAnswer,
        _: &mut Self::Context,
    ) -> Self::Result {
        let store = self.store.clone();
        let has_news = move |answer: &Answer| {
            let is_new =
                |approval: &Approval| known_approvals.as_ref().is_some_and(|known| !known.contains(&approval.code));
            matches!(answer.state, MessageState::Completed | MessageState::Attention)
                || answer.approvals.iter().any(is_new)
        };
        respond(async move {
            let answer =
                store.watch(patience, move |db| read_answer(db, &key), |answer| answer.as_ref().is_none_or(&has_news));
            answer.await?.ok_or_else(no_such_message)
        })
    }
}

impl Handler<IsPaused> for Inbox {
    type Result = Response<bool>;

    fn handle(&mut self, _: IsPaused, _: &mut Self::Context) -> Self::Result {
        self.read(|db| db.is_paused())
    }
}

impl Handler<ListAttention> for Inbox {
    type Result = Response<Vec<MessageRecord>>;

    fn handle(&mut self, _: ListAttention, _: &mut Self::Context) -> Self::Result {
        self.read(|db| db.attention_list())
    }
}

impl Handler<Retry> for Inbox {
    type Result = Response<MessageRecord>;

    fn handle(&mut self, Retry(key): Retry, _: &mut Self::Context) -> Self::Result {
        self.resolve(key, |db, key| db.retry(key))
    }
}

impl Handler<Dismiss> for Inbox {
    type Result = Response<MessageRecord>;

    fn handle(&mut self, Dismiss(key): Dismiss, _: &mut Self::Context) -> Self::Result {
        self.resolve(key, |db, key| db.complete(key))
    }
}

impl Handler<ListApprovals> for Inbox {
    type Result = Response<Vec<Approval>>;

    fn handle(&mut self, _: ListApprovals, _: &mut Self::Context) -> Self::Result {
        self.read(|db| db.waiting_approvals())
    }
}

impl Handler<Respond> for Inbox {
    type Result = Response<Approval>;

    fn handle(&mut self, Respond(code, response): Respond, _: &mut Self::Context) -> Self::Result {
        self.change(move |db| db.respond(&code, &response, OPERATOR))
    }
}

impl Handler<AuditPage> for Inbox {
    type Result = Response<Vec<AuditEntry>>;

    fn handle(&mut self, page: AuditPage, _: &mut Self::Context) -> Self::Result {
        self.read(move |db| db.audit_page(&page))
    }
}

impl Handler<Drain> for Inbox {
    type Result = ();

    fn handle(&mut self, _: Drain, _: &mut Self::Context) {
        self.draining = true;
    }
}
