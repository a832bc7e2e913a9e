//! Styled text as Block Kit. Rich text is literal, so nothing in it can ping or turn into markup.

use std::ops::Not;

use serde::Serialize;
use serde_json::{Value, json};

use super::text;
use crate::model::button::Button;
use crate::model::reply::{Span, Style, StyledText};

pub const TEXT: &str = "rich_text";
/// Ends the `action_id` of a button that opens a form.
pub const OPENS_FORM: &str = "form";
const MAX_NOTIFICATION_CHARS: usize = 4000;

/// Text is typed and borrowed: a chunk has hundreds of elements, and `json!` would copy each at every level.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Block<'a> {
    Text(Group<Group<Element<'a>>>),
    Other(Value),
}

#[derive(Serialize)]
pub struct Group<T> {
    r#type: &'static str,
    elements: Vec<T>,
}

#[derive(Serialize)]
pub struct Element<'a> {
    r#type: &'static str,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    style: Option<Look>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Look {
    #[serde(skip_serializing_if = "Not::not")]
    bold: bool,
    #[serde(skip_serializing_if = "Not::not")]
    italic: bool,
    #[serde(skip_serializing_if = "Not::not")]
    strike: bool,
    #[serde(skip_serializing_if = "Not::not")]
    code: bool,
}

pub fn of<'a>(body: &'a StyledText, buttons: &[Button]) -> Vec<Block<'a>> {
    // Removing the buttons is an edit, which has no switch against unfurling a link.
    let mut blocks = vec![Block::Text(Group { r#type: TEXT, elements: paragraphs(body, buttons.is_empty()) })];
    for row in Button::rows(buttons) {
        let elements: Value = row.iter().enumerate().map(button).collect();
        blocks.push(Block::Other(json!({ "type": "actions", "elements": elements })));
    }
    if let Some(name) = text::named_command(&body.text) {
        let hint = plain(&format!("In Slack, start a command with ! instead of /, as in !{name}"));
        blocks.push(Block::Other(json!({ "type": "context", "elements": [hint] })));
    }
    blocks
}

/// The `action_id` is the command's name and, since it must be unique in its row, a suffix.
fn button((position, button): (usize, &Button)) -> Value {
    let (name, arguments) = button.parts();
    let suffix = if button.asks_for_prompt { OPENS_FORM.to_owned() } else { position.to_string() };
    let mut element =
        json!({ "type": "button", "action_id": format!("{name}:{suffix}"), "text": plain(&button.label) });
    if !arguments.is_empty() {
        element["value"] = json!(arguments);
    }
    match (name, position) {
        ("approve", 0) => element["style"] = json!("primary"),
        ("deny", 1..) => element["style"] = json!("danger"),
        _ => {}
    }
    element
}

/// What notifications and screen readers show. Unlike the blocks, it is markup.
pub fn notification(body: &StyledText) -> String {
    let mut escaped = text::escape(&body.text);
    if let Some((limit, _)) = escaped.char_indices().nth(MAX_NOTIFICATION_CHARS) {
        // Only escapes can make a chunk this long; the cut falls before one.
        escaped.truncate(escaped[..limit].rfind('&').unwrap_or(limit));
    }
    escaped
}

pub fn plain(text: &str) -> Value {
    json!({ "type": "plain_text", "text": text })
}

fn paragraph_kind(span: &Span) -> Option<&'static str> {
    match span.style {
        Style::CodeBlock { .. } => Some("rich_text_preformatted"),
        Style::Quote => Some("rich_text_quote"),
        _ => None,
    }
}

fn paragraphs(body: &StyledText, has_links: bool) -> Vec<Group<Element<'_>>> {
    let mut ranges = Vec::new();
    let mut done = 0;
    for (kind, span) in body.spans.iter().filter_map(|span| Some((paragraph_kind(span)?, span))) {
        ranges.extend([
            ("rich_text_section", done..span.range.start),
            (kind, span.range.start.max(done)..span.range.end),
        ]);
        // A quote or a code block ends its own line.
        done = done.max(span.range.end + usize::from(body.text[span.range.end..].starts_with('\n')));
    }
    ranges.push(("rich_text_section", done..body.text.len()));
    let paragraph = |(kind, range): (&'static str, std::ops::Range<usize>)| {
        let edges = body.spans.iter().flat_map(|span| [span.range.start, span.range.end]);
        let mut cuts: Vec<usize> = edges.filter(|at| range.contains(at)).chain([range.start, range.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let (mut ahead, mut open) = (body.spans.iter().peekable(), Vec::<&Span>::new());
        let runs = cuts.windows(2).flat_map(|cut| {
            open.extend(std::iter::from_fn(|| ahead.next_if(|span| span.range.start <= cut[0])));
            open.retain(|span| span.range.end > cut[0]);
            let styles = open.iter().map(|span| &span.style);
            run(&body.text[cut[0]..cut[1]], styles, has_links)
        });
        Group { r#type: kind, elements: runs.collect() }
    };
    ranges.into_iter().filter(|(_, range)| !range.is_empty()).map(paragraph).collect()
}

/// The elements for a piece of text whose styles do not change.
fn run<'a>(text: &'a str, styles: impl Iterator<Item = &'a Style>, has_links: bool) -> Vec<Element<'a>> {
    let (mut look, mut target, mut is_code) = (None::<Look>, None, false);
    for style in styles {
        match style {
            Style::Bold => look.get_or_insert_default().bold = true,
            Style::Italic => look.get_or_insert_default().italic = true,
            Style::Strikethrough => look.get_or_insert_default().strike = true,
            Style::Code => (look.get_or_insert_default().code, is_code) = (true, true),
            Style::CodeBlock { .. } => is_code = true,
            Style::Link { url } => target = Some(url.as_str()),
            Style::Quote => {}
        }
    }
    let element = |text, url: Option<&'a str>| Element {
        r#type: if url.is_some() { "link" } else { "text" },
        text,
        url,
        style: look,
    };
    if is_code || target.is_some() || !has_links || !text.contains("://") {
        return vec![element(text, target)];
    }
    // Slack does not make links of addresses in rich text.
    let pieces = linkify::LinkFinder::new().kinds(&[linkify::LinkKind::Url]).spans(text);
    let is_web = |piece: &linkify::Span<'_>| piece.kind().is_some() && piece.as_str().starts_with("http");
    pieces.map(|piece| element(piece.as_str(), is_web(&piece).then(|| piece.as_str()))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::actors::transports::slack::capabilities;
    use crate::model::reply::Mode;
    use crate::render::chunks;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn blocks_are_valid_and_show_every_character(
            parts in prop::collection::vec(
                prop::sample::select(vec![
                    "word", "é", " ", "\n", "\n\n", "**b** ", "*", "~~", "`c` ", "\n```\n", "> ", "- ", "<!here>", "&",
                    "https://example.com/a ", "[a](https://example.com)",
                ]),
                1..60,
            ),
        ) {
            for chunk in chunks(&parts.concat(), capabilities(Mode::Full)) {
                let blocks = json!(of(&chunk, &[]));
                prop_assert_eq!(testkit::slack::check_blocks(&blocks), Ok(()));
                let visible = |text: &str| text.replace('\n', "");
                prop_assert_eq!(visible(&testkit::slack::shown_text(&blocks)), visible(&chunk.text));
            }
        }
    }

    #[test]
    fn a_notification_is_cut_between_escapes() {
        let cut = notification(&StyledText::plain(format!("a{}", "<".repeat(3000))));
        assert_eq!(cut, format!("a{}", "&lt;".repeat(999)));
    }
}
