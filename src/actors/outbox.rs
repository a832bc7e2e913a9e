//! The outbox actor: one ordered lane per conversation, and every retry of every transport.

use std::collections::HashSet;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, ResponseActFuture, WrapFuture};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::health::Health;
use super::store::{Attempt, NextAttempt, Store};
use super::supervision::supervised;
use super::transports::{Gesture, GestureKind, SendChunk, TransportLink};
use super::{Drain, STORE_RETRY, Wake, respond};
use crate::fault;
use crate::model::delivery::SendOutcome;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::{Mode, ReplyState};

/// At shutdown, new sends begin for this long, and the last may take as long again.
const DRAIN_SENDING: Duration = Duration::from_secs(2);

pub struct Outbox {
    store: Store,
    transports: Vec<TransportLink>,
    health: Health,
    lanes: watch::Sender<HashSet<Conversation>>,
    /// Once draining, the time after which no send begins.
    last_call: watch::Sender<Option<Instant>>,
}

impl Actor for Outbox {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.lanes.send_modify(HashSet::clear);
        self.health.ready();
        context.notify(Wake);
    }
}

supervised!(Outbox);

impl Outbox {
    pub fn new(store: Store, transports: Vec<TransportLink>, health: Health) -> Self {
        Self { store, transports, health, lanes: watch::Sender::default(), last_call: watch::Sender::default() }
    }

    fn transport(&self, conversation: &Conversation) -> Option<&TransportLink> {
        self.transports.iter().find(|link| link.name() == conversation.transport)
    }

    /// Opens a lane for each conversation that has something to send and none yet.
    fn survey(&self) -> ResponseActFuture<Self, ()> {
        let store = self.store.clone();
        let rows = async move {
            store
                .transact(|db| {
                    let dead_buttons = if db.mode == Mode::Full { db.take_dead_buttons()? } else { Vec::new() };
                    Ok((
                        db.conversations_to_serve()?,
                        db.reply_count(&[ReplyState::Queued, ReplyState::Sending])?,
                        dead_buttons,
                    ))
                })
                .await
        };
        Box::pin(rows.into_actor(self).map(|rows, outbox, context| {
            let Ok((conversations, backlog, dead_buttons)) = rows else {
                context.notify_later(Wake, STORE_RETRY);
                return;
            };
            outbox.health.set_backlog(backlog);
            conversations.into_iter().for_each(|conversation| outbox.open_lane(conversation, context));
            for (conversation, provider_id) in dead_buttons {
                context.notify(Gesture { conversation, kind: GestureKind::RemoveButtons { provider_id } });
            }
        }))
    }

    fn open_lane(&self, conversation: Conversation, context: &mut Context<Self>) {
        if !self.lanes.send_if_modified(|lanes| lanes.insert(conversation.clone())) {
            return;
        }
        let lane = Lane {
            transport: self.transport(&conversation).cloned(),
            conversation: conversation.clone(),
            store: self.store.clone(),
            health: self.health.clone(),
            last_call: self.last_call.subscribe(),
        };
        context.spawn(lane.run().into_actor(self).map(move |(), outbox, context| {
            outbox.lanes.send_if_modified(|lanes| lanes.remove(&conversation));
            // A reply may have come just as the lane found none.
            context.notify(Wake);
        }));
    }
}

impl Handler<Wake> for Outbox {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        if self.last_call.borrow().is_none() {
            context.spawn(self.survey());
        }
    }
}

impl Handler<Gesture> for Outbox {
    type Result = ();

    fn handle(&mut self, gesture: Gesture, _: &mut Self::Context) {
        if let Some(transport) = self.transport(&gesture.conversation) {
            transport.gesture.do_send(gesture);
        }
    }
}

impl Handler<Drain> for Outbox {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Drain, _: &mut Self::Context) -> Self::Result {
        self.last_call.send_replace(Some(Instant::now() + DRAIN_SENDING));
        let mut lanes = self.lanes.subscribe();
        Box::pin(self.survey().then(|(), _, _| {
            respond(async move {
                // A send that outlasts this is found in flight at the next start.
                let _ = timeout(DRAIN_SENDING * 2, lanes.wait_for(HashSet::is_empty)).await;
            })
        }))
    }
}

struct Lane {
    conversation: Conversation,
    transport: Option<TransportLink>,
    store: Store,
    health: Health,
    last_call: watch::Receiver<Option<Instant>>,
}

impl Lane {
    async fn run(mut self) {
        let _busy = self.health.busy();
        let Some(transport) = self.transport.take() else { return self.give_up().await };
        while self.last_call.borrow().is_none_or(|last_call| Instant::now() < last_call) {
            let (conversation, limits) = (self.conversation.clone(), transport.capabilities);
            let wait = match self.store.transact(move |db| db.begin_attempt(&conversation, limits)).await {
                Ok(NextAttempt::Nothing) => return,
                Ok(NextAttempt::Ready(attempt)) => {
                    self.send(&transport, attempt).await;
                    continue;
                }
                Ok(NextAttempt::NotBefore(wait)) => wait,
                Err(_) => STORE_RETRY,
            };
            if timeout(wait, self.last_call.wait_for(Option::is_some)).await.is_ok() {
                return;
            }
        }
    }

    async fn send(&self, transport: &TransportLink, attempt: Attempt) {
        fault::point("outbox.before_send");
        let chunk = SendChunk {
            conversation: self.conversation.clone(),
            body: attempt.body.clone(),
            buttons: attempt.buttons.clone(),
        };
        let outcome = transport.send.send(chunk).await.unwrap_or_else(|_| SendOutcome::cut_short());
        fault::point("outbox.after_send");
        // Only this future knows the outcome, so it waits for the store instead of letting go.
        loop {
            let (attempt, outcome, limits) = (attempt.clone(), outcome.clone(), transport.capabilities);
            if self.store.transact(move |db| db.finish_attempt(&attempt, &outcome, limits)).await.is_ok() {
                break;
            }
            sleep(STORE_RETRY).await;
        }
        fault::point("outbox.recorded");
    }

    async fn give_up(self) {
        let message = format!("The {} transport is no longer set up.", self.conversation.transport);
        let problem =
            Problem::new("transport_off", message, "Restore its section in config.toml, or discard the reply.");
        if self.store.transact(move |db| db.fail_conversation(&self.conversation, &problem)).await.is_err() {
            sleep(STORE_RETRY).await;
        }
    }
}
