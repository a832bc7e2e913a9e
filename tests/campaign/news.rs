//! What a text in a chat tells its owner. This is all that the checker knows of the bridge.

use crate::evidence::{Chat, code_in, marks_in, messages_in, parts_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    /// These are due in their order.
    About(usize, Detail),
    /// The command of the message with this number needs approval.
    Request(usize),
    /// The code with which to answer a request.
    Code(u32),
    /// The reply with this number may not have arrived.
    Undelivered(usize),
    /// The answer to a chat command, which does not say to which one of its kind.
    Response(Topic),
    /// A message waits until Codex is back.
    Kept,
    MayBeRepeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Part(usize),
    NotAnswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Decision,
    Help,
    Spark,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Decision, Self::Help, Self::Spark];

    pub fn commands_in(self, chat: &Chat) -> usize {
        let names: &[&str] = match self {
            Self::Decision => &["/approve", "/deny"],
            Self::Help => &["/help"],
            Self::Spark => &["/spark"],
        };
        chat.commands.iter().filter(|command| names.iter().any(|name| command.starts_with(name))).count()
    }
}

const OPENINGS: [(&str, News); 6] = [
    ("The next message may be a repeat", News::MayBeRepeat),
    ("Your message is kept", News::Kept),
    ("That request has expired", News::Response(Topic::Decision)),
    ("That request was already", News::Response(Topic::Decision)),
    ("Write to me and Codex answers", News::Response(Topic::Help)),
    ("Model: ", News::Response(Topic::Spark)),
];

fn number_after(text: &str, start: &str) -> Option<usize> {
    text.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The command that a text such as "Approved 7f3a9c." confirms.
fn decision_in(text: &str) -> Option<String> {
    match text.strip_suffix('.')?.split_once(' ')? {
        ("Approved", code) => Some(format!("/approve {code}")),
        ("Denied", code) => Some(format!("/deny {code}")),
        _ => None,
    }
}

/// `None` for a text that the chat has no reason to show.
pub fn news_in(chat: &Chat, text: &str) -> Option<Vec<News>> {
    let position = |id| chat.said.iter().position(|said| said.id == id);
    if let Some(&(_, news)) = OPENINGS.iter().find(|(opening, _)| text.starts_with(opening)) {
        Some(vec![news])
    } else if let Some(command) = decision_in(text) {
        chat.commands.contains(&command).then(|| vec![News::Response(Topic::Decision)])
    } else if marks_in(text).next().is_some() || code_in(text).is_some() {
        let requests = marks_in(text).map(|id| position(id).map(|_| News::Request(id)));
        requests.chain(code_in(text).map(|code| u32::from_str_radix(code, 16).ok().map(News::Code))).collect()
    } else if text.starts_with("Not answered: ") {
        // A picture has no words to be named by.
        let first = messages_in(text).next().map_or(chat.said.iter().position(|said| said.is_picture), position)?;
        let named = chat.said[first..].get(..=number_after(text, "” and ").unwrap_or(0))?;
        Some(named.iter().map(|said| News::About(said.id, Detail::NotAnswered)).collect())
    } else if text.contains("may not have arrived") {
        Some(vec![News::Undelivered(number_after(text, "Reply ")?)])
    } else {
        let parts = parts_in(text).map(|(id, part)| position(id).map(|_| News::About(id, Detail::Part(part))));
        parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
    }
}
