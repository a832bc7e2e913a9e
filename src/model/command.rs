//! The chat commands: one table for parsing and for `/help`.

use super::approval::Decision;
use super::ids::ApprovalCode;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Help,
    Status,
    Stop,
    Steer(String),
    Decide(Decision, Option<ApprovalCode>),
    Retry(String),
    Resend,
    Unknown { suggestion: Option<&'static str> },
}

pub struct Spec {
    pub name: &'static str,
    pub arguments: &'static str,
    pub summary: &'static str,
    build: fn(&str) -> Command,
}

pub const COMMANDS: &[Spec] = &[
    Spec { name: "stop", arguments: "", summary: "end the running turn and its commands", build: |_| Command::Stop },
    Spec {
        name: "steer",
        arguments: "text",
        summary: "add to the running turn instead of waiting for the next",
        build: |text| Command::Steer(text.to_owned()),
    },
    Spec {
        name: "approve",
        arguments: "[code]",
        summary: "allow what Codex asked for",
        build: |code| decide(Decision::Approve, code),
    },
    Spec {
        name: "deny",
        arguments: "[code]",
        summary: "refuse what Codex asked for",
        build: |code| decide(Decision::Deny, code),
    },
    Spec {
        name: "retry",
        arguments: "[all]",
        summary: "run the last message that was not answered, or all of them",
        build: |scope| Command::Retry(scope.to_lowercase()),
    },
    Spec {
        name: "resend",
        arguments: "",
        summary: "send again the replies that may not have arrived",
        build: |_| Command::Resend,
    },
    Spec { name: "status", arguments: "", summary: "show what is running and what waits", build: |_| Command::Status },
    Spec { name: "help", arguments: "", summary: "show this list", build: |_| Command::Help },
];

fn decide(decision: Decision, code: &str) -> Command {
    Command::Decide(decision, (!code.is_empty()).then(|| ApprovalCode::typed(code)))
}

impl Command {
    /// `None` for a prompt, which includes text that starts with a path such as `/etc/hosts`.
    pub fn parse(text: &str) -> Option<Self> {
        // A command copied from one of our messages may keep its formatting as code.
        if let Some(code) =
            text.trim().strip_prefix('`').and_then(|text| text.strip_suffix('`')).filter(|code| !code.contains('`'))
        {
            return Self::parse(code).filter(|command| !matches!(command, Self::Unknown { .. }));
        }
        let line = text.trim().strip_prefix('/')?.trim_start();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A phone turns a double space into a full stop.
        let word = word.trim_end_matches(['.', '!']).to_lowercase();
        let rest = rest.trim();
        if word.is_empty() || !word.chars().all(|c| c.is_ascii_alphabetic()) {
            return None;
        }
        // Chat apps send `/start` when the owner first opens the bot.
        let name = if word == "start" { "help" } else { &word };
        if let Some(spec) = COMMANDS.iter().find(|spec| spec.name == name) {
            return Some((spec.build)(rest));
        }
        let suggestion =
            COMMANDS.iter().map(|spec| spec.name).find(|known| strsim::damerau_levenshtein(known, name) == 1);
        (suggestion.is_some() || rest.is_empty()).then_some(Self::Unknown { suggestion })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commands_are_told_from_prompts() {
        let code = Some(ApprovalCode("7f3a9c".into()));
        for (text, expected) in [
            (" / Stop. ", Some(Command::Stop)),
            ("/start", Some(Command::Help)),
            ("/Approve  `7F3A9C`.", Some(Command::Decide(Decision::Approve, code))),
            ("/deny", Some(Command::Decide(Decision::Deny, None))),
            ("/steer Use\nRust", Some(Command::Steer("Use\nRust".into()))),
            ("/aprove 7f3a9c", Some(Command::Unknown { suggestion: Some("approve") })),
            ("/frobnicate", Some(Command::Unknown { suggestion: None })),
            ("`/stop`", Some(Command::Stop)),
            ("`/tmp`", None),
            ("/etc/hosts", None),
            ("/tmp is full", None),
            ("// a comment", None),
            ("please /stop", None),
        ] {
            assert_eq!(Command::parse(text), expected, "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn case_and_spaces_do_not_matter(index in 0..COMMANDS.len(), before in "\\s{0,3}", after in "\\s{0,3}") {
            let spec = &COMMANDS[index];
            let typed = format!("{before}/{}{after}", spec.name.to_uppercase());
            prop_assert_eq!(Command::parse(&typed), Some((spec.build)("")));
        }

        #[test]
        fn only_a_leading_slash_makes_a_command(text in "/?\\PC{0,20}") {
            prop_assert!(Command::parse(&text).is_none() || text.trim_start().starts_with(['/', '`']));
        }
    }
}
