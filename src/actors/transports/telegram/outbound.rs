//! One chunk or gesture as one call. Styles go as entities, so nothing is escaped or parsed.

use serde::Serialize;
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
        #[derive(Serialize)]
        struct Post<'a> {
            text: &'a str,
            entities: Vec<Entity<'a>>,
            #[serde(flatten)]
            params: Value,
        }
        // A preview would make Telegram fetch an address that the model wrote.
        params["link_preview_options"] = json!({ "is_disabled": true });
        if !buttons.is_empty() {
            let key = |button: &Button| json!({ "text": button.label, "callback_data": button.command });
            let rows: Vec<Value> = Button::rows(buttons).map(|row| row.iter().map(key).collect()).collect();
            params["reply_markup"] = json!({ "inline_keyboard": rows });
        }
        self.api.call("sendMessage", &Post { text: &body.text, entities: entities(body), params }, CALL_DEADLINE).await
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

#[derive(Serialize)]
struct Entity<'a> {
    r#type: &'static str,
    /// In UTF-16 units, as is the length.
    offset: usize,
    length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<&'a str>,
}

fn entities(StyledText { text, spans }: &StyledText) -> Vec<Entity<'_>> {
    let (mut counted, mut offset) = (0, 0);
    let entities = spans.iter().map(|Span { range, style }| {
        offset += text[counted..range.start].encode_utf16().count();
        counted = range.start;
        let (kind, url, language) = match style {
            Style::Bold => ("bold", None, None),
            Style::Italic => ("italic", None, None),
            Style::Strikethrough => ("strikethrough", None, None),
            Style::Quote => ("blockquote", None, None),
            Style::Link { url } => ("text_link", Some(url.as_str()), None),
            Style::Code => ("code", None, None),
            Style::CodeBlock { language } => ("pre", None, language.as_deref()),
        };
        Entity { r#type: kind, offset, length: text[range.clone()].encode_utf16().count(), url, language }
    });
    entities.collect()
}
