//! Events that other programs post, and the decision whether the owner hears of them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::ids::MessageKey;
use super::problem::Problem;
use super::reply::ReplyState;

/// As much of an event as is kept and judged.
const MAX_TEXT_BYTES: usize = 32 << 10;
const MAX_SOURCE_CHARS: usize = 40;
/// Without an id, the same body is a sender's retry for this long, and news again afterwards.
const RETRY_WINDOW: Duration = Duration::from_secs(600);
pub const RETENTION: Duration = Duration::from_secs(90 * 24 * 3600);
pub const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct Event {
    pub key: MessageKey,
    /// How long the key makes another event a duplicate.
    pub unique_for: Duration,
    pub source: String,
    pub text: String,
    /// What the event calls itself, or else all of it.
    pub headline: String,
}

impl Event {
    /// `source` and `id` are those given beside the body, and win over any in it. `mask` hides secrets.
    pub fn read(
        body: &[u8],
        source: Option<&str>,
        id: Option<&str>,
        mask: impl Fn(&str) -> String,
    ) -> Result<Self, Problem> {
        let text = str::from_utf8(body).unwrap_or_default().trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        if text.is_empty() || text.contains('\0') {
            return Err(Problem::new("invalid_request", "The body is empty or not UTF-8.", "Send JSON or plain text."));
        }
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let source = source_name(&mask(source.or(json["source"].as_str()).unwrap_or_default()));
        // Not `id`, which often names the thing that several events are about.
        let inner_id =
            json["event_id"].as_str().map(str::to_owned).or(json["event_id"].as_number().map(ToString::to_string));
        let id = id.map(str::to_owned).or(inner_id).filter(|id| !id.trim().is_empty());
        let (key, unique_for) = match &id {
            Some(id) => (MessageKey::of(&["event", &source, id.trim()]), RETENTION),
            None => (MessageKey::of(&["event body", &source, &text]), RETRY_WINDOW),
        };
        let titled = ["summary", "title", "message", "text"].iter().find_map(|field| json[field].as_str());
        let headline = mask(titled.unwrap_or(&text));
        // Writing it out again undoes escapes, behind which a secret would pass the mask.
        let mut text = mask(&if json.is_null() { text } else { json.to_string() });
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            text.push_str("\n[Cut at 32 KiB.]");
        }
        Ok(Self { key, unique_for, source, text, headline })
    }
}

/// One word, which can be typed on a phone and is harmless in a message.
pub fn source_name(given: &str) -> String {
    let lower = given.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").chars().take(MAX_SOURCE_CHARS).collect();
    if name.is_empty() { "unnamed".to_owned() } else { name.trim_end_matches('-').to_owned() }
}

/// An event that waits to be judged.
pub struct Waiting {
    pub id: i64,
    pub source: String,
    pub text: String,
    pub received_at: Timestamp,
    /// How many judgements of it the bridge did not live to finish.
    pub attempts: u32,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judgement {
    pub decision: Choice,
    pub message: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Send,
    Suppress,
}

impl Judgement {
    /// Codex does not check an answer against its schema.
    pub fn parse(answer: &str) -> Result<Self, Problem> {
        let is_whole =
            |judgement: &Self| judgement.decision == Choice::Suppress || !judgement.message.trim().is_empty();
        // serde would also take a list of three values.
        let parsed = answer.trim_start().starts_with('{').then(|| serde_json::from_str(answer).ok()).flatten();
        parsed.filter(is_whole).ok_or_else(|| {
            let fix = "If this goes on, set `notifications.model` to one that follows output schemas.";
            Problem::new("invalid_judgement", "Codex's answer was not a decision.", fix)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NotificationState {
    Waiting,
    Forwarded,
    /// Forwarded as an excerpt, because judging failed.
    Unjudged,
    Suppressed,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Notification {
    pub id: i64,
    pub source: String,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Timestamp,
    pub state: NotificationState,
    /// The state of its reply, for as long as that is kept.
    pub delivery: Option<ReplyState>,
    pub summary: String,
    pub reason: Option<String>,
}

/// Which notifications to list.
#[derive(Debug, Default, PartialEq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// 10 by default; more than 100 counts as 100.
    #[param(value_type = Option<u64>, maximum = 4294967295_u64)]
    pub count: Option<u32>,
    pub source: Option<String>,
}

impl Listing {
    /// From `[count] [source]`, in either order.
    pub fn typed(words: &str) -> Self {
        let mut words: Vec<&str> = words.split_whitespace().collect();
        let at = words.iter().position(|word| word.parse::<u32>().is_ok());
        let count = at.and_then(|at| words.remove(at).parse().ok());
        Self { count, source: (!words.is_empty()).then(|| words.join(" ")) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(body: &str) -> Event {
        Event::read(body.as_bytes(), None, None, |text| text.replace("hunter2", "[secret]")).unwrap()
    }

    #[test]
    fn a_body_as_windows_saves_it_is_the_same_event() {
        assert_eq!(read("\u{feff}{\r\n\"source\": \"CI\"}\r\n "), read("{\n\"source\": \"CI\"}"));
        assert_eq!(read(r#"{"source":" Home Assistant!"}"#).source, "home-assistant");
    }

    #[test]
    fn an_escaped_secret_is_masked_and_a_long_body_is_cut() {
        assert!(!format!("{:?}", read(r#"{"title":"hunter\u0032","source":"hunter2"}"#)).contains("hunter"));
        assert!(read(&"é".repeat(MAX_TEXT_BYTES)).text.ends_with("é\n[Cut at 32 KiB.]"));
    }

    #[test]
    fn only_a_whole_decision_counts() {
        assert!(Judgement::parse(r#"{"decision":"suppress","message":"","reason":""}"#).is_ok());
        for answer in [
            "",
            "suppress",
            r#"["suppress","",""]"#,
            r#"{"decision":"suppress"}"#,
            r#"{"decision":"maybe","message":"a","reason":""}"#,
            r#"{"decision":"send","message":" ","reason":""}"#,
            r#"{"decision":"send","message":"a","reason":"","to":"someone"}"#,
        ] {
            assert!(Judgement::parse(answer).is_err(), "{answer}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_listed_source_can_be_typed_back(given in "[a-zA-Zé _.*\\[\n-]{0,60}", count in 1..99u32) {
            let name = source_name(&given);
            let listing = Listing::typed(&format!(" {}  {count}", name.to_uppercase()));
            prop_assert_eq!((listing.count, source_name(&listing.source.unwrap())), (Some(count), name));
        }
    }
}
