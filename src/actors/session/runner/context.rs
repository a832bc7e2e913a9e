//! Local context for the messages that are next, gathered before they are claimed.
//!
//! The event loop goes on while the helpers run, so stops and approvals are never kept waiting.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::Instant;

use super::Runner;
use crate::actors::helpers::Gather;
use crate::model::backoff;
use crate::model::ids::MessageKey;
use crate::model::message::{Content, Conversation};
use crate::model::problem::Problem;
use crate::prompt::Untrusted;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// An answer that had to wait longer than this for Codex is asked for again.
const FRESH_FOR: Duration = Duration::from_secs(10);

type Answer = Result<Vec<Untrusted>, Problem>;

#[derive(Default)]
pub struct Gathering {
    /// The messages that the helpers were asked about.
    batch: Vec<MessageKey>,
    stage: Stage,
    failures: u32,
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Asking(LocalBoxFuture<'static, Answer>),
    Answered(Answer, Instant),
    RetryAt(Instant),
}

#[derive(Default)]
pub struct Gathered {
    /// The only messages that may be claimed with these sections. `None` without helpers.
    pub batch: Option<Vec<MessageKey>>,
    pub sections: Vec<Untrusted>,
}

impl Gathering {
    /// Resolves when the helpers answer, and never while none is asked. Safe to cancel.
    pub async fn answered(&mut self) {
        let Stage::Asking(asking) = &mut self.stage else { return std::future::pending().await };
        self.stage = Stage::Answered(asking.await, Instant::now());
    }
}

impl Runner<'_> {
    /// `None` while the messages must wait: the helpers are running, or a required one failed.
    pub(super) async fn context_for(
        &mut self,
        conversation: &Conversation,
        steers_only: bool,
    ) -> Result<Option<Gathered>, Problem> {
        let shared = self.shared;
        let Some(helpers) = &shared.parts.helpers else { return Ok(Some(Gathered::default())) };
        let (id, queued) = (shared.id, conversation.clone());
        let (keys, messages) =
            shared.parts.store.transact(move |db| db.fitting_messages(id, &queued, steers_only)).await?;
        if !messages.iter().any(Content::calls_for_a_turn) {
            return Ok(Some(Gathered { batch: Some(keys), sections: Vec::new() }));
        }
        let gathering = &mut self.gathering;
        // A message that came since is left for the next turn, as if this one had already begun.
        if !keys.starts_with(&gathering.batch) {
            *gathering = Gathering::default();
        }
        match std::mem::take(&mut gathering.stage) {
            asking @ Stage::Asking(_) => gathering.stage = asking,
            Stage::Answered(Ok(sections), at) if at.elapsed() < FRESH_FOR => {
                return Ok(Some(Gathered { batch: Some(std::mem::take(gathering).batch), sections }));
            }
            Stage::Answered(Err(problem), at) if at.elapsed() < FRESH_FOR => {
                let wait = backoff(FIRST_RETRY, SLOWEST_RETRY, gathering.failures);
                gathering.failures = gathering.failures.saturating_add(1);
                gathering.stage = Stage::RetryAt(Instant::now() + wait);
                shared.hold(&problem).await?;
                // Holding turns an API caller away, so another message may be next now.
                self.read_rows_in(Duration::ZERO);
            }
            // A new message deserves a fresh try.
            Stage::RetryAt(at) if at > Instant::now() && keys == gathering.batch => {
                gathering.stage = Stage::RetryAt(at);
                self.read_rows_in(at - Instant::now());
            }
            _ => {
                let asking = helpers.send(Gather::about(&messages, &conversation.transport));
                gathering.stage = Stage::Asking(async { asking.await? }.boxed_local());
                gathering.batch = keys;
            }
        }
        Ok(None)
    }
}
