//! The review actor: the gate before the outbox, and the operator's handle on what waits there.

use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Recipient, ResponseActFuture, fut};

use super::health::Health;
use super::store::{self, Confirmation, Db, ReplyChoice, Store};
use super::supervision::supervised;
use super::transports::Gesture;
use super::{Wake, answers_with, respond};
use crate::fault;
use crate::model::ids::ReplyId;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::{MAX_REPLY_BYTES, Mode, Reply, ReplyState};

/// How long a confirmation waits to report how the send went.
const CONFIRM_PATIENCE: Duration = Duration::from_secs(10);

pub struct Review {
    pub store: Store,
    pub mode: Mode,
    pub outbox: Recipient<Wake>,
    pub gestures: Recipient<Gesture>,
    pub health: Health,
}

/// Replies that are pending, failed or unknown.
pub struct ListPending;
pub struct Find(pub ReplyId);
pub struct Confirm(pub ReplyChoice);
pub struct Edit(pub ReplyId, pub String);
pub struct Discard(pub ReplyId);

/// Forwarding of answers to turns typed at the desk. Each is answered with where they now go.
pub enum Relay {
    Show,
    Arm { transport: Option<String> },
    Disarm,
}

answers_with! {
    Relay => Option<Conversation>,
    ListPending => Vec<Reply>,
    Find => Reply,
    Confirm => Confirmation,
    Edit => Reply,
    Discard => Reply,
}

type Response<T> = ResponseActFuture<Review, Result<T, Problem>>;

impl Actor for Review {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.health.ready();
        context.notify(Wake);
    }
}

supervised!(Review);

impl Review {
    /// Commits `work`, whose inner error is the operator's mistake, and looks at the queue again.
    fn change<T: Send + 'static, W>(
        &self,
        context: &Context<Self>,
        work: W,
    ) -> impl Future<Output = Result<T, Problem>> + use<T, W>
    where
        W: FnOnce(&Db<'_>) -> store::Result<Result<T, Problem>> + Send + 'static,
    {
        let (store, address, busy) = (self.store.clone(), context.address(), self.health.busy());
        async move {
            let value = store.transact(work).await??;
            address.do_send(Wake);
            drop(busy);
            Ok(value)
        }
    }
}

impl Handler<Wake> for Review {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        fault::point("review.woken");
        // The outbox sees only the replies that need no confirmation or have had it.
        self.outbox.do_send(Wake);
        let (store, health) = (self.store.clone(), self.health.clone());
        context.spawn(fut::wrap_future(async move {
            if let Ok(pending) = store.transact(|db| db.reply_count(&[ReplyState::Pending])).await {
                health.set_backlog(pending);
            }
        }));
    }
}

impl Handler<Gesture> for Review {
    type Result = ();

    fn handle(&mut self, gesture: Gesture, _: &mut Self::Context) {
        if self.mode == Mode::Full {
            self.gestures.do_send(gesture);
        }
    }
}

impl Handler<ListPending> for Review {
    type Result = Response<Vec<Reply>>;

    fn handle(&mut self, _: ListPending, _: &mut Self::Context) -> Self::Result {
        let store = self.store.clone();
        respond(async move { store.transact(|db| db.replies_for_operator()).await })
    }
}

impl Handler<Find> for Review {
    type Result = Response<Reply>;

    fn handle(&mut self, Find(id): Find, _: &mut Self::Context) -> Self::Result {
        let store = self.store.clone();
        respond(async move { store.transact(move |db| db.reply(id)).await?.ok_or_else(store::no_such_reply) })
    }
}

impl Handler<Confirm> for Review {
    type Result = Response<Confirmation>;

    fn handle(&mut self, Confirm(choice): Confirm, context: &mut Self::Context) -> Self::Result {
        let (store, confirming) = (self.store.clone(), self.change(context, move |db| db.confirm(choice)));
        respond(async move {
            let Confirmation { already_confirmed, reply } = confirming.await?;
            let id = reply.id;
            let has_ended = |reply: &Option<Reply>| reply.as_ref().is_none_or(|reply| !reply.state.is_under_way());
            let latest = store.watch(CONFIRM_PATIENCE, move |db| db.reply(id), has_ended).await?;
            Ok(Confirmation { already_confirmed, reply: latest.unwrap_or(reply) })
        })
    }
}

impl Handler<Edit> for Review {
    type Result = Response<Reply>;

    fn handle(&mut self, Edit(id, text): Edit, context: &mut Self::Context) -> Self::Result {
        respond(self.change(context, move |db| {
            if text.trim().is_empty() {
                Ok(Err(Problem::new("invalid_request", "The new text is empty.", "Discard the reply instead.")))
            } else if text.len() > MAX_REPLY_BYTES {
                Ok(Err(Problem::new("too_large", "The new text is over 4 MiB.", "Shorten it.")))
            } else {
                db.edit_reply(id, &text)
            }
        }))
    }
}

impl Handler<Discard> for Review {
    type Result = Response<Reply>;

    fn handle(&mut self, Discard(id): Discard, context: &mut Self::Context) -> Self::Result {
        respond(self.change(context, move |db| db.discard_reply(id)))
    }
}

impl Handler<Relay> for Review {
    type Result = Response<Option<Conversation>>;

    fn handle(&mut self, request: Relay, context: &mut Self::Context) -> Self::Result {
        respond(self.change(context, move |db| match request {
            Relay::Show => db.relay_target().map(Ok),
            Relay::Arm { transport } => Ok(db.arm_relay(transport.as_deref())?.map(Some)),
            Relay::Disarm => db.disarm_relay().map(|()| Ok(None)),
        }))
    }
}
