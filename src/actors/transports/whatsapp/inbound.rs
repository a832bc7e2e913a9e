//! One webhook body in; the owner's messages and our sends' receipts out.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::NAME;
use super::api::GraphError;
use crate::actors::transports::or_default;
use crate::model::command::Command;
use crate::model::delivery::{Receipt, Report};
use crate::model::ids::MessageKey;
use crate::model::message::{Attachment, Body, Content, Conversation, Inbound, QuoteSource, Quoted, VOICE_NOTE};
use crate::settings::transports::{WhatsAppOwner, WhatsAppSettings};

#[derive(Default)]
pub struct Batch {
    /// Oldest first.
    pub messages: Vec<Heard>,
    pub receipts: Vec<Receipt>,
    /// The senders of the messages that were ignored.
    pub strangers: Vec<WhatsAppOwner>,
}

pub struct Heard {
    pub message: Inbound,
    pub id: String,
    pub replies_to: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Notification {
    entry: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    changes: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Change {
    field: String,
    value: Traffic,
}

/// Each item is parsed alone, so that an odd one cannot cost the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Traffic {
    metadata: Value,
    messages: Vec<Box<RawValue>>,
    statuses: Vec<Box<RawValue>>,
}

/// Just what binds a message, so that one with unreadable content still gets a notice.
#[derive(Deserialize)]
struct Envelope {
    id: String,
    #[serde(default)]
    timestamp: Value,
    from: Option<String>,
    from_user_id: Option<String>,
    group_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Status {
    id: String,
    status: String,
    biz_opaque_callback_data: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    errors: Vec<GraphError>,
}

fn each<T: for<'a> Deserialize<'a>>(items: &[Box<RawValue>]) -> impl Iterator<Item = (T, &str)> {
    items.iter().filter_map(|item| Some((serde_json::from_str(item.get()).ok()?, item.get())))
}

pub fn parse(body: &[u8], settings: &WhatsAppSettings) -> Batch {
    let Notification { entry } = serde_json::from_slice(body).unwrap_or_default();
    let mut batch = Batch::default();
    for (Change { field, value }, _) in entry.iter().flat_map(|entry| each(&entry.changes)) {
        // One app gets the traffic of all its numbers.
        if field != "messages" || value.metadata["phone_number_id"] != *settings.phone_number_id {
            continue;
        }
        batch.receipts.extend(each(&value.statuses).filter_map(|(status, _)| receipt(status)));
        for (envelope, json) in each::<Envelope>(&value.messages).filter(|(envelope, _)| envelope.group_id.is_none()) {
            if envelope.is_from(&settings.owner) {
                batch.messages.extend(heard(envelope, &serde_json::from_str(json).unwrap_or_default(), settings));
            } else {
                let [number, user_id] = [envelope.from, envelope.from_user_id].map(|id| id.filter(|id| !id.is_empty()));
                batch.strangers.push(WhatsAppOwner { number, user_id });
            }
        }
    }
    batch.messages.sort_by_key(|heard| heard.message.sent_at);
    batch
}

impl Envelope {
    /// One id must match, and none may differ. A number can be hidden, or pass to someone else.
    fn is_from(&self, owner: &WhatsAppOwner) -> bool {
        let agrees = |bound: &Option<String>, given: &Option<String>| {
            Some(bound.as_ref()? == given.as_ref().filter(|given| !given.is_empty())?)
        };
        let verdicts = [agrees(&owner.number, &self.from), agrees(&owner.user_id, &self.from_user_id)];
        verdicts.contains(&Some(true)) && !verdicts.contains(&Some(false))
    }
}

fn receipt(Status { id, status, biz_opaque_callback_data, errors }: Status) -> Option<Receipt> {
    let report = match status.as_str() {
        "sent" => Report::Accepted,
        "delivered" | "read" | "played" => Report::Arrived,
        "failed" => Report::Failed(errors.into_iter().next().unwrap_or_default().failure(200, None).into()),
        _ => return None,
    };
    Some(Receipt { tag: biz_opaque_callback_data, provider_id: id, report })
}

fn heard(Envelope { id, timestamp, .. }: Envelope, message: &Value, settings: &WhatsAppSettings) -> Option<Heard> {
    let body = match (message["type"].as_str(), message["interactive"]["button_reply"]["id"].as_str()) {
        (Some("reaction" | "edit" | "revoke" | "system" | "request_welcome"), _) => return None,
        (Some("interactive"), Some(button)) => Body::Pressed(Command::pressed(button)),
        _ => Body::Written(content(message)),
    };
    let seconds = timestamp.as_str().and_then(|text| text.parse().ok()).or(timestamp.as_i64());
    let address = settings.owner.address()?;
    let inbound = Inbound {
        key: MessageKey::of(&[NAME, &settings.phone_number_id, &id]),
        conversation: Conversation { transport: NAME.to_owned(), address },
        // Without a date it counts as old, and so waits for the owner's go-ahead.
        sent_at: Some(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default()),
        body,
    };
    Some(Heard { message: inbound, id, replies_to: message["context"]["id"].as_str().map(str::to_owned) })
}

fn content(message: &Value) -> Content {
    let kind = message["type"].as_str().unwrap_or_default();
    let text_at = |key: &str| message[kind][key].as_str().map(str::to_owned);
    let is_forwarded = ["forwarded", "frequently_forwarded"].iter().any(|key| message["context"][key] == true);
    // Photos that were sent together come one by one.
    let mut content = Content { continues: kind == "image", ..Content::default() };
    match ["body", "caption", "text"].into_iter().find_map(text_at) {
        Some(text) if is_forwarded => content.quoted.push(Quoted { source: QuoteSource::Forwarded, text }),
        text => content.text = text.unwrap_or_default(),
    }
    let name = match kind {
        "image" => "photo",
        "audio" if message["audio"]["voice"] == true => VOICE_NOTE,
        "audio" => "audio file",
        "video" => "video",
        "document" => "file",
        "sticker" => "sticker",
        "location" => "location",
        "contacts" => "contact",
        _ if content.words().is_some() => return content,
        _ => "message of an unknown kind",
    };
    content.attachments.push(Attachment {
        name: text_at("filename"),
        is_forwarded,
        ..Attachment::new(name, text_at("id"))
    });
    content
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;

    fn id(prefix: &'static str) -> impl Strategy<Value = Option<String>> {
        prop::option::of(prop_oneof![Just(String::new()), Just(format!("{prefix}1")), Just(format!("{prefix}2"))])
    }

    #[test]
    fn an_interactive_message_that_is_no_press_is_not_dropped_in_silence() {
        let settings = Settings::for_fake(&testkit::whatsapp::WhatsApp::default()).whatsapp.unwrap();
        let form = testkit::whatsapp::capture("06-button-reply").replace("button_reply", "nfm_reply");
        let body = parse(form.as_bytes(), &settings).messages.remove(0).message.body;
        assert!(matches!(body, Body::Written(content) if content.summary() == "message of an unknown kind"));
    }

    #[test]
    fn a_message_without_a_date_and_a_failure_without_a_reason_still_count() {
        let settings = Settings::for_fake(&testkit::whatsapp::WhatsApp::default()).whatsapp.unwrap();
        let undated = testkit::whatsapp::capture("01-text").replace("timestamp", "other");
        assert_eq!(parse(undated.as_bytes(), &settings).messages[0].message.sent_at, Some(Timestamp::UNIX_EPOCH));
        let status = serde_json::json!({ "id": "wamid.1", "status": "failed", "errors": null });
        let body = testkit::whatsapp::notification("statuses", &[status]).to_string();
        assert!(matches!(parse(body.as_bytes(), &settings).receipts[0].report, Report::Failed(_)));
    }

    #[test]
    fn no_mutant_of_a_capture_breaks_the_parser() {
        let settings = Settings::for_fake(&testkit::whatsapp::WhatsApp::default()).whatsapp.unwrap();
        hostile::fuzz(&hostile::json_captures("whatsapp"), |body| {
            let Batch { messages, receipts, strangers } = parse(body.as_bytes(), &settings);
            let messages: Vec<Inbound> = messages.into_iter().map(|heard| heard.message).collect();
            (messages.len() + receipts.len() > 0).then(|| format!("{messages:?} {receipts:?} {strangers:?}"))
        });
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn only_a_bound_id_names_the_owner(from in id(""), from_user_id in id("US."), bound in 1..4) {
            let owner = WhatsAppOwner {
                number: (bound & 1 > 0).then(|| "1".to_owned()),
                user_id: (bound & 2 > 0).then(|| "US.1".to_owned()),
            };
            let compared: Vec<&String> =
                [owner.number.as_ref().and(from.as_ref()), owner.user_id.as_ref().and(from_user_id.as_ref())]
                    .into_iter().flatten().collect();
            let holds = |digit| compared.iter().any(|id| id.ends_with(digit));
            let expected = holds('1') && !holds('2');
            let envelope = Envelope { id: String::new(), timestamp: Value::Null, from, from_user_id, group_id: None };
            prop_assert_eq!(envelope.is_from(&owner), expected);
        }
    }
}
