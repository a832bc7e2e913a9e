//! Messages in: pushed for speed, and read from history because Slack soon stops retrying.

use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::identity::Identity;
use super::inbound::{Accepted, Parser};
use super::{Channel, threads};
use crate::actors::transports::failure::Failure;
use crate::actors::transports::receiving::{Setback, keep_trying};
use crate::model::problem::Problem;
use crate::model::reply::Mode;

/// History can lag, so each catching up starts this far back.
const OVERLAP: Duration = Duration::from_secs(5 * 60);
/// Conversations whose latest message has no read mark yet.
const MAX_UNMARKED: usize = 100;

/// What is known of whether Slack pushes the channel's messages.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pushes {
    /// The bridge was away, so missed messages are no surprise.
    #[default]
    Interrupted,
    Expected,
    /// One came since the last round began, which may then find a message a moment before its push.
    Heard,
    /// Only history had a message, and nothing was pushed since.
    Missed,
}

impl Channel {
    pub async fn keep_receiving(self: Rc<Self>) {
        // Records the first start, even if Slack cannot be reached yet. Catching up tries again.
        let (account, channel) = (self.intake.account.clone(), self.settings.channel_id.clone());
        let _ =
            self.store.transact(move |db| db.account(&account).and(threads::leave_other_channels(db, &channel))).await;
        let Some(app_token) = &self.settings.app_token else { return self.keep_catching_up().await };
        let after_hello = async {
            self.nudge.notified().await;
            self.keep_catching_up().await;
        };
        tokio::join!(self.keep_listening(app_token), after_hello);
    }

    /// The bot's own user id. Asking for it also proves the token and its workspace.
    pub async fn identify(&self) -> Result<&str, Failure> {
        if let Some(known) = self.bot_user.get() {
            return Ok(known);
        }
        let identity = Identity::of(&self.api).await?;
        identity.confirm(&self.settings)?;
        Ok(self.bot_user.get_or_init(|| identity.user_id))
    }

    pub fn parser(&self) -> Parser<'_> {
        Parser { binding: &self.settings, bot_user: self.bot_user.get().map(String::as_str) }
    }

    /// Returns once the owner's message is on disk. Anything else is dropped without an answer.
    pub async fn receive(&self, payload: &Value) -> Result<(), Problem> {
        if payload["event"]["channel"] == self.settings.channel_id && self.pushes.get() != Pushes::Interrupted {
            self.expect_pushes(Pushes::Heard);
        }
        let Some(accepted) = self.parser().payload(payload) else { return Ok(()) };
        // Without its form, the command still leads to where the prompt can be written.
        if let (Some(wish), Mode::Full) = (&accepted.form, self.mode)
            && self.open_form(wish, &accepted.message.conversation).await
        {
            return Ok(());
        }
        // A slash command or a press is in no history, and Slack shows an error unless it is taken at once.
        let _turn = if accepted.ts.is_some() { Some(self.gap.turn().await) } else { None };
        self.admit(vec![accepted], None).await
    }

    /// A cursor says that history has been read up to it.
    async fn admit(&self, accepted: Vec<Accepted>, cursor: Option<Timestamp>) -> Result<(), Problem> {
        let mut messages = Vec::new();
        for mut accepted in accepted {
            self.readdress(&mut accepted).await?;
            let Accepted { message, ts, .. } = accepted;
            if let Some(ts) = ts.filter(|_| self.mode == Mode::Full) {
                let mut unmarked = self.unmarked.borrow_mut();
                if unmarked.len() >= MAX_UNMARKED {
                    unmarked.clear();
                }
                unmarked.insert(message.conversation.address.clone(), ts);
            }
            messages.push(message);
        }
        self.intake.admit(messages, cursor.is_some(), cursor.map(|cursor| cursor.to_string())).await
    }

    fn expect_pushes(&self, pushes: Pushes) {
        self.pushes.set(pushes);
        self.health.clear("pushing");
    }

    /// For a new socket.
    pub fn catch_up_now(&self) {
        self.expect_pushes(Pushes::Interrupted);
        self.gap.open();
        self.nudge.notify_one();
    }

    async fn keep_catching_up(&self) {
        keep_trying("catching up", &self.health, &self.nudge, async || {
            if self.pushes.get() == Pushes::Heard {
                self.pushes.set(Pushes::Expected);
            } else if self.pushes.get() == Pushes::Missed {
                // A whole pause has passed, so the push was not merely slow.
                let message = "Slack does not push the channel's messages, so they arrive late.";
                let fix = "Check the app's Event Subscriptions, and that no other program uses the app.";
                self.health.report("pushing", &Problem::new("events_missing", message, fix));
            }
            let found = self.gap.fill_by(self.catch_up()).await;
            self.pushes.set(match (self.pushes.get(), &found) {
                (Pushes::Missed, _) | (Pushes::Expected, Ok(1..)) => Pushes::Missed,
                (_, Ok(_)) => Pushes::Expected,
                (_, Err(_)) => Pushes::Interrupted,
            });
            found.map(|_| self.settings.poll_interval)
        })
        .await;
    }

    /// Returns how many messages were new.
    async fn catch_up(&self) -> Result<usize, Setback> {
        let (account, channel) = (self.intake.account.clone(), self.settings.channel_id.clone());
        let position =
            self.store.transact(move |db| Ok((db.reading_position(&account)?, threads::known_roots(db, &channel)?)));
        let ((first_start, cursor), roots) = position.await?;
        self.identify().await?;
        let (unknown, newest) = self.missed_since(first_start.max(cursor - OVERLAP), roots).await?;
        let count = unknown.len();
        // A date in the future must not make the cursor skip what comes before it.
        self.admit(unknown, Some(cursor.max(newest).min(Timestamp::now()))).await?;
        Ok(count)
    }
}
