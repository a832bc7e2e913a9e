//! An API caller's message, and the wait for its answer.

use std::time::Duration;

use actix::Handler;
use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Inbox, Response, no_such_message};
use crate::actors::store::{self, Db};
use crate::actors::{answers_with, respond};
use crate::model::approval::Approval;
use crate::model::ids::{ApprovalCode, MessageKey, random_hex};
use crate::model::message::{Body, Content, Conversation, Inbound, MAX_PROMPT_CHARS, MessageState};
use crate::model::problem::Problem;
use crate::model::reply::{Reply, ReplyState};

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

answers_with!(Ask => MessageKey, AwaitAnswer => Answer);

fn flaw_of(prompt: &str) -> Option<Problem> {
    match prompt.trim().chars().count() {
        0 => Some(Problem::new("invalid_request", "The prompt is empty.", "Send some text.")),
        1..=MAX_PROMPT_CHARS => None,
        _ => Some(Problem::new(
            "too_large",
            format!("The prompt is longer than {MAX_PROMPT_CHARS} characters."),
            "Put the material in a file and give Codex its path.",
        )),
    }
}

impl Handler<Ask> for Inbox {
    type Result = Response<MessageKey>;

    fn handle(&mut self, Ask(text): Ask, _: &mut Self::Context) -> Self::Result {
        if let Some(problem) = flaw_of(&text) {
            return respond(async { Err(problem) });
        }
        let key = MessageKey(random_hex::<32>());
        let conversation = Conversation::of_caller(&key);
        let message =
            Inbound { key: key.clone(), conversation, sent_at: None, body: Body::Written(Content::plain(text)) };
        respond(self.admit(vec![message], |triage, messages| triage.admit_now(messages)).map_ok(|()| key))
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
