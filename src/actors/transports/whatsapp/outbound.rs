//! One chunk as one message, and the typing mark.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Line;
use super::markup::DIALECT;
use crate::actors::transports::failure::Failure;
use crate::actors::transports::{Payload, SendChunk};
use crate::model::button::Button;
use crate::model::media::LoadedFile;
use crate::model::reply::StyledText;

const MAX_TEXT_LENGTH: usize = 4096;
const MAX_LENGTH_WITH_BUTTONS: usize = 1024;
const MAX_IMAGE_BYTES: usize = 5_000_000;
/// How the types of PDF and Office files begin.
const DOCUMENT_TYPES: [&str; 5] = [
    "application/pdf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.openxmlformats-officedocument.",
];
/// The mark lasts 25 seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(20);

/// The owner's latest message, to which the read and typing marks are tied.
pub struct Unanswered {
    id: String,
    marked_at: Option<Instant>,
}

impl Unanswered {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), marked_at: None }
    }
}

impl Line {
    /// Returns the message's id, which means accepted and not yet delivered.
    pub async fn send(&self, chunk: &SendChunk) -> Result<Option<String>, Failure> {
        let owner = &self.settings.owner;
        if ![&owner.number, &owner.user_id].into_iter().flatten().any(|id| *id == chunk.conversation.address) {
            return Err(Failure::chat_changed("whatsapp.owner_number"));
        }
        let (kind, content) = match &chunk.payload {
            Payload::Text { body, buttons } => text(body, buttons)?,
            Payload::File(file) => self.upload(file).await?,
        };
        // The user id still works when the number is hidden.
        let (field, recipient) = match (&self.settings.send_to, &owner.user_id) {
            (None, Some(user_id)) => ("recipient", Some(user_id)),
            (send_to, _) => ("to", send_to.as_ref().or(owner.number.as_ref())),
        };
        let message = json!({
            "messaging_product": "whatsapp",
            "recipient_type": "individual",
            field: recipient,
            "type": kind,
            kind: content,
            "biz_opaque_callback_data": chunk.tag,
        });
        Ok(self.api.post_message(&message).await?["messages"][0]["id"].as_str().map(str::to_owned))
    }

    async fn upload(&self, file: &LoadedFile) -> Result<(&'static str, Value), Failure> {
        // Meta judges an upload by its stated type, before it knows how it is sent. Plain text is the one
        // type of document that claims no format, and the name still gives the real one.
        let (kind, mime) = match file.mime {
            "image/jpeg" | "image/png" if file.bytes.len() <= MAX_IMAGE_BYTES => ("image", file.mime),
            mime if DOCUMENT_TYPES.iter().any(|start| mime.starts_with(start)) => ("document", mime),
            _ => ("document", "text/plain"),
        };
        let id = self.api.upload(&LoadedFile { mime, ..file.clone() }).await?;
        Ok((kind, if kind == "image" { json!({ "id": id }) } else { json!({ "id": id, "filename": file.name }) }))
    }

    pub async fn show_typing(self: Rc<Self>) {
        let id = match &mut *self.unanswered.borrow_mut() {
            Some(Unanswered { id, marked_at }) if marked_at.is_none_or(|at| at.elapsed() >= TYPING_INTERVAL) => {
                *marked_at = Some(Instant::now());
                id.clone()
            }
            _ => return,
        };
        let mark = json!({
            "messaging_product": "whatsapp",
            "status": "read",
            "message_id": id,
            "typing_indicator": { "type": "text" },
        });
        if let Err(failure) = self.api.post_message(&mark).await {
            log::debug!("whatsapp: no typing mark: {}", failure.problem.message);
        }
    }
}

fn text(body: &StyledText, buttons: &[Button]) -> Result<(&'static str, Value), Failure> {
    let text = DIALECT.mark_up(body);
    match (text.encode_utf16().count(), buttons) {
        (..=MAX_LENGTH_WITH_BUTTONS, [_, ..]) => {
            let button = |it: &Button| json!({ "type": "reply", "reply": { "id": it.command, "title": it.label } });
            let action = json!({ "buttons": buttons.iter().map(button).collect::<Value>() });
            Ok(("interactive", json!({ "type": "button", "body": { "text": text }, "action": action })))
        }
        // A preview would make WhatsApp fetch an address that the model wrote.
        (..=MAX_TEXT_LENGTH, _) => Ok(("text", json!({ "body": text, "preview_url": false }))),
        _ => Err(Failure::too_long()),
    }
}
