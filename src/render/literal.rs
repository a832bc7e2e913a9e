//! Marks that are Markdown by the rules, but that their author meant as text.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};

/// A backslash before any other character belongs to a path or a pattern.
const MARKS: &str = "\\`*_[]<>&~|#-";
const LONGEST_NAME: usize = 80;

/// Keeps `2*3*4`, `pkg/__init__.py` and `C:\Users\me\.ssh` as they were written.
pub fn keep_marks<'a>(event: Event<'a>, markdown: &'a str, range: Range<usize>) -> Event<'a> {
    let (before, source, after) = (&markdown[..range.start], &markdown[range.clone()], &markdown[range.end..]);
    let width = match &event {
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => 1,
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => 2,
        Event::Text(text) if **text == *source && follows_meant_backslash(before, source) => {
            return Event::Text(markdown[range.start - 1..range.end].into());
        }
        _ => return event,
    };
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let touches_a_word =
        before.ends_with(|c| is_word(c) || c == '/') || after.trim_start_matches(['.', '/']).starts_with(is_word);
    let is_dunder = source.starts_with("__") && source.len() <= LONGEST_NAME && !source.contains(' ');
    if touches_a_word || is_dunder { Event::Text(source[..width].into()) } else { event }
}

fn follows_meant_backslash(before: &str, text: &str) -> bool {
    if !text.starts_with(|c: char| c.is_ascii_punctuation() && !MARKS.contains(c)) {
        return false;
    }
    let rest = before.trim_end_matches('\\');
    // `1\.` keeps a number from starting a list.
    (before.len() - rest.len()) % 2 == 1 && !rest.ends_with(|c: char| c.is_ascii_digit())
}
