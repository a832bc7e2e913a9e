//! One chunk or gesture as one visible change, and the search for a send whose answer was lost.

use serde::Serialize;
use serde_json::{Value, json};

use super::inbound::{Message, list};
use super::place::{Place, ts_before};
use super::threads::{OPENS, is_in};
use super::{Channel, blocks, text};
use crate::actors::transports::failure::Failure;
use crate::actors::transports::search::find_sent;
use crate::actors::transports::{FindSent, Gesture, GestureKind, Payload, SendChunk};
use crate::fault;
use crate::model::button::Button;
use crate::model::reply::StyledText;
use crate::render::excerpt;

const METADATA_TYPE: &str = "bridge_reply";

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
    pub fn place<'a>(&'a self, thread: Option<&'a str>) -> Place<'a> {
        Place { channel: &self.settings.channel_id, thread }
    }

    /// Returns the message's `ts`.
    pub async fn send(&self, chunk: &SendChunk) -> Result<Option<String>, Failure> {
        let SendChunk { conversation, payload, tag, .. } = chunk;
        if !is_in(conversation, &self.settings.channel_id) {
            return Err(Failure::chat_changed("slack.channel_id"));
        }
        let root = self.root_of(conversation).await?;
        let place = self.place(root.as_deref());
        let (body, buttons) = match payload {
            Payload::Text { body, buttons } => (body, buttons),
            Payload::File(file) => return self.api.upload(place, file).await.map(|()| None),
        };
        if root.is_some() || conversation.opened_from().is_none() || chunk.announces_repeat {
            return self.post(place, body, buttons, json!({ "delivery": tag })).await.map(Some);
        }
        let thread = conversation.clone();
        self.store.transact(move |db| db.note_try_at_root(&thread)).await?;
        let root = self.post(place, body, buttons, json!({ "delivery": tag, OPENS: conversation.address })).await?;
        fault::point("slack.root_posted");
        // It is sent either way, and a root that is not on record is looked for.
        let _ = self.save_root(conversation, &root).await;
        Ok(Some(root))
    }

    async fn post(
        &self,
        place: Place<'_>,
        body: &StyledText,
        buttons: &[Button],
        marks: Value,
    ) -> Result<String, Failure> {
        #[derive(Serialize)]
        struct Post<'a> {
            blocks: Vec<blocks::Block<'a>>,
            #[serde(flatten)]
            params: Value,
        }
        let mut params = json!({
            "channel": place.channel,
            "text": blocks::notification(body),
            // A preview would make Slack fetch an address that the model wrote.
            "unfurl_links": false,
            "unfurl_media": false,
            "metadata": { "event_type": METADATA_TYPE, "event_payload": marks },
        });
        if let Some(root) = place.thread {
            params["thread_ts"] = json!(root);
        }
        let post = Post { blocks: blocks::of(body, buttons), params };
        Ok(self.api.call::<Message>("chat.postMessage", &post).await?.ts)
    }

    pub async fn find(&self, FindSent { chunk, since }: &FindSent) -> Option<String> {
        let oldest = is_in(&chunk.conversation, &self.settings.channel_id).then(|| ts_before(*since))?;
        find_sent(&self.health, async || {
            let (root, bot_user) = (self.root_of(&chunk.conversation).await?, self.identify().await?);
            let is_it = |it: &Message| it.user.as_deref() == Some(bot_user) && shows(it, chunk);
            let found = self.api.pages(self.place(root.as_deref()), &[("oldest", &oldest)]).find(is_it).await?;
            Ok(found.map(|message| message.ts))
        })
        .await
    }

    pub async fn gesture(&self, Gesture { conversation, kind }: Gesture) -> Result<(), Failure> {
        if !is_in(&conversation, &self.settings.channel_id) {
            return Ok(());
        }
        match kind {
            // A bot cannot be shown as typing, so it marks the message that it works on.
            GestureKind::Typing => {
                let Some(ts) = self.unmarked.borrow_mut().remove(&conversation.address) else { return Ok(()) };
                let params = json!({ "channel": self.settings.channel_id, "timestamp": ts, "name": "eyes" });
                self.api.call::<Value>("reactions.add", &params).await.map(drop)
            }
            GestureKind::RemoveButtons { provider_id } => {
                let root = self.root_of(&conversation).await?;
                self.remove_buttons(self.place(root.as_deref()), &provider_id).await
            }
        }
    }

    /// An edit replaces all blocks, so the others are read back first.
    async fn remove_buttons(&self, place: Place<'_>, ts: &str) -> Result<(), Failure> {
        let only = [("oldest", ts), ("latest", ts), ("inclusive", "true")];
        let shown: Value = self.api.pages(place, &only).find(|it: &Value| it["ts"] == ts).await?.unwrap_or_default();
        let kept: Vec<&Value> = list(&shown["blocks"]).filter(|block| block["type"] == blocks::TEXT).collect();
        let Some(words) = shown["text"].as_str().filter(|_| !kept.is_empty()) else { return Ok(()) };
        let summary = text::escape(&excerpt(&text::decode(words)));
        let params = json!({ "channel": place.channel, "ts": ts, "text": summary, "blocks": kept });
        self.api.call::<Value>("chat.update", &params).await.map(drop)
    }
}
