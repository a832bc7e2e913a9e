//! Cuts styled text into messages that fit a transport, at line ends where it can.

use std::ops::Range;

use unicode_segmentation::GraphemeCursor;

use crate::model::reply::{Capabilities, Span, StyledText};

pub fn split(whole: &StyledText, limits: Capabilities) -> Vec<StyledText> {
    let text = whole.text.as_str();
    let mut chunks = Vec::new();
    let mut start = 0;
    // Spans that began in an earlier chunk and go on, and spans not yet reached.
    let mut carried: Vec<&Span> = Vec::new();
    let mut ahead = whole.spans.as_slice();
    while start < text.len() {
        let first_span_too_many = ahead.get(limits.max_spans.saturating_sub(carried.len()));
        let span_limit = first_span_too_many.map(|span| span.range.start).filter(|&at| at > start);
        let limit = length_limit(text, start, limits.max_chunk_length).min(span_limit.unwrap_or(usize::MAX));
        let (end, next) = cut(text, start..limit);

        let (reached, rest) = ahead.split_at(ahead.partition_point(|span| span.range.start < end));
        carried.extend(reached);
        ahead = rest;
        // Providers refuse a blank message.
        if !text[start..end].trim().is_empty() {
            let spans = carried.iter().filter_map(|span| clip(span, start..end)).collect();
            chunks.push(StyledText { text: text[start..end].to_owned(), spans });
        }
        carried.retain(|span| span.range.end > next);
        start = next;
    }
    chunks
}

/// The byte offset at which `max_units` UTF-16 units from `start` are used up.
fn length_limit(text: &str, start: usize, max_units: usize) -> usize {
    let mut units = 0;
    let first_too_many = text[start..].char_indices().find(|(offset, c)| {
        units += c.len_utf16();
        units > max_units && *offset > 0
    });
    first_too_many.map_or(text.len(), |(offset, _)| start + offset)
}

/// Where this chunk ends and the next begins. Only the line end at a cut is left out.
fn cut(text: &str, Range { start, end: limit }: Range<usize>) -> (usize, usize) {
    if limit == text.len() {
        return (limit, limit);
    }
    if text[limit..].starts_with('\n') {
        return (limit, limit + 1);
    }
    let window = &text[start..limit];
    if let Some(offset) = window.rfind('\n') {
        return (start + offset, start + offset + 1);
    }
    let after_word = window.rfind(' ').filter(|&offset| offset > window.len() / 2).map(|offset| offset + 1);
    let end = start + after_word.unwrap_or_else(|| last_grapheme_boundary(&text[start..], window.len()));
    (end, end)
}

fn last_grapheme_boundary(text: &str, limit: usize) -> usize {
    let mut cursor = GraphemeCursor::new(limit, text.len(), true);
    if cursor.is_boundary(text, 0) == Ok(true) {
        return limit;
    }
    cursor.prev_boundary(text, 0).ok().flatten().filter(|&at| at > 0).unwrap_or(limit)
}

fn clip(span: &Span, chunk: Range<usize>) -> Option<Span> {
    let (start, end) = (span.range.start.max(chunk.start), span.range.end.min(chunk.end));
    (start < end).then(|| Span { range: start - chunk.start..end - chunk.start, style: span.style.clone() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::reply::Style;
    use crate::render::markdown::render;

    fn texts(text: &str, max_chunk_length: usize) -> Vec<String> {
        let limits = Capabilities { max_chunk_length, max_spans: 100, ..Capabilities::BASIC };
        split(&StyledText::plain(text), limits).into_iter().map(|chunk| chunk.text).collect()
    }

    /// Each visible character with the styles on it.
    fn visible(styled: &StyledText) -> Vec<(char, Vec<Style>)> {
        let styles_at =
            |at| styled.spans.iter().filter(|span| span.range.contains(&at)).map(|span| span.style.clone()).collect();
        styled.text.char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(at, c)| (c, styles_at(at))).collect()
    }

    #[test]
    fn cuts_prefer_lines_then_words_then_whole_characters() {
        assert_eq!(texts("ab\ncd ef gh", 8), ["ab", "cd ef gh"]);
        assert_eq!(texts("abcde fghij", 8), ["abcde ", "fghij"]);
        assert_eq!(texts("🚀🚀🚀", 5), ["🚀🚀", "🚀"]);
        assert_eq!(texts("ab👩‍🔬cd", 6), ["ab", "👩‍🔬c", "d"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn chunks_fit_and_keep_every_character_and_style(
            parts in prop::collection::vec(
                prop::sample::select(vec!["word", "é", "👩‍🔬", " ", "\n", "\n\n", "**b** ", "*", "`c` ", "\n```\n", "> "]),
                0..120,
            ),
            max_chunk_length in 2..60usize,
            max_spans in 4..10usize,
        ) {
            let whole = render(&parts.concat());
            let chunks = split(&whole, Capabilities { max_chunk_length, max_spans, ..Capabilities::BASIC });
            for chunk in &chunks {
                prop_assert!(chunk.text.encode_utf16().count() <= max_chunk_length);
                prop_assert!(chunk.spans.len() <= max_spans);
                prop_assert!(!chunk.text.trim().is_empty());
            }
            prop_assert_eq!(chunks.iter().flat_map(visible).collect::<Vec<_>>(), visible(&whole));
        }

        #[test]
        fn lines_that_fit_are_never_cut(lines in prop::collection::vec("[a-z🚀][a-z🚀 ]{0,9}", 1..40)) {
            let text = lines.join("\n");
            prop_assert_eq!(texts(&text, 20).join("\n"), text);
        }
    }
}
