//! One update in; the owner's message out, or nothing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{NAME, text};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Attachment, Body, Content, Conversation, Inbound, QuoteSource, Quoted, VOICE_NOTE};
use crate::settings::transports::TelegramSettings;

/// Clients cut a long paste without marking it, and a first piece can be this short.
const PIECE_LENGTH: usize = 3500;

/// An animation also has a `document`, and a venue a `location`, so the first match counts.
const ATTACHMENTS: &[(&str, &str)] = &[
    ("photo", "photo"),
    ("voice", VOICE_NOTE),
    ("audio", "audio file"),
    ("video", "video"),
    ("video_note", "video"),
    ("animation", "animation"),
    ("document", "file"),
    ("sticker", "sticker"),
    ("location", "location"),
    ("contact", "contact"),
    ("poll", "poll"),
];
/// Telegram reports these events as messages from whoever caused them.
const SERVICE_PREFIXES: &[&str] = &[
    "pinned_message",
    "new_chat_",
    "left_chat_",
    "delete_chat_",
    "group_chat_",
    "supergroup_chat_",
    "migrate_",
    "forum_topic_",
    "general_forum_topic_",
    "message_auto_delete_",
    "chat_background_",
    "video_chat_",
    "write_access_",
    "boost_",
];

pub struct Accepted {
    pub message: Inbound,
    /// The id with which to acknowledge a button press.
    pub press: Option<String>,
}

#[derive(Deserialize)]
struct Update<'a> {
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    callback_query: Option<Press>,
}

#[derive(Deserialize)]
struct Id {
    id: i64,
}

/// Just what binds a message, so that one with unreadable content still gets a notice.
#[derive(Deserialize)]
struct Envelope {
    message_id: i64,
    date: i64,
    chat: Id,
    from: Option<Id>,
    sender_chat: Option<IgnoredAny>,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
}

#[derive(Deserialize)]
struct Press {
    id: String,
    from: Id,
    data: String,
    message: Option<Envelope>,
}

impl Envelope {
    fn conversation(&self) -> Conversation {
        // A plain reply in a group also has a thread id, which cannot be sent to.
        let address = match self.message_thread_id.filter(|_| self.is_topic_message) {
            Some(topic) => format!("{}/{topic}", self.chat.id),
            None => self.chat.id.to_string(),
        };
        Conversation { transport: NAME.to_owned(), address }
    }
}

pub fn parse(update: &str, binding: &TelegramSettings, username: Option<&str>) -> Option<Accepted> {
    match serde_json::from_str(update).ok()? {
        Update { message: Some(message), .. } => {
            Some(Accepted { message: written(message.get(), binding, username)?, press: None })
        }
        Update { callback_query: Some(press), .. } => pressed(press, binding),
        _ => None,
    }
}

fn written(json: &str, binding: &TelegramSettings, username: Option<&str>) -> Option<Inbound> {
    let envelope: Envelope = serde_json::from_str(json).ok()?;
    // With `sender_chat`, `from` is a stand-in and proves no person.
    if envelope.from.as_ref()?.id != binding.owner_id
        || envelope.chat.id != binding.chat_id
        || envelope.sender_chat.is_some()
    {
        log::debug!("telegram: ignored a message that is not from the owner in the bound chat");
        return None;
    }
    let fields: BTreeMap<String, IgnoredAny> = serde_json::from_str(json).unwrap_or_default();
    if fields.keys().any(|field| SERVICE_PREFIXES.iter().any(|prefix| field.starts_with(prefix))) {
        return None;
    }
    Some(Inbound {
        key: MessageKey::of(&[
            NAME,
            &binding.bot_id.to_string(),
            &binding.chat_id.to_string(),
            &envelope.message_id.to_string(),
        ]),
        conversation: envelope.conversation(),
        sent_at: Some(Timestamp::from_second(envelope.date).unwrap_or_default()),
        body: Body::Written(content(&serde_json::from_str(json).unwrap_or_default(), username)?),
    })
}

/// `None` for a command to another bot.
fn content(message: &Value, username: Option<&str>) -> Option<Content> {
    let words = text::of(message);
    let is_piece = message["text"].as_str().is_some_and(|text| text.encode_utf16().count() >= PIECE_LENGTH);
    let mut content = Content { continues: is_piece || message.get("media_group_id").is_some(), ..Content::default() };

    let replied_to =
        message["quote"]["text"].as_str().map_or_else(|| text::of(&message["reply_to_message"]), str::to_owned);
    content
        .quoted
        .extend((!replied_to.is_empty()).then_some(Quoted { source: QuoteSource::RepliedTo, text: replied_to }));
    let is_forwarded = message.get("forward_origin").is_some();
    if !is_forwarded {
        content.text = without_bot_name(words, username)?;
    } else if !words.is_empty() {
        content.quoted.push(Quoted { source: QuoteSource::Forwarded, text: words });
    }

    content.attachments.extend(ATTACHMENTS.iter().find_map(|(field, kind)| {
        let file = message.get(field)?;
        let sizes = file.as_array().into_iter().flatten();
        let largest = sizes.max_by_key(|size| size["width"].as_u64()).unwrap_or(file);
        let text = |key: &str| largest[key].as_str().map(str::to_owned);
        Some(Attachment { name: text("file_name"), is_forwarded, ..Attachment::new(kind, text("file_id")) })
    }));
    if content.words().is_none() && content.attachments.is_empty() {
        content.attachments.push(Attachment::new("message of an unknown kind", None));
    }
    Some(content)
}

/// Turns `/stop@our_bot` into `/stop`. `None` if another bot is named.
fn without_bot_name(text: String, username: Option<&str>) -> Option<String> {
    let first_word = text.split(char::is_whitespace).next().unwrap_or_default();
    let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match first_word.split_once('@') {
        Some((command, bot)) if command.strip_prefix('/').is_some_and(is_name) && is_name(bot) => {
            let is_ours = username.is_none_or(|ours| ours.eq_ignore_ascii_case(bot));
            is_ours.then(|| format!("{command}{}", &text[first_word.len()..]))
        }
        _ => Some(text),
    }
}

fn pressed(press: Press, binding: &TelegramSettings) -> Option<Accepted> {
    // Telegram leaves out a message that is too old, and the code alone then ties the press.
    if press.from.id != binding.owner_id
        || press.message.as_ref().is_some_and(|message| message.chat.id != binding.chat_id)
    {
        return None;
    }
    let bound_chat = || Conversation { transport: NAME.to_owned(), address: binding.chat_id.to_string() };
    let message = Inbound {
        key: MessageKey::of(&[NAME, &binding.bot_id.to_string(), "press", &press.id]),
        conversation: press.message.as_ref().map_or_else(bound_chat, Envelope::conversation),
        sent_at: None,
        body: Body::Pressed(Command::pressed(&press.data)),
    };
    Some(Accepted { message, press: Some(press.id) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;

    const OWNER: i64 = 5550100001;

    fn parse_for(chat_id: i64, owner_id: i64, update: &str) -> Option<Inbound> {
        let binding = TelegramSettings {
            bot_token: "".into(),
            bot_id: 5550100099,
            owner_id,
            chat_id,
            api_base: String::new(),
            webhook_secret: None,
            webhook_url: None,
        };
        parse(update, &binding, Some("example_bridge_bot")).map(|accepted| accepted.message)
    }

    fn update(fields: Value) -> String {
        let mut message = json!({ "message_id": 1, "date": 1, "from": { "id": OWNER }, "chat": { "id": OWNER } });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({ "message": message }).to_string()
    }

    fn content_of(update: &str) -> Option<Content> {
        match parse_for(OWNER, OWNER, update)?.body {
            Body::Written(content) => Some(content),
            Body::Pressed(_) => None,
        }
    }

    #[test]
    fn a_stand_in_sender_is_refused_even_in_the_bound_chat() {
        let anonymous = testkit::telegram::capture("12-anonymous-admin-topic").to_string();
        assert_eq!(parse_for(-1005550100777, 5550100098, &anonymous), None);
    }

    #[test]
    fn an_album_item_keeps_its_largest_photo_and_waits_for_more() {
        let content = content_of(&testkit::telegram::capture("05-album-first").to_string()).unwrap();
        assert_eq!(content.attachments[0].file_id.as_deref(), Some("EXAMPLE-a-large"));
        assert!(content.continues);
    }

    #[test]
    fn other_bots_commands_and_service_messages_are_ignored() {
        assert_eq!(content_of(&update(json!({ "text": "/stop@other_bot" }))), None);
        assert_eq!(content_of(&update(json!({ "pinned_message": { "text": "x" } }))), None);
        assert_eq!(content_of(&update(json!({ "text": "/srv/a@b is gone" }))).unwrap().text, "/srv/a@b is gone");
    }

    #[test]
    fn unreadable_content_from_the_owner_is_not_dropped_in_silence() {
        let lone_surrogate = update(json!({ "text": "HALF" })).replace("HALF", "\\ud83d");
        assert_eq!(content_of(&lone_surrogate).unwrap().attachments.len(), 1);
    }

    #[test]
    fn only_a_topic_is_part_of_the_address() {
        let address = |fields| parse_for(OWNER, OWNER, &update(fields)).unwrap().conversation.address;
        assert_eq!(address(json!({ "text": "a", "message_thread_id": 7, "is_topic_message": true })), "5550100001/7");
        assert_eq!(address(json!({ "text": "a", "message_thread_id": 7 })), "5550100001");
    }

    #[test]
    fn no_mutant_of_a_capture_breaks_the_parser() {
        let binding = Settings::for_fake(&testkit::telegram::Telegram::lenient()).telegram.unwrap();
        hostile::fuzz(&hostile::json_captures("telegram"), |update| {
            Some(format!("{:?}", parse(update, &binding, Some("example_bridge_bot"))?.message))
        });
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nobody_but_the_owner_in_the_bound_chat_is_heard(from in OWNER - 1..=OWNER + 1, chat in OWNER - 1..=OWNER + 1) {
            let message = update(json!({ "text": "hi", "from": { "id": from }, "chat": { "id": chat } }));
            let prompt = json!({ "message_id": 1, "date": 1, "chat": { "id": chat } });
            let press = json!({ "callback_query": { "id": "1", "from": { "id": from }, "data": "ok:a", "message": prompt } });
            for event in [message, press.to_string()] {
                prop_assert_eq!(parse_for(OWNER, OWNER, &event).is_some(), from == OWNER && chat == OWNER);
            }
        }
    }
}
