//! Messages in: the list is read from a stored cursor, and the event stream says when to read it.

use std::error::Error;
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Line;
use super::record::Record;
use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::receiving::{Bookmark, Setback, keep_receiving};
use crate::model::backoff;
use crate::model::message::{Body, Inbound, QuoteSource, Quoted};
use crate::model::reply::Mode;

/// The list goes by a creation time that its items do not show, so each reading starts this far back.
const OVERLAP: Duration = Duration::from_secs(10 * 60);
/// The account has 100 list requests in 10 s, and following our sends needs some of them.
const PAGE_SPACING: Duration = Duration::from_millis(150);
/// The next round goes on with the next page.
const MAX_PAGES_PER_ROUND: usize = 100;
/// A reply goes on without its quote rather than wait longer.
const QUOTE_DEADLINE: Duration = Duration::from_secs(2);
/// Three missed heartbeats.
const STREAM_SILENCE: Duration = Duration::from_secs(45);
const FIRST_RECONNECT: Duration = Duration::from_millis(250);
const SLOWEST_RECONNECT: Duration = Duration::from_secs(60);

impl Line {
    pub async fn keep_polling(&self) {
        let (mut next_page_at, mut is_first, mut unread) = (Instant::now(), true, None);
        keep_receiving(&self.health, &self.nudge, async || {
            unread = self.poll(unread, &mut next_page_at, is_first).await?;
            is_first = false;
            Ok(self.settings.poll_interval)
        })
        .await;
    }

    /// Returns where to go on, if the round ended before the list did.
    async fn poll(
        &self,
        unread: Option<Bookmark>,
        next_page_at: &mut Instant,
        is_first: bool,
    ) -> Result<Option<Bookmark>, Setback> {
        let account = self.intake.account.clone();
        // This also records the first start, even if Sendblue cannot be reached yet.
        let (_, mut newest) = self.store.transact(move |db| db.reading_position(&account)).await?;
        let Bookmark { after, at: mut offset } = unread.unwrap_or(Bookmark { after: newest - OVERLAP, at: 0 });
        let filters = [("is_outbound", "false"), ("from_number", &self.settings.owner_number)];
        for _ in 0..MAX_PAGES_PER_ROUND {
            if Instant::now() < *next_page_at {
                sleep_until(*next_page_at).await;
            }
            *next_page_at = Instant::now() + PAGE_SPACING;
            let page = self.api.messages(&filters, after, offset).await?;
            let before = newest;
            // A date in the future must not make the cursor skip what comes before it.
            let dates = page.records.iter().filter_map(Record::sent_at).filter(|date| *date <= Timestamp::now());
            newest = dates.fold(newest, Ord::max);
            let messages = self.sift(page.records).await?;
            let has_news = !messages.is_empty();
            if has_news || is_first || newest != before {
                self.intake.admit(messages, page.next.is_none(), Some(newest.to_string())).await?;
            }
            if has_news && self.mode == Mode::Full {
                self.api.courtesy("mark-read", json!({}));
            }
            let Some(next) = page.next else { return Ok(None) };
            offset = next;
        }
        Ok(Some(Bookmark { after, at: offset }))
    }

    /// What is new and the owner's. All else is dropped without an answer.
    async fn sift(&self, mut records: Vec<Record>) -> Result<Vec<Inbound>, Setback> {
        if records.iter().any(|record| record.is_direct() && !record.is_imessage()) {
            self.health.remark("A message was dropped because it did not come by iMessage.");
        }
        records.retain(|record| record.is_owners(&self.settings) && !record.message_handle.is_empty());
        let keyed: Vec<_> = records.into_iter().map(|record| (record.key(), record)).collect();
        let unknown = self.store.transact(move |db| db.unknown(keyed, |(key, _)| key));
        let mut messages = Vec::new();
        for (key, record) in unknown.await? {
            let Some(mut content) = record.content() else { continue };
            content.quoted.extend(self.quote(&record).await);
            let (conversation, sent_at) = (self.conversation(), record.sent_at());
            messages.push(Inbound { key, conversation, sent_at, body: Body::Written(content) });
        }
        Ok(messages)
    }

    async fn quote(&self, reply: &Record) -> Option<Quoted> {
        let text = self.api.message(reply.replies_to()?, QUOTE_DEADLINE).await.ok()?.words();
        (!text.is_empty()).then_some(Quoted { source: QuoteSource::RepliedTo, text })
    }

    /// Without the stream, messages only wait for the next poll, so health does not follow it.
    pub async fn keep_streaming(&self) {
        let mut failures = 0;
        loop {
            let began = Instant::now();
            if let Err(error) = self.stream().await {
                log::debug!("sendblue: the event stream broke: {error}");
            }
            failures = if began.elapsed() > STREAM_SILENCE { 0 } else { failures + 1 };
            sleep(backoff(FIRST_RECONNECT, SLOWEST_RECONNECT, failures)).await;
        }
    }

    /// The events are never read: they hold less than the list, and a heartbeat costs one poll.
    async fn stream(&self) -> Result<(), Box<dyn Error>> {
        let mut response = timeout(CALL_DEADLINE, self.api.open_events()).await??;
        if !response.status().is_success() {
            return Err(format!("HTTP {}", response.status()).into());
        }
        loop {
            // The first poll covers the time without a stream, which is not replayed.
            self.nudge.notify_one();
            let Some(piece) = timeout(STREAM_SILENCE, response.next()).await? else { return Ok(()) };
            piece?;
        }
    }
}
