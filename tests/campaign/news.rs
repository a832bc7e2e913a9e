//! What a text in a chat tells its owner. This is all that the checker knows of the bridge.

use crate::evidence::{Chat, Turn, code_in, marks_in, messages_in, parts_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    /// These are due in their order.
    About(usize, Detail),
    /// The command of the message with this number needs approval.
    Request(usize),
    /// The code with which to answer a request.
    Code(u32),
    /// The owner's yes to the request with this code has counted.
    Approved(u32),
    /// The reply with this number may not have arrived.
    Undelivered(usize),
    /// The answer to a chat command, which does not say to which one of its kind.
    Response(Topic),
    /// The messages of the latest notice run again. This one is their first.
    Rerun(usize),
    NothingToRerun,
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
    Retry,
    Spark,
}

impl Topic {
    pub const ALL: [Self; 4] = [Self::Decision, Self::Help, Self::Retry, Self::Spark];

    pub fn commands_in(self, chat: &Chat) -> usize {
        let names: &[&str] = match self {
            Self::Decision => &["/approve", "/deny"],
            Self::Help => &["/help"],
            Self::Retry => &["/retry"],
            Self::Spark => &["/spark"],
        };
        chat.commands.iter().filter(|command| names.iter().any(|name| command.starts_with(name))).count()
    }
}

const OPENINGS: [(&str, &[News]); 8] = [
    ("The next message may be a repeat", &[News::MayBeRepeat]),
    ("Your message is kept", &[News::Kept]),
    ("That request has expired", &[News::Response(Topic::Decision)]),
    ("That request was already", &[News::Response(Topic::Decision)]),
    ("Write to me and Codex answers", &[News::Response(Topic::Help)]),
    ("No message is waiting for a retry", &[News::Response(Topic::Retry), News::NothingToRerun]),
    ("Nothing was run. Still unanswered", &[News::Response(Topic::Retry), News::NothingToRerun]),
    ("Model: ", &[News::Response(Topic::Spark)]),
];

fn number_after(text: &str, start: &str) -> Option<usize> {
    text.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn as_number(code: &str) -> Option<u32> {
    u32::from_str_radix(code, 16).ok()
}

/// For a text such as "Approved 7f3a9c.": the command that it confirms, and what else it tells.
fn decision_in(text: &str) -> Option<(String, Option<News>)> {
    match text.strip_suffix('.')?.split_once(' ')? {
        ("Approved", code) => Some((format!("/approve {code}"), as_number(code).map(News::Approved))),
        ("Denied", code) => Some((format!("/deny {code}"), None)),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub chat: &'a Chat,
    pub turns: &'a [Turn],
}

impl Reader<'_> {
    /// `None` for a text that the chat has no reason to show.
    pub fn news_in(self, text: &str) -> Option<Vec<News>> {
        let if_said = |id, news| self.chat.said.iter().any(|said| said.id == id).then_some(news);
        if let Some((_, news)) = OPENINGS.iter().find(|(opening, _)| text.starts_with(opening)) {
            Some(news.to_vec())
        } else if let Some((command, news)) = decision_in(text) {
            self.chat
                .commands
                .contains(&command)
                .then(|| news.into_iter().chain([News::Response(Topic::Decision)]).collect())
        } else if marks_in(text).next().is_some() || code_in(text).is_some() {
            let requests = marks_in(text).map(|id| if_said(id, News::Request(id)));
            requests.chain(code_in(text).map(|code| as_number(code).map(News::Code))).collect()
        } else if text.starts_with("Not answered: ") {
            Some(self.named_in(text)?.into_iter().map(|id| News::About(id, Detail::NotAnswered)).collect())
        } else if text.starts_with("Running “") {
            Some(vec![News::Response(Topic::Retry), News::Rerun(self.named_in(text)?[0])])
        } else if text.contains("may not have arrived") {
            Some(vec![News::Undelivered(number_after(text, "Reply ")?)])
        } else {
            let parts = parts_in(text).map(|(id, part)| if_said(id, News::About(id, Detail::Part(part))));
            parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
        }
    }

    pub fn tells(self, text: &str, item: News) -> bool {
        self.news_in(text).is_some_and(|news| news.contains(&item))
    }

    /// A notice names its first message and counts the rest, which after a retry need not be the next ones.
    fn named_in(self, text: &str) -> Option<Vec<usize>> {
        let (said, named) = (&self.chat.said, messages_in(text).next());
        // A picture has no words to be named by.
        let first = said.iter().position(|said| named.map_or(said.is_picture, |id| said.id == id))?;
        let count = 1 + number_after(text, "” and ").unwrap_or(0);
        let mut turns = self.turns.iter().map(|turn| Vec::from_iter(messages_in(&turn.prompt)));
        let in_a_row = || Some(said[first..].get(..count)?.iter().map(|said| said.id).collect());
        turns.find(|taken| taken.len() == count && taken[0] == said[first].id).or_else(in_a_row)
    }
}
