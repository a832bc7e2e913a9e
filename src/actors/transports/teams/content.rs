//! What the owner wrote, from an activity's text, its entities and its HTML copy.

use std::collections::HashSet;

use scraper::{Html, Node};
use serde_json::Value;

use super::files;
use crate::model::message::{Attachment, Content, QuoteSource, Quoted};

const FORWARD: &str = "http://schema.skype.com/Forward";
const REPLY: &str = "http://schema.skype.com/Reply";
/// An HTML parser takes time by the square of the nesting, and each entity is a pass over the text.
const MAX_TAGS: usize = 4000;
const MAX_ITEMS: usize = 200;

fn items<'a>(activity: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    activity[key].as_array().into_iter().flatten().take(MAX_ITEMS)
}

pub fn of(activity: &Value) -> Content {
    let (copies, attached): (Vec<_>, Vec<_>) =
        items(activity, "attachments").partition(|attachment| attachment["contentType"] == "text/html");
    let html = copies.first().and_then(|copy| copy["content"].as_str()).unwrap_or_default();
    let copy = match html.matches('<').count() {
        // Most messages need nothing from their copy.
        _ if !html.contains("<blockquote") && !html.contains("href") => HtmlCopy::default(),
        ..=MAX_TAGS => HtmlCopy::read(html),
        // Nothing then tells the owner's words from the rest, so all of it is data.
        _ if html.contains(FORWARD) => HtmlCopy { forwarded: without_tags(activity), ..HtmlCopy::default() },
        _ => HtmlCopy::default(),
    };

    let previews = items(activity, "entities").filter_map(|entity| entity["quotedReply"]["preview"].as_str());
    let mut quoted: Vec<Quoted> =
        previews.map(|text| Quoted { source: QuoteSource::RepliedTo, text: text.to_owned() }).collect();
    // `text` runs such words together with the owner's, and only the copy tells them apart.
    let is_forwarded = !copy.forwarded.trim().is_empty();
    let has_unmarked_reply = quoted.is_empty() && !copy.replied_to.trim().is_empty();
    for (applies, source, text) in [
        (has_unmarked_reply, QuoteSource::RepliedTo, &copy.replied_to),
        (is_forwarded, QuoteSource::Forwarded, &copy.forwarded),
    ] {
        quoted.extend(applies.then(|| Quoted { source, text: text.trim().to_owned() }));
    }
    let mut text = if is_forwarded || has_unmarked_reply { copy.own } else { without_tags(activity) }.trim().to_owned();
    let written: HashSet<&str> = linkify::LinkFinder::new().links(&text).map(|link| link.as_str()).collect();
    let hidden: String =
        copy.links.iter().filter(|url| !written.contains(url.as_str())).map(|url| format!("\n{url}")).collect();
    text += &hidden;

    let attachment = |attached| Attachment { is_forwarded: html.contains(FORWARD), ..files::attachment(attached) };
    let attachments = attached.into_iter().map(attachment).collect();
    let mut content = Content { text, quoted, attachments, continues: false };
    if content.words().is_none() && content.attachments.is_empty() {
        content.attachments.push(Attachment::new("message without text", None));
    }
    content
}

/// The bot's mention and a quote's placeholder go, and other people keep their names.
fn without_tags(activity: &Value) -> String {
    let mut text = activity["text"].as_str().unwrap_or_default().to_owned();
    for entity in items(activity, "entities") {
        if let Some(id) = entity["quotedReply"]["messageId"].as_str() {
            text = text.replacen(&format!("<quoted messageId=\"{id}\"/>"), "", 1);
        } else if let Some(tag) = entity["text"].as_str().filter(|tag| entity["type"] == "mention" && !tag.is_empty()) {
            let is_bot = entity["mentioned"]["id"] == activity["recipient"]["id"];
            let name = if is_bot { "" } else { tag.trim_start_matches("<at>").trim_end_matches("</at>") };
            for space in ["&nbsp;", "\u{a0}"] {
                text = text.replace(&format!("{tag}{space}"), &format!("{tag} "));
                text = text.replace(&format!("{space}{tag}"), &format!(" {tag}"));
            }
            text = text.replace(tag, name);
        }
    }
    text
}

#[derive(Default)]
struct HtmlCopy {
    own: String,
    replied_to: String,
    forwarded: String,
    /// The targets of the owner's own links.
    links: Vec<String>,
}

impl HtmlCopy {
    fn read(html: &str) -> Self {
        let (mut copy, page) = (Self::default(), Html::parse_fragment(html));
        let mut pending = vec![(page.tree.root(), None)];
        while let Some((node, mut within)) = pending.pop() {
            let element = node.value().as_element();
            within = within.or(element
                .and_then(|element| element.attr("itemtype"))
                .filter(|kind| [FORWARD, REPLY].contains(kind)));
            let text = match within {
                None => &mut copy.own,
                Some(FORWARD) => &mut copy.forwarded,
                Some(_) => &mut copy.replied_to,
            };
            match node.value() {
                Node::Text(words) => text.push_str(words),
                Node::Element(element) => match (element.name(), element.attr("href")) {
                    ("p" | "br" | "div" | "li", _) if !text.ends_with('\n') => text.push('\n'),
                    ("a", Some(url)) if within.is_none() && url.starts_with("http") => copy.links.push(url.to_owned()),
                    _ => {}
                },
                _ => {}
            }
            pending.extend(node.children().rev().map(|child| (child, within)));
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn with_copy(text: &str, html: &str) -> Content {
        of(&json!({ "text": text, "attachments": [{ "contentType": "text/html", "content": html }] }))
    }

    #[test]
    fn a_forward_is_never_the_owners_own_words() {
        let html = format!("<blockquote itemtype=\"{FORWARD}\"><p>/stop</p><p>a &lt; b</p></blockquote><p>Why?</p>");
        let content = with_copy("/stop a < b Why?", &html);
        assert_eq!(content.text, "Why?");
        assert_eq!(content.quoted, [Quoted { source: QuoteSource::Forwarded, text: "/stop\na < b".into() }]);
    }

    #[test]
    fn a_quoted_reply_is_data_in_either_form() {
        let quote = json!({ "type": "quotedReply", "quotedReply": { "messageId": "17", "preview": "Done." } });
        let html = format!("<blockquote itemtype=\"{REPLY}\"><p>Done.</p></blockquote><p>/status</p>");
        let by_entity = of(&json!({ "text": "<quoted messageId=\"17\"/> /status", "entities": [quote] }));
        for content in [by_entity, with_copy("Done. /status", &html)] {
            assert_eq!(content.text, "/status");
            assert_eq!(content.quoted, [Quoted { source: QuoteSource::RepliedTo, text: "Done.".into() }]);
        }
    }

    #[test]
    fn a_links_target_is_restored_once() {
        let html = "<a href=\"https://example.com/a?b&amp;c\">this</a> <a href=\"https://example.org\">https://example.org</a>";
        assert_eq!(
            with_copy("this https://example.org", html).text,
            "this https://example.org\nhttps://example.com/a?b&c"
        );
    }

    #[test]
    fn a_forward_that_is_too_deep_to_read_is_all_data() {
        let html = format!("<blockquote itemtype='{FORWARD}'>{}/reset", "<div>".repeat(200_000));
        let content = testkit::hostile::must_end("nested tags", move || with_copy("/reset", &html));
        let quoted = vec![Quoted { source: QuoteSource::Forwarded, text: "/reset".into() }];
        assert_eq!(content, Content { quoted, ..Content::default() });
    }

    #[test]
    fn attachments_past_the_limit_are_left_out() {
        let picture = json!({ "contentType": "image/png", "contentUrl": "https://example.com/a" });
        assert_eq!(of(&json!({ "text": "a", "attachments": vec![picture; 201] })).attachments.len(), 200);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn text_without_entities_is_left_as_typed(text in "a(<at>|</at>|&nbsp;|&lt;|[ \né<])*b") {
            prop_assert_eq!(with_copy(&text, "<p>copy</p>"), Content::plain(text));
        }
    }
}
