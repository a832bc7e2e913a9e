//! A message's words as Markdown, with what Telegram moved out of the text put back.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Entity {
    #[serde(rename = "type")]
    kind: String,
    /// In UTF-16 units, as is the length.
    offset: usize,
    length: usize,
    url: Option<String>,
    language: Option<String>,
}

/// Empty if the message has no words.
pub fn of(message: &Value) -> String {
    match (message["text"].as_str(), message["caption"].as_str()) {
        (Some(text), _) => with_entities(text, &message["entities"]),
        (_, Some(caption)) => with_entities(caption, &message["caption_entities"]),
        _ => blocks(&message["rich_message"]["blocks"]),
    }
}

/// Restores hidden links and the marks around code. Other styles carry no meaning of their own.
fn with_entities(text: &str, entities: &Value) -> String {
    let units: Vec<u16> = text.encode_utf16().collect();
    let entities = entities.as_array().into_iter().flatten().filter_map(|entity| Entity::deserialize(entity).ok());
    let (mut out, mut done) = (String::new(), 0);
    for entity in entities {
        let end = entity.offset.saturating_add(entity.length);
        let decode = |from, to| String::from_utf16(units.get(from..to)?).ok();
        // This fails for an entity that is out of range, overlaps the last, or halves a character.
        let (Some(before), Some(words)) = (decode(done, entity.offset), decode(entity.offset, end)) else { continue };
        let marked = match (entity.kind.as_str(), entity.url) {
            ("text_link", Some(url)) => format!("[{words}]({url})"),
            ("code", _) => format!("`{words}`"),
            ("pre", _) => {
                let starts_line = entity.offset == 0 || units[entity.offset - 1] == u16::from(b'\n');
                let ends_line = units.get(end).is_none_or(|unit| *unit == u16::from(b'\n'));
                let block = code_block(entity.language.as_deref(), &words);
                format!("{}{block}{}", if starts_line { "" } else { "\n" }, if ends_line { "" } else { "\n" })
            }
            _ => continue,
        };
        out.extend([before, marked]);
        done = end;
    }
    out + &String::from_utf16_lossy(&units[done..])
}

fn code_block(language: Option<&str>, code: &str) -> String {
    crate::render::fenced(language.unwrap_or_default(), code)
}

fn each(list: &Value, separator: &str, flatten: impl Fn(&Value) -> String) -> String {
    let parts = list.as_array().into_iter().flatten().map(flatten);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

fn blocks(list: &Value) -> String {
    each(list, "\n\n", block)
}

fn block(block: &Value) -> String {
    let kind = block["type"].as_str().unwrap_or("unknown");
    if kind == "pre" {
        return code_block(block["language"].as_str(), &inline(&block["text"]));
    }
    let item = |item: &Value| format!("{} {}", item["label"].as_str().unwrap_or("-"), blocks(&item["blocks"]));
    let row = |row: &Value| {
        row.as_array().into_iter().flatten().map(|cell| inline(&cell["text"])).collect::<Vec<_>>().join(" | ")
    };
    let parts = [
        inline(&block["summary"]),
        inline(&block["text"]),
        inline(&block["expression"]),
        blocks(&block["blocks"]),
        each(&block["items"], "\n", item),
        each(&block["cells"], "\n", row),
        inline(&block["caption"]),
        inline(&block["credit"]),
    ];
    let words = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    match kind {
        "divider" => "---".to_owned(),
        "paragraph" | "anchor" => words,
        _ if words.is_empty() => format!("[a {kind} block that could not be read]"),
        _ => words,
    }
}

fn inline(node: &Value) -> String {
    match node {
        Value::String(text) => text.clone(),
        Value::Array(nodes) => nodes.iter().map(inline).collect(),
        Value::Object(_) => {
            let words: String =
                ["text", "alternative_text", "expression"].iter().map(|field| inline(&node[field])).collect();
            match node["url"].as_str() {
                Some(url) if url != words => format!("[{words}]({url})"),
                _ if node["type"] == "code" => format!("`{words}`"),
                _ => words,
            }
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn code_gets_its_marks_back() {
        let entities = json!([
            { "type": "code", "offset": 3, "length": 2 },
            { "type": "pre", "offset": 6, "length": 3, "language": "sh" },
        ]);
        assert_eq!(
            of(&json!({ "caption": "🚀 ls pwd!", "caption_entities": entities })),
            "🚀 `ls` \n```sh\npwd\n```\n!"
        );
    }

    #[test]
    fn nested_and_unknown_blocks_are_flattened() {
        let paragraph = |text: Value| json!({ "type": "paragraph", "text": text });
        let link = json!({ "type": "url", "text": { "type": "bold", "text": "docs" }, "url": "https://example.com" });
        let message = json!({ "rich_message": { "blocks": [
            { "type": "list", "items": [{ "label": "1.", "blocks": [paragraph(json!(["see ", link]))] }] },
            { "type": "table", "cells": [[{ "text": "a" }, { "text": "b" }]] },
            { "type": "hologram" },
        ] } });
        assert_eq!(
            of(&message),
            "1. see [docs](https://example.com)\n\na | b\n\n[a hologram block that could not be read]"
        );
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_entity_loses_or_breaks_a_character(
            text in "[aé🚀]{0,12}",
            ranges in prop::collection::vec((0..26usize, 0..26usize, prop::sample::select(vec!["code", "pre", "bold"])), 0..5),
        ) {
            let entities: Vec<Value> =
                ranges.iter().map(|(offset, length, kind)| json!({ "type": kind, "offset": offset, "length": length })).collect();
            prop_assert_eq!(with_entities(&text, &json!(entities)).replace(['`', '\n'], ""), text);
        }
    }
}
