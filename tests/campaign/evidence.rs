//! What a round left behind, all of it seen from outside the bridge.
//!
//! Message 12 is known by the word `m12`, and the parts of its answer by `r12p0`, `r12p1` and so on. If it needs
//! approval, its command holds `ok12`, and adds that word to a file of marks.

use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub struct Evidence {
    pub chats: Vec<Chat>,
    /// What the model was asked to answer, oldest first.
    pub prompts: Vec<String>,
    /// For each prompt, whether it went to the fast model. The last came after every command.
    pub on_fast_model: Vec<bool>,
    /// Codex's own record, oldest first.
    pub turns: Vec<Turn>,
    /// The messages whose commands ran, in that order.
    pub marks: Vec<usize>,
    pub approvals: Vec<Approval>,
    /// The command lines of the processes that outlived the bridge.
    pub survivors: Vec<String>,
    /// Panics, refused webhooks, and exits that nobody caused.
    pub breakdowns: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Chat {
    pub name: &'static str,
    /// By the owner, oldest first.
    pub said: Vec<Said>,
    /// The owner's chat commands, as typed.
    pub commands: Vec<String>,
    /// By the bridge, oldest first.
    pub shown: Vec<String>,
    /// `None` in full mode.
    pub review: Option<Review>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Said {
    pub id: usize,
    /// How many parts its answer has.
    pub parts: usize,
    /// A chat has one at most. Its word is in the file.
    pub is_picture: bool,
}

/// What the operator did with a chat's replies.
#[derive(Clone, Default, Serialize)]
pub struct Review {
    pub releases: Vec<Release>,
    /// The texts of the replies that were discarded without a confirmation.
    pub withheld: Vec<String>,
}

/// A confirmation, unless the bridge said that it changed nothing.
#[derive(Clone, Serialize)]
pub struct Release {
    pub reply: u64,
    pub text: String,
    /// How many texts the chat showed by then.
    pub shown_before: usize,
}

/// A yes, as the first word on a message's request.
#[derive(Clone, Copy, Serialize)]
pub struct Approval {
    pub message: usize,
    /// How many marks there were by then.
    pub marks_before: usize,
}

#[derive(Clone, Serialize)]
pub struct Turn {
    pub id: String,
    pub prompt: String,
    pub is_completed: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

pub fn messages_in(text: &str) -> impl Iterator<Item = usize> {
    words(text).filter_map(|word| word.strip_prefix('m')?.parse().ok())
}

pub fn marks_in(text: &str) -> impl Iterator<Item = usize> {
    words(text).filter_map(|word| word.strip_prefix("ok")?.parse().ok())
}

/// The code at the end of a request for approval. Some chats show that end as a text of its own.
pub fn code_in(text: &str) -> Option<&str> {
    words(text.split_once("/deny ")?.1).next().filter(|code| code.len() == 6)
}

/// Each as its message and its number.
pub fn parts_in(text: &str) -> impl Iterator<Item = (usize, usize)> {
    words(text).filter_map(|word| {
        let (message, part) = word.strip_prefix('r')?.split_once('p')?;
        message.parse().ok().zip(part.parse().ok())
    })
}
