//! A message as Sendblue describes it, and what of it is the owner's.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

use super::NAME;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::or_default;
use crate::model::ids::MessageKey;
use crate::model::message::{Attachment, Content, VOICE_NOTE};
use crate::render::excerpt;
use crate::settings::transports::SendblueSettings;

/// Marks an attachment's place in the text.
const PLACEHOLDER: char = '\u{fffc}';
/// The picture of a link's preview, which the owner did not attach.
const PREVIEW_EXTENSION: &str = "pluginpayloadattachment";
const TAPBACKS: [&str; 6] = ["Loved", "Liked", "Disliked", "Laughed at", "Emphasized", "Questioned"];
pub const FAILED_STATUSES: [&str; 2] = ["ERROR", "DECLINED"];
pub const CHECK_NUMBERS: &str = "Check `sendblue.number`, and that your number is a verified contact in Sendblue.";

/// Any field can be missing, null or empty. What binds a message is read strictly; its content is
/// not, so that an odd one still gets a notice.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(deserialize_with = "or_default")]
    pub message_handle: String,
    is_outbound: Option<bool>,
    #[serde(deserialize_with = "one_number")]
    pub from_number: String,
    #[serde(deserialize_with = "one_number")]
    to_number: String,
    #[serde(deserialize_with = "one_number")]
    sendblue_number: String,
    service: Option<String>,
    was_downgraded: Option<bool>,
    message_type: Option<String>,
    group_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    content: String,
    #[serde(deserialize_with = "or_default")]
    media_url: String,
    #[serde(deserialize_with = "or_default")]
    date_sent: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    date_updated: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    reply_to: Value,
    #[serde(deserialize_with = "or_default")]
    status: String,
    #[serde(deserialize_with = "or_default")]
    error_code: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    error_message: String,
}

/// A number can come alone in a list. Several numbers match none.
fn one_number<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(field)? {
        Value::Null => String::new(),
        Value::String(number) => number,
        Value::Array(numbers) if numbers.len() == 1 => numbers[0].as_str().unwrap_or("none").to_owned(),
        other => other.to_string(),
    })
}

impl Record {
    pub fn key(&self) -> MessageKey {
        MessageKey::of(&[NAME, &self.message_handle])
    }

    pub fn sent_at(&self) -> Option<Timestamp> {
        self.date_sent.or(self.date_updated)
    }

    /// A group's message also bears its sender's number.
    pub fn is_direct(&self) -> bool {
        self.message_type.as_deref() != Some("group") && self.group_id.as_deref().is_none_or(str::is_empty)
    }

    /// The sender of an SMS can be forged.
    pub fn is_imessage(&self) -> bool {
        self.service.as_deref() == Some("iMessage") && self.was_downgraded != Some(true)
    }

    pub fn is_owners(&self, binding: &SendblueSettings) -> bool {
        let line = if self.sendblue_number.is_empty() { &self.to_number } else { &self.sendblue_number };
        let is_to_us = self.is_outbound != Some(true) && *line == binding.number;
        self.from_number == binding.owner_number && is_to_us && self.is_imessage() && self.is_direct()
    }

    pub fn words(&self) -> String {
        self.content.replace(PLACEHOLDER, "").trim().to_owned()
    }

    pub fn has_media(&self) -> bool {
        !self.media_url.is_empty()
    }

    /// The handle of the message to which it is an inline reply.
    pub fn replies_to(&self) -> Option<&str> {
        self.reply_to["message_handle"].as_str()
    }

    /// Only its wording shows that a message is a tapback.
    fn is_tapback(&self) -> bool {
        let words = self.words();
        let is_quote = |text: &str| text.starts_with(['“', '"']) && text.ends_with(['”', '"']);
        let is_target = |text: &str| is_quote(text) || ["an image", "a movie", "an attachment"].contains(&text);
        let after = |verb: &str| words.strip_prefix(verb)?.strip_prefix(' ');
        let acts_on_target = |verb, link| {
            let (reaction, target) = after(verb)?.split_once(link)?;
            let is_emoji = !reaction.contains(|c: char| c.is_alphabetic() || c == ' ');
            let names = ["a heart", "a like", "a dislike", "a laugh", "an exclamation", "a question mark"];
            Some((is_emoji || names.contains(&reaction)) && is_target(target))
        };
        TAPBACKS.iter().filter_map(|verb| after(verb)).any(is_target)
            || acts_on_target("Reacted", " to ").or_else(|| acts_on_target("Removed", " from ")) == Some(true)
    }

    /// `None` for what is no message to Codex.
    pub fn content(&self) -> Option<Content> {
        let text = self.words();
        let url = Url::parse(&self.media_url).ok();
        let extension = url.as_ref().and_then(|url| Path::new(url.path()).extension()?.to_str());
        let file = |kind| Some(Attachment::new(kind, Some(self.media_url.clone())));
        let attachment = match extension.unwrap_or_default().to_lowercase().as_str() {
            PREVIEW_EXTENSION if text.is_empty() => return None,
            PREVIEW_EXTENSION => None,
            "caf" => file(VOICE_NOTE),
            "jpg" | "jpeg" | "png" | "gif" | "heic" | "webp" => file("photo"),
            "mov" | "mp4" => file("video"),
            _ if self.has_media() => file("file"),
            _ if self.is_tapback() => return None,
            _ if self.message_type.as_deref() == Some("location") => Some(Attachment::new("location", None)),
            _ => text.is_empty().then(|| Attachment::new("message of an unknown kind", None)),
        };
        // iMessage sends each file, and a link, apart from the words around it.
        let continues = self.has_media() || Url::parse(&text).is_ok_and(|url| url.scheme().starts_with("http"));
        Some(Content { text, attachments: attachment.into_iter().collect(), continues, ..Content::default() })
    }

    /// How one of our messages ended, if it ended badly.
    pub fn failure(&self) -> Option<Failure> {
        if !FAILED_STATUSES.contains(&self.status.as_str()) {
            return None;
        }
        let reason = if self.error_message.is_empty() { &self.status } else { &self.error_message };
        let code = self.error_code.map(|code| format!(" ({code})")).unwrap_or_default();
        let message = format!("Sendblue could not deliver it: {}{code}.", excerpt(reason.trim_end_matches('.')));
        Some(match self.error_code {
            Some(4001 | 5003) => Verdict::NotSent(None).because("rate_limited", message, "The bridge tries again."),
            Some(10002) => Verdict::Uncertain.because("no_answer", message, "Look in the chat for it."),
            _ => Verdict::Refused.because("refused", message, CHECK_NUMBERS),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::json;
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;

    const OWNER: &str = "+12025550123";
    const LINE: &str = "+12025550100";

    fn record(fields: &Value) -> Record {
        serde_json::from_str(&fields.to_string()).unwrap()
    }

    #[test]
    fn a_tapback_is_no_message_but_words_that_begin_like_one_are() {
        let is_heard = |text: &str| record(&json!({ "content": text })).content().is_some();
        for text in
            ["Liked “Done.”", "Laughed at \"a\nb\"", "Loved an image", "Reacted 🚀 to “a”", "Removed a like from “a”"]
        {
            assert!(!is_heard(text), "{text}");
        }
        for text in
            ["Liked it", "Liked “Dune”, what next?", "Removed the import from \"main.rs\"", "Reacted badly to “a”"]
        {
            assert!(is_heard(text), "{text}");
        }
    }

    #[test]
    fn a_files_kind_comes_from_its_address() {
        for (name, kind) in [("a.CAF?b=c.png", VOICE_NOTE), ("a.heic", "photo"), ("a", "file")] {
            let record = record(&json!({ "media_url": format!("https://example.com/{name}"), "content": "\u{fffc}" }));
            assert_eq!(record.content().unwrap().summary(), kind);
        }
    }

    #[test]
    fn no_mutant_of_a_message_breaks_the_parser() {
        let fake = testkit::sendblue::Sendblue::default();
        let binding = Settings::for_fake(&fake).sendblue.unwrap();
        let extras = [
            json!({}),
            json!({ "media_url": "https://example.com/a.caf" }),
            json!({ "status": "ERROR", "error_code": 4001 }),
        ];
        hostile::fuzz(&extras.map(|fields| fake.message("hello", fields)), |json| {
            let record: Record = serde_json::from_str(json).ok()?;
            let read = format!("{:?}", (record.content(), record.sent_at(), record.replies_to(), record.failure()));
            record.is_owners(&binding).then_some(read)
        });
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nobody_but_the_owner_by_imessage_on_the_line_is_heard(
            (from, is_owner) in select(vec![
                (json!(OWNER), true), (json!([OWNER]), true), (json!([OWNER, LINE]), false), (json!(null), false),
            ]),
            line in select(&[LINE, "+12025550101", ""][..]),
            service in select(&[Some("iMessage"), Some("SMS"), Some("RCS"), None][..]),
            group in select(&[None, Some(""), Some("a-group")][..]),
            kind in select(&[None, Some("message"), Some("group")][..]),
            is_outbound: bool,
        ) {
            let binding = SendblueSettings {
                api_key: "".into(),
                api_secret: "".into(),
                number: LINE.into(),
                owner_number: OWNER.into(),
                api_base: String::new(),
                poll_interval: Duration::ZERO,
                unicode_styles: true,
            };
            let record = record(&json!({
                "from_number": from, "to_number": line, "service": service,
                "group_id": group, "message_type": kind, "is_outbound": is_outbound,
            }));
            let is_direct = group != Some("a-group") && kind != Some("group");
            let is_heard = is_owner && line == LINE && service == Some("iMessage") && is_direct && !is_outbound;
            prop_assert_eq!(record.is_owners(&binding), is_heard);
        }

        #[test]
        fn no_content_and_no_date_makes_a_message_vanish(
            field in select(&["content", "media_url", "date_sent", "reply_to", "status", "error_code"][..]),
            value in prop_oneof![
                any::<String>().prop_map(Value::from),
                select(vec![json!(null), json!(-1), json!([{}]), json!({})]),
            ],
        ) {
            let content = record(&json!({ field: value })).content().unwrap();
            prop_assert!(!content.summary().is_empty());
        }
    }
}
