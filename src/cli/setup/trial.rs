//! The test: the real service in review mode, until one reply has been held, shown and confirmed.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Setup;
use super::flags::Test;
use super::terminal::{done, say, warn};
use crate::actors::health::{Snapshot, State};
use crate::actors::store::Confirmation;
use crate::actors::transports::guide::Guide;
use crate::cli::client::Client;
use crate::cli::output::{decode, indented};
use crate::cli::run::Running;
use crate::model::problem::Problem;
use crate::model::reply::{Mode, Reply, ReplyKind, ReplyState};

const POLL: Duration = Duration::from_millis(100);

async fn pending(client: &Client) -> Result<Vec<Reply>, Problem> {
    decode(&client.get("/pending").await?["pending"])
}

impl Setup<'_> {
    /// True once the reply is delivered.
    pub(super) async fn try_out(&self, guide: &Guide, place: &str) -> Result<bool, Problem> {
        if self.flags.test.map_or(!self.terminal.can_ask, |test| test == Test::Skip) {
            return Ok(false);
        }
        let mut settings = self.draft.settings(self.home)?;
        settings.bridge.mode = Mode::Review;
        let running = Running::start(self.home, &settings, &self.instance).await?;
        let outcome = async {
            let client = Client::connect(self.home)?;
            let reply = timeout(self.flags.wait, await_answer(&client, guide, place)).await.map_err(|_| {
                let fix = "The chat is bound. `codex-bridge doctor` looks for the cause, and set-up tries again.";
                Problem::new("test_failed", "No answer came in time.", fix)
            })??;
            self.release(&client, &reply).await
        };
        let outcome = outcome.await;
        running.stop().await;
        outcome
    }

    async fn release(&self, client: &Client, reply: &Reply) -> Result<bool, Problem> {
        done(&format!("Codex answered, and the reply is held:\n{}", indented(&reply.as_text())));
        if self.flags.test.is_none() && self.terminal.confirm("Send it to your chat?", true).await? != Some(true) {
            say("It stays in `codex-bridge pending`.");
            return Ok(false);
        }
        let sending = async { client.post(&format!("/pending/{}/send", reply.id), &json!({ "confirm": true })).await };
        let Confirmation { reply, .. } = decode(&self.output.waiting("Sending", sending).await?)?;
        if reply.state != ReplyState::Sent {
            let message = format!("The reply was not delivered. {}", reply.error.unwrap_or_default());
            return Err(Problem::new("test_failed", message, "It is kept. Mend that, and run set-up again."));
        }
        done("Delivered.");
        Ok(true)
    }
}

async fn await_answer(client: &Client, guide: &Guide, place: &str) -> Result<Reply, Problem> {
    let mut seen: HashSet<_> = pending(client).await?.iter().map(|reply| reply.id.to_string()).collect();
    let (mut has_invited, mut last_trouble) = (false, None);
    loop {
        let health: Snapshot = decode(&client.get(&format!("/health/actors/{}", guide.name)).await?)?;
        let trouble = health.last_error.zip(health.fix).map(|(error, fix)| format!("{error}\n{fix}"));
        if let Some(trouble) = trouble.filter(|trouble| last_trouble.as_ref() != Some(trouble)) {
            warn(last_trouble.insert(trouble));
        }
        // A message from before the transport's first start would count as history.
        if !has_invited && health.state != State::Starting {
            say(&format!("Now a test: write anything to {place}. Nothing is sent back without your word."));
            has_invited = true;
        }
        for reply in pending(client).await? {
            if reply.conversation.transport != guide.name || !seen.insert(reply.id.to_string()) {
                continue;
            }
            match reply.kind {
                ReplyKind::Answer => return Ok(reply),
                ReplyKind::Approval => {
                    warn("Codex asks for something: see `codex-bridge approvals` in another terminal.")
                }
                ReplyKind::Notice => {
                    let next = "The test waits for an answer from Codex; Ctrl-C leaves it, and the chat stays bound.";
                    warn(&format!("The bridge says:\n{}\n{next}", indented(&reply.text)));
                }
                ReplyKind::Progress | ReplyKind::Notification => {}
            }
        }
        sleep(POLL).await;
    }
}
