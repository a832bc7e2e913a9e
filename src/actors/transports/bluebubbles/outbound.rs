//! One text or file as one call, recorded first, and looked for in the chat when the answer says nothing.

use std::time::Duration;

use awc::SendClientRequest;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Chat;
use super::record::{Record, fingerprint_of_file, fingerprint_of_text};
use crate::actors::store::RecordedSend;
use crate::actors::transports::failure::Failure;
use crate::actors::transports::{FindSent, Payload, SendChunk};
use crate::model::delivery::SendOutcome;
use crate::model::ids::random_hex;
use crate::model::media::LoadedFile;
use crate::model::problem::Problem;
use crate::net::Multipart;

/// The server itself gives up on a text after 120 s.
const TEXT_DEADLINE: Duration = Duration::from_secs(130);
const UPLOAD_DEADLINE: Duration = Duration::from_secs(300);
/// The server can hold a call for minutes after delivering, so the chat is read once it takes this long.
const SLOW_SEND: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How long an uncertain send has to show in the chat.
const SEARCH_DEADLINE: Duration = Duration::from_secs(8);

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
    pub async fn send_chunk(&self, SendChunk { conversation, payload, .. }: &SendChunk) -> SendOutcome {
        if *conversation != self.conversation() {
            return Failure::chat_changed("bluebubbles.chat_guid").into();
        }
        self.send(Outgoing::of(payload)).await
    }

    pub async fn find_chunk(&self, FindSent { chunk, since }: &FindSent) -> Option<String> {
        if chunk.conversation != self.conversation() {
            return None;
        }
        self.find(Outgoing::of(&chunk.payload), *since).await
    }

    pub async fn send(&self, outgoing: Outgoing<'_>) -> SendOutcome {
        let (account, fingerprint) = (self.account.clone(), outgoing.fingerprint());
        let prepare = async {
            Ok((self.guid().await?, self.store.transact(move |db| db.record_send(&account, &fingerprint)).await?))
        };
        let (guid, send) = match prepare.await {
            Ok(prepared) => prepared,
            Err(problem) => return SendOutcome::NotSent { problem, retry_after: None },
        };
        let (request, deadline) = self.request(&guid, outgoing);
        let answer = tokio::select! {
            answer = self.api.finish::<Record>(request, deadline) => answer,
            id = async { sleep(SLOW_SEND).await; self.await_shown(&send).await } => {
                return SendOutcome::Delivered { provider_id: Some(id) };
            }
        };
        // The store reports its own failures. A row left as it is only waits longer for its echo.
        match answer.map_err(|error| error.send_outcome()) {
            Ok(record) => {
                let _ = self.confirm(&send, &record).await;
                SendOutcome::Delivered { provider_id: Some(record.guid) }
            }
            Err(uncertain @ SendOutcome::Uncertain(_)) => uncertain,
            Err(unsent) => {
                let _ = self.store.transact(move |db| db.forget_send(&send)).await;
                unsent
            }
        }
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
        let (account, fingerprint) = (self.account.clone(), outgoing.fingerprint());
        let send = self.store.transact(move |db| db.send_since(&account, &fingerprint, since)).await.ok()??;
        match send.message_id {
            Some(id) => Some(id),
            None => timeout(SEARCH_DEADLINE, self.await_shown(&send)).await.ok(),
        }
    }

    async fn await_shown(&self, send: &RecordedSend) -> String {
        loop {
            match self.look_for(send).await {
                Ok(Some(id)) => return id,
                Ok(None) => {}
                Err(problem) => log::debug!("bluebubbles: cannot look for a sent message: {}", problem.message),
            }
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// The callers' deadlines bound the pages.
    async fn look_for(&self, send: &RecordedSend) -> Result<Option<String>, Problem> {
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
        let (account, send, message) = (self.account.clone(), send.clone(), record.as_seen());
        self.store.transact(move |db| db.confirm_send(&account, &send, &message)).await
    }
}
