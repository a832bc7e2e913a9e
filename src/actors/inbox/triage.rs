//! Sorts each event into a prompt, a command or something that must not run. It all happens in
//! the admitting transaction, so an event takes effect exactly once and in order.

use std::time::Duration;

use super::{Admit, commands};
use crate::actors::store::{Db, Result};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Age, Body, Content, Conversation, Inbound, MAX_QUEUED_MESSAGES};
use crate::model::problem::Problem;
use crate::render::notices;

pub struct Triage {
    pub max_age: Duration,
    /// The service's present problem, for `/status`.
    pub problem: Option<Problem>,
}

enum Intent {
    Prompt { content: Content, steer: bool },
    Command(Command),
}

impl Intent {
    fn of(body: &Body) -> Self {
        match body {
            Body::Pressed(command) => Self::Command(command.clone()),
            Body::Written(content) => match Command::parse(&content.text) {
                None => Self::Prompt { content: content.clone(), steer: false },
                Some(Command::Steer(text)) if !text.is_empty() => {
                    Self::Prompt { content: Content { text, ..content.clone() }, steer: true }
                }
                Some(command) => Self::Command(command),
            },
        }
    }
}

/// Prompts that wait for the owner's go-ahead, gathered so that a run of them gets one notice.
#[derive(Default)]
struct Withheld(Option<(Conversation, Problem, Vec<MessageKey>)>);

impl Withheld {
    fn add(&mut self, db: &Db<'_>, message: &Inbound, problem: Problem) -> Result<()> {
        if self.0.as_ref().is_some_and(|(to, why, _)| *to != message.conversation || *why != problem) {
            self.flush(db)?;
        }
        self.0.get_or_insert_with(|| (message.conversation.clone(), problem, Vec::new())).2.push(message.key.clone());
        Ok(())
    }

    fn flush(&mut self, db: &Db<'_>) -> Result<()> {
        self.0.take().map_or(Ok(()), |(_, problem, keys)| db.set_aside(&keys, &problem))
    }
}

impl Triage {
    pub fn admit_batch(&self, db: &Db<'_>, batch: &Admit) -> Result<()> {
        let account = db.account(&batch.account)?;
        let mut withheld = Withheld::default();
        for message in &batch.messages {
            let age = message.sent_at.map_or(Age::Fresh, |sent_at| account.age(sent_at, db.now, self.max_age));
            self.admit(db, message, age, &mut withheld)?;
        }
        withheld.flush(db)?;
        batch.cursor.iter().try_for_each(|cursor| db.save_cursor(&batch.account, cursor))?;
        if batch.caught_up { db.mark_caught_up(&batch.account) } else { Ok(()) }
    }

    pub fn admit_now(&self, db: &Db<'_>, message: &Inbound) -> Result<()> {
        let mut withheld = Withheld::default();
        self.admit(db, message, Age::Fresh, &mut withheld)?;
        withheld.flush(db)
    }

    fn admit(&self, db: &Db<'_>, message: &Inbound, age: Age, withheld: &mut Withheld) -> Result<()> {
        if db.is_known(&message.key)? {
            return Ok(());
        }
        match (Intent::of(&message.body), age) {
            (_, Age::History) => {
                log::info!("{}: skipped a message from before the first start", message.conversation.transport);
                db.admit_completed(message)
            }
            (Intent::Prompt { content, steer }, _) => {
                let objection = self.objection(age, db.queued_count()?);
                db.admit(message, &content, steer)?;
                objection.map_or(Ok(()), |problem| withheld.add(db, message, problem))
            }
            (Intent::Command(command), _) => {
                // The command may be about them.
                withheld.flush(db)?;
                db.admit_completed(message)?;
                let answer = match age {
                    Age::Fresh => commands::run(db, message, command, self.problem.as_ref())?,
                    _ => Some(notices::COMMAND_TOO_OLD.to_owned()),
                };
                answer.map_or(Ok(()), |answer| db.notify(&message.conversation, answer))
            }
        }
    }

    fn objection(&self, age: Age, queued: usize) -> Option<Problem> {
        let (code, message, fix) = match age {
            Age::Stale => {
                let limit = jiff::SignedDuration::try_from(self.max_age).unwrap_or_default();
                (
                    "too_old",
                    format!("It was more than {limit:#} old when it reached the bridge."),
                    "It waits for your go-ahead.",
                )
            }
            Age::Misdated => (
                "misdated",
                "It is dated before the bridge's first start.".to_owned(),
                "Check the clock of the bridge's computer.",
            ),
            _ if queued >= MAX_QUEUED_MESSAGES => (
                "queue_full",
                format!("{MAX_QUEUED_MESSAGES} messages are already queued."),
                "Wait until they have run.",
            ),
            _ => return None,
        };
        Some(Problem::new(code, message, fix))
    }
}
