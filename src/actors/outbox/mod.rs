//! The outbox actor: one ordered lane per conversation, and every retry of every transport.

mod lane;

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Recipient, ResponseActFuture, WrapFuture};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use self::lane::Lane;
use super::health::Health;
use super::media::AnswerSent;
use super::store::Store;
use super::supervision::supervised;
use super::transports::{Gesture, GestureKind, TransportLink};
use super::{Drain, STORE_RETRY, Wake, respond};
use crate::media::Folders;
use crate::model::message::Conversation;
use crate::model::reply::{Mode, ReplyState};

/// At shutdown, new sends begin for this long, and the last may take as long again.
const DRAIN_SENDING: Duration = Duration::from_secs(2);

pub struct OutboxParts {
    pub store: Store,
    pub transports: Vec<TransportLink>,
    pub folders: Folders,
    pub media: Recipient<AnswerSent>,
    pub health: Health,
}

impl OutboxParts {
    fn transport(&self, conversation: &Conversation) -> Option<&TransportLink> {
        self.transports.iter().find(|link| link.name() == conversation.transport)
    }
}

pub struct Outbox {
    parts: Rc<OutboxParts>,
    lanes: watch::Sender<HashSet<Conversation>>,
    /// Once draining, the time after which no send begins.
    last_call: watch::Sender<Option<Instant>>,
}

impl Actor for Outbox {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.lanes.send_modify(HashSet::clear);
        self.parts.health.ready();
        context.notify(Wake);
    }
}

supervised!(Outbox);

impl Outbox {
    pub fn new(parts: OutboxParts) -> Self {
        Self { parts: Rc::new(parts), lanes: watch::Sender::default(), last_call: watch::Sender::default() }
    }

    /// Opens a lane for each conversation that has something to send and none yet.
    fn survey(&self) -> ResponseActFuture<Self, ()> {
        let store = self.parts.store.clone();
        let rows = async move {
            store
                .transact(|db| {
                    db.release_held()?;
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
            outbox.parts.health.set_backlog(backlog);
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
            conversation: conversation.clone(),
            parts: self.parts.clone(),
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
        if let Some(transport) = self.parts.transport(&gesture.conversation) {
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
