//! Finding missed messages. A channel's history is newest first, and leaves out what was written in threads.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Channel;
use super::inbound::{Accepted, Message};
use super::place::{time_of, ts_of};
use crate::actors::transports::failure::Failure;

impl Channel {
    /// What the owner wrote after `since` and the store lacks, oldest first, and the time up to which
    /// that is complete. `threads` are looked into however old their roots are.
    pub async fn missed_since(
        &self,
        since: Timestamp,
        mut threads: BTreeSet<String>,
    ) -> Result<(Vec<Accepted>, Timestamp), Failure> {
        let is_recent = |ts: &str| time_of(ts).is_some_and(|time| time >= since);
        let mut missed = BTreeMap::new();
        // Page by page, so that only what is new is held.
        let mut keep = async |page: &[Message]| {
            let recent = page.iter().filter(|message| is_recent(&message.ts));
            let written = recent.filter_map(|message| self.parser().message(message)).collect();
            let unknown = self.store.transact(move |db| db.unknown(written, |it: &Accepted| &it.message.key)).await?;
            missed.extend(unknown.into_iter().map(|accepted| (accepted.message.sent_at, accepted)));
            Ok::<_, Failure>(())
        };
        let (mut newest, mut pages) = (None, self.api.pages(self.place(None), &[]));
        // The first page is read whatever its age, since an old message may have new replies.
        while let Some(page) = pages.next::<Message>().await? {
            let times = page.iter().filter_map(|message| time_of(message.latest_reply.as_ref().unwrap_or(&message.ts)));
            newest.get_or_insert(times.max().unwrap_or(since));
            keep(&page).await?;
            for message in &page {
                if message.latest_reply.as_deref().is_some_and(is_recent) {
                    threads.insert(message.ts.clone());
                } else {
                    threads.remove(&message.ts);
                }
            }
            // A thread takes a call, while a page can show many to be quiet. This at worst doubles the calls.
            let is_worth_more = |oldest: &Message| threads.range(..oldest.ts.clone()).count() > pages.read;
            if page.last().is_some_and(|oldest| !is_recent(&oldest.ts) && !is_worth_more(oldest)) {
                break;
            }
        }
        let oldest = ts_of(since);
        let range = [("oldest", oldest.as_str())];
        for root in &threads {
            let mut pages = self.api.pages(self.place(Some(root)), &range);
            while let Some(page) = pages.next().await? {
                keep(&page).await?;
            }
        }
        Ok((missed.into_values().collect(), newest.unwrap_or(since)))
    }
}
