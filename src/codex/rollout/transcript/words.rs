//! What a person typed, out of a logged prompt that may hold much else.

use std::borrow::Cow;

use crate::codex::envelope;
use crate::prompt::without_origin;

/// The app and the editor extensions put their own context before one of these lines.
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];
const UNREADABLE: &str = "(A message from a chat)";

pub fn owners_words(logged: &str) -> String {
    let words = if envelope::appears_in(logged) {
        let after_editor = || envelope::message_in(&unescaped(logged)).map(|words| Cow::Owned(words.into_owned()));
        envelope::message_in(logged).or_else(after_editor).unwrap_or(UNREADABLE.into())
    } else {
        let has_context = logged.trim_start().starts_with(['#', '<']);
        let request = REQUEST_HEADINGS.iter().find_map(|heading| logged.rsplit_once(heading)).filter(|_| has_context);
        request.map_or(logged, |(_, request)| request).into()
    };
    without_origin(&words).trim().to_owned()
}

/// Undoes what the app's rich editor does to a message.
fn unescaped(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        plain.push(chars.next_if(|next| c == '\\' && next.is_ascii_punctuation()).unwrap_or(c));
    }
    plain.replace("&#x20;", " ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::ids::SubmissionId;

    fn wrapped(message: &str) -> String {
        envelope::wrap(&SubmissionId("a".repeat(32)), &[("authority_1".into(), "PRIVATE".into())], message)
    }

    #[test]
    fn only_what_was_typed_is_left() {
        for logged in [
            wrapped("a_b"),
            wrapped("a_b").replace('_', "\\_").replace('*', "\\*"),
            wrapped("a_b\n\n[Sent through telegram, conversation 1. Authority files: /PRIVATE]"),
            "# Context from my IDE setup:\nPRIVATE\n\n## My request for Codex:\na_b\n".to_owned(),
        ] {
            assert_eq!(owners_words(&logged), "a_b", "{logged}");
        }
    }

    #[test]
    fn an_envelope_without_its_start_shows_no_authority() {
        let whole = wrapped("hello");
        assert_eq!(owners_words(&whole[whole.find("PRIVATE").unwrap()..]), UNREADABLE);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_cut_or_damaged_envelope_shows_no_authority(at in 60..700usize, damage in "[\\\\*\n a]{0,3}", is_cut: bool) {
            let whole = wrapped("hello");
            let (start, end) = whole.split_at(at.min(whole.len()));
            let shown = owners_words(&[start, &damage, if is_cut { "" } else { end }].concat());
            prop_assert!(!shown.contains("PRIVATE"), "{}", shown);
        }
    }
}
