//! What the connector refuses, or accepts and then mangles. A bridge should do neither.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use super::APP;
use crate::fake::require;

const KNOWN: [&str; 7] = ["type", "from", "recipient", "conversation", "text", "textFormat", "attachments"];

/// The text and the file that an activity shows. `in_path` is its conversation as the address has it.
pub fn activity(activity: &Value, in_path: &str) -> Result<(String, Option<Vec<u8>>), String> {
    let fields = activity.as_object().ok_or("the body is not an object")?;
    require(fields.keys().all(|key| KNOWN.contains(&key.as_str())), "an unknown field")?;
    require(activity["from"]["id"] == format!("28:{APP}"), "it is not from the bot")?;
    require(activity["recipient"]["id"] == "29:1example-owner", "it is not to the owner")?;
    let conversation = activity["conversation"]["id"].as_str().unwrap_or_default();
    let encoded: String = url::form_urlencoded::byte_serialize(conversation.as_bytes()).collect();
    require(in_path == encoded, "the conversation is not in the address, percent-encoded")?;
    match (activity["type"].as_str(), activity["text"].as_str(), activity["attachments"].as_array().map(Vec::as_slice))
    {
        (Some("typing"), None, None) => Ok((String::new(), None)),
        (Some("message"), Some(text), None) => {
            require(!text.trim().is_empty(), "the text is empty")?;
            require(activity.to_string().encode_utf16().count() * 2 <= 100_000, "MessageSizeTooBig")?;
            match activity["textFormat"].as_str() {
                Some("plain") => Ok((text.to_owned(), None)),
                Some("markdown") => Ok((as_read(text)?, None)),
                _ => Err("the format is not stated".to_owned()),
            }
        }
        (Some("message"), None, Some([only])) => attachment(only, conversation),
        _ => Err("it is neither one text nor one attachment".to_owned()),
    }
}

fn as_read(markdown: &str) -> Result<String, String> {
    let mut text = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::HardBreak => text += "\n",
            Event::SoftBreak => text += " ",
            Event::End(TagEnd::Paragraph) => text += "\n\n",
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Heading { .. }) => {
                return Err(format!("it holds {event:?}"));
            }
            _ => {}
        }
    }
    Ok(text.trim_end().to_owned())
}

fn attachment(attachment: &Value, conversation: &str) -> Result<(String, Option<Vec<u8>>), String> {
    let (kind, content) = (attachment["contentType"].as_str().unwrap_or_default(), &attachment["content"]);
    let (holds, text) = match kind.trim_start_matches("application/vnd.microsoft.") {
        "image/png" | "image/jpeg" | "image/gif" => {
            let data =
                attachment["contentUrl"].as_str().and_then(|url| url.strip_prefix(&format!("data:{kind};base64,")));
            let bytes = data.and_then(|data| BASE64_STANDARD.decode(data).ok()).filter(|bytes| bytes.len() <= 1 << 20);
            return Ok((String::new(), Some(bytes.ok_or("a picture is not inline, or is over 1 MB")?)));
        }
        "card.adaptive" => {
            let is_button = |action: &Value| action["type"] == "Action.Execute" && action["verb"].is_string();
            let has_buttons = content["actions"].as_array().is_some_and(|actions| actions.iter().all(is_button));
            (
                content["type"] == "AdaptiveCard" && content["version"] == "1.5" && has_buttons,
                &content["body"][0]["inlines"][0]["text"],
            )
        }
        "teams.card.file.consent" => {
            (conversation.starts_with("a:") && content["sizeInBytes"].is_u64(), &attachment["name"])
        }
        "teams.card.file.info" => {
            (attachment["contentUrl"].is_string() && content["uniqueId"].is_string(), &attachment["name"])
        }
        _ => (false, &Value::Null),
    };
    Ok((text.as_str().filter(|_| holds).ok_or(format!("this {kind} is not valid"))?.to_owned(), None))
}
