//! One conversation's replies, sent a chunk at a time and in order.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::OutboxParts;
use crate::actors::media::AnswerSent;
use crate::actors::store::{Attempt, ChunkBody, NextAttempt};
use crate::actors::transports::{FindSent, Payload, SendChunk, TransportLink};
use crate::fault;
use crate::model::delivery::SendOutcome;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::ReplyKind;

/// How long an uncertain send waits for a receipt.
const RECEIPT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Lane {
    pub conversation: Conversation,
    pub parts: Rc<OutboxParts>,
    pub last_call: watch::Receiver<Option<Instant>>,
}

impl Lane {
    pub async fn run(mut self) {
        let parts = self.parts.clone();
        let _busy = parts.health.busy();
        let Some(transport) = parts.transport(&self.conversation) else { return self.give_up().await };
        let mut made = None;
        loop {
            let wait = match self.advance(transport, made.take()).await {
                NextAttempt::Nothing => return,
                NextAttempt::NotBefore(wait) => wait,
                NextAttempt::Ready(attempt) => {
                    made = Some((self.send(transport, &attempt).await, attempt));
                    continue;
                }
                NextAttempt::CutShort(attempt) => {
                    made = Some((self.settle(transport, &attempt, SendOutcome::cut_short()).await, attempt));
                    continue;
                }
            };
            if timeout(wait, self.last_call.wait_for(Option::is_some)).await.is_ok() {
                return;
            }
        }
    }

    async fn chunk(&self, attempt: &Attempt) -> Result<SendChunk, Problem> {
        let payload = match attempt.body.clone() {
            ChunkBody::Text(body) => Payload::Text { body, buttons: attempt.buttons.clone() },
            ChunkBody::File(file) => Payload::File(self.parts.folders.load(file).await?),
        };
        Ok(SendChunk {
            conversation: self.conversation.clone(),
            payload,
            tag: attempt.tag(),
            reply: attempt.reply(),
            announces_repeat: attempt.announces_repeat(),
        })
    }

    async fn send(&self, transport: &TransportLink, attempt: &Attempt) -> SendOutcome {
        let chunk = match self.chunk(attempt).await {
            Ok(chunk) => chunk,
            Err(problem) => return SendOutcome::Refused(problem),
        };
        fault::point("outbox.before_send");
        let outcome = transport.send.send(chunk).await.unwrap_or_else(|_| SendOutcome::cut_short());
        fault::point("outbox.after_send");
        self.settle(transport, attempt, outcome).await
    }

    /// Asks the provider about an uncertain send. Not finding it proves nothing.
    async fn settle(&self, transport: &TransportLink, attempt: &Attempt, outcome: SendOutcome) -> SendOutcome {
        if let SendOutcome::Uncertain(_) = outcome
            && let Ok(chunk) = self.chunk(attempt).await
            && let Ok(provider_id @ Some(_)) = transport.find.send(FindSent { chunk, since: attempt.began_at }).await
        {
            return SendOutcome::Delivered { provider_id };
        }
        if let (true, SendOutcome::Uncertain(_)) = (transport.capabilities.has_receipts, &outcome) {
            let tag = attempt.tag();
            let reported =
                self.parts.store.watch(RECEIPT_PATIENCE, move |db| db.reported_outcome(&tag), Option::is_some);
            return reported.await.ok().flatten().unwrap_or(outcome);
        }
        outcome
    }

    /// Records the call just made and begins the next, in one commit. Only this future knows the
    /// outcome, so it waits for the store instead of letting go.
    async fn advance(&self, transport: &TransportLink, made: Option<(SendOutcome, Attempt)>) -> NextAttempt {
        let (conversation, limits, last_call) =
            (self.conversation.clone(), transport.capabilities, self.last_call.clone());
        let committing = self.parts.store.insist(move |db| {
            let finished = made.map(|(outcome, attempt)| db.finish_attempt(&attempt, &outcome, limits)).transpose()?;
            let is_open = last_call.borrow().is_none_or(|last_call| Instant::now() < last_call);
            Ok((finished, if is_open { db.begin_attempt(&conversation, limits)? } else { NextAttempt::Nothing }))
        });
        let (finished, next) = committing.await;
        if let Some(answer) = finished.flatten().filter(|reply| reply.kind == ReplyKind::Answer) {
            fault::point("outbox.recorded");
            self.parts.media.do_send(AnswerSent { conversation: answer.conversation, markdown: answer.text });
        }
        next
    }

    async fn give_up(self) {
        let message = format!("The {} transport is no longer set up.", self.conversation.transport);
        let problem =
            Problem::new("transport_off", message, "Restore its section in config.toml, or discard the reply.");
        self.parts.store.insist(move |db| db.fail_conversation(&self.conversation, &problem)).await;
    }
}
