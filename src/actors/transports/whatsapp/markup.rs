//! WhatsApp's marks. It has no escape character and no labelled links.

use crate::render::Dialect;

const MARKS: [char; 3] = ['*', '_', '~'];

pub const DIALECT: Dialect = Dialect {
    bold: "*",
    italic: "_",
    strikethrough: "~",
    text,
    link: |label, url| if label == url { url.to_owned() } else { format!("{} ({url})", text(label)) },
    code: |code| if code.contains('`') { monospace(code) } else { format!("`{code}`") },
    code_block: |_, code| monospace(code),
};

fn text(text: &str) -> String {
    text.split_inclusive('\n').map(keep_literal).collect()
}

/// A zero-width space keeps backticks in the code from closing it.
fn monospace(code: &str) -> String {
    let before = if code.starts_with('`') { "\u{200b}" } else { "" };
    let after = if code.ends_with('`') { "\u{200b}" } else { "" };
    format!("```{before}{}{after}```", code.replace("```", "`\u{200b}`\u{200b}`\u{200b}"))
}

/// A word that would open a style, such as `__init__`, is set as code, so that its marks stay.
fn keep_literal(line: &str) -> String {
    let last_marks = MARKS.map(|mark| line.rfind(mark));
    let mut start = 0;
    let words = line.split_inclusive(char::is_whitespace).map(|spaced| {
        let word = spaced.trim_end();
        let opens_at = |(at, c): (usize, char)| {
            let is_closed = MARKS.iter().zip(last_marks).any(|(mark, last)| *mark == c && last > Some(start + at + 1));
            is_closed && at + 1 < word.len() && !word[..at].ends_with(char::is_alphanumeric)
        };
        let is_at_risk = word.char_indices().any(opens_at) && !word.contains('`') && !word.contains("://");
        start += spaced.len();
        if is_at_risk { format!("`{word}`{}", &spaced[word.len()..]) } else { spaced.to_owned() }
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::CAPABILITIES;
    use super::*;
    use crate::render::chunks;

    fn shown(markdown: &str) -> String {
        chunks(markdown, CAPABILITIES).iter().map(|chunk| DIALECT.mark_up(chunk)).collect()
    }

    #[test]
    fn markdown_becomes_whatsapps_marks() {
        for (markdown, expected) in [
            ("# Title\n\n**a *b* `c` d** ~~e~~", "*Title*\n\n*a _b_* `c` *d* ~e~"),
            ("**one\ntwo**", "*one*\n*two*"),
            ("> one\n> two", "> one\n> two"),
            ("[docs](https://example.com/_a_)", "docs (https://example.com/_a_)"),
            ("[`__init__.py`](https://example.com)", "`__init__.py` (https://example.com)"),
            ("```sh\nls *.rs *.md\n```", "```ls *.rs *.md```"),
            ("pkg/__init__.py, snake_case_name, 2 * 3 * 4", "`pkg/__init__.py,` snake_case_name, 2 * 3 * 4"),
        ] {
            assert_eq!(shown(markdown), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn code_cannot_close_its_block(code in "[a` \n]{1,20}") {
            let marked = monospace(&code);
            prop_assert_eq!(marked[3..].find("```"), Some(marked.len() - 6));
            prop_assert_eq!(marked.replace('\u{200b}', ""), format!("```{code}```"));
        }

        #[test]
        fn every_word_is_kept_in_order(markdown in "(w[a-c]|é|[ \n*_~`>]){0,40}") {
            let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic(), "");
            let plain: String = chunks(&markdown, CAPABILITIES).into_iter().map(|chunk| chunk.text).collect();
            prop_assert_eq!(letters(&shown(&markdown)), letters(&plain));
        }
    }
}
