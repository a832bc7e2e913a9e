//! What the owner sent, in a form that no longer shows which provider carried it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::command::Command;
use super::ids::{MessageKey, random_hex};
use super::media::SavedFile;
use super::problem::Problem;

/// Leaves room for labels under Codex's limit of 1,048,576 characters per input.
pub const MAX_PROMPT_CHARS: usize = 1_000_000;
pub const MAX_QUEUED_MESSAGES: usize = 10_000;
/// How long a piece of a split message waits for the next piece.
pub const JOINING_WINDOW: Duration = Duration::from_secs(1);

/// Stands for the transport of an API caller.
pub const OPERATOR: &str = "operator";
/// The transport of the console's own chat.
pub const LOCAL: &str = "local";
/// The kind of attachment that is transcribed instead of passed on.
pub const VOICE_NOTE: &str = "voice note";

/// Where a message came from, and so where its reply goes. Only its transport can read `address`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Conversation {
    pub transport: String,
    pub address: String,
}

impl Conversation {
    /// Each `/ask` is a conversation of its own, so that two callers never share an answer.
    pub fn of_caller(key: &MessageKey) -> Self {
        Self { transport: OPERATOR.to_owned(), address: key.to_string() }
    }

    /// What is mapped to a session. All callers move together, since each is new.
    pub fn seat(&self) -> Self {
        if self.is_caller() { Self { transport: OPERATOR.to_owned(), address: String::new() } } else { self.clone() }
    }

    /// A thread beside this conversation. The name is ours, since the provider has none until a
    /// message is posted, which in review mode may be much later.
    pub fn new_thread(&self) -> Self {
        let address = format!("{}#{}", self.opened_from().unwrap_or(&self.address), random_hex::<8>());
        Self { transport: self.transport.clone(), address }
    }

    /// On a transport that has threads: for one of ours, the address beside which it was opened.
    pub fn opened_from(&self) -> Option<&str> {
        self.address.split_once('#').map(|(origin, _)| origin)
    }

    /// Replies to an API caller are read from the store; no provider carries them.
    pub fn is_caller(&self) -> bool {
        self.transport == OPERATOR
    }

    /// Its reader is the operator, so there is nothing to hold for review.
    pub fn is_local(&self) -> bool {
        self.transport == LOCAL
    }
}

/// An event that a transport has authenticated and bound to the owner.
#[derive(Clone, Debug, PartialEq)]
pub struct Inbound {
    pub key: MessageKey,
    pub conversation: Conversation,
    /// `None` where the provider gives no time, as for a button press.
    pub sent_at: Option<Timestamp>,
    pub body: Body,
}

impl Inbound {
    pub fn command(&self) -> Option<Command> {
        match &self.body {
            Body::Written(content) => Command::parse(&content.text),
            Body::Pressed(command) => Some(command.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Written(Content),
    Pressed(Command),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Content {
    /// The owner's own words: the only part that can be a command.
    #[schema(required = false)]
    pub text: String,
    #[schema(required = false)]
    pub quoted: Vec<Quoted>,
    #[schema(required = false)]
    pub attachments: Vec<Attachment>,
    /// The provider may have split the message, and another piece may follow.
    #[schema(required = false)]
    pub continues: bool,
}

impl Content {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The text that a turn would be about. A quote in a reply is only context.
    pub fn words(&self) -> Option<&str> {
        let forwarded = self.quoted.iter().filter(|quoted| quoted.source == QuoteSource::Forwarded);
        std::iter::once(self.text.as_str())
            .chain(forwarded.map(|quoted| quoted.text.as_str()))
            .chain(self.attachments.iter().filter_map(|attachment| attachment.transcript.as_deref()))
            .find(|text| !text.trim().is_empty())
    }

    /// Whether it could be an answer to a question. A reply may quote the question.
    pub fn is_only_words(&self) -> bool {
        let forwards = self.quoted.iter().any(|quoted| quoted.source == QuoteSource::Forwarded);
        !self.text.trim().is_empty() && self.attachments.is_empty() && !forwards
    }

    /// Whether there is anything for Codex in it.
    pub fn calls_for_a_turn(&self) -> bool {
        self.words().is_some() || self.attachments.iter().any(|attachment| attachment.saved.is_some())
    }

    /// How the owner would recognise it.
    pub fn summary(&self) -> &str {
        self.words().or(self.attachments.first().map(|attachment| attachment.kind.as_str())).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quoted {
    pub source: QuoteSource,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuoteSource {
    RepliedTo,
    Forwarded,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    /// What the owner would call it, such as "photo". Chosen by us, never by the sender.
    pub kind: String,
    /// The provider's handle for fetching it.
    pub file_id: Option<String>,
    /// The sender's name for it, which is shown to the model and never used as a path.
    pub name: Option<String>,
    pub is_forwarded: bool,
    pub saved: Option<SavedFile>,
    pub transcript: Option<String>,
    /// Why it was not saved.
    pub failure: Option<Problem>,
}

impl Attachment {
    pub fn new(kind: &str, file_id: Option<String>) -> Self {
        Self { kind: kind.to_owned(), file_id, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Admitted,
    Claimed,
    Completed,
    Attention,
}

/// How a message's date bears on running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    Fresh,
    /// Older than `bridge.max_age`: it waits for the owner's go-ahead.
    Stale,
    /// It was already at the provider when the transport first started.
    History,
    /// Dated before the first start, yet it came after the backlog: one of the clocks is wrong.
    Misdated,
    /// From before a backup was restored, so it may have run without a record.
    BeforeRestore,
}

/// What the store knows of a transport's account.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    pub first_start: Timestamp,
    /// The provider's backlog has been read to its end at least once.
    pub caught_up: bool,
}

impl Account {
    pub fn age(&self, sent_at: Timestamp, now: Timestamp, max_age: Duration) -> Age {
        // Providers date messages in whole seconds.
        let before_first_start = sent_at.as_second() < self.first_start.as_second();
        let waited = Duration::try_from(now.duration_since(sent_at)).unwrap_or_default();
        if before_first_start && !self.caught_up {
            Age::History
        } else if waited > max_age {
            Age::Stale
        } else if before_first_start {
            Age::Misdated
        } else {
            Age::Fresh
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn age_follows_first_start_and_max_age() {
        let at = |millisecond| Timestamp::from_millisecond(millisecond).unwrap();
        for (caught_up, sent, now, expected) in [
            (false, 9_000, 11_000, Age::History),
            (false, 10_000, 11_000, Age::Fresh),
            (true, 9_000, 11_000, Age::Misdated),
            (true, 11_000, 71_000, Age::Fresh),
            (true, 11_000, 71_001, Age::Stale),
            (true, 99_000, 11_000, Age::Fresh),
        ] {
            let account = Account { first_start: at(10_900), caught_up };
            assert_eq!(account.age(at(sent), at(now), Duration::from_secs(60)), expected, "sent at {sent}");
        }
    }
}
