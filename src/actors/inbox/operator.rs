//! The operator's handle on messages that need attention, on requests, and on the audit trail.

use actix::Handler;

use super::{Inbox, Response, no_such_message, wake};
use crate::actors::store::{self, AuditEntry, AuditPage, Db, MessageRecord};
use crate::actors::{answers_with, respond};
use crate::model::approval::Approval;
use crate::model::ids::{ApprovalCode, MessageKey};
use crate::model::message::{MessageState, OPERATOR};
use crate::model::problem::Problem;

pub struct IsPaused;
pub struct ListAttention;
pub struct Retry(pub MessageKey);
pub struct Dismiss(pub MessageKey);
pub struct ListApprovals;
pub struct Respond(pub ApprovalCode, pub store::Response);

answers_with! {
    IsPaused => bool,
    ListAttention => Vec<MessageRecord>,
    Retry => MessageRecord,
    Dismiss => MessageRecord,
    ListApprovals => Vec<Approval>,
    Respond => Approval,
    AuditPage => Vec<AuditEntry>,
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
