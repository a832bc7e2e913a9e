//! A file on its way out. A small picture goes inline; anything else needs the owner's consent, and
//! then goes to their OneDrive.

use std::rc::Rc;

use awc::http::header::CONTENT_RANGE;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Bot;
use super::api::{self, with_attachment};
use super::files::in_storage;
use crate::actors::store::SeenMessage;
use crate::actors::transports::UPLOAD_DEADLINE;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::model::ids::ReplyId;
use crate::model::media::LoadedFile;
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::ReplyState;
use crate::render::notices;

const MAX_INLINE_BYTES: usize = 1_000_000;

/// The owner's yes to a file that was offered.
pub struct Consent {
    conversation: Conversation,
    /// The ids of the press, and of the card that it was on.
    press: String,
    card: Option<String>,
    reply: ReplyId,
    upload: UploadInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UploadInfo {
    name: String,
    upload_url: String,
    content_url: String,
    unique_id: String,
    file_type: String,
}

impl Consent {
    pub fn given(activity: &Value, conversation: Conversation) -> Option<Self> {
        let answer = Some(&activity["value"]).filter(|answer| answer["action"] == "accept")?;
        Some(Self {
            conversation,
            press: activity["id"].as_str()?.to_owned(),
            card: activity["replyToId"].as_str().map(str::to_owned),
            reply: ReplyId(answer["context"]["reply"].as_i64()?),
            upload: UploadInfo::deserialize(&answer["uploadInfo"]).ok()?,
        })
    }
}

/// The activity that shows or offers `file`.
pub fn offer(file: &LoadedFile, reply: ReplyId, is_personal: bool) -> Result<Value, Failure> {
    let LoadedFile { name, mime, bytes } = file;
    if matches!(*mime, "image/png" | "image/jpeg" | "image/gif") && bytes.len() <= MAX_INLINE_BYTES {
        let url = format!("data:{mime};base64,{}", BASE64_STANDARD.encode(bytes));
        return Ok(with_attachment(json!({ "contentType": mime, "contentUrl": url, "name": name })));
    }
    if !is_personal {
        let message = "Outside a personal chat, Teams takes only pictures of up to 1 MB from a bot.";
        return Err(Verdict::Refused.because("file_refused", message, "`codex-bridge pending` shows the file's path."));
    }
    let context = json!({ "reply": reply });
    Ok(with_attachment(json!({
        "contentType": "application/vnd.microsoft.teams.card.file.consent",
        "name": name,
        "content": { "description": "From Codex", "sizeInBytes": bytes.len(), "acceptContext": context, "declineContext": context },
    })))
}

impl Bot {
    /// After a failure or a crash the card is still there, for another press.
    pub async fn deliver_file(self: Rc<Self>, consent: Consent) {
        let _busy = self.health.busy();
        let Err(problem) = self.upload(&consent).await else { return };
        self.health.remark(&problem.message);
        let notice = notices::file_not_uploaded(&problem);
        if self.store.transact(move |db| db.notify(&consent.conversation, notice)).await.is_ok() {
            // If the inbox is closed, the next start sends it.
            let _ = self.intake.wake().await;
        }
    }

    async fn upload(&self, consent: &Consent) -> Result<(), Problem> {
        let Consent { conversation, card, upload, .. } = consent;
        let Some(LoadedFile { bytes, .. }) = self.claim(consent).await? else { return Ok(()) };
        let url = in_storage(&upload.upload_url, &self.settings.api_base)?;
        let range = format!("bytes 0-{}/{}", bytes.len().saturating_sub(1), bytes.len());
        let request = self.api.client.put(url.as_str()).insert_header((CONTENT_RANGE, range));
        let status = api::finish(request.send_body(bytes), UPLOAD_DEADLINE).await?.status;
        if !status.is_success() {
            return Err(Problem::new("upload_failed", format!("OneDrive answered {status}."), ""));
        }
        let info = with_attachment(json!({
            "contentType": "application/vnd.microsoft.teams.card.file.info",
            "name": upload.name,
            "contentUrl": upload.content_url,
            "content": { "uniqueId": upload.unique_id, "fileType": upload.file_type },
        }));
        Ok(self.post(conversation, card.as_deref(), info).await.map(drop)?)
    }

    /// The file of a reply that went to this conversation. `None` for a press that came before.
    async fn claim(&self, consent: &Consent) -> Result<Option<LoadedFile>, Problem> {
        let (account, id, reply) = (self.intake.account.clone(), consent.press.clone(), consent.reply);
        let claiming = self.store.transact(move |db| {
            let is_repeat = db.has_seen_message(&account, &id)?;
            db.note_seen(&account, &SeenMessage { id, is_incoming: true, sent_at: db.now, attachments: Vec::new() })?;
            db.prune_chat_log(&account, db.now)?;
            Ok((is_repeat, db.reply(reply)?))
        });
        let (false, reply) = claiming.await? else { return Ok(None) };
        let offered = reply.filter(|reply| {
            reply.conversation == consent.conversation
                && matches!(reply.state, ReplyState::Sending | ReplyState::Sent | ReplyState::Unknown)
        });
        let gone = || Problem::new("not_found", "It is no longer on offer.", "");
        self.folders.load(offered.and_then(|reply| reply.file).ok_or_else(gone)?).await.map(Some)
    }
}
