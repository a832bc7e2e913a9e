//! One text or file as one send, and what became of it: Sendblue's answer means only "queued".

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::sleep;

use super::Line;
use super::record::{FAILED_STATUSES, Record};
use crate::actors::transports::failure::Failure;
use crate::actors::transports::search::find_sent;
use crate::actors::transports::{FindSent, Payload, SendChunk};
use crate::model::delivery::{Receipt, Report};
use crate::model::problem::Problem;

/// A little longer than the pause between two typing gestures, so that the mark ends by itself.
const TYPING_MILLISECONDS: u32 = 6000;
/// How far Sendblue's clock may be behind ours.
const CLOCK_SLACK: Duration = Duration::from_secs(30);
const POLLS_PER_FOLLOW_UP: u32 = 6;
const FOLLOWED_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_PAGES: usize = 10;

impl Line {
    pub async fn send(&self, SendChunk { conversation, payload, .. }: &SendChunk) -> Result<Option<String>, Failure> {
        if *conversation != self.conversation() {
            return Err(Failure::chat_changed("sendblue.owner_number"));
        }
        let fields = match payload {
            Payload::Text { body, .. } => json!({ "content": body.text }),
            Payload::File(file) => json!({ "media_url": self.api.upload(file).await? }),
        };
        let sent: Record = self.api.post("send-message", fields).await?;
        sent.failure().map_or(Ok(Some(sent.message_handle).filter(|handle| !handle.is_empty())), Err)
    }

    pub fn show_typing(&self) {
        self.api.courtesy("send-typing-indicator", json!({ "max_duration_ms": TYPING_MILLISECONDS }));
    }

    /// Our messages to the owner since `after`, all of them or those with `status`.
    async fn sent_since(&self, after: Timestamp, status: Option<&str>) -> Result<Vec<Record>, Failure> {
        let mut filters = vec![("is_outbound", "true"), ("to_number", &self.settings.owner_number)];
        filters.extend(status.map(|status| ("status", status)));
        let (mut records, mut offset) = (Vec::new(), 0);
        for _ in 0..MAX_PAGES {
            let page = self.api.messages(&filters, after, offset).await?;
            records.extend(page.records.into_iter().filter(Record::is_direct));
            let Some(next) = page.next else { break };
            offset = next;
        }
        Ok(records)
    }

    /// There is no idempotency key, so an uncertain send is looked for by what it says.
    pub async fn find(&self, FindSent { chunk, since }: &FindSent) -> Option<String> {
        if chunk.conversation != self.conversation() {
            return None;
        }
        find_sent(&self.health, async || self.look_for(&chunk.payload, *since).await).await
    }

    async fn look_for(&self, payload: &Payload, since: Timestamp) -> Result<Option<String>, Failure> {
        let mut records = self.sent_since(since - CLOCK_SLACK, None).await?;
        records.retain(|record| {
            let is_same = match payload {
                Payload::Text { body, .. } => record.words() == body.text.trim(),
                Payload::File(_) => record.has_media(),
            };
            is_same && record.failure().is_none()
        });
        // An earlier message that says the same is another send's.
        let unclaimed = self.store.transact(move |db| {
            for Record { message_handle, .. } in records {
                if !db.is_dispatched(&message_handle)? {
                    return Ok(Some(message_handle));
                }
            }
            Ok(None)
        });
        Ok(unclaimed.await?)
    }

    /// A queued message can still fail. Health follows the poll, which asks the same list.
    pub async fn keep_following_sends(&self) {
        loop {
            for status in FAILED_STATUSES {
                if let Err(problem) = self.report_failures(status).await {
                    log::debug!("sendblue: cannot list failed messages: {}", problem.message);
                }
            }
            sleep(self.settings.poll_interval * POLLS_PER_FOLLOW_UP).await;
        }
    }

    async fn report_failures(&self, status: &str) -> Result<(), Problem> {
        for record in self.sent_since(Timestamp::now() - FOLLOWED_FOR, Some(status)).await? {
            let Some(failure) = record.failure() else { continue };
            let receipt =
                Receipt { tag: None, provider_id: record.message_handle, report: Report::Failed(failure.into()) };
            if self.store.transact(move |db| db.take_receipt(&receipt)).await? {
                self.intake.wake().await?;
            }
        }
        Ok(())
    }
}
