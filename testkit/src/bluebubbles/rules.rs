//! What the server validates, and what it would silently misread.

use serde_json::Value;

const EVENTS: [&str; 2] = ["new-message", "updated-message"];
const REACTIONS: [&str; 6] = ["love", "like", "dislike", "laugh", "emphasize", "question"];

/// A route's required keys, and its optional ones.
fn keys(route: &str) -> Option<(&'static [&'static str], &'static [&'static str])> {
    Some(match route {
        "GET /server/info" | "GET /chat/:guid" | "GET /message/:guid" | "GET /attachment/:guid/download" => (&[], &[]),
        "POST /message/query" => (&[], &["chatGuid", "after", "sort", "limit", "offset", "with"]),
        "GET /webhook" | "DELETE /webhook/:guid" => (&[], &[]),
        "POST /webhook" => (&["url"], &["events"]),
        "POST /message/text" => (&["chatGuid", "tempGuid", "message"], &["method", "selectedMessageGuid"]),
        "POST /message/attachment" => (&["chatGuid", "tempGuid", "name", "attachment"], &["method", "isAudioMessage"]),
        "POST /message/react" => (&["chatGuid", "selectedMessageGuid", "reaction"], &["partIndex"]),
        "POST /chat/:guid/read" => (&[], &["messageGuid"]),
        "POST /chat/:guid/played" => (&["messageGuid"], &[]),
        "POST /chat/:guid/typing" => (&[], &[]),
        _ => return None,
    })
}

pub fn check(route: &str, params: &Value) -> Result<(), String> {
    let (required, optional) = keys(route).ok_or("no such route")?;
    if let Some(key) = required.iter().find(|key| params[key].as_str().is_none_or(|text| text.trim().is_empty())) {
        return Err(format!("{key} is required"));
    }
    for (key, value) in params.as_object().into_iter().flatten() {
        let text = value.as_str().unwrap_or_default();
        let is_valid = match key.as_str() {
            key if !required.contains(&key) && !optional.contains(&key) => false,
            "method" => ["apple-script", "private-api"].contains(&text),
            "reaction" => REACTIONS.contains(&text.strip_prefix('-').unwrap_or(text)),
            "events" => value.as_array().is_some_and(|all| all.iter().all(|it| EVENTS.iter().any(|known| it == known))),
            "sort" => ["ASC", "DESC"].contains(&text),
            "limit" => value.as_u64().is_some_and(|limit| (1..=1000).contains(&limit)),
            "after" | "offset" | "partIndex" => value.is_u64(),
            _ => true,
        };
        if !is_valid {
            return Err(format!("{key} cannot be {value}"));
        }
    }
    Ok(())
}

pub fn needs_private_api(route: &str, params: &Value) -> bool {
    route.starts_with("POST /chat/") || params["method"] == "private-api" || params["selectedMessageGuid"].is_string()
}
