//! Long polling, or watching over the webhook. Health follows whether updates can arrive.

use std::rc::Rc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::api::{ApiError, CALL_DEADLINE};
use super::{Bot, NAME, inbound};
use crate::actors::inbox::Admit;
use crate::actors::transports::receiving::{Setback, keep_receiving};
use crate::fault;
use crate::model::problem::Problem;
use crate::model::reply::Mode;

const ALLOWED_UPDATES: [&str; 2] = ["message", "callback_query"];
const BATCH_LIMIT: usize = 100;
const LONG_POLL: Duration = Duration::from_secs(25);
/// A rival poller shows itself only by cutting off a poll that waits.
const POLL_AFTER_CONFLICT: Duration = Duration::from_secs(5);
/// Keeps a server that does not hold polls from being asked in a tight loop.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(100);
const WEBHOOK_CHECK: Duration = Duration::from_secs(60);

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        Self { problem: error.problem(), retry_after: error.retry_after() }
    }
}

#[derive(Default)]
struct Progress {
    is_introduced: bool,
    /// Never stored: an id can restart lower, and the inbox drops what comes twice.
    offset: Option<i64>,
    /// Zero at first and after a failure, so that health is known at once.
    poll_wait: Duration,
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
            self.check_webhook().await?;
            return Ok(WEBHOOK_CHECK);
        }
        self.poll(progress).await
    }

    async fn introduce(&self) -> Result<(), Setback> {
        #[derive(Deserialize)]
        struct Me {
            username: String,
        }
        // Records the first start, even if Telegram cannot be reached yet.
        self.admit(&[], false).await?;
        let me: Me = self.api.call("getMe", &json!({}), CALL_DEADLINE).await?;
        self.username.get_or_init(|| me.username);
        if let (Some(url), Some(secret)) = (&self.settings.webhook_url, &self.settings.webhook_secret) {
            self.register_webhook(url, secret).await?;
        }
        if self.mode == Mode::Full {
            self.offer_menu();
        }
        Ok(())
    }

    async fn register_webhook(&self, url: &str, secret: &SecretString) -> Result<IgnoredAny, ApiError> {
        let params = json!({ "url": url, "secret_token": secret.expose_secret(), "allowed_updates": ALLOWED_UPDATES });
        self.api.call("setWebhook", &params, CALL_DEADLINE).await
    }

    async fn poll(&self, progress: &mut Progress) -> Result<Duration, Setback> {
        #[derive(Deserialize)]
        struct Numbered {
            update_id: i64,
        }
        let (began, wait) = (Instant::now(), progress.poll_wait);
        let mut params = json!({ "limit": BATCH_LIMIT, "timeout": wait.as_secs(), "allowed_updates": ALLOWED_UPDATES });
        if let Some(offset) = progress.offset {
            params["offset"] = json!(offset);
        }
        // Each update is parsed alone, so that an odd one cannot block the rest.
        let updates: Vec<Box<RawValue>> = self.api.call("getUpdates", &params, wait + CALL_DEADLINE).await?;
        let updates: Vec<&str> = updates.iter().map(|update| update.get()).collect();
        if !updates.is_empty() || progress.poll_wait != LONG_POLL {
            self.admit(&updates, updates.len() < BATCH_LIMIT).await?;
        }
        // Asking past an update deletes it, so the offset moves only after the commit.
        let last = updates.iter().rev().find_map(|update| serde_json::from_str::<Numbered>(update).ok());
        let has_advanced = last.is_some();
        progress.offset = last.map(|last| last.update_id.saturating_add(1));
        progress.poll_wait = if updates.len() < BATCH_LIMIT { LONG_POLL } else { Duration::ZERO };
        Ok(if has_advanced || wait.is_zero() {
            Duration::ZERO
        } else {
            SHORTEST_EMPTY_POLL.saturating_sub(began.elapsed())
        })
    }

    async fn check_webhook(&self) -> Result<(), Setback> {
        #[derive(Deserialize)]
        struct Info {
            url: String,
            #[serde(default)]
            pending_update_count: u64,
            last_error_message: Option<String>,
        }
        let info: Info = self.api.call("getWebhookInfo", &json!({}), CALL_DEADLINE).await?;
        let is_ours = self.settings.webhook_url.as_ref().map_or(!info.url.is_empty(), |url| *url == info.url);
        if !is_ours {
            let fix = "Set `telegram.webhook_url` to the public address of /webhook/telegram, and restart.";
            return Err(Problem::new("webhook_missing", "Telegram has no webhook to this bridge.", fix).into());
        }
        match info.last_error_message {
            _ if info.pending_update_count == 0 => Ok(self.admit(&[], true).await?),
            Some(error) => {
                let message = format!("Telegram cannot deliver to the webhook: {error}.");
                Err(Problem::new("webhook_failing", message, "Check the reverse proxy in front of the bridge.").into())
            }
            None => Ok(()),
        }
    }

    /// Returns once the owner's updates are on disk. All others are dropped without an answer.
    pub async fn admit(&self, updates: &[&str], caught_up: bool) -> Result<(), Problem> {
        let username = self.username.get().map(String::as_str);
        let accepted = updates.iter().filter_map(|update| inbound::parse(update, &self.settings, username));
        let (messages, presses): (Vec<_>, Vec<_>) = accepted.map(|accepted| (accepted.message, accepted.press)).unzip();
        let has_messages = !messages.is_empty();
        let account = format!("{NAME}:{}:{}", self.settings.bot_id, self.settings.chat_id);
        self.inbox.send(Admit { account, messages, caught_up, cursor: None }).await??;
        if has_messages {
            fault::point("transport.admitted");
        }
        for press in presses.into_iter().flatten().filter(|_| self.mode == Mode::Full) {
            self.api.courtesy("answerCallbackQuery", json!({ "callback_query_id": press }));
        }
        Ok(())
    }
}
