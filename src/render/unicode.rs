//! Styles for a chat that has none, drawn with Unicode's sans-serif bold and italic letters.
//!
//! Such letters cannot be pasted into a terminal or a browser, so only words of prose get them.

use std::ops::Range;

use super::target_to_spell;
use crate::model::reply::{Span, Style, StyledText};

const STRIKE: char = '\u{336}';

/// The styles on one byte of the text.
#[derive(Clone, Copy, Default)]
struct Look {
    is_bold: bool,
    is_italic: bool,
    is_struck: bool,
    is_verbatim: bool,
}

/// Plain text, with links spelled out after their words.
pub fn lettered(StyledText { text, spans }: StyledText) -> StyledText {
    let looks = looks(&text, &spans);
    let mut targets = spans.iter().filter_map(|span| Some((span.range.end, target_to_spell(&text, span)?))).peekable();
    let (mut drawn, mut at) = (String::new(), 0);
    for word in text.split_inclusive(char::is_whitespace) {
        let is_prose = is_prose(word.trim_end());
        for (offset, c) in word.char_indices() {
            let look = Some(looks[at + offset]).filter(|look| !look.is_verbatim).unwrap_or_default();
            drawn.push(if is_prose { letter(c, look) } else { c });
            // A stroke would break up an emoji.
            drawn.extend(
                (look.is_struck && (c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ')).then_some(STRIKE),
            );
            if let Some((_, url)) = targets.next_if(|(end, _)| *end == at + offset + c.len_utf8()) {
                drawn.extend([" (", url, ")"]);
            }
        }
        at += word.len();
    }
    StyledText::plain(drawn)
}

fn looks(text: &str, spans: &[Span]) -> Vec<Look> {
    let mut looks = vec![Look::default(); text.len()];
    let mut mark = |range: Range<usize>, set: fn(&mut Look)| looks[range].iter_mut().for_each(set);
    for Span { range, style } in spans {
        mark(
            range.clone(),
            match style {
                Style::Bold => |look| look.is_bold = true,
                Style::Italic => |look| look.is_italic = true,
                Style::Strikethrough => |look| look.is_struck = true,
                // Code within a link or a quote has no span of its own.
                Style::Code | Style::CodeBlock { .. } | Style::Link { .. } | Style::Quote => {
                    |look| look.is_verbatim = true
                }
            },
        );
    }
    for address in linkify::LinkFinder::new().links(text) {
        mark(address.start()..address.end(), |look| look.is_verbatim = true);
    }
    looks
}

/// Not a path, a number, an option, a command or a name such as `main.rs`.
fn is_prose(word: &str) -> bool {
    let bare = word.trim_start_matches(['(', '[', '"', '\'', '“', '‘', '«', '¿', '¡']);
    let bare = bare.trim_end_matches([')', ']', '"', '\'', '”', '’', '»', '.', ',', ':', ';', '!', '?', '…']);
    !bare.starts_with('-') && bare.chars().all(|c| c.is_alphabetic() || matches!(c, '-' | '–' | '—' | '\'' | '’'))
}

fn letter(c: char, look: Look) -> char {
    let capital_a = match (look.is_bold, look.is_italic) {
        (false, false) => return c,
        (true, false) => '𝗔',
        (false, true) => '𝘈',
        (true, true) => '𝘼',
    };
    let place = ('A'..='Z').chain('a'..='z').position(|plain| plain == c);
    place.and_then(|place| (capital_a..).nth(place)).unwrap_or(c)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::render::markdown::render;
    use crate::render::unstyled;

    #[test]
    fn prose_is_drawn_and_all_else_is_fit_to_copy() {
        for (markdown, expected) in [
            ("# AZ az\n*AZ az* ***AZ az*** ~~$1~~", "𝗔𝗭 𝗮𝘇\n\n𝘈𝘡 𝘢𝘻 𝘼𝙕 𝙖𝙯 $\u{336}1\u{336}"),
            ("**(Don't!) café**", "(𝗗𝗼𝗻'𝘁!) 𝗰𝗮𝗳é"),
            ("**run `git status` now**", "𝗿𝘂𝗻 git status 𝗻𝗼𝘄"),
            ("**main.rs /retry --force 482913 a_b example.com**", "main.rs /retry --force 482913 a_b example.com"),
            ("~~https://example.com/a~~ **owner@example.com**", "https://example.com/a owner@example.com"),
            ("**See [the docs](https://example.com) too**", "𝗦𝗲𝗲 the docs (https://example.com) 𝘁𝗼𝗼"),
            ("> **say `one two three`**", "say `one two three`"),
        ] {
            assert_eq!(lettered(render(markdown)), StyledText::plain(expected), "{markdown:?}");
        }
    }

    fn undrawn(c: char) -> char {
        let place = ('𝗔'..='𝙯').position(|drawn| drawn == c);
        place.and_then(|place| ('A'..='Z').chain('a'..='z').nth(place % 52)).unwrap_or(c)
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn only_the_look_of_letters_changes(
            parts in prop::collection::vec(
                prop::sample::select(vec![
                    "word", "é", "\u{301}", "👩‍🔬", " ", "\n", "*", "**", "~~", "`code`", "> ", "# ", "\u{600}",
                    "[a b](https://example.com)", "[\u{301}](https://example.com)", " https://example.org/a ",
                ]),
                0..40,
            ),
        ) {
            let styled = render(&parts.concat());
            let (plain, drawn) = (unstyled(styled.clone()).text, lettered(styled).text);
            prop_assert_eq!(drawn.matches("https://example.").count(), plain.matches("https://example.").count());
            prop_assert_eq!(drawn.chars().filter(|c| *c != STRIKE).map(undrawn).collect::<String>(), plain);
        }
    }
}
