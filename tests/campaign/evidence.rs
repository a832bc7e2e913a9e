//! What a round left behind, all of it seen from outside the bridge.
//!
//! Message 12 is known by the word `m12`, and the parts of its answer by `r12p0`, `r12p1` and so on.

use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub struct Evidence {
    pub chats: Vec<Chat>,
    /// What the model was asked to answer, oldest first.
    pub prompts: Vec<String>,
    /// Codex's own record, oldest first.
    pub turns: Vec<Turn>,
    /// The command lines of the processes that outlived the bridge.
    pub survivors: Vec<String>,
    /// Panics, refused webhooks, and exits that nobody caused.
    pub breakdowns: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Chat {
    pub name: &'static str,
    /// By the owner, oldest first.
    pub said: Vec<Said>,
    /// By the bridge, oldest first.
    pub shown: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Said {
    pub id: usize,
    /// How many parts its answer has.
    pub parts: usize,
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

/// Each as its message and its number.
pub fn parts_in(text: &str) -> impl Iterator<Item = (usize, usize)> {
    words(text).filter_map(|word| {
        let (message, part) = word.strip_prefix('r')?.split_once('p')?;
        message.parse().ok().zip(part.parse().ok())
    })
}
