//! One chunk or gesture as one call. Styles go as entities, so nothing is escaped or parsed.

use serde_json::{Value, json};

use super::Bot;
use super::api::REFUSED;
use crate::actors::transports::failure::Failure;
use crate::actors::transports::{CALL_DEADLINE, Gesture, GestureKind, Payload, SendChunk};
use crate::model::button::Button;
use crate::model::command::COMMANDS;
use crate::model::media::{LoadedFile, is_picture};
use crate::model::message::Conversation;
use crate::model::reply::{Span, Style, StyledText};

const MAX_PHOTO_BYTES: usize = 10_000_000;

impl Bot {
    /// Returns the message's id.
    pub async fn send(&self, SendChunk { conversation, payload, .. }: &SendChunk) -> Result<Option<String>, Failure> {
        let params = self.destination(conversation).ok_or_else(|| Failure::chat_changed("telegram.chat_id"))?;
        let sent = match payload {
            Payload::Text { body, buttons } => self.send_text(params, body, buttons).await?,
            Payload::File(file) => self.send_file(&params, file).await?,
        };
        Ok(sent["message_id"].as_i64().map(|id| id.to_string()))
    }

    async fn send_file(&self, params: &Value, file: &LoadedFile) -> Result<Value, Failure> {
        if is_picture(file.mime) && file.bytes.len() <= MAX_PHOTO_BYTES {
            match self.api.upload("sendPhoto", params, "photo", file).await {
                // Telegram refuses some dimensions as a photo, and nothing was sent.
                Err(failure) if failure.problem.code == REFUSED => {}
                sent => return sent,
            }
        }
        self.api.upload("sendDocument", params, "document", file).await
    }

    async fn send_text(&self, mut params: Value, body: &StyledText, buttons: &[Button]) -> Result<Value, Failure> {
        params["text"] = json!(body.text);
        params["entities"] = entities(body);
        // A preview would make Telegram fetch an address that the model wrote.
        params["link_preview_options"] = json!({ "is_disabled": true });
        if !buttons.is_empty() {
            let key = |button: &Button| json!({ "text": button.label, "callback_data": button.command });
            let rows: Vec<Value> = Button::rows(buttons).map(|row| row.iter().map(key).collect()).collect();
            params["reply_markup"] = json!({ "inline_keyboard": rows });
        }
        self.api.call("sendMessage", &params, CALL_DEADLINE).await
    }

    /// For the bound chat alone, so that a stranger who finds the bot sees none.
    pub fn offer_menu(&self) {
        let entries = COMMANDS.iter().map(|spec| json!({ "command": spec.name, "description": spec.summary }));
        let scope = json!({ "type": "chat", "chat_id": self.settings.chat_id });
        self.api.courtesy("setMyCommands", json!({ "commands": entries.collect::<Value>(), "scope": scope }));
    }

    pub fn gesture(&self, Gesture { conversation, kind }: Gesture) {
        let Some(mut params) = self.destination(&conversation) else { return };
        match kind {
            GestureKind::Typing => {
                params["action"] = json!("typing");
                self.api.courtesy("sendChatAction", params);
            }
            GestureKind::RemoveButtons { provider_id } => {
                let params = json!({ "chat_id": params["chat_id"], "message_id": provider_id.parse::<i64>().ok() });
                self.api.courtesy("editMessageReplyMarkup", params);
            }
        }
    }

    /// An address is `<chat>` or `<chat>/<topic>`. `None` unless it is in the bound chat.
    fn destination(&self, conversation: &Conversation) -> Option<Value> {
        let mut numbers = conversation.address.split('/').map(|number| number.parse::<i64>().ok());
        let mut params = json!({ "chat_id": numbers.next()?.filter(|chat| *chat == self.settings.chat_id)? });
        if let Some(topic) = numbers.next() {
            params["message_thread_id"] = json!(topic?);
        }
        Some(params)
    }
}

fn entities(StyledText { text, spans }: &StyledText) -> Value {
    let (mut counted, mut offset) = (0, 0);
    let place = |Span { range, style }: &Span| {
        offset += text[counted..range.start].encode_utf16().count();
        counted = range.start;
        let mut entity = entity(style);
        (entity["offset"], entity["length"]) = (json!(offset), json!(text[range.clone()].encode_utf16().count()));
        entity
    };
    spans.iter().map(place).collect()
}

fn entity(style: &Style) -> Value {
    match style {
        Style::Bold => json!({ "type": "bold" }),
        Style::Italic => json!({ "type": "italic" }),
        Style::Strikethrough => json!({ "type": "strikethrough" }),
        Style::Quote => json!({ "type": "blockquote" }),
        Style::Link { url } => json!({ "type": "text_link", "url": url }),
        Style::Code => json!({ "type": "code" }),
        Style::CodeBlock { language: Some(language) } => json!({ "type": "pre", "language": language }),
        Style::CodeBlock { language: None } => json!({ "type": "pre" }),
    }
}
