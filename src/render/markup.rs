//! Styled text to the markup of a chat that parses marks out of its text.

use std::cmp::Reverse;
use std::ops::Range;

use crate::model::reply::{Span, Style, StyledText};

/// How one chat writes each style. Each function gets its text as it is.
pub struct Dialect {
    pub bold: &'static str,
    pub italic: &'static str,
    pub strikethrough: &'static str,
    pub text: fn(text: &str) -> String,
    pub link: fn(label: &str, url: &str) -> String,
    pub code: fn(code: &str) -> String,
    pub code_block: fn(language: &str, code: &str) -> String,
}

impl Dialect {
    pub fn mark_up(&self, StyledText { text, spans }: &StyledText) -> String {
        let mut spans: Vec<&Span> = spans.iter().collect();
        spans.sort_by_key(|span| (span.range.start, Reverse(span.range.end)));
        self.piece(text, 0..text.len(), &spans)
    }

    /// Marks have to nest, so a span ends with the one in which it began.
    fn piece(&self, text: &str, range: Range<usize>, mut spans: &[&Span]) -> String {
        let (mut marked, mut done) = (String::new(), range.start);
        while let Some((span, later)) = spans.split_first() {
            let covered = span.range.start..span.range.end.min(range.end);
            let (inner, rest) = later.split_at(later.partition_point(|other| other.range.start < covered.end));
            marked += &(self.text)(&text[done..covered.start]);
            let content = || self.piece(text, covered.clone(), inner);
            let between = |mark: &str| each_line(&content(), |words| format!("{mark}{words}{mark}"));
            marked += &match &span.style {
                Style::Bold => between(self.bold),
                Style::Italic => between(self.italic),
                Style::Strikethrough => between(self.strikethrough),
                // After a list's marker, the mark would only be text.
                Style::Quote if covered.start > 0 && !text[..covered.start].ends_with('\n') => content(),
                Style::Quote => format!("> {}", content().replace('\n', "\n> ")),
                Style::Link { url } => (self.link)(&text[covered.clone()], url),
                Style::Code => (self.code)(&text[covered.clone()]),
                Style::CodeBlock { language } => {
                    (self.code_block)(language.as_deref().unwrap_or_default(), &text[covered.clone()])
                }
            };
            (done, spans) = (covered.end, rest);
        }
        marked + &(self.text)(&text[done..range.end])
    }
}

/// A mark counts only within a line, and only where it touches a word.
fn each_line(text: &str, mark: impl Fn(&str) -> String) -> String {
    let marked = |line: &str| match line.trim() {
        "" => line.to_owned(),
        words => line.replacen(words, &mark(words), 1),
    };
    text.split('\n').map(marked).collect::<Vec<_>>().join("\n")
}
