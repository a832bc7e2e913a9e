//! What Slack refuses, and what the bridge promises never to make it do.

use std::sync::LazyLock;

use serde_json::Value;

const NO_JSON: [&str; 4] =
    ["conversations.history", "conversations.replies", "files.info", "files.getUploadURLExternal"];

/// The fake's app has only the scopes of the manifest that is shipped.
static MANIFEST: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../examples/slack-manifest.json")).unwrap());

fn is_granted(method: &str) -> bool {
    let scope = match method {
        "chat.postMessage" | "chat.update" => "chat:write",
        "conversations.history" | "conversations.replies" => "groups:history",
        "reactions.add" => "reactions:write",
        "files.info" | "download" => "files:read",
        "files.getUploadURLExternal" | "files.completeUploadExternal" => "files:write",
        _ => return true,
    };
    list(&MANIFEST["oauth_config"]["scopes"]["bot"]).any(|granted| granted == scope)
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| rule.to_owned())
}

fn length(text: &Value) -> usize {
    text.as_str().map_or(0, |text| text.chars().count())
}

pub fn check(method: &str, params: &Value, is_json: bool) -> Result<(), String> {
    require(is_granted(method), "the manifest lacks its scope")?;
    require(!is_json || !NO_JSON.contains(&method), "this method takes no JSON")?;
    if matches!(method, "chat.postMessage" | "chat.update") {
        require((1..=4000).contains(&length(&params["text"])), "text must have 1 to 4,000 characters")?;
        require(!params["text"].as_str().unwrap().contains(['<', '>']), "text could ping someone")?;
        require(params["link_names"].is_null() && params["parse"].is_null(), "names could become mentions")?;
        check_blocks(&params["blocks"])?;
    }
    if method == "chat.postMessage" {
        require(params["unfurl_links"] == false && params["unfurl_media"] == false, "links would unfurl")?;
        let metadata = &params["metadata"];
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        require(metadata["event_type"].as_str().is_some_and(is_name), "the metadata's type is invalid")?;
        let is_flat = |fields: &serde_json::Map<_, _>| !fields.values().any(Value::is_object);
        require(metadata["event_payload"].as_object().is_some_and(is_flat), "metadata must be flat")?;
    }
    Ok(())
}

pub fn check_blocks(blocks: &Value) -> Result<(), String> {
    require((1..=50).contains(&list(blocks).count()), "a message has 1 to 50 blocks")?;
    require(shown_text(blocks).chars().count() <= 12_000, "the blocks are too long")?;
    for block in list(blocks) {
        require(list(&block["elements"]).count() > 0, "a block needs elements")?;
        let ids: Vec<&str> = list(&block["elements"]).filter_map(|element| element["action_id"].as_str()).collect();
        require((0..ids.len()).all(|at| !ids[..at].contains(&ids[at])), "an action_id must be unique in its block")?;
        list(&block["elements"]).try_for_each(|element| match (block["type"].as_str(), element["type"].as_str()) {
            (Some("rich_text"), Some("rich_text_section" | "rich_text_quote" | "rich_text_preformatted")) => {
                require(list(&element["elements"]).count() > 0, "a paragraph needs elements")?;
                list(&element["elements"]).try_for_each(|part| {
                    require(part["type"] == "text" || length(&part["url"]) > 0, "rich text could ping someone")?;
                    require(length(&part["text"]) > 0, "text must not be empty")
                })
            }
            (Some("actions"), Some("button")) => {
                require(length(&element["text"]["text"]) <= 75 && length(&element["value"]) <= 2000, "a long button")
            }
            (Some("context"), Some("plain_text")) => require(length(&element["text"]) > 0, "an empty context"),
            _ => Err(format!("{element} is unknown, or is markup that could ping someone")),
        })?;
    }
    Ok(())
}

/// The rich text of a message, as its reader sees it.
pub fn shown_text(blocks: &Value) -> String {
    let rich = list(blocks).filter(|block| block["type"] == "rich_text");
    let (mut shown, mut ends_line) = (String::new(), false);
    for paragraph in rich.flat_map(|block| list(&block["elements"])) {
        shown.extend(ends_line.then_some('\n'));
        shown.extend(list(&paragraph["elements"]).filter_map(|part| part["text"].as_str()));
        ends_line = paragraph["type"] != "rich_text_section";
    }
    shown
}
