//! Markdown to styled text, splitting, and the bridge's own wording. All of it is pure.

pub mod buttons;
mod literal;
mod markdown;
mod markup;
pub mod notices;
pub mod notifications;
mod quoting;
pub mod reports;
pub mod requests;
mod split;
mod table;
mod unicode;
pub mod web;

pub use markup::Dialect;
pub use quoting::{escape, excerpt, fenced, longest_backtick_run, reveal_hidden};
pub use split::split;

use crate::model::reply::{Capabilities, Reply, ReplyKind, Span, Style, StyledText};

/// The messages that carry a reply's text.
pub fn reply_chunks(Reply { kind, text, .. }: &Reply, limits: Capabilities) -> Vec<StyledText> {
    // An approval's last paragraph says how to answer, and takes the buttons.
    let is_too_long = *kind == ReplyKind::Approval && text.encode_utf16().count() > limits.max_length_with_buttons;
    let mut parts = match text.rsplit_once("\n\n").filter(|_| is_too_long) {
        Some((request, answers)) => [chunks(request, limits), chunks(answers, limits)].concat(),
        None => chunks(text, limits),
    };
    let count = parts.len();
    if limits.may_reorder && count > 1 {
        (1..).zip(&mut parts).for_each(|(number, part)| part.text += &format!("\n({number}/{count})"));
    }
    parts
}

/// The messages that carry `markdown` on a transport. Rendering comes first because it changes
/// the length.
pub fn chunks(markdown: &str, limits: Capabilities) -> Vec<StyledText> {
    let styled = match markdown::render(markdown) {
        styled if limits.has_unicode_styles => unicode::lettered(styled),
        styled if limits.max_spans == 0 => unstyled(styled),
        styled => styled,
    };
    // Some Markdown, such as a lone `#`, renders as nothing.
    let visible = if styled.text.trim().is_empty() { StyledText::plain(markdown) } else { styled };
    split(&visible, limits)
}

/// Without styles, a link's target has to be written out.
pub fn unstyled(StyledText { text, spans }: StyledText) -> StyledText {
    let (mut plain, mut done) = (String::new(), 0);
    for span in &spans {
        if let Some(url) = target_to_spell(&text, span) {
            plain.extend([&text[done..span.range.end], " (", url, ")"]);
            done = span.range.end;
        }
    }
    StyledText::plain(plain + &text[done..])
}

fn target_to_spell<'a>(text: &str, span: &'a Span) -> Option<&'a str> {
    match &span.style {
        Style::Link { url } if text[span.range.clone()] != *url => Some(url),
        _ => None,
    }
}

/// The first web address in `markdown`, written as a link or bare, outside code.
pub fn first_link(markdown: &str) -> Option<String> {
    let StyledText { text, spans } = markdown::render(markdown);
    // Code overlaps no other span, so only the last that has begun can be it.
    let is_code = |at| {
        let latest = spans[..spans.partition_point(|span| span.range.start <= at)].last();
        latest.is_some_and(|span| matches!(span.style, Style::Code | Style::CodeBlock { .. }) && at < span.range.end)
    };
    let bare = linkify::LinkFinder::new()
        .links(&text)
        .find(|link| link.as_str().starts_with("http") && !is_code(link.start()));
    let styled = spans.iter().find_map(|span| match &span.style {
        Style::Link { url } => Some((span.range.start, url.as_str())),
        _ => None,
    });
    [styled, bare.map(|link| (link.start(), link.as_str()))]
        .into_iter()
        .flatten()
        .min_by_key(|(at, _)| *at)
        .map(|(_, url)| url.to_owned())
}

#[cfg(test)]
mod tests {
    use testkit::hostile;

    use super::*;
    use crate::model::notification::Waiting;
    use crate::model::problem::Problem;

    #[test]
    fn without_styles_links_are_spelled_out() {
        let markdown = "**See** [the docs](https://example.com/a) or [https://example.com](https://example.com)";
        let expected = StyledText::plain("See the docs (https://example.com/a) or https://example.com");
        assert_eq!(
            chunks(markdown, Capabilities { max_chunk_length: 100, max_spans: 0, ..Capabilities::BASIC }),
            [expected]
        );
    }

    #[test]
    fn no_shape_of_markdown_hangs_or_swells() {
        let kinds = [
            Capabilities::BASIC,
            Capabilities { max_spans: 100, ..Capabilities::BASIC },
            Capabilities { has_unicode_styles: true, ..Capabilities::BASIC },
        ];
        for markdown in hostile::markdown(192 << 10) {
            hostile::must_end(&excerpt(&markdown), move || {
                for limits in kinds {
                    let chunks = chunks(&markdown, limits);
                    assert!(chunks.iter().all(|chunk| chunk.text.encode_utf16().count() <= limits.max_chunk_length));
                    assert!(chunks.iter().map(|chunk| chunk.text.len()).sum::<usize>() <= markdown.len() * 25);
                }
                assert!(first_link(&markdown).is_none_or(|link| markdown.contains(&link)));
                assert!(serde_json::to_string(&web::markup(&markdown)).unwrap().len() <= markdown.len() * 25);
            });
        }
    }

    #[test]
    fn the_first_link_is_found_outside_code() {
        for markdown in
            ["`https://example.org` (https://example.com/a).", "[a](https://example.com/a) https://example.org"]
        {
            assert_eq!(first_link(markdown).as_deref(), Some("https://example.com/a"));
        }
    }

    #[test]
    fn what_is_only_quoted_is_cut_at_its_limit() {
        let (endless, now) = ("é".repeat(100_000), jiff::Timestamp::UNIX_EPOCH);
        let event = Waiting { id: 1, source: "ci".into(), text: endless.clone(), received_at: now, attempts: 0 };
        for (text, limit) in [
            (notices::from_the_desk(std::slice::from_ref(&endless), "done"), 1000),
            (notifications::judged(&event, &endless, now), 2000),
            (notifications::unjudged(&event, &Problem::new("", "", ""), now), 600),
        ] {
            assert_eq!(text.matches('é').count(), limit);
        }
    }
}
