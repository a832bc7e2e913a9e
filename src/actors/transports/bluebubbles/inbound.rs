//! Messages in: by webhook for speed, and by query because the server never posts twice.

use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};
use url::form_urlencoded;

use super::Chat;
use super::brake::{Sighting, looping};
use super::record::{LATEST_ATTACHMENT, Part, Record};
use crate::actors::transports::receiving::{Bookmark, keep_receiving};
use crate::actors::transports::{CALL_DEADLINE, Webhook, is_secret};
use crate::model::message::{Body, Inbound, QuoteSource, Quoted};
use crate::model::problem::Problem;

const SECRET_HEADER: &str = "x-bridge-webhook-token";
/// A message that reaches the Mac late keeps its date, so each query starts this far back.
const OVERLAP: Duration = Duration::from_secs(30 * 60);
/// The next round goes on with the next page.
const MAX_PAGES_PER_ROUND: usize = 100;
/// When to look again at a new message, since nothing announces its late attachment. The first
/// look falls within the joining window.
const SECOND_LOOKS: [Duration; 4] =
    [Duration::from_millis(700), Duration::from_secs(2), Duration::from_millis(3500), Duration::from_secs(8)];
/// A reply goes on without its quote rather than wait longer.
const QUOTE_DEADLINE: Duration = Duration::from_millis(300);

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    data: Record,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EventKind {
    NewMessage,
    UpdatedMessage,
}

fn carries_secret(Webhook { headers, query, .. }: &Webhook, secret: &SecretString) -> bool {
    // A base64 secret is often pasted into the address as it is, with `+` meaning itself.
    let in_query = [query.clone(), query.replace('+', "%2B")].iter().any(|query| {
        let token = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "token");
        token.is_some_and(|(_, token)| is_secret(token.as_bytes(), secret))
    });
    in_query || headers.get(SECRET_HEADER).is_some_and(|token| is_secret(token.as_bytes(), secret))
}

impl Chat {
    /// Returns once the owner's message is on disk, with its GUID if it is new. Any other event is
    /// dropped without an answer.
    pub async fn receive(&self, webhook: &Webhook) -> Result<Option<String>, Problem> {
        webhook.require_post()?;
        if !carries_secret(webhook, &self.settings.webhook_secret) {
            let fix = "End the webhook's address with `?token=` and the value of `bluebubbles.webhook_secret`.";
            return Err(Problem::new("unauthorized", "The webhook secret is missing or wrong.", fix));
        }
        let Ok(Event { kind, data: record }) = serde_json::from_slice(&webhook.body) else { return Ok(None) };
        let is_new = kind == EventKind::NewMessage;
        let is_owners = record.is_owners(&self.settings);
        let chat_guid = record.bound_chat(&self.settings);
        if chat_guid.is_none() && !record.names_no_chat() {
            log::debug!("bluebubbles: ignored a message that is not in the bound chat");
            return Ok(None);
        }
        // Only the chat's own list can place a message that names no chat, or an update to an unknown one.
        let is_placed = (is_new && chat_guid.is_some()) || self.has_seen_message(&record.guid).await?;
        if !is_placed {
            if is_owners {
                self.nudge.notify_one();
            }
            return Ok(None);
        }
        // Webhooks come in any order, so another spelling is only a reason to ask the server again.
        self.guid.borrow_mut().take_if(|known| chat_guid.is_some_and(|guid| guid != known));
        if is_new && is_owners {
            self.posted_at.borrow_mut().retain(|_, at| at.elapsed() <= LATEST_ATTACHMENT);
            self.posted_at.borrow_mut().insert(record.guid.clone(), Instant::now());
        }
        let _turn = if is_owners { Some(self.gap.turn().await) } else { None };
        let messages = self.sift(std::slice::from_ref(&record)).await?;
        self.admit(messages).await?;
        Ok((is_new && is_owners).then_some(record.guid))
    }

    /// Whatever this misses, the next catching up finds.
    pub async fn watch_for_attachments(self: Rc<Self>, guid: String) {
        let began = Instant::now();
        for after in SECOND_LOOKS {
            sleep_until(began + after).await;
            let look = async {
                let record = self.api.message(&guid, CALL_DEADLINE).await?;
                self.admit(self.sift(&[record]).await?).await
            };
            if let Err(problem) = look.await {
                log::debug!("bluebubbles: no second look at a message: {}", problem.message);
            }
        }
    }

    pub async fn keep_catching_up(self: Rc<Self>) {
        let mut unread = None;
        keep_receiving(&self.health, &self.nudge, async || {
            // The server may come back from an outage on a newer macOS, with the chat renamed.
            unread = self.gap.fill_by(self.catch_up(unread)).await.inspect_err(|_| drop(self.guid.take()))?;
            Ok(self.settings.poll_interval)
        })
        .await;
    }

    /// Returns where to go on, if the round ended before the list did.
    async fn catch_up(&self, unread: Option<Bookmark>) -> Result<Option<Bookmark>, Problem> {
        let account = self.intake.account.clone();
        // This also records the first start, even if the server cannot be reached yet.
        let position = self.store.transact(move |db| {
            let (first_start, newest) = db.reading_position(&account)?;
            db.prune_chat_log(&account, newest).map(|()| (first_start, newest))
        });
        let (first_start, mut newest) = position.await?;
        let Bookmark { after, at } = unread.unwrap_or(Bookmark { after: first_start.max(newest - OVERLAP), at: 0 });
        let guid = self.find_guid().await?;
        for number in at..at + MAX_PAGES_PER_ROUND {
            let mut page = self.api.messages(&guid, after, number).await?;
            page.records.retain(|record| record.bound_chat(&self.settings).is_some());
            // A date in the future must not make the cursor skip what comes before it.
            newest = page.records.iter().map(Record::sent_at).fold(newest, Ord::max).min(Timestamp::now());
            let messages = self.sift(&page.records).await?;
            self.intake.admit(messages, page.is_last, Some(newest.to_string())).await?;
            if page.is_last {
                return Ok(None);
            }
        }
        Ok(Some(Bookmark { after, at: at + MAX_PAGES_PER_ROUND }))
    }

    /// Notes messages of the bound chat as seen, and returns what is new, the owner's, and no echo.
    async fn sift(&self, records: &[Record]) -> Result<Vec<Inbound>, Problem> {
        let owners = records.iter().filter(|record| record.is_owners(&self.settings));
        let parts: Vec<Part> = owners.flat_map(|record| record.parts(self.age_of(record))).collect();
        let either_sides = records.iter().filter(|record| record.is_ours() || record.is_owners(&self.settings));
        for record in either_sides.clone() {
            let (mut brake, is_ours, sent_at) = (self.brake.borrow_mut(), record.is_ours(), record.sent_at());
            record.fingerprints().for_each(|fingerprint| brake.see(Sighting { fingerprint, is_ours, sent_at }));
        }
        let seen: Vec<_> = either_sides.map(Record::as_seen).collect();
        let account = self.intake.account.clone();
        let new_parts = self.store.transact(move |db| {
            seen.iter().try_for_each(|message| db.note_seen(&account, message))?;
            let mut new_parts = Vec::new();
            for part in parts {
                let is_echo = |fingerprint| db.absorb_echo(&account, &part.key, fingerprint, part.sent_at);
                if !db.is_known(&part.key)? && !part.fingerprint.as_deref().map_or(Ok(false), is_echo)? {
                    new_parts.push(part);
                }
            }
            Ok(new_parts)
        });
        let mut messages = Vec::new();
        for Part { key, sent_at, mut content, replies_to, .. } in new_parts.await? {
            content.quoted.extend(self.quote(replies_to).await);
            let conversation = self.conversation();
            messages.push(Inbound { key, conversation, sent_at: Some(sent_at), body: Body::Written(content) });
        }
        self.within_the_cap(messages).await
    }

    /// Sets aside the prompts that the brake does not allow, and returns the rest.
    async fn within_the_cap(&self, messages: Vec<Inbound>) -> Result<Vec<Inbound>, Problem> {
        let (allowed, stopped): (Vec<_>, Vec<_>) = messages.into_iter().partition(|message| {
            message.command().is_some() || self.brake.borrow_mut().allows(Instant::now().into_std())
        });
        if !stopped.is_empty() {
            let is_told = self.brake.borrow().is_told;
            self.store.transact(move |db| db.withhold_echoes(&stopped, &looping(), is_told)).await?;
            self.brake.borrow_mut().is_told = true;
            self.health.remark(&looping().message);
            self.intake.wake().await?;
        }
        Ok(allowed)
    }

    /// A message that reaches the Mac late keeps its date, and its attachment is later still.
    fn age_of(&self, record: &Record) -> Duration {
        let by_date = || Duration::try_from(Timestamp::now().duration_since(record.sent_at())).unwrap_or_default();
        self.posted_at.borrow().get(&record.guid).map_or_else(by_date, Instant::elapsed)
    }

    async fn quote(&self, guid: Option<String>) -> Option<Quoted> {
        let text = self.api.message(&guid?, QUOTE_DEADLINE).await.ok()?.words();
        (!text.is_empty()).then_some(Quoted { source: QuoteSource::RepliedTo, text })
    }

    async fn admit(&self, messages: Vec<Inbound>) -> Result<(), Problem> {
        if messages.is_empty() { Ok(()) } else { self.intake.admit(messages, false, None).await }
    }
}
