//! One text or file as one call, recorded first, and looked for in the chat when the answer says nothing.

use std::time::Duration;

use awc::SendClientRequest;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::sleep;

use super::Chat;
use super::record::{Record, fingerprint_of_file, fingerprint_of_text};
use crate::actors::store::RecordedSend;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::search::find_sent;
use crate::actors::transports::{FindSent, Payload, SendChunk, UPLOAD_DEADLINE};
use crate::model::ids::random_hex;
use crate::model::media::LoadedFile;
use crate::model::problem::Problem;
use crate::net::Multipart;

/// The server itself gives up on a text after 120 s.
const TEXT_DEADLINE: Duration = Duration::from_secs(130);
/// The server can hold a call for minutes after delivering, so the chat is read once it takes this long.
const SLOW_SEND: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub enum Outgoing<'a> {
    Text(&'a str),
    /// Needs the Private API.
    Reply {
        text: &'a str,
        to: &'a str,
    },
    File(&'a LoadedFile),
    /// Needs the Private API.
    Voice(&'a LoadedFile),
}

impl<'a> Outgoing<'a> {
    /// iMessage has neither styles nor buttons.
    fn of(payload: &'a Payload) -> Self {
        match payload {
            Payload::Text { body, .. } => Self::Text(&body.text),
            Payload::File(file) => Self::File(file),
        }
    }

    fn fingerprint(self) -> String {
        match self {
            Self::Text(text) | Self::Reply { text, .. } => fingerprint_of_text(text),
            Self::File(file) | Self::Voice(file) => fingerprint_of_file(&file.name),
        }
    }

    fn method(self) -> &'static str {
        match self {
            Self::Text(_) | Self::File(_) => "apple-script",
            Self::Reply { .. } | Self::Voice(_) => "private-api",
        }
    }
}

impl Chat {
    pub async fn send_chunk(&self, SendChunk { conversation, payload, .. }: &SendChunk) -> Result<String, Failure> {
        if *conversation != self.conversation() {
            return Err(Failure::chat_changed("bluebubbles.chat_guid"));
        }
        self.send(Outgoing::of(payload)).await
    }

    pub async fn find_chunk(&self, FindSent { chunk, since }: &FindSent) -> Option<String> {
        if chunk.conversation != self.conversation() {
            return None;
        }
        self.find(Outgoing::of(&chunk.payload), *since).await
    }

    /// Returns the message's GUID.
    pub async fn send(&self, outgoing: Outgoing<'_>) -> Result<String, Failure> {
        let (account, fingerprint) = (self.intake.account.clone(), outgoing.fingerprint());
        let guid = self.guid().await?;
        let send = self.store.transact(move |db| db.record_send(&account, &fingerprint)).await?;
        self.brake.borrow_mut().note_send();
        let (request, deadline) = self.request(&guid, outgoing);
        let answer = tokio::select! {
            answer = self.api.finish::<Record>(request, deadline) => answer,
            shown = self.await_shown(&send) => return Ok(shown),
        };
        // The store reports its own failures. A row left as it is only waits longer for its echo.
        match &answer {
            Ok(record) => drop(self.confirm(&send, record).await),
            Err(Failure { verdict: Verdict::Uncertain, .. }) => {}
            Err(_) => drop(self.store.transact(move |db| db.forget_send(&send)).await),
        }
        answer.map(|record| record.guid)
    }

    fn request(&self, chat_guid: &str, outgoing: Outgoing<'_>) -> (SendClientRequest, Duration) {
        // The server demands it, but does not use it to refuse a repeat.
        let temp_guid = random_hex::<16>();
        let method = outgoing.method();
        match outgoing {
            Outgoing::Text(text) | Outgoing::Reply { text, .. } => {
                let mut body =
                    json!({ "chatGuid": chat_guid, "tempGuid": temp_guid, "method": method, "message": text });
                if let Outgoing::Reply { to, .. } = outgoing {
                    body["selectedMessageGuid"] = json!(to);
                }
                (self.api.post(&["message", "text"]).send_json(&body), TEXT_DEADLINE)
            }
            Outgoing::File(file) | Outgoing::Voice(file) => {
                let mut form = Multipart::default().text("chatGuid", chat_guid).text("tempGuid", &temp_guid);
                form = form.text("method", method).text("name", &file.name);
                if let Outgoing::Voice(_) = outgoing {
                    form = form.text("isAudioMessage", "true");
                }
                (form.file("attachment", file).send(self.api.post(&["message", "attachment"])), UPLOAD_DEADLINE)
            }
        }
    }

    /// The GUID of what a send that began at `since` or later became, if the chat shows it in time.
    pub async fn find(&self, outgoing: Outgoing<'_>, since: Timestamp) -> Option<String> {
        let (account, fingerprint) = (self.intake.account.clone(), outgoing.fingerprint());
        let send = self.store.transact(move |db| db.send_since(&account, &fingerprint, since)).await.ok()??;
        find_sent(&self.health, async || self.look_for(&send).await).await
    }

    async fn await_shown(&self, send: &RecordedSend) -> String {
        loop {
            sleep(SLOW_SEND).await;
            if let Some(guid) = find_sent(&self.health, async || self.look_for(send).await).await {
                return guid;
            }
        }
    }

    /// The search's deadline bounds the pages.
    async fn look_for(&self, send: &RecordedSend) -> Result<Option<String>, Failure> {
        if send.message_id.is_some() {
            return Ok(send.message_id.clone());
        }
        // A send to the chat's old GUID can deliver and still fail.
        let guid = self.find_guid().await?;
        for number in 0.. {
            let page = self.api.messages(&guid, send.earliest_date(), number).await?;
            for record in page.records.into_iter().filter(|record| record.shows_send(&send.fingerprint)) {
                if self.confirm(send, &record).await? {
                    return Ok(Some(record.guid));
                }
            }
            if page.is_last {
                break;
            }
        }
        Ok(None)
    }

    async fn confirm(&self, send: &RecordedSend, record: &Record) -> Result<bool, Problem> {
        let (account, send, message) = (self.intake.account.clone(), send.clone(), record.as_seen());
        self.store.transact(move |db| db.confirm_send(&account, &send, &message)).await
    }
}
