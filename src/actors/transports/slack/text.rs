//! Slack's text as the owner typed it, and ours made inert.

use crate::model::command::{Command, keywords};

/// The ampersand comes first, so that escaping does not escape its own output.
const ESCAPES: [(&str, &str); 3] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];

/// Without `<`, nothing can be a mention.
pub fn escape(text: &str) -> String {
    ESCAPES.iter().fold(text.to_owned(), |text, (sign, entity)| text.replace(sign, entity))
}

/// Resolves the `<…>` tokens, and only then the escapes.
pub fn decode(text: &str) -> String {
    let (mut resolved, mut rest) = (String::new(), text);
    while let Some((before, (token, after))) =
        rest.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    {
        resolved.extend([before, &resolve(token)]);
        rest = after;
    }
    ESCAPES.iter().rev().fold(resolved + rest, |text, (sign, entity)| text.replace(entity, sign))
}

fn resolve(token: &str) -> String {
    let (target, label) = token.split_once('|').unwrap_or((token, ""));
    match (target.split_at_checked(1), label) {
        (Some(("!", group)), "") => format!("@{group}"),
        (_, "") => target.to_owned(),
        (Some((sign @ ("@" | "#"), _)), name) => format!("{sign}{name}"),
        (Some(("!", _)), label) => label.to_owned(),
        // Slack makes a link of anything like a domain, `main.rs` included.
        _ if target == label
            || target.split_once(':').is_some_and(|(_, bare)| bare.trim_start_matches('/') == label) =>
        {
            label.to_owned()
        }
        _ => format!("[{label}]({target})"),
    }
}

fn is_command(text: &str) -> bool {
    Command::parse(text).is_some_and(|command| !matches!(command, Command::Unknown { .. }))
}

/// What follows `/codex`, as the command that it stands for.
pub fn slash_command(words: &str) -> String {
    let words = words.trim().trim_start_matches('/');
    match keywords(words.split_whitespace().next().unwrap_or_default()).as_str() {
        "" => "/help".to_owned(),
        "disable" => "/pause".to_owned(),
        "enable" => "/resume".to_owned(),
        _ => format!("/{words}"),
    }
}

/// Slack's client keeps a leading slash for itself, and threads have no slash commands. So `!stop`
/// means `/stop`, as does `/codex stop` when it arrives as text.
pub fn owners_words(text: &str, bot_user: Option<&str>) -> String {
    let after_mention = bot_user.and_then(|bot| text.trim_start().strip_prefix(&format!("<@{bot}>")));
    let words = decode(after_mention.map_or(text, str::trim_start));
    let line = words.trim();
    let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if first.eq_ignore_ascii_case("/codex") {
        return slash_command(rest);
    }
    let marked = line.strip_prefix('!').filter(|rest| rest.trim_start().starts_with(char::is_alphabetic));
    marked.map(slash_command).filter(|command| is_command(command)).unwrap_or(words)
}

/// The name of the first command that `text` tells its reader to send.
pub fn named_command(text: &str) -> Option<&str> {
    let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ':', '?']));
    words.filter(|word| is_command(word)).find_map(|word| word.strip_prefix('/'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_owners_words_are_restored() {
        for (sent, typed) in [
            ("<@U1> see <http://main.rs|main.rs>", "see main.rs"),
            ("<https://example.com/?a&amp;b|the &lt;spec&gt;>", "[the <spec>](https://example.com/?a&b)"),
            ("<mailto:owner@example.com|owner@example.com>", "owner@example.com"),
            ("<!here> <@U2> <#C1|builds> <#C2|> <!subteam^S1|@team>", "@here @U2 #builds #C2 @team"),
            ("!Stop", "/Stop"),
            ("<@U1> !steer a &gt; b", "/steer a > b"),
            (" /codex approve 7f3a9c", "/approve 7f3a9c"),
            (" /Codex", "/help"),
            ("/Codex  Disable.", "/pause"),
            ("!enable now", "/resume"),
            ("!", "!"),
            ("!!", "!!"),
            ("<@U1> ", ""),
            ("!important", "!important"),
            ("/codex/notes.md", "/codex/notes.md"),
        ] {
            assert_eq!(owners_words(sent, Some("U1")), typed);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn escaping_is_undone_exactly_once(text in "(&|<|>|amp;|lt;|gt;|@U1|\\||é){0,12}") {
            prop_assert!(!escape(&text).contains(['<', '>']));
            prop_assert_eq!(decode(&escape(&text)), text);
        }

        #[test]
        fn tokens_never_make_text_much_longer(text in "[<>|!@#:é/a]{0,24}") {
            prop_assert!(decode(&text).len() <= text.len() * 2);
        }
    }
}
