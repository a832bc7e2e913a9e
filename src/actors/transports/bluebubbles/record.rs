//! A message as the server describes it, and what of it is the owner's.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::NAME;
use crate::actors::store::SeenMessage;
use crate::actors::transports::or_default;
use crate::model::ids::MessageKey;
use crate::model::message::{Attachment, Content, VOICE_NOTE};
use crate::settings::transports::BlueBubblesSettings;

/// A message can be empty for this long only because its attachment is late.
pub const LATEST_ATTACHMENT: Duration = Duration::from_secs(6);
/// Marks an attachment's place in the text.
const PLACEHOLDER: char = '\u{fffc}';
/// The pictures of a link's preview, which the owner did not attach.
const PREVIEW_SUFFIX: &str = "pluginPayloadAttachment";
/// A webhook does not say that a message was spoken, but only such messages have this type.
const SPOKEN_TYPE: &str = "com.apple.coreaudio-format";

/// What binds a message is read strictly. Its content is not, so that an odd one still gets a notice.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub guid: String,
    is_from_me: bool,
    date_created: i64,
    handle: Option<Handle>,
    chats: Option<Vec<Chat>>,
    item_type: Option<i64>,
    associated_message_guid: Option<String>,
    date_retracted: Option<i64>,
    #[serde(default, deserialize_with = "or_default")]
    error: i64,
    #[serde(default, deserialize_with = "or_default")]
    subject: String,
    #[serde(default, deserialize_with = "or_default")]
    text: String,
    #[serde(default, deserialize_with = "or_default")]
    attachments: Vec<File>,
    #[serde(default, deserialize_with = "or_default")]
    is_audio_message: bool,
    #[serde(default, deserialize_with = "or_default")]
    thread_originator_guid: Option<String>,
}

#[derive(Deserialize)]
struct Handle {
    address: String,
    service: Option<String>,
}

#[derive(Deserialize)]
struct Chat {
    guid: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    guid: String,
    #[serde(default, deserialize_with = "or_default")]
    transfer_name: String,
    #[serde(default, deserialize_with = "or_default")]
    mime_type: String,
    #[serde(default, deserialize_with = "or_default")]
    uti: String,
}

/// A message's words, or one of its files. Each is admitted alone, since they can come at different times.
pub struct Part {
    pub key: MessageKey,
    pub sent_at: Timestamp,
    /// Equals that of the send which it would be an echo of.
    pub fingerprint: Option<String>,
    pub content: Content,
    /// The message to which it is an inline reply.
    pub replies_to: Option<String>,
}

/// The server knows a sent text by its letters and digits, since Messages may change the rest.
pub fn fingerprint_of_text(text: &str) -> String {
    let mut kept: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
    if kept.is_empty() {
        kept = text.split_whitespace().collect();
    }
    MessageKey::of(&["text", &kept]).0
}

/// A conversion changes a file's bytes and its extension.
pub fn fingerprint_of_file(name: &str) -> String {
    MessageKey::of(&["file", &Path::new(name).file_stem().unwrap_or_default().to_string_lossy()]).0
}

impl Record {
    pub fn sent_at(&self) -> Timestamp {
        Timestamp::from_millisecond(self.date_created.max(0)).unwrap_or_default()
    }

    pub fn names_no_chat(&self) -> bool {
        self.chats.as_ref().is_none_or(Vec::is_empty)
    }

    /// The bound chat's GUID as the server spells it, if the message is in that chat.
    pub fn bound_chat(&self, binding: &BlueBubblesSettings) -> Option<&str> {
        self.chats.iter().flatten().map(|chat| chat.guid.as_str()).find(|guid| binding.chat.has_guid(guid))
    }

    /// The sender's handle and the chat's GUID.
    pub fn parties(&self) -> Option<(&str, &str)> {
        Some((&self.handle.as_ref()?.address, &self.chats.as_ref()?.first()?.guid))
    }

    /// Not a tapback, an event such as a rename, or a message that was taken back.
    fn is_message(&self) -> bool {
        self.item_type.unwrap_or(0) == 0
            && self.associated_message_guid.as_ref().is_none_or(String::is_empty)
            && self.date_retracted.unwrap_or(0) == 0
    }

    /// In a self-chat the owner's message has a twin marked as ours, which this leaves out. An `any`
    /// chat also holds SMS, whose sender can be forged.
    pub fn is_owners(&self, binding: &BlueBubblesSettings) -> bool {
        let is_owner = |handle: &Handle| {
            handle.address.eq_ignore_ascii_case(&binding.owner_handle) && handle.service.as_deref() == Some("iMessage")
        };
        self.is_message() && !self.is_from_me && self.handle.as_ref().is_some_and(is_owner)
    }

    pub fn is_ours(&self) -> bool {
        self.is_message() && self.is_from_me
    }

    /// Whether it is what a send with this fingerprint would have become, had it succeeded.
    pub fn shows_send(&self, fingerprint: &str) -> bool {
        self.is_ours() && self.error == 0 && self.fingerprints().any(|own| own == fingerprint)
    }

    /// Of its words, and of each of its files.
    pub fn fingerprints(&self) -> impl Iterator<Item = String> {
        let words = Some(self.words()).filter(|words| !words.is_empty()).map(|words| fingerprint_of_text(&words));
        words.into_iter().chain(self.files().map(|file| fingerprint_of_file(&file.transfer_name)))
    }

    pub fn words(&self) -> String {
        format!("{}\n{}", self.subject, self.text).replace(PLACEHOLDER, "").trim().to_owned()
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        self.attachments.iter().filter(|file| !file.transfer_name.ends_with(PREVIEW_SUFFIX))
    }

    pub fn as_seen(&self) -> SeenMessage {
        SeenMessage {
            id: self.guid.clone(),
            is_incoming: !self.is_from_me,
            sent_at: self.sent_at(),
            attachments: self.files().map(|file| file.guid.clone()).collect(),
        }
    }

    /// `age` is how long the server has had the message.
    pub fn parts(&self, age: Duration) -> Vec<Part> {
        let part = |name: &str, fingerprint, content| Part {
            key: MessageKey::of(&[NAME, &self.guid, name]),
            sent_at: self.sent_at(),
            fingerprint,
            // Nothing shows that a link, or a link's caption, is about to follow as a message of its own.
            content: Content { continues: true, ..content },
            replies_to: None,
        };
        let holding = |attachment| Content { attachments: vec![attachment], ..Content::default() };

        let words = Some(self.words()).filter(|words| !words.is_empty());
        let words = words.map(|words| part("words", Some(fingerprint_of_text(&words)), Content::plain(words)));
        let files = self.files().map(|file| {
            let name = Some(file.transfer_name.clone()).filter(|name| !name.is_empty());
            let attachment = Attachment { name, ..Attachment::new(self.kind_of(file), Some(file.guid.clone())) };
            part(&file.guid, Some(fingerprint_of_file(&file.transfer_name)), holding(attachment))
        });
        let mut parts: Vec<Part> = words.into_iter().chain(files).collect();
        match parts.first_mut() {
            Some(first) => first.replies_to.clone_from(&self.thread_originator_guid),
            None if age > LATEST_ATTACHMENT => {
                parts.push(part("unreadable", None, holding(Attachment::new("message of an unknown kind", None))));
            }
            None => {}
        }
        parts
    }

    fn kind_of(&self, file: &File) -> &'static str {
        match file.mime_type.split('/').next() {
            _ if self.is_audio_message || file.uti == SPOKEN_TYPE => VOICE_NOTE,
            Some("image") => "photo",
            Some("video") => "video",
            Some("audio") => "audio file",
            _ => "file",
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::{Value, json};
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;
    use crate::settings::transports::DirectChat;

    const OWNER: &str = "+12025550123";

    fn binding() -> BlueBubblesSettings {
        BlueBubblesSettings {
            password: "".into(),
            webhook_secret: "".into(),
            chat: DirectChat { address: OWNER.into() },
            owner_handle: OWNER.into(),
            api_base: String::new(),
            poll_interval: Duration::ZERO,
            unicode_styles: true,
        }
    }

    fn json_with(fields: Value) -> String {
        let mut message = json!({ "guid": "m", "isFromMe": false, "dateCreated": 0 });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        message.to_string()
    }

    fn record(fields: Value) -> Record {
        serde_json::from_str(&json_with(fields)).unwrap()
    }

    #[test]
    fn words_and_files_are_parts_and_a_links_preview_is_not() {
        let attachments = json!([
            { "guid": "a", "transferName": "IMG_0001.HEIC", "mimeType": "image/heic" },
            { "guid": "b", "transferName": "0A.pluginPayloadAttachment", "mimeType": null },
            { "guid": "c", "transferName": "Audio Message.caf", "mimeType": null, "uti": SPOKEN_TYPE },
        ]);
        let parts = record(json!({ "subject": "Trip", "text": "\u{fffc}Look", "attachments": attachments }))
            .parts(Duration::ZERO);
        let summaries: Vec<&str> = parts.iter().map(|part| part.content.summary()).collect();
        assert_eq!(summaries, ["Trip\nLook", "photo", VOICE_NOTE]);
    }

    #[test]
    fn unreadable_content_gets_a_notice_once_no_attachment_can_be_expected() {
        let lone_surrogate = json_with(json!({ "text": "HALF" })).replace("HALF", "\\ud83d");
        let record: Record = serde_json::from_str(&lone_surrogate).unwrap();
        assert!(record.parts(LATEST_ATTACHMENT).is_empty());
        assert_eq!(record.parts(LATEST_ATTACHMENT * 2)[0].content.summary(), "message of an unknown kind");
    }

    #[test]
    fn a_send_is_known_after_messages_has_changed_it_but_not_if_it_failed() {
        let text = fingerprint_of_text("It's done.\n");
        assert!(record(json!({ "isFromMe": true, "text": "It’s done." })).shows_send(&text));
        assert!(!record(json!({ "isFromMe": true, "text": "It's done.", "error": 22 })).shows_send(&text));
        assert!(!record(json!({ "text": "It's done." })).shows_send(&text));
        let converted = json!({ "isFromMe": true, "attachments": [{ "guid": "a", "transferName": "5f.caf" }] });
        assert!(record(converted).shows_send(&fingerprint_of_file("5f.mp3")));
        assert_ne!(fingerprint_of_text("👍"), fingerprint_of_text("👎"));
    }

    #[test]
    fn no_mutant_of_a_message_breaks_the_parser() {
        let fake = testkit::bluebubbles::BlueBubbles::default();
        let binding = Settings::for_fake(&fake).bluebubbles.unwrap();
        let mut with_file = fake.message("look");
        with_file["attachments"] = json!([fake.attachment("dot.png", "image/png", b"")]);
        hostile::fuzz(&[fake.message("hello"), fake.message(""), with_file], |json| {
            let record: Record = serde_json::from_str(json).ok()?;
            let contents: Vec<Content> = record.parts(Duration::MAX).into_iter().map(|part| part.content).collect();
            record.bound_chat(&binding).filter(|_| record.is_owners(&binding) && !record.shows_send(""))?;
            Some(format!("{contents:?} {:?}", record.as_seen()))
        });
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nobody_but_the_owner_in_the_bound_chat_is_heard(
            prefix in select(&["iMessage;-;", "any;-;", "SMS;-;", "any;+;"][..]),
            chat in select(&[OWNER, "+120255501234"][..]),
            sender in select(&[OWNER, "+12025550199"][..]),
            service in select(&[Some("iMessage"), Some("SMS"), None][..]),
            is_from_me: bool,
        ) {
            let record = record(json!({
                "isFromMe": is_from_me,
                "handle": { "address": sender, "service": service },
                "chats": [{ "guid": format!("{prefix}{chat}") }],
            }));
            let is_bound = ["iMessage;-;", "any;-;"].contains(&prefix) && chat == OWNER;
            let is_owners = sender == OWNER && service == Some("iMessage") && !is_from_me;
            prop_assert_eq!(record.bound_chat(&binding()).is_some(), is_bound);
            prop_assert_eq!(record.is_owners(&binding()), is_owners);
        }

        #[test]
        fn no_content_and_no_date_makes_a_message_vanish(
            field in select(&["text", "subject", "attachments", "isAudioMessage", "threadOriginatorGuid"][..]),
            value in prop_oneof![
                any::<String>().prop_map(Value::from),
                any::<i64>().prop_map(Value::from),
                select(vec![json!(null), json!([{}]), json!([{ "guid": "a", "uti": 1 }]), json!({})]),
            ],
            date: i64,
        ) {
            let record = record(json!({ field: value, "dateCreated": date }));
            prop_assert!(!record.parts(Duration::MAX).is_empty());
        }
    }
}
