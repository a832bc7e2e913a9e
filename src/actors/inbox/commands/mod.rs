//! What each chat command does. A command only changes rows; the other actors then act on them.

mod chat_threads;
mod lookups;
mod models;
mod power;
mod reports;
mod requests;
mod sessions;
mod turns;

use std::time::Duration;

pub use self::chat_threads::detach_in_plain_words;
pub use self::lookups::Lookups;
pub use self::requests::answer_in_plain_words;
use crate::actors::board::Board;
use crate::actors::store::{Db, Result};
use crate::model::button::Button;
use crate::model::command::Command;
use crate::model::message::{Conversation, Inbound};
use crate::model::session::SessionRecord;
use crate::render::notices;
use crate::settings::{CodexSettings, Home, Secrets};

/// What commands know besides the rows.
pub struct Controls {
    pub home: Home,
    pub secrets: Secrets,
    pub codex: CodexSettings,
    pub max_age: Duration,
    pub board: Board,
    /// The transports whose capabilities include threads.
    pub threaded: Vec<&'static str>,
    pub with_list_buttons: Vec<&'static str>,
}

#[derive(Default)]
pub struct Outcome {
    /// `None` where another actor gives it once the work is done.
    pub answer: Option<String>,
    pub buttons: Vec<Button>,
    /// The message goes on as a prompt with this text, in the session that the command chose.
    pub prompt: Option<String>,
    /// Where that prompt is answered, if not where it was written.
    pub moved_to: Option<Conversation>,
}

impl Outcome {
    pub fn prompt(text: impl Into<String>) -> Self {
        Self { prompt: Some(text.into()), ..Self::default() }
    }
}

impl<T: Into<String>> From<T> for Outcome {
    fn from(answer: T) -> Self {
        Self { answer: Some(answer.into()), ..Self::default() }
    }
}

/// One command being carried out.
struct Call<'a> {
    db: &'a Db<'a>,
    controls: &'a Controls,
    lookups: &'a Lookups,
    message: &'a Inbound,
    from: &'a Conversation,
    session: SessionRecord,
}

pub fn run(
    db: &Db<'_>,
    controls: &Controls,
    lookups: &Lookups,
    message: &Inbound,
    command: Command,
) -> Result<Outcome> {
    let from = &message.conversation;
    let call = Call { db, controls, lookups, message, from, session: db.session_for(from)? };
    match command {
        _ if controls.codex.app.is_some() && needs_app_server(&command) => Ok(notices::NOT_WITH_THE_APP.into()),
        Command::Stop => call.stop(),
        Command::Steer(text) if text.is_empty() => Ok(notices::STEER_USAGE.into()),
        Command::Steer(text) => Ok(Outcome::prompt(text)),
        Command::Retry(scope) => call.retry(&scope),
        Command::Resend => call.resend(),
        Command::Compact => call.compact(),
        Command::Decide(decision, code) => call.decide(decision, code),
        Command::Answer(text) => call.answer(&text),
        Command::Status => call.status(),
        Command::Health => Ok(call.health()),
        Command::Debug => call.debug(),
        Command::Diff => call.diff(),
        Command::Notifications(words) => call.notifications(&words),
        Command::List => call.list(),
        Command::New(prompt) => call.new_session(&prompt),
        Command::Resume(words) => call.resume(&words),
        Command::Attach(name) => call.attach(&name),
        Command::Detach(name) => call.detach(&name),
        Command::Project(name) => call.project(&name),
        Command::Thread(word) => call.thread(&word),
        Command::Reset => call.reset(),
        Command::Model(words) => call.model(&words),
        Command::Effort(level) => call.effort(&level),
        Command::Spark => call.spark(),
        Command::Pause => call.pause(),
        Command::Unpause => call.unpause(),
        Command::Restart(what) => call.restart(&what),
        Command::Help => Ok(notices::help().into()),
        Command::Unknown { suggestion } => Ok(notices::unknown_command(suggestion).into()),
    }
}

/// The desktop backend is bound to one task, whose settings are the app's.
fn needs_app_server(command: &Command) -> bool {
    use Command::*;
    match command {
        Thread(word) => word == "new",
        Restart(what) => what == "codex" || what == "both",
        List | New(_) | Resume(_) | Attach(_) | Detach(_) | Project(_) | Reset => true,
        Compact | Diff | Model(_) | Effort(_) | Spark => true,
        _ => false,
    }
}
