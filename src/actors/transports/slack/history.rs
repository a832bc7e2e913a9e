//! Reading the channel. Its history is newest first, and leaves out what was written in threads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::Channel;
use super::api::ApiError;
use super::inbound::{Accepted, Message};
use super::place::{Place, time_of, ts_of};

const PAGE_LENGTH: &str = "100";
const MAX_PAGES: usize = 500;
/// A longer wait ends the round instead.
const LONGEST_RATE_WAIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Page {
    /// Each is parsed alone, so that an odd one cannot hide the rest.
    messages: Vec<Box<RawValue>>,
    #[serde(default)]
    response_metadata: Value,
}

impl Channel {
    /// Hands `take` one page after another, for as long as it wants more.
    pub async fn read<T: DeserializeOwned>(
        &self,
        place: Place<'_>,
        range: &[(&str, &str)],
        mut take: impl FnMut(Vec<T>) -> bool,
    ) -> Result<(), ApiError> {
        let method = if place.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut cursor = None::<String>;
        for _ in 0..MAX_PAGES {
            let mut params = vec![("channel", place.channel), ("limit", PAGE_LENGTH), ("include_all_metadata", "true")];
            params.extend(place.thread.map(|root| ("ts", root)));
            params.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            params.extend(range);
            let page: Page = match self.api.query(method, &params).await {
                // Starting over would spend the allowance on the same pages again.
                Err(ApiError::RateLimited(Some(wait))) if wait <= LONGEST_RATE_WAIT => {
                    sleep(wait).await;
                    self.api.query(method, &params).await?
                }
                Err(deleted) if deleted.is("thread_not_found") => return Ok(()),
                page => page?,
            };
            let messages = page.messages.iter().filter_map(|message| serde_json::from_str(message.get()).ok());
            cursor = page.response_metadata["next_cursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if !take(messages.collect()) || cursor.is_none() {
                return Ok(());
            }
        }
        log::warn!("slack: stopped reading the channel after {MAX_PAGES} pages");
        Ok(())
    }

    /// What the owner wrote after `since`, oldest first, and the time up to which that is complete.
    /// `threads` are looked into however old their roots are.
    pub async fn written_since(
        &self,
        since: Timestamp,
        mut threads: BTreeSet<String>,
    ) -> Result<(Vec<Accepted>, Timestamp), ApiError> {
        let (channel, parser) = (self.settings.channel_id.as_str(), self.parser());
        let is_recent = |ts: &str| time_of(ts).is_some_and(|time| time >= since);
        let mut written = BTreeMap::new();
        let mut keep = |message: &Message| {
            if let Some(accepted) = parser.message(message).filter(|_| is_recent(&message.ts)) {
                written.insert(accepted.message.sent_at, accepted);
            }
        };
        let (mut newest, mut pages) = (None, 0);
        // The first page is read whatever its age, since an old message may have new replies.
        self.read(Place { channel, thread: None }, &[], |page: Vec<Message>| {
            let times = page.iter().filter_map(|message| time_of(message.latest_reply.as_ref().unwrap_or(&message.ts)));
            newest.get_or_insert(times.max().unwrap_or(since));
            for message in &page {
                keep(message);
                if message.latest_reply.as_deref().is_some_and(is_recent) {
                    threads.insert(message.ts.clone());
                } else {
                    threads.remove(&message.ts);
                }
            }
            pages += 1;
            // A thread takes a call, while a page can show many to be quiet. This at worst doubles the calls.
            page.last().is_none_or(|oldest| is_recent(&oldest.ts) || threads.range(..oldest.ts.clone()).count() > pages)
        })
        .await?;
        for root in &threads {
            self.read(Place { channel, thread: Some(root) }, &[("oldest", &ts_of(since))], |page| {
                page.iter().for_each(&mut keep);
                true
            })
            .await?;
        }
        Ok((written.into_values().collect(), newest.unwrap_or(since)))
    }
}
