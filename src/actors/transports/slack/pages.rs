//! A channel or thread, read a page at a time.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::api::{Api, THREAD_GONE};
use super::place::Place;
use crate::actors::transports::failure::{Failure, Verdict};

const PAGE_LENGTH: &str = "100";
const MAX_PAGES: usize = 500;
/// A longer wait ends the reading instead.
const LONGEST_RATE_WAIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Page {
    /// Each is parsed alone, so that an odd one cannot hide the rest.
    messages: Vec<Box<RawValue>>,
    #[serde(default)]
    response_metadata: Value,
}

pub struct Pages<'a> {
    api: &'a Api,
    place: Place<'a>,
    range: &'a [(&'a str, &'a str)],
    cursor: Option<String>,
    pub read: usize,
}

impl Api {
    pub fn pages<'a>(&'a self, place: Place<'a>, range: &'a [(&'a str, &'a str)]) -> Pages<'a> {
        Pages { api: self, place, range, cursor: None, read: 0 }
    }
}

impl Pages<'_> {
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        let Self { api, place, .. } = *self;
        if self.read > 0 && self.cursor.is_none() {
            return Ok(None);
        } else if self.read == MAX_PAGES {
            log::warn!("slack: stopped reading the channel after {MAX_PAGES} pages");
            return Ok(None);
        }
        let method = if place.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let mut params = vec![("channel", place.channel), ("limit", PAGE_LENGTH), ("include_all_metadata", "true")];
        params.extend(place.thread.map(|root| ("ts", root)));
        params.extend(self.cursor.as_deref().map(|cursor| ("cursor", cursor)));
        params.extend(self.range);
        let page: Page = match api.query(method, &params).await {
            // Starting over would spend the allowance on the same pages again.
            Err(Failure { verdict: Verdict::NotSent(Some(wait)), .. }) if wait <= LONGEST_RATE_WAIT => {
                sleep(wait).await;
                api.query(method, &params).await?
            }
            Err(failure) if failure.problem.code == THREAD_GONE => return Ok(None),
            page => page?,
        };
        self.read += 1;
        self.cursor = page.response_metadata["next_cursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
        Ok(Some(page.messages.iter().filter_map(|message| serde_json::from_str(message.get()).ok()).collect()))
    }

    pub async fn find<T: DeserializeOwned>(mut self, is_it: impl Fn(&T) -> bool) -> Result<Option<T>, Failure> {
        while let Some(page) = self.next().await? {
            if let found @ Some(_) = page.into_iter().find(&is_it) {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
