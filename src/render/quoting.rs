//! Puts text that we did not write into our own Markdown so that it stays text.

use std::fmt::Write;

const EXCERPT_CHARS: usize = 80;

/// For use inside a line of our own.
pub fn escape(text: &str) -> String {
    let chars: Vec<char> = one_line(text).chars().collect();
    let is_word_at =
        |index: Option<usize>| index.and_then(|index| chars.get(index)).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (index, &c) in chars.iter().enumerate() {
        let inside_word = is_word_at(index.checked_sub(1)) && is_word_at(Some(index + 1));
        if "\\`*[]<&~".contains(c) || (c == '_' && !inside_word) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A code block whose fence is longer than any run of backticks in `text`.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat((longest_backtick_run(text) + 1).max(3));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Spells out control and direction characters, with which a command could look like another.
pub fn reveal_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders =
            matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && !matches!(c, '\n' | '\t')) {
            let _ = write!(shown, "{}", c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The start of `text`, on one line.
pub fn excerpt(text: &str) -> String {
    match text.trim().char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => one_line(&text.trim()[..end]) + "…",
        None => one_line(text),
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::reply::StyledText;
    use crate::render::markdown::render;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(reveal_hidden("ls\r\u{1b}[2K\u{202e}rm\n\tx"), "ls\\u{d}\\u{1b}[2K\\u{202e}rm\n\tx");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn escaped_text_renders_as_itself(text in "[a-z_*`~<>&;#!\\[\\]()\\\\ \n|-]{0,30}") {
            let rendered = render(&format!("Said: “{}”", escape(&text)));
            prop_assert_eq!(rendered, StyledText::plain(format!("Said: “{}”", one_line(&text))));
        }

        #[test]
        fn escaping_hides_no_secret_from_the_mask(secret in r"[a_*&~<`\\-]{8,16}") {
            let notice = crate::settings::Secrets::new([secret.as_str().into()]).mask(&format!("“{}”", escape(&secret)));
            prop_assert!(notice.contains("[secret]") && !render(&notice).text.contains(&secret));
        }

        #[test]
        fn fenced_text_cannot_close_its_block(text in "a[a`~* \n]{0,30}a") {
            let rendered = render(&fenced("sh", &text));
            prop_assert_eq!(rendered.spans.len(), 1);
            prop_assert_eq!(&rendered.text[rendered.spans[0].range.clone()], text);
        }
    }
}
