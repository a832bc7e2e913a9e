//! Notifications as the owner reads them. Whatever comes from an event or its judge stays plain text.

use jiff::Timestamp;

use super::notices::explain;
use super::quoting::{escape, fenced, reveal_hidden};
use crate::model::notification::{MAX_MESSAGE_CHARS, Notification, NotificationState, Waiting};
use crate::model::problem::Problem;
use crate::model::reply::ReplyState;

const EXCERPT_CHARS: usize = 600;
const LATE_AFTER_MINUTES: i64 = 5;

pub fn judged(event: &Waiting, message: &str, now: Timestamp) -> String {
    let text = shortened(&reveal_hidden(&without_new_links(message, &event.text)), MAX_MESSAGE_CHARS);
    // Leading spaces would make a code block, and a leading sign a heading or a list.
    let as_text = |line: &str| {
        let line = escape(line.trim()).replace('|', "\\|");
        if line.starts_with(['#', '>', '=', '-', '+']) { format!("\\{line}") } else { line }
    };
    format!("{}\n\n{}", heading(event, now), text.lines().map(as_text).collect::<Vec<_>>().join("\n"))
}

pub fn unjudged(event: &Waiting, problem: &Problem, now: Timestamp) -> String {
    let excerpt = fenced("", &reveal_hidden(&shortened(&event.text, EXCERPT_CHARS)));
    format!("{}, not judged. It begins:\n\n{excerpt}\n\n{}", heading(event, now), explain(problem))
}

pub fn list(notifications: &[Notification], now: Timestamp) -> String {
    let line = |Notification { source, received_at, state, delivery, summary, reason, .. }: &Notification| {
        let fate = match (state, delivery) {
            (NotificationState::Unjudged, Some(delivery)) => format!("{delivery}, not judged"),
            (_, Some(ReplyState::Pending)) => "waits for review".to_owned(),
            (_, Some(delivery)) => delivery.to_string(),
            (_, None) => state.to_string(),
        };
        let why = reason.as_ref().filter(|reason| *state == NotificationState::Suppressed && !reason.is_empty());
        let why = why.map(|reason| format!(" ({})", escape(reason))).unwrap_or_default();
        format!("- **{source}**, {}, {fate}: {}{why}", ago(*received_at, now), escape(summary))
    };
    if notifications.is_empty() {
        return "There are no such notifications.".to_owned();
    }
    notifications.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn heading(Waiting { source, received_at, .. }: &Waiting, now: Timestamp) -> String {
    let is_late = now.duration_since(*received_at).as_mins() >= LATE_AFTER_MINUTES;
    let when = if is_late { format!(" ({})", ago(*received_at, now)) } else { String::new() };
    format!("**Notification from {source}**{when}")
}

fn ago(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

fn shortened(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The judge has read the authority files. An event could talk it into putting them in an address,
/// which a tap or a chat app's preview would then fetch.
pub fn without_new_links(text: &str, event: &str) -> String {
    let event = event.to_lowercase();
    let mut finder = linkify::LinkFinder::new();
    finder.url_must_have_scheme(false);
    let is_new = |span: &linkify::Span<'_>| span.kind().is_some() && !event.contains(&span.as_str().to_lowercase());
    finder.spans(text).map(|span| if is_new(&span) { "[link removed]" } else { span.as_str() }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::reply::Style;

    fn event(text: &str) -> Waiting {
        Waiting { id: 1, source: "ci".into(), text: text.into(), received_at: Timestamp::UNIX_EPOCH, attempts: 0 }
    }

    #[test]
    fn only_the_events_own_links_pass_and_a_late_one_says_so() {
        let message = "v1.2 took 3.5 s: https://example.com/run/7, https://example.com/run/7?owner=x, x.example.org";
        let later = Timestamp::from_second(3 * 3600).unwrap();
        let shown = crate::render::markdown::render(&judged(&event("see https://example.com/run/7"), message, later));
        let expected = "v1.2 took 3.5 s: https://example.com/run/7, [link removed], [link removed]";
        assert_eq!(shown.text, format!("Notification from ci (3 h ago)\n\n{expected}"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_message_brings_no_markup(message in "([a #>=|*_`<\\[\\]()\n-]|\\[a\\]\\(b\\)){1,30}") {
            let shown = crate::render::markdown::render(&judged(&event(""), &message, Timestamp::UNIX_EPOCH));
            prop_assert_eq!(shown.spans.into_iter().map(|span| span.style).collect::<Vec<_>>(), [Style::Bold]);
        }
    }
}
