//! One chunk or gesture as one visible change, and the search for a send whose answer was lost.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::api::ApiError;
use super::inbound::{Message, list};
use super::place::{Place, ts_of};
use super::{Channel, blocks};
use crate::actors::transports::{FindSent, Gesture, GestureKind, Payload, SendChunk};
use crate::model::delivery::SendOutcome;
use crate::model::ids::ApprovalCode;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::StyledText;

const METADATA_TYPE: &str = "bridge_reply";
/// The pause before each look for an uncertain send, since history lags.
const LOOKS: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(3)];
const SEARCH_DEADLINE: Duration = Duration::from_secs(20);
/// How far Slack's clock may be behind ours.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// Whether one of our messages is what the send of `chunk` became.
fn shows(message: &Message, chunk: &SendChunk) -> bool {
    match &chunk.payload {
        Payload::Text { .. } => message.metadata["event_payload"]["delivery"] == chunk.tag,
        // An upload cannot carry metadata.
        Payload::File(file) => {
            list(&message.files).any(|shown| shown["title"] == file.name && shown["size"] == file.bytes.len())
        }
    }
}

impl Channel {
    fn place<'a>(&self, conversation: &'a Conversation) -> Option<Place<'a>> {
        Place::of_address(&conversation.address, &self.settings.channel_id)
    }

    pub async fn send(&self, SendChunk { conversation, payload, tag, .. }: &SendChunk) -> SendOutcome {
        let Some(place) = self.place(conversation) else {
            let message = "The reply is for a channel that is no longer the bound one.";
            return SendOutcome::Refused(Problem::new(
                "chat_changed",
                message,
                "Discard it, or restore `slack.channel_id`.",
            ));
        };
        let sent = match payload {
            Payload::Text { body, buttons } => self.post(place, body, buttons.as_ref(), tag).await,
            Payload::File(file) => self.api.upload(place, file).await.map(|()| None),
        };
        sent.map_or_else(|error| error.send_outcome(), |provider_id| SendOutcome::Delivered { provider_id })
    }

    async fn post(
        &self,
        place: Place<'_>,
        body: &StyledText,
        buttons: Option<&ApprovalCode>,
        tag: &str,
    ) -> Result<Option<String>, ApiError> {
        let mut params = json!({
            "channel": place.channel,
            "text": blocks::notification(body),
            // A preview would make Slack fetch an address that the model wrote.
            "unfurl_links": false,
            "unfurl_media": false,
            "metadata": { "event_type": METADATA_TYPE, "event_payload": { "delivery": tag } },
        });
        params["blocks"] = blocks::of(body, buttons);
        if let Some(root) = place.thread {
            params["thread_ts"] = json!(root);
        }
        Ok(Some(self.api.call::<Message>("chat.postMessage", &params).await?.ts))
    }

    pub async fn find(&self, FindSent { chunk, since }: &FindSent) -> Option<String> {
        let (place, oldest) = (self.place(&chunk.conversation)?, ts_of(*since - CLOCK_SLACK));
        let look = async || {
            let (bot_user, mut found) = (self.identify().await.ok()?, None);
            let is_it = |it: &Message| it.user.as_deref() == Some(bot_user) && shows(it, chunk);
            let take = |page: Vec<Message>| {
                found = page.into_iter().find(is_it);
                found.is_none()
            };
            self.read(place, &[("oldest", &oldest)], take).await.ok()?;
            found.map(|message| message.ts)
        };
        let search = async {
            for pause in LOOKS {
                sleep(pause).await;
                if let found @ Some(_) = look().await {
                    return found;
                }
            }
            None
        };
        timeout(SEARCH_DEADLINE, search).await.ok()?
    }

    pub async fn gesture(&self, Gesture { conversation, kind }: Gesture) -> Result<(), ApiError> {
        let Some(place) = self.place(&conversation) else { return Ok(()) };
        match kind {
            // A bot cannot be shown as typing, so it marks the message that it works on.
            GestureKind::Typing => {
                let Some(ts) = self.unmarked.borrow_mut().remove(&conversation.address) else { return Ok(()) };
                let params = json!({ "channel": place.channel, "timestamp": ts, "name": "eyes" });
                self.api.call::<Value>("reactions.add", &params).await.map(drop)
            }
            GestureKind::RemoveButtons { provider_id } => self.remove_buttons(place, &provider_id).await,
        }
    }

    /// An edit replaces all blocks, so the others are read back first.
    async fn remove_buttons(&self, place: Place<'_>, ts: &str) -> Result<(), ApiError> {
        let mut kept = Vec::new();
        self.read(place, &[("oldest", ts), ("latest", ts), ("inclusive", "true")], |page: Vec<Value>| {
            let shown = page.iter().filter(|message| message["ts"] == ts).flat_map(|message| list(&message["blocks"]));
            kept.extend(shown.filter(|block| block["type"] != blocks::BUTTONS).cloned());
            false
        })
        .await?;
        if kept.is_empty() {
            return Ok(());
        }
        let params = json!({ "channel": place.channel, "ts": ts, "text": "A request that is closed.", "blocks": kept });
        self.api.call::<Value>("chat.update", &params).await.map(drop)
    }
}
