//! What the Cloud API refuses, or accepts and then mangles. A bridge should do neither.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{OWNER, OWNER_ID};
use crate::fake::require;
use crate::files::Part;

const UPLOAD_TYPES: [&str; 4] = ["image/jpeg", "image/png", "text/plain", "application/pdf"];

fn text_within(value: &Value, limit: usize, what: &str) -> Result<String, String> {
    let text = value.as_str().filter(|text| !text.trim().is_empty() && text.encode_utf16().count() <= limit);
    text.map(str::to_owned).ok_or(format!("{what} is empty or over {limit}"))
}

/// The text and the file that a send shows.
pub fn message(send: &Value, media: &HashMap<String, (String, Vec<u8>)>) -> Result<(String, Option<Vec<u8>>), String> {
    let kind = send["type"].as_str().unwrap_or_default();
    let known = ["messaging_product", "recipient_type", "to", "recipient", "type", "biz_opaque_callback_data", kind];
    let fields = send.as_object().ok_or("the body is not an object")?;
    require(fields.iter().all(|(key, value)| known.contains(&key.as_str()) && !value.is_null()), "an unknown field")?;
    require(send["messaging_product"] == "whatsapp", "messaging_product is wrong")?;
    let recipient = (send["to"].as_str(), send["recipient"].as_str());
    require(matches!(recipient, (Some(OWNER), None) | (None, Some(OWNER_ID))), "the recipient is not the owner")?;
    text_within(&send["biz_opaque_callback_data"], 512, "the callback data")?;
    let content = &send[kind];
    match kind {
        "text" => {
            require(content["preview_url"] == false, "link previews are on")?;
            Ok((text_within(&content["body"], 4096, "the text")?, None))
        }
        "interactive" => {
            let buttons = content["action"]["buttons"].as_array().filter(|buttons| (1..=3).contains(&buttons.len()));
            for button in buttons.ok_or("one to three buttons are needed")? {
                require(content["type"] == "button" && button["type"] == "reply", "not a reply button")?;
                let title = text_within(&button["reply"]["title"], 20, "a title")?;
                let twins = buttons.into_iter().flatten().filter(|other| other["reply"]["title"] == title);
                require(twins.count() == 1, "duplicate button title")?;
                text_within(&button["reply"]["id"], 256, "a button's id")?;
            }
            Ok((text_within(&content["body"]["text"], 1024, "the text above buttons")?, None))
        }
        "image" | "document" => {
            let (mime, bytes) = content["id"].as_str().and_then(|id| media.get(id)).ok_or("unknown media")?;
            require(kind == "document" || mime.starts_with("image/"), "not an image")?;
            Ok((String::new(), Some(bytes.clone())))
        }
        _ => Err("an unknown type".to_owned()),
    }
}

/// The id of the message that is marked as read.
pub fn mark(mark: &Value) -> Result<String, String> {
    let id = mark["message_id"].as_str().filter(|id| id.starts_with("wamid.")).ok_or("no message id")?;
    let expected = json!({
        "messaging_product": "whatsapp", "status": "read", "message_id": id, "typing_indicator": { "type": "text" },
    });
    require(*mark == expected, "not a read and typing mark").map(|()| id.to_owned())
}

/// The type and the content.
pub fn upload(parts: Vec<Part>) -> Result<(String, Vec<u8>), String> {
    let field = |name| parts.iter().find(|part| part.field == name).ok_or(format!("{name} is missing"));
    let mime = String::from_utf8_lossy(&field("type")?.bytes).into_owned();
    require(
        field("messaging_product")?.bytes == b"whatsapp" && field("file")?.file_name.is_some(),
        "a field is wrong",
    )?;
    require(UPLOAD_TYPES.contains(&mime.as_str()), "the type is not supported")?;
    let bytes = field("file")?.bytes.clone();
    require(!mime.starts_with("image/") || bytes.len() <= 5_000_000, "the image is too large")?;
    Ok((mime, bytes))
}
