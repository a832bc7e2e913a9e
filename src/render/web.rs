//! Markdown for a web page, as a flat list from which the page builds elements. No HTML is ever
//! written, so none can get through.

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use serde::Serialize;

/// Deeper elements are flattened into their parent.
const MAX_DEPTH: usize = 24;

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Token {
    Text(String),
    /// An element's name, and a link's target, a block's language or a list's first number.
    Open(&'static str, String),
    /// Written as `null`.
    Close,
}

/// `None` for one paragraph of plain text, which needs no second copy.
pub fn markup(markdown: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut depth) = (Vec::new(), 0);
    let leaf = |name, text: &str| [Token::Open(name, String::new()), Token::Text(text.to_owned()), Token::Close];
    for event in super::markdown::parse(markdown) {
        match event {
            Event::Start(tag) => {
                depth += 1;
                tokens.extend((depth <= MAX_DEPTH).then(|| open(tag)));
            }
            Event::End(_) => {
                tokens.extend((depth <= MAX_DEPTH).then_some(Token::Close));
                depth -= 1;
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => write(&mut tokens, &text),
            Event::SoftBreak | Event::HardBreak => write(&mut tokens, "\n"),
            Event::Code(code) => tokens.extend(leaf("code", &code)),
            Event::Rule => tokens.extend(leaf("hr", "")),
            Event::TaskListMarker(is_done) => tokens.extend(leaf(if is_done { "done" } else { "todo" }, "")),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    (!matches!(&tokens[..], [Token::Open("p", _), Token::Text(text), Token::Close] if text == markdown))
        .then_some(tokens)
}

fn write(tokens: &mut Vec<Token>, text: &str) {
    match tokens.last_mut() {
        Some(Token::Text(earlier)) => earlier.push_str(text),
        _ => tokens.push(Token::Text(text.to_owned())),
    }
}

fn open(tag: Tag<'_>) -> Token {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => return Token::Open("link", dest_url.into_string()),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => return Token::Open("pre", language.into_string()),
        Tag::List(Some(first)) => return Token::Open("ol", first.to_string()),
        Tag::CodeBlock(_) => "pre",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::Table(_) => "table",
        Tag::TableHead => "thead",
        Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "s",
        _ => "span",
    };
    Token::Open(name, String::new())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn html_is_text_and_plain_words_need_no_markup() {
        assert_eq!(markup("Two\nlines"), None);
        let expected = json!([["p", ""], ["strong", ""], "a", null, " <b>c</b> ", ["link", "u"], "d", null, null]);
        assert_eq!(json!(markup("**a** <b>c</b> ![d](u)")), expected);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn elements_are_closed_and_never_deep(quotes in 0..60usize, text in "[a*`>|<\\[\\]()\n -]{0,60}") {
            let mut depth = 0;
            for token in markup(&(">".repeat(quotes) + &text)).unwrap_or_default() {
                match token {
                    Token::Open(..) => depth += 1,
                    Token::Close => depth -= 1,
                    Token::Text(_) => {}
                }
                prop_assert!(depth <= MAX_DEPTH + 1);
            }
            prop_assert_eq!(depth, 0);
        }
    }
}
