//! Long polling, or watching over the webhook. Health follows whether updates can arrive.

use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::api::{ALLOWED_UPDATES, Api};
use super::{Bot, inbound, webhook};
use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::failure::Failure;
use crate::actors::transports::receiving::{Setback, keep_receiving};
use crate::model::problem::Problem;
use crate::model::reply::Mode;

const BATCH_LIMIT: usize = 100;
pub const LONG_POLL: Duration = Duration::from_secs(25);
/// A rival poller shows itself only by cutting off a poll that waits.
const POLL_AFTER_CONFLICT: Duration = Duration::from_secs(5);
/// Keeps a server that does not hold polls from being asked in a tight loop.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(100);
const WEBHOOK_CHECK: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Progress {
    is_introduced: bool,
    /// Never stored: an id can restart lower, and the inbox drops what comes twice.
    offset: Option<i64>,
    /// Zero at first and after a failure, so that health is known at once.
    poll_wait: Duration,
}

/// Asking for it also proves the token.
pub async fn username(api: &Api) -> Result<String, Failure> {
    #[derive(Deserialize)]
    struct Me {
        username: String,
    }
    api.call("getMe", &json!({}), CALL_DEADLINE).await.map(|Me { username }| username)
}

/// Each update is parsed alone, so that an odd one cannot block the rest.
pub async fn fetch_updates(api: &Api, offset: Option<i64>, wait: Duration) -> Result<Vec<Box<RawValue>>, Failure> {
    let mut params = json!({ "limit": BATCH_LIMIT, "timeout": wait.as_secs(), "allowed_updates": ALLOWED_UPDATES });
    if let Some(offset) = offset {
        params["offset"] = json!(offset);
    }
    api.call("getUpdates", &params, wait + CALL_DEADLINE).await
}

pub fn offset_after(updates: &[&str]) -> Option<i64> {
    #[derive(Deserialize)]
    struct Numbered {
        update_id: i64,
    }
    let last = updates.iter().rev().find_map(|update| serde_json::from_str::<Numbered>(update).ok());
    last.map(|last| last.update_id.saturating_add(1))
}

impl Bot {
    pub async fn keep_receiving(self: Rc<Self>) {
        let mut progress = Progress::default();
        keep_receiving(&self.health, &Notify::new(), async || {
            self.receive(&mut progress).await.inspect_err(|Setback { problem, .. }| {
                progress.poll_wait = if problem.code == "other_poller" { POLL_AFTER_CONFLICT } else { Duration::ZERO };
            })
        })
        .await;
    }

    /// One round. Returns the pause before the next.
    async fn receive(&self, progress: &mut Progress) -> Result<Duration, Setback> {
        if !progress.is_introduced {
            self.introduce().await?;
            progress.is_introduced = true;
        }
        if self.settings.webhook_secret.is_some() {
            if webhook::check(&self.api, &self.settings).await? == 0 {
                self.admit(&[], true).await?;
            }
            return Ok(WEBHOOK_CHECK);
        }
        self.poll(progress).await
    }

    async fn introduce(&self) -> Result<(), Setback> {
        // Records the first start, even if Telegram cannot be reached yet.
        self.admit(&[], false).await?;
        let username = username(&self.api).await?;
        self.username.get_or_init(|| username);
        webhook::register(&self.api, &self.settings).await?;
        if self.mode == Mode::Full {
            self.offer_menu();
        }
        Ok(())
    }

    async fn poll(&self, progress: &mut Progress) -> Result<Duration, Setback> {
        let (began, wait) = (Instant::now(), progress.poll_wait);
        let updates = fetch_updates(&self.api, progress.offset, wait).await?;
        let updates: Vec<&str> = updates.iter().map(|update| update.get()).collect();
        if !updates.is_empty() || progress.poll_wait != LONG_POLL {
            self.admit(&updates, updates.len() < BATCH_LIMIT).await?;
        }
        // Asking past an update deletes it, so the offset moves only after the commit.
        progress.offset = offset_after(&updates);
        let has_advanced = progress.offset.is_some();
        progress.poll_wait = if updates.len() < BATCH_LIMIT { LONG_POLL } else { Duration::ZERO };
        Ok(if has_advanced || wait.is_zero() {
            Duration::ZERO
        } else {
            SHORTEST_EMPTY_POLL.saturating_sub(began.elapsed())
        })
    }

    /// Returns once the owner's updates are on disk. All others are dropped without an answer.
    pub async fn admit(&self, updates: &[&str], caught_up: bool) -> Result<(), Problem> {
        let username = self.username.get().map(String::as_str);
        let accepted = updates.iter().filter_map(|update| inbound::parse(update, &self.settings, username));
        let (messages, presses): (Vec<_>, Vec<_>) = accepted.map(|accepted| (accepted.message, accepted.press)).unzip();
        self.intake.admit(messages, caught_up, None).await?;
        for press in presses.into_iter().flatten().filter(|_| self.mode == Mode::Full) {
            self.api.courtesy("answerCallbackQuery", json!({ "callback_query_id": press }));
        }
        Ok(())
    }
}
