//! What the Bot API refuses, or accepts and then mangles. A bridge should do neither.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Call, OWNER};
use crate::fake::require;
use crate::python::Resident;

/// What aiogram, whose models are generated from the Bot API's reference, finds wrong with the calls.
pub fn aiogram_objections(calls: &[Call]) -> Vec<String> {
    static AIOGRAM: LazyLock<Resident> = LazyLock::new(|| Resident::start("telegram_calls.py"));
    let calls = calls.iter().map(|call| json!([call.method, call.params])).collect();
    serde_json::from_value(AIOGRAM.ask(&calls)).unwrap()
}

fn known_keys(method: &str) -> Option<&'static [&'static str]> {
    Some(match method {
        "getMe" | "getWebhookInfo" => &[],
        "getUpdates" => &["offset", "limit", "timeout", "allowed_updates"],
        "setWebhook" => &["url", "secret_token", "allowed_updates", "max_connections"],
        "sendMessage" => &["chat_id", "message_thread_id", "text", "entities", "link_preview_options", "reply_markup"],
        "sendPhoto" => &["chat_id", "message_thread_id", "photo"],
        "sendDocument" => &["chat_id", "message_thread_id", "document"],
        "setMyCommands" => &["commands", "scope"],
        "getFile" => &["file_id"],
        "sendChatAction" => &["chat_id", "message_thread_id", "action"],
        "editMessageReplyMarkup" => &["chat_id", "message_id", "reply_markup"],
        "answerCallbackQuery" => &["callback_query_id", "text"],
        _ => return None,
    })
}

pub fn check(method: &str, params: &Value) -> Result<(), String> {
    let known = known_keys(method).ok_or("unknown method")?;
    for (key, value) in params.as_object().ok_or("the body is not a JSON object")? {
        require(known.contains(&key.as_str()) && !value.is_null(), &format!("unknown or null parameter {key}"))?;
    }
    require(!known.contains(&"chat_id") || params["chat_id"] == OWNER, "chat not found")?;
    require(
        !known.contains(&"allowed_updates") || params["allowed_updates"].is_array(),
        "allowed_updates persists when left out",
    )?;
    match method {
        "getUpdates" => {
            require(params["offset"].as_i64().is_none_or(|offset| offset >= 0), "a negative offset drops the backlog")
        }
        "sendMessage" => check_message(params),
        "setMyCommands" => check_menu(params),
        _ => Ok(()),
    }
}

fn check_menu(params: &Value) -> Result<(), String> {
    require(params["scope"] == json!({ "type": "chat", "chat_id": OWNER }), "strangers would see the menu")?;
    let entries =
        params["commands"].as_array().filter(|entries| entries.len() <= 100).ok_or("BOT_COMMANDS_TOO_MUCH")?;
    entries.iter().try_for_each(|entry| {
        let [name, description] = ["command", "description"].map(|key| entry[key].as_str().unwrap_or_default());
        let is_name = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        require(is_name && (1..=32).contains(&name.len()), "BOT_COMMAND_INVALID")?;
        require((1..=256).contains(&description.chars().count()), "BOT_COMMAND_DESCRIPTION_INVALID")
    })
}

fn check_message(params: &Value) -> Result<(), String> {
    let text = params["text"].as_str().unwrap_or_default();
    let units: Vec<u16> = text.encode_utf16().collect();
    require(!text.trim().is_empty(), "message text is empty")?;
    require(units.len() <= 4096, "message is too long")?;
    require(params["link_preview_options"]["is_disabled"] == true, "link previews are on")?;

    let entities = params["entities"].as_array().map_or(&[][..], Vec::as_slice);
    require(entities.len() <= 100, "formatting past 100 entities is dropped")?;
    let range = |entity: &Value| {
        let number = |key| entity[key].as_u64().unwrap_or_default() as usize;
        number("offset")..number("offset") + number("length")
    };
    for (index, entity) in entities.iter().enumerate() {
        let ours = range(entity);
        let is_whole =
            units.get(ours.clone()).is_some_and(|units| !units.is_empty() && String::from_utf16(units).is_ok());
        require(is_whole, "an entity is empty, out of range or halves a character")?;
        for other in
            entities[..index].iter().filter(|other| range(other).start < ours.end && ours.start < range(other).end)
        {
            let is_code = |entity: &Value| entity["type"] == "code" || entity["type"] == "pre";
            require(
                !is_code(entity) && !is_code(other) && entity["type"] != other["type"],
                "entities overlap that cannot",
            )?;
        }
    }
    let rows = params["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let mut buttons = rows.flat_map(|row| row.as_array().expect("a keyboard has rows"));
    let fits = |button: &Value| button["callback_data"].as_str().is_some_and(|data| (1..=64).contains(&data.len()));
    require(buttons.all(fits), "BUTTON_DATA_INVALID")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aiogram_refuses_what_the_bot_api_does_not_have() {
        let entity = |entity| json!({ "chat_id": 1, "text": "a", "entities": [entity] });
        let calls = [
            ("sendText", json!({})),
            ("sendMessage", json!({ "chat_id": 1 })),
            ("sendMessage", entity(json!({ "type": "strong", "offset": 0, "length": 1 }))),
            ("sendMessage", entity(json!({ "type": "bold", "offset": "0", "length": 1 }))),
            ("sendMessage", entity(json!({ "type": "pre", "offset": 0, "length": 1, "lang": "c" }))),
        ];
        let calls = calls.map(|(method, params)| Call { method: method.into(), params, at: std::time::Instant::now() });
        assert_eq!(aiogram_objections(&calls).len(), calls.len());
    }
}
