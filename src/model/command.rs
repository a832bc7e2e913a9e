//! The chat commands: one table for parsing, `/help`, the chat apps' menus and the manual.

use super::decision::Decision;
use super::ids::ApprovalCode;

/// Text is as it was typed where it can be a prompt or a title, and otherwise in lower case.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    Stop,
    Steer(String),
    Decide(Decision, Option<ApprovalCode>),
    Answer(String),
    Retry(String),
    Resend,
    Status,
    Health,
    Debug,
    Diff,
    Notifications(String),
    List,
    New(String),
    Resume(String),
    Attach(String),
    Detach(String),
    Project(String),
    Thread(String),
    Reset,
    Compact,
    Model(String),
    Effort(String),
    Spark,
    Pause,
    Unpause,
    Restart(String),
    Help,
    Unknown { suggestion: Option<&'static str> },
}

pub struct Spec {
    pub name: &'static str,
    pub arguments: &'static str,
    pub summary: &'static str,
    build: fn(&str) -> Command,
}

impl Spec {
    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.arguments).trim_end().to_owned()
    }
}

macro_rules! commands {
    ($($name:literal $arguments:literal $summary:literal => $build:expr,)*) => {
        pub const COMMANDS: &[Spec] = &[$(Spec { name: $name, arguments: $arguments, summary: $summary, build: $build }),*];
    };
}

commands! {
    "stop" "" "end the running turn and its commands" => |_| Command::Stop,
    "steer" "text" "add to the running turn instead of waiting for the next" => |text| Command::Steer(text.into()),
    "approve" "[code] [session]" "allow what Codex asked for, once or for this session" => approve,
    "deny" "[code]" "refuse what Codex asked for, or skip its question" => |code| decide(Decision::Deny, code),
    "answer" "[code] text" "answer Codex's question" => |text| Command::Answer(text.into()),
    "retry" "[all]" "run the last message that was not answered, or all of them" => |it| Command::Retry(keywords(it)),
    "resend" "" "send again the replies that may not have arrived" => |_| Command::Resend,
    "status" "" "show the thread, turn, queue, model, context and usage" => |_| Command::Status,
    "health" "" "show how each part of the bridge is doing" => |_| Command::Health,
    "debug" "" "show the last turn's timeline" => |_| Command::Debug,
    "diff" "" "show the last patches that a turn made" => |_| Command::Diff,
    "notifications" "[count] [source]" "list the latest notifications" => |it| Command::Notifications(keywords(it)),
    "list" "" "number the recent Codex sessions" => |_| Command::List,
    "new" "[prompt]" "give this conversation a new session of its own" => |prompt| Command::New(prompt.into()),
    "resume" "[session] [prompt]" "go on with a session, by number, id or title; alone, end a pause" => resume,
    "attach" "[session]" "follow a session from the desk, by default the latest" => |it| Command::Attach(it.into()),
    "detach" "[session]" "go back to the shared session" => |name| Command::Detach(name.into()),
    "project" "[name]" "list the configured folders, or start a session in one" => |it| Command::Project(keywords(it)),
    "thread" "[new]" "show the thread, or go on in a fresh one" => |word| Command::Thread(keywords(word)),
    "reset" "" "stop, drop what is queued, and go on in a fresh thread" => |_| Command::Reset,
    "compact" "" "have Codex shorten the thread's history" => |_| Command::Compact,
    "model" "[id] [effort]" "show or change the model" => |words| Command::Model(keywords(words)),
    "effort" "[level]" "show or change the model's reasoning effort" => |word| Command::Effort(keywords(word)),
    "spark" "" "switch to the fast model, or back" => |_| Command::Spark,
    "pause" "" "stop every turn, and hold what arrives until /resume" => |_| Command::Pause,
    "restart" "codex|bridge|both" "restart, and say when it is back" => |what| Command::Restart(keywords(what)),
    "help" "" "show this list" => |_| Command::Help,
}

/// A phone capitalises, and turns a double space into a full stop.
pub fn keywords(text: &str) -> String {
    text.trim_end_matches(['.', '!']).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

fn decide(decision: Decision, code: &str) -> Command {
    Command::Decide(decision, (!keywords(code).is_empty()).then(|| ApprovalCode::typed(code)))
}

fn approve(words: &str) -> Command {
    let words = keywords(words);
    let lasting = ["for this session", "session"].iter().find_map(|ending| words.strip_suffix(ending));
    lasting.map_or_else(|| decide(Decision::Approve, &words), |code| decide(Decision::ApproveForSession, code))
}

fn resume(words: &str) -> Command {
    if keywords(words).is_empty() { Command::Unpause } else { Command::Resume(words.into()) }
}

impl Command {
    /// Its arguments, unless they may be the owner's own words.
    pub fn keywords(&self) -> &str {
        use Command::*;
        match self {
            Retry(words) | Project(words) | Thread(words) | Model(words) | Effort(words) | Restart(words) => words,
            Decide(_, Some(code)) => &code.0,
            _ => "",
        }
    }

    /// What a button gave back, which is never a prompt.
    pub fn pressed(text: &str) -> Self {
        Self::parse(text).unwrap_or(Self::Unknown { suggestion: None })
    }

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
        let (word, rest) = (keywords(word), rest.trim());
        if word.is_empty() || !word.chars().all(|c| c.is_ascii_alphabetic()) {
            return None;
        }
        // Chat apps send `/start` when the owner first opens the bot.
        let name = if word == "start" { "help" } else { &word };
        if let Some(spec) = COMMANDS.iter().find(|spec| spec.name == name) {
            return Some((spec.build)(rest));
        }
        let slips = |known: &&str| strsim::damerau_levenshtein(known, name);
        // Counting slips takes time and memory for each letter of the word.
        let similar = COMMANDS.iter().map(|spec| spec.name).filter(|known| known.len().abs_diff(name.len()) <= 2);
        let nearest = similar.min_by_key(slips);
        // In a short word, two slips would turn a folder such as /dev into a command.
        let suggestion = nearest.filter(|known| slips(known) <= if name.len() > 6 { 2 } else { 1 });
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
            ("/approve Session", Some(Command::Decide(Decision::ApproveForSession, None))),
            ("/Resume .", Some(Command::Unpause)),
            ("/resume 2 Go on.", Some(Command::Resume("2 Go on.".into()))),
            ("/Thread  New.", Some(Command::Thread("new".into()))),
            ("/dev is full", None),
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

    #[test]
    fn a_prompt_at_the_limit_is_read_at_once() {
        for piece in ["a", "`", "/", " ", "approve ", "İ."] {
            let text = format!("/{} x", piece.repeat(crate::model::message::MAX_PROMPT_CHARS / piece.len()));
            let command = testkit::hostile::must_end(piece, move || Command::parse(&text));
            assert_eq!(command.is_some(), ["approve ", " "].contains(&piece), "{piece:?}");
        }
    }

    #[test]
    fn the_manual_has_the_table() {
        let row = |spec: &Spec| format!("| `{}` | {} |\n", spec.usage().replace('|', "\\|"), spec.summary);
        let table: String = COMMANDS.iter().map(row).collect();
        assert!(include_str!("../../docs/commands.md").contains(&table), "docs/commands.md should hold:\n{table}");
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
