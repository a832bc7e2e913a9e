//! Teams' Markdown. It also reads HTML and loads images, so all that is not ours is escaped.

use std::fmt::Write;

use crate::render::{self, Dialect};

pub const DIALECT: Dialect = Dialect {
    bold: "**",
    italic: "*",
    strikethrough: "~~",
    text,
    link,
    code: |code| {
        let marks = "`".repeat(render::longest_backtick_run(code) + 1);
        if code.contains('`') { format!("{marks} {code} {marks}") } else { format!("`{code}`") }
    },
    code_block: |language, code| render::fenced(&language.replace(|c: char| !c.is_ascii_alphanumeric(), ""), code),
};

/// Escapes would break a bare address, so it becomes a link.
fn text(text: &str) -> String {
    let mut finder = linkify::LinkFinder::new();
    let pieces = finder.kinds(&[linkify::LinkKind::Url]).spans(text);
    let piece = |piece: linkify::Span<'_>| match piece.as_str() {
        url if piece.kind().is_some() && url.starts_with("http") => link(url, url),
        words => escape(words),
    };
    pieces.map(piece).collect()
}

fn link(label: &str, url: &str) -> String {
    format!("[{}]({})", escape(&label.replace('\n', " ")), destination(url))
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    // Since the line's start there has been nothing but spaces, or nothing but spaces and digits.
    let (mut is_indent, mut is_number) = (true, true);
    for (at, c) in text.char_indices() {
        match c {
            // A single line end would collapse.
            '\n' => escaped.push_str("  \n"),
            ' ' | '\t' if is_indent && (at > 0 || text.starts_with(['\t']) || text.starts_with("  ")) => {
                escaped.push_str("&nbsp;")
            }
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '*' | '_' | '[' | ']' => escaped.extend(['\\', c]),
            '#' | '-' | '+' if is_indent => escaped.extend(['\\', c]),
            '.' | ')' if is_number && !is_indent => escaped.extend(['\\', c]),
            // Before one of our links it would make an image.
            '!' if at + 1 == text.len() => escaped.push_str("&#33;"),
            '=' if is_indent => escaped.push_str("&#61;"),
            // Readers differ on an escaped backtick beside code.
            '`' => escaped.push_str("&#96;"),
            '~' => escaped.push_str("&#126;"),
            _ => escaped.push(c),
        }
        is_indent = c == '\n' || (is_indent && matches!(c, ' ' | '\t'));
        is_number = is_indent || (is_number && c.is_ascii_digit());
    }
    escaped
}

fn destination(url: &str) -> String {
    url.chars().fold(String::new(), |mut encoded, c| {
        match c {
            '\0'..=' ' | '(' | ')' | '<' | '>' | '\\' | '`' | '"' => drop(write!(encoded, "%{:02X}", c as u32)),
            _ => encoded.push(c),
        }
        encoded
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::super::CAPABILITIES;
    use super::*;
    use crate::render::chunks;

    fn marked(markdown: &str) -> String {
        chunks(markdown, CAPABILITIES).iter().map(|chunk| DIALECT.mark_up(chunk)).collect()
    }

    #[test]
    fn styles_stay_and_html_and_images_become_text() {
        for (markdown, expected) in [
            ("# T\n\n*a* ~~b~~ `<c>`\nd", "**T**  \n  \n*a* ~~b~~ `<c>`  \nd"),
            ("**x** <at>Sam</at> & co", "**x** &lt;at&gt;Sam&lt;/at&gt; &amp; co"),
            ("![p](https://example.com/a_b)", "p ([https://example.com/a\\_b](https://example.com/a_b))"),
            ("[a](https://example.com/(b))", "[a](https://example.com/%28b%29)"),
            ("[https://example.com](https://example.com)", "[https://example.com](https://example.com)"),
            ("1. a\n   - b", "1\\. a  \n&nbsp;&nbsp;• b"),
        ] {
            assert_eq!(marked(markdown), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::model::seeded() })]

        #[test]
        fn a_markdown_reader_finds_no_html_no_image_and_every_word(
            parts in prop::collection::vec(
                prop::sample::select(vec![
                    "w", "é", "1", " ", "    ", "\n", "\n\n", "*", "**", "_", "~~", "`", "``", "\n```\n", "> ", "- ", ".", "#",
                    "=", "\\", "!", "[", "]", "](https://example.com/i)", " https://example.com/u ", "<b>", "&lt;", "|",
                ]),
                0..24,
            ),
        ) {
            for chunk in chunks(&parts.concat(), CAPABILITIES) {
                let (marked, mut read) = (DIALECT.mark_up(&chunk), String::new());
                for event in Parser::new_ext(&marked, Options::ENABLE_STRIKETHROUGH) {
                    match event {
                        Event::Text(text) | Event::Code(text) => read += &text,
                        Event::Html(_) | Event::InlineHtml(_) | Event::Rule
                        | Event::Start(Tag::Image { .. } | Tag::Heading { .. } | Tag::List(_)) => prop_assert!(false, "{marked:?}"),
                        _ => {}
                    }
                }
                // A mark that does not take is left visible, which loses nothing.
                let words = |text: &str| text.replace(|c: char| c.is_whitespace() || "*~".contains(c), "");
                prop_assert_eq!(words(&read), words(&chunk.text), "{:?}", marked);
            }
        }
    }
}
